//! `wavefold run`: launches kernels in the emulator or on a GPU, and reports what they computed.

use std::collections::BTreeMap;
use std::fmt;
use std::hash::{DefaultHasher, Hasher};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use bumpalo::Bump;
use serde::{Serialize, Serializer};

use super::compile::{Input, MOST_INPUT_BYTES};
use super::device::DeviceArgs;
use super::save::Saver;
use super::{logging, progress};
use crate::base::error::{Within, refuse};
use crate::base::files;
use crate::device::{Card, Microseconds, Repeats};
use crate::driver::run::Executable;
use crate::simulation::launch::{Buffer, Launch, Opcodes, Outcome, Tolerance, read_launches};
use crate::{Executed, Profile, Result, RunOptions, RunOutput};

/// What `--against` takes in place of a file.
const INTERPRETER: &str = "interpreter";

#[derive(Debug, clap::Args)]
#[command(mut_arg("device", |it| it.conflicts_with_all(["interpret", "max_instructions", "approximations", "profile"])))]
pub(super) struct Args {
    /// The launch file: the kernel, its grid, its arguments and what to expect
    #[arg(long, value_name = "FILE.json")]
    launch: PathBuf,
    /// Print one line of JSON for each launch
    #[arg(long)]
    json: bool,
    /// Print so many elements of each buffer
    #[arg(long, value_name = "N", default_value_t = 16, conflicts_with = "json")]
    elements: usize,
    /// Write the final buffers there as .npy files: NAME.npy, or LAUNCH+ARGUMENT.npy for one with no name. A colour attachment is a .png too
    #[arg(long, value_name = "FOLDER")]
    save: Option<PathBuf>,
    /// Run each launch in `interpreter` or in another code object too, and compare all buffers
    #[arg(long, value_name = "interpreter|FILE")]
    against: Option<PathBuf>,
    /// With --against: let an element differ by so many units in the last place
    #[arg(long, value_name = "N", default_value_t = 0.0, requires = "against", value_parser = tolerance)]
    ulp: f64,
    /// With --against: or by this much
    #[arg(long, value_name = "X", default_value_t = 0.0, requires = "against", value_parser = tolerance)]
    abs: f64,
    #[command(flatten)]
    device: DeviceArgs,
    #[command(flatten)]
    options: RunOptions,
    #[command(flatten)]
    input: Input,
}

fn tolerance(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|number| (0.0..f64::INFINITY).contains(number)).ok_or("expected a number from 0 on")
}

/// What a run took. A GPU counts no instructions, and the emulator has no clock.
#[derive(Serialize)]
struct Cost {
    #[serde(skip_serializing_if = "Option::is_none")]
    executed: Option<Counts>,
    #[serde(skip_serializing_if = "Option::is_none")]
    microseconds: Option<Microseconds>,
}

#[derive(Serialize)]
struct Counts {
    #[serde(flatten)]
    sums: Executed,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    opcodes: Opcodes,
}

struct Finished {
    output: RunOutput,
    cost: Cost,
    /// That of the run for `--against`.
    against: Option<Cost>,
    /// Hashes of the buffers as they started, which are not kept.
    before: BTreeMap<usize, u64>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Line<'a> {
    Finished {
        buffers: BTreeMap<usize, Hex<'a>>,
        #[serde(flatten)]
        cost: &'a Cost,
        #[serde(skip_serializing_if = "Option::is_none")]
        against: &'a Option<Cost>,
        #[serde(skip_serializing_if = "str::is_empty")]
        printed: &'a str,
        #[serde(skip_serializing_if = "<[_]>::is_empty")]
        misses: &'a [String],
        #[serde(skip_serializing_if = "Option::is_none")]
        profile: Option<&'a Profile>,
    },
    Fault {
        fault: String,
    },
}

/// Bytes that become text a piece at a time.
struct Hex<'a>(&'a [u8]);

impl Serialize for Hex<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&fmt::from_fn(|f| self.0.chunks(4096).try_for_each(|it| f.write_str(&hex::encode(it)))))
    }
}

/// The code that runs, and where.
struct Runner<'a> {
    executable: Executable<'a>,
    against: Option<Executable<'a>>,
    card: Option<(Card, Repeats)>,
}

impl Args {
    /// Runs every launch, and says whether all ran to their end and met their expectations.
    pub fn run(&self) -> Result<bool> {
        let source = self.input.read()?;
        let launches = read_launches(&self.launch)?;
        let arena = Bump::new();
        let runner = self.runner(&source, &launches, &arena)?;
        let saver = self.save.as_ref().map(|folder| Saver::new(folder, &launches)).transpose()?;
        let mut passed = true;
        for (index, launch) in launches.iter().enumerate() {
            let finished = self.run_launch(&runner, launch);
            let out = &mut BufWriter::new(io::stdout().lock());
            let written = match &finished {
                _ if self.json => write_json(out, &finished),
                Ok(finished) => self.write_text(out, launch, finished),
                Err(_) => Ok(()),
            };
            written.and_then(|()| out.flush()).within("standard output")?;
            let place = if launches.len() > 1 { format!("launch {index}: ") } else { String::new() };
            let problems = match finished {
                Ok(Finished { output: RunOutput { buffers, misses, .. }, .. }) => {
                    saver.iter().try_for_each(|saver| saver.save(index, &buffers))?;
                    launch.hand_on(buffers);
                    misses
                        .iter()
                        .map(|miss| {
                            format!("{}{}: {miss}", if launch.draw.is_some() { "" } else { "kernel " }, launch.name())
                        })
                        .collect()
                }
                Err(fault) => {
                    launch.abandon();
                    vec![fault.to_string()]
                }
            };
            for problem in problems {
                tell!("error: {place}{problem}\n");
                passed = false;
            }
        }
        Ok(passed)
    }

    fn runner<'a>(&self, source: &[u8], launches: &[Launch], arena: &'a Bump) -> Result<Runner<'a>> {
        let Self { input: Input { path, compiler }, options, .. } = self;
        if self.device.is_chosen() && launches.iter().any(|launch| launch.draw.is_some()) {
            refuse!("--device cannot run a draw, as HIP's runtime launches only kernels");
        }
        let card = self.device.open()?;
        let interprets = self.against.as_deref() == Some(INTERPRETER.as_ref());
        let mut against = match &self.against {
            Some(file) if !interprets => Some(Executable::load(&files::read(file, MOST_INPUT_BYTES)?, file)?),
            _ => None,
        };
        if options.takes_as_object(source) {
            if interprets {
                refuse!(
                    "{}: a code object cannot be interpreted: give its source, and the object to --against",
                    path.display()
                );
            }
            return Ok(Runner { executable: Executable::load(source, path)?, against, card });
        }
        let named = compiler.options.for_module(source, path)?;
        let compiler = compiler.for_card(card.as_ref().map(|(card, _)| card), named).build()?;
        card.iter().try_for_each(|(card, _)| card.check(&compiler.target))?;
        let executable = logging(|log| {
            let module = compiler.read_launched(source, path, launches, arena, log)?;
            if interprets {
                against = Some(compiler.executable(module.clone(), path, launches, true, log)?);
            }
            compiler.executable(module, path, launches, options.interpret, log)
        })?;
        Ok(Runner { executable, against, card })
    }

    fn run_launch(&self, runner: &Runner, launch: &Launch) -> Result<Finished> {
        let run = |executable: &Executable, launch| match (executable, &runner.card) {
            (Executable::Object(object, bytes), Some((card, repeats))) => {
                let (outcome, microseconds) = card.run((bytes, object), launch, *repeats)?;
                Ok((outcome, Cost { executed: None, microseconds }))
            }
            _ => executable.run(launch, &self.options, &progress::of_groups()).map(|outcome| {
                let executed = Some(Counts { sums: outcome.executed, opcodes: outcome.opcodes.clone() });
                (outcome, Cost { executed, microseconds: None })
            }),
        };
        let hashed = launch.buffers().filter(|_| !self.json).filter_map(|(position, _)| {
            Some((position, hash_at_start(launch.args[launch.first_use(position)].content.buffer()?)?))
        });
        let before = hashed.collect();
        let Some((reference, name)) = runner.against.as_ref().zip(self.against.as_deref().map(Path::display)) else {
            let (outcome, cost) = run(&runner.executable, launch)?;
            return Ok(Finished { output: RunOutput::of(outcome, launch), cost, against: None, before });
        };
        let launch = &launch.repeatable()?;
        let (outcome, cost) = run(&runner.executable, launch)?;
        let (mut wanted, against): (Outcome, _) = run(reference, launch).within(format_args!("against {name}"))?;
        // HIP's runtime prints by itself.
        wanted.printed.retain(|_| runner.card.is_none());
        let differences = outcome.differences(wanted, launch, Tolerance { ulp: self.ulp, abs: self.abs });
        let mut output = RunOutput::of(outcome, launch);
        output.misses.extend(differences.iter().map(|difference| format!("against {name}, {difference}")));
        Ok(Finished { output, cost, against: Some(against), before })
    }

    fn write_text(&self, out: &mut impl Write, launch: &Launch, finished: &Finished) -> io::Result<()> {
        let Finished { output, cost, against, before } = finished;
        write!(out, "{}", output.printed)?;
        writeln!(out, "{}: {cost}", launch.name())?;
        if let Some((cost, name)) = against.as_ref().zip(self.against.as_ref()) {
            writeln!(out, "  against {}: {cost}", name.display())?;
        }
        let mut expects = against.is_some();
        for (position, Buffer { element, expect, .. }) in launch.buffers() {
            let bytes = &output.buffers[&position];
            let numbers = element.numbers(bytes);
            let count = numbers.len();
            let mut shown: Vec<String> = numbers.take(self.elements).map(|number| element.show(number)).collect();
            if count > self.elements {
                shown.push(format!("and {} more", count - self.elements));
            }
            let mut hasher = DefaultHasher::new();
            hasher.write(bytes);
            let unchanged = if before.get(&position) == Some(&hasher.finish()) { ", unchanged" } else { "" };
            writeln!(out, "  argument {position} ({element}{unchanged}): [{}]", shown.join(", "))?;
            expects |= expect.is_some();
        }
        if expects && output.misses.is_empty() {
            writeln!(out, "  as expected")?;
        }
        output.profile.iter().try_for_each(|profile| write!(out, "{profile}"))
    }
}

/// A buffer that cannot be read has none, and its launch will say why.
fn hash_at_start(buffer: &Buffer) -> Option<u64> {
    let mut hasher = DefaultHasher::new();
    buffer.source.pieces(buffer.element, buffer.length, |piece| hasher.write(piece)).ok().map(|()| hasher.finish())
}

impl fmt::Display for Cost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.executed, self.microseconds) {
            (Some(Counts { sums: Executed { instructions, cycles, throughput_cycles, .. }, .. }), _) => {
                write!(f, "{instructions} instructions, about {cycles} cycles")?;
                // The model takes only kernels in the emulator.
                if *throughput_cycles > 0 { write!(f, ", and {throughput_cycles} on a full processor") } else { Ok(()) }
            }
            (_, Some(Microseconds { median, least, most })) => {
                write!(f, "{median:.1} µs, from {least:.1} to {most:.1}")
            }
            (None, None) => f.write_str("not timed"),
        }
    }
}

fn write_json(out: &mut impl Write, finished: &Result<Finished>) -> io::Result<()> {
    let line = match finished {
        Ok(Finished { output: RunOutput { buffers, printed, misses, profile, .. }, cost, against, .. }) => {
            let buffers = buffers.iter().map(|(position, bytes)| (*position, Hex(bytes))).collect();
            Line::Finished { buffers, cost, against, printed, misses, profile: profile.as_ref() }
        }
        Err(fault) => Line::Fault { fault: fault.to_string() },
    };
    serde_json::to_writer(&mut *out, &line)?;
    writeln!(out)
}
