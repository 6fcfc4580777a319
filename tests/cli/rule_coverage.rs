//! What examples can say. The coverage of the built-in rules is checked in `src/tools/inspect/examples/tests.rs`.

use crate::{Finished, Folder, wavefold};

fn test_rules(text: &str, option: &str) -> Finished {
    let folder = Folder::new();
    wavefold(["rules", "test", option, "--proof-seconds=0", &folder.write("mine.rules", text)])
}

#[test]
fn an_example_runs_on_the_target_that_it_names() {
    let rule = |examples: &str| format!("(rule r (brev.32 ?x) (v_bfrev_b32 ?x) (if (feature sdwa))\n{examples})");
    let named = rule("(fires (brev.32 ?a) (target gfx900)) (skips (brev.32 ?a) (target gfx1201))");
    for option in ["--target=gfx1030", "--target=gfx1100"] {
        assert_eq!(test_rules(&named, option).succeeded(), "2 example(s), 0 failed\n");
    }
    let mixed = rule("(skips (brev.32 ?a) (target gfx1201)) (fires (brev.32 ?a))");
    test_rules(&mixed, "--target=gfx1030").succeeded();
    assert!(test_rules(&mixed, "--target=gfx1100").refused().contains("`r` does not fire"));
    let unknown = test_rules(&rule("(fires (brev.32 ?a) (target gfx90))"), "-O2").refused();
    assert!(unknown.contains("gfx90 is not supported") && unknown.contains("mine.rules:2:29"), "{unknown}");
}

#[test]
fn skips_covers_the_parts_of_its_term_and_not_what_they_expand_to() {
    let rule = |term: &str| format!("(rule r (brev.32 ?x) (v_bfrev_b32 ?x) (skips {term}))");
    assert!(test_rules(&rule("(not (brev.32 ?a))"), "-O2").refused().contains("`r` fires on this"));
    test_rules(&rule("(brev.64 ?a)"), "-O2").succeeded();
}
