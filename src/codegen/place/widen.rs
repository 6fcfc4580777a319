//! Makes each lane mask a pair of registers, for waves of 64.
//!
//! A uniform boolean is 0 or all ones. It becomes a pair only if something reads it as a mask; whatever reads it as a
//! word takes the low half.

use cranelift_entity::{EntitySet, PrimaryMap, SecondaryMap};
use smallvec::SmallVec;

use super::Job;
use crate::codegen::machine::{File, Incoming, Inst, Linear, Operand, Phi, Reg};
use crate::isa::{self, Data, Kind, Target};

pub(super) fn widen(&mut Job { ref mut linear, target, .. }: &mut Job) {
    if target.wave_size == 32 {
        return;
    }
    let masks = find_masks(linear, target);
    let Linear { blocks, files, frame, .. } = linear;
    let mut high_halves = SecondaryMap::new();
    masks.iter().for_each(|reg| high_halves[reg] = Some(files.push(files[reg])));
    let high_parameter = |&(reg, register): &(Reg, isa::Operand)| {
        Some((high_halves[reg]?, isa::Operand::Sgpr { first: register.registers().end, count: 1 }))
    };
    frame.entry.parameters.extend(Vec::from_iter(frame.entry.parameters.iter().filter_map(high_parameter)));
    for data in blocks.values_mut() {
        let high_phi = |phi: &Phi| {
            let result = high_halves[phi.result]?;
            let high = |value: Incoming| value.reg().and_then(|reg| high_halves[reg]).map_or(value, Incoming::Reg);
            Some(Phi { result, incoming: phi.incoming.iter().map(|&(from, value)| (from, high(value))).collect() })
        };
        data.phis.extend(data.phis.iter().filter_map(high_phi).collect::<Vec<_>>());
        for inst in data.insts_mut().filter(|inst| !inst.is_variadic()) {
            let is_logic = is_logic(inst, target)
                && (handles_lanes(inst, files) || inst.defs().next().is_some_and(|reg| masks.contains(reg)));
            if is_logic {
                inst.opcode = target.on_masks(inst.opcode);
            }
            let info = inst.info();
            let operands = inst.results.iter_mut().zip(&info.results).chain(inst.sources.iter_mut().zip(&info.sources));
            for (operand, _) in operands.filter(|(_, kind)| kind.dwords_on(target) == 2) {
                match operand {
                    Operand::Regs(regs) if regs.len() == 1 => regs.extend(high_halves[regs[0]]),
                    Operand::Fixed(isa::Operand::Constant(bits)) if is_logic => *bits = *bits as i32 as u64,
                    _ => {}
                }
            }
        }
    }
}

/// Whether it has a wider form, in case its operands are masks.
fn is_logic(inst: &Inst, target: &Target) -> bool {
    target.on_masks(inst.opcode) != inst.opcode
}

fn handles_lanes(inst: &Inst, files: &PrimaryMap<Reg, File>) -> bool {
    let is_mask = |it: &Operand| *it == Operand::EXEC || it.regs().iter().any(|&reg| files[reg] == File::Mask);
    inst.results.iter().chain(&inst.sources).any(is_mask)
}

/// The registers that are masks, or that masks are made from.
fn find_masks(linear: &Linear, target: &Target) -> EntitySet<Reg> {
    let files = &linear.files;
    let mut open: Vec<Reg> = files.keys().filter(|&reg| files[reg] == File::Mask).collect();
    let mut inputs: SecondaryMap<Reg, SmallVec<[Reg; 2]>> = SecondaryMap::new();
    for data in linear.blocks.values() {
        for phi in data.phis.iter().filter(|phi| files[phi.result].is_scalar()) {
            inputs[phi.result].extend(phi.uses());
        }
        for inst in data.insts().filter(|inst| !inst.is_variadic()) {
            let info = target.on_masks(inst.opcode).info();
            let is_pair = |kind: &Kind| kind.data == Data::Mask || kind.dwords == 2;
            let alone = |(operand, kind): (&Operand, &Kind)| match *operand.regs() {
                [reg] if is_pair(kind) && files[reg].is_scalar() => Some(reg),
                _ => None,
            };
            let sources = inst.sources.iter().zip(&info.sources).filter_map(alone);
            let results = inst.results.iter().zip(&info.results).filter_map(alone);
            if !is_logic(inst, target) || handles_lanes(inst, files) {
                open.extend(sources.chain(results));
            } else if let Some(result) = inst.defs().next() {
                inputs[result].extend(sources);
            }
        }
    }
    let mut masks = EntitySet::new();
    while let Some(reg) = open.pop() {
        if masks.insert(reg) {
            open.extend(&inputs[reg]);
        }
    }
    masks
}
