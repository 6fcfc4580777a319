//! The scalar code that ends a block: arithmetic on lane masks, and the narrowing of exec.

use cranelift_entity::{PrimaryMap, SecondaryMap};

use crate::base::graph::Block;
use crate::codegen::machine::{File, Incoming, Inst, Operand, Reg};
use crate::isa::{self, Opcode};

const ALL_LANES: u32 = u32::MAX;

/// What is known of the registers, in the blocks that have been lowered.
pub(super) struct MaskInfo {
    /// Whether the target has comparisons that write exec alone.
    pub compares_into_exec: bool,
    pub files: PrimaryMap<Reg, File>,
    pub uses: SecondaryMap<Reg, u32>,
    /// The block outside whose lanes a mask has no bit set.
    pub bounds: SecondaryMap<Reg, Option<Block>>,
}

/// The lanes in which a mask has the given value.
#[derive(Clone, Copy)]
pub(super) struct Condition {
    pub mask: Reg,
    pub holds: bool,
}

/// Writes the end of one block. Instructions that it makes needless stay, as dead code.
pub(super) struct BlockEnd<'a> {
    pub info: &'a mut MaskInfo,
    /// The block that names the lanes of exec.
    lanes: Block,
    pub body: Vec<Inst>,
    pub tail: Vec<Inst>,
}

fn is_all_lanes(operand: &Operand) -> bool {
    matches!(*operand, Operand::Fixed(isa::Operand::Constant(bits)) if bits as u32 == ALL_LANES)
        || *operand == Operand::EXEC
}

impl<'a> BlockEnd<'a> {
    pub fn new(info: &'a mut MaskInfo, lanes: Block, body: Vec<Inst>) -> Self {
        let this = Self { info, lanes, body: Vec::new(), tail: Vec::new() };
        for inst in &body {
            let bounded = |index: usize| this.is_bounded(&inst.sources[index]);
            let is_bounded = match inst.opcode {
                Opcode::S_AND_B32 => bounded(0) || bounded(1),
                Opcode::S_OR_B32 | Opcode::S_XOR_B32 | Opcode::S_CSELECT_B32 => bounded(0) && bounded(1),
                Opcode::S_AND_NOT1_B32 | Opcode::S_MOV_B32 => bounded(0),
                _ => {
                    inst.opcode.is_vector_comparison()
                        && inst.defs().any(|result| this.info.files[result] == File::Mask)
                }
            };
            if let Some(result) = inst.defs().next().filter(|_| is_bounded) {
                this.info.bounds[result] = Some(lanes);
            }
        }
        Self { body, ..this }
    }

    /// Whether a mask has no bit set outside exec.
    fn is_bounded(&self, mask: &Operand) -> bool {
        match mask.regs() {
            [reg] => self.info.bounds[*reg] == Some(self.lanes),
            _ => *mask == Operand::EXEC || *mask == Operand::constant(0),
        }
    }

    /// The instruction of this block that computes a mask for one user alone.
    fn private_definition(&self, mask: Reg) -> Option<&Inst> {
        let defines = |inst: &&Inst| inst.defs().next() == Some(mask);
        (self.info.uses[mask] == 1).then(|| self.body.iter().rfind(defines)).flatten()
    }

    /// The comparison that gives a condition's lanes, if it can move to the end of the block and take the place of the
    /// mask's own.
    fn comparison(&self, condition: Condition) -> Option<Inst> {
        let inst = self.private_definition(condition.mask).filter(|inst| inst.opcode.is_vector_comparison())?;
        let reads_exec = inst.modifiers.dpp.is_some() || inst.sources.contains(&Operand::EXEC);
        let opcode = if condition.holds { Some(inst.opcode) } else { inst.opcode.inverse_comparison() };
        Some(Inst { opcode: opcode.filter(|_| !reads_exec)?, ..inst.clone() })
    }

    fn compute(&mut self, opcode: Opcode, a: impl Into<Operand>, b: impl Into<Operand>) -> Reg {
        let result = self.info.files.push(File::Mask);
        self.tail.push(Inst::new(opcode, [result.into(), Operand::NULL], [a.into(), b.into()]));
        result
    }

    /// The lanes of exec if a scalar condition holds, and otherwise none.
    pub fn spread(&mut self, condition: Reg) -> Reg {
        let mask = self.info.files.push(File::Mask);
        let sources = [Operand::EXEC, Operand::constant(0), condition.into()];
        self.body.push(Inst::new(Opcode::S_CSELECT_B32, [mask.into()], sources));
        self.info.bounds[mask] = Some(self.lanes);
        mask
    }

    /// Whether a mask is true in any active lane, in SCC.
    pub fn any(&mut self, mask: Reg) -> Reg {
        let result = self.info.files.push(File::Scc);
        self.tail.push(Inst::new(Opcode::S_AND_B32, [Operand::NULL, result.into()], [mask.into(), Operand::EXEC]));
        result
    }

    /// A mask of exactly the active lanes in which a condition holds.
    pub fn exactly(&mut self, condition: Condition) -> Reg {
        if condition.holds && self.is_bounded(&condition.mask.into()) {
            return condition.mask;
        }
        let mask = if let Some(inst) = self.comparison(condition) {
            let mask = self.info.files.push(File::Mask);
            self.body.push(Inst { results: smallvec::smallvec![mask.into()], ..inst });
            mask
        } else {
            let opcode = if condition.holds { Opcode::S_AND_B32 } else { Opcode::S_AND_NOT1_B32 };
            self.compute(opcode, Operand::EXEC, condition.mask)
        };
        self.info.bounds[mask] = Some(self.lanes);
        mask
    }

    pub fn union(&mut self, a: Reg, b: impl Into<Operand>) -> Reg {
        self.compute(Opcode::S_OR_B32, a, b)
    }

    /// The mask that is `new` in the active lanes, and `old` in the others.
    pub fn merge(&mut self, old: Incoming, new: Incoming) -> Incoming {
        use Incoming::{Constant, Reg, Undefined};
        let merged = match (old, new) {
            _ if old == new => return old,
            (_, Undefined) => return old,
            (Undefined, _) => return new,
            (Constant(0), Reg(new)) => self.bounded(new),
            (Constant(_), Reg(new)) => self.compute(Opcode::S_OR_NOT1_B32, new, Operand::EXEC),
            (Constant(_), Constant(0)) => self.compute(Opcode::S_XNOR_B32, Operand::EXEC, Operand::constant(0)),
            (Constant(old), Constant(_)) => {
                self.compute(Opcode::S_OR_B32, Operand::EXEC, Operand::constant(old.into()))
            }
            (Reg(old), Constant(0)) => self.compute(Opcode::S_AND_NOT1_B32, old, Operand::EXEC),
            (Reg(old), Constant(_)) => self.union(old, Operand::EXEC),
            (Reg(old), Reg(new)) => {
                let kept = self.compute(Opcode::S_AND_NOT1_B32, old, Operand::EXEC);
                let added = self.bounded(new);
                self.union(kept, added)
            }
        };
        Reg(merged)
    }

    fn bounded(&mut self, mask: Reg) -> Reg {
        if self.is_bounded(&mask.into()) { mask } else { self.compute(Opcode::S_AND_B32, mask, Operand::EXEC) }
    }

    /// The conditions that hold together just where this one does, if its mask is computed from them for no other use.
    fn conjuncts(&self, condition: Condition) -> Option<Vec<Condition>> {
        let inst = self.private_definition(condition.mask)?;
        let signs: &[bool] = match (inst.opcode, condition.holds) {
            (Opcode::S_NOT_B32, holds) => &[!holds],
            (Opcode::S_XOR_B32, holds) if inst.sources.iter().any(is_all_lanes) => &[!holds, !holds],
            (Opcode::S_AND_NOT1_B32, false) if is_all_lanes(&inst.sources[0]) => &[true, true],
            (Opcode::S_AND_B32, true) | (Opcode::S_NAND_B32, false) => &[true, true],
            (Opcode::S_OR_B32, false) | (Opcode::S_NOR_B32, true) => &[false, false],
            (Opcode::S_AND_NOT1_B32, true) => &[true, false],
            (Opcode::S_OR_NOT1_B32, false) => &[false, true],
            _ => return None,
        };
        let mut parts = Vec::new();
        for (source, &holds) in inst.sources.iter().zip(signs) {
            match source.regs() {
                &[mask] => parts.push(Condition { mask, holds }),
                _ if is_all_lanes(source) && (holds || inst.opcode == Opcode::S_XOR_B32) => {}
                _ => return None,
            }
        }
        Some(parts).filter(|parts| !parts.is_empty())
    }

    /// Turns off the lanes in which a condition fails, and leaves the old exec in `save`.
    pub fn narrow(&mut self, condition: Condition, mut save: Option<Reg>) {
        /// Bounds the searches of the body.
        const MOST_PARTS: usize = 16;
        let mut open = vec![condition];
        let mut comparisons = Vec::new();
        let mut steps = 0;
        while let Some(part) = open.pop() {
            steps += 1;
            if let Some(parts) = self.conjuncts(part).filter(|_| steps < MOST_PARTS) {
                open.extend(parts.into_iter().rev());
            } else if let Some(comparison) = self.comparison(part).filter(|_| self.info.compares_into_exec) {
                comparisons.push(comparison);
            } else if let Some(save) = save.take() {
                let opcode = if part.holds { Opcode::S_AND_SAVEEXEC_B32 } else { Opcode::S_AND_NOT0_SAVEEXEC_B32 };
                self.tail.push(Inst::new(opcode, [save.into(), Operand::NULL], [part.mask.into()]));
            } else {
                let opcode = if part.holds { Opcode::S_AND_B32 } else { Opcode::S_AND_NOT1_B32 };
                self.tail.push(Inst::new(opcode, [Operand::EXEC, Operand::NULL], [Operand::EXEC, part.mask.into()]));
            }
        }
        self.tail.extend(save.map(copy_of_exec));
        for inst in comparisons {
            let opcode = inst.opcode.writing_exec().expect("each comparison has a form that writes exec");
            self.tail.push(Inst { opcode, results: smallvec::smallvec![], ..inst });
        }
    }
}

pub(super) fn copy_of_exec(save: Reg) -> Inst {
    Inst::new(Opcode::S_MOV_B32, [save.into()], [Operand::EXEC])
}
