//! The output merger: the depth test, and the writes to the attachments.

use super::Quad;
use crate::Result;
use crate::base::error::{Within, refuse};
use crate::ir::{Compare, DepthTest, Dimension, MOST_COLORS};
use crate::isa::{DEPTH_FORMAT, Texel, TexelFormat};
use crate::simulation::launch::{Content, Dispatch, Draw, Launch, Memory, Region, Role, Texture};

const MOST_EXTENT: u32 = 16384;

/// What the fragment stage gives for a pixel.
#[derive(Clone, Debug, Default)]
pub struct Fragment {
    /// For each attachment, a colour and a bit for each of its channels that is written.
    pub colors: [(Texel, u8); MOST_COLORS],
    pub depth: Option<f32>,
}

pub struct Attachments {
    pub viewport: [u32; 2],
    size: [u32; 2],
    colors: Vec<(Region, &'static TexelFormat)>,
    depth: Option<(Region, DepthTest)>,
}

impl Attachments {
    pub fn new(launch: &Launch, draw: &Draw, dispatch: &Dispatch) -> Result<Self> {
        let mut size = None;
        let mut attach = |role: Role, format: &TexelFormat| {
            let found = launch.playing(role)?.map(|position| (position, &launch.args[position].content));
            let Some((position, Content::Image(buffer, image, _))) = found else { refuse!("no argument gives {role}") };
            let texture = Texture::new(image, 0, buffer.length).within(role)?;
            let [width, height, _] = texture.extents;
            if texture.dimension != Dimension::D2 || texture.levels != 1 {
                refuse!("{role} must have two dimensions, one layer and one level");
            }
            if texture.format != format {
                refuse!("{role} has the format {}, and the pipeline says {}", image.format, format.name);
            }
            if *size.get_or_insert([width, height]) != [width, height] {
                refuse!("{role} differs in size from the other attachments");
            }
            Ok(dispatch.region(position))
        };
        let colors = draw
            .state
            .colors
            .iter()
            .zip(0..)
            .map(|(format, index)| Ok((attach(Role::Color(index), format.0)?, format.0)));
        let colors = colors.collect::<Result<_>>()?;
        let depth = draw
            .state
            .depth
            .map(|test| -> Result<_> { Ok((attach(Role::Depth, TexelFormat::named(DEPTH_FORMAT)?)?, test)) });
        let depth = depth.transpose()?;
        let Some(viewport) = draw.viewport.or(size) else { refuse!("a draw with no attachments needs a `viewport`") };
        if viewport.iter().any(|extent| !(1..=MOST_EXTENT).contains(extent)) {
            refuse!("the viewport's width and height must be from 1 to {MOST_EXTENT}");
        }
        Ok(Self { viewport, size: size.unwrap_or(viewport), colors, depth })
    }

    /// The size of the part in which there are fragments.
    pub fn area(&self) -> [u32; 2] {
        [0, 1].map(|axis| self.size[axis].min(self.viewport[axis]))
    }

    fn texel<'m>(&self, memory: &'m mut Memory, region: Region, [x, y]: [u32; 2], bytes: usize) -> &'m mut [u8] {
        &mut memory.bytes_mut(region)[(y as usize * self.size[0] as usize + x as usize) * bytes..][..bytes]
    }

    /// Says whether a depth passes, and then writes it if the state asks for that.
    pub fn test(&self, memory: &mut Memory, at: [u32; 2], depth: f32) -> bool {
        let Some((region, DepthTest { compare, write })) = self.depth else { return true };
        let stored = self.texel(memory, region, at, 4).first_chunk_mut().expect("a depth has four bytes");
        let depth = if depth > 0.0 { depth.min(1.0) } else { 0.0 };
        let passes = Compare::holds(compare as u32, depth, f32::from_le_bytes(*stored));
        if passes && write {
            *stored = depth.to_le_bytes();
        }
        passes
    }

    /// Makes helpers of the pixels that fail.
    pub fn test_early(&self, memory: &mut Memory, quad: &mut Quad) {
        for lane in 0..4 {
            if quad.covers(lane) && !self.test(memory, quad.place(lane), quad.pixels[lane].depth) {
                quad.covered &= !(1 << lane);
            }
        }
    }

    pub fn write(&self, memory: &mut Memory, at: [u32; 2], fragment: &Fragment) {
        for (&(region, format), &(mut color, written)) in
            self.colors.iter().zip(&fragment.colors).filter(|it| it.1.1 != 0)
        {
            let bytes = self.texel(memory, region, at, format.bytes());
            for channel in (0..format.widths.len()).filter(|channel| written >> channel & 1 == 0) {
                color[channel] = format.decode(bytes)[channel];
            }
            bytes.copy_from_slice(&format.encode(color)[..format.bytes()]);
        }
    }
}
