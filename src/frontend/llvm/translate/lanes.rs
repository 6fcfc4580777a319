//! The intrinsics that work across the lanes of a wave. Each way to move data is a shuffle, by the lane that it reads.

use smallvec::smallvec;

use super::intrinsics::Call;
use super::*;
use crate::ir::{Input, Scan, Scope};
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
            let ballot = integers::Integer::of(Width::B64, t.ballot(condition));
            t.resize_integer(&ballot, ty.bits.max(1), false).limbs
        };
        Ok(Some(match (name, arguments) {
            ("ballot", &[condition]) => mask(self, condition.scalar()?),
            ("icmp" | "fcmp", &[x, y, predicate]) => {
                let predicate = self.immediate(predicate)?;
                let known = if name == "icmp" { 32..42 } else { 0..16 };
                // With any other predicate the result is poison.
                let holds = if known.contains(&predicate) {
                    self.compare(predicate, x, y)?
                } else {
                    self.constant(Width::B1, 0)
                };
                mask(self, holds)
            }
            ("inverse.ballot", &[mask]) => {
                let pair = [self.index(mask, Width::B64, false)?, self.b.input(Input::Lane)];
                smallvec![self.has_bit(pair[0], pair[1])]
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
                let lane = self.b.input(Input::Lane);
                let other_half = if self.reader.options.target.wave_size == 64 { HALF } else { 0 };
                (x, self.op_with(Xor, lane, other_half))
            }
            _ => return Ok(None),
        }))
    }

    fn has_bit(&mut self, mask: Value, lane: Value) -> Value {
        let width = if self.reader.options.target.wave_size == 32 { Width::B32 } else { Width::B64 };
        let pair = [mask, lane].map(|value| self.resize(value, width, false));
        let moved = self.op(Lshr, &pair);
        self.resize(moved, Width::B1, false)
    }

    fn uniform_lane(&mut self, lane: Typed<'a>) -> Result<Value> {
        let lane = self.first_lane(lane.scalar()?);
        Ok(self.lowering.op_with(And, lane, (self.reader.options.target.wave_size - 1).into()))
    }

    /// `sum` and the bits of one half of a mask that stand for lower lanes.
    fn count_below(&mut self, mask: Value, sum: Value, is_high: bool) -> Value {
        let lane = self.b.input(Input::Lane);
        let below = self.op_with(if is_high { UsubSat } else { Umin }, lane, HALF);
        if self.known[mask] == Some(Width::B32.mask()) {
            return self.op(Iadd, &[below, sum]);
        }
        let pair = [self.constant(Width::B64, u64::MAX), self.resize(below, Width::B64, false)];
        let above = self.op(Shl, &pair);
        let above = self.op(Lo, &[above]);
        let pair = [self.op(Not, &[above]), mask];
        let counted = self.op(And, &pair);
        let count = self.op(Popcount, &[counted]);
        self.op(Iadd, &[count, sum])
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
        let zero = self.like(total, 0);
        Ok(Some(smallvec![match operation {
            "sub" => self.op(Isub, &[zero, total]),
            "fsub" => self.op(Fsub, &[zero, total]),
            _ => total,
        }]))
    }

    /// Each lane's value from its source. Where that is missing or inactive, it is `otherwise`, or else zero.
    fn fetch(&mut self, x: Typed<'a>, source: Source, otherwise: Option<Typed<'a>>) -> Result<Parts> {
        let all = self.constant(Width::B1, 1);
        let active = self.ballot(all);
        let is_active = self.has_bit(active, source.lane);
        let is_found = source.exists.map_or(is_active, |exists| self.op(And, &[exists, is_active]));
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
        let pair = [self.word(reach as u32 - 1), self.op_with(Lshr, address, 2), self.b.input(Input::Lane)];
        self.blend(pair[0], pair[1], pair[2])
    }

    /// Each lane sends its value, and of two that reach one lane the higher wins.
    fn push_to_lanes(&mut self, address: Value, x: Value) -> Value {
        let all = self.constant(Width::B1, 1);
        let active = self.ballot(all);
        let own = self.b.input(Input::Lane);
        let destination = self.addressed_lane(address);
        let mut received = self.word(0);
        for sender in 0..self.reader.options.target.wave_size {
            let sender = self.word(sender);
            let [destination, value] = [destination, x].map(|it| self.shuffle(it, sender));
            let tests = [self.has_bit(active, sender), self.op(Ieq, &[destination, own])];
            let arrives = self.op(And, &tests);
            received = self.select(arrives, value, received);
        }
        received
    }

    /// Each lane of a run of `2^bits` reads the one of that run which its field of `table` names.
    fn lane_from_table(&mut self, table: u64, bits: u64) -> Value {
        let lane = self.b.input(Input::Lane);
        let last = (1 << bits) - 1;
        let entry = |index: u64| table >> (bits * index) & last;
        if (0..=last).all(|index| entry(index) == index ^ entry(0)) {
            return self.op_with(Xor, lane, entry(0));
        }
        let within = self.op_with(And, lane, last);
        let pair = [self.word(table as u32), self.op_with(Imul, within, bits)];
        let mask = self.word(last as u32);
        let chosen = self.op(Lshr, &pair);
        self.blend(mask, chosen, lane)
    }

    fn swizzled_lane(&mut self, pattern: u64) -> Result<Value> {
        let [keep, set, flip] = [0, 5, 10].map(|first| pattern >> first & 31);
        let lane = self.b.input(Input::Lane);
        Ok(match pattern & 0xffff {
            ..0x8000 => [(And, keep | HALF), (Or, set), (Xor, flip)]
                .into_iter()
                .fold(lane, |lane, (name, bits)| self.op_with(name, lane, bits)),
            0x8000..0xc000 => self.lane_from_table(pattern & 0xff, 2),
            0xc000..0xe000 => {
                let turned = self.op_with(if flip & 1 == 0 { Iadd } else { Isub }, lane, set);
                let kept = self.word((keep | HALF) as u32);
                self.blend(kept, lane, turned)
            }
            _ => refuse!("the swizzles for Fourier transforms are not supported"),
        })
    }

    /// Of `permlane16`: sixteen fields of four bits in two words, or a selector of each lane's own.
    fn permuted_lane(&mut self, selectors: &[Typed<'a>], crosses: bool) -> Result<Value> {
        let lane = self.b.input(Input::Lane);
        let chosen = match *selectors {
            [own] => own.scalar()?,
            [low, high] => {
                let words = [self.first_lane(low.scalar()?), self.first_lane(high.scalar()?)];
                let place = self.op_with(Shl, lane, 2);
                let pair = [self.op(Pack, &words), self.resize(place, Width::B64, false)];
                let moved = self.op(Lshr, &pair);
                self.op(Lo, &[moved])
            }
            _ => return Err(misfit()),
        };
        let mask = self.word(ROW as u32 - 1);
        let row = self.op_with(Xor, lane, if crosses { ROW } else { 0 });
        Ok(self.blend(mask, chosen, row))
    }

    fn dpp(&mut self, old: Typed<'a>, x: Typed<'a>, [control, rows, banks, bound]: [Typed<'a>; 4]) -> Result<Parts> {
        let source = self.dpp_source(self.immediate(control)?)?;
        let fetched = self.fetch(x, source, (self.immediate(bound)? == 0).then_some(old))?;
        let (rows, banks) = (self.immediate(rows)?, self.immediate(banks)?);
        let enabled: u64 = (0..2 * HALF).map(|lane| (rows >> (lane / ROW) & banks >> (lane / 4 % 4) & 1) << lane).sum();
        if enabled == u64::MAX {
            return Ok(fetched);
        }
        let pair = [self.constant(Width::B64, enabled), self.b.input(Input::Lane)];
        let is_written = self.has_bit(pair[0], pair[1]);
        Ok(self.select_parts(is_written, &fetched, old.parts))
    }

    fn dpp_source(&mut self, control: u64) -> Result<Source> {
        let lane = self.b.input(Input::Lane);
        let count = control % ROW;
        let wave = u64::from(self.reader.options.target.wave_size);
        // A lane some way off within a run. Past the run's end there is none, unless it wraps.
        let step = |t: &mut Self, distance: u64, run: u64, wraps: bool| {
            let within = t.op_with(And, lane, run - 1);
            let mask = t.word(run as u32 - 1);
            let moved = t.op_with(Iadd, within, distance);
            Source { lane: t.blend(mask, moved, lane), exists: (!wraps).then(|| t.op_with(Ult, moved, run)) }
        };
        Ok(match control {
            ..=0xff => self.lane_from_table(control, 2).into(),
            0x101..=0x10f => step(self, count, ROW, false),
            0x111..0x130 if count != 0 => step(self, count.wrapping_neg(), ROW, control >= 0x120),
            0x130 | 0x134 => step(self, 1, wave, control == 0x134),
            0x138 | 0x13c => step(self, u64::MAX, wave, control == 0x13c),
            0x140 => self.op_with(Xor, lane, 15).into(),
            0x141 => self.op_with(Xor, lane, 7).into(),
            // The last lane of the row before, and of the half before.
            0x142 | 0x143 => {
                let start = self.op_with(And, lane, !(if control == 0x142 { ROW } else { HALF } - 1));
                let before = self.op_with(Isub, start, 1);
                Source { lane: self.op_with(And, before, wave - 1), exists: Some(self.op_with(Ine, start, 0)) }
            }
            0x150..0x160 => {
                let row = self.op_with(And, lane, !(ROW - 1));
                self.op_with(Or, row, count).into()
            }
            0x160..0x170 => self.op_with(Xor, lane, count).into(),
            _ => refuse!("{control:#x} is no control of DPP"),
        })
    }
}
