//! Checks that rules are true: on values when they are loaded, and for all values with a solver.

mod cache;
mod claim;
mod counterexample;
mod formula;
mod latitude;
mod machine;
mod operations;
mod proof;
mod regroup;
mod smt;
mod solver;
#[cfg(test)]
mod tests;
mod trial;
mod verdict;

use rayon::prelude::*;

use crate::Result;
use crate::rules::{Instance, Rule, Rules};
use claim::claims;
pub use counterexample::Counterexample;
pub use proof::{Proof, Prover};
use regroup::Regrouping;
use trial::Trial;
pub use verdict::Verdict;

/// The walks that each claim of an added rule gets.
const WALKS_AT_LOAD: usize = 24;

/// Refuses a rule that is not built in, if some values show it false.
pub fn try_added(rules: &Rules) -> Result<()> {
    let built_in: Vec<bool> = rules.files.iter().map(|file| file.is_built_in()).collect();
    let added: Vec<_> = rules.instances.iter().filter(|it| !built_in[rules.rules[it.rule].file]).collect();
    if added.is_empty() {
        return Ok(());
    }
    let objection = added.par_iter().find_map_first(|instance| {
        let rule = &rules.rules[instance.rule];
        Verdict::Refuted(search(rule, instance, WALKS_AT_LOAD)?.into()).objection(rules, rule)
    });
    objection.map_or(Ok(()), Err)
}

/// A rule that may regroup is true if it is so over the reals, or else bit for bit.
fn search(rule: &Rule, instance: &Instance, walks: usize) -> Option<Counterexample> {
    let over_reals = match Regrouping::new(rule, instance) {
        Some(regrouping) => Some(regrouping.search()?),
        None => None,
    };
    let found = claims(rule, instance).into_iter().flatten().find_map(|claim| Trial::new(&claim).search(walks))?;
    Some(over_reals.unwrap_or(found))
}
