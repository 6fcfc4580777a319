//! `wavefold bench`, and the commands that read its results.

use std::path::{Path, PathBuf};

use super::compile::CompilerArgs;
use super::device::DeviceArgs;
use super::output::{self, print, write};
use super::progress::each_program;
use crate::Result;
use crate::base::files;
use crate::frontend::Language;
use crate::simulation::emulator;
use crate::tools::bench::{self, Builder, Comparison, Limit, Llvm, Meter, Metric, Results, Shard};

pub(super) const EXAMPLES: &str = "\
Examples:
  wavefold bench examples -o before.json
  wavefold bench examples --rules mine.rules -o after.json
  wavefold bench compare before.json after.json --fail-on executed=0.5
  wavefold bench corpus --llvm clang-22 -o llvm.json
  wavefold bench report llvm.json after.json -o report.html";

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true, subcommand_negates_reqs = true)]
pub(super) struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    /// Modules, sources, stages of pipelines and code objects, or folders of them
    #[arg(value_name = "PATH", required = true)]
    inputs: Vec<PathBuf>,
    #[command(flatten)]
    outputs: Outputs,
    /// Do only the I-th of N parts of the work, from 1; `bench merge` joins them
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    /// Measure LLVM's code for the files of OpenCL C, HIP and LLVM IR, built with this clang
    #[arg(long, value_name = "CLANG")]
    llvm: Option<PathBuf>,
    /// What reports call this result [default: the compiler, its version and its level]
    #[arg(long, value_name = "TEXT")]
    label: Option<String>,
    /// Leave the assembly out of the JSON
    #[arg(long)]
    no_assembly: bool,
    /// Stop a launch once its waves have executed so many instructions
    #[arg(long, value_name = "N", default_value_t = emulator::Options::MOST_INSTRUCTIONS)]
    max_instructions: u64,
    #[command(flatten)]
    device: DeviceArgs,
    #[command(flatten)]
    compiler: CompilerArgs,
}

#[derive(clap::Args)]
struct Outputs {
    /// Write the results as JSON
    #[arg(short, value_name = "FILE.json")]
    output: Option<PathBuf>,
    /// Write the results as a table
    #[arg(long, value_name = "FILE.csv")]
    csv: Option<PathBuf>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Join the results of shards
    Merge {
        #[arg(value_name = "FILE.json", required = true)]
        parts: Vec<PathBuf>,
        #[command(flatten)]
        outputs: Outputs,
    },
    /// Print totals, helped and hurt counts, and the largest changes
    Compare {
        before: PathBuf,
        after: PathBuf,
        /// The figure whose largest changes are listed
        #[arg(long, value_name = "FIGURE", default_value = "instructions")]
        by: Metric,
        /// List so many each way
        #[arg(long, value_name = "N", default_value_t = 10)]
        top: usize,
        /// Fail if the figure's total is worse by more than so many per cent, or if a kernel is lost; may repeat
        #[arg(long, value_name = "FIGURE[=PERCENT]")]
        fail_on: Vec<Limit>,
        /// Print the totals as JSON
        #[arg(long)]
        json: bool,
    },
    /// Write an HTML page with tables, plots and assembly, for one result or for two
    Report {
        #[arg(value_name = "FILE.json", required = true, num_args = 1..=2)]
        results: Vec<PathBuf>,
        /// Where to write the page
        #[arg(short, value_name = "FILE.html")]
        output: PathBuf,
    },
}

impl Outputs {
    fn paths(&self) -> impl Iterator<Item = &Path> {
        [&self.output, &self.csv].into_iter().flatten().map(PathBuf::as_path)
    }

    /// Says whether every kernel is sound.
    fn write(&self, results: &Results) -> Result<bool> {
        if self.paths().any(output::is_standard_output) {
            tell!("{}", results.summary())
        } else {
            print(&results.summary())?
        }
        let json = self.output.as_ref().map(|_| bench::json(&results).into_bytes());
        let csv = self.csv.as_ref().map(|_| results.csv()).transpose()?;
        output::write_all(self.paths().zip(json.iter().chain(&csv).map(Vec::as_slice)))?;
        Ok(results.kernels.iter().all(|row| row.error.is_none()))
    }
}

impl Args {
    pub fn run(&self) -> Result<bool> {
        match &self.command {
            None => self.outputs.write(&self.measure()?),
            Some(Command::Merge { parts, outputs }) => outputs.write(&Results::merge(parts)?).map(|_| true),
            Some(Command::Compare { before, after, by, top, fail_on, json }) => {
                let before = Results::read(before)?;
                let after = Results::read(after)?;
                let comparison = Comparison::new(&before, &after);
                print(&if *json { bench::json(&comparison) } else { comparison.text(*by, *top) })?;
                let regressions = comparison.regressions(fail_on);
                regressions.iter().for_each(|regression| tell!("regression: {regression}\n"));
                Ok(regressions.is_empty())
            }
            Some(Command::Report { results, output }) => {
                let results = results.iter().map(|path| Results::read(path)).collect::<Result<Vec<_>>>()?;
                write(output, bench::report(&results).as_bytes()).map(|()| true)
            }
        }
    }

    fn measure(&self) -> Result<Results> {
        let options = &self.compiler.options;
        let extensions = if self.llvm.is_some() { bench::FOR_LLVM } else { bench::MODULES_OR_OBJECTS };
        let mut programs = bench::find(&self.inputs, extensions)?;
        // A result has one target, which the first module of LLVM IR may name. If that cannot be read, its row says so.
        let first =
            programs.iter().find(|it| matches!(Language::of(&it.path), Some(Language::Llvm | Language::Bitcode)));
        let named = first.and_then(|first| options.for_module(&first.read().ok()?, &first.path).ok()?);
        let card = self.device.open()?;
        let ours = Box::new(self.compiler.for_card(card.as_ref().map(|(card, _)| card), named).build()?);
        card.iter().try_for_each(|(card, _)| card.check(&ours.target))?;
        let target = ours.target.name;
        let (compiler, builder) = match self.llvm.clone() {
            Some(clang) => {
                let llvm = Llvm::new(clang, ours.target.clone())?;
                (llvm.version()? + " -O3", Builder::Llvm(llvm.into()))
            }
            None => {
                let name = format!("wavefold {} -O{}", env!("CARGO_PKG_VERSION"), options.level);
                (name, Builder::Wavefold(ours))
            }
        };
        // Those of other shards too, and the launches of a program that will not compile.
        programs.iter().flat_map(bench::Program::files).for_each(|path| files::note_input(&path));
        // Measuring takes long, and its results would be lost.
        output::check(self.outputs.paths())?;
        let compiler = if programs.iter().all(bench::Program::is_object) { "code objects".into() } else { compiler };
        if let Some(shard) = self.shard {
            programs = shard.of(programs);
        }
        let modelling = emulator::Modelling::Cycles;
        let emulator = emulator::Options { most_instructions: self.max_instructions, modelling, ..Default::default() };
        let meter = Meter { builder, options, emulator, card, keeps_assembly: !self.no_assembly };
        let measured = programs.iter().zip(each_program(&programs, |program| meter.measure(program)));
        Ok(Results::new(self.label.clone().unwrap_or(compiler), target, self.shard, measured))
    }
}
