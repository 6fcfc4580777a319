//! Puts a kernel's pure values in the e-graph, and keeps the rest: blocks, effects and what they need.

use cranelift_entity::{EntitySet, PrimaryMap, SecondaryMap};
use egg::Id;
use smallvec::{SmallVec, smallvec};

use super::candidates::{Form, Modifiers};
use super::entry::Given;
use super::promises::Definitions;
use super::slp::SlpPacks;
use super::texels::HalfTexels;
use crate::base::collections::Map;
use crate::base::error::refuse;
use crate::codegen::machine::File;
use crate::ir::{self, Access, Block, Kind, Op, OpName, Permissions, Space, Terminator, Value, Width};
use crate::isa::{Features, Target};
use crate::optimiser::analysis::transfer::transfer;
use crate::optimiser::egraph::{Known, Leaf, Phase, Position, Saturator};
use crate::optimiser::{EffectFacts, Prepared};
use crate::rules::{Head, Mode, Pseudo};
use crate::{Error, Result};

/// What the offset of a buffer instruction holds on every target.
const BUFFER_OFFSET_BITS: u32 = 0xfff;

/// A class, and the form in which the skeleton needs it.
pub type Demand = (Id, Form);

/// A leaf is a word, a narrower value or a boolean.
pub struct LeafData {
    pub file: File,
    pub source: Source,
}

#[derive(Clone, Copy)]
pub enum Source {
    Given(Given),
    /// A block, and an index into its parameters.
    Parameter(Block, usize),
    /// A block, and an index into its effects.
    Effect(Block, usize),
}

pub struct Effect {
    pub kind: Kind,
    pub facts: EffectFacts,
    pub position: Position,
    /// The width of what it reads, writes or combines.
    pub width: Width,
    /// Whether a narrow load extends the sign.
    pub signed: bool,
    /// An access has its address, a buffer's descriptor, and then its data word by word.
    pub operands: SmallVec<[Demand; 3]>,
    pub results: SmallVec<[Leaf; 4]>,
}

pub struct Edge {
    pub to: Block,
    /// None for an undefined value.
    pub arguments: Vec<Option<Demand>>,
}

#[derive(Default)]
pub struct SkeletonBlock {
    pub parameters: Vec<Leaf>,
    pub effects: Vec<Effect>,
    pub condition: Option<Demand>,
    pub edges: SmallVec<[Edge; 2]>,
}

pub struct Skeleton {
    pub blocks: PrimaryMap<Block, SkeletonBlock>,
    pub leaves: PrimaryMap<Leaf, LeafData>,
    /// How many dimensions of the work-item's id the kernel reads.
    pub dimensions: u8,
    /// Whether it has the address of the hidden arguments, and so may read any of them.
    pub points_to_hidden: bool,
    /// Words of two halves that one instruction may compute, though nothing needs them as words.
    packs: Vec<Id>,
    /// Their halves.
    pub twins: Vec<Id>,
    /// Words that lie side by side, so that any other register pair needs a copy of them.
    pub neighbours: Vec<[Id; 2]>,
}

impl Skeleton {
    /// Each pure value is rewritten as it goes in.
    pub fn new(prepared: &Prepared, saturator: &mut Saturator, target: &Target) -> Result<Self> {
        let function = &prepared.function;
        let definitions = saturator.index.has(Phase::Promise).then(|| Definitions::new(prepared));
        let mut builder = Builder {
            definitions,
            skeleton: Skeleton {
                blocks: PrimaryMap::new(),
                leaves: PrimaryMap::new(),
                dimensions: 0,
                points_to_hidden: false,
                packs: Vec::new(),
                twins: Vec::new(),
                neighbours: Vec::new(),
            },
            prepared,
            saturator,
            target,
            classes: SecondaryMap::new(),
            given: Map::default(),
            vector: super::files::vector_values(prepared),
            undefined: EntitySet::new(),
            extensions: SecondaryMap::new(),
            uses: SecondaryMap::new(),
            packs: SlpPacks::find(prepared, target.features.contains(Features::PACKED_F32)),
            texels: HalfTexels::find(prepared),
        };
        function.blocks.values().flat_map(|block| block.terminator.operands()).for_each(|it| builder.uses[it] += 1);
        for inst in function.blocks.values().flat_map(|block| &block.insts) {
            inst.operands.iter().for_each(|&operand| builder.uses[operand] += 1);
            match inst.kind {
                Kind::Input(ir::Input::LocalId(axis)) => {
                    builder.skeleton.dimensions = builder.skeleton.dimensions.max(axis + 1)
                }
                Kind::Pure(Op { name, .. }) => {
                    use OpName::*;
                    let vote = i32::from(matches!(name, Sext | Stof | Ashr | Sdiv | Srem))
                        - i32::from(matches!(name, Zext | Utof | Lshr | Udiv | Urem));
                    builder.extensions[inst.operands[0]] += vote;
                }
                _ => {}
            }
        }
        function.blocks.keys().try_for_each(|block| builder.block(block))?;
        for pack in std::mem::take(&mut builder.packs.computed) {
            let word = builder.halves(pack);
            builder.skeleton.packs.push(word);
            builder.skeleton.twins.extend(pack.map(|half| builder.classes[half]));
        }
        let words = builder.packs.words.iter();
        builder.skeleton.neighbours = words.map(|pack| pack.map(|word| builder.classes[word])).collect();
        Ok(builder.skeleton)
    }

    pub fn classes(&self) -> Vec<Id> {
        self.packs.iter().copied().chain(self.demands().map(|(class, _)| class)).collect()
    }

    pub fn demands(&self) -> impl Iterator<Item = Demand> {
        self.blocks.values().flat_map(|block| {
            let operands = block.effects.iter().flat_map(|effect| &effect.operands);
            operands
                .chain(&block.condition)
                .chain(block.edges.iter().flat_map(|edge| edge.arguments.iter().flatten()))
                .copied()
        })
    }
}

/// An effect, or half of an access.
struct Part<'a> {
    kind: Kind,
    address: &'a [Value],
    offset: u64,
    data: &'a [Value],
    results: &'a [Value],
}

impl<'a> Part<'a> {
    /// Local memory is slow at accesses that are not aligned to their size. Their halves are joined again later, in an
    /// instruction with two addresses.
    fn split(inst: &ir::Inst<'a>) -> SmallVec<[Self; 2]> {
        let ir::Inst { kind, results, .. } = *inst;
        let (Kind::Load(access) | Kind::Store(access) | Kind::Atomic(_, access, _)) = kind else {
            return smallvec![Self { kind, address: &[], offset: 0, data: inst.operands, results }];
        };
        let (address, data) = inst.operands.split_at(access.space.address_operands());
        let words = data.len().max(results.len());
        let whole = matches!(kind, Kind::Atomic(..)) || access.space != Space::Local || words % 2 == 1;
        if whole || access.align as usize >= 4 * words {
            return smallvec![Self { kind, address, offset: 0, data, results }];
        }
        let half = |values: &'a [Value], index| values.chunks(words / 2).nth(index).unwrap_or_default();
        let part = |index| Self {
            kind,
            address,
            offset: (2 * words * index) as u64,
            data: half(data, index),
            results: half(results, index),
        };
        smallvec![part(0), part(1)]
    }
}

pub(super) struct Builder<'b, 'r> {
    pub skeleton: Skeleton,
    /// Only if some rule asks for promises.
    definitions: Option<Definitions<'b>>,
    pub prepared: &'b Prepared<'b>,
    pub saturator: &'b mut Saturator<'r>,
    pub target: &'b Target,
    pub classes: SecondaryMap<Value, Id>,
    pub given: Map<Given, Id>,
    vector: EntitySet<Value>,
    undefined: EntitySet<Value>,
    /// How many more times each value is extended with its sign than with zeros.
    extensions: SecondaryMap<Value, i32>,
    uses: SecondaryMap<Value, u32>,
    packs: SlpPacks,
    pub texels: HalfTexels,
}

impl Builder<'_, '_> {
    fn width(&self, value: Value) -> Width {
        self.prepared.function.widths[value]
    }

    pub fn op(&mut self, op: Op, operands: &[Id]) -> Id {
        self.saturator.source(Head::Op(op), operands)
    }

    pub fn pack(&mut self, low: Id, high: Id) -> Id {
        self.op(Op::new(OpName::Pack, Width::B64), &[low, high])
    }

    pub fn halves(&mut self, values: [Value; 2]) -> Id {
        let classes = values.map(|value| self.classes[value]);
        let births = classes.map(|class| self.saturator.facts(class).birth);
        let now = std::mem::replace(&mut self.saturator.now, births[0].max(births[1]));
        let word = match self.prepared.function.widths[values[0]] {
            Width::B16 => self.op(Op::new(OpName::Halves, Width::B32), &classes),
            _ => self.pack(classes[0], classes[1]),
        };
        self.saturator.now = now;
        word
    }

    /// Gives two values of 16 bits one leaf.
    pub fn define_pack(&mut self, [low, high]: [Value; 2], source: Source) -> SmallVec<[Leaf; 2]> {
        let leaves = self.define(low, Known::nothing(Width::B32), File::Vgpr, |_| source);
        let word = self.classes[low];
        let half = self.saturator.constant(Width::B32, 16);
        for (value, bits) in [(high, self.op(Op::new(OpName::Lshr, Width::B32), &[word, half])), (low, word)] {
            self.classes[value] = self.op(Op::convert(OpName::Trunc, Width::B16, Width::B32), &[bits]);
        }
        leaves
    }

    pub fn leaf(&mut self, data: LeafData, known: Known, uniform: bool, position: Position) -> (Leaf, Id) {
        let leaf = self.skeleton.leaves.push(data);
        (leaf, self.saturator.leaf(leaf, known, uniform, position))
    }

    /// Gives a value one leaf, or two if it has 64 bits.
    fn define(
        &mut self,
        value: Value,
        known: Known,
        file: File,
        source: impl Fn(usize) -> Source,
    ) -> SmallVec<[Leaf; 2]> {
        let uniform = !self.prepared.divergent.contains(value);
        let position = self.saturator.now;
        let half = |name| transfer(Op::new(name, Width::B64), &[known], ir::Denormals::Keep);
        let parts: SmallVec<[Known; 2]> =
            if known.width == Width::B64 { smallvec![half(OpName::Lo), half(OpName::Hi)] } else { smallvec![known] };
        let leaf = |(index, part)| self.leaf(LeafData { file, source: source(index) }, part, uniform, position);
        let (leaves, classes): (_, SmallVec<[Id; 2]>) = parts.into_iter().enumerate().map(leaf).unzip();
        self.classes[value] = if let [low, high] = classes[..] { self.pack(low, high) } else { classes[0] };
        self.saturator.assume(self.classes[value], known);
        leaves
    }

    fn words(&mut self, value: Value) -> SmallVec<[Id; 2]> {
        let class = self.classes[value];
        match self.width(value) {
            Width::B64 => [OpName::Lo, OpName::Hi].map(|name| self.op(Op::new(name, Width::B64), &[class])).into(),
            _ => smallvec![class],
        }
    }

    fn file(&self, value: Value) -> File {
        match (self.vector.contains(value), self.width(value)) {
            (false, _) => File::Sgpr,
            (true, Width::B1) => File::Mask,
            (true, _) => File::Vgpr,
        }
    }

    fn block(&mut self, block: Block) -> Result<()> {
        let prepared = self.prepared;
        let data = &prepared.function.blocks[block];
        let effects = Vec::with_capacity(prepared.effects[block].len());
        let mut built = SkeletonBlock { effects, ..SkeletonBlock::default() };
        let first_line = data.insts.first().map(|inst| inst.line).unwrap_or_default();
        self.saturator.now = self.saturator.timeline.advance(block, first_line);
        for &parameter in &data.parameters {
            let first = built.parameters.len();
            let source = |index| Source::Parameter(block, first + index);
            built.parameters.extend(match self.packs.parameters.get(&parameter) {
                Some(&pack) if pack[0] == parameter => self.define_pack(pack, source(0)),
                Some(_) => continue,
                None => self.define(parameter, prepared.known(parameter), self.file(parameter), source),
            });
        }
        let mut facts = prepared.effects[block].iter().copied();
        for inst in &data.insts {
            self.saturator.now = self.saturator.timeline.advance(block, inst.line);
            if inst.kind.is_pure() {
                let class = self.pure(inst)?;
                self.classes[inst.results[0]] = class;
                if self.uses[inst.results[0]] > 1 {
                    self.saturator.share(class);
                }
                prepared.known.get(&inst.results[0]).into_iter().for_each(|&known| self.saturator.assume(class, known));
                if let (Some(tree), Kind::Pure(op), &[value]) = (&self.definitions, inst.kind, inst.results) {
                    self.classes[value] = self.saturator.with_promises(tree, value, op, |value| self.classes[value]);
                }
            } else {
                let facts = facts.next().ok_or_else(|| Error::internal("an effect has no facts"))?;
                for part in Part::split(inst) {
                    built.effects.push(self.effect(&part, facts, Source::Effect(block, built.effects.len()))?);
                }
            }
        }
        if let Terminator::Branch(condition, _) = data.terminator {
            built.condition = Some((self.classes[condition], Form::Branch));
        }
        for edge in data.terminator.edges() {
            let mut arguments = Vec::new();
            let passed = edge.arguments.iter().zip(&prepared.function.blocks[edge.to].parameters);
            let halves = passed.clone().filter(|(_, parameter)| self.packs.parameters.contains_key(parameter));
            let halves: Map<Value, Value> = halves.map(|(&argument, &parameter)| (parameter, argument)).collect();
            for (&argument, &parameter) in passed {
                if let Some(&pack) = self.packs.parameters.get(&parameter) {
                    let word = (pack[0] == parameter).then(|| self.halves(pack.map(|half| halves[&half])));
                    arguments.extend(word.map(|word| Some((word, Form::Vector))));
                    continue;
                }
                let form = Form::of(self.file(parameter));
                let defined = !self.undefined.contains(argument);
                arguments.extend(self.words(argument).into_iter().map(|word| defined.then_some((word, form))));
            }
            built.edges.push(Edge { to: edge.to, arguments });
        }
        self.skeleton.blocks.push(built);
        Ok(())
    }

    fn pure(&mut self, inst: &ir::Inst) -> Result<Id> {
        let width = self.width(inst.results[0]);
        Ok(match inst.kind {
            Kind::Constant(bits) => self.saturator.constant(width, bits),
            Kind::Undefined => {
                self.undefined.insert(inst.results[0]);
                self.saturator.constant(width, 0)
            }
            Kind::Pure(op) => {
                let operands: SmallVec<[Id; 3]> = inst.operands.iter().map(|&operand| self.classes[operand]).collect();
                let kept = if op.name.is_float_arithmetic() { Permissions::FAST } else { Permissions::empty() };
                self.op(op.permitting(op.permissions & kept), &operands)
            }
            Kind::Input(input) => self.input(input)?,
            Kind::Argument(offset) => self.checked_argument(offset, width)?,
            Kind::GlobalAddress(global) => self.given_pair(|word| Given::Global(global, word)),
            kind => return Err(Error::internal(format!("{kind:?} was not prepared away"))),
        })
    }

    fn effect(&mut self, inst: &Part, facts: EffectFacts, source: Source) -> Result<Effect> {
        let mut effect = Effect {
            kind: inst.kind,
            facts,
            position: self.saturator.now,
            width: Width::B32,
            signed: false,
            operands: SmallVec::new(),
            results: SmallVec::new(),
        };
        let mut data = inst.data;
        if let Kind::Image(mut op) = inst.kind {
            let descriptors = data.split_off(..op.descriptor_words() + op.sampler_words()).unwrap_or_default();
            if descriptors.iter().any(|&word| !self.saturator.facts(self.classes[word]).uniform) {
                refuse!("an image or a sampler that differs between the lanes of a wave is not supported");
            }
            effect.operands.extend(descriptors.iter().map(|&word| (self.classes[word], Form::Scalar)));
            self.drop_zero_channels(&mut op, &mut data);
            effect.kind = Kind::Image(op);
            let can_pack = op.action != ir::ImageAction::Gather || self.target.gathers_halves();
            if can_pack && self.texels.suit(op, data, inst.results) {
                return Ok(self.with_half_texels(effect, op, data, inst.results, source));
            }
        }
        if let Kind::Load(access) | Kind::Store(access) | Kind::Atomic(_, access, _) = inst.kind {
            effect.operands = self.address(access, facts, inst.address, inst.offset)?;
        }
        if let Kind::LoadToLocal(load) = inst.kind {
            for (index, &value) in std::mem::take(&mut data).iter().enumerate() {
                let is_per_lane = index + 1 == load.space.address_operands();
                if !is_per_lane && !self.saturator.facts(self.classes[value]).uniform {
                    refuse!(
                        "a load to local memory has a descriptor or a place that differs between the lanes of a wave"
                    );
                }
                effect.operands.push((self.classes[value], if is_per_lane { Form::Vector } else { Form::Scalar }));
            }
        }
        if let Kind::Wave(ir::WaveOp::Move(it)) = inst.kind {
            effect.operands = self.lane_move_operands(it, std::mem::take(&mut data))?;
        }
        let assembled = self.assembly_forms(inst.kind, data, inst.results.len())?;
        effect.width = data.iter().chain(inst.results).next().map_or(Width::B32, |&value| self.width(value));
        for (index, &value) in data.iter().enumerate() {
            let form = match (inst.kind, self.width(value)) {
                (Kind::Stack(_), _) => Form::Scalar,
                (Kind::Stage(op), _) if index < op.scalar_operands() => Form::Scalar,
                (Kind::Element | Kind::WithElement, _) if index == 0 => Form::Scalar,
                (Kind::Assembly(_), _) => assembled[index],
                (Kind::Invoke(call), _) if index < call.scalars.into() => Form::Scalar,
                (_, Width::B1) => Form::Mask,
                (Kind::Wave(_), _) => Form::of(self.file(value)),
                (Kind::Store(_), Width::B16) => Form::Source { scalar: false, modifiers: Modifiers::HIGH },
                _ => Form::Vector,
            };
            effect.operands.extend(self.words(value).into_iter().map(|word| (word, form)));
        }
        if let (Kind::Wave(ir::WaveOp::Shuffle), &[_, (lanes, Form::Vector)]) = (inst.kind, &effect.operands[..]) {
            effect.operands.extend(self.shuffle_operands(lanes)?);
        }
        for &result in inst.results {
            let width = self.width(result);
            let uniform = !self.prepared.divergent.contains(result);
            let file = match inst.kind {
                _ if width == Width::B1 => File::Mask,
                Kind::Wave(_) | Kind::Clock | Kind::Assembly(_) if uniform => File::Sgpr,
                _ if facts.scalar => File::Sgpr,
                _ => File::Vgpr,
            };
            let known = self.prepared.known(result);
            if !matches!(inst.kind, Kind::Load(_)) || width >= Width::B32 {
                effect.results.extend(self.define(result, known, file, |_| source));
                continue;
            }
            // A narrow load fills its register, which spares the extension that most often follows.
            effect.signed = self.extensions[result] > 0;
            let extend = Op::convert(if effect.signed { OpName::Sext } else { OpName::Zext }, Width::B32, width);
            let known = transfer(extend, &[known], ir::Denormals::Keep);
            effect.results.extend(self.define(result, known, file, |_| source));
            self.classes[result] = self.op(Op::convert(OpName::Trunc, width, Width::B32), &[self.classes[result]]);
        }
        Ok(effect)
    }

    fn address(
        &mut self,
        access: Access,
        facts: EffectFacts,
        operands: &[Value],
        offset: u64,
    ) -> Result<SmallVec<[Demand; 3]>> {
        let (&address, descriptor) = operands.split_last().expect("an access has an address");
        let mode = match (access.space, facts.scalar) {
            (Space::Generic, _) => return Ok(smallvec![(self.classes[address], Form::Vector)]),
            (Space::Global | Space::Constant, false) => Mode::Global,
            (Space::Global | Space::Constant, true) => Mode::Scalar,
            (Space::Local, _) => Mode::Local,
            (Space::Private, _) => Mode::Private,
            (Space::Buffer, false) => Mode::Buffer,
            (Space::Buffer, true) => Mode::ScalarBuffer,
        };
        if descriptor.iter().any(|&word| !self.saturator.facts(self.classes[word]).uniform) {
            refuse!("a buffer that differs between the lanes of a wave is not supported");
        }
        let mut address = self.classes[address];
        if offset != 0 {
            let offset = self.saturator.constant(mode.width(), offset);
            address = self.op(Op::new(OpName::Iadd, mode.width()), &[address, offset]);
        }
        let folded = facts.offset & BUFFER_OFFSET_BITS & if facts.scalar { !3 } else { !0 };
        let wanted = if folded == 0 {
            self.saturator.source(Head::Pseudo(Pseudo::Address(mode), mode.width()), &[address])
        } else {
            // The rules cannot tell that this sum does not wrap, for they see no promises.
            let [back, folded] =
                [folded.wrapping_neg(), folded].map(|bits| self.saturator.constant(Width::B32, bits.into()));
            let base = self.op(Op::new(OpName::Iadd, Width::B32), &[address, back]);
            self.saturator.source(Head::Pseudo(Pseudo::At(mode), Width::B32), &[base, folded])
        };
        let words = descriptor.iter().map(|&word| (self.classes[word], Form::Scalar));
        Ok([(wanted, Form::Address)].into_iter().chain(words).collect())
    }
}
