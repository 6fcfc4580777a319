//! Checks that a module keeps the IR's rules, so that no later stage has to.

use cranelift_entity::{EntitySet, SecondaryMap};
use smallvec::{SmallVec, smallvec};

use super::*;
use crate::base::collections::Set;
use crate::base::graph::Dominators;
use crate::{Error, Result};

/// The most values that a function may have.
pub const MOST_VALUES: usize = 1 << 22;
/// The largest variable.
pub const MOST_VARIABLE_BYTES: u32 = 256 << 20;
pub const MOST_ALIGNMENT: u32 = 1 << 16;
/// The most bytes of explicit kernel arguments.
pub const MOST_ARGUMENT_BYTES: u32 = 1 << 20;
/// The most work-items that the hardware takes in a group.
pub const MOST_LOCAL_SIZE: u32 = 1024;

/// The operations that [`WaveOp::Combine`] takes.
pub const COMBINING: [OpName; 13] = {
    use OpName::*;
    [Iadd, Imul, Umin, Umax, Smin, Smax, And, Or, Xor, Fadd, Fmul, Fmin, Fmax]
};

/// Checks every variable, function and kernel.
pub fn validate(module: &Module) -> Result<()> {
    find_flaw(module).map_err(|Flaw { site, message }| {
        let error = Error::new(message);
        match site {
            Site::Global(global) => error.within(format_args!("variable {:?}", module.globals[global].name)),
            Site::Kernel(index) => error.within(format_args!("kernel {:?}", module.kernels[index].signature.name)),
            Site::Function(id, spot) => locate(error, &module.functions[id], spot),
        }
    })
}

/// Checks one function. Without a module, it may call nothing and use no variable but its own.
pub fn validate_function(function: &Function, module: Option<&Module>) -> Result<()> {
    check_function(function, module).map_err(|(spot, message)| locate(Error::new(message), function, spot))
}

fn locate(mut error: Error, function: &Function, spot: Spot) -> Error {
    if let Some((block, index)) = spot {
        error = match function.blocks[block].insts.get(index) {
            Some(inst) => error.within(format_args!("{block}, `{}`", text::print_inst(function, inst))),
            None => error.within(format_args!("the end of {block}")),
        };
    }
    error.within(format_args!("function {:?}", function.name))
}

/// An index among a block's instructions, where the terminator comes last. `None` is the function as a whole.
pub(super) type Spot = Option<(Block, usize)>;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Site {
    Global(Global),
    Kernel(usize),
    Function(FunctionId, Spot),
}

pub(super) struct Flaw {
    pub site: Site,
    pub message: String,
}

type Check = Result<(), String>;

macro_rules! require {
    ($condition:expr, $($format:tt)*) => {
        if !$condition {
            return Err(format!($($format)*));
        }
    };
}

pub(super) fn find_flaw(module: &Module) -> Result<(), Flaw> {
    let at = |site| move |message| Flaw { site, message };
    for (global, data) in &module.globals {
        check_global(data, module).map_err(at(Site::Global(global)))?;
    }
    for (id, function) in &module.functions {
        check_function(function, Some(module)).map_err(|(spot, message)| at(Site::Function(id, spot))(message))?;
    }
    let mut names = Set::default();
    for (index, kernel) in module.kernels.iter().enumerate() {
        let checked = match names.insert(&kernel.signature.name) {
            true => check_kernel(kernel, module),
            false => Err("another kernel has this name".into()),
        };
        checked.map_err(at(Site::Kernel(index)))?;
    }
    Ok(())
}

fn check_alignment(align: u32) -> Check {
    require!(
        align.is_power_of_two() && align <= MOST_ALIGNMENT,
        "an alignment is a power of two up to {MOST_ALIGNMENT}, not {align}"
    );
    Ok(())
}

fn check_variable(size: u32, align: u32) -> Check {
    require!(size <= MOST_VARIABLE_BYTES, "a variable may have at most {} MiB", MOST_VARIABLE_BYTES >> 20);
    check_alignment(align)
}

fn check_global(data: &GlobalData, module: &Module) -> Check {
    let in_device_memory = |space| matches!(space, Space::Global | Space::Constant);
    require!(
        !matches!(data.space, Space::Generic | Space::Buffer),
        "a variable lies in global, constant, local or private memory"
    );
    check_variable(data.size, data.align)?;
    require!(
        in_device_memory(data.space) || (data.bytes.is_empty() && data.pointers.is_empty()),
        "a local or private variable has no initial value"
    );
    require!(data.bytes.len() <= data.size as usize, "{} bytes do not fit in {}", data.bytes.len(), data.size);
    for pointer in &data.pointers {
        require!(pointer.at.saturating_add(8) <= data.size, "the pointer at {} lies past the end", pointer.at);
        require!(
            module.globals.get(pointer.to).is_some_and(|to| in_device_memory(to.space)),
            "the pointer at {} must point to a global or constant variable",
            pointer.at
        );
    }
    Ok(())
}

/// A kernel may reach only the operations of its own stage.
fn check_stage(kernel: &Kernel, module: &Module) -> Check {
    let shader = kernel.signature.shader.as_ref();
    let stage = shader.map(|shader| shader.stage);
    let declares = |ports: fn(&Shader) -> &[(Port, Number)], port| {
        shader.is_some_and(|it| ports(it).iter().any(|it| it.0 == port))
    };
    let mut seen = EntitySet::new();
    let mut waiting = vec![kernel.function];
    let mut output_block = None;
    while let Some(id) = waiting.pop() {
        let function = &module.functions[id];
        for (block, data) in &function.blocks {
            for (index, inst) in data.insts.iter().enumerate() {
                let text = || text::print_inst(function, inst);
                let suits = match inst.kind {
                    Kind::Call(callee) => {
                        waiting.extend(seen.insert(callee).then_some(callee));
                        true
                    }
                    Kind::Input(Input::Stage(input)) => stage.is_some_and(|stage| input.suits(stage)),
                    Kind::Input(Input::Lane | Input::WaveSize | Input::Arguments) => true,
                    Kind::Input(_) | Kind::Assembly(_) | Kind::LoadToLocal(_) | Kind::Stack(_) => stage.is_none(),
                    Kind::Load(access) | Kind::Store(access) | Kind::Atomic(_, access, _) => {
                        stage.is_none() || !matches!(access.space, Space::Local | Space::Generic)
                    }
                    Kind::Barrier => stage.is_none_or(|stage| stage == Stage::TessControl),
                    kind if kind.takes_derivatives() => stage.is_none_or(|stage| stage == Stage::Fragment),
                    Kind::Stage(op) => stage.is_some_and(|stage| op.suits(stage)),
                    Kind::Pure(op) => !matches!(op.name, OpName::InterpP10 | OpName::InterpP2),
                    _ => true,
                };
                require!(
                    suits,
                    "a {} cannot have `{}`",
                    stage.map_or("kernel".into(), |it| format!("{it} stage")),
                    text()
                );
                match inst.kind {
                    Kind::Input(Input::Stage(StageInput::Port(port))) | Kind::Stage(StageOp::Interpolate(port)) => {
                        require!(declares(|it| &it.inputs, port), "`{}` reads a port that is not declared", text());
                    }
                    Kind::Stage(StageOp::Output(port)) => {
                        require!(declares(|it| &it.outputs, port), "`{}` writes a port that is not declared", text());
                        let is_last = data.insts[index..]
                            .iter()
                            .all(|it| it.kind.is_pure() || matches!(it.kind, Kind::Stage(StageOp::Output(_))));
                        let ends = id == kernel.function && is_last && matches!(data.terminator, Terminator::Return(_));
                        require!(
                            ends && *output_block.get_or_insert(block) == block,
                            "the outputs must come last, in one block"
                        );
                    }
                    Kind::Stage(StageOp::Kill) => {
                        let ends = index + 1 == data.insts.len() && data.terminator == Terminator::Unreachable;
                        require!(ends, "`unreachable` must follow `kill`");
                    }
                    _ => {}
                }
            }
        }
    }
    let returns =
        module.functions[kernel.function].blocks.iter().filter(|it| matches!(it.1.terminator, Terminator::Return(_)));
    require!(stage.is_none() || returns.count() <= 1, "a stage returns in one place");
    let points = shader.and_then(|shader| shader.tessellation.points);
    require!(
        points.is_none_or(|it| (1..=MOST_PATCH_POINTS).contains(&it)),
        "a patch has 1 to {MOST_PATCH_POINTS} control points"
    );
    Ok(())
}

fn check_kernel(kernel @ Kernel { function, signature }: &Kernel, module: &Module) -> Check {
    let function = module.functions.get(*function).ok_or("its function does not exist")?;
    if signature.start.is_none() {
        check_stage(kernel, module)?;
    }
    require!(
        function.returns.is_empty() && function.blocks[Block::ENTRY].parameters.is_empty(),
        "a kernel's function has no parameters and no results"
    );
    let most = signature.max_local_size;
    require!((1..=MOST_LOCAL_SIZE).contains(&most), "a group has 1 to {MOST_LOCAL_SIZE} work-items, not {most}");
    if let Some(size) = signature.local_size {
        let work_items = size.into_iter().fold(1, u32::saturating_mul);
        require!((1..=most).contains(&work_items), "the local size {size:?} must give 1 to {most} work-items");
    }
    for Argument { name, kind, offset, size, align, .. } in &signature.arguments {
        require!(
            offset.saturating_add(*size) <= MOST_ARGUMENT_BYTES,
            "arguments may have at most {MOST_ARGUMENT_BYTES} bytes"
        );
        let fixed = match *kind {
            ArgumentKind::Value => continue,
            ArgumentKind::Pointer(Space::Generic | Space::Buffer) => {
                return Err(format!("{name:?} must point to global, constant, local or private memory"));
            }
            _ => kind.size().unwrap_or(*size),
        };
        let step = fixed.min(if fixed >= 16 { 4 } else { 8 });
        require!(*size == fixed && offset % step == 0, "{name:?} must have {fixed} bytes at a multiple of {step}");
        check_alignment(*align)?;
    }
    let mut spans: Vec<_> = signature.arguments.iter().filter(|argument| argument.size != 0).collect();
    spans.sort_by_key(|argument| argument.offset);
    for pair in spans.windows(2) {
        require!(pair[0].offset + pair[0].size <= pair[1].offset, "{:?} and {:?} overlap", pair[0].name, pair[1].name);
    }
    Ok(())
}

fn check_function(function: &Function, module: Option<&Module>) -> Result<(), (Spot, String)> {
    check_frame(function).map_err(|message| (None, message))?;
    let checker = Checker { function, module };
    let mut defined = EntitySet::new();
    let mut define = |values: &[Value]| {
        for &value in values {
            require!(function.widths.is_valid(value), "{value} does not exist");
            require!(defined.insert(value), "{value} is defined twice");
        }
        Ok(())
    };
    for (block, data) in &function.blocks {
        define(&data.parameters).map_err(|message| (Some((block, 0)), message))?;
    }
    for (block, data) in &function.blocks {
        for (index, inst) in data.insts.iter().enumerate() {
            define(inst.results)
                .and_then(|()| checker.inst(inst))
                .map_err(|message| (Some((block, index)), message))?;
        }
        checker.terminator(&data.terminator).map_err(|message| (Some((block, data.insts.len())), message))?;
    }
    check_dominance(function)
}

fn check_frame(function: &Function) -> Check {
    require!(!function.blocks.is_empty(), "there is no entry block");
    require!(function.widths.len() <= MOST_VALUES, "a function may have at most {MOST_VALUES} values");
    function.slots.values().try_for_each(|slot| check_variable(slot.size, slot.align))
}

/// Blocks out of reach are left out.
fn check_dominance(function: &Function) -> Result<(), (Spot, String)> {
    let graph = function.graph();
    let dominators = Dominators::new(&graph);
    let mut home: SecondaryMap<Value, Option<Block>> = SecondaryMap::with_capacity(function.widths.len());
    // In reverse postorder, a definition that dominates a use has been seen before it.
    for &block in &graph.order {
        let data = &function.blocks[block];
        let last: SmallVec<[Value; 8]> = data.terminator.operands().collect();
        data.parameters.iter().for_each(|&value| home[value] = Some(block));
        let steps = data.insts.iter().map(|inst| (inst.operands, inst.results)).chain([(&last[..], &[][..])]);
        for (index, (operands, results)) in steps.enumerate() {
            let missing = |&value: &Value| !home[value].is_some_and(|home| dominators.dominates(home, block));
            if let Some(position) = operands.iter().position(missing) {
                let message = format!("operand {} is not defined on every path that leads here", position + 1);
                return Err((Some((block, index)), message));
            }
            results.iter().for_each(|&value| home[value] = Some(block));
        }
    }
    Ok(())
}

type Widths = SmallVec<[Width; 8]>;

/// The widths of an access's operands: its address, then `count` values.
pub(super) fn access_operands(space: Space, width: Width, count: usize) -> Widths {
    let mut widths = smallvec![space.pointer(); space.address_operands()];
    widths.extend(std::iter::repeat_n(width, count));
    widths
}

struct Checker<'c, 'a> {
    function: &'c Function<'a>,
    module: Option<&'c Module<'a>>,
}

impl Checker<'_, '_> {
    fn width(&self, value: Value) -> Result<Width, String> {
        self.function.widths.get(value).copied().ok_or_else(|| format!("{value} does not exist"))
    }

    fn expect(&self, noun: &str, values: &[Value], widths: &[Width]) -> Check {
        let plural = if widths.len() == 1 { "" } else { "s" };
        require!(values.len() == widths.len(), "expected {} {noun}{plural}, found {}", widths.len(), values.len());
        for (position, (&value, &wanted)) in (1..).zip(values.iter().zip(widths)) {
            let width = self.width(value)?;
            require!(width == wanted, "{noun} {position} has {width} bits, and must have {wanted}");
        }
        Ok(())
    }

    fn inst(&self, inst: &Inst) -> Check {
        if let (Some(module), 1..) = (self.module, inst.line.number) {
            require!((inst.line.file as usize) < module.files.len(), "there is no source file {}", inst.line.file);
        }
        let (operands, results) = self.signature(inst)?;
        self.expect("operand", inst.operands, &operands)?;
        self.expect("result", inst.results, &results)
    }

    /// The widths that the operands and the results must have.
    fn signature(&self, inst: &Inst) -> Result<(Widths, Widths), String> {
        use Width::*;
        let result = || self.width(*inst.results.first().ok_or("a result is missing")?);
        let stored = || self.width(*inst.operands.last().ok_or("the operands are missing")?);
        let source = |width| (smallvec![], smallvec![width]);
        let windowed = |space| {
            require!(matches!(space, Space::Local | Space::Private), "only local and private memory have apertures");
            Ok(())
        };
        Ok(match inst.kind {
            Kind::Constant(bits) => {
                require!(bits <= result()?.mask(), "the constant has bits beyond its width");
                source(result()?)
            }
            Kind::Undefined => source(result()?),
            Kind::Pure(op) => {
                require!(op.is_valid(), "`{op}` does not exist at that width");
                (op.operands().collect(), smallvec![op.result()])
            }
            Kind::Input(input) => {
                use Input::*;
                match input {
                    LocalId(axis) | GroupId(axis) | LocalSize(axis) | GroupCount(axis) | GlobalOffset(axis) => {
                        require!(axis < 3, "there is no dimension {axis}");
                    }
                    Aperture(space) => windowed(space)?,
                    Dimensions | Lane | WaveSize | Arguments | HiddenArguments | Packet | Queue | DispatchId => {}
                    Parameter(_) | ScalarParameter(_) | Frame | FrameEnd | Stage(_) => {}
                }
                source(input.width())
            }
            Kind::Argument(offset) => {
                require!(result()? != B1 && offset % result()?.bytes() == 0, "an argument is whole, aligned bytes");
                require!(offset < MOST_ARGUMENT_BYTES, "arguments may have at most {MOST_ARGUMENT_BYTES} bytes");
                source(result()?)
            }
            Kind::GlobalAddress(global) => {
                let data = self.module.and_then(|module| module.globals.get(global));
                source(data.ok_or_else(|| format!("{global} does not exist"))?.space.pointer())
            }
            Kind::SlotAddress(slot) => {
                require!(self.function.slots.is_valid(slot), "{slot} does not exist");
                source(B32)
            }
            Kind::ToGeneric(space) => windowed(space).map(|()| (smallvec![B32], smallvec![B64]))?,
            Kind::FromGeneric(space) => windowed(space).map(|()| (smallvec![B64], smallvec![B32]))?,
            Kind::Load(access) => {
                check_access(access, result()?, false)?;
                (access_operands(access.space, B8, 0), smallvec![result()?; inst.results.len()])
            }
            Kind::Store(access) => {
                check_access(access, stored()?, true)?;
                let count = inst.operands.len().saturating_sub(access.space.address_operands()).max(1);
                (access_operands(access.space, stored()?, count), smallvec![])
            }
            Kind::Atomic(op, access, _) => {
                let width = if op == AtomicOp::Store { stored()? } else { result()? };
                require!(width >= B32, "an atomic access has 32 or 64 bits");
                let is_placed = matches!(access.space, Space::Global | Space::Local | Space::Buffer);
                let suits_pairs = width == B32 && is_placed;
                require!(op.access(4).pairs.is_none() || suits_pairs, "a pair is a word of global or local memory");
                check_access(access, width, op != AtomicOp::Load)?;
                (access_operands(access.space, width, op.operands()), smallvec![width; (op != AtomicOp::Store).into()])
            }
            Kind::LoadToLocal(load) => {
                require!(load.is_valid(), "it loads 1, 2, 4, 12 or 16 bytes of global memory or of a buffer");
                (access_operands(load.space, B32, 1), smallvec![])
            }
            Kind::Fence(_) | Kind::Barrier | Kind::Trap => (smallvec![], smallvec![]),
            Kind::Wave(WaveOp::Ballot) => (smallvec![B1], smallvec![B64]),
            Kind::Wave(WaveOp::First) => (smallvec![B32], smallvec![B32]),
            Kind::Wave(WaveOp::Shuffle) => (smallvec![B32; 2], smallvec![B32]),
            Kind::Wave(WaveOp::Move(it)) => (smallvec![B32; it.operands()], smallvec![B32]),
            Kind::Wave(WaveOp::Combine { op, scan, cluster }) => {
                let width = result()?;
                require!(
                    COMBINING.contains(&op) && width != B1 && Op::new(op, width).is_valid(),
                    "lanes cannot be combined by `{}`",
                    Op::new(op, width)
                );
                require!(
                    cluster == 0 || (cluster.is_power_of_two() && cluster <= 64 && scan == Scan::Reduce),
                    "only a reduction has a cluster, which is a power of two up to 64"
                );
                (smallvec![width], smallvec![width])
            }
            Kind::Image(op) => {
                require!(op.is_valid(), "`{op}` does not exist");
                (smallvec![B32; op.operands()], smallvec![B32; op.results()])
            }
            Kind::Matrix(op) => (smallvec![B32; op.operands()], smallvec![B32; op.results()]),
            Kind::Stage(op) => op.signature(),
            Kind::Clock => source(B64),
            Kind::Assembly(Assembly { text, scalars, .. }) => {
                let exists = |text| self.module.is_some_and(|module| module.assembly.is_valid(text));
                require!(text.is_none_or(exists), "its text does not exist");
                require!(usize::from(scalars) <= inst.results.len(), "it has fewer results than scalars");
                require!(text.is_some() || inst.results.len() <= inst.operands.len(), "a result has no operand");
                (smallvec![B32; inst.operands.len()], smallvec![B32; inst.results.len()])
            }
            Kind::Stack(StackOp::Allocate(align)) => {
                check_alignment(align).map(|()| (smallvec![B32], smallvec![B32]))?
            }
            Kind::Stack(StackOp::Save) => source(B32),
            Kind::Stack(StackOp::Restore | StackOp::Reserve) => (smallvec![B32], smallvec![]),
            Kind::Invoke(_) | Kind::Leave | Kind::Element | Kind::WithElement | Kind::Cold => {
                (smallvec![B32; inst.operands.len()], smallvec![B32; inst.results.len()])
            }
            Kind::Call(id) => {
                let callee = self.module.and_then(|module| module.functions.get(id));
                let callee = callee.ok_or_else(|| format!("{id} does not exist"))?;
                let entry = callee.blocks.get(Block::ENTRY).ok_or("the callee has no entry block")?;
                let parameters = entry.parameters.iter().filter_map(|&value| callee.widths.get(value).copied());
                (parameters.collect(), callee.returns[..].into())
            }
        })
    }

    fn terminator(&self, terminator: &Terminator) -> Check {
        match *terminator {
            Terminator::Branch(condition, _) => self.expect("operand", &[condition], &[Width::B1])?,
            Terminator::Return(values) => self.expect("returned value", values, &self.function.returns)?,
            Terminator::Jump(_) | Terminator::Unreachable => {}
        }
        for edge in terminator.edges() {
            require!(edge.to != Block::ENTRY, "no edge may lead to the entry block");
            let target = self.function.blocks.get(edge.to).ok_or_else(|| format!("{} does not exist", edge.to))?;
            let widths: Widths = target.parameters.iter().map(|&value| self.function.widths[value]).collect();
            self.expect("block argument", edge.arguments, &widths)?;
        }
        Ok(())
    }
}

fn check_access(access: Access, width: Width, writes: bool) -> Check {
    require!(width != Width::B1, "memory holds values of 8 bits or more");
    require!(!writes || access.space != Space::Constant, "constant memory cannot be written");
    require!(access.promises.scopes != 0, "an access lies in one scope at least");
    check_alignment(access.align)
}
