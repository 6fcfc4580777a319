#version 460
#extension GL_EXT_samplerless_texture_functions : require
// Every dimension. Only the channels that are used are fetched, and a texel outside its image is zero.
layout(local_size_x = 1) in;
layout(binding = 0) uniform itexture1D line;
layout(binding = 1) uniform utexture2D plane;
layout(binding = 2, r32i) readonly uniform iimage3D volume;
layout(binding = 3) uniform itexture1DArray lines;
layout(binding = 4, r16i) readonly uniform iimage2DArray planes;
layout(binding = 5) buffer Out { ivec4 results[]; };
layout(push_constant) uniform Push { int one, zero; };

void main() {
    uvec4 texel = texelFetchOffset(plane, ivec2(zero, one), 0, ivec2(1, -1));
    results[0] = ivec4(texel.g, texel.a, texelFetch(line, one, zero).r, texelFetch(line, -one, 0).r);
    results[1].xy = ivec2(imageLoad(volume, ivec3(1, 0, one)).r, texelFetch(lines, ivec2(2, one), 0).r);
    results[1].zw = imageLoad(planes, ivec3(0, one, 2)).ra;
    results[2] = ivec4(textureSize(plane, zero), textureSize(lines, 0));
    results[3] = ivec4(imageSize(planes), textureQueryLevels(line));
    results[4] = ivec4(imageSize(volume), textureSize(line, 0));
}

// @run-on-all {"kernel": "main", "global_size": [1], "args": [
//   {"type": "i32", "value": [1, 0]},
//   {"binding": 0, "type": "i8", "buffer": [4, -5, 6], "image": {"size": [3], "format": "r8i"}},
//   {"binding": 1, "type": "u8", "buffer": [1, 2, 3, 4, 5, 6, 7, 8], "image": {"size": [2, 1], "format": "rgba8ui"}},
//   {"binding": 2, "type": "i32", "buffer": [10, 11, 12, 13, 14, 15, 16, 17], "image": {"size": [2, 1, 4], "format":
//    "r32i"}},
//   {"binding": 3, "type": "i32", "buffer": [20, 21, 22, 23, 24, 25], "image": {"size": [3], "format": "r32i",
//    "layers": 2}},
//   {"binding": 4, "type": "i16", "buffer": [-6, -5, -4, -3, -2, -1], "image": {"size": [1, 2], "format": "r16i",
//    "layers": 3}},
//   {"binding": 5, "type": "i32", "buffer": [0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0], "expect":
//    [6, 8, -5, 0, 13, 25, -1, 1, 2, 1, 3, 2, 1, 2, 3, 1, 2, 1, 4, 3]}]}
// @count 1 dmask:0xa
