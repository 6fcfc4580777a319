//! Assembly text, from which `llvm-mc` and a linker make an equivalent code object.

use std::fmt::{self, Display, Write};

use cranelift_entity::{EntityRef, SecondaryMap};
use rmpv::Value;

use super::data::Data;
use super::{ENTRY_ALIGNMENT, Globals, Kernel, descriptor, elf, lines, metadata};
use crate::Result;
use crate::codegen::machine::{Link, Origin, Statement};
use crate::ir::{Global, Line, Module};
use crate::isa::Target;

/// The column at which comments start.
const COMMENT_COLUMN: usize = 64;

/// `comment` gives what to say beside an instruction.
pub fn assembly(
    kernels: &[Kernel],
    module: &Module,
    target: &Target,
    comment: &dyn Fn(Origin) -> Option<String>,
) -> Result<String> {
    super::check(kernels, &module.globals, target)?;
    let data = Data::of(kernels, &module.globals)?;
    let mut writer = Writer { text: String::new(), target, comment, has_lines: module.line_table };
    writer.module(kernels, module, &data).expect("a string takes any text");
    Ok(writer.text)
}

struct Writer<'a> {
    text: String,
    target: &'a Target,
    comment: &'a dyn Fn(Origin) -> Option<String>,
    has_lines: bool,
}

impl Writer<'_> {
    fn module(&mut self, kernels: &[Kernel], module: &Module, data: &Data) -> fmt::Result {
        writeln!(self.text, "\t.amdgcn_target \"{}\"", metadata::triple(module, self.target))?;
        if module.linked.is_none() {
            self.text.push_str("\t.amdhsa_code_object_version 5\n");
        }
        for (name, number) in module.files.iter().zip(1..).filter(|_| self.has_lines) {
            let name = lines::file_name(name).replace('\\', "\\\\").replace('"', "\\\"");
            writeln!(self.text, "\t.file {number} \"{name}\"")?;
        }
        for (index, kernel) in kernels.iter().enumerate() {
            self.kernel(index, kernel)?;
        }
        let end = elf::code_end(self.target);
        let words = self.target.fetch.bytes_ahead / 4;
        let line = self.target.fetch.line_bytes.ilog2();
        writeln!(self.text, "\n\t.text\n\t.p2alignl {line}, {end:#x}\n\t.fill {words}, 4, {end:#x}")?;
        for (section, header) in data.sections.iter().zip([".rodata", ".data"]) {
            for &global in &section.variables {
                writeln!(self.text, "\n\t{header}")?;
                self.variable(global, &module.globals)?;
            }
        }
        let directive = if module.linked.is_some() { "amdgpu_pal_metadata" } else { "amdgpu_metadata" };
        writeln!(self.text, "\n\t.{directive}\n---")?;
        yaml(&mut self.text, &metadata::metadata(kernels, module, self.target), 0)?;
        writeln!(self.text, "...\n\t.end_{directive}")
    }

    fn kernel(&mut self, index: usize, kernel: &Kernel) -> fmt::Result {
        let name = symbol(&kernel.signature.name);
        writeln!(self.text, "\n\t.text\n\t.protected {name}\n\t.globl {name}\n\t.type {name},@function")?;
        writeln!(self.text, "\t.p2align {}\n{name}:", ENTRY_ALIGNMENT.ilog2())?;
        let mut labelled = SecondaryMap::new();
        kernel.code.statements().filter_map(Statement::destination).for_each(|block| labelled[block] = true);
        let mut references = kernel.code.references.iter();
        let mut current = None;
        for (block, statements) in kernel.code.blocks.iter() {
            if labelled[block] {
                writeln!(self.text, ".L{index}_{}:", block.index())?;
            }
            for statement in statements {
                let line @ Line { file, number } = statement.origins[0].line;
                if self.has_lines && number != 0 && current.replace(line) != Some(line) {
                    writeln!(self.text, "\t.loc {} {number}", file + 1)?;
                }
                let start = self.text.len();
                let inst = &statement.issue.inst;
                match statement.link {
                    None | Some(Link::Return) => write!(self.text, "\t{}", statement.issue.text(self.target))?,
                    Some(Link::Branch(to)) => {
                        write!(self.text, "\t{} .L{index}_{}", statement.before_label(), to.index())?
                    }
                    Some(Link::Address { global, high }) => {
                        let reference = references.next().expect("each address has a reference");
                        let text = inst.text(self.target).to_string();
                        let (registers, _) = text.rsplit_once(' ').expect("the literal comes last");
                        let half = if high { "hi" } else { "lo" };
                        let addend = 4 * (reference.literal - reference.base);
                        write!(self.text, "\t{registers} .L{global}@rel32@{half}+{addend}")?;
                    }
                }
                self.remark(statement, self.text.len() - start)?;
            }
        }
        writeln!(self.text, ".L{index}_end:\n\t.size {name}, .L{index}_end-{name}")?;
        if kernel.descriptor_name().is_none() {
            return Ok(());
        }
        writeln!(self.text, "\n\t.rodata\n\t.p2align {}\n\t.amdhsa_kernel {name}", descriptor::BYTES.ilog2())?;
        for setting in descriptor::settings(kernel, self.target) {
            writeln!(self.text, "\t\t.amdhsa_{} {}", setting.name, setting.value)?;
        }
        writeln!(self.text, "\t.end_amdhsa_kernel")
    }

    /// Ends a statement's line, which is so wide.
    fn remark(&mut self, statement: &Statement, width: usize) -> fmt::Result {
        let origins = statement.origins.iter().take(statement.issue.insts().count());
        let remarks: Vec<Option<String>> = origins.map(|&origin| (self.comment)(origin)).collect();
        if remarks.iter().any(Option::is_some) {
            let remarks: Vec<&str> = remarks.iter().map(|remark| remark.as_deref().unwrap_or("-")).collect();
            let padding = COMMENT_COLUMN.saturating_sub(width);
            write!(self.text, "{:padding$} ; {}", "", one_line(&remarks.join(" :: ")))?;
        }
        writeln!(self.text)
    }

    fn variable(&mut self, global: Global, globals: &Globals) -> fmt::Result {
        let variable = &globals[global];
        writeln!(self.text, "\t.p2align {}\n.L{global}: ; {}", variable.align.max(4).ilog2(), one_line(variable.name))?;
        if variable.exported {
            let name = symbol(variable.name);
            writeln!(self.text, "\t.protected {name}\n\t.globl {name}\n\t.type {name},@object")?;
            writeln!(self.text, "\t.size {name}, {}\n{name}:", variable.size)?;
        }
        let mut pointers = variable.pointers.clone();
        pointers.sort_by_key(|pointer| pointer.at);
        let mut start = 0;
        for pointer in pointers.iter().map(Some).chain([None]) {
            let end = pointer.map_or(variable.size.next_multiple_of(4), |pointer| pointer.at) as usize;
            let bytes = variable.bytes.get(start..end.min(variable.bytes.len())).unwrap_or_default();
            for row in bytes.chunks(16) {
                let numbers: Vec<String> = row.iter().map(u8::to_string).collect();
                writeln!(self.text, "\t.byte {}", numbers.join(", "))?;
            }
            if end > start + bytes.len() {
                writeln!(self.text, "\t.zero {}", end - start - bytes.len())?;
            }
            if let Some(pointer) = pointer {
                writeln!(self.text, "\t.quad .L{}{:+}", pointer.to, pointer.addend)?;
            }
            start = end + 8;
        }
        Ok(())
    }
}

fn one_line(text: &str) -> String {
    text.replace(char::is_control, " ")
}

/// A name as the assembler reads it. One that is no identifier is quoted, with `%` and two hex digits for each byte
/// that could end the quotes or the line, or make the name one of our labels.
fn symbol(name: &str) -> String {
    let plain = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_';
    if name.bytes().all(plain) && !name.starts_with(|first: char| first.is_ascii_digit()) {
        return name.to_string();
    }
    let escape = |(index, byte): (usize, u8)| match byte {
        b'.' if index > 0 => ".".to_string(),
        _ if plain(byte) || b" $:<>()[],+-*&".contains(&byte) => char::from(byte).to_string(),
        _ => format!("%{byte:02x}"),
    };
    format!("\"{}\"", name.bytes().enumerate().map(escape).collect::<String>())
}

/// Writes a map's fields, the first of them where the text now ends.
fn yaml(text: &mut String, map: &Value, indent: usize) -> fmt::Result {
    for (index, (key, value)) in map.as_map().into_iter().flatten().enumerate() {
        let key = key.as_str().unwrap_or_default();
        write!(text, "{:1$}{key}:", "", if index == 0 { 0 } else { indent })?;
        match value {
            Value::Array(items) if items.first().is_some_and(Value::is_map) => {
                writeln!(text)?;
                for item in items {
                    write!(text, "{:indent$}  - ", "")?;
                    yaml(text, item, indent + 4)?;
                }
            }
            Value::Array(items) if items.first().is_some_and(Value::is_str) => {
                writeln!(text)?;
                for item in items.iter().filter_map(Value::as_str) {
                    writeln!(text, "{:indent$}  - {}", "", yaml_string(item))?;
                }
            }
            Value::Map(fields) if !fields.is_empty() => {
                write!(text, "\n{:indent$}  ", "")?;
                yaml(text, value, indent + 2)?;
            }
            Value::String(string) => writeln!(text, " {}", yaml_string(string.as_str().unwrap_or_default()))?,
            _ => writeln!(text, " {value}")?,
        }
    }
    Ok(())
}

/// Quoted, with escapes for all that the assembler's own reader of lines might act on. LLVM takes a string that looks
/// like a number or a truth value for one, unless it has a tag.
fn yaml_string(string: &str) -> impl Display {
    fmt::from_fn(move |f| {
        let word = string.len() > 5 && string.starts_with(char::is_alphabetic) && string.parse::<f64>().is_err();
        f.write_str(if word { "\"" } else { "!str \"" })?;
        for character in string.chars() {
            match character {
                _ if character.is_ascii_alphanumeric() || " _.-".contains(character) => f.write_char(character)?,
                _ => write!(f, "\\U{:08x}", u32::from(character))?,
            }
        }
        f.write_char('"')
    })
}
