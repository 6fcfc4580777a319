//! How a texel's channels lie in memory.

use crate::Result;
use crate::base::error::refuse;
use crate::isa::FormatCodes;
use crate::isa::meaning::{Float, Rounding};

/// Red, green, blue and alpha: the bits of f32s, or integers.
pub type Texel = [u32; 4];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Numeric {
    Unorm,
    Snorm,
    Uint,
    Sint,
    Real,
}
use Numeric::*;

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct TexelFormat {
    /// As in GLSL.
    pub name: &'static str,
    /// Among [`FormatCodes::Short`].
    code: u32,
    /// The bits of each channel, from the lowest on.
    pub widths: &'static [u32],
    pub numeric: Numeric,
}

macro_rules! formats {
    ($($widths:tt: $($name:ident $code:literal $numeric:ident),*;)*) => {
        &[$($(TexelFormat { name: stringify!($name), code: $code, widths: &$widths, numeric: $numeric },)*)*]
    };
}

static FORMATS: &[TexelFormat] = formats! {
    [8]: r8 1 Unorm, r8_snorm 2 Snorm, r8ui 5 Uint, r8i 6 Sint;
    [16]: r16 7 Unorm, r16_snorm 8 Snorm, r16ui 11 Uint, r16i 12 Sint, r16f 13 Real;
    [32]: r32ui 20 Uint, r32i 21 Sint, r32f 22 Real;
    [8, 8]: rg8 14 Unorm, rg8_snorm 15 Snorm, rg8ui 18 Uint, rg8i 19 Sint;
    [16, 16]: rg16 23 Unorm, rg16_snorm 24 Snorm, rg16ui 27 Uint, rg16i 28 Sint, rg16f 29 Real;
    [32, 32]: rg32ui 48 Uint, rg32i 49 Sint, rg32f 50 Real;
    [11, 11, 10]: r11f_g11f_b10f 30 Real;
    [32, 32, 32]: rgb32ui 58 Uint, rgb32i 59 Sint, rgb32f 60 Real;
    [10, 10, 10, 2]: rgb10_a2 36 Unorm, rgb10_a2ui 40 Uint;
    [8, 8, 8, 8]: rgba8 42 Unorm, rgba8_snorm 43 Snorm, rgba8ui 46 Uint, rgba8i 47 Sint;
    [16, 16, 16, 16]: rgba16 51 Unorm, rgba16_snorm 52 Snorm, rgba16ui 55 Uint, rgba16i 56 Sint, rgba16f 57 Real;
    [32, 32, 32, 32]: rgba32ui 61 Uint, rgba32i 62 Sint, rgba32f 63 Real;
};

const SPLIT_LAYOUTS: [(&[u32], u32); 12] = [
    (&[8], 1),
    (&[16], 2),
    (&[8, 8], 3),
    (&[32], 4),
    (&[16, 16], 5),
    (&[11, 11, 10], 6),
    (&[10, 10, 10, 2], 9),
    (&[8; 4], 10),
    (&[32, 32], 11),
    (&[16; 4], 12),
    (&[32; 3], 13),
    (&[32; 4], 14),
];

/// A descriptor's selectors, three bits for each channel: 0 and 1 are those numbers, and from 4 on the stored channels.
const FIRST_STORED: u32 = 4;
pub const DEPTH_FORMAT: &str = "d32f";

const HALF: Float = Float(16);
const SINGLE: Float = Float(32);

impl TexelFormat {
    pub fn named(name: &str) -> Result<&'static Self> {
        let names = || Vec::from_iter(FORMATS.iter().map(|format| format.name)).join(", ");
        // A depth lies in memory as a float does.
        let found = FORMATS.iter().find(|format| format.name == if name == DEPTH_FORMAT { "r32f" } else { name });
        found.map_or_else(|| refuse!("the image format {name} is not supported; these are: {}", names()), Ok)
    }

    pub fn coded(code: u32, codes: FormatCodes) -> Option<&'static Self> {
        FORMATS.iter().find(|format| format.code(codes) == code)
    }

    /// In descriptors.
    pub fn code(&self, codes: FormatCodes) -> u32 {
        match (codes, self.code) {
            (FormatCodes::Short, code) | (FormatCodes::Long, code @ ..30) => code,
            (FormatCodes::Long, 30) => 36,
            (FormatCodes::Long, code) => code + 14,
            (FormatCodes::Split, _) => {
                let layout = SPLIT_LAYOUTS.iter().find(|row| row.0 == self.widths).expect("all widths are listed").1;
                layout << 3 | [0, 1, 4, 5, 7][self.numeric as usize]
            }
        }
    }

    /// In a typed buffer instruction, which has gfx9's two numbers the other way round.
    pub fn typed_code(&self, codes: FormatCodes) -> u8 {
        let code = self.code(codes) as u8;
        if codes == FormatCodes::Split { code >> 3 | (code & 7) << 4 } else { code }
    }

    pub fn typed(code: u8, codes: FormatCodes) -> Option<&'static Self> {
        FORMATS.iter().find(|format| format.typed_code(codes) == code)
    }

    pub fn bytes(&self) -> usize {
        self.widths.iter().sum::<u32>() as usize / 8
    }

    pub fn is_integer(&self) -> bool {
        matches!(self.numeric, Uint | Sint)
    }

    pub fn is_signed_integer(&self) -> bool {
        self.numeric == Sint
    }

    pub fn one(&self) -> u32 {
        if self.is_integer() { 1 } else { 1f32.to_bits() }
    }

    /// The selectors that give each stored channel its own place, 0 for a missing colour, and 1 for a missing alpha.
    pub fn selectors(&self) -> u32 {
        let selector =
            |channel: u32| if (channel as usize) < self.widths.len() { FIRST_STORED + channel } else { channel / 3 };
        (0..4).map(|channel| selector(channel) << (3 * channel)).sum()
    }

    pub fn select(&self, stored: Texel, selectors: u32) -> Texel {
        [0, 3, 6, 9].map(|first| match selectors >> first & 7 {
            1 => self.one(),
            selector => selector.checked_sub(FIRST_STORED).map_or(0, |channel| stored[channel as usize]),
        })
    }

    /// HSA's numbers for the channels' type and order, which ROCm puts behind an OpenCL image's descriptor.
    pub fn hsa_type_and_order(&self) -> Option<[u32; 2]> {
        let size = [8, 16, 32].iter().position(|&width| width == self.widths[0])? as u32;
        let first = match self.numeric {
            Snorm => 0,
            Unorm => 2,
            Sint => 8,
            Uint => 11,
            Real => 13,
        };
        Some([first + size, [1, 3, 6, 8][self.widths.len() - 1]])
    }

    /// The stored channels. Those that the format lacks are 0.
    pub fn decode(&self, bytes: &[u8]) -> Texel {
        let mut bits = bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u128::from(byte));
        let mut texel = [0; 4];
        for (channel, &width) in texel.iter_mut().zip(self.widths) {
            let most = u32::MAX >> (32 - width);
            let raw = bits as u32 & most;
            let signed = (bits as i32) << (32 - width) >> (32 - width);
            *channel = match self.numeric {
                Unorm => (raw as f32 / most as f32).to_bits(),
                Snorm => (signed as f32 / (most >> 1) as f32).max(-1.0).to_bits(),
                Sint => signed as u32,
                Real if width < 32 => {
                    HALF.convert((raw << 15u32.saturating_sub(width)).into(), SINGLE, Rounding::Nearest) as u32
                }
                Uint | Real => raw,
            };
            bits >>= width;
        }
        texel
    }

    /// The first [`TexelFormat::bytes`] hold the texel. Values beyond a channel's range saturate.
    pub fn encode(&self, texel: Texel) -> [u8; 16] {
        let packed = texel.iter().zip(self.widths).rev().fold(0, |bits: u128, (&channel, &width)| {
            let most = u32::MAX >> (32 - width);
            let value = f32::from_bits(channel);
            let scaled = |least: f32, scale: u32| {
                (f64::from(value.clamp(least, 1.0)) * f64::from(scale)).round_ties_even() as i32
            };
            let raw = match self.numeric {
                Unorm => scaled(0.0, most) as u32,
                Snorm => scaled(-1.0, most >> 1) as u32,
                Uint => channel.min(most),
                Sint => (channel as i32).clamp(!(most >> 1) as i32, (most >> 1) as i32) as u32,
                Real if width == 32 => channel,
                Real if width == 16 => SINGLE.convert(channel.into(), HALF, Rounding::Nearest) as u32,
                // The floats of 10 and 11 bits are f16s with no sign, and with their last bits cut off.
                Real if value < 0.0 => 0,
                Real => SINGLE.convert(channel.into(), HALF, Rounding::Zero) as u32 >> (15 - width),
            };
            bits << width | u128::from(raw & most)
        });
        packed.to_le_bytes()
    }
}
