//! Dead-code elimination: removes arithmetic whose results nothing uses, and sends unread carries to null.

use cranelift_entity::SecondaryMap;

use super::{Inst, Linear, Operand, Order, Phi, Reg};
use crate::isa::{Data, Unit};

pub fn remove(linear: &mut Linear) {
    let mut uses: SecondaryMap<Reg, u32> = SecondaryMap::with_capacity(linear.files.len());
    for data in linear.blocks.values() {
        let passed = data.phis.iter().flat_map(Phi::uses);
        passed.chain(data.exit.condition()).for_each(|reg| uses[reg] += 1);
        data.insts().for_each(|inst| inst.uses().for_each(|reg| uses[reg] += 1));
    }
    for data in linear.blocks.values_mut().rev() {
        for insts in [&mut data.tail, &mut data.body] {
            let mut is_live = vec![true; insts.len()];
            for (inst, is_live) in insts.iter_mut().zip(&mut is_live).rev() {
                if inst.defs().all(|reg| uses[reg] == 0) && only_computes(inst) {
                    inst.uses().for_each(|reg| uses[reg] -= 1);
                    *is_live = false;
                } else if inst.info().results.get(1).is_some_and(|kind| kind.data == Data::Mask)
                    && inst.results[1].regs().iter().all(|&reg| uses[reg] == 0)
                {
                    inst.results[1] = Operand::NULL;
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
