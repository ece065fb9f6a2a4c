//! Writing ELF. The `object` crate's own writer has no AIE, so this fills in its records.

use object::elf::{self, FileHeader32, Ident, ProgramHeader32, Rela32, SectionHeader32, Sym32};
use object::pod::{bytes_of, bytes_of_slice};
use object::{I32, LittleEndian, U16, U32};

use super::{AIE2, LE, MACHINE};
use crate::object::{Binding, Contents, Object, Place, Role, Section, Symbol};

type Header = FileHeader32<LittleEndian>;
type Segment = ProgramHeader32<LittleEndian>;
type Entry = SectionHeader32<LittleEndian>;

/// A section's offset in the file equals its address modulo this.
const FILE_ALIGNMENT: usize = 16;

/// A file that grows section by section.
struct Draft {
    file: Vec<u8>,
    /// The names of sections and of symbols, in one table as LLVM has them.
    names: Vec<u8>,
    entries: Vec<Entry>,
}

pub(super) fn file(object: &Object, is_linked: bool) -> Vec<u8> {
    let is_segment = |section: &Section| is_linked && !section.bytes.is_empty();
    let segment_count = object.sections.iter().filter(|section| is_segment(section)).count();
    let file = vec![0; size_of::<Header>() + segment_count * size_of::<Segment>()];
    let mut draft = Draft { file, names: vec![0], entries: vec![entry(elf::SHT_NULL, 0, 0, 0)] };

    let mut segments = Vec::new();
    for section in &object.sections {
        let (kind, flags, permissions) = match section.kind {
            Contents::Code => (elf::SHT_PROGBITS, elf::SHF_EXECINSTR, elf::PF_X),
            Contents::Data => (elf::SHT_PROGBITS, elf::SHF_WRITE, elf::PF_W),
            Contents::Constants => (elf::SHT_PROGBITS, 0, 0),
            Contents::Zeros => (elf::SHT_NOBITS, elf::SHF_WRITE, elf::PF_W),
        };
        let own = Entry {
            sh_flags: word(flags | elf::SHF_ALLOC),
            sh_addr: word(section.address),
            sh_addralign: word(section.alignment),
            ..entry(kind, 0, 0, 0)
        };
        let own = draft.add(&section.name, own, &section.bytes);
        segments.extend(is_segment(section).then(|| Segment {
            p_type: word(elf::PT_LOAD),
            p_offset: own.sh_offset,
            p_vaddr: own.sh_addr,
            p_paddr: own.sh_addr,
            p_filesz: if kind == elf::SHT_NOBITS { word(0) } else { own.sh_size },
            p_memsz: own.sh_size,
            p_flags: word(permissions | elf::PF_R),
            p_align: word(FILE_ALIGNMENT as u32),
        }));
    }
    let names_index = draft.entries.len() + 1;
    draft.add_symbols(object, is_linked);
    segments.sort_by_key(|segment| segment.p_vaddr.get(LE));

    draft.file.resize(draft.file.len().next_multiple_of(FILE_ALIGNMENT), 0);
    let header = Header {
        e_ident: Ident {
            magic: elf::ELFMAG,
            class: elf::ELFCLASS32,
            data: elf::ELFDATA2LSB,
            version: elf::EV_CURRENT,
            os_abi: elf::ELFOSABI_NONE,
            abi_version: 0,
            padding: [0; _],
        },
        e_type: U16::new(LE, if is_linked { elf::ET_EXEC } else { elf::ET_REL }),
        e_machine: U16::new(LE, MACHINE),
        e_version: word(elf::EV_CURRENT.into()),
        e_entry: word(0),
        e_phoff: word(if segments.is_empty() { 0 } else { size_of::<Header>() as u32 }),
        e_shoff: word(draft.file.len() as u32),
        e_flags: word(AIE2),
        e_ehsize: half(size_of::<Header>()),
        e_phentsize: half(size_of::<Segment>()),
        e_phnum: half(segments.len()),
        e_shentsize: half(size_of::<Entry>()),
        e_shnum: half(draft.entries.len()),
        e_shstrndx: half(names_index),
    };
    let front = [bytes_of(&header), bytes_of_slice(&segments)].concat();
    draft.file[..front.len()].copy_from_slice(&front);
    [&draft.file, bytes_of_slice(&draft.entries)].concat()
}

impl Draft {
    fn name(&mut self, name: &str) -> U32<LittleEndian> {
        let offset = word(self.names.len() as u32);
        self.names.extend(name.bytes().chain([0]));
        offset
    }

    fn add(&mut self, name: &str, entry: Entry, bytes: &[u8]) -> Entry {
        let sh_name = self.name(name);
        self.add_named(Entry { sh_name, ..entry }, bytes)
    }

    fn add_named(&mut self, entry: Entry, bytes: &[u8]) -> Entry {
        let lead = entry.sh_addr.get(LE) as usize % FILE_ALIGNMENT;
        self.file.resize(self.file.len().next_multiple_of(FILE_ALIGNMENT) + lead, 0);
        let (sh_offset, sh_size) = (word(self.file.len() as u32), word(bytes.len() as u32));
        if entry.sh_type.get(LE) != elf::SHT_NOBITS {
            self.file.extend(bytes);
        }
        self.entries.push(Entry { sh_offset, sh_size, ..entry });
        self.entries[self.entries.len() - 1]
    }

    /// Adds the symbols, the names, and each section's relocations, in that order.
    fn add_symbols(&mut self, object: &Object, is_linked: bool) {
        let is_kept = |symbol: &Symbol| match symbol.place {
            Place::In { .. } => true,
            _ => !symbol.name.is_empty() && (!is_linked || symbol.place != Place::Elsewhere),
        };
        let mut order: Vec<_> = object.symbols.iter().zip(0..).filter(|it| is_kept(it.0)).collect();
        order.sort_by_key(|(symbol, _)| symbol.binding != Binding::Local);
        let mut numbers = vec![0; object.symbols.len()];
        let mut records = vec![Sym32::default()];
        for &(symbol, index) in &order {
            numbers[index] = records.len() as u32;
            records.push(Sym32 { st_name: self.name(&symbol.name), ..record(object, symbol) });
        }

        let table = self.entries.len();
        let first_global = 1 + order.iter().filter(|it| it.0.binding == Binding::Local).count();
        let own = entry(elf::SHT_SYMTAB, table + 1, first_global, size_of_val(&records[0]));
        self.add(".symtab", own, bytes_of_slice(&records));

        let relocated = object.sections.iter().zip(1..).filter(|it| !it.0.relocations.is_empty());
        let relocated: Vec<_> =
            relocated.map(|it| (self.name(&format!(".rela{}", it.0.name)), it)).collect();
        let own = Entry { sh_name: self.name(".strtab"), ..entry(elf::SHT_STRTAB, 0, 0, 0) };
        self.add_named(own, &self.names.clone());
        for (sh_name, (section, index)) in relocated {
            let records = section.relocations.iter().map(|it| Rela32 {
                r_offset: word(it.offset as u32),
                r_info: Rela32::r_info(LE, numbers[it.symbol], it.field.number() as u8),
                r_addend: I32::new(LE, it.addend),
            });
            let records: Vec<_> = records.collect();
            let own = entry(elf::SHT_RELA, table, index, size_of_val(&records[0]));
            let own = Entry { sh_name, sh_flags: word(elf::SHF_INFO_LINK), ..own };
            self.add_named(own, bytes_of_slice(&records));
        }
    }
}

fn record(object: &Object, symbol: &Symbol) -> Sym32<LittleEndian> {
    let (index, value) = match symbol.place {
        Place::Elsewhere => (elf::SHN_UNDEF, 0),
        Place::Absolute(value) => (elf::SHN_ABS, value),
        Place::In { section, offset } => {
            (section as u16 + 1, object.sections[section].address + offset)
        }
    };
    let mut record = Sym32 {
        st_value: word(value),
        st_size: word(symbol.size),
        st_shndx: U16::new(LE, index),
        ..Sym32::default()
    };
    let binding = match symbol.binding {
        Binding::Local => elf::STB_LOCAL,
        Binding::Weak => elf::STB_WEAK,
        Binding::Global => elf::STB_GLOBAL,
    };
    let kind = match symbol.role {
        Role::Label => elf::STT_NOTYPE,
        Role::Function => elf::STT_FUNC,
        Role::Data => elf::STT_OBJECT,
    };
    record.set_st_info(binding, kind);
    record
}

/// The header of a section that is not loaded.
fn entry(kind: u32, link: usize, info: usize, record_bytes: usize) -> Entry {
    Entry {
        sh_name: word(0),
        sh_type: word(kind),
        sh_flags: word(0),
        sh_addr: word(0),
        sh_offset: word(0),
        sh_size: word(0),
        sh_link: word(link as u32),
        sh_info: word(info as u32),
        sh_addralign: word(if record_bytes == 0 { 0 } else { 4 }),
        sh_entsize: word(record_bytes as u32),
    }
}

fn word(value: u32) -> U32<LittleEndian> {
    U32::new(LE, value)
}

fn half(value: usize) -> U16<LittleEndian> {
    U16::new(LE, value as u16)
}
