//! The facts that set one GPU apart from another.

use std::ops::RangeInclusive;

use bitflags::bitflags;
use serde::{Deserialize, Serialize};

use super::targets::TARGETS;
use super::{Caches, Descriptors, Encoding, Files, Format, Generation, MatrixUnit, Opcode, Rate, Traits, Unit};
use crate::Result;
use crate::base::error::refuse;

bitflags! {
    /// What a target can do, beyond which instructions it has. Rules test these by their names in lower case.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
    pub struct Features: u64 {
        const WAVE32 = 1;
        const WAVE64 = 1 << 1;
        /// VOP3 and VOP3P instructions take a literal.
        const VOP3_LITERAL = 1 << 2;
        /// VOP3 instructions take DPP.
        const VOP3_DPP = 1 << 3;
        /// Every 16-bit operand can be either half of a register.
        const TRUE16 = 1 << 4;
        /// Two vector instructions can issue as one.
        const DUAL_ISSUE = 1 << 5;
        /// `s_delay_alu` lets another wave run while a result is on its way.
        const DELAY_ALU = 1 << 6;
        /// `s_clause` keeps memory instructions together.
        const CLAUSES = 1 << 7;
        /// A wave can give up its VGPRs before its stores finish.
        const DEALLOC_VGPRS = 1 << 8;
        /// An erratum: a transcendental result that is read too soon is stale.
        const TRANSCENDENTAL_HAZARD = 1 << 9;
        /// An erratum: a `v_permlane` right after a `v_cmpx` sees the old exec.
        const PERMLANE_HAZARD = 1 << 10;
        /// A tuple of VGPRs starts at an even register.
        const ALIGNED_VGPRS = 1 << 11;
        /// Instructions of the short formats can read and write bytes and halves.
        const SDWA = 1 << 12;
        /// A scalar result can be thrown away.
        const NULL_REGISTER = 1 << 13;
        /// DPP can permute groups of eight lanes, and fetch from inactive ones.
        const DPP8 = 1 << 14;
        /// DPP can shift the whole wave and broadcast to the next rows, but not share or swap lanes within a row.
        const ROW_BROADCAST = 1 << 15;
        /// Memory instructions have a scope and a hint on reuse, in place of cache bits.
        const SCOPES = 1 << 16;
        /// Most 16-bit results clear the high half of their register.
        const ZEROES_HIGH_HALF = 1 << 17;
        /// The float mode lacks the bits `IEEE` and `DX10_CLAMP`.
        const FIXED_FLOAT_MODES = 1 << 18;
        /// An erratum: a 64-bit multiply-add may write its result before it has read its sources.
        const WIDE_MAD_HAZARD = 1 << 19;
        /// Some results need a number of instructions before they are read, and nothing stalls for them.
        const WAIT_STATES = 1 << 20;
        /// The same holds for more results, as fewer are forwarded.
        const FORWARDING_WAIT_STATES = 1 << 21;
        /// Adjacent memory instructions may run again after a page fault, so their sources must survive.
        const REPLAYS = 1 << 22;
        /// An erratum: `s_denorm_mode` reaches a float atomic before it.
        const FLOAT_ATOMIC_HAZARD = 1 << 23;
        /// An erratum of wave64: an SGPR that was read as a mask is stale for a while after it is written.
        const MASK_HAZARD = 1 << 24;
        /// An erratum of wave64: two recent results from either side of a change of exec are forwarded in part.
        const PARTIAL_FORWARDING_HAZARD = 1 << 25;
        /// An erratum: an SGPR that the vector unit has read is stale for a while after it is written.
        const SGPR_HAZARD = 1 << 26;
        /// An erratum: a scratch address of a VGPR and an SGPR breaks on a carry out of bit 1.
        const SCRATCH_CARRY_HAZARD = 1 << 27;
        /// A `d16` load clears the other half of its register.
        const D16_ZEROES = 1 << 28;
        /// `ds_bpermute_b32` spans a wave of 64.
        const WIDE_PERMUTE = 1 << 29;
        /// The three ids of a work-item arrive in one register.
        const PACKED_IDS = 1 << 30;
        /// Scratch memory needs no setting up.
        const ARCHITECTED_SCRATCH = 1 << 31;
        /// The ids of a work-group arrive in the trap handler's registers.
        const TRAP_GROUP_IDS = 1 << 32;
        /// Two pending vector loads may not share a result.
        const UNORDERED_LOADS = 1 << 33;
        /// Memory accesses must have finished before a barrier.
        const BARRIER_DRAINS = 1 << 34;
        /// A wave of 64 runs as two halves, so a mask must not be written over scalar data of the same instruction.
        const HALF_WAVES = 1 << 35;
        /// Compute units come in twos, over which a work-group may spread, and a descriptor chooses the wave size.
        const GROUP_PROCESSORS = 1 << 36;
        /// A scratch access needs no register for its address.
        const BARE_SCRATCH = 1 << 37;
        /// A matrix instruction's result reaches the next one only as its sum.
        const WMMA_HAZARD = 1 << 38;
        /// `s_getpc_b64` gives 48 bits, and leaves it to the program to extend their sign.
        const NARROW_PC = 1 << 39;
        /// One instruction adds, multiplies or does both on two 32-bit floats.
        const PACKED_F32 = 1 << 40;
        /// The vector unit adds 64-bit integers whole.
        const WIDE_ADD = 1 << 41;
        /// The scalar unit adds, subtracts and multiplies them whole.
        const WIDE_SCALAR = 1 << 42;
        /// It has no dot products.
        const NO_DOTS = 1 << 43;
        /// The offset of a global or scratch access stays below 2048.
        const SHORT_OFFSETS = 1 << 44;
        /// The second of two moves that issue as one reads through a port of its own.
        const MOVE_PORT = 1 << 45;
        /// An erratum: a VOPD may read a stale VGPR where its components read two of one parity through one port.
        const PAIR_PARITY_HAZARD = 1 << 46;
        /// An erratum: a 64-bit shift misreads a count in the wave's last VGPR.
        const SHIFT_COUNT_HAZARD = 1 << 47;
        /// A dot product of floats ignores its clamp.
        const UNCLAMPED_FLOAT_DOTS = 1 << 48;
        /// The manual says that one of integers does too.
        const DISPUTED_DOT_CLAMP = 1 << 49;
        /// An erratum: a scratch access with a negative offset faults, or reaches the wrong bytes.
        const NEGATIVE_SCRATCH_HAZARD = 1 << 50;
        /// An erratum: a store with the system's scope that is no atomic must wait for all earlier accesses.
        const SYSTEM_STORE_HAZARD = 1 << 51;
        /// An invalidation of the caches counts as a load, and has not happened until it was waited for.
        const COUNTED_INVALIDATIONS = 1 << 52;
        /// An atomic below the system's scope works on the host's memory and on another device's, whatever its operation.
        const REMOTE_DEVICE_ATOMICS = 1 << 53;
        /// An erratum: `s_trap` does nothing in a wave that runs with privileges.
        const IGNORED_TRAP_HAZARD = 1 << 54;
    }
}

impl Features {
    pub fn named(name: &str) -> Option<Self> {
        Self::from_name(&name.replace('-', "_").to_ascii_uppercase())
    }
}

/// In cycles of one SIMD.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Timing {
    /// Until its unit takes another instruction.
    pub issue: u32,
    /// Until another instruction can use its result.
    pub latency: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Timings {
    pub scalar: Timing,
    pub scalar_float: Timing,
    pub scalar_transcendental: Timing,
    pub full_rate: Timing,
    pub half_rate: Timing,
    pub quarter_rate: Timing,
    pub double: Timing,
    pub transcendental: Timing,
    pub double_transcendental: Timing,
    pub scalar_memory: Timing,
    pub local_memory: Timing,
    pub vector_memory: Timing,
    pub branch: Timing,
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
    pub fetch: Fetch,
    pub descriptors: Descriptors,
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
    /// The target of that name, with its usual wave size unless one is given.
    pub fn named(name: &str, wave_size: Option<u32>) -> Result<Target> {
        let usual = Self::all().find(|target| target.name == name);
        if let Some(target) = usual.and_then(|target| target.with_waves_of(wave_size.unwrap_or(target.wave_size))) {
            return Ok(target);
        }
        let wave = wave_size.map(|size| format!(" with waves of {size}")).unwrap_or_default();
        refuse!("the target {name}{wave} is not supported; {}", Self::choices())
    }

    /// Every GPU, with its usual wave size.
    pub fn all() -> impl Iterator<Item = Target> {
        TARGETS.into_iter()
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

    /// The target of a code object, with its usual wave size. Each kernel's descriptor gives its own.
    pub fn of_elf_flags(flags: u32) -> Result<Target> {
        let number = flags as u8;
        let Some(target) = Self::all().find(|target| target.elf_flags as u8 == number) else {
            refuse!("the code object's target (number {number:#x}) is not supported; {}", Self::choices())
        };
        Ok(target)
    }

    fn choices() -> String {
        let sizes = |target: &Target| if target.wave_size == 32 { "32 or 64" } else { "64" };
        let each = TARGETS.map(|target| format!("{} with waves of {}", target.name, sizes(&target)));
        format!("wavefold has {}", each.join(", "))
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
        let whole = || {
            !info.unit.is_valu()
                || self.has_short_form(opcode)
                || self.generation.column().takes_whole_registers(opcode)
        };
        if info.op_sel == 0 || !self.features.contains(Features::TRUE16) && whole() { 0 } else { info.op_sel }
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
                let issue = self.product(opcode).map_or(0, |product| product.cycles);
                Timing { issue, latency: issue + timings.full_rate.latency }
            }
            (Unit::Salu | Unit::Hint | Unit::Barrier, _) => timings.scalar,
            (Unit::Valu, Rate::Full) => timings.full_rate,
            (Unit::Valu, Rate::Half) => timings.half_rate,
            (Unit::Valu, Rate::Quarter) => timings.quarter_rate,
            (Unit::Valu, Rate::Double) => timings.double,
            (Unit::Transcendental, Rate::Double) => timings.double_transcendental,
            (Unit::Transcendental, _) => timings.transcendental,
            (Unit::Smem, _) => timings.scalar_memory,
            (Unit::Lds, _) => timings.local_memory,
            (Unit::Global | Unit::Scratch | Unit::Flat | Unit::Buffer | Unit::Image, _) => timings.vector_memory,
            (Unit::Branch, _) => timings.branch,
        }
    }

    /// What [`Modifiers::offset`](super::Modifiers::offset) can hold: bytes, but for an LDS access with two addresses.
    pub fn offsets(&self, opcode: Opcode) -> RangeInclusive<i32> {
        let signed = |bits: u32| -(1 << (bits - 1))..=(1 << (bits - 1)) - 1;
        let unsigned = |bits: u32| 0..=(1 << bits) - 1;
        let info = opcode.info();
        match info.unit {
            _ if info.traits.contains(Traits::ANSWERED) => unsigned(8),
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
