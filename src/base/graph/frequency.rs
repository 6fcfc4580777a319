//! The static estimate of how often a block runs, which every cost model shares.

/// How many times a loop is taken to run.
pub const ITERATIONS: f64 = 8.0;
/// Deeper loops count as this deep, which keeps sums of weights exact.
const DEEPEST: u32 = 8;

/// How often a block within `depth` loops runs, if every branch around it is taken.
pub fn loop_weight(depth: u32) -> f64 {
    ITERATIONS.powi(depth.min(DEEPEST) as i32)
}
