//! The options of the commands that can use a GPU, and `wavefold device-report`.

use std::path::PathBuf;

use super::compile::CompilerArgs;
use super::output;
use crate::device::{Card, Repeats};
use crate::tools::{bench, device_report};
use crate::{Options, Result};

#[derive(Clone, Copy, Debug, clap::Args)]
pub(super) struct DeviceArgs {
    /// Run on a GPU through HIP's runtime: the first, or with `--device=N` that one
    #[arg(long, value_name = "N", num_args = 0..=1, require_equals = true, default_missing_value = "0")]
    device: Option<u16>,
    /// On a GPU, run each launch so often before it is timed
    #[arg(long, value_name = "N", default_value_t = 3, requires = "device")]
    warm_up: u32,
    /// On a GPU, time each launch so often; with 0 it runs only once
    #[arg(long, value_name = "N", default_value_t = 10, requires = "device")]
    repeats: u32,
}

impl DeviceArgs {
    pub fn is_chosen(self) -> bool {
        self.device.is_some()
    }

    pub fn open(self) -> Result<Option<(Card, Repeats)>> {
        let repeats = Repeats { warm_up: self.warm_up, timed: self.repeats };
        self.device.map(|index| Ok((Card::open(index)?, repeats))).transpose()
    }
}

impl CompilerArgs {
    /// With the card's target, unless the command line names one. `named` are the options that a module asks for.
    pub fn for_card(&self, card: Option<&Card>, named: Option<Options>) -> Self {
        let mut args = self.with(named);
        if let Some(card) = card.filter(|_| !self.options.names_target()) {
            args.options.target.clone_from(&card.target);
        }
        args
    }
}

#[derive(clap::Args)]
#[command(mut_arg("device", |it| it.default_value("0")))]
#[command(mut_arg("warm_up", |it| it.requires(clap::builder::Resettable::Reset)))]
#[command(mut_arg("repeats", |it| it.requires(clap::builder::Resettable::Reset)))]
pub(super) struct ReportArgs {
    /// Where to write the report
    #[arg(short, value_name = "FILE.json")]
    output: PathBuf,
    /// How many of the fuzzer's kernels to run after the timed ones
    #[arg(long, value_name = "N", default_value_t = 200)]
    random_kernels: u32,
    /// Halve the grids of the timed kernels so often, for a slow GPU
    #[arg(long, value_name = "N", default_value_t = 0, value_parser = clap::value_parser!(u32).range(..=10))]
    halvings: u32,
    #[command(flatten)]
    device: DeviceArgs,
    #[command(flatten)]
    compiler: CompilerArgs,
}

impl ReportArgs {
    /// Says whether every answer was the emulator's.
    pub fn run(&self) -> Result<bool> {
        let (card, repeats) = self.device.open()?.expect("the option has a default");
        let compiler = self.compiler.for_card(Some(&card), None).build()?;
        card.check(&compiler.target)?;
        let bar = super::progress::bar(device_report::TIMED.len() + self.random_kernels as usize, "kernels");
        // A fault on the card ends the process, so a file always holds what is known so far.
        let keeps_progress = output::is_file(&self.output);
        let save = |report: &device_report::Report| output::write(&self.output, bench::json(report).as_bytes());
        let plan = device_report::Plan { repeats, random_kernels: self.random_kernels, halvings: self.halvings };
        let report = device_report::run(&card, &compiler, &plan, |report| {
            bar.set_position(report.kernels.len() as u64);
            if keeps_progress { save(report) } else { Ok(()) }
        })?;
        bar.finish_and_clear();
        save(&report)?;
        if output::is_standard_output(&self.output) {
            tell!("{}", report.summary());
        } else {
            output::print(&report.summary())?;
        }
        Ok(report.kernels.iter().all(|kernel| kernel.problem.is_none()))
    }
}
