//! OpenCL C's image functions, by name.

use spirv::{ImageOperands, SamplerAddressingMode, SamplerFilterMode};

use super::super::handles::{Handle, sampler_words};
use super::super::images::Bound;
use super::*;

/// What OpenCL C adds to SPIR-V's numbers.
const FIRST_ORDER: u64 = 0x10b0;
const FIRST_DATA_TYPE: u64 = 0x10d0;

impl<'a> Lowering<'_, 'a> {
    pub(super) fn named_image(&mut self, call: Call<'_, 'a>) -> Result<Option<Parts>> {
        let Call { name, ty, arguments, .. } = call;
        let [reads, writes] = ["read_image", "write_image"].map(|start| name.starts_with(start));
        let has_level = self.literal(ImageOperands::LOD.bits());
        Ok(Some(match *arguments {
            [flags] if name == "__translate_sampler_initializer" => {
                let flags = self.number(flags).ok_or_else(misfit)? as u32;
                let addressing = SamplerAddressingMode::from_u32(flags >> 1 & 7).ok_or_else(misfit)?;
                let filter = SamplerFilterMode::from_u32(flags >> 5 & 1).ok_or_else(misfit)?;
                let words = sampler_words(addressing, flags & 1 != 0, filter);
                words.into_iter().map(|word| self.word(word)).collect()
            }
            [image, sampler, coordinates, ref level @ ..] if reads && matches!(sampler.ty.shape, Shape::Handle(_)) => {
                if level.len() > 1 {
                    refuse!("sampling with gradients is not supported");
                }
                let handle = Handle { image: Some(Bound::new(image)?.image), has_sampler: true, coordinates: 0 };
                let combined = self.object(self.b.arena.alloc(handle.ty()), &[image.parts, sampler.parts].concat());
                let mut operands: Objects = smallvec![combined, coordinates];
                operands.extend(level.iter().flat_map(|&level| [has_level, level]));
                self.run(Op::ImageSampleExplicitLod, ty, &operands)?
            }
            [_, _] if reads => self.run(Op::ImageRead, ty, arguments)?,
            [_, _, _] if writes => self.run(Op::ImageWrite, ty, arguments)?,
            [image, coordinates, level, texel] if writes => {
                self.run(Op::ImageWrite, ty, &[image, coordinates, texel, has_level, level])?
            }
            [image] if name.starts_with("get_image_") => return self.named_query(name, ty, image),
            _ => return Ok(None),
        }))
    }

    fn named_query(&mut self, name: &str, ty: &'a Type<'a>, image: Object<'a>) -> Result<Option<Parts>> {
        let name = name.trim_start_matches("get_image_");
        if let Some(what) = name.strip_prefix("channel_") {
            let (op, first) = match what {
                "order" => (Op::ImageQueryOrder, FIRST_ORDER),
                _ => (Op::ImageQueryFormat, FIRST_DATA_TYPE),
            };
            let number = self.run(op, ty, &[image])?[0];
            return Ok(Some(smallvec![self.emit((OpName::Iadd, number, first))]));
        }
        let op = if name == "num_mip_levels" { Op::ImageQueryLevels } else { Op::ImageQuerySize };
        let mut sizes = self.run(op, ty, &[image])?;
        let index = match name {
            "width" | "num_mip_levels" => 0,
            "height" => 1,
            "depth" => 2,
            "array_size" => sizes.len() - 1,
            "dim" => {
                sizes.resize(ty.scalars.min(4) as usize, self.word(0));
                return Ok(Some(sizes));
            }
            _ => return Ok(None),
        };
        Ok(Some(smallvec![*sizes.get(index).ok_or_else(misfit)?]))
    }
}
