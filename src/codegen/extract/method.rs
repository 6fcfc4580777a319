//! The choice of extractor.

use super::{Choices, Item, Problem, search, tree::tree};
use crate::Result;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Method {
    /// The cheapest tree, which pays for a shared value at each use
    Tree,
    /// A search for the cheapest graph, in linear time
    #[default]
    Search,
    /// The cheapest graph, by integer programming; it needs the crate's `ilp` feature
    Ilp,
}

pub struct Extracted {
    pub choices: Choices,
    /// Whether no solution costs less, for an extractor that sets out to show it.
    pub optimal: Option<bool>,
}

impl Method {
    /// `rounds` is for the search. `value` numbers the value that an item is a form of, which speeds the ILP up.
    #[cfg_attr(not(feature = "ilp"), expect(unused_variables))]
    pub fn extract(self, problem: &Problem, rounds: u32, value: &dyn Fn(Item) -> usize) -> Result<Extracted> {
        match self {
            Method::Tree => Ok(Extracted { choices: tree(problem), optimal: None }),
            Method::Search => Ok(Extracted { choices: search(problem, rounds), optimal: None }),
            #[cfg(feature = "ilp")]
            Method::Ilp => Ok(super::ilp::improve(problem, search(problem, rounds), value)),
            #[cfg(not(feature = "ilp"))]
            Method::Ilp => Err(crate::Error::new("this wavefold has no ILP solver: build it with `--features ilp`")),
        }
    }
}
