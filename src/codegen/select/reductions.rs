//! Machine code for reductions and scans.

use smallvec::smallvec;

use super::wave::{ALL, Code, DppControl, HALF, ROW, Words, ZERO, constant, split, tuple};
use crate::codegen::machine::Operand;
use crate::ir::{OpName, Scan, Width};
use crate::isa::{Features, Opcode};

const ONE: Operand = Operand::constant(1);

#[derive(Clone, Copy)]
struct Reduction {
    op: OpName,
    width: Width,
    scan: Scan,
    /// How many neighbouring lanes take part.
    span: u32,
}

impl Reduction {
    /// The result where no lane takes part. A narrow one is extended as the operands are.
    fn identity(self) -> u64 {
        match self.op {
            OpName::Imul => 1,
            OpName::Umin | OpName::And => u64::MAX,
            OpName::Smin => self.width.sign_bit() - 1,
            OpName::Smax => self.width.sign_bit().wrapping_neg(),
            OpName::Fadd => self.width.sign_bit(),
            OpName::Fmul => self.width.float(1.0),
            OpName::Fmin => self.width.float(f64::INFINITY),
            OpName::Fmax => self.width.float(f64::NEG_INFINITY),
            _ => 0,
        }
    }

    /// What an inactive lane holds. An infinity would win against a NaN.
    fn filler(self) -> u64 {
        if matches!(self.op, OpName::Fmin | OpName::Fmax) { u64::MAX } else { self.identity() }
    }

    /// The instruction for the whole of a float or of a narrow integer, and for each half in 64-bit logic.
    fn opcode(self) -> Opcode {
        let float = |[half, single, double]: [Opcode; 3]| match self.width {
            Width::B16 => half,
            Width::B32 => single,
            _ => double,
        };
        match self.op {
            OpName::Iadd => Opcode::V_ADD_NC_U32,
            OpName::Imul => Opcode::V_MUL_LO_U32,
            OpName::Umin => Opcode::V_MIN_U32,
            OpName::Umax => Opcode::V_MAX_U32,
            OpName::Smin => Opcode::V_MIN_I32,
            OpName::Smax => Opcode::V_MAX_I32,
            OpName::And => Opcode::V_AND_B32,
            OpName::Or => Opcode::V_OR_B32,
            OpName::Xor => Opcode::V_XOR_B32,
            OpName::Fadd => float([Opcode::V_ADD_F16, Opcode::V_ADD_F32, Opcode::V_ADD_F64]),
            OpName::Fmul => float([Opcode::V_MUL_F16, Opcode::V_MUL_F32, Opcode::V_MUL_F64]),
            OpName::Fmin => float([Opcode::V_MIN_F16, Opcode::V_MIN_F32, Opcode::V_MIN_F64]),
            OpName::Fmax => float([Opcode::V_MAX_F16, Opcode::V_MAX_F32, Opcode::V_MAX_F64]),
            _ => unreachable!("the validator knows which operations combine lanes"),
        }
    }

    /// Whether [`Reduction::opcode`] gives each dword of the result from the same dword of each operand.
    fn is_wordwise(self) -> bool {
        self.width != Width::B64 || matches!(self.op, OpName::And | OpName::Or | OpName::Xor)
    }
}

impl Code<'_> {
    /// A reduction may be over clusters of lanes. `uniform` says that the value is the same in all active lanes.
    pub fn combine(&mut self, op: OpName, width: Width, form: (Scan, u8), value: &Words, uniform: bool) -> Words {
        let (scan, cluster) = form;
        let lanes = self.target.wave_size;
        let span = if scan == Scan::Reduce && cluster != 0 { lanes.min(cluster.into()) } else { lanes };
        let combine = Reduction { op, width, scan, span };
        let short = match span {
            1 => Some(value.clone()),
            _ if uniform => self.combine_uniform(combine, value),
            _ => None,
        };
        short.unwrap_or_else(|| self.combine_lanes(combine, value))
    }

    /// How many lanes go into each lane's result.
    fn count_combined(&mut self, scan: Scan) -> Operand {
        match scan {
            Scan::Reduce => self.scalar(Opcode::S_BCNT1_I32_B32, [Operand::EXEC]),
            _ => self.count_below(true, (scan == Scan::Inclusive).into()),
        }
    }

    /// Combines copies of one value, where their count is all that matters.
    fn combine_uniform(&mut self, it: Reduction, value: &Words) -> Option<Words> {
        match it.op {
            // A power by squaring takes more instructions than the general way.
            OpName::Imul | OpName::Fmul => None,
            OpName::Fadd => {
                let to_float = match it.width {
                    Width::B16 => Opcode::V_CVT_F16_U16,
                    Width::B32 => Opcode::V_CVT_F32_U32,
                    _ => Opcode::V_CVT_F64_U32,
                };
                let count = self.count_in_span(it);
                let count = split(&self.vector(to_float, [count]), it.width);
                let value: Words = value.iter().map(|word| self.in_vgpr(word)).collect();
                let sum = self.apply(Reduction { op: OpName::Fmul, ..it }, &value, &count);
                Some(if it.scan == Scan::Exclusive { self.identity_in_first_lane(it, &sum) } else { sum })
            }
            OpName::Iadd | OpName::Xor => {
                let is_scalar = it.scan == Scan::Reduce
                    && it.span == self.target.wave_size
                    && it.width != Width::B64
                    && !self.is_vector(&value[0]);
                let mut count = self.count_in_span(it);
                if it.op == OpName::Xor {
                    let sources = [ONE, count];
                    count = if is_scalar {
                        self.scalar(Opcode::S_AND_B32, sources)
                    } else {
                        self.vector(Opcode::V_AND_B32, sources)
                    };
                }
                Some(match &value[..] {
                    [word] if *word == ONE => smallvec![count],
                    [word] if is_scalar => smallvec![self.scalar(Opcode::S_MUL_I32, [word.clone(), count])],
                    _ => self.apply(Reduction { op: OpName::Imul, ..it }, value, &[count, ZERO]),
                })
            }
            _ if it.scan == Scan::Exclusive => Some(self.identity_in_first_lane(it, value)),
            _ => Some(value.clone()),
        }
    }

    /// How many active lanes go into each lane's result, in a cluster too.
    fn count_in_span(&mut self, it: Reduction) -> Operand {
        if it.span == self.target.wave_size {
            return self.count_combined(it.scan);
        }
        let lane = self.count_below(false, 0);
        let first = self.vector(Opcode::V_AND_B32, [Operand::constant(it.span.wrapping_neg().into()), lane]);
        let span = Operand::constant(it.span.into());
        let active = if self.target.wave_size == 32 {
            self.vector(Opcode::V_BFE_U32, [Operand::EXEC, first, span])
        } else {
            let moved = split(&self.vector(Opcode::V_LSHRREV_B64, [first, Operand::EXEC]), Width::B64).remove(0);
            if it.span == HALF { moved } else { self.vector(Opcode::V_BFE_U32, [moved, ZERO, span]) }
        };
        self.vector(Opcode::V_BCNT_U32_B32, [active, ZERO])
    }

    fn identity_in_first_lane(&mut self, it: Reduction, value: &Words) -> Words {
        let below = self.count_below(true, 0);
        let is_later = self.mask(Opcode::V_CMP_NE_U32, [ZERO, below]);
        let choose = |(identity, word)| {
            let word = self.in_vgpr(word);
            self.vector(Opcode::V_CNDMASK_B32, [identity, word, is_later.clone()])
        };
        constant(it.identity(), it.width).into_iter().zip(value).map(choose).collect()
    }

    /// Works with every lane enabled, and the inactive ones filled with a value that changes nothing.
    fn combine_lanes(&mut self, it: Reduction, value: &Words) -> Words {
        let mut own: Words = value.iter().map(|word| self.in_vgpr(word)).collect();
        let extend = match it.op {
            OpName::Umin | OpName::Umax => Some(Opcode::V_BFE_U32),
            OpName::Smin | OpName::Smax => Some(Opcode::V_BFE_I32),
            _ => None,
        };
        if let Some(extend) = extend.filter(|_| it.width < Width::B32) {
            own[0] = self.vector(extend, [own[0].clone(), ZERO, Operand::constant(it.width.bits().into())]);
        }
        // These have an inverse, with which an inclusive scan becomes an exclusive one.
        let undo = match it.op {
            OpName::Iadd => Some(Opcode::V_SUB_NC_U32),
            OpName::Xor => Some(Opcode::V_XOR_B32),
            _ => None,
        };
        let undo = undo.filter(|_| it.scan == Scan::Exclusive && it.width != Width::B64);

        let total = self.with_all_lanes(|this, active| {
            let fill = |(filler, word): (_, &Operand)| {
                this.vector(Opcode::V_CNDMASK_B32, [filler, word.clone(), active.clone()])
            };
            let mut total: Words = constant(it.filler(), it.width).into_iter().zip(&own).map(fill).collect();
            if it.scan == Scan::Exclusive && undo.is_none() {
                total = this.shift_up(it, &total);
            }
            let total = this.within_rows(it, total);
            if it.span > ROW { this.across_rows(it, total) } else { total }
        });
        match undo {
            Some(undo) => smallvec![self.vector(undo, [total[0].clone(), own[0].clone()])],
            None if it.scan == Scan::Exclusive && it.filler() != it.identity() => {
                self.identity_in_first_lane(it, &total)
            }
            None => total,
        }
    }

    fn within_rows(&mut self, it: Reduction, mut total: Words) -> Words {
        for distance in (0..it.span.min(ROW).ilog2()).map(|step| 1 << step) {
            // In a reduction the nearer lanes agree already, so a mirror does as well as an exclusive or.
            let dpp = match it.scan {
                Scan::Reduce => {
                    DppControl::exclusive_or(distance, self.target).unwrap_or(DppControl::MIRRORED_HALF_ROW)
                }
                _ => DppControl::lower_lane(distance),
            };
            total = self.add_in(it, &total, &total, dpp);
        }
        total
    }

    fn across_rows(&mut self, it: Reduction, mut total: Words) -> Words {
        let reduces = it.scan == Scan::Reduce;
        let broadcasts = self.target.features.contains(Features::ROW_BROADCAST);
        let each = |this: &mut Self, words: &Words, change: fn(&mut Self, &Operand) -> Operand| -> Words {
            words.iter().map(|word| change(this, word)).collect()
        };
        if broadcasts && it.span > HALF {
            total = self.add_in(it, &total, &total, DppControl::END_OF_LOWER_ROW);
        } else {
            let other = each(self, &total, Self::other_row);
            total = match it.scan {
                Scan::Reduce => self.apply(it, &other, &total),
                _ => self.add_in(it, &other, &total, DppControl::only_rows(DppControl::END_OF_LOWER_ROW.rows)),
            };
        }
        if it.span == HALF {
            return total;
        }
        if reduces && self.target.has(Opcode::V_PERMLANE64_B32) {
            let other = each(self, &total, Self::swap_halves);
            return self.apply(it, &other, &total);
        }
        if broadcasts {
            total = self.add_in(it, &total, &total, DppControl::END_OF_LOWER_HALF);
        } else {
            let lower = each(self, &total, |this, word| this.read_lane(word, HALF - 1));
            let lower = each(self, &lower, Self::in_vgpr);
            total = self.add_in(it, &lower, &total, DppControl::only_rows(DppControl::END_OF_LOWER_HALF.rows));
        }
        if reduces { each(self, &total, |this, word| this.read_lane(word, 2 * HALF - 1)) } else { total }
    }

    /// Each lane gets the last lane of the other row in its half; or any lane of it, if the target has only a swizzle.
    fn other_row(&mut self, word: &Operand) -> Operand {
        const SWAP_ROWS: i32 = 0x401f;
        if self.target.has(Opcode::V_PERMLANEX16_B32) {
            return self.vector(Opcode::V_PERMLANEX16_B32, [word.clone(), ALL, ALL]);
        }
        let swapped = self.vector(Opcode::DS_SWIZZLE_B32, [word.clone()]);
        self.last().modifiers.offset = SWAP_ROWS;
        swapped
    }

    /// Another lane's value, or the filler where there is no such lane.
    fn fetch(&mut self, it: Reduction, value: &Words, dpp: DppControl) -> Words {
        let fetch_word = |(filler, word): (Operand, &Operand)| {
            let is_written = dpp.is_total || filler == ZERO && dpp.rows == DppControl::ALL_ROWS;
            let old = (!is_written).then(|| self.vector(Opcode::V_MOV_B32, [filler]));
            let fetched = self.vector(Opcode::V_MOV_B32, [word.clone()]);
            self.through_dpp(dpp, old.as_ref());
            fetched
        };
        constant(it.filler(), it.width).into_iter().zip(value).map(fetch_word).collect()
    }

    /// Each lane gets the value of the one below it.
    fn shift_up(&mut self, it: Reduction, value: &Words) -> Words {
        if self.target.features.contains(Features::ROW_BROADCAST) {
            return self.fetch(it, value, DppControl::LOWER_LANE_OF_WAVE);
        }
        let within_rows = self.fetch(it, value, DppControl::lower_lane(1));
        let across_rows = |(word, shifted): (&Operand, Operand)| {
            let starts = (ROW..self.target.wave_size).step_by(ROW as usize);
            starts.fold(shifted, |so_far, lane| self.copy_lane((word, lane - 1), (&so_far, lane)))
        };
        value.iter().zip(within_rows).map(across_rows).collect()
    }

    /// Combines `total` with another lane's `value`, where there is such a lane.
    fn add_in(&mut self, it: Reduction, value: &Words, total: &Words, dpp: DppControl) -> Words {
        let has_form = |opcode| self.target.has_short_form(opcode) || self.target.features.contains(Features::VOP3_DPP);
        if !(it.is_wordwise() && it.opcode().info().dpp && has_form(it.opcode())) {
            let fetched = self.fetch(it, value, dpp);
            return self.apply(it, &fetched, total);
        }
        let add_word = |(word, total): (&Operand, &Operand)| {
            let sum = self.vector(it.opcode(), [word.clone(), total.clone()]);
            self.through_dpp(dpp, (!dpp.is_total).then_some(total));
            sum
        };
        value.iter().zip(total).map(add_word).collect()
    }

    /// The operation itself, lane by lane.
    fn apply(&mut self, it: Reduction, a: &[Operand], b: &[Operand]) -> Words {
        let words = |i: usize, j: usize| [a[i].clone(), b[j].clone()];
        if it.is_wordwise() {
            return (0..a.len()).map(|i| self.vector(it.opcode(), words(i, i))).collect();
        }
        let compare = match it.op {
            OpName::Iadd => {
                let low = self.vector(Opcode::V_ADD_CO_U32, words(0, 0));
                let carry = self.carry();
                return smallvec![low, self.vector(Opcode::V_ADD_CO_CI_U32, words(1, 1).into_iter().chain([carry]))];
            }
            OpName::Imul => {
                let parts = [(Opcode::V_MUL_HI_U32, 0, 0), (Opcode::V_MUL_LO_U32, 1, 0), (Opcode::V_MUL_LO_U32, 0, 1)];
                let high =
                    parts.map(|(opcode, i, j)| if b[j] == ZERO { ZERO } else { self.vector(opcode, words(i, j)) });
                return smallvec![
                    self.vector(Opcode::V_MUL_LO_U32, words(0, 0)),
                    self.vector(Opcode::V_ADD3_U32, high)
                ];
            }
            OpName::Umin => Opcode::V_CMP_GT_U64,
            OpName::Umax => Opcode::V_CMP_LT_U64,
            OpName::Smin => Opcode::V_CMP_GT_I64,
            OpName::Smax => Opcode::V_CMP_LT_I64,
            _ => return split(&self.vector(it.opcode(), [tuple(a), tuple(b)]), it.width),
        };
        let second_wins = self.mask(compare, [tuple(a), tuple(b)]);
        (0..2)
            .map(|i| self.vector(Opcode::V_CNDMASK_B32, words(i, i).into_iter().chain([second_wins.clone()])))
            .collect()
    }
}
