//! What the commands for researchers and rule authors do.

pub mod bench;
mod html;
pub mod inspect;
