// C = alpha * A * B + C, with A and B of 16 bits, C of 32, and all three stored by rows.
//
// A work-group computes 32 rows and 32 columns of C. For each 16 steps of the inner dimension, it copies a tile of A and
// a tile of B to shared memory. A group is one wave of 64 or two of 32, so a wave takes both halves of the rows, or one.
// The width and the height must be multiples of 32, and the depth a multiple of 16.
enable f16;
enable wgpu_cooperative_matrix;

struct Problem {
    width: u32,
    depth: u32,
    alpha: i32,
}

@group(0) @binding(0) var<uniform> problem: Problem;
@group(0) @binding(1) var<storage, read> a: array<f16>;
@group(0) @binding(2) var<storage, read> b: array<f16>;
@group(0) @binding(3) var<storage, read_write> c: array<f32>;

// The tile of B lies by columns, so that each lane reads neighbours from both tiles.
var<workgroup> tile_a: array<f16, 32 * 16>;
var<workgroup> tile_b: array<f16, 32 * 16>;

alias Left = coop_mat16x16<f16, A>;
alias Right = coop_mat16x16<f16, B>;
alias Sum = coop_mat16x16<f32, C>;

@compute @workgroup_size(64)
fn gemm(
    @builtin(workgroup_id) group: vec3u,
    @builtin(local_invocation_index) item: u32,
    @builtin(subgroup_id) wave: u32,
    @builtin(subgroup_size) lanes: u32,
) {
    let corner = 32 * group.xy;
    let bands = lanes / 32;
    var sums: array<Sum, 4>;

    for (var k = 0u; k < problem.depth; k += 16) {
        for (var i = 0u; i < 8; i++) {
            tile_a[8 * item + i] = a[(corner.y + item / 2) * problem.depth + k + 8 * (item % 2) + i];
        }
        for (var i = 0u; i < 8; i++) {
            tile_b[8 * item + i] = b[(k + 8 * (item % 2) + i) * problem.width + corner.x + item / 2];
        }
        workgroupBarrier();
        for (var band = 0u; band < bands; band++) {
            let left = coopLoadT<Left>(&tile_a[256 * (wave + band)], 16u);
            for (var half = 0u; half < 2; half++) {
                let right = coopLoad<Right>(&tile_b[256 * half], 16u);
                sums[2 * band + half] = coopMultiplyAdd(left, right, sums[2 * band + half]);
            }
        }
        workgroupBarrier();
    }

    for (var band = 0u; band < bands; band++) {
        for (var half = 0u; half < 2; half++) {
            let first = (corner.y + 16 * (wave + band)) * problem.width + corner.x + 16 * half;
            let old = coopLoadT<Sum>(&c[first], problem.width);
            coopStoreT(f32(problem.alpha) * sums[2 * band + half] + old, &c[first], problem.width);
        }
    }
}
