//! `wavefold compile`, and the options that every command which compiles has.

use std::io::IsTerminal;
use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};

use super::progress::showing;
use super::{logging, output};
use crate::base::error::refuse;
use crate::base::files;
use crate::frontend::Language;
use crate::{Compiler, Emit, Options, Result, Rules};

pub(super) const MOST_INPUT_BYTES: u64 = 256 << 20;

#[derive(Clone, Debug, clap::Args)]
pub(super) struct CompilerArgs {
    /// Add a rule file, or a folder of them; may repeat
    #[arg(long = "rules", value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Turn off a rule, or a group such as `select/fusions`; may repeat
    #[arg(long = "disable", value_name = "NAME")]
    disabled: Vec<String>,
    /// Start from no rules but those for memory instructions, to try an edited copy of the built-in ones
    #[arg(long)]
    no_built_in_rules: bool,
    /// Let the first optional rule that simplifies a term replace it, as a compiler with no e-graph does
    #[arg(long, help_heading = crate::driver::options::TUNING)]
    greedy: bool,
    #[command(flatten)]
    pub options: Options,
}

impl CompilerArgs {
    pub fn build(&self) -> Result<Compiler> {
        self.build_with(&[]).map(|(compiler, _)| compiler)
    }

    /// For the target that a file's contents name, unless the command line names one.
    pub fn build_for(&self, source: &[u8], path: &Path) -> Result<Compiler> {
        self.with(self.options.for_module(source, path)?).build()
    }

    pub fn with(&self, options: Option<Options>) -> Self {
        Self { options: options.unwrap_or_else(|| self.options.clone()), ..self.clone() }
    }

    /// Also gives the index of the first file of `more`, or 0 if there are none.
    pub fn build_with(&self, more: &[PathBuf]) -> Result<(Compiler, usize)> {
        // Not every command reads it.
        self.options.pipeline.iter().for_each(|path| files::note_input(path));
        let adds_none = self.paths.is_empty() && more.is_empty();
        if self.no_built_in_rules && adds_none {
            refuse!("--no-built-in-rules leaves no rules: add some with --rules");
        }
        let mut rules = if self.no_built_in_rules { Rules::empty() } else { Rules::built_in() };
        self.paths.iter().try_for_each(|path| rules.load(path))?;
        let first = if more.is_empty() { 0 } else { rules.files.len() };
        more.iter().try_for_each(|path| rules.load(path))?;
        rules.ensure_accesses()?;
        self.disabled.iter().try_for_each(|name| rules.disable(name))?;
        if self.greedy {
            rules.make_greedy();
        }
        let options = self.options.clone();
        let compiler = if adds_none {
            Compiler::new(options, rules)?
        } else {
            showing(|progress| Compiler::with_progress(options, rules, progress))?
        };
        compiler.warnings().iter().for_each(|warning| tell!("warning: {warning}\n"));
        Ok((compiler, first))
    }
}

#[derive(Debug, clap::Args)]
pub(super) struct Input {
    /// HIP (.hip, .cu), LLVM IR (.ll, .bc), SPIR-V (.spv), OpenCL C (.cl), WGSL (.wgsl), GLSL (.comp, .vert, .tesc, .tese, .frag, .glsl) or the text IR (.wfir).
    /// Of a pipeline, it has each stage for which no option names a file
    #[arg(value_name = "INPUT")]
    pub path: PathBuf,
    #[command(flatten)]
    pub compiler: CompilerArgs,
}

impl Input {
    pub fn read(&self) -> Result<Vec<u8>> {
        files::read(&self.path, MOST_INPUT_BYTES)
    }

    /// For the commands that read the file later. Only LLVM IR is read twice.
    pub fn build(&self) -> Result<Compiler> {
        match Language::of(&self.path) {
            Some(Language::Llvm | Language::Bitcode) => self.compiler.build_for(&self.read()?, &self.path),
            _ => self.compiler.build(),
        }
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
    /// Show each kernel's registers, occupancy and spills, even if standard error is no terminal
    #[arg(long)]
    summary: bool,
    #[command(flatten)]
    input: Input,
}

impl Args {
    pub fn compile(&self) -> Result<()> {
        let source = self.input.read()?;
        // The process ends soon, and freeing the rules one by one would only delay that.
        let compiler = ManuallyDrop::new(self.input.compiler.build_for(&source, &self.input.path)?);
        let compiled = logging(|log| compiler.compile_logged(&source, &self.input.path, self.emit, log))?;
        let stats = self.stats.as_deref().map(|path| (path, compiled.stats.as_bytes()));
        output::write_all(stats.into_iter().chain([(self.output.as_path(), &compiled.bytes[..])]))?;
        if self.summary || std::io::stderr().is_terminal() {
            tell!("{}", compiled.summary);
        }
        Ok(())
    }
}
