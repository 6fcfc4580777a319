//! The loops over lanes compute what an instruction's meaning does in each lane.

use super::*;
use crate::base::random::Random;
use crate::isa::meaning::{Approximations, Concrete, Mode, evaluate, source_width, writes_high_half};
use crate::isa::{Clamp, Data, Files, Inst, Kind, Modifiers, Operand, Traits};
use crate::simulation::emulator::cross_lane::crosses;
use crate::simulation::emulator::translate::translate;
use crate::simulation::emulator::wave::{EXEC, LANES, Wave, has_lane, register};

const VGPRS: u16 = 8;
const EDGES: [u32; 12] = [
    0,
    1,
    31,
    0x8000,
    0x3c00_3c00,
    0x7c00_fe00,
    0x3f80_0000,
    0x7f80_0000,
    0x7f80_0001,
    0x8000_0000,
    0xc020_0000,
    u32::MAX,
];

fn word(random: &mut Random) -> u32 {
    if random.index(2) == 0 { EDGES[random.index(EDGES.len())] } else { random.bits() as u32 }
}

fn operand(kind: Kind, is_source: bool, random: &mut Random) -> Operand {
    match random.index(6) {
        _ if kind.data == Data::Mask => Operand::Sgpr { first: 2 + 2 * random.index(2) as u16, count: 1 },
        0 if is_source && kind.files.contains(Files::SGPR) => Operand::Sgpr { first: 2, count: kind.dwords },
        1 if is_source => Operand::Constant(word(random).into()),
        _ => Operand::Vgpr { first: 2 * random.index(VGPRS as usize / 2) as u16, count: kind.dwords },
    }
}

fn instruction(opcode: Opcode, random: &mut Random) -> Inst {
    let info = opcode.info();
    let results: Vec<_> = info.results.iter().map(|&kind| operand(kind, false, random)).collect();
    let sources: Vec<_> = info.sources.iter().map(|&kind| operand(kind, true, random)).collect();
    let mut some = |allowed: u8| random.bits() as u8 & allowed;
    let modifiers = Modifiers {
        neg: some(info.neg),
        abs: some(info.abs),
        op_sel: some(info.op_sel),
        op_sel_hi: some(if info.packed { info.op_sel } else { 0 }),
        clamp: some(3) == 0 && info.clamp != Clamp::None,
        omod: some(if info.omod { 3 } else { 0 }),
        ..Modifiers::default()
    };
    Inst { modifiers, ..Inst::new(opcode, results, sources) }
}

/// Runs the instruction lane by lane.
fn by_its_meaning(inst: &Inst, before: &Wave, after: &mut Wave) {
    let info = inst.opcode.info();
    let mask_dwords = (before.lanes / 32) as u8;
    let exec = info.writes_exec.then_some(Operand::Special(crate::isa::Special::Exec));
    for mask in inst.results.iter().chain(&exec).filter(|result| !matches!(result, Operand::Vgpr { .. })) {
        after.set_scalar(*mask, mask_dwords, 0);
    }
    for lane in (0..LANES).filter(|&lane| has_lane(before.exec(), lane)) {
        let read = |(&source, &kind): (&Operand, &Kind)| match source {
            Operand::Vgpr { first, count } => before.lane(first.into(), count.into(), lane),
            _ if source_width(kind) == 1 => before.scalar(source, mask_dwords) >> lane & 1,
            _ => before.scalar(source, kind.dwords),
        };
        let sources: Vec<u64> = inst.sources.iter().zip(&info.sources).map(read).collect();
        let (first, second) = evaluate(&Concrete, inst.opcode, &inst.modifiers, before.mode, &sources).unwrap();
        for (value, &result) in [first].into_iter().chain(second).zip(inst.results.iter().chain(&exec)) {
            let Operand::Vgpr { first, count } = result else {
                after.scalars[usize::from(register(result).unwrap()) + lane / 32] |= (value as u32) << (lane % 32);
                continue;
            };
            let old = after.vgprs[usize::from(first)][lane];
            let value = match info.results[0].data.is_half() {
                true if writes_high_half(inst.opcode, &inst.modifiers) => value << 16 | u64::from(old & 0xffff),
                true => value | u64::from(old & 0xffff_0000),
                false => value,
            };
            for dword in 0..usize::from(count) {
                after.vgprs[usize::from(first) + dword][lane] = (value >> (32 * dword)) as u32;
            }
        }
    }
}

#[test]
fn every_vector_instruction_translates_to_its_meaning() {
    let mut random = Random::new(3);
    let apart =
        [Opcode::V_NOP, Opcode::V_SWAP_B32, Opcode::V_SWAP_B16, Opcode::V_MBCNT_LO_U32_B32, Opcode::V_MBCNT_HI_U32_B32];
    let in_lanes = |opcode: &Opcode| {
        let info = opcode.info();
        let in_rows = |kind: &Kind| kind.data != Data::Tuple && (kind.data == Data::Mask || kind.files != Files::SGPR);
        info.results.iter().all(in_rows)
            && info.unit.is_valu()
            && !info.traits.contains(Traits::RELATIVE)
            && !info.is_matrix()
            && !crosses(*opcode)
            && !opcode.info().traits.contains(Traits::INTERPOLATES)
            && !apart.contains(opcode)
    };
    for opcode in
        Opcode::all().filter(|&it| crate::isa::Target::GFX1100.has(it)).filter(in_lanes).flat_map(|opcode| [opcode; 6])
    {
        let inst = instruction(opcode, &mut random);
        let mode = random.bits() as u32 & 0x3ff;
        let mut before =
            Wave::new(32 << random.index(2), VGPRS, 0, Mode(if random.index(4) == 0 { mode } else { mode & !15 }));
        before.vgprs.iter_mut().flatten().chain(&mut before.scalars[..8]).for_each(|it| *it = word(&mut random));
        before.scalars[usize::from(EXEC)..][..2].fill_with(|| [u32::MAX, random.bits() as u32][random.index(2)]);
        let copy = || Wave {
            scalars: before.scalars,
            vgprs: before.vgprs.clone(),
            ..Wave::new(before.lanes, 0, 0, before.mode)
        };
        let mut found = copy();
        let mut expected = copy();
        found.vector_arithmetic(
            &inst,
            &translate(&inst.clone().into(), before.mode, Approximations::Nearest, VGPRS, &Target::GFX1100),
            VGPRS,
        );
        by_its_meaning(&inst, &before, &mut expected);
        assert!(
            found.scalars == expected.scalars && found.vgprs[..VGPRS.into()] == expected.vgprs,
            "{inst:?} in {mode:#x}"
        );
    }
}

#[test]
fn every_scalar_instruction_with_a_result_has_a_meaning() {
    let apart = [Opcode::S_GETPC_B64, Opcode::S_GETREG_B32];
    for (opcode, info) in
        Opcode::all().filter(|&it| crate::isa::Target::GFX1100.has(it)).map(|opcode| (opcode, opcode.info()))
    {
        let special =
            info.traits.intersects(Traits::EXEC | Traits::RELATIVE | Traits::ANSWERED) || apart.contains(&opcode);
        if info.unit == crate::isa::Unit::Salu && !info.results.is_empty() && !special {
            let results = evaluate(&Concrete, opcode, &Modifiers::default(), Mode(0), &[1; 3]);
            assert_eq!(results.map(|(_, second)| 1 + second.iter().count()), Some(info.results.len()), "{opcode}");
        }
    }
}
