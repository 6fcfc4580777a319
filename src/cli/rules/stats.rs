//! `wavefold rules stats`.

use std::path::PathBuf;

use crate::base::stderr::tell;
use crate::cli::compile::RuleArgs;
use crate::cli::output::print;
use crate::tools::bench::{self, Preference, Program};
use crate::tools::inspect::Subject;
use crate::tools::inspect::usage::{Column, Usage};
use crate::{Compiler, Options, Result};

#[derive(clap::Args)]
pub struct Args {
    /// Modules and sources, or folders of them
    #[arg(value_name = "PATH", required = true)]
    inputs: Vec<PathBuf>,
    /// The column to sort by
    #[arg(long, value_enum, default_value = "uses")]
    sort: Column,
    /// Print every rule, as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    rules: RuleArgs,
    #[command(flatten)]
    options: Options,
}

impl Args {
    pub fn run(self) -> Result<bool> {
        let compiler = self.rules.compiler(self.options)?;
        let (usage, complete) = gather(&compiler, &self.inputs)?;
        print(&if self.json {
            usage.json(&compiler.rules, self.sort)
        } else {
            usage.table(&compiler.rules, self.sort)
        })?;
        Ok(complete)
    }
}

/// Also says whether all programs compiled.
pub fn gather(compiler: &Compiler, inputs: &[PathBuf]) -> Result<(Usage, bool)> {
    let (each, complete) = inspect_all(compiler, inputs, |subject, program| Usage::of(subject, &program.name))?;
    Ok((each.into_iter().fold(Usage::default(), Usage::with), complete))
}

/// What a tool makes of each kernel. Reports the programs that do not compile, and says whether all did.
pub fn inspect_all<T: Send>(
    compiler: &Compiler,
    inputs: &[PathBuf],
    tool: impl Fn(&Subject, &Program) -> T + Sync,
) -> Result<(Vec<T>, bool)> {
    let inspect = |program: &Program| {
        let compiler = compiler.with_options(program.options(&compiler.options)?);
        compiler.inspect(&program.read()?, &program.path, |subject| Ok(tool(subject, program)))
    };
    let results = bench::each(&bench::find(inputs, Preference::Modules)?, inspect);
    results.iter().filter_map(|result| result.as_ref().err()).for_each(|error| tell!("error: {error}\n"));
    let complete = results.iter().all(Result::is_ok);
    Ok((results.into_iter().flatten().flatten().collect(), complete))
}
