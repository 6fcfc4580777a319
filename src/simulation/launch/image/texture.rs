//! Image descriptors, and access by integer coordinates.

use super::{Texel, TexelFormat};
use crate::Result;
use crate::base::error::refuse;
use crate::ir::Dimension;
use crate::isa::Descriptors;
use crate::isa::FormatCodes;
use crate::simulation::launch::{Image, Memory, Stray, bits};

/// A descriptor leaves out the last eight bits of the address.
pub const IMAGE_ALIGNMENT: usize = 256;
const MOST_EXTENTS: [u32; 3] = [16384, 16384, 8192];
const TYPES: [(Dimension, u32); 6] = [
    (Dimension::D1, 8),
    (Dimension::D2, 9),
    (Dimension::D3, 10),
    (Dimension::Cube, 11),
    (Dimension::D1Array, 12),
    (Dimension::D2Array, 13),
];

/// What an image descriptor says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Texture {
    pub base: u64,
    pub format: &'static TexelFormat,
    pub dimension: Dimension,
    /// Along each coordinate, of which an array's last is the layer, and a cube's the face. The others are 1.
    pub extents: [u32; 3],
    pub levels: u32,
    pub selectors: u32,
}

impl Texture {
    /// A launch's image, whose texels take so many bytes from that address on.
    pub fn new(image: &Image, base: u64, bytes: usize) -> Result<Self> {
        let (dimension, extents) = match (&image.size[..], image.layers) {
            (&[width, height], layers) if image.cube && width == height => {
                (Dimension::Cube, [width, height, layers.unwrap_or(1).saturating_mul(6)])
            }
            _ if image.cube => refuse!("a cube's `size` is two equal numbers"),
            (&[width], None) => (Dimension::D1, [width, 1, 1]),
            (&[width], Some(layers)) => (Dimension::D1Array, [width, layers, 1]),
            (&[width, height], None) => (Dimension::D2, [width, height, 1]),
            (&[width, height], Some(layers)) => (Dimension::D2Array, [width, height, layers]),
            (&[width, height, depth], None) => (Dimension::D3, [width, height, depth]),
            _ => refuse!("an image's `size` has 1 to 3 numbers, and 1 or 2 beside `layers`"),
        };
        let format = TexelFormat::named(&image.format)?;
        let most = 1 + extents[..dimension.axes()].iter().max().map_or(0, |&longest| longest.max(1).ilog2());
        if !(1..=most).contains(&image.levels) {
            refuse!("an image of this size has 1 to {most} `levels`");
        }
        let texture = Self { base, format, dimension, extents, levels: image.levels, selectors: format.selectors() };
        let needed =
            if extents.contains(&0) { 0 } else { texture.texels_before(image.levels) * format.bytes() as u128 };
        if needed == 0 || needed != bytes as u128 {
            refuse!("the image takes {needed} bytes, and its buffer has {bytes}");
        }
        Ok(texture)
    }

    pub fn extents_at(&self, level: u32) -> [u32; 3] {
        let shrinks = |axis| axis < self.dimension.axes();
        [0, 1, 2].map(|axis| if shrinks(axis) { (self.extents[axis] >> level).max(1) } else { self.extents[axis] })
    }

    fn texels_before(&self, level: u32) -> u128 {
        (0..level).map(|level| self.extents_at(level).into_iter().map(u128::from).product::<u128>()).sum()
    }

    /// The dimension that an image's descriptor names.
    pub fn dimension_of(words: &[u32]) -> Option<Dimension> {
        TYPES.iter().find(|row| row.1 == words[3] >> 28).map(|row| row.0)
    }

    /// A descriptor has the layers of any array in the place of the depth.
    fn swap_layers(dimension: Dimension, [x, y, z]: [u32; 3]) -> [u32; 3] {
        if dimension == Dimension::D1Array { [x, z, y] } else { [x, y, z] }
    }

    pub fn words(&self, layout: Descriptors) -> Result<[u32; 8]> {
        let extents = Self::swap_layers(self.dimension, self.extents);
        if extents.iter().zip(MOST_EXTENTS).any(|(&extent, most)| extent > most) {
            refuse!("an image's width, height and depth or layers may be at most {MOST_EXTENTS:?}");
        }
        let [width, height, depth] = extents.map(|extent| extent - 1);
        let kind = TYPES.iter().find(|row| row.0 == self.dimension).expect("a texture is no buffer of texels").1;
        let code = self.format.code(layout.formats);
        let [second, third] = match layout.formats {
            FormatCodes::Split => [(code >> 3 | (code & 7) << 6) << layout.image_format_shift, width | height << 14],
            _ => [code << layout.image_format_shift | width << 30, width >> 2 | height << 14],
        };
        let third = third | u32::from(layout.levelled) << 31;
        let fourth = self.selectors | (self.levels - 1) << layout.last_level_shift | kind << 28;
        Ok([(self.base >> 8) as u32, (self.base >> 40) as u32 | second, third, fourth, depth, 0, 0, 0])
    }

    /// The descriptor of a buffer with the same texels.
    pub fn buffer_words(&self, layout: Descriptors) -> Result<[u32; 4]> {
        if self.dimension != Dimension::D1 {
            refuse!("the kernel takes a buffer of texels, whose `size` is one number");
        }
        let second = (self.base >> 32) as u32 | (self.format.bytes() as u32) << 16;
        let last = self.selectors | self.format.code(layout.formats) << 12 | u32::from(layout.levelled) << 24;
        Ok([self.base as u32, second, self.extents[0], last])
    }

    /// Reads the descriptor of an instruction that takes that dimension. Four words are enough for `Texels`.
    pub fn of_words(words: &[u32], dimension: Dimension, layout: Descriptors) -> Result<Self, Stray> {
        let format = |code| {
            TexelFormat::coded(code, layout.formats)
                .ok_or_else(|| format!("has a descriptor with the unknown format {code}"))
        };
        let selectors = bits(words[3], 0, 12);
        if dimension == Dimension::Texels {
            let base = u64::from(words[0]) | u64::from(bits(words[1], 0, 16)) << 32;
            let format = format(bits(words[3], 12, 7))?;
            return Ok(Self { base, format, dimension, extents: [words[2], 1, 1], levels: 1, selectors });
        }
        match Self::dimension_of(words) {
            None => return Err("has no image descriptor where it takes one".into()),
            Some(found) if found != dimension && (found, dimension) != (Dimension::Cube, Dimension::D2Array) => {
                let [taken, given]: [&str; 2] = [dimension.into(), found.into()];
                return Err(format!("takes a {taken} image, and was given a {given} one"));
            }
            Some(_) => {}
        }
        let code = bits(words[1], layout.image_format_shift, 10);
        let (code, width) = match layout.formats {
            FormatCodes::Split => ((code & 63) << 3 | code >> 6, bits(words[2], 0, 14)),
            _ => (code & 0xff, words[1] >> 30 | bits(words[2], 0, 12) << 2),
        };
        let extents = [width, bits(words[2], 14, 14), bits(words[4], 0, 13)].map(|last| last + 1);
        if dimension == Dimension::Cube && (extents[2] % 6 != 0 || extents[0] != extents[1]) {
            return Err("has a cube whose faces are no squares, or do not come in sixes".into());
        }
        Ok(Self {
            base: u64::from(words[0]) << 8 | u64::from(bits(words[1], 0, 8)) << 40,
            format: format(code)?,
            dimension,
            extents: Self::swap_layers(dimension, extents),
            levels: bits(words[3], layout.last_level_shift, 4) + 1,
            selectors,
        })
    }

    /// Where a texel lies, if it is in range. Coordinates that the dimension lacks must be 0.
    pub fn address(&self, coordinates: [u32; 3], level: u32) -> Option<u64> {
        let mut axes = coordinates.into_iter().zip((level < self.levels).then(|| self.extents_at(level))?).rev();
        let index =
            axes.try_fold(0, |index, (at, extent)| (at < extent).then(|| index * u64::from(extent) + u64::from(at)))?;
        Some(self.base + (self.texels_before(level) as u64 + index) * self.format.bytes() as u64)
    }

    /// A texel out of range has zero in every stored channel.
    pub fn load(&self, memory: &Memory, coordinates: [u32; 3], level: u32) -> Result<Texel, Stray> {
        let bytes = self.address(coordinates, level).map(|address| memory.load(address, self.format.bytes()));
        Ok(self.format.select(self.format.decode(bytes.transpose()?.unwrap_or_default()), self.selectors))
    }

    pub fn store(&self, memory: &mut Memory, coordinates: [u32; 3], level: u32, texel: Texel) -> Result<(), Stray> {
        let bytes = &self.format.encode(texel)[..self.format.bytes()];
        self.address(coordinates, level).map_or(Ok(()), |address| memory.store(address, bytes))
    }

    /// The extent along each coordinate, and last the count of levels.
    pub fn size(&self, level: u32) -> Texel {
        let exists = |axis: usize| level < self.levels && axis < self.dimension.coordinates();
        let extent = |axis: usize| if exists(axis) { self.extents_at(level)[axis] } else { 0 };
        [extent(0), extent(1), extent(2), self.levels]
    }
}
