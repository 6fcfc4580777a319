//! What the compiler writes: code objects for HSA and PAL, assembly text, and counts.

mod assembly;
mod counts;
mod data;
mod descriptor;
mod elf;
mod lines;
mod metadata;
mod pal;
#[cfg(test)]
mod tests;

use cranelift_entity::PrimaryMap;

pub use assembly::assembly;
pub use counts::Counts;
pub use elf::code_object;

use crate::Result;
use crate::base::collections::Set;
use crate::base::error::refuse;
use crate::codegen::machine::Physical;
use crate::ir::{Global, GlobalData, HIDDEN_BYTES, Signature};
use crate::isa::{Features, Target};

#[derive(Clone, Debug)]
pub struct Kernel {
    pub signature: Signature,
    pub code: Physical,
}

pub type Globals<'a> = PrimaryMap<Global, GlobalData<'a>>;

/// Kernels start at multiples of this many bytes.
const ENTRY_ALIGNMENT: usize = 256;

impl Kernel {
    /// The symbol of its descriptor. A stage that draws has none.
    fn descriptor_name(&self) -> Option<String> {
        self.signature.start.is_none().then(|| format!("{}.kd", self.signature.name))
    }

    /// The most work-items in one of its groups.
    fn work_items(&self) -> u32 {
        self.signature.local_size.map_or(self.signature.max_local_size, |size| size.iter().product())
    }

    fn argument_bytes(&self) -> u32 {
        let frame = &self.code.frame;
        let hidden = if frame.hidden_words != 0 { HIDDEN_BYTES } else { 0 };
        frame.loaded_bytes.max(self.signature.hidden_offset() + hidden)
    }

    /// As the metadata counts them. VCC lies above the others; then, where a wave gets only the SGPRs that it asks for,
    /// the mask for replays and the base of scratch memory.
    fn sgprs(&self, target: &Target) -> u32 {
        let has = |feature| target.features.contains(feature);
        let has_base = has(Features::ARCHITECTED_SCRATCH) || self.code.frame.scratch_bytes > 0;
        let pairs = [self.code.uses_vcc, has(Features::REPLAYS), target.sgpr_file.is_some() && has_base];
        self.code.sgprs + pairs.iter().rposition(|&is_used| is_used).map_or(0, |last| 2 * last as u32 + 2)
    }
}

/// Refuses kernels that no loader could tell apart, or that no dispatch could start.
fn check(kernels: &[Kernel], globals: &Globals, target: &Target) -> Result<()> {
    let mut symbols = Set::default();
    for kernel in kernels {
        let name = &kernel.signature.name;
        let frame = &kernel.code.frame;
        if name.is_empty() || name.contains('\0') {
            refuse!("the kernel name {name:?} cannot be a symbol");
        }
        if !symbols.insert(name.clone()) || kernel.descriptor_name().is_some_and(|it| !symbols.insert(it)) {
            refuse!("the kernel name {name:?} clashes with another kernel's");
        }
        let needs =
            [("local", frame.local_bytes, target.local_bytes), ("private", frame.scratch_bytes, target.scratch_bytes)];
        if let Some((space, needed, limit)) = needs.into_iter().find(|(_, needed, limit)| needed > limit) {
            refuse!("the kernel {name:?} needs {needed} bytes of {space} memory, and {} has {limit}", target.name);
        }
    }
    for name in globals.values().filter(|variable| variable.exported).map(|variable| variable.name) {
        if name.is_empty() || name.contains('\0') || !symbols.insert(name.into()) {
            refuse!("the variable name {name:?} cannot be a symbol, or clashes with another");
        }
    }
    Ok(())
}
