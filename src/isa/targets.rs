//! The figures and the errata of each GPU.
//!
//! The latencies are those of LLVM's scheduling models, and the issue costs follow from each unit's width.
//! `docs/throughput.md` sets those beside measurements.

use super::target::{Counters, Offsets, Timings};
use super::{Caches, Descriptors, Features, Fetch, Generation, Graphics, MatrixUnit, MemorySystem, Target, Timing};

/// Each with its usual wave size. Those of one generation stand together.
pub(super) static TARGETS: [Target; 14] = [
    Target::GFX900,
    Target::GFX90A,
    Target::GFX942,
    Target::GFX950,
    Target::GFX1030,
    Target { name: "gfx1031", elf_flags: 0x37, ..Target::GFX1030 },
    Target { name: "gfx1032", elf_flags: 0x38, ..Target::GFX1030 },
    Target::GFX1100,
    Target { name: "gfx1101", elf_flags: 0x46, least_entry_sgprs: 0, ..Target::GFX1100 },
    Target { name: "gfx1102", elf_flags: 0x47, vgpr_file: 1024, vgpr_granule: 16, ..Target::GFX1100 },
    Target { name: "gfx1150", elf_flags: 0x43, vgpr_file: 1024, vgpr_granule: 16, ..Target::GFX1151 },
    Target::GFX1151,
    Target::GFX1201,
    Target { name: "gfx1200", elf_flags: 0x48, ..Target::GFX1201 },
];

macro_rules! features {
    ($($name:ident)*) => { Features::empty()$(.union(Features::$name))* };
}

const CDNA: Features = features!(
    WAVE64 SDWA ROW_BROADCAST ZEROES_HIGH_HALF WIDE_PERMUTE ALIGNED_VGPRS D16_ZEROES PACKED_IDS WAIT_STATES
    MATRIX_WAIT_STATES REPLAYS PACKED_F32 WIDE_DPP SHIFT_COUNT_HAZARD NEGATIVE_SCRATCH_HAZARD
);
const CDNA3: Features =
    CDNA.union(features!(ARCHITECTED_SCRATCH FORWARDING_WAIT_STATES BARE_SCRATCH WIDE_ADD REMOTE_DEVICE_ATOMICS));

const fn cycles(issue: u32, latency: u32) -> Timing {
    Timing { issue, latency }
}

impl Target {
    pub const GFX900: Target = Target {
        name: "gfx900",
        wave_size: 64,
        features: features!(
            WAVE64 SDWA ROW_BROADCAST ZEROES_HIGH_HALF WIDE_PERMUTE BARRIER_DRAINS NO_DOTS WAIT_STATES REPLAYS
            NEGATIVE_SCRATCH_HAZARD
        ),
        sgprs: 102,
        vgprs: 256,
        agprs: 0,
        matrix_unit: None,
        constant_bus: 1,
        least_entry_sgprs: 0,
        vgpr_file: 256,
        vgpr_granule: 4,
        descriptor_granule: 4,
        most_waves: 10,
        simds: 4,
        processor_local_bytes: 64 << 10,
        local_bytes: 64 << 10,
        scratch_bytes: 131_056,
        raw_buffer_word: 0x2_7fac,
        sgpr_file: Some(800),
        caches: &Caches::GFX9,
        memory: &MemorySystem::GCN,
        fetch: Fetch { line_bytes: 64, bytes_ahead: 0, lines_at_start: 0 },
        descriptors: Descriptors::GFX9,
        graphics: Some(&Graphics::GFX9),
        elf_flags: 0x12c,
        generation: Generation::Gfx9,
        offsets: Offsets { global: 13, signed_flat: false, buffer: 12, scalar: 21 },
        counters: Counters { vector: 0xc00f, local: 0x0f00, export: 0x0070 },
        timings: Timings {
            scalar: cycles(4, 4),
            scalar_float: cycles(4, 4),
            scalar_transcendental: cycles(16, 16),
            full_rate: cycles(4, 4),
            half_rate: cycles(8, 8),
            quarter_rate: cycles(16, 16),
            double: cycles(32, 32),
            double_product: cycles(64, 64),
            transcendental: cycles(16, 16),
            double_transcendental: cycles(64, 64),
            scalar_memory: cycles(4, 20),
            local_memory: cycles(4, 20),
            vector_memory: cycles(4, 320),
            branch: cycles(4, 32),
            transcendentals_apart: false,
        },
    };

    pub const GFX90A: Target = Target {
        name: "gfx90a",
        features: CDNA.union(features!(DOUBLE_MATRIX_HAZARD FLUSHING_ATOMICS FLUSHING_DOTS)),
        agprs: 256,
        matrix_unit: Some(MatrixUnit::Cdna2),
        vgpr_file: 512,
        vgpr_granule: 8,
        descriptor_granule: 8,
        most_waves: 8,
        caches: &Caches::GFX90A,
        memory: &MemorySystem::CDNA2,
        fetch: Fetch { line_bytes: 64, bytes_ahead: 1024, lines_at_start: 0 },
        graphics: None,
        elf_flags: 0x53f,
        generation: Generation::Gfx90a,
        timings: Timings {
            half_rate: cycles(4, 4),
            quarter_rate: cycles(4, 4),
            double: cycles(4, 4),
            double_product: cycles(4, 4),
            double_transcendental: cycles(16, 16),
            ..Self::GFX900.timings
        },
        ..Self::GFX900
    };

    pub const GFX942: Target = Target {
        name: "gfx942",
        features: CDNA3.union(Features::BYTE_FLOAT_HAZARD),
        matrix_unit: Some(MatrixUnit::Cdna3),
        caches: &Caches::GFX94,
        memory: &MemorySystem::CDNA3,
        elf_flags: 0x54c,
        generation: Generation::Gfx94,
        ..Self::GFX90A
    };

    pub const GFX950: Target = Target {
        name: "gfx950",
        features: CDNA3.union(Features::PACKED_SELECT_HAZARD),
        matrix_unit: Some(MatrixUnit::Cdna4),
        memory: &MemorySystem::CDNA4,
        processor_local_bytes: 160 << 10,
        local_bytes: 160 << 10,
        elf_flags: 0x54f,
        generation: Generation::Gfx95,
        ..Self::GFX942
    };

    pub const GFX1030: Target = Target {
        name: "gfx1030",
        features: features!(
            WAVE32 VOP3_LITERAL NULL_REGISTER SDWA DPP8 CLAUSES FLOAT_ATOMIC_HAZARD GROUP_PROCESSORS BARE_SCRATCH
            SHORT_OFFSETS
        ),
        least_entry_sgprs: 0,
        matrix_unit: None,
        vgpr_file: 1024,
        vgpr_granule: 16,
        scratch_bytes: 262_112,
        raw_buffer_word: 0x3101_6fac,
        caches: &Caches::GFX10,
        memory: &MemorySystem::RDNA2,
        fetch: Fetch { line_bytes: 64, bytes_ahead: 192, lines_at_start: 0 },
        descriptors: Descriptors::GFX10,
        graphics: Some(&Graphics::GFX10),
        elf_flags: 0x36,
        generation: Generation::Gfx10,
        offsets: Offsets { global: 12, ..Self::GFX1100.offsets },
        counters: Counters { local: 0x3f00, ..Self::GFX900.counters },
        timings: Timings {
            double: cycles(16, 22),
            double_product: cycles(16, 22),
            double_transcendental: cycles(16, 24),
            ..Self::GFX1100.timings
        },
        ..Self::GFX1100
    };

    pub const GFX1100: Target = Target {
        name: "gfx1100",
        wave_size: 32,
        features: features!(
            WAVE32 VOP3_LITERAL NULL_REGISTER VOP3_DPP DPP8 TRUE16 DUAL_ISSUE DELAY_ALU CLAUSES DEALLOC_VGPRS PACKED_IDS
            ARCHITECTED_SCRATCH TRANSCENDENTAL_HAZARD PERMLANE_HAZARD WMMA_HAZARD WIDE_MAD_HAZARD MASK_HAZARD
            PARTIAL_FORWARDING_HAZARD SCRATCH_CARRY_HAZARD GROUP_PROCESSORS BARE_SCRATCH PAIR_PARITY_HAZARD
            UNCLAMPED_FLOAT_DOTS IGNORED_TRAP_HAZARD
        ),
        sgprs: 106,
        vgprs: 256,
        agprs: 0,
        matrix_unit: Some(MatrixUnit::Rdna3),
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
        raw_buffer_word: 0x3001_6fac,
        sgpr_file: None,
        caches: &Caches::GFX11,
        memory: &MemorySystem::RDNA3,
        fetch: Fetch { line_bytes: 128, bytes_ahead: 384, lines_at_start: 63 },
        descriptors: Descriptors::GFX11,
        graphics: Some(&Graphics::GFX11),
        elf_flags: 0x41,
        generation: Generation::Gfx11,
        offsets: Offsets { global: 13, signed_flat: false, buffer: 12, scalar: 21 },
        counters: Counters { vector: 0xfc00, local: 0x03f0, export: 0x0007 },
        timings: Timings {
            scalar: cycles(1, 2),
            scalar_float: cycles(1, 4),
            scalar_transcendental: cycles(1, 7),
            full_rate: cycles(1, 5),
            half_rate: cycles(2, 6),
            quarter_rate: cycles(4, 8),
            double: cycles(16, 38),
            double_product: cycles(32, 38),
            transcendental: cycles(4, 10),
            double_transcendental: cycles(16, 40),
            scalar_memory: cycles(1, 20),
            local_memory: cycles(1, 20),
            vector_memory: cycles(1, 320),
            branch: cycles(1, 32),
            transcendentals_apart: true,
        },
    };

    pub const GFX1151: Target = Target {
        name: "gfx1151",
        features: (Self::GFX1100.features.union(features!(DPP_SCALAR_SOURCE POINT_SAMPLE_HAZARD)))
            .difference(features!(TRANSCENDENTAL_HAZARD WIDE_MAD_HAZARD IGNORED_TRAP_HAZARD)),
        least_entry_sgprs: 0,
        graphics: None,
        elf_flags: 0x4a,
        generation: Generation::Gfx115,
        ..Self::GFX1100
    };

    pub const GFX1201: Target = Target {
        name: "gfx1201",
        features: features!(
            WAVE32 VOP3_LITERAL NULL_REGISTER VOP3_DPP DPP8 DUAL_ISSUE DELAY_ALU CLAUSES DEALLOC_VGPRS SCOPES PACKED_IDS
            ARCHITECTED_SCRATCH FIXED_FLOAT_MODES WIDE_PERMUTE TRAP_GROUP_IDS UNORDERED_LOADS PERMLANE_HAZARD WMMA_HAZARD
            SGPR_HAZARD GROUP_PROCESSORS BARE_SCRATCH NARROW_PC WIDE_SCALAR MOVE_PORT UNCLAMPED_FLOAT_DOTS
            DISPUTED_DOT_CLAMP SYSTEM_STORE_HAZARD COUNTED_INVALIDATIONS REMOTE_DEVICE_ATOMICS DPP_SCALAR_SOURCE
        ),
        least_entry_sgprs: 0,
        caches: &Caches::GFX12,
        memory: &MemorySystem::RDNA4,
        descriptors: Descriptors::GFX12,
        graphics: Some(&Graphics::GFX12),
        matrix_unit: Some(MatrixUnit::Rdna4),
        elf_flags: 0x4e,
        generation: Generation::Gfx12,
        offsets: Offsets { global: 24, signed_flat: true, buffer: 23, scalar: 24 },
        ..Self::GFX1100
    };
}
