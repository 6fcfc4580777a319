//! Reads the files of a pipeline's stages into one module.

use super::{Language, MOST_BYTES, Options, Report, as_text, glsl, spirv, wgsl, without_mark};
use crate::Result;
use crate::base::error::{Within, refuse};
use crate::base::files;
use crate::ir::{Module, Stage};
use bumpalo::Bump;
use clap::ValueEnum;
use std::path::Path;

/// The first file gives each stage that the options have no other file for.
pub fn read<'a>(
    bytes: &[u8],
    language: Language,
    path: &Path,
    arena: &'a Bump,
    options: &Options,
    report: &mut Report,
) -> Result<Module<'a>> {
    let mut unused = options.constants.clone();
    let mut part = |bytes: &[u8], language, path, stages: Vec<Stage>, report: &mut Report| {
        let mut constants = options.constants.clone();
        let bytes = match language {
            Language::Spirv => bytes.to_vec(),
            Language::Glsl => glsl::compile(without_mark(bytes), path, stages.first().copied(), options, report)?,
            Language::Wgsl => {
                let (bytes, left) = wgsl::compile(as_text(without_mark(bytes))?, path, &stages, options)?;
                unused.retain(|it| left.contains(it));
                constants.clear();
                bytes
            }
            _ => refuse!("the stages of a pipeline come as SPIR-V, GLSL or WGSL, or all in one file of text IR"),
        };
        Ok(spirv::Part { path, bytes, stages, constants })
    };
    let own = Stage::value_variants().iter().filter(|&&stage| options.stages.iter().all(|it| it.0 != stage));
    let mut parts = vec![part(bytes, language, path, own.copied().collect(), report).within(path.display())?];
    for (stage, path) in &options.stages {
        let bytes = files::read(path, MOST_BYTES as u64)?;
        report.files_read.push(path.clone());
        let language = Language::of(path).unwrap_or(Language::Spirv);
        parts.push(part(&bytes, language, path, vec![*stage], report).within(path.display())?);
    }
    spirv::read_stages(&parts, unused, arena, options)
}
