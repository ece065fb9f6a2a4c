//! AMD's register reference and event numbers, read afresh: the suite shares no table with the model.

use std::collections::HashMap;
use std::sync::LazyLock;

/// A part of a tile that AM025 lists registers under.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Module {
    Core,
    Memory,
    MemoryTile,
    Shim,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    ReadWrite,
    ReadOnly,
    WriteOnly,
    WriteToClear,
}

#[derive(Debug)]
pub struct Field {
    pub name: &'static str,
    pub lowest: u32,
    pub bits: u32,
    pub access: Access,
    pub reset: u32,
}

impl Field {
    /// The largest value that one word of the field holds.
    pub fn max(&self) -> u32 {
        u32::MAX >> (32 - self.bits.min(32))
    }

    pub fn mask(&self) -> u32 {
        self.max() << self.lowest
    }
}

#[derive(Debug)]
pub struct Register {
    /// Its position in [`registers`].
    pub index: usize,
    pub module: Module,
    pub name: &'static str,
    pub offset: u32,
    /// 1, or 4 for a 128-bit register.
    pub words: u32,
    pub fields: Vec<Field>,
}

impl Register {
    pub fn find_field(&self, name: &str) -> Option<&Field> {
        self.fields.iter().find(|field| field.name.eq_ignore_ascii_case(name))
    }

    pub fn field(&self, name: &str) -> &Field {
        self.find_field(name).unwrap_or_else(|| panic!("AM025 has no {}.{name}", self.name))
    }

    pub fn reset(&self) -> u32 {
        self.fields.iter().map(|field| field.reset << field.lowest).sum()
    }

    /// The bits of the fields that `select` chooses.
    pub fn mask(&self, select: impl Fn(&Field) -> bool) -> u32 {
        self.fields.iter().filter(|field| select(field)).map(Field::mask).sum()
    }
}

pub struct Event {
    pub module: Module,
    pub name: &'static str,
    pub number: u32,
}

static REGISTERS: LazyLock<Vec<Register>> = LazyLock::new(|| {
    let mut registers: Vec<Register> = Vec::new();
    for [module, name, offset, width, field, lowest, bits, access, reset] in
        rows(include_str!("../../data/am025.tsv"))
    {
        let (module, offset) = (parse_module(module), parse_number(offset));
        if registers.last().is_none_or(|last| (last.module, last.offset) != (module, offset)) {
            let (index, words) = (registers.len(), parse_number(width).div_ceil(32));
            registers.push(Register { index, module, name, offset, words, fields: Vec::new() });
        }
        let access = match access {
            "rw" => Access::ReadWrite,
            "ro" => Access::ReadOnly,
            "wo" => Access::WriteOnly,
            "wtc" => Access::WriteToClear,
            other => panic!("am025.tsv has the access type {other}"),
        };
        let [lowest, bits, reset] = [lowest, bits, reset].map(parse_number);
        let last = registers.len() - 1;
        registers[last].fields.push(Field { name: field, lowest, bits, access, reset });
    }
    registers
});

static BY_NAME: LazyLock<HashMap<(Module, String), &Register>> =
    LazyLock::new(|| registers().iter().map(|it| ((it.module, key(it.name)), it)).collect());

static EVENTS: LazyLock<Vec<Event>> = LazyLock::new(|| {
    let event = |[module, name, number]: [&'static str; 3]| Event {
        module: parse_module(module),
        name,
        number: parse_number(number),
    };
    rows(include_str!("../../data/events.tsv")).map(event).collect()
});

fn rows<const N: usize>(table: &'static str) -> impl Iterator<Item = [&'static str; N]> {
    let cells = |line: &'static str| line.split('\t').collect::<Vec<_>>().try_into();
    table.lines().skip(1).map(move |line| cells(line).expect("every row has every column"))
}

fn parse_module(name: &str) -> Module {
    match name {
        "core" => Module::Core,
        "memory" => Module::Memory,
        "memory_tile" => Module::MemoryTile,
        "shim" => Module::Shim,
        other => panic!("the tables name the module {other}"),
    }
}

fn parse_number(text: &str) -> u32 {
    let number = text.strip_prefix("0x").map_or(text.parse(), |hex| u32::from_str_radix(hex, 16));
    number.expect("the tables hold numbers")
}

/// Names match whatever their case and underscores: AM025 has both `South0` and `South_0`.
fn key(name: &str) -> String {
    name.to_ascii_lowercase().replace('_', "")
}

/// Every register of AM025.
pub fn registers() -> &'static [Register] {
    &REGISTERS
}

/// The registers of `module` whose names begin with `prefix`, by ascending offset.
pub fn family(module: Module, prefix: &str) -> Vec<&'static Register> {
    let mut found: Vec<_> = registers()
        .iter()
        .filter(|it| it.module == module && it.name.starts_with(prefix))
        .collect();
    found.sort_by_key(|register| register.offset);
    found
}

pub fn find(module: Module, name: &str) -> Option<&'static Register> {
    BY_NAME.get(&(module, key(name))).copied()
}

/// The events of `module`, by ascending number.
pub fn events(module: Module) -> impl Iterator<Item = &'static Event> {
    EVENTS.iter().filter(move |event| event.module == module)
}
