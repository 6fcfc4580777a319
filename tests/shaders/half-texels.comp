#version 460
#extension GL_EXT_shader_explicit_arithmetic_types : require
// The texture unit converts floats, and must leave alone the bits that an image of integers holds.
layout(local_size_x = 2) in;
layout(binding = 0, rgba16f) uniform image2D colours;
layout(binding = 1, r32ui) uniform uimage2D bits;

void main() {
    ivec2 at = ivec2(gl_LocalInvocationIndex, 0);
    f16vec3 colour = f16vec3(imageLoad(colours, at).rgb);
    float16_t factor = float16_t(uintBitsToFloat(imageLoad(bits, at).r));
    imageStore(colours, at, f16vec4(colour * factor, factor));
    imageStore(bits, at, uvec4(floatBitsToUint(float(colour.b))));
}

// @run-on-all {"kernel": "main", "global_size": [2], "args": [
//   {"binding": 0, "type": "f16", "buffer": [1, 2, 3, 4, 5, 6, 7, 8], "image": {"size": [2, 1], "format": "rgba16f"},
//    "expect": [2, 4, 6, 2, 2.5, 3, 3.5, 0.5]},
//   {"binding": 1, "type": "u32", "buffer": [1073741824, 1056964608], "image": {"size": [2, 1], "format": "r32ui"},
//    "expect": [1077936128, 1088421888]}]}
// @count 2  d16
// @count 2 v_cvt
