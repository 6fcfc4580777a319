//! Live-range splitting: gives each constraint values of its own, joined to the program by copies, so that constraints
//! never conflict. For phis this is Sreedhar's Method I. Coalescing then takes most of the copies away again.

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use super::{Assignment, Code, Context, Home, Mention, Purpose, Step, Value, operands};
use crate::base::collections::Map;
use crate::base::graph::{Block, Dominators};

type Tuple = SmallVec<[Value; 4]>;

/// A place between instructions.
type Gap = (Block, u32);

#[derive(Clone, Copy)]
struct Definition {
    after: Gap,
    /// The first dword of the instruction's result that it belongs to, and its own index there.
    within: Option<(Value, usize)>,
}

/// A source that needs neighbours.
struct TupleUse {
    gap: Gap,
    step: usize,
    first_use: usize,
}

pub fn isolate(Assignment { code, plan, .. }: &mut Assignment, _: &mut Context) {
    let share = plan.shares_tuples;
    let definitions = definitions(code);
    let mut demands: Vec<(Tuple, SmallVec<[TupleUse; 1]>)> = Vec::new();
    let mut alone = Vec::new();
    let mut known: Map<(Tuple, Option<Gap>), usize> = Map::default();
    for (block, data) in &code.blocks {
        for (index, step) in data.steps.iter().enumerate().filter(|(_, step)| step.is_instruction()) {
            let mut next_use = 0;
            for source in operands(&step.uses) {
                let first_use = next_use;
                next_use += source.len();
                let is_bound = [step.tied, step.vcc].contains(&Some(source[0].operand))
                    || source.iter().all(|mention| code.values[mention.value].is_undefined());
                if !is_bound && (source.len() == 1 || is_part_of_a_result(source, &definitions, code)) {
                    continue;
                }
                let tuple: Tuple = source.iter().map(|mention| mention.value).collect();
                let demand =
                    TupleUse { gap: ready(&tuple, &definitions).max((block, step.settled)), step: index, first_use };
                if is_bound {
                    alone.push((tuple, demand));
                    continue;
                }
                let entry = *known.entry((tuple.clone(), (!share).then_some(demand.gap))).or_insert(demands.len());
                if entry == demands.len() {
                    demands.push((tuple, SmallVec::new()));
                }
                demands[entry].1.push(demand);
            }
        }
    }
    let hoister = (share && !demands.is_empty()).then(|| Hoister::new(code));
    for (tuple, demands) in &demands {
        match hoister.as_ref().and_then(|hoister| hoister.gap(demands, ready(tuple, &definitions).0, code)) {
            Some(gap) => gather(code, tuple, gap, demands),
            None => {
                demands.chunk_by(|a, b| a.gap.0 == b.gap.0).for_each(|local| gather(code, tuple, local[0].gap, local));
            }
        }
    }
    for (tuple, demand) in alone {
        gather(code, &tuple, demand.gap, &[demand]);
    }
    isolate_phis(code);
    code.blocks.values_mut().for_each(|block| block.sort());
}

fn definitions(code: &Code) -> SecondaryMap<Value, Definition> {
    let mut definitions = SecondaryMap::with_default(Definition { after: (Block::ENTRY, 0), within: None });
    definitions.resize(code.values.len());
    for (block, data) in &code.blocks {
        data.phis.iter().for_each(|phi| definitions[phi.result].after = (block, data.start));
        for step in &data.steps {
            for result in operands(&step.defs) {
                for (index, def) in result.iter().enumerate() {
                    let within = (step.is_instruction()).then_some((result[0].value, index));
                    definitions[def.value] = Definition { after: (block, step.after()), within };
                }
            }
        }
    }
    definitions
}

/// The first place where all of a tuple's values are defined.
fn ready(tuple: &[Value], definitions: &SecondaryMap<Value, Definition>) -> Gap {
    tuple.iter().fold((Block::ENTRY, 0), |gap, &value| gap.max(definitions[value].after))
}

fn is_part_of_a_result(source: &[Mention], definitions: &SecondaryMap<Value, Definition>, code: &Code) -> bool {
    definitions[source[0].value].within.is_some_and(|(result, first)| {
        let follows = |(mention, index): (&Mention, usize)| definitions[mention.value].within == Some((result, index));
        first as i32 % code.alignment(source.len()) == 0 && source.iter().zip(first..).all(follows)
    })
}

fn gather(code: &mut Code, tuple: &[Value], (block, at): Gap, demands: &[TupleUse]) {
    let copies: Tuple = tuple.iter().map(|&value| code.twin(value, Home::Register)).collect();
    for demand in demands {
        let uses = &mut code.blocks[demand.gap.0].steps[demand.step].uses[demand.first_use..];
        uses.iter_mut().zip(&copies).for_each(|(mention, &copy)| mention.value = copy);
    }
    let defined = copies.into_iter().zip(tuple.iter().copied()).filter(|&(_, from)| !code.values[from].is_undefined());
    code.blocks[block].steps.push(Step::copy(Purpose::Gather, at, defined));
}

struct Hoister {
    dominators: Dominators,
    /// The nearest dominator of each block that lies in fewer loops.
    outside: SecondaryMap<Block, Option<Block>>,
}

impl Hoister {
    fn new(code: &Code) -> Self {
        let dominators = Dominators::new(code.graph);
        let mut outside: SecondaryMap<Block, Option<Block>> = SecondaryMap::new();
        for &block in &code.graph.order {
            let mut candidates = std::iter::successors(dominators.parent(block), |&above| outside[above]);
            outside[block] = candidates.find(|&above| code.blocks[above].loop_depth < code.blocks[block].loop_depth);
        }
        Self { dominators, outside }
    }

    /// One place that serves all the demands, unless it would run more often than one of them.
    fn gap(&self, demands: &[TupleUse], ready: Block, code: &Code) -> Option<Gap> {
        let first = demands[0].gap;
        let last = demands[demands.len() - 1].gap;
        let mut block = self.dominators.common(first.0, last.0);
        for demand in demands {
            if !self.dominators.dominates(block, demand.gap.0) {
                block = self.dominators.common(block, demand.gap.0);
            }
        }
        while let Some(above) = self.outside[block].filter(|&above| above >= ready) {
            block = above;
        }
        let depth = |block: Block| code.blocks[block].loop_depth;
        let gap = if block == first.0 { first } else { (block, code.blocks[block].end) };
        demands.iter().all(|demand| depth(block) <= depth(demand.gap.0)).then_some(gap)
    }
}

/// Copies on both sides of each phi leave it values that are live on its edges alone, even on critical ones.
fn isolate_phis(code: &mut Code) {
    let mut leaving: SecondaryMap<Block, Vec<(Value, Value)>> = SecondaryMap::new();
    for block in code.blocks.keys() {
        let mut phis = std::mem::take(&mut code.blocks[block].phis);
        let mut entering = Vec::new();
        for phi in &mut phis {
            let result = phi.result;
            let home = code.values[phi.result].home;
            phi.result = code.twin(result, home);
            entering.push((result, phi.result));
            for (from, input) in &mut phi.incoming {
                let copy = code.twin(*input, home);
                leaving[*from].push((copy, std::mem::replace(input, copy)));
            }
        }
        let data = &mut code.blocks[block];
        data.phis = phis;
        if !entering.is_empty() {
            data.steps.push(Step::copy(Purpose::Enter, data.start, entering));
        }
    }
    for (block, copies) in leaving.iter().filter(|(_, copies)| !copies.is_empty()) {
        let data = &mut code.blocks[block];
        data.steps.push(Step::copy(Purpose::Leave, data.end, copies.iter().copied()));
    }
}
