//! The state of a pipeline, as its JSON file has it, and how the stages of a module fit together.

use crate::base::error::{Error, Result, Within, refuse};
use crate::ir::{
    Compare, Domain, Kernel, MOST_PATCH_POINTS, Module, Number, Port, Shader, Spacing, Stage, TessellationModes,
    Winding,
};
use crate::isa::{Numeric, TexelFormat};
use serde::{Deserialize, Serialize};

const MOST_VERTEX_BUFFERS: usize = 32;
const MOST_STRIDE: u32 = 2048;
const MOST_OFFSET: u32 = 2047;
pub const MOST_COLORS: usize = 8;

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields, expecting = "the state of a pipeline")]
pub struct State {
    pub topology: Topology,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub patch_points: Option<u32>,
    pub vertex_buffers: Vec<VertexBuffer>,
    pub attributes: Vec<Attribute>,
    /// By the location of the fragment stage's output.
    pub colors: Vec<Format>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub depth: Option<DepthTest>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Topology {
    #[default]
    TriangleList,
    TriangleStrip,
    PatchList,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(deny_unknown_fields, expecting = "a vertex buffer")]
pub struct VertexBuffer {
    pub stride: u32,
    #[serde(default)]
    pub per_instance: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(deny_unknown_fields, expecting = "an attribute")]
pub struct Attribute {
    pub location: u16,
    pub buffer: u8,
    #[serde(default)]
    pub offset: u32,
    pub format: Format,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(deny_unknown_fields, expecting = "a depth test")]
pub struct DepthTest {
    pub compare: Compare,
    pub write: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(try_from = "String", into = "String")]
pub struct Format(pub &'static TexelFormat);

impl TryFrom<String> for Format {
    type Error = Error;

    fn try_from(name: String) -> Result<Self> {
        TexelFormat::named(&name).map(Self)
    }
}

impl From<Format> for String {
    fn from(Format(format): Format) -> Self {
        format.name.into()
    }
}

impl Format {
    /// What a shader gets from it, or gives to it.
    pub fn number(self) -> Number {
        match self.0.numeric {
            Numeric::Uint => Number::Unsigned,
            Numeric::Sint => Number::Signed,
            Numeric::Unorm | Numeric::Snorm | Numeric::Real => Number::Float,
        }
    }

    /// With so many channels of 32 bits.
    fn wide(number: Number, channels: u16) -> Self {
        let suffix = ["f", "i", "ui"][number as usize];
        Self(TexelFormat::named(&format!("{}32{suffix}", &"rgba"[..channels.into()])).expect("all twelve exist"))
    }
}

impl State {
    pub fn check(&self) -> Result<()> {
        match (self.topology, self.patch_points) {
            (Topology::PatchList, Some(1..=MOST_PATCH_POINTS))
            | (Topology::TriangleList | Topology::TriangleStrip, None) => {}
            _ => refuse!("`patch_points` goes with the topology `patch_list`, and is from 1 to {MOST_PATCH_POINTS}"),
        }
        if self.vertex_buffers.len() > MOST_VERTEX_BUFFERS || self.colors.len() > MOST_COLORS {
            refuse!("a pipeline may have at most {MOST_VERTEX_BUFFERS} vertex buffers and {MOST_COLORS} colours");
        }
        if let Some(Format(format)) = self.colors.iter().find(|it| it.0.bytes() == 12) {
            refuse!("the hardware cannot draw to the format {}", format.name);
        }
        if let Some(at) = self.vertex_buffers.iter().position(|it| it.stride > MOST_STRIDE || it.stride % 4 != 0) {
            refuse!("vertex buffer {at}: a stride is a multiple of 4, up to {MOST_STRIDE}");
        }
        for (index, Attribute { location, buffer, offset, .. }) in self.attributes.iter().enumerate() {
            let problem = match () {
                _ if *location >= Port::LOCATIONS => format!("its location must be below {}", Port::LOCATIONS),
                _ if usize::from(*buffer) >= self.vertex_buffers.len() => format!("there is no vertex buffer {buffer}"),
                _ if *offset > MOST_OFFSET || offset % 4 != 0 => {
                    format!("an offset is a multiple of 4, up to {MOST_OFFSET}")
                }
                _ if self.attributes[..index].iter().any(|it| it.location == *location) => {
                    format!("an earlier one has the location {location}")
                }
                _ => continue,
            };
            refuse!("attribute {index}: {problem}");
        }
        Ok(())
    }

    pub fn attribute(&self, location: u16) -> Option<&Attribute> {
        self.attributes.iter().find(|attribute| attribute.location == location)
    }

    /// How many bytes of each element of a vertex buffer its attributes reach.
    pub fn reach(&self, buffer: u8) -> u32 {
        let own = self.attributes.iter().filter(|attribute| attribute.buffer == buffer);
        own.map(|attribute| attribute.offset + attribute.format.0.bytes() as u32).max().unwrap_or(0)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tessellation {
    pub domain: Domain,
    pub spacing: Spacing,
    pub winding: Winding,
    /// The control points that the control stage takes, and those that it gives.
    pub incoming: u32,
    pub points: u32,
}

/// The stages of a module, with a state that fits them.
pub struct Pipeline<'m> {
    stages: [Option<&'m Kernel>; 4],
    pub state: State,
    pub tessellation: Option<Tessellation>,
}

impl Module<'_> {
    /// Whether its kernels are stages that have yet to be linked.
    pub fn has_shaders(&self) -> bool {
        self.kernels.iter().any(|kernel| kernel.signature.shader.is_some())
    }
}

impl<'m> Pipeline<'m> {
    /// Without a state, it takes the default one. It refuses stages that do not fit the state, or one another.
    pub fn new(module: &'m Module, state: Option<&State>) -> Result<Self> {
        let mut stages: [Option<&Kernel>; 4] = [None; 4];
        for kernel in &module.kernels {
            let name = kernel.signature.name.escape_debug();
            let Some(Shader { stage, .. }) = kernel.signature.shader else {
                refuse!("{name} is a compute kernel beside stages that draw: choose with --entry")
            };
            if let Some(other) = stages[stage as usize].replace(kernel) {
                refuse!(
                    "{} and {name} are both {stage} stages: choose with --entry",
                    other.signature.name.escape_debug()
                );
            }
        }
        let mut pipeline = Self { stages, state: State::default(), tessellation: None };
        pipeline.state = state.cloned().unwrap_or_else(|| pipeline.default_state());
        pipeline.tessellation = pipeline.find_tessellation()?;
        pipeline.check_interfaces().within("the stages do not fit together").map(|()| pipeline)
    }

    pub fn kernel(&self, stage: Stage) -> Option<&'m Kernel> {
        self.stages[stage as usize]
    }

    pub fn shader(&self, stage: Stage) -> Option<&'m Shader> {
        self.kernel(stage)?.signature.shader.as_ref()
    }

    /// The stage whose vertices the rasteriser takes.
    pub fn last_geometric(&self) -> Stage {
        if self.tessellation.is_some() { Stage::TessEvaluation } else { Stage::Vertex }
    }

    /// Whether it has all that a draw needs.
    pub fn check_whole(&self) -> Result<()> {
        let tessellating =
            [Stage::TessControl, Stage::TessEvaluation].into_iter().filter(|_| self.tessellation.is_some());
        let missing =
            [Stage::Vertex, Stage::Fragment].into_iter().chain(tessellating).find(|&it| self.kernel(it).is_none());
        missing.map_or(Ok(()), |stage| refuse!("a draw needs a {stage} stage"))
    }

    fn default_state(&self) -> State {
        let mut state = State::default();
        let locations = |ports: &'m [(Port, Number)]| ports.chunk_by(|a, b| a.0.location() == b.0.location());
        let mut stride = 0;
        for words in self.shader(Stage::Vertex).into_iter().flat_map(|it| locations(&it.inputs)) {
            let (last, number) = words[words.len() - 1];
            let format = Format::wide(number, last.component() + 1);
            state.attributes.push(Attribute { location: last.location(), buffer: 0, offset: stride, format });
            stride += format.0.bytes() as u32;
        }
        state.vertex_buffers.extend((stride > 0).then_some(VertexBuffer { stride, per_instance: false }));
        let bytes = Format(TexelFormat::named("rgba8").expect("it exists"));
        for &(port, number) in self.shader(Stage::Fragment).iter().flat_map(|it| &it.outputs) {
            if port == Port::DEPTH {
                state.depth = Some(DepthTest { compare: Compare::LessOrEqual, write: true });
            } else if usize::from(port.location()) < MOST_COLORS {
                state.colors.resize(port.location().into(), bytes);
                state.colors.push(if number == Number::Float { bytes } else { Format::wide(number, 4) });
            }
        }
        let mut modes =
            [Stage::TessControl, Stage::TessEvaluation].into_iter().filter_map(|it| self.shader(it)).peekable();
        if modes.peek().is_some() {
            state.topology = Topology::PatchList;
            state.patch_points = Some(modes.find_map(|it| it.tessellation.points).unwrap_or(3));
        }
        state
    }

    fn find_tessellation(&self) -> Result<Option<Tessellation>> {
        fn agreed<T: PartialEq + std::fmt::Display>(what: &str, both: [Option<T>; 2]) -> Result<Option<T>> {
            match both {
                [Some(one), Some(other)] if one != other => {
                    refuse!("the stages of tessellation disagree about {what}: {one} and {other}")
                }
                [one, other] => Ok(one.or(other)),
            }
        }
        let shaders = [Stage::TessControl, Stage::TessEvaluation].map(|stage| self.shader(stage));
        let count = shaders.iter().flatten().count();
        let incoming = match (self.state.patch_points, count) {
            (None, 0) => return Ok(None),
            (Some(incoming), 1..) => incoming,
            _ => refuse!("the topology `patch_list` and the stages of tessellation need each other"),
        };
        if count == 1 && self.stages.iter().flatten().count() > 1 {
            refuse!("tessellation needs both a tess-control and a tess-evaluation stage");
        }
        let modes: [TessellationModes; 2] = shaders.map(|it| it.map(|it| it.tessellation).unwrap_or_default());
        let domain = agreed("the domain", modes.map(|it| it.domain))?;
        let points = agreed("the control points", modes.map(|it| it.points))?;
        if count == 2 && (domain.is_none() || points.is_none()) {
            refuse!("the stages of tessellation must state their domain and their count of control points");
        }
        Ok(Some(Tessellation {
            domain: domain.unwrap_or(Domain::Triangles),
            spacing: agreed("the spacing", modes.map(|it| it.spacing))?.unwrap_or(Spacing::Equal),
            winding: agreed("the winding", modes.map(|it| it.winding))?.unwrap_or(Winding::CounterClockwise),
            incoming,
            points: points.unwrap_or(incoming),
        }))
    }

    fn check_interfaces(&self) -> Result<()> {
        let is_float = |number| number == Number::Float;
        for &(port, number) in self.shader(Stage::Vertex).iter().flat_map(|it| &it.inputs) {
            let place = format_args!("the vertex stage reads location {}", port.location());
            match self.state.attribute(port.location()).map(|it| it.format) {
                None => refuse!("{place}, for which the pipeline has no attribute"),
                Some(format) if is_float(format.number()) != is_float(number) => {
                    refuse!("{place} as {number} numbers, and its attribute has the format {}", format.0.name)
                }
                Some(_) => {}
            }
        }
        let shaders: Vec<&Shader> =
            self.stages.iter().flatten().filter_map(|it| it.signature.shader.as_ref()).collect();
        for pair in shaders.windows(2) {
            let (earlier, later) = (pair[0].stage, pair[1].stage);
            for &(port, number) in pair[1].inputs.iter().filter(|(port, _)| !port.is_built_in()) {
                let place = format_args!("the {later} stage reads {}", port.describe());
                match pair[0].outputs.iter().find(|it| it.0 == port) {
                    // An array may be longer than the one that is given. Linking sees whether the rest is read.
                    None if later == Stage::Fragment && pair[1].inputs.iter().any(|it| it.0.plus(4) == port) => {}
                    None => refuse!("{place}, which the {earlier} stage does not have"),
                    Some(&(_, given)) if is_float(given) != is_float(number) => {
                        refuse!("{place} as a {number} number, and the {earlier} stage gives a {given} one")
                    }
                    Some(_) => {}
                }
            }
        }
        for &(port, number) in self.shader(Stage::Fragment).iter().flat_map(|it| &it.outputs) {
            let format = self.state.colors.get(usize::from(port.location()));
            if let Some(format) = format.filter(|format| is_float(format.number()) != is_float(number)) {
                let (location, name) = (port.location(), format.0.name);
                refuse!("the fragment stage gives {number} numbers at location {location}, whose format is {name}");
            }
        }
        Ok(())
    }
}
