//! Binds a launch's arguments to a kernel's.

use std::collections::BTreeMap;

use super::{
    Arg, Buffer, Content, DeviceQueue, Grid, IMAGE_ALIGNMENT, Launch, Memory, Region, Sampling, Texture, junk,
};
use crate::Result;
use crate::base::error::{Within, refuse};
use crate::ir::device_queue::packet;
use crate::ir::{Api, Argument, ArgumentKind, Binding, Descriptor, Signature, Space};
use crate::isa::Descriptors;

/// A kernel's world as it starts.
pub struct Dispatch {
    pub grid: Grid,
    pub memory: Memory,
    /// The explicit arguments, up to `Signature::hidden_offset`. The last word of a buffer descriptor depends on the
    /// target, and is zero here.
    pub arguments: Vec<u8>,
    /// A group's local memory: the kernel's own variables, then what the arguments point to.
    pub local_bytes: u32,
    /// Only if something has asked for it.
    pub queue: Option<DeviceQueue>,
    /// Where each of the launch's arguments lies, if it is a buffer or an image.
    regions: Vec<Option<Region>>,
    /// Their sizes, before a descriptor's was rounded up.
    sizes: Vec<usize>,
    layout: Descriptors,
    /// The arrays of buffer descriptors.
    buffer_arrays: Vec<Region>,
}

impl Dispatch {
    /// `local_bytes` is what the kernel's own variables take.
    pub fn new(signature: &Signature, launch: &Launch, local_bytes: u32, layout: Descriptors) -> Result<Self> {
        Self::in_memory(Memory::default(), signature, launch, local_bytes, layout)
    }

    pub fn in_memory(
        memory: Memory,
        signature: &Signature,
        launch: &Launch,
        local_bytes: u32,
        layout: Descriptors,
    ) -> Result<Self> {
        if launch.draw.is_some() {
            refuse!("the launch is a draw, which needs stages and no kernel");
        }
        let (dispatch, arguments) = Self::of_stages(memory, &[signature], launch, local_bytes, layout)?;
        Ok(Self { arguments: arguments.concat(), ..dispatch })
    }

    /// For one or more signatures that share the memory. It gives the arguments of each apart, and leaves those that a
    /// driver supplies undefined.
    pub fn of_stages(
        mut memory: Memory,
        signatures: &[&Signature],
        launch: &Launch,
        local_bytes: u32,
        layout: Descriptors,
    ) -> Result<(Self, Vec<Vec<u8>>)> {
        let signature = signatures[0];
        let mut regions = vec![None; launch.args.len()];
        let is_first = |&(position, _): &(usize, &Buffer)| launch.first_use(position) == position;
        memory.require_room(0, launch.buffers().count())?;
        memory.require_room(launch.buffers().filter(is_first).map(|(_, buffer)| buffer.length).sum(), 0)?;
        for (position, buffer) in launch.buffers() {
            if let Some(region) = regions[launch.first_use(position)] {
                regions[position] = Some(region);
                continue;
            }
            let name = format!("argument {position}");
            let mut bytes = buffer.take_bytes().within(&name)?;
            let arg = &launch.args[position];
            regions[position] = Some(if matches!(arg.content, Content::Image(..)) {
                memory.allocate_aligned(name, bytes, IMAGE_ALIGNMENT)?
            } else {
                // A descriptor checks whole words, so a Vulkan host rounds its size up.
                let unit = if signature.api == Api::Vulkan && arg.binding.is_some() { 4 } else { 1 };
                bytes.resize(bytes.len().next_multiple_of(unit), 0);
                memory.allocate(name, bytes)?
            });
        }
        let grid = Grid::new(signature, launch)?;

        let sizes = launch.args.iter().map(|arg| arg.content.buffer().map_or(0, |it| it.length)).collect();
        let local_bytes = local_bytes.saturating_add(launch.dynamic_local_bytes);
        let mut dispatch = Self {
            grid,
            memory,
            arguments: Vec::new(),
            local_bytes,
            queue: None,
            regions,
            sizes,
            layout,
            buffer_arrays: Vec::new(),
        };
        let mut linked = BTreeMap::new();
        for (position, arg) in launch.args.iter().enumerate().filter(|(_, arg)| !arg.pointers.is_empty()) {
            linked.insert(position, dispatch.link(arg, position).within(format_args!("argument {position}"))?);
        }
        let arguments = signatures.iter().map(|signature| dispatch.bind_all(signature, launch, &linked));
        let arguments = arguments.collect::<Result<_>>()?;
        Ok((dispatch, arguments))
    }

    /// `linked` takes the place of the arguments that have pointers.
    fn bind_all(
        &mut self,
        signature: &Signature,
        launch: &Launch,
        linked: &BTreeMap<usize, Content>,
    ) -> Result<Vec<u8>> {
        let mut arguments = junk(signature.hidden_offset() as usize);
        let content = |position: usize| linked.get(&position).unwrap_or(&launch.args[position].content);
        for (argument, elements) in signature.arguments.iter().zip(positions(signature, &launch.args)?) {
            let single = match argument.kind {
                ArgumentKind::Array(descriptor, binding) => {
                    &Argument { kind: descriptor.at(binding), ..argument.clone() }
                }
                _ => argument,
            };
            let mut bound = BTreeMap::new();
            for (element, position) in elements {
                let bytes = self.bind(signature, single, position, content(position));
                bound.insert(element, bytes.within(format_args!("argument {position}"))?);
            }
            let bytes = match argument.kind {
                ArgumentKind::Array(descriptor, binding) => self.array(descriptor, binding, &bound)?,
                _ => bound.into_values().flatten().collect(),
            };
            let length = bytes.len().min(argument.size as usize);
            arguments[argument.offset as usize..][..length].copy_from_slice(&bytes[..length]);
        }
        Ok(arguments)
    }

    /// That of the launch's buffer or image at a position.
    pub fn region(&self, position: usize) -> Region {
        self.regions[position].expect("the argument has a buffer")
    }

    /// Puts descriptors in constant memory, with a null one in each gap and after the last. Gives the argument.
    fn array(&mut self, of: Descriptor, binding: Binding, elements: &BTreeMap<u32, Vec<u8>>) -> Result<Vec<u8>> {
        let count = elements.last_key_value().map_or(0, |(last, _)| last + 1);
        let length = ((count + 1) * of.bytes()) as usize;
        let mut bytes = vec![0; length];
        for (element, descriptor) in elements {
            bytes[(element * of.bytes()) as usize..][..descriptor.len()].copy_from_slice(descriptor);
        }
        let region = self.memory.allocate(format!("the descriptors of {}", describe(Some(binding))), bytes)?;
        self.memory.protect(region, 0..length);
        self.buffer_arrays.extend((of == Descriptor::Buffer).then_some(region));
        Ok([self.memory.address(region), count.into()].map(u64::to_le_bytes).concat())
    }

    /// Gives the buffer descriptors their last word, which depends on the target.
    pub fn complete_buffer_descriptors(&mut self, signature: &Signature, last_word: u32) {
        for argument in signature.arguments.iter().filter(|it| matches!(it.kind, ArgumentKind::Buffer(_))) {
            if let Some(last) = self.arguments[argument.offset as usize..][..argument.size as usize].last_chunk_mut() {
                *last = last_word.to_le_bytes();
            }
        }
        for &region in &self.buffer_arrays {
            for descriptor in self.memory.bytes_mut(region).as_chunks_mut::<16>().0 {
                descriptor[12..].copy_from_slice(&last_word.to_le_bytes());
            }
        }
    }

    /// The same in another memory.
    pub fn with_memory(&self, memory: Memory) -> Self {
        let Self { arguments, regions, sizes, buffer_arrays, .. } = self;
        let (arguments, regions, sizes) = (arguments.clone(), regions.clone(), sizes.clone());
        Self { memory, arguments, regions, sizes, buffer_arrays: buffer_arrays.clone(), ..*self }
    }

    pub fn require_queue(&mut self) -> Result<DeviceQueue> {
        let queue = self.queue.map_or_else(|| DeviceQueue::new(&mut self.memory), Ok)?;
        Ok(*self.queue.insert(queue))
    }

    /// `unused` bytes at the start of local memory do not count.
    pub fn require_local_memory(&self, unused: u32, most: u32) -> Result<()> {
        match self.local_bytes.saturating_sub(unused) {
            needed if needed <= most => Ok(()),
            needed => refuse!("a group needs {needed} bytes of local memory, and may have {most}"),
        }
    }

    /// What every buffer and image holds at the end, by its position among the launch's arguments.
    pub fn into_buffers(mut self) -> Vec<(usize, Vec<u8>)> {
        let mut buffers: Vec<(usize, Vec<u8>)> = Vec::new();
        for (position, region) in self.regions.iter().enumerate().filter_map(|(at, it)| Some((at, (*it)?))) {
            let earlier = buffers.iter().find(|(earlier, _)| self.regions[*earlier] == Some(region));
            let mut bytes = earlier.map_or_else(|| self.memory.take(region), |(_, bytes)| bytes.clone());
            bytes.truncate(self.sizes[position]);
            buffers.push((position, bytes));
        }
        buffers
    }

    /// Puts HSA's kernel dispatch packet in constant memory, and gives its address.
    pub fn packet(&mut self, arguments: u64, private_bytes: u32) -> Result<u64> {
        let grid = &self.grid;
        let mut bytes = vec![0; packet::BYTES as usize];
        let mut put = |at: u32, value: &[u8]| bytes[at as usize..][..value.len()].copy_from_slice(value);
        put(packet::DIMENSIONS, &(grid.dimensions as u16).to_le_bytes());
        for axis in 0..3 {
            put(packet::LOCAL_SIZE + 2 * axis as u32, &(grid.local_size[axis] as u16).to_le_bytes());
            put(packet::GRID_SIZE + 4 * axis as u32, &grid.size[axis].to_le_bytes());
        }
        put(packet::PRIVATE_BYTES, &private_bytes.to_le_bytes());
        put(packet::LOCAL_BYTES, &self.local_bytes.to_le_bytes());
        put(packet::ARGUMENTS, &arguments.to_le_bytes());
        self.memory.allocate_constant("the dispatch packet", bytes)
    }

    /// Fills in an argument's pointers: in memory for a buffer, and in what it gives back for a value.
    fn link(&mut self, arg: &Arg, position: usize) -> Result<Content> {
        let mut content = arg.content.clone();
        for pointer in &arg.pointers {
            let Some(&Some(target)) = self.regions.get(pointer.to) else {
                refuse!("a pointer leads to argument {}, which is no buffer", pointer.to)
            };
            let address = self.memory.address(target);
            let bytes = match (&mut content, self.regions[position]) {
                (Content::Value(bytes), _) => &mut bytes[..],
                (_, Some(region)) => self.memory.bytes_mut(region),
                _ => refuse!("only a `value` or a `buffer` can have `pointers`"),
            };
            let Some(place) = bytes.get_mut(pointer.at..).and_then(<[u8]>::first_chunk_mut) else {
                refuse!("a pointer at byte {} does not fit in it", pointer.at)
            };
            *place = u64::from_le_bytes(*place).wrapping_add(address).to_le_bytes();
        }
        Ok(content)
    }

    /// The bytes of an argument that is no array.
    fn bind(
        &mut self,
        signature: &Signature,
        argument: &Argument,
        position: usize,
        content: &Content,
    ) -> Result<Vec<u8>> {
        let address = self.regions[position].map_or(0, |region| self.memory.address(region));
        Ok(match (argument.kind, content) {
            (ArgumentKind::Pipe, Content::Buffer(Buffer { is_pipe: true, .. }))
            | (ArgumentKind::Queue, Content::Null) => address.to_le_bytes().to_vec(),
            (ArgumentKind::Pipe, _) => refuse!("the kernel takes a `pipe`"),
            (_, Content::Buffer(Buffer { is_pipe: true, .. })) => refuse!("the kernel takes no `pipe` there"),
            (ArgumentKind::Queue, Content::Queue) => self.require_queue()?.address.to_le_bytes().to_vec(),
            (ArgumentKind::Queue, _) => refuse!("the kernel takes a `queue`"),
            (ArgumentKind::Image(binding), Content::Image(buffer, image, _)) => {
                let texture = Texture::new(image, address, buffer.length)?;
                let words = if image.texel_buffer && binding.is_none() {
                    // ROCr gives the size in bytes, where a Vulkan driver counts texels.
                    let [low, high, _, last] = texture.buffer_words(self.layout)?;
                    [low, high, buffer.length as u32, last, 0, 0, 0, 0]
                } else {
                    texture.words(self.layout)?
                };
                match (binding, texture.format.hsa_type_and_order()) {
                    (Some(_), _) => bytes_of(&words),
                    (None, Some(format)) => {
                        self.pointer_to(position, &[&words[..], &format, &[texture.extents[0], 0]].concat())?
                    }
                    (None, None) => refuse!("OpenCL has no images of the format {}", image.format),
                }
            }
            (ArgumentKind::Texels(_), Content::Image(buffer, image, _)) => {
                bytes_of(&Texture::new(image, address, buffer.length)?.buffer_words(self.layout)?)
            }
            (ArgumentKind::Sampler(binding), &Content::Sampler(sampler) | &Content::Image(_, _, Some(sampler))) => {
                let Sampling(words) = sampler.into();
                if binding.is_some() { bytes_of(&words) } else { self.pointer_to(position, &words)? }
            }
            (ArgumentKind::Value, Content::Value(bytes)) => {
                // A Vulkan host may push more constants than a shader reads, or fewer than it declares.
                if signature.api == Api::OpenCl && bytes.len() != argument.size as usize {
                    refuse!("the value has {} bytes, and the kernel takes {}", bytes.len(), argument.size);
                }
                bytes.clone()
            }
            (ArgumentKind::Value, _) => refuse!("the kernel takes a `value` of {} bytes", argument.size),
            (ArgumentKind::Pointer(Space::Local), &Content::Local(bytes)) => {
                let start = self.local_bytes.checked_next_multiple_of(argument.align.max(1)).unwrap_or(u32::MAX);
                self.local_bytes = start.saturating_add(bytes);
                u64::from(start).to_le_bytes().to_vec()
            }
            (ArgumentKind::Pointer(Space::Local), _) => refuse!("the kernel takes local memory: give `local_bytes`"),
            (ArgumentKind::Pointer(_), Content::Buffer(_) | Content::Null) => address.to_le_bytes().to_vec(),
            (ArgumentKind::Buffer(_), Content::Buffer(_) | Content::Null) => {
                let size = content.buffer().map_or(0, |buffer| buffer.length as u64);
                let size = if signature.exact_sizes { size } else { size.next_multiple_of(4) };
                [address.to_le_bytes(), size.to_le_bytes()].concat()
            }
            (ArgumentKind::Image(_) | ArgumentKind::Texels(_), _) => refuse!("the kernel takes an `image`"),
            (ArgumentKind::Sampler(_), _) => refuse!("the kernel takes a `sampler`"),
            (ArgumentKind::Pointer(_) | ArgumentKind::Buffer(_), _) => refuse!("the kernel takes a `buffer`"),
            (ArgumentKind::Supplied(_), _) => refuse!("only a draw can supply it"),
            (ArgumentKind::Array(..), _) => unreachable!("an array is bound element by element"),
        })
    }

    /// Puts an argument's descriptor in constant memory.
    fn pointer_to(&mut self, position: usize, words: &[u32]) -> Result<Vec<u8>> {
        let address =
            self.memory.allocate_constant(format!("the descriptor of argument {position}"), bytes_of(words))?;
        Ok(address.to_le_bytes().to_vec())
    }
}

fn bytes_of(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

/// The position of the launch's argument that supplies each element. Only an array of descriptors has several.
type Positions = BTreeMap<u32, usize>;

/// For each of the kernel's arguments.
fn positions(signature: &Signature, args: &[Arg]) -> Result<Vec<Positions>> {
    if signature.api == Api::Vulkan {
        return signature.arguments.iter().map(|argument| vulkan_positions(argument, args)).collect();
    }
    if args.len() != signature.arguments.len() {
        refuse!("the kernel takes {} arguments, and the launch has {}", signature.arguments.len(), args.len());
    }
    Ok((0..args.len()).map(|position| [(0, position)].into()).collect())
}

fn describe(binding: Option<Binding>) -> String {
    binding.map_or("the push constants".into(), |at| format!("set {}, binding {}", at.set, at.binding))
}

fn vulkan_positions(argument: &Argument, args: &[Arg]) -> Result<Positions> {
    if let ArgumentKind::Supplied(_) = argument.kind {
        return Ok(Positions::new());
    }
    let binding = argument.kind.binding();
    let is_array = matches!(argument.kind, ArgumentKind::Array(..));
    let supplies = |arg: &Arg| match arg.content {
        Content::Value(_) => binding.is_none(),
        _ => binding.is_some() && arg.binding == binding && (is_array || arg.element == 0),
    };
    let mut found = Positions::new();
    for (second, arg) in args.iter().enumerate().filter(|(_, arg)| supplies(arg)) {
        if let Some(first) = found.insert(arg.element, second) {
            let element = if is_array { format!(", element {}", arg.element) } else { String::new() };
            refuse!("arguments {first} and {second} both give {}{element}", describe(binding));
        }
    }
    if found.is_empty() {
        refuse!("the shader uses {}, which no argument gives", describe(binding));
    }
    Ok(found)
}
