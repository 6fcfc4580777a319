//! Links the stages of a pipeline, and turns them into the hardware's. See `docs/graphics.md`.
//!
//! Each stage is inlined and has its early passes here, so that the others see what it really reads and writes.

mod attributes;
mod colors;
mod helpers;
mod hull;
mod interpolation;
mod patches;
mod spine;
mod user_data;
mod varyings;
mod vertex;

use self::varyings::Varyings;
use super::CallGraph;
use super::analysis::Cfg;
use super::body::{Action, Body, Edge, Effect, Exit, Values, Variable};
use super::control::{anchors, inline, simplify_cfg};
use super::egraph::Index;
use super::ssa::{self, Reads};
use crate::Result;
use crate::base::error::{Within, refuse};
use crate::base::passes::PassManager;
use crate::ir::{
    self, Block, Export, Function, GlobalData, HardwareStage, Input, Kernel, Kind, Linked, Module, Pipeline, Port,
    Registers, Signature, Space, Stage, StageInput, StageOp, Supplied, Value, Width,
};
use crate::isa::{ExportTarget, Graphics, Target};
use bumpalo::Bump;
use std::borrow::Cow;
use std::collections::BTreeMap;

/// Marks the one block in which invocations end that were not killed, until its real exports are known.
const END: StageOp = StageOp::Export(Export { target: ExportTarget::Null, words: 0, compressed: false, done: true });

/// Gives a module whose kernels are the hardware's stages. Without a state, it takes the default one.
pub fn link<'a>(
    module: &Module<'a>,
    state: Option<&ir::State>,
    arena: &'a Bump,
    target: &Target,
    rules: &Index,
    manager: &mut PassManager,
) -> Result<Module<'a>> {
    let Some(graphics) = target.graphics else { refuse!("stages that draw are not supported on {}", target.name) };
    let pipeline = Pipeline::new(module, state)?;
    let mut source = Cow::Borrowed(module);
    let shared = pipeline
        .kernel(Stage::TessControl)
        .map(|_| source.to_mut().globals.push(GlobalData::uninitialised("patches", Space::Local, 4, 16)));
    let signatures = user_data::signatures(&pipeline, target, graphics)?;
    let linked = Module {
        globals: source.globals.clone(),
        files: module.files.clone(),
        assembly: module.assembly.clone(),
        line_table: module.line_table,
        ..Module::default()
    };
    let mut linker = Linker {
        source: &source,
        pipeline: &pipeline,
        target,
        graphics,
        rules,
        arena,
        linked,
        registers: Registers::default(),
    };

    let last = linker.open(pipeline.last_geometric(), &signatures.last, 0, manager, |_| ())?;
    let mut last = last.map(|mut body| (take_outputs(&mut body), body));
    let mut varyings = Varyings::new(last.as_ref().map(|(outputs, body)| (outputs, body)));
    let pixel = linker.open(Stage::Fragment, &signatures.pixel, 0, manager, |body| varyings.fold_constants(body))?;
    let pixel = pixel.map(|body| linker.pixel(body, &mut varyings)).transpose()?;
    varyings.describe(&mut linker.registers, pixel.is_some());
    if let Some((outputs, body)) = &mut last {
        linker.export_vertex(body, outputs, &varyings)?;
    }
    let mut last = last.map(|(_, body)| body);
    let ring = linker.hull(&signatures, shared, last.as_ref(), manager)?;
    if let Some(mut body) = last.take() {
        let vgprs = linker.enter_vertex(&mut body, ring.as_ref());
        let system_sgprs = 2 * u16::from(ring.is_some() && !graphics.primitive_shaders);
        linker.add(&mut body, |start| (start.vgprs, start.system_sgprs) = (vgprs, system_sgprs));
    }
    if let Some((mut body, start)) = pixel {
        linker.add(&mut body, |it| *it = start);
    }
    let state = pipeline.state.clone();
    Ok(Module { linked: Some(Linked { state, registers: linker.registers }), ..linker.linked })
}

struct Linker<'l, 'a> {
    source: &'l Module<'l>,
    pipeline: &'l Pipeline<'l>,
    target: &'l Target,
    graphics: &'static Graphics,
    rules: &'l Index<'l>,
    arena: &'a Bump,
    linked: Module<'a>,
    registers: Registers,
}

impl<'l, 'a> Linker<'l, 'a> {
    /// A stage's body, if the pipeline has it. Its arguments lie in the signature from `first_argument` on. `change`
    /// comes before the early passes.
    fn open(
        &self,
        stage: Stage,
        signature: &'l Signature,
        first_argument: u32,
        manager: &mut PassManager,
        change: impl FnOnce(&mut Body),
    ) -> Result<Option<Body<'l>>> {
        let Some(kernel) = self.pipeline.kernel(stage) else { return Ok(None) };
        let mut calls = CallGraph::new(self.source, kernel, true);
        if calls.has.calls || calls.has.allocas {
            refuse!(
                "the {stage} stage has recursion or a stack, or is too large to inline, which only a compute kernel may"
            );
        }
        calls.first_argument = first_argument;
        let mut body = Body::new(self.source, signature, self.target, self.rules);
        inline::inline(&mut body, &calls);
        gather_outputs(&mut body);
        change(&mut body);
        manager.kernel = stage.into();
        super::prepare::simplified(body, manager).map(Some).within(format_args!("the {stage} stage"))
    }

    fn close(&self, body: &mut Body) -> Function<'a> {
        simplify_cfg::simplify(body);
        anchors::reveal(body);
        super::export::export(body, &Cfg::new(body), self.arena).0
    }

    fn add(&mut self, body: &mut Body, complete: impl FnOnce(&mut ir::Start)) {
        let function = self.close(body);
        let function = self.linked.functions.push(function);
        self.add_kernel(body.signature, function, &[function], complete);
    }

    /// `functions` are all that it runs.
    fn add_kernel(
        &mut self,
        signature: &Signature,
        function: ir::FunctionId,
        functions: &[ir::FunctionId],
        complete: impl FnOnce(&mut ir::Start),
    ) {
        let mut signature = signature.clone();
        let mut start = signature.start.take().expect("it is the hardware's stage");
        complete(&mut start);
        let functions = functions.iter().map(|&id| &self.linked.functions[id]);
        start.user_data = user_data::choose(&signature, start.stage, functions, self.target);
        self.linked.kernels.push(Kernel { function, signature: Signature { start: Some(start), ..signature } });
    }

    fn pixel(&mut self, mut body: Body<'l>, varyings: &mut Varyings) -> Result<(Body<'l>, ir::Start)> {
        let kills = self.drop_unseen_outputs(&mut body);
        let writes = body.effects().any(helpers::is_seen_outside);
        varyings.share(&mut body);
        varyings.pack(&body)?;
        let interpolates = varyings.count() > 0;
        let whole_quads = body.effects().any(helpers::needs_quad) || interpolates && self.graphics.attribute_ring;
        helpers::lower(&mut body, whole_quads);
        interpolation::place_planes(&mut body, varyings, self.graphics.attribute_ring);
        self.export_colors(&mut body);
        self.set_depth_order(kills, writes);
        let vgprs = interpolation::enter(&mut body, &mut self.registers);
        let start = ir::Start {
            stage: HardwareStage::Pixel,
            user_data: Vec::new(),
            system_sgprs: 1,
            vgprs,
            whole_quads,
            interpolates,
        };
        Ok((body, start))
    }
}

/// Leaves one block that returns without a kill. It has the outputs, and then [`END`].
fn gather_outputs(body: &mut Body) {
    let end = body.new_block(Exit::Return(Values::new()));
    let mut variables: BTreeMap<Port, Variable> = BTreeMap::new();
    for (_, data) in body.blocks.iter_mut().filter(|(block, _)| *block != end) {
        for effect in &mut data.effects {
            if let Some(StageOp::Output(port)) = effect.stage_op() {
                effect.action = Action::Set(*variables.entry(port).or_insert_with(|| body.variables.push(Width::B32)));
            }
        }
        if data.effects.iter().any(|effect| effect.stage_op() == Some(StageOp::Kill)) {
            data.exit = Exit::Return(Values::new());
        } else if matches!(data.exit, Exit::Return(_)) {
            data.exit = Exit::Jump(Edge::bare(end));
        }
    }
    for (port, variable) in variables {
        let value = body.get(end, variable);
        body.stage(end, StageOp::Output(port), &[value]);
    }
    body.stage(end, END, &[]);
    if !body.graph().reaches(end) {
        body.blocks[end] = Default::default();
    }
    ssa::construct(body, Reads::MayComeFirst);
    body.apply_replacements();
}

/// None if no invocation ends but by a kill.
fn end_of(body: &Body) -> Option<Block> {
    body.blocks.keys().find(|&block| body.blocks[block].effects.iter().any(|effect| effect.stage_op() == Some(END)))
}

type Outputs = BTreeMap<Port, Value>;

/// Their values stay valid for as long as the body is not simplified.
fn take_outputs(body: &mut Body) -> Outputs {
    let mut outputs = Outputs::new();
    for data in body.blocks.values_mut() {
        data.effects.retain(|effect| {
            let Some(StageOp::Output(port)) = effect.stage_op() else { return true };
            outputs.insert(port, effect.operands[0]);
            false
        });
    }
    outputs
}

/// Removes the mark, and gives its block.
fn take_end(body: &mut Body) -> Option<Block> {
    let end = end_of(body)?;
    let mark = body.blocks[end].effects.extract_if(.., |effect| effect.stage_op() == Some(END)).last()?;
    body.line = mark.line;
    Some(end)
}

impl Body<'_> {
    fn word(&mut self, bits: u32) -> Value {
        self.constant(Width::B32, bits.into())
    }

    fn input(&mut self, input: Input) -> Value {
        self.make(Kind::Input(input), &[], input.width())
    }

    fn bits(&mut self, word: Value, first: u32, count: u32) -> Value {
        let shifted = self.op_with(ir::OpName::Lshr, word, first.into());
        self.op_with(ir::OpName::And, shifted, (1 << count) - 1)
    }

    /// The words of an argument that the signature has.
    fn supplied(&mut self, wanted: Supplied) -> Values {
        let argument = self.signature.arguments.iter().find(|it| it.kind == ir::ArgumentKind::Supplied(wanted));
        let first = argument.expect("the signature has all that its stage may need").offset;
        (first..first + wanted.bytes())
            .step_by(4)
            .map(|offset| self.make(Kind::Argument(offset), &[], Width::B32))
            .collect()
    }

    /// Appends an operation to a block, and gives its results.
    fn stage(&mut self, block: Block, op: StageOp, operands: &[Value]) -> Values {
        let results: Values = op.signature().1.into_iter().map(|width| self.pin(width)).collect();
        self.append(block, Kind::Stage(op), operands, &results);
        results
    }

    fn get(&mut self, block: Block, variable: Variable) -> Value {
        let value = self.pin(self.variables[variable]);
        self.blocks[block].effects.push(Effect::new(Action::Get(variable), &[], &[value], self.line));
        value
    }

    /// The inputs of the draw that it uses.
    fn stage_inputs(&self) -> Vec<(StageInput, Value)> {
        let input =
            |value| if let Some(Kind::Input(Input::Stage(it))) = self.kind(value) { Some((it, value)) } else { None };
        self.live_nodes().into_iter().filter_map(input).collect()
    }
}
