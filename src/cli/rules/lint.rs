//! `wavefold rules lint`.

use std::path::PathBuf;

use super::survey;
use crate::cli::compile::RuleArgs;
use crate::cli::output::print;
use crate::tools::inspect::lint::lint;
use crate::{Options, Result};

#[derive(clap::Args)]
pub struct Args {
    /// Rule files, or folders of them, to check against each other and the rest [default: all that are loaded]
    #[arg(value_name = "PATH")]
    files: Vec<PathBuf>,
    /// Also name the rules that fire on no kernel of this module or folder; may repeat
    #[arg(long, value_name = "PATH")]
    on: Vec<PathBuf>,
    #[command(flatten)]
    rules: RuleArgs,
    #[command(flatten)]
    options: Options,
}

impl Args {
    pub fn run(self) -> Result<bool> {
        let (compiler, first) = self.rules.compiler_with(self.options, &self.files)?;
        let gathered = (!self.on.is_empty()).then(|| survey::usage(&compiler, &self.on)).transpose()?;
        let findings = lint(&compiler.rules, first, gathered.as_ref().map(|(usage, _)| usage));
        let lines: String = findings.iter().flat_map(|finding| [finding, "\n"]).collect();
        print(&format!("{lines}{} finding(s)\n", findings.len()))?;
        Ok(findings.is_empty() && gathered.is_none_or(|(_, complete)| complete))
    }
}
