//! Draws with the stages of a module that is not linked.

use std::array::from_fn;
use std::rc::Rc;

use super::invocations::{Invocation, Invocations, Patch, Ports, Subject};
use super::memory::Spaces;
use super::{Options, Program, Routine};
use crate::base::error::Within;
use crate::ir::{Attribute, Domain, Module, Pipeline, Port, Stage, Tessellation};
use crate::isa::Descriptors;
use crate::simulation::draw::{
    Batch, Drawing, Fragment, Levels, Patches, Point, Quad, Setup, Stages, Vertex, VertexBuffer, name_pixel,
};
use crate::simulation::launch::{Dispatch, Draw, Executed, Launch, Memory, Outcome, Progress};
use crate::{Error, Result};

/// The vertices and the triangles in a batch. Linking gives the hardware as many, so both fill their waves alike.
const BATCH: usize = 128;

struct Shaders<'p> {
    /// Each with the address of its arguments.
    programs: Vec<(Stage, Program<'p>, u64)>,
    /// The stage for which the spaces are laid out.
    entered: Option<Stage>,
    spaces: Spaces,
    /// Those that the vertex stage reads, each with its buffer and whether that goes by the instance.
    attributes: Vec<(Attribute, VertexBuffer, bool)>,
    tessellation: Option<Tessellation>,
    /// What an unspecified word is.
    unspecified: u32,
    instructions: u64,
}

pub fn run(module: &Module, launch: &Launch, draw: &Draw, options: &Options, progress: Progress) -> Result<Outcome> {
    let pipeline = Pipeline::new(module, Some(&draw.state))?;
    pipeline.check_whole()?;
    let callees = &module.functions.values().map(Routine::new).collect();
    let stages = [Stage::Vertex, Stage::TessControl, Stage::TessEvaluation, Stage::Fragment];
    let kernels = Vec::from_iter(stages.into_iter().filter_map(|stage| Some((stage, pipeline.kernel(stage)?))));
    let signatures = Vec::from_iter(kernels.iter().map(|(_, kernel)| &kernel.signature));
    let (mut dispatch, blocks) = Dispatch::of_stages(Memory::default(), &signatures, launch, 0, Descriptors::GFX11)?;
    let mut programs = Vec::new();
    for ((stage, kernel), block) in kernels.into_iter().zip(blocks) {
        let entry = Routine::new(&module.functions[kernel.function]);
        let program =
            Program { module, signature: &kernel.signature, entry, callees, prepared: None, options, progress };
        programs.push((
            stage,
            program,
            dispatch.memory.allocate_constant(format!("the {stage} stage's arguments"), block)?,
        ));
    }
    let is_read = |it: &&Attribute| {
        pipeline
            .shader(Stage::Vertex)
            .is_some_and(|vertex| vertex.inputs.iter().any(|input| input.0.location() == it.location))
    };
    let bind = |&attribute: &Attribute| {
        let buffer = VertexBuffer::new(launch, &draw.state, &dispatch, attribute.buffer)?;
        Ok((attribute, buffer, draw.state.vertex_buffers[usize::from(attribute.buffer)].per_instance))
    };
    let attributes = draw.state.attributes.iter().filter(is_read).map(bind).collect::<Result<_>>()?;
    let tessellation = pipeline.tessellation;
    let early_tests = pipeline.shader(Stage::Fragment).is_some_and(|it| it.early_tests);
    let quads = options.wave_size as usize / 4;
    let setup = Setup { vertices: BATCH, triangles: BATCH, patches: 1, quads, early_tests, tessellation };
    let drawing = Drawing::new(launch, draw, &dispatch, setup)?;
    let mut spaces = Spaces::around(dispatch, &programs[0].1, &[])?;
    spaces.invocations =
        Invocations { first_vertex: draw.first_vertex, first_instance: draw.first_instance, ..Invocations::default() };
    let unspecified = options.unspecified as u32;
    let mut shaders =
        Shaders { programs, entered: None, spaces, attributes, tessellation, unspecified, instructions: 0 };
    drawing.run(&mut shaders, progress)?;
    let executed = Executed { instructions: shaders.instructions, ..Executed::default() };
    Ok(Outcome { buffers: shaders.spaces.dispatch.into_buffers(), executed, ..Outcome::default() })
}

impl Shaders<'_> {
    /// Runs invocations as one group.
    fn run(&mut self, stage: Stage, subjects: Vec<Subject>, name: &dyn Fn(usize) -> String) -> Result<Vec<Invocation>> {
        let (_, program, arguments) = self.programs.iter().find(|it| it.0 == stage).expect("the pipeline is whole");
        if self.entered.replace(stage) != Some(stage) {
            self.spaces.enter_stage(program, *arguments);
        }
        let ids = vec![[0; 3]; subjects.len()];
        let start = |subject| {
            let is_helper = matches!(&subject, Subject::Pixel(quad, lane) if !quad.covers(*lane));
            Invocation { subject, outputs: Ports::default(), is_helper }
        };
        self.spaces.invocations.all = subjects.into_iter().map(start).collect();
        let ran = program.run_group(&mut self.spaces, [0; 3], &ids, name, &mut self.instructions);
        ran.within(format_args!("{stage} stage")).map(|()| std::mem::take(&mut self.spaces.invocations.all))
    }

    /// Runs the vertex or the evaluation stage, and gives its outputs.
    fn run_points(&mut self, points: &[Point]) -> Result<Vec<Ports>> {
        let subjects = points.iter().map(|&point| self.subject(point)).collect::<Result<_>>()?;
        let stage = if matches!(points, [Point::Domain { .. }, ..]) { Stage::TessEvaluation } else { Stage::Vertex };
        Ok(self.run(stage, subjects, &|item| points[item].to_string())?.into_iter().map(|it| it.outputs).collect())
    }

    fn subject(&self, point: Point) -> Result<Subject> {
        match point {
            Point::Vertex { index, instance } => {
                let index = index.wrapping_add(self.spaces.invocations.first_vertex);
                let instance = instance.wrapping_add(self.spaces.invocations.first_instance);
                let mut attributes = Ports::default();
                for &(Attribute { location, offset, format, .. }, buffer, per_instance) in &self.attributes {
                    let place =
                        buffer.place(if per_instance { instance } else { index }, offset, format.0.bytes() as u32);
                    let bytes = place.map(|at| self.spaces.dispatch.memory.load(at, format.0.bytes())).transpose();
                    let stored = format.0.decode(bytes.map_err(Error::internal)?.unwrap_or_default());
                    let words = format.0.select(stored, format.0.selectors()).into_iter().zip(0..);
                    words.for_each(|(word, component)| attributes.set(Port::at(location).plus(component), word));
                }
                Ok(Subject::Vertex { index, instance, attributes })
            }
            Point::Domain { patch, at, .. } => {
                let [u, v] = at.coordinates();
                let is_triangle = self.tessellation.is_some_and(|it| it.domain == Domain::Triangles);
                Ok(Subject::DomainPoint {
                    patch: patch as usize,
                    coordinates: [u, v, if is_triangle { 1.0 - u - v } else { 0.0 }],
                })
            }
        }
    }

    fn floats<const N: usize>(&self, ports: &Ports, first: Port) -> [f32; N] {
        from_fn(|index| f32::from_bits(ports.get(first.plus(index as u16)).unwrap_or(self.unspecified)))
    }
}

impl Stages for Shaders<'_> {
    fn memory(&mut self) -> &mut Memory {
        &mut self.spaces.dispatch.memory
    }

    fn shade_patches(&mut self, patches: &Patches) -> Result<Vec<Levels>> {
        let Tessellation { incoming, points, .. } = self.tessellation.expect("there are patches");
        let vertices = self.run_points(&patches.points)?;
        self.spaces.invocations.patches.clear();
        let mut levels = Vec::new();
        for (patch, (incoming, id)) in vertices.chunks(incoming as usize).zip(patches.ids.clone()).enumerate() {
            let outgoing = vec![Ports::default(); points as usize];
            self.spaces.invocations.patches.push(Patch {
                id,
                incoming: incoming.into(),
                outgoing,
                whole: Ports::default(),
            });
            let subjects = (0..points).map(|number| Subject::ControlPoint { patch, number }).collect();
            self.run(Stage::TessControl, subjects, &|item| format!("control point {item} of patch {id}"))?;
            let whole = &self.spaces.invocations.patches[patch].whole;
            levels.push(Levels {
                outer: self.floats(whole, Port::OUTER_LEVELS),
                inner: self.floats(whole, Port::INNER_LEVELS),
            });
        }
        Ok(levels)
    }

    fn shade_vertices(&mut self, batch: &Batch) -> Result<(Vec<Vertex>, Vec<[usize; 3]>)> {
        let outputs = self.run_points(&batch.points)?;
        let vertex = |ports: &Ports| {
            let distances =
                |first: Port| (0..8).filter_map(|index| ports.get(first.plus(index))).map(f32::from_bits).collect();
            Vertex {
                position: self.floats(ports, Port::POSITION),
                clip_distances: distances(Port::CLIP_DISTANCE),
                cull_distances: distances(Port::CULL_DISTANCE),
                words: (0..Port::DEPTH.0).map(|port| ports.get(Port(port)).unwrap_or(self.unspecified)).collect(),
            }
        };
        Ok((outputs.iter().map(vertex).collect(), batch.triangles.clone()))
    }

    fn shade_quads(&mut self, quads: &[Quad]) -> Result<Vec<Option<Fragment>>> {
        let subjects = quads
            .iter()
            .cloned()
            .map(Rc::new)
            .flat_map(|quad| from_fn::<_, 4, _>(|lane| Subject::Pixel(quad.clone(), lane)));
        let fragment = |Invocation { outputs, is_helper, .. }| {
            let color = |location: usize| {
                let words = [0, 1, 2, 3].map(|channel| outputs.get(Port::at(location as u16).plus(channel)));
                (
                    words.map(Option::unwrap_or_default),
                    words.iter().rfold(0, |bits, word| bits << 1 | u8::from(word.is_some())),
                )
            };
            (!is_helper)
                .then(|| Fragment { colors: from_fn(color), depth: outputs.get(Port::DEPTH).map(f32::from_bits) })
        };
        Ok(self
            .run(Stage::Fragment, subjects.collect(), &|lane| name_pixel(quads, lane))?
            .into_iter()
            .map(fragment)
            .collect())
    }
}
