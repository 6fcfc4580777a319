//! Instructions on images.

use super::samples::Sample;
use crate::ir::Lod;
use spirv::ImageOperands;

use super::handles::{Handle, Image};
use super::*;
use crate::ir::{Dimension, IMAGE_WORDS, ImageOp};

/// SPIR-V's number for each channel data type and each channel order, by HSA's.
const DATA_TYPES: [u32; 16] = [0, 1, 2, 3, 15, 5, 4, 6, 7, 8, 9, 10, 11, 12, 13, 14];
const ORDERS: [u32; 20] = [1, 0, 10, 2, 11, 3, 4, 12, 5, 6, 7, 19, 15, 16, 17, 18, 8, 9, 13, 14];

/// An image operand, taken apart.
#[derive(Clone, Copy)]
pub struct Bound<'a> {
    pub image: Image,
    own: &'a [Value],
    /// A sampler's words, or a texel's coordinates.
    pub(super) rest: &'a [Value],
}

impl<'a> Bound<'a> {
    pub fn new(object: Object<'a>) -> Result<Self> {
        let Shape::Handle(Handle { image: Some(image), .. }) = object.ty.shape else { refuse!("an image is needed") };
        let (own, rest) = object.parts.split_at(image.scalars().1);
        Ok(Self { image, own, rest })
    }
}

/// Where an instruction reads or writes an image, with what its other operands say.
#[derive(Clone, Copy)]
pub(super) struct ImageUse<'a> {
    pub bound: Bound<'a>,
    pub coordinates: Object<'a>,
    pub lod: Lod,
    /// The level or the bias, if it has one.
    pub level: Option<Value>,
    /// Along x, and along y.
    pub gradients: [&'a [Value]; 2],
    pub reference: Option<Value>,
    pub offset: Option<&'a [Value]>,
    /// One pair for each texel of a gather.
    pub offsets: Option<&'a [Value]>,
    pub volatile: bool,
}

impl ImageUse<'_> {
    /// An access to `count` channels.
    pub fn op(&self, action: ImageAction, count: usize) -> ImageOp {
        let op = self.bound.image.op(action, (1 << count.min(self.bound.image.channels.into())) - 1);
        ImageOp { lod: self.lod, compare: self.reference.is_some(), volatile: op.volatile || self.volatile, ..op }
    }
}

impl<'a> Lowering<'_, 'a> {
    pub fn image(&mut self, op: Op, ty: &'a Type<'a>, operands: &[Object<'a>]) -> Result<Option<Parts>> {
        Ok(Some(match (op, operands) {
            (Op::SampledImage, [image, sampler]) => {
                image.parts.iter().chain(sampler.parts).copied().take(ty.scalars as usize).collect()
            }
            (Op::Image, &[combined]) => Bound::new(combined)?.own.into(),
            (Op::ImageRead | Op::ImageFetch, &[image, coordinates, ref extras @ ..]) => {
                self.read_texel(ty, self.image_use(image, coordinates, extras)?)?
            }
            (Op::ImageWrite, &[image, coordinates, texel, ref extras @ ..]) => {
                self.write_texel(self.image_use(image, coordinates, extras)?, texel)?
            }
            (_, &[image, coordinates, ref rest @ ..]) if let Some(kind) = Sample::of(op) => {
                let (reference, extras) = rest.split_at_checked(kind.compares.into()).ok_or_else(misfit)?;
                let reference = reference.first().map(|it| it.scalar()).transpose()?;
                self.sample(ty, ImageUse { reference, ..self.image_use(image, coordinates, extras)? }, kind)?
            }
            (Op::ImageGather, &[image, coordinates, channel, ref extras @ ..]) => {
                let Some(channel @ 0..4) = self.number(channel) else {
                    refuse!("a gather's channel must be a constant below 4")
                };
                self.gather(ty, self.image_use(image, coordinates, extras)?, channel as u8)?
            }
            (Op::ImageDrefGather, &[image, coordinates, reference, ref extras @ ..]) => {
                let reference = Some(reference.scalar()?);
                self.gather(ty, ImageUse { reference, ..self.image_use(image, coordinates, extras)? }, 0)?
            }
            (Op::ImageQueryLod, &[image, coordinates]) => self.detail(ty, self.image_use(image, coordinates, &[])?)?,
            (Op::ImageQuerySize | Op::ImageQuerySizeLod | Op::ImageQueryLevels, &[image, ref level @ ..]) => {
                let bound = Bound::new(image)?;
                let width = ty.width()?;
                let level = if let [level] = level { level.scalar()? } else { self.word(0) };
                let sizes = self.image_size(bound, level, op == Op::ImageQueryLevels)?;
                sizes.into_iter().map(|size| self.resize(size, width, false)).collect()
            }
            (Op::ImageQueryFormat | Op::ImageQueryOrder, &[image]) => {
                let &[address] = Bound::new(image)?.own else { return Err(misfit()) };
                let (word, numbers) = if op == Op::ImageQueryFormat { (0, &DATA_TYPES[..]) } else { (1, &ORDERS[..]) };
                let address = self.emit((Iadd, address, 4 * (IMAGE_WORDS as u64 + word)));
                let code = self.descriptor_at(address, 1)[0];
                let numbers: Parts = numbers.iter().map(|&number| self.word(number)).collect();
                smallvec![self.pick(&numbers, code)?]
            }
            _ => return Ok(None),
        }))
    }

    pub fn texel_pointer(&mut self, image: Object<'a>, coordinates: Object<'a>) -> Result<Object<'a>> {
        let used @ ImageUse { bound, .. } = self.image_use(image, coordinates, &[])?;
        let address = self.texel_address(used)?;
        let handle = Handle { image: Some(bound.image), has_sampler: false, coordinates: address.len() as u8 };
        Ok(self.object(self.b.arena.alloc(handle.ty()), &[bound.own, &address].concat()))
    }

    /// An atomic operation at a pointer to a texel.
    pub fn at_texel(&mut self, texel: Bound, action: ImageAction, data: &[Value]) -> &'a [Value] {
        let op = ImageOp { volatile: !matches!(action, ImageAction::Atomic(_)), ..texel.image.op(action, 1) };
        self.issue(op, texel, &[texel.rest, data].concat())
    }

    pub fn descriptor_at(&mut self, address: Value, words: usize) -> &'a [Value] {
        self.b.inst(Kind::Load(Access::new(Space::Constant, 4)), &[address], &[Width::B32; IMAGE_WORDS][..words])
    }

    fn descriptor(&mut self, bound: Bound, words: usize) -> SmallVec<[Value; 16]> {
        if bound.image.indirect { self.descriptor_at(bound.own[0], words).into() } else { bound.own.into() }
    }

    pub(super) fn issue(&mut self, op: ImageOp, bound: Bound, rest: &[Value]) -> &'a [Value] {
        let mut operands = self.descriptor(bound, op.descriptor_words());
        operands.extend_from_slice(if op.sampler_words() > 0 { bound.rest } else { &[] });
        operands.extend_from_slice(rest);
        let all_words = operands.iter().all(|&operand| self.b.width(operand) == Width::B32);
        self.ill_typed |= !op.is_valid() || operands.len() != op.operands() || !all_words;
        self.b.inst(Kind::Image(op), &operands, &[Width::B32; 4][..op.results()])
    }

    fn image_use(&self, image: Object<'a>, coordinates: Object<'a>, operands: &[Object<'a>]) -> Result<ImageUse<'a>> {
        let bound = Bound::new(image)?;
        let mut used = ImageUse {
            bound,
            coordinates,
            lod: Lod::Zero,
            level: None,
            gradients: [&[]; 2],
            reference: None,
            offset: None,
            offsets: None,
            volatile: false,
        };
        let Some((&mask, mut operands)) = operands.split_first() else { return Ok(used) };
        let mut next = || operands.split_off_first().copied().ok_or_else(misfit);
        for flag in ImageOperands::from_bits_retain(self.number(mask).ok_or_else(misfit)? as u32).iter() {
            match flag {
                ImageOperands::LOD => {
                    used.level = Some(next()?.scalar()?).filter(|&level| self.known[level] != Some(0));
                    used.lod = if used.level.is_some() { Lod::Level } else { Lod::Zero };
                }
                ImageOperands::BIAS => (used.lod, used.level) = (Lod::Bias, Some(next()?.scalar()?)),
                ImageOperands::GRAD => (used.lod, used.gradients) = (Lod::Gradients, [next()?.parts, next()?.parts]),
                ImageOperands::CONST_OFFSET | ImageOperands::OFFSET => used.offset = Some(next()?.parts),
                ImageOperands::CONST_OFFSETS | ImageOperands::OFFSETS => used.offsets = Some(next()?.parts),
                ImageOperands::MAKE_TEXEL_AVAILABLE | ImageOperands::MAKE_TEXEL_VISIBLE => {
                    used.volatile |= atomics::scope(self.number(next()?)) > ir::Scope::Group
                }
                ImageOperands::VOLATILE_TEXEL => used.volatile = true,
                ImageOperands::NON_PRIVATE_TEXEL | ImageOperands::NONTEMPORAL => {}
                ImageOperands::SIGN_EXTEND | ImageOperands::ZERO_EXTEND => {}
                ImageOperands::MIN_LOD => refuse!("a least level of detail (MinLod) is not supported"),
                _ => refuse!("the image operand {:#x} is not supported", flag.bits()),
            }
        }
        Ok(used)
    }

    /// Integer coordinates, then the level if there is one.
    fn texel_address(&mut self, used: ImageUse) -> Result<Parts> {
        let coordinates = used.coordinates.parts.get(..used.bound.image.dimension.coordinates()).ok_or_else(misfit)?;
        let mut address: Parts =
            coordinates.iter().chain(&used.level).map(|&value| self.resize(value, Width::B32, true)).collect();
        for (coordinate, &offset) in address.iter_mut().zip(used.offset.unwrap_or_default()) {
            let offset = self.resize(offset, Width::B32, true);
            *coordinate = self.emit((Iadd, *coordinate, offset));
        }
        Ok(address)
    }

    /// Gives the result its type. The channels that a format lacks are 0, but alpha is 1.
    pub(super) fn finish_texel(&mut self, ty: &Type, read: &[Value]) -> Result<Parts> {
        let width = ty.width()?;
        let one = if ty.is_float() { width.float(1.0) } else { 1 };
        let channel = |index: usize| match read.get(index) {
            Some(&word) if ty.is_float() => self.float_to(word, width),
            Some(&word) => self.resize(word, width, false),
            None => self.constant(width, if index == 3 { one } else { 0 }),
        };
        Ok((0..ty.scalars.min(4) as usize).map(channel).collect())
    }

    fn read_texel(&mut self, ty: &Type, used: ImageUse) -> Result<Parts> {
        let address = self.texel_address(used)?;
        let read = self.issue(used.op(ImageAction::Load, ty.scalars as usize), used.bound, &address);
        self.finish_texel(ty, read)
    }

    fn write_texel(&mut self, used: ImageUse, texel: Object) -> Result<Parts> {
        let op = used.op(ImageAction::Store, texel.parts.len());
        let mut operands = self.texel_address(used)?;
        for &part in &texel.parts[..op.data_words()] {
            operands.push(match texel.ty.component().shape {
                Shape::Int { signed, .. } => self.resize(part, Width::B32, signed),
                _ => self.float_to(part, Width::B32),
            });
        }
        self.issue(op, used.bound, &operands);
        Ok(Parts::new())
    }

    fn image_size(&mut self, bound: Bound, level: Value, levels: bool) -> Result<Parts> {
        let dimension = bound.image.dimension;
        if dimension == Dimension::Texels {
            // ROCr counts bytes in the descriptor's third word, and gives the width after the channel order.
            const WIDTH_WORD: u64 = 10;
            if bound.image.indirect {
                let address = self.emit((Iadd, bound.own[0], 4 * WIDTH_WORD));
                return Ok(self.descriptor_at(address, 1).into());
            }
            return Ok(smallvec![bound.own[2]]);
        }
        let is_cube = dimension == Dimension::Cube;
        let count = dimension.coordinates() - usize::from(is_cube && !bound.image.is_layered);
        let op = ImageOp::new(ImageAction::Size, dimension, if levels { 8 } else { (1 << count) - 1 });
        let level = self.resize(level, Width::B32, false);
        let mut sizes = Parts::from(self.issue(op, bound, &[level]));
        if let Some(faces) = sizes.get_mut(2).filter(|_| is_cube) {
            *faces = self.emit((Udiv, *faces, 6));
        }
        Ok(sizes)
    }
}
