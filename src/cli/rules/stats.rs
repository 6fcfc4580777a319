//! `wavefold rules stats`.

use std::path::PathBuf;

use super::survey;
use crate::cli::compile::RuleArgs;
use crate::cli::output::print;
use crate::tools::inspect::usage::Column;
use crate::{Options, Result};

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
        let (usage, complete) = survey::usage(&compiler, &self.inputs)?;
        print(&if self.json {
            usage.json(&compiler.rules, self.sort)
        } else {
            usage.table(&compiler.rules, self.sort)
        })?;
        Ok(complete)
    }
}
