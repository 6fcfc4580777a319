//! Sampler descriptors, and access by float coordinates.

use super::cube;
use super::{Texel, Texture};
use crate::ir::{Compare, Dimension, ImageAction, ImageOp, Lod};
use crate::simulation::launch::Mipmap;
use crate::simulation::launch::{AddressMode, Filter, Memory, Sampler, Stray, bits};

const REPEAT: u32 = 0;
const MIRROR: u32 = 1;
const EDGE: u32 = 2;
const MIRROR_ONCE: u32 = 3;
const BORDER: u32 = 6;

const UNNORMALIZED: u32 = 1 << 15;
/// Without it, the hardware rounds a coordinate to a 256th of a texel before it picks the nearest one.
const TRUNCATE: u32 = 1 << 27;
const SUBTEXELS: f64 = 256.0;
const LINEAR_MAGNIFICATION: u32 = 1 << 20;
const LINEAR_MINIFICATION: u32 = 1 << 22;
/// Where the comparison starts in the first word, and the filter between levels in the third.
const COMPARISON: u32 = 12;
const MIPMAP: u32 = 26;

/// A sampler descriptor. Its limits on the level of detail, its bias and its anisotropy are not modelled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sampling(pub [u32; 4]);

impl From<Sampler> for Sampling {
    fn from(Sampler { normalized, address, filter, min_filter, mipmap, compare }: Sampler) -> Self {
        let mode = match address {
            AddressMode::Repeat => REPEAT,
            AddressMode::MirroredRepeat => MIRROR,
            AddressMode::ClampToEdge => EDGE,
            AddressMode::None | AddressMode::ClampToBorder => BORDER,
        };
        let linear = |filter, bit| if filter == Filter::Linear { bit } else { 0 };
        let filters = linear(filter, LINEAR_MAGNIFICATION) | linear(min_filter.unwrap_or(filter), LINEAR_MINIFICATION);
        let truncate = if filters == 0 { TRUNCATE } else { 0 };
        let first = (mode * 0o111) | truncate | compare.map_or(0, |it| (it as u32) << COMPARISON);
        Self([first | if normalized { 0 } else { UNNORMALIZED }, 0, filters | (mipmap as u32) << MIPMAP, 0])
    }
}

/// The coordinates in the four lanes of a quad, if all have them.
pub type Quad = Result<[[f32; 3]; 4], Stray>;

/// Along one axis: the first of two neighbouring texels, which may lie outside the image, and the weight of the second.
type Span = (i64, f64);

/// One lane's access.
struct Lookup<'l> {
    sampling: Sampling,
    texture: &'l Texture,
    memory: &'l Memory,
    coordinates: [f32; 3],
    /// A signed 6-bit count of texels in a byte for each axis.
    offsets: u32,
    reference: Option<f32>,
}

impl Sampling {
    /// Coordinates count texels, whatever the descriptor said.
    #[must_use]
    pub fn unnormalized(mut self) -> Self {
        self.0[0] |= UNNORMALIZED;
        self
    }

    /// The four channels of a sample, a gather or a query, and the address of a texel that it reads. The quad is asked
    /// for only where the result depends on it. Filter weights are exact, where the hardware's have eight bits.
    pub fn access(
        self,
        op: ImageOp,
        (texture, memory): (&Texture, &Memory),
        address: &[u32],
        quad: impl FnOnce() -> Quad,
    ) -> Result<(Texel, Option<u64>), Stray> {
        let mut words = address.iter().copied();
        let offsets = if op.offset { words.next().unwrap_or(0) } else { 0 };
        let mut next = |is_there: bool| is_there.then(|| f32::from_bits(words.next().unwrap_or(0)));
        let bias = next(op.lod == Lod::Bias).unwrap_or(0.0);
        let reference = next(op.compare);
        let mut vector = |count: usize| [0, 1, 2].map(|axis| next(axis < count).unwrap_or(0.0));
        let gradients = [(); 2].map(|()| vector(if op.lod == Lod::Gradients { op.dimension.axes() } else { 0 }));
        let coordinates = vector(op.dimension.coordinates());
        let lookup = Lookup { sampling: self, texture, memory, coordinates, offsets, reference };
        let detail = match op.lod {
            Lod::Zero => 0.0,
            Lod::Level => vector(1)[0].into(),
            Lod::Gradients => lookup.detail(gradients.map(|it| it.map(f64::from))),
            _ if op.action != ImageAction::Detail && !lookup.depends_on_detail() => 0.0,
            Lod::Implicit | Lod::Bias => lookup.detail(lookup.differences(quad()?)) + f64::from(bias),
        };
        let level = lookup.level(detail);
        let texel = match op.action {
            ImageAction::Detail => [level, detail, 0.0, 0.0].map(|it| (it as f32).to_bits()),
            ImageAction::Gather => lookup.gather(op.channels.ilog2() as usize)?,
            _ => lookup.sample(level, if detail > 0.0 { LINEAR_MINIFICATION } else { LINEAR_MAGNIFICATION })?,
        };
        Ok((texel, lookup.nearest_address(level as u32)))
    }
}

impl Lookup<'_> {
    fn mipmap(&self) -> u32 {
        bits(self.sampling.0[2], MIPMAP, 2)
    }

    fn depends_on_detail(&self) -> bool {
        let filters = self.sampling.0[2];
        self.mipmap() != Mipmap::None as u32 && self.texture.levels > 1
            || (filters & LINEAR_MAGNIFICATION == 0) != (filters & LINEAR_MINIFICATION == 0)
    }

    fn is_cube(&self) -> bool {
        self.texture.dimension == Dimension::Cube
    }

    /// The coarse derivatives along x and along y. On a cube they are taken in the plane of this lane's face.
    fn differences(&self, quad: [[f32; 3]; 4]) -> [[f64; 3]; 2] {
        let [first, right, below, _] = quad.map(|it| {
            let [s, t, third] = it.map(f64::from);
            if !self.is_cube() {
                return [s, t, third];
            }
            let [s, t] = cube::seen_from(face(self.coordinates[2]), face(it[2]), [s - 1.0, t - 1.0]);
            [s, t, 0.0]
        });
        [right, below].map(|other| [0, 1, 2].map(|axis| other[axis] - first[axis]))
    }

    fn detail(&self, gradients: [[f64; 3]; 2]) -> f64 {
        let in_texels = |gradient: [f64; 3], axis: usize| gradient[axis] * f64::from(self.texture.extents[axis]);
        let length =
            |it| (0..self.texture.dimension.axes()).map(|axis| in_texels(it, axis).powi(2)).sum::<f64>().sqrt();
        libm::log2(length(gradients[0]).max(length(gradients[1])))
    }

    /// Its fraction is the weight of the next level.
    fn level(&self, detail: f64) -> f64 {
        let level = detail.max(0.0).min((self.texture.levels - 1).into());
        match self.mipmap() {
            0 => 0.0,
            1 => ((level + 0.5).ceil() - 1.0).abs(),
            _ => level,
        }
    }

    fn sample(&self, level: f64, filter: u32) -> Result<Texel, Stray> {
        let is_integer = self.texture.format.is_integer();
        let linear = self.sampling.0[2] & filter != 0 && !is_integer;
        let fraction = if is_integer { 0.0 } else { level.fract() };
        let mut sum = [0.0; 4];
        for (level, share) in [(level as u32, 1.0 - fraction), (level as u32 + 1, fraction)] {
            let spans = if share == 0.0 { continue } else { self.spans(level, linear) };
            for corner in (0..8).map(|corner| [corner & 1, corner >> 1 & 1, corner >> 2]) {
                let weight =
                    share * spans.iter().zip(corner).map(|(it, side)| [1.0 - it.1, it.1][side]).product::<f64>();
                if weight == 0.0 {
                    continue;
                }
                let texel = self.texel(level, [0, 1, 2].map(|axis| spans[axis].0 + corner[axis] as i64))?;
                if weight == 1.0 {
                    return Ok(texel);
                }
                sum.iter_mut()
                    .zip(texel)
                    .for_each(|(sum, channel)| *sum += weight * f64::from(f32::from_bits(channel)));
            }
        }
        Ok(sum.map(|sum| (sum as f32).to_bits()))
    }

    /// One channel of the four texels that a linear filter would read, counter-clockwise from the one below the first.
    fn gather(&self, channel: usize) -> Result<Texel, Stray> {
        let [x, y, z] = self.spans(0, true).map(|span| span.0);
        let mut gathered = [0; 4];
        for (value, [right, down]) in gathered.iter_mut().zip([[0, 1], [1, 1], [1, 0], [0, 0]]) {
            *value = self.texel(0, [x + right, y + down, z])?[channel];
        }
        Ok(gathered)
    }

    fn nearest_address(&self, level: u32) -> Option<u64> {
        self.texture.address(self.wrapped(level, self.spans(level, false).map(|span| span.0))?, level)
    }

    fn spans(&self, level: u32, linear: bool) -> [Span; 3] {
        let first_word = self.sampling.0[0];
        let extents = self.texture.extents_at(level);
        std::array::from_fn(|axis| {
            let (coordinate, extent) = (self.coordinates[axis], extents[axis]);
            if axis >= self.texture.dimension.axes() {
                let index = coordinate.round_ties_even() as u32;
                let on_cube = || 6 * (index / 8).min(extent / 6 - 1) + u32::from(face(coordinate));
                return ((if self.is_cube() { on_cube() } else { index.min(extent - 1) }).into(), 0.0);
            }
            let position = f64::from(match () {
                _ if self.is_cube() && coordinate.is_nan() => 0.0,
                _ if self.is_cube() => (coordinate - 1.0).clamp(0.0, 1.0) * extent as f32,
                _ if first_word & UNNORMALIZED == 0 => coordinate * extent as f32,
                _ => coordinate,
            });
            let position = match () {
                _ if linear => position - 0.5,
                _ if first_word & TRUNCATE == 0 => (position * SUBTEXELS).round() / SUBTEXELS,
                _ => position,
            };
            let first = i64::from(position.floor() as i32) + i64::from((self.offsets as i32) << (26 - 8 * axis) >> 26);
            let weight = if linear && position.is_finite() { position - position.floor() } else { 0.0 };
            (if self.is_cube() && !linear { first.min(i64::from(extent) - 1) } else { first }, weight)
        })
    }

    /// None in the border.
    fn wrapped(&self, level: u32, at: [i64; 3]) -> Option<[u32; 3]> {
        let extents = self.texture.extents_at(level);
        let mode = |axis: usize| if self.is_cube() { EDGE } else { bits(self.sampling.0[0], 3 * axis as u32, 3) };
        let [x, y, z] = [0, 1, 2].map(|axis| wrap(mode(axis), at[axis], extents[axis].into()));
        Some([x?, y?, z?])
    }

    /// After the comparison, if there is one.
    fn texel(&self, level: u32, at @ [x, y, layer]: [i64; 3]) -> Result<Texel, Stray> {
        let Self { texture, memory, sampling: Sampling(words), .. } = *self;
        let size = texture.extents_at(level)[0];
        let [own_x, own_y] = [x, y].map(|at| at.clamp(0, i64::from(size) - 1));
        let texel = if self.is_cube() && x != own_x && y != own_y && !texture.format.is_integer() {
            // Three texels meet at a corner, and the fourth is their mean.
            let mut sum = [0.0; 4];
            for at in [[own_x, own_y, layer], [x, own_y, layer], [own_x, y, layer]] {
                sum.iter_mut().zip(self.texel(level, at)?).for_each(|(sum, it)| *sum += f64::from(f32::from_bits(it)));
            }
            return Ok(sum.map(|sum| ((sum / 3.0) as f32).to_bits()));
        } else if self.is_cube() && (x != own_x || y != own_y) {
            let (face, [x, y]) = cube::beyond((layer % 6) as u8, [x, y], size);
            texture.load(memory, [x, y, (layer - layer % 6) as u32 + u32::from(face)], level)?
        } else if let Some(at) = self.wrapped(level, at) {
            texture.load(memory, at, level)?
        } else {
            let one = texture.format.one();
            let border = match words[3] >> 30 {
                0 => [0; 4],
                1 => [0, 0, 0, one],
                2 => [one; 4],
                _ => return Err("takes its border's colour from a table, which is not supported".into()),
            };
            texture.format.select(border, texture.selectors)
        };
        let passes = |reference| Compare::holds(bits(words[0], COMPARISON, 3), reference, f32::from_bits(texel[0]));
        Ok(self.reference.map_or(texel, |reference| [f32::from(passes(reference)).to_bits(); 4]))
    }
}

/// From a cube's third coordinate.
fn face(coordinate: f32) -> u8 {
    (coordinate.round_ties_even() as u32 % 8).min(5) as u8
}

fn wrap(mode: u32, index: i64, extent: i64) -> Option<u32> {
    let mirrored = |index: i64| if index < 0 { !index } else { index };
    let index = match mode {
        REPEAT => index.rem_euclid(extent),
        MIRROR => extent - 1 - mirrored(index.rem_euclid(2 * extent) - extent),
        EDGE => index.clamp(0, extent - 1),
        MIRROR_ONCE => mirrored(index).min(extent - 1),
        // The odd modes mirror once before they reach the border.
        _ if mode % 2 == 1 => mirrored(index),
        _ => index,
    };
    (0..extent).contains(&index).then_some(index as u32)
}
