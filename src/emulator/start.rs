//! Sets up a dispatch and its waves, from the kernel's descriptor and metadata alone.

use super::buffer::RAW_FORMAT_WORD;
use super::metadata::MOST_ARGUMENT_BYTES;
use super::object::{CodeObject, Kernel};
use super::wave::{LANES, Mask, Wave};
use crate::Result;
use crate::error::refuse;
use crate::ir::ArgumentKind;
use crate::isa::meaning::Mode;
use crate::isa::{Operand, Special, Target};
use crate::launch::{Dispatch, Grid, JUNK, Launch, Region, junk, printf_buffer};

/// What each lane gets for calls whose depth the compiler could not bound.
const DYNAMIC_STACK_BYTES: u32 = 16 << 10;
const PACKET_BYTES: usize = 64;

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
    pub sgprs: u16,
    /// For each lane.
    pub private_bytes: usize,
    pub printf_buffer: Option<Region>,
    user_sgprs: Vec<u32>,
}

fn bits(word: u32, first: u32, count: u32) -> u32 {
    word >> first & ((1 << count) - 1)
}

impl<'a> World<'a> {
    pub fn new(object: &'a CodeObject, kernel: &'a Kernel, launch: &Launch) -> Result<Self> {
        let Kernel { metadata, descriptor, target, .. } = kernel;
        let mut dispatch = Dispatch::new(&metadata.signature, launch, descriptor.group_segment_bytes)?;
        if metadata.whole_groups {
            dispatch.grid.require_whole_groups()?;
        }
        if descriptor.private_segment_bytes > target.scratch_bytes {
            refuse!("a work-item may have at most {} bytes of private memory", target.scratch_bytes);
        }
        let stack = if metadata.dynamic_stack { DYNAMIC_STACK_BYTES } else { 0 };
        let has_scratch = bits(descriptor.rsrc2, 0, 1) == 1;
        let allocated = (bits(descriptor.rsrc1, 0, 6) + 1) * target.descriptor_granule;
        let image = object.place(&mut dispatch.memory)?;
        let mut world = Self {
            object,
            kernel,
            target,
            base: dispatch.memory.address(image),
            dispatch,
            vgprs: metadata.vgprs.min(allocated).clamp(1, target.vgprs) as u16,
            sgprs: metadata.sgprs.min(target.sgprs) as u16,
            private_bytes: if has_scratch { (descriptor.private_segment_bytes + stack) as usize } else { 0 },
            printf_buffer: None,
            user_sgprs: Vec::new(),
        };
        world.user_sgprs = world.user_sgprs()?;
        Ok(world)
    }

    /// A place in the code object's image, as a message gives it.
    pub fn describe(&self, at: u64) -> String {
        self.object.describe(at, self.kernel)
    }

    fn read_only(&mut self, name: &str, bytes: Vec<u8>) -> Result<u64> {
        let (memory, length) = (&mut self.dispatch.memory, bytes.len());
        let region = memory.allocate(name, bytes)?;
        memory.protect(region, 0..length);
        Ok(memory.address(region))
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
            bytes[range.clone()].copy_from_slice(&self.dispatch.arguments[range.clone()]);
            if let (ArgumentKind::Buffer(_), Some(last)) = (argument.kind, bytes[range].last_chunk_mut()) {
                *last = RAW_FORMAT_WORD.to_le_bytes();
            }
        }
        for hidden in &metadata.hidden {
            let value = self.hidden_argument(&hidden.kind)?.to_le_bytes();
            let size = value.len().min(hidden.size as usize);
            bytes[hidden.offset as usize..][..size].copy_from_slice(&value[..size]);
        }
        Ok(bytes)
    }

    fn hidden_argument(&mut self, kind: &str) -> Result<u64> {
        let Grid { dimensions, size, local_size, offset } = self.dispatch.grid;
        let along = ["_x", "_y", "_z"].iter().enumerate().find_map(|(axis, end)| Some((kind.strip_suffix(end)?, axis)));
        Ok(match along.unwrap_or((kind, 0)) {
            ("block_count", axis) => (size[axis] / local_size[axis]).into(),
            ("group_size", axis) => local_size[axis].into(),
            ("remainder", axis) => (size[axis] % local_size[axis]).into(),
            ("global_offset", axis) => offset[axis],
            ("grid_dims", _) => dimensions as u64,
            ("dynamic_lds_size", _) => (self.dispatch.local_bytes - self.kernel.descriptor.group_segment_bytes).into(),
            ("printf_buffer", _) => {
                let region = self.dispatch.memory.allocate("printf's buffer", printf_buffer())?;
                self.printf_buffer = Some(region);
                self.dispatch.memory.address(region)
            }
            // A null pointer, for the services that the emulator lacks.
            _ => 0,
        })
    }

    /// HSA's kernel dispatch packet.
    fn packet(&self, arguments: u64) -> Vec<u8> {
        let (grid, mut bytes) = (&self.dispatch.grid, vec![0; PACKET_BYTES]);
        let mut put = |at: usize, value: &[u8]| bytes[at..at + value.len()].copy_from_slice(value);
        put(2, &(grid.dimensions as u16).to_le_bytes());
        for axis in 0..3 {
            put(4 + 2 * axis, &(grid.local_size[axis] as u16).to_le_bytes());
            put(12 + 4 * axis, &grid.size[axis].to_le_bytes());
        }
        put(24, &(self.private_bytes as u32).to_le_bytes());
        put(28, &self.dispatch.local_bytes.to_le_bytes());
        put(40, &arguments.to_le_bytes());
        bytes
    }

    fn user_sgprs(&mut self) -> Result<Vec<u32>> {
        let descriptor = &self.kernel.descriptor;
        let arguments = self.arguments()?;
        let arguments = self.read_only("the kernel's arguments", arguments)?;
        let packet = self.read_only("the dispatch packet", self.packet(arguments))?;
        let pair = |value: u64| vec![value as u32, (value >> 32) as u32];
        // The private segment's descriptor, the packet, the queue, the arguments, the dispatch's id, flat scratch, and
        // the private segment's size.
        let values = [
            vec![JUNK; 4],
            pair(packet),
            pair(0),
            pair(arguments),
            pair(0),
            vec![JUNK; 2],
            vec![self.private_bytes as u32],
        ];
        let enabled = values.into_iter().zip(0..).filter(|&(_, bit)| bits(descriptor.properties, bit, 1) == 1);
        let mut sgprs: Vec<u32> = enabled.flat_map(|(words, _)| words).collect();
        let (declared, system) = (bits(descriptor.rsrc2, 1, 5), bits(descriptor.rsrc2, 7, 4).count_ones());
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

    /// The waves of a group, about to run their first instruction.
    pub fn waves(&self, group: [u32; 3]) -> Vec<Wave> {
        let descriptor = &self.kernel.descriptor;
        let items: Vec<[u32; 3]> = self.dispatch.grid.work_items(group).collect();
        let lanes = self.target.wave_size as usize;
        let count = items.len().div_ceil(lanes) as u32;
        let mode = Mode(
            bits(descriptor.rsrc1, 12, 8) | bits(descriptor.rsrc1, 21, 1) << 8 | bits(descriptor.rsrc1, 23, 1) << 9,
        );
        let start = |(items, index): (&[[u32; 3]], u32)| {
            let mut wave = Wave::new(lanes, self.vgprs, self.kernel.entry, mode);
            let info = count | index << 20 | u32::from(index == 0) << 31;
            let system =
                group.into_iter().chain([info]).zip(7..).filter(|&(_, bit)| bits(descriptor.rsrc2, bit, 1) == 1);
            let values = self.user_sgprs.iter().copied().chain(system.map(|(value, _)| value));
            wave.scalars.iter_mut().zip(values).for_each(|(sgpr, value)| *sgpr = value);
            wave.set_scalar(Operand::Special(Special::Exec), 2, Mask::MAX >> (LANES - items.len()));
            let axes = bits(descriptor.rsrc2, 11, 2) as usize + 1;
            for (lane, item) in wave.vgprs[0].iter_mut().zip(items) {
                *lane = item.iter().take(axes).zip([0, 10, 20]).map(|(id, shift)| id << shift).sum();
            }
            wave
        };
        items.chunks(lanes).zip(0..).map(start).collect()
    }
}
