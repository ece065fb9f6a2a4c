//! Taking a linked program apart, so that its functions can be linked again at other addresses.
//!
//! The linker has dropped the relocations. Those of jumps and hardware loops follow from the
//! instructions, and so do those of addresses that go straight into a pointer register. A function
//! with a constant that may or may not be an address is refused.

use std::collections::BTreeSet;
use std::ops::Range;

use bennu_isa::{Bundle, Family, Instruction, Operand, OperandKind};

use super::{
    Binding, Contents, DATA_ADDRESSES, Field, Object, Place, Program, Relocation, Role, Section,
    Symbol,
};
use crate::assembler::{FETCH_LINE_BYTES, code_address_position};

/// Data keeps its address modulo this, which is as far as vector code aligns its tables.
const DATA_ALIGNMENT: u32 = 128;

const UNREADABLE: &str = "it holds bytes that are no instructions; use its .o file";
const FIXED_ADDRESS: &str = "it uses an address that was fixed when it was linked; use its .o file";
const HOLDS_ADDRESSES: &str = "it seems to hold addresses; use the .o files";

struct Parts {
    object: Object,
    /// The addresses that each section had. Symbol N marks the start of section N.
    ranges: Vec<Range<u32>>,
    /// The addresses of all symbols.
    named: BTreeSet<u32>,
}

impl Program {
    /// An object with a section for each function, and for each run of data.
    pub(crate) fn unlink(&self) -> Object {
        let named = self.addresses().map(|(_, address)| address).collect();
        let mut parts = Parts { object: Object::default(), ranges: Vec::new(), named };
        let mut functions: Vec<_> =
            self.addresses().filter(|(it, _)| it.role == Role::Function && it.size > 0).collect();
        functions.sort_by_key(|&(_, address)| address);
        for (symbol, address) in functions {
            let is_alias = parts.ranges.last().is_some_and(|last| address < last.end);
            let code =
                self.bytes().get(address as usize..).and_then(|it| it.get(..symbol.size as _));
            if let Some(code) = code.filter(|_| !is_alias) {
                parts.add(address, Section::new(&symbol.name, Contents::Code, code.into()));
            }
        }
        let function_count = parts.ranges.len();
        let mut data: Vec<_> = self.data().collect();
        data.sort_by_key(|&(address, _)| address);
        for (address, bytes) in data {
            let lead = address % DATA_ALIGNMENT;
            let padded = [&vec![0; lead as usize], bytes].concat();
            let section = Section::new(".data", Contents::Data, padded);
            parts.add(address - lead, Section { alignment: DATA_ALIGNMENT, ..section });
        }

        for (symbol, address) in self.addresses().filter(|(it, _)| it.binding != Binding::Local) {
            if let Some((section, offset)) = parts.find(address) {
                // Two programs may bring the same library function.
                let (place, binding) = (Place::In { section, offset }, Binding::Weak);
                parts.object.symbols.push(Symbol { place, binding, ..symbol.clone() });
            }
        }
        for index in 0..parts.ranges.len() {
            let found =
                if index < function_count { parts.in_code(index) } else { parts.in_data(index) };
            let section = &mut parts.object.sections[index];
            match found {
                Ok(relocations) => section.relocations = relocations,
                Err(obstacle) => section.obstacle = Some(obstacle),
            }
        }
        parts.object
    }
}

impl Parts {
    fn add(&mut self, address: u32, section: Section) {
        let place = Place::In { section: self.ranges.len(), offset: 0 };
        self.object.symbols.push(Symbol::label(format!(".L{address:x}"), place));
        self.ranges.push(address..address + section.bytes.len() as u32);
        self.object.sections.push(section);
    }

    fn find(&self, address: u32) -> Option<(usize, u32)> {
        let index = self.ranges.partition_point(|range| range.start <= address).checked_sub(1)?;
        let range = &self.ranges[index];
        range.contains(&address).then(|| (index, address - range.start))
    }

    fn in_code(&self, index: usize) -> Result<Vec<Relocation>, &'static str> {
        let (code, mut offset) = (&self.object.sections[index].bytes, 0);
        let mut relocations = Vec::new();
        while offset < code.len() {
            let bundle = Bundle::decode(&code[offset..]).map_err(|_| UNREADABLE)?;
            for instruction in bundle.instructions() {
                let Some((position, address)) = self.address_in(instruction)? else { continue };
                let field = Field::of_operand(&bundle, instruction.spec.slot, position);
                let (field, (symbol, addend)) =
                    field.zip(self.find(address)).ok_or(FIXED_ADDRESS)?;
                relocations.push(Relocation { offset, field, symbol, addend: addend as i32 });
            }
            offset += bundle.size();
        }
        Ok(relocations)
    }

    /// The operand that is an address, and its value.
    fn address_in(&self, instruction: &Instruction) -> Result<Option<(usize, u32)>, &'static str> {
        let spec = instruction.spec;
        if let Some(position) = code_address_position(instruction) {
            return Ok(instruction.operands()[position]
                .immediate()
                .map(|it| (position, it as u32)));
        }
        let &[Operand::Register(register), Operand::Immediate(value)] = instruction.operands()
        else {
            return Ok(None);
        };
        let value = value as u32;
        let is_move = spec.mnemonic.starts_with("mov")
            && matches!(spec.operands[1].kind, OperandKind::Signed { .. });
        let is_data = DATA_ADDRESSES.contains(&value);
        match register.family() {
            Family::P if is_move && (is_data || self.is_code_label(value)) => Ok(Some((1, value))),
            _ if is_data && (self.named.contains(&value) || self.find(value).is_some()) => {
                Err(FIXED_ADDRESS)
            }
            _ => Ok(None),
        }
    }

    /// Refuses a table of pointers or of jump targets: two such words in a row, or one pointer to a symbol.
    fn in_data(&self, index: usize) -> Result<Vec<Relocation>, &'static str> {
        let (words, _) = self.object.sections[index].bytes.as_chunks();
        let words: Vec<_> = words.iter().map(|&word| u32::from_le_bytes(word)).collect();
        let is_pointer = |word: &u32| DATA_ADDRESSES.contains(word) && self.named.contains(word);
        let is_jump_table = |pair: &[u32]| pair.iter().all(|&word| self.is_code_label(word));
        if words.iter().any(is_pointer) || words.windows(2).any(is_jump_table) {
            return Err(HOLDS_ADDRESSES);
        }
        Ok(Vec::new())
    }

    fn is_code_label(&self, value: u32) -> bool {
        let is_line = value != 0 && (value as usize).is_multiple_of(FETCH_LINE_BYTES);
        is_line && value < DATA_ADDRESSES.start && self.named.contains(&value)
    }
}
