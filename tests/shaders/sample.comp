#version 460
// The 2 x 2 image has the rows 1 2 and 4 8 in red, and their negations in green.
layout(local_size_x = 1) in;
layout(binding = 0) uniform texture2D image;
layout(binding = 1) uniform sampler smooth_edge;
layout(binding = 2) uniform sampler repeated;
layout(binding = 3) uniform sampler smooth_border;
layout(binding = 4) uniform sampler mirrored;
layout(binding = 5) uniform sampler2DArray layers;
layout(binding = 6) uniform sampler3D volume;
layout(binding = 7) buffer Out { vec4 results[]; };
layout(push_constant) uniform Push { vec2 middle; float level; int shift; };

void main() {
    results[0].x = textureLod(sampler2D(image, smooth_edge), middle, level).r;
    results[0].y = textureLod(sampler2D(image, repeated), middle + vec2(0.75, 1.25), 0).g;
    results[0].z = textureLod(sampler2D(image, smooth_border), middle - vec2(0.5, 0.25), 0).r;
    results[0].w = textureLodOffset(sampler2D(image, mirrored), middle / 2, 0, ivec2(2, -1)).r;
    results[1] = textureGather(sampler2D(image, smooth_edge), middle, 1);
    results[2] = textureGatherOffset(sampler2D(image, repeated), middle, ivec2(shift, 0));
    const ivec2 offsets[] = {{0, 0}, {1, 1}, {-1, 0}, {0, 3}};
    results[3] = textureGatherOffsets(sampler2D(image, repeated), middle, offsets);
    results[4].xy = vec2(textureLod(layers, vec3(middle, 1.6), 0).r, textureLod(volume, middle.xxx, level).r);
}

// @run-on-all {"kernel": "main", "global_size": [1], "args": [
//   {"type": "u32", "value": [1056964608, 1056964608, 0, 1]},
//   {"binding": 0, "type": "f16", "buffer": [1, -1, 2, -2, 4, -4, 8, -8], "image": {"size": [2, 2], "format":
//    "rg16f"}},
//   {"binding": 1, "sampler": {"normalized": true, "address": "clamp_to_edge", "filter": "linear"}},
//   {"binding": 2, "sampler": {"normalized": true, "address": "repeat", "filter": "nearest"}},
//   {"binding": 3, "sampler": {"normalized": true, "address": "clamp_to_border", "filter": "linear"}},
//   {"binding": 4, "sampler": {"normalized": true, "address": "mirrored_repeat", "filter": "nearest"}},
//   {"binding": 5, "type": "u8", "buffer": [0, 51, 255], "image": {"size": [1, 1], "format": "r8", "layers": 3},
//    "sampler": {"normalized": true, "address": "repeat", "filter": "linear"}},
//   {"binding": 6, "type": "f32", "buffer": [3, 6], "image": {"size": [1, 1, 2], "format": "r32f"}, "sampler":
//    {"normalized": true, "address": "clamp_to_edge", "filter": "linear"}},
//   {"binding": 7, "type": "f32", "buffer": [0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0], "expect": [3.75,
//    -4, 0.5, 2, -4, -8, -2, -1, 8, 4, 1, 2, 1, 8, 2, 4, 1, 4.5]}]}
