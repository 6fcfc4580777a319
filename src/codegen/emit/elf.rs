//! Linked code objects: version 5 for HSA, or the same sections for PAL.
//!
//! Every address is an offset in the file. The three segments start on pages of their own: what is only read, the
//! code, and what is written.

use object::Endianness;
use object::elf::{self, ProgramFlags, ProgramType, SectionFlags, SectionType};
use object::write::elf::{FileHeader, ProgramHeader, Rel, SectionHeader, SectionIndex, Sym, Writer};

use super::data::{Data, MOST_ALIGNMENT};
use super::{ENTRY_ALIGNMENT, Kernel, descriptor, lines, metadata};
use crate::ir::{Global, Module};
use crate::isa::{self, Fetch, Inst, Opcode, Target};
use crate::{Error, Result};

const PAGE: u64 = MOST_ALIGNMENT;

/// Each with its version.
const HSA_ABI: (u8, u8) = (64, 3);
const PAL_ABI: (u8, u8) = (65, 0);
const METADATA_NOTE: u32 = 32;
const RELATIVE_64: u32 = 13;
const ENTRY_BYTES: u64 = 24;

/// The word that fills the gaps after code.
pub fn code_end(target: &Target) -> u32 {
    let mut words = Vec::new();
    let opcode = if target.has(Opcode::S_CODE_END) { Opcode::S_CODE_END } else { Opcode::S_NOP };
    isa::encode(&Inst::new(opcode, [], []).into(), target, &mut words).expect("it has no operands");
    words[0]
}

pub fn code_object(kernels: &[Kernel], module: &Module, target: &Target) -> Result<Vec<u8>> {
    super::check(kernels, &module.globals, target)?;
    let data = Data::of(kernels, &module.globals)?;
    write(kernels, module, &data, target).map_err(Error::internal)
}

/// A part of the file.
#[derive(Clone, Copy)]
struct Extent {
    start: u64,
    size: u64,
    align: u64,
}

impl Extent {
    fn reserve(writer: &mut Writer, size: u64, align: u64) -> Self {
        let align = align.max(1);
        Self { start: writer.reserve(size, align), size, align }
    }

    fn through(self, last: Extent) -> Self {
        Self { start: self.start, size: last.start + last.size - self.start, align: PAGE }
    }

    fn segment(self, p_type: ProgramType, p_flags: ProgramFlags) -> ProgramHeader {
        let Self { start: at, size: p_filesz, align: p_align } = self;
        ProgramHeader { p_type, p_flags, p_offset: at, p_vaddr: at, p_paddr: at, p_filesz, p_memsz: p_filesz, p_align }
    }

    fn section(self, sh_name: u32, sh_type: SectionType, flags: SectionFlags) -> SectionHeader {
        SectionHeader {
            sh_name,
            sh_type,
            sh_flags: elf::SHF_ALLOC | flags,
            sh_addr: self.start,
            sh_offset: self.start,
            sh_size: self.size,
            sh_link: 0,
            sh_info: 0,
            sh_addralign: self.align,
            sh_entsize: 0,
        }
    }

    fn fill(self, writer: &mut Writer, bytes: &[u8]) {
        writer.pad_until(self.start);
        writer.write(bytes);
    }
}

fn note(kernels: &[Kernel], module: &Module, target: &Target) -> Vec<u8> {
    let mut packed = Vec::new();
    rmpv::encode::write_value(&mut packed, &metadata::metadata(kernels, module, target))
        .expect("a vector takes any bytes");
    let header = ["AMDGPU\0".len() as u32, packed.len() as u32, METADATA_NOTE].map(u32::to_le_bytes);
    let mut note = [header.as_flattened(), b"AMDGPU\0\0", &packed].concat();
    note.resize(note.len().next_multiple_of(4), 0);
    note
}

/// The words of all kernels, and the byte at which each starts.
fn text(kernels: &[Kernel], target: &Target) -> (Vec<u32>, Vec<u64>) {
    let mut words = Vec::new();
    let mut entries = Vec::new();
    let filler = code_end(target);
    for kernel in kernels {
        words.resize(words.len().next_multiple_of(ENTRY_ALIGNMENT / 4), filler);
        entries.push(4 * words.len() as u64);
        words.extend(&kernel.code.words);
    }
    let Fetch { line_bytes, bytes_ahead, .. } = target.fetch;
    words.resize(words.len().next_multiple_of(line_bytes / 4) + bytes_ahead / 4, filler);
    (words, entries)
}

fn write(
    kernels: &[Kernel],
    module: &Module,
    data: &Data,
    target: &Target,
) -> Result<Vec<u8>, Box<dyn std::error::Error>> {
    let globals = &module.globals;
    let note_bytes = note(kernels, module, target);
    let (mut words, entries) = text(kernels, target);
    let exported: Vec<Global> = globals.keys().filter(|&global| globals[global].exported).collect();
    let names = kernels.iter().flat_map(|it| [it.signature.name.clone()].into_iter().chain(it.descriptor_name()));
    let names: Vec<String> = names.chain(exported.iter().map(|&global| globals[global].name.into())).collect();
    let pointers = |&global: &Global| globals[global].pointers.iter().map(move |pointer| (global, pointer));
    let pointers: Vec<_> = data.sections[1].variables.iter().flat_map(pointers).collect();

    let mut file = Vec::new();
    let mut writer = Writer::new(Endianness::Little, true, &mut file);
    writer.reserve_null_section_index();
    let own_sections = [".note", ".rela.dyn", ".rodata", ".text", ".data"];
    let [(note_name, _), (rela_name, _), (rodata_name, rodata_index), (text_name, text_index), (data_name, data_index)] =
        own_sections.map(|name| (writer.add_section_name(name.as_bytes()), writer.reserve_section_index()));
    let dynsym_index = writer.reserve_dynsym_section_index();
    writer.reserve_hash_section_index();
    writer.reserve_dynstr_section_index();
    writer.reserve_dynamic_section_index();
    writer.reserve_symtab_section_index();
    writer.reserve_strtab_section_index();
    writer.reserve_shstrtab_section_index();
    let section_of = |global: Global| [rodata_index, data_index][data.places[global].0];

    writer.reserve_null_dynamic_symbol_index();
    writer.reserve_null_symbol_index();
    let mut strings = Vec::new();
    let homes =
        kernels.iter().flat_map(|it| [text_index].into_iter().chain(it.descriptor_name().map(|_| rodata_index)));
    for (name, section) in names.iter().zip(homes.chain(exported.iter().copied().map(section_of))) {
        writer.reserve_dynamic_symbol_index();
        writer.reserve_symbol_index(Some(section));
        strings.push((writer.add_dynamic_string(name.as_bytes()), writer.add_string(name.as_bytes())));
    }
    writer.require_dynstr();
    writer.require_strtab();

    let symbol_count = names.len() as u32 + 1;
    writer.reserve_file_header();
    writer.reserve_program_headers(5);
    let note = Extent::reserve(&mut writer, note_bytes.len() as u64, 4);
    let dynsym = writer.reserve_dynsym();
    let hash = writer.reserve_hash(symbol_count, symbol_count);
    let dynstr = writer.reserve_dynstr()?;
    let rela = Extent::reserve(&mut writer, ENTRY_BYTES * pointers.len() as u64, 8);
    let descriptor_bytes = descriptor::BYTES as u64;
    let described = kernels.iter().filter_map(Kernel::descriptor_name).count();
    let descriptors = Extent::reserve(&mut writer, descriptor_bytes * described as u64, descriptor_bytes);
    let constants = Extent::reserve(&mut writer, data.sections[0].size, data.sections[0].align);
    let text = Extent::reserve(&mut writer, 4 * words.len() as u64, PAGE);
    let variables = Extent::reserve(&mut writer, data.sections[1].size, PAGE);
    let tags = [
        (elf::DT_SYMTAB, dynsym),
        (elf::DT_SYMENT, ENTRY_BYTES),
        (elf::DT_STRTAB, dynstr),
        (elf::DT_STRSZ, writer.dynstr_len().into()),
        (elf::DT_HASH, hash),
        (elf::DT_RELA, rela.start),
        (elf::DT_RELASZ, rela.size),
        (elf::DT_RELAENT, ENTRY_BYTES),
        (elf::DT_NULL, 0),
    ];
    let dynamic = Extent { start: writer.reserve_dynamic(tags.len()), size: 16 * tags.len() as u64, align: 8 };
    let entries: Vec<u64> = entries.into_iter().map(|offset| text.start + offset).collect();
    let mut debugging = Vec::new();
    for (name, bytes) in lines::sections(kernels, &entries, module, target)? {
        writer.reserve_section_index();
        let name = writer.add_section_name(name.as_bytes());
        debugging.push((name, Extent::reserve(&mut writer, bytes.len() as u64, 1), bytes));
    }
    writer.reserve_symtab();
    writer.reserve_strtab()?;
    writer.reserve_shstrtab()?;
    writer.reserve_section_headers();

    let address = |global: Global| [constants, variables][data.places[global].0].start + data.places[global].1;
    let mut symbols = Vec::new();
    let mut descriptor_table = Vec::new();
    for (kernel, entry) in kernels.iter().zip(entries) {
        let offset = entry - text.start;
        let place = descriptors.start + descriptor_table.len() as u64;
        for reference in &kernel.code.references {
            let distance = address(reference.global).wrapping_sub(entry + 4 * u64::from(reference.base));
            let half = if reference.high { distance >> 32 } else { distance };
            words[offset as usize / 4 + reference.literal as usize] = half as u32;
        }
        symbols.push(symbol(text_index, elf::STT_FUNC, entry, 4 * kernel.code.words.len() as u64));
        if kernel.descriptor_name().is_some() {
            descriptor_table.extend(descriptor::bytes(kernel, (entry - place) as i64, target));
            symbols.push(symbol(rodata_index, elf::STT_OBJECT, place, descriptor_bytes));
        }
    }
    for &global in &exported {
        symbols.push(symbol(section_of(global), elf::STT_OBJECT, address(global), globals[global].size.into()));
    }

    let (abi, abi_version) = if module.linked.is_some() { PAL_ABI } else { HSA_ABI };
    writer.write_file_header(&FileHeader {
        os_abi: elf::OsAbi(abi),
        abi_version,
        e_type: elf::ET_DYN,
        e_machine: elf::EM_AMDGPU,
        e_entry: 0,
        e_flags: elf::FileFlags(target.elf_flags),
    })?;
    writer.write_align_program_headers();
    for segment in [
        Extent { start: 0, ..note }.through(constants).segment(elf::PT_LOAD, elf::PF_R),
        text.segment(elf::PT_LOAD, elf::PF_R | elf::PF_X),
        variables.through(dynamic).segment(elf::PT_LOAD, elf::PF_R | elf::PF_W),
        dynamic.segment(elf::PT_DYNAMIC, elf::PF_R | elf::PF_W),
        note.segment(elf::PT_NOTE, elf::PF_R),
    ] {
        writer.write_program_header(&segment);
    }
    note.fill(&mut writer, &note_bytes);
    writer.write_null_dynamic_symbol();
    for (symbol, &(name, _)) in symbols.iter().zip(&strings) {
        writer.write_dynamic_symbol(&Sym { st_name: writer.dynamic_string_offset(Some(name)), ..*symbol });
    }
    writer.write_hash(symbol_count, symbol_count, |index| {
        Some(elf::hash(names[index.checked_sub(1)? as usize].as_bytes()))
    });
    writer.write_dynstr();
    writer.pad_until(rela.start);
    for (global, pointer) in pointers {
        let r_offset = address(global) + u64::from(pointer.at);
        let r_addend = pointer.addend.wrapping_add_unsigned(address(pointer.to));
        writer.write_relocation(true, &Rel { r_offset, r_sym: 0, r_type: elf::RelocationType(RELATIVE_64), r_addend });
    }
    descriptors.fill(&mut writer, &descriptor_table);
    constants.fill(&mut writer, &data.bytes(0, globals));
    text.fill(&mut writer, &words.into_iter().flat_map(u32::to_le_bytes).collect::<Vec<u8>>());
    variables.fill(&mut writer, &data.bytes(1, globals));
    writer.write_align_dynamic();
    for (tag, value) in tags {
        writer.write_dynamic(tag, value)?;
    }
    debugging.iter().for_each(|(_, extent, bytes)| extent.fill(&mut writer, bytes));
    writer.write_null_symbol();
    for (symbol, &(_, name)) in symbols.iter().zip(&strings) {
        writer.write_symbol(&Sym { st_name: writer.string_offset(Some(name)), ..*symbol });
    }
    writer.write_strtab();
    writer.write_shstrtab();

    let name = |id| writer.section_name_offset(Some(id));
    let plain = SectionFlags::default();
    let unloaded = |header| SectionHeader { sh_flags: plain, sh_addr: 0, ..header };
    let debugging: Vec<_> =
        debugging.iter().map(|&(id, extent, _)| unloaded(extent.section(name(id), elf::SHT_PROGBITS, plain))).collect();
    let rodata = Extent { align: descriptor_bytes, ..descriptors.through(constants) };
    let relocations = rela.section(name(rela_name), elf::SHT_RELA, plain);
    let sections = [
        note.section(name(note_name), elf::SHT_NOTE, plain),
        SectionHeader { sh_link: dynsym_index.0, sh_entsize: ENTRY_BYTES, ..relocations },
        rodata.section(name(rodata_name), elf::SHT_PROGBITS, plain),
        text.section(name(text_name), elf::SHT_PROGBITS, elf::SHF_EXECINSTR),
        variables.section(name(data_name), elf::SHT_PROGBITS, elf::SHF_WRITE),
    ];
    writer.write_null_section_header();
    for section in &sections {
        writer.write_section_header(section);
    }
    writer.write_dynsym_section_header(dynsym, 1);
    writer.write_hash_section_header(hash);
    writer.write_dynstr_section_header(dynstr);
    writer.write_dynamic_section_header(dynamic.start);
    writer.write_symtab_section_header(1);
    writer.write_strtab_section_header();
    writer.write_shstrtab_section_header();
    for section in &debugging {
        writer.write_section_header(section);
    }
    Ok(file)
}

/// Without its name, which differs between the two symbol tables.
fn symbol(section: SectionIndex, kind: elf::SymbolType, st_value: u64, st_size: u64) -> Sym {
    Sym {
        section: Some(section.0),
        st_name: 0,
        st_info: elf::SymbolInfo::new(elf::STB_GLOBAL, kind),
        st_other: elf::SymbolOther::default().with_visibility(elf::STV_PROTECTED),
        st_shndx: elf::SHN_UNDEF,
        st_value,
        st_size,
    }
}
