//! If-conversion: turns branches around little arithmetic into selects, and nested tests with one way out into one test.

use cranelift_entity::SecondaryMap;

use crate::ir::{Block, OpName, Value};
use crate::optimiser::analysis::{Analyses, Cfg, Uniformity, code_size};
use crate::optimiser::body::{Body, Edge, Exit, Values};

/// The most instructions that may run in vain. A divergent branch costs about five, and often both its arms run anyway.
const DIVERGENT_WASTE: u32 = 12;
const UNIFORM_WASTE: u32 = 3;

pub fn flatten(body: &mut Body, analyses: &Analyses) -> bool {
    let cfg = &analyses.cfg;
    let has_bare_arm = |block: Block| {
        let edges = body.blocks[block].exit.edges();
        edges.len() == 2 && edges.iter().all(|edge| body.blocks[edge.to].effects.is_empty())
    };
    if !body.blocks.keys().any(has_bare_arm) {
        return false;
    }
    let schedule = analyses.schedule(body);
    let mut flattener = Flattener {
        cfg,
        uniformity: analyses.uniformity(body).clone(),
        costs: SecondaryMap::new(),
        arrivals: SecondaryMap::new(),
    };
    for block in body.blocks.keys() {
        flattener.costs[block] = code_size::of_values(body, schedule, block);
        flattener.arrivals[block] = cfg.graph.predecessors[block].len();
    }
    let mut changed = false;
    for block in body.blocks.keys().rev() {
        let Exit::Branch(condition, [yes, no]) = &body.blocks[block].exit else { continue };
        let condition = *condition;
        let arms = [yes.to, no.to];
        body.line = body.line_of(condition);
        if arms.iter().all(|&arm| body.blocks[arm].effects.is_empty()) {
            changed |=
                flattener.choose(body, block, condition, arms) || flattener.combine(body, block, condition, arms);
        }
    }
    changed
}

struct Flattener<'f> {
    cfg: &'f Cfg,
    uniformity: Uniformity,
    costs: SecondaryMap<Block, u32>,
    /// How many edges lead to each block.
    arrivals: SecondaryMap<Block, usize>,
}

impl Flattener<'_> {
    /// One exit for two that end the same way, and how many selects it takes.
    fn unite(body: &Body, yes: &Exit, no: &Exit) -> Option<u32> {
        match (yes, no) {
            (Exit::Return(_), Exit::Return(_)) => Some(0),
            (Exit::Jump(yes), Exit::Jump(no)) if yes.to == no.to => {
                let differing = yes.arguments.iter().zip(&no.arguments).filter(|(a, b)| a != b);
                Some(differing.map(|(&value, _)| body.width(value).bytes().div_ceil(4)).sum())
            }
            _ => None,
        }
    }

    fn select_exit(&mut self, body: &mut Body, condition: Value, [yes, no]: [Block; 2]) -> Exit {
        let (Exit::Jump(yes), Exit::Jump(no)) = (body.blocks[yes].exit.clone(), body.blocks[no].exit.clone()) else {
            return Exit::Return(Values::new());
        };
        self.arrivals[yes.to] -= 1;
        let arguments: Values =
            yes.arguments.iter().zip(no.arguments).map(|(&a, b)| body.select(condition, a, b)).collect();
        Exit::Jump(Edge { to: yes.to, arguments })
    }

    /// Both arms lead to one block.
    fn choose(&mut self, body: &mut Body, block: Block, condition: Value, arms: [Block; 2]) -> bool {
        let Some(selects) = Self::unite(body, &body.blocks[arms[0]].exit, &body.blocks[arms[1]].exit) else {
            return false;
        };
        let work = self.costs[arms[0]] + self.costs[arms[1]];
        // Under a divergent branch, a select replaces a copy.
        let worthwhile = match self.uniformity.is_divergent(condition) {
            true => work + selects / 2 <= DIVERGENT_WASTE || work == 0,
            false => work + selects <= UNIFORM_WASTE + 1,
        };
        if !worthwhile {
            return false;
        }
        self.costs[block] += work + selects;
        body.blocks[block].exit = self.select_exit(body, condition, arms);
        if let Exit::Jump(edge) = body.blocks[block].exit.clone()
            && self.arrivals[edge.to] == 1
            && self.cfg.headed_by(edge.to).is_none()
        {
            let join = std::mem::take(&mut body.blocks[edge.to]);
            join.parameters.into_iter().zip(edge.arguments).for_each(|(old, new)| body.replace(old, new));
            body.blocks[block].effects.extend(join.effects);
            body.blocks[block].exit = join.exit;
            self.costs[block] += self.costs[edge.to];
        }
        true
    }

    /// One arm only tests again, and one way from there ends as the other arm does.
    fn combine(&mut self, body: &mut Body, block: Block, condition: Value, arms: [Block; 2]) -> bool {
        self.uniformity.extend(body);
        if !self.uniformity.is_divergent(condition) {
            return false;
        }
        for (side, inner_side) in [(0, 0), (0, 1), (1, 0), (1, 1)] {
            let test = arms[side];
            let out = arms[1 - side];
            let Exit::Branch(second, edges) = &body.blocks[test].exit else { continue };
            let second = *second;
            let on = edges[inner_side].to;
            let other_out = edges[1 - inner_side].to;
            let Some(selects) = Self::unite(body, &body.blocks[other_out].exit, &body.blocks[out].exit) else {
                continue;
            };
            let outs = self.costs[out] + self.costs[other_out] + selects;
            if !body.blocks[other_out].effects.is_empty() || self.costs[test] + outs > DIVERGENT_WASTE {
                continue;
            }
            let [first, second] = [(condition, side), (second, inner_side)]
                .map(|(condition, side)| if side == 0 { condition } else { body.op(OpName::Not, &[condition]) });
            body.blocks[out].exit = self.select_exit(body, first, [other_out, out]);
            let both = body.op(OpName::And, &[first, second]);
            body.blocks[block].exit = Exit::Branch(both, [Edge::bare(on), Edge::bare(out)]);
            self.costs[block] += self.costs[test] + 1;
            self.costs[out] = outs;
            return true;
        }
        false
    }
}
