#version 460
// Each texel of `levels` is its level plus 1. Each face of the two cubes is its number.
layout(local_size_x = 2) in;
layout(binding = 0) uniform sampler2D levels;
layout(binding = 1) uniform samplerCubeArray cubes;
layout(binding = 2) uniform sampler2DShadow depths;
layout(binding = 3) buffer Out { float results[][6]; };

void main() {
    uint i = gl_LocalInvocationIndex;
    results[i][0] = textureGrad(levels, vec2(0.5), vec2(0.5 + 0.5 * i, 0), vec2(0, 0.25)).r;
    results[i][1] = textureLod(levels, vec2(0.5), 0.25 + i).r;
    results[i][2] = textureLod(cubes, vec4(0.25, 2.0 * i - 1, -0.5, i), 0).r;
    results[i][3] = textureGrad(cubes, vec4(0.25, 0.5, 1 - 2.0 * i, 0), vec3(0.01, 0, 0), vec3(0, 0.01, 0)).r;
    results[i][4] = textureLod(depths, vec3(0.5, 0.5, 0.3 + 0.5 * i), 0);
    results[i][5] = textureSize(cubes, 0).z + 10 * textureSize(levels, int(i)).x;
}

// @run-on-all {"kernel": "main", "global_size": [2], "args": [
//   {"binding": 0, "type": "f32", "buffer": [1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 2, 2, 2, 2, 3],
//    "image": {"size": [4, 4], "format": "r32f", "levels": 3},
//    "sampler": {"normalized": true, "address": "repeat", "filter": "nearest", "mipmap": "linear"}},
//   {"binding": 1, "type": "f32", "buffer": [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11],
//    "image": {"size": [1, 1], "format": "r32f", "cube": true, "layers": 2},
//    "sampler": {"normalized": true, "address": "repeat", "filter": "nearest"}},
//   {"binding": 2, "type": "f32", "buffer": [0.25, 0.5, 0.75, 1], "image": {"size": [2, 2], "format": "d32f"},
//    "sampler": {"normalized": true, "address": "repeat", "filter": "linear", "compare": "less"}},
//   {"binding": 3, "type": "f32", "count": 12, "expect": [2, 1.25, 3, 4, 0.75, 42, 3, 2.25, 8, 5, 0.25, 22]}]}
