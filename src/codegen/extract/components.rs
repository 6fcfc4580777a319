//! Orders items so that operands come first, as far as cycles allow.

use cranelift_entity::EntityRef;

use super::{Item, Problem};

/// The strongly connected components of a problem, by Tarjan's algorithm.
pub struct Components {
    /// A component's items stand together, after those of the components that it needs.
    pub order: Vec<Item>,
    numbers: Vec<u32>,
}

impl Components {
    pub fn new(problem: &Problem) -> Self {
        const OPEN: u32 = u32::MAX;
        let count = problem.items().len();
        let mut this = Self { order: Vec::with_capacity(count), numbers: vec![OPEN; count] };
        // When each item was first seen, from 1, and the earliest open item that it reaches.
        let mut seen = vec![0u32; count];
        let mut low = vec![0u32; count];
        let mut clock = 0;
        let mut open = Vec::new();
        let mut path = Vec::new();
        for start in problem.items() {
            let mut entering = Some(start).filter(|start| seen[start.index()] == 0);
            loop {
                if let Some(item) = entering.take() {
                    clock += 1;
                    (seen[item.index()], low[item.index()]) = (clock, clock);
                    path.push((item, problem.needs(item).iter(), open.len()));
                    open.push(item);
                }
                let Some((item, needs, below)) = path.last_mut() else { break };
                let item = item.index();
                let below = *below;
                match needs.next() {
                    Some(&next) if seen[next.index()] == 0 => entering = Some(next),
                    Some(next) if this.numbers[next.index()] == OPEN => low[item] = low[item].min(seen[next.index()]),
                    Some(_) => {}
                    None => {
                        path.pop();
                        if low[item] == seen[item] {
                            open[below..].iter().for_each(|member: &Item| this.numbers[member.index()] = seen[item]);
                            this.order.extend(open.drain(below..).rev());
                        } else if let Some((parent, ..)) = path.last() {
                            low[parent.index()] = low[parent.index()].min(low[item]);
                        }
                    }
                }
            }
        }
        this
    }

    pub fn together(&self, first: Item, second: Item) -> bool {
        self.numbers[first.index()] == self.numbers[second.index()]
    }

    pub fn iter(&self) -> impl Iterator<Item = &[Item]> {
        self.order.chunk_by(|&first, &second| self.together(first, second))
    }
}
