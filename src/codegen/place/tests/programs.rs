//! Random selected code. Conditional jumps out of nested statements can make any reducible graph.

use cranelift_entity::PrimaryMap;

use crate::base::graph::Block;
use crate::codegen::machine::*;
use crate::isa::Opcode;

/// What every block takes as parameters: a hash of the lane's path, and a boolean.
#[derive(Clone, Copy)]
struct State {
    hash: Reg,
    flag: Incoming,
}

struct Builder<'a> {
    choices: std::slice::Iter<'a, u8>,
    code: Selected,
    block: Block,
    state: State,
    /// The blocks to which a jump may lead, and the scalars in scope.
    labels: Vec<Block>,
    scalars: Vec<Reg>,
}

pub fn from_choices(choices: &[u8]) -> Selected {
    let mut code = Selected { blocks: PrimaryMap::new(), files: PrimaryMap::new(), frame: Frame::default() };
    let block = code.blocks.push(SelectedBlock::default());
    let id = code.files.push(File::Vgpr);
    code.frame.entry.local_ids[0] = Some(id);
    let state = State { hash: id, flag: Incoming::Constant(0) };
    let mut builder = Builder { choices: choices.iter(), code, block, state, labels: Vec::new(), scalars: Vec::new() };
    let seed = builder.constant();
    let scalar = builder.emit(Opcode::S_MOV_B32, File::Sgpr, [seed]);
    builder.scalars.push(scalar);
    while builder.choices.len() > 0 {
        builder.statements(5);
    }
    builder.store();
    builder.code
}

impl Builder<'_> {
    fn choose(&mut self, count: usize) -> usize {
        self.choices.next().map_or(0, |&choice| usize::from(choice) % count)
    }

    fn constant(&mut self) -> Operand {
        Operand::constant(self.choose(64) as u64)
    }

    fn emit(&mut self, opcode: Opcode, file: File, sources: impl IntoIterator<Item = Operand>) -> Reg {
        let result = self.code.files.push(file);
        let results = std::iter::once(result.into()).chain(opcode.info().results[1..].iter().map(|_| Operand::NULL));
        self.code.blocks[self.block].insts.push(Inst::new(opcode, results, sources));
        result
    }

    fn flag(&mut self) -> Reg {
        match self.state.flag {
            Incoming::Constant(bits) => self.emit(Opcode::S_MOV_B32, File::Mask, [Operand::constant(bits.into())]),
            other => other.reg().expect("the flag is defined"),
        }
    }

    fn store(&mut self) {
        let sources = [Operand::constant(7), self.state.hash.into(), self.flag().into()];
        let value = self.emit(Opcode::V_CNDMASK_B32, File::Vgpr, sources);
        for value in [value, self.state.hash] {
            let store = Inst::new(Opcode::DS_STORE_B32, [], [value.into(), value.into()]);
            self.code.blocks[self.block].insts.push(Inst { order: Order::Writes(1), ..store });
        }
    }

    fn new_block(&mut self) -> Block {
        let parameters = [File::Vgpr, File::Mask].map(|file| self.code.files.push(file)).to_vec();
        self.code.blocks.push(SelectedBlock { parameters, ..SelectedBlock::default() })
    }

    fn enter(&mut self, block: Block) {
        let parameters = &self.code.blocks[block].parameters;
        (self.block, self.state) = (block, State { hash: parameters[0], flag: Incoming::Reg(parameters[1]) });
    }

    fn edge(&self, to: Block, more: Option<Incoming>) -> Edge {
        Edge { to, arguments: [Incoming::Reg(self.state.hash), self.state.flag].into_iter().chain(more).collect() }
    }

    fn jump(&mut self, to: Block, more: Option<Incoming>) {
        self.code.blocks[self.block].exit = SelectedExit::Jump(self.edge(to, more));
    }

    fn scalar_test(&mut self) -> Reg {
        let index = self.choose(self.scalars.len());
        let bit = self.choose(3);
        self.emit(Opcode::S_BITCMP1_B32, File::Scc, [self.scalars[index].into(), Operand::constant(bit as u64)])
    }

    fn spread(&mut self, condition: Reg) -> Reg {
        let sources = [Operand::constant(u32::MAX.into()), Operand::constant(0), condition.into()];
        self.emit(Opcode::S_CSELECT_B32, File::Mask, sources)
    }

    fn lane_test(&mut self) -> Reg {
        const LOGIC: [Opcode; 5] =
            [Opcode::S_AND_B32, Opcode::S_OR_B32, Opcode::S_AND_NOT1_B32, Opcode::S_OR_NOT1_B32, Opcode::S_XOR_B32];
        match self.choose(8) {
            5 => self.flag(),
            6 => {
                let operand =
                    |this: &mut Self| if this.choose(4) == 0 { Operand::EXEC } else { this.lane_test().into() };
                let opcode = LOGIC[self.choose(LOGIC.len())];
                let sources = [operand(self), self.lane_test().into()];
                self.emit(opcode, File::Mask, sources)
            }
            7 => {
                let inner = self.lane_test();
                self.emit(Opcode::S_NOT_B32, File::Mask, [inner.into()])
            }
            _ => {
                let bits = self.emit(Opcode::V_AND_B32, File::Vgpr, [Operand::constant(63), self.state.hash.into()]);
                let sources = [self.constant(), bits.into()];
                self.emit(Opcode::V_CMP_LT_U32, File::Mask, sources)
            }
        }
    }

    /// Ends the block with a branch to two new ones, and says whether it is uniform.
    fn branch(&mut self) -> ([Block; 2], bool) {
        let kind = self.choose(6);
        let on = if kind < 3 { self.lane_test() } else { self.scalar_test() };
        let mut targets = [self.new_block(), self.new_block()];
        let edges = targets.map(|to| self.edge(to, None));
        self.code.blocks[self.block].exit = match kind {
            5 => SelectedExit::UniformBranch(self.spread(on), edges),
            _ => SelectedExit::Branch(on, edges),
        };
        targets.rotate_left(self.choose(2));
        (targets, kind >= 3)
    }

    fn statements(&mut self, depth: u32) {
        let scope = self.scalars.len();
        for _ in 0..self.choose(4) {
            match self.choose(if depth == 0 { 7 } else { 13 }) {
                0 | 1 => {
                    let index = self.choose(self.scalars.len());
                    let sources = [self.state.hash.into(), Operand::constant(5), self.scalars[index].into()];
                    self.state.hash = self.emit(Opcode::V_MAD_U32_U24, File::Vgpr, sources);
                }
                2 => {
                    let constants = [0, u32::MAX].map(Incoming::Constant);
                    self.state.flag =
                        constants.get(self.choose(4)).copied().unwrap_or_else(|| Incoming::Reg(self.lane_test()));
                }
                3 => self.store(),
                4 => {
                    let barrier = Inst { order: Order::Writes(1), ..Inst::new(Opcode::S_BARRIER, [], []) };
                    self.code.blocks[self.block].insts.push(barrier);
                }
                5 | 6 => self.leave(depth),
                7..=9 => self.choice(depth - 1),
                10 => {
                    let after = self.new_block();
                    let scope = self.scalars.len();
                    self.labels.push(after);
                    self.statements(depth - 1);
                    self.jump(after, None);
                    self.labels.pop();
                    self.scalars.truncate(scope);
                    self.enter(after);
                }
                _ => self.repeat(depth - 1),
            }
        }
        self.scalars.truncate(scope);
    }

    /// A conditional return, or jump to a label.
    fn leave(&mut self, depth: u32) {
        let ([away, onward], _) = self.branch();
        self.enter(away);
        // The counter of a loop that this may leave is out of reach.
        let scalars = self.scalars.split_off(1);
        let labels = std::mem::take(&mut self.labels);
        self.statements(depth.min(1).saturating_sub(1));
        if let Some(&label) = labels.get(self.choose(labels.len() + 1)) {
            self.jump(label, None);
        }
        self.scalars.extend(scalars);
        self.labels = labels;
        self.enter(onward);
    }

    fn choice(&mut self, depth: u32) {
        let ((arms, is_uniform), join) = (self.branch(), self.new_block());
        let scalar = is_uniform.then(|| self.code.files.push(File::Sgpr));
        self.code.blocks[join].parameters.extend(scalar);
        for arm in arms {
            self.enter(arm);
            self.statements(depth);
            let value = scalar.map(|_| Incoming::Constant(self.choose(64) as u32));
            self.jump(join, value);
        }
        self.enter(join);
        self.scalars.extend(scalar);
    }

    /// A loop of at most three iterations, with its test first or last.
    fn repeat(&mut self, depth: u32) {
        let [header, latch, exit, after] = [(); 4].map(|()| self.new_block());
        let counter = self.code.files.push(File::Sgpr);
        self.code.blocks[header].parameters.push(counter);
        self.jump(header, Some(Incoming::Constant(0)));
        self.enter(header);
        let next = self.emit(Opcode::S_ADD_U32, File::Sgpr, [counter.into(), Operand::constant(1)]);
        let test = |this: &mut Self, stay: Edge| {
            let mut on = this.emit(Opcode::S_CMP_LT_U32, File::Scc, [next.into(), Operand::constant(3)]);
            if this.choose(2) == 1 {
                let sources = [this.spread(on).into(), this.lane_test().into()];
                on = this.emit(Opcode::S_AND_B32, File::Mask, sources);
            }
            this.code.blocks[this.block].exit = SelectedExit::Branch(on, [stay, this.edge(exit, None)]);
        };
        let tests_first = self.choose(3) == 1;
        if tests_first {
            let body = self.new_block();
            test(self, self.edge(body, None));
            self.enter(body);
        }
        self.labels.extend([latch, after]);
        self.scalars.push(counter);
        self.statements(depth);
        self.scalars.pop();
        self.labels.truncate(self.labels.len() - 2);
        self.jump(latch, None);
        self.enter(latch);
        if tests_first {
            self.jump(header, Some(Incoming::Reg(next)));
        } else {
            test(self, self.edge(header, Some(Incoming::Reg(next))));
        }
        self.enter(exit);
        self.jump(after, None);
        self.enter(after);
    }
}
