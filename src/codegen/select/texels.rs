//! Gives texels fewer registers: image instructions can convert them to and from 16 bits, and fill in zeros.

use cranelift_entity::EntitySet;

use super::candidates::Form;
use super::skeleton::{Builder, Effect, Source};
use crate::base::collections::Map;
use crate::ir::{Dimension, ImageAction, ImageOp, Kind, Op, OpName, Permissions, Value, Width};
use crate::isa::Features;
use crate::optimiser::Prepared;

#[derive(Default)]
pub struct HalfTexels {
    /// The values that something reads, other than a conversion to 16 bits that may round either way.
    needed_whole: EntitySet<Value>,
    /// Floats that are halves made wider, each with its half.
    widened: Map<Value, Value>,
}

impl HalfTexels {
    pub fn find(prepared: &Prepared) -> Self {
        let blocks = &prepared.function.blocks;
        let mut this = Self::default();
        let insts = || blocks.values().flat_map(|data| &data.insts);
        if !insts().any(|inst| matches!(inst.kind, Kind::Image(op) if op.float)) {
            return this;
        }
        this.needed_whole.extend(blocks.values().flat_map(|data| data.terminator.operands()));
        for inst in insts() {
            match inst.kind {
                Kind::Pure(Op { name: OpName::Fconvert, width: Width::B16, permissions, .. })
                    if permissions.contains(Permissions::APPROX) => {}
                Kind::Pure(Op { name: OpName::Fconvert, from: Width::B16, .. }) => {
                    this.widened.insert(inst.results[0], inst.operands[0]);
                }
                _ => this.needed_whole.extend(inst.operands.iter().copied()),
            }
        }
        this
    }

    /// Whether all that an instruction reads or writes is converted. Its operands are given from the address on.
    pub fn suit(&self, op: ImageOp, operands: &[Value], results: &[Value]) -> bool {
        op.float
            && op.dimension != Dimension::Texels
            && match op.action {
                ImageAction::Store => operands[op.address_words()..].iter().all(|it| self.widened.contains_key(it)),
                ImageAction::Size | ImageAction::Detail | ImageAction::Atomic(_) => false,
                _ => results.iter().all(|&result| !self.needed_whole.contains(result)),
            }
    }
}

impl Builder<'_, '_> {
    /// Leaves out a store's last channels while they are zero, where the hardware writes that in their place.
    pub(super) fn drop_zero_channels(&self, op: &mut ImageOp, operands: &mut &[Value]) {
        let fills = op.action == ImageAction::Store && !self.target.features.contains(Features::REPEATED_CHANNELS);
        while let [rest @ .., last] = operands
            && fills
            && op.channels > 1
            && self.saturator.facts(self.classes[*last]).known.constant() == Some(0)
        {
            (*operands, op.channels) = (rest, op.channels >> 1);
        }
    }

    /// Completes an effect that has its descriptors.
    pub(super) fn with_half_texels(
        &mut self,
        mut effect: Effect,
        op: ImageOp,
        operands: &[Value],
        results: &[Value],
        source: Source,
    ) -> Effect {
        let (address, data) = operands.split_at(op.address_words());
        effect.width = Width::B16;
        effect.operands.extend(address.iter().map(|&word| (self.classes[word], Form::Vector)));
        for pair in data.chunks(2) {
            let halves = [pair[0], pair[pair.len() - 1]].map(|float| self.texels.widened[&float]);
            let word = if pair.len() == 2 { self.halves(halves) } else { self.classes[halves[0]] };
            effect.operands.push((word, Form::Vector));
        }
        for pair in results.chunks(2) {
            effect.results.extend(self.define_pack([pair[0], pair[pair.len() - 1]], source));
            // A rule cancels this against the conversion that follows.
            for &result in pair {
                let half = self.classes[result];
                self.classes[result] = self.op(Op::convert(OpName::Fconvert, Width::B32, Width::B16), &[half]);
            }
        }
        effect
    }
}
