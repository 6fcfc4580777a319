use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use rustc_apfloat::ieee::{Double, Half, Single};
use rustc_apfloat::{FloatConvert, Round};

use super::*;
use crate::isa::Opcode as O;

const KEEP: Mode = Mode::new(true, false);
const FLUSH: Mode = Mode::new(false, false);
const NAN: u64 = 0x7fc0_0000;
const DIRECTIONS: [(Rounding, Round); 4] = [
    (Rounding::Nearest, Round::NearestTiesToEven),
    (Rounding::Up, Round::TowardPositive),
    (Rounding::Down, Round::TowardNegative),
    (Rounding::Zero, Round::TowardZero),
];

fn f(value: f32) -> u64 {
    value.to_bits().into()
}

fn with(opcode: O, modifiers: Modifiers, mode: Mode, sources: &[u64]) -> Results<u64> {
    evaluate(&Concrete, opcode, &modifiers, mode, sources).unwrap_or_else(|| panic!("{opcode} has no meaning"))
}

fn plain(opcode: O, sources: &[u64]) -> Results<u64> {
    with(opcode, Modifiers::plain(opcode), KEEP, sources)
}

#[test]
fn integer_instructions_have_the_manuals_corner_cases() {
    for (opcode, sources, expected) in [
        (O::S_ADD_U32, &[0xffff_ffff, 1][..], (0, Some(1))),
        (O::S_ADD_I32, &[0xffff_ffff, 1], (0, Some(0))),
        (O::S_ADD_I32, &[0x7fff_ffff, 1], (0x8000_0000, Some(1))),
        (O::S_SUB_I32, &[0x8000_0000, 1], (0x7fff_ffff, Some(1))),
        (O::S_ADDC_U32, &[5, 0xffff_ffff, 1], (5, Some(1))),
        (O::S_SUBB_U32, &[5, 5, 1], (0xffff_ffff, Some(1))),
        (O::S_LSHL2_ADD_U32, &[0x4000_0001, 1], (5, Some(1))),
        (O::S_BFE_U32, &[0xabcd_1234, 32 << 16], (0xabcd_1234, Some(1))),
        (O::S_BFE_I64, &[0x80 << 32, 8 << 16 | 32], (-128i64 as u64, Some(1))),
        (O::S_BFE_U32, &[0xffff_ffff, 4], (0, Some(0))),
        (O::S_CLS_I32, &[0xffff_3333], (16, None)),
        (O::S_CTZ_I32_B64, &[0], (0xffff_ffff, None)),
        (O::S_WQM_B32, &[0x0100_0082], (0x0f00_00ff, Some(1))),
        (O::S_BITREPLICATE_B64_B32, &[0x8000_0005], (0xc000_0000_0000_0033, None)),
        (O::V_BFE_U32, &[0xffff_ffff, 0, 32], (0, None)),
        (O::V_BFE_I32, &[0x0000_0f00, 40, 4], (0xffff_ffff, None)),
        (O::V_LSHLREV_B16, &[17, 0xffff_8001], (2, None)),
        (O::V_ALIGNBIT_B32, &[1, 0x10, 36], (0x1000_0001, None)),
        (O::V_PERM_B32, &[0x8877_6655, 0x4433_2211, 0x0c0b_0700], (0x00ff_8811, None)),
        (O::V_PERM_B32, &[0, 0x0000_8000, 0x0d09_0801], (0xff00_ff80, None)),
        (O::V_MUL_I32_I24, &[0x12ff_ffff, 2], (0xffff_fffe, None)),
        (O::V_MAD_U64_U32, &[2, 1, u64::MAX], (1, Some(1))),
        (O::V_MED3_I32, &[5, 0xffff_ffff, 9], (5, None)),
        (O::V_BCNT_U32_B32, &[0xf0, 10], (14, None)),
        (O::V_DOT4_U32_U8, &[0x01ff_0203, 0x0402_0506, 1], (4 + 510 + 10 + 18 + 1, None)),
        (O::V_SAD_U8, &[0x0110_00ff, 0x0201_0000, 1], (1 + 15 + 255 + 1, None)),
        (O::V_CMP_LT_I16, &[0x0000_8000, 0xffff_0001], (1, None)),
    ] {
        assert_eq!(plain(opcode, sources), expected, "{opcode} {sources:x?}");
    }
}

#[test]
fn the_integer_clamp_saturates_by_the_sign_in_the_name() {
    for (opcode, sources, expected) in [
        (O::V_ADD_NC_U32, &[0xffff_ffff, 2][..], 0xffff_ffff),
        (O::V_ADD_NC_I32, &[0x7fff_ffff, 2], 0x7fff_ffff),
        (O::V_SUB_CO_U32, &[1, 2], 0),
        (O::V_PK_SUB_I16, &[0x8000_0005, 0x0001_0007], 0x8000_fffe),
        (O::V_MAD_I64_I32, &[0xffff_ffff, 1, 1 << 63], 1 << 63),
    ] {
        let clamped = Modifiers { clamp: true, ..Modifiers::plain(opcode) };
        assert_eq!(with(opcode, clamped, KEEP, sources).0, expected, "{opcode}");
    }
}

#[test]
fn float_instructions_have_their_special_cases() {
    for (opcode, sources, expected) in [
        (O::V_MIN_F32, &[f(0.0), f(-0.0)][..], f(-0.0)),
        (O::V_MAX_F32, &[NAN, f(-1.0)], f(-1.0)),
        (O::V_MED3_F32, &[f(3.0), NAN, f(2.0)], f(2.0)),
        (O::V_FRACT_F32, &[0x8000_0001], 0x3f7f_ffff),
        (O::V_CVT_I32_F32, &[f(-3e9)], 0x8000_0000),
        (O::V_CVT_U32_F32, &[NAN], 0),
        (O::V_RCP_F32, &[1 << 22], f(f32::INFINITY)),
        (O::V_COS_F32, &[f(0.25)], 0),
        (O::V_FREXP_EXP_I32_F32, &[1], -148i32 as u32 as u64),
        (O::V_FREXP_MANT_F32, &[f(-12.0)], f(-0.75)),
        (O::V_MUL_DX9_ZERO_F32, &[0, f(f32::INFINITY)], 0),
        (O::V_CVT_PK_RTZ_F16_F32, &[f(1e9), f(1.0009)], 0x3c00_7bff),
        (O::V_CVT_PK_NORM_I16_F32, &[f(-2.0), f(0.5)], 0x4000_8001),
        (O::V_CMP_NLT_F32, &[NAN, 0], 1),
        (O::V_CMP_LG_F32, &[NAN, 0], 0),
        (O::V_TRIG_PREOP_F64, &[1f64.to_bits(), 0], std::f64::consts::FRAC_2_PI.to_bits() - 1),
    ] {
        assert_eq!(plain(opcode, sources).0, expected, "{opcode} {sources:x?}");
    }
}

#[test]
fn each_class_of_float_has_its_own_bit() {
    let infinity = f(f32::INFINITY);
    let values = [infinity | 1, NAN, f(f32::NEG_INFINITY), f(-1.0), 0x8000_0001, f(-0.0), 0, 1, f(1.0), infinity];
    for (value, class) in values.into_iter().zip(0..) {
        let test = |mask: u64| with(O::V_CMP_CLASS_F32, Modifiers::default(), FLUSH, &[value, mask]).0;
        assert_eq!((test(1 << class), test(0x3ff ^ 1 << class)), (1, 0), "class {class}");
    }
}

#[test]
fn omod_acts_only_where_results_are_flushed_outside_ieee_mode() {
    let doubled = |mode, x| with(O::V_MUL_F32, Modifiers { omod: 1, ..Modifiers::default() }, mode, &[x, f(1.0)]).0;
    assert_eq!([FLUSH, KEEP, Mode::new(false, true)].map(|mode| doubled(mode, f(3.0))), [f(6.0), f(3.0), f(3.0)]);
    assert_eq!(doubled(FLUSH, f(-0.0)), 0);
}

#[test]
fn modifiers_apply_as_abs_neg_operation_omod_clamp() {
    let all = Modifiers { abs: 1, neg: 1, omod: 3, clamp: true, ..Modifiers::default() };
    assert_eq!(with(O::V_ADD_F32, all, FLUSH, &[f(-1.0), f(2.5)]).0, f(0.75));
    assert_eq!(with(O::V_ADD_F32, all, FLUSH, &[f(1.0), f(9.0)]).0, f(1.0));
    assert_eq!(with(O::V_ADD_F32, all, FLUSH, &[NAN, 0]).0, 0);
    assert_eq!(with(O::V_ADD_F32, all, Mode(0), &[NAN, 0]).0, NAN | 1 << 31);
}

#[test]
fn a_signalling_nan_wins_a_minimum_only_in_ieee_mode() {
    let least = |ieee| with(O::V_MIN_F32, Modifiers::default(), Mode::new(true, ieee), &[f(1.0), 0x7f80_0001]).0;
    assert_eq!([least(false), least(true)], [f(1.0), 0x7fc0_0001]);
}

#[test]
fn op_sel_chooses_halves() {
    let one_two = 0x4000_3c00;
    let four_eight = 0x4800_4400;
    let crossed = Modifiers { op_sel: 0b01, op_sel_hi: 0b10, neg_hi: 0b01, ..Modifiers::default() };
    assert_eq!(with(O::V_PK_ADD_F16, crossed, KEEP, &[one_two, four_eight]).0, 0x4700_4600);
    let mixed = Modifiers { op_sel: 0b001, op_sel_hi: 0b011, ..Modifiers::default() };
    assert_eq!(with(O::V_FMA_MIX_F32, mixed, KEEP, &[one_two, four_eight, f(0.5)]).0, f(8.5));
}

#[test]
fn every_half_widens_and_narrows_exactly() {
    for bits in 0..=u16::MAX {
        let expected = half::f16::from_bits(bits).to_f64();
        let found = Float(16).value(bits.into());
        assert!(found.to_bits() == expected.to_bits() || found.is_nan() && expected.is_nan(), "{bits:#x}");
        assert!(found.is_nan() || Float(16).nearest(found) == u64::from(bits), "{bits:#x}");
    }
}

/// Floats with few bits set meet ties and cancellation, and these exponents meet overflow and denormals.
fn floats(width: u8) -> impl Strategy<Value = u64> {
    let fraction = Float(width).fraction_bits();
    let most = Float(width).exponent(u64::MAX) as u64;
    let exponents = prop_oneof![0..=most, 0..3u64, most - 2..=most, most / 2 - 2..most / 2 + 3];
    (any::<bool>(), exponents, any::<u64>(), 0..=fraction).prop_map(move |(negative, exponent, bits, zeros)| {
        u64::from(negative) << (width - 1) | exponent << fraction | bits >> (64 - fraction) >> zeros << zeros
    })
}

fn assert_same(width: u8, found: u64, expected: u128) {
    let float = Float(width);
    assert!(
        u128::from(found) == expected || float.is_nan(found) && float.is_nan(expected as u64),
        "{found:#x}, not {expected:#x}"
    );
}

fn agrees_with_apfloat<F: rustc_apfloat::Float>(operands: [u64; 3]) {
    let width = F::BITS as u8;
    let [x, y, z] = operands.map(|bits| F::from_bits(bits.into()));
    for (rounding, round) in DIRECTIONS {
        let expected = [x.add_r(y, round), x.mul_r(y, round), x.mul_add_r(y, z, round), x.round_to_integral(round)];
        let primitives = [Primitive::Fadd, Primitive::Fmul, Primitive::Fma, Primitive::Integral];
        for (primitive, expected) in primitives.into_iter().zip(expected) {
            let operation = Operation { primitive: primitive(rounding), from: width, width };
            assert_same(width, Concrete.apply(operation, operands), expected.value.to_bits());
        }
    }
}

/// The sequence with which compilers divide exactly.
fn divide(width: u8, n: u64, d: u64) -> u64 {
    let of = |name: &str, sources: &[u64]| plain(O::by_name(&format!("v_{name}_f{width}")).unwrap(), sources);
    let fma = |x, y, z| of("fma", &[x, y, z]).0;
    let scaled_d = of("div_scale", &[d, d, n]).0;
    let (scaled_n, flag) = of("div_scale", &[n, d, n]);
    let minus_d = scaled_d ^ Float(width).sign();
    let mut inverse = of("rcp", &[scaled_d]).0;
    for _ in 0..width / 32 {
        inverse = fma(fma(minus_d, inverse, Float(width).nearest(1.0)), inverse, inverse);
    }
    let mut quotient = of("mul", &[scaled_n, inverse]).0;
    if width == 32 {
        quotient = fma(fma(minus_d, quotient, scaled_n), inverse, quotient);
    }
    let rounded = of("div_fmas", &[fma(minus_d, quotient, scaled_n), inverse, quotient, flag.unwrap()]).0;
    of("div_fixup", &[rounded, d, n]).0
}

proptest! {
    #![proptest_config(Config { cases: 3000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn arithmetic_rounds_as_a_software_float_does(
        halves in [floats(16), floats(16), floats(16)],
        singles in [floats(32), floats(32), floats(32)],
        doubles in [floats(64), floats(64), floats(64)],
    ) {
        agrees_with_apfloat::<Half>(halves);
        agrees_with_apfloat::<Single>(singles);
        agrees_with_apfloat::<Double>(doubles);
    }

    #[test]
    fn narrowing_rounds_once(single in floats(32), scale in -30..20, low in 0..3u64) {
        let near_a_half = libm::ldexp(Float(32).frexp(single).0, scale).to_bits() + low;
        for (rounding, round) in DIRECTIONS {
            let half: Half = <Double as rustc_apfloat::Float>::from_bits(near_a_half.into()).convert_r(round, &mut false).value;
            assert_same(16, Float(64).convert(near_a_half, Float(16), rounding), rustc_apfloat::Float::to_bits(half));
        }
    }

    #[test]
    fn the_division_steps_give_the_rounded_quotient(
        singles in [floats(32), floats(32)],
        doubles in [floats(64), floats(64)],
    ) {
        for (width, [n, d]) in [(32, singles), (64, doubles)] {
            let float = Float(width);
            assert_same(width, divide(width, n, d), float.nearest(float.value(n) / float.value(d)).into());
        }
    }
}

#[test]
fn the_other_targets_instructions_have_the_manuals_corner_cases() {
    let (near, pair) = (f(1.0 + f32::EPSILON), |low: f32, high: f32| f(low) | f(high) << 32);
    for (opcode, sources, expected) in [
        (O::V_MAD_F32, &[near, near, f(-1.0 - 2.0 * f32::EPSILON)][..], 0),
        (O::V_MAD_F32, &[1, f(1e30), 0], 0),
        (O::V_MINIMUM_F32, &[f(1.0), NAN], NAN),
        (O::S_MAXIMUM_F32, &[f(-0.0), 0], 0),
        (O::S_MIN_F32, &[NAN, f(1.0)], f(1.0)),
        (O::S_FMAC_F16, &[0xffff_4000, 0x4000, 0x3c00], 0x4500),
        (O::S_CVT_HI_F32_F16, &[0x4000_3c00], f(2.0)),
        (O::S_CMP_NLT_F32, &[NAN, 0], 1),
        (O::S_MUL_U64, &[1 << 32 | 3, 1 << 32 | 5], 8 << 32 | 15),
        (O::V_PK_FMA_F32, &[pair(2.0, 3.0), pair(4.0, 5.0), pair(1.0, -1.0)], pair(9.0, 14.0)),
        (O::V_PK_MOV_B32, &[2 << 32 | 1, 4 << 32 | 3], 3 << 32 | 1),
        (O::V_LSHL_ADD_U64, &[1 << 31, 4, 1], 1 << 35 | 1),
        (O::V_LSHL_ADD_U64, &[2, 5, 1], 3),
        (O::V_DOT4_I32_I8, &[0x0000_02ff, 0x0000_fe03, 10], 3),
        (O::V_DOT2_I32_I16, &[0x0002_ffff, 0xfffe_0003, 10], 3),
    ] {
        assert_eq!(plain(opcode, sources).0, expected, "{opcode} {sources:x?}");
    }
}

#[test]
fn fixed_float_modes_always_scale_and_always_clamp_a_nan() {
    let ieee = Mode(0x2f0);
    let sum = |mode, modifiers, x| with(O::V_ADD_F32, modifiers, mode, &[x, x]).0;
    let doubled = Modifiers { omod: 1, ..Modifiers::default() };
    let clamped = Modifiers { clamp: true, ..Modifiers::default() };
    let results = |mode| [sum(mode, doubled, f(1.0)), sum(mode, doubled, 1), sum(mode, clamped, NAN)];
    assert_eq!(results(ieee), [f(2.0), 2, NAN]);
    assert_eq!(results(ieee.on(Features::FIXED_FLOAT_MODES)), [f(4.0), 0, 0]);
}
