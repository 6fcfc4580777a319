//! The stages before the rasteriser, and how they are linked to the one after it.

use super::*;

const SHOW_FLAT: &str = "at(0) flat in vec4 v; at(0) out vec4 c; void main() { c = v; }";

#[test]
fn both_stages_read_push_constants_and_buffers() {
    let shared = "layout(push_constant) uniform Push { float depth; int index; float table[40]; };
        layout(set = 1, binding = 2) uniform Block { vec4 rows[2]; };";
    let vertex = "at(0) flat out vec4 v; layout(binding = 0) buffer Seen { uint seen[]; };
        void main() {
            v = rows[index] + table[39];
            seen[gl_VertexIndex] = 5 + gl_VertexIndex;
            gl_Position = vec4(4 * vec2(gl_VertexIndex & 1, gl_VertexIndex >> 1) - 1, depth, 1);
        }";
    let fragment = "at(0) flat in vec4 v; at(0) out vec4 c;
        void main() { c = vec4(v.xy, table[10 * int(gl_FragCoord.x) + index], gl_FragCoord.z + rows[0].w); }";
    let [vertex, fragment] = [vertex, fragment].map(|stage| [shared, stage].concat());
    let Some(stages) = Stages::new(&[("vert", &vertex), ("frag", &fragment)]) else { return };
    let table = (0..40u8).map(|index| f32::from(index).to_bits());
    let args = [
        json!({"type": "u32", "value": Vec::from_iter([0.25f32.to_bits(), 1].into_iter().chain(table))}),
        json!({"set": 1, "binding": 2, "type": "f32", "buffer": [1, 2, 3, 4, 5, 6, 7, 8]}),
        json!({"binding": 0, "type": "u32", "count": 4, "expect": [5, 6, 7, 0]}),
    ];
    stages.draw(&launch(|x, _| Some([44.0, 45.0, f64::from(10 * x + 1), 4.25]), &args));
}

#[test]
fn attributes_are_converted_and_completed() {
    // Each instance covers the rows from its own on, so it is the last to write that one.
    let vertex = "at(0) in vec2 corner; at(1) in vec4 given; at(2) in ivec4 whole; at(0) flat out vec4 v;
        void main() { v = given + whole; gl_Position = vec4(corner + vec2(0, gl_InstanceIndex / 2.0), 0.5, 1); }";
    let Some(stages) = Stages::new(&[("vert", vertex), ("frag", SHOW_FLAT)]) else { return };
    for (format, element, stored, converted) in [
        ("rgba8", "u8", json!([0, 51, 255, 102]), [0.0, 0.2, 1.0, 0.4]),
        ("rgba8_snorm", "i8", json!([-128, -127, 127, 0]), [-1.0, -1.0, 1.0, 0.0]),
        ("rg16", "u16", json!([13107, 65535]), [0.2, 1.0, 0.0, 1.0]),
        ("rg16f", "f16", json!([-2.5, 1024]), [-2.5, 1024.0, 0.0, 1.0]),
        ("rgb10_a2", "u32", json!([341 | 1023 << 20 | 2u32 << 30]), [1.0 / 3.0, 0.0, 1.0, 2.0 / 3.0]),
        ("rgb32f", "f32", json!([3, 4, 5]), [3.0, 4.0, 5.0, 1.0]),
    ] {
        let buffers = [
            json!({"vertex_buffer": 0, "type": "f32", "buffer": [9, -1, 7, 9, 9, 9, 9, -1, -1, 9, 7, -1]}),
            json!({"vertex_buffer": 1, "type": element, "buffer": stored}),
            json!({"vertex_buffer": 2, "type": "i16", "buffer": [0, 0, 10, -1, 20, -2, 30, -3]}),
            json!({"indices": true, "type": "u32", "buffer": [2, 3, 0]}),
        ];
        let [r, g, b, a] = converted;
        let mut launch = launch(|_, y| Some([r + 10.0 * f64::from(y), g - f64::from(y), b, a + 1.0]), &buffers);
        launch["draw"]["instances"] = SIDE.into();
        launch["pipeline"]["vertex_buffers"] =
            json!([{"stride": 12}, {"stride": 0}, {"stride": 4, "per_instance": true}]);
        launch["pipeline"]["attributes"] = json!([
            {"location": 0, "buffer": 0, "offset": 4, "format": "rg32f"},
            {"location": 1, "buffer": 1, "format": format},
            {"location": 2, "buffer": 2, "format": "rg16i"},
        ]);
        stages.draw(&launch);
    }
}

#[test]
fn distances_clip_parts_of_triangles_and_cull_whole_ones() {
    // The second instance has a cull distance that is negative at every corner.
    let vertex = "out float gl_ClipDistance[5]; out float gl_CullDistance[1]; at(0) flat out int instance;
        void main() {
            vec2 p = 8 * vec2(gl_VertexIndex & 1, gl_VertexIndex >> 1);
            gl_ClipDistance = float[](p.x - 1, 1, 2, 3, 3 - p.y);
            gl_CullDistance[0] = p.x - 4 - 5 * gl_InstanceIndex;
            instance = gl_InstanceIndex;
            gl_Position = vec4(p / 2 - 1, 0.5, 1);
        }";
    let fragment = "in float gl_ClipDistance[5]; in float gl_CullDistance[1]; at(0) flat in int instance;
        at(0) out vec4 c;
        void main() { c = vec4(gl_ClipDistance[0], gl_ClipDistance[4], gl_CullDistance[0], instance); }";
    let Some(stages) = Stages::new(&[("vert", vertex), ("frag", fragment)]) else { return };
    let pixel = |x, y| {
        let [x, y] = centre(x, y);
        (x > 1.0 && y < 3.0).then_some([x - 1.0, 3.0 - y, x - 4.0, 0.0])
    };
    let mut launch = launch(pixel, &[]);
    launch["draw"]["instances"] = 2.into();
    stages.draw(&launch);
}

#[test]
fn unused_varyings_go_constant_ones_are_folded_and_the_rest_are_packed() {
    let vertex = "at(0) out float unused; at(3) out vec4 fixed_colour; at(5) out float x; at(9) out vec3 yzw;
        void main() {
            vec2 p = 8 * vec2(gl_VertexIndex & 1, gl_VertexIndex >> 1);
            unused = sin(p.x);
            fixed_colour = vec4(100, 200, 300, 400);
            x = p.x;
            yzw = vec3(p.y, p.x + p.y, p.x - p.y);
            gl_Position = vec4(p / 2 - 1, 0.5, 1);
        }";
    let fragment = "at(0) in float unused; at(3) in vec4 fixed_colour; at(5) in float x; at(9) in vec3 yzw;
        at(0) out vec4 c; void main() { c = fixed_colour + vec4(x, yzw); }";
    let Some(stages) = Stages::new(&[("vert", vertex), ("frag", fragment)]) else { return };
    let pixel = |x, y| {
        let [x, y] = centre(x, y);
        Some([100.0 + x, 200.0 + y, 300.0 + x + y, 400.0 + x - y])
    };
    for text in stages.draw(&launch(pixel, &[])) {
        assert!(text.contains(".num_interps: 1\n") && text.contains("attr0.w"), "{text}");
        assert!(["v_sin", "attr1", "param1"].iter().all(|it| !text.contains(it)), "{text}");
    }
}

#[test]
fn a_patch_is_cut_up_as_its_control_stage_says() {
    let vertex = "at(0) out float own; void main() { own = 1 << gl_VertexIndex; }";
    let control = "layout(vertices = 2) out; at(0) in float own[]; at(0) out float sums[]; at(1) patch out float both;
        void main() {
            sums[gl_InvocationID] = own[gl_InvocationID] + own[gl_PatchVerticesIn - 1];
            barrier();
            if (gl_InvocationID == 0) both = sums[0] * sums[1];
            gl_TessLevelOuter = float[](2, 2, 2, 2);
            gl_TessLevelInner = float[](2, 2);
        }";
    // Each patch has half of the rows.
    let evaluation = "layout(quads, equal_spacing) in; at(0) in float sums[]; at(1) patch in float both;
        at(0) out vec4 v;
        void main() {
            float u = gl_TessCoord.x;
            v = vec4(u * u, mix(sums[0], sums[1], u), both / 64, gl_PrimitiveID);
            gl_Position = vec4(2 * u - 1, gl_TessCoord.y + gl_PrimitiveID - 1, 0.5, 1);
        }";
    let fragment = "at(0) in vec4 v; at(0) out vec4 c; void main() { c = v; }";
    let sources = [("vert", vertex), ("tesc", control), ("tese", evaluation), ("frag", fragment)];
    let Some(stages) = Stages::new(&sources) else { return };
    let pixel = |x, y| {
        let (u, [first, second]) = (centre(x, y)[0] / 4.0, if y < 2 { [5.0, 6.0] } else { [40.0, 48.0] });
        // The square is exact only at 0, 0.5 and 1.
        let square = if u < 0.5 { u / 2.0 } else { 1.5 * u - 0.5 };
        Some([square, first + (second - first) * u, first * second / 64.0, f64::from(y / 2)])
    };
    let mut launch = launch(pixel, &[]);
    launch["pipeline"] = json!({"topology": "patch_list", "patch_points": 3, "colors": ["rgba32f"]});
    launch["draw"]["vertices"] = 6.into();
    assert!(stages.draw(&launch).iter().all(|text| text.contains("\nhull:\n")));
}
