//! The fragment stage: inputs, derivatives, resources, discards and outputs.

use super::*;

/// The triangle of [`COVER`], whose corners have the clip coordinates w of 1, 2 and 4.
const SLANTED: &str = "at(0) out vec2 p; at(1) noperspective out vec2 q; at(2) flat out int first;
    at(3) centroid out float inside;
    void main() {
        p = q = 8 * vec2(gl_VertexIndex & 1, gl_VertexIndex >> 1);
        first = 7 - gl_VertexIndex;
        inside = p.x;
        gl_Position = vec4(p / 2 - 1, 0.5, 1) * (1 << gl_VertexIndex);
    }";

/// `p` of [`SLANTED`] at a place on the screen, and 1 / w.
fn in_perspective([x, y]: [f64; 2]) -> [f64; 3] {
    let reciprocal = (1.0 - x / 8.0 - y / 8.0) + x / 8.0 / 2.0 + y / 8.0 / 4.0;
    [x / 2.0 / reciprocal, y / 4.0 / reciprocal, reciprocal]
}

/// It covers the six pixels with x + y < 3, so two of its three quads have helpers.
const CORNER: &str = "at(0) out vec2 p;
    void main() { p = 3.5 * vec2(gl_VertexIndex & 1, gl_VertexIndex >> 1); gl_Position = vec4(p / 2 - 1, 0.5, 1); }";

#[test]
fn inputs_are_interpolated_with_and_without_perspective_or_not_at_all() {
    let fragment = "at(0) in vec2 p; at(1) noperspective in vec2 q; at(2) flat in int first;
        at(3) centroid in float inside; at(0) out vec4 c;
        void main() { c = vec4(p.y, q.x + 10 * q.y, first, inside); }";
    let Some(stages) = Stages::new(&[("vert", SLANTED), ("frag", fragment)]) else { return };
    let pixel = |x, y| {
        let ([x, y], [u, v, _]) = (centre(x, y), in_perspective(centre(x, y)));
        Some([v, x + 10.0 * y, 7.0, u])
    };
    stages.draw(&launch(pixel, &[]));
}

#[test]
fn inputs_are_interpolated_at_other_places() {
    let fragment = "at(0) in vec2 p; at(1) noperspective in vec2 q; at(0) out vec4 c;
        void main() {
            vec2 offset = vec2(0.25, gl_FragCoord.x < 2 ? -0.375 : 0.125);
            c = vec4(interpolateAtOffset(p, offset).y, interpolateAtOffset(q, offset).y,
                interpolateAtCentroid(p).x, interpolateAtSample(q, 0).x);
        }";
    let Some(stages) = Stages::new(&[("vert", SLANTED), ("frag", fragment)]) else { return };
    let pixel = |x, y| {
        let [x, y] = centre(x, y);
        let moved = [x + 0.25, y + if x < 2.0 { -0.375 } else { 0.125 }];
        Some([in_perspective(moved)[1], moved[1], in_perspective([x, y])[0], x])
    };
    stages.draw(&launch(pixel, &[]));
}

#[test]
fn a_fragment_knows_its_place_and_its_side() {
    let fragment = "at(0) out vec4 c; void main() { c = gl_FragCoord + vec4(0, 0, gl_FrontFacing ? 10 : 20, 0); }";
    let Some(stages) = Stages::new(&[("vert", SLANTED), ("frag", fragment)]) else { return };
    // Right and then down is clockwise on the screen, which is the back.
    let pixel = |x, y| Some([centre(x, y)[0], centre(x, y)[1], 20.5, in_perspective(centre(x, y))[2]]);
    stages.draw(&launch(pixel, &[]));
}

#[test]
fn derivatives_take_helpers_and_values_from_branches() {
    // Each row and column has its own difference of `f`, and the whole quad has one of `g`.
    let fragment = "at(0) in vec2 p; at(0) out vec4 c;
        void main() {
            float f = p.x * p.x * p.y, g = p.y * p.y;
            for (int i = 0; i < int(p.x); i++) g += i + 1;
            c = vec4(dFdxFine(f), dFdyFine(f), dFdxCoarse(g) + 10 * dFdyCoarse(g), fwidth(-g));
        }";
    let Some(stages) = Stages::new(&[("vert", CORNER), ("frag", fragment)]) else { return };
    let pixel = |x: u32, y: u32| {
        let ([u, v], [left, top]) = (centre(x, y), centre(x & !1, y & !1));
        let [across, down] = [left + 0.5, 2.0 * top + 1.0];
        (x + y < 3).then_some([(2.0 * left + 1.0) * v, u * u, across + 10.0 * down, across + down])
    };
    stages.draw(&launch(pixel, &[]));
}

#[test]
fn helpers_write_no_buffer_and_no_image() {
    let fragment = "at(0) in vec2 p; at(0) out vec4 c;
        layout(binding = 0) buffer Counts { uint fragments, helpers, marks[]; };
        layout(binding = 1, r32ui) uniform uimage2D stored;
        layout(binding = 2, r32ui) uniform uimage2D summed;
        void main() {
            atomicAdd(fragments, 1);
            if (gl_HelperInvocation) helpers = 1;
            marks[4 * int(p.y) + int(p.x)] = 5;
            imageStore(stored, ivec2(p), uvec4(6));
            imageAtomicAdd(summed, ivec2(p), 6);
            c = vec4(dFdxFine(p), dFdyFine(float(gl_HelperInvocation)), 1);
        }";
    let Some(stages) = Stages::new(&[("vert", CORNER), ("frag", fragment)]) else { return };
    let marked = |mark| pixels(|x, y| [if x + y < 3 { mark } else { 1.0 }]);
    let counts = [vec![7.0, 0.0], marked(5.0)].concat();
    let first = [vec![1, 0], vec![1; 16]].concat();
    let resources = [
        json!({"binding": 0, "type": "u32", "buffer": first, "expect": counts}),
        with_fields(image("r32ui", "u32", 1.0, &marked(6.0)), json!({"binding": 1})),
        with_fields(image("r32ui", "u32", 1.0, &marked(7.0)), json!({"binding": 2})),
    ];
    let pixel = |x: u32, y: u32| (x + y < 3).then_some([1.0, 0.0, f64::from(x + (y | 1) >= 3), 1.0]);
    stages.draw(&launch(pixel, &resources));
}

#[test]
fn a_demoted_lane_feeds_derivatives_and_a_discarded_one_has_written() {
    let fragment = "at(0) in vec2 p; at(0) out vec4 c; layout(binding = 0) buffer Counts { uint all, live, left; };
        void main() {
            atomicAdd(all, 1);
            if (int(p.x) == 1) demote;
            atomicAdd(live, 1);
            c = vec4(dFdxFine(p.x * p.x), dFdxFine(float(helperInvocationEXT())), 0, 1);
            if (p.y > 3) discard;
            atomicAdd(left, 1);
        }";
    let Some(stages) = Stages::covering(fragment) else { return };
    let counts = json!({"binding": 0, "type": "u32", "count": 3, "expect": [16, 12, 9]});
    let pixel = |x, y| (x != 1 && y < 3).then_some(if x == 0 { [2.0, 1.0, 0.0, 1.0] } else { [6.0, 0.0, 0.0, 1.0] });
    stages.draw(&launch(pixel, &[counts]));
}

#[test]
fn a_shader_may_discard_everything() {
    let Some(stages) = Stages::covering("at(0) out vec4 c; void main() { c = vec4(1); discard; }") else { return };
    stages.draw(&launch(|_, _| None, &[]));
}

fn with_depth(mut launch: Value, depth: impl Fn(u32, u32) -> f64) -> Value {
    let depths = image("d32f", "f32", UNTOUCHED, &pixels(|x, y| [depth(x, y)]));
    launch["args"].as_array_mut().unwrap().push(with_fields(depths, json!({"depth": true})));
    launch["pipeline"]["depth"] = json!({"compare": "less", "write": true});
    launch
}

#[test]
fn the_depth_that_a_shader_gives_is_tested_and_stored() {
    let fragment = "at(0) out vec4 c; void main() { c = vec4(2); gl_FragDepth = gl_FragCoord.x / 4; }";
    let Some(stages) = Stages::covering(fragment) else { return };
    let colored = launch(|x, _| (x < 3).then_some([2.0; 4]), &[]);
    stages.draw(&with_depth(colored, |x, y| (centre(x, y)[0] / 4.0).min(UNTOUCHED)));
}

#[test]
fn only_early_tests_spare_a_hidden_fragment_its_writes() {
    for (layout, shaded) in [("", 32), ("layout(early_fragment_tests) in;", 16)] {
        let body = "at(0) out vec4 c; layout(binding = 0) buffer Count { uint count; };
            void main() { atomicAdd(count, 1); c = vec4(2); }";
        let Some(stages) = Stages::covering(&[layout, body].concat()) else { return };
        let count = json!({"binding": 0, "type": "u32", "count": 1, "expect": [shaded]});
        let mut twice = with_depth(launch(|_, _| Some([2.0; 4]), &[count]), |_, _| 0.5);
        twice["draw"]["instances"] = 2.into();
        stages.draw(&twice);
    }
}

#[test]
fn each_attachment_gets_its_own_format() {
    let fragment = "at(0) in vec2 p; at(0) out vec4 bytes; at(1) out vec4 halves; at(2) out vec4 words;
        at(3) out vec4 signed_words; at(4) out uvec4 small; at(5) out ivec4 shorts; at(6) out float one;
        at(7) out uvec2 two;
        void main() {
            vec4 v = vec4(floor(p) / 3, -2, 1.5);
            bytes = words = signed_words = v;
            halves = vec4(p, -2, 1024);
            small = uvec4(p, 200, 255);
            shorts = ivec4(p, -30000, 30000);
            one = p.x;
            two = uvec2(p.y, 0xfffffffe);
        }";
    let Some(stages) = Stages::covering(fragment) else { return };
    let each = |pixel: fn(f64, f64) -> [f64; 4], channels: usize| {
        let all = pixels(|x, y| pixel(x.into(), y.into()));
        Vec::from_iter(all.chunks(4).flat_map(|pixel| &pixel[..channels]).copied())
    };
    let thirds = |most: f64| move |it: f64| (it * most / 3.0).round();
    let [signed, unsigned] = [32767.0, 65535.0].map(thirds);
    let attachments = [
        ("rgba8", "u8", each(|x, y| [85.0 * x, 85.0 * y, 0.0, 255.0], 4)),
        ("rgba16f", "f16", each(|x, y| [x + 0.5, y + 0.5, -2.0, 1024.0], 4)),
        ("rgba16", "u16", pixels(|x, y| [unsigned(x.into()), unsigned(y.into()), 0.0, 65535.0])),
        ("rgba16_snorm", "i16", pixels(|x, y| [signed(x.into()), signed(y.into()), -32767.0, 32767.0])),
        ("rgba8ui", "u8", each(|x, y| [x, y, 200.0, 255.0], 4)),
        ("rgba16i", "i16", each(|x, y| [x, y, -30000.0, 30000.0], 4)),
        ("r32f", "f32", each(|x, _| [x + 0.5; 4], 1)),
        ("rg32ui", "u32", each(|_, y| [y, 4294967294.0, 0.0, 0.0], 2)),
    ];
    let attachment = |(index, (format, element, expected)): (usize, &(&str, &str, Vec<f64>))| {
        with_fields(image(format, element, 9.0, expected), json!({"color": index}))
    };
    let args = Vec::from_iter(attachments.iter().enumerate().map(attachment));
    stages.draw(&json!({"pipeline": {"colors": attachments.map(|it| it.0)}, "draw": {"vertices": 3}, "args": args}));
}

fn sampler(filter: &str) -> Value {
    json!({"normalized": true, "address": "repeat", "filter": filter, "mipmap": "nearest"})
}

#[test]
fn the_level_comes_from_derivatives_a_bias_gradients_or_a_number() {
    // A step of one pixel is two texels, which is level 1.
    let fragment = "at(0) in vec2 p; at(0) out vec4 c; layout(binding = 0) uniform sampler2D levels;
        void main() {
            vec2 uv = p / 4;
            c.x = texture(levels, uv).r + 10 * textureProj(levels, vec3(p, 2)).r + 100 * textureQueryLevels(levels);
            c.y = texture(levels, uv, floor(p.x) - 1).r + 10 * round(textureQueryLod(levels, uv).y);
            c.z = textureGrad(levels, uv, vec2(0), vec2(0, exp2(floor(p.y)) / 8)).r;
            c.w = textureLod(levels, uv, 3).r + 10 * texelFetch(levels, ivec2(0), int(p.x)).r;
        }";
    let Some(stages) = Stages::new(&[("vert", CORNER), ("frag", fragment)]) else { return };
    let texels = Vec::from_iter((0..4).flat_map(|level| vec![level + 1; 64 >> (2 * level)]));
    let image = json!({"size": [8, 8], "format": "r32f", "levels": 4});
    let levels = json!({"binding": 0, "type": "f32", "buffer": texels, "image": image, "sampler": sampler("nearest")});
    let pixel = |x: u32, y: u32| (x + y < 3).then_some([432, x + 11, y + 1, 14 + 10 * x].map(f64::from));
    stages.draw(&launch(pixel, &[levels]));
}

/// Vulkan does not ask for it, so the interpreter is left out.
#[test]
fn a_sample_under_a_branch_that_parts_a_quad_finds_its_level() {
    let fragment = "at(0) in vec2 p; at(0) out vec4 c; layout(binding = 0) uniform sampler2D levels;
        void main() { c = vec4(0); if (p.x < 1) c.x = texture(levels, p / 4).r; }";
    let Some(stages) = Stages::covering(fragment) else { return };
    let texels = Vec::from_iter((0..4).flat_map(|level| vec![level + 1; 64 >> (2 * level)]));
    let image = json!({"size": [8, 8], "format": "r32f", "levels": 4});
    let levels = json!({"binding": 0, "type": "f32", "buffer": texels, "image": image, "sampler": sampler("nearest")});
    let launch = launch(|x, _| Some([if x == 0 { 2.0 } else { 0.0 }, 0.0, 0.0, 0.0]), &[levels]);
    let launch = stages.folder.write("launches.json", launch.to_string());
    for (target, wave) in super::TARGETS {
        let printed = stages.with(&["run", "--launch", &launch, "--target", target, "--wave", wave]).succeeded();
        assert!(printed.contains("as expected"), "{target}");
    }
}

#[test]
fn cubes_layers_offsets_and_depths_are_sampled() {
    let fragment = "at(0) in vec2 p; at(0) out vec4 c; layout(binding = 0) uniform samplerCube cube;
        layout(binding = 1) uniform sampler2DArray layers; layout(binding = 2) uniform sampler2DShadow depths;
        void main() {
            vec3 direction = vec3(0.25);
            direction[int(p.x) % 3] = p.y < 2 ? 1 : -1;
            c.x = texture(cube, direction).r;
            c.y = textureOffset(layers, vec3(0.25, 0.5, floor(p.y / 2)), ivec2(1, 0)).r;
            c.z = texture(depths, vec3(0.5, 0.5, p.x / 4));
            c.w = dot(textureGather(depths, vec2(0.5), p.y / 4), vec4(1, 2, 4, 8));
        }";
    let Some(stages) = Stages::covering(fragment) else { return };
    let bound = |binding: u32, texels: &[f64], image, sampler| {
        let texels = json!({"type": "f32", "buffer": texels});
        with_fields(texels, json!({"binding": binding, "image": image, "sampler": sampler}))
    };
    let comparing = with_fields(sampler("linear"), json!({"compare": "less"}));
    let images = [
        bound(
            0,
            &[0.0, 1.0, 2.0, 3.0, 4.0, 5.0],
            json!({"size": [1, 1], "format": "r32f", "cube": true}),
            sampler("nearest"),
        ),
        bound(1, &[1.0, 2.0, 3.0, 4.0], json!({"size": [2, 1], "format": "r32f", "layers": 2}), sampler("nearest")),
        bound(2, &[0.25, 0.5, 0.75, 1.0], json!({"size": [2, 2], "format": "d32f"}), comparing),
    ];
    // A gather starts at the lower left, and goes against the clock.
    let gathered = [15, 7, 3, 2];
    let pixel = |x: u32, y: u32| {
        let [face, texel, gathered] = [2 * (x % 3) + y / 2, 2 + y / 2 * 2, gathered[y as usize]].map(f64::from);
        Some([face, texel, 1.0 - f64::from(x) / 4.0, gathered])
    };
    stages.draw(&launch(pixel, &images));
}
