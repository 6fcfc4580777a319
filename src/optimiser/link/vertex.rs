//! The last stage before the rasteriser: what it starts with, and how it hands on positions and parameters.

use super::patches::Layout;
use super::user_data::PRIMITIVE_LANES;
use super::varyings::Varyings;
use super::{Linker, Outputs, attributes, take_end};
use crate::Result;
use crate::base::error::refuse;
use crate::ir::{Block, Domain, Export, Input, OpName, Port, StageInput, StageOp, Supplied, Value};
use crate::isa::{ExportTarget, merged};
use crate::optimiser::body::{Body, Values};
use crate::optimiser::control::simplify_cfg;

type Vector = [Option<Value>; 4];

const MOST_DISTANCES: usize = 8;
/// The code of `spi_shader_pos_format` for four channels.
const WHOLE_POSITION: u32 = 4;
/// Stores to the attribute ring fill whole cache lines if their lanes are a multiple of this.
const LANES_OF_A_LINE: u32 = 8;

/// In the last word of a buffer's descriptor: the index is the lane's number, which spares computing one.
const ADDS_LANE: u64 = 1 << 23;

/// An export of the words that are there, with those.
pub fn export(target: ExportTarget, vector: Vector, done: bool) -> (Export, Values) {
    let words = vector.iter().zip(0..).map(|(word, bit)| u8::from(word.is_some()) << bit).sum();
    (Export { target, words, compressed: false, done }, vector.into_iter().flatten().collect())
}

impl Linker<'_, '_> {
    pub(super) fn export_vertex(&mut self, body: &mut Body, outputs: &Outputs, varyings: &Varyings) -> Result<()> {
        let Some(end) = take_end(body) else { refuse!("the {} stage never ends", self.pipeline.last_geometric()) };
        let positions = self.positions(body, outputs)?;
        let mut parameters: Vec<Vector> = vec![[None; 4]; varyings.count().into()];
        for (&(_, port), &word) in &varyings.words {
            parameters[usize::from(word / 4)][usize::from(word % 4)] = varyings.values.get(&port).copied();
        }
        let parameters =
            parameters.into_iter().zip(0..).map(|(it, index)| export(ExportTarget::Parameter(index), it, false));
        let parameters: Vec<_> = parameters.filter(|(export, _)| export.words != 0).collect();
        let is_stored = self.graphics.attribute_ring && !parameters.is_empty();
        if is_stored && self.graphics.ring_hazard {
            self.store_parameters(body, end, &parameters);
            let counts = body.input(Input::ScalarParameter(merged::WAVE_INFO));
            body.stage(end, StageOp::EnableLanes, &[counts]);
        }
        for (&vector, index) in positions.iter().zip(0..) {
            let (export, words) =
                export(ExportTarget::Position(index), vector, usize::from(index) + 1 == positions.len());
            body.stage(end, StageOp::Export(export), &words);
            self.registers.set(format!("spi_shader_pos_format.{index}"), WHOLE_POSITION);
        }
        if !is_stored {
            parameters.iter().for_each(|(export, words)| _ = body.stage(end, StageOp::Export(*export), words));
        } else if !self.graphics.ring_hazard {
            self.store_parameters(body, end, &parameters);
        }
        simplify_cfg::simplify(body);
        Ok(())
    }

    /// The position, and the distances after it.
    fn positions(&mut self, body: &mut Body, outputs: &Outputs) -> Result<Vec<Vector>> {
        let nothing = body.word(0);
        let mut vectors =
            vec![[0, 1, 2, 3].map(|axis| Some(outputs.get(&Port::POSITION.plus(axis)).map_or(nothing, |&it| it)))];
        let distances = Vec::from_iter(outputs.range(Port::CLIP_DISTANCE..Port::DEPTH));
        if distances.len() > MOST_DISTANCES {
            refuse!("a stage may have at most {MOST_DISTANCES} clip and cull distances");
        }
        for (index, (port, _)) in distances.iter().enumerate() {
            let kind = if **port < Port::CULL_DISTANCE { "clip" } else { "cull" };
            self.registers.set(format!("pa_cl_vs_out_cntl.{kind}_dist_ena_{index}"), true);
            self.registers.set(format!("pa_cl_vs_out_cntl.vs_out_cc_dist{}_vec_ena", index / 4), true);
        }
        vectors.extend(distances.chunks(4).map(|it| std::array::from_fn(|at| it.get(at).map(|it| *it.1))));
        Ok(vectors)
    }

    fn store_parameters(&self, body: &mut Body, end: Block, parameters: &[(Export, Values)]) {
        let [counts, start] =
            [merged::WAVE_INFO, merged::ATTRIBUTE_OFFSET].map(|it| body.input(Input::ScalarParameter(it)));
        let lanes = body.round_up(counts, LANES_OF_A_LINE);
        body.stage(end, StageOp::EnableLanes, &[lanes]);
        let wave = body.bits(counts, 24, 4);
        let stride = 16 * (self.registers.get("spi_vs_out_config.vs_export_count") + 1);
        let within = body.scale(wave, (self.target.wave_size * stride).into());
        let start = body.bits(start, 0, 15);
        let start = body.scale(start, 512);
        let mut place = body.supplied(Supplied::AttributeRing);
        place[3] = body.op_with(OpName::Or, place[3], ADDS_LANE);
        place.push(body.op(OpName::Iadd, &[start, within]));
        for (export, words) in parameters {
            body.stage(end, StageOp::StoreParameter(*export), &[&place[..], words].concat());
        }
    }

    /// Gives the count of VGPRs that the hardware must fill. The evaluation stage comes with the layout of its ring.
    pub(super) fn enter_vertex(&mut self, body: &mut Body, ring: Option<&Layout>) -> u16 {
        let graphics = self.graphics;
        let [first, instance] = graphics.vertex_ids;
        match ring {
            Some(ring) => self.enter_evaluation(body, ring),
            None => {
                let ids = [first, instance].map(|it| body.input(Input::Parameter(it)));
                attributes::fetch(body, &self.pipeline.state, ids);
            }
        }
        let last = last_parameter(body).max(first);
        let registers = &mut self.registers;
        let mut enable = |field, value: u32| registers.set(format!("vgt_shader_stages_en.{field}"), value);
        if graphics.primitive_shaders {
            enable("es_stage_en", if ring.is_some() { 1 } else { 2 });
            for (field, is_set) in [("en", true), ("passthru_en", true), ("passthru_no_msg", !graphics.allocates)] {
                registers.set(format!("vgt_shader_stages_en.primgen_{field}"), is_set);
            }
            registers.set("vgt_shader_stages_en.gs_w32_en", self.target.wave_size == 32);
            registers.set("vgt_gs_onchip_cntl.es_verts_per_subgroup", PRIMITIVE_LANES);
            registers.set("vgt_gs_onchip_cntl.gs_prims_per_subgroup", PRIMITIVE_LANES);
        } else {
            enable("vs_stage_en", ring.is_some().into());
        }
        registers.set(
            if graphics.primitive_shaders { "es_vgpr_comp_cnt" } else { "vs_vgpr_comp_cnt" },
            u32::from(last - first),
        );
        u16::from(last) + 1
    }

    fn enter_evaluation(&self, body: &mut Body, ring: &Layout) {
        let tessellation = self.pipeline.tessellation.expect("it has a ring");
        let [u, v, patch, id] = [0, 1, 2, 3].map(|at| body.input(Input::Parameter(self.graphics.vertex_ids[0] + at)));
        for (input, value) in body.stage_inputs() {
            let new = match input {
                StageInput::TessCoord(0) => u,
                StageInput::TessCoord(1) => v,
                StageInput::TessCoord(_) if tessellation.domain == Domain::Triangles => {
                    let one = body.word(1f32.to_bits());
                    [u, v].into_iter().fold(one, |rest, it| {
                        let negated = body.op(OpName::Fneg, &[it]);
                        body.op(OpName::Fadd, &[rest, negated])
                    })
                }
                StageInput::PrimitiveId => id,
                StageInput::PatchPoints => body.word(tessellation.points),
                _ => body.word(0),
            };
            body.replace(value, new);
        }
        let start =
            body.input(Input::ScalarParameter(if self.graphics.primitive_shaders { merged::PATCH_OFFSET } else { 1 }));
        let place = ring.in_ring(body, start, patch);
        body.expand_effects(|body, _, effect, out| out.push(place.lower(body, &effect).unwrap_or(effect)));
        body.apply_replacements();
    }
}

/// The last VGPR from the hardware that a body reads.
pub fn last_parameter(body: &Body) -> u8 {
    let index = |value| if let Some(crate::ir::Kind::Input(Input::Parameter(it))) = body.kind(value) { it } else { 0 };
    body.live_nodes().into_iter().map(index).max().unwrap_or(0)
}
