//! Writes out the extracted candidates as machine instructions over virtual registers.

use cranelift_entity::{PrimaryMap, SecondaryMap};
use smallvec::SmallVec;

use super::candidates::{Candidates, Form, Instruction, Modifiers, Recipe, is_one_move, mover};
use super::operands::constant_bits;
use super::packed::inline_with_modifier;
use super::parts::write_part;
use super::sinking::Sinking;
use super::skeleton::{self, Demand, Skeleton, Source};
use crate::Result;
use crate::base::graph::Block;
use crate::codegen::extract::{Choices, Item};
use crate::codegen::machine::{
    Edge, File, Incoming, Inst, Operand, Origin, Reg, Selected, SelectedBlock, SelectedExit,
};
use crate::ir::Width;
use crate::isa::{Data, Features, Kind, Opcode, Part, Target, Unit};
use crate::optimiser::Prepared;
use crate::optimiser::egraph::{Leaf, Position};
use crate::rules::Pseudo;

/// An item once it is computed.
#[derive(Clone)]
pub(super) struct Value {
    /// Its registers: for an address, those in VGPRs.
    pub first: Operand,
    /// An instruction's second result, or an address's registers in SGPRs. A scalar load's offset counts as `first`.
    pub second: Operand,
    /// On a branch's condition, `NEG` swaps the edges.
    pub modifiers: Modifiers,
    /// What SDWA reads of it, and whether it extends that by its sign.
    pub part: Option<(Part, bool)>,
    pub offset: i32,
}

impl From<Operand> for Value {
    fn from(first: Operand) -> Self {
        Self { first, second: Operand::NULL, modifiers: Modifiers::empty(), part: None, offset: 0 }
    }
}

pub(super) struct Lowering<'l> {
    pub prepared: &'l Prepared<'l>,
    pub skeleton: &'l Skeleton,
    pub target: &'l Target,
    pub candidates: &'l Candidates<'l>,
    pub sinking: &'l Sinking<'l>,
    pub files: PrimaryMap<Reg, File>,
    pub leaves: PrimaryMap<Leaf, Reg>,
    /// An item has a copy for each of its blocks. They lie side by side, from its `first_copy` on.
    copies: Vec<Option<Value>>,
    first_copy: SecondaryMap<Item, u32>,
    block: Block,
    pub insts: Vec<Inst>,
    pub origin: Origin,
    pub quads: super::stages::Quads,
}

pub fn lower(prepared: &Prepared, candidates: &Candidates, choices: &Choices) -> Result<Selected> {
    candidates.check(choices)?;
    let skeleton = candidates.skeleton;
    let timeline = &candidates.saturator.timeline;
    let sinking = Sinking::new(candidates, choices);
    let mut files = PrimaryMap::new();
    let leaves = skeleton.leaves.values().map(|leaf| files.push(leaf.file)).collect();
    let mut first_copy = SecondaryMap::with_capacity(candidates.items.len());
    let mut copies = 0;
    for &item in &sinking.order {
        first_copy[item] = copies as u32;
        copies += sinking.blocks[item].len();
    }
    let mut this = Lowering {
        prepared,
        skeleton,
        target: candidates.target,
        candidates,
        sinking: &sinking,
        files,
        leaves,
        copies: vec![None; copies],
        first_copy,
        block: Block::ENTRY,
        insts: Vec::new(),
        origin: Origin::default(),
        quads: Default::default(),
    };
    // Instructions keep the source's order. The rest come when they are first needed, or else at the block's end.
    let mut agenda: SecondaryMap<Block, Vec<(Option<Position>, Item)>> = SecondaryMap::new();
    for &item in &sinking.order {
        let birth = candidates.facts(candidates.items[item].0).birth;
        let is_instruction = matches!(candidates.recipes[sinking.pick(item)], Recipe::Instruction(_));
        for &block in &sinking.blocks[item] {
            let in_order = is_instruction && timeline.block(birth) == block && candidates.items[item].1 != Form::Scc;
            agenda[block].push((in_order.then_some(birth), item));
        }
    }
    let given = sinking.used.iter().filter_map(|leaf| match skeleton.leaves[leaf].source {
        Source::Given(given) => Some((given, this.leaves[leaf])),
        _ => None,
    });
    let frame = this.enter(given.collect())?;
    let mut blocks = PrimaryMap::new();
    for block in skeleton.blocks.keys() {
        blocks.push(this.block(block, std::mem::take(&mut agenda[block]))?);
    }
    super::entry::read_trap_registers_in_place(&mut blocks);
    Ok(Selected { blocks, files: this.files, frame })
}

impl Lowering<'_> {
    pub fn push(&mut self, inst: Inst) {
        self.insts.push(Inst { origin: self.origin, ..inst });
    }

    fn block(&mut self, block: Block, mut agenda: Vec<(Option<Position>, Item)>) -> Result<SelectedBlock> {
        let data = &self.skeleton.blocks[block];
        let sinking = self.sinking;
        self.block = block;
        self.quads.moves.clear();
        agenda.sort_by_key(|&(birth, _)| (birth.is_none(), birth));
        let mut agenda = agenda.into_iter().peekable();
        for effect in data.effects.iter().filter(|effect| sinking.runs(effect)) {
            while let Some((_, item)) = agenda.next_if(|(birth, _)| birth.is_some_and(|birth| birth < effect.position))
            {
                self.compute(item);
            }
            let operands: SmallVec<[Value; 3]> = effect.operands.iter().map(|&demand| self.demand(demand)).collect();
            let item =
                effect.operands.first().filter(|(_, form)| *form == Form::Address).map(|&it| self.candidates.root(it));
            self.origin = Origin {
                line: self.candidates.saturator.timeline.line(effect.position),
                rule: None,
                item: item.into(),
            };
            self.effect(effect, &operands)?;
        }
        agenda.for_each(|(_, item)| self.compute(item));
        let mut edges: SmallVec<[Edge; 2]> = data.edges.iter().map(|edge| self.edge(edge)).collect();
        let exit = match data.condition {
            None => edges.pop().map_or(SelectedExit::Return, SelectedExit::Jump),
            Some(demand) => {
                let value = self.demand(demand);
                if value.modifiers.contains(Modifiers::NEG) {
                    edges.reverse();
                }
                let condition = value.first.regs()[0];
                let edges = edges.into_inner().expect("a branch has two edges");
                if self.files[condition] != File::Scc && self.candidates.facts(demand.0).uniform {
                    SelectedExit::UniformBranch(condition, edges)
                } else {
                    SelectedExit::Branch(condition, edges)
                }
            }
        };
        let parameters = data.parameters.iter().filter(|&&leaf| sinking.used.contains(leaf));
        let parameters = parameters.map(|&leaf| self.leaves[leaf]).collect();
        let insts = super::lds_pairs::pair_accesses(self.insts.drain(..).collect(), &mut self.files);
        let is_convergent = self.prepared.function.blocks[block].insts.iter().any(|inst| inst.kind.is_convergent());
        Ok(SelectedBlock { parameters, insts, exit, is_convergent })
    }

    fn edge(&mut self, edge: &skeleton::Edge) -> Edge {
        let candidates = self.candidates;
        let used = &self.sinking.used;
        let pairs = edge.arguments.iter().zip(&self.skeleton.blocks[edge.to].parameters);
        let arguments = pairs.filter(|(_, parameter)| used.contains(**parameter)).map(|(&argument, _)| {
            let Some(demand @ (class, _)) = argument else { return Incoming::Undefined };
            match candidates.constant(class) {
                Some(bits) => Incoming::Constant(word(bits, candidates.facts(class).known.width) as u32),
                None => Incoming::Reg(self.demand(demand).first.regs()[0]),
            }
        });
        Edge { to: edge.to, arguments: arguments.collect() }
    }

    /// The copy of an item that the present block uses.
    fn copy(&self, item: Item) -> usize {
        let blocks = &self.sinking.blocks[item];
        let covering = || blocks.iter().rposition(|&block| self.sinking.covers(item, block, self.block));
        let index = blocks.binary_search(&self.block).ok().or_else(covering).expect("each use of an item is covered");
        self.first_copy[item] as usize + index
    }

    fn demand(&mut self, demand: Demand) -> Value {
        let item = self.candidates.root(demand);
        self.compute(item);
        self.copies[self.copy(item)].clone().expect("it has just been computed")
    }

    fn compute(&mut self, item: Item) {
        let mut waiting: SmallVec<[Item; 16]> = smallvec::smallvec![item];
        while let Some(&item) = waiting.last() {
            let value = |item| self.copies[self.copy(item)].as_ref();
            if value(item).is_some() {
                waiting.pop();
                continue;
            }
            // SCC comes last, so that nothing overwrites it before its use.
            let operands = self.sinking.operands(item);
            let missing = operands.iter().filter(|&&operand| value(operand).is_none());
            if let Some(&next) = missing.min_by_key(|&&operand| self.candidates.items[operand].1 == Form::Scc) {
                waiting.push(next);
                continue;
            }
            let operands: SmallVec<[Value; 4]> =
                operands.iter().filter_map(|&operand| value(operand).cloned()).collect();
            let copy = self.copy(item);
            self.copies[copy] = Some(self.materialise(item, operands));
            waiting.pop();
        }
    }

    fn registers(&mut self, file: File, count: usize) -> Operand {
        Operand::Regs((0..count).map(|_| self.files.push(file)).collect())
    }

    fn materialise(&mut self, item: Item, mut operands: SmallVec<[Value; 4]>) -> Value {
        let (class, form) = self.candidates.items[item];
        let facts = self.candidates.facts(class);
        if facts.known.constant().is_none() {
            self.origin.line = self.candidates.saturator.timeline.line(facts.birth);
        }
        (self.origin.rule, self.origin.item) = (None, item.into());
        match self.candidates.recipes[self.sinking.pick(item)] {
            Recipe::Leaf(leaf) => Operand::from(self.leaves[leaf]).into(),
            Recipe::Constant(bits) => self.constant(bits, facts.known.width, form).into(),
            Recipe::Instruction(instruction) => self.instruction(instruction, form, operands),
            Recipe::Result(0) => operands.remove(0).first.into(),
            Recipe::Result(_) => operands.remove(0).second.into(),
            Recipe::Move => {
                let from = self.candidates.items[self.sinking.operands(item)[0]].1;
                self.moved(operands.remove(0).first, from, form).into()
            }
            Recipe::Same => operands.remove(0),
            Recipe::Pseudo(pseudo) => self.pseudo(pseudo, operands),
            Recipe::Address { offset } => {
                let mut parts = operands.into_iter().map(|operand| operand.first);
                let [first, second] = [(); 2].map(|()| parts.next().unwrap_or(Operand::NULL));
                let is_base = first.regs().first().is_some_and(|&reg| self.files[reg] == File::Sgpr);
                let (first, second) = if is_base { (second, first) } else { (first, second) };
                Value { second, offset, ..first.into() }
            }
        }
    }

    fn pseudo(&mut self, pseudo: Pseudo, mut operands: SmallVec<[Value; 4]>) -> Value {
        let mut value = operands.remove(0);
        let Operand::Regs(regs) = &mut value.first else { unreachable!("an item lies in registers") };
        match pseudo {
            Pseudo::Neg | Pseudo::Inverse => value.modifiers |= Modifiers::NEG,
            Pseudo::Abs => value.modifiers |= Modifiers::ABS,
            Pseudo::NegAbs => value.modifiers |= Modifiers::NEG | Modifiers::ABS,
            Pseudo::HighHalf => value.modifiers |= Modifiers::HIGH,
            Pseudo::FromHalf => value.modifiers |= Modifiers::FROM_HALF,
            Pseudo::Splat | Pseudo::SplatWord => {
                value.modifiers.set(Modifiers::LOW_FOR_HIGH, !value.modifiers.contains(Modifiers::HIGH))
            }
            Pseudo::Part(part, signed) => value.part = Some((part, signed)),
            Pseudo::Swapped => value.modifiers |= Modifiers::HIGH | Modifiers::LOW_FOR_HIGH,
            Pseudo::NegLow => value.modifiers |= Modifiers::NEG_LOW,
            Pseudo::NegHigh => value.modifiers |= Modifiers::NEG_HIGH,
            Pseudo::Low => regs.truncate(1),
            Pseudo::High => _ = regs.remove(0),
            Pseudo::Pair => regs.extend_from_slice(operands[0].first.regs()),
            Pseudo::Padded => regs.push(self.files.push(self.files[regs[0]])),
            _ => unreachable!("{pseudo:?} is part of another recipe"),
        }
        value
    }

    fn constant(&mut self, bits: u64, width: Width, form: Form) -> Operand {
        if form == Form::Scc {
            let result = self.registers(File::Scc, 1);
            self.push(Inst::new(Opcode::S_CMP_LG_U32, [result.clone()], [bits, 0].map(Operand::constant)));
            return result;
        }
        let (file, opcode) =
            if form == Form::Vector { (File::Vgpr, Opcode::V_MOV_B32) } else { (File::Sgpr, Opcode::S_MOV_B32) };
        let result =
            self.registers(if form == Form::Mask { File::Mask } else { file }, 1 + usize::from(width == Width::B64));
        if width == Width::B64 && form == Form::Scalar && is_one_move(bits) {
            self.push(Inst::new(Opcode::S_MOV_B64, [result.clone()], [Operand::constant(bits)]));
            return result;
        }
        for (&reg, bits) in result.regs().iter().zip([word(bits, width), bits >> 32]) {
            self.push(Inst::new(opcode, [reg.into()], [Operand::constant(bits)]));
        }
        result
    }

    fn moved(&mut self, value: Operand, from: Form, to: Form) -> Operand {
        let file = [(Form::Vector, File::Vgpr), (Form::Scc, File::Scc)].into_iter().find(|&(form, _)| form == to);
        let result = self.registers(file.map_or(File::Sgpr, |(_, file)| file), value.regs().len());
        let (opcode, zero) = (mover(from, to), Operand::constant(0));
        match (from, to) {
            (Form::Scc, _) => {
                let ones = Operand::constant(word(1, Width::B1));
                self.push(Inst::new(opcode, [result.clone()], [ones, zero, value]));
            }
            (Form::Scalar, Form::Scc) => self.push(Inst::new(opcode, [result.clone()], [value, zero])),
            (Form::Mask, _) => {
                let unused = self.registers(File::Mask, 1);
                self.push(Inst::new(opcode, [unused, result.clone()], [value, Operand::EXEC]));
            }
            _ => {
                for (&to, &from) in result.regs().iter().zip(value.regs()) {
                    self.push(Inst::new(opcode, [to.into()], [from.into()]));
                }
            }
        }
        result
    }

    fn instruction(&mut self, instruction: Instruction, form: Form, operands: SmallVec<[Value; 4]>) -> Value {
        let Instruction { node, machine, omod, constants, merges, part } = instruction;
        let info = machine.opcode.info();
        let mut inst = Inst::new(machine.opcode, [], []);
        inst.modifiers = crate::isa::Modifiers { omod, ..machine.modifiers() };
        let mut operands = operands.into_iter();
        for (index, (&class, &kind)) in node.operands().iter().zip(&info.sources).enumerate() {
            let value = if constants >> index & 1 != 0 {
                let known = self.candidates.facts(class).known;
                let bits = constant_bits(known.umin, known.width, kind);
                let (bits, modifiers) =
                    inline_with_modifier(bits, machine.opcode, kind).unwrap_or((bits, Modifiers::empty()));
                Value { modifiers, ..Operand::constant(bits).into() }
            } else {
                operands.next().expect("a source is a constant or an operand")
            };
            let bit = |modifier| u8::from(value.modifiers.contains(modifier)) << index;
            let high = bit(Modifiers::HIGH) & self.target.op_sel(machine.opcode);
            if let Some((part, signed)) = value.part.or((high != bit(Modifiers::HIGH)).then_some((Part::Word1, false)))
            {
                let sdwa = inst.modifiers.sdwa.get_or_insert_default();
                sdwa.sources[index] = part;
                sdwa.signed |= u8::from(signed) << index;
            }
            inst.modifiers.neg |= bit(Modifiers::NEG) | bit(Modifiers::NEG_LOW);
            inst.modifiers.neg_hi |= bit(Modifiers::NEG_HIGH);
            inst.modifiers.abs |= bit(Modifiers::ABS);
            inst.modifiers.op_sel |= high;
            inst.modifiers.op_sel_hi |= bit(Modifiers::FROM_HALF);
            inst.modifiers.op_sel_hi &= !bit(Modifiers::LOW_FOR_HIGH);
            inst.sources.push(value.first);
        }
        self.quads.name_attribute(&mut inst);
        let low = merges.then(|| operands.next().expect("the low half comes last").first.regs()[0]);
        write_part(&mut inst, part, low, self.target);
        // Only the first source of a short form can be a literal.
        if !self.target.features.contains(Features::VOP3_LITERAL)
            && let (Some(swapped), [_, Operand::Fixed(crate::isa::Operand::Constant(bits))]) =
                (info.swapped, &inst.sources[..])
            && info.unit.is_valu()
            && !crate::isa::is_inline_constant(*bits, info.sources[1])
        {
            inst.opcode = swapped;
            inst.sources.swap(0, 1);
        }
        let wants_second = form == Form::Both || form == Form::Scc;
        for (index, kind) in info.results.iter().enumerate() {
            let file = match kind.data {
                Data::Scc => File::Scc,
                Data::Mask => File::Mask,
                _ if form == Form::Mask => File::Mask,
                _ if info.unit == Unit::Salu => File::Sgpr,
                _ => File::Vgpr,
            };
            let count = if file == File::Mask { 1 } else { kind.dwords.into() };
            inst.results.push(if index == 0 || wants_second { self.registers(file, count) } else { Operand::NULL });
        }
        let mut value = Value::from(inst.results[if form == Form::Scc { inst.results.len() - 1 } else { 0 }].clone());
        if form == Form::Both {
            value.second = inst.results[1].clone();
        }
        self.origin.rule = node.rule();
        self.push(inst);
        value
    }
}

/// The low word of a constant in a register.
fn word(bits: u64, width: Width) -> u64 {
    constant_bits(bits, width, Kind::of(Data::I32))
}
