//! Builds one program, and measures each kernel from the bytes of its code object, whoever compiled it.

use std::collections::{BTreeMap, BTreeSet};

use bumpalo::Bump;
use serde_json::{Number, Value};

use super::results::Row;
use super::{Llvm, Program};
use crate::base::error::{Within, refuse};
use crate::base::symbols;
use crate::base::time::timed;
use crate::codegen::emit::{self, Counts};
use crate::device::{Card, Microseconds, Repeats};
use crate::driver::compiler::{place_of, read};
use crate::isa::{Issue, Target};
use crate::simulation::emulator::{self, CodeObject, Listing};
use crate::simulation::launch::{Executed, Launch, Outcome};
use crate::{Compiler, Log, Options, Result};

/// The figures that are summed over a kernel's launches.
const OF_LAUNCHES: [&str; 6] =
    ["launches", "executed", "cycles", "throughput_cycles", "issue_slots", "device_nanoseconds"];

pub enum Builder {
    Wavefold(Box<Compiler>),
    Llvm(Box<Llvm>),
}

pub struct Meter<'m> {
    pub builder: Builder,
    pub options: &'m Options,
    pub emulator: emulator::Options,
    /// A GPU on which each launch is checked and timed too.
    pub card: Option<(Card, Repeats)>,
    pub keeps_assembly: bool,
}

/// A code object, and what its compiler says of each kernel.
#[derive(Default)]
struct Built {
    bytes: Vec<u8>,
    rows: BTreeMap<String, Row>,
    /// Spent on all the kernels together.
    shared_seconds: Option<f64>,
}

impl Row {
    fn set(&mut self, figure: &str, value: Option<Number>) {
        self.figures.extend(value.map(|value| (figure.to_string(), value)));
    }

    fn add(&mut self, figure: &str, more: u64) {
        let before = self.figures.get(figure).and_then(Number::as_u64).unwrap_or(0);
        self.set(figure, Some((before + more).into()));
    }
}

impl Meter<'_> {
    pub fn measure(&self, program: &Program) -> Result<Vec<Row>> {
        let launches = program.launches();
        let options = program.options(self.options, launches.as_deref().unwrap_or_default())?;
        let source = program.read()?;
        let in_file = |error: crate::Error| error.within(program.path.display());
        let Built { bytes, mut rows, shared_seconds } = match &self.builder {
            _ if CodeObject::recognises(&source) => Built { bytes: source, ..Built::default() },
            Builder::Wavefold(compiler) => {
                compile(&compiler.with(options.clone(), compiler.rules.clone()), program, source)?
            }
            Builder::Llvm(llvm) => {
                let (bytes, seconds) = llvm.build(&source, &program.path, &options).map_err(in_file)?;
                Built { bytes, shared_seconds: Some(seconds), ..Built::default() }
            }
        };
        let object = CodeObject::load(&bytes).map_err(in_file)?;
        let listings = object.listings().map_err(in_file)?;
        // A kernel that was refused has a row, and no code.
        let symbols: BTreeSet<String> = listings.iter().map(|it| &it.name).chain(rows.keys()).cloned().collect();
        let symbol = |name: &String| {
            let position = symbols::find(name, symbols.iter().map(String::as_str), "kernel");
            position.ok().and_then(|position| symbols.iter().nth(position)).unwrap_or(name).clone()
        };
        // Linking renames the stages.
        let entries = Vec::from_iter(options.entries.iter().filter(|_| object.state().is_none()).map(symbol));
        let is_wanted = |name: &String| entries.is_empty() || entries.contains(name);
        let total: usize = listings.iter().map(|listing| listing.issues.len()).sum();
        for listing in listings.iter().filter(|listing| is_wanted(&listing.name)) {
            let row = rows.entry(listing.name.clone()).or_default();
            let own = row.figures.get("seconds").and_then(Number::as_f64).unwrap_or(0.0);
            let share = listing.issues.len() as f64 / total as f64;
            row.set("seconds", shared_seconds.and_then(|shared| Number::from_f64(own + shared * share)));
            self.count(listing, &object, row);
        }
        match launches {
            Ok(launches) => {
                // The stages share a draw's figures, so those have a row of their own.
                let row_of = |it: &Launch| if it.draw.is_some() { it.name().into() } else { symbol(&it.kernel) };
                for (index, launch) in launches.iter().enumerate().filter(|(_, launch)| is_wanted(&row_of(launch))) {
                    self.run((&bytes, &object), index, launch, rows.entry(row_of(launch)).or_default());
                }
            }
            Err(error) => rows.values_mut().for_each(|row| row.error = Some(error.to_string())),
        }
        Ok(rows.into_iter().map(|(kernel, row)| Row { program: program.name.clone(), kernel, ..row }).collect())
    }

    fn count(&self, listing: &Listing, object: &CodeObject, row: &mut Row) {
        let &Listing { code_bytes, vgprs, sgprs, lds_bytes, scratch_bytes, work_items, .. } = listing;
        let occupancy = object.target().occupancy(vgprs, lds_bytes, work_items);
        let mut counts = Counts { code_bytes, vgprs, sgprs, lds_bytes, scratch_bytes, occupancy, ..Counts::default() };
        listing.issues.iter().for_each(|issue| counts.add(issue));
        if let Ok(Value::Object(fields)) = serde_json::to_value(counts) {
            fields.iter().for_each(|(figure, value)| row.set(figure, value.as_number().cloned()));
        }
        if self.keeps_assembly {
            row.assembly = labelled(listing, object.target());
        }
    }

    /// A kernel that fails one launch has no executed figures, which would make it look fast.
    fn run(&self, object: (&[u8], &CodeObject), index: usize, launch: &Launch, row: &mut Row) {
        if row.error.is_some() {
            return launch.abandon();
        }
        match self.run_checked(object, launch) {
            Ok((Outcome { executed, opcodes, buffers, .. }, time)) => {
                launch.hand_on(buffers);
                let Executed { instructions, cycles, throughput_cycles, issue_slots } = executed;
                let nanoseconds = time.map(|time| (1e3 * time.median).round() as u64);
                let counts = [1, instructions, cycles, throughput_cycles, issue_slots].into_iter().chain(nanoseconds);
                OF_LAUNCHES.into_iter().zip(counts).for_each(|(figure, count)| row.add(figure, count));
                opcodes.into_iter().for_each(|(opcode, count)| *row.opcodes.entry(opcode).or_default() += count);
            }
            Err(problem) => {
                row.figures.retain(|figure, _| !OF_LAUNCHES.contains(&figure.as_str()));
                row.opcodes.clear();
                launch.abandon();
                row.error = Some(format!("launch {index}: {problem}"));
            }
        }
    }

    /// Gives what the emulator does. A missed expectation is an error.
    fn run_checked(&self, object: (&[u8], &CodeObject), launch: &Launch) -> Result<(Outcome, Option<Microseconds>)> {
        let check = |outcome: &Outcome| outcome.misses(launch).first().map_or(Ok(()), |miss| refuse!("{miss}"));
        if self.card.is_some() && launch.draw.is_some() {
            refuse!("--device cannot run a draw");
        }
        let repeatable = self.card.as_ref().map(|_| launch.repeatable()).transpose()?;
        let launch = repeatable.as_ref().unwrap_or(launch);
        let outcome = object.1.run(launch, &self.emulator)?;
        check(&outcome)?;
        let Some((card, repeats)) = &self.card else { return Ok((outcome, None)) };
        let timed = card.run(object, launch, *repeats).and_then(|(found, time)| check(&found).map(|()| time));
        Ok((outcome, timed.within("on the GPU")?))
    }
}

/// A kernel that is refused does not stop the module's others, though a stage fails its pipeline.
/// Clang's time is not counted.
fn compile(compiler: &Compiler, program: &Program, source: Vec<u8>) -> Result<Built> {
    let arena = Bump::new();
    let path = &program.path;
    let target = &compiler.target;
    let mut seconds = 0.0;
    let (module, report) =
        timed(&mut seconds, || read(&source, path, &arena, &compiler.frontend(), &mut Log::default()))?;
    seconds -= report.clang_seconds;
    let module = timed(&mut seconds, || compiler.linked(&module, &compiler.options, &arena, &mut Vec::new()));
    let module = module.within(path.display())?;
    let mut kernels = Vec::new();
    let mut rows = BTreeMap::<String, Row>::new();
    compiler.with_pipeline(&module, &compiler.options, |pipeline| {
        for kernel in &module.kernels {
            let row = rows.entry(kernel.signature.name.clone()).or_default();
            let mut own = 0.0;
            match timed(&mut own, || pipeline.compile(kernel, &mut Vec::new(), None)) {
                Ok(compiled) => {
                    row.set("seconds", Number::from_f64(own));
                    row.set("nodes", Some(compiled.stats.egraph.nodes.into()));
                    row.set("cost", Number::from_f64(compiled.stats.extraction.cost));
                    row.set("optimal", compiled.stats.extraction.optimal.map(|optimal| u8::from(optimal).into()));
                    kernels.push(compiled.kernel);
                }
                Err(error) if module.linked.is_some() => return Err(error.within(place_of(path, kernel))),
                Err(error) => row.error = Some(error.to_string()),
            }
        }
        Ok(())
    })?;
    let bytes = timed(&mut seconds, || emit::code_object(&kernels, &module, target));
    Ok(Built { bytes: bytes.map_err(|error| error.within(path.display()))?, rows, shared_seconds: Some(seconds) })
}

/// A kernel's assembly, with a label wherever a branch leads.
fn labelled(listing: &Listing, target: &Target) -> Vec<String> {
    let lines = || listing.issues.iter().zip(listing.addresses.iter().copied());
    let destination = |(issue, address): (&Issue, u64)| {
        let is_branch = issue.inst.opcode.name().contains("branch");
        is_branch.then(|| address.wrapping_add_signed(4 + 4 * i64::from(issue.inst.modifiers.offset)))
    };
    let destinations = Vec::from_iter(BTreeSet::from_iter(lines().filter_map(destination)));
    let label = |address| destinations.binary_search(&address).ok().map(|index| format!("L{}", index + 1));
    let text = |line: (&Issue, u64)| match destination(line).and_then(label) {
        Some(label) => format!("{} {label}", line.0.inst.opcode),
        None => line.0.text(target).to_string(),
    };
    lines().flat_map(|line| label(line.1).map(|label| label + ":").into_iter().chain([text(line)])).collect()
}
