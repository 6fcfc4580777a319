//! What a set of choices uses, and what that costs.

use cranelift_entity::SecondaryMap;

use super::{Choices, Item, Problem};

/// Why a set of choices is no solution.
#[derive(Debug, PartialEq, Eq)]
pub enum Flaw {
    Missing(Item),
    /// Each needs the next, and the last needs the first.
    Cycle(Vec<Item>),
}

impl Problem {
    /// The items that the choices need for `roots`, operands first.
    pub fn used(&self, roots: &[Item], choices: &Choices) -> Result<Vec<Item>, Flaw> {
        #[derive(Clone, Copy, Default)]
        enum State {
            #[default]
            New,
            Open,
            Done,
        }
        let mut states = SecondaryMap::<Item, State>::new();
        let mut order = Vec::new();
        let mut path = Vec::new();
        let mut roots = roots.iter();
        loop {
            let operands = path.last_mut().map_or(&mut roots, |(_, operands)| operands);
            match operands.next().map(|&item| (item, states[item])) {
                Some((_, State::Done)) => {}
                Some((item, State::Open)) => {
                    let cycle = path.iter().map(|&(open, _)| open).skip_while(|&open| open != item);
                    return Err(Flaw::Cycle(cycle.collect()));
                }
                Some((item, State::New)) => {
                    states[item] = State::Open;
                    path.push((item, self.operands(choices[item].expand().ok_or(Flaw::Missing(item))?).iter()));
                }
                None => {
                    let Some((item, _)) = path.pop() else { return Ok(order) };
                    states[item] = State::Done;
                    order.push(item);
                }
            }
        }
    }

    /// The cost of a solution.
    pub fn total(&self, choices: &Choices) -> Result<f64, Flaw> {
        let picks = self.used(&self.roots, choices)?.into_iter().filter_map(|item| choices[item].expand());
        Ok(picks.fold(0.0, |total, pick| total + self.cost(pick)))
    }
}
