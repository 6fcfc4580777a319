//! Superoptimisation, after Massalin: enumerates one or two instructions, and tests on values which compute an idiom.

use std::collections::BTreeSet;
use std::fmt::Write;

use super::idioms::{Expression, Idiom};
use crate::Compiler;
use crate::base::random::Random;
use crate::ir::Width;
use crate::isa::meaning::{Concrete, Mode, evaluate};
use crate::isa::{Data, Kind, Opcode, Unit, is_inline_constant};
use crate::rules::{Machine, is_boolean, is_selectable};

/// The sets of values that a sequence must be right on, and those that tell first instructions apart.
const TRIALS: usize = 2000;
const FIRST_TRIALS: usize = 24;
/// The most sources of two instructions together, which bounds the search.
const MOST_SOURCES: usize = 5;
/// A smaller gain in cost is no more than a shorter encoding.
const LEAST_GAIN: f32 = 0.5;

/// A variable, a constant, or an instruction over those. `values` has one for each trial so far.
#[derive(Clone)]
struct Operand {
    text: String,
    width: Width,
    values: Vec<u64>,
    /// A bit for each variable that it reads.
    reads: u32,
    literal: bool,
}

pub struct Sequence {
    /// As a rule's right side.
    pub text: String,
    pub gain: f32,
}

struct Search<'s> {
    compiler: &'s Compiler,
    idiom: &'s Idiom,
    opcodes: Vec<Opcode>,
    wanted: Vec<u64>,
    /// What the best sequence so far costs, or what one must stay below.
    bound: f32,
    best: Option<String>,
}

pub fn shorter(compiler: &Compiler, idiom: &Idiom) -> Option<Sequence> {
    let present: f32 = idiom.instructions.iter().map(|&opcode| compiler.costs.get(opcode)).sum();
    let own: BTreeSet<u64> = idiom.expression.constants().into_iter().chain([0]).collect();
    let trials = trials(idiom, &own);
    let variable = |(index, &width): (usize, &Width)| Operand {
        text: Expression::Variable(index).to_string(),
        width,
        values: trials.iter().map(|trial| trial[index]).collect(),
        reads: 1 << index,
        literal: false,
    };
    let pool = |constants: &BTreeSet<u64>| -> Vec<Operand> {
        idiom.variables.iter().enumerate().map(variable).chain(constants.iter().map(|&bits| constant(bits))).collect()
    };
    let is_usable = |&opcode: &Opcode| {
        let info = opcode.info();
        let unit = if idiom.scalar { Unit::Salu } else { Unit::Valu };
        compiler.target.has(opcode)
            && is_selectable(opcode)
            && info.unit == unit
            && info.sources.iter().chain(&info.results).all(|&kind| width(kind).is_some())
    };
    let mut search = Search {
        compiler,
        idiom,
        opcodes: Opcode::all().filter(is_usable).collect(),
        wanted: trials.iter().map(|trial| idiom.expression.value(trial)).collect::<Option<_>>()?,
        bound: present - LEAST_GAIN,
        best: None,
    };
    search.finish(&pool(&related(&own)), None);
    search.two(&pool(&own));
    search.best.map(|text| Sequence { text, gain: present - search.bound })
}

/// Many values lie next to the idiom's constants or equal one another, so that comparisons come out both ways.
fn trials(idiom: &Idiom, constants: &BTreeSet<u64>) -> Vec<Vec<u64>> {
    let mut samples = Random::new(1);
    let constants = Vec::from_iter(constants.iter().copied());
    let mut trial = |number: usize| {
        let near = constants[samples.below(constants.len() as u64) as usize];
        let mut value = |width: Width| match samples.below(4) {
            _ if number < 2 => samples.bits(),
            0 => near.wrapping_add(samples.below(3)).wrapping_sub(1),
            _ => samples.value(width),
        };
        idiom.variables.iter().map(|&width| value(width) & width.mask()).collect()
    };
    (0..TRIALS).map(&mut trial).collect()
}

/// The constants that an instruction may need in the place of these: masks as counts, counts as masks, and so on.
fn related(constants: &BTreeSet<u64>) -> BTreeSet<u64> {
    let words = || constants.iter().map(|&bits| bits as u32);
    let alone = words().flat_map(|c| {
        [c, !c, c.wrapping_neg(), c.count_ones(), c.trailing_zeros(), 32u32.wrapping_sub(c), 1u32.wrapping_shl(c)]
    });
    let paired = words().flat_map(|a| {
        words().flat_map(move |b| [a.wrapping_shl(b), a.wrapping_shr(b), a.wrapping_sub(b), a.wrapping_mul(b)])
    });
    alone.chain(paired).map(u64::from).collect()
}

fn constant(bits: u64) -> Operand {
    let text = Expression::Constant(bits).to_string();
    let literal = !is_inline_constant(bits, Kind::of(Data::I32));
    Operand { text, width: Width::B32, values: vec![bits; TRIALS], reads: 0, literal }
}

fn width(kind: Kind) -> Option<Width> {
    match kind.data {
        Data::I32 => Some(Width::B32),
        data => is_boolean(data).then_some(Width::B1),
    }
}

/// What an instruction gives in each trial.
fn results<'o>(opcode: Opcode, sources: &'o [&Operand]) -> impl Iterator<Item = Option<u64>> + 'o {
    let modifiers = Machine { opcode, width: Width::B32, clamp: false, flag: false }.modifiers();
    (0..TRIALS).map(move |trial| {
        let values: [u64; 4] = std::array::from_fn(|index| sources.get(index).map_or(0, |source| source.values[trial]));
        evaluate(&Concrete, opcode, &modifiers, Mode::new(true, false), &values).map(|(first, _)| first)
    })
}

fn text(opcode: Opcode, sources: &[&Operand]) -> String {
    let mut text = format!("({opcode}");
    sources.iter().for_each(|source| _ = write!(text, " {}", source.text));
    text + ")"
}

/// Visits each way to fill the sources that follow those in `chosen`.
fn fill<'o>(opcode: Opcode, pool: &[&'o Operand], chosen: &mut Vec<&'o Operand>, visit: &mut dyn FnMut(&[&Operand])) {
    let Some(&kind) = opcode.info().sources.get(chosen.len()) else { return visit(chosen) };
    for &operand in pool.iter().filter(|operand| Some(operand.width) == width(kind)) {
        chosen.push(operand);
        fill(opcode, pool, chosen, visit);
        chosen.pop();
    }
}

impl Search<'_> {
    /// An instruction holds one literal. Each further one takes a move.
    fn cost(&self, opcode: Opcode, sources: &[&Operand]) -> f32 {
        let moves = sources.iter().filter(|source| source.literal).count().saturating_sub(1);
        self.compiler.costs.get(opcode) + moves as f32 * self.compiler.costs.get(Opcode::S_MOV_B32)
    }

    /// Tries each last instruction, after a first one with its cost and its count of sources.
    fn finish(&mut self, pool: &[Operand], first: Option<(&Operand, f32, usize)>) {
        let (spent, taken) = first.map_or((0.0, 0), |(_, cost, sources)| (cost, sources));
        let pool: Vec<&Operand> = pool.iter().chain(first.map(|(operand, ..)| operand)).collect();
        let all = (1 << self.idiom.variables.len()) - 1;
        for index in 0..self.opcodes.len() {
            let opcode = self.opcodes[index];
            let info = self.opcodes[index].info();
            let fits = width(info.results[0]) == Some(self.idiom.width) && taken + info.sources.len() <= MOST_SOURCES;
            if !fits || spent + self.compiler.costs.get(opcode) >= self.bound {
                continue;
            }
            fill(opcode, &pool, &mut Vec::new(), &mut |sources| {
                let reads_first = first.is_none_or(|(first, ..)| sources.iter().any(|&it| std::ptr::eq(it, first)));
                if reads_first
                    && sources.iter().fold(0, |reads, source| reads | source.reads) == all
                    && spent + self.cost(opcode, sources) < self.bound
                    && results(opcode, sources).eq(self.wanted.iter().copied().map(Some))
                {
                    self.bound = spent + self.cost(opcode, sources);
                    self.best = Some(text(opcode, sources));
                }
            });
        }
    }

    fn two(&mut self, pool: &[Operand]) {
        let least = self.opcodes.iter().map(|&opcode| self.compiler.costs.get(opcode)).fold(f32::INFINITY, f32::min);
        let mut seen: BTreeSet<Vec<u64>> = pool.iter().map(|operand| operand.values[..FIRST_TRIALS].into()).collect();
        let mut opcodes = self.opcodes.clone();
        opcodes.sort_by(|&a, &b| self.compiler.costs.get(a).total_cmp(&self.compiler.costs.get(b)));
        for opcode in opcodes {
            fill(opcode, &Vec::from_iter(pool), &mut Vec::new(), &mut |sources| {
                let reads = sources.iter().fold(0, |all, it| all | it.reads);
                let cost = self.cost(opcode, sources);
                let values = |count| results(opcode, sources).take(count).collect::<Option<Vec<u64>>>();
                if reads != 0
                    && cost + least < self.bound
                    && values(FIRST_TRIALS).is_some_and(|values| seen.insert(values))
                    && let Some((values, width)) = values(TRIALS).zip(width(opcode.info().results[0]))
                {
                    let first = Operand { text: text(opcode, sources), width, values, reads, literal: false };
                    self.finish(pool, Some((&first, cost, sources.len())));
                }
            });
        }
    }
}
