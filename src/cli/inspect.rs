//! The commands that look into one kernel: `explain`, `page` and `egraph`. Also `costs`.

use std::path::PathBuf;

use super::compile::Input;
use super::logging;
use super::output::{print, write, write_all};
use crate::base::error::refuse;
use crate::base::symbols;
use crate::simulation::launch::read_launches;
use crate::tools::inspect::explain::{self, Question};
use crate::tools::inspect::export::{View, export};
use crate::tools::inspect::{Subject, page};
use crate::{Compiler, Options, Result, Rules};

pub(super) const EXPLAIN_EXAMPLES: &str = "\
Examples:
  wavefold explain examples/saxpy.wgsl
  wavefold explain examples/saxpy.wgsl --instruction v_fma
  wavefold explain examples/saxpy.wgsl --line 9
  wavefold explain examples/scene.vert --fragment examples/scene.frag --stage fragment --line 17";

/// An input, and which of its stages to look into.
#[derive(clap::Args)]
pub(super) struct Focus {
    /// Only this stage of a pipeline, by its symbol in the code object
    #[arg(long, value_name = "SYMBOL", value_parser = ["hull", "vertex", "fragment"])]
    stage: Option<String>,
    #[command(flatten)]
    pub input: Input,
}

#[derive(clap::Args)]
pub(super) struct Explain {
    /// An instruction: its number in the listing, or the start of its name
    #[arg(long, value_name = "N|NAME", group = "question")]
    instruction: Option<String>,
    /// The instructions that come from a line of the source
    #[arg(long, value_name = "N", group = "question")]
    line: Option<u32>,
    /// A value, as another answer names it
    #[arg(long, value_name = "eN", group = "question", value_parser = value)]
    value: Option<usize>,
    #[command(flatten)]
    focus: Focus,
}

fn value(text: &str) -> Result<usize, &'static str> {
    let name = text.split([':', '@']).next().unwrap_or(text);
    name.strip_prefix('e').unwrap_or(name).parse().map_err(|_| "expected a value such as `e12`")
}

impl Explain {
    pub fn run(&self) -> Result<()> {
        let asked = self.instruction.clone().map(Question::Instruction);
        let answers = match asked.or(self.line.map(Question::Line)).or(self.value.map(Question::Value)) {
            Some(question) => vec![self.focus.inspect_one(|subject| explain::answer(subject, &question))?],
            None => self.focus.inspect(|subject| explain::answer(subject, &Question::Overview))?,
        };
        print(&answers.join("\n"))
    }
}

#[derive(clap::Args)]
pub(super) struct Page {
    /// The page of the one kernel, or an existing folder for a page of each
    #[arg(short, value_name = "FILE.html|FOLDER")]
    output: PathBuf,
    /// Add the profile of each kernel's first launch in this file
    #[arg(long, value_name = "FILE.json")]
    launch: Option<PathBuf>,
    #[command(flatten)]
    focus: Focus,
}

impl Page {
    pub fn run(&self) -> Result<()> {
        let launches = self.launch.as_deref().map(read_launches).transpose()?.unwrap_or_default();
        if launches.iter().any(|launch| launch.draw.is_some()) {
            refuse!("--launch adds a profile, which is not supported for draws");
        }
        let page = |subject: &Subject| {
            let names = subject.module.kernels.iter().map(|kernel| kernel.signature.name.as_str());
            if self.launch.is_some()
                && !launches.iter().any(|it| symbols::find(&it.kernel, names.clone(), "kernel").is_ok())
            {
                refuse!("the launch file has no launch of it");
            }
            page::page(subject, &self.focus.input.path, &launches)
        };
        if !self.output.is_dir() {
            return write(&self.output, self.focus.inspect_one(page)?.as_bytes());
        }
        let pages = self.focus.inspect(|subject| Ok((self.output.join(file_name(subject.name())), page(subject)?)))?;
        write_all(pages.iter().map(|(path, page)| (path.as_path(), page.as_bytes())))
    }
}

/// A kernel's name may hold anything.
fn file_name(kernel: &str) -> String {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_';
    let escape = |byte: u8| if is_plain(byte) { char::from(byte).to_string() } else { format!("-{byte:02x}") };
    kernel.bytes().map(escape).collect::<String>() + ".html"
}

#[derive(clap::Args)]
pub(super) struct Egraph {
    /// Where to write it; `-` is standard output
    #[arg(short, value_name = "FILE.json")]
    output: PathBuf,
    /// Which e-graph
    #[arg(long, value_enum, default_value_t)]
    view: View,
    #[command(flatten)]
    focus: Focus,
}

impl Egraph {
    pub fn run(&self) -> Result<()> {
        write(&self.output, &self.focus.inspect_one(|subject| export(subject, self.view))?)
    }
}

#[derive(clap::Args)]
pub(super) struct Costs {
    /// The GPU
    #[arg(long, value_name = "NAME", default_value = crate::driver::options::DEFAULT_TARGET)]
    target: String,
    /// The wave size [default: 32 where the target has it]
    #[arg(long, value_name = "32|64")]
    wave: Option<u32>,
}

impl Costs {
    pub fn run(self) -> Result<()> {
        let compiler =
            Compiler::new(Options { target: self.target, wave: self.wave, ..Options::default() }, Rules::empty())?;
        print(&compiler.costs.table(&compiler.target))
    }
}

impl Focus {
    fn inspect<T>(&self, tool: impl FnMut(&Subject) -> Result<T>) -> Result<Vec<T>> {
        self.inspect_with(&self.input.build()?, tool)
    }

    pub fn inspect_with<T>(&self, compiler: &Compiler, mut tool: impl FnMut(&Subject) -> Result<T>) -> Result<Vec<T>> {
        let Self { stage, input } = self;
        let look = |subject: &Subject| {
            let is_chosen = stage.as_ref().is_none_or(|it| subject.module.linked.is_some() && it == subject.name());
            is_chosen.then(|| tool(subject)).transpose()
        };
        let answers = logging(|log| compiler.inspect(&input.read()?, &input.path, &compiler.options, log, look))?;
        let answers = Vec::from_iter(answers.into_iter().flatten());
        match stage {
            Some(stage) if answers.is_empty() => refuse!("{}: it has no stage `{stage}`", input.path.display()),
            _ => Ok(answers),
        }
    }

    fn inspect_one<T>(&self, tool: impl Fn(&Subject) -> Result<T>) -> Result<T> {
        let mut answers = self.inspect(|subject| {
            let names: Vec<_> = subject.module.kernels.iter().map(|it| it.signature.name.as_str()).collect();
            if names.len() > 1 && self.stage.is_none() {
                let option = if subject.module.linked.is_some() { "--stage" } else { "--entry" };
                refuse!("it is one of several; choose with {option} among {}", symbols::listed(&names));
            }
            tool(subject)
        })?;
        Ok(answers.remove(0))
    }
}
