//! The checker must notice faults that are planted in a right allocation.

use super::*;

/// Tries `plant` on each added instruction and on each of the program's own. Gives the counts of faults that were
/// planted and that were caught.
fn plant(plant: impl Fn(&mut isa::Inst, bool) -> bool) -> (u32, u32) {
    let mut program = Program::new();
    let values = program.loads::<16>();
    let [x, y] = program.regs(File::Vgpr);
    program.repeat(&[[x, values[0], y], [y, values[1], x]], |program| program.store(&[x]));
    values.iter().for_each(|&value| program.store(&[value]));
    let mut linear = program.0;
    let options = Options { vgprs: Some(8), ..Options::default() };
    let right = Allocation::new(&mut linear, TARGET, &options, &mut manager()).unwrap();
    let mut planted = 0;
    let mut caught = 0;
    for (block, indices) in &right.provenance {
        for (index, original) in indices.iter().enumerate() {
            let mut allocation = right.clone();
            if plant(&mut allocation.code.blocks[block][index].issue.inst, original.is_none()) {
                planted += 1;
                caught +=
                    u32::from(Checker { linear: &linear, allocation: &allocation, target: TARGET }.check().is_err());
            }
        }
    }
    (planted, caught)
}

fn shift(operand: Option<&mut Operand>) -> bool {
    match operand {
        Some(Operand::Vgpr { first, .. }) => *first += 1,
        _ => return false,
    }
    true
}

fn assert_all((planted, caught): (u32, u32)) {
    assert!(planted >= 10 && caught == planted, "{caught} of {planted}");
}

#[test]
fn a_wrong_source_is_caught() {
    assert_all(plant(|inst, is_added| !is_added && shift(inst.sources.get_mut(1))));
}

#[test]
fn a_copy_to_a_wrong_register_is_caught() {
    assert_all(plant(|inst, is_added| is_added && shift(inst.results.first_mut())));
}

#[test]
fn a_wrong_slot_is_caught() {
    assert_all(plant(|inst, is_added| {
        let is_spill = is_added && inst.opcode.info().unit == isa::Unit::Scratch;
        inst.modifiers.offset ^= if is_spill { 4 } else { 0 };
        is_spill
    }));
}
