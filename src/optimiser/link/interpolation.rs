//! The inputs of the fragment stage: its parameters, and what the hardware puts in VGPRs.

use super::end_of;
use super::spine::{leading_to, spine};
use super::varyings::{Varyings, read_by};
use crate::ir::{Block, Input, Kind, OpName, PIXEL_INPUTS, Registers, StageInput, StageOp, Value, Weights, Width};
use crate::isa::Coefficient;
use crate::optimiser::analysis::{Cfg, Schedule};
use crate::optimiser::body::{Body, Effect, Values};
use crate::optimiser::control::simplify_cfg;
use std::collections::BTreeMap;

/// The blocks of the spine that run before any lane can have left its quad.
fn with_whole_quads(body: &Body, cfg: &Cfg, mut spine: Vec<Block>) -> Vec<Block> {
    let surviving = leading_to(cfg, end_of(body));
    let by_quads = |block: Block| {
        let data = &body.blocks[block];
        let decides =
            |it: &Effect| it.stage_op() == Some(StageOp::AnyInQuad) && data.exit.condition() == Some(it.results[0]);
        spine.binary_search(&block).is_ok() && data.effects.iter().any(decides)
    };
    let loses_lanes = |block: Block| cfg.graph.successors[block].iter().any(|&next| !surviving.contains(next));
    let first = body.blocks.keys().find(|&block| surviving.contains(block) && loses_lanes(block) && !by_quads(block));
    spine.retain(|&block| first.is_none_or(|first| block <= first));
    spine
}

/// Reads each parameter on the spine, so that a derivative under a branch finds it in every lane. With `in_quads` the
/// coefficients lie in a quad's lanes, which must all be enabled.
pub fn place_planes(body: &mut Body, varyings: &Varyings, in_quads: bool) {
    let cfg = Cfg::new(body);
    let schedule = Schedule::new(body, &cfg);
    let spine = spine(body, &cfg);
    let spine = if in_quads { with_whole_quads(body, &cfg, spine) } else { spine };
    let mut windows = BTreeMap::new();
    // For each read of a parameter, the last place that will do, and the values that need it.
    let mut reads: BTreeMap<(u8, bool), ((Block, usize), Values)> = BTreeMap::new();
    for &value in &schedule.nodes {
        let Some(read) = read_by(body, value) else { continue };
        let home = schedule.home[value];
        let block = spine[spine.partition_point(|&it| cfg.dominators.dominates(it, home)) - 1];
        let index = match block == home {
            true => windows.entry(block).or_insert_with(|| schedule.windows(body, block))[&value].end,
            false => body.blocks[block].effects.len(),
        };
        let is_given =
            |&it: &Value| matches!(body.kind(it), Some(Kind::Input(Input::Stage(StageInput::Barycentric(..)))));
        let is_plane = !read.0 && body.operands(value).iter().all(is_given);
        let (place, values) = reads.entry((varyings.words[&read], is_plane)).or_insert(((block, index), Values::new()));
        *place = (block, index).min(*place);
        values.push(value);
    }
    let mut added: Vec<((Block, usize), Effect)> = Vec::new();
    for ((word, is_plane), (place, values)) in reads {
        body.line = body.line_of(values[0]);
        let coefficients = [(); 3].map(|()| body.pin(Width::B32));
        let mut add =
            |op, results: &[Value]| added.push((place, Effect::new(Kind::Stage(op), &[], results, body.line)));
        if is_plane {
            add(StageOp::Plane(word), &coefficients);
        } else {
            let all = [Coefficient::P0, Coefficient::P10, Coefficient::P20];
            all.into_iter().for_each(|it| add(StageOp::Coefficient(word, it), &[coefficients[it as usize]]));
        }
        let [p0, p10, p20] = coefficients;
        let [first, second] = if is_plane { [OpName::InterpP10, OpName::InterpP2] } else { [OpName::Fma; 2] };
        for value in values {
            let new = match *body.operands(value) {
                [i, j] => {
                    let partial = body.op(first, &[p10, i, p0]);
                    body.op(second, &[p20, j, partial])
                }
                _ => p0,
            };
            body.replace(value, new);
        }
    }
    added.sort_by_key(|(place, _)| *place);
    for ((block, index), effect) in added.into_iter().rev() {
        body.blocks[block].effects.insert(index, effect);
    }
    body.apply_replacements();
}

/// The field that enables an input, and the input's place among its VGPRs.
fn field_of(input: StageInput) -> Option<(&'static str, u8)> {
    Some(match input {
        StageInput::Barycentric(Weights::Perspective, axis) => ("persp_center_ena", axis),
        StageInput::Barycentric(Weights::Homogeneous, axis) => ("persp_pull_model_ena", axis),
        StageInput::Barycentric(Weights::Linear, axis) => ("linear_center_ena", axis),
        StageInput::FragCoord(axis) => {
            (["pos_x_float_ena", "pos_y_float_ena", "pos_z_float_ena", "pos_w_float_ena"][usize::from(axis)], 0)
        }
        StageInput::FrontFacing => ("front_face_ena", 0),
        _ => return None,
    })
}

/// Enables the inputs that the stage reads, and gives the count of their VGPRs.
pub fn enter(body: &mut Body, registers: &mut Registers) -> u16 {
    simplify_cfg::simplify(body);
    let inputs = body.stage_inputs();
    let mut wanted = Vec::from_iter(inputs.iter().filter_map(|&(input, _)| Some(field_of(input)?.0)));
    // The hardware hangs without barycentric coordinates, and has w only with those in perspective.
    let has = |start| wanted.iter().any(|field| field.starts_with(start));
    if !has("persp") && (has("pos_w") || !has("linear")) {
        wanted.push("persp_center_ena");
    }
    let mut first = 0;
    for (field, count) in PIXEL_INPUTS.into_iter().filter(|(field, _)| wanted.contains(field)) {
        ["ena", "addr"]
            .into_iter()
            .for_each(|register| registers.set(format!("spi_ps_input_{register}.{field}"), true));
        for &(input, value) in &inputs {
            let Some((_, at)) = field_of(input).filter(|it| it.0 == field) else { continue };
            body.line = body.line_of(value);
            let [given, zero] = [body.input(Input::Parameter(first + at)), body.word(0)];
            let new = match input {
                StageInput::FragCoord(3) => body.op(OpName::HwRcp, &[given]),
                StageInput::FrontFacing => body.op(OpName::Flt, &[zero, given]),
                _ => given,
            };
            body.replace(value, new);
        }
        first += count;
    }
    registers.set("spi_ps_in_control.ps_w32_en", body.target.wave_size == 32);
    body.apply_replacements();
    first.into()
}
