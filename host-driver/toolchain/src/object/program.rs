//! Programs: everything that one core is loaded with.

use cpp_demangle::DemangleOptions;

use super::{Contents, DATA_ADDRESSES, Object, Place, Role, Section, Symbol};

/// A longer name is cut short in diagnoses.
const LONGEST_NAME: usize = 200;

/// Machine code for one core from address 0, with its data and its symbols.
///
/// Its first section is all the code, and the others are data in the memories that a core reaches.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Program(pub(crate) Object);

impl Program {
    /// Joins the code of `placed`, whose sections have their addresses and no relocations left.
    pub(crate) fn new(placed: Object) -> Self {
        let mut sections = vec![Section::new(".text", Contents::Code, Vec::new())];
        let mut moved = Vec::new();
        for section in placed.sections {
            if section.is_code() {
                let (code, range) = (&mut sections[0].bytes, section.addresses());
                if !range.is_empty() {
                    code.resize(code.len().max(range.end as usize), 0);
                    code[range.start as usize..range.end as usize].copy_from_slice(&section.bytes);
                }
                moved.push((0, section.address));
            } else {
                moved.push((sections.len(), 0));
                sections.push(section);
            }
        }
        let symbols = placed.symbols.into_iter().filter_map(|symbol| match symbol.place {
            Place::Elsewhere => None,
            Place::Absolute(_) => Some(symbol),
            Place::In { section, offset } => {
                let (section, start) = moved[section];
                Some(Symbol { place: Place::In { section, offset: start + offset }, ..symbol })
            }
        });
        Self(Object { name: placed.name, symbols: symbols.collect(), sections })
    }

    /// The contents of program memory.
    pub fn bytes(&self) -> &[u8] {
        &self.0.sections[0].bytes
    }

    /// What it needs in data memory: runs of bytes, each with the address at which the core sees it.
    pub fn data(&self) -> impl Iterator<Item = (u32, &[u8])> {
        let sections = self.0.sections[1..].iter().filter(|section| !section.bytes.is_empty());
        sections.map(|section| (section.address, &section.bytes[..]))
    }

    /// The address of a label, a function or a variable. A global one comes before a local one.
    pub fn label(&self, name: &str) -> Option<u32> {
        let named = self.addresses().filter(|(symbol, _)| symbol.name.eq_ignore_ascii_case(name));
        named.max_by_key(|(symbol, _)| symbol.binding).map(|(_, address)| address)
    }

    /// Puts `code` at address 0, into the room that was left when this was linked to start later.
    pub fn behind(mut self, code: &[u8]) -> Self {
        let own = &mut self.0.sections[0].bytes;
        own.resize(own.len().max(code.len()), 0);
        own[..code.len()].copy_from_slice(code);
        self
    }

    /// The names by which a diagnosis should call its code. C++ names are made readable.
    pub fn symbols(&self) -> Vec<bennu_xclbin::Symbol> {
        let is_function = |symbol: &Symbol| symbol.role == Role::Function && symbol.size > 0;
        let functions = self.addresses().filter(|(symbol, _)| is_function(symbol));
        let mut is_in_function = vec![false; self.bytes().len()];
        for (symbol, address) in functions {
            let own = is_in_function.iter_mut().skip(address as usize).take(symbol.size as usize);
            own.for_each(|flag| *flag = true);
        }
        let worth_naming = self.addresses().filter(|&(symbol, address)| {
            let is_covered = is_in_function.get(address as usize).copied();
            !symbol.is_temporary() && is_covered.is_some_and(|it| !it || is_function(symbol))
        });
        let named = worth_naming
            .map(|(it, address)| bennu_xclbin::Symbol { name: readable(&it.name), address });
        let mut symbols = Vec::from_iter(named);
        symbols.sort_by_key(|symbol| symbol.address);
        symbols
    }

    /// The symbols that are addresses. Linkers leave those of buffers absolute.
    pub(crate) fn addresses(&self) -> impl Iterator<Item = (&Symbol, u32)> {
        self.0.symbols.iter().filter_map(|symbol| match symbol.place {
            Place::In { section, offset } => {
                Some((symbol, self.0.sections[section].address + offset))
            }
            Place::Absolute(address) if DATA_ADDRESSES.contains(&address) => {
                Some((symbol, address))
            }
            _ => None,
        })
    }
}

pub(crate) fn readable(name: &str) -> String {
    /// Stops the demangler, whose output can grow exponentially.
    struct Bounded(String);
    impl std::fmt::Write for Bounded {
        fn write_str(&mut self, text: &str) -> std::fmt::Result {
            self.0.push_str(text);
            if self.0.len() > LONGEST_NAME { Err(std::fmt::Error) } else { Ok(()) }
        }
    }
    let options = DemangleOptions::new().no_params().no_return_type();
    let mut text = Bounded(String::new());
    let symbol = name.starts_with("_Z").then(|| cpp_demangle::Symbol::new(name).ok()).flatten();
    match symbol.map(|symbol| symbol.structured_demangle(&mut text, &options)) {
        Some(Ok(())) => text.0,
        _ => name.chars().take(LONGEST_NAME).collect(),
    }
}
