//! What the fragment stage takes from the stage before it. Constants are folded in, related values share a word, and
//! those that it reads are packed into parameters.

use super::Outputs;
use crate::Result;
use crate::base::error::refuse;
use crate::ir::{Input, Kind, Op, OpName, Permissions, Port, Registers, StageInput, StageOp, Value, Width};
use crate::isa::MOST_PARAMETERS;
use crate::optimiser::body::Body;
use std::collections::{BTreeMap, BTreeSet};

const MOST_STEPS: usize = 3;

/// A port, after whether it is read flat.
type Read = (bool, Port);

/// An operation on a value, with any constant as its second operand.
type Step = (Op, Option<u64>);

/// A value of the earlier stage, as steps from another. They commute with interpolation.
struct Source {
    base: Value,
    constant: Option<u64>,
    steps: Vec<Step>,
}

pub struct Varyings {
    /// None for a fragment stage alone.
    sources: Option<BTreeMap<Port, Source>>,
    /// Each one's index among the words of the parameters.
    pub words: BTreeMap<Read, u8>,
    /// What the earlier stage gives for each of their ports.
    pub values: Outputs,
}

fn step_to(body: &Body, value: Value) -> Option<(Step, Value)> {
    let (op, [x, y, _]) = body.as_op(value).filter(|(op, _)| op.width == Width::B32)?;
    let constant = |of, other| body.as_constant(of).map(|bits| ((op, Some(bits)), other));
    match op.name {
        OpName::Fneg => Some(((op, None), x)),
        _ if !op.permissions.contains(Permissions::REASSOC | Permissions::NSZ) => None,
        OpName::Fadd | OpName::Fmul => constant(y, x).or(constant(x, y)),
        OpName::Fsub => constant(y, x),
        _ => None,
    }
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
        let Some((outputs, body)) = producer else {
            return Self { sources: None, words: BTreeMap::new(), values: Outputs::new() };
        };
        let source = |(&port, &value): (&Port, &Value)| {
            let steps = std::iter::successors(step_to(body, value), |&(_, from)| step_to(body, from));
            let (steps, bases): (Vec<Step>, Vec<Value>) = steps.take(MOST_STEPS).unzip();
            let constant = body.as_constant(value).or(body.is_undefined(value).then_some(0));
            (port, Source { base: bases.last().copied().unwrap_or(value), constant, steps })
        };
        let words = by_location(outputs.keys().map(|&port| (false, port)));
        Self { sources: Some(outputs.iter().map(source).collect()), words, values: outputs.clone() }
    }

    fn reads<'s>(&'s self, body: &Body) -> Vec<(Value, Read, &'s Source)> {
        let with_source =
            |value| read_by(body, value).and_then(|read| Some((value, read, self.sources.as_ref()?.get(&read.1)?)));
        body.live_nodes().into_iter().filter_map(with_source).collect()
    }

    pub fn fold_constants(&self, body: &mut Body) {
        for (value, _, source) in self.reads(body) {
            source.constant.map(|bits| body.word(bits as u32)).inspect(|&constant| body.replace(value, constant));
        }
        body.apply_replacements();
    }

    /// Values with one base become one varying, since a step costs less than an interpolation. A negation costs nothing.
    pub fn share(&mut self, body: &mut Body) {
        let reads = self.reads(body);
        // For each base, the first port that has it, and whether all have the same steps.
        let mut groups: BTreeMap<Value, (Port, &[Step], bool)> = BTreeMap::new();
        for &(_, (_, port), source) in &reads {
            let group = groups.entry(source.base).or_insert((port, &source.steps, true));
            group.2 &= group.1 == source.steps;
        }
        let mut values = self.values.clone();
        let mut new_values = Vec::new();
        for &(value, (is_flat, _), source) in &reads {
            let (first, steps, are_equal) = groups[&source.base];
            let moves = !are_equal || matches!(steps, [(_, None)]);
            body.line = body.line_of(value);
            let at = body.operands(value).to_vec();
            let mut new = match is_flat {
                true => body.input(Input::Stage(StageInput::Port(first))),
                false => body.make(Kind::Stage(StageOp::Interpolate(first)), &at, Width::B32),
            };
            for &(op, bits) in source.steps.iter().rev().filter(|_| moves) {
                let operands = Vec::from_iter([new].into_iter().chain(bits.map(|bits| body.word(bits as u32))));
                new = body.pure(op, &operands);
            }
            values.extend(moves.then_some((first, source.base)));
            new_values.push((value, new));
        }
        self.values = values;
        body.substitute(&body.live_nodes(), |_, value, _| {
            new_values.binary_search_by_key(&value, |it| it.0).ok().map(|at| new_values[at].1)
        });
    }

    /// The hardware shades a whole parameter flat or not, so the flat words start a new one.
    pub fn pack(&mut self, fragment: &Body) -> Result<()> {
        let reads: BTreeSet<Read> = fragment.live_nodes().into_iter().filter_map(|it| read_by(fragment, it)).collect();
        let is_missing =
            |port: &Port| !port.is_built_in() && self.sources.as_ref().is_some_and(|it| !it.contains_key(port));
        if let Some(port) = reads.iter().map(|read| read.1).find(is_missing) {
            refuse!(
                "the stages do not fit together: the fragment stage reads {}, which the stage before it does not have",
                port.describe()
            );
        }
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
