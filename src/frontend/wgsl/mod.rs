//! Turns WGSL into SPIR-V with naga.

mod constructors;
mod edits;
mod matrix_stores;
mod subgroups;
mod tokens;

use crate::ir::Stage;
use std::path::Path;

use naga::back::pipeline_constants::{PipelineConstantError, process_overrides};
use naga::back::{PipelineConstants, spv};
use naga::proc::{BoundsCheckPolicies, BoundsCheckPolicy, ConstantEvaluatorError};
use naga::valid::{Capabilities, ModuleInfo, ValidationFlags, Validator};
use naga::{Module, ScalarKind, Span};

use self::constructors::Constructors;
use self::edits::Edited;
use self::subgroups::Heights;
use super::Options;
use crate::base::error::refuse;
use crate::{Error, Result};

/// Each costs one more parse.
const MOST_REVISIONS: usize = 1024;

/// naga recurses on nested expressions and statements, each level of which takes one of these characters.
const NESTING_SIGNS: &[u8] = b"([{!~-+*/%&|^<>=?.;";
const MOST_SIGNS: usize = 1 << 17;
const STACK_PER_SIGN: usize = 8 << 10;
const BASE_STACK: usize = 16 << 20;

/// naga panics on some bad shaders. It runs on a thread of this name, whose panic becomes an error.
pub const NAGA_THREAD: &str = "naga";

/// Values for specialisation constants that a module does not have.
type Unused = Vec<(String, String)>;

/// The module has the values of `options.constants` built in. It has the entry points that the options name, or for a
/// pipeline those of its `stages`.
pub fn compile(source: &str, path: &Path, stages: &[Stage], options: &Options) -> Result<(Vec<u8>, Unused)> {
    let signs = source.bytes().filter(|byte| NESTING_SIGNS.contains(byte)).count();
    if signs > MOST_SIGNS {
        refuse!("the shader has more operators, brackets and semicolons than the limit of {MOST_SIGNS}");
    }
    let (words, unused) = std::thread::scope(|scope| {
        let thread =
            std::thread::Builder::new().name(NAGA_THREAD.into()).stack_size(BASE_STACK + signs * STACK_PER_SIGN);
        let running = thread.spawn_scoped(scope, || translate(source, path, stages, options)).map_err(Error::new)?;
        running.join().unwrap_or_else(|panic| {
            let said = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
            refuse!("naga failed on this shader ({}): give SPIR-V from another compiler", said.unwrap_or("no reason"))
        })
    })?;
    Ok((words.into_iter().flat_map(u32::to_le_bytes).collect(), unused))
}

fn translate(source: &str, path: &Path, stages: &[Stage], options: &Options) -> Result<(Vec<u32>, Unused)> {
    let tokens = tokens::tokens(source);
    let calls = tokens::calls(&tokens);
    let declared = tokens::declarations(&tokens);
    let additions = subgroups::edits(&tokens, &calls, &declared);
    let mut constructors = Constructors::of(&calls, &declared);
    for _ in 0..=MOST_REVISIONS {
        let (before, after) = constructors.edits();
        let edited = Edited::new(source, [after, additions.clone(), before].concat());
        let at = |message: &str, span: Option<&Span>| {
            let Some(span) = span.and_then(|span| span.to_range()) else { return Error::new(message) };
            let start = edited.origin(span.start) as u32;
            let place = Span::new(start, start).location(source);
            Error::new(message).within(format_args!("line {}, column {}", place.line_number, place.line_position))
        };
        // Takes the places of an error, and says whether to try again.
        let mut revise = |spans: &[Span], misses_component| {
            let mut lasts = spans.iter().filter_map(|span| span.to_range()?.last());
            lasts.any(|last| edited.is_new(last) && constructors.revise(edited.origin(last), misses_component))
        };
        let mut module = match naga::front::wgsl::parse_str(&edited.text) {
            Ok(module) => module,
            Err(error) => {
                let spans = Vec::from_iter(error.labels().map(|(span, _)| span));
                if revise(&spans, error.message() == ConstantEvaluatorError::SwizzleOutOfBounds.to_string()) {
                    continue;
                }
                return Err(at(error.message(), spans.first()));
            }
        };
        matrix_stores::mend(&mut module);
        // The others' overrides need no values.
        keep_entry_points(&mut module, stages, options)?;
        let heights = Heights::take(&mut module);
        let info = match Validator::new(ValidationFlags::all(), Capabilities::all()).validate(&module) {
            Ok(info) => info,
            Err(error) => {
                let spans = Vec::from_iter(error.spans().map(|&(span, _)| span));
                if revise(&spans, false) {
                    continue;
                }
                return Err(at(&with_causes(error.as_inner()), spans.last()));
            }
        };
        let (overrides, unused) = overrides(&module, &options.constants)?;
        if stages.is_empty() {
            super::refuse_constants(&unused)?;
        }
        match process_overrides(&module, &info, None, &overrides) {
            Ok((mut module, info)) => {
                heights.put_back(module.to_mut());
                return Ok((write(&module, &info, &edited.text, path)?, unused));
            }
            Err(PipelineConstantError::ConstantEvaluatorError(ConstantEvaluatorError::SwizzleOutOfBounds))
                if constructors.revise_all() => {}
            Err(PipelineConstantError::MissingValue(key)) => {
                refuse!("the override `{key}` has no value: give it one with `--constant {key}=VALUE`")
            }
            Err(error) => refuse!("{}", with_causes(&error)),
        }
    }
    refuse!(
        "more constant vectors have a zero vector for a part than the limit of {MOST_REVISIONS}: name their types, as \
         in `vec4f(vec3f(), 1)`"
    )
}

fn keep_entry_points(module: &mut Module, stages: &[Stage], options: &Options) -> Result<()> {
    let entries = &mut module.entry_points;
    if stages.is_empty() {
        let mut wanted = options.wanted(entries.iter().map(|entry| entry.name.as_str()))?.into_iter();
        entries.retain(|_| wanted.next() == Some(true));
        return Ok(());
    }
    let is_taken = |entry: &naga::EntryPoint| match entry.stage {
        naga::ShaderStage::Vertex => stages.contains(&Stage::Vertex),
        naga::ShaderStage::Fragment => stages.contains(&Stage::Fragment),
        _ => false,
    };
    // With none left, the message says what the module has instead.
    if entries.iter().any(is_taken) {
        entries.retain(is_taken);
    }
    Ok(())
}

fn write(module: &Module, info: &ModuleInfo, source: &str, path: &Path) -> Result<Vec<u32>> {
    let file_name = &path.to_string_lossy();
    let options = spv::Options {
        lang_version: (1, 3),
        // In WebGPU, y points up in clip space, and a fragment's depth is clamped.
        flags: spv::WriterFlags::DEBUG | spv::WriterFlags::ADJUST_COORDINATE_SPACE | spv::WriterFlags::CLAMP_FRAG_DEPTH,
        // Buffers and images need no checks, as their descriptors have bounds.
        bounds_check_policies: BoundsCheckPolicies { index: BoundsCheckPolicy::Restrict, ..Default::default() },
        zero_initialize_workgroup_memory: spv::ZeroInitializeWorkgroupMemoryMode::Native,
        emit_int_div_checks: true,
        force_loop_bounding: false,
        debug_info: Some(spv::DebugInfo { source_code: source, file_name, language: spv::SourceLanguage::Unknown }),
        ..spv::Options::default()
    };
    spv::write_vec(module, info, &options, None).map_err(|error| Error::new(with_causes(&error)))
}

/// The user's values, by the keys that naga knows: an override's id if it has one, and otherwise its name.
fn overrides(module: &Module, settings: &[(String, String)]) -> Result<(PipelineConstants, Unused)> {
    let keys = |item: &naga::Override| item.id.map(|id| id.to_string()).into_iter().chain(item.name.clone());
    let (mut constants, mut unused) = (PipelineConstants::default(), Unused::new());
    for (name, text) in settings {
        let Some((_, item)) = module.overrides.iter().find(|(_, item)| keys(item).any(|key| key == *name)) else {
            unused.push((name.clone(), text.clone()));
            continue;
        };
        let Some(value) = module.types[item.ty].inner.scalar_kind().and_then(|kind| value(text, kind)) else {
            refuse!("`{text}` does not fit the type of the specialisation constant `{name}`")
        };
        constants.extend(keys(item).next().map(|key| (key, value)));
    }
    Ok((constants, unused))
}

/// naga takes every value as an `f64`, and would silently round one that its override cannot hold.
fn value(text: &str, kind: ScalarKind) -> Option<f64> {
    let integer = match (text, text.strip_prefix("0x")) {
        ("true", _) => Some(1),
        ("false", _) => Some(0),
        (_, Some(digits)) => i128::from_str_radix(digits, 16).ok(),
        _ => text.parse().ok(),
    };
    match (kind, integer) {
        (ScalarKind::Float, _) => text.parse().ok().or(integer.map(|integer| integer as f64)),
        (ScalarKind::Bool, Some(integer)) => [0, 1].contains(&integer).then_some(integer as f64),
        (_, Some(integer)) => Some(integer as f64).filter(|&value| value as i128 == integer),
        (_, None) => text.parse().ok().filter(|value: &f64| value.fract() == 0.0 && value.abs() < 2f64.powi(53)),
    }
}

fn with_causes(error: &dyn std::error::Error) -> String {
    let chain = std::iter::successors(Some(error), |&error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
