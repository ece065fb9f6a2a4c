//! The assembler: explicit bundles in Peano's syntax, to a program or an object.

mod directives;
mod encode;
mod error;
mod expression;
mod layout;
mod macros;
mod source;
mod symbols;

use bennu_isa::{Operand, OperandKind, Register};

pub use self::error::{AssemblyError, AssemblyErrorKind, Warning};
use self::layout::{Item, Layout};
use self::macros::Expander;
use self::symbols::{Meaning, Symbols};
use crate::hazard::Hazard;
use crate::object::{Contents, DATA_ADDRESSES, Object, Program};

/// The longest source that [`assemble`] takes: far more than a full program memory needs.
pub const MAX_SOURCE_BYTES: usize = 4 << 20;

/// The core fetches lines of this many bytes, and can jump only to the start of one.
pub(crate) const FETCH_LINE_BYTES: usize = 16;

/// Where a whole program's data starts: in the core's own memory, after mlir-aie's usual stack.
const DATA_START: u32 = 0x7_0400;

/// A source that has been read and laid out.
pub struct Assembly<'a> {
    sections: Vec<Layout<'a>>,
    /// `None` in a section that is not loaded.
    current: Option<usize>,
    symbols: Symbols,
    bytes: usize,
}

/// Assembles `source`, which holds one bundle a line. `docs/assembly.md` describes the language.
///
/// ```
/// let program = bennu_toolchain::assemble(
///     "       mova r0, #3; movx r1, #4
///             add r2, r0, r1
///             .align 16
///      stop:  done",
/// )?;
/// assert_eq!(program.label("stop"), Some(16));
/// # Ok::<(), bennu_toolchain::AssemblyError>(())
/// ```
pub fn assemble(source: &str) -> Result<Program, AssemblyError> {
    let assembly = Assembly::new(source)?;
    Ok(Program::new(assembly.encode(Some(&assembly.addresses()?))?))
}

impl<'a> Assembly<'a> {
    /// Reads `source`, and expands its macros.
    pub fn new(source: &'a str) -> Result<Self, AssemblyError> {
        if source.len() > MAX_SOURCE_BYTES {
            return Err(AssemblyError::of_file(AssemblyErrorKind::SourceTooLong {
                bytes: source.len(),
            }));
        }
        let lines = source::lines(source)
            .filter(|line| !line.as_ref().is_ok_and(|it| it.code.trim().is_empty()));
        let sections = vec![Layout::new(".text", Contents::Code)];
        let mut it = Self { sections, current: Some(0), symbols: Symbols::default(), bytes: 0 };
        Expander::new(&mut it).run(&lines.collect::<Result<Vec<_>, _>>()?, 0)?;
        for (section, layout) in it.sections.iter().enumerate() {
            for (offset, entry) in layout.entries() {
                if let Item::Label(number) = entry.item {
                    it.symbols.all[number].meaning = Some(Meaning::Label { section, offset });
                }
            }
        }
        Ok(it)
    }

    /// A core's whole program, with its code from address 0 and its data from 0x70400.
    pub fn program(&self) -> Result<(Program, Vec<Warning>), AssemblyError> {
        let addresses = self.addresses()?;
        let program = Program::new(self.encode(Some(&addresses))?);
        let warnings = self.warnings(program.hazards(), &addresses);
        Ok((program, warnings))
    }

    /// Functions and data for a linker, which must supply any name that the source does not define.
    pub fn object(&self, name: &str) -> Result<(Object, Vec<Warning>), AssemblyError> {
        let object = Object { name: name.into(), ..self.encode(None)? };
        let (hazards, addresses) = object.hazards(None);
        Ok((object, self.warnings(hazards, &addresses)))
    }

    fn addresses(&self) -> Result<Vec<u32>, AssemblyError> {
        let (mut code, mut data) = (0, DATA_START as usize);
        let addresses = self.sections.iter().map(|section| {
            let is_code = section.kind == Contents::Code;
            let next = if is_code { &mut code } else { &mut data };
            let address = next.next_multiple_of(section.alignment);
            *next = address + section.size;
            match *next {
                end if is_code => section.checked(end).map(drop),
                end if end <= DATA_ADDRESSES.end as usize => Ok(()),
                end => {
                    let [bytes, limit] =
                        [end, DATA_ADDRESSES.end as usize].map(|it| it - DATA_START as usize);
                    Err(AssemblyErrorKind::DataTooLarge { bytes, limit })
                }
            }
            .map(|()| address as u32)
        });
        addresses.collect::<Result<_, _>>().map_err(AssemblyError::of_file)
    }

    fn warnings(&self, hazards: Vec<Hazard>, addresses: &[u32]) -> Vec<Warning> {
        let code = self.sections.iter().zip(addresses).filter(|it| it.0.kind == Contents::Code);
        let origins: std::collections::HashMap<_, _> = code
            .flat_map(|(section, &start)| {
                section.entries().map(move |(offset, it)| (start + offset as u32, it))
            })
            .filter(|(_, entry)| matches!(entry.item, Item::Bundle { .. }))
            .map(|(address, entry)| (address, entry.origin))
            .collect();
        let warning = |hazard: Hazard| {
            let cause = origins.get(&hazard.cause).map(|it| it.number);
            origins.get(&hazard.address)?.warning(hazard, cause)
        };
        hazards.into_iter().filter(|hazard| hazard.is_likely).filter_map(warning).collect()
    }
}

/// The constant operand, if any, that is a jump's target or a hardware loop's bound.
pub(crate) fn code_address_position(instruction: &bennu_isa::Instruction) -> Option<usize> {
    match instruction.operands() {
        [Operand::Register(Register::LS | Register::LE), Operand::Immediate(_)] => Some(1),
        _ => instruction
            .spec
            .operands
            .iter()
            .position(|operand| operand.kind == OperandKind::Address),
    }
}
