//! Images and samplers: their descriptors, and what an access through them gives.
//!
//! An image has one level, and its rows are tightly packed.

mod format;
mod sampler;
mod texture;

pub use format::{Texel, TexelFormat};
pub use sampler::Sampling;
pub use texture::{IMAGE_ALIGNMENT, Texture};
