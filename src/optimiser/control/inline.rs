//! Inlining: reads a kernel's function, and every function that it calls, into one body.

use cranelift_entity::SecondaryMap;

use crate::Result;
use crate::base::collections::Map;
use crate::base::error::refuse;
use crate::ir::{Block, Function, FunctionId, Global, Kind, Module, Slot, SlotData, Space, Terminator, Value};
use crate::optimiser::body::{Body, Edge, Effect, Exit, PrivateVariable, Values};

/// The most instructions and blocks that a kernel may have once its calls are inlined.
pub const MOST_INSTRUCTIONS: u64 = 4_000_000;

pub fn inline(body: &mut Body, function: FunctionId) -> Result<()> {
    let reached = check_calls(body.module, function)?;
    let insts = reached.iter().flat_map(|&id| body.module.functions[id].blocks.values()).flat_map(|data| &data.insts);
    let folds_branches = !{ insts }.any(|inst| inst.kind.crosses_lanes());
    let first = Call { function, arguments: Values::new(), entry: Block::ENTRY, after: None };
    let mut inliner =
        Inliner { body, folds_branches, waiting: vec![first], originals: Map::default(), privates: Map::default() };
    while let Some(call) = inliner.waiting.pop() {
        inliner.expand(&call);
    }
    Ok(())
}

fn callees<'f>(function: &'f Function) -> impl Iterator<Item = FunctionId> + 'f {
    let insts = function.blocks.values().flat_map(|data| &data.insts);
    insts.filter_map(|inst| if let Kind::Call(callee) = inst.kind { Some(callee) } else { None })
}

/// Refuses recursion, and a kernel that would grow too large. Gives the functions that it reaches.
fn check_calls(module: &Module, kernel: FunctionId) -> Result<Vec<FunctionId>> {
    // A function without a size is on the stack.
    let mut sizes: Map<FunctionId, Option<u64>> = [(kernel, None)].into_iter().collect();
    let mut stack = vec![(kernel, callees(&module.functions[kernel]))];
    while let Some((id, rest)) = stack.last_mut() {
        if let Some(callee) = rest.next() {
            match sizes.get(&callee) {
                Some(Some(_)) => {}
                Some(None) => {
                    refuse!("function {:?} is recursive, which is not supported", module.functions[callee].name)
                }
                None => {
                    sizes.insert(callee, None);
                    stack.push((callee, callees(&module.functions[callee])));
                }
            }
            continue;
        }
        let function = &module.functions[*id];
        let own: u64 = function.blocks.values().map(|data| data.insts.len() as u64 + 1).sum();
        let size = own + callees(function).filter_map(|callee| sizes[&callee]).sum::<u64>();
        if size > MOST_INSTRUCTIONS {
            refuse!(
                "function {:?} has over {MOST_INSTRUCTIONS} instructions once its calls are inlined",
                function.name
            );
        }
        sizes.insert(*id, Some(size));
        stack.pop();
    }
    Ok(sizes.into_keys().collect())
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
    /// Not in a kernel that works across lanes, where an edge that is never taken may keep a block in its loop.
    folds_branches: bool,
    waiting: Vec<Call>,
    originals: Map<(FunctionId, Slot), Slot>,
    privates: Map<Global, Slot>,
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
                    let kind = self.rename(inst.kind, &slots);
                    let result = inst.results[0];
                    values[result] = Some(self.body.make(kind, &operands, function.widths[result]));
                    continue;
                }
                let results: Values = inst.results.iter().map(|&value| self.body.pin(function.widths[value])).collect();
                inst.results.iter().zip(&results).for_each(|(&old, &new)| values[old] = Some(new));
                if let Kind::Call(function) = inst.kind {
                    let after = self.body.new_block(Exit::Unreachable);
                    self.body.blocks[after].parameters = results;
                    self.waiting.push(Call { function, arguments: operands, entry: block, after: Some(after) });
                    block = after;
                } else {
                    self.body.blocks[block].effects.push(Effect::new(inst.kind, &operands, &results, inst.line));
                }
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

    /// Gives a function's slots, and the module's private variables, their slots in the body.
    fn rename(&mut self, kind: Kind, slots: &[Slot]) -> Kind {
        match kind {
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
