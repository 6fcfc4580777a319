//! Which instructions will be able to issue in pairs once they have registers, and what they then read through each port.

use cranelift_entity::PrimaryMap;
use smallvec::{SmallVec, smallvec};

use crate::codegen::machine::{File, Inst, Operand, Order, Reg};
use crate::isa::{self, Data, Kind, Modifiers, Opcode, Target, is_inline_constant};

/// The source that goes through each port.
pub type Ports = [Option<u8>; 3];

#[derive(Clone, Debug)]
pub struct Half {
    /// Whether it can be the first half. Any can be the second.
    pub leads: bool,
    /// The ways to write it.
    pub forms: SmallVec<[Ports; 2]>,
    /// The source that its result must overwrite.
    pub accumulator: Option<u8>,
    /// Beside another such half, its source may be in any bank.
    pub has_move_port: bool,
    literal: Option<u32>,
}

fn constant(operand: &Operand) -> Option<u32> {
    match operand {
        Operand::Fixed(isa::Operand::Constant(bits)) => Some(*bits as u32),
        _ => None,
    }
}

/// Whether the instruction has no modifiers but signs that can move into its opcode or its constants.
fn is_plain(inst: &Inst, opcode: Opcode) -> bool {
    let neg = inst.modifiers.neg;
    let is_constant = |index: usize| constant(&inst.sources[index]).is_some();
    let product = || matches!(neg & 0b11, 0b00 | 0b11) || is_constant(0) || is_constant(1);
    let signs_move = match opcode {
        Opcode::V_DOT2_F32_F16 => neg == 0 && !(0..3).any(is_constant),
        _ if neg == 0 => true,
        Opcode::V_ADD_F32 => neg != 0b11 || is_constant(0) || is_constant(1),
        Opcode::V_MUL_F32 => product(),
        Opcode::V_FMA_F32 | Opcode::V_FMA_F16 => product() && (neg & 0b100 == 0 || is_constant(2)),
        _ => false,
    };
    signs_move && inst.modifiers == Modifiers { neg, ..Modifiers::plain(opcode) }
}

/// Each multiply-add, with its form that overwrites the addend.
const IN_PLACE: [(Opcode, Opcode); 6] = [
    (Opcode::V_FMA_F32, Opcode::V_FMAC_F32),
    (Opcode::V_FMA_F16, Opcode::V_FMAC_F16),
    (Opcode::V_FMA_F64, Opcode::V_FMAC_F64),
    (Opcode::V_MAD_F32, Opcode::V_MAC_F32),
    (Opcode::V_MAD_F16, Opcode::V_MAC_F16),
    (Opcode::V_DOT2_F32_F16, Opcode::V_DOT2ACC_F32_F16),
];

/// The source that a multiply-add's result must overwrite for it to have a short form.
pub fn accumulator(inst: &Inst, target: &Target) -> Option<u8> {
    let opcode = inst.opcode().filter(|&opcode| IN_PLACE.iter().any(|row| row.0 == opcode && target.has(row.1)))?;
    let kind = opcode.info().sources[0];
    let has_literal = inst.sources.iter().filter_map(constant).any(|bits| !is_inline_constant(bits.into(), kind));
    (is_plain(inst, opcode) && !has_literal).then_some(2)
}

impl Half {
    /// `is_last_use` says whether a source is dead afterwards.
    pub fn of(
        inst: &Inst,
        files: &PrimaryMap<Reg, File>,
        is_last_use: impl Fn(u8) -> bool,
        target: &Target,
    ) -> Option<Half> {
        let given = inst.opcode()?;
        let opcode = match given {
            Opcode::V_FMA_F32 => Opcode::V_FMAC_F32,
            Opcode::V_DOT2_F32_F16 if is_last_use(2) && files[*inst.sources[2].regs().first()?] == File::Vgpr => {
                Opcode::V_DOT2ACC_F32_F16
            }
            Opcode::V_SUB_NC_U32 if constant(&inst.sources[1]).is_some() => Opcode::V_ADD_NC_U32,
            Opcode::V_SUBREV_NC_U32 if constant(&inst.sources[0]).is_some() => Opcode::V_ADD_NC_U32,
            _ => given,
        };
        let leads = target.leads_pair(opcode)?;
        let is_whole_wave = inst.defs().chain(inst.uses()).any(|reg| files[reg] == File::WholeWave);
        if !is_plain(inst, given) || inst.order == Order::Pinned || inst.merges_into.is_some() || is_whole_wave {
            return None;
        }
        let vector = |index: u8| {
            let reg = inst.sources.get(usize::from(index))?.regs().first()?;
            (files[*reg] == File::Vgpr).then_some(index)
        };
        let constants = || inst.sources.iter().filter_map(constant);
        let literal = constants().find(|&bits| !is_inline_constant(bits.into(), Kind::of(Data::F32)));
        let either_way = |third| {
            let orders = [(0, 1), (1, 0)].into_iter().take(1 + usize::from(given.info().swapped.is_some()));
            orders.filter_map(|(a, b)| Some([vector(a), Some(vector(b)?), third])).collect()
        };
        let mut half = Half {
            leads,
            forms: SmallVec::new(),
            accumulator: None,
            has_move_port: target.has_move_port(opcode),
            literal,
        };
        match opcode {
            Opcode::V_MOV_B32 => half.forms = smallvec![[vector(0), None, None]],
            Opcode::V_FMAC_F32 | Opcode::V_FMAAK_F32 | Opcode::V_FMAMK_F32 if vector(2).is_none() => {
                half.literal = constant(&inst.sources[2]);
                half.forms = either_way(None);
                half.literal?;
            }
            _ if opcode.info().tied.is_some() && literal.is_none() && is_last_use(2) => {
                (half.forms, half.accumulator) = (either_way(vector(2)), Some(2));
            }
            Opcode::V_FMAC_F32 | Opcode::V_FMAMK_F32 => {
                half.literal = Some(literal.or(constants().next())?);
                half.forms = smallvec![[vector(0).or(vector(1)), None, vector(2)]];
            }
            _ => half.forms = either_way(None),
        }
        (!half.forms.is_empty()).then_some(half)
    }
}

/// Whether there are registers with which the two can issue together, in one order or the other.
pub fn can_pair([(a, first), (b, second)]: [(&Inst, &Half); 2], files: &PrimaryMap<Reg, File>) -> bool {
    let read = |inst: &Inst, source: Option<u8>| source.map(|index| inst.sources[usize::from(index)].regs()[0]);
    let apart = |x: &Ports, y: &Ports| x.iter().zip(y).all(|(&x, &y)| x.is_none() || read(a, x) != read(b, y));
    let literals = match (first.literal, second.literal) {
        (Some(x), Some(y)) if x != y => return false,
        (x, y) => usize::from(x.or(y).is_some()),
    };
    let has_ports = first.has_move_port && second.has_move_port
        || first.forms.iter().any(|x| second.forms.iter().any(|y| apart(x, y)));
    if !first.leads && !second.leads || !has_ports {
        return false;
    }
    let mut scalars: SmallVec<[Reg; 4]> = a.uses().chain(b.uses()).filter(|&reg| files[reg].is_scalar()).collect();
    scalars.sort_unstable();
    scalars.dedup();
    // Both would need their masks in VCC.
    let selects = [a, b].iter().all(|inst| inst.opcode() == Some(Opcode::V_CNDMASK_B32));
    scalars.len() + literals <= 2 && (!selects || a.sources[2] == b.sources[2])
}
