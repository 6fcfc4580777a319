//! The facts that set one GPU apart from another.

use std::ops::RangeInclusive;

use super::targets::TARGETS;
use super::{
    Caches, Descriptors, Encoding, Features, Files, Format, Generation, MatrixUnit, MemorySystem, Opcode, Rate, Traits,
    Unit,
};

/// In cycles of one SIMD.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Timing {
    /// Until its unit takes another instruction.
    pub issue: u32,
    /// Until another instruction can use its result.
    pub latency: u32,
}

/// The cycles for which an instruction holds each unit of its SIMD, so that no other wave can use it: the vector, the
/// transcendental, the matrix and the scalar unit.
pub type Holds = [u32; 4];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Timings {
    pub scalar: Timing,
    pub scalar_float: Timing,
    pub scalar_transcendental: Timing,
    pub full_rate: Timing,
    pub half_rate: Timing,
    pub quarter_rate: Timing,
    pub double: Timing,
    /// Multiplications, fused or not.
    pub double_product: Timing,
    pub transcendental: Timing,
    pub double_transcendental: Timing,
    pub scalar_memory: Timing,
    pub local_memory: Timing,
    pub vector_memory: Timing,
    pub branch: Timing,
    /// Whether other vector instructions run while a transcendental one does.
    pub transcendentals_apart: bool,
}

/// How the hardware reads code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fetch {
    pub line_bytes: usize,
    /// How far it may read past the last line.
    pub bytes_ahead: usize,
    /// The most lines that a descriptor can have it read before the first wave starts.
    pub lines_at_start: usize,
}

/// The widths of the offsets in memory instructions. All but a buffer's are signed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Offsets {
    /// Also for scratch and flat accesses.
    pub global: u32,
    /// Whether that of a flat access may be negative too.
    pub signed_flat: bool,
    pub buffer: u32,
    pub scalar: u32,
}

/// The bits of each counter in the immediate of `s_waitcnt`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Counters {
    pub vector: u16,
    pub local: u16,
    pub export: u16,
}

/// The set bits of a mask, from the lowest on, each with its rank.
fn places(mask: u16) -> impl Iterator<Item = (u32, u32)> {
    (0..16).filter(move |place| mask >> place & 1 == 1).zip(0..)
}

/// The value at which a counter with these bits does not wait.
fn most(mask: u16) -> u8 {
    (1 << mask.count_ones()) - 1
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    /// The processor. [`Target::id`] adds the settings.
    pub name: &'static str,
    pub wave_size: u32,
    pub features: Features,
    /// How many registers a kernel can address. VCC is not among the SGPRs.
    pub sgprs: u32,
    pub vgprs: u32,
    pub agprs: u32,
    pub matrix_unit: Option<MatrixUnit>,
    /// How many distinct SGPRs and literals a vector instruction can read.
    pub constant_bus: u32,
    /// An erratum: user and system SGPRs together must be at least this many.
    pub least_entry_sgprs: u16,
    /// The VGPRs that the waves of one SIMD share, and the multiple in which each wave gets them.
    pub vgpr_file: u32,
    pub vgpr_granule: u32,
    /// The SGPRs that they share, unless each wave has all that it can address.
    pub sgpr_file: Option<u32>,
    /// The multiple in which a kernel descriptor counts VGPRs.
    pub descriptor_granule: u32,
    /// The most waves on one SIMD.
    pub most_waves: u32,
    /// The SIMDs of a processor, on which a work-group runs, and the bytes of local memory that they share.
    pub simds: u32,
    pub processor_local_bytes: u32,
    /// The most local memory that one work-group can have, and private memory that one lane can.
    pub local_bytes: u32,
    pub scratch_bytes: u32,
    /// The last word of the descriptor of a buffer of bytes.
    pub raw_buffer_word: u32,
    pub caches: &'static Caches,
    pub memory: &'static MemorySystem,
    pub fetch: Fetch,
    pub descriptors: Descriptors,
    /// If it can draw.
    pub graphics: Option<&'static super::Graphics>,
    /// The flags in the ELF header of its code objects.
    pub elf_flags: u32,
    pub(super) generation: Generation,
    pub(super) offsets: Offsets,
    pub(super) counters: Counters,
    pub(super) timings: Timings,
}

/// In a wave's share of the vector file, the AGPRs follow the VGPRs from a multiple of this on.
pub const AGPR_ALIGNMENT: u32 = 4;

/// Where the AGPRs start behind so many VGPRs.
pub fn first_agpr(vgprs: u32) -> u32 {
    vgprs.max(1).next_multiple_of(AGPR_ALIGNMENT)
}

impl Target {
    /// Every GPU, with its usual wave size.
    pub fn all() -> impl Iterator<Item = Target> {
        TARGETS.iter().cloned()
    }

    /// One GPU for each set of instructions. The others differ from it only in their limits and errata.
    pub fn generations() -> impl Iterator<Item = Target> {
        TARGETS.chunk_by(|a, b| a.generation == b.generation).map(|alike| alike[0].clone())
    }

    /// The same GPU with that wave size, if it has it. One that has both is listed with waves of 32.
    pub(crate) fn with_waves_of(&self, wave_size: u32) -> Option<Target> {
        if (self.wave_size, wave_size) != (32, 64) {
            return (self.wave_size == wave_size).then(|| self.clone());
        }
        Some(Target {
            wave_size,
            features: self.features.difference(Features::WAVE32 | Features::DUAL_ISSUE)
                | Features::WAVE64
                | Features::HALF_WAVES,
            least_entry_sgprs: 0,
            vgpr_file: self.vgpr_file / 2,
            vgpr_granule: self.vgpr_granule / 2,
            descriptor_granule: self.descriptor_granule / 2,
            scratch_bytes: self.scratch_bytes / 2,
            ..self.clone()
        })
    }

    pub fn encoding(&self, opcode: Opcode) -> Option<Encoding> {
        self.generation.column().encoding(opcode)
    }

    pub fn has(&self, opcode: Opcode) -> bool {
        self.encoding(opcode).is_some()
    }

    /// Whether a vector instruction has a form of one dword, for when it has no modifiers, its second source is a VGPR
    /// and its masks are VCC.
    pub fn has_short_form(&self, opcode: Opcode) -> bool {
        self.encoding(opcode).is_some_and(|it| matches!(it.format, Format::Vop1 | Format::Vop2 | Format::Vopc))
    }

    /// Whether two of this instruction can issue as one, whatever banks they read.
    pub fn has_move_port(&self, opcode: Opcode) -> bool {
        opcode == Opcode::V_MOV_B32 && self.features.contains(Features::MOVE_PORT)
    }

    /// What its assembly text calls an instruction, without a suffix for the encoding.
    pub fn mnemonic(&self, opcode: Opcode) -> &'static str {
        self.generation.column().mnemonic(opcode)
    }

    /// The bits of [`Modifiers::op_sel`](super::Modifiers::op_sel) that an instruction takes.
    pub fn op_sel(&self, opcode: Opcode) -> u8 {
        let info = opcode.info();
        if let Some(product) = self.product(opcode) {
            return product.op_sel();
        }
        if info.traits.contains(Traits::UNPACKS) {
            return if self.features.contains(Features::SDWA) { 0 } else { info.op_sel };
        }
        let whole = || {
            !info.unit.is_valu()
                || self.has_short_form(opcode)
                || self.generation.column().takes_whole_registers(opcode)
        };
        if info.op_sel == 0 || !self.features.contains(Features::TRUE16) && whole() { 0 } else { info.op_sel }
    }

    /// Whether an instruction on 64 bits takes the one control of DPP that there is for those.
    pub fn takes_wide_dpp(&self, opcode: Opcode) -> bool {
        let is_wide = matches!(opcode.info().rate, Rate::Half | Rate::Double);
        self.features.contains(Features::WIDE_DPP) && is_wide && self.has_short_form(opcode)
    }

    /// Whether a vector instruction's 16-bit result clears the high half of its register. Any other leaves it alone.
    pub fn clears_high_half(&self, opcode: Opcode) -> bool {
        let info = opcode.info();
        self.features.contains(Features::ZEROES_HIGH_HALF)
            && info.results.first().is_some_and(|kind| kind.data.is_half())
            && self.op_sel(opcode) == 0
            && info.tied.is_none()
    }

    /// Whether an instruction's first result must not overlap a source.
    pub fn keeps_apart(&self, opcode: Opcode) -> bool {
        let traits = opcode.info().traits;
        traits.contains(Traits::APART)
            || traits.contains(Traits::FRAGILE) && self.features.contains(Features::WIDE_MAD_HAZARD)
    }

    /// The instruction that does to the target's lane masks what this one does to those of waves of 32.
    pub fn on_masks(&self, opcode: Opcode) -> Opcode {
        opcode.for_wave64().filter(|_| self.wave_size == 64).unwrap_or(opcode)
    }

    /// Whether an opcode that VOPD has can be its first component, X. Any can be the second, Y.
    pub fn leads_vopd(&self, opcode: Opcode) -> Option<bool> {
        let layouts = self.generation.layouts();
        let number = layouts.dual_number(opcode).filter(|_| self.features.contains(Features::DUAL_ISSUE))?;
        Some(number >> layouts.dual[0].run(super::layout::Field::Number)?.width() == 0)
    }

    /// How many distinct scalar registers and literals a vector instruction can read. Masks count.
    pub fn constant_bus_limit(&self, opcode: Opcode) -> u32 {
        if opcode.info().traits.contains(Traits::ONESCALAR) { 1 } else { self.constant_bus }
    }

    pub fn timing(&self, opcode: Opcode) -> Timing {
        let info = opcode.info();
        let timings = &self.timings;
        match (info.unit, info.rate) {
            (Unit::Salu, _) if info.results.iter().chain(&info.sources).any(|kind| kind.data.is_float()) => {
                timings.scalar_float
            }
            (Unit::Transcendental, _) if info.results[0].files == Files::SGPR => timings.scalar_transcendental,
            _ if info.is_matrix() => {
                let issue = self.product(opcode).map_or(0, |product| product.cycles());
                Timing { issue, latency: issue + timings.full_rate.latency }
            }
            (Unit::Salu | Unit::Hint | Unit::Barrier, _) => timings.scalar,
            (Unit::Valu, Rate::Full) => timings.full_rate,
            (Unit::Valu, Rate::Half) => timings.half_rate,
            (Unit::Valu, Rate::Quarter) => timings.quarter_rate,
            (Unit::Valu, Rate::Double)
                if matches!(opcode, Opcode::V_MUL_F64 | Opcode::V_FMA_F64 | Opcode::V_DIV_FMAS_F64) =>
            {
                timings.double_product
            }
            (Unit::Valu, Rate::Double) => timings.double,
            (Unit::Transcendental, Rate::Double) => timings.double_transcendental,
            (Unit::Transcendental, _) => timings.transcendental,
            (Unit::Smem, _) => timings.scalar_memory,
            (Unit::Lds | Unit::Parameter | Unit::Export, _) => timings.local_memory,
            (Unit::Global | Unit::Scratch | Unit::Flat | Unit::Buffer | Unit::Image, _) => timings.vector_memory,
            (Unit::Branch, _) => timings.branch,
        }
    }

    /// A dual-issue pair holds what its first instruction does.
    pub fn holds(&self, opcode: Opcode) -> Holds {
        let info = opcode.info();
        let cycles = self.timing(opcode).issue;
        let slot = self.timings.full_rate.issue;
        let halves = if self.features.contains(Features::HALF_WAVES) { 2 } else { 1 };
        match info.unit {
            // CDNA multiplies narrow factors in a unit of their own. All other products take the vector unit.
            _ if info.is_matrix() => match self.product(opcode) {
                Some(product) if self.agprs > 0 && product.is_narrow() => [slot, 0, cycles, 0],
                _ => [cycles, 0, 0, 0],
            },
            Unit::Transcendental if info.results[0].files == Files::SGPR => [slot, cycles, 0, 0],
            Unit::Transcendental if self.timings.transcendentals_apart && info.rate != Rate::Double => {
                [halves * slot, halves * cycles, 0, 0]
            }
            Unit::Valu | Unit::Transcendental => [halves * cycles, 0, 0, 0],
            Unit::Salu | Unit::Smem | Unit::Branch => [0, 0, 0, self.timings.scalar.issue],
            _ => [0; 4],
        }
    }

    /// For how long an instruction holds the vector unit, where a full-rate one takes 1.
    pub fn issue_slots(&self, opcode: Opcode) -> u32 {
        self.holds(opcode)[0] / self.holds(Opcode::V_MOV_B32)[0]
    }

    /// What [`Modifiers::offset`](super::Modifiers::offset) can hold: bytes, but for an LDS access with two addresses.
    pub fn offsets(&self, opcode: Opcode) -> RangeInclusive<i32> {
        let signed = |bits: u32| -(1 << (bits - 1))..=(1 << (bits - 1)) - 1;
        let unsigned = |bits: u32| 0..=(1 << bits) - 1;
        let info = opcode.info();
        match info.unit {
            _ if info.traits.intersects(Traits::ANSWERED | Traits::TABLE) => unsigned(8),
            _ if info.traits.contains(Traits::ATTRIBUTE) => unsigned(7),
            Unit::Export => unsigned(6),
            _ if info.traits.contains(Traits::NIBBLE) => unsigned(4),
            _ if info.traits.contains(Traits::SIGNED) => signed(16),
            _ if info.traits.contains(Traits::IMMEDIATE) => unsigned(16),
            _ if info.sources.is_empty() => 0..=0,
            Unit::Global | Unit::Scratch => signed(self.offsets.global),
            Unit::Flat if self.offsets.signed_flat => signed(self.offsets.global),
            Unit::Flat => unsigned(self.offsets.global - 1),
            Unit::Buffer => unsigned(self.offsets.buffer),
            // The base of a load through a descriptor has four dwords.
            Unit::Smem if info.sources[0].dwords == 4 => unsigned(self.offsets.scalar - 1),
            Unit::Smem => signed(self.offsets.scalar),
            Unit::Lds if info.access.is_some_and(|access| access.offset_unit.is_some()) => unsigned(8),
            Unit::Lds => unsigned(16),
            _ => 0..=0,
        }
    }

    /// The immediate of an `s_waitcnt` that leaves at most so many pending: of vector loads (`vmcnt`), and of LDS
    /// accesses and scalar loads (`lgkmcnt`). `None` does not wait.
    pub fn waitcnt(&self, vector: Option<u8>, local: Option<u8>) -> i32 {
        let field = |mask: u16, left: Option<u8>| {
            let value = i32::from(left.map_or(most(mask), |left| left.min(most(mask) - 1)));
            places(mask).map(|(place, rank)| (value >> rank & 1) << place).sum::<i32>()
        };
        field(self.counters.vector, vector) | field(self.counters.local, local) | i32::from(self.counters.export)
    }

    /// The inverse of [`Target::waitcnt`].
    pub fn waitcnt_fields(&self, immediate: i32) -> (Option<u8>, Option<u8>) {
        let field = |mask: u16| {
            let left: u8 = places(mask).map(|(place, rank)| ((immediate >> place) as u8 & 1) << rank).sum();
            (left != most(mask)).then_some(left)
        };
        (field(self.counters.vector), field(self.counters.local))
    }

    /// Such an immediate that also leaves at most so many exports and parameter loads pending (`expcnt`).
    pub fn with_expcnt(&self, immediate: i32, left: Option<u8>) -> i32 {
        let mask = self.counters.export;
        let left = left.map_or(most(mask), |left| left.min(most(mask) - 1));
        immediate & !i32::from(mask) | i32::from(left) << mask.trailing_zeros()
    }

    pub fn expcnt(&self, immediate: i32) -> Option<u8> {
        let mask = self.counters.export;
        Some(((immediate as u16 & mask) >> mask.trailing_zeros()) as u8).filter(|&left| left != most(mask))
    }

    /// How many waves fit on a SIMD, by their VGPRs alone.
    pub fn waves_with(&self, vgprs: u32) -> u32 {
        (self.vgpr_file / vgprs.max(1).next_multiple_of(self.vgpr_granule)).min(self.most_waves)
    }

    /// The most VGPRs with which so many waves fit on a SIMD.
    pub fn vgprs_for(&self, waves: u32) -> u32 {
        self.vector_registers_for(waves).min(self.vgprs)
    }

    /// The same for VGPRs and AGPRs together, which share one file.
    pub fn vector_registers_for(&self, waves: u32) -> u32 {
        let share = self.vgpr_file / waves.clamp(1, self.most_waves);
        (share - share % self.vgpr_granule).min(self.vgprs + self.agprs)
    }

    /// How many waves fit on a SIMD, where each work-group has so many work-items and bytes of local memory.
    pub fn occupancy(&self, vgprs: u32, local_bytes: u32, work_items: u32) -> u32 {
        let groups = self.processor_local_bytes.checked_div(local_bytes).unwrap_or(u32::MAX);
        let waves = groups.saturating_mul(work_items.max(1).div_ceil(self.wave_size));
        self.waves_with(vgprs).min(waves.div_ceil(self.simds))
    }
}
