//! Each erratum, as its causes, its victim and a remedy.
//!
//! Nothing that is selected writes exec from the vector unit on gfx9, or sets the mode, so what can go wrong after
//! those has no row.

use super::{ACCUMULATOR, Cause, Hazard, Involves, Remedy, Seen, Spacer};
use crate::codegen::finish::registers::Registers;
use crate::isa::meaning::writes_high_half;
use crate::isa::{Data, Direction, Features, Inst, MatrixUnit, Opcode, Part, Product, Special, Unit};

/// The fields of `s_waitcnt_depctr`, which count the writes that are on their way: those of the vector unit to VGPRs,
/// to SGPRs and to VCC, and those of the scalar unit.
const VECTOR_RESULTS: i32 = 0xf000;
const SGPR_RESULTS: i32 = 0x0e00;
const VCC_RESULTS: i32 = 0x0002;
pub(super) const SCALAR_RESULTS: i32 = 0x0001;

const fn hazard(erratum: Features, causes: &'static [Cause], victim: Involves, remedy: Remedy) -> Hazard {
    Hazard { erratum, causes, victim, accumulates: false, distance: None, remedy }
}

const fn cause(involves: Involves, spacers: &'static [(Spacer, u8)]) -> Cause {
    Cause { involves, spacers }
}

/// A row of AMD's tables of required wait states.
macro_rules! apart {
    ($erratum:ident, $cause:expr, $states:literal, $victim:expr) => {
        hazard(Features::$erratum, &[cause($cause, &[(wait_states, $states)])], $victim, Remedy::Idle)
    };
}

/// A scalar register that was read in some way is written, and a reader may still get its old value.
macro_rules! rewritten {
    ($erratum:expr, $read:expr, $write:expr, $field:ident, $victim:expr $(, $spacer:expr)?) => {
        hazard(
            $erratum,
            &[cause($read, &[]), cause($write, &[(|inst| awaits(inst, $field).into(), 1) $(, ($spacer, 1))?])],
            $victim,
            Remedy::Await($field),
        )
    };
}

const WIDE_MASKS: Features = Features::MASK_HAZARD.union(Features::WAVE64);

pub(super) const HAZARDS: &[Hazard] = &[
    // A transcendental result is forwarded too early.
    hazard(
        Features::TRANSCENDENTAL_HAZARD,
        &[cause(
            transcendental_result,
            &[(valu, 6), (|inst| (inst.unit() == Unit::Transcendental).into(), 2), DRAINED],
        )],
        valu_reads,
        Remedy::Await(VECTOR_RESULTS),
    ),
    // A lane permute misses a vector comparison's write to exec. The hardware discards a `v_nop` too soon to help.
    hazard(
        Features::PERMLANE_HAZARD,
        &[cause(|it| all_if(valu_writes(it).has_exec()), &[(|it| valu(it) & u8::from(it.opcode != Opcode::V_NOP), 1)])],
        |it| all_if(it.inst.opcode.permutes_lanes()),
        Remedy::Insert(|victim| Inst::new(Opcode::V_MOV_B32, [victim.sources[0]], [victim.sources[0]])),
    ),
    // Of two results from either side of a change of exec, only some lanes are forwarded.
    hazard(
        Features::PARTIAL_FORWARDING_HAZARD.union(Features::WAVE64),
        &[
            cause(|it| valu_writes(it).vgprs(), &[(valu, 3), DRAINED]),
            cause(|it| all_if(it.inst.unit() == Unit::Salu && it.writes.has_exec()), &[(valu, 3), DRAINED]),
            cause(|it| all_if(it.inst.unit().is_valu()), &[(valu, 5), DRAINED]),
        ],
        |it| only_if(it.reads.vgprs().iter().count() > 1, valu_reads(it)),
        Remedy::Await(VECTOR_RESULTS),
    ),
    rewritten!(WIDE_MASKS, mask_read, salu_writes, SCALAR_RESULTS, |it| it.reads),
    rewritten!(WIDE_MASKS, mask_read, |it| valu_writes(it).sgprs(), SGPR_RESULTS, |it| it.reads),
    rewritten!(WIDE_MASKS, mask_read, valu_writes_vcc, VCC_RESULTS, |it| it.reads),
    rewritten!(Features::SGPR_HAZARD, pairs_read, salu_writes, SCALAR_RESULTS, alu_reads, settles_scalars),
    rewritten!(
        Features::SGPR_HAZARD,
        pairs_read,
        |it| valu_writes(it).sgprs(),
        SGPR_RESULTS,
        valu_reads,
        settles_scalars
    ),
    rewritten!(Features::SGPR_HAZARD, pairs_read, valu_writes_vcc, VCC_RESULTS, valu_reads, settles_scalars),
    apart!(WAIT_STATES, scalars_from_valu, 5, |it| only_if(it.inst.unit().is_vmem(), it.reads)),
    apart!(WAIT_STATES, scalars_from_valu, 4, lane_select),
    apart!(WAIT_STATES, scalars_from_valu, 4, scaling_mask),
    apart!(WAIT_STATES, |it| it.writes.vgprs(), 2, |it| only_if(it.inst.modifiers.dpp.is_some(), it.named())),
    apart!(WAIT_STATES, salu_writes, 1, m0_read),
    apart!(FORWARDING_WAIT_STATES, |it| valu_writes(it).vgprs(), 2, |it| only_if(
        it.inst.opcode.swaps_lanes(),
        it.reads
    )),
    apart!(WAIT_STATES, wide_data, 1, valu_writes),
    apart!(FORWARDING_WAIT_STATES, wide_data, 2, valu_writes),
    apart!(FORWARDING_WAIT_STATES, scalars_from_valu, 2, valu_reads),
    apart!(FORWARDING_WAIT_STATES, transcendental_result, 1, |it| only_if(it.inst.unit() == Unit::Valu, it.reads)),
    apart!(FORWARDING_WAIT_STATES, partial_result, 1, |it| only_if(it.inst.unit().is_valu(), it.named())),
    apart!(FORWARDING_WAIT_STATES, |it| valu_writes(it).vgprs(), 1, lane_read),
    Hazard { accumulates: true, ..apart!(MATRIX_WAIT_STATES, dot_result, 3, |it| it.named()) },
    hazard(
        Features::WMMA_HAZARD,
        &[cause(matrix_result, &[(valu, 1)])],
        |it| it.sources(|index| is_matrix(it) && index != ACCUMULATOR),
        Remedy::Insert(|_| Inst::new(Opcode::V_NOP, [], [])),
    ),
    apart!(MATRIX_WAIT_STATES, |it| valu_writes(it).without(matrix_result(it)), 2, matrix_reads),
    Hazard {
        accumulates: true,
        distance: Some(|it| product(it).map_or(0, until_written)),
        ..apart!(MATRIX_WAIT_STATES, matrix_result, 20, |it| if is_matrix(it) { it.reads } else { it.named() })
    },
    // The shortest products cannot even pass their whole result on at once.
    Hazard {
        distance: Some(|it| product(it).map_or(0, |product| product.passes().min(4))),
        ..apart!(
            MATRIX_WAIT_STATES,
            |it| only_if(product(it).is_some_and(|it| it.side == 4), it.writes),
            4,
            matrix_reads
        )
    },
    Hazard {
        distance: Some(|it| product(it).map_or(0, |product| product.passes() - 1)),
        ..apart!(MATRIX_WAIT_STATES, sum_read, 15, |it| only_if(!is_matrix(it), it.writes))
    },
    apart!(MATRIX_WAIT_STATES, double_product, 2, |it| {
        all_if(matches!(it.inst.opcode, Opcode::V_FMA_F64 | Opcode::V_FMAC_F64))
    }),
    hazard(
        Features::DOUBLE_MATRIX_HAZARD,
        &[cause(|it| valu_writes(it).vgprs(), &[(wait_states, 1)]), cause(double_product, &[(wait_states, 1)])],
        |it| only_if(it.inst.unit().is_memory(), it.reads),
        Remedy::Idle,
    ),
    // The group's other waves go on from a barrier, and would read the lines that this one has yet to drop.
    hazard(
        Features::COUNTED_INVALIDATIONS,
        &[cause(|it| all_if(invalidates_beyond_group(it.inst)), &[(|inst| awaits_loads(inst).into(), 1)])],
        |it| all_if(it.inst.opcode == Opcode::S_BARRIER_SIGNAL),
        Remedy::Insert(|_| Inst::immediate(Opcode::S_WAIT_LOADCNT, 0)),
    ),
    // After a page fault a whole run of accesses may start again, so none may change what one of them reads.
    hazard(Features::REPLAYS, &[cause(|it| replayed(it, it.reads), RUN)], |it| replayed(it, it.writes), Remedy::Idle),
    hazard(
        Features::REPLAYS,
        &[cause(|it| replayed(it, all_if(it.inst.result().is_some())), RUN)],
        |it| replayed(it, all_if(stores(it.inst) || it.reads.meets(&it.writes))),
        Remedy::Idle,
    ),
    hazard(
        Features::REPLAYS,
        &[cause(|it| replayed(it, all_if(it.reads.meets(&it.writes))), RUN)],
        |it| replayed(it, Registers::ALL),
        Remedy::Idle,
    ),
];

/// An instruction that waits for every vector result.
const DRAINED: (Spacer, u8) = (|inst| awaits_vector_results(inst).into(), 1);
/// Any other instruction ends a run of accesses.
const RUN: &[(Spacer, u8)] = &[(|inst| u8::from(!can_be_replayed(inst)), 1)];

fn only_if(condition: bool, registers: Registers) -> Registers {
    if condition { registers } else { Registers::default() }
}

/// For a part that no particular register plays.
fn all_if(condition: bool) -> Registers {
    only_if(condition, Registers::ALL)
}

fn stores(inst: &Inst) -> bool {
    inst.opcode.info().access.is_some_and(|access| access.direction != Direction::Load || access.to_lds)
}

fn can_be_replayed(inst: &Inst) -> bool {
    inst.unit().is_vmem() || inst.unit() == Unit::Smem
}

fn awaits(inst: &Inst, field: i32) -> bool {
    inst.opcode == Opcode::S_WAITCNT_DEPCTR && inst.modifiers.offset & field == 0
}

fn invalidates_beyond_group(inst: &Inst) -> bool {
    const DEVICE_SCOPE: u8 = 2;
    inst.opcode == Opcode::GLOBAL_INV && inst.modifiers.scope >= DEVICE_SCOPE
}

fn awaits_loads(inst: &Inst) -> bool {
    matches!((inst.opcode, inst.modifiers.offset), (Opcode::S_WAIT_LOADCNT, 0) | (Opcode::S_WAIT_LOADCNT_DSCNT, 0..256))
}

pub fn awaits_vector_results(inst: &Inst) -> bool {
    let info = inst.opcode.info();
    (info.unit.is_vmem() || matches!(info.unit, Unit::Lds | Unit::Export)) && !inst.sources.is_empty()
        || awaits(inst, VECTOR_RESULTS)
}

fn valu(inst: &Inst) -> u8 {
    inst.unit().is_valu().into()
}

/// These issue only once every scalar register has been written.
fn settles_scalars(inst: &Inst) -> u8 {
    let info = inst.opcode.info();
    (matches!(info.unit, Unit::Smem | Unit::Buffer | Unit::Image) && info.access.is_some()).into()
}

fn wait_states(inst: &Inst) -> u8 {
    if inst.opcode == Opcode::S_NOP { inst.modifiers.offset as u8 + 1 } else { 1 }
}

fn valu_reads(it: &Seen) -> Registers {
    only_if(it.inst.unit().is_valu(), it.reads)
}

fn alu_reads(it: &Seen) -> Registers {
    only_if(!it.inst.unit().is_memory(), it.reads)
}

fn valu_writes(it: &Seen) -> Registers {
    only_if(it.inst.unit().is_valu(), it.writes)
}

/// A write to one half of VCC endangers the readers of both, as LLVM has it.
fn with_whole_vcc(written: Registers) -> Registers {
    written.union(only_if(written.meets(&Registers::ALL.vcc()), Registers::ALL.vcc()))
}

fn salu_writes(it: &Seen) -> Registers {
    with_whole_vcc(only_if(matches!(it.inst.unit(), Unit::Salu | Unit::Branch), it.writes))
}

fn valu_writes_vcc(it: &Seen) -> Registers {
    with_whole_vcc(valu_writes(it).vcc())
}

fn scalars_from_valu(it: &Seen) -> Registers {
    valu_writes(it).scalars()
}

fn transcendental_result(it: &Seen) -> Registers {
    only_if(it.inst.unit() == Unit::Transcendental, it.writes)
}

fn dot_result(it: &Seen) -> Registers {
    only_if(it.inst.opcode.is_dot(), it.writes)
}

/// A result that the hardware must move to its place in the register.
fn partial_result(it: &Seen) -> Registers {
    let is_high = writes_high_half(it.inst.opcode, &it.inst.modifiers);
    only_if(is_high || it.inst.modifiers.sdwa.is_some_and(|sdwa| sdwa.result != Part::Dword), valu_writes(it))
}

fn is_matrix(it: &Seen) -> bool {
    it.inst.opcode.info().is_matrix()
}

fn product(it: &Seen) -> Option<&'static Product> {
    is_matrix(it).then(|| it.target.product_with(it.inst.opcode, it.inst.modifiers.matrix)).flatten()
}

fn matrix_result(it: &Seen) -> Registers {
    only_if(is_matrix(it), it.writes)
}

fn sum_read(it: &Seen) -> Registers {
    it.sources(|index| is_matrix(it) && index == ACCUMULATOR)
}

/// The wait states after which any instruction can use an MFMA result.
fn until_written(product: &Product) -> u8 {
    let extra = match product.unit {
        _ if product.sum.bits() == 64 && product.side == 4 => return 9,
        _ if product.sum.bits() == 64 => return if product.unit == MatrixUnit::Cdna4 { 19 } else { 18 },
        MatrixUnit::Cdna3 | MatrixUnit::Cdna4 if !product.is_narrow() => 2,
        MatrixUnit::Cdna4 if product.side > 4 => 4,
        _ => 3,
    };
    product.passes() + extra
}

fn matrix_reads(it: &Seen) -> Registers {
    only_if(is_matrix(it), it.reads)
}

fn double_product(it: &Seen) -> Registers {
    all_if(product(it).is_some_and(|product| product.sum.bits() == 64))
}

fn m0_read(it: &Seen) -> Registers {
    it.sources(|index| it.inst.opcode.info().sources[index].fixed == Some(Special::M0))
}

fn mask_read(it: &Seen) -> Registers {
    it.sources(|index| it.inst.unit().is_valu() && it.inst.opcode.info().sources[index].data == Data::Mask).scalars()
}

fn pairs_read(it: &Seen) -> Registers {
    valu_reads(it).scalars().iter().flat_map(|register| [register, register ^ 1]).collect()
}

fn lane_select(it: &Seen) -> Registers {
    it.sources(|index| index == 1 && matches!(it.inst.opcode, Opcode::V_READLANE_B32 | Opcode::V_WRITELANE_B32))
}

fn lane_read(it: &Seen) -> Registers {
    only_if(matches!(it.inst.opcode, Opcode::V_READLANE_B32 | Opcode::V_READFIRSTLANE_B32), it.reads)
}

fn scaling_mask(it: &Seen) -> Registers {
    only_if(matches!(it.inst.opcode, Opcode::V_DIV_FMAS_F32 | Opcode::V_DIV_FMAS_F64), it.reads.vcc())
}

/// The data of a store, if the hardware takes more than one turn to read them.
fn wide_data(it: &Seen) -> Registers {
    let is_store = it.inst.unit().is_vmem() && stores(it.inst);
    it.sources(|index| is_store && it.inst.source_kind(index).dwords > 2).vgprs()
}

fn replayed(it: &Seen, registers: Registers) -> Registers {
    only_if(can_be_replayed(it.inst), registers)
}
