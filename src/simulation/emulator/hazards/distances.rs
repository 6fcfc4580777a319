//! The hazards that pass once enough instructions lie between a trigger and its victim, and their table.

use std::ops::Range;

use smallvec::{SmallVec, smallvec};

use super::{drains, meet};
use crate::isa::MatrixUnit::{Cdna2, Cdna4};
use crate::isa::meaning::writes_high_half;
use crate::isa::{
    Data, Direction, Features as F, Inst, Issue, Kind, Opcode as O, Operand, Part, Product, Target, Traits, Unit,
};
use crate::simulation::emulator::Fault;
use crate::simulation::emulator::memory::data_operand;
use crate::simulation::emulator::wave::{EXEC, FIRST_VGPR, M0, Register, TABLE, VCC, register_name, registers};

/// Halves of registers, as some hazards spare a register's other half. Hardware registers follow all others.
type Span = Range<u16>;
type Spans = SmallVec<[Span; 4]>;
type Finder = fn(&Inst) -> Spans;

/// What counts towards a distance.
#[derive(Clone, Copy)]
enum Spacer {
    /// Any instruction is one, and `s_nop N` is N + 1.
    WaitState,
    Vector,
    /// A vector instruction other than `v_nop`, which is discarded early.
    Working,
    Transcendental,
    Drain,
    Wait,
}
use Spacer::*;

const SPACERS: usize = Wait as usize + 1;
const MOST_SPACERS: usize = 3;

struct Hazard {
    erratum: F,
    /// What an instruction leaves unsafe, and what must be safe for it.
    trigger: Finder,
    victim: Finder,
    /// So many of any one of these kinds make it safe.
    spacers: &'static [(Spacer, u8)],
    /// Whether a victim is spared that has the trigger's opcode.
    spares_same: bool,
    /// Whether one is spared that names exactly the trigger's registers.
    spares_whole: bool,
    /// It strikes only right after such an instruction.
    only_after: Option<fn(O) -> bool>,
    /// For a matrix instruction, how many of the first kind of spacer it needs in place of the row's figure.
    distance: Option<fn(&Product) -> u8>,
    /// `{}` stands for the register.
    problem: &'static str,
}

const fn hazard(erratum: F, finders: [Finder; 2], spacers: &'static [(Spacer, u8)], problem: &'static str) -> Hazard {
    let [trigger, victim] = finders;
    Hazard {
        erratum,
        trigger,
        victim,
        spacers,
        spares_same: false,
        spares_whole: false,
        only_after: None,
        distance: None,
        problem,
    }
}

/// One of GCN's manually inserted wait states.
const fn gcn<const STATES: u8>(trigger: Finder, victim: Finder, problem: &'static str) -> Hazard {
    hazard(F::WAIT_STATES, [trigger, victim], const { &[(WaitState, STATES)] }, problem)
}

/// One of those that CDNA3 adds.
const fn cdna<const STATES: u8>(trigger: Finder, victim: Finder, problem: &'static str) -> Hazard {
    Hazard { erratum: F::FORWARDING_WAIT_STATES, ..gcn::<STATES>(trigger, victim, problem) }
}

/// One around dot products and matrix instructions.
const fn mai<const STATES: u8>(trigger: Finder, victim: Finder, problem: &'static str) -> Hazard {
    Hazard { erratum: F::MATRIX_WAIT_STATES, ..gcn::<STATES>(trigger, victim, problem) }
}

/// A row of table 37 in the CDNA3 manual. The figures for the other units are those of LLVM's hazard recogniser.
const fn mfma(states: fn(&Product) -> u8, trigger: Finder, victim: Finder, problem: &'static str) -> Hazard {
    Hazard { distance: Some(states), ..mai::<0>(trigger, victim, problem) }
}

/// For 64-bit factors, the figures are for sides of 4, of 16, and of 16 on CDNA4. For others they add to the passes: on
/// CDNA2, and from then on for 32-bit factors and for narrow ones, of which CDNA4's long products take one more.
fn by_factor(product: &Product, doubles: [u8; 3], [older, single, narrow]: [u8; 3]) -> u8 {
    let passes = product.passes();
    match product.unit {
        unit if product.sum.bits() == 64 => doubles[usize::from(product.side == 16) << usize::from(unit == Cdna4)],
        Cdna2 => passes + older,
        _ if !product.is_narrow() => passes + single,
        unit => passes + narrow + u8::from(unit == Cdna4 && passes > 2),
    }
}

const AFTER_VECTOR: &str = "reads {} too soon after a vector instruction wrote it";
const AFTER_TRANSCENDENTAL: &str = "reads {} too soon after a transcendental instruction wrote it";
const AFTER_STORE: &str = "overwrites {} too soon after a store took it as data";
const AFTER_MATRIX: &str = "uses {} too soon after a matrix instruction wrote it";
const AFTER_PART: &str = "uses {} too soon after a part of it was written";
const AFTER_DOT: &str = "uses {} too soon after a dot product wrote it";

static HAZARDS: &[Hazard] = &[
    hazard(
        F::TRANSCENDENTAL_HAZARD,
        [|it| when(is_transcendental(it), || written_halves(it)), |it| when(is_valu(it), || read_halves(it))],
        &[(Vector, 6), (Transcendental, 2), (Drain, 1)],
        AFTER_TRANSCENDENTAL,
    ),
    hazard(
        F::PERMLANE_HAZARD,
        [|it| when(is_valu(it) && it.opcode.info().writes_exec, exec), |it| when(named(it, "v_permlane"), exec)],
        &[(Working, 1)],
        "follows a v_cmpx with no vector instruction between",
    ),
    hazard(
        F::FLOAT_ATOMIC_HAZARD,
        [|it| when(is_float_atomic(it), mode), |it| when(it.opcode == O::S_DENORM_MODE, mode)],
        &[(WaitState, 3), (Vector, 1), (Wait, 1)],
        "changes the mode too soon after a float atomic",
    ),
    hazard(F::WMMA_HAZARD, [matrix_result, matrix_factors], &[(Vector, 1)], AFTER_MATRIX),
    gcn::<5>(valu_sgprs, |it| when(unit(it).is_vmem(), || [sources(it, ..), exec()].concat().into()), AFTER_VECTOR),
    gcn::<4>(valu_sgprs, lane_select_or_scale, AFTER_VECTOR),
    gcn::<2>(valu_vgprs, |it| when(has_dpp(it), || sources(it, ..)), AFTER_VECTOR),
    gcn::<5>(valu_sgprs, |it| when(has_dpp(it), exec), AFTER_VECTOR),
    gcn::<2>(
        |it| when(named(it, "s_setreg"), || hardware_register(it.modifiers.offset)),
        |it| when(named(it, "s_setreg") || named(it, "s_getreg"), || hardware_register(it.modifiers.offset)),
        "names a hardware register too soon after it was set",
    ),
    gcn::<1>(
        |it| when(unit(it) == Unit::Salu, || results(it).into_iter().filter(|result| *result == m0()[0]).collect()),
        |it| {
            when(
                it.opcode.info().traits.intersects(Traits::RELATIVE | Traits::ATTRIBUTE)
                    || it.opcode == O::S_SENDMSG
                    || loads_to_lds(it),
                m0,
            )
        },
        "reads {} too soon after a scalar instruction wrote it",
    ),
    gcn::<1>(wide_store_data, valu_vgprs, AFTER_STORE),
    cdna::<2>(wide_store_data, valu_vgprs, AFTER_STORE),
    cdna::<2>(valu_sgprs, |it| when(is_valu(it), || sources(it, ..)), AFTER_VECTOR),
    cdna::<4>(valu_sgprs, |it| when(reads_lane(it) || it.opcode == O::V_WRITELANE_B32, exec), AFTER_VECTOR),
    cdna::<1>(valu_vgprs, |it| when(reads_lane(it), || sources(it, ..1)), AFTER_VECTOR),
    cdna::<1>(
        |it| when(is_transcendental(it), || results(it)),
        |it| when(unit(it) == Unit::Valu, || sources(it, ..)),
        AFTER_TRANSCENDENTAL,
    ),
    cdna::<1>(|it| when(shifts_result(it), || valu_vgprs(it)), |it| when(is_valu(it), || operands(it)), AFTER_PART),
    cdna::<2>(valu_vgprs, |it| when(it.opcode.swaps_lanes(), || sources(it, ..)), AFTER_VECTOR),
    mai::<3>(dot_result, |it| when(named(it, "v_dot"), || sources(it, ..2)), AFTER_DOT),
    Hazard { spares_same: true, ..mai::<3>(dot_result, operands, AFTER_DOT) },
    mai::<2>(|it| when(!is_matrix(it), || valu_vgprs(it)), |it| when(is_matrix(it), || sources(it, ..)), AFTER_VECTOR),
    mai::<4>(valu_sgprs, |it| when(is_matrix(it), exec), AFTER_VECTOR),
    mai::<2>(
        |it| when(is_double_product(it.opcode), exec),
        |it| when(matches!(it.opcode, O::V_FMA_F64 | O::V_FMAC_F64), exec),
        "comes too soon after a product of 64-bit matrices",
    ),
    Hazard {
        erratum: F::DOUBLE_MATRIX_HAZARD,
        only_after: Some(is_double_product),
        ..mai::<2>(valu_vgprs, memory_sources, AFTER_VECTOR)
    },
    mfma(|it| by_factor(it, [6, 11, 19], [3, 2, 3]), matrix_result, matrix_factors, AFTER_MATRIX),
    mfma(
        |it| by_factor(it, [6, 11, 19], [3, 2, 3]),
        matrix_result,
        |it| when(is_valu(it) && !is_matrix(it), || sources(it, ..)),
        AFTER_MATRIX,
    ),
    mfma(
        |it| by_factor(it, [6, 11, 11], [3, 2, 3]),
        matrix_result,
        |it| when(!is_matrix(it), || results(it)),
        AFTER_MATRIX,
    ),
    mfma(|it| by_factor(it, [9, 18, 18], [3, 2, 3]), matrix_result, memory_sources, AFTER_MATRIX),
    Hazard {
        spares_whole: true,
        ..mfma(|it| by_factor(it, [4, 9, 17], [0, 0, 1]), matrix_result, matrix_sum, AFTER_MATRIX)
    },
    // The shortest products cannot even pass their whole result on at once.
    mfma(
        |it| if it.side == 4 && (it.unit != Cdna2 || it.sum.bits() == 64) { it.passes() } else { 0 },
        matrix_result,
        matrix_sum,
        AFTER_MATRIX,
    ),
    mfma(
        |it| if it.is_narrow() || it.unit == Cdna2 && it.sum.bits() < 64 { it.passes() - 1 } else { 0 },
        matrix_sum,
        |it| when(!is_matrix(it), || results(it)),
        "overwrites {} too soon after a matrix instruction took it as its sum",
    ),
];

fn unit(inst: &Inst) -> Unit {
    inst.opcode.info().unit
}

fn is_valu(inst: &Inst) -> bool {
    unit(inst).is_valu()
}

fn is_transcendental(inst: &Inst) -> bool {
    unit(inst) == Unit::Transcendental
}

fn named(inst: &Inst, start: &str) -> bool {
    inst.opcode.name().starts_with(start)
}

fn has_dpp(inst: &Inst) -> bool {
    inst.modifiers.dpp.is_some()
}

fn reads_lane(inst: &Inst) -> bool {
    matches!(inst.opcode, O::V_READLANE_B32 | O::V_READFIRSTLANE_B32)
}

fn is_float_atomic(inst: &Inst) -> bool {
    unit(inst).is_vmem()
        && inst.is_atomic()
        && inst.opcode.name().rsplit('_').next().is_some_and(|it| it.starts_with('f'))
}

fn loads_to_lds(inst: &Inst) -> bool {
    inst.opcode.info().access.is_some_and(|access| access.to_lds)
}

fn is_double_product(opcode: O) -> bool {
    opcode.name().starts_with("v_mfma_f64")
}

fn memory_sources(inst: &Inst) -> Spans {
    when(unit(inst).is_memory(), || sources(inst, ..))
}

fn shifts_result(inst: &Inst) -> bool {
    let fields = if named(inst, "v_cvt_sr") { 0b1100 } else { 0b1000 };
    inst.modifiers.op_sel & fields != 0 || inst.modifiers.sdwa.is_some_and(|sdwa| sdwa.result != Part::Dword)
}

fn when(condition: bool, spans: impl FnOnce() -> Spans) -> Spans {
    if condition { spans() } else { Spans::new() }
}

fn span(registers: Range<Register>) -> Span {
    2 * registers.start..2 * registers.end
}

fn exec() -> Spans {
    smallvec![span(EXEC..EXEC + 2)]
}

fn m0() -> Spans {
    smallvec![span(M0..M0 + 1)]
}

fn hardware_register(immediate: i32) -> Spans {
    let register = TABLE as Register + (immediate & 63) as Register;
    smallvec![span(register..register + 1)]
}

fn mode() -> Spans {
    hardware_register(1)
}

/// The targets with hazards on masks in this table have waves of 64.
fn whole((&operand, kind): (&Operand, &Kind)) -> Span {
    span(registers(operand, if kind.data == Data::Mask { 2 } else { kind.dwords }))
}

fn sources(inst: &Inst, which: impl std::ops::RangeBounds<usize>) -> Spans {
    let all = inst.sources.iter().zip(&inst.opcode.info().sources).map(whole);
    all.zip(0..).filter(|(_, index)| which.contains(index)).map(|(span, _)| span).collect()
}

fn results(inst: &Inst) -> Spans {
    inst.results.iter().zip(&inst.opcode.info().results).map(whole).collect()
}

fn operands(inst: &Inst) -> Spans {
    sources(inst, ..).into_iter().chain(results(inst)).collect()
}

fn is_vector(span: &Span) -> bool {
    span.start >= 2 * FIRST_VGPR
}

fn narrowed(span: Span, kind: &Kind, high: bool) -> Span {
    let start = span.start + u16::from(high);
    if kind.data.is_half() && is_vector(&span) { start..start + 1 } else { span }
}

fn read_halves(inst: &Inst) -> Spans {
    let all = sources(inst, ..).into_iter().zip(&inst.opcode.info().sources).zip(0..);
    all.map(|((span, kind), index)| narrowed(span, kind, inst.modifiers.op_sel >> index & 1 == 1)).collect()
}

fn written_halves(inst: &Inst) -> Spans {
    let kind = &inst.opcode.info().results[0];
    let high = writes_high_half(inst.opcode, &inst.modifiers);
    valu_vgprs(inst).into_iter().map(|span| narrowed(span, kind, high)).collect()
}

fn valu_vgprs(inst: &Inst) -> Spans {
    when(is_valu(inst), || results(inst).into_iter().filter(is_vector).collect())
}

fn valu_sgprs(inst: &Inst) -> Spans {
    when(is_valu(inst), || results(inst).into_iter().filter(|span| !is_vector(span)).collect())
}

fn dot_result(inst: &Inst) -> Spans {
    when(named(inst, "v_dot"), || results(inst))
}

fn is_matrix(inst: &Inst) -> bool {
    inst.opcode.info().is_matrix()
}

fn matrix_result(inst: &Inst) -> Spans {
    when(is_matrix(inst), || results(inst))
}

fn matrix_factors(inst: &Inst) -> Spans {
    when(is_matrix(inst), || [sources(inst, ..2), sources(inst, 3..)].concat().into())
}

fn lane_select_or_scale(inst: &Inst) -> Spans {
    match inst.opcode {
        O::V_READLANE_B32 | O::V_WRITELANE_B32 => sources(inst, 1..2),
        O::V_DIV_FMAS_F32 | O::V_DIV_FMAS_F64 => smallvec![span(VCC..VCC + 2)],
        _ => Spans::new(),
    }
}

fn matrix_sum(inst: &Inst) -> Spans {
    when(is_matrix(inst), || sources(inst, 2..3))
}

/// A buffer store with its offset in an SGPR is slow enough by itself.
fn wide_store_data(inst: &Inst) -> Spans {
    let stores = unit(inst).is_vmem() && inst.opcode.info().access.is_some_and(|it| it.direction != Direction::Load);
    let slow =
        unit(inst) == Unit::Buffer && matches!(inst.sources.last(), Some(Operand::Sgpr { .. } | Operand::Special(_)));
    when(stores && !slow, || {
        let data = registers(data_operand(inst), 0);
        when(data.len() > 2, || smallvec![span(data)])
    })
}

/// A trigger that is still too near.
#[derive(Clone)]
struct Threat {
    hazard: usize,
    span: Span,
    opcode: O,
    /// How many spacers of each of the hazard's kinds would make it safe.
    left: [u8; MOST_SPACERS],
}

pub struct Exposure {
    triggers: Vec<Threat>,
    victims: Vec<(usize, Span)>,
    spacing: [u8; SPACERS],
}

impl Exposure {
    pub fn new(issue: &Issue, target: &Target) -> Self {
        let mut triggers = Vec::new();
        let mut victims = Vec::new();
        for (index, hazard) in HAZARDS.iter().enumerate().filter(|(_, it)| target.features.contains(it.erratum)) {
            let mut left = std::array::from_fn(|kind| hazard.spacers.get(kind).map_or(0, |spacer| spacer.1));
            if let Some(distance) = hazard.distance {
                left[0] = target.product_with(issue.inst.opcode, issue.inst.modifiers.matrix).map_or(0, distance);
            }
            for inst in issue.insts() {
                let threat = |span| Threat { hazard: index, span, opcode: inst.opcode, left };
                let spans = (hazard.trigger)(inst).into_iter();
                triggers.extend(spans.filter(|span| !span.is_empty() && left[0] > 0).map(threat));
                victims.extend((hazard.victim)(inst).into_iter().filter(|span| !span.is_empty()).map(|it| (index, it)));
            }
        }
        let inst = &issue.inst;
        let mut spacing = [0; SPACERS];
        for (spacer, count) in [
            (WaitState, if inst.opcode == O::S_NOP { 1 + (inst.modifiers.offset & 15) as u8 } else { 1 }),
            (Vector, is_valu(inst).into()),
            (Working, (is_valu(inst) && inst.opcode != O::V_NOP).into()),
            (Transcendental, is_transcendental(inst).into()),
            (Drain, drains(inst).into()),
            (Wait, matches!(inst.opcode, O::S_WAITCNT | O::S_WAITCNT_VSCNT).into()),
        ] {
            spacing[spacer as usize] = count;
        }
        Self { triggers, victims, spacing }
    }

    pub fn inherit(&mut self, other: &Self) {
        self.victims.extend(other.victims.iter().filter(|(_, span)| *span == m0()[0]).cloned());
    }
}

/// With the opcode that ran last.
#[derive(Default)]
pub struct Threats(Vec<Threat>, Option<O>);

impl Threats {
    #[inline(always)]
    pub fn admit(&mut self, exposure: &Exposure, opcode: O) -> Result<(), Fault> {
        if !self.0.is_empty() {
            self.pass(exposure, opcode)?;
        }
        if !exposure.triggers.is_empty() {
            self.0.extend_from_slice(&exposure.triggers);
        }
        self.1 = Some(opcode);
        Ok(())
    }

    fn pass(&mut self, exposure: &Exposure, opcode: O) -> Result<(), Fault> {
        for (index, span) in &exposure.victims {
            let hazard = &HAZARDS[*index];
            if hazard.only_after.is_some_and(|is_wanted| !self.1.is_some_and(is_wanted)) {
                continue;
            }
            let strikes = |it: &&Threat| {
                let is_spared = hazard.spares_same && it.opcode == opcode || hazard.spares_whole && it.span == *span;
                it.hazard == *index && meet(&it.span, span) && !is_spared
            };
            if let Some(threat) = self.0.iter().find(strikes) {
                let name = register_name(threat.span.start.max(span.start) / 2);
                return Err(Fault::new(hazard.problem.replace("{}", &name)));
            }
        }
        self.0.retain_mut(|threat| {
            HAZARDS[threat.hazard].spacers.iter().zip(&mut threat.left).all(|(&(spacer, _), left)| {
                *left = left.saturating_sub(exposure.spacing[spacer as usize]);
                *left > 0
            })
        });
        Ok(())
    }
}
