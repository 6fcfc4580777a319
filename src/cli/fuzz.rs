//! `wavefold fuzz`.

use std::path::PathBuf;

use bumpalo::Bump;
use rayon::prelude::*;
use serde_json::Value;

use super::compile::CompilerArgs;
use super::output::print;
use super::progress;
use super::reduce::{load, save};
use crate::driver::compiler::read;
use crate::ir::{Module, text};
use crate::tools::bench::Shard;
use crate::tools::coverage::Coverage;
use crate::tools::differential::Case;
use crate::tools::generator::Generator;
use crate::tools::reduce::reduce;
use crate::{Compiler, Error, Log, Result};

/// The kernels whose failures are shown together, in the order of their seeds.
const BATCH: usize = 250;
const BATCHES_BETWEEN_LINES: usize = 40;
const MOST_INSTRUCTIONS: u64 = 5_000_000;

pub(super) const EXAMPLES: &str = "\
Examples:
  wavefold fuzz --rules mine.rules
  wavefold fuzz --count 100000 --target gfx1201 --out found --reduce
  wavefold fuzz --stage fragment --target gfx900
  wavefold fuzz kernels.cl --launch launches.json";

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Stage {
    /// Kernels
    Compute,
    /// Fragment shaders, each with a vertex stage and a small draw
    Fragment,
}

#[derive(clap::Args)]
pub(super) struct Args {
    /// Check this module's launches, in place of random kernels
    #[arg(value_name = "INPUT", requires = "launch", conflicts_with_all = ["count", "coverage", "stage"])]
    input: Option<PathBuf>,
    /// The launch file for INPUT
    #[arg(long, value_name = "FILE.json", requires = "input")]
    launch: Option<PathBuf>,
    /// What to generate
    #[arg(long, value_enum, default_value = "compute")]
    stage: Stage,
    /// That of the first kernel; the others follow it
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u32,
    /// How many kernels, in all shards together
    #[arg(long, value_name = "N", default_value_t = 1000, value_parser = clap::value_parser!(u32).range(..=10_000_000))]
    count: u32,
    /// Do only the I-th of N parts of the work, from 1
    #[arg(long, value_name = "I/N", default_value = "1/1")]
    shard: Shard,
    /// Save each failing kernel and its launch here, under its seed
    #[arg(long, value_name = "FOLDER")]
    out: Option<PathBuf>,
    /// Shrink the failing kernels that are saved
    #[arg(long, requires = "out")]
    reduce: bool,
    /// Save the kernels that pass too
    #[arg(long, requires = "out")]
    keep_all: bool,
    /// Count the rules and the instructions that the kernels reach
    #[arg(long)]
    coverage: bool,
    /// Compile each kernel in only one of the five ways, in turn
    #[arg(long)]
    one_level: bool,
    /// Leave the validators off, so that only a wrong result or a fault counts
    #[arg(long, conflicts_with = "validate")]
    no_validate: bool,
    #[command(flatten)]
    compiler: CompilerArgs,
}

impl Args {
    pub fn run(mut self) -> Result<bool> {
        self.compiler.options.validate = !self.no_validate;
        let compiler = &self.compiler.build()?;
        if let Some(folder) = &self.out {
            std::fs::create_dir_all(folder).map_err(|error| Error::new(error).within(folder.display()))?;
        }
        let arena = Bump::new();
        let given = self.input.as_ref().zip(self.launch.as_ref());
        let given = given.map(|(path, launches)| load(compiler, path, launches, &arena)).transpose()?;
        let generator = Generator::new(&compiler.rules);
        let first = u64::from(self.seed);
        let seeds = self.shard.of(first..first + given.as_ref().map_or(self.count.into(), |it| it.1.len() as u64));
        let draws = self.stage == Stage::Fragment;
        let unit = if draws { "shaders" } else { "kernels" };
        let bar = progress::bar(seeds.len(), unit);
        let check = |&seed: &u64| {
            bar.inc(1);
            if let Some((module, launches)) = &given {
                return Ok((self.check(compiler, seed, module, &launches[(seed - first) as usize])?, None));
            }
            let (text, launch) = if draws { generator.pipeline(seed) } else { generator.kernel(seed) };
            let arena = Bump::new();
            let path = PathBuf::from(format!("{seed}.wfir"));
            let (module, _) = read(text.as_bytes(), &path, &arena, &compiler.frontend(), &mut Log::default())?;
            let reached = self.coverage.then(|| Coverage::of(compiler, &text));
            Ok((self.check(compiler, seed, &module, &launch)?, reached.flatten()))
        };
        let mut failing = 0;
        let mut coverage = Coverage::default();
        for (number, batch) in (1usize..).zip(seeds.chunks(BATCH)) {
            for (problem, reached) in batch.par_iter().with_max_len(1).map(check).collect::<Result<Vec<_>>>()? {
                failing += usize::from(problem.is_some());
                problem.map_or(Ok(()), |line| bar.suspend(|| print(&line)))?;
                coverage = reached.into_iter().fold(coverage, Coverage::with);
            }
            if number.is_multiple_of(BATCHES_BETWEEN_LINES) {
                bar.suspend(|| tell!("{failing} failing up to seed {}\n", batch[batch.len() - 1]));
            }
        }
        drop(bar);
        let report = if self.coverage { coverage.report(compiler) } else { String::new() };
        print(&format!("{report}{} {unit}, {failing} failing\n", seeds.len())).map(|()| failing == 0)
    }

    /// A line that says what is wrong, if anything is.
    fn check(&self, compiler: &Compiler, seed: u64, module: &Module, launch: &Value) -> Result<Option<String>> {
        let save = |texts| self.out.as_ref().map_or(Ok(()), |folder| save(&folder.join(seed.to_string()), texts));
        let line = |error, options: &str| format!("seed {seed}{options}: {error}\n");
        let arena = &Bump::new();
        let mut case = match Case::new(module.clone(), launch.clone(), compiler, MOST_INSTRUCTIONS) {
            Ok(case) => case,
            Err(error) => return save([text::print(module), launch.to_string()]).map(|()| Some(line(error, ""))),
        };
        let Some((options, failure)) = case.first_failure(compiler, seed, self.one_level) else {
            return if self.keep_all { save(case.files()).map(|()| None) } else { Ok(None) };
        };
        if self.reduce {
            reduce(&mut case, compiler, &options, arena, |_| {});
        }
        let limits = ["--node-budget", "--max-vgprs", "--max-sgprs"].iter();
        let limits = limits.zip([options.node_budget, options.max_vgprs, options.max_sgprs]);
        let limits = String::from_iter(limits.filter_map(|(flag, limit)| Some(format!(" {flag} {}", limit?))));
        let validate = if options.validate { " --validate" } else { "" };
        save(case.files()).map(|()| Some(line(failure, &format!(", -O {}{limits}{validate}", options.level))))
    }
}
