//! The tests that stand in for proofs. Each runs the rules that name it on the values that are hardest for them, with the
//! hardware's approximations as the emulator has them and as far off the other way as they may be.

use rayon::prelude::*;

use crate::Rules;
use crate::base::random::Random;
use crate::ir::Width;
use crate::isa::meaning::{Float, Opaque, Primitive, Rounding, ones};
use crate::prover::claim::{Claim, settings};
use crate::prover::formula::{Kind, Term};
use crate::prover::trial::Trial;

const TRIES: usize = 12_000;

/// It relies on AMD's promise that a step of Newton's method rounds the reciprocal correctly, which [`skewed`] breaks.
const NEED_MORE: [&str; 1] = ["fdiv32"];

/// The true value's other neighbour, or at 64 bits the upper end of the error.
fn skewed(result: Term) -> Term {
    let formula = result.domain;
    let Kind::Apply(function, [x, ..]) = formula.kind(result.value) else { return result };
    let residue = |factor, term| result.fneg().ternary(Primitive::Fma(Rounding::Nearest), result.width, factor, term);
    let residue = match function.primitive() {
        Some(Primitive::Opaque(Opaque::Rcp | Opaque::Rsq)) if result.width == 64 => result.float(1.0),
        Some(Primitive::Opaque(Opaque::Rcp)) => residue(formula.term(x), result.float(1.0)),
        Some(Primitive::Opaque(Opaque::Sqrt)) => residue(result, formula.term(x)),
        _ => return result,
    };
    let step = result.constant(result.width, if result.width == 64 { 1 << 29 } else { 1 });
    let float = Float(result.width);
    let exponent = result & Float(result.width).infinity();
    let moves = !residue.is_zero() & exponent.less(float.infinity(), false) & !exponent.eq(0);
    let moved = residue.negative().select(result - step, result + step);
    moves.select(moved.flushed_if(result.width == 32), result)
}

fn skew(claim: &mut Claim) {
    let nodes = claim.choices.iter_mut().map(|choice| &mut choice.live).chain(&mut claim.sides);
    for node in nodes.chain([&mut claim.conclusion]) {
        *node = claim.formula.rewritten(*node, skewed).value;
    }
}

/// `draw` gives the values of a rule's last two variables, or of its only one in the second place.
fn stand_in(test: &str, draw: impl Fn(Width, &mut Random) -> [u64; 2] + Sync) {
    let rules = Rules::built_in();
    let named =
        rules.instances.iter().filter(|it| rules.rules[it.rule].unproved.as_ref().is_some_and(|it| it.test == test));
    let cases = named.flat_map(|instance| {
        let settings = settings(&rules.rules[instance.rule], instance).into_iter();
        settings.flat_map(move |setting| [false, true].map(|skews| (instance, setting, skews)))
    });
    let cases: Vec<_> = cases.collect();
    assert!(!cases.is_empty(), "no rule names {test}");
    cases.into_par_iter().for_each(|(instance, setting, skews)| {
        let rule = &rules.rules[instance.rule];
        let mut claim = Claim::new(rule, instance, setting).unwrap();
        let plain = claim.conclusion;
        if skews {
            skew(&mut claim);
            if claim.conclusion == plain || NEED_MORE.contains(&&rule.name[..]) {
                return;
            }
        }
        let mut trial = Trial::new(&claim);
        let mut samples = Random::new(6);
        let width = Width::from_bits(claim.formula.width(claim.inputs[0].variable).into()).unwrap();
        for _ in 0..if setting.extra.is_empty() { TRIES } else { TRIES / 4 } {
            let inputs =
                claim.inputs.iter().rev().map(|it| it.variable).zip(draw(width, &mut samples).into_iter().rev());
            trial.assign(inputs.chain(claim.hidden.iter().map(|hidden| (hidden.variable, samples.bits()))));
            assert!(!trial.fails(), "`{}` (skewed: {skews}) is false {}", rule.name, trial.counterexample());
        }
        assert!(trial.met > TRIES / 100, "the conditions of `{}` held {} times", rule.name, trial.met);
    });
}

/// A dividend at or next to a multiple of the divisor, and often the last one below a power of two.
fn around_multiples(width: Width, samples: &mut Random) -> [u64; 2] {
    let below_a_power = |samples: &mut Random| width.mask() >> samples.below(width.bits().into());
    let divisor = match samples.below(4) {
        0 => 1 + samples.below(1000),
        1 => below_a_power(samples).wrapping_add(samples.below(7)).wrapping_sub(3),
        2 => samples.bits() & below_a_power(samples),
        _ => samples.value(width),
    } & width.mask();
    let limit = [width.mask(), width.mask() >> 1, ones(20), below_a_power(samples), samples.bits() & width.mask()];
    let limit = limit[samples.below(5) as usize];
    let multiple = limit - limit.checked_rem(divisor).unwrap_or(0);
    let dividend = [multiple, multiple.wrapping_sub(1), limit, limit.wrapping_add(1)][samples.below(4) as usize];
    [if samples.below(4) == 0 { dividend.wrapping_neg() } else { dividend }, divisor]
}

/// Any sign and exponent, with digits that are random, or all but a few of them zeros or ones.
fn hard_float(width: Width, samples: &mut Random) -> u64 {
    let fraction = ones(width.precision() as u8 - 1);
    let few = samples.below(4).saturating_sub(1);
    let random = samples.bits();
    let digits = [few, fraction - few, random, random << samples.below(53)][samples.below(4) as usize];
    let near_one = width.float(1.0) + (samples.below(8) << (width.precision() - 1));
    match samples.below(4) {
        0 => samples.value(width),
        1 => near_one | digits & fraction,
        2 => samples.value(width) & !fraction | digits & fraction,
        _ => samples.bits() & width.mask() & !fraction | digits & fraction,
    }
}

/// Within a place of the product.
fn near_product(width: Width, x: u64, y: u64, samples: &mut Random) -> u64 {
    width.float(width.to_f64(x) * width.to_f64(y)).wrapping_add(samples.below(3)).wrapping_sub(1)
}

#[test]
fn division_by_constants_is_exact() {
    stand_in("division_by_constants_is_exact", around_multiples);
}

#[test]
fn integer_division_is_exact() {
    stand_in("integer_division_is_exact", around_multiples);
}

#[test]
fn float_division_keeps_its_bounds() {
    stand_in("float_division_keeps_its_bounds", |width, samples| {
        let [x, y] = [(); 2].map(|()| hard_float(width, samples));
        [if samples.below(3) == 0 { near_product(width, x, y, samples) } else { x }, y]
    });
}

#[test]
fn square_roots_keep_their_bounds() {
    stand_in("square_roots_keep_their_bounds", |width, samples| {
        let x = hard_float(width, samples);
        // The product of two neighbours has its root just short of their middle.
        [0, if samples.below(2) == 0 { near_product(width, x, x.wrapping_add(samples.below(2)), samples) } else { x }]
    });
}

/// Floats around the integers' range, and integers at and next to a tie.
#[test]
fn conversions_round_once() {
    stand_in("conversions_round_once", |width, samples| {
        let kept = samples.bits() >> samples.below(12);
        let place = samples.below(41);
        let tie = ((kept >> place | 1) << place).wrapping_add(samples.below(3)).wrapping_sub(1);
        let float = width.float(tie as i64 as f64 / 2f64.powi(samples.below(66) as i32 - 1));
        [0, [tie, float, hard_float(width, samples)][samples.below(3) as usize]]
    });
}

#[test]
fn every_test_that_a_rule_names_is_here() {
    for rule in Rules::built_in().rules.values() {
        let Some(unproved) = &rule.unproved else { continue };
        assert!(include_str!("unproved.rs").contains(&format!("stand_in(\"{}\"", unproved.test)), "{}", rule.name);
    }
}
