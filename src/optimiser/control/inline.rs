//! Inlining: reads a kernel or a function that stays a call into one body, with every callee that does not stay.

use cranelift_entity::SecondaryMap;

use super::call_graph::{CallGraph, Need};
use super::convention::Convention;
use super::stack::StackPointer;
use crate::base::collections::Map;
use crate::ir::{Block, FunctionId, Global, Input, Kind, Slot, SlotData, Space, Terminator, Value, Width};
use crate::optimiser::body::{Body, Edge, Exit, PrivateVariable, Values};

pub fn inline(body: &mut Body, calls: &CallGraph) {
    let function = body.linkage.callee.unwrap_or(calls.kernel.function);
    let mut first = Call { function, arguments: Values::new(), entry: Block::ENTRY, after: None };
    let mut given = Map::default();
    if body.linkage.callee.is_some() {
        let convention = Convention::new(calls, function);
        let mut inputs = convention.enter(body);
        given.extend(convention.needs.iter().copied().zip(inputs.drain(..convention.needs.len())));
        let last = body.new_block(Exit::Return(Values::new()));
        let results: Values = convention.results.iter().map(|&width| body.new_parameter(last, width)).collect();
        convention.leave(body, last, &results);
        first = Call { arguments: inputs, after: Some(last), ..first };
    }
    let mut inliner = Inliner {
        stack: calls.has.allocas.then(|| StackPointer::new(body)),
        body,
        calls,
        folds_branches: !calls.has.work_across_lanes,
        waiting: vec![first],
        given,
        originals: Map::default(),
        privates: Map::default(),
        overflows: Map::default(),
    };
    while let Some(call) = inliner.waiting.pop() {
        inliner.expand(&call);
    }
}

struct Call {
    function: FunctionId,
    arguments: Values,
    /// The block that the callee's code continues.
    entry: Block,
    /// Where it returns to. The kernel has no such block.
    after: Option<Block>,
}

struct Inliner<'b, 'm> {
    body: &'b mut Body<'m>,
    calls: &'b CallGraph<'b>,
    /// Not in a kernel that works across lanes, where an edge that is never taken may keep a block in its loop.
    folds_branches: bool,
    waiting: Vec<Call>,
    /// There is none in a kernel that allocates nothing.
    stack: Option<StackPointer>,
    /// What a called function gets from its caller, in place of computing it.
    given: Map<Need, Value>,
    originals: Map<(FunctionId, Slot), Slot>,
    privates: Map<Global, Slot>,
    /// For each callee, the variable with the words that its registers do not take.
    overflows: Map<FunctionId, Slot>,
}

impl Inliner<'_, '_> {
    fn expand(&mut self, call: &Call) {
        let function = &self.body.module.functions[call.function];
        let slots: Vec<Slot> = (function.slots.iter())
            .map(|(slot, &data)| {
                let original = *self.originals.entry((call.function, slot)).or_insert(self.body.slots.next_key());
                self.body.slots.push(PrivateVariable { data, original })
            })
            .collect();
        let mut values: SecondaryMap<Value, Option<Value>> = SecondaryMap::with_capacity(function.widths.len());
        let read = |values: &SecondaryMap<Value, Option<Value>>, old: &[Value]| -> Values {
            old.iter().map(|&value| values[value].expect("a definition dominates its uses")).collect()
        };
        let mut blocks: SecondaryMap<Block, Option<Block>> = SecondaryMap::new();
        // A block is found only after all that dominate it have been read.
        let mut found = vec![(Block::ENTRY, call.entry, call.arguments.clone())];
        while let Some((old, mut block, parameters)) = found.pop() {
            let data = &function.blocks[old];
            data.parameters.iter().zip(parameters).for_each(|(&old, new)| values[old] = Some(new));
            for inst in &data.insts {
                self.body.line = inst.line;
                let operands = read(&values, inst.operands);
                if inst.kind.is_pure() {
                    let result = inst.results[0];
                    values[result] = Some(self.make(inst.kind, &operands, function.widths[result], &slots));
                    continue;
                }
                let widths = inst.results.iter().map(|&value| function.widths[value]);
                let results = self.effect(inst.kind, operands, widths, &mut block);
                inst.results.iter().zip(results).for_each(|(&old, new)| values[old] = Some(new));
            }
            let mut edge = |body: &mut Body, edge: &crate::ir::Edge| {
                let to = *blocks[edge.to].get_or_insert_with(|| {
                    let new = body.new_block(Exit::Unreachable);
                    let target = &function.blocks[edge.to];
                    for &parameter in &target.parameters {
                        body.new_parameter(new, function.widths[parameter]);
                    }
                    body.blocks[new].unroll = target.unroll;
                    found.push((edge.to, new, body.blocks[new].parameters.clone()));
                    new
                });
                Edge { to, arguments: read(&values, edge.arguments) }
            };
            self.body.blocks[block].exit = match &data.terminator {
                Terminator::Jump(only) => Exit::Jump(edge(self.body, only)),
                Terminator::Branch(condition, edges) => {
                    let condition = read(&values, &[*condition])[0];
                    match self.body.as_constant(condition).filter(|_| self.folds_branches) {
                        Some(bits) => Exit::Jump(edge(self.body, &edges[usize::from(bits == 0)])),
                        None => Exit::Branch(condition, edges.each_ref().map(|each| edge(self.body, each))),
                    }
                }
                Terminator::Return(results) => call.after.map_or(Exit::Return(Values::new()), |to| {
                    Exit::Jump(Edge { to, arguments: read(&values, results) })
                }),
                Terminator::Unreachable => Exit::Unreachable,
            };
        }
    }

    /// Adds what is not pure to a block, and gives its results. A call that is inlined changes the block.
    fn effect(
        &mut self,
        kind: Kind,
        operands: Values,
        widths: impl Iterator<Item = Width>,
        block: &mut Block,
    ) -> Values {
        match (kind, self.stack) {
            (Kind::Call(callee), _) if self.calls.node(callee).stays => return self.invoke(callee, &operands, *block),
            (Kind::Stack(op), Some(stack)) => return stack.lower(self.body, *block, op, &operands),
            (Kind::Stack(_), None) => return widths.map(|width| self.body.constant(width, 0)).collect(),
            _ => {}
        }
        let results: Values = widths.map(|width| self.body.pin(width)).collect();
        let Kind::Call(function) = kind else {
            self.body.append(*block, kind, &operands, &results);
            return results;
        };
        let after = self.body.new_block(Exit::Unreachable);
        self.body.blocks[after].parameters = results.clone();
        if let Some(stack) = self.stack {
            let top = stack.get(self.body, *block);
            stack.set(self.body, after, top);
        }
        let entry = std::mem::replace(block, after);
        self.waiting.push(Call { function, arguments: operands, entry, after: Some(after) });
        results
    }

    fn invoke(&mut self, callee: FunctionId, arguments: &[Value], block: Block) -> Values {
        let convention = Convention::new(self.calls, callee);
        let mut inputs: Values =
            convention.needs.iter().map(|&(kind, width)| self.make(kind, &[], width, &[])).collect();
        inputs.extend_from_slice(arguments);
        let address = convention.variable().map(|data| {
            let new = PrivateVariable { data, original: self.body.slots.next_key() };
            let slot = *self.overflows.entry(callee).or_insert_with(|| self.body.slots.push(new));
            self.body.make(Kind::SlotAddress(slot), &[], Width::B32)
        });
        convention.call(self.body, block, &inputs, address)
    }

    fn make(&mut self, kind: Kind, operands: &[Value], width: Width, slots: &[Slot]) -> Value {
        if let Some(&value) = self.given.get(&(kind, width)) {
            return value;
        }
        let kind = self.rename(kind, slots);
        let value = self.body.make(kind, operands, width);
        match self.calls.first_argument {
            first @ 1.. if kind == Kind::Input(Input::Arguments) => self.body.offset(value, first.into()),
            _ => value,
        }
    }

    /// Gives a function's slots, and the module's private variables, their slots in the body.
    fn rename(&mut self, kind: Kind, slots: &[Slot]) -> Kind {
        match kind {
            Kind::Argument(offset) => Kind::Argument(self.calls.first_argument + offset),
            Kind::SlotAddress(slot) => Kind::SlotAddress(slots[slot.as_u32() as usize]),
            Kind::GlobalAddress(global) if self.body.module.globals[global].space == Space::Private => {
                let variable = &self.body.module.globals[global];
                let data = SlotData { size: variable.size, align: variable.align };
                let new = PrivateVariable { data, original: self.body.slots.next_key() };
                Kind::SlotAddress(*self.privates.entry(global).or_insert_with(|| self.body.slots.push(new)))
            }
            other => other,
        }
    }
}
