//! The intrinsics on fields of words: bit fields, sums of differences, dot products and packing conversions. Each is
//! written out in the IR's operations, so rules see through it.

use smallvec::smallvec;

use super::intrinsics::Call;
use super::*;
use crate::frontend::math::{Conversion, Number, Rounding};

impl<'a> Translator<'_, '_, 'a> {
    pub(super) fn on_packed(&mut self, call: &Call<'_, 'a>) -> Result<Option<Parts>> {
        // Their names end in what looks like a type.
        let full = call.full.trim_start_matches("amdgcn.");
        let Call { name, ty, arguments, .. } = *call;
        let signed = full.contains(".i24") || name.starts_with('s');
        match name {
            "perm" => self.each_value::<3>(arguments, |t, all| t.op(Perm, &all)),
            "alignbyte" => self.each_value(arguments, |t, [high, low, bytes]| {
                let count = t.op_with(Shl, bytes, 3);
                t.op(Fshr, &[high, low, count])
            }),
            "ubfe" | "sbfe" => self.each_value(arguments, |t, [x, at, count]| t.bit_field(x, at, count, signed)),
            "sffbh" => self.each_value(arguments, |t, [x]| {
                let signs = t.op_with(Ashr, x, u64::MAX);
                let differing = t.op(Xor, &[x, signs]);
                let [is_flat, none, zeros] =
                    [t.op_with(Ieq, differing, 0), t.like(x, u64::MAX), t.op(Clz, &[differing])];
                t.select(is_flat, none, zeros)
            }),
            "mul" | "mul.u24" | "mulhi" | "mulhi.u24" => self.each_value::<2>(arguments, |t, pair| {
                let width = Width::from_bits(ty.bits).unwrap_or(Width::B32);
                let factors = pair.map(|factor| {
                    let field = t.field(factor, 0, 24, signed);
                    t.resize(field, width, signed)
                });
                t.op(if name.starts_with("mulhi") { [Umulhi, Smulhi][usize::from(signed)] } else { Imul }, &factors)
            }),
            "lerp" => self.each_value::<3>(arguments, |t, all| {
                let means = [0, 8, 16, 24].map(|at| {
                    let terms =
                        [(all[0], 8), (all[1], 8), (all[2], 1)].map(|(word, bits)| t.field(word, at, bits, false));
                    let sum = t.op(Iadd, &terms[..2]);
                    let sum = t.op(Iadd, &[sum, terms[2]]);
                    let mean = t.op_with(Lshr, sum, 1);
                    t.resize(mean, Width::B8, false)
                });
                t.join(&means, Width::B32)
            }),
            "sad.u8" | "sad.hi.u8" | "sad.u16" | "msad.u8" => {
                self.each_value(arguments, |t, [x, y, sum]| t.sum_of_differences(name, x, y, sum))
            }
            "sdot2" | "udot2" | "sdot4" | "udot4" | "sdot8" | "udot8" => {
                let [x, y, sum, clamp] = exactly(arguments)?;
                self.integer_dot(name, [(x, signed), (y, signed)], sum, clamp)
            }
            "sudot4" | "sudot8" => {
                let [x_signed, x, y_signed, y, sum, clamp] = exactly(arguments)?;
                self.integer_dot(
                    name,
                    [(x, self.immediate(x_signed)? != 0), (y, self.immediate(y_signed)? != 0)],
                    sum,
                    clamp,
                )
            }
            "fdot2" | "fdot2c" => self.float_dot(ty, arguments),
            "cvt.pkrtz" => self.each_of_pair(arguments, |t, x| t.round_to(x, Format::Half, Some(Rounding::TowardZero))),
            "cvt.pk" | "cvt.pk.u16" => {
                let number = if name == "cvt.pk" { Number::Signed } else { Number::Unsigned };
                let conversion =
                    Conversion { from: number, to: number, width: Width::B16, rounding: None, saturate: true };
                self.each_of_pair(arguments, |t, x| Ok(t.convert(x, conversion)))
            }
            "cvt.pknorm" | "cvt.pknorm.u16" => {
                self.each_of_pair(arguments, |t, x| Ok(t.normalised(x, name == "cvt.pknorm")))
            }
            "cvt.pk.u8" => self.each_value(arguments, |t, [x, byte, word]| {
                let rounding = Some(Rounding::NearestEven);
                let conversion = Conversion {
                    from: Number::Float,
                    to: Number::Unsigned,
                    width: Width::B8,
                    rounding,
                    saturate: true,
                };
                let number = t.convert(x, conversion);
                let count = t.op_with(Shl, byte, 3);
                let [mask, number] =
                    [t.word(0xff), t.resize(number, Width::B32, false)].map(|it| t.op(Shl, &[it, count]));
                t.blend(mask, number, word)
            }),
            _ => return Ok(None),
        }
        .map(Some)
    }

    /// `bits` bits of a word from `at` on, extended to a word.
    fn field(&mut self, word: Value, at: u64, bits: u64, signed: bool) -> Value {
        if signed {
            let raised = self.op_with(Shl, word, 32 - at - bits);
            return self.op_with(Ashr, raised, 32 - bits);
        }
        let moved = self.op_with(Lshr, word, at);
        self.op_with(And, moved, (1 << bits) - 1)
    }

    /// The offset and the count are taken modulo the width, and a field that reaches past the top ends there.
    fn bit_field(&mut self, x: Value, at: Value, count: Value, signed: bool) -> Value {
        let moved = self.op(if signed { Ashr } else { Lshr }, &[x, at]);
        let [zero, ones] = [0, u64::MAX].map(|bits| self.like(x, bits));
        let above = self.op(Shl, &[ones, count]);
        if !signed {
            let mask = self.op(Not, &[above]);
            return self.op(And, &[moved, mask]);
        }
        let spare = self.op(Isub, &[zero, count]);
        let raised = self.op(Shl, &[moved, spare]);
        let [is_empty, field] = [self.op(Ieq, &[above, ones]), self.op(Ashr, &[raised, spare])];
        self.select(is_empty, zero, field)
    }

    fn sum_of_differences(&mut self, name: &str, x: Value, y: Value, mut sum: Value) -> Value {
        let bits = if name.ends_with("u16") { 16 } else { 8 };
        for at in (0..32).step_by(bits as usize) {
            let pair = [x, y].map(|word| self.field(word, at, bits, false));
            let bounds = [Umax, Umin].map(|name| self.op(name, &pair));
            let mut distance = self.op(Isub, &bounds);
            if name == "msad.u8" {
                let is_masked = self.op_with(Ieq, pair[1], 0);
                distance = self.select(is_masked, pair[1], distance);
            } else if name == "sad.hi.u8" {
                distance = self.op_with(Shl, distance, 16);
            }
            sum = self.op(Iadd, &[distance, sum]);
        }
        sum
    }

    fn integer_dot(
        &mut self,
        name: &str,
        factors: [(Typed<'a>, bool); 2],
        sum: Typed<'a>,
        clamp: Typed<'a>,
    ) -> Result<Parts> {
        let [x, y] =
            [exactly(&self.words_of(factors[0].0)?)?, exactly(&self.words_of(factors[1].0)?)?].map(|[word]| word);
        let signs = factors.map(|factor| factor.1);
        let clamps = self.immediate(clamp)? != 0;
        let signed = name.starts_with('s');
        let bits = 32 / u64::from(name.as_bytes()[name.len() - 1] - b'0');
        // Two products of 16 bits may pass 32, which matters only to saturation.
        let width = if clamps && bits == 16 { Width::B64 } else { Width::B32 };
        let dot = if bits == 8 && signs[0] == signs[1] {
            self.op(if signs[0] { Sdot4 } else { Udot4 }, &[x, y])
        } else {
            let product = |at| {
                let pair = [(x, signs[0]), (y, signs[1])].map(|(word, signed)| {
                    let field = self.field(word, at, bits, signed);
                    self.resize(field, width, signed)
                });
                self.op(Imul, &pair)
            };
            let products: Parts = (0..32).step_by(bits as usize).map(product).collect();
            self.fold(Iadd, &products)?
        };
        let terms = [dot, self.index(sum, width, signed)?];
        if width == Width::B32 {
            return Ok(smallvec![self.op(
                if !clamps {
                    Iadd
                } else if signed {
                    SaddSat
                } else {
                    UaddSat
                },
                &terms
            )]);
        }
        let number = if signed { Number::Signed } else { Number::Unsigned };
        let whole = self.op(Iadd, &terms);
        Ok(smallvec![self.convert(
            whole,
            Conversion { from: number, to: number, width: Width::B32, rounding: None, saturate: true }
        )])
    }

    /// Two steps of a sum of products, in 32 bits.
    fn float_dot(&mut self, ty: Type<'a>, arguments: &[Typed<'a>]) -> Result<Parts> {
        let &[x, y, sum, ref clamp @ ..] = arguments else { return Err(misfit()) };
        let single = |t: &mut Self, value| t.float_operand(value).map(|value| t.float_to(value, Width::B32));
        self.b.permissions |= Permissions::CONTRACT;
        let mut sum = single(self, sum)?;
        for (x, y) in x.elements().zip(y.elements()) {
            let all = [single(self, x)?, single(self, y)?, sum];
            sum = self.op(Fma, &all);
        }
        if clamp.iter().any(|&clamp| self.immediate(clamp) != Ok(0)) {
            let [zero, one] = [0.0, 1.0].map(|bound| self.float_like(sum, bound));
            sum = self.clamp([Fmin, Fmax], sum, zero, one);
        }
        Ok(smallvec![self.round_to(sum, ty.format().ok_or_else(misfit)?, None)?])
    }

    fn each_of_pair(
        &mut self,
        pair: &[Typed<'a>],
        mut convert: impl FnMut(&mut Self, Value) -> Result<Value>,
    ) -> Result<Parts> {
        pair.iter().map(|&scalar| self.index(scalar, Width::B32, false).and_then(|word| convert(self, word))).collect()
    }

    /// A float from -1 or 0 to 1 as 16 bits. The product is exact in 64.
    fn normalised(&mut self, x: Value, signed: bool) -> Value {
        let wide = self.float_to(x, Width::B64);
        let scaled = self.op_with_float(Fmul, wide, if signed { 32767.0 } else { 65535.0 });
        let to = if signed { Number::Signed } else { Number::Unsigned };
        let rounding = Some(Rounding::NearestEven);
        let number =
            self.convert(scaled, Conversion { from: Number::Float, to, width: Width::B16, rounding, saturate: true });
        if signed { self.op_with(Smax, number, 0x8001) } else { number }
    }
}
