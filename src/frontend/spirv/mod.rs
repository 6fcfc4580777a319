//! Reads SPIR-V, in its OpenCL and Vulkan flavours.

mod binary;
mod constants;
mod cooperative;
mod declarations;
mod decorations;
mod guards;
mod handles;
mod kernel;
mod limits;
mod modes;
mod tables;
mod translate;
mod types;
mod variables;

use bumpalo::Bump;
use spirv::{ExecutionModel, Op};

use self::declarations::{Declarations, Entry};
use self::kernel::Output;
use super::Options;
use crate::collections::Set;
use crate::error::refuse;
use crate::ir::Module;
use crate::{Error, Result};

pub fn read<'a>(bytes: &[u8], arena: &'a Bump, options: &Options) -> Result<Module<'a>> {
    let (generator, instructions) = binary::instructions(bytes, arena)?;
    let mut declarations = Declarations::read(generator, arena.alloc_slice_copy(&instructions), arena, options)?;
    let mut output = Output::default();
    for entry in chosen(&declarations.entries, &options.entries)? {
        kernel::translate(&mut declarations, &mut output, entry, options)?;
    }
    let Output { mut module, globals, .. } = output;
    module.globals = globals.finish(&mut declarations)?;
    // Instructions are checked as they are read. This finds what is left, such as a use that no definition dominates.
    crate::ir::validate(&module).map_err(|error| error.within("the module is invalid"))?;
    Ok(module)
}

fn chosen<'a>(entries: &[Entry<'a>], names: &[String]) -> Result<Vec<Entry<'a>>> {
    super::check_entries(names, entries.iter().map(|entry| entry.name))?;
    let chosen: Vec<_> =
        entries.iter().filter(|entry| names.is_empty() || names.iter().any(|name| name == entry.name)).collect();
    let mut seen = Set::default();
    for Entry { name, model, .. } in &chosen {
        if !matches!(model, ExecutionModel::Kernel | ExecutionModel::GLCompute) {
            let stage = format!("{model:?}").to_lowercase();
            refuse!("entry point {name} is a {stage} shader, and only compute shaders are supported");
        }
        if name.is_empty() || !seen.insert(name) {
            refuse!("each entry point needs a name of its own, and `{name}` is not one");
        }
    }
    Ok(chosen.into_iter().copied().collect())
}

const NO_PIPES: &str = "pipes are not supported";
const NO_ENQUEUE: &str = "device-side enqueue is not supported";

/// Why an instruction is refused, by the name of its feature where it has one.
fn unsupported(op: Op) -> Error {
    let name = format!("{op:?}");
    let among = |words: &[&str]| words.iter().any(|word| name.contains(word));
    Error::new(if among(&["Pipe", "ReserveId"]) {
        NO_PIPES
    } else if among(&["Enqueue", "Queue", "Event", "NDRange", "GetKernel"]) {
        NO_ENQUEUE
    } else if among(&["Dref"]) {
        "depth comparison is not supported"
    } else if among(&["Image", "Sampler"]) {
        "this use of images is not supported"
    } else if among(&["CooperativeMatrix"]) {
        "cooperative matrices are supported only as SPV_KHR_cooperative_matrix has them"
    } else {
        "this instruction is not supported here"
    })
}
