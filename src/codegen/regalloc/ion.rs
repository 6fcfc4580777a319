//! Has regalloc2's Ion allocator choose registers for live intervals.
//!
//! Its input is straight-line code in SSA form. Each interval is a virtual register, with a definition where it starts
//! and a use where it ends. Wherever a register is already taken, a virtual register is fixed to it.

use std::ops::Range;

use regalloc2::OperandConstraint::{Any, FixedReg};
use regalloc2::checker::Checker;
use regalloc2::{
    Algorithm, Block, Function, Inst, InstRange, MachineEnv, Operand, OperandConstraint, OperandKind, OperandPos, PReg,
    PRegSet, RegClass, RegallocOptions, VReg,
};

use super::{Bundle, Context, LiveRange, Point, RegisterMatrix};

/// regalloc2 takes 2^20 instructions, and a range makes up to two.
const MOST_RANGES: usize = 1 << 19;

/// Offers the first `registers` to bundles of one width, and leaves in `waiting` those that get none.
///
/// regalloc2 has no tuples, so each of its registers stands for a *unit*: as many of ours as a bundle is wide. Its
/// classes are small, so it fills a window of units at a time.
pub fn fill(waiting: &mut Vec<&mut Bundle>, registers: u16, matrix: &mut RegisterMatrix, context: &mut Context) {
    let width = waiting[0].width;
    let units: Vec<u16> = (0..registers).step_by(width.into()).collect();
    for window in units.chunks(PReg::MAX) {
        let mut ranges: Vec<_> = waiting.iter().map(|bundle| (bundle.hull(), Any)).collect();
        // For each point, the earliest end of an interval that starts there or later.
        let mut ends = vec![Point::MAX; matrix.points as usize + 1];
        ranges.iter().for_each(|(range, _)| ends[range.from as usize] = ends[range.from as usize].min(range.to));
        (1..ends.len()).rev().for_each(|point| ends[point - 1] = ends[point - 1].min(ends[point]));
        for (&first, preg) in window.iter().zip((0..).map(physical)) {
            let mut busy = matrix.busy(first..first + width);
            // A gap that no interval fits in only costs time.
            busy.dedup_by(|next, kept| (ends[kept.to as usize] > next.from).then(|| kept.to = next.to).is_some());
            ranges.extend(busy.into_iter().map(|range| (range, FixedReg(preg))));
        }
        if waiting.is_empty() || ranges.len() >= MOST_RANGES {
            return;
        }
        let mut chosen = Trace::new(&ranges).allocate(window.len(), context).into_iter();
        waiting.retain_mut(|bundle| {
            // The contract lets regalloc2 move an interval after its definition, which a bundle cannot follow.
            let first = chosen.next().flatten().map(|preg| window[preg.hw_enc()]);
            let first = first.filter(|&first| matrix.is_free(first, bundle));
            bundle.is_by_regalloc2 = first.inspect(|&first| matrix.assign(first, bundle)).is_some();
            !bundle.is_by_regalloc2
        });
    }
}

fn physical(index: usize) -> PReg {
    PReg::new(index, RegClass::Int)
}

/// One block, with an instruction at each point where a range starts or ends.
struct Trace {
    operands: Vec<Operand>,
    /// Where the operands of each instruction start, and then their count. The last instruction has none, and returns.
    starts: Vec<usize>,
    vregs: usize,
}

impl Trace {
    fn new(ranges: &[(LiveRange, OperandConstraint)]) -> Self {
        let mut events: Vec<(Point, Operand)> = Vec::with_capacity(2 * ranges.len());
        for (number, &(range, constraint)) in ranges.iter().enumerate() {
            let vreg = VReg::new(number, RegClass::Int);
            events.push((range.from, Operand::new(vreg, constraint, OperandKind::Def, OperandPos::Late)));
            events.push((range.to, Operand::new(vreg, constraint, OperandKind::Use, OperandPos::Early)));
        }
        events.sort_unstable_by_key(|&(point, _)| point);
        let mut starts = vec![0];
        for together in events.chunk_by(|a, b| a.0 == b.0) {
            starts.push(starts[starts.len() - 1] + together.len());
        }
        starts.push(events.len());
        Self { operands: events.into_iter().map(|(_, operand)| operand).collect(), starts, vregs: ranges.len() }
    }

    /// The register in which each range is defined, unless it goes to the stack.
    fn allocate(&self, units: usize, context: &mut Context) -> Vec<Option<PReg>> {
        // Ion spreads values over the registers that it prefers. Long intervals then still find the others free.
        let preferred = units.div_ceil(2);
        let class = |units: Range<usize>| [units.map(physical).collect(), PRegSet::empty(), PRegSet::empty()];
        let machine = MachineEnv {
            preferred_regs_by_class: class(0..preferred),
            non_preferred_regs_by_class: class(preferred..units),
            scratch_by_class: [None; 3],
            fixed_stack_slots: Vec::new(),
        };
        let options = RegallocOptions { verbose_log: false, validate_ssa: context.validate, algorithm: Algorithm::Ion };
        let output =
            regalloc2::run_with_ctx(self, &machine, &options, &mut context.regalloc2).expect("the input is valid");
        if context.validate {
            let mut checker = Checker::new(self, &machine);
            checker.prepare(output);
            checker.run().expect("regalloc2's result passes its own checker");
        }
        let mut chosen = vec![None; self.vregs];
        let allocations = self.block_insns(self.entry_block()).iter().flat_map(|inst| output.inst_allocs(inst));
        let defs = self.operands.iter().zip(allocations).filter(|(operand, _)| operand.kind() == OperandKind::Def);
        defs.for_each(|(def, allocation)| chosen[def.vreg().vreg()] = allocation.as_reg());
        chosen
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
