//! Bad input, and files as users really save them.

use super::super::wgsl;
use super::*;

const SHADER: &str = "@group(0) @binding(0) var<storage, read_write> data: array<vec3f>;
@group(0) @binding(1) var picture: texture_2d<f32>;
@id(7) override scale = 2.0;
var<workgroup> count: atomic<u32>;
fn twice(x: ptr<function, vec3f>) { *x = normalize(*x) * mat3x3(*x, *x, *x) * scale; }
@compute @workgroup_size(8) fn main(@builtin(global_invocation_id) id: vec3u) {
    var x = data[id.x] + textureLoad(picture, id.xy, 0).rgb;
    for (var i = 0u; i < subgroupAdd(id.y); i++) { switch i { case 1, 4: { twice(&x); } default: { continue; } } }
    data[atomicAdd(&count, 1)] = x;
}\n";

fn module() -> Vec<u8> {
    wgsl::compile(SHADER, Path::new("a.wgsl"), &[], &Options::default()).unwrap().0
}

fn text_of(source: &[u8], language: Language, options: &Options) -> Result<String> {
    read_bytes(source, language, Path::new("a"), &Bump::new(), options, &mut Report::default())
        .map(|module| crate::ir::text::print(&module))
}

#[test]
fn a_truncated_module_is_refused_wherever_it_ends() {
    let module = module();
    for length in 0..module.len() {
        assert!(refusal(&module[..length], "cut.spv", &Options::default()).starts_with("cut.spv: "));
    }
}

#[test]
fn a_damaged_module_is_read_or_refused() {
    let kernel = "kernel void k(global float4 *f, local long *l, int n, read_only image2d_t in) {
        float4 own[9] = {0}; own[n] = fract(f[1], f + 2) + read_imagef(in, (int2)n); atom_max(l, work_group_reduce_add(n));
        printf(\"%d\", sub_group_shuffle(n, 1)); vstore_half4(own[n / 2], 1, (global half *)f); }";
    let mut modules = vec![module()];
    modules.extend(has_clang().then(|| as_spirv(kernel)));
    let mut numbers = crate::base::random::Random::new(1);
    let mut refused = 0;
    let mut random = |bound| numbers.index(bound);
    for module in modules.iter().cycle().take(9000) {
        let mut damaged = module.clone();
        let (words, _) = damaged.as_chunks_mut::<4>();
        for _ in 0..=random(3) {
            let at = random(words.len());
            match random(4) {
                0 => words[at] = words[random(words.len())],
                1 => words[at] = [0, 1 << 31, u32::MAX, 1 << 20][random(4)].to_le_bytes(),
                2 => words[at][0] = random(256) as u8,
                _ => words[at][0] = words[at][0].wrapping_add(random(7) as u8).wrapping_sub(3),
            }
        }
        refused += usize::from(text_of(&damaged, Language::Spirv, &Options::default()).is_err());
    }
    assert!((1000..8900).contains(&refused), "{refused} were refused");
}

#[test]
fn byte_order_does_not_matter() {
    let swapped: Vec<_> = module().chunks(4).flat_map(|word| word.iter().rev().copied()).collect();
    let [little, big] = [module(), swapped].map(|bytes| text_of(&bytes, Language::Spirv, &Options::default()).unwrap());
    assert_eq!(little, big);
}

#[test]
fn line_ends_and_a_byte_order_mark_do_not_matter() {
    let glsl = "#version 450\nlayout(local_size_x = 2) in;\nlayout(binding = 0) buffer B { int b; };\nvoid main() { b = 1; }\n";
    let opencl = "#define ONE \\\n 1\nkernel void k(global int *p) {\n *p = ONE; }\n";
    let sources = [(SHADER, Language::Wgsl), (glsl, Language::Glsl), (opencl, Language::Opencl)];
    let can_read = |language| match language {
        Language::Opencl => has_clang(),
        Language::Glsl => crate::testing::tool("glslc").is_some(),
        _ => true,
    };
    for (source, language) in sources.into_iter().filter(|&(_, language)| can_read(language)) {
        let saved = format!("\u{feff}{}", source.replace('\n', "\r\n"));
        let [clean, saved] =
            [source, &saved].map(|text| text_of(text.as_bytes(), language, &Options::default()).unwrap());
        assert_eq!(clean, saved);
    }
}

#[test]
fn messages_name_the_place() {
    let message = |source: &str, name| refusal(source.as_bytes(), name, &Options::default());
    assert!(message("\nfn f() { let x = y; }", "a.wgsl").starts_with("a.wgsl: line 2, column 18: "));
    let after_parts = "const A = vec3f(vec2(), 1); const B = vec3(vec2(), 1) + y;";
    assert!(message(after_parts, "a.wgsl").starts_with("a.wgsl: line 1, column 57: "));
    let refused = message(&SHADER.replace("texture_2d", "texture_multisampled_2d"), "a.wgsl");
    assert!(refused.starts_with("a.wgsl: kernel main: OpLoad at byte "), "{refused}");
    if has_clang() {
        assert!(message("kernel void k() {\n  nothing = 1; }", "my kernel.cl").contains("my kernel.cl:2:3: error"));
        let undefined = message("int missing(int); kernel void k(global int *p) { *p = missing(1); }", "a.cl");
        assert!(undefined.contains("call of missing: the function is declared and not defined"), "{undefined}");
    }
}

#[test]
fn entries_and_constants_must_exist() {
    let constant =
        |name: &str, value: &str| Options { constants: vec![(name.into(), value.into())], ..Options::default() };
    for name in ["scale", "7"] {
        assert!(text_of(SHADER.as_bytes(), Language::Wgsl, &constant(name, "2.75")).unwrap().contains("2.75"));
    }
    assert!(
        refusal(SHADER.as_bytes(), "a.wgsl", &constant("size", "1")).ends_with("no specialisation constant `size`")
    );
    assert!(refusal(&module(), "a.spv", &constant("9", "1")).ends_with("no specialisation constant `9`"));
    let entry = Options { entries: vec!["start".into()], ..Options::default() };
    assert!(refusal(&module(), "a.spv", &entry).ends_with("there is no entry point `start`: the module has main"));
}

#[test]
fn deep_nesting_overflows_no_stack() {
    let sum = format!("@compute @workgroup_size(1) fn main() {{ var x = 1; x = x{}; }}", " + x".repeat(5000));
    assert!(text_of(sum.as_bytes(), Language::Wgsl, &Options::default()).is_ok_and(|text| text.contains("kernel")));
    assert!(refusal("(".repeat(200_000).as_bytes(), "a.wgsl", &Options::default()).contains("limit of 131072"));
}

#[test]
fn an_override_needs_a_fitting_value_only_where_it_is_used() {
    let source = "override count: u32; var<workgroup> shared_part: array<u32, count>;
        @compute @workgroup_size(count) fn user() { shared_part[0] = count; }
        @compute @workgroup_size(1) fn other() {}";
    let read = |entry: &str, value: Option<&str>| {
        let constants = Vec::from_iter(value.map(|value| ("count".into(), value.into())));
        let options = Options { entries: vec![entry.into()], constants, ..Options::default() };
        text_of(source.as_bytes(), Language::Wgsl, &options).unwrap_or_else(|error| error.to_string())
    };
    assert!([None, Some("3")].iter().all(|&value| read("other", value).contains("kernel @other")));
    assert!(read("user", Some("3")).contains("local_size 3 1 1"));
    assert!(read("user", None).contains("--constant count=VALUE"));
    assert!(read("user", Some("2.5")).contains("does not fit"));
}

#[test]
fn sub_groups_may_be_enabled_in_any_list() {
    let read = |directives: &str| {
        let source = format!("{directives} @compute @workgroup_size(1) fn main() {{ let subgroups = 1h; }}");
        text_of(source.as_bytes(), Language::Wgsl, &Options::default())
    };
    for directives in [
        "enable subgroups; enable f16;",
        "/* ; /* */ */ enable subgroups, f16;",
        "diagnostic(off, subgroup_uniformity); enable f16, // ;\n subgroups,; requires subgroup_id;",
    ] {
        read(directives).unwrap_or_else(|error| panic!("{directives}: {error}"));
    }
    for directives in ["enable subgroups;", "enable subgroups f16;", "enable f16; enable;"] {
        assert!(read(directives).is_err(), "{directives}");
    }
}
