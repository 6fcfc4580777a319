//! From a prepared kernel to machine instructions, through the e-graph.
//!
//! Pure values float in the e-graph, while control flow and effects stay in a [`Skeleton`]. After the rules have run,
//! [`Candidates`] lists the ways to get each value in each form, an extractor picks among them, and [`lower`] gives each pick
//! a block and registers.

mod assembly;
mod candidates;
mod cost_table;
mod costs;
mod entry;
mod fences;
mod files;
mod image;
mod lane_move;
mod lds_pairs;
mod lower;
mod matrix;
mod memory;
mod operands;
mod packed;
mod parts;
mod promises;
mod reductions;
mod shuffle;
mod sinking;
mod skeleton;
mod slp;
mod stages;
mod texels;
mod wave;

pub use candidates::{Candidates, Form, Recipe};
pub use costs::Costs;
pub use entry::Given;
pub use lower::lower;
pub use skeleton::{Skeleton, Source};
