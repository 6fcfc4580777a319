//! Launches: what a launch file asks for, the memory that a kernel starts with, and what comes of running it.
//!
//! The emulator and the IR interpreter share all of this, so they see the same addresses and the same junk.

mod dispatch;
mod element;
mod expectation;
mod file;
mod grid;
mod image;
mod memory;
mod outcome;
mod printf;
#[cfg(test)]
mod tests;

pub use dispatch::*;
pub use element::*;
pub use expectation::*;
pub use file::*;
pub use grid::*;
pub use image::*;
pub use memory::*;
pub use outcome::*;
pub use printf::*;
