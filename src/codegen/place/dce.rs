//! Removes arithmetic whose results nothing uses.

use cranelift_entity::SecondaryMap;

use crate::codegen::machine::{Inst, Linear, Operand, Order, Reg};
use crate::isa::Unit;

pub(super) fn remove(linear: &mut Linear) {
    let mut uses: SecondaryMap<Reg, u32> = SecondaryMap::with_capacity(linear.files.len());
    for data in linear.blocks.values() {
        let passed = data.phis.iter().flat_map(|phi| &phi.incoming).filter_map(|(_, value)| value.reg());
        passed.chain(data.exit.condition()).for_each(|reg| uses[reg] += 1);
        data.insts().for_each(|inst| inst.uses().for_each(|reg| uses[reg] += 1));
    }
    for data in linear.blocks.values_mut().rev() {
        for insts in [&mut data.tail, &mut data.body] {
            let mut is_live = vec![true; insts.len()];
            for (inst, is_live) in insts.iter().zip(&mut is_live).rev() {
                if inst.defs().all(|reg| uses[reg] == 0) && only_computes(inst) {
                    inst.uses().for_each(|reg| uses[reg] -= 1);
                    *is_live = false;
                }
            }
            let mut is_live = is_live.into_iter();
            insts.retain(|_| is_live.next() == Some(true));
        }
    }
}

fn only_computes(inst: &Inst) -> bool {
    let is_virtual = |result: &Operand| matches!(result, Operand::Regs(_)) || *result == Operand::NULL;
    let is_arithmetic = inst.unit() == Unit::Salu || inst.unit().is_valu();
    let has_effect = inst.order != Order::Free || inst.results.is_empty() || inst.writes_exec();
    is_arithmetic && !has_effect && inst.results.iter().all(is_virtual)
}
