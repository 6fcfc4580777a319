//! Helper lanes, kills and demotions, as ordinary control flow.
//!
//! Helpers run like any lane until the last derivative, and a boolean says which lanes are live. A lane that no
//! derivative can need any more returns.

use super::end_of;
use super::spine::{following, leading_to, spine};
use crate::ir::{Block, Input, Kind, OpName, Space, StageInput, StageOp, Value, WaveOp, Width};
use crate::optimiser::analysis::{Cfg, alias};
use crate::optimiser::body::{Action, Body, Edge, Effect, Exit, Values, Variable};
use crate::optimiser::control::simplify_cfg;
use crate::optimiser::ssa::{self, Reads};

/// Whether an effect may read the other lanes of its quad.
pub fn needs_quad(effect: &Effect) -> bool {
    matches!(effect.action, Action::Inst(kind) if kind.takes_derivatives() || matches!(kind, Kind::Wave(WaveOp::Shuffle | WaveOp::Move(_))))
}

/// Whether a helper must leave it out.
pub fn is_seen_outside(effect: &Effect) -> bool {
    effect.writes() && effect.access().is_none_or(|access| access.space != Space::Private)
}

/// Whether it could fault in a lane that goes on though it was killed.
fn can_fault(body: &Body, effect: &Effect) -> bool {
    effect.access().is_some_and(|access| access.space != Space::Buffer) && {
        let (base, _) = body.split_offset(effect.pointer());
        let is_fixed = matches!(body.kind(base), Some(Kind::SlotAddress(_) | Kind::GlobalAddress(_) | Kind::Input(_)));
        !is_fixed && !alias::leads_to_descriptor(body, base)
    }
}

struct Helpers<'h, 'm> {
    body: &'h mut Body<'m>,
    live: Variable,
    /// False in the lanes that were killed, and go on for the sake of derivatives.
    unkilled: Variable,
    /// The blocks that end with a demotion, and those of them where it stands for a kill.
    demoting: Vec<Block>,
    killing: Vec<Block>,
}

pub fn lower(body: &mut Body, whole_quads: bool) {
    let cfg = simplify_cfg::simplify(body);
    let [live, unkilled] = [(); 2].map(|()| body.variables.push(Width::B1));
    let mut this = Helpers { body, live, unkilled, demoting: Vec::new(), killing: Vec::new() };
    this.demote(&cfg);
    if whole_quads {
        let cfg = Cfg::new(this.body);
        let spine = spine(this.body, &cfg);
        this.leave_by_quads(&cfg, &spine);
        this.retire_and_guard();
    }
    let yes = body.constant(Width::B1, 1);
    let covered = if whole_quads { body.input(Input::Stage(StageInput::Covered)) } else { yes };
    let first =
        [(live, covered), (unkilled, yes)].map(|(it, value)| Effect::new(Action::Set(it), &[value], &[], body.line));
    body.blocks[Block::ENTRY].effects.splice(0..0, first);
    ssa::construct(body, Reads::MayComeFirst);
    simplify_cfg::simplify(body);
}

impl Helpers<'_, '_> {
    /// Clears a variable in the lanes where `stays` is false.
    fn keep(&mut self, block: Block, variable: Variable, stays: Value) {
        let old = self.body.get(block, variable);
        let new = self.body.op(OpName::And, &[old, stays]);
        self.body.blocks[block].effects.push(Effect::new(Action::Set(variable), &[new], &[], self.body.line));
    }

    /// Shaders count on derivatives after a kill, as on most GPUs, though Vulkan promises nothing. So a kill that a
    /// branch leads straight to is a demotion, and its lanes go the other way.
    fn demote(&mut self, cfg: &Cfg) {
        let needy = self.body.blocks.iter().filter(|(_, data)| data.effects.iter().any(needs_quad)).map(|it| it.0);
        let wet = leading_to(cfg, needy);
        let only = |body: &Body, block: Block, op| matches!(&body.blocks[block].effects[..], [it] if it.stage_op() == Some(op));
        let blocks = Vec::from_iter(self.body.blocks.keys());
        for &block in &blocks {
            let Exit::Branch(condition, edges) = self.body.blocks[block].exit.clone() else { continue };
            let Some(side) =
                (0..2).find(|&it| wet.contains(edges[1 - it].to) && only(self.body, edges[it].to, StageOp::Kill))
            else {
                continue;
            };
            let stays = if side == 0 { self.body.op(OpName::Not, &[condition]) } else { condition };
            let last = self.body.new_block(Exit::Jump(edges[1 - side].clone()));
            self.body.blocks[block].exit = Exit::Jump(Edge::bare(last));
            self.keep(last, self.live, stays);
            self.keep(last, self.unkilled, stays);
            self.demoting.push(last);
            self.killing.push(last);
        }
        for first in blocks {
            let is_wet_after = cfg.graph.successors[first].iter().any(|&next| wet.contains(next));
            let effects = std::mem::take(&mut self.body.blocks[first].effects);
            let last_needy = effects.iter().rposition(needs_quad);
            let mut block = first;
            for (index, effect) in effects.into_iter().enumerate() {
                match effect.stage_op() {
                    Some(StageOp::Demote) if is_wet_after || last_needy > Some(index) => {
                        let no = self.body.constant(Width::B1, 0);
                        self.keep(block, self.live, no);
                        self.demoting.push(block);
                        let rest = self.body.split_for(block, self.body.blocks[block].effects.len(), &[]);
                        self.body.blocks[block].exit = Exit::Jump(Edge::bare(rest));
                        block = rest;
                    }
                    Some(StageOp::Demote | StageOp::Kill) => {
                        self.body.blocks[block].exit = Exit::Return(Values::new());
                        break;
                    }
                    Some(StageOp::IsHelper) => {
                        let live = self.body.get(block, self.live);
                        let is_helper = self.body.op(OpName::Not, &[live]);
                        self.body.replace(effect.results[0], is_helper);
                    }
                    _ => self.body.blocks[block].effects.push(effect),
                }
            }
        }
        let graph = self.body.graph();
        self.body
            .blocks
            .iter_mut()
            .filter(|(block, _)| !graph.reaches(*block))
            .for_each(|(_, data)| *data = Default::default());
        self.demoting.retain(|&block| graph.reaches(block));
        self.killing.retain(|&block| graph.reaches(block));
    }

    /// Lets the lanes go on from a place only where a variable is true, in themselves or in their quad.
    fn return_unless(&mut self, block: Block, place: usize, variable: Variable, by_quads: bool) -> Block {
        let rest = self.body.split_for(block, place, &[]);
        let mut stays = self.body.get(block, variable);
        if by_quads {
            stays = self.body.stage(block, StageOp::AnyInQuad, &[stays])[0];
        }
        let out = self.body.new_block(Exit::Return(Values::new()));
        self.body.blocks[block].exit = Exit::Branch(stays, [rest, out].map(Edge::bare));
        rest
    }

    /// A quad with no live lane returns before it samples. Killed lanes never run a loop alone, which might not end.
    fn leave_by_quads(&mut self, cfg: &Cfg, spine: &[Block]) {
        let position = |block| cfg.graph.position(block);
        let has = |test: fn(&Effect) -> bool| {
            Vec::from_iter(cfg.graph.order.iter().copied().filter(|&it| self.body.blocks[it].effects.iter().any(test)))
        };
        let samples = has(|it| it.image().is_some_and(|op| op.takes_derivatives()));
        let wet = leading_to(cfg, has(needs_quad));
        let mut exits = Vec::new();
        let mut demotions = Vec::from_iter(self.demoting.iter().map(|&block| position(block)));
        demotions.sort_unstable();
        for pair in spine.windows(2) {
            let [earlier, later] =
                [pair[0], pair[1]].map(|block| demotions.partition_point(|&it| it < position(block)));
            let until = demotions.get(later).map_or(usize::MAX, |&next| next);
            let next_sample = samples.get(samples.partition_point(|&it| position(it) < position(pair[1])));
            if earlier < later && next_sample.is_some_and(|&it| position(it) <= until) {
                exits.push((pair[1], self.live));
            }
        }
        let after_kills = following(cfg, self.killing.iter().copied());
        let last_wet = spine.iter().rposition(|&block| wet.contains(block)).map_or(0, |last| last + 1);
        let is_retired = |block| spine.get(last_wet).is_some_and(|&dry| cfg.dominators.dominates(dry, block));
        let headers = cfg.loops.all().map(|this| cfg.loops.header(this));
        exits.extend(headers.filter(|&it| after_kills.contains(it) && !is_retired(it)).map(|it| (it, self.unkilled)));
        for (block, variable) in exits {
            let rest = self.return_unless(block, 0, variable, true);
            self.killing.iter_mut().filter(|it| **it == block).for_each(|it| *it = rest);
        }
    }

    /// Helpers return after the last derivative if they were demoted, or would load or store in vain.
    fn retire_and_guard(&mut self) {
        let cfg = Cfg::new(self.body);
        let blocks = &self.body.blocks;
        let wet =
            leading_to(&cfg, cfg.graph.order.iter().copied().filter(|&it| blocks[it].effects.iter().any(needs_quad)));
        let is_last = |block: &Block| !cfg.graph.successors[*block].iter().any(|&next| wet.contains(next));
        let mut retired = None;
        if let Some(block) = spine(self.body, &cfg).into_iter().find(is_last).filter(|_| end_of(self.body).is_some()) {
            // Demotions come before it, whether or not a derivative follows on this path.
            let is_before = |it: &Effect| needs_quad(it) || it.action == Action::Set(self.live);
            let place = blocks[block].effects.iter().rposition(is_before).map_or(0, |last| last + 1);
            let later = cfg.graph.order.iter().filter(|&&it| it != block && cfg.dominators.dominates(block, it));
            let mut later = blocks[block].effects[place..].iter().chain(later.flat_map(|&it| &blocks[it].effects));
            if !self.demoting.is_empty() || later.any(|it| it.image().is_some() || is_seen_outside(it)) {
                retired = Some(self.return_unless(block, place, self.live, false));
            }
        }
        let cfg = Cfg::new(self.body);
        let after_kills = following(&cfg, self.killing.iter().copied());
        for &first in cfg.graph.order.iter().filter(|&&it| retired.is_none_or(|dry| !cfg.dominators.dominates(dry, it)))
        {
            let mut block = first;
            for effect in std::mem::take(&mut self.body.blocks[first].effects) {
                if is_seen_outside(&effect) {
                    block = self.guard(block, effect, self.live);
                } else if after_kills.contains(first) && can_fault(self.body, &effect) {
                    block = self.guard(block, effect, self.unkilled);
                } else {
                    self.body.blocks[block].effects.push(effect);
                }
            }
        }
    }

    /// Appends an effect for the lanes in which a variable is true, and gives the block that follows it.
    fn guard(&mut self, block: Block, mut effect: Effect, variable: Variable) -> Block {
        let body = &mut *self.body;
        let condition = body.get(block, variable);
        let after = body.split_for(block, body.blocks[block].effects.len(), &[]);
        let results = body.pin_like(&effect.results);
        let nothing = results.iter().map(|&value| body.undefined(body.width(value))).collect();
        body.blocks[after].parameters = std::mem::replace(&mut effect.results, results.clone());
        let run = body.new_block(Exit::Jump(Edge { to: after, arguments: results }));
        body.blocks[run].effects.push(effect);
        body.blocks[block].exit = Exit::Branch(condition, [Edge::bare(run), Edge { to: after, arguments: nothing }]);
        after
    }
}
