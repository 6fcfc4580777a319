//! Reads every input language into an [`ir::Module`](Module).

pub(crate) mod clang;
mod glsl;
pub(crate) mod hip;
mod llvm;
mod lower;
pub mod math;
mod spirv;
mod stages;
#[cfg(test)]
mod tests;
mod wgsl;

use std::path::{Path, PathBuf};

use bumpalo::Bump;

pub use self::llvm::NamedTarget;
use self::llvm::Origin;
pub use self::wgsl::NAGA_THREAD;
use crate::base::collections::Set;
use crate::base::error::{Within, refuse};
use crate::base::symbols;
use crate::ir::{self, Denormals, Kind, Module, Permissions};
use crate::isa::Target;
use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Language {
    /// A binary module, for OpenCL or Vulkan
    Spirv,
    /// OpenCL C, through the clang on the PATH
    Opencl,
    /// The device side of HIP, through the clang on the PATH
    Hip,
    /// The text of LLVM IR
    Llvm,
    /// LLVM's bitcode, through the clang on the PATH
    Bitcode,
    /// WGSL
    Wgsl,
    /// GLSL
    Glsl,
    /// The text form of wavefold's IR
    Ir,
}

const MOST_BYTES: usize = 256 << 20;
/// The place of an error with a file that the user never named.
const TEMPORARY: &str = "a temporary file";
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

const EXTENSIONS: [(&str, Language); 9] = [
    ("spv", Language::Spirv),
    ("cl", Language::Opencl),
    ("hip", Language::Hip),
    ("cu", Language::Hip),
    ("ll", Language::Llvm),
    ("bc", Language::Bitcode),
    ("wgsl", Language::Wgsl),
    ("glsl", Language::Glsl),
    ("wfir", Language::Ir),
];

impl Language {
    /// The language that a file's extension names, in any letter case.
    pub fn of(path: &Path) -> Option<Self> {
        let extension = path.extension()?;
        let listed = EXTENSIONS.iter().find(|(name, _)| extension.eq_ignore_ascii_case(name));
        listed.map(|&(_, language)| language).or(glsl::named_stage(path).map(|_| Self::Glsl))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Options {
    /// The entry points to read, with what they reach. None means all.
    pub entries: Vec<String>,
    /// Gives every float operation every permission.
    pub fast_math: bool,
    /// Permits every product and sum to fuse.
    pub contract: bool,
    /// Overrides the choice of the module and its API.
    pub denormals: Option<Denormals>,
    /// Whether the rules in force are proved for [`Denormals::FlushAll`]. If not, instructions do that flushing.
    pub may_flush_all: bool,
    /// `NAME` or `NAME=VALUE`, for the preprocessor of OpenCL C, HIP or GLSL.
    pub defines: Vec<String>,
    /// Where `#include` looks.
    pub includes: Vec<PathBuf>,
    /// The most work-items in a group, for a kernel that does not say.
    pub max_local_size: u32,
    /// Specialisation constants: an id or a name, and a value as the user wrote it.
    pub constants: Vec<(String, String)>,
    /// It decides how cooperative matrices lie in the lanes. A kernel that requires another wave size is refused.
    pub target: Target,
    /// Rounds 32-bit divisions and square roots correctly, though the API allows less.
    pub exact_division: bool,
    /// The version of OpenCL C, as clang's `-cl-std` takes it.
    pub standard: String,
    /// Further arguments for clang, on OpenCL C or HIP.
    pub build_options: Vec<String>,
    /// Where HIP's headers are, if they are not to be searched for.
    pub rocm_path: Option<PathBuf>,
    /// The same for ROCm's device library.
    pub device_libs: Option<PathBuf>,
    /// Asks for a table of source lines in the output. It takes clang longer on OpenCL C and HIP.
    pub lines: bool,
    /// Whether to read the stages of a pipeline and no compute kernel, and the files that have some of those.
    pub draws: bool,
    pub stages: Vec<(crate::ir::Stage, PathBuf)>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            entries: Vec::new(),
            fast_math: false,
            contract: false,
            denormals: None,
            may_flush_all: true,
            defines: Vec::new(),
            includes: Vec::new(),
            max_local_size: 256,
            constants: Vec::new(),
            target: Target::GFX1100,
            exact_division: false,
            standard: "CL3.0".into(),
            build_options: Vec::new(),
            rocm_path: None,
            device_libs: None,
            lines: false,
            draws: false,
            stages: Vec::new(),
        }
    }
}

/// What reading a module gave beside the module.
#[derive(Clone, Debug, Default)]
pub struct Report {
    pub warnings: Vec<String>,
    /// The headers that the source includes.
    pub files_read: Vec<PathBuf>,
    pub clang_seconds: f64,
}

/// Reads a file's contents. `path` names them in errors and source lines, and `#include` looks beside it.
pub fn read_bytes<'a>(
    bytes: &[u8],
    language: Language,
    path: &Path,
    arena: &'a Bump,
    options: &Options,
    report: &mut Report,
) -> Result<Module<'a>> {
    let source = without_mark(bytes);
    let text = || as_text(source);
    if options.draws && bytes.len() <= MOST_BYTES && (language != Language::Ir || !options.stages.is_empty()) {
        let module = stages::read(bytes, language, path, arena, options, report);
        report.files_read.iter().for_each(|file| crate::base::files::note_input(file));
        return module.map(|module| Module { line_table: options.lines, ..module });
    }
    let module =
        match language {
            _ if bytes.len() > MOST_BYTES => {
                Err(Error::new(format!("the file is larger than the limit of {} MiB", MOST_BYTES >> 20)))
            }
            Language::Spirv => spirv::read(bytes, arena, options),
            Language::Opencl => clang::compile(source, path, options, report)
                .and_then(|ir| llvm::read(&ir, Origin::OpenCl, arena, options)),
            Language::Hip => read_hip(source, path, arena, options, report),
            Language::Llvm => text().and_then(|ir| llvm::read(ir, Origin::File(path), arena, options)),
            Language::Bitcode => clang::disassemble(bytes, path, report)
                .and_then(|ir| llvm::read(&ir, Origin::File(path), arena, options)),
            Language::Glsl => {
                glsl::compile(source, path, None, options, report).and_then(|bytes| spirv::read(&bytes, arena, options))
            }
            Language::Wgsl => text().and_then(|text| wgsl::compile(text, path, &[], options)).and_then(|(bytes, _)| {
                spirv::read(&bytes, arena, &Options { constants: Vec::new(), ..options.clone() })
            }),
            Language::Ir => text().and_then(|text| read_ir(text, arena, options)),
        };
    report.files_read.iter().for_each(|header| crate::base::files::note_input(header));
    module.map(|module| Module { line_table: module.line_table || options.lines, ..module }).within(path.display())
}

pub(crate) fn without_mark(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(bytes)
}

pub(crate) fn as_text(source: &[u8]) -> Result<&str> {
    std::str::from_utf8(source).map_err(|error| Error::new(format!("it is not UTF-8 text: {error}")))
}

/// The GPU that a file's contents were built for, if they are LLVM IR and name one.
pub fn named_target(bytes: &[u8], path: &Path) -> Result<Option<NamedTarget>> {
    let named = match Language::of(path) {
        _ if bytes.len() > MOST_BYTES => Ok(None),
        Some(Language::Llvm) => as_text(without_mark(bytes)).and_then(llvm::named_target),
        Some(Language::Bitcode) => {
            clang::disassemble(bytes, path, &mut Report::default()).and_then(|ir| llvm::named_target(&ir))
        }
        _ => Ok(None),
    };
    named.within(path.display())
}

fn read_hip<'a>(
    source: &[u8],
    path: &Path,
    arena: &'a Bump,
    options: &Options,
    report: &mut Report,
) -> Result<Module<'a>> {
    let ir = hip::compile(source, path, options, report)?;
    if !ir.contains("amdgpu_kernel") {
        refuse!("it has no kernel: a `__global__` template gives one only where it is launched or instantiated");
    }
    match llvm::read(&ir, Origin::Hip, arena, options) {
        // Only source lines can say where a function's flaw is, and they are not worth their time until there is one.
        Err(error) if error.has_place() && !options.lines => {
            read_hip(source, path, arena, &Options { lines: true, ..options.clone() }, &mut Report::default())?;
            Err(error)
        }
        read => read,
    }
}

fn read_ir<'a>(text: &str, arena: &'a Bump, options: &Options) -> Result<Module<'a>> {
    let mut module = ir::text::parse(text, arena)?;
    refuse_constants(&options.constants)?;
    let mut wanted = options.wanted(module.kernels.iter().map(|kernel| kernel.signature.name.as_str()))?.into_iter();
    module.kernels.retain(|kernel| wanted.next() == Some(true) || kernel.signature.is_enqueued);
    for kernel in &mut module.kernels {
        kernel.signature.denormals = options.denormals.unwrap_or(kernel.signature.denormals);
    }
    let blocks = module.functions.values_mut().flat_map(|function| function.blocks.values_mut());
    for inst in blocks.flat_map(|block| &mut block.insts).filter(|_| !options.granted().is_empty()) {
        if let Kind::Pure(op) = &mut inst.kind
            && op.name.is_float_arithmetic()
        {
            op.permissions |= options.granted();
        }
    }
    Ok(module)
}

/// Refuses values for specialisation constants that the module does not have.
fn refuse_constants(unused: &[(String, String)]) -> Result<()> {
    unused.first().map_or(Ok(()), |(name, _)| refuse!("there is no specialisation constant `{name}`"))
}

impl Options {
    /// The permissions that every float operation gets.
    fn granted(&self) -> Permissions {
        match (self.fast_math, self.contract) {
            (true, _) => Permissions::FAST,
            (false, true) => Permissions::CONTRACT,
            (false, false) => Permissions::empty(),
        }
    }

    /// Whether each entry point is to be read. It refuses a wanted one that the module does not have.
    fn wanted<'n>(&self, present: impl Iterator<Item = &'n str> + Clone) -> Result<Vec<bool>> {
        let mut named = Set::default();
        if present.clone().next().is_none() {
            refuse!("the module has no entry point");
        }
        for entry in &self.entries {
            named.extend(present.clone().nth(symbols::find(entry, present.clone(), "entry point")?));
        }
        Ok(present.map(|name| self.entries.is_empty() || named.contains(name)).collect())
    }
}
