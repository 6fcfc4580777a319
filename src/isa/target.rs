//! The facts that set one GPU apart from another.

use std::ops::RangeInclusive;

use bitflags::bitflags;

use serde::{Deserialize, Serialize};

use super::{Encoding, Format, Generation, Opcode, Rate, Traits, Unit};
use crate::Result;
use crate::error::refuse;

bitflags! {
    /// What a target can do, beyond which instructions it has. Rules test these by their names in lower case.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
    pub struct Features: u32 {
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

/// The latencies are those of LLVM's scheduling model, and the issue costs follow from each unit's width.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Timings {
    scalar: Timing,
    full_rate: Timing,
    half_rate: Timing,
    quarter_rate: Timing,
    double: Timing,
    transcendental: Timing,
    double_transcendental: Timing,
    scalar_memory: Timing,
    local_memory: Timing,
    vector_memory: Timing,
    branch: Timing,
}

/// A field of an immediate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Counter {
    shift: u32,
    most: u8,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    pub name: &'static str,
    pub wave_size: u32,
    pub features: Features,
    /// How many registers a kernel can address. VCC is not among the SGPRs.
    pub sgprs: u32,
    pub vgprs: u32,
    /// How many distinct SGPRs and literals a vector instruction can read.
    pub constant_bus: u32,
    /// An erratum: user and system SGPRs together must be at least this many.
    pub least_entry_sgprs: u16,
    /// The VGPRs that the waves of one SIMD share, and the multiple in which each wave gets them.
    pub vgpr_file: u32,
    pub vgpr_granule: u32,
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
    /// The flags in the ELF header of its code objects.
    pub elf_flags: u32,
    pub(super) generation: Generation,
    /// The widths of the signed offsets of global and scratch accesses, and of scalar loads.
    global_offset_bits: u32,
    scalar_offset_bits: u32,
    vector_counter: Counter,
    local_counter: Counter,
    /// The bits of `s_waitcnt` that wait for exports.
    export_bits: i32,
    timings: Timings,
}

const fn cycles(issue: u32, latency: u32) -> Timing {
    Timing { issue, latency }
}

const TARGETS: [Target; 1] = [Target::GFX1100];

impl Target {
    pub const GFX1100: Target = Target {
        name: "gfx1100",
        wave_size: 32,
        features: Features::all().difference(Features::WAVE64).difference(Features::ALIGNED_VGPRS),
        sgprs: 106,
        vgprs: 256,
        constant_bus: 2,
        least_entry_sgprs: 16,
        vgpr_file: 1536,
        vgpr_granule: 24,
        descriptor_granule: 8,
        most_waves: 16,
        simds: 4,
        processor_local_bytes: 128 << 10,
        local_bytes: 64 << 10,
        scratch_bytes: 262_136,
        elf_flags: 0x41,
        generation: Generation::Gfx11,
        global_offset_bits: 13,
        scalar_offset_bits: 21,
        vector_counter: Counter { shift: 10, most: 63 },
        local_counter: Counter { shift: 4, most: 63 },
        export_bits: 0b111,
        timings: Timings {
            scalar: cycles(1, 2),
            full_rate: cycles(1, 5),
            half_rate: cycles(2, 6),
            quarter_rate: cycles(4, 8),
            double: cycles(16, 38),
            transcendental: cycles(4, 10),
            double_transcendental: cycles(16, 40),
            scalar_memory: cycles(1, 20),
            local_memory: cycles(1, 20),
            vector_memory: cycles(1, 320),
            branch: cycles(1, 32),
        },
    };

    /// The target of that name, with its usual wave size unless one is given.
    pub fn named(name: &str, wave_size: Option<u32>) -> Result<Target> {
        let fits = |target: &Target| target.name == name && wave_size.is_none_or(|size| size == target.wave_size);
        if let Some(target) = TARGETS.into_iter().find(fits) {
            return Ok(target);
        }
        let wave = wave_size.map(|size| format!(" with waves of {size}")).unwrap_or_default();
        refuse!("the target {name}{wave} is not supported; {}", Self::choices())
    }

    /// The target of a code object.
    pub fn of_elf_flags(flags: u32) -> Result<Target> {
        match TARGETS.into_iter().find(|target| target.elf_flags as u8 == flags as u8) {
            Some(target) => Ok(target),
            None => {
                refuse!("the code object's target (number {:#x}) is not supported; {}", flags as u8, Self::choices())
            }
        }
    }

    fn choices() -> String {
        let each = TARGETS.map(|target| format!("{} with waves of {}", target.name, target.wave_size));
        format!("wavefold has {}", each.join(", "))
    }

    pub fn encoding(&self, opcode: Opcode) -> Option<Encoding> {
        self.generation.numbering().encoding(opcode)
    }

    pub fn has(&self, opcode: Opcode) -> bool {
        self.encoding(opcode).is_some()
    }

    /// Whether a vector instruction has a form of one dword, for when it has no modifiers, its second source is a VGPR
    /// and its masks are VCC.
    pub fn has_short_form(&self, opcode: Opcode) -> bool {
        self.encoding(opcode).is_some_and(|it| matches!(it.format, Format::Vop1 | Format::Vop2 | Format::Vopc))
    }

    /// Whether an instruction that can be half of a dual-issue pair can be the first half. Any can be the second.
    pub fn leads_pair(&self, opcode: Opcode) -> Option<bool> {
        let layouts = self.generation.layouts();
        let number = layouts.dual_number(opcode).filter(|_| self.features.contains(Features::DUAL_ISSUE))?;
        Some(number >> layouts.dual[0].run(super::layout::Field::Number)?.width() == 0)
    }

    /// How many distinct scalar registers and literals a vector instruction can read. Masks count.
    pub fn constant_bus_limit(&self, opcode: Opcode) -> u32 {
        if opcode.info().traits.contains(Traits::ONESCALAR) { 1 } else { self.constant_bus }
    }

    pub fn timing(&self, opcode: Opcode) -> Timing {
        let (info, timings) = (opcode.info(), &self.timings);
        match (info.unit, info.rate) {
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

    /// What [`Modifiers::offset`](super::Modifiers::offset) can hold: bytes, but for the two offsets of an LDS pair.
    pub fn offsets(&self, opcode: Opcode) -> RangeInclusive<i32> {
        let signed = |bits: u32| -(1 << (bits - 1))..=(1 << (bits - 1)) - 1;
        let unsigned = |bits: u32| 0..=(1 << bits) - 1;
        let info = opcode.info();
        match info.unit {
            _ if info.traits.contains(Traits::ANSWERED) => unsigned(8),
            _ if info.traits.contains(Traits::SIGNED) => signed(16),
            _ if info.traits.contains(Traits::IMMEDIATE) => unsigned(16),
            _ if info.sources.is_empty() => 0..=0,
            Unit::Global | Unit::Scratch => signed(self.global_offset_bits),
            Unit::Flat => unsigned(self.global_offset_bits - 1),
            Unit::Buffer => unsigned(12),
            // The base of a load through a descriptor has four dwords.
            Unit::Smem if info.sources[0].dwords == 4 => unsigned(self.scalar_offset_bits - 1),
            Unit::Smem => signed(self.scalar_offset_bits),
            Unit::Lds if info.access.is_some_and(|access| access.pair_stride.is_some()) => unsigned(8),
            Unit::Lds => unsigned(16),
            _ => 0..=0,
        }
    }

    /// The immediate of an `s_waitcnt` that leaves at most so many pending: of vector loads (`vmcnt`), and of LDS
    /// accesses and scalar loads (`lgkmcnt`). `None` does not wait.
    pub fn waitcnt(&self, vector: Option<u8>, local: Option<u8>) -> i32 {
        let field = |counter: Counter, left: Option<u8>| {
            i32::from(left.map_or(counter.most, |left| left.min(counter.most - 1))) << counter.shift
        };
        field(self.vector_counter, vector) | field(self.local_counter, local) | self.export_bits
    }

    /// The inverse of [`Target::waitcnt`].
    pub fn waitcnt_fields(&self, immediate: i32) -> (Option<u8>, Option<u8>) {
        let field = |counter: Counter| {
            Some((immediate >> counter.shift) as u8 & counter.most).filter(|&left| left != counter.most)
        };
        (field(self.vector_counter), field(self.local_counter))
    }

    /// How many waves fit on a SIMD, by their VGPRs alone.
    pub fn waves_with(&self, vgprs: u32) -> u32 {
        (self.vgpr_file / vgprs.max(1).next_multiple_of(self.vgpr_granule)).min(self.most_waves)
    }

    /// The most VGPRs with which so many waves fit on a SIMD.
    pub fn vgprs_for(&self, waves: u32) -> u32 {
        let share = self.vgpr_file / waves.clamp(1, self.most_waves);
        (share - share % self.vgpr_granule).min(self.vgprs)
    }

    /// How many waves fit on a SIMD, where each work-group has so many work-items and bytes of local memory.
    pub fn occupancy(&self, vgprs: u32, local_bytes: u32, work_items: u32) -> u32 {
        let groups = self.processor_local_bytes.checked_div(local_bytes).unwrap_or(u32::MAX);
        let waves = groups.saturating_mul(work_items.max(1).div_ceil(self.wave_size));
        self.waves_with(vgprs).min(waves.div_ceil(self.simds))
    }
}
