//! The prover's meaning of each operation against the reference.

use super::{every_op, padded};
use crate::base::random::Random;
use crate::ir::{Denormals, Width};
use crate::prover::formula::{Formula, Values};
use crate::prover::operations::{gives_float, strict, unspecified};

/// Some operands are constants, so that the formula's own identities are tested too.
#[test]
fn each_operation_means_what_the_interpreter_computes() {
    let mut samples = Random::new(3);
    // The emulator's f64 approximations have wrong last bits, as the hardware's do.
    for op in every_op().filter(|op| !(op.name.is_approximate() && op.width == Width::B64)) {
        for round in 0..12 {
            let formula = Formula::default();
            let mut values = Values::new();
            let operand = |width: Width| match round > 3 && samples.below(2) == 0 {
                true => formula.number(width.bits() as u8, [0, u64::MAX, samples.value(width)][round % 3]),
                false => formula.variable(width.bits() as u8),
            };
            let operands: Vec<_> = op.operands().map(operand).collect();
            let padded = padded(&operands);
            let result = strict(op, padded);
            let free = unspecified(op, padded).unwrap_or(formula.truth(false));
            assert_eq!(u32::from(result.width), op.result().bits(), "{op}");
            let program = formula.needed(operands.iter().chain([&result, &free]).map(|term| term.value));
            for _ in 0..if round > 3 { 20 } else { 150 } {
                operands.iter().zip(op.operands()).for_each(|(it, width)| values[it.value] = samples.value(width));
                formula.run(&program, &mut values);
                let bits: Vec<_> = operands.iter().map(|operand| values[operand.value]).collect();
                let expected = op.evaluate(&bits, Denormals::Keep);
                let found = values[result.value];
                let is_nan = |bits| gives_float(op) && op.result().to_f64(bits).is_nan();
                assert_eq!(expected.is_none(), values[free.value] != 0, "{op} {bits:x?}");
                assert!(
                    expected.is_none_or(|it| it == found || is_nan(it) && is_nan(found)),
                    "{op} {bits:x?} {found:x}"
                );
            }
        }
    }
}
