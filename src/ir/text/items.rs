//! Parses what stands outside functions' bodies.

use bumpalo::Bump;

use super::tokens::{Class, Cursor, Key, Token, integer};
use super::{DEFAULT_ALIGN, DEFAULT_MAX_LOCAL_SIZE, VERSION, body, natural_offset};
use crate::base::collections::Map;
use crate::base::error::refuse;
use crate::ir::validate::{Flaw, MOST_VALUES, Site, find_flaw};
use crate::ir::*;
use crate::{Error, Result};

const MOST_TEXT_BYTES: usize = 256 << 20;

#[derive(Clone, Copy)]
pub(super) enum Symbol {
    Global(Global),
    Function(FunctionId),
}

/// A function whose body is read once every name is known.
pub(super) struct Header<'t> {
    pub id: FunctionId,
    pub parameters: Vec<Token<'t>>,
    /// An index into the module's kernels.
    pub kernel: Option<usize>,
    pub body: Cursor<'t>,
}

pub(super) struct Parser<'t, 'a> {
    pub arena: &'a Bump,
    pub cursor: Cursor<'t>,
    pub module: Module<'a>,
    pub symbols: Map<Key<'t>, Symbol>,
    /// The token to blame for a flaw at each site.
    pub sites: Map<Site, Token<'t>>,
    headers: Vec<Header<'t>>,
    /// Names that may come before their definitions: the targets of pointers, and the functions of kernels.
    pointers: Vec<(Global, u32, Token<'t>, i64)>,
    entries: Vec<(usize, Token<'t>)>,
}

/// Reads and validates a module. An error gives the line and the column, and shows the place.
pub fn parse<'a>(text: &str, arena: &'a Bump) -> Result<Module<'a>> {
    if text.len() > MOST_TEXT_BYTES {
        refuse!("a module may have at most {} MiB of text", MOST_TEXT_BYTES >> 20);
    }
    let mut parser = Parser {
        arena,
        cursor: Cursor::new(text),
        module: Module::default(),
        symbols: Map::default(),
        sites: Map::default(),
        headers: Vec::new(),
        pointers: Vec::new(),
        entries: Vec::new(),
    };
    parser.items()?;
    parser.link()?;
    match find_flaw(&parser.module) {
        Ok(()) => Ok(parser.module),
        Err(Flaw { site, message }) => Err(parser.cursor.error(parser.sites[&site], message)),
    }
}

pub(super) fn width(cursor: &mut Cursor) -> Result<Width> {
    let token = cursor.take();
    let width = token.text.parse().ok().and_then(Width::from_bits);
    width.ok_or_else(|| cursor.unexpected(token, "a width: 1, 8, 16, 32 or 64"))
}

/// `(%a: 32, %b: 64)`.
pub(super) fn parameters<'t>(cursor: &mut Cursor<'t>) -> Result<Vec<(Token<'t>, Width)>> {
    cursor.list(|cursor| {
        let name = cursor.expect_class(Class::Name('%'), "a parameter, as in `%x: 32`")?;
        cursor.expect(":")?;
        Ok((name, width(cursor)?))
    })
}

/// `size 16 align 4`.
pub(super) fn extent(cursor: &mut Cursor) -> Result<SlotData> {
    cursor.expect("size")?;
    Ok(SlotData { size: cursor.count()?, align: cursor.option("align")?.unwrap_or(DEFAULT_ALIGN) })
}

impl<'t, 'a> Parser<'t, 'a> {
    fn items(&mut self) -> Result<()> {
        self.cursor.skip_blank_lines();
        if self.cursor.eat("wfir") {
            let token = self.cursor.peek();
            if self.cursor.count()? != VERSION {
                return Err(self.cursor.error(token, format_args!("this wavefold reads version {VERSION} only")));
            }
        }
        loop {
            self.cursor.skip_blank_lines();
            let token = self.cursor.take();
            match token.text {
                "" => return Ok(()),
                "file" => self.module.files.push(self.arena.alloc_str(&self.cursor.quoted("a name in quotes")?)),
                "line_table" => self.module.line_table = true,
                "format" => self.module.formats.push(self.cursor.quoted("a format in quotes")?.to_string()),
                "variable" => self.variable()?,
                "function" => self.function()?,
                "kernel" => self.kernel()?,
                _ => return Err(self.cursor.unexpected(token, "`kernel`, `function`, `variable`, `file` or `format`")),
            }
            self.cursor.expect_line_end()?;
        }
    }

    fn name(&mut self) -> Result<Token<'t>> {
        self.cursor.expect_class(Class::Name('@'), "a name that starts with `@`")
    }

    fn declare(&mut self, token: Token<'t>, symbol: Symbol) -> Result<&'a str> {
        let key = self.cursor.key(token)?;
        let name = self.arena.alloc_str(&key.0);
        self.cursor.define(token, "name", self.symbols.insert(key, symbol)).map(|()| &*name)
    }

    pub fn global(&self, token: Token<'t>) -> Result<Global> {
        match self.symbols.get(&self.cursor.key(token)?) {
            Some(&Symbol::Global(global)) => Ok(global),
            _ => Err(self.cursor.error(token, "no variable has this name")),
        }
    }

    pub fn callee(&self, token: Token<'t>) -> Result<FunctionId> {
        match self.symbols.get(&self.cursor.key(token)?) {
            Some(&Symbol::Function(id)) => Ok(id),
            _ => Err(self.cursor.error(token, "no function has this name")),
        }
    }

    fn variable(&mut self) -> Result<()> {
        let token = self.name()?;
        let global = self.module.globals.next_key();
        let name = self.declare(token, Symbol::Global(global))?;
        self.sites.insert(Site::Global(global), token);
        let space = self.cursor.word("`global`, `constant`, `local` or `private`")?;
        let SlotData { size, align } = extent(&mut self.cursor)?;
        let exported = self.cursor.eat("exported");
        let mut bytes: &[u8] = &[];
        if self.cursor.eat("bytes") {
            let token = self.cursor.peek();
            let decoded = hex::decode(self.cursor.quoted("bytes in hex, in quotes")?.replace(' ', ""));
            bytes = self.arena.alloc_slice_copy(&decoded.map_err(|_| self.cursor.unexpected(token, "bytes in hex"))?);
        }
        while let Some(at) = self.cursor.option("pointer")? {
            let to = self.name()?;
            let token = self.cursor.take();
            let addend = integer(token.text).and_then(|addend| addend.try_into().ok());
            self.pointers.push((global, at, to, addend.ok_or_else(|| self.cursor.unexpected(token, "an addend"))?));
        }
        self.module.globals.push(GlobalData { name, space, size, align, bytes, pointers: Vec::new(), exported });
        Ok(())
    }

    fn function(&mut self) -> Result<()> {
        let token = self.name()?;
        let parameters = parameters(&mut self.cursor)?;
        let mut returns = Vec::new();
        while self.cursor.eat(if returns.is_empty() { "->" } else { "," }) {
            returns.push(width(&mut self.cursor)?);
        }
        let noinline = self.cursor.eat("noinline");
        let id = self.define_function(token, &parameters, None)?;
        self.module.functions[id].noinline = noinline;
        self.module.functions[id].returns = returns;
        Ok(())
    }

    /// Passes over the body, and notes where it is.
    fn define_function(
        &mut self,
        token: Token<'t>,
        parameters: &[(Token<'t>, Width)],
        kernel: Option<usize>,
    ) -> Result<FunctionId> {
        let id = self.module.functions.next_key();
        let mut function = Function::new(self.declare(token, Symbol::Function(id))?);
        function.blocks[Block::ENTRY].parameters =
            parameters.iter().map(|&(_, width)| function.widths.push(width)).collect();
        self.sites.insert(Site::Function(id, None), token);
        self.cursor.skip_blank_lines();
        self.cursor.expect("{")?;
        let parameters = parameters.iter().map(|&(name, _)| name).collect();
        self.headers.push(Header { id, parameters, kernel, body: self.cursor });
        // Values are counted here, as finding too many only once they have been read would take gigabytes.
        let mut values = 0;
        let mut in_results = true;
        while !self.cursor.eat("}") {
            let skipped = self.cursor.take();
            match skipped.class {
                Class::Name('%') => values += usize::from(in_results || self.cursor.peek().text == ":"),
                class => in_results = class == Class::LineEnd || in_results && skipped.text == ",",
            }
            if values > MOST_VALUES {
                return Err(self.cursor.error(token, format_args!("a function may have at most {MOST_VALUES} values")));
            }
            if matches!(skipped.class, Class::End | Class::Unclosed) || skipped.text == "{" {
                return Err(self.cursor.unexpected(skipped, "the `}` that ends the function"));
            }
        }
        Ok(self.module.functions.push(function))
    }

    fn kernel(&mut self) -> Result<()> {
        let token = self.name()?;
        let index = self.module.kernels.len();
        self.sites.insert(Site::Kernel(index), token);
        let signature = signature(&mut self.cursor, token)?;
        let function = if self.cursor.eat("=") {
            let name = self.name()?;
            self.entries.push((index, name));
            self.module.functions.next_key()
        } else {
            self.define_function(token, &[], Some(index))?
        };
        self.module.kernels.push(Kernel { function, signature });
        Ok(())
    }

    fn link(&mut self) -> Result<()> {
        for (global, at, to, addend) in std::mem::take(&mut self.pointers) {
            let to = self.global(to)?;
            self.module.globals[global].pointers.push(Pointer { at, to, addend });
        }
        for (index, name) in std::mem::take(&mut self.entries) {
            self.module.kernels[index].function = self.callee(name)?;
        }
        std::mem::take(&mut self.headers).iter().try_for_each(|header| body::parse(self, header))
    }
}

fn signature<'t>(cursor: &mut Cursor<'t>, name: Token<'t>) -> Result<Signature> {
    let mut end = 0;
    let arguments = cursor.list(|cursor| {
        let argument = argument(cursor, end)?;
        end = argument.offset.saturating_add(argument.size);
        Ok(argument)
    })?;
    let mut signature = Signature { arguments, ..Signature::new(&cursor.key(name)?.0, Api::OpenCl) };
    let mut max_local_size = None;
    loop {
        let mut ahead = *cursor;
        match ahead.take().text {
            "stage" => signature.shader = Some(shader(&mut ahead)?),
            "vulkan" => signature.api = Api::Vulkan,
            "flush_denormals" => signature.denormals = Denormals::Flush,
            "flush_all_denormals" => signature.denormals = Denormals::FlushAll,
            "partial_groups" => signature.partial_groups = true,
            "enqueued" => signature.is_enqueued = true,
            "exact_sizes" => signature.exact_sizes = true,
            "null_is_zero" => signature.null_is_zero = true,
            "min_waves" => signature.limits.waves = Some(ahead.count()?),
            "max_vgprs" => signature.limits.vgprs = Some(ahead.count()?),
            "max_sgprs" => signature.limits.sgprs = Some(ahead.count()?),
            "local_size" => signature.local_size = Some([ahead.count()?, ahead.count()?, ahead.count()?]),
            "max_local_size" => max_local_size = Some(ahead.count()?),
            _ => break,
        }
        *cursor = ahead;
    }
    let fixed = signature.local_size.map(|size| size.into_iter().fold(1, u32::saturating_mul));
    signature.max_local_size = max_local_size.or(fixed).unwrap_or(DEFAULT_MAX_LOCAL_SIZE);
    Ok(signature)
}

/// What follows `stage`, as in `fragment reads float.0_0 2 writes float.0_0 4`.
fn shader(cursor: &mut Cursor) -> Result<Shader> {
    let token = cursor.take();
    let wanted = "`vertex`, `tess_control`, `tess_evaluation` or `fragment`";
    let mut shader = Shader::new(token.text.replace('_', "-").parse().map_err(|_| cursor.unexpected(token, wanted))?);
    loop {
        let mut ahead = *cursor;
        match ahead.take().text {
            "early_tests" => shader.early_tests = true,
            "domain" => shader.tessellation.domain = Some(ahead.word("`triangles` or `quads`")?),
            "spacing" => {
                shader.tessellation.spacing = Some(ahead.word("`equal`, `fractional_odd` or `fractional_even`")?)
            }
            "winding" => shader.tessellation.winding = Some(ahead.word("`clockwise` or `counter_clockwise`")?),
            "points" => shader.tessellation.points = Some(ahead.count()?),
            side @ ("reads" | "writes") => {
                let token = ahead.take();
                let read = token
                    .text
                    .split_once('.')
                    .and_then(|(number, port)| Some((number.parse().ok()?, port.parse().ok()?)));
                let (number, Port(first)) =
                    read.ok_or_else(|| ahead.unexpected(token, "a type and a port, as in `float.0_0`"))?;
                let end = ahead.count()?.saturating_add(first.into());
                if end > Port::END.0.into() {
                    return Err(ahead.error(token, "there are not so many ports"));
                }
                let ports = if side == "reads" { &mut shader.inputs } else { &mut shader.outputs };
                ports.extend((first..end as u16).map(|word| (Port(word), number)));
                ports.sort_by_key(|it| it.0);
                ports.dedup_by_key(|it| it.0);
            }
            _ => return Ok(shader),
        }
        *cursor = ahead;
    }
}

/// `buffer 0 1`, `array image 0 1` and the like. OpenCL's images and samplers have no binding.
fn descriptor(cursor: &mut Cursor) -> Result<Option<ArgumentKind>> {
    let is_array = cursor.eat("array");
    if !is_array && cursor.peek().text.parse::<Descriptor>().is_err() {
        return Ok(None);
    }
    let binding = |cursor: &mut Cursor| Ok::<_, Error>(Binding { set: cursor.count()?, binding: cursor.count()? });
    Ok(Some(match (cursor.word("`buffer`, `texels`, `image` or `sampler`")?, integer(cursor.peek().text)) {
        (of, _) if is_array => ArgumentKind::Array(of, binding(cursor)?),
        (Descriptor::Image, None) => ArgumentKind::Image(None),
        (Descriptor::Sampler, None) => ArgumentKind::Sampler(None),
        (of, _) => of.at(binding(cursor)?),
    }))
}

/// `end` is where the argument before it ends.
fn argument(cursor: &mut Cursor, end: u32) -> Result<Argument> {
    let name = cursor.expect_class(Class::Name('%'), "an argument, as in `%out: global`")?;
    cursor.expect(":")?;
    let (kind, size) = if let Some(size) = cursor.option("size")? {
        (ArgumentKind::Value, size)
    } else if cursor.eat("pipe") {
        (ArgumentKind::Pipe, Width::B64.bytes())
    } else if cursor.eat("queue") {
        (ArgumentKind::Queue, Width::B64.bytes())
    } else if let Some(kind) = descriptor(cursor)? {
        (kind, kind.size().unwrap_or(0))
    } else if integer(cursor.peek().text).is_some() {
        (ArgumentKind::Value, width(cursor)?.bytes())
    } else {
        let space: Space = cursor.word("a width, `size`, `global`, `constant`, `local` or `buffer`")?;
        (ArgumentKind::Pointer(space), space.pointer().bytes())
    };
    let name = cursor.key(name)?.0.into();
    let offset = natural_offset(end, size);
    let mut argument = Argument { name, kind, offset, size, align: DEFAULT_ALIGN, restrict: false, read_only: false };
    loop {
        let mut ahead = *cursor;
        match ahead.take().text {
            "offset" => argument.offset = ahead.count()?,
            "align" => argument.align = ahead.count()?,
            "restrict" => argument.restrict = true,
            "read_only" => argument.read_only = true,
            _ => return Ok(argument),
        }
        *cursor = ahead;
    }
}
