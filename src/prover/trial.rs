//! Random testing of a claim, with hill climbing towards its premises: to find a counterexample without a solver, and to
//! check one that a solver gives.

use super::claim::Claim;
use super::counterexample::Counterexample;
use super::formula::{FormulaId, Values};
use crate::base::random::Random;
use crate::ir::Width;
use crate::isa::meaning::ones;

/// The changes that one walk makes to its first values.
const STEPS: usize = 24;
/// The most ways to make the left side's choices that are tried on one set of values.
const MOST_WAYS: usize = 4096;

/// One way to make a claim's choices: for each, a constant or a variable.
pub type Way = Vec<FormulaId>;

pub struct Trial<'c> {
    claim: &'c Claim,
    values: Values,
    /// The ways that some values have needed. A proof starts from these.
    pub ways: Vec<Way>,
    /// How many sets of values have met the premises.
    pub met: usize,
    premises: Vec<FormulaId>,
    conclusion: Vec<FormulaId>,
    constants: Vec<u64>,
}

impl<'c> Trial<'c> {
    pub fn new(claim: &'c Claim) -> Self {
        let formula = &claim.formula;
        let premises = formula.needed(claim.premises.iter().copied());
        let roots = claim.choices.iter().flat_map(|choice| [choice.live, choice.usual]).chain(claim.sides);
        let conclusion = formula.needed(roots.chain([claim.conclusion]));
        let constants = premises.iter().chain(&conclusion).filter_map(|&node| formula.as_constant(node)).collect();
        let ways = vec![claim.choices.iter().map(|choice| choice.usual).collect()];
        Self { claim, values: Values::new(), ways, met: 0, premises, conclusion, constants }
    }

    /// Each walk starts from random values and changes one or two at a time, never so that fewer premises hold.
    pub fn search(&mut self, walks: usize) -> Option<Counterexample> {
        let mut samples = Random::new(1);
        let variables = self.claim.variables().collect::<Vec<_>>();
        let inputs = &variables[..self.claim.inputs.len()];
        for _ in 0..walks {
            let mut best = 0;
            for step in 0..STEPS {
                let before: Vec<u64> = inputs.iter().map(|&input| self.values[input]).collect();
                let changed = [(); 2].map(|()| samples.index(inputs.len().max(1)));
                for (index, &variable) in variables.iter().enumerate() {
                    if step == 0 || index >= inputs.len() || changed.contains(&index) || self.claim.premises.is_empty()
                    {
                        self.values[variable] = self.draw(variable, inputs, &mut samples);
                    }
                }
                let score = self.premises_met();
                if score < best {
                    inputs.iter().zip(before).for_each(|(&input, value)| self.values[input] = value);
                    continue;
                }
                best = score;
                if score == self.claim.premises.len() && self.fails_every_way() {
                    return Some(self.counterexample());
                }
            }
        }
        None
    }

    /// An edge or random value, or a neighbour of another input or of one of the rule's constants.
    fn draw(&self, variable: FormulaId, inputs: &[FormulaId], samples: &mut Random) -> u64 {
        let bits = self.claim.formula.width(variable);
        let near = match (samples.below(8), Width::from_bits(bits.into())) {
            (_, None | Some(Width::B1)) => return samples.bits() & ones(bits),
            (0, _) if !inputs.is_empty() => self.values[inputs[samples.index(inputs.len())]],
            (1, _) if !self.constants.is_empty() => self.constants[samples.index(self.constants.len())],
            (_, Some(width)) => return samples.value(width),
        };
        let turned = [near, near, near.wrapping_neg(), near ^ 1 << (bits - 1)][samples.index(4)];
        turned.wrapping_add([0, 0, 1, u64::MAX][samples.index(4)]) & ones(bits)
    }

    fn premises_met(&mut self) -> usize {
        self.claim.formula.run(&self.premises, &mut self.values);
        self.claim.premises.iter().filter(|&&premise| self.values[premise] != 0).count()
    }

    /// Adds each way again, but flushing wherever it may.
    pub fn add_flushing_ways(&mut self) {
        for index in 0..self.ways.len() {
            let made = self.claim.choices.iter().zip(&self.ways[index]);
            let way: Way =
                made.map(|(it, &node)| if it.flushes { self.claim.formula.truth(true).value } else { node }).collect();
            self.ways.extend((!self.ways.contains(&way)).then_some(way));
        }
    }

    /// Gives values to some variables, and 0 to the others.
    pub fn assign(&mut self, values: impl Iterator<Item = (FormulaId, u64)>) {
        self.values.clear();
        values.for_each(|(node, value)| self.values[node] = value & ones(self.claim.formula.width(node)));
    }

    /// Whether the values that its variables have now meet the premises, and refute the claim.
    pub fn fails(&mut self) -> bool {
        self.premises_met() == self.claim.premises.len() && self.fails_every_way()
    }

    fn holds(&mut self) -> bool {
        self.claim.formula.run(&self.conclusion, &mut self.values);
        self.values[self.claim.conclusion] != 0
    }

    fn choose(&mut self, way: usize) {
        for (choice, &node) in self.claim.choices.iter().zip(&self.ways[way]) {
            self.values[choice.variable] = self.claim.formula.as_constant(node).unwrap_or(self.values[node]);
        }
    }

    /// It is false too if there are too many ways to try.
    fn fails_every_way(&mut self) -> bool {
        let choices = &self.claim.choices;
        self.met += 1;
        for way in 0..self.ways.len() {
            self.choose(way);
            if self.holds() {
                return false;
            }
        }
        // Counts in binary over the live choices.
        choices.iter().for_each(|choice| self.values[choice.variable] = 0);
        for _ in 0..MOST_WAYS {
            if self.holds() {
                self.keep_way();
                return false;
            }
            let made = |node| self.values[node] != 0;
            let Some(next) = choices.iter().rposition(|it| made(it.live) && !made(it.variable)) else { return true };
            self.values[choices[next].variable] = 1;
            choices[next + 1..].iter().for_each(|choice| self.values[choice.variable] = 0);
        }
        false
    }

    /// Keeps the choices as they are made now, but for those where the usual way does as well.
    fn keep_way(&mut self) {
        let Claim { choices, formula, .. } = self.claim;
        let last = self.ways.len();
        self.ways.push(choices.iter().map(|choice| formula.truth(self.values[choice.variable] != 0).value).collect());
        for (index, choice) in choices.iter().enumerate() {
            let found = std::mem::replace(&mut self.ways[last][index], choice.usual);
            self.choose(last);
            if !self.holds() {
                self.ways[last][index] = found;
            }
        }
    }

    /// Describes values on which the claim fails, once it has made them as plain as it can.
    pub fn counterexample(&mut self) -> Counterexample {
        let claim = self.claim;
        let floats = claim.inputs.iter().map(|input| input.is_float).chain(std::iter::repeat(false));
        for (variable, is_float) in claim.variables().zip(floats) {
            let found = self.values[variable];
            let width = Width::from_bits(claim.formula.width(variable).into());
            let mask = ones(claim.formula.width(variable));
            let plain = match width.filter(|_| is_float) {
                Some(width) => [0.0, 1.0, -1.0, 2.0, f64::NAN].map(|float| width.float(float)),
                None => [0, 1, 2, 3, mask].map(|it| it & mask),
            };
            for value in plain.into_iter().chain([found]) {
                self.values[variable] = value;
                if self.fails() {
                    break;
                }
            }
        }
        claim.choices.iter().for_each(|choice| self.values[choice.variable] = 0);
        self.holds();
        Counterexample::of(claim, &self.values)
    }
}
