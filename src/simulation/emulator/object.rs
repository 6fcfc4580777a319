//! Loads a code object as ROCm's loader does.

use std::ops::Range;

use object::elf::{EM_AMDGPU, ET_DYN, PF_W, PF_X, PT_LOAD};
use object::read::elf::{ElfFile64, FileHeader, ProgramHeader};
use object::{LittleEndian as LE, Object, ObjectSymbol, RelocationFlags, RelocationTarget, SymbolKind};

use super::lines::Lines;
use super::metadata::{self, Metadata};
use super::pal;
use crate::base::error::{Within, refuse};
use crate::base::symbols;
use crate::ir::device_queue::handle;
use crate::ir::{Linked, State};
use crate::isa::{self, Issue, Target};
use crate::simulation::launch::{Memory, Region, handle_bytes};
use crate::{Error, Result};

/// The most memory that a code object's segments may take.
const MOST_IMAGE_BYTES: u64 = 256 << 20;
const PAGE_BYTES: usize = 4096;
const DESCRIPTOR_BYTES: usize = 64;
const ENTRY_ALIGNMENT: u64 = 256;
const WAVE32_PROPERTY: u32 = 1 << 10;

const METADATA_NOTE: u32 = 32;
const RELOCATION_ABS64: u32 = 3;
const RELOCATION_RELATIVE64: u32 = 13;

type Elf<'a> = ElfFile64<'a, LE>;

/// A linked code object, HSA's or PAL's, ready to run.
pub struct CodeObject {
    target: Target,
    pub(super) kernels: Vec<Kernel>,
    image: Vec<u8>,
    read_only: Vec<Range<usize>>,
    /// Where a pointer lies in the image, and where in the image it points.
    pointers: Vec<(usize, u64)>,
    functions: Vec<(Range<u64>, String)>,
    code: Range<usize>,
    lines: Lines,
    /// What the kernels give to `printf`.
    pub(super) formats: Vec<String>,
    /// If its kernels are the stages of a pipeline.
    pub(super) linked: Option<Linked>,
}

pub(super) struct Kernel {
    pub metadata: Metadata,
    pub descriptor: Descriptor,
    /// With the kernel's own wave size.
    pub target: Target,
    /// In the image.
    pub entry: u64,
    pub descriptor_at: u64,
    /// Where the variable lies through which other kernels enqueue it.
    handle: Option<usize>,
}

/// The fields of a kernel descriptor, by their names in LLVM's guide to the AMDGPU target.
pub(super) struct Descriptor {
    pub group_segment_bytes: u32,
    pub private_segment_bytes: u32,
    pub kernarg_bytes: u32,
    pub rsrc1: u32,
    pub rsrc2: u32,
    pub rsrc3: u32,
    pub properties: u32,
}

/// A kernel's instructions and what it takes of the processor. Functions that it calls are not included.
pub struct Listing {
    pub name: String,
    pub issues: Vec<Issue>,
    /// Where each lies in the code object.
    pub addresses: Vec<u64>,
    pub code_bytes: u32,
    pub vgprs: u32,
    pub sgprs: u32,
    pub lds_bytes: u32,
    pub scratch_bytes: u32,
    pub work_items: u32,
}

fn require_aligned(entry: u64) -> Result<()> {
    if !entry.is_multiple_of(ENTRY_ALIGNMENT) {
        refuse!("its first instruction is not aligned to {ENTRY_ALIGNMENT} bytes");
    }
    Ok(())
}

fn malformed(error: object::Error) -> Error {
    Error::new(format!("not a valid code object: {error}"))
}

impl CodeObject {
    /// Whether a file is meant as a code object.
    pub fn recognises(bytes: &[u8]) -> bool {
        bytes.starts_with(b"\x7fELF")
    }

    pub fn load(bytes: &[u8]) -> Result<Self> {
        let elf = Elf::parse(bytes).map_err(malformed)?;
        let header = elf.elf_header();
        if header.e_machine(LE) != EM_AMDGPU {
            refuse!("this ELF file is not for an AMD GPU");
        }
        if header.e_type(LE) != ET_DYN {
            refuse!("the code object is not linked; link it with `ld.lld -shared`");
        }
        let functions = elf.symbols().filter(|symbol| symbol.kind() == SymbolKind::Text).filter_map(|symbol| {
            Some((symbol.address()..symbol.address().saturating_add(symbol.size()), symbol.name().ok()?.to_string()))
        });
        let target = Target::of_elf_flags(header.e_flags(LE).0)?;
        let (kernels, formats, linked) = metadata::parse(metadata_note(&elf)?)?;
        let mut object = Self {
            target,
            kernels: Vec::new(),
            image: Vec::new(),
            read_only: Vec::new(),
            pointers: Vec::new(),
            functions: functions.collect(),
            code: 0..0,
            lines: Lines::of(&elf),
            formats,
            linked,
        };
        object.map_segments(&elf)?;
        object.read_relocations(&elf)?;
        for metadata in kernels {
            let name = metadata.signature.name.clone();
            let kernel = object.read_kernel(&elf, metadata);
            object.kernels.push(kernel.within(format_args!("kernel {name}"))?);
        }
        Ok(object)
    }

    fn map_segments(&mut self, elf: &Elf) -> Result<()> {
        for segment in elf.elf_program_headers().iter().filter(|segment| segment.p_type(LE) == PT_LOAD) {
            let start = segment.p_vaddr(LE);
            let size = segment.p_memsz(LE);
            let flags = segment.p_flags(LE).0;
            if start.saturating_add(size) > MOST_IMAGE_BYTES {
                refuse!("a code object may take at most {} MiB of memory", MOST_IMAGE_BYTES >> 20);
            }
            let Some(data) = segment.data(LE, elf.data()).ok().filter(|data| data.len() as u64 <= size) else {
                refuse!("not a valid code object: a segment is cut short");
            };
            let range = start as usize..(start + size) as usize;
            self.image.resize(self.image.len().max(range.end), 0);
            self.image[range.start..][..data.len()].copy_from_slice(data);
            if flags & PF_X.0 != 0 {
                if !self.code.is_empty() {
                    refuse!("a code object with two segments of code is not supported");
                }
                self.code = range.start..range.start + data.len();
            }
            if flags & PF_W.0 == 0 {
                self.read_only.push(range);
            }
        }
        Ok(())
    }

    fn read_relocations(&mut self, elf: &Elf) -> Result<()> {
        for (at, relocation) in elf.dynamic_relocations().into_iter().flatten() {
            let RelocationFlags::Elf { r_type } = relocation.flags() else { continue };
            let base = match (r_type.0, relocation.target()) {
                (RELOCATION_RELATIVE64, _) => 0,
                (RELOCATION_ABS64, RelocationTarget::Symbol(index)) => {
                    let symbol = elf.dynamic_symbols().find(|symbol| symbol.index() == index);
                    let Some(defined) = symbol.filter(|symbol| !symbol.is_undefined()) else {
                        let name = symbol.and_then(|symbol| symbol.name().ok()).unwrap_or("a symbol");
                        refuse!("the code object needs {name}, and does not define it")
                    };
                    defined.address()
                }
                (other, _) => refuse!("relocations of type {other} are not supported"),
            };
            if at.saturating_add(8) > self.image.len() as u64 {
                refuse!("not a valid code object: a relocation lies outside its segments");
            }
            self.pointers.push((at as usize, base.wrapping_add_signed(relocation.addend())));
        }
        Ok(())
    }

    fn read_stage(&self, metadata: Metadata, stage: &pal::Stage) -> Result<Kernel> {
        let Some(entry) = self.functions.iter().find(|it| it.1 == metadata.symbol).map(|it| it.0.start) else {
            refuse!("its symbol is missing")
        };
        require_aligned(entry)?;
        let target = Target::named(&self.target.id(), Some(stage.wave_size))?;
        Ok(Kernel {
            descriptor: stage.descriptor(&metadata, &target),
            metadata,
            target,
            entry,
            descriptor_at: 0,
            handle: None,
        })
    }

    fn read_kernel(&self, elf: &Elf, metadata: Metadata) -> Result<Kernel> {
        if let Some(stage) = metadata.stage.clone() {
            return self.read_stage(metadata, &stage);
        }
        let symbol = elf.dynamic_symbols().find(|symbol| symbol.name() == Ok(&metadata.symbol));
        let Some(at) = symbol.map(|symbol| symbol.address()) else {
            refuse!("the dynamic symbol {} is missing", metadata.symbol);
        };
        let bytes = self.image.get(at as usize..).and_then(|rest| rest.first_chunk::<DESCRIPTOR_BYTES>());
        let Some(bytes) = bytes.filter(|_| at.is_multiple_of(DESCRIPTOR_BYTES as u64)) else {
            refuse!("its descriptor is misaligned, or lies outside the segments");
        };
        let word = |at: usize| u32::from_le_bytes(bytes.as_chunks().0[at / 4]);
        let entry = at.wrapping_add(u64::from(word(16)) | u64::from(word(20)) << 32);
        require_aligned(entry)?;
        let descriptor = Descriptor {
            group_segment_bytes: word(0),
            private_segment_bytes: word(4),
            kernarg_bytes: word(8),
            rsrc1: word(48),
            rsrc2: word(52),
            rsrc3: word(44),
            properties: word(56),
        };
        let wave_size = if descriptor.properties & WAVE32_PROPERTY == 0 { 64 } else { 32 };
        let target = Target::named(&self.target.id(), Some(wave_size))?;
        let place = |name: &String| {
            let symbol = elf.dynamic_symbols().find(|symbol| symbol.name() == Ok(name) && !symbol.is_undefined());
            let fits = |at: &u64| at.saturating_add(handle::BYTES.into()) <= self.image.len() as u64;
            let at = symbol.map(|symbol| symbol.address()).filter(fits);
            at.map(|at| at as usize).ok_or_else(|| Error::new(format!("the dynamic symbol {name} is missing")))
        };
        let handle = metadata.handle.as_ref().map(place).transpose()?;
        Ok(Kernel { metadata, descriptor, target, entry, descriptor_at: at, handle })
    }

    /// With the wave size of its first kernel.
    pub fn target(&self) -> &Target {
        self.kernels.first().map_or(&self.target, |kernel| &kernel.target)
    }

    /// That of its pipeline, if it has one.
    pub fn state(&self) -> Option<&State> {
        self.linked.as_ref().map(|linked| &linked.state)
    }

    pub fn listings(&self) -> Result<Vec<Listing>> {
        let list = |Kernel { metadata, descriptor, target, entry, .. }: &Kernel| {
            let signature = &metadata.signature;
            let in_kernel = |error: Error| error.within(format_args!("kernel {}", signature.name.escape_debug()));
            let function = self.functions.iter().find(|(range, _)| range.start == *entry && !range.is_empty());
            let function =
                function.filter(|(range, _)| range.end <= self.code.end as u64 && self.code_index(*entry).is_some());
            let (range, _) = function.ok_or_else(|| in_kernel(Error::new("no symbol gives the size of its code")))?;
            let (mut issues, mut addresses) = (Vec::new(), Vec::new());
            let mut at = range.start;
            while at < range.end {
                let (issue, bytes) = self.decode(at, target).map_err(in_kernel)?;
                issues.push(issue);
                addresses.push(at);
                at += bytes as u64;
            }
            Ok(Listing {
                name: signature.name.clone(),
                issues,
                addresses,
                code_bytes: (range.end - range.start) as u32,
                vgprs: metadata.vgprs,
                sgprs: metadata.sgprs,
                lds_bytes: descriptor.group_segment_bytes,
                scratch_bytes: descriptor.private_segment_bytes,
                work_items: signature.max_local_size,
            })
        };
        self.kernels.iter().map(list).collect()
    }

    pub(super) fn kernel(&self, name: &str) -> Result<&Kernel> {
        if self.linked.is_some() {
            refuse!("the code object has stages that draw, and the launch is no `draw`");
        }
        let names = self.kernels.iter().map(|kernel| kernel.metadata.signature.name.as_str());
        Ok(&self.kernels[symbols::find(name, names, "kernel")?])
    }

    /// Puts a fresh copy of the code and the program's variables in memory.
    pub(super) fn place(&self, memory: &mut Memory) -> Result<Region> {
        let region = memory.allocate_aligned("the program's code and variables", self.image.clone(), PAGE_BYTES)?;
        let base = memory.address(region);
        for &(at, to) in &self.pointers {
            memory.bytes_mut(region)[at..at + 8].copy_from_slice(&base.wrapping_add(to).to_le_bytes());
        }
        for (Kernel { descriptor, descriptor_at, .. }, at) in
            self.kernels.iter().filter_map(|it| Some((it, it.handle?)))
        {
            let bytes =
                handle_bytes(base + descriptor_at, descriptor.private_segment_bytes, descriptor.group_segment_bytes);
            memory.bytes_mut(region)[at..][..bytes.len()].copy_from_slice(&bytes);
        }
        for range in &self.read_only {
            memory.protect(region, range.clone());
        }
        Ok(region)
    }

    /// Which dword of the code a place in the image is.
    pub(super) fn code_index(&self, at: u64) -> Option<usize> {
        (at.is_multiple_of(4) && self.code.contains(&(at as usize))).then(|| (at as usize - self.code.start) / 4)
    }

    /// The instruction at a place in the code, and its bytes.
    pub(super) fn decode(&self, at: u64, target: &Target) -> Result<(Issue, usize)> {
        isa::decode(&self.image[at as usize..self.code.end], target)
    }

    /// A place in the image, as an offset into the kernel or into a function that it called.
    pub(super) fn offset(&self, at: u64, kernel: &Kernel) -> String {
        match self.functions.iter().find(|(range, _)| range.contains(&at)) {
            Some((range, name)) if range.start != kernel.entry => format!("{name}+{:#x}", at - range.start),
            _ => format!("{:#x}", at.wrapping_sub(kernel.entry)),
        }
    }

    pub(super) fn line(&self, at: u64) -> Option<String> {
        self.lines.at(at)
    }

    /// Its offset, and its line if that is known.
    pub(super) fn describe(&self, at: u64, kernel: &Kernel) -> String {
        let place = self.offset(at, kernel);
        self.line(at).map_or(place.clone(), |line| format!("{place} ({line})"))
    }
}

fn metadata_note<'a>(elf: &Elf<'a>) -> Result<&'a [u8]> {
    for segment in elf.elf_program_headers() {
        for note in segment.notes(LE, elf.data()).map_err(malformed)?.into_iter().flatten() {
            let note = note.map_err(malformed)?;
            if note.name() == b"AMDGPU" && note.n_type(LE).0 == METADATA_NOTE {
                return Ok(note.desc());
            }
        }
    }
    refuse!("the code object has no HSA metadata, and none of PAL's")
}
