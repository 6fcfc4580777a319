//! What a driver must know of a pipeline once it is linked: the hardware's stages, and the registers to set.

use crate::ir::State;
use std::collections::BTreeMap;
use strum::{EnumString, IntoStaticStr};

/// By their names in PAL's metadata.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, IntoStaticStr)]
pub enum HardwareStage {
    /// The vertex and the control stage, merged.
    #[strum(serialize = "hs")]
    Hull,
    /// The last stage before the rasteriser: on gfx9, and as a primitive shader.
    #[strum(serialize = "vs")]
    Vertex,
    #[strum(serialize = "gs")]
    Primitive,
    #[strum(serialize = "ps")]
    Pixel,
}

impl HardwareStage {
    /// Whether the hardware's own SGPRs come before the user's.
    pub fn is_merged(self) -> bool {
        matches!(self, Self::Hull | Self::Primitive)
    }

    pub fn symbol(self) -> &'static str {
        match self {
            Self::Hull => "hull",
            Self::Vertex | Self::Primitive => "vertex",
            Self::Pixel => "fragment",
        }
    }
}

/// What a driver puts in a user SGPR.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UserData {
    /// A word of the stage's arguments, by its index.
    Word(u32),
    /// A half of their address, and of that of scratch memory.
    Table(u8),
    Scratch(u8),
    Unused,
}

impl UserData {
    /// PAL's own numbers are a word's index, that of the table's low half, and that of none.
    const CODES: [(Self, u32); 5] = [
        (Self::Table(0), 0x1000_0002),
        (Self::Table(1), 0x2000_0000),
        (Self::Scratch(0), 0x2000_0001),
        (Self::Scratch(1), 0x2000_0002),
        (Self::Unused, u32::MAX),
    ];

    pub fn code(self) -> u32 {
        match self {
            Self::Word(index) => index,
            _ => Self::CODES.iter().find(|row| row.0 == self).map_or(u32::MAX, |row| row.1),
        }
    }

    pub fn coded(code: u32) -> Self {
        Self::CODES.iter().find(|row| row.1 == code).map_or(Self::Word(code), |row| row.0)
    }
}

/// How the hardware starts a stage's waves.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Start {
    pub stage: HardwareStage,
    pub user_data: Vec<UserData>,
    /// The SGPRs that the hardware fills after the user's, without the offset into scratch, and the VGPRs that it fills.
    pub system_sgprs: u16,
    pub vgprs: u16,
    /// Whether the code must enable its quads' helper lanes, and whether it reads parameters.
    pub whole_quads: bool,
    pub interpolates: bool,
}

impl Start {
    pub fn first_user_sgpr(&self) -> u16 {
        if self.stage.is_merged() { crate::isa::merged::FIRST_USER.into() } else { 0 }
    }

    pub fn after_user_sgprs(&self) -> u16 {
        self.first_user_sgpr() + self.user_data.len() as u16
    }

    /// Where the code saves the covered lanes, before it enables their helpers.
    pub fn coverage_sgpr(&self) -> u16 {
        (self.after_user_sgprs() + self.system_sgprs).next_multiple_of(2)
    }

    pub fn sgpr_of(&self, data: UserData) -> Option<u16> {
        self.user_data.iter().position(|&it| it == data).map(|index| self.first_user_sgpr() + index as u16)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Setting {
    Flag(bool),
    Number(u32),
}

impl From<bool> for Setting {
    fn from(set: bool) -> Self {
        Self::Flag(set)
    }
}

impl From<u32> for Setting {
    fn from(number: u32) -> Self {
        Self::Number(number)
    }
}

/// The fields of registers, by their paths under `.graphics_registers` in PAL's metadata, as in
/// `spi_ps_input_cntl.0.offset`. One that is not set is zero.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Registers(pub BTreeMap<String, Setting>);

impl Registers {
    pub fn set(&mut self, path: impl Into<String>, value: impl Into<Setting>) {
        self.0.insert(path.into(), value.into());
    }

    pub fn get(&self, path: &str) -> u32 {
        match self.0.get(path) {
            Some(&Setting::Number(number)) => number,
            Some(&Setting::Flag(set)) => set.into(),
            None => 0,
        }
    }

    pub fn has(&self, path: &str) -> bool {
        self.get(path) != 0
    }
}

/// The fields of `spi_ps_input_ena`, each with the VGPRs that it fills, in the order of those.
pub const PIXEL_INPUTS: [(&str, u8); 16] = [
    ("persp_sample_ena", 2),
    ("persp_center_ena", 2),
    ("persp_centroid_ena", 2),
    ("persp_pull_model_ena", 3),
    ("linear_sample_ena", 2),
    ("linear_center_ena", 2),
    ("linear_centroid_ena", 2),
    ("line_stipple_tex_ena", 1),
    ("pos_x_float_ena", 1),
    ("pos_y_float_ena", 1),
    ("pos_z_float_ena", 1),
    ("pos_w_float_ena", 1),
    ("front_face_ena", 1),
    ("ancillary_ena", 1),
    ("sample_coverage_ena", 1),
    ("pos_fixed_pt_ena", 1),
];

/// How a colour's channels lie in its export, by the codes of `spi_shader_col_format`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::FromRepr)]
#[repr(u32)]
pub enum ExportFormat {
    Zero,
    R32,
    Rg32,
    Ra32,
    Fp16,
    Unorm16,
    Snorm16,
    Uint16,
    Sint16,
    Rgba32,
}

impl ExportFormat {
    /// The narrowest that is precise enough for an attachment.
    pub fn of(format: &crate::isa::TexelFormat) -> Self {
        use crate::isa::Numeric::*;
        match (format.widths, format.numeric) {
            ([32], _) => Self::R32,
            ([32, 32], _) => Self::Rg32,
            ([32, ..], _) => Self::Rgba32,
            (_, Uint) => Self::Uint16,
            (_, Sint) => Self::Sint16,
            ([16, ..], Unorm) => Self::Unorm16,
            ([16, ..], Snorm) => Self::Snorm16,
            _ => Self::Fp16,
        }
    }

    pub fn is_compressed(self) -> bool {
        (Self::Fp16 as u32..=Self::Sint16 as u32).contains(&(self as u32))
    }
}

/// What all stages of a linked module share.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Linked {
    pub state: State,
    pub registers: Registers,
}

/// An argument of a stage that no shader declares, and that the driver supplies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Supplied {
    /// Its descriptor counts elements, or bytes where the stride is 0.
    VertexBuffer(u8),
    /// A swizzled buffer with 16 bytes for each parameter of each vertex.
    AttributeRing,
    /// Buffers of bytes, for the control stage's outputs and for the levels of tessellation.
    PatchRing,
    FactorRing,
    /// These two are single words.
    FirstVertex,
    FirstInstance,
}

impl Supplied {
    pub const fn bytes(self) -> u32 {
        if matches!(self, Self::FirstVertex | Self::FirstInstance) { 4 } else { 16 }
    }

    pub fn name(self) -> String {
        match self {
            Self::VertexBuffer(index) => return format!("vertex_buffer.{index}"),
            Self::AttributeRing => "attribute_ring",
            Self::PatchRing => "patch_ring",
            Self::FactorRing => "factor_ring",
            Self::FirstVertex => "first_vertex",
            Self::FirstInstance => "first_instance",
        }
        .into()
    }

    pub fn named(name: &str) -> Option<Self> {
        let others = [Self::AttributeRing, Self::PatchRing, Self::FactorRing, Self::FirstVertex, Self::FirstInstance];
        let buffer = name.strip_prefix("vertex_buffer.").and_then(|index| index.parse().ok()).map(Self::VertexBuffer);
        buffer.or(others.into_iter().find(|it| it.name() == name))
    }
}

/// The bytes of the patch ring that the hardware gives each group of the hull stage.
pub const PATCH_RING_BYTES: u32 = 32 << 10;
