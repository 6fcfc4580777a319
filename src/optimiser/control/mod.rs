//! Passes on the control-flow graph.

pub mod anchors;
pub mod clone;
pub mod dce;
pub mod division_bypass;
pub mod if_conversion;
pub mod inline;
pub mod jump_threading;
pub mod reducible;
pub mod simplify_cfg;
pub mod waterfall;
