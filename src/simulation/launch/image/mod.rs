//! Images and samplers: their descriptors, and what an access through them gives.
//!
//! An image's rows, layers and levels are tightly packed.

mod cube;
mod sampler;
#[cfg(test)]
mod tests;
mod texture;

pub use crate::isa::{Texel, TexelFormat};
pub use sampler::{Quad, Sampling};
pub use texture::{IMAGE_ALIGNMENT, Texture};
