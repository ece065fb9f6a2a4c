//! Reading ELF.

use object::elf::{self, FileHeader32, SectionHeader32, Sym32};
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader, SectionTable, Sym};
use object::{LittleEndian, SectionIndex};

use super::{AIE2, Elf, ElfError, GENERATION_MASK, LE, MACHINE, MAX_ELF_BYTES};
use crate::object::{
    Binding, Contents, DATA_ADDRESSES, Field, MAX_OBJECT_BYTES, Object, PROGRAM_MEMORY_BYTES,
    Place, Program, Relocation, Role, Section, Symbol,
};

type Header = FileHeader32<LittleEndian>;

/// Limits on tables whose entries may all point at the same bytes.
const MAX_SECTIONS: usize = 16_384;
const MAX_SYMBOLS: usize = 1 << 17;
const MAX_NAME_BYTES: usize = 16 << 20;

const CONSTRUCTORS: &str = "its file has static constructors, which nothing would run";
const UNKNOWN_RELOCATION: &str = "it has a relocation that AIE2 code does not use";
const NOT_LOADED: &str = "it refers to a section that is not loaded";

pub(super) fn parse(file: &[u8]) -> Result<Elf, ElfError> {
    let header = header(file)?;
    let table = header.sections(LE, file)?;
    at_most(MAX_SECTIONS, "sections", table.len())?;
    let mut reader = Reader { file, table, object: Object::default(), content: 0, names: 0 };
    match header.e_type(LE) {
        elf::ET_REL => reader.relocatable().map(|()| Elf::Object(reader.object)),
        _ => reader.executable(header).map(|()| Elf::Program(Program::new(reader.object))),
    }
}

fn header(file: &[u8]) -> Result<&Header, ElfError> {
    at_most(MAX_ELF_BYTES, "bytes", file.len())?;
    match file.strip_prefix(&elf::ELFMAG) {
        None => return Err(ElfError::NotElf),
        Some([elf::ELFCLASS64, ..] | [_, elf::ELFDATA2MSB, ..]) => {
            return Err(ElfError::OtherMachine("another processor"));
        }
        Some(_) => {}
    }
    let header = Header::parse(file)?;
    Err(ElfError::OtherMachine(
        match (header.e_machine(LE), header.e_flags(LE) & GENERATION_MASK) {
            (MACHINE, AIE2) => return Ok(header),
            (MACHINE, ..AIE2) => "the first generation of AIE",
            (MACHINE, _) => "a later generation of AIE, such as Strix's AIE2P",
            (elf::EM_M32, _) => "the firmware, as control code",
            _ => "another processor",
        },
    ))
}

fn at_most(limit: usize, what: &'static str, count: usize) -> Result<(), ElfError> {
    if count <= limit { Ok(()) } else { Err(ElfError::PastLimit { what, limit }) }
}

fn damaged(what: &str) -> ElfError {
    ElfError::Damaged(what.into())
}

struct Reader<'a> {
    file: &'a [u8],
    table: SectionTable<'a, Header>,
    object: Object,
    /// The bytes of code and data, and of names, so far.
    content: usize,
    names: usize,
}

impl Reader<'_> {
    fn executable(&mut self, header: &Header) -> Result<(), ElfError> {
        let segments = header.program_headers(LE, self.file)?.iter();
        for segment in segments.filter(|it| it.p_type(LE) == elf::PT_LOAD && it.p_memsz(LE) > 0) {
            let (address, bytes) = (segment.p_paddr(LE), segment.p_memsz(LE));
            let stored =
                segment.data(LE, self.file).map_err(|()| damaged("a segment is cut short"))?;
            let (name, kind, room) = match segment.p_flags(LE) {
                flags if flags & elf::PF_X != 0 => {
                    (".text", Contents::Code, 0..PROGRAM_MEMORY_BYTES as u32)
                }
                _ if stored.is_empty() => (".bss", Contents::Zeros, DATA_ADDRESSES),
                flags if flags & elf::PF_W != 0 => (".data", Contents::Data, DATA_ADDRESSES),
                _ => (".rodata", Contents::Constants, DATA_ADDRESSES),
            };
            if address < room.start || address.saturating_add(bytes) > room.end {
                return Err(ElfError::Misplaced { address, bytes });
            }
            let index = self.add(name, kind, stored, bytes, 1)?;
            self.object.sections[index].address = address;
        }
        if !self.object.sections.iter().any(Section::is_code) {
            return Err(damaged("it loads no code"));
        }

        // A symbol's section says little here: linker scripts put buffers in whichever came last.
        let mut starts: Vec<_> =
            self.object.sections.iter().map(|it| it.address).zip(0..).collect();
        starts.sort();
        self.symbols(|reader, entry, section| {
            let address = entry.st_value(LE);
            let before = starts.partition_point(|&(start, _)| start <= address).checked_sub(1);
            let holder = before.map(|at| starts[at]).filter(|&(_, index): &(u32, usize)| {
                section.is_some() && reader.object.sections[index].addresses().contains(&address)
            });
            Ok(match holder {
                _ if entry.is_undefined(LE) => Place::Elsewhere,
                Some((start, section)) => Place::In { section, offset: address - start },
                None => Place::Absolute(address),
            })
        })?;
        self.object.symbols.retain(|symbol| !symbol.name.is_empty());
        Ok(())
    }

    fn relocatable(&mut self) -> Result<(), ElfError> {
        let (table, file) = (self.table, self.file);
        // For each section of the file, its index among those that are loaded.
        let mut loaded = Vec::new();
        for header in table.iter() {
            let kind = contents(header);
            let Some(kind) = kind else {
                loaded.push(None);
                continue;
            };
            let name = self.name(table.section_name(LE, header)?)?;
            let (size, alignment) = (header.sh_size(LE), header.sh_addralign(LE));
            loaded.push(Some(self.add(&name, kind, header.data(LE, file)?, size, alignment)?));
        }
        self.symbols(|reader, entry, section| {
            let (offset, size) = (entry.st_value(LE), entry.st_size(LE));
            Ok(match section.and_then(|index| *loaded.get(index.0)?) {
                Some(index) if offset as usize > reader.object.sections[index].bytes.len() => {
                    return Err(damaged("a symbol lies outside its section"));
                }
                Some(section) => Place::In { section, offset },
                None if entry.is_common(LE) => {
                    let section = reader.add(".bss", Contents::Zeros, &[], size, offset)?;
                    Place::In { section, offset: 0 }
                }
                None if entry.is_absolute(LE) => Place::Absolute(offset),
                None => Place::Elsewhere,
            })
        })?;
        for header in table.iter() {
            let Some(&Some(index)) = loaded.get(header.sh_info(LE) as usize) else { continue };
            match header.rela(LE, file)? {
                Some((entries, _)) => self.relocations(index, entries)?,
                None if header.sh_type(LE) == elf::SHT_REL => {
                    self.object.sections[index].obstacle = Some(UNKNOWN_RELOCATION);
                }
                None => {}
            }
        }
        if table.iter().any(|it| it.sh_type(LE) == elf::SHT_INIT_ARRAY && it.sh_size(LE) > 0) {
            let variables = self.object.sections.iter_mut();
            variables
                .filter(|section| matches!(section.kind, Contents::Data | Contents::Zeros))
                .for_each(|section| section.obstacle = Some(CONSTRUCTORS));
        }
        Ok(())
    }

    fn relocations(
        &mut self,
        index: usize,
        entries: &[elf::Rela32<LittleEndian>],
    ) -> Result<(), ElfError> {
        let section = &mut self.object.sections[index];
        if section.relocations.len() + entries.len() > section.bytes.len() {
            return Err(damaged("a section has more relocations than bytes"));
        }
        for entry in entries {
            let Some(field) = Field::from_number(entry.r_type(LE)) else {
                section.obstacle = Some(UNKNOWN_RELOCATION);
                continue;
            };
            let (offset, symbol) = (entry.r_offset.get(LE) as usize, entry.r_sym(LE) as usize);
            let fits = offset.saturating_add(field.bytes()) <= section.bytes.len();
            let target = self.object.symbols.get(symbol).filter(|_| fits);
            let target = target.ok_or_else(|| damaged("a relocation points outside its tables"))?;
            if (target.place, target.binding) == (Place::Elsewhere, Binding::Local) {
                section.obstacle = Some(NOT_LOADED);
            }
            let addend = entry.r_addend.get(LE);
            section.relocations.push(Relocation { offset, field, symbol, addend });
        }
        section.relocations.sort_by_key(|relocation| relocation.offset);
        Ok(())
    }

    /// Reads the symbols, keeping their numbers. Those of files and sections have no names.
    fn symbols(
        &mut self,
        mut place: impl FnMut(
            &mut Self,
            &Sym32<LittleEndian>,
            Option<SectionIndex>,
        ) -> Result<Place, ElfError>,
    ) -> Result<(), ElfError> {
        let table = self.table.symbols(LE, self.file, elf::SHT_SYMTAB)?;
        at_most(MAX_SYMBOLS, "symbols", table.len())?;
        for (index, entry) in table.enumerate() {
            let place = place(self, entry, table.symbol_section(LE, entry, index)?)?;
            let name = match entry.st_type() {
                elf::STT_FILE | elf::STT_SECTION => String::new(),
                _ => self.name(table.symbol_name(LE, entry)?)?,
            };
            let binding = match entry.st_bind() {
                elf::STB_LOCAL => Binding::Local,
                elf::STB_GLOBAL if !entry.is_common(LE) => Binding::Global,
                _ => Binding::Weak,
            };
            let role = match entry.st_type() {
                elf::STT_FUNC => Role::Function,
                elf::STT_OBJECT | elf::STT_COMMON => Role::Data,
                _ => Role::Label,
            };
            self.object.symbols.push(Symbol {
                name,
                place,
                size: entry.st_size(LE),
                binding,
                role,
            });
        }
        Ok(())
    }

    /// Adds a section that starts with `stored` and has zeros up to `size`, and returns its index.
    fn add(
        &mut self,
        name: &str,
        kind: Contents,
        stored: &[u8],
        size: u32,
        alignment: u32,
    ) -> Result<usize, ElfError> {
        self.content = self.content.saturating_add(size as usize);
        if self.content > MAX_OBJECT_BYTES {
            return Err(ElfError::TOO_MUCH_CONTENT);
        } else if !alignment.max(1).is_power_of_two() || alignment > DATA_ADDRESSES.start {
            return Err(damaged("a section has an impossible alignment"));
        }
        at_most(MAX_SECTIONS, "sections", self.object.sections.len())?;
        let mut bytes = stored[..stored.len().min(size as usize)].to_vec();
        bytes.resize(size as usize, 0);
        let mut section = Section::new(name, kind, bytes);
        section.alignment = section.alignment.max(alignment);
        self.object.sections.push(section);
        Ok(self.object.sections.len() - 1)
    }

    fn name(&mut self, bytes: &[u8]) -> Result<String, ElfError> {
        self.names += bytes.len();
        at_most(MAX_NAME_BYTES, "bytes of names", self.names)?;
        Ok(String::from_utf8_lossy(bytes).into())
    }
}

/// What a section holds, if it is loaded.
fn contents(header: &SectionHeader32<LittleEndian>) -> Option<Contents> {
    let has = |flag| header.sh_flags(LE) & flag != 0;
    match header.sh_type(LE) {
        _ if !has(elf::SHF_ALLOC) => None,
        elf::SHT_NOBITS => Some(Contents::Zeros),
        elf::SHT_PROGBITS if has(elf::SHF_EXECINSTR) => Some(Contents::Code),
        elf::SHT_PROGBITS if has(elf::SHF_WRITE) => Some(Contents::Data),
        elf::SHT_PROGBITS => Some(Contents::Constants),
        _ => None,
    }
}
