//! `wavefold rules`: the commands for rule authors, each in a file of its own.

mod find;
mod lint;
mod prove;
mod stats;
mod survey;
mod test;
mod why_not;

use crate::Result;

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
    Test(test::Args),
    /// Find duplicate, subsumed and never-firing rules
    Lint(lint::Args),
    /// Show where a rule came nearest to firing on a kernel, and what stopped it
    WhyNot(why_not::Args),
    /// Count each rule's matches, nodes, time and uses over some kernels
    Stats(stats::Args),
    /// Find rules for the frequent expressions of some kernels, prove them, and rank them by what they save
    Find(find::Args),
}

impl Command {
    /// Says whether all went well.
    pub fn run(self) -> Result<bool> {
        match self {
            Command::Prove(args) => args.run(),
            Command::Test(args) => args.run(),
            Command::Lint(args) => args.run(),
            Command::WhyNot(args) => args.run(),
            Command::Stats(args) => args.run(),
            Command::Find(args) => args.run(),
        }
    }
}
