//! Operations on images.

use super::memory::{Cell, Spaces};
use super::wave::Bits;
use crate::ir::{ImageAction, ImageOp, Lod, Width};
use crate::isa::Descriptors;
use crate::simulation::launch::{Sampling, Stray, Texture};

/// The results of one lane, unless they are unspecified. `quad` gives an operand in the lanes of its quad, if all are
/// active.
pub fn execute(
    op: ImageOp,
    operands: &[u64],
    spaces: &mut Spaces,
    quad: impl Fn(usize) -> Option<[u64; 4]>,
) -> Result<Option<Bits>, Stray> {
    let words: Vec<u32> = operands.iter().map(|&bits| bits as u32).collect();
    let (descriptor, rest) = words.split_at(op.descriptor_words());
    let (sampler, rest) = rest.split_at(op.sampler_words());
    let (address, data) = rest.split_at(op.address_words());
    let texture = Texture::of_words(descriptor, op.dimension, Descriptors::GFX11)?;
    let last = address[address.len() - 1];
    let level = if op.lod == Lod::Level { last } else { 0 };
    let mut given = address.iter().take(op.dimension.coordinates()).copied();
    let coordinates = [(); 3].map(|()| given.next().unwrap_or(0));
    let memory = &mut spaces.dispatch.memory;
    let texel = match op.action {
        ImageAction::Size => texture.size(last),
        ImageAction::Load => texture.load(memory, coordinates, level)?,
        ImageAction::Sample | ImageAction::Gather | ImageAction::Detail => {
            let first = descriptor.len() + sampler.len() + op.before_coordinates();
            let mut is_specified = true;
            let neighbours = || {
                let rows = [0, 1, 2]
                    .map(|axis| if axis < op.dimension.coordinates() { quad(first + axis) } else { Some([0; 4]) });
                is_specified = rows.iter().all(Option::is_some);
                Ok([0, 1, 2, 3].map(|lane| rows.map(|row| row.map_or(0.0, |row| f32::from_bits(row[lane] as u32)))))
            };
            let sampling = Sampling(sampler.try_into().expect("a sampler has four words"));
            let (texel, _) = sampling.access(op, (&texture, memory), address, neighbours)?;
            if !is_specified || op.action == ImageAction::Gather {
                return Ok(is_specified.then(|| texel.into_iter().map(u64::from).collect()));
            }
            texel
        }
        ImageAction::Store => {
            let texel = std::array::from_fn(|channel| data.get(channel).copied().unwrap_or(0));
            return texture.store(memory, coordinates, level, texel).map(|()| None);
        }
        ImageAction::Atomic(atomic) => {
            let place = texture.address(coordinates, 0).map_or(Cell::Nowhere, Cell::Device);
            [spaces.atomic(atomic, place, Width::B32, &operands[operands.len() - data.len()..])? as u32; 4]
        }
        ImageAction::Fetch { .. } => return Err("has a meaning only within the compiler".into()),
    };
    Ok(Some((0..4).filter(|channel| op.channels >> channel & 1 != 0).map(|channel| texel[channel].into()).collect()))
}
