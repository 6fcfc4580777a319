//! Reassociates addresses and splits off their constant offsets, so that neighbours share a base, loops compute only what
//! changes, and the hardware adds the rest.

use smallvec::SmallVec;

use crate::base::collections::Map;
use crate::ir::{Block, OpName, Space, Value, Width};
use crate::optimiser::analysis::affine::{self, Affine, Extension, Term, Terms};
use crate::optimiser::analysis::known::{Bounds, limits, product, within};
use crate::optimiser::analysis::{Analyses, Cfg, Ranges, Schedule, Uniformity, robust};
use crate::optimiser::body::{Body, Effect};

/// An earlier access's address, as a base that stands for its terms plus `constant`.
#[derive(Clone, Copy)]
struct Leader {
    block: Block,
    base: Value,
    constant: i64,
}

pub fn rewrite_addresses(body: &mut Body, analyses: &Analyses) -> bool {
    let cfg = &analyses.cfg;
    let schedule = analyses.schedule(body);
    let ranges = analyses.ranges(body);
    let uniformity = analyses.uniformity(body);
    let mut leaders: Map<(Width, Terms), SmallVec<[Leader; 1]>> = Map::default();
    for block in body.blocks.keys() {
        let site = Site { cfg, schedule, ranges, uniformity, block };
        body.edit(block, |body, data| {
            for effect in data.effects.iter_mut().filter(|effect| effect.access().is_some()) {
                body.line = effect.line;
                let width = body.width(effect.pointer());
                let exact = affine::expand(body, ranges, effect.pointer(), &|_, _| false);
                site.improve_alignment(body, effect);
                if effect.access().is_some_and(|access| access.space == Space::Buffer) {
                    effect.least = robust::least_offset(body, ranges, effect.pointer());
                }
                // An address that relies on a promise not to wrap can lead only where that promise has been kept.
                let known = leaders.entry((width, exact.terms)).or_default();
                let found = known.iter().rev().take(4).find(|leader| cfg.dominators.dominates(leader.block, block));
                let leader = found.copied().unwrap_or_else(|| {
                    let (base, rest) = site.build(body, effect.pointer());
                    known.push(Leader { block, base, constant: exact.constant.wrapping_sub(rest) });
                    known[known.len() - 1]
                });
                effect.set_pointer(body.offset(leader.base, exact.constant.wrapping_sub(leader.constant)));
            }
        });
    }
    true
}

/// The block of an access, with the analyses.
struct Site<'s> {
    cfg: &'s Cfg,
    schedule: &'s Schedule,
    ranges: &'s Ranges,
    uniformity: &'s Uniformity,
    block: Block,
}

impl Site<'_> {
    fn improve_alignment(&self, body: &Body, effect: &mut Effect) {
        let known = 1 << (self.ranges.of(body, effect.pointer()).possible() | 64).trailing_zeros();
        effect.access_mut().into_iter().for_each(|access| access.align = access.align.max(known));
    }

    /// How many of the loops around the access change a term.
    fn level(&self, term: &Term) -> usize {
        self.cfg
            .loops
            .around(self.block)
            .filter(|&this| self.cfg.holds(this, self.schedule.earliest[term.value]))
            .count()
    }

    fn is_divergent(&self, term: &Term) -> bool {
        self.uniformity.is_divergent(term.value)
    }

    fn class(&self, term: &Term) -> (usize, bool) {
        (self.level(term), self.is_divergent(term))
    }

    fn bounds(&self, body: &Body, term: &Term) -> Bounds {
        let signed = term.extension != Extension::Zero;
        product(self.ranges.of(body, term.value).bounds(signed), (term.factor.into(), term.factor.into()))
    }

    /// An address as a base and a constant.
    fn build(&self, body: &mut Body, pointer: Value) -> (Value, i64) {
        let width = body.width(pointer);
        let keep_whole = |parts: &Affine, is_extended: bool| {
            let alike = |key: &dyn Fn(&Term) -> (usize, bool)| {
                parts.terms.windows(2).all(|pair| key(&pair[0]) == key(&pair[1]))
            };
            match is_extended {
                true => alike(&|term| (self.level(term), false)),
                false => {
                    parts.constant == 0
                        && alike(&|term| (self.level(term), width == Width::B64 && self.is_divergent(term)))
                }
            }
        };
        let Affine { mut terms, mut constant } = affine::expand(body, self.ranges, pointer, &keep_whole);
        terms.sort_by_key(|term| self.class(term));
        if width == Width::B32 || !terms.iter().any(|term| self.is_divergent(term)) {
            return (self.sum(body, &terms, width), constant);
        }
        // The hardware adds an unsigned word from a VGPR to a base in SGPRs.
        let is_small = |term: &Term| within(self.bounds(body, term), (-(1 << 31), u32::MAX.into()));
        let (mut small, mut large): (Terms, Terms) = terms.iter().copied().partition(is_small);
        let total = |terms: &Terms| {
            terms.iter().map(|term| self.bounds(body, term)).fold((0, 0), |a, b| (a.0 + b.0, a.1 + b.1))
        };
        if total(&small).1 - total(&small).0.min(0) > u32::MAX.into() {
            (small, large) = terms.iter().copied().partition(|term| self.is_divergent(term) && is_small(term));
        }
        let (least, most) = total(&small);
        let bias = -least.min(0);
        if small.is_empty()
            || large.iter().any(|term| self.is_divergent(term))
            || !within((0, most + bias), limits(Width::B32, false))
        {
            return (self.sum(body, &terms, width), constant);
        }
        let base = self.sum(body, &large, width);
        let offset = self.sum(body, &small, Width::B32);
        let offset = body.offset(offset, bias as i64);
        let offset = body.resize(offset, width, false);
        constant = constant.wrapping_sub(bias as i64);
        (body.op(OpName::Iadd, &[base, offset]), constant)
    }

    /// Adds terms in their order, scaling those of one class together where that saves instructions.
    fn sum(&self, body: &mut Body, terms: &[Term], width: Width) -> Value {
        let mut total = body.constant(width, 0);
        for class in terms.chunk_by(|a, b| self.class(a) == self.class(b)) {
            let mut class: Terms = class.into();
            class.sort_by_key(|term| (term.factor.unsigned_abs(), term.factor < 0));
            // A word times a constant joins a 64-bit sum in one vector instruction.
            let is_fused = width == Width::B64 && self.is_divergent(&class[0]);
            for group in class.chunk_by(|a, b| !is_fused && a.factor.unsigned_abs() == b.factor.unsigned_abs()) {
                let mut part = body.constant(width, 0);
                for term in group {
                    let value = body.resize(term.value, width, term.extension == Extension::Sign);
                    let name = if term.factor == group[0].factor { OpName::Iadd } else { OpName::Isub };
                    part = body.op(name, &[part, value]);
                }
                let factor = group[0].factor;
                let (name, factor) = match factor < 0 && !is_fused {
                    true => (OpName::Isub, factor.unsigned_abs()),
                    false => (OpName::Iadd, factor as u64),
                };
                let scaled = match factor.is_power_of_two() {
                    true => body.op_with(OpName::Shl, part, factor.ilog2().into()),
                    false => body.op_with(OpName::Imul, part, factor),
                };
                total = body.op(name, &[total, scaled]);
            }
        }
        total
    }
}
