//! What the fragment stage takes from the stage before it. Constants are folded in, equal values share a word, and
//! those that it reads are packed into parameters.

use super::Outputs;
use crate::Result;
use crate::base::error::refuse;
use crate::ir::{Input, Kind, Port, Registers, StageInput, StageOp, Value};
use crate::isa::MOST_PARAMETERS;
use crate::optimiser::body::Body;
use std::collections::{BTreeMap, BTreeSet};

/// A port, after whether it is read flat.
type Read = (bool, Port);

#[derive(Clone, Copy)]
enum Source {
    Constant(u64),
    /// The first port that has its value.
    Port(Port),
}

pub struct Varyings {
    /// None for a fragment stage alone.
    sources: Option<BTreeMap<Port, Source>>,
    /// Each one's index among the words of the parameters.
    pub words: BTreeMap<Read, u8>,
}

pub fn read_by(body: &Body, value: Value) -> Option<Read> {
    match body.kind(value)? {
        Kind::Stage(StageOp::Interpolate(port)) => Some((false, port)),
        Kind::Input(Input::Stage(StageInput::Port(port))) => Some((true, port)),
        _ => None,
    }
}

/// Without the other stage, each location is a parameter.
fn by_location(reads: impl Iterator<Item = Read>) -> BTreeMap<Read, u8> {
    reads.filter(|(_, port)| port.location() < Port::LOCATIONS).map(|read| (read, read.1.0 as u8)).collect()
}

impl Varyings {
    pub fn new(producer: Option<(&Outputs, &Body)>) -> Self {
        let Some((outputs, body)) = producer else { return Self { sources: None, words: BTreeMap::new() } };
        let mut first: BTreeMap<Value, Port> = BTreeMap::new();
        let source = |(&port, &value): (&Port, &Value)| match body.as_constant(value) {
            None if !body.is_undefined(value) => (port, Source::Port(*first.entry(value).or_insert(port))),
            bits => (port, Source::Constant(bits.unwrap_or(0))),
        };
        let sources = Some(outputs.iter().map(source).collect());
        Self { sources, words: by_location(outputs.keys().map(|&port| (false, port))) }
    }

    pub fn fold_constants(&self, body: &mut Body) {
        let Some(sources) = &self.sources else { return };
        for value in body.live_nodes() {
            let Some((is_flat, port)) = read_by(body, value) else { continue };
            body.line = body.line_of(value);
            let new = match sources.get(&port).copied().unwrap_or(Source::Constant(0)) {
                Source::Constant(bits) => body.word(bits as u32),
                Source::Port(first) if is_flat => body.input(Input::Stage(StageInput::Port(first))),
                Source::Port(first) => {
                    let at = body.operands(value).to_vec();
                    body.make(Kind::Stage(StageOp::Interpolate(first)), &at, body.width(value))
                }
            };
            body.replace(value, new);
        }
        body.apply_replacements();
    }

    /// The hardware shades a whole parameter flat or not, so the flat words start a new one.
    pub fn pack(&mut self, fragment: &Body) -> Result<()> {
        let reads: BTreeSet<Read> = fragment.live_nodes().into_iter().filter_map(|it| read_by(fragment, it)).collect();
        self.words = by_location(reads.iter().copied());
        if self.sources.is_none() && self.words.len() == reads.len() {
            return Ok(());
        }
        let smooth = reads.iter().filter(|(is_flat, _)| !is_flat).count();
        let padding = smooth.next_multiple_of(4) - smooth;
        let count = (reads.len() + padding).div_ceil(4);
        if count > MOST_PARAMETERS {
            refuse!("the fragment stage's inputs fill {count} parameters, and the hardware has {MOST_PARAMETERS}");
        }
        let word = |(index, read): (usize, Read)| (read, (index + if read.0 { padding } else { 0 }) as u8);
        self.words = reads.into_iter().enumerate().map(word).collect();
        Ok(())
    }

    pub fn count(&self) -> u8 {
        self.words.values().max().map_or(0, |last| last / 4 + 1)
    }

    pub fn describe(&self, registers: &mut Registers, has_fragment: bool) {
        let count = u32::from(self.count());
        if self.sources.is_some() {
            registers.set("spi_vs_out_config.vs_export_count", count.saturating_sub(1));
            registers.set("spi_vs_out_config.no_pc_export", count == 0);
        }
        if has_fragment {
            registers.set("spi_ps_in_control.num_interps", count);
            for index in 0..count {
                let is_flat = self.words.iter().any(|(read, &word)| read.0 && u32::from(word / 4) == index);
                registers.set(format!("spi_ps_input_cntl.{index}.offset"), index);
                registers.set(format!("spi_ps_input_cntl.{index}.flat_shade"), is_flat);
            }
        }
    }
}
