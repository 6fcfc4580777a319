//! Gives an instruction over virtual registers stand-ins for them, so that what `isa` knows applies before allocation.

use cranelift_entity::PrimaryMap;

use super::validate::{Verdict, require};
use super::*;
use crate::isa::{self, Data, Kind, Special, Target};

impl Inst {
    /// The instruction as the luckiest allocation would leave it: masks lie in VCC, and operands apart unless they are
    /// equal or tied.
    pub fn with_stand_ins(&self, files: &PrimaryMap<Reg, File>, target: &Target) -> isa::Inst {
        let opcode = if target.has(self.opcode) { self.opcode } else { target.on_masks(self.opcode) };
        let info = opcode.info();
        let mut next = 0;
        let mut stand_in = |operand: &Operand, kind: &Kind, is_unwanted: bool| {
            let (file, dwords) = match *operand {
                _ if is_unwanted => (if kind.data == Data::Scc { File::Scc } else { File::Sgpr }, kind.dwords),
                Operand::Fixed(isa::Operand::Constant(bits)) if opcode != self.opcode => {
                    return isa::Operand::Constant(bits as i32 as u64);
                }
                Operand::Fixed(fixed) => return fixed,
                Operand::Regs(ref regs) => (files[regs[0]], regs.len() as u8),
            };
            // One register stands for two in a mask of 64 lanes that is not yet widened, and in a splat.
            let is_wide = kind.data == Data::PackedF32 || kind.data == Data::U64 && file.is_scalar();
            let count = if is_wide { dwords.max(2) } else { dwords };
            let first = next;
            next += u16::from(count).next_multiple_of(4);
            match file {
                File::Scc => isa::Operand::Special(Special::Scc),
                File::Sgpr | File::Mask if kind.data == Data::Mask => isa::Operand::Special(Special::Vcc),
                File::Sgpr | File::Mask => isa::Operand::Sgpr { first, count },
                File::Vgpr | File::WholeWave => isa::Operand::Vgpr { first, count },
                File::Agpr => isa::Operand::Agpr { first, count },
            }
        };
        // One register is one turn on the bus, however each source reads it.
        let size = |kind: &Kind| (kind.dwords, kind.data == Data::Mask, kind.data == Data::PackedF32);
        let mut inst = isa::Inst { modifiers: self.modifiers, ..isa::Inst::new(opcode, [], []) };
        for (index, (source, kind)) in self.sources.iter().zip(&info.sources).enumerate() {
            let same = (0..index).find(|&it| self.sources[it] == *source && size(&info.sources[it]) == size(kind));
            inst.sources.push(same.map_or_else(|| stand_in(source, kind, false), |other| inst.sources[other]));
        }
        for (result, kind) in self.results.iter().zip(&info.results) {
            inst.results.push(stand_in(result, kind, *result == Operand::NULL && !info.unit.is_memory()));
        }
        if let (Some(tied), Some(result)) =
            (info.tied.and_then(|tied| inst.sources.get(tied)), inst.results.first_mut())
        {
            *result = tied.with_count(result.registers().len() as u8);
        }
        inst
    }

    /// Checks that some allocation makes it legal.
    pub(super) fn check(&self, files: &PrimaryMap<Reg, File>, target: &Target) -> Verdict {
        require!(self.defs().chain(self.uses()).all(|reg| files.is_valid(reg)), "a register has no file");
        if self.is_variadic() {
            let mut operands = self.results.iter().chain(&self.sources);
            require!(
                self.is_indexed() || operands.all(|operand| operand.regs().len() <= 1),
                "an operand has more than one dword"
            );
            return Ok(());
        }
        let info = self.info();
        let fits = self.results.len() <= info.results.len() && self.sources.len() <= info.sources.len();
        require!(fits, "it has too many operands");
        for (operand, kind) in self.results.iter().zip(&info.results).chain(self.sources.iter().zip(&info.sources)) {
            let banks = || operand.regs().iter().map(|&reg| (files[reg].is_scalar(), files[reg].is_vector()));
            require!(banks().min() == banks().max(), "an operand lies in two files");
            let is_scc = |&reg: &Reg| files[reg] == File::Scc;
            require!(kind.data == Data::Scc || !operand.regs().iter().any(is_scc), "it takes SCC as data");
        }
        if let Some(old) = self.merges_into {
            let result = self.defs().next().map(|result| files[result]);
            require!(files[old].is_vector() && result.is_some_and(File::is_vector), "only a VGPR can be merged into");
        }
        isa::check(&self.with_stand_ins(files, target), target).map_err(|why| why.to_string())
    }
}
