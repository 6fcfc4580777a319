//! What only a fragment shader has: inputs, derivatives and outputs, with a vertex stage and a draw to feed it.
//!
//! No triangle is clipped, so each pixel of each triangle is shaded once, and can own some bytes.

use serde_json::json;

use super::code::*;
use super::effects::Memory;
use super::frame::{IMAGE_AT, Recursion, items, random_bytes};
use crate::ir::Width::*;
use crate::ir::{IMAGE_WORDS, Port, SAMPLER_WORDS};

/// Those of the area that is drawn to, whose last row and column may be left out.
const SIDE: u32 = 8;
const MOST_TRIANGLES: u32 = 3;
pub const INVOCATIONS: u32 = SIDE * SIDE * MOST_TRIANGLES;

/// The varyings: floats that are interpolated, and then flat words, of which the first is the triangle's number.
const SMOOTH: u16 = 8;
const FLAT: u16 = 4;

/// A colour attachment's format, and its channels.
const COLORS: [(&str, u16); 5] = [("rgba32ui", 4), ("rgba32ui", 4), ("rgba32f", 4), ("rg32ui", 2), ("r32ui", 1)];

/// How a stage declares that it `reads` or `writes` them. The vertex stage's attributes have the same types.
fn declaration(verb: &str) -> String {
    format!("{verb} float.{} {SMOOTH} {verb} unsigned.{} {FLAT}", Port(0), Port(SMOOTH))
}

fn flat(code: &Code, index: u32) -> Value {
    varying(code, format_args!("input.{}", Port(SMOOTH + index as u16)), WORD)
}

fn varying(code: &Code, name: impl std::fmt::Display, ty: Type) -> Value {
    Value { uniform: false, ..code.emit(name, ty, &[]) }
}

fn coordinate(code: &Code, axis: &str) -> Value {
    code.emit("ftou.32.32", WORD, &[varying(code, format_args!("frag_coord.{axis}"), float(B32))])
}

/// A number below [`INVOCATIONS`] that no other fragment has.
pub fn invocation(code: &Code) -> Value {
    let triangle = flat(code, 0);
    ["y", "x"]
        .into_iter()
        .fold(triangle, |sum, axis| code.op("iadd", code.op("imul", sum, SIDE), coordinate(code, axis)))
}

/// A word that is the same throughout a quad, which must be whole.
pub fn quad_word(code: &Code) -> Value {
    code.guarded(|| match code.below(4) {
        0 => flat(code, code.below(FLAT.into())),
        1 => across_quad(code),
        _ => {
            let [x, y] = ["x", "y"].map(|axis| code.op("lshr", coordinate(code, axis), 1));
            code.op("iadd", code.op("imul", x, 1 + 2 * code.below(4)), code.op("xor", y, code.below(8)))
        }
    })
}

/// Some word of one lane of the quad.
fn across_quad(code: &Code) -> Value {
    let first = code.op("and", varying(code, "lane", WORD), !3u32);
    code.emit("shuffle", WORD, &[code.pick(WORD), code.op("or", first, code.below(4))])
}

/// A kernel that flushes denormals keeps no floats but small integers.
fn kept(code: &Code, value: Value) -> Value {
    if code.flushes { code.bits(value) } else { value }
}

fn interpolated(code: &Code) -> Value {
    let weights = code.one_of(&["perspective", "perspective", "linear"]);
    let is_moved = code.chance(0.1);
    let weights = ["x", "y"].map(|axis| {
        let given = varying(code, format_args!("barycentric.{weights}.{axis}"), float(B32));
        if is_moved { code.op("fadd", given, given.ty.number(0.125)) } else { given }
    });
    code.emit(format_args!("interpolate.{}", Port(code.below(SMOOTH.into()) as u16)), float(B32), &weights)
}

pub fn input(code: &Code) -> Value {
    match code.below(10) {
        0 => varying(code, "front_facing", BOOL),
        1 | 2 => varying(code, "is_helper", BOOL),
        3 => kept(code, varying(code, format_args!("frag_coord.{}", code.one_of(&["x", "y", "z", "w"])), float(B32))),
        4 | 5 => flat(code, code.below(FLAT.into())),
        _ => kept(code, interpolated(code)),
    }
}

/// A float from 0 to below `end`, which any word may decide.
fn fraction(code: &Code, word: Value, end: f64) -> Value {
    code.guarded(|| {
        let whole = code.emit("utof.32.32", float(B32), &[code.op("and", word, 0xff)]);
        code.op("fmul", whole, whole.ty.number(end / 256.0))
    })
}

/// What needs the whole quad: a derivative, a sample at an implicit level, or another lane's word.
pub fn derivative(code: &Code) -> Vec<Value> {
    let any = |end| if code.chance(0.3) { interpolated(code) } else { fraction(code, code.pick(WORD), end) };
    match code.below(8) {
        0 => {
            let other = code.guarded(|| code.op("xor", varying(code, "lane", WORD), 1 + code.below(3)));
            vec![code.emit("shuffle", WORD, &[code.pick(WORD), other])]
        }
        1..=3 => {
            let words = (0..(IMAGE_WORDS + SAMPLER_WORDS) as u32).map(|word| code.argument(WORD, IMAGE_AT + 4 * word));
            let mut operands: Vec<_> = code.guarded(|| words.collect());
            let has_bias = code.chance(0.3);
            operands.extend(has_bias.then(|| fraction(code, code.pick(WORD), 2.0)));
            let end = code.one_of(&[0.25, 1.0, 1.0, 4.0]);
            operands.extend([any(end), any(end)]);
            let channels = code.one_of(&["r", "g", "ra", "rgb"]);
            let results = Vec::from_iter(channels.chars().map(|_| code.fresh(float(B32), false)));
            let lod = if has_bias { "bias" } else { "implicit" };
            code.inst(format!("{} = image.sample.2d.{channels}.{lod} {}", list(&results), list(operands)));
            results.into_iter().map(|result| kept(code, result)).collect()
        }
        _ => {
            let of = if code.chance(0.3) { code.expression(float(B32), 1) } else { any(256.0) };
            let [axis, how] = [["x", "y"], ["fine", "coarse"]].map(|names| code.one_of(&names));
            let result = code.emit(format_args!("derivative.{axis}.{how}"), float(B32), &[of]);
            vec![kept(code, Value { uniform: false, ..result })]
        }
    }
}

/// Zeros in a helper, for what it has read from memory that it cannot write.
pub fn unless_helper(code: &Code, values: Vec<Value>) -> Vec<Value> {
    code.guarded(|| {
        let is_helper = varying(code, "is_helper", BOOL);
        values.into_iter().map(|value| code.select(is_helper, value.ty.constant(0), value)).collect()
    })
}

/// It hands on attributes, and some constants for linking to fold. All of it is marked for the reducer to leave alone.
fn vertex_stage(code: &Code) -> String {
    let [reads, writes] = ["reads", "writes"].map(declaration);
    let mut text = format!("kernel @vertex() vulkan stage vertex {reads} {writes} writes float.position_0 4 {{\n");
    (0..SMOOTH + FLAT).for_each(|word| text += &format!("  %a{word} = input.{} at 0:1\n", Port(word)));
    (0..4).for_each(|word| text += &format!("  output.{} %a{word} at 0:1\n", Port::POSITION.plus(word)));
    for word in 0..SMOOTH + FLAT {
        let value = match word {
            _ if word != SMOOTH && code.chance(0.1) => {
                float(B32).number(f64::from(1 + code.below(8)) / 4.0).to_string()
            }
            ..SMOOTH => format!("%a{}", code.below(SMOOTH.into())),
            _ => format!("%a{word}"),
        };
        text += &format!("  output.{} {value} at 0:1\n", Port(word));
    }
    text + "  return\n}\n"
}

/// In hex: each has a position, four floats, its triangle's number and three more words.
fn vertices(code: &Code, triangles: u32) -> String {
    let between = |low: f32, high: f32| low + (high - low) * code.below(257) as f32 / 256.0;
    let mut words = Vec::new();
    for triangle in 0..triangles {
        // Each corner lies in another quarter, so that the triangle is seldom thin.
        let quarters = code.shuffled([[-1.0, -1.0], [1.0, -1.0], [-1.0, 1.0], [1.0, 1.0]]);
        for quarter in &quarters[..3] {
            let w = between(1.0, 1.5);
            let [x, y] = quarter.map(|sign| sign * w * between(0.2, 1.1));
            let floats = [x, y, w * between(0.1, 0.9), w].into_iter().chain([(); 4].map(|()| between(-1.0, 1.0)));
            words.extend(floats.map(f32::to_bits).chain([triangle]));
            words.extend([(); 3].map(|()| code.edge_bits(WORD) as u32));
        }
    }
    hex::encode(Vec::from_iter(words.into_iter().flat_map(u32::to_le_bytes)))
}

/// Of 8 by 8 texels, with all its levels.
fn texture(code: &Code, binding: usize) -> serde_json::Value {
    let [filter, mipmap] = [(); 2].map(|()| code.one_of(&["nearest", "linear"]));
    json!({
        "binding": binding, "type": "u8", "count": 4 * (64 + 16 + 4 + 1), "random": {"seed": code.below(1000)},
        "image": {"size": [8, 8], "format": "rgba8", "levels": 4},
        "sampler": {"normalized": true, "address": "repeat", "filter": filter, "mipmap": mipmap},
    })
}

/// Folds the variables into the outputs. Gives the module and a launch.
pub fn finish(memory: &Memory, variables: &[Value]) -> (String, serde_json::Value) {
    let code = memory.code;
    let mut words = Vec::new();
    for value in memory.results(variables) {
        words.push(code.resize(value, B32));
        words.extend((value.ty.width == B64).then(|| code.resize(code.op("lshr", value, 32), B32)));
    }
    let colors = Vec::from_iter((0..code.one_of(&[0, 1, 1, 1, 1, 1, 2, 2, 3])).map(|_| code.one_of(&COLORS)));
    let ports = |(location, &(_, channels)): (u16, &(_, u16))| (0..channels).map(move |it| Port::at(location).plus(it));
    let ports = Vec::from_iter((0..).zip(&colors).flat_map(ports));
    let writes_depth = colors.is_empty() || code.chance(0.2);
    let hash = |first: usize, step| {
        let share = words[first % words.len()..].iter().copied().step_by(step);
        share.reduce(|hash, word| code.op("iadd", code.op("imul", hash, 3), word)).expect("it has the first")
    };
    let mut outputs = Vec::from_iter(ports.iter().enumerate().map(|(at, &port)| (port, hash(at, ports.len()))));
    outputs.extend(writes_depth.then(|| (Port::DEPTH, fraction(code, hash(0, 1), 1.0))));
    outputs.into_iter().for_each(|(port, value)| code.inst(format!("output.{port} {value}")));

    let body = code.lines.borrow().join("\n");
    let (declared, mut args, pattern) = memory.arguments(&body, 4);
    let binding = args.len() - 1;
    let declared = format!("{declared}, %image: image 0 {binding}, %sampler: sampler 0 {binding}");
    let mut traits = format!("stage fragment {}", declaration("reads"));
    let size = [(); 2].map(|()| SIDE - code.one_of(&[0, 0, 1]));
    let triangles = 1 + code.below(MOST_TRIANGLES);
    args.push(texture(code, binding));
    args.push(json!({"vertex_buffer": 0, "type": "u32", "buffer": vertices(code, triangles)}));
    for (location, (format, channels)) in (0..).zip(&colors) {
        let number = if format.ends_with('f') { "float" } else { "unsigned" };
        traits += &format!(" writes {number}.{} {channels}", Port::at(location));
        let first = random_bytes(code, 4, &[WORD]).repeat((size[0] * size[1]) as usize * usize::from(*channels));
        args.push(
            json!({"color": location, "type": "u32", "buffer": first, "image": {"size": size, "format": format}}),
        );
    }
    let attribute =
        |location, format| json!({"location": location, "buffer": 0, "offset": 16 * location, "format": format});
    let mut pipeline = json!({
        "vertex_buffers": [{"stride": 4 * (SMOOTH + FLAT)}],
        "attributes": [attribute(0, "rgba32f"), attribute(1, "rgba32f"), attribute(2, "rgba32ui")],
        "colors": Vec::from_iter(colors.iter().map(|it| it.0)),
    });
    if writes_depth {
        traits += &format!(" writes float.{} 1", Port::DEPTH);
    }
    if writes_depth || code.chance(0.2) {
        pipeline["depth"] = json!({"compare": code.one_of(&["less", "always"]), "write": true});
        let image = json!({"size": size, "format": "d32f"});
        args.push(json!({"depth": true, "type": "f32", "count": size[0] * size[1], "fill": 0.875, "image": image}));
    }
    let mode = if code.flushes { " flush_denormals" } else { "" };
    let [items, vertex] = [items(&body, 0, &pattern, Recursion::None), vertex_stage(code)];
    let text = format!("{items}{vertex}kernel @fragment({declared}) vulkan{mode} {traits} {{\n{body}\n  return\n}}\n");
    (text, json!({"pipeline": pipeline, "draw": {"vertices": 3 * triangles}, "args": args}))
}
