//! Shader tests. Each file in `tests/shaders` ends in a comment of checks, each of which starts with `@`:
//!
//! - `@run LAUNCH`: the expectations must hold in the interpreter, at `-O0` and at `-O2`.
//! - `@run-on-all LAUNCH`: and on one target of each other generation that has images.
//! - `@count N TEXT`: so many lines of the assembly have the text.
//! - `@vgprs N`: it needs at most so many VGPRs.
//! - `@refused TEXT`: the error has the text.
//!
//! WGSL and `.glsl` files go to wavefold as they are. glslc compiles the other GLSL, and `spirv-as` assembles `.spvasm`.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::tool::tool;
use crate::{Folder, wavefold};

/// The file to give to wavefold, unless a tool is missing.
fn module(path: &Path, folder: &Folder) -> Option<String> {
    let (name, arguments): (_, &[&str]) = match path.extension()?.to_str()? {
        "wgsl" => return Some(path.display().to_string()),
        "glsl" => return tool("glslc").map(|_| path.display().to_string()),
        "spvasm" if fs::read_to_string(path).unwrap().starts_with("; Version: 1.4") => {
            ("spirv-as", &["--target-env", "spv1.4"])
        }
        "spvasm" => ("spirv-as", &["--target-env", "vulkan1.0"]),
        _ => ("glslc", &["--target-env=vulkan1.3"]),
    };
    let module = folder.path("module.spv");
    let done = Command::new(tool(name)?).args(arguments).arg(path).args(["-o", &module]).output().unwrap();
    assert!(done.status.success(), "{}", String::from_utf8_lossy(&done.stderr));
    Some(module)
}

fn check(file: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/shaders").join(file);
    let folder = Folder::new();
    let Some(module) = module(&path, &folder) else { return };
    let text = fs::read_to_string(&path).unwrap();
    let comments: Vec<&str> =
        text.lines().filter_map(|line| line.strip_prefix("// ").or(line.strip_prefix("; "))).collect();
    let comments = comments.join("\n");
    let compile = || wavefold(["compile", &module, "--validate", "--emit", "asm", "-o", "-"]);
    let mut assembly = None;
    assert!(comments.contains("\n@"), "{file} checks nothing");
    for check in comments.split("\n@").skip(1) {
        match check.split_once(' ').unwrap() {
            (kind @ ("run" | "run-on-all"), launch) => {
                let launch = folder.write("launch.json", launch);
                let others = ["--target=gfx900", "--target=gfx1030", "--target=gfx1201"];
                for way in ["--interpret", "-O0", "-O2"].into_iter().chain(others.into_iter().filter(|_| kind != "run"))
                {
                    let printed = wavefold(["run", &module, "--validate", "--launch", &launch, way]).succeeded();
                    assert!(printed.contains("as expected"), "{way}: {printed}");
                }
            }
            ("count", rest) => {
                let assembly = assembly.get_or_insert_with(|| compile().succeeded());
                let (count, wanted) = rest.split_once(' ').unwrap();
                let found = assembly.lines().filter(|line| line.contains(wanted)).count();
                assert_eq!(found.to_string(), count, "{wanted} in\n{assembly}");
            }
            ("vgprs", most) => {
                let assembly = assembly.get_or_insert_with(|| compile().succeeded());
                let count =
                    assembly.lines().find_map(|line| line.trim().strip_prefix(".amdhsa_next_free_vgpr ")).unwrap();
                assert!(count.parse::<u32>().unwrap() <= most.parse().unwrap(), "it needs {count} VGPRs");
            }
            ("refused", wanted) => {
                let message = compile().refused();
                assert!(message.contains(wanted), "{message}");
            }
            _ => panic!("there is no check `{check}`"),
        }
    }
}

macro_rules! shaders {
    ($($test:ident: $file:literal,)*) => {
        $(#[test] fn $test() { check($file) })*

        #[test]
        fn every_shader_is_tested() {
            let files = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/shaders")).unwrap();
            assert_eq!(files.count(), [$($file),*].len());
        }
    };
}

shaders! {
    arrays_hold_buffers: "buffer-arrays.comp",
    arrays_hold_images_and_samplers: "image-arrays.comp",
    atomics_work_on_buffers_and_shared_memory: "atomics.comp",
    buffer_addresses_can_be_followed: "addresses.comp",
    buffers_are_robust: "robust.comp",
    contraction_can_be_forbidden: "precise.comp",
    denormals_are_flushed_on_demand: "flush.spvasm",
    descriptors_beyond_the_sgprs_are_loaded_late: "descriptors.comp",
    dxc_modules_are_read: "dxc.spvasm",
    fragment_shaders_compile_alone: "stage.frag",
    glsl_is_read_directly: "direct.glsl",
    glsl_keeps_its_order_of_evaluation_and_its_layouts: "language.glsl",
    halves_are_paired: "halves.comp",
    halves_mix_with_floats: "mixed.comp",
    images_are_fetched_and_queried: "fetch.comp",
    images_are_sampled_and_gathered: "sample.comp",
    images_convert_halves: "half-texels.comp",
    images_have_levels_faces_and_depths: "gradients.comp",
    images_take_stores_and_atomics: "store.comp",
    lanes_choose_their_own_buffers: "variable-pointers.spvasm",
    lanes_reconverge_maximally: "waterfall.wgsl",
    lengths_do_not_count_the_rest_of_the_last_word: "lengths.comp",
    loop_controls_are_honoured: "loops.comp",
    matrices_lie_in_either_order: "matrices.comp",
    naga_loop_counters_are_dropped: "bounded.spvasm",
    narrow_storage_is_laid_out: "narrow.comp",
    packed_bytes_have_dot_products: "dots.wgsl",
    quads_are_shuffled_by_dpp: "quads.comp",
    shared_blocks_alias: "shared-blocks.comp",
    short_integers_are_paired: "shorts.comp",
    standard_functions_are_right: "standard.comp",
    the_last_word_of_a_buffer_may_be_short: "odd.comp",
    switches_stay_uniform_around_divergent_cases: "commands.wgsl",
    texel_buffers_are_typed: "texels.comp",
    values_are_recomputed_to_gain_waves: "pressure.comp",
    vectors_of_constant_parts_have_the_right_components: "parts.wgsl",
    vertex_shaders_compile_alone: "stage.wgsl",
    wgsl_has_all_of_its_sub_group_extension: "lanes.wgsl",
    wgsl_keeps_its_guarantees: "guarantees.wgsl",
}
