//! `wavefold run`: launches kernels in the emulator, and reports what they computed.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use serde::Serialize;
use strum::VariantNames;

use super::compile::Input;
use crate::base::stderr::tell;
use crate::frontend::Report;
use crate::isa::meaning::Approximations;
use crate::simulation::emulator::{CodeObject, Options};
use crate::simulation::interpreter;
use crate::simulation::launch::{Executed, Launch, Outcome, read_launches};
use crate::{Emit, Error, Result};

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    /// The launch file: the kernel, its grid, its arguments and what to expect
    #[arg(long, value_name = "FILE.json")]
    launch: PathBuf,
    /// Print one line of JSON for each launch
    #[arg(long)]
    json: bool,
    /// Stop a launch once its waves have executed so many instructions
    #[arg(long, value_name = "N", default_value_t = Options::MOST_INSTRUCTIONS)]
    max_instructions: u64,
    /// What approximate instructions give: the nearest value, or one as far off as the hardware may be
    #[arg(long, value_name = "HOW", default_value = "nearest")]
    #[arg(value_parser = PossibleValuesParser::new(Approximations::VARIANTS).try_map(|name| name.parse::<Approximations>()))]
    approximations: Approximations,
    /// Print so many elements of each buffer
    #[arg(long, value_name = "N", default_value_t = 16, conflicts_with = "json")]
    elements: usize,
    /// With --interpret: the bits of every unspecified result, that of a broken `nsw` or `nuw` too
    #[arg(long, value_name = "BITS", requires = "interpret")]
    unspecified: Option<u64>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Line<'a> {
    Finished {
        buffers: BTreeMap<usize, String>,
        executed: Executed,
        #[serde(skip_serializing_if = "str::is_empty")]
        printed: &'a str,
        #[serde(skip_serializing_if = "<[_]>::is_empty")]
        misses: &'a [String],
    },
    Fault {
        fault: String,
    },
}

impl Args {
    /// Runs every launch, and says whether all ran to their end and met their expectations.
    pub fn run(&self, mut input: Input, interpret: bool) -> Result<bool> {
        let source = input.read()?;
        let launches = read_launches(&self.launch)?;
        let &Self { max_instructions: most_instructions, approximations, .. } = self;
        if input.options.entries.is_empty() {
            input.options.entries.extend(launches.iter().map(|launch| launch.kernel.clone()));
        }
        if interpret {
            let compiler = input.compiler()?;
            let arena = bumpalo::Bump::new();
            let mut report = Report::default();
            let module = compiler.read(&source, &input.path, &arena, &mut report)?;
            report.warnings.iter().for_each(|warning| tell!("warning: {warning}\n"));
            let wave_size = compiler.target.wave_size;
            let mut options =
                interpreter::Options { wave_size, most_instructions, approximations, ..Default::default() };
            if let Some(bits) = self.unspecified {
                (options.unspecified, options.strict_wraps) = (bits, true);
            }
            return self.report(&launches, |launch| interpreter::run(&module, launch, &options));
        }
        let bytes = if CodeObject::recognises(&source) { source } else { input.compile(&source, Emit::Object)?.bytes };
        let object = CodeObject::load(&bytes).map_err(|error| error.within(input.path.display()))?;
        self.report(&launches, |launch| object.run(launch, &Options { most_instructions, approximations }))
    }

    fn report(&self, launches: &[Launch], run: impl Fn(&Launch) -> Result<Outcome>) -> Result<bool> {
        let mut passed = true;
        for (index, launch) in launches.iter().enumerate() {
            let outcome = run(launch);
            let misses = outcome.as_ref().map_or(Vec::new(), |outcome| outcome.misses(launch));
            let out = &mut io::stdout().lock();
            let written = match &outcome {
                _ if self.json => write_json(out, &outcome, &misses),
                Ok(outcome) => self.write_text(out, launch, outcome, misses.is_empty()),
                Err(_) => Ok(()),
            };
            written.map_err(|error| Error::new(error).within("standard output"))?;
            let place = if launches.len() > 1 { format!("launch {index}: ") } else { String::new() };
            let missed = misses.iter().map(|miss| format!("kernel {}: {miss}", launch.kernel));
            for problem in outcome.err().iter().map(Error::to_string).chain(missed) {
                tell!("error: {place}{problem}\n");
                passed = false;
            }
        }
        Ok(passed)
    }

    fn write_text(&self, out: &mut impl Write, launch: &Launch, outcome: &Outcome, met: bool) -> io::Result<()> {
        let Executed { instructions, cycles } = outcome.executed;
        write!(out, "{}", outcome.printed)?;
        writeln!(out, "{}: {instructions} instructions, about {cycles} cycles", launch.kernel)?;
        let mut expects = false;
        for (position, bytes) in &outcome.buffers {
            let buffer = launch.args[*position].content.buffer().expect("only buffers and images have bytes");
            let element = buffer.element;
            let numbers = buffer.element.numbers(bytes);
            let count = numbers.len();
            let mut shown: Vec<String> = numbers.take(self.elements).map(|number| element.show(number)).collect();
            if count > self.elements {
                shown.push(format!("and {} more", count - self.elements));
            }
            let unchanged = if *bytes == buffer.bytes { ", unchanged" } else { "" };
            writeln!(out, "  argument {position} ({element}{unchanged}): [{}]", shown.join(", "))?;
            expects |= buffer.expect.is_some();
        }
        if expects && met {
            writeln!(out, "  as expected")?;
        }
        Ok(())
    }
}

fn write_json(out: &mut impl Write, outcome: &Result<Outcome>, misses: &[String]) -> io::Result<()> {
    let line = match outcome {
        Ok(Outcome { buffers, executed, printed }) => {
            let buffers = buffers.iter().map(|(position, bytes)| (*position, hex::encode(bytes))).collect();
            Line::Finished { buffers, executed: *executed, printed, misses }
        }
        Err(fault) => Line::Fault { fault: fault.to_string() },
    };
    writeln!(out, "{}", serde_json::to_string(&line)?)
}
