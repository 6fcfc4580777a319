//! The address spaces of a launch.

use std::collections::BTreeSet;
use std::ops::Range;

use cranelift_entity::SecondaryMap;

use super::Program;
use super::invocations::Invocations;
use crate::Result;
use crate::base::collections::Set;
use crate::base::error::refuse;
use crate::ir::{Access, AtomicOp, Denormals, Global, Input, Kind, Op, OpName, Space, Width, hidden};
use crate::isa::{Descriptors, Target};
use crate::simulation::launch::{Child, Dispatch, Launch, Region, Stray, handle_bytes, junk, printf_buffer};

/// The most private memory that a work-item may have.
const MOST_PRIVATE_BYTES: u64 = 1 << 20;
/// What is left free where null is zero.
const NULL_PAGE: u32 = 256;
/// The part of a generic pointer that is an address in local or private memory.
const WINDOW: u64 = u32::MAX as u64;

/// The high word of a generic pointer into local or private memory.
pub fn aperture(space: Space) -> u64 {
    if space == Space::Local { 1 << 16 } else { 2 << 16 }
}

pub fn to_generic(space: Space, pointer: u64, null: u64) -> u64 {
    if pointer == null { 0 } else { aperture(space) << 32 | pointer }
}

pub fn from_generic(pointer: u64, null: u64) -> u64 {
    if pointer == 0 { null } else { pointer & WINDOW }
}

/// Where one value lies.
#[derive(Clone, Copy)]
pub enum Cell {
    Device(u64),
    Local(u64),
    /// A work-item's index in its group, and its address.
    Private(usize, u64),
    /// Beyond a Vulkan buffer.
    Nowhere,
}

impl Cell {
    /// The place of the value `index` of an access by a work-item.
    pub fn new(access: Access, address: &[u64], item: usize, width: Width, index: usize) -> Result<Self, Stray> {
        let first = address[access.space.address_operands() - 1];
        let at = first.wrapping_add(index as u64 * u64::from(width.bytes()));
        let place = match access.space {
            Space::Buffer if at + u64::from(width.bytes()) > address[2] => return Ok(Cell::Nowhere),
            Space::Buffer => Cell::Device((address[0] | (address[1] & 0xffff) << 32) + at),
            Space::Local => Cell::Local(at),
            Space::Private => Cell::Private(item, at),
            Space::Generic if at >> 32 == aperture(Space::Local) => Cell::Local(at & WINDOW),
            Space::Generic if at >> 32 == aperture(Space::Private) => Cell::Private(item, at & WINDOW),
            Space::Generic | Space::Global | Space::Constant => Cell::Device(at),
        };
        if !first.is_multiple_of(access.align.into()) {
            return Err(format!("has the address {first:#x}, which is no multiple of {}", access.align));
        }
        Ok(place)
    }
}

pub struct Spaces {
    pub dispatch: Dispatch,
    pub arguments: u64,
    pub packet: u64,
    pub printf: Option<Region>,
    pub globals: SecondaryMap<Global, u64>,
    /// Where the private variables outside functions end.
    pub private_start: u64,
    pub invocations: Invocations,
    local: Vec<u8>,
    private: Vec<Vec<u8>>,
}

/// Takes room at `end`, and gives its start.
pub fn reserve(end: &mut u64, size: u32, align: u32) -> u64 {
    let start = end.next_multiple_of(align.into());
    *end = start + u64::from(size);
    start
}

impl Spaces {
    /// `children` are the kernels that it may enqueue. A handle holds one's number there, from 1.
    pub fn new(program: &Program, children: &[Program], launch: &Launch) -> Result<Self> {
        let [local, _] = program.lay_out(&mut SecondaryMap::new());
        let dispatch =
            Dispatch::new(program.signature, launch, local.try_into().unwrap_or(u32::MAX), Descriptors::GFX11)?;
        dispatch.require_local_memory(program.unused_bytes(), most_local_bytes())?;
        Self::around(dispatch, program, children)
    }

    /// Adds what the module needs to arguments that are bound.
    pub fn around(mut dispatch: Dispatch, program: &Program, children: &[Program]) -> Result<Self> {
        let variables = &program.module.globals;
        let mut globals = SecondaryMap::new();
        let [_, private_start] = program.lay_out(&mut globals);
        if program.enqueues() {
            dispatch.require_queue()?;
        }
        let memory = &mut dispatch.memory;
        let prints = !program.module.formats.is_empty();
        let printf = prints.then(|| memory.allocate("printf's buffer", printf_buffer())).transpose()?;
        let hidden = dispatch.grid.hidden_arguments(printf.map_or(0, |region| memory.address(region)), dispatch.queue);
        let arguments =
            memory.allocate_constant("the kernel's arguments", [&dispatch.arguments[..], &hidden].concat())?;
        let packet = dispatch.packet(arguments, 0)?;
        let memory = &mut dispatch.memory;

        let mut regions = Vec::new();
        for (global, data) in variables.iter().filter(|(_, data)| matches!(data.space, Space::Global | Space::Constant))
        {
            let mut bytes = vec![0; data.size as usize];
            bytes[..data.bytes.len()].copy_from_slice(data.bytes);
            let is_its = |child: &Program| child.signature.handle().as_deref() == Some(data.name);
            if let Some((index, place)) = children.iter().position(is_its).zip(bytes.first_chunk_mut()) {
                let [local, _] = children[index].lay_out(&mut SecondaryMap::new());
                *place = handle_bytes(index as u64 + 1, 0, local.try_into().unwrap_or(u32::MAX));
            }
            let region = memory.allocate_aligned(format!("variable {:?}", data.name), bytes, data.align as usize)?;
            if data.space == Space::Constant {
                memory.protect(region, 0..usize::MAX);
            }
            globals[global] = memory.address(region);
            regions.push((region, data));
        }
        for (region, data) in regions {
            for pointer in &data.pointers {
                let address = globals[pointer.to].wrapping_add_signed(pointer.addend);
                memory.bytes_mut(region)[pointer.at as usize..][..8].copy_from_slice(&address.to_le_bytes());
            }
        }
        let invocations = Invocations::default();
        Ok(Self {
            dispatch,
            arguments,
            packet,
            printf,
            globals,
            private_start,
            invocations,
            local: Vec::new(),
            private: Vec::new(),
        })
    }

    /// Goes on to another stage of a draw, whose arguments lie at that address.
    pub fn enter_stage(&mut self, program: &Program, arguments: u64) {
        [_, self.private_start] = program.lay_out(&mut self.globals);
        self.arguments = arguments;
    }

    /// Goes on to another dispatch in the same memory.
    pub fn enter(&mut self, program: &Program, child: &Child) -> Result<()> {
        [_, self.private_start] = program.lay_out(&mut self.globals);
        self.dispatch.grid = child.grid(program.signature, &self.dispatch.memory)?;
        self.dispatch.local_bytes = child.local_bytes;
        (self.arguments, self.packet) = (child.arguments, child.packet);
        self.dispatch.require_local_memory(program.unused_bytes(), most_local_bytes())
    }

    pub fn start_group(&mut self, work_items: usize) {
        self.local = junk(self.dispatch.local_bytes as usize);
        self.private = vec![Vec::new(); work_items];
    }

    /// Makes a work-item's private memory end here. What is new holds junk.
    pub fn resize_private(&mut self, item: usize, end: u64) -> Result<()> {
        if end > MOST_PRIVATE_BYTES {
            refuse!("a work-item needs {end} bytes of private memory, and may have {MOST_PRIVATE_BYTES}");
        }
        let bytes = &mut self.private[item];
        bytes.truncate(end as usize);
        bytes.extend(junk(end as usize - bytes.len()));
        Ok(())
    }

    pub fn load(&self, place: Cell, width: Width) -> Result<u64, Stray> {
        let length = width.bytes() as usize;
        let bytes = match place {
            Cell::Device(at) => self.dispatch.memory.load(at, length)?,
            Cell::Local(at) => self.local.get(span(at, length)).ok_or("reads past the end of local memory")?,
            Cell::Private(item, at) => {
                self.private[item].get(span(at, length)).ok_or("reads past the end of private memory")?
            }
            Cell::Nowhere => return Ok(0),
        };
        Ok(bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte)))
    }

    pub fn store(&mut self, place: Cell, width: Width, bits: u64) -> Result<(), Stray> {
        let bytes = &bits.to_le_bytes()[..width.bytes() as usize];
        let target = match place {
            Cell::Device(at) => return self.dispatch.memory.store(at, bytes),
            Cell::Local(at) => {
                self.local.get_mut(span(at, bytes.len())).ok_or("writes past the end of local memory")?
            }
            Cell::Private(item, at) => {
                self.private[item].get_mut(span(at, bytes.len())).ok_or("writes past the end of private memory")?
            }
            Cell::Nowhere => return Ok(()),
        };
        target.copy_from_slice(bytes);
        Ok(())
    }

    /// Gives the old value.
    pub fn atomic(&mut self, op: AtomicOp, place: Cell, width: Width, operands: &[u64]) -> Result<u64, Stray> {
        let old = self.load(place, width)?;
        let combined = |name, width, pair: [u64; 2]| {
            Op::new(name, width).evaluate(&pair, Denormals::Keep).expect("these operations are total")
        };
        let in_halves = |add: &dyn Fn([u64; 2]) -> u64| {
            [0, 16].map(|at| add([old, operands[0]].map(|word| word >> at & 0xffff)) << at).iter().sum()
        };
        let new = match op {
            AtomicOp::Load => return Ok(old),
            AtomicOp::CompareExchange if old != operands[1] => return Ok(old),
            AtomicOp::Store | AtomicOp::Exchange | AtomicOp::CompareExchange => operands[0],
            AtomicOp::IncWrap => {
                if old < operands[0] {
                    old + 1
                } else {
                    0
                }
            }
            AtomicOp::DecWrap => old.wrapping_sub(1).min(operands[0]),
            AtomicOp::FaddHalves => in_halves(&|pair| combined(OpName::Fadd, Width::B16, pair)),
            AtomicOp::FaddBfloats => in_halves(&|pair| {
                let [x, y] = pair.map(|bits| half::bf16::from_bits(bits as u16));
                (x + y).to_bits().into()
            }),
            _ => combined(op.combining().expect("the others are operations"), width, [old, operands[0]]),
        };
        self.store(place, width, new).map(|()| old)
    }
}

fn most_local_bytes() -> u32 {
    Target::all().map(|target| target.local_bytes).max().unwrap_or(0)
}

fn span(at: u64, length: usize) -> Range<usize> {
    at as usize..at as usize + length
}

impl Program<'_> {
    /// Nothing lies at the null pointer.
    fn unused_bytes(&self) -> u32 {
        if self.signature.null_is_zero && self.prepared.is_none() { NULL_PAGE } else { 0 }
    }

    /// Gives the local and private variables their addresses, and tells where those of each space end. Those of the
    /// module's other kernels take no room.
    fn lay_out(&self, addresses: &mut SecondaryMap<Global, u64>) -> [u64; 2] {
        if let Some(prepared) = self.prepared {
            return [prepared.local_bytes, prepared.scratch_bytes].map(u64::from);
        }
        let [mut local, mut private] = [self.unused_bytes().into(); 2];
        let named = self.kinds().filter_map(|kind| if let Kind::GlobalAddress(it) = kind { Some(it) } else { None });
        let mut used = Vec::from_iter(BTreeSet::from_iter(named));
        used.sort_by_key(|&global| self.module.globals[global].is_dynamic());
        for global in used {
            let data = &self.module.globals[global];
            match data.space {
                Space::Local => addresses[global] = reserve(&mut local, data.size, data.align),
                Space::Private => addresses[global] = reserve(&mut private, data.size, data.align),
                _ => {}
            }
        }
        [local, private]
    }

    /// Whether it may read the hidden arguments that lead to the device queue.
    fn enqueues(&self) -> bool {
        let offsets =
            [hidden::DEFAULT_QUEUE, hidden::COMPLETION_ACTION].map(|it| self.signature.hidden_offset() + it.offset);
        self.kinds().any(|kind| match kind {
            Kind::Argument(offset) => offsets.contains(&offset),
            _ => kind == Kind::Input(Input::HiddenArguments),
        })
    }

    /// Those of the instructions of the kernel and its callees.
    fn kinds(&self) -> impl Iterator<Item = Kind> {
        let mut seen = Set::default();
        let mut functions = vec![self.entry.function];
        let mut done = 0;
        while let Some(&function) = functions.get(done) {
            done += 1;
            for inst in function.blocks.values().flat_map(|block| &block.insts) {
                if let Kind::Call(callee) = inst.kind
                    && seen.insert(callee)
                {
                    functions.push(self.callees[callee].function);
                }
            }
        }
        functions.into_iter().flat_map(|it| it.blocks.values()).flat_map(|block| &block.insts).map(|inst| inst.kind)
    }
}
