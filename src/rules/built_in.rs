//! The rule files that are compiled in.

pub const PRELUDE: &str = include_str!("../../rules/prelude.rules");

macro_rules! files {
    ($($group:literal,)*) => {
        /// Each file's group and text. Where rules replace their left side, an earlier one wins.
        pub const FILES: &[(&str, &str)] = &[$(($group, include_str!(concat!("../../rules/", $group, ".rules"))),)*];
    };
}

files! {
    "expand/conversions",
    "expand/division",
    "expand/float-division",
    "finish/flags",
    "finish/halves",
    "finish/shrink",
    "prepare/fold",
    "prepare/lanes",
    "prepare/memory",
    "prepare/narrow",
    "select/addresses",
    "select/booleans",
    "select/fields",
    "select/floats",
    "select/fusions",
    "select/graphics",
    "select/integers",
    "select/lanes",
    "select/memory",
    "select/modifiers",
    "select/narrow-floats",
    "select/packed",
    "select/packed-floats",
    "select/parts",
    "select/products",
    "select/registers",
    "select/scalar-floats",
    "select/sums",
    "simplify/arithmetic",
    "simplify/bits",
    "simplify/bytes",
    "simplify/carries",
    "simplify/comparisons",
    "simplify/floats",
    "simplify/found",
    "simplify/halves",
    "simplify/shifts",
    "split/booleans",
    "split/narrow",
    "split/wide",
}
