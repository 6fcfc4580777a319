//! Finds the counters with which naga makes every loop finite.
//!
//! Some drivers delete a loop that never ends, so naga leaves each after 2^64 iterations. No dispatch lives that long, and
//! wavefold keeps endless loops, so the test is taken to be false and the counter dies.

use spirv::Op;

use super::binary::{Id, Instruction};
use super::constants::Scalar;
use super::declarations::Declarations;
use crate::base::collections::{Map, Set};

/// The conditions in a function's body that hold only when such a counter has run out.
pub fn spent_counters(body: &[Instruction], declarations: &mut Declarations) -> Set<Id> {
    let mut found: Map<Id, (Id, u32)> = Map::default();
    for window in body.windows(12) {
        found.extend(guard(window, declarations).map(|(counter, condition)| (counter, (condition, 0))));
    }
    let mut starts_full = Set::default();
    for instruction in if found.is_empty() { &[] } else { body } {
        if let (Op::Variable, &[_, id, _, initial]) = (instruction.op, instruction.operands.0)
            && found.contains_key(&id)
            && is_constant(declarations, initial, &[u32::MAX.into(); 2])
        {
            starts_full.insert(id);
        }
        // A literal that looks like a counter costs only the chance.
        for word in instruction.operands.0 {
            found.entry(*word).and_modify(|(_, mentions)| *mentions += 1);
        }
    }
    // Its declaration, one load and one store.
    found.retain(|id, (_, mentions)| *mentions == 3 && starts_full.contains(id));
    found.into_values().map(|(condition, _)| condition).collect()
}

fn is_constant(declarations: &mut Declarations, id: Id, wanted: &[u64]) -> bool {
    let scalars = declarations.constant(id).map(|it| it.0).and_then(|ty| declarations.scalars(id, ty, false));
    scalars.is_ok_and(|scalars| {
        scalars.len() == wanted.len()
            && scalars.iter().zip(wanted).all(|(&(_, it), &wanted)| matches!(it, Scalar::Bits(bits) if bits == wanted))
    })
}

/// The variable and the condition, if these instructions test a pair of words for zero and then take one from it.
fn guard(window: &[Instruction], declarations: &mut Declarations) -> Option<(Id, Id)> {
    use Op::*;
    let ops = [Load, IEqual, All, SelectionMerge, BranchConditional, Label];
    let ops = ops.into_iter().chain([CompositeExtract, IEqual, Select, CompositeConstruct, ISub, Store]);
    if !window.iter().map(|instruction| instruction.op).eq(ops) {
        return None;
    }
    let words = |index: usize| window[index].operands.0;
    let &[_, count, counter] = words(0) else { return None };
    let &[_, equal, zeros, tested] = words(1) else { return None };
    let &[_, spent, all] = words(2) else { return None };
    let &[_, low, whole, 1] = words(6) else { return None };
    let &[_, borrows, compared, zero] = words(7) else { return None };
    let &[_, borrow, chooser, one, no_borrow] = words(8) else { return None };
    let &[_, step, high_step, low_step] = words(9) else { return None };
    let &[_, next, from, by] = words(10) else { return None };
    let &[target, stored] = words(11) else { return None };
    let is_wired = [tested, all, whole, compared, chooser, no_borrow, high_step, low_step, from, by, target, stored]
        == [count, equal, count, low, borrows, zero, borrow, one, count, step, counter, next];
    let constants = [(zeros, &[0, 0][..]), (zero, &[0]), (one, &[1])];
    (is_wired && constants.iter().all(|&(id, wanted)| is_constant(declarations, id, wanted)))
        .then_some((counter, spent))
}
