//! Timing of stages.

use std::time::Instant;

/// Runs a stage, and adds its time to `seconds`.
pub fn timed<T>(seconds: &mut f64, stage: impl FnOnce() -> T) -> T {
    let start = Instant::now();
    let result = stage();
    *seconds += start.elapsed().as_secs_f64();
    result
}
