//! Writes the text form.

use std::fmt::Write;

use cranelift_entity::{EntityRef, SecondaryMap};

use super::{DEFAULT_ALIGN, DEFAULT_MAX_LOCAL_SIZE, INPUTS, VERSION, is_plain, natural_offset};
use crate::base::collections::Map;
use crate::ir::*;

/// Appends to a `String`, which cannot fail.
macro_rules! put {
    ($out:expr, $($format:tt)*) => {{ let _ = write!($out, $($format)*); }};
}

/// The text of a module. Values are numbered in order, and constants stand where they are used.
pub fn print(module: &Module) -> String {
    let symbols = Symbols::new(module);
    let mut out = format!("wfir {VERSION}\n");
    if !module.files.is_empty() || !module.formats.is_empty() || !module.globals.is_empty() {
        out.push('\n');
    }
    for file in &module.files {
        put!(out, "file {}\n", quoted(file));
    }
    out += flag(module.line_table, "line_table\n");
    for format in &module.formats {
        put!(out, "format {}\n", quoted(format));
    }
    for (global, data) in &module.globals {
        put!(out, "variable {} {}{}", symbols.globals[global], word(data.space), extent(data.size, data.align));
        out += flag(data.exported, " exported");
        if !data.bytes.is_empty() {
            put!(out, " bytes \"{}\"", hex::encode(data.bytes));
        }
        for Pointer { at, to, addend } in &data.pointers {
            put!(out, " pointer {at} {} {addend}", symbols.globals[*to]);
        }
        out.push('\n');
    }
    // A kernel holds its function's body where that keeps both names and both orders.
    let named_alike = |kernel: &Kernel| module.functions[kernel.function].name == kernel.signature.name;
    let joined = module.kernels.iter().all(named_alike) && module.kernels.is_sorted_by(|a, b| a.function < b.function);
    let mut kernels = module.kernels.iter().peekable();
    for (id, function) in &module.functions {
        let kernel = kernels.next_if(|kernel| joined && kernel.function == id);
        let header = kernel.map(|kernel| kernel_header(&symbols.functions[id], &kernel.signature));
        put!(out, "\n{}", Printer::numbered(function, &symbols).function(&symbols.functions[id], header));
    }
    for Kernel { function, signature } in kernels {
        put!(out, "\n{} = {}\n", kernel_header(&name('@', &signature.name), signature), symbols.functions[*function]);
    }
    out
}

/// The text of one function, as a kernel if it has a signature. With no call and no variable, it is a module too.
pub fn print_function(function: &Function, signature: Option<&Signature>) -> String {
    let header = signature.map(|signature| kernel_header(&name('@', &signature.name), signature));
    Printer::numbered(function, &Symbols::default()).function(&name('@', function.name), header)
}

/// One instruction for a message, with each value under its own index.
pub fn print_inst(function: &Function, inst: &Inst) -> String {
    let mut out = String::new();
    Printer { function, symbols: &Symbols::default(), numbers: None, constants: SecondaryMap::new() }
        .inst(&mut out, inst);
    out
}

fn word(item: impl Into<&'static str>) -> &'static str {
    item.into()
}

fn quoted(text: &str) -> serde_json::Value {
    text.into()
}

fn name(sigil: char, text: &str) -> String {
    match !text.is_empty() && text.chars().all(is_plain) {
        true => format!("{sigil}{text}"),
        false => format!("{sigil}{}", quoted(text)),
    }
}

fn extent(size: u32, align: u32) -> String {
    format!(" size {size} align {align}")
}

fn list(items: impl IntoIterator<Item = String>) -> String {
    items.into_iter().collect::<Vec<_>>().join(", ")
}

fn kernel_header(symbol: &str, signature: &Signature) -> String {
    let mut end = 0;
    let arguments = signature.arguments.iter().map(|argument| {
        let mut out = format!("{}: ", name('%', &argument.name));
        match argument.kind {
            ArgumentKind::Value if matches!(argument.size, 1 | 2 | 4 | 8) => put!(out, "{}", 8 * argument.size),
            ArgumentKind::Value => put!(out, "size {}", argument.size),
            ArgumentKind::Pointer(space) => out.push_str(space.into()),
            ArgumentKind::Buffer(_) => out += "buffer",
            ArgumentKind::Texels(_) => out += "texels",
            ArgumentKind::Image(_) => out += "image",
            ArgumentKind::Sampler(_) => out += "sampler",
            ArgumentKind::Pipe => out += "pipe",
            ArgumentKind::Queue => out += "queue",
            ArgumentKind::Supplied(_) => out += "supplied",
            ArgumentKind::Array(of, _) => put!(out, "array {}", word(of)),
        }
        if let Some(Binding { set, binding }) = argument.kind.binding() {
            put!(out, " {set} {binding}");
        }
        if argument.offset != natural_offset(end, argument.size) {
            put!(out, " offset {}", argument.offset);
        }
        if argument.align != DEFAULT_ALIGN {
            put!(out, " align {}", argument.align);
        }
        end = argument.offset + argument.size;
        out + flag(argument.restrict, " restrict") + flag(argument.read_only, " read_only")
    });
    let mut out = format!("kernel {symbol}({})", list(arguments));
    out += flag(signature.api == Api::Vulkan, " vulkan");
    out += flag(signature.denormals == Denormals::Flush, " flush_denormals");
    out += flag(signature.denormals == Denormals::FlushAll, " flush_all_denormals");
    out += flag(signature.partial_groups, " partial_groups");
    out += flag(signature.is_enqueued, " enqueued");
    out += flag(signature.null_is_zero, " null_is_zero");
    out += flag(signature.exact_sizes, " exact_sizes");
    out.extend(signature.shader.as_ref().map(shader_header));
    out.extend(signature.start.as_ref().map(|start| format!(" linked {}", word(start.stage))));
    let Limits { waves, vgprs, sgprs } = signature.limits;
    for (name, limit) in [("min_waves", waves), ("max_vgprs", vgprs), ("max_sgprs", sgprs)] {
        out.extend(limit.map(|limit| format!(" {name} {limit}")));
    }
    if let Some([x, y, z]) = signature.local_size {
        put!(out, " local_size {x} {y} {z}");
    }
    if signature.max_local_size != signature.local_size.map_or(DEFAULT_MAX_LOCAL_SIZE, |size| size.iter().product()) {
        put!(out, " max_local_size {}", signature.max_local_size);
    }
    out
}

fn shader_header(Shader { stage, inputs, outputs, early_tests, tessellation }: &Shader) -> String {
    let mut out = format!(" stage {}{}", word(stage).replace('-', "_"), flag(*early_tests, " early_tests"));
    out.extend(tessellation.domain.map(|it| format!(" domain {it}")));
    out.extend(tessellation.spacing.map(|it| format!(" spacing {it}")));
    out.extend(tessellation.winding.map(|it| format!(" winding {it}")));
    out.extend(tessellation.points.map(|it| format!(" points {it}")));
    for (name, ports) in [("reads", inputs), ("writes", outputs)] {
        for run in ports.chunk_by(|a, b| a.0.plus(1) == b.0 && a.1 == b.1) {
            put!(out, " {name} {}.{} {}", run[0].1, run[0].0, run.len());
        }
    }
    out
}

fn flag(set: bool, text: &str) -> &str {
    if set { text } else { "" }
}

#[derive(Default)]
struct Symbols {
    globals: SecondaryMap<Global, String>,
    functions: SecondaryMap<FunctionId, String>,
    assembly: cranelift_entity::PrimaryMap<AssemblyText, String>,
}

impl Symbols {
    fn new(module: &Module) -> Self {
        let mut seen: Map<&str, u32> = Map::default();
        let mut unique = |text| match *seen.entry(text).and_modify(|count| *count += 1).or_insert(1) {
            1 => name('@', text),
            count => format!("{}#{count}", name('@', text)),
        };
        let mut symbols =
            Self { assembly: module.assembly.values().map(|text| text.to_string()).collect(), ..Self::default() };
        module.functions.iter().for_each(|(id, function)| symbols.functions[id] = unique(function.name));
        module.globals.iter().for_each(|(global, data)| symbols.globals[global] = unique(data.name));
        symbols
    }
}

/// A function printed alone knows a callee or a variable only by its index.
fn symbol<K: EntityRef + std::fmt::Display>(names: &SecondaryMap<K, String>, key: K) -> String {
    if names[key].is_empty() { format!("@{key}") } else { names[key].clone() }
}

struct Printer<'p, 'a> {
    function: &'p Function<'a>,
    symbols: &'p Symbols,
    /// Without them, a value has its index for a name.
    numbers: Option<SecondaryMap<Value, Option<u32>>>,
    constants: SecondaryMap<Value, Option<u64>>,
}

impl<'p, 'a> Printer<'p, 'a> {
    fn numbered(function: &'p Function<'a>, symbols: &'p Symbols) -> Self {
        let mut numbers = SecondaryMap::new();
        let mut constants = SecondaryMap::new();
        let mut next = 0..;
        for data in function.blocks.values() {
            data.parameters.iter().for_each(|&value| numbers[value] = next.next());
            for inst in &data.insts {
                match (inst.kind, inst.results) {
                    (Kind::Constant(bits), &[value]) => constants[value] = Some(bits),
                    _ => inst.results.iter().for_each(|&value| numbers[value] = next.next()),
                }
            }
        }
        Self { function, symbols, numbers: Some(numbers), constants }
    }

    fn function(&self, symbol: &str, header: Option<String>) -> String {
        let function = self.function;
        let mut out = header.unwrap_or_else(|| {
            let returns = list(function.returns.iter().map(Width::to_string));
            let arrow = flag(!returns.is_empty(), " -> ");
            let noinline = flag(function.noinline, " noinline");
            format!("function {symbol}({}){arrow}{returns}{noinline}", self.parameters(Block::ENTRY))
        });
        out += " {\n";
        for (slot, data) in &function.slots {
            put!(out, "  slot ${}{}\n", slot.index(), extent(data.size, data.align));
        }
        for (block, data) in &function.blocks {
            if block != Block::ENTRY {
                let parameters = self.parameters(block);
                let parameters = if parameters.is_empty() { parameters } else { format!("({parameters})") };
                let unroll = match data.unroll {
                    Unroll::Free => String::new(),
                    Unroll::Always => " unroll".into(),
                    Unroll::Times(times) => format!(" unroll_by {times}"),
                    Unroll::Never => " no_unroll".into(),
                };
                put!(out, "{block}{parameters}{unroll}:\n");
            }
            for inst in data.insts.iter().filter(|inst| !matches!(inst.kind, Kind::Constant(_))) {
                out += "  ";
                self.inst(&mut out, inst);
                if inst.line.number != 0 {
                    put!(out, " at {}:{}", inst.line.file, inst.line.number);
                }
                out.push('\n');
            }
            put!(out, "  {}\n", self.terminator(data.terminator));
        }
        out + "}\n"
    }

    fn parameters(&self, block: Block) -> String {
        let parameters = self.function.blocks[block].parameters.iter();
        list(parameters.map(|&value| format!("{}: {}", self.value(value, false), self.width(Some(&value)))))
    }

    fn terminator(&self, terminator: Terminator) -> String {
        let edge = |edge: Edge| match edge.arguments {
            [] => edge.to.to_string(),
            arguments => format!("{}({})", edge.to, self.values(arguments)),
        };
        match terminator {
            Terminator::Jump(to) => format!("jump {}", edge(to)),
            Terminator::Branch(on, [yes, no]) => format!("branch {}, {}, {}", self.values(&[on]), edge(yes), edge(no)),
            Terminator::Return([]) => "return".into(),
            Terminator::Return(values) => format!("return {}", self.values(values)),
            Terminator::Unreachable => "unreachable".into(),
        }
    }

    fn inst(&self, out: &mut String, inst: &Inst) {
        if !inst.results.is_empty() {
            put!(out, "{} = ", self.values(inst.results));
        }
        let width = self.width(inst.results.first().or(inst.operands.last()));
        match inst.kind {
            Kind::Constant(bits) => put!(out, "constant.{width} {}", literal(bits, width, false)),
            Kind::Undefined => put!(out, "undefined.{width}"),
            Kind::Pure(op) => put!(out, "{op}"),
            Kind::Input(Input::Stage(input)) => put!(out, "{input}"),
            Kind::Stage(op) => put!(out, "{op}"),
            Kind::Input(input) => match INPUTS.iter().find(|known| known.1 == input) {
                Some((name, _)) => out.push_str(name),
                None => put!(out, "{input:?}"),
            },
            Kind::Argument(offset) => put!(out, "argument.{width} {offset}"),
            Kind::GlobalAddress(global) => put!(out, "address {}", symbol(&self.symbols.globals, global)),
            Kind::SlotAddress(slot) => put!(out, "address ${}", slot.index()),
            Kind::ToGeneric(space) => put!(out, "to_generic.{}", word(space)),
            Kind::FromGeneric(space) => put!(out, "from_generic.{}", word(space)),
            Kind::Load(access) => put!(out, "load.{}.{width}", word(access.space)),
            Kind::Store(access) => put!(out, "store.{}.{width}", word(access.space)),
            Kind::Atomic(op, access, scope) => {
                put!(out, "atomic.{}.{}.{width}.{}", word(op), word(access.space), word(scope));
            }
            Kind::LoadToLocal(LoadToLocal { space, bytes, non_temporal, coherent }) => {
                put!(out, "load_to_local.{}.{}", word(space), 8 * u32::from(bytes));
                put!(out, "{}{}", flag(non_temporal, ".non_temporal"), flag(coherent, ".coherent"));
            }
            Kind::Fence(Fence { scope, acquire, release, local, global }) => {
                put!(out, "fence.{}{}{}", word(scope), flag(acquire, ".acquire"), flag(release, ".release"));
                put!(out, "{}{}", flag(local, ".local"), flag(global, ".global"));
            }
            Kind::Barrier => out.push_str("barrier"),
            Kind::Wave(WaveOp::Ballot) => out.push_str("ballot"),
            Kind::Wave(WaveOp::First) => out.push_str("first"),
            Kind::Wave(WaveOp::Shuffle) => out.push_str("shuffle"),
            Kind::Wave(WaveOp::Move(it)) => put!(out, "{it}"),
            Kind::Wave(WaveOp::Combine { op, scan, .. }) => put!(out, "{}.{}.{width}", word(scan), word(op)),
            Kind::Image(op) => put!(out, "{op}"),
            Kind::Matrix(op) => put!(out, "{op}"),
            Kind::Trap => out.push_str("trap"),
            Kind::Clock => out.push_str("clock"),
            Kind::Invoke(call) => put!(out, "invoke {} scalars {}", call.function, call.scalars),
            Kind::Assembly(Assembly { text, scalars, volatile, memory, crosses_lanes }) => {
                put!(out, "asm{}{}", flag(volatile, ".volatile"), flag(memory, ".memory"));
                put!(out, "{}{}", flag(crosses_lanes, ".convergent"), flag(scalars > 0, &format!(".{scalars}")));
                let text = text.map(|id| self.symbols.assembly.get(id).map_or(id.to_string(), String::clone));
                put!(out, " {}", quoted(&text.unwrap_or_default()));
            }
            Kind::Stack(StackOp::Allocate(align)) => put!(out, "alloca.{align}"),
            Kind::Stack(StackOp::Save) => out.push_str("stack_save"),
            Kind::Stack(StackOp::Restore) => out.push_str("stack_restore"),
            Kind::Stack(StackOp::Reserve) => out.push_str("reserve"),
            Kind::Leave => out.push_str("leave"),
            Kind::Cold => out.push_str("cold"),
            Kind::Element => out.push_str("element"),
            Kind::WithElement => out.push_str("with_element"),
            Kind::Call(id) => {
                return put!(out, "call {}({})", symbol(&self.symbols.functions, id), self.values(inst.operands));
            }
        }
        for (index, &value) in inst.operands.iter().enumerate() {
            let float = matches!(inst.kind, Kind::Pure(op) if op.name.reads_float(index));
            put!(out, "{} {}", flag(index > 0, ","), self.value(value, float));
        }
        match inst.kind {
            Kind::Load(access) | Kind::Store(access) | Kind::Atomic(_, access, _) => {
                if access.align != width.bytes() {
                    put!(out, " align {}", access.align);
                }
                out.push_str(flag(access.volatile, " volatile"));
                let Promises { non_temporal, bits, scopes } = access.promises;
                out.push_str(flag(non_temporal, " non_temporal"));
                out.push_str(flag(bits != Promises::NONE.bits, &format!(" bits {bits}")));
                out.push_str(flag(scopes != Promises::NONE.scopes, &format!(" scopes {scopes}")));
            }
            Kind::Wave(WaveOp::Combine { cluster: cluster @ 1.., .. }) => put!(out, " cluster {cluster}"),
            _ => {}
        }
    }

    /// The validator's messages print invalid instructions, so a value may not exist.
    fn width(&self, value: Option<&Value>) -> Width {
        value.and_then(|&value| self.function.widths.get(value)).copied().unwrap_or(Width::B32)
    }

    fn values(&self, values: &[Value]) -> String {
        list(values.iter().map(|&value| self.value(value, false)))
    }

    fn value(&self, value: Value, float: bool) -> String {
        match (self.constants[value], &self.numbers) {
            (Some(bits), _) => literal(bits, self.width(Some(&value)), float),
            (None, Some(numbers)) => numbers[value].map_or("undefined".into(), |number| format!("%{number}")),
            (None, None) => format!("%{value}"),
        }
    }
}

fn literal(bits: u64, width: Width, float: bool) -> String {
    let value = width.to_f64(bits);
    let signed = width.signed(bits);
    match width {
        Width::B1 => (bits != 0).to_string(),
        Width::B64 if float && !value.is_nan() => format!("{value:?}"),
        Width::B16 | Width::B32 if float && !value.is_nan() => format!("{:?}", value as f32),
        _ if bits < 4096 => bits.to_string(),
        _ if (-4096..0).contains(&signed) => signed.to_string(),
        _ => format!("{bits:#x}"),
    }
}
