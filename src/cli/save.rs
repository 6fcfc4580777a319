//! `run --save`: the final buffers, as NumPy files, and the colour attachments as pictures too.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::output;
use crate::base::error::{Within, refuse};
use crate::simulation::launch::{Buffer, Content, Image, Launch, Role, TexelFormat, Texture, npy_header};
use crate::{Error, Result};

pub(super) struct Saver<'l> {
    launches: &'l [Launch],
    /// By the launch and the argument. Of the buffers with one name, only the last is here.
    paths: BTreeMap<(usize, usize), PathBuf>,
}

impl<'l> Saver<'l> {
    /// Refuses now a file that could not be written later.
    pub fn new(folder: &Path, launches: &'l [Launch]) -> Result<Self> {
        let mut places = BTreeMap::new();
        for (index, launch) in launches.iter().enumerate() {
            for (position, Buffer { named, .. }) in launch.buffers() {
                let is_plain = |c: char| c.is_alphanumeric() || "_-. ".contains(c);
                let stem = match named {
                    None => format!("{index}+{position}"),
                    Some(named) if !named.name.is_empty() && named.name.chars().all(is_plain) => named.name.clone(),
                    Some(named) => {
                        refuse!("launch {index}: argument {position}: no file can be named `{}`", named.name)
                    }
                };
                places.insert(folder.join(stem + ".npy"), (index, position));
            }
        }
        std::fs::create_dir_all(folder).within(folder.display())?;
        let is_picture =
            |&(_, &(index, position)): &(&PathBuf, &(usize, usize))| picture(&launches[index], position).is_some();
        let pictures = Vec::from_iter(places.iter().filter(is_picture).map(|(path, _)| path.with_extension("png")));
        output::check(places.keys().chain(&pictures).map(PathBuf::as_path))?;
        Ok(Self { launches, paths: places.into_iter().map(|(path, place)| (place, path)).collect() })
    }

    pub fn save(&self, index: usize, buffers: &BTreeMap<usize, Vec<u8>>) -> Result<()> {
        for (position, buffer) in self.launches[index].buffers() {
            if let Some(path) = self.paths.get(&(index, position)) {
                output::write_parts(path, &[&npy_header(buffer.element, &buffer.shape), &buffers[&position]])?;
                if let Some(image) = picture(&self.launches[index], position) {
                    output::write(&path.with_extension("png"), &png(image, &buffers[&position])?)?;
                }
            }
        }
        Ok(())
    }
}

/// The image of an argument that is a colour attachment of the draw.
fn picture(launch: &Launch, position: usize) -> Option<&Image> {
    let arg = &launch.args[position];
    let is_drawn = |index: u8| launch.draw.as_ref().is_some_and(|draw| usize::from(index) < draw.state.colors.len());
    match (arg.role, &arg.content) {
        (Some(Role::Color(index)), Content::Image(_, image, _)) if is_drawn(index) => Some(image),
        _ => None,
    }
}

/// With eight bits for each channel. Floats are clamped to 0 and 1, and integers to 0 and 255.
fn png(image: &Image, texels: &[u8]) -> Result<Vec<u8>> {
    let Texture { format, extents: [width, height, _], selectors, .. } = Texture::new(image, 0, texels.len())?;
    let narrow = TexelFormat::named(if format.is_integer() { "rgba8ui" } else { "rgba8" })?;
    let convert =
        |bytes| {
            let texel = format.select(format.decode(bytes), selectors);
            let texel = texel.map(|channel| {
                if format.is_signed_integer() { channel.cast_signed().max(0).cast_unsigned() } else { channel }
            });
            narrow.encode(texel).into_iter().take(4)
        };
    let mut bytes = Vec::new();
    let mut encoder = png::Encoder::new(&mut bytes, width, height);
    encoder.set_color(png::ColorType::Rgba);
    let mut writer = encoder.write_header().map_err(Error::new)?;
    writer.write_image_data(&Vec::from_iter(texels.chunks(format.bytes()).flat_map(convert))).map_err(Error::new)?;
    writer.finish().map_err(Error::new)?;
    Ok(bytes)
}
