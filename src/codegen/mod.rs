//! Code generation, from the e-graph to bytes: `select`, `extract`, `place`, `regalloc`, `finish` and `emit`, in that
//! order. `machine` has the code that they hand on.

pub mod emit;
pub mod extract;
pub mod finish;
pub mod machine;
pub mod place;
pub mod regalloc;
pub mod select;
