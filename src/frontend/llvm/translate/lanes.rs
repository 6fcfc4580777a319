//! The intrinsics that work across the lanes of a wave. Each way to move data is a shuffle, by the lane that it reads.

use super::*;
use crate::frontend::lower::expression::Expression;
use crate::ir::Scan;
use crate::isa::Features;

/// The lanes of a row, within which DPP works, and of half a wave of 64.
const ROW: u64 = 16;
const HALF: u64 = 32;

/// The lane that each lane reads, and where it is not always so, whether there is one.
#[derive(Clone, Copy)]
struct Source {
    lane: Value,
    exists: Option<Value>,
}

impl From<Value> for Source {
    fn from(lane: Value) -> Self {
        Self { lane, exists: None }
    }
}

impl<'a> Translator<'_, '_, 'a> {
    pub(super) fn across_lanes(&mut self, call: &Call<'_, 'a>) -> Result<Option<Parts>> {
        let Call { name, ty, arguments, .. } = *call;
        let mask = |t: &mut Self, condition| {
            let ballot = Integer::of(Width::B64, t.ballot(condition));
            t.resize_integer(&ballot, ty.bits.max(1), false).limbs
        };
        Ok(Some(match (name, arguments) {
            ("ballot", &[condition]) => mask(self, condition.scalar()?),
            ("icmp" | "fcmp", &[x, y, predicate]) => {
                let predicate = self.immediate(predicate)?;
                let known = if name == "icmp" { 32..42 } else { 0..16 };
                // With any other predicate the result is poison.
                let is_known = known.contains(&predicate);
                let holds = if is_known { self.compare(predicate, x, y)? } else { self.constant(Width::B1, 0) };
                mask(self, holds)
            }
            ("inverse.ballot", &[mask]) => {
                let mask = self.index(mask, Width::B64, false)?;
                smallvec![self.has_bit(mask, Input::Lane)]
            }
            ("mbcnt.lo" | "mbcnt.hi", &[mask, sum]) => {
                smallvec![self.count_below(mask.scalar()?, sum.scalar()?, name == "mbcnt.hi")]
            }
            ("readfirstlane", &[x]) => x.parts.iter().map(|&part| self.first_lane(part)).collect(),
            ("readlane", &[x, lane]) => {
                let lane = self.uniform_lane(lane)?;
                x.parts.iter().map(|&part| self.shuffle(part, lane)).collect()
            }
            ("writelane", &[x, lane, old]) if x.ty == old.ty => {
                let lanes = [self.uniform_lane(lane)?, self.b.input(Input::Lane)];
                let is_here = self.op(Ieq, &lanes);
                let written: Parts = x.parts.iter().map(|&part| self.first_lane(part)).collect();
                self.select_parts(is_here, &written, old.parts)
            }
            (_, &[x, _]) if let Some(operation) = name.strip_prefix("wave.reduce.") => {
                return self.reduce_lanes(operation, x);
            }
            ("ds.permute", &[address, x]) => smallvec![self.push_to_lanes(address.scalar()?, x.scalar()?)],
            ("update.dpp", &[old, x, control, rows, banks, bound]) if x.ty == old.ty => {
                self.dpp(old, x, [control, rows, banks, bound])?
            }
            ("mov.dpp", &[x, control, rows, banks, bound]) => self.dpp(x, x, [control, rows, banks, bound])?,
            (
                "permlane16" | "permlanex16" | "permlane16.var" | "permlanex16.var",
                &[old, x, ref selectors @ .., fetches, bound],
            ) if x.ty == old.ty => {
                let lane = self.permuted_lane(selectors, name.starts_with("permlanex"))?;
                let keeps = self.immediate(bound)? == 0;
                match self.immediate(fetches)? {
                    0 => self.fetch(x, lane.into(), keeps.then_some(old))?,
                    _ => x.parts.iter().map(|&part| self.shuffle(part, lane)).collect(),
                }
            }
            _ => {
                let Some((x, lane)) = self.plain_source(name, arguments)? else { return Ok(None) };
                self.fetch(x, lane.into(), None)?
            }
        }))
    }

    /// For those that give zero where the lane that they read is inactive: the value, and that lane.
    fn plain_source(&mut self, name: &str, arguments: &[Typed<'a>]) -> Result<Option<(Typed<'a>, Value)>> {
        Ok(Some(match (name, arguments) {
            ("ds.bpermute", &[address, x]) => (x, self.addressed_lane(address.scalar()?)),
            ("ds.swizzle", &[x, pattern]) => (x, self.swizzled_lane(self.immediate(pattern)?)?),
            ("mov.dpp8", &[x, selectors]) => (x, self.lane_from_table(self.immediate(selectors)?, 3)),
            ("permlane64", &[x]) => {
                let other_half = if self.reader.options.target.wave_size == 64 { HALF } else { 0 };
                (x, self.emit((Xor, Input::Lane, other_half)))
            }
            _ => return Ok(None),
        }))
    }

    fn has_bit(&mut self, mask: impl Expression, lane: impl Expression) -> Value {
        let width = if self.reader.options.target.wave_size == 32 { Width::B32 } else { Width::B64 };
        self.emit((Width::B1, (Lshr, (width, mask), (width, lane))))
    }

    fn active_lanes(&mut self) -> Value {
        let all = self.constant(Width::B1, 1);
        self.ballot(all)
    }

    fn uniform_lane(&mut self, lane: Typed<'a>) -> Result<Value> {
        let lane = self.first_lane(lane.scalar()?);
        Ok(self.lowering.emit((And, lane, self.reader.options.target.wave_size - 1)))
    }

    /// `sum` and the bits of one half of a mask that stand for lower lanes.
    fn count_below(&mut self, mask: Value, sum: Value, is_high: bool) -> Value {
        let below = self.emit((if is_high { UsubSat } else { Umin }, Input::Lane, HALF));
        if self.known[mask] == Some(Width::B32.mask()) {
            return self.emit((Iadd, below, sum));
        }
        let above = (Lo, (Shl, u64::MAX, (Width::B64, below)));
        self.emit((Iadd, (Popcount, (And, (Not, above), mask)), sum))
    }

    fn reduce_lanes(&mut self, operation: &str, x: Typed<'a>) -> Result<Option<Parts>> {
        let name = match operation {
            "add" | "sub" => Iadd,
            "fsub" => Fadd,
            "min" => Smin,
            "max" => Smax,
            "umin" | "umax" | "and" | "or" | "xor" | "fadd" | "fmin" | "fmax" => {
                operation.parse().map_err(Error::new)?
            }
            _ => return Ok(None),
        };
        let total = self.combine(Scope::Wave, name, Scan::Reduce, 0, x.scalar()?);
        Ok(Some(smallvec![match operation {
            "sub" => self.emit((Isub, 0, total)),
            "fsub" => self.emit((Fsub, 0, total)),
            _ => total,
        }]))
    }

    /// Each lane's value from its source. Where that is missing or inactive, it is `otherwise`, or else zero.
    fn fetch(&mut self, x: Typed<'a>, source: Source, otherwise: Option<Typed<'a>>) -> Result<Parts> {
        let active = self.active_lanes();
        let is_active = self.has_bit(active, source.lane);
        let is_found = source.exists.map_or(is_active, |exists| self.emit((And, exists, is_active)));
        let otherwise = match otherwise {
            Some(otherwise) => self.words_of(otherwise)?,
            None => smallvec![self.word(0); x.ty.bits.div_ceil(32) as usize],
        };
        let moved: Parts = self.words_of(x)?.into_iter().map(|word| self.shuffle(word, source.lane)).collect();
        let words = self.select_parts(is_found, &moved, &otherwise);
        self.words_as(&words, x.ty)
    }

    /// The lane that an address of the crossbar names.
    fn addressed_lane(&mut self, address: Value) -> Value {
        let target = &self.reader.options.target;
        let reach = if target.features.contains(Features::WIDE_PERMUTE) { target.wave_size.into() } else { HALF };
        self.blend(reach as u32 - 1, (Lshr, address, 2), Input::Lane)
    }

    /// Each lane sends its value, and of two that reach one lane the higher wins.
    fn push_to_lanes(&mut self, address: Value, x: Value) -> Value {
        let active = self.active_lanes();
        let own = self.b.input(Input::Lane);
        let destination = self.addressed_lane(address);
        let mut received = self.word(0);
        for sender in 0..self.reader.options.target.wave_size {
            let sender = self.word(sender);
            let [destination, value] = [destination, x].map(|it| self.shuffle(it, sender));
            let is_active = self.has_bit(active, sender);
            received = self.emit((Select, (And, is_active, (Ieq, destination, own)), value, received));
        }
        received
    }

    /// Each lane of a run of `2^bits` reads the one of that run which its field of `table` names.
    fn lane_from_table(&mut self, table: u64, bits: u64) -> Value {
        let lane = self.b.input(Input::Lane);
        let last = (1u64 << bits) - 1;
        let entry = |index: u64| table >> (bits * index) & last;
        if (0..=last).all(|index| entry(index) == index ^ entry(0)) {
            return self.emit((Xor, lane, entry(0)));
        }
        self.blend(last, (Lshr, table as u32, (Imul, (And, lane, last), bits)), lane)
    }

    fn swizzled_lane(&mut self, pattern: u64) -> Result<Value> {
        let [keep, set, flip] = [0, 5, 10].map(|first| pattern >> first & 31);
        let lane = self.b.input(Input::Lane);
        Ok(match pattern & 0xffff {
            ..0x8000 => self.emit((Xor, (Or, (And, lane, keep | HALF), set), flip)),
            0x8000..0xc000 => self.lane_from_table(pattern & 0xff, 2),
            0xc000..0xe000 => self.blend(keep | HALF, lane, (if flip & 1 == 0 { Iadd } else { Isub }, lane, set)),
            _ => refuse!("the swizzles for Fourier transforms are not supported"),
        })
    }

    /// Of `permlane16`: sixteen fields of four bits in two words, or a selector of each lane's own.
    fn permuted_lane(&mut self, selectors: &[Typed<'a>], crosses: bool) -> Result<Value> {
        let lane = self.b.input(Input::Lane);
        let chosen = match *selectors {
            [own] => own.scalar()?,
            [low, high] => {
                let [low, high] = [self.first_lane(low.scalar()?), self.first_lane(high.scalar()?)];
                self.emit((Lo, (Lshr, (Pack, low, high), (Width::B64, (Shl, lane, 2)))))
            }
            _ => return Err(misfit()),
        };
        Ok(self.blend(ROW - 1, chosen, (Xor, lane, if crosses { ROW } else { 0 })))
    }

    fn dpp(&mut self, old: Typed<'a>, x: Typed<'a>, [control, rows, banks, bound]: [Typed<'a>; 4]) -> Result<Parts> {
        let source = self.dpp_source(self.immediate(control)?)?;
        let fetched = self.fetch(x, source, (self.immediate(bound)? == 0).then_some(old))?;
        let [rows, banks] = [self.immediate(rows)?, self.immediate(banks)?];
        let enabled: u64 = (0..2 * HALF).map(|lane| (rows >> (lane / ROW) & banks >> (lane / 4 % 4) & 1) << lane).sum();
        if enabled == u64::MAX {
            return Ok(fetched);
        }
        let is_written = self.has_bit(enabled, Input::Lane);
        Ok(self.select_parts(is_written, &fetched, old.parts))
    }

    fn dpp_source(&mut self, control: u64) -> Result<Source> {
        let lane = self.b.input(Input::Lane);
        let count = control % ROW;
        let wave = u64::from(self.reader.options.target.wave_size);
        // A lane some way off within a run. Past the run's end there is none, unless it wraps.
        let step = |t: &mut Self, distance: u64, run: u64, wraps: bool| {
            let moved = t.emit((Iadd, (And, lane, run - 1), distance));
            Source { lane: t.blend(run - 1, moved, lane), exists: (!wraps).then(|| t.emit((Ult, moved, run))) }
        };
        Ok(match control {
            ..=0xff => self.lane_from_table(control, 2).into(),
            0x101..=0x10f => step(self, count, ROW, false),
            0x111..0x130 if count != 0 => step(self, count.wrapping_neg(), ROW, control >= 0x120),
            0x130 | 0x134 => step(self, 1, wave, control == 0x134),
            0x138 | 0x13c => step(self, u64::MAX, wave, control == 0x13c),
            0x140 => self.emit((Xor, lane, 15)).into(),
            0x141 => self.emit((Xor, lane, 7)).into(),
            // The last lane of the row before, and of the half before.
            0x142 | 0x143 => {
                let start = self.emit((And, lane, !(if control == 0x142 { ROW } else { HALF } - 1)));
                Source { lane: self.emit((And, (Isub, start, 1), wave - 1)), exists: Some(self.emit((Ine, start, 0))) }
            }
            0x150..0x160 => self.emit((Or, (And, lane, !(ROW - 1)), count)).into(),
            0x160..0x170 => self.emit((Xor, lane, count)).into(),
            _ => refuse!("{control:#x} is no control of DPP"),
        })
    }
}
