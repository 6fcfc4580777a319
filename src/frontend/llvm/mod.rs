//! Reads LLVM IR for `amdgcn-amd-amdhsa`, in the text that LLVM 22 prints.

mod kernel;
mod layout;
mod parse;
mod poison;
mod select_loads;
mod syntax;
mod tokens;
mod translate;
mod types;
mod variables;

use std::path::Path;

use bumpalo::Bump;

use self::parse::{Entry, Parser};
use self::tokens::Cursor;
use self::variables::Variables;
use super::Options;
use super::lower::kernel::Output;
use super::lower::limits::Expansion;
use crate::Result;
use crate::base::error::{Within, refuse};
use crate::ir::Module;

/// Where the text comes from.
#[derive(Clone, Copy)]
pub enum Origin<'p> {
    /// The user's own file, whose lines stand in where it has no debug information.
    File(&'p Path),
    /// What clang made of OpenCL C. The user sees none of its lines.
    OpenCl,
}

/// What all the kernels of a module share.
struct Reader<'r, 'a> {
    parser: Parser<'a>,
    variables: Variables<'a>,
    options: &'r Options,
    /// The name of the user's file, if it is the text itself.
    file: Option<&'a str>,
}

pub fn read<'a>(text: &str, origin: Origin, arena: &'a Bump, options: &Options) -> Result<Module<'a>> {
    super::refuse_constants(&options.constants)?;
    let expansion = arena.alloc(Expansion::default());
    let file = if let Origin::File(path) = origin { Some(&*arena.alloc_str(&path.to_string_lossy())) } else { None };
    let parser = Parser::new(Cursor::new(arena.alloc_str(text), file.is_some()), arena, expansion)?;
    let mut reader = Reader { parser, variables: Variables::default(), options, file };
    let entries: Vec<_> = reader.parser.entries.iter().map(|&entry| (plain_name(entry.name, arena), entry)).collect();
    options.check_entries(entries.iter().map(|&(name, _)| name))?;
    let mut output = Output::new(arena, expansion);
    output.module.formats = reader.printf_formats()?;
    for (name, Entry { name: symbol, convention, line }) in entries.into_iter().filter(|(name, _)| options.wants(name))
    {
        if !convention.ends_with("_kernel") {
            refuse!("line {line}: {name} is an `{convention}` shader, and only kernels are supported");
        }
        reader.kernel(symbol, name, &mut output).within(format_args!("kernel {name}"))?;
    }
    output.validated()
}

/// A name or a string without its escapes.
fn plain_name<'a>(written: &'a str, arena: &'a Bump) -> &'a str {
    if !written.contains('\\') {
        return written;
    }
    // A first byte of 1 asks that the name be taken as it is.
    arena.alloc_str(String::from_utf8_lossy(&tokens::unescape(written)).trim_start_matches('\x01'))
}

impl Reader<'_, '_> {
    /// Those of the calls of `printf` that LLVM has already expanded.
    fn printf_formats(&mut self) -> Result<Vec<String>> {
        let mut formats = Vec::new();
        for node in self.parser.tuple(self.parser.named_metadata("llvm.printf.fmts"))? {
            let texts = self.parser.tuple(Some(node))?.filter_map(syntax::Metadata::text);
            formats.extend(texts.map(|text| plain_name(text, self.parser.arena).to_string()));
        }
        Ok(formats)
    }
}
