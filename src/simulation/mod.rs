//! Runs kernels: machine code in the `emulator`, and the IR in the `interpreter`. Both take a `launch`.

pub mod emulator;
pub mod interpreter;
pub mod launch;
