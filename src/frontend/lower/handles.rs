//! The types of images and samplers, and the samplers that OpenCL writes as constants.

use smallvec::SmallVec;
use spirv::{SamplerAddressingMode, SamplerFilterMode};

use super::types::{Shape, Type};
use crate::ir::{ArgumentKind, Dimension, ImageAction, ImageOp, SAMPLER_WORDS, Width};

/// An image, a sampler or both. Its scalars are the image's, then the sampler's words.
///
/// In Vulkan a pointer to one is the thing itself, as nothing can change what it points to.
#[derive(Clone, Copy, Default)]
pub struct Handle {
    pub image: Option<Image>,
    pub has_sampler: bool,
    /// The coordinates that follow, in a pointer to a texel.
    pub coordinates: u8,
}

#[derive(Clone, Copy)]
pub struct Image {
    pub dimension: Dimension,
    /// Whether a cube has layers.
    pub is_layered: bool,
    /// How many channels its format has, or 4 if that is not known.
    pub channels: u8,
    /// Its value is a pointer to its descriptor, as in OpenCL, and not the descriptor's words.
    pub indirect: bool,
    pub read_only: bool,
    pub volatile: bool,
    /// Its type says that its texels are floats, as OpenCL's never does.
    pub float: bool,
}

impl Image {
    pub fn op(self, action: ImageAction, channels: u8) -> ImageOp {
        let by_faces = matches!(action, ImageAction::Load | ImageAction::Store | ImageAction::Atomic(_));
        let dimension = if by_faces && self.dimension == Dimension::Cube { Dimension::D2Array } else { self.dimension };
        ImageOp { volatile: self.volatile, float: self.float, ..ImageOp::new(action, dimension, channels) }
    }

    /// The width and the count of its scalars.
    pub fn scalars(self) -> (Width, usize) {
        if self.indirect { (Width::B64, 1) } else { (Width::B32, self.op(ImageAction::Load, 1).descriptor_words()) }
    }
}

impl Handle {
    pub fn widths(self) -> impl Iterator<Item = Width> {
        let (width, count) = self.image.map_or((Width::B32, 0), Image::scalars);
        let words = usize::from(self.has_sampler) * SAMPLER_WORDS + usize::from(self.coordinates);
        std::iter::repeat_n(width, count).chain(std::iter::repeat_n(Width::B32, words))
    }

    pub fn ty(self) -> Type<'static> {
        let size = self.widths().map(Width::bytes).sum();
        let scalars = self.widths().count() as u32;
        Type { shape: Shape::Handle(self), size, align: 8, scalars, depth: 0 }
    }

    /// The arguments of an OpenCL kernel that hold it.
    pub fn arguments(self) -> SmallVec<[ArgumentKind; 2]> {
        let image = self.image.map(|_| ArgumentKind::Image(None));
        image.into_iter().chain(self.has_sampler.then_some(ArgumentKind::Sampler(None))).collect()
    }
}

/// In a sampler's first word: coordinates count texels.
pub const UNNORMALISED: u32 = 1 << 15;
/// In its first word: the nearest texel is found from the coordinate itself, and not after a rounding to 1/256.
const TRUNCATE: u32 = 1 << 27;
/// In its third word: the filter that magnifies is linear.
pub const LINEAR: u32 = 1 << 20;

/// The descriptor of a sampler that is a constant. Its border is transparent black.
pub fn sampler_words(
    addressing: SamplerAddressingMode,
    normalised: bool,
    filter: SamplerFilterMode,
) -> [u32; SAMPLER_WORDS] {
    let clamp = match addressing {
        SamplerAddressingMode::Repeat => 0,
        SamplerAddressingMode::RepeatMirrored => 1,
        SamplerAddressingMode::ClampToEdge => 2,
        SamplerAddressingMode::None | SamplerAddressingMode::Clamp => 6,
    };
    let first = clamp | clamp << 3 | clamp << 6 | if normalised { 0 } else { UNNORMALISED };
    // The fields of the third word filter when magnifying, when minifying, and in depth.
    match filter {
        SamplerFilterMode::Nearest => [first | TRUNCATE, 0, 1 << 24, 0],
        SamplerFilterMode::Linear => [first, 0, LINEAR | 1 << 22 | 2 << 24, 0],
    }
}
