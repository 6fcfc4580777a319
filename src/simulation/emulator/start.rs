//! Sets up a dispatch and its waves, from the kernel's descriptor and metadata alone.

use super::metadata::MOST_ARGUMENT_BYTES;
use super::object::{CodeObject, Descriptor, Kernel};
use super::scoreboard::{QUEUES, Queue};
use super::wave::{AGPR_ROWS, LANES, Mask, TTMP7, Wave};
use crate::Result;
use crate::base::error::{Within, refuse};
use crate::isa::meaning::{Approximations, Mode};
use crate::isa::{Features, Opcode, Operand, Special, Target};
use crate::simulation::launch::{Child, Dispatch, JUNK, Launch, Memory, Region, bits, junk, printf_buffer};

/// What each lane gets for calls whose depth the compiler could not bound.
const DYNAMIC_STACK_BYTES: u32 = 16 << 10;
/// Where the private memory of all waves starts, and how far apart theirs lie. Adding any wave's offset carries.
pub const SCRATCH_BASE: u64 = 0x7ffe_ff00_0000;
const SCRATCH_STRIDE: u32 = 0x200_0000;

/// What all waves of a launch share.
pub struct World<'a> {
    pub object: &'a CodeObject,
    pub kernel: &'a Kernel,
    pub target: &'a Target,
    pub dispatch: Dispatch,
    /// The address of the code object's image.
    pub base: u64,
    /// How many registers the kernel declares.
    pub vgprs: u16,
    pub agprs: u16,
    pub sgprs: u16,
    /// The rows of a wave that hold its VGPRs and AGPRs.
    pub rows: u16,
    /// For each kind of access, the queue that counts it and how many that holds.
    pub queues: [(Queue, u8); QUEUES],
    /// For each lane.
    pub private_bytes: usize,
    pub printf_buffer: Option<Region>,
    pub approximations: Approximations,
    pub user_sgprs: Vec<u32>,
}

/// Where waves share a file of SGPRs, the last of each wave's hold `flat_scratch`, the replay mask and VCC.
fn allocated_sgprs(Kernel { descriptor, target, .. }: &Kernel) -> u32 {
    let reserved = match () {
        _ if target.sgpr_file.is_none() => return target.sgprs,
        _ if target.features.contains(Features::ARCHITECTED_SCRATCH) || bits(descriptor.properties, 5, 1) == 1 => 6,
        _ if target.features.contains(Features::REPLAYS) => 4,
        _ => 0,
    };
    target.sgprs.min(8 * (bits(descriptor.rsrc1, 6, 4) + 1) - reserved)
}

impl<'a> World<'a> {
    pub fn new(object: &'a CodeObject, kernel: &'a Kernel, launch: &Launch) -> Result<Self> {
        let mut dispatch = object.entry_of(kernel).dispatch(Memory::default(), launch)?;
        let image = object.place(&mut dispatch.memory)?;
        let mut world = Self::of(object, kernel, dispatch.memory.address(image), dispatch)?;
        let arguments = world.arguments()?;
        let arguments = world.dispatch.memory.allocate_constant("the kernel's arguments", arguments)?;
        let packet = world.dispatch.packet(arguments, world.private_bytes as u32)?;
        world.user_sgprs = world.user_sgprs(packet, arguments)?;
        Ok(world)
    }

    /// Goes on to a dispatch that a kernel has enqueued.
    pub fn enter(self, child: &Child) -> Result<Self> {
        let Self { object, base, mut dispatch, printf_buffer, approximations, .. } = self;
        let is_named = |kernel: &&Kernel| base + kernel.descriptor_at == child.kernel;
        let Some(kernel) = object.kernels.iter().find(is_named) else { refuse!("an enqueued command names no kernel") };
        let signature = &kernel.metadata.signature;
        let enter = || -> Result<Self> {
            dispatch.grid = child.grid(signature, &dispatch.memory)?;
            dispatch.local_bytes = child.local_bytes;
            dispatch.require_local_memory(0, kernel.target.local_bytes)?;
            let world = Self::of(object, kernel, base, dispatch)?;
            let user_sgprs = world.user_sgprs(child.packet, child.arguments)?;
            Ok(Self { printf_buffer, approximations, user_sgprs, ..world })
        };
        enter().within(format_args!("enqueued kernel {}", signature.name))
    }

    pub fn with_memory(&self, memory: Memory) -> Self {
        Self { dispatch: self.dispatch.with_memory(memory), user_sgprs: self.user_sgprs.clone(), ..*self }
    }

    /// With no user SGPRs yet.
    pub fn of(object: &'a CodeObject, kernel: &'a Kernel, base: u64, dispatch: Dispatch) -> Result<Self> {
        let Kernel { metadata, descriptor, target, .. } = kernel;
        if descriptor.private_segment_bytes > target.scratch_bytes {
            refuse!("a work-item may have at most {} bytes of private memory", target.scratch_bytes);
        }
        let stack = if metadata.dynamic_stack { DYNAMIC_STACK_BYTES } else { 0 };
        let has_scratch = bits(descriptor.rsrc2, 0, 1) == 1;
        let allocated = (bits(descriptor.rsrc1, 0, 6) + 1) * target.descriptor_granule;
        let declared = metadata.vgprs.min(allocated);
        let first_agpr = if target.agprs == 0 { declared } else { 4 * (bits(descriptor.rsrc3, 0, 6) + 1) };
        let vgprs = declared.min(first_agpr).clamp(1, target.vgprs) as u16;
        let agprs = declared.saturating_sub(first_agpr).min(target.agprs) as u16;
        let queues = [Queue::Load, Queue::Local, Queue::Scalar, Queue::Sample, Queue::Store];
        Ok(Self {
            object,
            kernel,
            target,
            base,
            dispatch,
            vgprs,
            agprs,
            rows: if agprs == 0 { vgprs } else { AGPR_ROWS + agprs },
            queues: queues.map(|queue| (queue.on(target), queue.capacity(target))),
            sgprs: metadata.sgprs.min(allocated_sgprs(kernel)) as u16,
            private_bytes: if has_scratch { (descriptor.private_segment_bytes + stack) as usize } else { 0 },
            printf_buffer: None,
            approximations: Approximations::Nearest,
            user_sgprs: Vec::new(),
        })
    }

    /// A place in the code object's image, as a message gives it.
    pub fn describe(&self, at: u64) -> String {
        self.object.describe(at, self.kernel)
    }

    /// The descriptor through which buffer instructions reach private memory, on a target that has one.
    pub fn scratch_descriptor(&self, base: u64) -> Option<[u32; 4]> {
        let swizzled = 1 << 31;
        let adds_lane = 1 << 23;
        let lanes = (self.target.wave_size / 8).ilog2() << 21;
        let words = [base as u32, (base >> 32) as u32 | swizzled, u32::MAX, 0xfac | adds_lane | lanes];
        (!self.target.features.contains(Features::ARCHITECTED_SCRATCH)).then_some(words)
    }

    /// Like ROCm, it fills in only the hidden arguments that the metadata lists.
    fn arguments(&mut self) -> Result<Vec<u8>> {
        let Kernel { metadata, descriptor, .. } = self.kernel;
        let explicit = &metadata.signature.arguments;
        let ends =
            explicit.iter().map(|it| it.offset + it.size).chain(metadata.hidden.iter().map(|it| it.offset + it.size));
        let needed = ends.max().unwrap_or(0);
        if !(needed..=MOST_ARGUMENT_BYTES).contains(&descriptor.kernarg_bytes) {
            refuse!("its arguments take {needed} bytes, and its descriptor says {}", descriptor.kernarg_bytes);
        }
        let mut bytes = junk(descriptor.kernarg_bytes.next_multiple_of(4) as usize);
        for argument in explicit {
            let range = argument.offset as usize..(argument.offset + argument.size) as usize;
            bytes[range.clone()].copy_from_slice(&self.dispatch.arguments[range]);
        }
        for hidden in &metadata.hidden {
            let value = self.hidden_argument(&hidden.kind)?.to_le_bytes();
            let size = value.len().min(hidden.size as usize);
            bytes[hidden.offset as usize..][..size].copy_from_slice(&value[..size]);
        }
        Ok(bytes)
    }

    fn hidden_argument(&mut self, kind: &str) -> Result<u64> {
        Ok(match kind {
            "dynamic_lds_size" => (self.dispatch.local_bytes - self.kernel.descriptor.group_segment_bytes).into(),
            "printf_buffer" => {
                let region = self.dispatch.memory.allocate("printf's buffer", printf_buffer())?;
                self.printf_buffer = Some(region);
                self.dispatch.memory.address(region)
            }
            "hostcall_buffer" => {
                let name = "the buffer for calls to the host, which the emulator lacks: a failed `assert` makes one";
                self.dispatch.memory.allocate_constant(name, Vec::new())?
            }
            "default_queue" => self.dispatch.require_queue()?.address,
            "completion_action" => self.dispatch.require_queue()?.host_command,
            // A null pointer, for the other services that the emulator lacks.
            _ => self.dispatch.grid.hidden_argument(kind).unwrap_or(0),
        })
    }

    fn user_sgprs(&self, packet: u64, arguments: u64) -> Result<Vec<u32>> {
        let descriptor = &self.kernel.descriptor;
        let pair = |value: u64| vec![value as u32, (value >> 32) as u32];
        // The private segment's descriptor, the packet, the queue, the arguments, the dispatch's id, flat scratch, and
        // the private segment's size.
        let scratch = self.scratch_descriptor(SCRATCH_BASE);
        let values = [
            scratch.unwrap_or([JUNK; 4]).to_vec(),
            pair(packet),
            pair(0),
            pair(arguments),
            pair(0),
            scratch.map_or(vec![JUNK; 2], |_| pair(SCRATCH_BASE)),
            vec![self.private_bytes as u32],
        ];
        let enabled = values.into_iter().zip(0..).filter(|&(_, bit)| bits(descriptor.properties, bit, 1) == 1);
        let mut sgprs: Vec<u32> = enabled.flat_map(|(words, _)| words).collect();
        let declared = bits(descriptor.rsrc2, 1, 5);
        let system = bits(descriptor.rsrc2, 7, 4).count_ones();
        if sgprs.len() > declared as usize {
            refuse!("its descriptor enables {} user SGPRs, and declares {declared}", sgprs.len());
        }
        let least = u32::from(self.target.least_entry_sgprs);
        if system > 0 && declared + system < least {
            refuse!("it starts with {} SGPRs, and the target needs {least} to fill them in", declared + system);
        }
        sgprs.resize(declared as usize, JUNK);
        Ok(sgprs)
    }

    /// The wave of that index in its group, with none of its inputs yet. Where the code has to find its private memory,
    /// the offset to that comes with it.
    pub fn wave(&self, index: u32) -> (Wave, Option<u32>) {
        let Descriptor { rsrc1, rsrc2, .. } = self.kernel.descriptor;
        let mode = bits(rsrc1, 12, 8) | bits(rsrc1, 21, 1) << 8 | bits(rsrc1, 23, 1) << 9;
        let mode = Mode(mode | (bits(rsrc1, 26, 1) * Mode::FP16_OVFL)).on(self.target.features);
        let mut wave = Wave::new(self.target.wave_size as usize, self.rows, self.kernel.entry, mode);
        wave.clock.cadence = self.target.timing(Opcode::S_MOV_B32).issue.into();
        let offset = (index + 1) * SCRATCH_STRIDE;
        wave.scratch_address = SCRATCH_BASE + u64::from(offset);
        let is_architected = self.target.features.contains(Features::ARCHITECTED_SCRATCH);
        if is_architected {
            wave.set_scalar(Operand::Special(Special::FlatScratch), 2, wave.scratch_address);
        }
        (wave, (!is_architected && bits(rsrc2, 0, 1) == 1).then_some(offset))
    }

    /// The waves of a group, about to run their first instruction.
    pub fn waves(&self, group: [u32; 3]) -> Vec<Wave> {
        let lanes = self.target.wave_size as usize;
        let items: Vec<[u32; 3]> = self.dispatch.grid.work_items(group).collect();
        let count = items.len().div_ceil(lanes) as u32;
        let start = |(items, index): (&[[u32; 3]], u32)| {
            let (mut wave, scratch_offset) = self.wave(index);
            wave.set_scalar(Operand::Special(Special::Exec), 2, Mask::MAX >> (LANES - items.len()));
            self.give_scalars(&mut wave, group, [index, count], scratch_offset);
            self.give_ids(&mut wave, items);
            wave
        };
        items.chunks(lanes).zip(0..).map(start).collect()
    }

    /// To the wave of that index among so many.
    fn give_scalars(&self, wave: &mut Wave, group: [u32; 3], [index, count]: [u32; 2], scratch_offset: Option<u32>) {
        let enabled = |bit: usize| bits(self.kernel.descriptor.rsrc2, bit as u32, 1) == 1;
        let [x, y, z] = [0, 1, 2].map(|axis| enabled(7 + axis).then_some(group[axis]));
        let mut values = self.user_sgprs.clone();
        if self.target.features.contains(Features::TRAP_GROUP_IDS) {
            let packed = y.unwrap_or(JUNK) & 0xffff | z.unwrap_or(0) << 16;
            wave.scalars[usize::from(TTMP7)..][..3].copy_from_slice(&[packed, index << 25, x.unwrap_or(JUNK)]);
        } else {
            values.extend([x, y, z].into_iter().flatten());
        }
        let index_shift = if self.target.features.contains(Features::GROUP_PROCESSORS) { 20 } else { 6 };
        values.extend(enabled(10).then_some(count | index << index_shift | u32::from(index == 0) << 31));
        values.extend(scratch_offset);
        wave.scalars[..values.len()].copy_from_slice(&values);
    }

    fn give_ids(&self, wave: &mut Wave, items: &[[u32; 3]]) {
        let axes = bits(self.kernel.descriptor.rsrc2, 11, 2) as usize + 1;
        for (lane, item) in items.iter().enumerate() {
            let ids = item.iter().take(axes);
            if self.target.features.contains(Features::PACKED_IDS) {
                wave.vgprs[0][lane] = ids.zip([0, 10, 20]).map(|(id, shift)| id << shift).sum();
            } else {
                wave.vgprs.iter_mut().zip(ids).for_each(|(row, &id)| row[lane] = id);
            }
        }
    }
}
