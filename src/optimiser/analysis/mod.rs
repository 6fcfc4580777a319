//! Analyses. They read a body, and change nothing.

pub mod affine;
pub mod alias;
pub mod cfg;
pub mod code_motion;
pub mod code_size;
pub mod known;
pub mod location;
pub mod null;
pub mod range;
pub mod ranges;
pub mod rise;
pub mod robust;
pub mod transfer;
pub mod uniformity;
