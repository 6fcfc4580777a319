#version 460
#extension GL_EXT_nonuniform_qualifier : require
// Arrays of every other kind of descriptor, with an index for each lane. One is passed to a function.
layout(local_size_x = 4) in;
layout(binding = 0) buffer Out { vec4 results[]; };
layout(binding = 1) uniform sampler1D combined[2];
layout(binding = 2) uniform texture1D textures[];
layout(binding = 3) uniform sampler samplers[2];
layout(binding = 4) uniform samplerBuffer texels[];
layout(binding = 5, r32ui) uniform uimage1D counts[];

float beyond(sampler1D among[2], uint index) { return textureLod(among[nonuniformEXT(index)], 1.25, 0).r; }

void main() {
    uint lane = gl_LocalInvocationIndex, low = lane & 1, high = lane >> 1;
    results[lane] = vec4(
        beyond(combined, low),
        textureLod(nonuniformEXT(sampler1D(textures[low], samplers[high])), 1.25, 0).r,
        texelFetch(texels[nonuniformEXT(high)], int(low)).r,
        imageSize(counts[nonuniformEXT(low)]));
    imageAtomicAdd(counts[nonuniformEXT(low)], 0, lane + 1);
}

// @run-on-all {"kernel": "main", "global_size": [4], "args": [
//   {"binding": 0, "type": "f32", "buffer": [0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0],
//    "expect": [1, 5, 10, 1, 4, 7, 11, 2, 1, 6, 12, 1, 4, 8, 13, 2]},
//   {"binding": 1, "type": "f32", "buffer": [1, 2], "image": {"size": [2], "format": "r32f"},
//    "sampler": {"normalized": true, "address": "repeat", "filter": "nearest"}},
//   {"binding": 1, "element": 1, "type": "f32", "buffer": [3, 4], "image": {"size": [2], "format": "r32f"},
//    "sampler": {"normalized": true, "address": "clamp_to_edge", "filter": "nearest"}},
//   {"binding": 2, "type": "f32", "buffer": [5, 6], "image": {"size": [2], "format": "r32f"}},
//   {"binding": 2, "element": 1, "type": "f32", "buffer": [7, 8], "image": {"size": [2], "format": "r32f"}},
//   {"binding": 3, "sampler": {"normalized": true, "address": "repeat", "filter": "nearest"}},
//   {"binding": 3, "element": 1, "sampler": {"normalized": true, "address": "clamp_to_edge", "filter": "nearest"}},
//   {"binding": 4, "type": "f32", "buffer": [10, 11], "image": {"size": [2], "format": "r32f"}},
//   {"binding": 4, "element": 1, "type": "f32", "buffer": [12, 13], "image": {"size": [2], "format": "r32f"}},
//   {"binding": 5, "type": "u32", "buffer": [0], "expect": [4], "image": {"size": [1], "format": "r32ui"}},
//   {"binding": 5, "element": 1, "type": "u32", "buffer": [0, 0], "expect": [6, 0],
//    "image": {"size": [2], "format": "r32ui"}}]}
