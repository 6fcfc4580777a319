//! `wavefold rules`: the commands for rule authors.

mod find;
mod prove;
mod survey;

use std::path::PathBuf;

use super::compile::CompilerArgs;
use super::inspect::Focus;
use super::output::print;
use crate::Result;
use crate::tools::inspect::usage::Column;
use crate::tools::inspect::{examples, lint, why_not};

pub(super) const EXAMPLES: &str = "\
Examples:
  wavefold rules prove mine.rules
  wavefold rules test mine.rules
  wavefold rules lint mine.rules
  wavefold rules why-not my-rule kernel.wgsl --rules mine.rules
  wavefold rules stats examples --sort time
  wavefold rules find kernels > found.rules";

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Prove rules with z3, at every width and in every float mode
    #[command(after_help = prove::EXAMPLES)]
    Prove(prove::Args),
    /// Run the examples that rules carry
    Test {
        /// Rule files, or folders of them, whose examples to run [default: all that are loaded]
        #[arg(value_name = "PATH")]
        files: Vec<PathBuf>,
        #[command(flatten)]
        compiler: CompilerArgs,
    },
    /// Find duplicate, subsumed and never-firing rules
    Lint {
        /// Rule files, or folders of them, to check against each other and the rest [default: all that are loaded]
        #[arg(value_name = "PATH")]
        files: Vec<PathBuf>,
        /// Also name the rules that fire on no kernel of this module or folder; may repeat
        #[arg(long, value_name = "PATH")]
        on: Vec<PathBuf>,
        #[command(flatten)]
        compiler: CompilerArgs,
    },
    /// Show where a rule came nearest to firing on a kernel, and what stopped it
    WhyNot {
        /// The rule's name
        rule: String,
        /// Look only at what comes from this line of the source
        #[arg(long, value_name = "N")]
        line: Option<u32>,
        /// Show so many terms of each kernel
        #[arg(long, value_name = "N", default_value_t = 3)]
        top: usize,
        #[command(flatten)]
        focus: Focus,
    },
    /// Count each rule's matches, nodes, time and uses over some kernels
    Stats {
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
        compiler: CompilerArgs,
    },
    /// Find rules for the frequent expressions of some kernels, prove them, and rank them by what they save
    Find(find::Args),
}

impl Command {
    /// Says whether all went well.
    pub fn run(self) -> Result<bool> {
        match self {
            Command::Prove(args) => args.run(),
            Command::Test { files, compiler } => {
                let (compiler, first) = compiler.build_with(&files)?;
                let examples::Outcome { count, failures } = examples::run(&compiler, first)?;
                failures.iter().for_each(|failure| tell!("error: {failure}\n\n"));
                print(&format!("{count} example(s), {} failed\n", failures.len())).map(|()| failures.is_empty())
            }
            Command::Lint { files, on, compiler } => {
                let (compiler, first) = compiler.build_with(&files)?;
                let gathered = (!on.is_empty()).then(|| survey::usage(&compiler, &on)).transpose()?;
                let findings = lint::lint(&compiler.rules, first, gathered.as_ref().map(|(usage, _)| usage));
                let lines: String = findings.iter().flat_map(|finding| [finding, "\n"]).collect();
                print(&format!("{lines}{} finding(s)\n", findings.len()))?;
                Ok(findings.is_empty() && gathered.is_none_or(|(_, complete)| complete))
            }
            Command::WhyNot { rule, line, top, focus } => {
                let compiler = focus.input.build()?;
                let rule = compiler.rules.named(&rule)?;
                let answers = focus.inspect_with(&compiler, |subject| why_not::answer(subject, rule, line, top))?;
                print(&answers.join("\n")).map(|()| true)
            }
            Command::Stats { inputs, sort, json, compiler } => {
                let compiler = compiler.build()?;
                let (usage, complete) = survey::usage(&compiler, &inputs)?;
                let rules = &compiler.rules;
                print(&if json { usage.json(rules, sort) } else { usage.table(rules, sort) }).map(|()| complete)
            }
            Command::Find(args) => args.run(),
        }
    }
}
