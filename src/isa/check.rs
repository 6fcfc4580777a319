//! What makes an instruction legal.

use smallvec::SmallVec;

use super::layout::Field;
use super::*;
use crate::{Error, Result};

/// Why an instruction is illegal.
pub(super) type Verdict = Result<(), &'static str>;

pub(super) fn require(condition: bool, complaint: &'static str) -> Verdict {
    if condition { Ok(()) } else { Err(complaint) }
}

/// Checks an instruction's operands and modifiers, and the limits on scalar sources and literals.
pub fn check(inst: &Inst, target: &Target) -> Result<()> {
    judge_strictly(inst, target).map_err(|complaint| {
        let Inst { opcode, results, sources, .. } = inst;
        Error::internal(format!("{opcode} {results:?} <- {sources:?} {complaint}"))
    })
}

/// Like [`check`], for a caller that tries alternatives.
pub fn is_legal(inst: &Inst, target: &Target) -> bool {
    judge_strictly(inst, target).is_ok()
}

/// What wavefold asks of its own code.
pub(super) fn judge_strictly(inst: &Inst, target: &Target) -> Verdict {
    judge(inst, target)?;
    constants(inst)?;
    apart(inst, target)?;
    super::errata::avoid(inst, target)
}

/// What the decoder asks of any compiler's code.
pub(super) fn judge(inst: &Inst, target: &Target) -> Verdict {
    require(target.has(inst.opcode), "does not exist on the target")?;
    operands(inst, target)?;
    let regular = target.generation.layouts().regular;
    require(regular || inst.layout(target).is_some(), "has operands that no encoding holds")?;
    modifiers(inst, target)?;
    let info = inst.opcode.info();
    let scalars = Scalars::of([inst], target);
    require(scalars.literals.len() <= 1, "has two literals")?;
    if info.unit.is_valu() {
        require(scalars.count() <= target.constant_bus_limit(inst.opcode), "reads too many scalar values")?;
        if !inst.is_short(target) {
            require(!info.traits.contains(Traits::SHORT), "needs a long form, which it lacks")?;
            let allowed = target.features.contains(Features::VOP3_LITERAL);
            require(allowed || scalars.literals.is_empty(), "has a literal in a long form")?;
        }
    }
    Ok(())
}

fn constants(inst: &Inst) -> Verdict {
    let encodable = |(index, source): (usize, &Operand)| match *source {
        Operand::Constant(bits) if inst.literal_of(index).is_some() => inst.source_kind(index).literal(bits).is_some(),
        _ => true,
    };
    require(inst.sources.iter().enumerate().all(encodable), "has a constant that no literal gives")
}

fn operands(inst: &Inst, target: &Target) -> Verdict {
    let info = inst.opcode.info();
    let optional = info.results.first().is_some_and(|kind| kind.files.contains(Files::ABSENT));
    let results = inst.results.len() == info.results.len() || optional && inst.results.is_empty();
    require(results && inst.sources.len() == info.sources.len(), "has the wrong number of operands")?;
    if info.unit == Unit::Image {
        inst.judge_image(target)?;
    }
    require(info.unit != Unit::Smem || inst.sources.first() != Some(&Operand::Null), "lacks its base")?;
    if inst.has_no_field_for_constants(target) {
        let offset = matches!(inst.sources.last(), Some(Operand::Constant(1..) | Operand::Null));
        require(!offset, "needs a register or 0 as its scalar offset")?;
    }
    for (index, &result) in inst.results.iter().enumerate() {
        let kind = inst.result_kind(index);
        let read_only = matches!(result, Operand::Special(Special::SharedBase | Special::PrivateBase))
            || result == Operand::Special(Special::Scc) && kind.fixed.is_none();
        require(!read_only, "writes what can only be read")?;
        let steers = matches!(result, Operand::Special(Special::M0 | Special::Exec | Special::ExecHi));
        let may_steer = info.unit == Unit::Salu || kind.data == Data::Mask;
        require(!steers || may_steer, "cannot write M0 or exec")?;
        operand(result, kind, target)?;
    }
    for (index, &source) in inst.sources.iter().enumerate() {
        let mut kind = inst.source_kind(index);
        if let Operand::Vgpr { count: 2, .. } = source
            && inst.modifiers.indexed
            && kind.files.contains(Files::ABSENT)
        {
            kind.dwords = 2;
        }
        operand(source, kind, target)?;
    }
    if let (Some(tied), Some(result)) = (info.tied, inst.result()) {
        let is_tied = result.with_count(1) == inst.sources[tied].with_count(1);
        require(is_tied, "must have its result in a source's register")?;
    }
    if info.unit == Unit::Valu && info.sources.last().is_some_and(|kind| kind.data == Data::Tuple) {
        let addend = inst.sources[inst.sources.len() - 1];
        let result = inst.results[0];
        require(addend == result || !addend.overlaps(result), "has a result over part of its addend")?;
    }
    if info.results.get(1).is_some_and(|kind| kind.implicit && kind.fixed.is_none()) {
        require(inst.results[1] == inst.sources[0], "must have its second result in its first source's register")?;
    }
    require(inst.spoils_high_dword() || apart(inst, target).is_ok(), "has a result that overlaps a source")
}

fn apart(inst: &Inst, target: &Target) -> Verdict {
    let accumulates = |index: usize| index == Role::Sum as usize && inst.opcode.info().is_matrix();
    let overlaps = |(index, &source): (usize, &Operand)| {
        source.overlaps(inst.results[0]) && !(accumulates(index) && source == inst.results[0])
    };
    let is_apart = !target.keeps_apart(inst.opcode) || !inst.sources.iter().enumerate().any(overlaps);
    require(is_apart, "has a result that overlaps a source")
}

fn operand(operand: Operand, kind: Kind, target: &Target) -> Verdict {
    if let Some(special) = kind.fixed {
        return require(operand == Operand::Special(special), "lacks its SCC, VCC or M0 operand");
    }
    let dwords = kind.dwords_on(target);
    let within = |file: Files, first: u16, count: u8, limit: u32| {
        require(kind.files.intersects(file), "has an operand in the wrong register file")?;
        require(count == dwords, "has an operand of the wrong width")?;
        require(u32::from(first) + u32::from(count) <= limit, "names a register that does not exist")
    };
    match operand {
        Operand::Vgpr { first, count } | Operand::Agpr { first, count } => {
            match operand {
                Operand::Vgpr { .. } => within(Files::VGPR, first, count, target.vgprs)?,
                _ => within(Files::VGPR | Files::AGPR, first, count, target.agprs)?,
            }
            let aligned = count == 1 || first % 2 == 0 || !target.features.contains(Features::ALIGNED_VGPRS);
            require(aligned, "has a misaligned VGPR tuple")
        }
        Operand::Sgpr { first, count } => {
            within(Files::SGPR, first, count, target.sgprs)?;
            require(first % u16::from(count).next_power_of_two().min(4) == 0, "has a misaligned SGPR tuple")
        }
        Operand::Special(special) => {
            use Special::*;
            let most = if matches!(special, Vcc | Exec | Scc | SharedBase | PrivateBase | FlatScratch) { 2 } else { 1 };
            require(target.generation.layouts().special(special).is_some(), "names a register that does not exist")?;
            require(kind.files.contains(Files::SGPR) && dwords <= most, "has a special register where none fits")
        }
        Operand::Constant(_) if kind.files.contains(Files::LITERAL) => Ok(()),
        Operand::Constant(bits) => require(is_inline_constant(bits, kind), "has a constant where none fits"),
        Operand::Null => {
            let allowed = kind.files.contains(Files::ABSENT)
                || kind.files.contains(Files::SGPR) && dwords <= 2 && target.features.contains(Features::NULL_REGISTER);
            require(allowed, "lacks an operand")
        }
    }
}

fn modifiers(inst: &Inst, target: &Target) -> Verdict {
    let info = inst.opcode.info();
    let it = &inst.modifiers;
    let only = |bits: u8, allowed: u8| bits & !allowed == 0;
    require(only(it.neg, info.neg) && only(it.abs, info.abs), "cannot take that neg or abs")?;
    require(only(it.neg_hi, info.neg_hi), "cannot take that neg_hi")?;
    let tied_half = inst.tied_half();
    require(it.op_sel == 0 || only(it.op_sel, target.op_sel(inst.opcode) | tied_half), "cannot take that op_sel")?;
    require(it.op_sel & tied_half == tied_half, "must read and write the same half")?;
    // LLVM's assembler has no syntax for the high half of a scalar source beside a mask.
    let scalar_half =
        |(source, bit): (&Operand, u8)| it.op_sel >> bit & 1 == 1 && !matches!(source, Operand::Vgpr { .. });
    let selects = info.traits.contains(Traits::SIGNS);
    require(!selects || !inst.sources.iter().zip(0..).any(scalar_half), "cannot select half of a scalar")?;
    require(only(it.op_sel_hi, if info.packed { info.op_sel } else { 0 }), "cannot take that op_sel_hi")?;
    let fixed = info.packed && target.op_sel(inst.opcode) == 0;
    require(!fixed || it.op_sel_hi == info.op_sel, "cannot take that op_sel_hi")?;
    require(!it.clamp || info.clamp != Clamp::None, "cannot clamp")?;
    require(it.omod == 0 || info.omod && it.omod < 4, "cannot take an output modifier")?;
    require(target.offsets(inst.opcode).contains(&it.offset), "has an offset or an immediate out of range")?;
    let moves_coefficient = inst.opcode == Opcode::V_INTERP_MOV_F32 && it.offset1 < 3;
    let has_two = info.access.is_some_and(|it| it.offset_unit.is_some());
    require(it.offset1 == 0 || has_two || moves_coefficient, "has no second offset")?;
    inst.judge_graphics(target)?;

    if it.glc || it.slc || it.dlc || it.scope | it.temporal != 0 {
        cache_policy(inst, target)?;
    }
    require(!it.glc || !inst.is_atomic() || inst.result().is_some(), "returns a value and has no result")?;
    let address = |(source, kind): (&Operand, &Kind)| kind.files.contains(Files::ABSENT) && *source != Operand::Null;
    let indexable = || info.unit == Unit::Buffer && inst.sources.iter().zip(&info.sources).any(address);
    require(!it.indexed || indexable(), "has no index")?;
    require(only(it.format, if info.traits.contains(Traits::TYPED) { 0x7f } else { 0 }), "cannot take that format")?;
    require(info.unit == Unit::Image || it.image == ImageModifiers::default(), "is no image instruction")?;
    if it.matrix != MatrixModifiers::default() {
        let MatrixModifiers { cbsz, abid, blgp } = it.matrix;
        let (layout, _) = inst.layout(target).expect("the operands were checked");
        let fields = [(Field::Cbsz, cbsz), (Field::Abid, abid), (Field::Blgp, blgp)];
        require(fields.into_iter().all(|(field, value)| layout.holds(field, value)), "cannot take that broadcast")?;
        require(!info.is_matrix() || target.product_with(inst.opcode, it.matrix).is_some(), "has no such format")?;
    }

    if let Some(sdwa) = it.sdwa {
        return inst.judge_sdwa(sdwa, target);
    }
    let Some(dpp) = it.dpp else { return Ok(()) };
    let anywhere = target.features.contains(Features::VOP3_DPP);
    let is_wide = target.takes_wide_dpp(inst.opcode) && matches!(dpp, Dpp::Rows { control: 0x150..0x160, .. });
    require((info.dpp || is_wide) && (anywhere || inst.is_short(target) && !inst.is_comparison()), "cannot take DPP")?;
    let in_vgprs = if target.features.contains(Features::DPP_SCALAR_SOURCE) && !info.packed { 1 } else { 2 };
    let vgprs = inst.sources.iter().take(in_vgprs).all(|source| matches!(source, Operand::Vgpr { .. }));
    require(vgprs && Scalars::of([inst], target).literals.is_empty(), "has a scalar source beside DPP")?;
    let has_dpp8 = target.features.contains(Features::DPP8);
    let valid = match dpp {
        Dpp::Rows { control, row_mask, bank_mask, fetch_inactive, .. } => {
            (has_dpp8 || !fetch_inactive) && dpp_control(control, target).is_some() && row_mask | bank_mask < 16
        }
        Dpp::Eights { lanes, .. } => has_dpp8 && lanes < 1 << 24,
    };
    require(valid, "has an unknown DPP control")
}

fn cache_policy(inst: &Inst, target: &Target) -> Verdict {
    let info = inst.opcode.info();
    let it = &inst.modifiers;
    let (layout, _) = inst.layout(target).expect("the operands were checked");
    let holds = |field, value: u8| layout.holds(field, value);
    let bits = [(Field::Glc, it.glc), (Field::Slc, it.slc), (Field::Dlc, it.dlc)];
    let hinted = match info.access.map(|access| access.direction) {
        // The one write-back of gfx90a has no scope.
        None if target.generation == Generation::Gfx90a => false,
        None => info.traits.contains(Traits::SCOPED) && it.temporal == 0 && !it.slc,
        Some(Direction::Load) if info.unit == Unit::Smem => it.temporal < 3,
        Some(Direction::Atomic) => matches!(it.temporal, 0 | 2),
        Some(_) => it.temporal < 7,
    };
    let held = bits.into_iter().all(|(field, set)| holds(field, set.into()))
        && holds(Field::Scope, it.scope)
        && holds(Field::Temporal, it.temporal);
    require(hinted && held, "cannot take that cache policy")
}

/// The distinct scalar values that an instruction or a VOPD reads.
#[derive(Default)]
struct Scalars {
    /// Each with its width, and whether it is a mask that no field names: LLVM gives that a turn of its own.
    registers: SmallVec<[(Operand, u8, bool); 6]>,
    literals: SmallVec<[u32; 4]>,
}

impl Scalars {
    fn of<const N: usize>(insts: [&Inst; N], target: &Target) -> Self {
        let mut scalars = Scalars::default();
        for inst in insts {
            for (index, (&source, kind)) in inst.sources.iter().zip(&inst.opcode.info().sources).enumerate() {
                let is_implicit = kind.implicit || N > 1 || inst.modifiers.sdwa.is_some();
                let register = (source, kind.dwords_on(target), kind.data == Data::Mask && is_implicit);
                match source {
                    // M0 chooses the lane by a path of its own.
                    Operand::Special(Special::M0) if (inst.opcode, index) == (Opcode::V_WRITELANE_B32, 1) => {}
                    Operand::Sgpr { .. } | Operand::Special(_) if !scalars.registers.contains(&register) => {
                        scalars.registers.push(register);
                    }
                    _ => {
                        let new = inst.literal_of(index).filter(|literal| !scalars.literals.contains(literal));
                        scalars.literals.extend(new);
                    }
                }
            }
        }
        scalars
    }

    fn count(&self) -> u32 {
        (self.registers.len() + self.literals.len()) as u32
    }
}

/// Whether an instruction can be the first or second component of a VOPD, whatever the other one is.
pub fn fits_vopd(inst: &Inst, second: bool, target: &Target) -> bool {
    target.leads_vopd(inst.opcode).is_some_and(|leads| leads || second)
        && inst.modifiers == Modifiers::default()
        && inst.is_short(target)
}

/// Whether two legal instructions can issue as one, as they stand and in this order.
pub fn can_dual_issue(first: &Inst, second: &Inst, target: &Target) -> bool {
    judge_vopd(first, second, target.banks(), target).is_ok()
}

/// The banks of each port by the manuals. [`Target::banks`] also knows the errata.
pub(super) const BANKS: [u16; 3] = [4, 4, 2];

pub(super) fn judge_vopd(first: &Inst, second: &Inst, banks: [u16; 3], target: &Target) -> Verdict {
    require(fits_vopd(first, false, target) && fits_vopd(second, true, target), "cannot issue together")?;
    let apart = |a: &Operand, b: &Operand, banks: u16| match (a, b) {
        (Operand::Vgpr { first: a, .. }, Operand::Vgpr { first: b, .. }) => a % banks != b % banks,
        _ => true,
    };
    require(apart(&first.results[0], &second.results[0], 2), "need an even and an odd result")?;
    let mut ports = first.sources.iter().zip(&second.sources).zip(banks);
    let are_moves = target.has_move_port(first.opcode) && target.has_move_port(second.opcode);
    require(are_moves || ports.all(|((a, b), banks)| apart(a, b, banks)), "read one bank through one port")?;
    let scalars = Scalars::of([first, second], target);
    require(scalars.literals.len() <= 1 && scalars.count() <= 2, "read too many scalar values")
}
