//! The intermediate representation: scalar SSA with block parameters, whose operand lists lie in an arena.
//!
//! A value is a pattern of bits with a [`Width`]. Operations say how they read it, so there are no bit casts.

mod assembly;
mod builder;
pub mod device_queue;
mod effect;
mod eval;
mod function;
pub mod hidden;
mod image;
mod lane_move;
mod linked;
mod matrix;
mod module;
mod op;
mod stage;
mod state;
pub mod text;
mod validate;

pub use assembly::*;
pub use builder::Builder;
pub use effect::*;
pub use eval::{on_cube, on_face};
pub use function::*;
pub use image::*;
pub use lane_move::*;
pub use linked::*;
pub use matrix::MatrixOp;
pub use module::*;
pub use op::*;
pub use stage::*;
pub use state::*;
pub use validate::{MOST_ALIGNMENT, validate, validate_function};

pub use crate::base::graph::Block;
