//! Turns OpenCL C into SPIR-V with the user's clang.
//!
//! Clang runs twice, to LLVM's IR and on to SPIR-V. In between, the built-in functions get names that LLVM does not
//! know, so that their calls reach us. LLVM refuses some of them, and gets saturating conversions and
//! asynchronous copies wrong.

use std::ffi::OsString;
use std::io::{self, ErrorKind, Seek, Write};
use std::path::Path;
use std::process::Command;

use bumpalo::Bump;

use super::Options;
use crate::error::refuse;
use crate::ir::Module;
use crate::{Error, Result};

/// Goes before a mangled name to hide it.
pub const DISGUISE: &str = "wavefold";

/// Names a clang in place of those on the `PATH`.
const OVERRIDE: &str = "WAVEFOLD_CLANG";
/// The versions that distributions put in a name. Clang writes SPIR-V by itself from the first of them on.
const VERSIONS: std::ops::RangeInclusive<u32> = 20..=26;
const ADVICE: &str = "OpenCL C needs clang 20 or later: install it (on Debian or Ubuntu, `apt install clang-22`), \
                      or name it in WAVEFOLD_CLANG, or give SPIR-V instead";

pub const WITHOUT_STRENGTH_REDUCTION: &[&str] = &["-O2", "-mllvm", "-disable-lsr"];

/// Gives the SPIR-V, and what reading it gave.
pub fn compile<'a>(
    source: &[u8],
    path: &Path,
    arena: &'a Bump,
    options: &Options,
) -> Result<(Vec<u8>, Result<Module<'a>>)> {
    let translate = |level| {
        let (clang, ir) = to_ir(source, path, options, level)?;
        Ok((clang, disguise(&if options.lines { super::lines::mark(&ir) } else { ir })))
    };
    let extensions = "+SPV_KHR_no_integer_wrap_decoration,+SPV_KHR_bit_instructions";
    let attempt = |(clang, ir): &(OsString, String), flags: &[&str]| {
        let bytes = to_spirv(clang, ir, extensions, flags)?;
        let module = super::spirv::read(&bytes, arena, options);
        Ok((bytes, module))
    };
    let optimised = translate("-O2")?;
    // Strength reduction gives better loops. At times it makes integers of odd widths, for which LLVM 22 writes invalid SPIR-V.
    let tried: &[&[&str]] = if has_odd_types(&optimised.1) { &[] } else { &[&["-O2"], WITHOUT_STRENGTH_REDUCTION] };
    let read = tried.iter().map(|flags| attempt(&optimised, flags)).find(|read| matches!(read, Ok((_, Ok(_)))));
    read.unwrap_or_else(|| attempt(&translate("-O0")?, &["-O0"]))
}

/// Whether an instruction has a type that SPIR-V lacks, such as `i96` or `<12 x i8>`. LLVM's optimiser makes those, and
/// its back end then crashes, or allocates without end.
fn has_odd_types(ir: &str) -> bool {
    let is_odd = |word: &str| match word.split_at_checked(1).map(|(sign, size)| (sign, size.parse::<u32>())) {
        Some(("i", Ok(bits))) => ![1, 8, 16, 32, 64].contains(&bits),
        Some(("<", Ok(length))) => ![1, 2, 3, 4, 8, 16].contains(&length),
        _ => false,
    };
    ir.lines().filter(|line| line.starts_with("  ")).flat_map(|line| line.split([' ', ',', '(', ')', '>'])).any(is_odd)
}

/// Gives the clang that it found, and what that wrote.
pub fn to_ir(source: &[u8], path: &Path, options: &Options, level: &str) -> Result<(OsString, String)> {
    let names: Vec<OsString> = match std::env::var_os(OVERRIDE) {
        Some(name) => vec![name],
        None => VERSIONS.rev().map(|version| format!("clang-{version}").into()).chain(["clang".into()]).collect(),
    };
    // This line gives clang's messages the file's name.
    let file: String = path.as_os_str().as_encoded_bytes().iter().map(|byte| format!("\\{byte:03o}")).collect();
    let input = [format!("#line 1 \"{file}\"\n").as_bytes(), source].concat();
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(".".as_ref());
    for name in names {
        let mut command = Command::new(&name);
        command.args(["-x", "cl", "-S", "-emit-llvm", "-fno-discard-value-names"]);
        // If nothing inlines an `inline` function, it needs a definition.
        command.arg(level).args((level == "-O0").then_some("-fgnu89-inline"));
        // With no cost model for a GPU, the vectorisers only add odd vector types.
        command.args(["-fno-vectorize", "-fno-slp-vectorize"]).arg(format!("-cl-std={}", options.standard));
        command.args(options.fast_math.then_some("-cl-fast-relaxed-math")).arg("-iquote").arg(folder);
        command.args(["-gline-tables-only", "-fdebug-compilation-dir=."].iter().filter(|_| options.lines));
        command.args(options.defines.iter().flat_map(|define| ["-D", define]));
        command.args(options.includes.iter().flat_map(|folder| ["-I".as_ref(), folder.as_os_str()]));
        if let Some(ir) = run(command, &input)? {
            return Ok((name, String::from_utf8_lossy(&ir).into_owned()));
        }
    }
    refuse!("no clang was found. {ADVICE}")
}

fn disguise(ir: &str) -> String {
    let hidden = format!("@{DISGUISE}_Z");
    let line = |line: &str| {
        // A string constant may hold anything.
        let (code, string) = line.split_at(line.find(" c\"").unwrap_or(line.len()));
        code.replace("@_Z", &hidden) + string
    };
    ir.split_inclusive('\n').map(line).collect()
}

pub fn to_spirv(clang: &OsString, ir: &str, extensions: &str, flags: &[&str]) -> Result<Vec<u8>> {
    let mut command = Command::new(clang);
    command.args(["-x", "ir", "-c", "-Xclang", "-disable-llvm-passes"]);
    command.args(flags).arg("-mllvm").arg(format!("--spirv-ext={extensions}"));
    run(command, ir.as_bytes())?.ok_or_else(|| Error::new(format!("no clang was found. {ADVICE}")))
}

/// What clang writes, or nothing if there is no such program.
fn run(mut command: Command, input: &[u8]) -> Result<Option<Vec<u8>>> {
    let name = command.get_program().display().to_string();
    let input = as_file(input).map_err(|error| Error::new(error).within("a temporary file"))?;
    command.args(["-target", "spirv64", "-w", "-fno-crash-diagnostics", "-", "-o", "-"]);
    let output = match command.stdin(input).output() {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        output => output.map_err(|error| Error::new(error).within(&name))?,
    };
    if output.status.success() {
        return Ok(Some(output.stdout));
    }
    let messages = String::from_utf8_lossy(&output.stderr);
    let too_old = ["llvm-spirv", "unknown target triple", "Unknown command line argument", "No available targets"];
    if too_old.iter().any(|sign| messages.contains(sign)) {
        refuse!("{name} cannot write SPIR-V. {ADVICE}");
    }
    let own = messages.lines().take_while(|line| !line.starts_with("PLEASE submit a bug report"));
    refuse!("{name} failed:\n{}", own.collect::<Vec<_>>().join("\n"))
}

fn as_file(bytes: &[u8]) -> io::Result<std::fs::File> {
    let mut file = tempfile::tempfile()?;
    file.write_all(bytes)?;
    file.rewind()?;
    Ok(file)
}
