//! The assembler: explicit bundles, labels and a few directives, to raw program memory.

mod error;
mod layout;
mod source;
mod symbols;

use bennu_isa::{Bundle, Operand, OperandKind, Register};

pub use error::{AssemblyError, AssemblyErrorKind};
use layout::{Item, Layout};
use source::{Line, Statement};
use symbols::Symbols;

/// The longest source that [`assemble`] takes: far more than a full program memory needs.
pub const MAX_SOURCE_BYTES: usize = 4 << 20;

/// The size of a core's program memory.
const PROGRAM_MEMORY_BYTES: usize = bennu_regs::TileKind::Compute.program_bytes() as usize;

/// The core fetches lines of this many bytes, and can jump only to the start of one.
pub(crate) const FETCH_LINE_BYTES: usize = 16;

/// Machine code for one core, to be loaded at address 0.
#[derive(Clone, Debug)]
pub struct Program {
    bytes: Vec<u8>,
    symbols: Symbols,
}

impl Program {
    /// The contents of program memory.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The address of a label.
    pub fn label(&self, name: &str) -> Option<u32> {
        self.symbols.label(name).map(|address| address as u32)
    }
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
    if source.len() > MAX_SOURCE_BYTES {
        return Err(AssemblyError::of_file(AssemblyErrorKind::SourceTooLong {
            bytes: source.len(),
        }));
    }
    let mut symbols = Symbols::default();
    let mut layout = Layout::default();
    for line in source::lines(source) {
        let line = line?;
        place(&line, &mut layout, &mut symbols).map_err(|kind| line.error(kind))?;
    }

    for (address, entry) in layout.entries() {
        if let Item::Label(name) = &entry.item {
            symbols.settle_label(name, address);
        }
    }
    let mut bytes = Vec::new();
    for (_, entry) in layout.entries() {
        emit(&entry.item, &symbols, &mut bytes).map_err(|kind| entry.origin.error(kind))?;
    }
    Ok(Program { bytes, symbols })
}

/// The first pass, which finds the size of everything while labels have no values yet.
fn place<'a>(
    line: &Line<'a>,
    layout: &mut Layout<'a>,
    symbols: &mut Symbols,
) -> Result<(), AssemblyErrorKind> {
    let (labels, statement) = line.parse()?;
    let origin = line.origin();
    for name in labels {
        symbols.declare_label(name)?;
        layout.push(origin, Item::Label(name.into()))?;
    }
    match statement {
        Statement::Empty => Ok(()),
        Statement::Constant { name, value } => symbols.define_constant(name, value),
        Statement::Align(bytes) => layout.align(origin, symbols.constant(bytes)?),
        Statement::AlignToPower(exponent) => {
            let exponent = symbols.constant(exponent)?;
            layout.align(origin, 2i64.saturating_pow(exponent.try_into().unwrap_or(u32::MAX)))
        }
        Statement::Origin(address) => layout.advance_to(origin, symbols.constant(address)?),
        Statement::Data { width, values } => {
            layout.push(origin, Item::Data { width, values: values.into() })
        }
        Statement::Bundle(text) => {
            let draft = Bundle::parse_with(text, |expression| symbols.provisional(expression))?;
            layout.push(
                origin,
                Item::Bundle { text: text.into(), draft: Box::new(draft), size: draft.size() },
            )
        }
    }
}

/// The second pass.
fn emit(item: &Item, symbols: &Symbols, bytes: &mut Vec<u8>) -> Result<(), AssemblyErrorKind> {
    match item {
        Item::Label(_) => {}
        Item::Fill(fill) => bytes.extend(fill),
        Item::Data { width, values } => {
            for expression in values.split(',') {
                let value = symbols.evaluate(expression)?;
                let bits = 8 * width;
                if !(-1 << (bits - 1)..1 << bits).contains(&value) {
                    return Err(AssemblyErrorKind::DataOutOfRange { value, bits });
                }
                bytes.extend(&value.to_le_bytes()[..*width]);
            }
        }
        Item::Bundle { text, size, .. } => {
            let bundle = Bundle::parse_with(text, |expression| symbols.evaluate(expression))?;
            check_targets(text, symbols)?;
            let widened = if bundle.size() == *size { Some(bundle) } else { bundle.resized(*size) };
            bytes.extend(widened.expect("the layout chose a size that these slots allow").encode());
        }
    }
    Ok(())
}

/// Refuses a label that the core would round down. A plain number is taken as meant.
fn check_targets(bundle: &str, symbols: &Symbols) -> Result<(), AssemblyErrorKind> {
    for text in bundle.split(';') {
        let Some((_, name)) = text.split_once('#') else { continue };
        let Some(address) = symbols.label(name.trim()) else { continue };
        let instruction =
            bennu_isa::Instruction::parse_with(text, |expression| symbols.evaluate(expression))?;
        if code_address_position(&instruction).is_some()
            && !address.is_multiple_of(FETCH_LINE_BYTES)
        {
            return Err(AssemblyErrorKind::MisalignedTarget { label: name.trim().into(), address });
        }
    }
    Ok(())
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
