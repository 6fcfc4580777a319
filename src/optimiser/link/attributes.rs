//! The inputs of the vertex stage: its ids, and the attributes that it fetches.

use crate::ir::{
    Access, Block, Dimension, ImageAction, ImageOp, Kind, OpName, Space, StageInput, State, Supplied, Value, Width,
};
use crate::isa::{FormatCodes, TexelFormat};
use crate::optimiser::body::{Body, Effect, Values};
use std::collections::BTreeMap;

/// `ids` are the vertex's and the instance's, as the hardware gives them.
pub fn fetch(body: &mut Body, state: &State, ids: [Value; 2]) {
    let firsts = [Supplied::FirstVertex, Supplied::FirstInstance].map(|it| body.supplied(it)[0]);
    let indices = [0, 1].map(|at| body.op(OpName::Iadd, &[ids[at], firsts[at]]));
    // By buffer and offset: the words that need no conversion, and the channels of the other attributes.
    let mut words: BTreeMap<(u8, u32), Values> = BTreeMap::new();
    let mut texels: BTreeMap<(u8, u32, u16), Vec<(usize, Value)>> = BTreeMap::new();
    for (input, value) in body.stage_inputs() {
        let new = match input {
            StageInput::VertexIndex => indices[0],
            StageInput::InstanceIndex => indices[1],
            StageInput::FirstVertex => firsts[0],
            StageInput::FirstInstance => firsts[1],
            StageInput::Port(port) if let Some(attribute) = state.attribute(port.location()) => {
                let (format, channel) = (attribute.format.0, port.component());
                match format.widths.get(usize::from(channel)) {
                    None => body.word(if channel == 3 { format.one() } else { 0 }),
                    Some(32) => {
                        words
                            .entry((attribute.buffer, attribute.offset + 4 * u32::from(channel)))
                            .or_default()
                            .push(value);
                        continue;
                    }
                    Some(_) => {
                        let key = (attribute.buffer, attribute.offset, attribute.location);
                        texels.entry(key).or_default().push((channel.into(), value));
                        continue;
                    }
                }
            }
            _ => continue,
        };
        body.replace(value, new);
    }
    let mut loads = Vec::new();
    let mut load = |body: &mut Body, (buffer, offset): (u8, u32), format: &TexelFormat, wanted: &[(usize, Value)]| {
        let count = wanted.iter().map(|it| it.0 + 1).max().unwrap_or(1);
        let results: Values = (0..count).map(|_| body.pin(Width::B32)).collect();
        wanted.iter().for_each(|&(channel, value)| body.replace(value, results[channel]));
        let layout = state.vertex_buffers[usize::from(buffer)];
        let action = ImageAction::Fetch { format: format.code(FormatCodes::Short) as u8, offset: offset as u16 };
        let fetch = Kind::Image(ImageOp::new(action, Dimension::Texels, (1 << count) - 1));
        let (kind, address) = match (layout.stride, format.widths[0]) {
            (0, 32) => (Kind::Load(Access::new(Space::Buffer, 4)), body.word(offset)),
            (0, _) => (fetch, body.word(0)),
            _ => (fetch, indices[usize::from(layout.per_instance)]),
        };
        let mut operands = body.supplied(Supplied::VertexBuffer(buffer));
        operands.push(address);
        loads.push(Effect::new(kind, &operands, &results, body.line_of(wanted[0].1)));
    };
    let raw = TexelFormat::named("rgba32ui").expect("it exists");
    let words = Vec::from_iter(words);
    for run in words.chunk_by(|(a, _), (b, _)| *b == (a.0, a.1 + 4)).flat_map(|run| run.chunks(4)) {
        let wanted = run.iter().enumerate().flat_map(|(at, (_, values))| values.iter().map(move |&value| (at, value)));
        load(body, run[0].0, raw, &Vec::from_iter(wanted));
    }
    for ((buffer, offset, location), wanted) in texels {
        load(body, (buffer, offset), state.attribute(location).expect("it was found").format.0, &wanted);
    }
    body.blocks[Block::ENTRY].effects.splice(0..0, loads);
    body.apply_replacements();
}
