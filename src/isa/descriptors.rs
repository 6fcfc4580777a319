//! How the descriptors of buffers and images differ between targets.

/// A way to number the formats of texels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FormatCodes {
    /// A number for the channels' widths, above three bits for their type.
    Split,
    /// One number of seven bits.
    Long,
    /// One of six, without the rare formats.
    Short,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Descriptors {
    pub formats: FormatCodes,
    /// Where the format starts in an image's second word.
    pub image_format_shift: u32,
    /// Where its last level starts in the fourth.
    pub last_level_shift: u32,
    /// Whether each descriptor has a `resource_level` bit, which must be set.
    pub levelled: bool,
    /// Whether a buffer's descriptor chooses its range check. Otherwise the access does, and leaves out its scalar offset.
    pub chooses_check: bool,
}

impl Descriptors {
    pub const GFX9: Self = Self { formats: FormatCodes::Split, chooses_check: false, ..Self::GFX11 };
    pub const GFX10: Self = Self { formats: FormatCodes::Long, levelled: true, ..Self::GFX11 };
    pub const GFX11: Self = Self {
        formats: FormatCodes::Short,
        image_format_shift: 20,
        last_level_shift: 16,
        levelled: false,
        chooses_check: true,
    };
    pub const GFX12: Self = Self { image_format_shift: 17, last_level_shift: 15, ..Self::GFX11 };
}
