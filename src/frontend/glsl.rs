//! Turns GLSL into SPIR-V with the user's glslc, which is glslang behind a command line.
//!
//! glslang recurses on expressions and expands macros and includes without bound, so a few lines can overflow its stack
//! or fill the memory. In a process of its own, that is an error like any other.

use std::ffi::OsString;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};

use super::{Options, Report, TEMPORARY};
use crate::Result;
use crate::base::error::{Within, refuse};

/// Names a glslc in place of that on the `PATH`.
const OVERRIDE: &str = "WAVEFOLD_GLSLC";
const ADVICE: &str = "GLSL needs glslc: install it (`apt install glslc`, `brew install shaderc`, or the Vulkan SDK), \
                      or name it in WAVEFOLD_GLSLC, or give SPIR-V instead";
/// What glslc calls the source, which it gets as its standard input.
const SOURCE: &str = "<stdin>";

const MOST_BYTES: u64 = 1 << 30;
const MOST_SECONDS: u64 = 60;
const MOST_MESSAGES: usize = 20;

/// The extensions that name a stage, which are also glslc's names for the stages.
const STAGES: [&str; 14] = [
    "vert", "tesc", "tese", "frag", "comp", "geom", "task", "mesh", "rgen", "rint", "rahit", "rchit", "rmiss", "rcall",
];

/// The stage that a file's name gives, as in `lit.frag` or `lit.frag.glsl`.
pub fn named_stage(path: &Path) -> Option<&'static str> {
    let name = path.file_name()?.to_str()?.to_ascii_lowercase();
    let (_, extension) = name.strip_suffix(".glsl").unwrap_or(&name).rsplit_once('.')?;
    STAGES.into_iter().find(|&stage| stage == extension)
}

/// Unless its name gives a stage, it is the `expected` one, or else a compute shader.
pub fn compile(
    source: &[u8],
    path: &Path,
    expected: Option<crate::ir::Stage>,
    options: &Options,
    report: &mut Report,
) -> Result<Vec<u8>> {
    let program = program().within(OVERRIDE)?;
    let stage = named_stage(path).unwrap_or(expected.map_or("comp", |stage| STAGES[stage as usize]));
    let rule = tempfile::NamedTempFile::new().within(TEMPORARY)?;
    let output = match command(&program, path, stage, options, rule.path()).and_then(|command| run(command, source)) {
        Err(error) if error.kind() == ErrorKind::NotFound => refuse!("{} was not found. {ADVICE}", program.display()),
        output => output.within(program.display())?,
    };
    let messages = messages(&output.stderr, path);
    // Out of memory, it may fail without a word.
    if output.status.code().is_none() || !output.status.success() && messages.iter().all(|it| it.contains(" warning:"))
    {
        refuse!(
            "glslc gave up ({}): expressions nest too deeply for it, or macros or includes take it past the limit of \
             {} MiB or {MOST_SECONDS} seconds",
            output.status,
            MOST_BYTES >> 20
        );
    }
    if !output.status.success() {
        refuse!("glslc failed:\n{}", messages.join("\n"));
    }
    report.warnings.extend(messages.iter().map(|message| message.replacen(" warning:", "", 1)));
    let rule = std::fs::read(rule.path()).within(TEMPORARY)?;
    report.files_read.extend(headers(&String::from_utf8_lossy(&rule), path));
    Ok(with_full_names(&output.stdout, path))
}

fn program() -> io::Result<PathBuf> {
    let program = PathBuf::from(std::env::var_os(OVERRIDE).unwrap_or_else(|| "glslc".into()));
    // It runs in another folder.
    if program.components().count() > 1 { std::path::absolute(program) } else { Ok(program) }
}

/// It writes to `rule` what the module depends on, for `make`.
fn command(program: &Path, path: &Path, stage: &str, options: &Options, rule: &Path) -> io::Result<Command> {
    let mut command = Command::new(program);
    command.args([&format!("-fshader-stage={stage}"), "--target-env=vulkan1.3", "-g", "-", "-o", "-"]);
    command.args(["-MD", "-MT", "module", "-MF"]).arg(std::path::absolute(rule)?);
    // glslc would define a bare name as nothing.
    let define = |text: &String| if text.contains('=') { format!("-D{text}") } else { format!("-D{text}=1") };
    command.args(options.defines.iter().map(define));
    for folder in &options.includes {
        command.arg(OsString::from_iter(["-I".into(), std::path::absolute(folder)?.into_os_string()]));
    }
    // `#include "..."` in standard input looks in the current folder first.
    if let Some(folder) = path.parent().filter(|folder| folder.is_dir()) {
        command.current_dir(folder);
    }
    Ok(command)
}

fn run(mut command: Command, source: &[u8]) -> io::Result<Output> {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    // It waits for its input until then.
    restrain(&child);
    let mut input = child.stdin.take().expect("it was piped");
    std::thread::scope(|scope| {
        // If it stops reading, its status says why.
        scope.spawn(move || input.write_all(source));
        child.wait_with_output()
    })
}

#[cfg(target_os = "linux")]
fn restrain(child: &Child) {
    use rustix::process::{Pid, Resource, Rlimit, getrlimit, prlimit};

    for (resource, most) in [(Resource::Data, MOST_BYTES), (Resource::Cpu, MOST_SECONDS), (Resource::Core, 0)] {
        let most = Some(getrlimit(resource).current.map_or(most, |own| own.min(most)));
        // This fails if it has ended already.
        _ = prlimit(Some(Pid::from_child(child)), resource, Rlimit { current: most, maximum: most });
    }
}

#[cfg(not(target_os = "linux"))]
fn restrain(_: &Child) {}

/// The file that glslc means by `name`, from our own current folder.
fn full_name(name: &str, path: &Path) -> Option<PathBuf> {
    if name == SOURCE { Some(path.into()) } else { Some(path.with_file_name(name)).filter(|file| file.is_file()) }
}

fn messages(errors: &[u8], path: &Path) -> Vec<String> {
    let has_mark = |file: &Path| std::fs::read(file).is_ok_and(|bytes| bytes.starts_with(super::BYTE_ORDER_MARK));
    let placed = |line: &str| {
        let (name, rest) = line.split_once(':')?;
        let file = full_name(name, path)?;
        let is_mark = name != SOURCE && rest.starts_with("1: error: ") && has_mark(&file);
        let rest =
            if is_mark { "1: error: glslc cannot include a file that starts with a byte-order mark" } else { rest };
        Some(format!("{}:{rest}", file.display()))
    };
    let errors = String::from_utf8_lossy(errors);
    let lines = errors.lines().filter(|line| !line.is_empty() && !line.ends_with(" generated.")).take(MOST_MESSAGES);
    let mut messages: Vec<_> = lines.map(|line| placed(line).unwrap_or_else(|| line.to_string())).collect();
    messages.dedup();
    messages
}

/// glslc leaves the spaces in a name as they are, so this takes each run of words that names a file.
fn headers(rule: &str, path: &Path) -> Vec<PathBuf> {
    const MOST_WORDS: usize = 16;
    let words: Vec<&str> = rule.trim_end().split(' ').skip(1).filter(|&word| word != SOURCE).collect();
    let names = (1..=MOST_WORDS).flat_map(|count| words.windows(count)).map(|words| words.join(" "));
    let mut headers: Vec<_> = names.filter_map(|name| full_name(&name, path)).collect();
    headers.sort();
    headers
}

/// The module, with its `OpString`s naming files as [`full_name`] does.
fn with_full_names(module: &[u8], path: &Path) -> Vec<u8> {
    const HEADER_BYTES: usize = 20;
    let renamed = |instruction: &[u8]| {
        let (start, text) = instruction.split_at_checked(8)?;
        let name = std::ffi::CStr::from_bytes_until_nul(text).ok()?.to_str().ok()?;
        let mut text = full_name(name, path)?.to_string_lossy().into_owned().into_bytes();
        text.resize((text.len() + 1).next_multiple_of(4), 0);
        let first = u32::from(u16::try_from(2 + text.len() / 4).ok()?) << 16 | spirv::Op::String as u32;
        Some([&first.to_ne_bytes(), &start[4..], &text].concat())
    };
    let (header, mut rest) = module.split_at(HEADER_BYTES.min(module.len()));
    let mut changed = header.to_vec();
    while let Some(first) = rest.first_chunk().map(|&word| u32::from_ne_bytes(word))
        && let Some((instruction, after)) = rest.split_at_checked(4 * (first >> 16).max(1) as usize)
    {
        let is_string = first & 0xffff == spirv::Op::String as u32;
        changed.extend(is_string.then(|| renamed(instruction)).flatten().as_deref().unwrap_or(instruction));
        rest = after;
    }
    changed.extend(rest);
    changed
}
