//! The instruction set OpenCL.std.

use spirv::OpenclStd100Op as Std;

use super::*;

pub fn all() -> impl Iterator<Item = Std> {
    (0..=Std::u_mad_hi as u32).filter_map(Std::from_u32)
}

/// The math library spells its functions as OpenCL does.
static LIBRARY: LazyLock<Map<Std, Function>> = LazyLock::new(|| {
    let named = all().filter_map(|op| Some((op, format!("{op:?}").parse().ok()?)));
    named.chain([(Std::fclamp, Function::Clamp)]).collect()
});

fn direct(op: Std) -> Option<OpName> {
    Some(match op {
        Std::ceil => Fceil,
        Std::floor => Ffloor,
        Std::rint => Frint,
        Std::trunc => Ftrunc,
        Std::fabs => Fabs,
        Std::fma => Fma,
        Std::fmax | Std::fmax_common => Fmax,
        Std::fmin | Std::fmin_common => Fmin,
        Std::ldexp => Ldexp,
        Std::sqrt => Fsqrt,
        Std::s_abs => Iabs,
        Std::s_add_sat => SaddSat,
        Std::u_add_sat => UaddSat,
        Std::s_sub_sat => SsubSat,
        Std::u_sub_sat => UsubSat,
        Std::s_max => Smax,
        Std::u_max => Umax,
        Std::s_min => Smin,
        Std::u_min => Umin,
        Std::s_mul_hi => Smulhi,
        Std::u_mul_hi => Umulhi,
        Std::clz => Clz,
        Std::ctz => Ctz,
        Std::popcount => Popcount,
        _ => return None,
    })
}

impl<'a> Lowering<'_, 'a> {
    pub fn opencl(&mut self, op: Std, ty: &'a Type<'a>, operands: &[Object<'a>]) -> Result<Parts> {
        if let Some(name) = direct(op) {
            return self.map_op(name, operands);
        }
        if let Some(&function) = LIBRARY.get(&op) {
            if function.results(Width::B32).len() == 1 {
                return self.map_math(function, operands);
            }
            let (&target, operands) = operands.split_last().ok_or_else(misfit)?;
            let [firsts, seconds] = self.map_math_pair(function, operands)?;
            return self.store_vector(target, &seconds).map(|()| firsts);
        }
        match (op, operands) {
            (Std::cross, &[x, y]) => self.cross(x, y),
            (Std::length | Std::fast_length, &[x]) => self.length(x.parts, op == Std::length),
            (Std::normalize | Std::fast_normalize, &[x]) => self.normalize_or_zero(x.parts, op == Std::normalize),
            (Std::distance | Std::fast_distance, _) => self.distance(operands, op == Std::distance),
            (Std::bitselect, _) => self.map(operands, |t, [zeros, ones, mask]| t.blend(mask, ones, zeros)),
            (Std::select, _) => self.map(operands, |t, [if_false, if_true, condition]| {
                t.emit((Select, (if ty.scalars > 1 { Slt } else { Ine }, condition, 0), if_true, if_false))
            }),
            (Std::shuffle | Std::shuffle2, &[ref sources @ .., mask]) => {
                let values: Parts = sources.iter().flat_map(|source| source.parts).copied().collect();
                fits((1..=32).contains(&values.len()) && mask.parts.len() <= 16)?;
                let last = values.len().next_power_of_two() as u64 - 1;
                let pick = |&index: &Value| {
                    let index = match self.known[index] {
                        Some(known) => self.like(index, known & last),
                        None => self.emit((And, index, last)),
                    };
                    self.pick(&values, index)
                };
                mask.parts.iter().map(pick).collect()
            }
            (Std::prefetch, _) => Ok(Parts::new()),
            _ if (Std::vloadn..=Std::vstorea_halfn_r).contains(&op) => self.vector_access(op, ty, operands),
            _ => self.integer_function(op, operands),
        }
    }

    /// Stores components side by side, at a pointer that is aligned for one of them.
    pub fn store_vector(&mut self, target: Object<'a>, parts: &[Value]) -> Result<()> {
        let width =
            parts.first().map(|&part| self.b.width(part)).filter(|&width| width != Width::B1).ok_or_else(misfit)?;
        self.store(self.aligned(target, width.bytes())?, &adjacent(width, parts.len()), parts)
    }

    fn vector_access(&mut self, op: Std, ty: &'a Type<'a>, operands: &[Object<'a>]) -> Result<Parts> {
        let is_load = matches!(op, Std::vloadn | Std::vload_half | Std::vload_halfn | Std::vloada_halfn);
        let (data, operands) =
            if is_load { (None, operands) } else { (operands.first(), operands.get(1..).unwrap_or_default()) };
        let &[index, base, ref mode @ ..] = operands else { return Err(misfit()) };
        let ty = data.map_or(ty, |data| data.ty);
        let own = ty.width()?;
        let count = ty.scalars;
        let width = if matches!(op, Std::vloadn | Std::vstoren) { own.max(Width::B8) } else { Width::B16 };
        let (stride, align) = match op {
            Std::vloada_halfn | Std::vstorea_halfn | Std::vstorea_halfn_r => (2 * count.next_power_of_two(), true),
            _ => (width.bytes() * count, false),
        };
        let base = self.aligned(base, if align { stride } else { width.bytes() })?;
        let place = self.advance(base, index.scalar()?, stride)?;
        let Some(&data) = data else {
            let parts = self.load(place, &adjacent(width, count as usize))?;
            return Ok(parts.into_iter().map(|part| self.float_to(part, own)).collect());
        };
        let rounding = mode.first().and_then(|&mode| self.number(mode)).map(|mode| arithmetic::rounding(mode as u32));
        let conversion = Conversion { rounding: rounding.transpose()?, ..Conversion::between_floats(width) };
        let parts = self.map(&[data], |t, [x]| if own == width { x } else { t.convert(x, conversion) })?;
        self.store_vector(place, &parts).map(|()| Parts::new())
    }

    fn integer_function(&mut self, op: Std, operands: &[Object]) -> Result<Parts> {
        let signed = matches!(op, Std::s_abs_diff | Std::s_hadd | Std::s_rhadd | Std::s_clamp | Std::s_mad_hi)
            || matches!(op, Std::s_mad_sat | Std::s_mul24 | Std::s_mad24);
        let [min, max, shift, high] = if signed { [Smin, Smax, Ashr, Smulhi] } else { [Umin, Umax, Lshr, Umulhi] };
        match op {
            Std::u_abs => self.map(operands, |_, [x]| x),
            Std::s_abs_diff | Std::u_abs_diff => {
                self.map(operands, |t, [x, y]| t.emit((Isub, (max, x, y), (min, x, y))))
            }
            Std::s_hadd | Std::u_hadd | Std::s_rhadd | Std::u_rhadd => {
                let (bound, towards) = if matches!(op, Std::s_hadd | Std::u_hadd) { (And, Iadd) } else { (Or, Isub) };
                self.map(operands, |t, [x, y]| t.emit((towards, (bound, x, y), (shift, (Xor, x, y), 1))))
            }
            Std::s_clamp | Std::u_clamp => self.map(operands, |t, [x, low, high]| t.emit((min, (max, x, low), high))),
            Std::s_mad_hi | Std::u_mad_hi => self.map(operands, |t, [x, y, z]| t.emit((Iadd, (high, x, y), z))),
            Std::u_mad_sat => self.map(operands, |t, [x, y, z]| {
                t.emit((Select, (Ieq, (Umulhi, x, y), 0), (UaddSat, (Imul, x, y), z), u64::MAX))
            }),
            Std::s_mad_sat => self.map(operands, |t, [x, y, z]| t.signed_mad_sat(x, y, z)),
            Std::s_mul24 | Std::u_mul24 => self.map(operands, |t, pair| t.mul24(pair, signed)),
            Std::s_mad24 | Std::u_mad24 => self.map(operands, |t, [x, y, z]| {
                let product = t.mul24([x, y], signed);
                t.emit((Iadd, product, z))
            }),
            Std::rotate => self.map(operands, |t, [x, count]| t.emit((Fshr, x, x, (Isub, 0, count)))),
            Std::s_upsample | Std::u_upsample => self.map(operands, |t, [high, low]| {
                let width = Width::from_bits(2 * t.b.width(low).bits());
                t.join(&[low, high], width.unwrap_or(Width::B64))
            }),
            _ => Err(misfit()),
        }
    }

    /// `bits` bits of a word from `at` on, extended to a word.
    pub fn field(&mut self, word: Value, at: u64, bits: u64, signed: bool) -> Value {
        match at {
            _ if signed => self.emit((Ashr, (Shl, word, 32 - at - bits), 32 - bits)),
            0 => self.emit((And, word, (1u64 << bits) - 1)),
            _ => self.emit((And, (Lshr, word, at), (1u64 << bits) - 1)),
        }
    }

    fn mul24(&mut self, factors: [Value; 2], signed: bool) -> Value {
        let factors = factors.map(|factor| self.field(factor, 0, 24, signed));
        self.op(Imul, &factors)
    }

    /// Adds at twice the width. The sum fits if its high half only repeats the sign of its low half.
    fn signed_mad_sat(&mut self, x: Value, y: Value, z: Value) -> Value {
        let width = self.b.width(x);
        let sign = |value| (Ashr, value, width.bits() - 1);
        let product = self.emit((Imul, x, y));
        let low = self.emit((Iadd, product, z));
        let high = self.emit((Iadd, (Iadd, (Smulhi, x, y), sign(z)), (width, (Ult, low, product))));
        self.emit((Select, (Ieq, high, sign(low)), low, (Xor, sign(high), width.sign_bit() - 1)))
    }
}
