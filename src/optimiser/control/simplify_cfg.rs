//! CFG simplification and loop canonicalisation, which follow each pass that changes the body.

use cranelift_entity::{EntityRef, SecondaryMap};
use smallvec::SmallVec;

use super::dce;
use crate::base::collections::Map;
use crate::base::graph::Graph;
use crate::ir::{Block, HIDDEN_BYTES, Input, Kind, OpName, Space, Unroll, Value};
use crate::optimiser::analysis::Cfg;
use crate::optimiser::body::{Action, BlockData, Body, Edge, Effect, Exit, Resolver, Values};

/// Each round can expose more for the next. Few kernels need more than two.
const MOST_ROUNDS: usize = 8;

/// Carries out replacements, folds branches, removes dead code and joins blocks. The graph must be reducible. Then:
///
/// - Only a branch leads to a branch's target, which has no parameters. So every loop has exit blocks of its own.
/// - A loop's header has two predecessors, its preheader and its latch, and both end in jumps.
/// - Every edge but a latch's leads to a higher number, and a loop's blocks have consecutive numbers.
pub fn simplify(body: &mut Body) -> Cfg {
    for _ in 0..MOST_ROUNDS {
        let again = propagate(body);
        dce::remove(body);
        if !(shorten(body) | again) {
            break;
        }
    }
    body.apply_replacements();
    split_edges(body);
    shape_loops(body);
    let cfg = Cfg::new(body);
    let order = cfg.nested_order();
    if order.iter().copied().eq(body.blocks.keys()) {
        return cfg;
    }
    renumber(body, &order);
    Cfg::new(body)
}

/// Visits the blocks in order, with what earlier ones folded. Tells whether a loop has something left to fold.
fn propagate(body: &mut Body) -> bool {
    let graph = body.graph();
    let mut resolver = Resolver::new(body);
    let mut reached: SecondaryMap<Block, bool> = SecondaryMap::new();
    reached[Block::ENTRY] = true;
    let mut headers = Vec::new();
    for &block in &graph.order {
        if !reached[block] {
            continue;
        }
        if !body.blocks[block].parameters.is_empty() {
            let later = |from| graph.position(from) >= graph.position(block);
            if graph.predecessors[block].iter().any(|&from| later(from)) {
                headers.push(block);
            }
            for (parameter, value) in redundant_parameters(body, &graph, block, |from| reached[from] || later(from)) {
                let value = value.unwrap_or_else(|| body.undefined(body.width(parameter)));
                let value = resolver.resolve(body, value);
                resolver.settle(parameter, value);
            }
        }
        body.edit(block, |body, data| {
            data.effects.retain_mut(|effect| {
                effect.operands.iter_mut().for_each(|value| *value = resolver.resolve(body, *value));
                let Some(values) = known_contents(body, effect) else { return !stores_nothing(body, effect) };
                effect.results.iter().zip(values).for_each(|(&result, value)| resolver.settle(result, value));
                false
            });
            data.exit.map_operands(|value| resolver.resolve(body, value));
            fold_branch(body, &mut data.exit);
        });
        body.blocks[block].exit.edges().iter().for_each(|edge| reached[edge.to] = true);
    }
    for (_, data) in body.blocks.iter_mut().filter(|&(block, _)| !reached[block]) {
        *data = BlockData::default();
    }
    headers.into_iter().any(|header| {
        let redundant = redundant_parameters(body, &graph, header, |from| reached[from]);
        redundant.into_iter().any(|(parameter, _)| resolver.resolve(body, parameter) == parameter)
    })
}

/// The parameters that always equal another value, or are undefined.
fn redundant_parameters(
    body: &Body,
    graph: &Graph,
    block: Block,
    is_live: impl Fn(Block) -> bool,
) -> Vec<(Value, Option<Value>)> {
    let sources = graph.predecessors[block].iter().filter(|&&from| is_live(from));
    let edges: SmallVec<[&Edge; 4]> =
        sources.flat_map(|&from| body.blocks[from].exit.edges()).filter(|edge| edge.to == block).collect();
    let mut seen: Map<Values, Value> = Map::default();
    let mut redundant = Vec::new();
    for (index, &parameter) in body.blocks[block].parameters.iter().enumerate() {
        let arguments = || edges.iter().map(|edge| edge.arguments[index]);
        let mut defined = arguments().filter(|&value| value != parameter && !body.is_undefined(value));
        let Some(first) = defined.next() else {
            redundant.push((parameter, None));
            continue;
        };
        // Beside an undefined argument, only a value without operands is sure to be available.
        let available = || {
            body.node(first).is_some_and(|node| node.operands().is_empty())
                || !arguments().any(|value| body.is_undefined(value))
        };
        if defined.all(|value| value == first) && available() {
            redundant.push((parameter, Some(first)));
        } else if let twin = *seen.entry(arguments().collect()).or_insert(parameter)
            && twin != parameter
        {
            redundant.push((parameter, Some(twin)));
        }
    }
    redundant
}

/// What a load reads, if that is a kernel argument or a part of a constant variable.
fn known_contents(body: &mut Body, effect: &Effect) -> Option<Values> {
    if !effect.is_plain_load() {
        return None;
    }
    let (base, offset) = body.split_offset(effect.operands[0]);
    let start = u32::try_from(offset).ok()?;
    let width = body.width(effect.results[0]);
    let end = start.checked_add(body.bytes_moved(effect))?;
    let places = (start..end).step_by(width.bytes() as usize);
    match body.kind(base)? {
        Kind::Input(Input::Arguments) if start % width.bytes() == 0 && end <= body.signature.hidden_offset() => {
            Some(places.map(|at| body.intern(Kind::Argument(at), &[], width)).collect())
        }
        Kind::Input(Input::HiddenArguments) if start % width.bytes() == 0 && end <= HIDDEN_BYTES => Some(
            places.map(|at| body.intern(Kind::Argument(body.signature.hidden_offset() + at), &[], width)).collect(),
        ),
        Kind::GlobalAddress(global) => {
            let data = &body.module.globals[global];
            let holds_pointer = data.pointers.iter().any(|pointer| pointer.at < end && start < pointer.at + 8);
            let byte = |at: u32| u64::from(data.bytes.get(at as usize).copied().unwrap_or(0));
            let bits = |at: u32| (at..at + width.bytes()).rev().fold(0, |bits, at| bits << 8 | byte(at));
            (data.space == Space::Constant && end <= data.size && !holds_pointer)
                .then(|| places.map(|at| body.constant(width, bits(at))).collect())
        }
        _ => None,
    }
}

fn stores_nothing(body: &Body, effect: &Effect) -> bool {
    matches!(effect.action, Action::Inst(Kind::Store(access)) if !access.volatile)
        && effect.data().iter().all(|&value| body.is_undefined(value))
}

fn fold_branch(body: &Body, exit: &mut Exit) {
    let Exit::Branch(condition, edges) = exit else { return };
    if let Some([opposite, ..]) = body.as_named(*condition, OpName::Not) {
        *condition = opposite;
        edges.swap(0, 1);
    }
    if let Some(bits) = body.as_constant(*condition).or(body.is_undefined(*condition).then_some(0)) {
        *exit = Exit::Jump(edges[usize::from(bits == 0)].clone());
    }
}

/// Skips empty blocks, and joins a block to its only predecessor. Tells whether that removed a branch or a parameter.
fn shorten(body: &mut Body) -> bool {
    let graph = body.graph();
    let is_header = |block| graph.predecessors[block].iter().any(|&from| graph.position(from) >= graph.position(block));
    let mut changed = false;
    for &block in graph.order.iter().rev() {
        let mut exit = std::mem::take(&mut body.blocks[block].exit);
        let bare = |to: Block| {
            let data = &body.blocks[to];
            (data.parameters.is_empty() && data.effects.is_empty() && !is_header(to)).then_some(&data.exit)
        };
        for edge in exit.edges_mut() {
            // Several edges that meet before a header stay a preheader or a latch.
            if let Some(Exit::Jump(next)) = bare(edge.to)
                && (!is_header(next.to) || graph.predecessors[edge.to].len() == 1)
            {
                *edge = next.clone();
            }
        }
        body.blocks[block].exit = match exit {
            Exit::Jump(edge) => match bare(edge.to) {
                Some(end @ (Exit::Return(_) | Exit::Unreachable)) => end.clone(),
                _ => Exit::Jump(edge),
            },
            Exit::Branch(condition, [first, second]) => match (bare(first.to), bare(second.to)) {
                (Some(Exit::Unreachable), _) | (Some(Exit::Return(_)), Some(Exit::Return(_))) => {
                    changed = true;
                    Exit::Jump(second)
                }
                (_, end) if first == second || end == Some(&Exit::Unreachable) => {
                    changed = true;
                    Exit::Jump(first)
                }
                _ => Exit::Branch(condition, [first, second]),
            },
            end => end,
        };
    }
    let graph = body.graph();
    for (_, data) in body.blocks.iter_mut().filter(|&(block, _)| !graph.reaches(block)) {
        *data = BlockData::default();
    }
    for &block in &graph.order {
        while let Exit::Jump(edge) = &body.blocks[block].exit
            && graph.predecessors[edge.to].len() == 1
        {
            let Edge { to, arguments } = edge.clone();
            let next = std::mem::take(&mut body.blocks[to]);
            changed |= !arguments.is_empty();
            next.parameters.into_iter().zip(arguments).for_each(|(old, new)| body.replace(old, new));
            body.blocks[block].effects.extend(next.effects);
            body.blocks[block].exit = next.exit;
        }
    }
    changed
}

fn split_edges(body: &mut Body) {
    let mut arrivals: SecondaryMap<Block, u32> = SecondaryMap::new();
    body.blocks.values().flat_map(|data| data.exit.edges()).for_each(|edge| arrivals[edge.to] += 1);
    for block in body.blocks.keys() {
        body.edit(block, |body, data| {
            let Exit::Branch(_, edges) = &mut data.exit else { return };
            for edge in edges.iter_mut().filter(|edge| arrivals[edge.to] > 1 || !edge.arguments.is_empty()) {
                *edge = Edge::bare(body.new_block(Exit::Jump(edge.clone())));
            }
        });
    }
}

/// Gives each loop one edge in and one edge back.
fn shape_loops(body: &mut Body) {
    let graph = body.graph();
    for &header in &graph.order {
        let predecessors = &graph.predecessors[header];
        let (entries, latches) =
            predecessors.split_at(predecessors.partition_point(|&from| graph.position(from) < graph.position(header)));
        if latches.is_empty() {
            body.blocks[header].unroll = Unroll::Free;
            continue;
        }
        for group in [entries, latches].into_iter().filter(|group| group.len() > 1) {
            let parameters = body.pin_like(&body.blocks[header].parameters.clone());
            let join = body.new_block(Exit::Jump(Edge { to: header, arguments: parameters.clone() }));
            body.blocks[join].parameters = parameters;
            group.iter().for_each(|&from| body.blocks[from].exit.edges_mut()[0].to = join);
        }
    }
}

/// Keeps the blocks of `order`, and numbers them so.
pub fn renumber(body: &mut Body, order: &[Block]) {
    let mut numbers = SecondaryMap::with_default(Block::ENTRY);
    order.iter().enumerate().for_each(|(number, &block)| numbers[block] = Block::new(number));
    body.blocks = order.iter().map(|&block| std::mem::take(&mut body.blocks[block])).collect();
    body.blocks.values_mut().flat_map(|data| data.exit.edges_mut()).for_each(|edge| edge.to = numbers[edge.to]);
}
