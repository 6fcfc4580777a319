//! `wavefold rules find`.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::path::PathBuf;

use rayon::prelude::*;

use super::stats::inspect_all;
use crate::cli::compile::RuleArgs;
use crate::cli::output::print;
use crate::tools::inspect::idioms::Idiom;
use crate::tools::inspect::shorter::shorter;
use crate::{Options, Result};

#[derive(clap::Args)]
pub struct Args {
    /// Modules and sources, or folders of them
    #[arg(value_name = "PATH", required = true)]
    inputs: Vec<PathBuf>,
    /// Search so many of the most frequent expressions
    #[arg(long, value_name = "N", default_value_t = 300)]
    expressions: usize,
    #[command(flatten)]
    rules: RuleArgs,
    #[command(flatten)]
    options: Options,
}

impl Args {
    pub fn run(self) -> Result<bool> {
        let compiler = self.rules.compiler(self.options)?;
        let (idioms, complete) = inspect_all(&compiler, &self.inputs, |subject, _| subject.idioms())?;
        let mut counts: BTreeMap<Idiom, u32> = BTreeMap::new();
        idioms.into_iter().flatten().for_each(|idiom| *counts.entry(idiom).or_default() += 1);
        let mut frequent = Vec::from_iter(counts);
        frequent.sort_by_key(|&(_, count)| Reverse(count));
        frequent.truncate(self.expressions);

        let search =
            |(idiom, count)| shorter(&compiler, &idiom).map(|it| (it.gain * count as f32, count, idiom, it.text));
        let mut found: Vec<_> = frequent.into_par_iter().filter_map(search).collect();
        found.sort_by(|a, b| b.0.total_cmp(&a.0));
        let mut text = String::new();
        let mut seen = BTreeSet::new();
        for (_, count, Idiom { expression, instructions, .. }, right) in found {
            if seen.insert((expression.clone(), right.clone())) {
                let names: Vec<&str> = instructions.iter().rev().map(|opcode| opcode.name()).collect();
                _ = writeln!(text, "; Seen {count} times, as {}.", names.join(", "));
                _ = writeln!(text, "(rule found-{} {expression} {right})", seen.len());
            }
        }
        print(&text)?;
        Ok(complete)
    }
}
