#version 460
// A store converts to the format, and one outside the image is dropped.
layout(local_size_x = 4) in;
layout(binding = 0, rgba8) writeonly uniform image2D colours;
layout(binding = 1, r32i) uniform iimage2D counts;
layout(binding = 2, rg16f) uniform image1DArray halves;
layout(binding = 3) buffer Out { int before[]; };

void main() {
    int i = int(gl_LocalInvocationIndex);
    imageStore(colours, ivec2(0, i - 1), vec4(0.2 * i, -1, 2, 1));
    imageAtomicAdd(counts, ivec2(0, 0), i);
    imageAtomicMin(counts, ivec2(1, 0), -i);
    before[i] = imageAtomicCompSwap(counts, ivec2(i, 1), 5, 50 + i);
    imageAtomicExchange(counts, ivec2(2, i * 2), 9);
    imageStore(halves, ivec2(0, i), imageLoad(halves, ivec2(0, i)).grba * 0.5);
}

// @run-on-all {"kernel": "main", "global_size": [4], "args": [
//   {"binding": 0, "type": "u8", "buffer": [0, 0, 0, 0, 0, 0, 0, 0], "image": {"size": [1, 2], "format": "rgba8"},
//    "expect": [51, 0, 255, 255, 102, 0, 255, 255]},
//   {"binding": 1, "type": "i32", "buffer": [1, 0, 0, 5, 6, 5], "image": {"size": [3, 2], "format": "r32i"}, "expect":
//    [7, -3, 9, 50, 6, 52]},
//   {"binding": 2, "type": "f16", "buffer": [1, 2, 3, 4], "image": {"size": [1], "format": "rg16f", "layers": 2},
//    "expect": [1, 0.5, 2, 1.5]},
//   {"binding": 3, "type": "i32", "buffer": [1, 1, 1, 1], "expect": [5, 6, 5, 0]}]}
