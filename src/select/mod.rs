//! From a prepared kernel to machine instructions, through the e-graph.
//!
//! Pure values float in the e-graph, while control flow and effects stay in a [`Skeleton`]. After the rules have run,
//! [`Menu`] lists the ways to get each value in each form, an extractor picks among them, and [`lower`] gives each pick
//! a block and registers.

mod combine;
mod cost_table;
mod costs;
mod entry;
mod fences;
mod files;
mod frequency;
mod image;
mod local;
mod lower;
mod matrix;
mod memory;
mod menu;
mod operands;
mod packed;
mod pairs;
mod parts;
mod placement;
mod shuffle;
mod skeleton;
mod texels;
mod wave;

pub use costs::Costs;
pub use entry::Given;
pub use lower::lower;
pub use menu::{Form, Menu, Recipe};
pub use skeleton::{Skeleton, Source};
