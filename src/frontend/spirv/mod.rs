//! Reads SPIR-V, in its OpenCL and Vulkan flavours.

mod binary;
mod constants;
mod cooperative;
mod declarations;
mod decorations;
mod interface;
mod kernel;
mod loop_bounds;
mod modes;
mod reconvergence;
mod sizes;
mod tables;
mod translate;
mod types;
mod variables;

use crate::frontend::lower::limits::Expansion;
use crate::ir::Stage;
use bumpalo::Bump;
use spirv::ExecutionModel;
use std::path::Path;

use self::declarations::{Declarations, Entry};
use self::kernel::Child;
use self::variables::Globals;
use super::Options;
use super::lower::kernel::Output;
use super::lower::{limits, unsupported};
use crate::Result;
use crate::base::collections::Set;
use crate::base::error::{Within, refuse};
use crate::ir::Module;

/// A module that gives a pipeline some of its stages.
pub struct Part<'p> {
    pub path: &'p Path,
    pub bytes: Vec<u8>,
    /// The stages that it may give, and whether it must give the one.
    pub stages: Vec<Stage>,
    /// The values for specialisation constants that are still to be given to it.
    pub constants: Vec<(String, String)>,
}

pub fn read<'a>(bytes: &[u8], arena: &'a Bump, options: &Options) -> Result<Module<'a>> {
    let mut declarations = Declarations::read(bytes, arena, options)?;
    super::refuse_constants(&declarations.unused_settings)?;
    let mut output = Output::new(arena, declarations.expansion, &options.target);
    let mut wanted = options.wanted(declarations.entries.iter().map(|entry| entry.name))?.into_iter();
    let entries: Vec<_> = declarations.entries.iter().copied().filter(|_| wanted.next() == Some(true)).collect();
    translate(&mut declarations, &entries, &mut output, options)?;
    output.validated()
}

/// Reads the stages of one pipeline. Each of `unused` must be a specialisation constant of some part.
pub fn read_stages<'a>(
    parts: &[Part],
    mut unused: Vec<(String, String)>,
    arena: &'a Bump,
    options: &Options,
) -> Result<Module<'a>> {
    let mut output = Output::new(arena, arena.alloc(Expansion::default()), &options.target);
    let mut unmatched = options.entries.clone();
    for part in parts {
        let mut add = || {
            let mut declarations = Declarations::read(
                &part.bytes,
                arena,
                &Options { constants: part.constants.clone(), ..options.clone() },
            )?;
            unused.retain(|it| !part.constants.contains(it) || declarations.unused_settings.contains(it));
            let entries = stages_of(&declarations.entries, part, options)?;
            unmatched.retain(|name| entries.iter().all(|entry| entry.name != name));
            translate(&mut declarations, &entries, &mut output, options)
        };
        add().within(part.path.display())?;
    }
    if let Some(name) = unmatched.first() {
        refuse!("no stage of the pipeline has the entry point `{}`", name.escape_debug());
    }
    super::refuse_constants(&unused).and_then(|()| output.validated()).within(parts[0].path.display())
}

/// Of several entry points for one stage, it takes those that the options name, if they name any.
fn stages_of<'a>(entries: &[Entry<'a>], part: &Part, options: &Options) -> Result<Vec<Entry<'a>>> {
    let is_named = |entry: &Entry| options.entries.iter().any(|name| name == entry.name);
    let mut chosen = Vec::new();
    for &stage in &part.stages {
        let own = entries.iter().filter(|&&entry| modes::stage_of(entry).is_ok_and(|found| found == Some(stage)));
        let any_named = own.clone().any(is_named);
        chosen.extend(own.filter(|entry| !any_named || is_named(entry)));
    }
    if chosen.is_empty() {
        let first = entries.first().map(|&entry| modes::stage_of(entry)).transpose()?;
        let found = first
            .map_or("no entry point".into(), |it| it.map_or("a compute shader".into(), |it| format!("a {it} stage")));
        refuse!("a {} stage is needed here, and it has {found}", part.stages[0]);
    }
    Ok(chosen)
}

fn translate<'a>(
    declarations: &mut Declarations<'a>,
    entries: &[Entry<'a>],
    output: &mut Output<'a>,
    options: &Options,
) -> Result<()> {
    let arena = output.arena;
    let mut globals = Globals::default();
    let mut seen: Set<&str> = output.module.kernels.iter().map(|it| &*arena.alloc_str(&it.signature.name)).collect();
    for &(mut entry) in entries {
        let stage = modes::stage_of(entry)?;
        // The stages of a pipeline are often all called `main`.
        if let Some(stage) = stage.filter(|_| entry.name == "main" || seen.contains(entry.name)) {
            entry.name = stage.into();
        }
        if entry.name.is_empty() || !seen.insert(entry.name) {
            refuse!("each entry point needs a name of its own, and `{}` is not one", entry.name);
        }
        let place = stage.map_or_else(|| format!("kernel {}", entry.name), |stage| format!("the {stage} stage"));
        kernel::translate(declarations, output, &mut globals, entry, None, options).within(place)?;
    }
    // A child may enqueue further ones.
    for index in 0.. {
        let Some(&child) = globals.children.get(index) else { break };
        let name = arena.alloc_str(&Child::name(index));
        let entry = Entry { name, model: ExecutionModel::Kernel, function: child.function, interface: &[] };
        kernel::translate(declarations, output, &mut globals, entry, Some(child), options)
            .within(format_args!("block {}", declarations.name(child.function)))?;
    }
    globals.lay_out_all(declarations, output)
}
