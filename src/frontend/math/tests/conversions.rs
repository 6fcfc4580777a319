//! Every conversion, against `rustc_apfloat`.

use rustc_apfloat::ieee::{Double, Half, Quad, Single};
use rustc_apfloat::{Float, FloatConvert, Round, Status};

use super::harness::run_rows;
use crate::frontend::math::{Conversion, Number, Rounding, convert};
use crate::ir::{Denormals, Width};

const ROUNDINGS: [(Rounding, Round); 4] = [
    (Rounding::NearestEven, Round::NearestTiesToEven),
    (Rounding::TowardZero, Round::TowardZero),
    (Rounding::Up, Round::TowardPositive),
    (Rounding::Down, Round::TowardNegative),
];

fn types() -> impl Iterator<Item = (Number, Width)> {
    let integers = Width::ALL[1..].iter().flat_map(|&width| [(Number::Signed, width), (Number::Unsigned, width)]);
    integers.chain(Width::ALL[2..].iter().map(|&width| (Number::Float, width)))
}

/// The neighbours of powers of two, and of the ties that each float's precision has there.
fn values(number: Number, width: Width) -> Vec<u64> {
    let near = |bits: u64| [u64::MAX, 0, 1].map(|step| bits.wrapping_add(step));
    let powers =
        [-150, -149, -126, -25, -24, -14, -1, 0, 1, 7, 8, 11, 15, 16, 24, 30, 31, 32, 53, 62, 63, 64, 128, 999];
    let mantissas = [1.0, 1.5, 1.25, 1.0 + 2f64.powi(-11), 1.0 + 2f64.powi(-24), 2.0 - 2f64.powi(-11)];
    let sizes = powers.into_iter().flat_map(|power| mantissas.map(|mantissa| mantissa * 2f64.powi(power)));
    let bits: Vec<u64> = match number {
        Number::Float => sizes.flat_map(|size| [size, -size]).flat_map(|value| near(width.float(value))).collect(),
        _ => sizes.flat_map(|size| [size as u64, (size as u64).wrapping_neg()]).flat_map(near).collect(),
    };
    bits.into_iter().map(|bits| bits & width.mask()).collect()
}

/// `None` where the result is unspecified, or a NaN.
fn expected(bits: u64, from: Width, conversion: Conversion, round: Round) -> Option<u64> {
    let Conversion { to, width, saturate, .. } = conversion;
    let exact: Quad = match conversion.from {
        Number::Float => Double::from_bits(from.to_f64(bits).to_bits().into()).convert(&mut false).value,
        Number::Signed => Quad::from_i128(from.signed(bits).into()).value,
        Number::Unsigned => Quad::from_u128(bits.into()).value,
    };
    let size = width.bits() as usize;
    let result = match (to, width) {
        (Number::Float, _) if exact.is_nan() => return None,
        (Number::Float, Width::B16) => exact.convert_r(round, &mut false).map(Half::to_bits),
        (Number::Float, Width::B32) => exact.convert_r(round, &mut false).map(Single::to_bits),
        (Number::Float, _) => exact.convert_r(round, &mut false).map(Double::to_bits),
        (Number::Signed, _) => exact.to_i128_r(size, round, &mut false).map(|value| value as u128),
        (Number::Unsigned, _) => exact.to_u128_r(size, round, &mut false),
    };
    (saturate || !result.status.contains(Status::INVALID_OP)).then_some(result.value as u64 & width.mask())
}

#[test]
fn conversions_round_and_saturate_as_asked() {
    for (from, source) in types() {
        let rows: Vec<_> = values(from, source).into_iter().map(|bits| [bits; 3]).collect();
        for ((to, width), (rounding, round)) in types().flat_map(|to| ROUNDINGS.map(|rounding| (to, rounding))) {
            let conversions = [false, to != Number::Float].map(|saturate| Conversion {
                from,
                to,
                width,
                rounding: Some(rounding),
                saturate,
            });
            let results = run_rows(&[source], &rows, Denormals::Keep, |b, arguments| {
                conversions.map(|conversion| convert(b, arguments[0], conversion)).to_vec()
            });
            for ([bits, ..], found) in rows.iter().cycle().zip(results) {
                for (conversion, found) in conversions.into_iter().zip(found) {
                    let wanted = expected(*bits, source, conversion, round).unwrap_or(found);
                    assert_eq!(found, wanted, "{bits:#x} of {source} bits, {conversion:?}");
                }
            }
        }
    }
}
