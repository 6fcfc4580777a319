//! The transfer functions of the analyses, on which conditions rest: no value that the operands' facts allow may give a
//! result that the claim rules out.

use rayon::prelude::*;

use super::every_op;
use crate::ir::{Denormals, Op, OpName, Permissions, Shape, Width};
use crate::optimiser::analysis::transfer::transfer;
use crate::optimiser::egraph::Known;

/// A fact, and what its bits, its unsigned range and its signed range say alone.
fn parts(fact: Known) -> [Known; 4] {
    let Known { width, zeros, ones, umin, umax, .. } = fact;
    let nothing = Known::nothing(width);
    let signed = nothing.bounded(true, fact.bounds(true));
    [nothing.both(fact), Known::with_bits(width, zeros, ones), Known::between(width, umin, umax), signed]
}

/// The values at which operations of a width change their behaviour, most telling first.
fn landmarks(width: Width, is_float: bool) -> Vec<u64> {
    let sign = width.sign_bit();
    let bits = u64::from(width.bits());
    let all = if is_float {
        let floats = [0.0, -0.0, f64::NAN, f64::INFINITY, -f64::INFINITY, 1.0, -1.5, 0.5, -0.5, 255.5, 3e9, -4e4];
        floats.map(|float| width.float(float)).into_iter().chain([1, sign | 1, width.mask()]).collect()
    } else {
        vec![
            0,
            1,
            u64::MAX,
            sign,
            sign - 1,
            bits - 1,
            2,
            bits,
            !1,
            sign + 1,
            5,
            1 << (bits / 2),
            (1 << (bits / 2)) - 1,
            0x0c05,
        ]
    };
    let mut distinct = Vec::new();
    for value in all.into_iter().map(|value| value & width.mask()) {
        distinct.extend((!distinct.contains(&value)).then_some(value));
    }
    distinct
}

/// Each distinct fact that two of the values give, whole or in part, with the places of all the values that it allows.
fn facts(width: Width, values: &[u64]) -> Vec<(Known, Vec<usize>)> {
    let mut facts = Vec::new();
    for (index, &first) in values.iter().enumerate() {
        for &second in &values[..=index] {
            for fact in parts(Known::exactly(width, first).either(Known::exactly(width, second))) {
                assert!(fact.allows(first) && fact.allows(second), "{first:x} {second:x} {fact:x?}");
                facts.extend((!facts.contains(&fact)).then_some(fact));
            }
        }
    }
    facts.into_iter().map(|fact| (fact, (0..values.len()).filter(|&at| fact.allows(values[at])).collect())).collect()
}

/// What an operation gives, unless a permission makes that not matter.
fn result(op: Op, operands: &[u64], denormals: Denormals) -> Option<u64> {
    let wraps = |signed: bool| {
        let read = |bits: u64| if signed { i128::from(op.width.signed(bits)) } else { bits.into() };
        let (x, y) = (read(operands[0]), read(operands[1]));
        let exact = match op.name {
            OpName::Iadd => x + y,
            OpName::Isub => x - y,
            OpName::Imul => x.saturating_mul(y),
            _ => x << (operands[1] % u64::from(op.width.bits())),
        };
        read(exact as u64 & op.width.mask()) != exact
    };
    let promises = [(Permissions::NUW, false), (Permissions::NSW, true)];
    let broken = promises.into_iter().any(|(promise, signed)| op.permissions.contains(promise) && wraps(signed));
    op.evaluate(operands, denormals).filter(|_| !broken)
}

fn holds_over_landmarks(op: Op, denormals: Denormals) {
    let count = op.operands().len();
    let mut values = [vec![0], vec![0], vec![0]];
    let mut all = Vec::new();
    for (index, width) in op.operands().enumerate() {
        values[index] = landmarks(width, op.name.reads_float(index));
        values[index].truncate([15, 15, 11, 5][count]);
        all.push(facts(width, &values[index]));
    }
    all.resize(3, vec![(all[0][0].0, vec![0])]);
    let row = |x, y| values[2].iter().map(|&z| result(op, &[x, y, z][..count], denormals)).collect::<Vec<_>>();
    let table: Vec<Vec<_>> = values[0].iter().map(|&x| values[1].iter().map(|&y| row(x, y)).collect()).collect();
    for (x, xs) in &all[0] {
        for (y, ys) in &all[1] {
            for (z, zs) in &all[2] {
                let operands = &[*x, *y, *z][..count];
                let claim = transfer(op, operands, denormals);
                for &i in xs {
                    for &j in ys {
                        for &k in zs {
                            let Some(bits) = table[i][j][k] else { continue };
                            assert!(claim.allows(bits), "{op} gives {bits:x}, against {claim:x?} from {operands:x?}");
                        }
                    }
                }
            }
        }
    }
}

#[test]
fn known_bits_and_ranges_hold_for_all_facts_about_landmarks() {
    every_op().collect::<Vec<_>>().into_par_iter().for_each(|op| {
        holds_over_landmarks(op, Denormals::Keep);
        if op.name.is_float_arithmetic() && [op.width, op.from].contains(&Width::B32) {
            holds_over_landmarks(op, Denormals::Flush);
        }
    });
}

#[test]
fn promises_not_to_wrap_hold_for_all_facts_about_landmarks() {
    use OpName::*;
    let promising = every_op().filter(|op| matches!(op.name, Iadd | Isub | Imul | Shl));
    let promising = promising.flat_map(|op| [Permissions::NSW, Permissions::NUW].map(|it| op.permitting(it)));
    let ops: Vec<_> = promising.collect();
    ops.into_par_iter().for_each(|op| holds_over_landmarks(op, Denormals::Keep));
}

/// Every unsigned range, signed range and pattern of known bits that a byte has, with every value in it.
#[test]
fn operations_on_one_byte_hold_for_every_fact_and_value() {
    let ops: Vec<_> = every_op().filter(|op| op.operands().eq([Width::B8])).collect();
    let tables: Vec<Vec<_>> =
        ops.iter().map(|op| (0..256).map(|x| op.evaluate(&[x], Denormals::Keep).unwrap()).collect()).collect();
    (0..256).into_par_iter().for_each(|first: u64| {
        for second in 0..=first {
            let [_, bits, unsigned, signed] =
                parts(Known::exactly(Width::B8, first).either(Known::exactly(Width::B8, second)));
            let is_new_pattern = second & !first == 0;
            let is_new_signed = (first ^ second) & 0x80 != 0;
            for fact in
                [Some(unsigned), is_new_signed.then_some(signed), is_new_pattern.then_some(bits)].into_iter().flatten()
            {
                let allowed: Vec<usize> = (0..256).filter(|&x| fact.allows(x as u64)).collect();
                for (&op, table) in ops.iter().zip(&tables) {
                    let claim = transfer(op, &[fact], Denormals::Keep);
                    assert!(allowed.iter().all(|&x| claim.allows(table[x])), "{op}: {claim:x?} from {fact:x?}");
                }
            }
        }
    });
}

/// Calls `also` with each pair of facts and the values that each allows.
fn combines(width: Width, also: impl Fn(Known, Known, &[u64], &[u64])) {
    let values = &landmarks(width, false)[..if width == Width::B1 { 2 } else { 9 }];
    let all = facts(width, values).into_iter().map(|(fact, at)| (fact, at.iter().map(|&at| values[at]).collect()));
    let all: Vec<(Known, Vec<u64>)> = all.collect();
    for (x, xs) in &all {
        for (y, ys) in &all {
            let (either, both) = (x.either(*y), x.both(*y));
            assert!(xs.iter().chain(ys).all(|&value| either.allows(value)), "{x:x?} {y:x?}");
            assert!(xs.iter().filter(|value| ys.contains(value)).all(|&value| both.allows(value)), "{x:x?} {y:x?}");
            also(*x, *y, xs, ys);
        }
    }
}

#[test]
fn joining_widening_and_assuming_lose_no_value() {
    Width::ALL.into_par_iter().for_each(|width| {
        let compares =
            |op: &Op| op.width == width && op.name.shape() == Shape::Compare && !op.name.is_float_arithmetic();
        let comparisons: Vec<_> = every_op().filter(compares).collect();
        combines(width, |x, y, xs, ys| {
            let wide = x.widen(y);
            assert!(xs.iter().chain(ys).all(|&value| wide.allows(value)), "{x:x?} {y:x?}");
            for op in &comparisons {
                let outcomes = [false, true].map(|truth| Known::assuming(op.name, truth, x, y));
                for (&a, &b) in xs.iter().flat_map(|a| ys.iter().map(move |b| (a, b))) {
                    let (left, right) = outcomes[op.evaluate(&[a, b], Denormals::Keep).unwrap() as usize];
                    assert!(left.allows(a) && right.allows(b), "{op} {a:x} {b:x} {x:x?} {y:x?}");
                }
            }
        });
    });
}
