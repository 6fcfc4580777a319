//! The optimiser. `prepare` runs the passes that need the control-flow graph or the order of effects, and `egraph` then
//! applies the rules to the pure values.

pub mod analysis;
mod body;
mod control;
mod effect_rules;
pub mod egraph;
mod example;
mod export;
mod fold;
mod lane_patterns;
mod link;
mod loops;
mod memory;
mod narrow;
mod prepare;
mod prepared;
mod reassociate;
mod rewrite;
mod ssa;
#[cfg(test)]
mod tests;
pub mod tree;

pub use control::call_graph::CallGraph;
pub use example::firings_on;
pub use link::link;
pub use prepare::{INLINE, passes, prepare};
pub use prepared::*;
