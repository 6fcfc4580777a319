#version 460
// The descriptor's format converts, and its count of texels is the bound.
layout(local_size_x = 4) in;
layout(binding = 0) uniform samplerBuffer source;
layout(binding = 1, rg16f) writeonly uniform imageBuffer target;
layout(binding = 2, r32ui) uniform uimageBuffer counts;

void main() {
    int i = int(gl_LocalInvocationIndex);
    imageStore(target, i, vec4(texelFetch(source, i).g * 5, textureSize(source) + 10 * imageSize(target), 0, 0));
    imageAtomicAdd(counts, i / 2 * 3 + 1, imageLoad(counts, 0).r);
}

// @run-on-all {"kernel": "main", "global_size": [4], "args": [
//   {"binding": 0, "type": "u8", "buffer": [0, 51, 0, 255], "image": {"size": [2], "format": "rg8"}},
//   {"binding": 1, "type": "f16", "buffer": [9, 9, 9, 9, 9, 9], "image": {"size": [3], "format": "rg16f"}, "expect":
//    [1, 32, 5, 32, 0, 32]},
//   {"binding": 2, "type": "u32", "buffer": [7, 1], "image": {"size": [2], "format": "r32ui"}, "expect": [7, 15]}]}
// @count 1 buffer_load_format_xy 
// @count 1 buffer_store_format_xy 
