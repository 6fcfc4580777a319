//! The scalar unit's arithmetic.

use super::vector::{add_with_carry, first_bit, first_sign_change, multiply_high, subtract_with_borrow};
use super::{Bits, Domain, Opcode as O, Primitive, Results, compare};

pub(super) fn compute<'d, D: Domain>(opcode: O, [a, b, c, _]: [Bits<'d, D>; 4]) -> Option<Results<Bits<'d, D>>> {
    let plain = |value| (value, None);
    let tested = |value: Bits<'d, D>| (value, Some(value.nonzero()));
    let choose = |first: Bits<'d, D>| (first.select(a, b), Some(first));
    let one_at = |width: u8, place: Bits<'d, D>| a.constant(width, 1) << place;
    let shift_and_add = |count: u64| {
        let sum = (a.resize(64) << count) + b.resize(64);
        (sum.resize(32), Some(sum.half(true).nonzero()))
    };
    Some(match opcode {
        O::S_MOV_B32 | O::S_MOV_B64 | O::S_MOVK_I32 => plain(a),
        O::S_CMOV_B32 | O::S_CMOV_B64 | O::S_CSELECT_B32 | O::S_CSELECT_B64 => plain(c.select(a, b)),
        O::S_CMOVK_I32 => plain(b.select(c, a)),

        O::S_ADD_U32 => add_with_carry(a, b, None),
        O::S_ADDC_U32 => add_with_carry(a, b, Some(c)),
        O::S_SUB_U32 => subtract_with_borrow(a, b, None),
        O::S_SUBB_U32 => subtract_with_borrow(a, b, Some(c)),
        O::S_ADD_I32 | O::S_ADDK_I32 => {
            let sum = a + b;
            (sum, Some(sum.less(a, true) ^ b.negative()))
        }
        O::S_SUB_I32 => {
            let difference = a - b;
            (difference, Some(difference.negative() ^ a.less(b, true)))
        }
        O::S_LSHL1_ADD_U32 => shift_and_add(1),
        O::S_LSHL2_ADD_U32 => shift_and_add(2),
        O::S_LSHL3_ADD_U32 => shift_and_add(3),
        O::S_LSHL4_ADD_U32 => shift_and_add(4),
        O::S_ADD_NC_U64 => plain(a + b),
        O::S_SUB_NC_U64 => plain(a - b),
        O::S_MUL_I32 | O::S_MULK_I32 | O::S_MUL_U64 => plain(a * b),
        O::S_MUL_HI_U32 => plain(multiply_high(a, b, false)),
        O::S_MUL_HI_I32 => plain(multiply_high(a, b, true)),
        O::S_ABS_I32 => tested(magnitude(a)),
        O::S_ABSDIFF_I32 => tested(magnitude(a - b)),
        O::S_MIN_I32 => choose(a.less(b, true)),
        O::S_MIN_U32 => choose(a.less(b, false)),
        O::S_MAX_I32 => choose(!a.less(b, true)),
        O::S_MAX_U32 => choose(!a.less(b, false)),

        O::S_NOT_B32 | O::S_NOT_B64 => tested(!a),
        O::S_AND_B32 | O::S_AND_B64 => tested(a & b),
        O::S_OR_B32 | O::S_OR_B64 => tested(a | b),
        O::S_XOR_B32 | O::S_XOR_B64 => tested(a ^ b),
        O::S_NAND_B32 | O::S_NAND_B64 => tested(!(a & b)),
        O::S_NOR_B32 | O::S_NOR_B64 => tested(!(a | b)),
        O::S_XNOR_B32 | O::S_XNOR_B64 => tested(!(a ^ b)),
        O::S_AND_NOT1_B32 | O::S_AND_NOT1_B64 => tested(a & !b),
        O::S_OR_NOT1_B32 | O::S_OR_NOT1_B64 => tested(a | !b),
        O::S_LSHL_B32 | O::S_LSHL_B64 => tested(a << b),
        O::S_LSHR_B32 | O::S_LSHR_B64 => tested(a >> b),
        O::S_ASHR_I32 | O::S_ASHR_I64 => tested(a.ashr(b)),

        O::S_BFE_U32 | O::S_BFE_U64 => tested(extract(a, b, Primitive::Lshr)),
        O::S_BFE_I32 | O::S_BFE_I64 => tested(extract(a, b, Primitive::Ashr)),
        O::S_BFM_B32 => plain((one_at(32, a) - 1) << b),
        O::S_BFM_B64 => plain((one_at(64, a) - 1) << b),
        O::S_BITSET0_B32 | O::S_BITSET0_B64 => plain(b & !one_at(b.width, a)),
        O::S_BITSET1_B32 | O::S_BITSET1_B64 => plain(b | one_at(b.width, a)),
        O::S_BITCMP0_B32 | O::S_BITCMP0_B64 => plain(!(a >> b).resize(1)),
        O::S_BITCMP1_B32 | O::S_BITCMP1_B64 => plain((a >> b).resize(1)),
        O::S_BREV_B32 | O::S_BREV_B64 => plain(a.unary(Primitive::Reverse)),
        O::S_BCNT0_I32_B32 | O::S_BCNT0_I32_B64 => tested((!a).unary(Primitive::Popcount).resize(32)),
        O::S_BCNT1_I32_B32 | O::S_BCNT1_I32_B64 => tested(a.unary(Primitive::Popcount).resize(32)),
        O::S_CTZ_I32_B32 | O::S_CTZ_I32_B64 => plain(first_bit(a, Primitive::Ctz)),
        O::S_CLZ_I32_U32 | O::S_CLZ_I32_U64 => plain(first_bit(a, Primitive::Clz)),
        O::S_CLS_I32 | O::S_CLS_I32_I64 => plain(first_sign_change(a)),
        O::S_SEXT_I32_I8 => plain(a.resize(8).extend(32, true)),
        O::S_SEXT_I32_I16 => plain(a.resize(16).extend(32, true)),
        O::S_PACK_LL_B32_B16 => plain(a.half(false).join(b.half(false))),
        O::S_PACK_LH_B32_B16 => plain(a.half(false).join(b.half(true))),
        O::S_PACK_HL_B32_B16 => plain(a.half(true).join(b.half(false))),
        O::S_PACK_HH_B32_B16 => plain(a.half(true).join(b.half(true))),
        O::S_BITREPLICATE_B64_B32 => plain(regroup(a, 1, 2, 64)),
        O::S_QUADMASK_B32 | O::S_QUADMASK_B64 => tested(regroup(a, 4, 1, a.width)),
        O::S_WQM_B32 | O::S_WQM_B64 => tested(regroup(a, 4, 4, a.width)),
        _ => plain(compare::compute(opcode, a, b)?),
    })
}

fn magnitude<D: Domain>(x: Bits<D>) -> Bits<D> {
    x.negative().select(!x + 1, x)
}

/// The field whose offset is in the low bits of `field`, and whose width is the seven from bit 16 on.
fn extract<'d, D: Domain>(x: Bits<'d, D>, field: Bits<'d, D>, shift: Primitive) -> Bits<'d, D> {
    let whole = field.constant(32, x.width.into());
    let width = (field >> 16 & 0x7f).min(whole, false);
    let spare = whole - width;
    width.nonzero().select((x.binary(shift, field) << spare).binary(shift, spare), 0)
}

/// Each group of `from` bits becomes one of `to` bits, which are all set if any was.
fn regroup<D: Domain>(x: Bits<D>, from: u8, to: u8, width: u8) -> Bits<D> {
    (0..u64::from(x.width / from)).fold(x.constant(width, 0), |groups, index| {
        groups | x.part(index, from).nonzero().select(x.constant(width, ((1 << to) - 1) << (index * u64::from(to))), 0)
    })
}
