mod conversions;
mod division;
mod harness;
mod reference;

use rayon::prelude::*;
use strum::IntoEnumIterator;

use super::Function;
use crate::ir::{Denormals, Permissions, Width};
use harness::{Subject, ulps};

/// How many random arguments each function gets. `docs/math.md` has the figures of a long run.
fn sample_count() -> usize {
    std::env::var("WAVEFOLD_MATH_SAMPLES").map_or(600, |count| count.parse().expect("a count"))
}

/// The worst error over the rows, and a description of it. `least_size` turns it into an absolute one for small results.
fn worst(subject: Subject, rows: &[[f64; 3]], least_size: impl Fn([f64; 3]) -> f64) -> (f64, String) {
    let mut worst = (0.0, String::new());
    for (&row, found) in rows.iter().cycle().zip(subject.run(rows)) {
        for (index, wanted) in reference::results(subject.function, subject.width, row).into_iter().enumerate() {
            let error = match subject.gives_integer(index) {
                true => (found[index] - wanted).abs() * 1e9,
                false => ulps(found[index], wanted, wanted.abs().max(least_size(row)), subject.width),
            };
            if error > worst.0 || error.is_nan() {
                let error = if error.is_nan() { f64::INFINITY } else { error };
                worst = (error, format!("{row:?} gives {:?}, not {wanted:?}", found[index]));
            }
        }
    }
    worst
}

/// Prints each function's worst error, and fails if one is above its bound.
fn check(subjects: Vec<(Subject, f64)>, measure: impl Fn(Subject) -> (f64, String) + Sync) {
    let errors: Vec<_> = subjects.par_iter().map(|&(subject, _)| measure(subject)).collect();
    let mut failures = Vec::new();
    for ((Subject { function, width, .. }, bound), (error, case)) in subjects.into_iter().zip(errors) {
        let line = format!("{} f{width} {error:.2} of {bound}: {case}", <&str>::from(function));
        println!("{line}");
        failures.extend((error > bound).then_some(line));
    }
    assert!(failures.is_empty(), "\n{}", failures.join("\n"));
}

fn bounded(width: Width) -> Vec<(Subject, f64)> {
    Function::iter()
        .filter_map(|function| Some((Subject::new(function, width), reference::bound(function, width)?)))
        .collect()
}

fn worst_precise(subject: Subject, rows: &[[f64; 3]]) -> (f64, String) {
    let reflects = matches!(subject.function, Function::Lgamma | Function::LgammaR);
    worst(subject, rows, |[x, ..]| if reflects && x < 0.0 { -x.min(-1.0) } else { 0.0 })
}

fn check_precise(width: Width) {
    check(bounded(width), |subject| {
        worst_precise(subject, &[subject.edges(), subject.samples(sample_count())].concat())
    });
}

#[test]
fn half_precision_keeps_opencls_bounds() {
    check_precise(Width::B16);
}

#[test]
fn single_precision_keeps_opencls_bounds() {
    check_precise(Width::B32);
}

/// The reference's own error of about 1 ULP counts against the function.
#[test]
fn double_precision_keeps_opencls_bounds() {
    check_precise(Width::B64);
}

/// A denormal, or so near to one that a step on the way to it may be.
fn is_tiny(value: f64) -> bool {
    value != 0.0 && value.abs() < 4.0 * f64::from(f32::MIN_POSITIVE)
}

/// The rows for which `accepts` holds of every argument and result.
fn restrict(subject: Subject, mut rows: Vec<[f64; 3]>, accepts: impl Fn(f64) -> bool) -> Vec<[f64; 3]> {
    let arity = subject.function.parameters(subject.width).len();
    rows.retain(|&row| {
        row[..arity]
            .iter()
            .chain(&reference::results(subject.function, subject.width, row))
            .all(|&value| accepts(value))
    });
    rows
}

#[test]
fn flushing_harms_no_normal_result_of_normal_arguments() {
    let mut subjects = bounded(Width::B32);
    subjects.retain(|(subject, _)| subject.function != Function::Mix);
    subjects.iter_mut().for_each(|(subject, _)| subject.denormals = Denormals::Flush);
    check(subjects, |subject| {
        let rows = [subject.edges(), subject.samples(sample_count() / 2)].concat();
        worst_precise(subject, &restrict(subject, rows, |value| !is_tiny(value)))
    });
}

#[test]
fn the_half_functions_keep_opencls_bound() {
    let functions = Function::iter().filter(|&function| <&str>::from(function).starts_with("half_"));
    check(functions.map(|function| (Subject::new(function, Width::B32), 8192.0)).collect(), |subject| {
        worst_precise(subject, &restrict(subject, subject.samples(sample_count()), |value| !is_tiny(value)))
    });
}

#[test]
fn promising_finite_numbers_costs_no_precision() {
    let mut subjects = [bounded(Width::B32), bounded(Width::B64)].concat();
    subjects.retain(|(subject, _)| !matches!(subject.function, Function::Nan));
    subjects.iter_mut().for_each(|(subject, _)| subject.permissions = Permissions::NNAN | Permissions::NINF);
    check(subjects, |subject| worst_precise(subject, &restrict(subject, subject.edges(), f64::is_finite)));
}

#[test]
fn the_results_that_the_standards_prescribe_are_exact() {
    let subjects = [Width::B16, Width::B32, Width::B64].into_iter().flat_map(bounded);
    check(subjects.map(|(subject, _)| (subject, 0.0)).collect(), |subject| {
        let prescribed = |value: f64| !value.is_finite() || [0.0, 0.25, 0.5, 0.75, 1.0].contains(&value.abs());
        let mut rows = restrict(subject, subject.edges(), prescribed);
        let arity = subject.function.parameters(subject.width).len();
        rows.retain(|row| row[..arity].iter().all(|value| !value.is_finite() || value.fract() == 0.0));
        worst(subject, &rows, |_| 0.0)
    });
}

#[test]
fn sines_and_cosines_never_exceed_one() {
    for width in [Width::B32, Width::B64] {
        let step = 2f64.powi(1 - width.precision() as i32);
        for (function, peak) in [(Function::Sin, std::f64::consts::FRAC_PI_2), (Function::Cos, 0.0)] {
            let rows: Vec<_> = (-4000..4000).map(|steps| [peak + f64::from(steps) * step; 3]).collect();
            let results = Subject::new(function, width).run(&rows);
            assert_eq!(results.iter().map(|result| result[0]).reduce(f64::max), Some(1.0), "{function:?} {width}");
        }
    }
}

#[test]
fn factorials_are_exact() {
    let rows: Vec<_> = (1..=13).map(|n| [n.into(); 3]).collect();
    let factorials = (1..=13).map(|n| (1..n).map(f64::from).product::<f64>());
    let found = Subject::new(Function::Tgamma, Width::B64).run(&rows);
    assert!(found.iter().map(|result| result[0]).eq(factorials.cycle().take(found.len())));
}

/// On arguments and results from 2^-16 to 16 in size. The bounds are tighter than those of relaxed math.
#[test]
fn relaxed_formulas_keep_their_bounds() {
    use Function::*;
    let is_absolute = |function| {
        matches!(
            function,
            Sin | Cos | Sincos | Sinpi | Cospi | Asinh | Acosh | NativeSin | NativeCos | HalfSin | HalfCos | FloorMod
        )
    };
    let bound = |function| match function {
        Sinh | Tanh | Atanh | Smoothstep => 8192.0,
        Atan | Atan2 | Atanpi | Atan2pi | Acosh => 256.0,
        Log | Log2 | Log10 | HalfLog | HalfLog2 | HalfLog10 | NativeLog | NativeLog2 | NativeLog10 => 3.0,
        _ => 32.0,
    };
    let subject = |function| Subject { permissions: Permissions::FAST, ..Subject::new(function, Width::B32) };
    let functions = Function::iter().filter(|function| !matches!(function, Nan | Isnan | Isinf));
    check(functions.map(|function| (subject(function), bound(function))).collect(), |subject| {
        let moderate = |value: f64| value == 0.0 || (2f64.powi(-16)..=16.0).contains(&value.abs());
        let mut rows = restrict(subject, subject.samples(sample_count()), moderate);
        // The formula of a remainder may be off by the divisor where the quotient is nearly whole.
        rows.retain(|&[x, y, _]| {
            x.fract() != 0.0 && (subject.function != FloorMod || ((x / y).round() - x / y).abs() > 1e-3)
        });
        let reflects = matches!(subject.function, Lgamma | LgammaR);
        rows.retain(|&[x, ..]| subject.function != Cospi || x.abs().fract() != 0.5);
        worst(subject, &rows, |row| match subject.function {
            // A tangent inherits the absolute errors of a sine and a cosine.
            Tan | Tanpi | HalfTan | NativeTan => 1.0 + reference::results(subject.function, Width::B32, row)[0].powi(2),
            _ => f64::from(is_absolute(subject.function) || reflects),
        })
    });
}
