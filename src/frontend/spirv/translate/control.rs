//! Functions, blocks and branches.

use spirv::LoopControl;

use super::super::reconvergence::LoopConstruct;
use super::*;
use crate::frontend::lower::control::switch;
use crate::frontend::lower::named;
use crate::frontend::lower::worklist::Worklist;
use crate::ir::{Edge, Terminator, Unroll};

/// The function that is being translated.
struct Body<'a> {
    labels: Vec<Label<'a>>,
    /// Each argument of a phi comes with that phi's type.
    work: Worklist<Id, (Id, &'a Type<'a>)>,
    /// The header of each structured loop, and its merge block.
    loops: Vec<(Block, Id)>,
    current: Id,
    returns: &'a Type<'a>,
}

struct Label<'a> {
    id: Id,
    code: &'a [Instruction<'a>],
    /// How many phis it has, once an edge has reached it.
    phis: usize,
}

impl<'a> Translator<'_, 'a> {
    /// Gives the function's structured loops.
    pub fn function(&mut self, id: Id, is_entry: bool) -> Result<Vec<LoopConstruct>> {
        let Definition::Function(code) = self.declarations.definition(id)? else { refuse!("%{id} is not a function") };
        let returns = self.declarations.ty({ code[0].operands }.word()?)?;
        self.b.function.returns = returns.leaves()?.iter().map(|leaf| leaf.width).collect();
        let Some(start) = code.iter().position(|instruction| instruction.op == Op::Label) else {
            refuse!("it has no body")
        };
        let (head, body) = code.split_at(start);
        self.start_body();
        self.parameters(head, body, is_entry)?;
        self.find_tables(body)?;
        self.ids.never = super::super::loop_bounds::spent_counters(body, self.declarations);

        let mut labels = Vec::new();
        for code in body.chunk_by(|_, next| next.op != Op::Label) {
            labels.push(Label { id: { code[0].operands }.word().within(code[0])?, code: &code[1..], phis: 0 });
        }
        let work = Worklist::new(labels.iter().map(|label| label.id));
        let mut blocks = Body { labels, work, loops: Vec::new(), current: 0, returns };
        let first = blocks.labels[0].id;
        self.jump(&mut blocks, first)?;
        while let Some((number, block)) = blocks.work.pop() {
            self.block(&mut blocks, number, block)?;
        }
        let block_of = |label: Id| blocks.work.blocks[*blocks.work.positions.get(&label)?];
        Ok(blocks.loops.iter().map(|&(header, merge)| LoopConstruct { header, merge: block_of(merge) }).collect())
    }

    fn block(&mut self, blocks: &mut Body<'a>, number: usize, block: Block) -> Result<()> {
        let Label { id, code, .. } = blocks.labels[number];
        self.b.block = block;
        self.b.line = Line::default();
        blocks.current = id;
        for &instruction in code {
            let ended =
                self.control(blocks, block, instruction).and_then(|ended| fits(!self.ill_typed).map(|()| ended));
            if ended.within(instruction).map_err(|error| self.at_source_line(error))? {
                return Ok(());
            }
        }
        refuse!("the block %{id} does not end in a branch or a return")
    }

    /// Gives whether the instruction ends its block, which starts at `head`.
    fn control(&mut self, blocks: &mut Body<'a>, head: Block, instruction: Instruction<'a>) -> Result<bool> {
        let Instruction { op, mut operands, .. } = instruction;
        match op {
            Op::Branch => self.jump(blocks, operands.word()?)?,
            Op::BranchConditional => {
                let [condition, if_true, if_false] = operands.words()?;
                let condition = self.get_as(condition, &Type::BOOL)?[0];
                let edges = [self.edge(blocks, if_true)?, self.edge(blocks, if_false)?];
                self.b.terminate(Terminator::Branch(condition, edges));
            }
            Op::Switch => self.switch(blocks, operands)?,
            Op::Return if blocks.returns.scalars > 0 => refuse!("the function must return a value"),
            Op::Return => self.b.terminate(Terminator::Return(&[])),
            Op::ReturnValue => {
                let values = self.get_as(operands.word()?, blocks.returns)?;
                self.lowering.b.terminate(Terminator::Return(values));
            }
            Op::Kill | Op::TerminateInvocation => {
                self.stage_op(ir::StageOp::Kill, &[]);
                self.b.terminate(Terminator::Unreachable);
            }
            Op::Unreachable => self.b.terminate(Terminator::Unreachable),
            Op::LoopMerge | Op::LoopControlINTEL => {
                let controls = operands.0.get(if op == Op::LoopMerge { 2.. } else { 0.. });
                let (control, counts) = controls.and_then(<[_]>::split_first).ok_or_else(misfit)?;
                // In OpenCL the instruction only carries a hint, and the flow need not be structured.
                if op == Op::LoopMerge && self.api() == ir::Api::Vulkan {
                    blocks.loops.push((head, operands.word()?));
                }
                self.b.function.blocks[head].unroll = match LoopControl::from_bits_retain(*control) {
                    control if control.contains(LoopControl::DONT_UNROLL) => Unroll::Never,
                    control if control.contains(LoopControl::PARTIAL_COUNT) => {
                        // Each of these has a count, in the order of their bits.
                        let earlier = LoopControl::PARTIAL_COUNT.bits() - LoopControl::DEPENDENCY_LENGTH.bits();
                        Unroll::Times(*counts.get((control.bits() & earlier).count_ones() as usize).ok_or_else(misfit)?)
                    }
                    control if control.contains(LoopControl::UNROLL) => Unroll::Always,
                    _ => Unroll::Free,
                };
                return Ok(false);
            }
            Op::Phi | Op::SelectionMerge => return Ok(false),
            _ => return self.instruction(op, operands).map(|()| false),
        }
        Ok(true)
    }

    fn jump(&mut self, blocks: &mut Body<'a>, to: Id) -> Result<()> {
        let edge = self.edge(blocks, to)?;
        self.b.terminate(Terminator::Jump(edge));
        Ok(())
    }

    fn edge(&mut self, blocks: &mut Body<'a>, to: Id) -> Result<Edge<'a>> {
        let Some(&number) = blocks.work.positions.get(&to) else { refuse!("%{to} is not a block of this function") };
        let block = blocks.work.blocks[number].map_or_else(|| self.reach(blocks, number), Ok)?;
        let incoming = blocks.work.incoming(number, blocks.current);
        if incoming.len() != blocks.labels[number].phis {
            refuse!("a phi of the block %{to} has no value for this edge");
        }
        let mut arguments = Parts::new();
        for &(id, ty) in incoming {
            arguments.extend_from_slice(self.get_as(id, ty)?);
        }
        Ok(self.b.edge(block, &arguments))
    }

    /// Makes the IR block, with the phis as its parameters.
    fn reach(&mut self, blocks: &mut Body<'a>, number: usize) -> Result<Block> {
        let (block, _) = self.b.new_block(&[]);
        let label = &mut blocks.labels[number];
        for &(mut phi) in label.code.iter().filter(|instruction| instruction.op == Op::Phi) {
            let [ty, id] = phi.operands.words()?;
            let ty = self.declarations.ty(ty)?;
            self.declarations.decorations.check(id)?;
            self.add_parameters(block, id, ty)?;
            for &[value, from] in phi.operands.0.as_chunks().0 {
                blocks.work.add_incoming(number, label.phis, from, (value, ty));
            }
            label.phis += 1;
        }
        blocks.work.reach(number, block);
        Ok(block)
    }

    pub(super) fn add_parameters(&mut self, block: Block, id: Id, ty: &'a Type<'a>) -> Result<()> {
        let parts = self.lowering.add_parameters(block, ty.leaves()?.iter().map(|leaf| leaf.width));
        self.define(id, self.object(ty, &parts))
    }

    fn switch(&mut self, blocks: &mut Body<'a>, mut operands: Operands) -> Result<()> {
        let [selector, default] = operands.words()?;
        let selector = self.get(selector)?.scalar()?;
        let width = self.b.width(selector);
        let mut cases = Vec::new();
        while !operands.0.is_empty() {
            let value = operands.number(width.bits())? & width.mask();
            let target = operands.word()?;
            cases.push((value, target));
        }
        switch(self, selector, cases, default, |t, target| t.edge(blocks, target))
    }

    pub(super) fn call(&mut self, ty: &'a Type<'a>, mut operands: Operands) -> Result<Object<'a>> {
        let callee = operands.word()?;
        let Definition::Function(code) = self.declarations.definition(callee)? else {
            refuse!("%{callee} is not a function")
        };
        let Some(start) = code.iter().position(|instruction| instruction.op == Op::Label) else {
            let name = self.declarations.name(callee);
            let arguments = self.get_all(operands.0)?;
            let parts =
                if named::is_printf(name) { self.print(&arguments) } else { self.call_by_name(name, ty, &arguments) };
            return Ok(self.object(ty, &parts.within(format_args!("call of {name}"))?));
        };
        let mut arguments = Parts::new();
        for parameter in code[..start].iter().filter(|instruction| instruction.op == Op::FunctionParameter) {
            let ty = self.declarations.ty({ parameter.operands }.word()?)?;
            arguments.extend_from_slice(self.get_as(operands.word()?, ty)?);
        }
        let returns = self.declarations.ty({ code[0].operands }.word()?)?;
        let widths: SmallVec<[Width; 4]> = returns.leaves()?.iter().map(|leaf| leaf.width).collect();
        let callee = self.reached.calls.callee(callee);
        Ok(Object { ty, parts: self.b.inst(Kind::Call(callee), &arguments, &widths) })
    }
}
