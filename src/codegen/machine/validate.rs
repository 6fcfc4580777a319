//! Checks that [`Selected`] and [`Linear`] code keeps the promises of its type.

use cranelift_entity::{PrimaryMap, SecondaryMap};

use super::*;
use crate::base::graph::{Block, Dominators, Graph, Loops};
use crate::isa::{Target, Unit};
use crate::{Error, Result};

pub(super) type Verdict = std::result::Result<(), String>;

macro_rules! require {
    ($holds:expr, $($why:tt)*) => { if !$holds { return Err(format!($($why)*)); } };
}
pub(super) use require;

/// A block, and a step in it. Parameters and phis are step 0.
type Point = (Block, usize);
const AT_EXIT: usize = usize::MAX;

/// Where each register is defined.
struct Definitions<'a> {
    files: &'a PrimaryMap<Reg, File>,
    points: SecondaryMap<Reg, Option<Point>>,
}

impl<'a> Definitions<'a> {
    fn at_entry(files: &'a PrimaryMap<Reg, File>, frame: &Frame, target: &Target) -> Self {
        let mut points = SecondaryMap::new();
        frame.entry.registers(target).for_each(|(reg, _)| points[reg] = Some((Block::ENTRY, 0)));
        Self { files, points }
    }

    fn add(&mut self, reg: Reg, point: Point) -> Verdict {
        require!(self.files.is_valid(reg), "{reg} has no file");
        require!(self.points[reg].replace(point).is_none(), "{} is defined twice", Printer(self.files).reg(reg));
        Ok(())
    }

    fn add_insts<'b>(&mut self, block: Block, insts: impl Iterator<Item = &'b Inst>, target: &Target) -> Verdict {
        insts.zip(1..).try_for_each(|(inst, step)| {
            inst.check(self.files, target).map_err(|why| format!("`{}`: {why}", Printer(self.files).inst(inst)))?;
            inst.defs().try_for_each(|reg| self.add(reg, (block, step)))
        })
    }

    fn reach(&self, reg: Reg, (block, step): Point, graph: &Graph, dominators: &Dominators) -> Verdict {
        let name = Printer(self.files).reg(reg);
        let Some((home, defined)) = self.points[reg] else { return Err(format!("{name} is never defined")) };
        let dominates = if home == block { defined < step } else { dominators.dominates(home, block) };
        require!(graph.reaches(home) && dominates, "the definition of {name} in {home} does not dominate its use");
        Ok(())
    }

    /// The registers that an instruction reads, but for the parts of a tuple that nothing defines.
    fn needed(&self, inst: &Inst) -> Vec<Reg> {
        let is_defined = |reg: &Reg| self.points[*reg].is_some();
        let sources = inst.sources.iter().map(Operand::regs);
        let parts = sources.flat_map(|regs| regs.iter().filter(|reg| is_defined(reg) || !regs.iter().any(is_defined)));
        parts.copied().chain(inst.merges_into).collect()
    }

    fn passes(&self, value: Incoming, parameter: Reg) -> Verdict {
        let to = self.files[parameter];
        let name = Printer(self.files).reg(parameter);
        require!(to.follows_lanes() || to.is_scalar(), "{name} cannot be a parameter");
        let from = value.reg().map_or(Some(to), |reg| self.files.get(reg).copied());
        let agrees = from.is_some_and(|from| from == to || from.is_scalar() && to.is_scalar());
        require!(agrees, "{} is not in the file of {name}", Printer(self.files).incoming(value));
        Ok(())
    }
}

fn each_block<T>(form: &str, blocks: &PrimaryMap<Block, T>, mut check: impl FnMut(Block, &T) -> Verdict) -> Result<()> {
    blocks.iter().try_for_each(|(block, data)| {
        check(block, data).map_err(|why| Error::internal(format!("{form} code, {block}: {why}")))
    })
}

impl Selected {
    pub fn validate(&self, target: &Target) -> Result<()> {
        let mut definitions = Definitions::at_entry(&self.files, &self.frame, target);
        each_block("selected", &self.blocks, |block, data| {
            let exists = |edge: &Edge| edge.to != Block::ENTRY && self.blocks.is_valid(edge.to);
            require!(data.exit.edges().iter().all(exists), "an edge leads to the entry or to no block");
            data.parameters.iter().try_for_each(|&parameter| definitions.add(parameter, (block, 0)))?;
            definitions.add_insts(block, data.insts.iter(), target)
        })?;
        let graph = self.graph();
        let dominators = Dominators::new(&graph);
        let loops = Loops::new(&graph, &dominators);
        each_block("selected", &self.blocks, |block, data| {
            check_shape(block, &graph, &dominators, &loops)?;
            let reach = |reg, step| definitions.reach(reg, (block, step), &graph, &dominators);
            for (inst, step) in data.insts.iter().zip(1..) {
                definitions.needed(inst).into_iter().try_for_each(|reg| reach(reg, step))?;
                require!(!inst.writes_exec() || inst.order == Order::Pinned, "a write of exec is not pinned");
            }
            if let Some(condition) = data.exit.condition() {
                reach(condition, AT_EXIT)?;
                // A uniform boolean in an SGPR is 0 or all ones, and so a mask too.
                let other = if matches!(data.exit, SelectedExit::Branch(..)) { File::Scc } else { File::Sgpr };
                require!([File::Mask, other].contains(&self.files[condition]), "the condition is in the wrong file");
            }
            for Edge { to, arguments } in data.exit.edges() {
                let parameters = &self.blocks[*to].parameters;
                require!(arguments.len() == parameters.len(), "{to} has {} parameters", parameters.len());
                for (&argument, &parameter) in arguments.iter().zip(parameters) {
                    definitions.passes(argument, parameter)?;
                    argument.reg().map_or(Ok(()), |reg| reach(reg, AT_EXIT))?;
                }
            }
            Ok(())
        })
    }
}

fn check_shape(block: Block, graph: &Graph, dominators: &Dominators, loops: &Loops) -> Verdict {
    require!(graph.reaches(block), "the entry does not reach it");
    require!(!matches!(graph.successors[block][..], [a, b] if a == b), "its two edges have one target");
    let predecessors = &graph.predecessors[block];
    let (latches, others): (Vec<Block>, Vec<Block>) =
        predecessors.iter().partition(|&&from| graph.position(from) >= graph.position(block));
    require!(latches.iter().all(|&latch| dominators.dominates(block, latch)), "it is in a cycle with two entries");
    if !latches.is_empty() {
        require!(latches.len() == 1, "its loop has more than one latch");
        require!(others.len() == 1 && graph.successors[others[0]].len() == 1, "its loop has no preheader");
    }
    let leaves_a_loop = |&from: &Block| loops.innermost(from).is_some_and(|this| !loops.contains(this, block));
    let exits = others.iter().filter(|from| leaves_a_loop(from)).count();
    require!(exits == 0 || exits == others.len(), "it is a loop's exit, with a predecessor outside that loop");
    Ok(())
}

impl Linear {
    pub fn validate(&self, target: &Target) -> Result<()> {
        let mut definitions = Definitions::at_entry(&self.files, &self.frame, target);
        each_block("linear", &self.blocks, |block, data| {
            let mut successors = data.exit.successors().into_iter().chain(data.logical_successors.iter().copied());
            require!(successors.all(|to| to != Block::ENTRY && self.blocks.is_valid(to)), "an edge leads nowhere");
            data.phis.iter().try_for_each(|phi| definitions.add(phi.result, (block, 0)))?;
            definitions.add_insts(block, data.insts(), target)
        })?;
        let [logical, linear] =
            [self.logical_graph(), self.linear_graph()].map(|graph| (Dominators::new(&graph), graph));
        let graph_of = |reg: Reg| if self.files[reg].follows_lanes() { &logical } else { &linear };
        let reach = |reg: Reg, point: Point| {
            let (dominators, graph) = graph_of(reg);
            require!(graph.reaches(point.0), "it uses {} outside the logical graph", Printer(&self.files).reg(reg));
            definitions.reach(reg, point, graph, dominators)
        };
        each_block("linear", &self.blocks, |block, data| {
            require!(linear.1.reaches(block), "the entry does not reach it");
            let is_idle = data.body.is_empty() && data.logical_successors.is_empty();
            require!(logical.1.reaches(block) || is_idle, "it has a body or lanes, outside the logical graph");
            for (dominators, graph) in [&logical, &linear] {
                let forwards = |&to: &Block| to > block || dominators.dominates(to, block);
                require!(graph.successors[block].iter().all(forwards), "an edge leads backwards, but to no header");
            }
            for phi in &data.phis {
                let mut given: Vec<Block> = phi.incoming.iter().map(|&(from, _)| from).collect();
                let mut wanted = graph_of(phi.result).1.predecessors[block].to_vec();
                given.sort_unstable();
                wanted.sort_unstable();
                require!(given == wanted, "the phi of {} needs {wanted:?}", Printer(&self.files).reg(phi.result));
                for &(from, value) in &phi.incoming {
                    definitions.passes(value, phi.result)?;
                    value.reg().map_or(Ok(()), |reg| reach(reg, (from, AT_EXIT)))?;
                }
            }
            for (inst, step) in data.insts().zip(1..) {
                definitions.needed(inst).into_iter().try_for_each(|reg| reach(reg, (block, step)))?;
            }
            self.check_parts(data)?;
            self.check_scc(data)
        })
    }

    fn check_parts(&self, data: &LinearBlock) -> Verdict {
        let is_scalar = |inst: &Inst| inst.unit() == Unit::Salu;
        require!(data.head.iter().all(is_scalar), "its head is not scalar");
        require!(data.tail.iter().all(|inst| is_scalar(inst) || inst.writes_exec()), "its tail is not scalar");
        let is_pinned = |inst: &Inst| !inst.writes_exec() || inst.order == Order::Pinned;
        require!(data.body.iter().all(is_pinned), "a write of exec is not pinned");
        require!(!matches!(data.exit.successors()[..], [a, b] if a == b), "its two edges have one target");
        Ok(())
    }

    fn check_scc(&self, data: &LinearBlock) -> Verdict {
        let is_scc = |reg: &Reg| self.files.get(*reg) == Some(&File::Scc);
        let mut held = None;
        let holds = |held, reg: Reg| {
            require!(held == Some(reg), "SCC no longer holds {} at its use", Printer(&self.files).reg(reg));
            Ok(())
        };
        for inst in data.insts() {
            inst.uses().filter(is_scc).try_for_each(|reg| holds(held, reg))?;
            if inst.writes_scc() {
                held = inst.defs().find(is_scc);
            }
        }
        data.exit.condition().map_or(Ok(()), |reg| holds(held, reg))
    }
}
