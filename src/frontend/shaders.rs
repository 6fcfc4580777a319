//! Turns WGSL and GLSL into SPIR-V with naga.

use std::path::Path;

use naga::back::{PipelineConstants, pipeline_constants, spv};
use naga::proc::{BoundsCheckPolicies, BoundsCheckPolicy};
use naga::valid::{Capabilities, ValidationFlags, Validator};
use naga::{ShaderStage, SourceLocation};

use super::{Language, Options};
use crate::error::refuse;
use crate::{Error, Result};

/// naga recurses on nested expressions and statements, each level of which takes one of these characters.
const NESTING_SIGNS: &[u8] = b"([{!~-+*/%&|^<>=?.;";
const MOST_SIGNS: usize = 1 << 17;
const STACK_PER_SIGN: usize = 8 << 10;
const BASE_STACK: usize = 16 << 20;

/// naga panics on some bad shaders. It runs on a thread of this name, whose panic becomes an error.
pub const NAGA_THREAD: &str = "naga";

/// The module has the values of `options.constants` built in.
pub fn compile(source: &str, language: Language, path: &Path, options: &Options) -> Result<Vec<u8>> {
    let signs = source.bytes().filter(|byte| NESTING_SIGNS.contains(byte)).count();
    if signs > MOST_SIGNS {
        refuse!("the shader has more operators, brackets and semicolons than the limit of {MOST_SIGNS}");
    }
    let words = std::thread::scope(|scope| {
        let thread =
            std::thread::Builder::new().name(NAGA_THREAD.into()).stack_size(BASE_STACK + signs * STACK_PER_SIGN);
        let running = thread.spawn_scoped(scope, || translate(source, language, path, options)).map_err(Error::new)?;
        running.join().unwrap_or_else(|panic| {
            let said = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
            refuse!("naga failed on this shader ({}): give SPIR-V from another compiler", said.unwrap_or("no reason"))
        })
    })?;
    Ok(words.into_iter().flat_map(u32::to_le_bytes).collect())
}

fn translate(source: &str, language: Language, path: &Path, options: &Options) -> Result<Vec<u32>> {
    let is_wgsl = language == Language::Wgsl;
    let mut module = if is_wgsl {
        naga::front::wgsl::parse_str(source).map_err(|error| at(error.message(), error.location(source)))?
    } else {
        parse_glsl(source, &options.defines)?
    };
    super::matrix_stores::mend(&mut module);
    super::check_entries(&options.entries, module.entry_points.iter().map(|entry| entry.name.as_str()))?;
    let info = Validator::new(ValidationFlags::all(), Capabilities::all()).validate(&module).map_err(|error| {
        let innermost = error.spans().last().map(|(span, _)| span.location(source));
        at(&with_causes(error.as_inner()), innermost)
    })?;
    let constants = overrides(&module, &options.constants)?;
    let (module, info) = pipeline_constants::process_overrides(&module, &info, None, &constants)
        .map_err(|error| Error::new(with_causes(&error)))?;

    // WGSL defines what GLSL leaves undefined. Buffers and images need no checks, as their descriptors have bounds.
    let index = if is_wgsl { BoundsCheckPolicy::Restrict } else { BoundsCheckPolicy::Unchecked };
    let file_name = &path.to_string_lossy();
    let options = spv::Options {
        lang_version: (1, 3),
        flags: spv::WriterFlags::DEBUG,
        bounds_check_policies: BoundsCheckPolicies { index, ..BoundsCheckPolicies::default() },
        zero_initialize_workgroup_memory: match is_wgsl {
            true => spv::ZeroInitializeWorkgroupMemoryMode::Native,
            false => spv::ZeroInitializeWorkgroupMemoryMode::None,
        },
        emit_int_div_checks: is_wgsl,
        force_loop_bounding: false,
        debug_info: Some(spv::DebugInfo { source_code: source, file_name, language: spv::SourceLanguage::Unknown }),
        ..spv::Options::default()
    };
    spv::write_vec(&module, &info, &options, None).map_err(|error| Error::new(with_causes(&error)))
}

fn parse_glsl(source: &str, defines: &[String]) -> Result<naga::Module> {
    let defines = defines.iter().map(|define| define.split_once('=').unwrap_or((define, "1")));
    let defines = defines.map(|(name, value)| (name.into(), value.into())).collect();
    let options = naga::front::glsl::Options { stage: ShaderStage::Compute, defines };
    naga::front::glsl::Frontend::default().parse(&options, source).map_err(|errors| match errors.errors.first() {
        Some(error) => at(&error.kind.to_string(), error.location(source)),
        None => Error::new(errors),
    })
}

/// The user's values, by the keys that naga knows: an override's id if it has one, and otherwise its name.
fn overrides(module: &naga::Module, settings: &[(String, String)]) -> Result<PipelineConstants> {
    let mut constants = PipelineConstants::default();
    for (name, text) in settings {
        let mut keys = module.overrides.iter().map(|(_, item)| [item.id.map(|id| id.to_string()), item.name.clone()]);
        let found = keys.find(|keys| keys.iter().flatten().any(|key| key == name));
        let Some(key) = found.into_iter().flatten().flatten().next() else {
            refuse!("there is no specialisation constant `{name}`")
        };
        let value = match (text.as_str(), text.strip_prefix("0x")) {
            ("true", _) => Some(1.0),
            ("false", _) => Some(0.0),
            (_, Some(digits)) => u32::from_str_radix(digits, 16).ok().map(f64::from),
            _ => text.parse().ok(),
        };
        let Some(value) = value else {
            refuse!("`{text}` does not fit the type of the specialisation constant `{name}`")
        };
        constants.insert(key, value);
    }
    Ok(constants)
}

fn at(message: &str, location: Option<SourceLocation>) -> Error {
    let error = Error::new(message);
    match location {
        Some(at) => error.within(format_args!("line {}, column {}", at.line_number, at.line_position)),
        None => error,
    }
}

fn with_causes(error: &dyn std::error::Error) -> String {
    let chain = std::iter::successors(Some(error), |&error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
