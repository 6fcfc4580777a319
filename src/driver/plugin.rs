//! What an extractor of your own sees. [`Compiler::set_extractor`](crate::Compiler::set_extractor) plugs one in.

use cranelift_entity::EntityRef;

use crate::base::error::refuse;
use crate::codegen::extract::{self, Choices, Extracted, Flaw, Item};

/// The alternatives for one kernel.
///
/// A solution picks a candidate for each root, and for each operand of what it picks, with no cycle. Each pick is paid
/// for once, however many use it. There is always a solution, though some items may be part of none.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Problem {
    /// The candidates for each item. An item is a value in one form, such as in a VGPR.
    pub items: Vec<Vec<Candidate>>,
    /// The items that the kernel needs.
    pub roots: Vec<usize>,
}

/// One way to get an item from others.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Candidate {
    /// Without its operands. It is not negative.
    pub cost: f64,
    /// Indices of items.
    pub operands: Vec<usize>,
}

pub(crate) type Extractor = dyn Fn(&Problem) -> Vec<Option<usize>> + Send + Sync;

/// Runs a caller's extractor, and checks its picks.
pub(crate) fn extract(extractor: &Extractor, problem: &extract::Problem) -> crate::Result<Extracted> {
    // These also serve for constants that no root needs, and let the caller name what no rule selects.
    let mut choices = extract::search(problem, 0);
    if problem.total(&choices).is_err() {
        return Ok(Extracted { choices, optimal: None });
    }
    let indices = |items: &[Item]| items.iter().map(|item| item.index()).collect();
    let candidate = |it| Candidate { cost: problem.cost(it), operands: indices(problem.operands(it)) };
    let items = problem.items().map(|item| problem.candidates(item).map(candidate).collect()).collect();
    let picks = extractor(&Problem { items, roots: indices(&problem.roots) });
    let pick =
        |(item, pick): (Item, Option<usize>)| (item, pick.and_then(|at| problem.candidates(item).nth(at)).into());
    let picks: Choices = problem.items().zip(picks).map(pick).collect();
    match problem.used(&problem.roots, &picks) {
        Ok(used) => used.into_iter().for_each(|item| choices[item] = picks[item]),
        Err(Flaw::Missing(item)) => refuse!("the extractor picked none of the candidates of item {}", item.index()),
        Err(Flaw::Cycle(items)) => refuse!("the extractor's picks form a cycle through items {:?}", indices(&items)),
    }
    Ok(Extracted { choices, optimal: None })
}
