//! Sub-group and work-group functions against a plain model, under partial exec masks.

use std::process::Command;

use super::*;

/// More than one wave of either size, and the last is not full.
const ITEMS: usize = 80;

/// The values of a wave's lanes. An inactive lane has none.
type Lanes<'l> = &'l [Option<f64>];
/// What a lane gets, if that is specified.
type Model = Box<dyn Fn(Lanes, usize) -> Option<f64>>;

#[derive(Clone, Copy)]
struct Type {
    name: &'static str,
    element: &'static str,
    /// The least and the greatest value.
    range: (f64, f64),
}

const INFINITE: (f64, f64) = (f64::NEG_INFINITY, f64::INFINITY);
const INT: Type = Type { name: "int", element: "i32", range: (i32::MIN as f64, i32::MAX as f64) };
const UINT: Type = Type { name: "uint", element: "u32", range: (0.0, u32::MAX as f64) };
const CHAR: Type = Type { name: "char", element: "i8", range: (-128.0, 127.0) };
const USHORT: Type = Type { name: "ushort", element: "u16", range: (0.0, 65535.0) };
const LONG: Type = Type { name: "long", element: "i64", range: (i64::MIN as f64, i64::MAX as f64) };
const HALF: Type = Type { name: "half", element: "f16", range: INFINITE };
const FLOAT: Type = Type { name: "float", element: "f32", range: INFINITE };
const DOUBLE: Type = Type { name: "double", element: "f64", range: INFINITE };

impl Type {
    /// Wraps an integer of up to 32 bits. The others stay far within their range.
    fn wrap(self, value: f64) -> f64 {
        let (least, greatest) = self.range;
        if greatest > 1e10 { value } else { (value - least).rem_euclid(greatest - least + 1.0) + least }
    }

    fn json(self, value: f64) -> Json {
        match value {
            _ if value.is_infinite() => json!(value.to_string()),
            _ if self.range == INFINITE => json!(value),
            _ => json!(value as i64),
        }
    }
}

struct Case {
    ty: Type,
    /// Of the lane's value `x` and its number `lane`.
    expression: String,
    model: Model,
}

fn case(ty: Type, expression: &str, model: impl Fn(Lanes, usize) -> Option<f64> + 'static) -> Case {
    Case { ty, expression: expression.into(), model: Box::new(model) }
}

fn random(seed: usize) -> usize {
    crate::base::random::Random::new(seed as u64).index(1 << 24)
}

/// Small numbers, whose sums and products are exact in any order. Long sums carry into their high words.
fn input(case: &Case, item: usize) -> f64 {
    let value = match case.expression.contains("_mul") {
        true if item % 16 == 5 => 3.0,
        true if case.ty.range.0 < 0.0 && random(item).is_multiple_of(3) => -1.0,
        true => 1.0,
        false => (random(item) % 41) as f64 - 20.0,
    };
    case.ty.wrap(if case.ty.name == "long" && !case.expression.contains("_mul") { value * 3e9 } else { value })
}

fn combined(ty: Type, operation: &str, lanes: Lanes) -> f64 {
    let bits = |x: f64, y: f64, op: fn(i64, i64) -> i64| op(x as i64, y as i64) as f64;
    let values = lanes.iter().flatten().copied();
    match operation {
        "add" => ty.wrap(values.sum()),
        "mul" => values.fold(1.0, |x, y| ty.wrap(x * y)),
        "min" => values.fold(ty.range.1, f64::min),
        "max" => values.fold(ty.range.0, f64::max),
        "and" => ty.wrap(values.fold(-1.0, |x, y| bits(x, y, |x, y| x & y))),
        "or" => values.fold(0.0, |x, y| bits(x, y, |x, y| x | y)),
        "xor" => values.fold(0.0, |x, y| bits(x, y, |x, y| x ^ y)),
        "logical_and" => f64::from(values.into_iter().all(|x| x > -15.0)),
        "logical_or" => f64::from(values.into_iter().any(|x| x > 15.0)),
        _ => (values.filter(|&x| x > 0.0).count() % 2) as f64,
    }
}

/// The reduction and the scans of an operation. `prefix` starts their names.
fn scans(prefix: &str, ty: Type, operation: &'static str, argument: &str) -> Vec<Case> {
    let call = |kind| format!("{prefix}_{kind}_{operation}({argument})");
    vec![
        case(ty, &call("reduce"), move |lanes, _| Some(combined(ty, operation, lanes))),
        case(ty, &call("scan_inclusive"), move |lanes, lane| Some(combined(ty, operation, &lanes[..=lane]))),
        case(ty, &call("scan_exclusive"), move |lanes, lane| Some(combined(ty, operation, &lanes[..lane]))),
    ]
}

fn combinations() -> Vec<Case> {
    let arithmetic =
        [INT, CHAR, USHORT, LONG, HALF, FLOAT, DOUBLE].map(|ty| ["add", "mul", "min", "max"].map(|op| (ty, op, "x")));
    let bitwise = [(UINT, "and", "x"), (LONG, "or", "x"), (CHAR, "xor", "x")];
    let logical = [(INT, "logical_and", "x > -15"), (INT, "logical_or", "x > 15"), (INT, "logical_xor", "x > 0")];
    let mut cases = Vec::new();
    for (index, (ty, operation, argument)) in arithmetic.into_iter().flatten().chain(bitwise).chain(logical).enumerate()
    {
        let size = 2 << (index % 5);
        cases.extend(scans("sub_group_non_uniform", ty, operation, argument));
        cases.push(case(
            ty,
            &format!("sub_group_clustered_reduce_{operation}({argument}, {size})"),
            move |lanes, lane| Some(combined(ty, operation, lanes.chunks(size).nth(lane / size)?)),
        ));
    }
    cases
}

fn count(lanes: Lanes) -> Option<f64> {
    Some(lanes.iter().flatten().filter(|&&x| x > 0.0).count() as f64)
}

fn positive(lane: &Option<f64>) -> bool {
    lane.is_some_and(|x| x > 0.0)
}

fn ballot_word(lanes: Lanes, word: usize) -> Option<f64> {
    Some(lanes.iter().skip(32 * word).take(32).rev().fold(0.0, |bits, lane| 2.0 * bits + f64::from(positive(lane))))
}

/// What LLVM's own primitives can say too.
fn primitives() -> Vec<Case> {
    let mut cases = vec![
        case(INT, "sub_group_elect()", |lanes, lane| Some(f64::from(lanes[..lane].iter().all(Option::is_none)))),
        case(INT, "sub_group_non_uniform_all(x > -19)", |lanes, _| {
            Some(lanes.iter().flatten().all(|&x| x > -19.0).into())
        }),
        case(INT, "sub_group_non_uniform_any(x > 18)", |lanes, _| {
            Some(lanes.iter().flatten().any(|&x| x > 18.0).into())
        }),
        case(INT, "sub_group_broadcast_first(x)", |lanes, _| lanes.iter().find_map(|&x| x)),
        case(INT, "sub_group_shuffle(x, lane * 7 % 32)", |lanes, lane| *lanes.get(lane * 7 % 32)?),
        case(UINT, "sub_group_ballot((int)x > 0).x", |lanes, _| ballot_word(&signed(lanes), 0)),
        case(UINT, "sub_group_ballot((int)x > 0).y", |lanes, _| ballot_word(&signed(lanes), 1)),
        case(INT, "sub_group_ballot_exclusive_scan(sub_group_ballot(x > 0))", |lanes, lane| count(&lanes[..lane])),
    ];
    cases.extend(["add", "min", "max"].into_iter().flat_map(|op| scans("sub_group_non_uniform", INT, op, "x")));
    cases
}

fn signed(lanes: Lanes) -> Vec<Option<f64>> {
    lanes.iter().map(|lane| lane.map(|x| INT.wrap(x))).collect()
}

fn movements(wave: usize) -> Vec<Case> {
    let ballot = |function: &str, rest: &str| format!("sub_group_{function}(sub_group_ballot(x > 0){rest})");
    let mut cases = vec![
        case(INT, &ballot("ballot_bit_count", ""), |lanes, _| count(lanes)),
        case(INT, &ballot("ballot_inclusive_scan", ""), |lanes, lane| count(&lanes[..=lane])),
        case(INT, &ballot("inverse_ballot", ""), |lanes, lane| Some(positive(&lanes[lane]).into())),
        case(INT, &ballot("ballot_bit_extract", ", lane / 2"), |lanes, lane| Some(positive(&lanes[lane / 2]).into())),
        case(INT, &ballot("ballot_find_lsb", ""), |lanes, _| lanes.iter().position(positive).map(|lane| lane as f64)),
        case(INT, &ballot("ballot_find_msb", ""), |lanes, _| lanes.iter().rposition(positive).map(|lane| lane as f64)),
        case(INT, "sub_group_ballot_bit_count(get_sub_group_ge_mask())", move |_, lane| Some((wave - lane) as f64)),
        case(INT, "get_sub_group_size()", |lanes, _| Some(lanes.len() as f64)),
        case(INT, "sub_group_non_uniform_reduce_add(3)", |lanes, _| Some(3.0 * lanes.iter().flatten().count() as f64)),
        case(FLOAT, "sub_group_non_uniform_all_equal(fmax(x, 18))", |lanes, _| {
            let all: Vec<_> = lanes.iter().flatten().map(|x| x.max(18.0)).collect();
            Some(all.iter().all(|&x| x == all[0]).into())
        }),
    ];
    for ty in [CHAR, HALF, FLOAT, LONG] {
        cases.extend([
            case(ty, "sub_group_non_uniform_broadcast(x, 5)", |lanes, _| lanes[5]),
            case(ty, "sub_group_shuffle(x, get_sub_group_size() - 1 - lane)", |lanes, lane| {
                lanes[lanes.len() - 1 - lane]
            }),
            case(ty, "sub_group_shuffle_xor(x, 1)", |lanes, lane| lanes[lane ^ 1]),
            case(ty, "sub_group_shuffle_xor(x, 16)", |lanes, lane| *lanes.get(lane ^ 16)?),
            case(ty, "sub_group_shuffle_up(x, 3)", |lanes, lane| lanes[lane.checked_sub(3)?]),
            case(ty, "sub_group_shuffle_down(x, 9)", |lanes, lane| *lanes.get(lane + 9)?),
            case(ty, "sub_group_rotate(x, 7)", move |lanes, lane| *lanes.get((lane + 7) % wave)?),
            case(ty, "sub_group_clustered_rotate(x, 3, 8)", |lanes, lane| lanes[lane / 8 * 8 + (lane + 3) % 8]),
        ]);
    }
    cases.push(case(INT, "intel_sub_group_shuffle_down(x, -x, 20u)", move |lanes, lane| {
        lanes.get((lane + 20) % wave)?.map(|x| if lane + 20 < wave { x } else { -x })
    }));
    cases.push(case(INT, "intel_sub_group_shuffle_up(-x, x, 2u)", move |lanes, lane| {
        lanes.get((lane + wave - 2) % wave)?.map(|x| if lane >= 2 { x } else { -x })
    }));
    cases
}

fn program(prelude: &str, cases: &[Case]) -> String {
    let kernel = |(index, Case { ty: Type { name, .. }, expression, .. }): (usize, &Case)| {
        format!(
            "kernel void k{index}(global {name} *out, global {name} *in, global uchar *active) {{
                uint item = get_local_id(0), lane = get_sub_group_local_id();
                {name} x = in[item];
                if (active[item]) out[item] = {expression};
            }}\n"
        )
    };
    prelude.to_string() + &cases.iter().enumerate().map(kernel).collect::<String>()
}

/// Each case under each mask. `size` work-items work together.
fn launches(cases: &[Case], size: usize, masks: &[fn(usize) -> bool]) -> Vec<Launch> {
    let one = |index: usize, case: &Case, mask: fn(usize) -> bool| {
        let Case { ty, model, .. } = case;
        let values: Vec<_> = (0..ITEMS).map(|item| mask(item).then(|| input(case, item))).collect();
        let lanes = values.chunks(size).flat_map(|lanes| (0..lanes.len()).map(move |lane| (lanes, lane)));
        let expect = lanes.map(|(lanes, lane)| if lanes[lane].is_some() { model(lanes, lane) } else { Some(99.0) });
        let expect: Vec<_> = expect.map(|value| value.map(|value| ty.json(value))).collect();
        let inputs: Vec<_> = (0..ITEMS).map(|item| ty.json(input(case, item))).collect();
        let args = json!([
            {"type": ty.element, "buffer": vec![99; ITEMS], "expect": expect},
            {"type": ty.element, "buffer": inputs},
            {"type": "u8", "buffer": (0..ITEMS).map(|item| u8::from(mask(item))).collect::<Vec<_>>()},
        ]);
        launch(&format!("k{index}"), ITEMS, args)
    };
    cases.iter().enumerate().flat_map(|(index, case)| masks.iter().map(move |&mask| one(index, case, mask))).collect()
}

const MASKS: [fn(usize) -> bool; 4] = [
    |_| true,
    |item| !random(item + 500).is_multiple_of(3),
    |item| item % 32 == 21,
    |item| item > 36 && item % 16 != 15,
];

const HEADER: &str = "#include <opencl-c.h>\n#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n";

/// Checks the source in waves of 32. SPIR-V becomes the same IR, so it is only interpreted, in waves of 64.
fn check_both(cases: fn(usize) -> Vec<Case>, together: fn(usize) -> usize, masks: &[fn(usize) -> bool]) {
    if has_clang() {
        let source = program(HEADER, &cases(32));
        check(source.as_bytes(), "waves.cl", 32, &launches(&cases(32), together(32), masks));
        interpret(&as_spirv(&source), "waves.spv", 64, &launches(&cases(64), together(64), masks));
    }
}

#[test]
fn reductions_and_scans_take_only_active_lanes() {
    check_both(|_| combinations(), |wave| wave, &MASKS);
}

#[test]
fn votes_ballots_and_shuffles_follow_the_model() {
    check_both(|wave| primitives().into_iter().chain(movements(wave)).collect(), |wave| wave, &MASKS);
}

#[test]
fn work_group_functions_span_the_waves() {
    let cases = |_| {
        let operations = [(INT, "add"), (UINT, "min"), (LONG, "add"), (FLOAT, "max"), (DOUBLE, "add")];
        let mut cases: Vec<_> = operations.into_iter().flat_map(|(ty, op)| scans("work_group", ty, op, "x")).collect();
        cases.extend([
            case(LONG, "work_group_broadcast(x, 70) + work_group_broadcast(x, 1)", |items, _| {
                Some(items[70]? + items[1]?)
            }),
            case(INT, "work_group_any(item == 77) + 2 * work_group_all(item != 77)", |_, _| Some(1.0)),
        ]);
        cases
    };
    check_both(cases, |_| ITEMS, &MASKS[..1]);
}

/// The functions of `primitives`, from LLVM's built-ins for AMD GPUs, as no device library need be installed.
const FOR_LLVM: &str = r"
#define get_local_id(d) __builtin_amdgcn_workitem_id_x()
#define BELOW(low, high) __builtin_amdgcn_mbcnt_hi(high, __builtin_amdgcn_mbcnt_lo(low, 0))
#define VOTES(p) ((ulong)__builtin_amdgcn_ballot_w32(p))
#define get_sub_group_local_id() BELOW(~0u, ~0u)
#define sub_group_ballot(p) ((uint4)((uint)VOTES(p), 0, 0, 0))
#define sub_group_ballot_exclusive_scan(b) BELOW((b).x, (b).y)
#define sub_group_broadcast_first(x) __builtin_amdgcn_readfirstlane(x)
#define sub_group_elect() (lane == sub_group_broadcast_first(lane))
#define sub_group_non_uniform_all(p) (VOTES(!(p)) == 0)
#define sub_group_non_uniform_any(p) (VOTES(p) != 0)
#define sub_group_shuffle(x, from) __builtin_amdgcn_ds_bpermute(4 * (from), x)
#define add(a, b) ((a) + (b))
#define min(a, b) ((a) < (b) ? (a) : (b))
#define max(a, b) ((a) > (b) ? (a) : (b))
#define SCAN(op, x, first, end) ({ int all = first; \
    for (ulong left = VOTES(1); left; left &= left - 1) { \
        uint from = __builtin_ctzl(left); int y = __builtin_amdgcn_readlane(x, from); \
        all = from < (end) ? op(all, y) : all; } \
    all; })
";

#[test]
fn code_from_llvm_follows_the_same_model() {
    let (Some(clang), Some(_)) = (crate::testing::tool("clang"), crate::testing::tool("ld.lld")) else { return };
    let mut prelude = FOR_LLVM.to_string();
    for (operation, first) in [("add", "0"), ("min", "INT_MAX"), ("max", "INT_MIN")] {
        for (kind, end) in [("reduce", "64"), ("scan_inclusive", "lane + 1"), ("scan_exclusive", "lane")] {
            prelude +=
                &format!("#define sub_group_non_uniform_{kind}_{operation}(x) SCAN({operation}, x, {first}, {end})\n");
        }
    }
    let folder = tempfile::tempdir().unwrap();
    let cases = primitives();
    let (source, object) = (folder.path().join("waves.cl"), folder.path().join("waves.hsaco"));
    std::fs::write(&source, program(&prelude, &cases)).unwrap();
    let mut command = Command::new(clang);
    command
        .args(["-target", "amdgcn-amd-amdhsa", "-mcpu=gfx1100", "-O2", "-nogpulib", "-w", "-o"])
        .args([&object, &source]);
    assert!(command.status().unwrap().success());
    emulate(&CodeObject::load(&std::fs::read(object).unwrap()).unwrap(), &launches(&cases, 32, &MASKS), "LLVM's code");
}

#[test]
fn an_empty_sum_of_floats_is_a_positive_zero() {
    let source = "kernel void k(global float *f) {
        size_t i = get_local_id(0);
        f[i] = sub_group_scan_exclusive_add(f[i]);
        f[2 + i] = work_group_scan_exclusive_add(f[2 + i]);
    }";
    let one = 1f32.to_bits();
    let args = json!([{"type": "u32", "buffer": [one, one, one, one], "expect": [0, one, 0, one]}]);
    if has_clang() {
        check(source.as_bytes(), "sums.cl", 32, &[launch("k", 2, args)]);
    }
}
