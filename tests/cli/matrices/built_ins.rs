//! LLVM's code for clang's matrix built-ins, in the emulator. The kernels place each element as AMD's manuals say.

use std::fmt::Write;
use std::process::Command;

use serde_json::json;

use super::{numbers, run};
use crate::Folder;
use crate::tool::tool;

struct BuiltIn {
    /// It takes `a`, `b` and `c`.
    call: &'static str,
    /// M and K.
    size: [usize; 2],
    /// Of the factors and of the sums: the type of an element, how many a lane has, and the vector that holds them.
    types: [(&'static str, usize, &'static str); 2],
    /// For item `i` of lane `l`: its k in A and B, and its row in C and D.
    places: [&'static str; 2],
}

/// A factor is as wide as its vector says. Sums of 16 bits in a vector of twice as many take its even places.
const KERNEL: &str = "
kernel void NAME(global FACTOR *as, global FACTOR *bs, global SUM *cs) {
    uint l = __builtin_amdgcn_workitem_id_x();
    union { FACTOR items[FACTORS]; PACKED all; } x, y;
    union { SUM items[sizeof(SUMS) / sizeof(SUM)]; SUMS all; } z = {};
    const uint pitch = sizeof(SUMS) / sizeof(SUM) / LENGTH;
    for (uint i = 0; i < FACTORS; i++) {
        x.items[i] = as[l % SIDE * DEPTH + (PLACE)];
        y.items[i] = bs[(PLACE) * SIDE + l % SIDE];
    }
    for (uint i = 0; i < LENGTH; i++) z.items[i * pitch] = cs[(ROW) * SIDE + l % SIDE];
    PACKED a = x.all, b = y.all;
    SUMS c = z.all;
    z.all = __builtin_amdgcn_CALL;
    for (uint i = 0; i < LENGTH; i++) cs[(ROW) * SIDE + l % SIDE] = z.items[i * pitch];
}";

fn launch_type(name: &str) -> &'static str {
    let types = [("half", "f16"), ("float", "f32"), ("double", "f64"), ("char", "i8"), ("uchar", "u8"), ("int", "i32")];
    types.into_iter().find(|row| row.0 == name).unwrap().1
}

fn check(target @ (name, wave): (&str, u32), built_ins: &[BuiltIn]) {
    let (Some(clang), Some(linker)) = (tool("clang"), tool("ld.lld")) else { return };
    let folder = Folder::new();
    let mut source = String::from("#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n");
    for (index, BuiltIn { call, size, types: [factor, sum], places }) in built_ins.iter().enumerate() {
        let words = [
            ("NAME", format!("k{index}")),
            ("FACTORS", factor.1.to_string()),
            ("FACTOR", factor.0.into()),
            ("PACKED", factor.2.into()),
            ("SUMS", sum.2.into()),
            ("SUM", sum.0.into()),
            ("LENGTH", sum.1.to_string()),
            ("SIDE", size[0].to_string()),
            ("DEPTH", size[1].to_string()),
            ("PLACE", places[0].into()),
            ("ROW", places[1].into()),
            ("CALL", call.to_string()),
        ];
        writeln!(source, "{}", words.iter().fold(KERNEL.into(), |text: String, (from, to)| text.replace(from, to)))
            .unwrap();
    }
    let source = folder.write("k.cl", source);
    let object = folder.path("k.o");
    let module = folder.path("k.hsaco");
    let mut compile = Command::new(clang);
    compile.args(["-target", "amdgcn-amd-amdhsa", &format!("-mcpu={name}"), "-nogpulib", "-cl-std=CL2.0", "-O2", "-c"]);
    compile.args(["-mcode-object-version=5", &source, "-o", &object]).args((wave == 64).then_some("-mwavefrontsize64"));
    for command in [&mut compile, Command::new(linker).args(["-shared", &object, "-o", &module])] {
        let done = command.output().unwrap();
        assert!(done.status.success(), "{}", String::from_utf8_lossy(&done.stderr));
    }
    for (index, &BuiltIn { call, size: [side, depth], types: [factor, sum], .. }) in built_ins.iter().enumerate() {
        let range = [("char", (-128, 127)), ("uchar", (0, 255))].into_iter().find(|row| row.0 == factor.0);
        let [a, b] = [1, 2].map(|seed| numbers(seed, side * depth, range.map_or((-7, 7), |row| row.1)));
        // A last argument of true asks for a sum that saturates.
        let base = if call.ends_with("true)") { i64::from(i32::MAX) - 200_000 } else { 0 };
        let c = numbers(3, side * side, (base - 99, base + 99));
        let product = |at: usize| (0..depth).map(|k| a[at / side * depth + k] * b[k * side + at % side]).sum::<i64>();
        let expected: Vec<i64> = (0..side * side).map(|at| (product(at) + c[at]).min(i32::MAX.into())).collect();
        let [factor, sum] = [factor.0, sum.0].map(launch_type);
        let launch = json!({"kernel": format!("k{index}"), "global_size": [wave], "args": [
            {"type": factor, "buffer": a}, {"type": factor, "buffer": b}, {"type": sum, "buffer": c, "expect": expected}]});
        run(&module, target, &launch, &[]);
    }
}

const fn wmma(
    call: &'static str,
    types: [(&'static str, usize, &'static str); 2],
    places: [&'static str; 2],
) -> BuiltIn {
    BuiltIn { call, size: [16, 16], types, places }
}

#[test]
#[rustfmt::skip]
fn rdna3_repeats_its_factors_and_interleaves_the_rows_of_its_sums() {
    let halves = ("half", 16, "half16");
    let places = ["i", "2 * i + l / 16"];
    check(("gfx1100", 32), &[
        wmma("wmma_f32_16x16x16_f16_w32(a, b, c)", [halves, ("float", 8, "float8")], places),
        wmma("wmma_f16_16x16x16_f16_w32(a, b, c, false)", [halves, ("half", 8, "half16")], places),
        wmma("wmma_i32_16x16x16_iu8_w32(true, a, true, b, c, false)", [("char", 16, "int4"), ("int", 8, "int8")], places),
        wmma("wmma_i32_16x16x16_iu8_w32(false, a, false, b, c, true)", [("uchar", 16, "int4"), ("int", 8, "int8")], places),
    ]);
    let places = ["i", "4 * i + l / 16"];
    check(("gfx1100", 64), &[
        wmma("wmma_f32_16x16x16_f16_w64(a, b, c)", [halves, ("float", 4, "float4")], places),
        wmma("wmma_f16_16x16x16_f16_w64(a, b, c, false)", [halves, ("half", 4, "half8")], places),
        wmma("wmma_i32_16x16x16_iu8_w64(true, a, true, b, c, false)", [("char", 16, "int4"), ("int", 4, "int4")], places),
    ]);
}

#[test]
#[rustfmt::skip]
fn rdna4_shares_its_factors_among_the_lanes() {
    let rows = "8 * (l / 16) + i";
    let halves = ("half", 8, "half8");
    let places = ["8 * (i / 4) + 4 * (l / 16) + i % 4", rows];
    check(("gfx1201", 32), &[
        wmma("wmma_f32_16x16x16_f16_w32_gfx12(a, b, c)", [halves, ("float", 8, "float8")], places),
        wmma("wmma_f16_16x16x16_f16_w32_gfx12(a, b, c)", [halves, halves], places),
        wmma("wmma_i32_16x16x16_iu8_w32_gfx12(true, a, true, b, c, false)", [("char", 8, "int2"), ("int", 8, "int8")], [rows; 2]),
    ]);
    let rows = "8 * (l / 16 % 2) + 4 * (l / 32) + i";
    let halves = ("half", 4, "half4");
    let places = ["4 * (l / 16) + i", rows];
    check(("gfx1201", 64), &[
        wmma("wmma_f32_16x16x16_f16_w64_gfx12(a, b, c)", [halves, ("float", 4, "float4")], places),
        wmma("wmma_f16_16x16x16_f16_w64_gfx12(a, b, c)", [halves, halves], places),
        wmma("wmma_i32_16x16x16_iu8_w64_gfx12(true, a, true, b, c, false)", [("char", 4, "int"), ("int", 4, "int4")], [rows; 2]),
    ]);
}

#[test]
#[rustfmt::skip]
fn cdna3_keeps_its_sums_in_groups_of_four_rows() {
    let small = "4 * (l / 16) + i";
    let large = "8 * (i / 4) + 4 * (l / 32) + i % 4";
    let halves = ("half", 4, "half4");
    let float = ("float", 1, "float");
    let bytes = ("char", 8, "long");
    let four = ("float", 4, "float4");
    let sixteen = ("float", 16, "float16");
    let mfma = |call, size, types, places| BuiltIn { call, size, types, places };
    check(("gfx942", 64), &[
        mfma("mfma_f32_16x16x16f16(a, b, c, 0, 0, 0)", [16, 16], [halves, four], ["4 * (l / 16) + i", small]),
        mfma("mfma_f32_32x32x8f16(a, b, c, 0, 0, 0)", [32, 8], [halves, sixteen], ["4 * (l / 32) + i", large]),
        mfma("mfma_f32_16x16x4f32(a, b, c, 0, 0, 0)", [16, 4], [float, four], ["l / 16", small]),
        mfma("mfma_f32_32x32x2f32(a, b, c, 0, 0, 0)", [32, 2], [float, sixteen], ["l / 32", large]),
        mfma("mfma_f64_16x16x4f64(a, b, c, 0, 0, 0)", [16, 4], [("double", 1, "double"), ("double", 4, "double4")], ["l / 16", "4 * i + l / 16"]),
        mfma("mfma_i32_16x16x32_i8(a, b, c, 0, 0, 0)", [16, 32], [bytes, ("int", 4, "int4")], ["8 * (l / 16) + i", small]),
        mfma("mfma_i32_32x32x16_i8(a, b, c, 0, 0, 0)", [32, 16], [bytes, ("int", 16, "int16")], ["8 * (l / 32) + i", large]),
    ]);
}
