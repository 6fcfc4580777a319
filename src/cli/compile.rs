//! `wavefold compile`, and the options that every command which compiles has.

use std::io::Write;
use std::path::{Path, PathBuf};

use crate::error::refuse;
use crate::{Compiler, Emit, Error, Options, Output, Result, Rules, files};

const MOST_INPUT_BYTES: u64 = 256 << 20;

#[derive(Debug, clap::Args)]
pub(super) struct RuleArgs {
    /// Add a rule file, or a folder of them; may repeat
    #[arg(long = "rules", value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Turn off a rule, or a group such as `select/fusions`; may repeat
    #[arg(long = "disable", value_name = "NAME")]
    disabled: Vec<String>,
    /// Start from no rules, to try an edited copy of the built-in ones
    #[arg(long)]
    no_built_in_rules: bool,
    /// Let the first optional rule that simplifies a term replace it, as a compiler with no e-graph does
    #[arg(long, help_heading = crate::options::TUNING)]
    greedy: bool,
}

impl RuleArgs {
    pub fn load(&self) -> Result<Rules> {
        self.load_with(&[]).map(|(rules, _)| rules)
    }

    /// Also gives the index of the first file of `more`, or 0 if there are none.
    pub fn load_with(&self, more: &[PathBuf]) -> Result<(Rules, usize)> {
        if self.no_built_in_rules && self.paths.is_empty() && more.is_empty() {
            refuse!("--no-built-in-rules leaves no rules: add some with --rules");
        }
        let mut rules = if self.no_built_in_rules { Rules::empty() } else { Rules::built_in() };
        self.paths.iter().try_for_each(|path| rules.load(path))?;
        let first = if more.is_empty() { 0 } else { rules.files.len() };
        more.iter().try_for_each(|path| rules.load(path))?;
        self.disabled.iter().try_for_each(|name| rules.disable(name))?;
        if self.greedy {
            rules.make_greedy();
        }
        Ok((rules, first))
    }
}

#[derive(Debug, clap::Args)]
pub(super) struct Input {
    /// SPIR-V (.spv), OpenCL C (.cl), WGSL (.wgsl), GLSL (.comp, .glsl) or the text IR (.wfir)
    #[arg(value_name = "INPUT")]
    pub path: PathBuf,
    #[command(flatten)]
    rules: RuleArgs,
    #[command(flatten)]
    pub options: Options,
}

impl Input {
    pub fn read(&self) -> Result<Vec<u8>> {
        files::read(&self.path, MOST_INPUT_BYTES)
    }

    pub fn compiler(&self) -> Result<Compiler> {
        Compiler::new(self.options.clone(), self.rules.load()?)
    }

    pub fn compile(&self, source: &[u8], emit: Emit) -> Result<Output> {
        // The process ends soon, and freeing the rules one by one would only delay that.
        let output = std::mem::ManuallyDrop::new(self.compiler()?).compile(source, &self.path, emit)?;
        output.warnings.iter().for_each(|warning| eprintln!("warning: {warning}"));
        Ok(output)
    }
}

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    /// Where to write the result; `-` is standard output
    #[arg(short, value_name = "FILE")]
    output: PathBuf,
    /// What to write
    #[arg(long, value_enum, default_value_t)]
    emit: Emit,
    /// Write each kernel's instruction counts, registers, e-graph size and time per stage
    #[arg(long, value_name = "FILE.json")]
    stats: Option<PathBuf>,
    #[command(flatten)]
    input: Input,
}

impl Args {
    pub fn compile(&self) -> Result<()> {
        let output = self.input.compile(&self.input.read()?, self.emit)?;
        self.stats.iter().try_for_each(|path| write(path, output.stats.as_bytes()))?;
        write(&self.output, &output.bytes)
    }
}

pub(super) fn print(text: &str) -> Result<()> {
    write("-".as_ref(), text.as_bytes())
}

/// Writes a whole file, or for `-` to standard output, whose reader may stop early.
pub(super) fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    if path != Path::new("-") {
        return files::write(path, bytes);
    }
    match std::io::stdout().write_all(bytes).and_then(|()| std::io::stdout().flush()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
            Err(Error::new(error).within("standard output"))
        }
        _ => Ok(()),
    }
}
