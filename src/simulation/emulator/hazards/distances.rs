//! The hazards that pass once enough instructions lie between a trigger and its victim, and their table.

use std::ops::Range;

use smallvec::{SmallVec, smallvec};

use super::{drains, meet};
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
    /// For a matrix instruction, how many of the first kind of spacer it needs in place of the row's figure.
    distance: Option<fn(&Product) -> u8>,
    /// `{}` stands for the register.
    problem: &'static str,
}

const fn hazard(
    erratum: F,
    (trigger, victim): (Finder, Finder),
    spacers: &'static [(Spacer, u8)],
    problem: &'static str,
) -> Hazard {
    Hazard { erratum, trigger, victim, spacers, spares_same: false, spares_whole: false, distance: None, problem }
}

/// A row of table 37 in the CDNA3 manual.
const fn after_mfma(finders: (Finder, Finder), distance: fn(&Product) -> u8, problem: &'static str) -> Hazard {
    Hazard { distance: Some(distance), ..hazard(F::FORWARDING_WAIT_STATES, finders, &[(WaitState, 0)], problem) }
}

/// One figure for factors of up to 16 bits and one for 32, which both add to the passes, and one for 64.
fn by_factor(product: &Product, [narrow, single, double]: [u8; 3]) -> u8 {
    match product.factor.width.bits() {
        64 => double,
        32 => product.passes() + single,
        _ => product.passes() + narrow,
    }
}

const AFTER_VECTOR: &str = "reads {} too soon after a vector instruction wrote it";
const AFTER_TRANSCENDENTAL: &str = "reads {} too soon after a transcendental instruction wrote it";
const AFTER_STORE: &str = "overwrites {} too soon after a store took it as data";
const AFTER_MATRIX: &str = "uses {} too soon after a matrix instruction wrote it";
const AFTER_DOT: &str = "uses {} too soon after a dot product wrote it";

static HAZARDS: &[Hazard] = &[
    hazard(
        F::TRANSCENDENTAL_HAZARD,
        (|it| when(is_transcendental(it), || written_halves(it)), |it| when(is_valu(it), || read_halves(it))),
        &[(Vector, 6), (Transcendental, 2), (Drain, 1)],
        AFTER_TRANSCENDENTAL,
    ),
    hazard(
        F::PERMLANE_HAZARD,
        (|it| when(is_valu(it) && it.opcode.info().writes_exec, exec), |it| when(named(it, "v_permlane"), exec)),
        &[(Working, 1)],
        "follows a v_cmpx with no vector instruction between",
    ),
    hazard(
        F::FLOAT_ATOMIC_HAZARD,
        (|it| when(is_float_atomic(it), mode), |it| when(it.opcode == O::S_DENORM_MODE, mode)),
        &[(WaitState, 3), (Vector, 1), (Wait, 1)],
        "changes the mode too soon after a float atomic",
    ),
    hazard(
        F::WAIT_STATES,
        (scalars_from_vector_unit, |it| {
            when(unit(it).is_vmem(), || sources(it, ..).into_iter().chain(exec()).collect())
        }),
        &[(WaitState, 5)],
        AFTER_VECTOR,
    ),
    hazard(
        F::WAIT_STATES,
        (scalars_from_vector_unit, |it| match it.opcode {
            O::V_READLANE_B32 | O::V_WRITELANE_B32 => sources(it, 1..2),
            O::V_DIV_FMAS_F32 | O::V_DIV_FMAS_F64 => smallvec![span(VCC..VCC + 2)],
            _ => Spans::new(),
        }),
        &[(WaitState, 4)],
        AFTER_VECTOR,
    ),
    hazard(
        F::WAIT_STATES,
        (vgprs_from_vector_unit, |it| when(has_dpp(it), || sources(it, ..))),
        &[(WaitState, 2)],
        AFTER_VECTOR,
    ),
    hazard(F::WAIT_STATES, (scalars_from_vector_unit, |it| when(has_dpp(it), exec)), &[(WaitState, 5)], AFTER_VECTOR),
    hazard(
        F::WAIT_STATES,
        (
            |it| when(named(it, "s_setreg"), || hardware_register(it.modifiers.offset)),
            |it| when(named(it, "s_setreg") || named(it, "s_getreg"), || hardware_register(it.modifiers.offset)),
        ),
        &[(WaitState, 2)],
        "names a hardware register too soon after it was set",
    ),
    hazard(
        F::WAIT_STATES,
        (
            |it| when(unit(it) == Unit::Salu, || results(it).into_iter().filter(|result| *result == m0()[0]).collect()),
            |it| when(it.opcode.info().traits.contains(Traits::RELATIVE) || it.opcode == O::S_SENDMSG, m0),
        ),
        &[(WaitState, 1)],
        "reads {} too soon after a scalar instruction wrote it",
    ),
    hazard(F::WAIT_STATES, (wide_store_data, vgprs_from_vector_unit), &[(WaitState, 1)], AFTER_STORE),
    hazard(F::FORWARDING_WAIT_STATES, (wide_store_data, vgprs_from_vector_unit), &[(WaitState, 2)], AFTER_STORE),
    hazard(
        F::FORWARDING_WAIT_STATES,
        (scalars_from_vector_unit, |it| when(is_valu(it), || sources(it, ..))),
        &[(WaitState, 2)],
        AFTER_VECTOR,
    ),
    hazard(
        F::FORWARDING_WAIT_STATES,
        (scalars_from_vector_unit, |it| when(reads_lane(it) || it.opcode == O::V_WRITELANE_B32, exec)),
        &[(WaitState, 4)],
        AFTER_VECTOR,
    ),
    hazard(
        F::FORWARDING_WAIT_STATES,
        (vgprs_from_vector_unit, |it| when(reads_lane(it), || sources(it, ..1))),
        &[(WaitState, 1)],
        AFTER_VECTOR,
    ),
    hazard(
        F::FORWARDING_WAIT_STATES,
        (|it| when(is_transcendental(it), || results(it)), |it| when(unit(it) == Unit::Valu, || sources(it, ..))),
        &[(WaitState, 1)],
        AFTER_TRANSCENDENTAL,
    ),
    hazard(
        F::FORWARDING_WAIT_STATES,
        (
            |it| when(is_valu(it) && shifts_result(it), || vgprs_from_vector_unit(it)),
            |it| when(is_valu(it), || operands(it)),
        ),
        &[(WaitState, 1)],
        "uses {} too soon after a part of it was written",
    ),
    hazard(
        F::FORWARDING_WAIT_STATES,
        (dot_result, |it| when(named(it, "v_dot"), || sources(it, ..2))),
        &[(WaitState, 3)],
        AFTER_DOT,
    ),
    Hazard {
        spares_same: true,
        ..hazard(F::FORWARDING_WAIT_STATES, (dot_result, operands), &[(WaitState, 3)], AFTER_DOT)
    },
    hazard(
        F::WMMA_HAZARD,
        (matrix_result, |it| when(is_matrix(it), || sources(it, ..2))),
        &[(Vector, 1)],
        AFTER_MATRIX,
    ),
    hazard(
        F::FORWARDING_WAIT_STATES,
        (|it| when(!is_matrix(it), || vgprs_from_vector_unit(it)), |it| when(is_matrix(it), || sources(it, ..))),
        &[(WaitState, 2)],
        AFTER_VECTOR,
    ),
    hazard(
        F::FORWARDING_WAIT_STATES,
        (scalars_from_vector_unit, |it| when(is_matrix(it), exec)),
        &[(WaitState, 4)],
        AFTER_VECTOR,
    ),
    hazard(
        F::FORWARDING_WAIT_STATES,
        (
            |it| when(it.opcode == O::V_MFMA_F64_16X16X4_F64, exec),
            |it| when(matches!(it.opcode, O::V_FMA_F64 | O::V_FMAC_F64), exec),
        ),
        &[(WaitState, 2)],
        "comes too soon after a product of 64-bit matrices",
    ),
    after_mfma(
        (matrix_result, |it| if is_matrix(it) { sources(it, ..2) } else { operands(it) }),
        |it| by_factor(it, [3, 2, 11]),
        AFTER_MATRIX,
    ),
    after_mfma(
        (matrix_result, |it| when(unit(it).is_memory(), || sources(it, ..))),
        |it| by_factor(it, [3, 2, 18]),
        AFTER_MATRIX,
    ),
    Hazard {
        spares_whole: true,
        ..after_mfma((matrix_result, matrix_sum), |it| by_factor(it, [1, 0, 9]), AFTER_MATRIX)
    },
    after_mfma(
        (matrix_sum, |it| when(!is_matrix(it), || results(it))),
        |it| if it.factor.width.bits() < 32 { it.passes() - 1 } else { 0 },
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
    unit(inst).is_vmem() && inst.is_atomic() && inst.opcode.name().ends_with("_f32")
}

fn shifts_result(inst: &Inst) -> bool {
    inst.modifiers.op_sel & 8 != 0 || inst.modifiers.sdwa.is_some_and(|sdwa| sdwa.result != Part::Dword)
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
    vgprs_from_vector_unit(inst).into_iter().map(|span| narrowed(span, kind, high)).collect()
}

fn vgprs_from_vector_unit(inst: &Inst) -> Spans {
    when(is_valu(inst), || results(inst).into_iter().filter(is_vector).collect())
}

fn scalars_from_vector_unit(inst: &Inst) -> Spans {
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

fn matrix_sum(inst: &Inst) -> Spans {
    when(is_matrix(inst), || sources(inst, 2..))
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
                left[0] = target.product(issue.inst.opcode).map_or(0, distance);
            }
            for inst in issue.insts() {
                let threat = |span| Threat { hazard: index, span, opcode: inst.opcode, left };
                triggers.extend(
                    (hazard.trigger)(inst).into_iter().filter(|span| !span.is_empty() && left[0] > 0).map(threat),
                );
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

#[derive(Default)]
pub struct Threats(Vec<Threat>);

impl Threats {
    #[inline(always)]
    pub fn admit(&mut self, exposure: &Exposure, opcode: O) -> Result<(), Fault> {
        if !self.0.is_empty() {
            self.pass(exposure, opcode)?;
        }
        if !exposure.triggers.is_empty() {
            self.0.extend_from_slice(&exposure.triggers);
        }
        Ok(())
    }

    fn pass(&mut self, exposure: &Exposure, opcode: O) -> Result<(), Fault> {
        for (index, span) in &exposure.victims {
            let hazard = &HAZARDS[*index];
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
