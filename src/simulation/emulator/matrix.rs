//! The matrix instructions. They run in every lane, whatever exec holds.

use super::Fault;
use super::wave::{Wave, vgpr};
use crate::isa::{Arithmetic, Inst, Operand, Product, Role};

impl Wave {
    pub fn multiply(&mut self, inst: &Inst, product: &Product) -> Result<(), Fault> {
        let sum = product.fragment(Role::Sum);
        let how = Arithmetic {
            unsigned: [0, 1].map(|bit| product.chooses_signs() && inst.modifiers.neg >> bit & 1 == 0),
            saturate: inst.modifiers.clamp,
            flush: self.mode.flushes_sources(32),
        };
        let splat = match inst.sources[Role::Sum as usize] {
            Operand::Constant(bits) => sum.pack(vec![bits; sum.length() as usize]),
            _ => Vec::new(),
        };
        let read = |role: Role, dword: usize, lane: usize| match inst.sources[role as usize] {
            Operand::Constant(_) => splat[dword],
            source => self.vgprs[vgpr(source) + dword][lane],
        };
        let lanes = product.multiply(how, read).map_err(|error| Fault::new(error.to_string()))?;
        for (lane, words) in lanes.into_iter().enumerate() {
            for (row, word) in self.vgprs[vgpr(inst.results[0])..].iter_mut().zip(words) {
                row[lane] = row[lane] & sum.padding() | word;
            }
        }
        Ok(())
    }
}
