//! Has regalloc2 fill a window of registers, which is as many as one of its classes can hold.
//!
//! It sees the code in its final order as one block, with an instruction wherever a span starts or ends. That block
//! carries the liveness of either graph, and the holes in a coalesced group, whose spans all define one virtual register.
//! Ion builds its ranges from that as it does from SSA form, which its interface does not promise: hence the exact
//! version in `Cargo.toml`.

use std::ops::Range;

use regalloc2::{
    Algorithm, Block, Ctx, Function, Inst, InstRange, MachineEnv, Operand, PReg, PRegSet, RegClass, RegallocOptions,
    VReg,
};

use super::coalesce::{GroupId, Groups};
use super::liveness::{Point, Span};
use super::table::Table;
use crate::{Error, Result};

/// The most registers in a window.
pub const WINDOW: u16 = PReg::MAX as u16;

/// The register in `window` that regalloc2 gives each of the `groups`, which are one register wide, if it finds one.
pub fn fill(
    window: Range<u16>,
    waiting: &[GroupId],
    groups: &Groups,
    table: &Table,
    context: &mut Ctx,
) -> Result<Vec<Option<u16>>> {
    let physical = |register: u16| PReg::new((register - window.start).into(), RegClass::Int);
    let mut events: Vec<(Point, Operand)> = Vec::new();
    let mut add = |span: Span, def, read| events.extend([(span.from, def), (span.to, read)]);
    for (number, &group) in waiting.iter().enumerate() {
        let vreg = VReg::new(number, RegClass::Int);
        groups.pieces(group).iter().for_each(|piece| add(piece.span, Operand::any_def(vreg), Operand::any_use(vreg)));
    }
    let mut vregs = waiting.len();
    for register in window.clone() {
        for span in table.busy(register) {
            let vreg = VReg::new(vregs, RegClass::Int);
            let preg = physical(register);
            add(span, Operand::reg_fixed_def(vreg, preg), Operand::reg_fixed_use(vreg, preg));
            vregs += 1;
        }
    }
    let trace = Trace::new(events, vregs);

    let none = PRegSet::empty();
    let machine = MachineEnv {
        preferred_regs_by_class: [window.clone().map(physical).collect(), none, none],
        non_preferred_regs_by_class: [none; 3],
        scratch_by_class: [None; 3],
        fixed_stack_slots: Vec::new(),
    };
    let options = RegallocOptions { verbose_log: false, validate_ssa: false, algorithm: Algorithm::Ion };
    let output = regalloc2::run_with_ctx(&trace, &machine, &options, context)
        .map_err(|error| Error::internal(format!("regalloc2 failed: {error}")))?;

    let mut chosen = vec![None; waiting.len()];
    for inst in trace.block_insns(trace.entry_block()).iter() {
        for (operand, allocation) in trace.inst_operands(inst).iter().zip(output.inst_allocs(inst)) {
            if let Some(choice) = chosen.get_mut(operand.vreg().vreg()) {
                *choice = allocation.as_reg().map(|preg| window.start + preg.hw_enc() as u16);
            }
        }
    }
    Ok(chosen)
}

struct Trace {
    operands: Vec<Operand>,
    /// Where the operands of each instruction start, and then their count. The last instruction has none, and returns.
    starts: Vec<usize>,
    vregs: usize,
}

impl Trace {
    fn new(mut events: Vec<(Point, Operand)>, vregs: usize) -> Self {
        events.sort_unstable_by_key(|&(point, _)| point);
        let mut starts = vec![0];
        for together in events.chunk_by(|a, b| a.0 == b.0) {
            starts.push(starts[starts.len() - 1] + together.len());
        }
        starts.push(events.len());
        Self { operands: events.into_iter().map(|(_, operand)| operand).collect(), starts, vregs }
    }
}

impl Function for Trace {
    fn num_insts(&self) -> usize {
        self.starts.len() - 1
    }

    fn num_blocks(&self) -> usize {
        1
    }

    fn entry_block(&self) -> Block {
        Block::new(0)
    }

    fn block_insns(&self, _: Block) -> InstRange {
        InstRange::new(Inst::new(0), Inst::new(self.num_insts()))
    }

    fn block_succs(&self, _: Block) -> &[Block] {
        &[]
    }

    fn block_preds(&self, _: Block) -> &[Block] {
        &[]
    }

    fn block_params(&self, _: Block) -> &[VReg] {
        &[]
    }

    fn is_ret(&self, inst: Inst) -> bool {
        inst.index() + 1 == self.num_insts()
    }

    fn is_branch(&self, _: Inst) -> bool {
        false
    }

    fn branch_blockparams(&self, _: Block, _: Inst, _: usize) -> &[VReg] {
        &[]
    }

    fn inst_operands(&self, inst: Inst) -> &[Operand] {
        &self.operands[self.starts[inst.index()]..self.starts[inst.index() + 1]]
    }

    fn inst_clobbers(&self, _: Inst) -> PRegSet {
        PRegSet::empty()
    }

    fn num_vregs(&self) -> usize {
        self.vregs
    }

    fn spillslot_size(&self, _: RegClass) -> usize {
        1
    }
}
