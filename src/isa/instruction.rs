//! One machine instruction, with physical registers.

use smallvec::SmallVec;

use super::meaning::ByteFloat;
use super::{
    Direction, ExportModifiers, Features, ImageModifiers, MatrixModifiers, Opcode, Sdwa, Target, Traits, Unit,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operand {
    /// `count` registers from `first` on.
    Sgpr {
        first: u16,
        count: u8,
    },
    Vgpr {
        first: u16,
        count: u8,
    },
    /// Accumulation registers.
    Agpr {
        first: u16,
        count: u8,
    },
    Special(Special),
    /// The bits that the instruction reads, at the operand's width. The encoder chooses an inline code or a literal.
    Constant(u64),
    /// An absent address or offset, or a result that nothing wants.
    Null,
}

/// A register outside the two files, or a value that the hardware supplies. The operand's width says how much of VCC,
/// exec or an aperture is meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum Special {
    Vcc,
    VccHi,
    Exec,
    ExecHi,
    M0,
    Scc,
    SharedBase,
    PrivateBase,
    /// The base of a wave's scratch memory, where that is a register pair.
    FlatScratch,
    FlatScratchHi,
    /// Registers of the trap handler, in which a wave may find its group's and its own number.
    Ttmp7,
    Ttmp8,
    Ttmp9,
}

/// Which lane each lane takes its first source from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Dpp {
    Rows { control: u16, row_mask: u8, bank_mask: u8, bound_control: bool, fetch_inactive: bool },
    Eights { lanes: u32, fetch_inactive: bool },
}

/// Everything in an instruction beside its opcode and operands. In the masks, bit `i` stands for source `i`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Modifiers {
    pub neg: u8,
    pub abs: u8,
    pub neg_hi: u8,
    /// Bit 3 stands for the result.
    pub op_sel: u8,
    pub op_sel_hi: u8,
    pub clamp: bool,
    /// 1 doubles the result, 2 quadruples it and 3 halves it.
    pub omod: u8,
    pub dpp: Option<Dpp>,
    pub sdwa: Option<Sdwa>,
    /// A memory instruction's offset, the 16-bit immediate of a SOPK or SOPP one, an export's target, or an attribute.
    pub offset: i32,
    /// The second offset of an LDS instruction with two addresses, or the code of a coefficient to move.
    pub offset1: u8,
    /// gfx942 calls these three `sc0`, `nt` and `sc1`.
    pub glc: bool,
    pub slc: bool,
    pub dlc: bool,
    /// In their place on gfx12: the compute unit, shader engine, device or system, from 0 on, and the code of a hint on
    /// reuse. An atomic's hint leaves out the bit that asks for a result.
    pub scope: u8,
    pub temporal: u8,
    /// A buffer instruction's first address register is an index. Any other is an offset.
    pub indexed: bool,
    /// The code of a typed buffer access's format.
    pub format: u8,
    pub image: ImageModifiers,
    pub matrix: MatrixModifiers,
    pub export: ExportModifiers,
    /// How many vector instructions a parameter load leaves pending, or how many such loads an interpolation does.
    pub wait: u8,
}

impl Modifiers {
    /// Those with which an instruction does what its name says: packed sources give their high halves to the high half.
    pub fn plain(opcode: Opcode) -> Self {
        let info = opcode.info();
        let halves = info.packed && !info.traits.intersects(Traits::MIXED | Traits::MATRIX);
        // The one target with these formats needs SDWA to read them.
        let is_fnuz = info.traits.contains(Traits::UNPACKS) && ByteFloat::of(opcode).any(|format| format.fnuz);
        let sdwa = is_fnuz.then(Sdwa::default);
        Self { op_sel_hi: if halves { info.op_sel } else { 0 }, sdwa, ..Self::default() }
    }

    /// Those of the same instruction with its first two sources swapped.
    #[must_use]
    pub fn swapped(mut self) -> Self {
        let Self { neg, abs, neg_hi, op_sel, op_sel_hi, sdwa, .. } = &mut self;
        let signed = sdwa.as_mut().map(|sdwa| {
            sdwa.sources.reverse();
            &mut sdwa.signed
        });
        for bits in [neg, abs, neg_hi, op_sel, op_sel_hi].into_iter().chain(signed) {
            *bits = *bits & !0b11 | *bits >> 1 & 1 | (*bits & 1) << 1;
        }
        self
    }
}

/// Operands stand in the order of the assembly text. VCC and SCC are always among them, even where the encoding or the
/// text leaves them out; exec is not, unless the text names it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Inst {
    pub opcode: Opcode,
    pub results: SmallVec<[Operand; 2]>,
    pub sources: SmallVec<[Operand; 4]>,
    pub modifiers: Modifiers,
}

impl Inst {
    pub fn new(
        opcode: Opcode,
        results: impl IntoIterator<Item = Operand>,
        sources: impl IntoIterator<Item = Operand>,
    ) -> Self {
        let results = results.into_iter().collect();
        Self { opcode, results, sources: sources.into_iter().collect(), modifiers: Modifiers::plain(opcode) }
    }

    /// An instruction with an immediate and no operands.
    pub fn immediate(opcode: Opcode, immediate: i32) -> Self {
        Self::new(opcode, [], []).with_offset(immediate)
    }

    #[must_use]
    pub fn with_offset(mut self, offset: i32) -> Self {
        self.modifiers.offset = offset;
        self
    }

    /// Its first result, unless that is absent or null.
    pub fn result(&self) -> Option<Operand> {
        self.results.first().copied().filter(|&result| result != Operand::Null)
    }

    pub fn unit(&self) -> Unit {
        self.opcode.info().unit
    }

    pub fn is_atomic(&self) -> bool {
        self.opcode.info().access.is_some_and(|access| access.direction == Direction::Atomic)
    }

    /// Whether a result that must lie apart overlaps only the high dword of the addend. Its own high dword is then
    /// undefined. LLVM does this where it wants just the low one.
    pub fn spoils_high_dword(&self) -> bool {
        let (&[result, ..], &[x, y, Operand::Vgpr { first, count: 2 }]) = (&self.results[..], &self.sources[..]) else {
            return false;
        };
        let high = Operand::Vgpr { first: first + 1, count: 1 };
        let others = [x, y, Operand::Vgpr { first, count: 1 }];
        let is_apart = self.opcode.info().traits.intersects(Traits::APART | Traits::FRAGILE);
        is_apart && result.overlaps(high) && !others.iter().any(|other| other.overlaps(result))
    }

    /// The bit of `op_sel` that a tied source must have, as its result is a high half.
    pub(super) fn tied_half(&self) -> u8 {
        let info = self.opcode.info();
        let tied = info.tied.filter(|_| !info.traits.contains(Traits::INSERTS));
        tied.map_or(0, |tied| (self.modifiers.op_sel >> 3) << tied)
    }
}

/// What a wave issues at once: an instruction, or two that both read their sources before either writes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Issue {
    pub inst: Inst,
    pub partner: Option<Box<Inst>>,
}

impl Issue {
    pub fn insts(&self) -> impl Iterator<Item = &Inst> {
        std::iter::once(&self.inst).chain(self.partner.as_deref())
    }
}

impl From<Inst> for Issue {
    fn from(inst: Inst) -> Self {
        Self { inst, partner: None }
    }
}

impl Operand {
    /// The numbers of its registers, if it lies in a register file.
    pub fn registers(self) -> std::ops::Range<u16> {
        let (Self::Sgpr { first, count } | Self::Vgpr { first, count } | Self::Agpr { first, count }) = self else {
            return 0..0;
        };
        first..first + u16::from(count)
    }

    /// So many registers from its first on.
    #[must_use]
    pub fn with_count(mut self, dwords: u8) -> Self {
        if let Self::Sgpr { count, .. } | Self::Vgpr { count, .. } | Self::Agpr { count, .. } = &mut self {
            *count = dwords;
        }
        self
    }

    /// Whether both are in one register file, and have a register in common.
    pub fn overlaps(self, other: Operand) -> bool {
        let [a, b] = [self, other].map(Self::registers);
        std::mem::discriminant(&self) == std::mem::discriminant(&other) && a.start < b.end && b.start < a.end
    }
}

impl Target {
    pub fn has_dpp_control(&self, control: u16) -> bool {
        dpp_control(control, self).is_some()
    }
}

/// The text of a DPP control, if the target has it.
pub(super) fn dpp_control(control: u16, target: &Target) -> Option<String> {
    let across = target.features.contains(Features::ROW_BROADCAST);
    let count = control & 15;
    let lane = |index: u16| control >> (2 * index) & 3;
    Some(match control {
        0..=0xff => format!("quad_perm:[{},{},{},{}]", lane(0), lane(1), lane(2), lane(3)),
        0x101..=0x10f => format!("row_shl:{count}"),
        0x111..=0x11f => format!("row_shr:{count}"),
        0x121..=0x12f => format!("row_ror:{count}"),
        0x140 => "row_mirror".to_string(),
        0x141 => "row_half_mirror".to_string(),
        0x130 if across => "wave_shl:1".to_string(),
        0x134 if across => "wave_rol:1".to_string(),
        0x138 if across => "wave_shr:1".to_string(),
        0x13c if across => "wave_ror:1".to_string(),
        0x142 if across => "row_bcast:15".to_string(),
        0x143 if across => "row_bcast:31".to_string(),
        0x150..=0x15f if target.features.contains(Features::WIDE_DPP) => format!("row_newbcast:{count}"),
        _ if across => return None,
        0x150..=0x15f => format!("row_share:{count}"),
        0x160..=0x16f => format!("row_xmask:{count}"),
        _ => return None,
    })
}

/// The immediate of the `s_sendmsg` by which a wave gives up its VGPRs.
pub const DEALLOC_VGPRS_MESSAGE: i32 = 3;
/// That of the `s_sendmsg_rtn_b64` which reads the clock of constant rate.
pub const REALTIME_MESSAGE: i32 = 0x83;
