//! The form that the passes work on, a sea of nodes with a CFG skeleton: blocks hold only effects, and pure values float,
//! hash-consed.
//!
//! So no pass has to find a place for what it computes, and global value numbering is free. A pure value's operands have
//! lower numbers than it has, which makes the order of numbers a topological one.

use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap, entity_impl};
use smallvec::SmallVec;

use super::egraph::Index;
use super::rewrite::Rewriter;
use crate::base::collections::Map;
use crate::base::graph::Graph;
use crate::ir::{
    Access, AtomicOp, Block, EdgeOf, FunctionId, ImageOp, Kind, Line, Module, Op, OpName, Signature, Slot, SlotData,
    StageOp, TerminatorOf, Unroll, Value, Width,
};
use crate::isa::Target;

pub type Values = SmallVec<[Value; 4]>;

/// What computes a pure value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Expression {
    pub kind: Kind,
    width: Width,
    arity: u8,
    operands: [Value; 3],
}

impl Expression {
    pub fn operands(&self) -> &[Value] {
        &self.operands[..self.arity.into()]
    }
}

#[derive(Clone, Copy)]
struct ValueData {
    /// `None` for a pinned value: a block's parameter or an effect's result.
    node: Option<Expression>,
    width: Width,
    line: Line,
}

/// Something that is assigned more than once. It lasts only until [`super::ssa::construct`] runs.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Variable(u32);
entity_impl!(Variable, "variable");

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Inst(Kind),
    Get(Variable),
    Set(Variable),
}

impl From<Kind> for Action {
    fn from(kind: Kind) -> Self {
        Self::Inst(kind)
    }
}

#[derive(Clone, Debug)]
pub struct Effect {
    pub action: Action,
    pub operands: Values,
    pub results: Values,
    pub line: Line,
    /// See [`super::EffectFacts`].
    pub objects: u64,
    pub scalar: bool,
    /// For an access to a buffer: no offset that is in range is below this.
    pub least: u32,
}

impl Effect {
    pub fn new(action: impl Into<Action>, operands: &[Value], results: &[Value], line: Line) -> Self {
        let (operands, results) = (operands.into(), results.into());
        Self { action: action.into(), operands, results, line, objects: u64::MAX, scalar: false, least: 0 }
    }

    pub fn access(&self) -> Option<Access> {
        match self.action {
            Action::Inst(Kind::Load(access) | Kind::Store(access) | Kind::Atomic(_, access, _)) => Some(access),
            _ => None,
        }
    }

    pub fn access_mut(&mut self) -> Option<&mut Access> {
        match &mut self.action {
            Action::Inst(Kind::Load(access) | Kind::Store(access) | Kind::Atomic(_, access, _)) => Some(access),
            _ => None,
        }
    }

    /// The index of an access's pointer, or of its offset into a buffer. What it stores comes after.
    pub fn pointer_index(&self) -> usize {
        self.access().map_or(0, |access| access.space.address_operands() - 1)
    }

    pub fn pointer(&self) -> Value {
        self.operands[self.pointer_index()]
    }

    pub fn set_pointer(&mut self, pointer: Value) {
        let index = self.pointer_index();
        self.operands[index] = pointer;
    }

    /// What must be uniform: the words of its buffer's descriptor, those of its image's and its sampler's, or an index of registers.
    pub fn descriptor(&self) -> &[Value] {
        if matches!(self.action, Action::Inst(Kind::Element | Kind::WithElement)) {
            return &self.operands[..1];
        }
        &self.operands[..self.image().map_or(self.pointer_index(), |op| op.descriptor_words() + op.sampler_words())]
    }

    /// The values that a load or a store moves.
    pub fn data(&self) -> &[Value] {
        if matches!(self.action, Action::Inst(Kind::Store(_))) {
            &self.operands[self.pointer_index() + 1..]
        } else {
            &self.results
        }
    }

    /// The access of a load or a store that is not volatile.
    pub fn plain_access(&self) -> Option<Access> {
        match self.action {
            Action::Inst(Kind::Load(access) | Kind::Store(access)) if !access.volatile => Some(access),
            _ => None,
        }
    }

    pub fn is_plain_load(&self) -> bool {
        matches!(self.action, Action::Inst(Kind::Load(access)) if !access.volatile)
    }

    pub fn stage_op(&self) -> Option<StageOp> {
        if let Action::Inst(Kind::Stage(op)) = self.action { Some(op) } else { None }
    }

    pub fn image(&self) -> Option<ImageOp> {
        if let Action::Inst(Kind::Image(op)) = self.action { Some(op) } else { None }
    }

    /// Whether it is a plain load from memory or an image.
    pub fn only_reads(&self) -> bool {
        matches!(self.action, Action::Inst(kind) if kind.only_reads())
    }

    pub fn writes(&self) -> bool {
        match self.action {
            Action::Inst(Kind::Image(op)) => op.writes(),
            Action::Inst(Kind::Assembly(assembly)) => assembly.memory,
            Action::Inst(Kind::Atomic(op, ..)) => op != AtomicOp::Load,
            action => matches!(action, Action::Inst(Kind::Store(_) | Kind::LoadToLocal(_))),
        }
    }

    /// Whether it matters even if nothing uses its results.
    pub fn is_needed(&self) -> bool {
        matches!(self.action, Action::Set(_)) || matches!(self.action, Action::Inst(kind) if kind.is_needed())
    }

    /// Whether it matters which lanes run it together.
    pub fn is_convergent(&self) -> bool {
        matches!(self.action, Action::Inst(kind) if kind.is_convergent())
    }
}

pub type Edge = EdgeOf<Values>;
/// A return has no values: a called function hands them to [`Kind::Leave`].
pub type Exit = TerminatorOf<Values>;

impl Exit {
    pub fn map_operands(&mut self, mut map: impl FnMut(Value) -> Value) {
        if let Exit::Branch(condition, _) = self {
            *condition = map(*condition);
        }
        self.edges_mut().iter_mut().flat_map(|edge| &mut edge.arguments).for_each(|value| *value = map(*value));
    }
}

#[derive(Clone, Debug, Default)]
pub struct BlockData {
    pub parameters: Values,
    pub effects: Vec<Effect>,
    pub exit: Exit,
    pub unroll: Unroll,
}

impl BlockData {
    /// The values that its effects and its exit read.
    pub fn uses(&self) -> impl Iterator<Item = Value> {
        self.effects.iter().flat_map(|effect| effect.operands.iter().copied()).chain(self.exit.operands())
    }

    pub fn map_uses(&mut self, mut map: impl FnMut(Value) -> Value) {
        self.effects.iter_mut().flat_map(|effect| &mut effect.operands).for_each(|value| *value = map(*value));
        self.exit.map_operands(map);
    }

    pub fn is_cold(&self) -> bool {
        self.effects.first().is_some_and(|effect| effect.action == Kind::Cold.into())
    }

    /// Its parameters and the results of its effects.
    pub fn pinned(&self) -> impl Iterator<Item = Value> {
        self.parameters.iter().chain(self.effects.iter().flat_map(|effect| &effect.results)).copied()
    }
}

#[derive(Clone, Copy)]
pub struct PrivateVariable {
    pub data: SlotData,
    /// The first slot that came from the same variable of the source. Two calls of a function are never under way at
    /// once, so all such slots can share their memory.
    pub original: Slot,
}

/// What lies outside a body, where calls stay.
#[derive(Clone, Copy, Default)]
pub struct Linkage {
    /// The function that it is, unless it is the kernel.
    pub callee: Option<FunctionId>,
    /// Whether other code of the same wave may read and write its memory.
    pub is_partial: bool,
    /// Whether such code may make generic pointers into local or private memory.
    pub casts_pointers: bool,
}

pub struct Body<'m> {
    pub linkage: Linkage,
    pub module: &'m Module<'m>,
    pub signature: &'m Signature,
    pub target: &'m Target,
    pub rewriter: Rewriter<'m>,
    /// A cap below the target's.
    pub most_vgprs: Option<u32>,
    /// What the variables take, once they are laid out.
    pub local_bytes: u64,
    pub scratch_bytes: u64,
    pub blocks: PrimaryMap<Block, BlockData>,
    pub slots: PrimaryMap<Slot, PrivateVariable>,
    pub variables: PrimaryMap<Variable, Width>,
    /// The source line that new values get.
    pub line: Line,
    values: PrimaryMap<Value, ValueData>,
    known: Map<Expression, Value>,
    replacements: Map<Value, Value>,
}

impl<'m> Body<'m> {
    pub fn new(module: &'m Module<'m>, signature: &'m Signature, target: &'m Target, rules: &'m Index<'m>) -> Self {
        Self {
            linkage: Linkage::default(),
            module,
            signature,
            target,
            rewriter: Rewriter::new(rules),
            most_vgprs: None,
            local_bytes: 0,
            scratch_bytes: 0,
            blocks: [BlockData::default()].into_iter().collect(),
            slots: PrimaryMap::new(),
            variables: PrimaryMap::new(),
            line: Line::default(),
            values: PrimaryMap::new(),
            known: Map::default(),
            replacements: Map::default(),
        }
    }

    pub fn graph(&self) -> Graph {
        Graph::with_room(self.blocks.len(), |block| self.blocks[block].exit.edges().iter().map(|edge| edge.to))
    }

    /// How many values there are, dead ones included.
    pub fn value_count(&self) -> usize {
        self.values.len()
    }

    /// A table with room for every value.
    pub fn table<T: Clone>(&self, default: T) -> SecondaryMap<Value, T> {
        let mut table = SecondaryMap::with_default(default);
        table.resize(self.values.len());
        table
    }

    pub fn width(&self, value: Value) -> Width {
        self.values[value].width
    }

    pub fn line_of(&self, value: Value) -> Line {
        self.values[value].line
    }

    pub fn node(&self, value: Value) -> Option<&Expression> {
        self.values[value].node.as_ref()
    }

    pub fn kind(&self, value: Value) -> Option<Kind> {
        self.node(value).map(|node| node.kind)
    }

    /// Empty for a pinned value.
    pub fn operands(&self, value: Value) -> &[Value] {
        self.node(value).map_or(&[], Expression::operands)
    }

    pub fn as_constant(&self, value: Value) -> Option<u64> {
        if let Some(Kind::Constant(bits)) = self.kind(value) { Some(bits) } else { None }
    }

    pub fn as_signed(&self, value: Value) -> Option<i64> {
        self.as_constant(value).map(|bits| self.width(value).signed(bits))
    }

    pub fn is_undefined(&self, value: Value) -> bool {
        self.kind(value) == Some(Kind::Undefined)
    }

    /// The operation that computes a value. Operands that it does not have are meaningless.
    pub fn as_op(&self, value: Value) -> Option<(Op, [Value; 3])> {
        match self.node(value)? {
            &Expression { kind: Kind::Pure(op), operands, .. } => Some((op, operands)),
            _ => None,
        }
    }

    pub fn as_named(&self, value: Value, name: OpName) -> Option<[Value; 3]> {
        self.as_op(value).filter(|(op, _)| op.name == name).map(|(_, operands)| operands)
    }

    /// A value as a base plus a signed constant.
    pub fn split_offset(&self, value: Value) -> (Value, i64) {
        let sum = self.as_named(value, OpName::Iadd);
        sum.and_then(|[base, offset, _]| Some((base, self.as_signed(offset)?))).unwrap_or((value, 0))
    }

    /// A new value for a parameter or a result.
    pub fn pin(&mut self, width: Width) -> Value {
        self.values.push(ValueData { node: None, width, line: self.line })
    }

    pub fn pin_like(&mut self, values: &[Value]) -> Values {
        values.iter().map(|&value| self.pin(self.width(value))).collect()
    }

    /// The value of a pure instruction exactly as given.
    pub fn intern(&mut self, kind: Kind, operands: &[Value], width: Width) -> Value {
        let mut node = Expression { kind, width, arity: operands.len() as u8, operands: [Value::new(0); 3] };
        node.operands[..operands.len()].copy_from_slice(operands);
        let data = ValueData { node: Some(node), width, line: self.line };
        *self.known.entry(node).or_insert_with(|| self.values.push(data))
    }

    pub fn constant(&mut self, width: Width, bits: u64) -> Value {
        self.intern(Kind::Constant(bits & width.mask()), &[], width)
    }

    pub fn undefined(&mut self, width: Width) -> Value {
        self.intern(Kind::Undefined, &[], width)
    }

    /// An operation whose operands are all of one width.
    pub fn op(&mut self, name: OpName, operands: &[Value]) -> Value {
        self.pure(Op::new(name, self.width(operands[0])), operands)
    }

    pub fn op_with(&mut self, name: OpName, value: Value, bits: u64) -> Value {
        let constant = self.constant(self.width(value), bits);
        self.op(name, &[value, constant])
    }

    pub fn offset(&mut self, base: Value, offset: i64) -> Value {
        self.op_with(OpName::Iadd, base, offset as u64)
    }

    pub fn scale(&mut self, value: Value, factor: u64) -> Value {
        match factor.is_power_of_two() {
            true => self.op_with(OpName::Shl, value, factor.ilog2().into()),
            false => self.op_with(OpName::Imul, value, factor),
        }
    }

    /// To a multiple of a power of two.
    pub fn round_up(&mut self, value: Value, multiple: u32) -> Value {
        let beyond = self.offset(value, (multiple - 1).into());
        self.op_with(OpName::And, beyond, u64::from(multiple).wrapping_neg())
    }

    pub fn select(&mut self, condition: Value, yes: Value, no: Value) -> Value {
        self.pure(Op::new(OpName::Select, self.width(yes)), &[condition, yes, no])
    }

    pub fn pack(&mut self, low: Value, high: Value) -> Value {
        self.pure(Op::new(OpName::Pack, Width::B64), &[low, high])
    }

    pub fn resize(&mut self, value: Value, to: Width, signed: bool) -> Value {
        Op::resizing(to, self.width(value), signed).map_or(value, |op| self.pure(op, &[value]))
    }

    /// A pure value with each operand exchanged for what `map` gives.
    pub fn rebuild(&mut self, value: Value, mut map: impl FnMut(&mut Self, Value) -> Value) -> Value {
        let ValueData { node: Some(old), width, line } = self.values[value] else { return value };
        let mut new = old;
        new.operands[..old.arity.into()].iter_mut().for_each(|operand| *operand = map(self, *operand));
        if new.operands == old.operands {
            return value;
        }
        self.line = line;
        self.make(old.kind, new.operands(), width)
    }

    /// Makes every use of `old` a use of `new`, once a [`Resolver`] has been over it. `new` must not be made of `old`.
    pub fn replace(&mut self, old: Value, new: Value) {
        if old != new {
            self.replacements.insert(old, new);
        }
    }

    /// Carries out the replacements.
    pub fn apply_replacements(&mut self) {
        if self.replacements.is_empty() {
            return;
        }
        let mut resolver = Resolver::new(self);
        for block in self.graph().order {
            self.edit(block, |body, data| data.map_uses(|value| resolver.resolve(body, value)));
        }
    }

    /// Gives each of the live `nodes` a new value at once, which may be made of old ones. `new` sees what the earlier
    /// nodes have become, and gives none to keep an operation.
    pub fn substitute(
        &mut self,
        nodes: &[Value],
        mut new: impl FnMut(&mut Self, Value, &SecondaryMap<Value, Option<Value>>) -> Option<Value>,
    ) {
        let mut done = self.table(None);
        for &value in nodes {
            let result = new(self, value, &done);
            done[value] = result.or_else(|| Some(self.rebuild(value, |_, operand| done[operand].unwrap_or(operand))));
        }
        self.blocks.values_mut().for_each(|data| data.map_uses(|value| done[value].unwrap_or(value)));
    }

    /// Changes a block while making values.
    pub fn edit<T>(&mut self, block: Block, edit: impl FnOnce(&mut Self, &mut BlockData) -> T) -> T {
        let mut data = std::mem::take(&mut self.blocks[block]);
        let result = edit(self, &mut data);
        self.blocks[block] = data;
        result
    }

    /// Exchanges each effect for those that `expand` appends.
    pub fn expand_effects(&mut self, mut expand: impl FnMut(&mut Self, Block, Effect, &mut Vec<Effect>)) {
        for block in self.blocks.keys() {
            let old = std::mem::take(&mut self.blocks[block].effects);
            let mut new = Vec::with_capacity(old.len());
            for effect in old {
                self.line = effect.line;
                expand(self, block, effect, &mut new);
            }
            self.blocks[block].effects = new;
        }
    }

    pub fn effects(&self) -> impl Iterator<Item = &Effect> {
        self.blocks.values().flat_map(|data| &data.effects)
    }

    /// Adds an effect at a block's end, with the present line.
    pub fn append(&mut self, block: Block, kind: Kind, operands: &[Value], results: &[Value]) {
        self.blocks[block].effects.push(Effect::new(kind, operands, results, self.line));
    }

    pub fn new_block(&mut self, exit: Exit) -> Block {
        self.blocks.push(BlockData { exit, ..BlockData::default() })
    }

    /// Moves a block's exit, and its effects from the one at `place` on, to a new block, whose parameters replace `values`.
    pub fn split_for(&mut self, block: Block, place: usize, values: &[Value]) -> Block {
        let parameters = self.pin_like(values);
        values.iter().zip(&parameters).for_each(|(&value, &parameter)| self.replace(value, parameter));
        let data = &mut self.blocks[block];
        let (effects, exit) = (data.effects.split_off(place), std::mem::take(&mut data.exit));
        self.blocks.push(BlockData { parameters, effects, exit, ..BlockData::default() })
    }

    /// The arguments on the first edge between two blocks.
    pub fn arguments(&self, from: Block, to: Block) -> &[Value] {
        self.blocks[from].exit.edges().iter().find(|edge| edge.to == to).map_or(&[], |edge| &edge.arguments)
    }

    /// Appends an argument to every edge between two blocks.
    pub fn pass(&mut self, from: Block, to: Block, argument: Value) {
        let edges = self.blocks[from].exit.edges_mut().iter_mut();
        edges.filter(|edge| edge.to == to).for_each(|edge| edge.arguments.push(argument));
    }

    pub fn new_parameter(&mut self, block: Block, width: Width) -> Value {
        let parameter = self.pin(width);
        self.blocks[block].parameters.push(parameter);
        parameter
    }

    /// The pure values that the blocks use, in the order of their numbers.
    pub fn live_nodes(&self) -> Vec<Value> {
        let mut used = self.table(false);
        self.blocks.values().flat_map(BlockData::uses).for_each(|value| used[value] = true);
        let mut nodes = Vec::new();
        for (value, data) in self.values.iter().rev() {
            if let (true, Some(node)) = (used[value], &data.node) {
                node.operands().iter().for_each(|&operand| used[operand] = true);
                nodes.push(value);
            }
        }
        nodes.reverse();
        nodes
    }

    /// How many bytes a load or a store moves.
    pub fn bytes_moved(&self, effect: &Effect) -> u32 {
        effect.data().first().map_or(0, |&value| self.width(value).bytes() * effect.data().len() as u32)
    }
}

#[derive(Clone, Copy)]
enum Resolution {
    Open,
    ReplacedBy(Value),
    Done(Value),
}

/// Takes a body's replacements, and finds what each value becomes under them.
pub struct Resolver {
    states: SecondaryMap<Value, Resolution>,
    stack: Vec<Value>,
}

impl Resolver {
    pub fn new(body: &mut Body) -> Self {
        let mut states = body.table(Resolution::Open);
        body.replacements.drain().for_each(|(old, new)| states[old] = Resolution::ReplacedBy(new));
        Self { states, stack: Vec::new() }
    }

    /// Replaces a pinned value that has not been met yet by one that is resolved.
    pub fn settle(&mut self, old: Value, new: Value) {
        self.states[old] = Resolution::Done(new);
    }

    fn done(&self, value: Value) -> Option<Value> {
        if let Resolution::Done(result) = self.states[value] { Some(result) } else { None }
    }

    pub fn resolve(&mut self, body: &mut Body, root: Value) -> Value {
        if let Some(result) = self.done(root) {
            return result;
        }
        self.stack.push(root);
        while let Some(&value) = self.stack.last() {
            let result = match self.states[value] {
                Resolution::Done(result) => Ok(result),
                Resolution::ReplacedBy(new) => self.done(new).ok_or(new),
                Resolution::Open => match body.operands(value).iter().find(|&&operand| self.done(operand).is_none()) {
                    Some(&operand) => Err(operand),
                    None => Ok(body.rebuild(value, |_, operand| self.done(operand).unwrap_or(operand))),
                },
            };
            match result {
                Ok(result) => {
                    self.states[value] = Resolution::Done(result);
                    self.stack.pop();
                }
                Err(first) => self.stack.push(first),
            }
        }
        self.done(root).expect("the root was the last to leave the stack")
    }
}
