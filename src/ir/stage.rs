//! The stages that draw: their interfaces, and the operations that only they have.
//!
//! A reader gives stages as Vulkan has them. Linking turns those into the hardware's, which have other operations.

use crate::base::error::{Error, Result, refuse};
use crate::ir::Width;
use crate::isa::{Coefficient, ExportTarget};
use serde::Deserialize;
use smallvec::{SmallVec, smallvec};
use std::fmt;
use std::ops::Range;
use std::str::FromStr;
use strum::{Display, EnumString, IntoStaticStr};

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, EnumString, IntoStaticStr, Display, clap::ValueEnum,
)]
#[strum(serialize_all = "kebab-case")]
pub enum Stage {
    Vertex,
    TessControl,
    TessEvaluation,
    Fragment,
}

/// One word of a stage's inputs or outputs. Four make a location, and the built-in variables have locations too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Port(pub u16);

impl Port {
    /// The locations that a shader can name, for each vertex and again for a patch.
    pub const LOCATIONS: u16 = 32;
    pub const POSITION: Self = Self::at(32);
    pub const POINT_SIZE: Self = Self::at(33);
    /// These two have eight words each.
    pub const CLIP_DISTANCE: Self = Self::at(34);
    pub const CULL_DISTANCE: Self = Self::at(36);
    pub const DEPTH: Self = Self::at(38);
    /// Those from here on belong to a patch as a whole.
    pub const PATCH: Self = Self::at(40);
    pub const OUTER_LEVELS: Self = Self::at(72);
    pub const INNER_LEVELS: Self = Self::at(73);
    pub const END: Self = Self::at(74);
    const NAMED: [(Self, &str); 8] = [
        (Self::POSITION, "position"),
        (Self::POINT_SIZE, "point_size"),
        (Self::CLIP_DISTANCE, "clip"),
        (Self::CULL_DISTANCE, "cull"),
        (Self::DEPTH, "depth"),
        (Self::PATCH, "patch"),
        (Self::OUTER_LEVELS, "outer"),
        (Self::INNER_LEVELS, "inner"),
    ];

    pub const fn at(location: u16) -> Self {
        Self(4 * location)
    }

    #[must_use]
    pub const fn plus(self, words: u16) -> Self {
        Self(self.0 + words)
    }

    pub const fn location(self) -> u16 {
        self.0 / 4
    }

    pub const fn component(self) -> u16 {
        self.0 % 4
    }

    pub fn is_built_in(self) -> bool {
        (Self::POSITION..Self::PATCH).contains(&self) || self >= Self::OUTER_LEVELS
    }

    /// As a message names it.
    pub fn describe(self) -> String {
        match self {
            _ if self.is_built_in() => format!("the built-in `{self}`"),
            Self(word) if self >= Self::PATCH => format!("the patch's {}", Self(word - Self::PATCH.0).describe()),
            _ => format!("location {}, component {}", self.location(), self.component()),
        }
    }
}

/// `LOCATION_COMPONENT`, or a built-in's name and word: `3_1`, `position_2`, `patch_5`.
impl fmt::Display for Port {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match Self::NAMED.iter().rfind(|(first, _)| first <= self) {
            Some((first, name)) => write!(f, "{name}_{}", self.0 - first.0),
            None => write!(f, "{}_{}", self.location(), self.component()),
        }
    }
}

impl FromStr for Port {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let found = (0..Self::END.0).map(Self).find(|port| port.to_string() == text);
        found.map_or_else(|| refuse!("`{text}` is no port: write it as in `3_1` or `position_2`"), Ok)
    }
}

/// How the words of a port are meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, Display)]
#[strum(serialize_all = "snake_case")]
pub enum Number {
    Float,
    Signed,
    Unsigned,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, Display)]
#[strum(serialize_all = "snake_case")]
pub enum Domain {
    Triangles,
    Quads,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, Display)]
#[strum(serialize_all = "snake_case")]
pub enum Spacing {
    Equal,
    FractionalOdd,
    FractionalEven,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, Display)]
#[strum(serialize_all = "snake_case")]
pub enum Winding {
    Clockwise,
    CounterClockwise,
}

impl Domain {
    /// How many outer and inner levels it has.
    pub const fn levels(self) -> [u16; 2] {
        if matches!(self, Self::Triangles) { [3, 1] } else { [4, 2] }
    }
}

/// Either stage of tessellation may say each of these.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TessellationModes {
    pub domain: Option<Domain>,
    pub spacing: Option<Spacing>,
    pub winding: Option<Winding>,
    /// Those that the control stage gives.
    pub points: Option<u32>,
}

pub const MOST_PATCH_POINTS: u32 = 32;

/// What a stage says of itself.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Shader {
    pub stage: Stage,
    /// The ports that it may read, and those that it declares to write, in order.
    pub inputs: Vec<(Port, Number)>,
    pub outputs: Vec<(Port, Number)>,
    /// Whether the depth test comes before a fragment is shaded.
    pub early_tests: bool,
    pub tessellation: TessellationModes,
}

impl Shader {
    pub fn new(stage: Stage) -> Self {
        Self { stage, inputs: Vec::new(), outputs: Vec::new(), early_tests: false, tessellation: Default::default() }
    }
}

/// The kinds of barycentric coordinates.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, EnumString, Display)]
#[strum(serialize_all = "snake_case")]
pub enum Weights {
    /// The weights of the second and the third vertex.
    Perspective,
    /// Those, and then 1, over the clip coordinate w. They are linear across the screen.
    Homogeneous,
    Linear,
}

/// Something that the draw tells an invocation. All are words, but for the last two.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum StageInput {
    /// These two count from the next two.
    VertexIndex,
    InstanceIndex,
    FirstVertex,
    FirstInstance,
    /// A word of a vertex's attribute, or of a fragment's input as the first vertex gave it.
    Port(Port),
    Barycentric(Weights, u8),
    FragCoord(u8),
    TessCoord(u8),
    InvocationId,
    PrimitiveId,
    PatchPoints,
    /// Once linked: a hull wave's number in its group, where only the trap handler's registers have it.
    WaveNumber,
    FrontFacing,
    /// Once linked: whether the lane's pixel is covered.
    Covered,
}

impl StageInput {
    const NAMED: [(Self, &str); 8] = [
        (Self::VertexIndex, "vertex_index"),
        (Self::InstanceIndex, "instance_index"),
        (Self::FirstVertex, "first_vertex"),
        (Self::FirstInstance, "first_instance"),
        (Self::InvocationId, "invocation_id"),
        (Self::PrimitiveId, "primitive_id"),
        (Self::PatchPoints, "patch_points"),
        (Self::FrontFacing, "front_facing"),
    ];

    pub const fn width(self) -> Width {
        if matches!(self, Self::FrontFacing | Self::Covered) { Width::B1 } else { Width::B32 }
    }

    pub fn is_uniform(self) -> bool {
        matches!(self, Self::FirstVertex | Self::FirstInstance | Self::PatchPoints | Self::WaveNumber)
    }

    /// Whether a stage that is not yet linked has it.
    pub fn suits(self, stage: Stage) -> bool {
        match self {
            Self::VertexIndex | Self::InstanceIndex | Self::FirstVertex | Self::FirstInstance => stage == Stage::Vertex,
            Self::Port(port) => stage == Stage::Fragment || stage == Stage::Vertex && !port.is_built_in(),
            Self::Barycentric(weights, axis) => {
                stage == Stage::Fragment && axis < 2 + u8::from(weights == Weights::Homogeneous)
            }
            Self::FragCoord(axis) => stage == Stage::Fragment && axis < 4,
            Self::FrontFacing => stage == Stage::Fragment,
            Self::TessCoord(axis) => stage == Stage::TessEvaluation && axis < 3,
            Self::InvocationId => stage == Stage::TessControl,
            Self::PrimitiveId | Self::PatchPoints => matches!(stage, Stage::TessControl | Stage::TessEvaluation),
            Self::WaveNumber | Self::Covered => false,
        }
    }

    /// The inverse of `Display`, for those that a reader can give.
    pub fn named(text: &str) -> Option<Self> {
        let axis = |name: &str| AXES.iter().position(|&axis| axis == name).map(|axis| axis as u8);
        Some(match text.split('.').collect::<SmallVec<[_; 3]>>()[..] {
            ["input", port] => Self::Port(port.parse().ok()?),
            ["barycentric", weights, name] => Self::Barycentric(weights.parse().ok()?, axis(name)?),
            ["frag_coord", name] => Self::FragCoord(axis(name)?),
            ["tess_coord", name] => Self::TessCoord(axis(name)?),
            _ => Self::NAMED.iter().find(|row| row.1 == text)?.0,
        })
    }
}

const AXES: [&str; 4] = ["x", "y", "z", "w"];

impl fmt::Display for StageInput {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = |axis: u8| AXES[usize::from(axis) % 4];
        match *self {
            Self::Port(port) => write!(f, "input.{port}"),
            Self::Barycentric(weights, axis) => write!(f, "barycentric.{weights}.{}", name(axis)),
            Self::FragCoord(axis) => write!(f, "frag_coord.{}", name(axis)),
            Self::TessCoord(axis) => write!(f, "tess_coord.{}", name(axis)),
            Self::WaveNumber => f.write_str("wave_number"),
            Self::Covered => f.write_str("covered"),
            _ => f.write_str(Self::NAMED.iter().find(|row| row.0 == *self).map_or("", |row| row.1)),
        }
    }
}

/// An access to the ports of a patch. Its address is a control point's number, which a port of the whole patch ignores,
/// and a count of bytes from `port` on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PatchAccess {
    /// Whether they are what the vertex stage gave, and not what the control stage does.
    pub incoming: bool,
    pub port: Port,
    /// How many ports from there it may reach, and how many words it moves: one to four.
    pub extent: u16,
    pub words: u8,
}

impl PatchAccess {
    pub fn ports(self) -> Range<u16> {
        self.port.0..self.port.0 + self.extent
    }
}

/// An export, or the store that takes the place of one to a parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Export {
    pub target: ExportTarget,
    /// A bit for each word that it has as an operand. The others do not matter.
    pub words: u8,
    /// Whether each word holds two channels.
    pub compressed: bool,
    pub done: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum StageOp {
    /// A fragment's input at two barycentric coordinates. It alone is pure.
    Interpolate(Port),
    /// The difference of a float across the quad: along y or else along x, in the lane's own row or column if `fine`.
    Derivative {
        along_y: bool,
        fine: bool,
    },
    /// Gives a port its value. The outputs are the last thing that a stage does, all in one block.
    Output(Port),
    /// Ends the invocation, whose fragment is dropped. `unreachable` follows it.
    Kill,
    /// Drops the fragment and makes the invocation a helper, which writes only its own private memory.
    Demote,
    IsHelper,
    LoadPatch(PatchAccess),
    StorePatch(PatchAccess),

    /// The rest come from linking. The three coefficients of a word among the parameters, for `interp_p10` and
    /// `interp_p2` alone.
    Plane(u8),
    /// One of them, as a plain value.
    Coefficient(u8, Coefficient),
    /// Whether a boolean is true in any active lane of the quad.
    AnyInQuad,
    Export(Export),
    /// Its operands are the attribute ring's descriptor, the wave's offset there, and then the words.
    StoreParameter(Export),
    /// Enables as many lanes as its uniform operand's low seven bits say.
    EnableLanes,
}

type Widths = SmallVec<[Width; 8]>;

impl StageOp {
    /// The widths of its operands, and of its results.
    pub fn signature(self) -> (Widths, Widths) {
        let words = |count: usize| smallvec![Width::B32; count];
        match self {
            Self::Interpolate(_) => (words(2), words(1)),
            Self::Derivative { .. } => (words(1), words(1)),
            Self::Output(_) | Self::EnableLanes => (words(1), words(0)),
            Self::Kill | Self::Demote => (words(0), words(0)),
            Self::IsHelper => (words(0), smallvec![Width::B1]),
            Self::LoadPatch(access) => (words(2), words(access.words.into())),
            Self::StorePatch(access) => (words(2 + usize::from(access.words)), words(0)),
            Self::Plane(_) => (words(0), words(3)),
            Self::Coefficient(..) => (words(0), words(1)),
            Self::AnyInQuad => (smallvec![Width::B1], smallvec![Width::B1]),
            Self::Export(export) => (words(export.words.count_ones() as usize), words(0)),
            Self::StoreParameter(export) => (words(5 + export.words.count_ones() as usize), words(0)),
        }
    }

    /// How many of its first operands must be uniform.
    pub fn scalar_operands(self) -> usize {
        match self {
            Self::StoreParameter(_) => 5,
            Self::EnableLanes => 1,
            _ => 0,
        }
    }

    /// Whether a stage that is not yet linked can have it. A compute kernel can take derivatives too.
    pub fn suits(self, stage: Stage) -> bool {
        let fits = |it: PatchAccess| (1..=4).contains(&it.words) && it.port.0.saturating_add(it.extent) <= Port::END.0;
        match self {
            Self::Interpolate(_) | Self::Derivative { .. } | Self::Kill | Self::Demote | Self::IsHelper => {
                stage == Stage::Fragment
            }
            Self::Output(port) if stage == Stage::Fragment => port.location() < 8 || port == Port::DEPTH,
            Self::Output(port) => stage != Stage::TessControl && port < Port::DEPTH,
            Self::LoadPatch(it) => {
                fits(it) && (stage == Stage::TessControl || stage == Stage::TessEvaluation && !it.incoming)
            }
            Self::StorePatch(it) => fits(it) && stage == Stage::TessControl && !it.incoming,
            _ => false,
        }
    }
}

impl fmt::Display for StageOp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let attribute = |word: u8| format!("attr{}.{}", word / 4, AXES[usize::from(word % 4)]);
        let export = |Export { target, words, compressed, done }| {
            let words: String = AXES.iter().zip(0..).filter(|(_, bit)| words >> bit & 1 != 0).map(|it| *it.0).collect();
            format!(
                "{target}.{words}{}{}",
                if compressed { ".compressed" } else { "" },
                if done { ".done" } else { "" }
            )
        };
        match *self {
            Self::Interpolate(port) => write!(f, "interpolate.{port}"),
            Self::Derivative { along_y, fine } => {
                write!(f, "derivative.{}.{}", AXES[usize::from(along_y)], if fine { "fine" } else { "coarse" })
            }
            Self::Output(port) => write!(f, "output.{port}"),
            Self::Kill => f.write_str("kill"),
            Self::Demote => f.write_str("demote"),
            Self::IsHelper => f.write_str("is_helper"),
            Self::LoadPatch(PatchAccess { incoming, port, extent, words }) => {
                write!(f, "{}.{port}.{extent}.{words}", if incoming { "load_incoming" } else { "load_patch" })
            }
            Self::StorePatch(PatchAccess { port, extent, words, .. }) => {
                write!(f, "store_patch.{port}.{extent}.{words}")
            }
            Self::Plane(word) => write!(f, "plane.{}", attribute(word)),
            Self::Coefficient(word, which) => write!(f, "coefficient.{}.{which}", attribute(word)),
            Self::AnyInQuad => f.write_str("any_in_quad"),
            Self::Export(it) => write!(f, "export.{}", export(it)),
            Self::StoreParameter(it) => write!(f, "store_parameter.{}", export(it)),
            Self::EnableLanes => f.write_str("enable_lanes"),
        }
    }
}

impl StageOp {
    /// The inverse of `Display`, for those that a reader can give.
    pub fn named(text: &str) -> Result<Option<Self>> {
        Ok(Some(match text.split('.').collect::<SmallVec<[_; 4]>>()[..] {
            ["interpolate", port] => Self::Interpolate(port.parse()?),
            ["derivative", axis @ ("x" | "y"), how @ ("fine" | "coarse")] => {
                Self::Derivative { along_y: axis == "y", fine: how == "fine" }
            }
            ["output", port] => Self::Output(port.parse()?),
            ["kill"] => Self::Kill,
            ["demote"] => Self::Demote,
            ["is_helper"] => Self::IsHelper,
            [name @ ("load_incoming" | "load_patch" | "store_patch"), port, extent, words] => {
                let (Ok(extent), Ok(words @ 1..=4)) = (extent.parse(), words.parse()) else {
                    refuse!("write it as in `{name}.0_0.4.2`: a port, how many it may reach, and 1 to 4 words")
                };
                let access = PatchAccess { incoming: name == "load_incoming", port: port.parse()?, extent, words };
                if name == "store_patch" { Self::StorePatch(access) } else { Self::LoadPatch(access) }
            }
            ["derivative", ..] => refuse!("write it as in `derivative.x.fine` or `derivative.y.coarse`"),
            _ => return Ok(None),
        }))
    }
}

/// A comparison of depths, in the order of the hardware's codes: a bit each for less, equal and greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Compare {
    Never,
    Less,
    Equal,
    LessOrEqual,
    Greater,
    NotEqual,
    GreaterOrEqual,
    Always,
}

impl Compare {
    /// Whether the comparison with that code holds. Only `not_equal` and `always` do of a NaN.
    pub fn holds(code: u32, new: f32, stored: f32) -> bool {
        match new.partial_cmp(&stored) {
            Some(order) => code >> (order as i32 + 1) & 1 != 0,
            None => code & 0b101 == 0b101,
        }
    }
}
