//! Machine code on its way from selection to bytes: [`Selected`], then [`Linear`], then [`Allocated`].

mod allocated;
mod counters;
mod entry;
mod inst;
mod linear;
mod masks;
mod operands;
mod print;
mod selected;
mod validate;

pub use allocated::*;
pub use counters::*;
pub use entry::*;
pub use inst::*;
pub use linear::*;
pub use masks::on_masks;
pub use print::Shown;
pub use selected::*;
