//! Passes on loops.

pub mod partial_unroll;
pub mod unroll;
