//! An optimising back end for AMD GPUs: LLVM IR or SPIR-V in, an e-graph and proved rules, machine code out.
//!
//! ```
//! use std::path::Path;
//! use wavefold::{Compiler, Emit, Options, Rules};
//!
//! let source = "
//!     @group(0) @binding(0) var<storage, read_write> data: array<f32>;
//!     @compute @workgroup_size(64)
//!     fn square(@builtin(local_invocation_index) i: u32) { data[i] = saturate(data[i] * data[i]); }";
//! let compiler = Compiler::new(Options::default(), Rules::built_in())?;
//! let output = compiler.compile(source.as_bytes(), Path::new("square.wgsl"), Emit::Asm)?;
//! let assembly = String::from_utf8_lossy(&output.bytes);
//! assert!(assembly.lines().any(|line| line.contains("v_mul_f32") && line.contains(" clamp ")));
//! # Ok::<(), wavefold::Error>(())
//! ```

// It panics if standard error is full. `stderr::tell` does not.
#![deny(clippy::print_stderr)]

// In the order of the pipeline. None imports a later one, which `tests/cli/layers.rs` checks.
mod base;

mod isa;

mod ir;

mod rules;

mod frontend;

mod optimiser;

mod codegen;

mod simulation;

mod prover;

mod driver;

mod tools;

#[doc(hidden)]
pub mod cli;

pub use base::error::{Error, Result};
pub use base::passes::Dump;
pub use driver::compiler::{Compiler, Emit, Output};
pub use driver::options::Options;
pub use driver::plugin;
pub use ir::Denormals;
pub use rules::Rules;

#[cfg(test)]
#[path = "../tests/common/tool.rs"]
mod testing;
