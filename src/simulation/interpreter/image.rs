//! Operations on images.

use super::memory::{Cell, Spaces};
use super::wave::Bits;
use crate::ir::{ImageAction, ImageOp, Width};
use crate::isa::Descriptors;
use crate::simulation::launch::{Sampling, Stray, Texture};

/// The results of one lane. An image has one level, so a sample ignores the one that it names.
pub fn execute(op: ImageOp, operands: &[u64], spaces: &mut Spaces) -> Result<Bits, Stray> {
    let words: Vec<u32> = operands.iter().map(|&bits| bits as u32).collect();
    let (descriptor, rest) = words.split_at(op.descriptor_words());
    let (sampler, rest) = rest.split_at(op.sampler_words());
    let (address, data) = rest.split_at(op.address_words());
    let texture = Texture::of_words(descriptor, op.dimension, Descriptors::GFX11)?;
    let sampling = || Sampling(sampler.try_into().expect("a sampler has four words"));
    let last = address[address.len() - 1];
    let level = if op.lod == crate::ir::Lod::Level { last } else { 0 };
    let mut given = address[usize::from(op.offset)..].iter().take(op.dimension.coordinates()).copied();
    let coordinates = [(); 3].map(|()| given.next().unwrap_or(0));
    let memory = &mut spaces.dispatch.memory;
    let texel = match op.action {
        ImageAction::Size => texture.size(last),
        ImageAction::Load => texture.load(memory, coordinates, level)?,
        ImageAction::Fetch { .. } => return Err("fetches an attribute".into()),
        ImageAction::Sample | ImageAction::Gather | ImageAction::Detail => {
            let (texel, _) = sampling().access(op, (&texture, memory), address, || Err("has no quad".into()))?;
            if op.action == ImageAction::Gather {
                return Ok(texel.into_iter().map(u64::from).collect());
            }
            texel
        }
        ImageAction::Store => {
            let texel = std::array::from_fn(|channel| data.get(channel).copied().unwrap_or(0));
            return texture.store(memory, coordinates, level, texel).map(|()| Bits::new());
        }
        ImageAction::Atomic(atomic) => {
            let place = texture.address(coordinates, 0).map_or(Cell::Nowhere, Cell::Device);
            [spaces.atomic(atomic, place, Width::B32, &operands[operands.len() - data.len()..])? as u32; 4]
        }
    };
    Ok((0..4).filter(|channel| op.channels >> channel & 1 != 0).map(|channel| texel[channel].into()).collect())
}
