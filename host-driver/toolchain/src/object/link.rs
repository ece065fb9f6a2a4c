//! The linker: it takes what some functions need from objects, and gives it addresses.

use std::collections::{BTreeSet, HashMap};

use super::{
    Binding, DATA_ADDRESSES, Object, PROGRAM_MEMORY_BYTES, Place, Program, Section, Symbol,
};
use crate::assembler::FETCH_LINE_BYTES;

/// What a vector needs, and so what a block of data memory is expected to be aligned to.
const BLOCK_ALIGNMENT: u32 = 32;

/// Why objects cannot be linked.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum LinkError {
    /// A function that was asked for is in none of the objects.
    #[error("no object has a global symbol {name:?}; they have {known:?}")]
    NoFunction {
        /// The name asked for.
        name: String,
        /// The first few that there are.
        known: Vec<String>,
    },
    /// An object uses a symbol that nothing defines.
    #[error("{object:?} uses {name:?}, which no object defines{}", advice(name))]
    Undefined {
        /// The symbol.
        name: String,
        /// Its user.
        object: String,
    },
    /// A symbol that is needed has two definitions.
    #[error("{name:?} is defined both in {first:?} and in {second:?}")]
    Duplicate {
        /// The symbol.
        name: String,
        /// One object.
        first: String,
        /// Another.
        second: String,
    },
    /// A section that is needed cannot be used.
    #[error("cannot link {section:?} of {object:?}: {reason}")]
    Unusable {
        /// The section.
        section: String,
        /// Its object.
        object: String,
        /// Why not.
        reason: &'static str,
    },
    /// The code does not fit a core.
    #[error("the code would reach {0} bytes; program memory holds {PROGRAM_MEMORY_BYTES}")]
    CodeTooLarge(u32),
    /// The data leaves the memories that a core sees.
    #[error("the data would lie at {0:#x?}; a core sees {DATA_ADDRESSES:#x?}")]
    DataOutside(std::ops::Range<u32>),
    /// An address does not suit the instruction that it is meant for.
    #[error("{name:?} is at {address:#x}, but its use in {object:?} needs {needs}")]
    Unsuitable {
        /// The symbol.
        name: String,
        /// Its address, with what is added to it.
        address: i64,
        /// Its user.
        object: String,
        /// What the instruction takes.
        needs: &'static str,
    },
}

fn advice(name: &str) -> &'static str {
    if name.starts_with("__") { "; add Peano's libclang_rt.builtins.a" } else { "" }
}

/// The index of an object, and of a section or a symbol in it.
type Part = (usize, usize);

/// The sections that some functions need, from a set of objects.
#[derive(Clone, Debug)]
pub struct Linker<'a> {
    objects: &'a [Object],
    /// The definition that counts for each name, and a rival that is as strong.
    globals: HashMap<&'a str, (Part, Option<usize>)>,
    needed: BTreeSet<Part>,
}

impl<'a> Linker<'a> {
    /// Finds `functions` in `objects`, with all that they call and refer to.
    pub fn new(objects: &'a [Object], functions: &[&str]) -> Result<Self, LinkError> {
        let mut linker = Self { objects, globals: globals(objects), needed: BTreeSet::new() };
        let mut wanted = Vec::new();
        for &name in functions {
            let &(part, _) = linker.globals.get(name).ok_or_else(|| {
                let known: BTreeSet<_> = linker.globals.keys().collect();
                let known = known.into_iter().take(20).map(|name| name.to_string()).collect();
                LinkError::NoFunction { name: name.into(), known }
            })?;
            wanted.push(part);
        }
        while let Some(part) = wanted.pop() {
            let (object, symbol) = linker.definition(part)?;
            let Place::In { section, .. } = symbol.place else { continue };
            if linker.needed.insert((object, section)) {
                let section = &objects[object].sections[section];
                if let Some(reason) = section.obstacle {
                    let (section, object) = (section.name.clone(), objects[object].name.clone());
                    return Err(LinkError::Unusable { section, object, reason });
                }
                wanted.extend(section.relocations.iter().map(|it| (object, it.symbol)));
            }
        }
        Ok(linker)
    }

    /// The program memory that it needs, from a multiple of 16.
    pub fn code_bytes(&self) -> u32 {
        let code = self.sections().filter(|(_, section)| section.is_code());
        room(code.map(|(_, section)| section), FETCH_LINE_BYTES as u32)
    }

    /// The data memory that it needs, from a multiple of 32. The stack is not counted.
    pub fn memory_bytes(&self) -> u32 {
        let data = self.sections().filter(|(_, section)| !section.is_code());
        room(data.map(|(_, section)| section), BLOCK_ALIGNMENT)
    }

    /// Lays the code out from `code_address`, and the data from `memory_address` as the core sees
    /// it. `resolve` gives the symbols that no object defines.
    pub fn link(
        &self,
        code_address: u32,
        memory_address: u32,
        resolve: impl Fn(&str) -> Option<u32>,
    ) -> Result<Program, LinkError> {
        let (mut code_end, mut data_end) = (code_address, memory_address);
        let mut placed = Object::default();
        let mut indices = HashMap::new();
        for (part, section) in self.sections() {
            let next = if section.is_code() { &mut code_end } else { &mut data_end };
            let address = section.allot(next);
            indices.insert(part, placed.sections.len());
            placed.sections.push(Section { address, relocations: Vec::new(), ..section.clone() });
        }
        if code_end as usize > PROGRAM_MEMORY_BYTES {
            return Err(LinkError::CodeTooLarge(code_end));
        }
        let has_data = placed.sections.iter().any(|section| !section.is_code());
        if has_data && (memory_address < DATA_ADDRESSES.start || data_end > DATA_ADDRESSES.end) {
            return Err(LinkError::DataOutside(memory_address..data_end));
        }

        for (part @ (user, _), section) in self.sections() {
            let object = || self.objects[user].name.clone();
            for relocation in &section.relocations {
                let (owner, symbol) = self.definition((user, relocation.symbol))?;
                let name = || symbol.name.clone();
                let address = match symbol.place {
                    Place::In { section, offset } => {
                        placed.sections[indices[&(owner, section)]].address + offset
                    }
                    Place::Absolute(value) => value,
                    Place::Elsewhere => resolve(&symbol.name)
                        .or((symbol.binding == Binding::Weak).then_some(0))
                        .ok_or_else(|| LinkError::Undefined { name: name(), object: object() })?,
                };
                let (field, address) =
                    (relocation.field, i64::from(address) + i64::from(relocation.addend));
                let unsuitable = |needs| LinkError::Unsuitable {
                    name: name(),
                    address,
                    object: object(),
                    needs,
                };
                if !field.holds(address) {
                    return Err(unsuitable("a wider field, as `movxm` has"));
                } else if field.is_jump_target() && address % FETCH_LINE_BYTES as i64 != 0 {
                    return Err(unsuitable("a multiple of 16"));
                }
                field
                    .fill(&mut placed.sections[indices[&part]].bytes[relocation.offset..], address);
            }
        }
        for (owner, object) in self.objects.iter().enumerate() {
            placed.symbols.extend(object.symbols.iter().filter_map(|symbol| {
                let Place::In { section, offset } = symbol.place else { return None };
                let place = Place::In { section: *indices.get(&(owner, section))?, offset };
                Some(Symbol { place, ..symbol.clone() })
            }));
        }
        Ok(Program::new(placed))
    }

    fn sections(&self) -> impl Iterator<Item = (Part, &'a Section)> {
        self.needed.iter().map(|&part| (part, &self.objects[part.0].sections[part.1]))
    }

    /// The symbol that a mention stands for, and the index of its object.
    fn definition(&self, (object, index): Part) -> Result<(usize, &'a Symbol), LinkError> {
        let mentioned = &self.objects[object].symbols[index];
        let global = self.globals.get(mentioned.name.as_str());
        match global.filter(|_| mentioned.binding != Binding::Local) {
            None => Ok((object, mentioned)),
            Some(&((owner, index), None)) => Ok((owner, &self.objects[owner].symbols[index])),
            Some(&((first, _), Some(second))) => Err(LinkError::Duplicate {
                name: mentioned.name.clone(),
                first: self.objects[first].name.clone(),
                second: self.objects[second].name.clone(),
            }),
        }
    }
}

fn globals(objects: &[Object]) -> HashMap<&str, (Part, Option<usize>)> {
    let mut globals = HashMap::new();
    for (owner, object) in objects.iter().enumerate() {
        for (index, symbol) in object.symbols.iter().enumerate() {
            if symbol.binding == Binding::Local || symbol.place == Place::Elsewhere {
                continue;
            }
            let part = (owner, index);
            let (chosen, rival) = globals.entry(symbol.name.as_str()).or_insert((part, None));
            if *chosen != part && symbol.binding == Binding::Global {
                match objects[chosen.0].symbols[chosen.1].binding {
                    Binding::Global => *rival = Some(owner),
                    _ => *chosen = part,
                }
            }
        }
    }
    globals
}

/// The most that `sections` take, from any multiple of `known`.
fn room<'a>(sections: impl Iterator<Item = &'a Section>, known: u32) -> u32 {
    sections.fold(0, |end: u32, section| {
        let start = end.checked_next_multiple_of(section.alignment.min(known)).unwrap_or(u32::MAX);
        start.saturating_add(section.alignment.saturating_sub(known) + section.bytes.len() as u32)
    })
}
