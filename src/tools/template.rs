//! Writes a launch to start from, for a kernel's signature. The IR has no types, so those are guessed from the uses.

use serde_json::{Value as Json, json};

use crate::Result;
use crate::base::collections::Map;
use crate::ir::*;
use crate::isa::DEPTH_FORMAT;

/// The groups of the grid, and the elements of a buffer for each work-item.
const GROUPS: u32 = 4;
const ELEMENTS: u32 = 16;
const DEFAULT_GROUP: u32 = 64;
const LOCAL_BYTES: u32 = 4096;
const PACKET_BYTES: u32 = 128;
const IMAGE_EXTENT: u32 = 64;
/// The primitives of a draw.
const PRIMITIVES: u32 = 4;

/// What a kernel does with an argument, or with what that points to.
#[derive(Clone, Copy, Default)]
struct Uses {
    width: Option<Width>,
    is_float: bool,
    dimension: Option<Dimension>,
    compares: bool,
}

/// How a value depends on the argument at a position.
#[derive(Clone, Copy)]
enum Origin {
    Address(usize),
    Data(usize),
    /// On none, but it is a float.
    Float,
}

/// One pass does, as a function comes after a caller of it and a block after one that leads to it.
fn uses(module: &Module, kernel: &Kernel) -> Vec<Uses> {
    let arguments = &kernel.signature.arguments;
    let mut uses = vec![Uses::default(); arguments.len()];
    let mut origins: Map<(FunctionId, Value), Origin> = Map::default();
    let mut functions = vec![kernel.function];
    let mut done = 0;
    while let Some(&id) = functions.get(done) {
        done += 1;
        let function = &module.functions[id];
        let pass = |origins: &mut Map<_, _>, from: &[Value], callee, to: &[Value]| {
            for (&from, &to) in from.iter().zip(to) {
                origins.extend(origins.get(&(id, from)).map(|&origin| ((callee, to), origin)));
            }
        };
        for &block in &function.graph().order {
            for inst in &function.blocks[block].insts {
                let origin = |value: &Value| origins.get(&(id, *value)).copied();
                let address = |value| if let Origin::Address(at) = origin(value)? { Some(at) } else { None };
                let result = match (inst.kind, inst.operands.first().and_then(address)) {
                    (Kind::Argument(offset), _) => {
                        let position = arguments.iter().rposition(|argument| argument.offset <= offset);
                        position.map(|at| match arguments[at].kind {
                            ArgumentKind::Value => Origin::Data(at),
                            _ => Origin::Address(at),
                        })
                    }
                    (Kind::Load(_), Some(at)) => Some(match arguments[at].kind {
                        ArgumentKind::Image(_) => Origin::Address(at),
                        _ => Origin::Data(at),
                    }),
                    (Kind::Store(_) | Kind::Atomic(..), Some(at)) if inst.operands.len() > 1 => {
                        let stored = &inst.operands[inst.operands.len() - 1];
                        uses[at].width.get_or_insert(function.widths[*stored]);
                        uses[at].is_float |= matches!(origin(stored), Some(Origin::Float));
                        None
                    }
                    (Kind::Image(op), Some(at)) => {
                        uses[at] = Uses {
                            dimension: uses[at].dimension.filter(|&it| it == Dimension::Cube).or(Some(op.dimension)),
                            is_float: uses[at].is_float | op.float,
                            compares: uses[at].compares | op.compare,
                            ..uses[at]
                        };
                        None
                    }
                    (Kind::Call(callee), _) => {
                        functions.extend((!functions.contains(&callee)).then_some(callee));
                        pass(
                            &mut origins,
                            inst.operands,
                            callee,
                            &module.functions[callee].blocks[Block::ENTRY].parameters,
                        );
                        None
                    }
                    (Kind::Pure(op), _) if op.name.is_float_arithmetic() => {
                        for (index, operand) in inst.operands.iter().enumerate() {
                            if let Some(Origin::Data(at)) = origin(operand) {
                                uses[at].is_float |= op.name.reads_float(index);
                            }
                        }
                        (!matches!(op.name, OpName::Ftos | OpName::Ftou)).then_some(Origin::Float)
                    }
                    (Kind::Pure(_), _) => inst.operands.iter().find_map(address).map(Origin::Address),
                    _ => None,
                };
                if let (Some(Origin::Data(at)), Some(&value)) = (result, inst.results.first()) {
                    uses[at].width.get_or_insert(function.widths[value]);
                }
                origins.extend(inst.results.iter().filter_map(|&value| Some(((id, value), result?))));
            }
            for edge in function.blocks[block].terminator.edges() {
                pass(&mut origins, edge.arguments, id, &function.blocks[edge.to].parameters);
            }
        }
    }
    uses
}

impl Uses {
    /// The launch file's name of a type whose size divides `bytes`, and that size.
    fn element(self, bytes: u32) -> (String, u32) {
        let size = self.width.map_or(if bytes == 8 { 8 } else { 4 }, |width| width.bytes().max(1));
        let size = if bytes.is_multiple_of(size) { size } else { 1 };
        (format!("{}{}", if self.is_float && size > 1 { 'f' } else { 'i' }, 8 * size), size)
    }

    /// Floats are random. Integers are often indices, and so are zero.
    fn buffer(self, count: u32, seed: usize) -> Json {
        let mut buffer = json!({"type": self.element(0).0, "count": count});
        if self.element(0).0.starts_with('f') {
            buffer["random"] = json!({"seed": seed});
        }
        buffer
    }

    fn image(self, kind: ArgumentKind, seed: usize) -> Json {
        let usual = if matches!(kind, ArgumentKind::Texels(_)) { Dimension::Texels } else { Dimension::D2 };
        let dimension = self.dimension.unwrap_or(usual);
        let is_float = self.is_float || self.compares || self.dimension.is_none();
        let is_cube = dimension == Dimension::Cube;
        let texels = if is_cube { 6 * IMAGE_EXTENT.pow(2) } else { IMAGE_EXTENT.pow(dimension.coordinates() as u32) };
        let (format, channels) = match () {
            _ if self.compares => (DEPTH_FORMAT, 1),
            _ if is_float => ("rgba32f", 4),
            _ => ("rgba32i", 4),
        };
        let count = channels * texels;
        let mut image = Self { width: None, is_float, ..self }.buffer(count, seed);
        let size = vec![IMAGE_EXTENT; dimension.axes()];
        image["image"] = json!({"size": size, "format": format});
        if is_cube {
            image["image"]["cube"] = true.into();
        }
        if dimension.is_array() {
            image["image"]["layers"] = IMAGE_EXTENT.into();
        }
        if dimension == Dimension::Texels && kind.binding().is_none() {
            image["image"]["texel_buffer"] = true.into();
        }
        image
    }
}

/// Adds those of a signature, each with its binding. The stages of a pipeline share them.
fn add_arguments(signature: &Signature, uses: &[Uses], work_items: u32, args: &mut Vec<(Option<Binding>, Json)>) {
    let compares = uses.iter().any(|it| it.compares);
    for (position, (argument, uses)) in signature.arguments.iter().zip(uses).enumerate() {
        let kind = if let ArgumentKind::Array(of, binding) = argument.kind { of.at(binding) } else { argument.kind };
        let mut arg = match kind {
            ArgumentKind::Value => {
                let (element, size) = uses.element(argument.size);
                json!({"type": element, "value": vec![1; (argument.size / size) as usize]})
            }
            ArgumentKind::Pointer(Space::Local) => json!({"local_bytes": LOCAL_BYTES}),
            ArgumentKind::Pipe => json!({"pipe": {"packets": work_items, "packet_bytes": PACKET_BYTES}}),
            ArgumentKind::Queue => json!({"queue": true}),
            ArgumentKind::Supplied(_) => continue,
            ArgumentKind::Pointer(Space::Private) => json!({"null": true}),
            ArgumentKind::Image(_) | ArgumentKind::Texels(_) => uses.image(kind, position),
            ArgumentKind::Sampler(_) => {
                let mut sampler =
                    json!({"normalized": kind.binding().is_some(), "address": "clamp_to_edge", "filter": "nearest"});
                if compares {
                    sampler["compare"] = "less".into();
                }
                json!({"sampler": sampler})
            }
            _ => uses.buffer(ELEMENTS * work_items, position),
        };
        arg["comment"] = argument.name.clone().into();
        if let Some(Binding { set, binding }) = kind.binding() {
            (arg["set"], arg["binding"]) = (set.into(), binding.into());
        }
        // A combined image sampler is two of the kernel's arguments, and one of the launch's.
        let is_same =
            |binding: Option<Binding>| binding == kind.binding() && (binding.is_some() || signature.api == Api::Vulkan);
        match args.iter_mut().find(|(binding, _)| is_same(*binding)) {
            Some((None, known)) if known["value"].as_array().map(Vec::len) >= arg["value"].as_array().map(Vec::len) => {
            }
            Some((_, Json::Object(fields))) => fields.extend(arg.as_object().cloned().unwrap_or_default()),
            _ => args.push((kind.binding(), arg)),
        }
    }
}

fn lines(args: impl Iterator<Item = Json>) -> String {
    Vec::from_iter(args.map(|arg| format!("\n    {arg}"))).join(",")
}

/// The text of a draw with these stages.
fn draw<'s>(state: &State, stages: impl Iterator<Item = (&'s Signature, Vec<Uses>)>) -> String {
    let vertices = PRIMITIVES * state.patch_points.unwrap_or(3);
    let mut args = Vec::new();
    for (index, buffer) in state.vertex_buffers.iter().enumerate() {
        let mut attributes = state.attributes.iter().filter(|it| usize::from(it.buffer) == index);
        let is_float = attributes.all(|it| !it.format.0.is_integer());
        let words = (buffer.stride * vertices + state.reach(index as u8)).div_ceil(4).max(1);
        let mut arg = Uses { is_float, ..Uses::default() }.buffer(words, index);
        arg["vertex_buffer"] = index.into();
        args.push(arg);
    }
    let attachment = |format: &str, bytes: usize| {
        let image = json!({"size": [IMAGE_EXTENT, IMAGE_EXTENT], "format": format});
        json!({"type": "u8", "count": IMAGE_EXTENT.pow(2) * bytes as u32, "image": image})
    };
    for (index, Format(format)) in state.colors.iter().enumerate() {
        let mut arg = attachment(format.name, format.bytes());
        arg["color"] = index.into();
        args.push(arg);
    }
    if let Some(test) = state.depth {
        let far = if matches!(test.compare, Compare::Greater | Compare::GreaterOrEqual) { 0 } else { 1 };
        let mut arg = attachment(DEPTH_FORMAT, 1);
        (arg["type"], arg["fill"], arg["depth"]) = ("f32".into(), far.into(), true.into());
        args.push(arg);
    }
    let mut bound = Vec::new();
    stages.for_each(|(signature, uses)| add_arguments(signature, &uses, IMAGE_EXTENT.pow(2), &mut bound));
    let args = lines(args.into_iter().chain(bound.into_iter().map(|it| it.1)));
    let draw = json!({"vertices": vertices, "viewport": [IMAGE_EXTENT, IMAGE_EXTENT]});
    format!("{{\"pipeline\": {},\n  \"draw\": {draw}, \"args\": [{args}]}}", json!(state))
}

/// The text of one launch, with a line for each argument.
fn launch(signature: &Signature, uses: &[Uses], has_dynamic_memory: bool) -> String {
    let mut local_size = signature.local_size.map_or(vec![DEFAULT_GROUP.min(signature.max_local_size)], Vec::from);
    while let [_, .., 1] = local_size[..] {
        local_size.pop();
    }
    let mut global_size = local_size.clone();
    global_size[0] *= GROUPS;
    let work_items: u32 = global_size.iter().product();
    let mut args = Vec::new();
    add_arguments(signature, uses, work_items, &mut args);
    let args = lines(args.into_iter().map(|it| it.1));
    let dynamic = if has_dynamic_memory { format!(" \"dynamic_local_bytes\": {LOCAL_BYTES},") } else { String::new() };
    let name = json!(signature.name);
    format!(
        "{{\"kernel\": {name}, \"global_size\": {global_size:?}, \"local_size\": {local_size:?},{dynamic} \"args\": [{args}]}}"
    )
}

fn file(launches: impl Iterator<Item = String>) -> String {
    format!("[{}]\n", Vec::from_iter(launches).join(",\n "))
}

/// A launch of each kernel that a host can launch.
pub fn for_module(module: &Module) -> String {
    let has_dynamic_memory = module.globals.values().any(GlobalData::is_dynamic);
    let launched = module.kernels.iter().filter(|kernel| !kernel.signature.is_enqueued);
    file(launched.map(|kernel| launch(&kernel.signature, &uses(module, kernel), has_dynamic_memory)))
}

/// One draw with the stages of a module.
pub fn for_pipeline(module: &Module, state: Option<&State>) -> Result<String> {
    let state = Pipeline::new(module, state)?.state;
    Ok(file([draw(&state, module.kernels.iter().map(|kernel| (&kernel.signature, uses(module, kernel))))].into_iter()))
}

/// The same with no IR to guess from.
pub fn for_stages<'s>(state: &State, signatures: impl Iterator<Item = &'s Signature>) -> String {
    file([draw(state, signatures.map(|it| (it, vec![Uses::default(); it.arguments.len()])))].into_iter())
}

/// A launch of each kernel, with no IR to guess from.
pub fn for_signatures<'s>(signatures: impl Iterator<Item = &'s Signature>) -> String {
    file(
        signatures
            .filter(|it| !it.is_enqueued)
            .map(|signature| launch(signature, &vec![Uses::default(); signature.arguments.len()], false)),
    )
}
