//! The forest of natural loops. A cycle with more than one entry is not among them.

use cranelift_entity::PrimaryMap;

use super::*;

/// A natural loop. An inner loop has a lower index than the loops around it.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Loop(u32);
entity_impl!(Loop, "loop");

#[derive(Clone)]
struct LoopData {
    header: Block,
    parent: Option<Loop>,
    depth: u32,
    /// Its place in a walk of the forest from the roots down, and how many places it and the loops within it take.
    place: u32,
    size: u32,
}

#[derive(Clone)]
pub struct Loops {
    loops: PrimaryMap<Loop, LoopData>,
    innermost: SecondaryMap<Block, Option<Loop>>,
}

impl Loops {
    pub fn new(graph: &Graph, dominators: &Dominators) -> Self {
        let mut loops: PrimaryMap<Loop, LoopData> = PrimaryMap::new();
        let mut innermost: SecondaryMap<Block, Option<Loop>> = SecondaryMap::new();
        for &header in graph.order.iter().rev() {
            let latches = graph.predecessors[header].iter().copied().filter(|&from| dominators.dominates(header, from));
            let mut stack: Vec<Block> = latches.collect();
            if stack.is_empty() {
                continue;
            }
            let this = loops.push(LoopData { header, parent: None, depth: 1, place: 0, size: 1 });
            innermost[header] = Some(this);
            while let Some(block) = stack.pop() {
                let Some(mut outermost) = innermost[block] else {
                    innermost[block] = Some(this);
                    stack.extend(&graph.predecessors[block]);
                    continue;
                };
                while let Some(parent) = loops[outermost].parent {
                    outermost = parent;
                }
                if outermost != this {
                    loops[outermost].parent = Some(this);
                    loops[outermost].place = loops[this].size;
                    loops[this].size += loops[outermost].size;
                    stack.extend(&graph.predecessors[loops[outermost].header]);
                }
            }
        }
        // So far each place counts from the parent's.
        let mut taken = 0;
        for this in loops.keys().rev() {
            if let Some(parent) = loops[this].parent {
                loops[this].depth += loops[parent].depth;
                loops[this].place += loops[parent].place;
            } else {
                loops[this].place = taken;
                taken += loops[this].size;
            }
        }
        Self { loops, innermost }
    }

    /// Every loop, inner ones first.
    pub fn all(&self) -> impl DoubleEndedIterator<Item = Loop> + use<> {
        self.loops.keys()
    }

    pub fn header(&self, this: Loop) -> Block {
        self.loops[this].header
    }

    pub fn parent(&self, this: Loop) -> Option<Loop> {
        self.loops[this].parent
    }

    pub fn innermost(&self, block: Block) -> Option<Loop> {
        self.innermost[block]
    }

    /// The loops that hold a block, from the innermost outwards.
    pub fn around(&self, block: Block) -> impl Iterator<Item = Loop> {
        std::iter::successors(self.innermost[block], |&this| self.parent(this))
    }

    /// How many loops hold a block.
    pub fn depth(&self, block: Block) -> u32 {
        self.innermost[block].map_or(0, |this| self.loops[this].depth)
    }

    pub fn contains(&self, this: Loop, block: Block) -> bool {
        let LoopData { place, size, .. } = self.loops[this];
        self.innermost[block].is_some_and(|inner| (place..place + size).contains(&self.loops[inner].place))
    }
}
