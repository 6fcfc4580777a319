//! What the solver is told, against what formulas give on values.

use rayon::prelude::*;
use strum::IntoEnumIterator;

use super::{at_every_width, every_op, padded};
use crate::base::random::Random;
use crate::ir::{Op, OpName, Width};
use crate::isa::meaning::ones;
use crate::prover::cache::Answer;
use crate::prover::formula::{Formula, Kind, Term, Values};
use crate::prover::operations::strict;
use crate::prover::smt::{Call, Encoding, expand, facts};
use crate::prover::solver::{Clock, Solver, Solvers};
use crate::testing::tool;

fn variables(formula: &Formula, op: Op) -> Vec<Term<'_>> {
    op.operands().map(|width| formula.variable(width.bits() as u8)).collect()
}

#[test]
fn expanding_an_operation_changes_no_bit() {
    let mut samples = Random::new(4);
    for op in every_op() {
        let formula = Formula::default();
        let mut values = Values::new();
        let operands = variables(&formula, op);
        let result = strict(op, padded(&operands));
        let both = [result.value, expand(result).value];
        let program = formula.needed(both);
        for _ in 0..300 {
            operands.iter().zip(op.operands()).for_each(|(it, width)| values[it.value] = samples.value(width));
            formula.run(&program, &mut values);
            let bits: Vec<_> = operands.iter().map(|operand| values[operand.value]).collect();
            assert_eq!(values[both[0]], values[both[1]], "{op} {bits:x?}");
        }
    }
}

/// Every encoding must allow the true results, and the exact one no others.
#[test]
fn the_solver_computes_each_operation_as_formulas_do() {
    let Some(_) = tool("z3") else { return };
    let solvers = Solvers::find().unwrap().unwrap();
    let names: Vec<_> = OpName::iter().filter(|name| !name.is_approximate()).collect();
    names.into_par_iter().for_each(|name| {
        let formula = Formula::default();
        let mut values = Values::new();
        let mut samples = Random::new(name as u64);
        // A product makes the encoding in integers apply.
        let factor = formula.variable(8);
        let mut given = factor.eq(3) & (factor * factor).eq(9);
        let mut right = formula.truth(true);
        for op in at_every_width(name).flat_map(|op| [op; 5]) {
            let operands = variables(&formula, op);
            for (&operand, width) in operands.iter().zip(op.operands()) {
                values[operand.value] = samples.value(width);
                given = given & operand.eq(values[operand.value]);
            }
            let result = strict(op, padded(&operands));
            formula.run(&formula.needed([result.value]), &mut values);
            right = right & result.eq(values[result.value]);
        }
        // The solver is told nothing of what only the hardware knows.
        let is_opaque = |node| matches!(formula.kind(node), Kind::Apply(function, _) if function.is_opaque());
        if formula.needed([right.value]).into_iter().any(is_opaque) {
            return;
        }
        // A wrong encoding in integers shows at once, while a solution of a right one can take long to find.
        let steps = |encoding| if encoding == Encoding::Integers { 300_000 } else { 20_000_000 };
        let ask = |encoding: Encoding, goal| {
            solvers.ask(Solver::Z3, &encoding.query(goal)?.texts[0], steps(encoding), &Clock::new(600, true)).unwrap()
        };
        assert_eq!(ask(Encoding::Exact, given & !right), Some(Answer::Impossible), "{name:?}");
        assert!(matches!(ask(Encoding::Exact, given & right), Some(Answer::Possible(_))), "{name:?}");
        assert_ne!(ask(Encoding::Integers, given & right), Some(Answer::Impossible), "{name:?}");
    });
}

/// The operands of the two calls are often equal, opposite or special, as the facts speak of such pairs.
#[test]
fn the_facts_about_unknown_functions_hold_on_values() {
    use OpName::*;
    let families: [&[OpName]; 5] =
        [&[Imul], &[Udiv, Urem], &[Fadd, Fmul, Fma], &[Fdiv, Fsqrt], &[Ffloor, Fconvert, Ldexp, HwSin, HwCos]];
    let members = |family: &'static [OpName]| family.iter().flat_map(|&name| at_every_width(name));
    let pairs = families
        .into_iter()
        .flat_map(|all| members(all).flat_map(move |one| members(all).map(move |other| [one, other])));
    let related = |[one, other]: &[Op; 2]| !one.name.is_float_arithmetic() || one.from == other.from;
    pairs.filter(related).collect::<Vec<_>>().into_par_iter().for_each(|ops| {
        let formula = Formula::default();
        let mut values = Values::new();
        let mut samples = Random::new(5);
        let operands = ops.map(|op| variables(&formula, op));
        let calls = [0, 1].map(|index| {
            let roots = formula.needed([strict(ops[index], padded(&operands[index])).value]);
            let call = roots.into_iter().find_map(|node| match formula.kind(node) {
                Kind::Apply(function, all)
                    if all[..operands[index].len()].iter().all(|&it| formula.kind(it) == Kind::Variable)
                        && formula.width(node) > 1 =>
                {
                    Some(Call { function, operands: all.map(|it| formula.term(it)), result: formula.term(node) })
                }
                _ => None,
            });
            call.expect("the operation is a call")
        });
        let all = facts(&calls).into_iter().fold(formula.truth(true), |all, fact| all & fact);
        let program = formula.needed([all.value]);
        for _ in 0..if ops[0].name == Fma || ops[1].name == Fma || ops[0].name == Imul { 4000 } else { 800 } {
            let width = [ops[0].from, ops[1].from][samples.below(2) as usize];
            let pool =
                [samples.value(width), samples.value(width), samples.value(width), 0, width.max(Width::B16).float(1.0)];
            for (index, operand) in operands.iter().flat_map(|operands| operands.iter().enumerate()) {
                let value = pool[if samples.below(3) == 0 { samples.below(5) as usize } else { index }];
                let opposite = if ops[0].name == Imul { value.wrapping_neg() } else { value ^ operand.sign_bit() };
                values[operand.value] = if samples.below(3) == 0 { opposite } else { value } & ones(operand.width);
            }
            formula.run(&program, &mut values);
            let bits: Vec<_> = operands.iter().flatten().map(|operand| values[operand.value]).collect();
            assert_eq!(values[all.value], 1, "{} {} {bits:x?}", ops[0], ops[1]);
        }
    });
}
