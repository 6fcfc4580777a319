//! Operations on images. Each is one instruction of the hardware's, and takes its operands in that order.

use std::fmt;
use std::str::FromStr;

use strum::{EnumString, IntoStaticStr};

use super::AtomicOp;
use crate::base::error::{Error, Result, refuse};

/// The words of a descriptor.
pub const IMAGE_WORDS: usize = 8;
pub const SAMPLER_WORDS: usize = 4;
pub const TEXELS_WORDS: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, EnumString, IntoStaticStr)]
pub enum Dimension {
    #[strum(serialize = "1d")]
    D1,
    #[strum(serialize = "2d")]
    D2,
    #[strum(serialize = "3d")]
    D3,
    #[strum(serialize = "1d_array")]
    D1Array,
    #[strum(serialize = "2d_array")]
    D2Array,
    /// Its coordinates are two on a face, from 1 to 2, and the face's number plus eight for each layer. Loads and stores
    /// take it as an array of faces.
    #[strum(serialize = "cube")]
    Cube,
    /// A buffer of texels, with a buffer descriptor that names their format.
    #[strum(serialize = "texels")]
    Texels,
}

impl Dimension {
    /// How many coordinates name a texel. The last is the layer, in an array.
    pub const fn coordinates(self) -> usize {
        match self {
            Dimension::D1 | Dimension::Texels => 1,
            Dimension::D2 | Dimension::D1Array => 2,
            Dimension::D3 | Dimension::D2Array | Dimension::Cube => 3,
        }
    }

    /// How many of them a filter interpolates along.
    pub const fn axes(self) -> usize {
        self.coordinates() - (self.is_array() || matches!(self, Dimension::Cube)) as usize
    }

    pub const fn is_array(self) -> bool {
        matches!(self, Dimension::D1Array | Dimension::D2Array)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ImageAction {
    /// Integer coordinates. Out of range, a load gives zero and a store is dropped.
    Load,
    Store,
    /// Float coordinates, through a sampler. A layer is a float too, and a whole number.
    Sample,
    /// One channel of the four texels that a linear filter would read.
    Gather,
    /// Its address is the level alone. Its channels are the extent in each coordinate, and last the count of levels.
    Size,
    /// The level that a sample would take, and the level of detail that leads to it.
    Detail,
    /// A vertex's attribute: texels with a format and an offset of its own. The format goes by its short code.
    Fetch {
        format: u8,
        offset: u16,
    },
    /// On the first channel, with the scope of the device. It is neither `Load` nor `Store`.
    Atomic(AtomicOp),
}

/// How an access finds its level.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, EnumString, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Lod {
    Zero,
    /// The address ends with it, as the coordinates' type.
    Level,
    /// From the coordinates in the other lanes of a fragment's quad, without or with a bias.
    Implicit,
    Bias,
    /// From the derivatives of the coordinates: all along x, then all along y.
    Gradients,
}

/// Its operands and results all have 32 bits. The operands are the image's descriptor, a sampler's if it has one, the
/// address and the data. The address has those that apply of: the offset, the bias, the depth to compare, the
/// gradients, the coordinates and the level.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ImageOp {
    pub action: ImageAction,
    pub dimension: Dimension,
    /// Bits 0 to 3 choose the channels that it reads or writes.
    pub channels: u8,
    pub lod: Lod,
    /// Whether a sample or a gather compares each texel with a depth, as the sampler says.
    pub compare: bool,
    /// Whether a sample or a gather moves by some texels: a signed 6-bit number in a byte for each coordinate.
    pub offset: bool,
    /// Other work-groups must see it, or it must see them.
    pub volatile: bool,
    /// Its channels are floats, which the hardware may convert from and to 16 bits for a neighbouring `fconvert`.
    pub float: bool,
}

impl ImageOp {
    pub const fn new(action: ImageAction, dimension: Dimension, channels: u8) -> Self {
        Self {
            action,
            dimension,
            channels,
            lod: Lod::Zero,
            compare: false,
            offset: false,
            volatile: false,
            float: false,
        }
    }

    pub const fn descriptor_words(self) -> usize {
        if matches!(self.dimension, Dimension::Texels) { TEXELS_WORDS } else { IMAGE_WORDS }
    }

    pub const fn sampler_words(self) -> usize {
        if matches!(self.action, ImageAction::Sample | ImageAction::Gather | ImageAction::Detail) {
            SAMPLER_WORDS
        } else {
            0
        }
    }

    pub const fn address_words(self) -> usize {
        match self.action {
            ImageAction::Size => 1,
            _ => self.before_coordinates() + self.dimension.coordinates() + matches!(self.lod, Lod::Level) as usize,
        }
    }

    pub const fn before_coordinates(self) -> usize {
        let gradients = if matches!(self.lod, Lod::Gradients) { 2 * self.dimension.axes() } else { 0 };
        self.offset as usize + matches!(self.lod, Lod::Bias) as usize + self.compare as usize + gradients
    }

    pub const fn takes_derivatives(self) -> bool {
        matches!(self.lod, Lod::Implicit | Lod::Bias)
    }

    pub const fn data_words(self) -> usize {
        match self.action {
            ImageAction::Store => self.channels.count_ones() as usize,
            ImageAction::Atomic(op) => op.operands(),
            _ => 0,
        }
    }

    pub const fn operands(self) -> usize {
        self.descriptor_words() + self.sampler_words() + self.address_words() + self.data_words()
    }

    pub const fn results(self) -> usize {
        match self.action {
            ImageAction::Store => 0,
            ImageAction::Gather => 4,
            _ => self.channels.count_ones() as usize,
        }
    }

    pub const fn writes(self) -> bool {
        matches!(self.action, ImageAction::Store | ImageAction::Atomic(_))
    }

    /// Whether the hardware has it.
    pub fn is_valid(self) -> bool {
        let Self { action, dimension, channels, lod, compare, offset, .. } = self;
        let (is_texels, is_cube) = (dimension == Dimension::Texels, dimension == Dimension::Cube);
        let from_first = channels & channels.wrapping_add(1) == 0;
        let is_plain = !(offset || compare) && lod == Lod::Zero;
        let by_integers = !(offset || compare || is_cube) && (lod == Lod::Zero || lod == Lod::Level && !is_texels);
        (1..16).contains(&channels)
            && !(offset && is_cube)
            && match action {
                ImageAction::Load => by_integers && (!is_texels || from_first),
                ImageAction::Store => by_integers && from_first,
                ImageAction::Sample => !is_texels && (!compare || channels == 1),
                ImageAction::Gather => channels.is_power_of_two() && lod == Lod::Zero && dimension.axes() == 2,
                ImageAction::Size => !is_texels && is_plain,
                ImageAction::Detail => !(is_texels || offset || compare) && lod == Lod::Implicit && channels < 4,
                ImageAction::Fetch { .. } => is_texels && is_plain && from_first,
                ImageAction::Atomic(op) => {
                    channels == 1 && is_plain && !(is_cube || op.access(4).float || op.access(4).update.is_none())
                }
            }
    }
}

const CHANNELS: &str = "rgba";

/// `image.ACTION.DIMENSION.CHANNELS`, then each flag: `image.sample.2d.rgb.level`, `image.atomic_add.1d.r`.
impl fmt::Display for ImageOp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let action = match self.action {
            ImageAction::Atomic(op) => format!("atomic_{}", <&str>::from(op)),
            ImageAction::Fetch { format, offset } => format!("fetch_{format}_at_{offset}"),
            action => format!("{action:?}").to_lowercase(),
        };
        let channels: String =
            CHANNELS.char_indices().filter(|(bit, _)| self.channels >> bit & 1 != 0).map(|(_, c)| c).collect();
        write!(f, "image.{action}.{}.{channels}", <&str>::from(self.dimension))?;
        let flags = [
            (self.lod != Lod::Zero, self.lod.into()),
            (self.compare, "compare"),
            (self.offset, "offset"),
            (self.volatile, "volatile"),
            (self.float, "float"),
        ];
        flags.into_iter().filter(|&(set, _)| set).try_for_each(|(_, name)| write!(f, ".{name}"))
    }
}

impl FromStr for ImageOp {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parts: Vec<_> = text.split('.').collect();
        let ["image", action, dimension, channels, ref flags @ ..] = parts[..] else {
            refuse!("write it as in `image.load.2d.rgba`")
        };
        let action = match (action, action.strip_prefix("atomic_").map(str::parse)) {
            ("load", _) => ImageAction::Load,
            ("store", _) => ImageAction::Store,
            ("sample", _) => ImageAction::Sample,
            ("gather", _) => ImageAction::Gather,
            ("size", _) => ImageAction::Size,
            ("detail", _) => ImageAction::Detail,
            (_, Some(Ok(op))) => ImageAction::Atomic(op),
            _ => refuse!("`{action}` is no operation on images"),
        };
        let Ok(dimension) = dimension.parse() else { refuse!("`{dimension}` is no dimension of an image") };
        let channels = CHANNELS.char_indices().filter(|&(_, c)| channels.contains(c)).map(|(bit, _)| 1 << bit).sum();
        let lod = flags.first().and_then(|flag| flag.parse().ok()).unwrap_or(Lod::Zero);
        let [compare, offset, volatile, float] =
            ["compare", "offset", "volatile", "float"].map(|it| flags.contains(&it));
        let op = Self { action, dimension, channels, lod, compare, offset, volatile, float };
        if op.to_string() != text {
            refuse!(
                "write `{text}` with channels in the order `rgba`, then `level`, `implicit`, `bias` or `gradients` if it \
                 has one, then any of `compare`, `offset`, `volatile` and `float`"
            );
        }
        Ok(op)
    }
}
