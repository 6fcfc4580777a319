//! SPIR-V for what WGSL cannot say: integers, other shapes, conversions and single elements.

use std::fmt::Write;
use std::process::Command;

use serde_json::{Value, json};

use super::{TARGETS, assembly, numbers, run};
use crate::Folder;
use crate::tool::tool;

/// Each buffer is an array of `STRIDE` rows or columns, of `STRIDE` elements.
const STRIDE: usize = 48;

/// An older `spirv-as` does not know the extension, so its instructions are written as numbers.
fn by_number(line: &str) -> String {
    const NAMES: [&str; 5] = ["OpTypeCooperativeMatrixKHR", "Load", "Store", "MulAdd", "Length"];
    let (result, rest) = line.split_once(" = ").map_or((None, line), |(result, rest)| (Some(result), rest));
    let mut words: Vec<&str> = rest.split_whitespace().collect();
    let is_named = |name: &&str| {
        words
            .first()
            .is_some_and(|&it| [name.to_string(), format!("OpCooperativeMatrix{name}KHR")].contains(&it.into()))
    };
    let Some(index) = NAMES.iter().position(is_named) else { return line.into() };
    result.into_iter().for_each(|result| words.insert(if index == 0 { 1 } else { 2 }, result));
    format!("OpNop !{} {}", words.len() << 16 | (4456 + index), words[1..].join(" "))
}

/// A shader of one wave, in which `%pN` points to the start of buffer N. A matrix type is its name, its component, its
/// rows and columns, and its use.
fn module(
    folder: &Folder,
    lanes: u32,
    buffers: &[&str],
    matrices: &[(&str, &str, [usize; 3])],
    [constants, body]: [&str; 2],
) -> Option<String> {
    let mut text = format!(
        "OpCapability Shader\nOpCapability !6022\nOpExtension \"SPV_KHR_cooperative_matrix\"\nOpMemoryModel Logical GLSL450
        OpEntryPoint GLCompute %main \"main\"\nOpExecutionMode %main LocalSize {lanes} 1 1\n"
    );
    let mut types = String::from("%void = OpTypeVoid\n%function = OpTypeFunction %void\n%bool = OpTypeBool\n");
    for name in ["f16", "f32", "f64", "i8", "u8", "i32", "u32"] {
        let (kind, sign) = [("Float", ""), ("Int", "1"), ("Int", "0")]["fiu".find(&name[..1]).unwrap()];
        writeln!(types, "%{name} = OpType{kind} {} {sign}", &name[1..]).unwrap();
    }
    [0, 1, 2, 3, 4, 8, 16, 32, STRIDE].iter().for_each(|it| writeln!(types, "%n{it} = OpConstant %u32 {it}").unwrap());
    let mut pointers = String::new();
    for (n, ty) in buffers.iter().enumerate() {
        let size = ty[1..].parse::<u32>().unwrap() / 8;
        writeln!(text, "OpDecorate %array{n} ArrayStride {size}\nOpMemberDecorate %block{n} 0 Offset 0").unwrap();
        writeln!(text, "OpDecorate %block{n} Block\nOpDecorate %v{n} DescriptorSet 0\nOpDecorate %v{n} Binding {n}")
            .unwrap();
        writeln!(types, "%array{n} = OpTypeRuntimeArray %{ty}\n%block{n} = OpTypeStruct %array{n}").unwrap();
        writeln!(
            types,
            "%whole{n} = OpTypePointer StorageBuffer %block{n}\n%part{n} = OpTypePointer StorageBuffer %{ty}"
        )
        .unwrap();
        writeln!(types, "%v{n} = OpVariable %whole{n} StorageBuffer").unwrap();
        writeln!(pointers, "%p{n} = OpAccessChain %part{n} %v{n} %n0 %n0").unwrap();
    }
    for (name, ty, [rows, columns, role]) in matrices {
        writeln!(types, "%{name} = OpTypeCooperativeMatrixKHR %{ty} %n3 %n{rows} %n{columns} %n{role}").unwrap();
    }
    let (variables, body): (Vec<&str>, Vec<&str>) = body.lines().partition(|line| line.contains("OpVariable"));
    let variables = variables.join("\n");
    let body = body.join("\n");
    write!(text, "{types}{constants}\n%main = OpFunction %void None %function\n%entry = OpLabel\n{variables}\n")
        .unwrap();
    write!(text, "{pointers}{body}\nOpReturn\nOpFunctionEnd").unwrap();
    let source =
        folder.write("module.spvasm", text.lines().map(|line| by_number(line.trim()) + "\n").collect::<String>());
    let module = folder.path("module.spv");
    let done = Command::new(tool("spirv-as")?).args([&source, "-o", &module]).output().unwrap();
    assert!(done.status.success(), "{}", String::from_utf8_lossy(&done.stderr));
    Some(module)
}

/// Each buffer comes with what it must hold afterwards.
fn launch(lanes: u32, buffers: &[(&str, &[i64], &[i64])]) -> Value {
    let argument = |(&(ty, before, after), binding): (&(&str, &[i64], &[i64]), u32)| json!({"binding": binding, "type": ty, "buffer": before, "expect": after});
    json!({"kernel": "main", "global_size": [lanes], "args": buffers.iter().zip(0..).map(argument).collect::<Vec<_>>()})
}

/// A buffer with a matrix of that side in its corner, and zeros elsewhere.
fn corner(side: usize, element: impl Fn(usize, usize) -> i64) -> Vec<i64> {
    let at = |index: usize| (index / STRIDE, index % STRIDE);
    (0..STRIDE * STRIDE).map(at).map(|(i, j)| if i.max(j) < side { element(i, j) } else { 0 }).collect()
}

fn filled(seed: u64, ty: &str) -> Vec<i64> {
    let ranges = [("i8", (-128, 127)), ("u8", (0, 255))];
    numbers(seed, STRIDE * STRIDE, ranges.into_iter().find(|row| row.0 == ty).map_or((-7, 7), |row| row.1))
}

/// Multiplies the same three buffers once by rows and once by columns.
fn multiply(
    target @ (_, lanes): (&str, u32),
    [side, depth]: [usize; 2],
    [left, right, sum]: [&str; 3],
    saturate: bool,
) {
    let signs = [left, right, sum, sum].into_iter().zip([1, 2, 4, 8]).filter(|(ty, _)| ty.starts_with('i'));
    let flags = signs.map(|(_, flag)| flag).sum::<u32>() + 16 * u32::from(saturate);
    let mut body = String::new();
    for layout in 0..2 {
        for (index, name) in ["a", "b", "c"].into_iter().enumerate() {
            writeln!(body, "%{name}{layout} = OpCooperativeMatrixLoadKHR %{name} %p{index} %n{layout} %n{STRIDE}")
                .unwrap();
        }
        writeln!(body, "%d{layout} = OpCooperativeMatrixMulAddKHR %c %a{layout} %b{layout} %c{layout} {flags}")
            .unwrap();
        writeln!(body, "OpCooperativeMatrixStoreKHR %p{} %d{layout} %n{layout} %n{STRIDE}", 3 + layout).unwrap();
    }
    let matrices = [("a", left, [side, depth, 0]), ("b", right, [depth, side, 1]), ("c", sum, [side, side, 2])];
    let folder = Folder::new();
    let Some(module) = module(&folder, lanes, &[left, right, sum, sum, sum], &matrices, ["", &body]) else { return };

    let a = filled(1, left);
    let b = filled(2, right);
    let zeros = corner(0, |_, _| 0);
    let c: Vec<i64> = filled(3, sum).iter().map(|it| it + if saturate { i64::from(i32::MAX) - 9 } else { 0 }).collect();
    let product = |x: &[i64], y: &[i64]| {
        let exact = |i: usize, j: usize| {
            (0..depth).map(|k| x[i * STRIDE + k] * y[k * STRIDE + j]).sum::<i64>() + c[i * STRIDE + j]
        };
        corner(side, |i, j| exact(i, j).min(i32::MAX.into()))
    };
    // The transpose of a product is that of the transposes, in the other order.
    let by_rows = product(&a, &b);
    let by_columns = product(&b, &a);
    let buffers =
        [(left, &a[..], &a[..]), (right, &b, &b), (sum, &c, &c), (sum, &zeros, &by_rows), (sum, &zeros, &by_columns)];
    for way in ["--interpret", "-O2"] {
        run(&module, target, &launch(lanes, &buffers), &[way]);
    }
}

#[test]
fn rdna_multiplies_each_of_its_types_in_either_layout() {
    for target in TARGETS.into_iter().filter(|target| target.0 != "gfx942") {
        for types in [["f16", "f16", "f32"], ["f16"; 3], ["i8", "u8", "i32"], ["u8", "i8", "i32"]] {
            multiply(target, [16, 16], types, types[0] == "u8");
        }
    }
}

#[test]
fn cdna_multiplies_each_of_its_shapes_in_either_layout() {
    let halves = ["f16", "f16", "f32"];
    let bytes = ["i8", "i8", "i32"];
    let floats =
        [([16, 16], halves), ([32, 8], halves), ([16, 4], ["f32"; 3]), ([32, 2], ["f32"; 3]), ([16, 4], ["f64"; 3])];
    for (size, types) in floats.into_iter().chain([([16, 32], bytes), ([32, 16], bytes)]) {
        multiply(("gfx942", 64), size, types, size == [32, 16]);
    }
}

#[test]
fn elements_are_converted_combined_and_visited() {
    let constants = "%three = OpConstant %i32 3\n%threes = OpConstantComposite %ints %three\n%half = OpConstant %f16 0.5
        %ones = OpConstantComposite %words %n1\n%to_matrix = OpTypePointer Function %halves\n%to_half = OpTypePointer Function %f16";
    let body = "%x = OpCooperativeMatrixLoadKHR %floats %p0 %n0 %n48
        %whole = OpConvertFToS %ints %x
        %tripled = OpIMul %ints %whole %threes
        %negated = OpSNegate %ints %tripled
        %scaled = OpMatrixTimesScalar %ints %negated %three
        %one = OpBitcast %ints %ones
        %less = OpISub %ints %scaled %one
        %narrow = OpSConvert %bytes %less
        OpCooperativeMatrixStoreKHR %p1 %narrow %n1 %n48

        %wide = OpFConvert %doubles %x
        %squared = OpFMul %doubles %wide %wide
        OpCooperativeMatrixStoreKHR %p2 %squared %n0 %n48
        %short = OpFConvert %halves %squared
        %splat = OpCompositeConstruct %halves %half
        %doubled = OpFDiv %halves %short %splat
        %variable = OpVariable %to_matrix Function
        OpStore %variable %doubled
        %length = OpCooperativeMatrixLengthKHR %u32 %halves
        OpBranch %loop
        %loop = OpLabel
        %index = OpPhi %u32 %n0 %entry %next %loop
        %place = OpAccessChain %to_half %variable %index
        %old = OpLoad %f16 %place
        %new = OpFNegate %f16 %old
        OpStore %place %new
        %next = OpIAdd %u32 %index %n1
        %more = OpULessThan %bool %next %length
        OpLoopMerge %done %loop None
        OpBranchConditional %more %loop %done
        %done = OpLabel
        %visited = OpLoad %halves %variable
        OpCooperativeMatrixStoreKHR %p3 %visited %n0 %n48

        %item = OpCompositeExtract %i8 %narrow 3
        %none = OpISub %bytes %narrow %narrow
        %sparse = OpCompositeInsert %bytes %item %none 3
        OpCooperativeMatrixStoreKHR %p4 %sparse %n1 %n48";
    let types =
        [("floats", "f32"), ("doubles", "f64"), ("halves", "f16"), ("ints", "i32"), ("words", "u32"), ("bytes", "i8")];
    let x = filled(1, "f32");
    let zeros = corner(0, |_, _| 0);
    let bytes = corner(16, |i, j| -9 * x[j * STRIDE + i] - 1);
    let [squares, visited] = [1, -2].map(|factor| corner(16, |i, j| factor * x[i * STRIDE + j].pow(2)));
    for (target @ (name, lanes), role) in TARGETS.into_iter().flat_map(|target| [(target, 0), (target, 2)]) {
        let folder = Folder::new();
        let matrices = types.map(|(name, ty)| (name, ty, [16, 16, role]));
        let Some(module) = module(&folder, lanes, &["f32", "i8", "f64", "f16", "i8"], &matrices, [constants, body])
        else {
            return;
        };
        let buffers =
            [("f32", &x[..], &x[..]), ("i8", &zeros, &bytes), ("f64", &zeros, &squares), ("f16", &zeros, &visited)];
        let mut launch = launch(lanes, &buffers);
        // Negation gives zeros a sign.
        launch["args"][3]["abs"] = json!(0);
        launch["args"].as_array_mut().unwrap().push(json!({"binding": 4, "type": "i8", "buffer": zeros}));
        for way in ["--interpret", "-O2"] {
            // Each lane has put one element in its place. RDNA3 holds a factor in every 16 lanes.
            let sparse = hex::decode(run(&module, target, &launch, &[way])["buffers"]["4"].as_str().unwrap()).unwrap();
            let kept = sparse.iter().zip(&bytes).filter(|&(&byte, _)| byte != 0);
            let count = kept.inspect(|&(&byte, &wanted)| assert_eq!(i64::from(byte as i8), wanted)).count();
            assert_eq!(count as u32, if (name, role) == ("gfx1100", 0) { 16 } else { lanes });
        }
    }
}

#[test]
fn a_constant_sum_is_an_operand_if_it_is_inline() {
    let cases = [("f32", "0"), ("f32", "-4.0"), ("f32", "5.0"), ("f16", "2.0")];
    for (target @ (name, lanes), (ty, number)) in TARGETS.into_iter().flat_map(|target| cases.map(|it| (target, it))) {
        if (name, ty) == ("gfx942", "f16") {
            continue;
        }
        let constants = format!("%number = OpConstant %{ty} {number}\n%splat = OpConstantComposite %c %number");
        let body =
            "%left = OpCooperativeMatrixLoadKHR %a %p0 %n0 %n48\n%right = OpCooperativeMatrixLoadKHR %b %p0 %n1 %n48
            %sum = OpCooperativeMatrixMulAddKHR %c %left %right %splat\nOpCooperativeMatrixStoreKHR %p1 %sum %n1 %n48";
        let folder = Folder::new();
        let matrices = [("a", "f16", [16, 16, 0]), ("b", "f16", [16, 16, 1]), ("c", ty, [16, 16, 2])];
        let Some(module) = module(&folder, 64, &["f16", ty], &matrices, [&constants, body]) else { return };
        let x = filled(1, "f16");
        let start = number.parse::<f64>().unwrap() as i64;
        let sums = corner(16, |i, j| (0..16).map(|k| x[i * STRIDE + k] * x[j * STRIDE + k]).sum::<i64>() + start);
        run(&module, target, &launch(64, &[("f16", &x, &x), (ty, &corner(0, |_, _| 0), &sums)]), &[]);
        if lanes == 32 || name == "gfx942" {
            let text = assembly(&module, name);
            let product = text.lines().find(|line| line.contains("_16x16x16_f16 ")).unwrap();
            let is_folded = product.split(';').next().unwrap().trim().ends_with(&format!(", {number}"));
            assert_eq!((is_folded, is_folded && text.contains("v_accvgpr")), (number != "5.0", false), "{text}");
        }
    }
}

/// A matrix instruction writes all lanes even if exec is empty, where its result may share registers with other values.
#[test]
fn a_wave_skips_a_product_that_none_of_its_lanes_reach() {
    let constants = "OpDecorate %id BuiltIn LocalInvocationIndex\n%input = OpTypePointer Input %u32
        %id = OpVariable %input Input\n%n64 = OpConstant %u32 64";
    let body = "%left = OpCooperativeMatrixLoadKHR %a %p0 %n0 %n48\n%right = OpCooperativeMatrixLoadKHR %b %p0 %n1 %n48
        %old = OpCooperativeMatrixLoadKHR %c %p1 %n0 %n48
        %item = OpLoad %u32 %id
        %is_first = OpULessThan %bool %item %n64
        OpSelectionMerge %join None
        OpBranchConditional %is_first %then %join
        %then = OpLabel
        %new = OpCooperativeMatrixMulAddKHR %c %left %right %old
        OpBranch %join
        %join = OpLabel
        %sum = OpPhi %c %old %entry %new %then
        %column = OpSelect %u32 %is_first %n0 %n16
        %place = OpAccessChain %part2 %v2 %n0 %column
        OpCooperativeMatrixStoreKHR %place %sum %n0 %n48";
    let matrices = [("a", "f16", [16, 16, 0]), ("b", "f16", [16, 16, 1]), ("c", "f32", [16, 16, 2])];
    let folder = Folder::new();
    let Some(module) = module(&folder, 128, &["f16", "f32", "f32"], &matrices, [constants, body]) else { return };
    let [zeros, ones, fives] = [0, 1, 5].map(|number| corner(16, |_, _| number));
    let sums = corner(32, |i, j| if i < 16 { [21, 5][j / 16] } else { 0 });
    for target in TARGETS {
        run(
            &module,
            target,
            &launch(128, &[("f16", &ones, &ones), ("f32", &fives, &fives), ("f32", &zeros, &sums)]),
            &[],
        );
    }
}
