//! Kernels that tempt the compiler into forms that GPUs get wrong. `docs/errata.md` has the reasons.

use crate::tool::tool;
use crate::{Folder, TARGETS, wavefold};

/// The instructions, without their comments.
fn code(name: &str, source: &str, options: &[&str]) -> Vec<String> {
    let folder = Folder::new();
    let path = folder.write(name, source);
    let text = wavefold(["compile", &path, "--validate", "--emit", "asm", "-o", "-"].iter().chain(options)).succeeded();
    let lines = text.lines().map(|line| line.split(" ; ").next().unwrap().trim().to_string());
    lines.filter(|line| line.starts_with(char::is_alphabetic) && !line.ends_with(':')).collect()
}

fn opencl(source: &str, options: &[&str]) -> Vec<String> {
    code("k.cl", source, options)
}

fn starting<'c>(code: &'c [String], start: &str) -> Vec<&'c String> {
    code.iter().filter(|line| line.starts_with(start)).collect()
}

fn meets_expectations(name: &str, source: &str, launch: &str, options: &[&str]) {
    let folder = Folder::new();
    let path = folder.write(name, source);
    let launch = folder.write("launch.json", launch);
    let printed = wavefold(["run", &path, "--validate", "--launch", &launch].iter().chain(options)).succeeded();
    assert!(printed.contains("as expected"), "{options:?}: {printed}");
}

#[test]
fn pairs_read_opposite_parities_on_gfx1100() {
    let code = code("k.wgsl", include_str!("../../benches/kernels/bilateral.wgsl"), &[]);
    let pairs: Vec<_> = code.iter().filter_map(|line| line.split_once(" :: ")).collect();
    assert!(pairs.len() > 4, "{code:#?}");
    for (first, second) in pairs {
        let vgprs = |half: &'_ str| -> Vec<Option<u32>> {
            half.split(", ").skip(1).map(|source| source.strip_prefix('v')?.parse().ok()).collect()
        };
        for (a, b) in vgprs(first).into_iter().zip(vgprs(second)).filter_map(|(a, b)| a.zip(b)) {
            assert_ne!(a % 2, b % 2, "{first} :: {second}");
        }
    }
}

#[test]
fn integers_that_look_like_signalling_nans_are_packed_whole() {
    let Some(_) = tool("clang") else { return };
    let source = "kernel void k(global ushort *halves, global ushort2 *pairs) {
        size_t i = get_local_id(0);
        pairs[i] = max((ushort2)(halves[i], halves[i + 2]), pairs[i].yx) + (ushort2)(pairs[i].y, halves[i]);
    }";
    let launch = r#"{"kernel": "k", "global_size": [1], "args": [{"type": "u16", "buffer": [31745, 0, 64513]},
        {"type": "u16", "buffer": [0, 1], "expect": [31746, 30722]}]}"#;
    TARGETS.iter().for_each(|target| meets_expectations("k.cl", source, launch, &[target]));
    assert_eq!(starting(&opencl(source, &["--target=gfx1201"]), "v_pack"), [""; 0]);
}

#[test]
fn float_dot_products_have_no_clamp_and_no_op_sel() {
    let Some(_) = tool("clang") else { return };
    let source = "#pragma OPENCL EXTENSION cl_khr_fp16 : enable
    float sum(half2 a, half2 b, float c) {
        float2 x = convert_float2(a), y = convert_float2(b);
        return x.x * y.x + (x.y * y.y + c);
    }
    kernel void k(global half2 *a, global half2 *b, global float *sums) {
        size_t i = get_local_id(0);
        sums[i] = sum(a[i], b[i].yx, sums[i]);
        sums[i + 1] = fmin(fmax(sum(a[i], b[i], sums[i + 1]), 0.0f), 1.0f);
    }";
    let launch = r#"{"kernel": "k", "global_size": [1], "args": [{"type": "f16", "buffer": [1, 2]},
        {"type": "f16", "buffer": [3, 4]}, {"type": "f32", "buffer": [5, 6], "expect": [15, 1]}]}"#;
    for target in &TARGETS[1..] {
        let options = [target, "--denormals=flush", "--fast-math"];
        meets_expectations("k.cl", source, launch, &options);
        let code = opencl(source, &options);
        let dots: Vec<_> = code.iter().filter(|line| line.contains("dot2")).collect();
        assert!(!dots.is_empty() && dots.iter().all(|it| !it.contains("clamp") && !it.contains("op_sel")), "{dots:?}");
    }
}

#[test]
fn a_saturating_byte_product_adds_apart_on_gfx1201() {
    let source = "kernel @k(%p: global) {
        %lane = local_id.x
        %wide = zext.64.32 %lane
        %at = iadd.64 %p, %wide
        %x, %y, %z = load.global.32 %at
        %product = udot4 %x, %y
        %sum = uadd_sat.32 %product, %z
        store.global.32 %at, %sum
        return
    }";
    let launch = r#"{"kernel": "k", "global_size": [1],
        "args": [{"type": "u32", "buffer": [3, 5, 4294967290], "expect": [4294967295, null, null]}]}"#;
    for (target, is_clamped) in [("--target=gfx1100", true), ("--target=gfx1201", false)] {
        meets_expectations("k.wfir", source, launch, &[target]);
        assert_eq!(starting(&code("k.wfir", source, &[target]), "v_dot4")[0].contains("clamp"), is_clamped);
    }
}

#[test]
fn samples_and_loads_of_images_share_no_clause() {
    let Some(_) = tool("clang") else { return };
    let source = "kernel void k(read_only image2d_t image, global float4 *out) {
        const sampler_t linear = CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_LINEAR;
        int2 at = (int2)(get_local_id(0), get_local_id(1));
        float2 place = as_float2(at);
        out[at.x] = read_imagef(image, at) * read_imagef(image, at.yx) + read_imagef(image, linear, place);
    }";
    for target in &TARGETS[2..] {
        let code = opencl(source, &[target]);
        assert_eq!(starting(&code, "image_").len(), 3);
        assert_eq!(starting(&code, "s_clause 2"), [""; 0], "{code:#?}");
    }
}

#[test]
fn an_invalidation_ends_before_the_next_barrier() {
    let Some(_) = tool("clang") else { return };
    for fence in ["CLK_LOCAL_MEM_FENCE", "CLK_GLOBAL_MEM_FENCE"] {
        let source = format!(
            "kernel void k(global atomic_int *flag, global int *data) {{
                int seen = atomic_load_explicit(flag, memory_order_acquire, memory_scope_device);
                barrier({fence});
                data[get_local_id(0)] += seen;
            }}"
        );
        let code = opencl(&source, &["--target=gfx1201"]);
        let after = code.iter().skip_while(|line| *line != "global_inv scope:SCOPE_DEV");
        let mut between = after.take_while(|line| !line.starts_with("s_barrier_signal"));
        assert!(between.any(|line| line.starts_with("s_wait_loadcnt") && line.ends_with(" 0")), "{code:#?}");
    }
}

#[test]
fn each_volatile_access_is_waited_for() {
    let Some(_) = tool("clang") else { return };
    let source = "kernel void k(volatile global int *data, volatile global int *flag) {
        data[get_local_id(0)] = 7;
        flag[0];
        flag[1] = 1;
    }";
    for (target, load_wait, store_wait) in [
        ("gfx900", "vmcnt(0)", "vmcnt(0)"),
        ("gfx942", "vmcnt(0)", "vmcnt(0)"),
        ("gfx1030", "vmcnt(0)", "s_waitcnt_vscnt null, 0"),
        ("gfx1100", "vmcnt(0)", "s_waitcnt_vscnt null, 0"),
        ("gfx1201", "s_wait_loadcnt 0", "s_wait_storecnt 0"),
    ] {
        let code = opencl(source, &["--target", target]);
        let parts: Vec<_> = code.chunk_by(|_, next| !next.starts_with("global_")).skip(1).collect();
        assert_eq!(parts.len(), 3, "{code:#?}");
        for (part, wait) in parts.into_iter().zip([store_wait, load_wait, store_wait]) {
            assert!(part.iter().any(|line| line.contains(wait)), "{code:#?}");
            assert_eq!(part[0].ends_with("scope:SCOPE_SYS"), target == "gfx1201");
        }
    }
}

#[test]
fn a_half_is_rounded_twice_where_the_source_allows_no_contraction() {
    let source = |permission: &str| {
        format!(
            "kernel @k(%p: global) {{
                %lane = local_id.x
                %wide = zext.64.32 %lane
                %at = iadd.64 %p, %wide
                %x, %y, %z = load.global.32 %at
                %sum = fma.32{permission} %x, %y, %z
                %half = fconvert.16.32 %sum
                store.global.16 %at, %half
                return
            }}"
        )
    };
    for (permission, count) in [("", 0), (".contract", 1)] {
        assert_eq!(starting(&code("k.wfir", &source(permission), &[]), "v_fma_mixlo").len(), count);
    }
}

#[test]
fn approximations_can_be_as_far_off_as_the_hardware_may_be() {
    let source = "kernel @k(%p: global) {
        %lane = local_id.x
        %wide = zext.64.32 %lane
        %at = iadd.64 %p, %wide
        %x = load.global.32 %at
        %root = hw_sqrt.32 %x
        store.global.32 %at, %root
        return
    }";
    for (how, root) in [("nearest", 3f32), ("low", 3f32.next_down()), ("high", 3f32.next_up())] {
        let buffer = format!(r#"{{"type": "u32", "buffer": [{}], "expect": [{}]}}"#, 9f32.to_bits(), root.to_bits());
        let launch = format!(r#"{{"kernel": "k", "global_size": [1], "args": [{buffer}]}}"#);
        for option in TARGETS.into_iter().chain(["--interpret"]) {
            meets_expectations("k.wfir", source, &launch, &[option, "--approximations", how]);
        }
    }
}

#[test]
fn atomics_of_the_system_are_those_that_the_bus_has() {
    let Some(_) = tool("clang") else { return };
    let source = |ty: &str, scope: &str| {
        let calls = ["sub", "and", "or", "xor", "min", "max", "add"].iter().zip(0..).map(|(name, at)| {
            format!("atomic_fetch_{name}_explicit(p + {at}, x, memory_order_relaxed, memory_scope_{scope});")
        });
        let calls: String = calls.collect();
        format!("kernel void k(global atomic_{ty} *p) {{ {ty} x = get_local_id(0) * 2 - 1; {calls} }}")
    };
    for (ty, element, minimum, maximum) in [("int", "i32", -1, 5), ("long", "i64", -1, 5), ("uint", "i32", 1, -1)] {
        let launch = format!(
            r#"{{"kernel": "k", "global_size": [4], "args": [{{"type": "{element}", "buffer": [20, 7, 8, 8, 2, 2, 20],
                "expect": [12, 1, -1, -16, {minimum}, {maximum}, 28]}}]}}"#
        );
        for target in TARGETS {
            meets_expectations("k.cl", &source(ty, "all_svm_devices"), &launch, &[target]);
            let [system, device] = ["all_svm_devices", "device"].map(|scope| opencl(&source(ty, scope), &[target]));
            let [loops, sums] = ["global_atomic_cmpswap", "global_atomic_add"].map(|it| starting(&system, it).len());
            assert_eq!([loops, sums, starting(&system, "global_atomic").len()], [5, 2, 7], "{system:#?}");
            assert_eq!(starting(&device, "global_atomic_cmpswap"), [""; 0]);
        }
    }
}

#[test]
fn the_width_of_a_buffer_image_counts_texels() {
    let Some(_) = tool("clang") else { return };
    let source = "kernel void k(read_only image1d_buffer_t image, global int *out) {
        out[0] = get_image_width(image);
        out[1] = read_imagei(image, get_image_width(image) - 1).y;
    }";
    let launch = r#"{"kernel": "k", "global_size": [1], "args": [
        {"type": "i32", "buffer": [1, 2, 3, 4, 5, 6], "image": {"size": [3], "format": "rg32i", "texel_buffer": true}},
        {"type": "i32", "buffer": [0, 0], "expect": [3, 6]}]}"#;
    for option in TARGETS[2..].iter().chain(&["--interpret"]) {
        meets_expectations("k.cl", source, launch, &[option]);
    }
}

#[test]
fn a_trap_that_may_be_ignored_is_followed_by_a_halt() {
    let source = "kernel @k(%p: global) {
        %lane = local_id.x
        %is_bad = ieq.32 %lane, 3
        branch %is_bad, bad, good
    bad:
        trap
        jump good
    good:
        store.global.32 %p, %lane
        return
    }";
    let launch = r#"{"kernel": "k", "global_size": [1], "args": [{"type": "u32", "buffer": [9], "expect": [0]}]}"#;
    for option in TARGETS.into_iter().chain(["--wave=64"]) {
        meets_expectations("k.wfir", source, launch, &[option]);
    }
    let of_target = code("k.wfir", source, &["--target=gfx1100"]);
    let after = of_target.iter().skip_while(|line| *line != "s_trap 2").filter(|line| !line.starts_with("s_delay"));
    let names: Vec<_> = after.take(8).map(|line| line.split(' ').next().unwrap()).collect();
    assert_eq!(names.join(" "), "s_trap s_sendmsg_rtn_b32 s_waitcnt s_and_b32 s_or_b32 s_sendmsg s_sethalt s_branch");
    assert_eq!(starting(&code("k.wfir", source, &["--target=gfx1201"]), "s_sethalt"), [""; 0]);
}

#[test]
fn llvm_ir_says_whether_an_atomic_may_cross_the_bus() {
    let agent = r#"syncscope("agent")"#;
    for (scope, promise, target, loops) in [
        ("", "", "--target=gfx1201", 1),
        ("", ", !amdgpu.no.remote.memory !0", "--target=gfx1201", 0),
        (agent, "", "--target=gfx1201", 0),
        (agent, "", "--target=gfx1100", 1),
        (agent, ", !amdgpu.no.fine.grained.memory !0", "--target=gfx1100", 0),
    ] {
        let source = format!(
            "target triple = \"amdgcn-amd-amdhsa\"
            define amdgpu_kernel void @k(ptr addrspace(1) %p, i32 %x) {{
                %old = atomicrmw or ptr addrspace(1) %p, i32 %x {scope} monotonic, align 4{promise}
                ret void
            }}
            !0 = !{{}}"
        );
        assert_eq!(starting(&code("k.ll", &source, &[target]), "global_atomic_cmpswap").len(), loops, "{source}");
    }
}
