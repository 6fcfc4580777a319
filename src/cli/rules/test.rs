//! `wavefold rules test`.

use std::path::PathBuf;

use crate::cli::compile::RuleArgs;
use crate::cli::output::print;
use crate::tools::inspect::examples;
use crate::{Options, Result};

#[derive(clap::Args)]
pub struct Args {
    /// Rule files, or folders of them, whose examples to run [default: all that are loaded]
    #[arg(value_name = "PATH")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    rules: RuleArgs,
    #[command(flatten)]
    options: Options,
}

impl Args {
    pub fn run(self) -> Result<bool> {
        let (compiler, first) = self.rules.compiler_with(self.options, &self.files)?;
        let outcome = examples::run(&compiler, first)?;
        outcome.failures.iter().for_each(|failure| tell!("error: {failure}\n\n"));
        print(&format!("{} example(s), {} failed\n", outcome.count, outcome.failures.len()))?;
        Ok(outcome.failures.is_empty())
    }
}
