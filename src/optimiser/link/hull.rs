//! The hull stage: the vertex and the control stage in one program, which share their ports through local memory.

use super::patches::{Layout, Place, access_of, reached};
use super::user_data::{HULL_LANES, Signatures};
use super::{Linker, attributes, take_end, take_outputs, vertex};
use crate::Result;
use crate::base::error::refuse;
use crate::base::passes::PassManager;
use crate::ir::{
    Access, Block, Builder, Domain, Fence, Function, FunctionId, Global, Input, Kind, OpName, PATCH_RING_BYTES,
    PatchAccess, Port, Scope, Space, Spacing, Stage, StageInput, StageOp, Supplied, Terminator, Tessellation, Value,
    Width, Winding,
};
use crate::isa::merged;
use crate::optimiser::body::{Body, Edge, Effect, Exit, Values};
use crate::optimiser::control::simplify_cfg;

/// What one group may have. With more, the tessellator waits longer for its first patch.
const MOST_PATCHES: u32 = 40;
const MOST_LOCAL_BYTES: u32 = 32 << 10;
/// The VGPRs of the control stage: the patch's id, and its number in the group below the invocation's.
const PATCH_ID: u8 = 0;
const NUMBERS: u8 = 1;

/// A barrier that orders local memory.
const BARRIER: [Kind; 3] = {
    let fence = Fence { scope: Scope::Group, acquire: false, release: false, local: true, global: false };
    [Kind::Fence(Fence { release: true, ..fence }), Kind::Barrier, Kind::Fence(Fence { acquire: true, ..fence })]
};

/// The locations that a body's loads from a patch reach.
fn loaded<'b>(body: &'b Body, incoming: bool) -> impl Iterator<Item = u16> + 'b {
    let loads = body
        .effects()
        .filter(move |it| matches!(it.stage_op(), Some(StageOp::LoadPatch(it)) if it.incoming == incoming));
    loads.flat_map(|load| reached(body, load))
}

impl<'l> Linker<'l, '_> {
    /// Adds the hull stage, if the pipeline has one, and gives the layout of the ring, if it tessellates.
    pub(super) fn hull(
        &mut self,
        signatures: &'l Signatures,
        shared: Option<Global>,
        evaluation: Option<&Body>,
        manager: &mut PassManager,
    ) -> Result<Option<Layout>> {
        let Some(tessellation) = self.pipeline.tessellation else { return Ok(None) };
        let read = evaluation.map(|body| Vec::from_iter(loaded(body, false)));
        let control = self.open(Stage::TessControl, &signatures.hull, signatures.control_arguments, manager, |_| ())?;
        let (Some(mut control), Some(shared)) = (control, shared) else {
            return Ok(Some(Layout::new(tessellation.points, read.unwrap_or_default(), &[])));
        };
        let stores = control.effects().filter(|it| matches!(it.stage_op(), Some(StageOp::StorePatch(_))));
        let writes = Vec::from_iter(stores.map(|store| reached(&control, store)));
        let ring = Layout::new(
            tessellation.points,
            read.unwrap_or_else(|| writes.iter().cloned().flatten().collect()),
            &writes,
        );
        let levels = [Port::OUTER_LEVELS, Port::INNER_LEVELS].map(Port::location);
        let own = Layout::new(tessellation.points, loaded(&control, false).chain(levels), &writes);
        let incoming = Layout::new(tessellation.incoming, loaded(&control, true), &[]);
        let local_bytes = incoming.bytes() + own.bytes();
        let limits = [
            HULL_LANES / tessellation.incoming.max(tessellation.points),
            (MOST_LOCAL_BYTES / local_bytes).max(1),
            PATCH_RING_BYTES / ring.bytes().max(1),
        ];
        let patches = limits.into_iter().fold(MOST_PATCHES, u32::min);
        self.linked.globals[shared].size = patches * local_bytes;

        let mut functions = Vec::new();
        let mut last_vgpr = self.graphics.hull_vertex_ids[0] + 1;
        if let Some(mut body) = self.open(Stage::Vertex, &signatures.hull, 0, manager, |_| ())? {
            self.merge_vertex(&mut body, shared, &incoming, tessellation);
            last_vgpr = last_vgpr.max(vertex::last_parameter(&body));
            let function = self.close(&mut body);
            functions.push(self.linked.functions.push(function));
        }
        let start = control.make(Kind::GlobalAddress(shared), &[], Width::B32);
        let patch = control.input(Input::Parameter(NUMBERS));
        let behind = control.offset(start, (patches * incoming.bytes()).into());
        let in_ring = control.input(Input::ScalarParameter(merged::HULL_PATCH_OFFSET));
        let places = [
            incoming.in_local_memory(&mut control, start, patch),
            own.in_local_memory(&mut control, behind, patch),
            ring.in_ring(&mut control, in_ring, patch),
        ];
        store_levels(&mut control, tessellation.domain)?;
        lower_control(&mut control, &places, tessellation);
        let function = self.close(&mut control);
        functions.push(self.linked.functions.push(function));
        let whole = self.merge(&functions);
        self.add_kernel(&signatures.hull, whole, &functions, |start| start.vgprs = u16::from(last_vgpr) + 1);
        self.describe_hull(tessellation, patches, last_vgpr);
        Ok(Some(ring))
    }

    fn merge_vertex(&self, body: &mut Body, shared: Global, incoming: &Layout, tessellation: Tessellation) {
        let graphics = self.graphics;
        let counts = body.input(Input::ScalarParameter(merged::WAVE_INFO));
        let control_lanes = body.bits(counts, 8, 8);
        let is_shifted = body.op_with(OpName::Ieq, control_lanes, 0);
        let given = |body: &mut Body, vgpr: u8| {
            let [early, usual] = [vgpr - 2, vgpr].map(|it| body.input(Input::Parameter(it)));
            if graphics.shifts_hull_inputs { body.select(is_shifted, early, usual) } else { usual }
        };
        let index = if graphics.attribute_ring {
            let [wave, lane] = [Input::Stage(StageInput::WaveNumber), Input::Lane].map(|it| body.input(it));
            let first = body.scale(wave, self.target.wave_size.into());
            body.op(OpName::Iadd, &[first, lane])
        } else {
            given(body, graphics.hull_vertex_ids[0] + 1)
        };
        let outputs = take_outputs(body);
        if let Some(end) = take_end(body) {
            // The patches lie one after another, so all vertices are as the points of one.
            let all = Layout::new(HULL_LANES.max(tessellation.incoming), incoming.locations.iter().copied(), &[]);
            let [start, zero] = [body.make(Kind::GlobalAddress(shared), &[], Width::B32), body.word(0)];
            let place = all.in_local_memory(body, start, zero);
            for (port, value) in outputs {
                let store = StageOp::StorePatch(PatchAccess { incoming: true, port, extent: 1, words: 1 });
                let store = place.lower(body, &Effect::new(Kind::Stage(store), &[index, zero, value], &[], body.line));
                body.blocks[end].effects.extend(store);
            }
        }
        let ids = graphics.hull_vertex_ids.map(|vgpr| given(body, vgpr));
        attributes::fetch(body, &self.pipeline.state, ids);
        simplify_cfg::simplify(body);
    }

    /// Runs the control stage, after the vertex stage if there are two functions. Each has its own count of lanes.
    fn merge(&mut self, functions: &[FunctionId]) -> FunctionId {
        let mut whole = Function::new("hull");
        let mut b = Builder::new(self.arena, &mut whole, Block::ENTRY);
        let [counts, lane] = [Input::ScalarParameter(merged::WAVE_INFO), Input::Lane].map(|it| b.input(it));
        for (&function, &first) in functions.iter().zip(&[0, 8][2 - functions.len()..]) {
            let shifted = b.op_with(OpName::Lshr, counts, first);
            let count = b.op_with(OpName::And, shifted, 0xff);
            let is_enabled = b.op(OpName::Ult, &[lane, count]);
            let [run, after] = [(); 2].map(|()| b.new_block(&[]).0);
            b.terminate(Terminator::Branch(is_enabled, [b.edge(run, &[]), b.edge(after, &[])]));
            b.block = run;
            b.inst(Kind::Call(function), &[], &[]);
            b.jump(after, &[]);
            b.block = after;
            BARRIER.into_iter().filter(|_| first == 0).for_each(|kind| _ = b.inst(kind, &[], &[]));
        }
        b.terminate(Terminator::Return(&[]));
        self.linked.functions.push(whole)
    }

    fn describe_hull(&mut self, tessellation: Tessellation, patches: u32, last_vgpr: u8) {
        let Tessellation { domain, spacing, winding, incoming, points } = tessellation;
        let partitioning = match spacing {
            Spacing::Equal => 0,
            Spacing::FractionalOdd => 2,
            Spacing::FractionalEven => 3,
        };
        for (path, value) in [
            ("vgt_shader_stages_en.ls_stage_en", 1),
            ("vgt_ls_hs_config.num_patches", patches),
            ("vgt_ls_hs_config.hs_num_input_cp", incoming),
            ("vgt_ls_hs_config.hs_num_output_cp", points),
            ("vgt_tf_param.type", if domain == Domain::Triangles { 1 } else { 2 }),
            ("vgt_tf_param.partitioning", partitioning),
            ("vgt_tf_param.topology", if winding == Winding::Clockwise { 2 } else { 3 }),
            ("ls_vgpr_comp_cnt", (last_vgpr - self.graphics.hull_vertex_ids[0]).into()),
        ] {
            self.registers.set(path, value);
        }
        self.registers.set("vgt_shader_stages_en.hs_stage_en", true);
        self.registers.set("vgt_shader_stages_en.hs_w32_en", self.target.wave_size == 32);
    }
}

/// Once all invocations have ended, the first copies the levels to the factor ring.
fn store_levels(body: &mut Body, domain: Domain) -> Result<()> {
    let Some(end) = take_end(body) else { refuse!("the tess-control stage never ends") };
    body.append(end, Kind::Barrier, &[], &[]);
    let [copy, done] = [(); 2].map(|()| body.new_block(Exit::Return(Values::new())));
    let invocation = body.input(Input::Stage(StageInput::InvocationId));
    let is_first = body.op_with(OpName::Ieq, invocation, 0);
    body.blocks[end].exit = Exit::Branch(is_first, [copy, done].map(Edge::bare));
    let zero = body.word(0);
    let mut levels = Vec::new();
    for (port, count) in [Port::OUTER_LEVELS, Port::INNER_LEVELS].into_iter().zip(domain.levels()) {
        let access = PatchAccess { incoming: false, port, extent: count, words: count as u8 };
        levels.extend(body.stage(copy, StageOp::LoadPatch(access), &[zero, zero]));
    }
    let [start, numbers] =
        [Input::ScalarParameter(merged::FACTOR_OFFSET), Input::Parameter(NUMBERS)].map(|it| body.input(it));
    let patch = body.bits(numbers, 0, 8);
    let before = body.scale(patch, 4 * levels.len() as u64);
    let address = body.op(OpName::Iadd, &[start, before]);
    let access = Access { volatile: true, ..Access::new(Space::Buffer, 4) };
    for (words, offset) in levels.chunks(4).zip([0, 16]) {
        let operands = [&body.supplied(Supplied::FactorRing)[..], &[body.offset(address, offset)], words].concat();
        body.append(copy, Kind::Store(access), &operands, &[]);
    }
    Ok(())
}

fn lower_control(body: &mut Body, [incoming, own, ring]: &[Place; 3], tessellation: Tessellation) {
    body.expand_effects(|body, _, effect, out| match access_of(&effect) {
        Some(access) if access.incoming => out.extend(incoming.lower(body, &effect)),
        Some(_) if effect.results.is_empty() => {
            out.extend([own, ring].into_iter().filter_map(|it| it.lower(body, &effect)))
        }
        Some(_) => out.extend(own.lower(body, &effect)),
        None if effect.action == Kind::Barrier.into() => {
            out.extend(BARRIER.map(|kind| Effect::new(kind, &[], &[], effect.line)))
        }
        None => out.push(effect),
    });
    for (input, value) in body.stage_inputs() {
        let new: Value = match input {
            StageInput::InvocationId => {
                let numbers = body.input(Input::Parameter(NUMBERS));
                body.bits(numbers, 8, 5)
            }
            StageInput::PrimitiveId => body.input(Input::Parameter(PATCH_ID)),
            _ => body.word(tessellation.incoming),
        };
        body.replace(value, new);
    }
    body.apply_replacements();
}
