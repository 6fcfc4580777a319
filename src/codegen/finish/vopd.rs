//! VOPD formation: finds two vector instructions that can issue as one with the registers that they have.
//!
//! Each instruction in turn looks ahead for a partner that does not depend on it. The partner moves up, and takes along
//! what it needs from between the two.

use smallvec::SmallVec;

use super::footprint::{self, Footprint};
use super::registers::{self, Registers};
use crate::codegen::machine::{Physical, Statement, shrink};
use crate::isa::{self, Features, Inst, Issue, Opcode, Operand, Target};

/// How many instructions ahead a partner may be.
const WINDOW: usize = 48;

/// Stands for the order between loads and the first uses of earlier loads, so that no load is put off until after a wait.
const LOADS: u16 = footprint::SPARE;

struct VopdCandidate {
    footprint: Footprint,
    /// The ways to write it as a component.
    forms: Vec<Inst>,
}

pub fn form(code: &mut Physical, target: &Target) {
    if target.features.contains(Features::DUAL_ISSUE) {
        code.blocks.values_mut().for_each(|block| form_in(block, target));
    }
}

fn form_in(block: &mut Vec<Statement>, target: &Target) {
    let mut nodes = nodes(block, target);
    let mut order: Vec<usize> = (0..block.len()).collect();
    let mut done = Vec::with_capacity(order.len());
    for next in 0..order.len() {
        let first = order[next];
        let end = order.len().min(next + 1 + WINDOW);
        let Some((distance, issue, reversed)) = partner(&nodes, &order[next..end], target) else {
            done.push(first);
            continue;
        };
        let second = order[next + distance];
        let span = &mut order[next + 1..=next + distance];
        let mut needs = nodes[second].footprint;
        let mut early = SmallVec::<[usize; WINDOW]>::new();
        let mut late = SmallVec::<[usize; WINDOW]>::new();
        for &between in span[..distance - 1].iter().rev() {
            if nodes[between].footprint.conflicts(&needs) {
                needs.add(&nodes[between].footprint);
                early.push(between);
            } else {
                late.push(between);
            }
        }
        let moved = early.into_iter().rev().chain([first]).chain(late.into_iter().rev());
        span.iter_mut().zip(moved).for_each(|(place, node)| *place = node);

        let footprint = nodes[second].footprint;
        nodes[first].footprint.add(&footprint);
        nodes[first].forms.clear();
        let origins = if reversed { [second, first] } else { [first, second] }.map(|index| block[index].origins[0]);
        block[first] = Statement { issue, link: None, origins };
    }
    if done.len() < block.len() {
        let mut old: Vec<_> = block.drain(..).map(Some).collect();
        block.extend(done.into_iter().filter_map(|index| old[index].take()));
    }
}

/// The nearest partner of the window's first instruction: its distance, the VOPD, and whether it comes first there.
fn partner(nodes: &[VopdCandidate], window: &[usize], target: &Target) -> Option<(usize, Issue, bool)> {
    let first = &nodes[window[0]];
    if first.forms.is_empty() {
        return None;
    }
    let mut dependents = Footprint::default();
    for (distance, node) in window.iter().map(|&index| &nodes[index]).enumerate().skip(1) {
        let Footprint { reads, writes } = &node.footprint;
        let follows = node.footprint.conflicts(&dependents)
            || first.footprint.writes.meets(reads)
            || first.footprint.writes.meets(writes);
        // The second component may overwrite a source of the first, but not the other way round.
        let overwrites = writes.meets(&first.footprint.reads);
        if !follows {
            for (a, b) in first.forms.iter().flat_map(|a| node.forms.iter().map(move |b| (a, b))) {
                let issue = |a: &Inst, b: &Inst| Issue { inst: a.clone(), partner: Some(Box::new(b.clone())) };
                if isa::can_dual_issue(a, b, target) {
                    return Some((distance, issue(a, b), false));
                } else if !overwrites && isa::can_dual_issue(b, a, target) {
                    return Some((distance, issue(b, a), true));
                }
            }
        }
        if follows || overwrites {
            dependents.add(&node.footprint);
        }
    }
    None
}

fn nodes(block: &[Statement], target: &Target) -> Vec<VopdCandidate> {
    // What loads have yet to deliver, and what has been waited for since the last load.
    let mut loading = Registers::default();
    let mut fresh = Registers::default();
    let node = |statement: &Statement| {
        let inst = &statement.issue.inst;
        let unit = inst.unit();
        let Footprint { mut reads, mut writes } = Footprint::of(statement, target);
        fresh |= loading.intersection(reads);
        loading = loading.without(reads);
        if reads.meets(&fresh) {
            reads.extend([LOADS]);
        }
        if unit.is_memory() && inst.result().is_some() {
            loading.extend(registers::results(inst, target));
            fresh = Registers::default();
            writes.extend([LOADS]);
        }
        VopdCandidate { footprint: Footprint { reads, writes }, forms: forms(inst, target) }
    };
    block.iter().map(node).collect()
}

fn forms(inst: &Inst, target: &Target) -> Vec<Inst> {
    if !isa::fits_vopd(inst, true, target) {
        return Vec::new();
    }
    // Adding zero is a move that reads through the other port.
    let copy = (inst.opcode == Opcode::V_MOV_B32)
        .then(|| Inst::new(Opcode::V_ADD_NC_U32, [inst.results[0]], [Operand::Constant(0), inst.sources[0]]));
    let others = shrink::swapped(inst).or(copy).filter(|other| isa::fits_vopd(other, true, target));
    std::iter::once(inst.clone()).chain(others).collect()
}
