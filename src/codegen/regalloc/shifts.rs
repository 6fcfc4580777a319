//! Works around an erratum: a 64-bit shift misreads a count that lies in the last VGPR of its wave.

use crate::codegen::machine::{Physical, Statement};
use crate::isa::{Inst, Opcode, Operand, Target};

/// Declares one VGPR more if that is free and within `cap`, and otherwise lets each such shift read another register.
pub fn protect_counts(code: &mut Physical, cap: u32, target: &Target) {
    let vgprs = code.vgprs;
    let is_exposed = |statement: &Statement| target.misreads_count(&statement.issue.inst, vgprs);
    if !code.statements().any(is_exposed) {
        return;
    }
    if code.agprs == 0 && vgprs < cap && target.waves_with(vgprs + 1) == target.waves_with(vgprs) {
        code.vgprs += 1;
        return;
    }
    for block in code.blocks.values_mut() {
        for statement in std::mem::take(block) {
            match is_exposed(&statement).then(|| with_count_moved(statement.issue.inst.clone(), vgprs as u16)) {
                Some(insts) => block.extend(insts.into_iter().map(|inst| Statement::new(inst, statement.origins[0]))),
                None => block.push(statement),
            }
        }
    }
}

fn with_count_moved(mut shift: Inst, vgprs: u16) -> Vec<Inst> {
    let single = |first| Operand::Vgpr { first, count: 1 };
    let result = shift.results[0];
    let count = shift.sources[0];
    if let (Operand::Vgpr { first, .. }, false) = (result, result.overlaps(shift.sources[1])) {
        shift.sources[0] = single(first);
        return vec![Inst::new(Opcode::V_MOV_B32, [single(first)], [count]), shift];
    }
    // The count's pair changes places with one that the shift does not name. Pairs are aligned, and there are four or more.
    let last = vgprs - 2;
    let other = if result.overlaps(single(0)) { 2 } else { 0 };
    let swap = |half: u16| {
        let [a, b] = [last + half, other + half].map(single);
        Inst::new(Opcode::V_SWAP_B32, [a, b], [b, a])
    };
    let swaps = if result.overlaps(count) { vec![swap(0), swap(1)] } else { vec![swap(1)] };
    for operand in shift.results.iter_mut().chain(&mut shift.sources) {
        if let Operand::Vgpr { first, .. } = operand
            && *first >= last
        {
            *first = *first - last + other;
        }
    }
    [&swaps[..], &[shift], &swaps].concat()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::codegen::finish::finish;
    use crate::codegen::finish::testing::*;

    const TARGET: &Target = &Target::GFX942;

    fn wide(first: u16) -> Operand {
        Operand::Vgpr { first, count: 2 }
    }

    /// Gives every register a value of its own, shifts by the last one, and stores them all.
    fn program(result: u16, value: u16) -> Physical {
        let mut items = vec![op(Opcode::S_LOAD_B64, &[pair(2)], &[pair(0), Operand::Null])];
        items.extend((0..16).map(|register| op(Opcode::V_MOV_B32, &[v(register)], &[k(u32::from(register) + 1)])));
        items.push(op(Opcode::V_LSHLREV_B64, &[wide(result)], &[v(15), wide(value)]));
        let store = |register| op(Opcode::GLOBAL_STORE_B32, &[], &[v(8), v(register), pair(2)]);
        items.extend((0..16).map(|register| at(4 * i32::from(register) - 9, store(register))));
        items.push(end());
        allocated(vec![items])
    }

    #[test]
    fn a_count_in_the_last_vgpr_is_moved_where_no_more_can_be_declared() {
        for (result, value) in [(2, 4), (14, 4), (2, 14), (2, 2), (0, 0), (14, 14)] {
            let mut code = program(result, value);
            let unprotected = finish(code.clone(), TARGET, &mut crate::base::passes::PassManager::at_level(2))
                .unwrap()
                .validate(TARGET)
                .unwrap_err();
            assert!(unprotected.to_string().contains("last VGPR"), "{unprotected}");
            protect_counts(&mut code, 16, TARGET);
            let code = finish(code, TARGET, &mut crate::base::passes::PassManager::at_level(2)).unwrap();
            assert_eq!((code.validate(TARGET), code.vgprs), (Ok(()), 16));

            let mut wanted: Vec<u32> = (1..=16).collect();
            let shifted = (u64::from(value + 2) << 32 | u64::from(value + 1)) << 16;
            wanted[usize::from(result)..][..2].copy_from_slice(&[shifted as u32, (shifted >> 32) as u32]);
            let bytes = &run_code(code, TARGET).unwrap().buffers[0].1;
            let found: Vec<u32> = bytes.as_chunks().0[..16].iter().map(|&word| u32::from_le_bytes(word)).collect();
            assert_eq!(found, wanted, "v{result} from v{value}");
        }
    }

    #[test]
    fn one_more_vgpr_is_declared_where_that_costs_no_wave() {
        let mut code = program(2, 2);
        let length = code.blocks.values().flatten().count();
        protect_counts(&mut code, 256, TARGET);
        assert_eq!((code.vgprs, code.blocks.values().flatten().count()), (17, length));
    }
}
