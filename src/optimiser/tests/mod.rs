mod random;

use bumpalo::Bump;

use super::*;
use crate::base::passes::PassManager;
use crate::ir::text::{parse, print_function};
use crate::isa::Target;
use crate::simulation::interpreter;
use crate::simulation::launch::{Launch, parse_launches};

fn launch(a: u32, b: u32) -> Launch {
    let words = |count: u32| Vec::from_iter((0..count).map(|index| index.wrapping_mul(0x9e37_79b9) >> (index % 32)));
    let items = random::WORK_ITEMS;
    let input = words(random::WORDS);
    let output = words(items * random::WORDS);
    let text = format!(
        r#"{{"kernel": "k", "global_size": [{items}], "local_size": [{items}], "args": [
            {{"type": "u32", "buffer": {output:?}}}, {{"type": "u32", "buffer": {input:?}}},
            {{"type": "u32", "value": [{a}]}}, {{"type": "u32", "value": [{b}]}}]}}"#
    );
    parse_launches(&text).unwrap().remove(0)
}

/// Checks that preparing changes no result, and that all that it claims is true.
fn compare(source: &str, level: u8) -> Result<(), String> {
    let arena = Bump::new();
    let module = parse(source, &arena).map_err(|error| error.to_string())?;
    let rules = crate::Rules::built_in();
    let index = egraph::Index::new(&rules, &Target::GFX1100, level > 0);
    let prepared =
        prepare(&module, &module.kernels[0], &arena, &Target::GFX1100, &index, &mut PassManager::at_level(level))
            .map_err(|error| error.to_string())?;
    let strict = interpreter::Options { strict_wraps: true, most_instructions: 1 << 22, ..Default::default() };
    let fail = |reason: String| format!("{reason}\n{}", print_function(&prepared.function, None));
    for launch in [launch(2, 5), launch(0x7fff_fffe, 0xffff_fffd)] {
        let before = interpreter::run(&module, &launch, &strict).map_err(|error| format!("the source: {error}"))?;
        let after =
            interpreter::run_prepared(&module, &prepared, &launch, &strict).map_err(|error| fail(error.to_string()))?;
        if before.buffers != after.buffers {
            return Err(fail("the results differ".into()));
        }
    }
    Ok(())
}

/// `WAVEFOLD_SEEDS` asks for a longer run.
#[test]
fn random_kernels_keep_their_meaning() {
    let seeds = std::env::var("WAVEFOLD_SEEDS").map_or(100, |count| count.parse().unwrap());
    for seed in 0..seeds {
        let source = random::kernel(seed);
        for level in [0, 2] {
            if let Err(reason) = compare(&source, level) {
                panic!("seed {seed} at level {level}: {reason}\n{source}");
            }
        }
    }
}
