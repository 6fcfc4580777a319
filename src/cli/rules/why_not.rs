//! `wavefold rules why-not`.

use crate::Result;
use crate::cli::compile::Input;
use crate::cli::output::print;
use crate::tools::inspect::why_not::answer;

#[derive(clap::Args)]
pub struct Args {
    /// The rule's name
    rule: String,
    /// Look only at what comes from this line of the source
    #[arg(long, value_name = "N")]
    line: Option<u32>,
    /// Show so many terms of each kernel
    #[arg(long, value_name = "N", default_value_t = 3)]
    top: usize,
    #[command(flatten)]
    input: Input,
}

impl Args {
    pub fn run(self) -> Result<bool> {
        let compiler = self.input.compiler()?;
        let rule = compiler.rules.named(&self.rule)?;
        let answers = self.input.inspect_with(&compiler, |subject| answer(subject, rule, self.line, self.top))?;
        print(&answers.join("\n")).map(|()| true)
    }
}
