//! Runs kernels: machine code in the `emulator`, and the IR in the `interpreter`. Both take a `launch`.
//! A `draw` adds the fixed functions to either. The model of `throughput` replays what the emulator did.

pub mod draw;
pub mod emulator;
pub mod interpreter;
pub mod launch;
pub mod throughput;
