//! What a GPU that draws starts its stages with, and how they hand their results on.

use super::check::{Verdict, require};
use super::{Generation, Inst, Opcode, Operand, Target};
use std::fmt;

/// How the stages of one generation differ from another's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Graphics {
    /// Whether the last stage before the rasteriser is a primitive shader (NGG), which exports the primitives too.
    pub primitive_shaders: bool,
    /// Whether that must send the allocation message even where it passes its primitives through.
    pub allocates: bool,
    /// The distance between the vertices' indices in a primitive export, in bits.
    pub index_bits: u32,
    /// Whether parameters go through a ring in memory, and reach the fragment stage's registers by a load.
    pub attribute_ring: bool,
    /// An erratum: the rasteriser may start before the stores to that ring have ended.
    pub ring_hazard: bool,
    /// The VGPRs of the vertex's and the instance's id: in the last stage before the rasteriser, and in the hull stage.
    /// The evaluation stage has its four inputs from the first of these on.
    pub vertex_ids: [u8; 2],
    pub hull_vertex_ids: [u8; 2],
    /// An erratum: in a wave with no control points, the vertex stage's inputs arrive two VGPRs early.
    pub shifts_hull_inputs: bool,
}

impl Graphics {
    pub(super) const GFX9: Self = Self {
        primitive_shaders: false,
        allocates: false,
        vertex_ids: [0, 1],
        hull_vertex_ids: [2, 4],
        shifts_hull_inputs: true,
        ..Self::GFX10
    };
    pub(super) const GFX10: Self = Self {
        primitive_shaders: true,
        allocates: true,
        index_bits: 10,
        attribute_ring: false,
        ring_hazard: false,
        vertex_ids: [5, 8],
        hull_vertex_ids: [2, 5],
        shifts_hull_inputs: false,
    };
    pub(super) const GFX11: Self = Self { allocates: false, attribute_ring: true, ring_hazard: true, ..Self::GFX10 };
    pub(super) const GFX12: Self =
        Self { index_bits: 9, ring_hazard: false, vertex_ids: [3, 4], hull_vertex_ids: [2, 3], ..Self::GFX11 };
}

/// The SGPRs in which a stage that merges two, as a primitive shader and the hull stage do, finds the hardware's values.
pub mod merged {
    /// A primitive shader's counts for its whole group: vertices in bits 20:12, and primitives in bits 30:22.
    pub const GROUP_INFO: u8 = 2;
    /// The lanes of the first stage in bits 7:0, those of the second in 15:8, and the wave's number in 27:24.
    pub const WAVE_INFO: u8 = 3;
    /// Where the group's part of the patch ring starts: in the hull stage, and in a primitive shader.
    pub const HULL_PATCH_OFFSET: u8 = 2;
    pub const PATCH_OFFSET: u8 = 4;
    pub const FACTOR_OFFSET: u8 = 4;
    /// Each target has one of these. The first counts in units of 512 bytes, in its low 15 bits.
    pub const ATTRIBUTE_OFFSET: u8 = 5;
    pub const SCRATCH_OFFSET: u8 = 5;
    /// It and the next hold nothing that a shader needs.
    pub const SPARE: u8 = 6;
    pub const FIRST_USER: u8 = 8;
}

/// The most user SGPRs of a stage, and the most parameters that the fragment stage can take.
pub const MOST_USER_SGPRS: usize = 32;
pub const MOST_PARAMETERS: usize = 32;
/// The immediate of the `s_sendmsg` by which a primitive shader reserves room for its exports. M0 counts the vertices,
/// and from bit 12 on the primitives.
pub const ALLOCATION_MESSAGE: i32 = 9;

/// Where an export goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ExportTarget {
    Color(u8),
    /// The depth, the stencil reference and the sample mask.
    Depth,
    Null,
    Position(u8),
    Primitive,
    Parameter(u8),
}

impl ExportTarget {
    pub fn code(self) -> i32 {
        i32::from(match self {
            Self::Color(index) => index,
            Self::Depth => 8,
            Self::Null => 9,
            Self::Position(index) => 12 + index,
            Self::Primitive => 20,
            Self::Parameter(index) => 32 + index,
        })
    }

    pub fn all() -> impl Iterator<Item = Self> {
        let numbered = (0..8).map(Self::Color).chain((0..4).map(Self::Position)).chain((0..32).map(Self::Parameter));
        numbered.chain([Self::Depth, Self::Null, Self::Primitive])
    }

    pub fn coded(code: i32) -> Option<Self> {
        Self::all().find(|target| target.code() == code)
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::all().find(|target| target.to_string() == name)
    }

    pub fn exists_on(self, graphics: &Graphics) -> bool {
        match self {
            Self::Null | Self::Parameter(_) => !graphics.attribute_ring,
            Self::Primitive => graphics.primitive_shaders,
            Self::Color(_) | Self::Depth | Self::Position(_) => true,
        }
    }
}

/// As the assembler names it.
impl fmt::Display for ExportTarget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Color(index) => write!(f, "mrt{index}"),
            Self::Depth => f.write_str("mrtz"),
            Self::Null => f.write_str("null"),
            Self::Position(index) => write!(f, "pos{index}"),
            Self::Primitive => f.write_str("prim"),
            Self::Parameter(index) => write!(f, "param{index}"),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct ExportModifiers {
    /// It is the wave's last export of its kind.
    pub done: bool,
    /// Exec says which pixels are still there. From gfx11 on, `done` implies that.
    pub valid: bool,
    /// Its first two sources hold two channels each. From gfx11 on, the target's format says so.
    pub compressed: bool,
}

/// In [`Modifiers::wait`](super::Modifiers::wait): a parameter load waits for no vector instruction, and an
/// interpolation for no parameter load.
pub const NO_VECTOR_WAIT: u8 = 15;
pub const NO_EXPORT_WAIT: u8 = 7;
/// There too, on gfx12: a parameter load does not wait until memory instructions have read their sources.
pub const NO_SOURCE_WAIT: u8 = 16;

/// The three numbers by which a parameter is interpolated: its value at the first vertex, and its differences to the
/// other two. They are in the order of the lanes of a quad that a parameter load fills.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Coefficient {
    P0,
    P10,
    P20,
}

impl Coefficient {
    /// By their codes in `v_interp_mov_f32`.
    pub const CODED: [Self; 3] = [Self::P10, Self::P20, Self::P0];

    pub fn code(self) -> u8 {
        (self as u8 + 2) % 3
    }
}

impl Target {
    /// Whether a parameter load can itself wait for the sources of memory instructions.
    pub fn has_source_wait(&self) -> bool {
        self.generation == Generation::Gfx12
    }

    /// The export that says only that a wave of pixels has ended.
    pub fn null_export(&self) -> Inst {
        let is_older = self.graphics.is_some_and(|it| !it.attribute_ring);
        let target = if is_older { ExportTarget::Null } else { ExportTarget::Color(0) };
        let mut inst = Inst::new(Opcode::EXP, [], [Operand::Null; 4]).with_offset(target.code());
        inst.modifiers.export = ExportModifiers { done: true, valid: is_older, compressed: false };
        inst
    }
}

impl Inst {
    pub fn export_target(&self) -> Option<ExportTarget> {
        (self.opcode == Opcode::EXP).then(|| ExportTarget::coded(self.modifiers.offset)).flatten()
    }

    /// The source that holds a channel of an export.
    pub(super) fn exported(&self, channel: usize) -> Operand {
        self.sources[channel >> u8::from(self.modifiers.export.compressed)]
    }

    pub(super) fn judge_graphics(&self, target: &Target) -> Verdict {
        let it = &self.modifiers;
        let most_wait = match self.opcode {
            Opcode::LDS_PARAM_LOAD if target.has_source_wait() => NO_VECTOR_WAIT | NO_SOURCE_WAIT,
            Opcode::LDS_PARAM_LOAD => NO_VECTOR_WAIT,
            Opcode::V_INTERP_P10_F32 | Opcode::V_INTERP_P2_F32 => NO_EXPORT_WAIT,
            _ => 0,
        };
        require(it.wait <= most_wait, "cannot take that wait")?;
        if self.opcode != Opcode::EXP {
            return require(it.export == ExportModifiers::default(), "is no export");
        }
        // RDNA3.5 has no stages here, but the instruction as RDNA3 has it.
        let graphics = target.graphics.unwrap_or(&Graphics::GFX11);
        require(self.export_target().is_some_and(|it| it.exists_on(graphics)), "has a target that does not exist")?;
        require(!graphics.attribute_ring || !(it.export.valid || it.export.compressed), "cannot take vm or compr")?;
        require(!it.export.compressed || self.sources[2..] == [Operand::Null; 2], "compresses more than two sources")
    }
}
