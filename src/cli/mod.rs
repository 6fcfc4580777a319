//! The command line.

/// Writes to standard error. If that is full or closed there is nobody to tell, where `eprint!` would panic.
macro_rules! tell {
    ($($format:tt)*) => {{ _ = std::io::Write::write_fmt(&mut std::io::stderr(), format_args!($($format)*)); }};
}

mod bench;
mod compile;
mod device;
mod fuzz;
mod inspect;
mod output;
mod progress;
mod reduce;
mod rules;
mod run;
mod save;
mod template;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Mutex;

use clap::Parser;

use crate::{Log, Result};

const EXAMPLES: &str = "\
Examples:
  wavefold run examples/saxpy.wgsl --launch examples/saxpy.json
  wavefold compile kernel.hip --target gfx942 -o kernel.hsaco
  wavefold compile shader.spv --emit asm -o -

No code has run on AMD hardware: `run` uses wavefold's own strict emulator, unless it is given --device.";

const COMPILE_EXAMPLES: &str = "\
Examples:
  wavefold compile kernel.hip --entry 'reduce<float>' -o kernel.hsaco
  wavefold compile kernel.spv -o kernel.hsaco --stats stats.json
  wavefold compile kernel.cl -D TILE=16 -I include --fast-math -o kernel.hsaco
  wavefold compile shader.wgsl --rules mine.rules --emit asm -o -
  wavefold compile lit.vert --fragment lit.frag --pipeline state.json -o lit.elf";

const RUN_EXAMPLES: &str = "\
Examples:
  wavefold run examples/saxpy.wgsl --launch examples/saxpy.json
  wavefold run kernel.hsaco --launch launch.json --json
  wavefold run kernel.cl --launch launch.json --interpret
  wavefold run kernel.cl --launch launch.json --against interpreter --save results
  wavefold run kernel.hip --launch launch.json --device --against llvm.hsaco";

#[derive(Parser)]
#[command(version, about, after_help = EXAMPLES)]
enum Command {
    /// Compile a module or a pipeline to a code object, to assembly or to the text IR
    #[command(after_help = COMPILE_EXAMPLES)]
    Compile(compile::Args),
    /// Run kernels in the emulator or on a GPU, compiling them first unless they are in a code object
    #[command(after_help = RUN_EXAMPLES)]
    Run(run::Args),
    /// Write a launch file to start from, with a launch for each kernel
    LaunchFile(template::Args),
    /// Run built-in kernels on a GPU, and report their answers and times against the emulator's
    DeviceReport(device::ReportArgs),
    /// Check rules, and see what they do
    #[command(subcommand, after_help = rules::EXAMPLES)]
    Rules(rules::Command),
    /// Show the rules behind each instruction, or for one of them the steps and the alternatives that lost
    #[command(after_help = inspect::EXPLAIN_EXAMPLES)]
    Explain(inspect::Explain),
    /// Write an HTML page for a kernel: source, assembly, rules, register pressure and e-graph
    Page(inspect::Page),
    /// Write a kernel's e-graph in the JSON of egraph-serialize and extraction-gym
    Egraph(inspect::Egraph),
    /// Print what extraction takes each instruction to cost, as a table for --costs
    Costs(inspect::Costs),
    /// Compile and run many kernels, measure their code, and compare the results
    #[command(after_help = bench::EXAMPLES)]
    Bench(Box<bench::Args>),
    /// Compile random kernels in five ways, and compare what they compute with the interpreter
    #[command(after_help = fuzz::EXAMPLES)]
    Fuzz(fuzz::Args),
    /// Shrink a kernel and a launch whose compiled code fails, or differs from the interpreter
    Reduce {
        /// The result goes to STEM.wfir and STEM.json
        #[arg(short, value_name = "STEM")]
        output: PathBuf,
        #[command(flatten)]
        args: reduce::Args,
    },
    /// Name the passes, groups and rules without which such a failure goes away
    Bisect(reduce::Args),
}

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    let report = std::panic::take_hook();
    // The reducer meets the same panic many times.
    let places = Mutex::new(BTreeSet::new());
    std::panic::set_hook(Box::new(move |panic| {
        let is_new = places.lock().is_ok_and(|mut places| places.insert(panic.location().map(ToString::to_string)));
        if is_new && std::thread::current().name() != Some(crate::frontend::NAGA_THREAD) {
            report(panic);
        }
    }));
    crate::base::files::remember_inputs();
    let passed = execute(Command::parse()).inspect_err(|error| tell!("error: {error}\n"));
    if passed == Ok(true) { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// Says whether all went well, where it has itself reported what did not.
fn execute(command: Command) -> Result<bool> {
    match command {
        Command::Compile(args) => args.compile().map(|()| true),
        Command::Run(args) => args.run(),
        Command::LaunchFile(args) => args.run().map(|()| true),
        Command::DeviceReport(args) => args.run(),
        Command::Rules(command) => command.run(),
        Command::Explain(args) => args.run().map(|()| true),
        Command::Page(args) => args.run().map(|()| true),
        Command::Egraph(args) => args.run().map(|()| true),
        Command::Costs(args) => args.run().map(|()| true),
        Command::Bench(args) => args.run(),
        Command::Fuzz(args) => args.run(),
        Command::Reduce { output, args } => args.reduce(&output),
        Command::Bisect(args) => args.bisect(),
    }
}

/// Shows what `work` logs, also if it fails.
fn logging<T>(work: impl FnOnce(&mut Log) -> T) -> T {
    let mut log = Log::default();
    let result = work(&mut log);
    show(&log);
    result
}

fn show(log: &Log) {
    log.dumps.iter().for_each(|dump| tell!("{dump}"));
    log.warnings.iter().for_each(|warning| tell!("warning: {warning}\n"));
}
