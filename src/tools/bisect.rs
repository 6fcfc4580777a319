//! Finds the passes and rules that a failure needs, by turning off one at a time.

use std::collections::BTreeSet;

use rayon::prelude::*;

use super::differential::Case;
use crate::Compiler;
use crate::driver::pipeline::passes;

/// The options that each make the failure go away. The passes and lowerings that correct code needs cannot be turned off.
pub fn bisect(case: &Case, compiler: &Compiler) -> Vec<String> {
    let Compiler { options, rules, .. } = compiler;
    let without_pass = |name: &&str| {
        let mut options = options.clone();
        options.disabled_passes.push(name.to_string());
        case.failure(compiler, &options).is_none()
    };
    let without_rules = |name: &&str| {
        let mut rules = rules.clone();
        rules.disable(name).is_ok() && case.failure(&compiler.with(options.clone(), rules), options).is_none()
    };
    let optional = passes().filter(|pass| pass.level.is_some()).map(|pass| pass.name).collect::<Vec<_>>();
    let mut found: Vec<_> =
        optional.into_par_iter().filter(without_pass).map(|name| format!("--disable-pass {name}")).collect();
    let groups = BTreeSet::from_iter(rules.files.iter().map(|file| &file.group[..]));
    for group in groups.into_par_iter().filter(without_rules).collect::<Vec<_>>() {
        let members = rules.rules.values().filter(|rule| rules.files[rule.file].group == group);
        let members: Vec<_> = members.map(|rule| &rule.name[..]).collect();
        let needed: Vec<_> = members.into_par_iter().filter(without_rules).collect();
        found.extend([group].iter().chain(&needed).map(|name| format!("--disable {name}")));
    }
    found
}
