//! Passes on loops.

pub mod lcssa;
pub mod licm;
pub mod partial_unroll;
pub mod rotate;
pub mod unroll;
