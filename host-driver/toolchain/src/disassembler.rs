//! Program memory to a listing that assembles back to the same bytes.

use std::collections::BTreeSet;
use std::fmt::{self, Write};

use bennu_isa::{Bundle, DecodeError, Format};
use bennu_xclbin::Symbol;

use crate::ElfError;
use crate::assembler::{FETCH_LINE_BYTES, code_address_position};
use crate::object::{Object, Place, Program, readable};

/// What a run of bytes turned out to be.
enum Piece {
    Bundle(Bundle),
    /// A bundle that has spare bits set, which its assembly cannot express.
    Unusual(Bundle),
    Undecodable(DecodeError),
    /// What a linker left between the end of one section and the next line.
    Gap,
    /// Memory that was never written.
    Zeros,
}

/// Lists `program`, the contents of program memory from address 0, one bundle a line.
///
/// Jump targets and loop bounds get labels. Whatever assembly cannot express exactly is listed as
/// `.byte`, so that [`assemble`](crate::assemble) gives `program` back.
///
/// ```
/// let listing = bennu_toolchain::disassemble(&[0x95, 0, 0, 0, 0, 0, 0x01, 0]);
/// assert_eq!(listing, "L0000:\n/* 0000 */  j #L0000\n/* 0006 */  nop\n");
/// ```
pub fn disassemble(program: &[u8]) -> String {
    disassemble_with(program, &[])
}

/// As [`disassemble`], with the names of `symbols` in comments.
pub fn disassemble_with(program: &[u8], symbols: &[Symbol]) -> String {
    let heading = |it: &Symbol| (it.address as usize, format!("{}:", it.name));
    listing(program, symbols.iter().map(heading).collect())
}

/// Lists the code of an ELF file or an archive, with its symbols and relocations in comments.
pub fn disassemble_elf(file: &[u8]) -> Result<String, ElfError> {
    if let Ok(program) = Program::from_elf(file) {
        return Ok(disassemble_with(program.bytes(), &program.symbols()));
    }
    let mut text = String::new();
    for object in Object::read("", file)? {
        let mut notes = vec![Vec::new(); object.sections.len()];
        for symbol in object.symbols.iter().filter(|it| !it.name.is_empty() && !it.is_temporary()) {
            if let Place::In { section, offset } = symbol.place {
                notes[section].push((offset as usize, format!("{}:", readable(&symbol.name))));
            }
        }
        for (section, mut notes) in object.sections.iter().zip(notes).filter(|it| it.0.is_code()) {
            notes.extend(section.relocations.iter().map(|it| {
                let name = readable(&object.symbols[it.symbol].name);
                (it.offset, format!("the linker fills in {name}{:+}", it.addend))
            }));
            let title = format!("{} {}", object.name, section.name);
            text += &format!(
                "// section {}\n{}\n",
                title.trim().escape_debug(),
                listing(&section.bytes, notes)
            );
        }
    }
    Ok(text)
}

/// `notes` go before the bundles at their addresses.
fn listing(program: &[u8], mut notes: Vec<(usize, String)>) -> String {
    let mut listing = String::new();
    notes.sort_by_key(|note| note.0);
    write_listing(&mut listing, program, &notes).expect("a string takes any text");
    listing
}

fn write_listing(out: &mut String, program: &[u8], notes: &[(usize, String)]) -> fmt::Result {
    let (labels, mut notes) = (labels(program), notes.iter().peekable());
    for (address, bytes, piece) in pieces(program) {
        if labels.contains(&address) {
            writeln!(out, "{}L{address:04x}:", if address == 0 { "" } else { "\n" })?;
        }
        while let Some((_, note)) = notes.next_if(|note| note.0 < address + bytes.len()) {
            writeln!(out, "// {}", note.escape_debug())?;
        }
        write!(out, "/* {address:04x} */  ")?;
        let raw = || bytes.iter().map(|byte| format!("{byte:#04x}")).collect::<Vec<_>>().join(", ");
        match piece {
            Piece::Bundle(bundle) => write_bundle(out, &bundle, &labels)?,
            Piece::Unusual(bundle) => {
                write!(out, ".byte {}  // {bundle}, with spare bits set", raw())?
            }
            Piece::Undecodable(error) => write!(out, ".byte {}  // {error}", raw())?,
            Piece::Gap => write!(out, ".byte {}  // padding", raw())?,
            Piece::Zeros => write!(out, ".org {:#06x}", address + bytes.len())?,
        }
        out.push('\n');
    }
    Ok(())
}

fn write_bundle(out: &mut String, bundle: &Bundle, labels: &BTreeSet<usize>) -> fmt::Result {
    for (index, instruction) in bundle.instructions().iter().enumerate() {
        out.push_str(if index == 0 { "" } else { "; " });
        let target = code_address_position(instruction);
        instruction.write_with(out, |out, position, operand| match operand.immediate() {
            Some(value) if target == Some(position) && labels.contains(&(value as usize)) => {
                write!(out, "#L{value:04x}")
            }
            // Only `movxm` holds constants this large, and they are mostly addresses and masks.
            Some(value @ 0x1_0000..) => write!(out, "#{value:#x}"),
            _ => write!(out, "{operand}"),
        })?;
    }
    Ok(())
}

/// The addresses that code refers to, where a piece starts and the core can arrive.
fn labels(program: &[u8]) -> BTreeSet<usize> {
    let (mut starts, mut targets) = (BTreeSet::new(), BTreeSet::new());
    for (address, _, piece) in pieces(program) {
        if address.is_multiple_of(FETCH_LINE_BYTES) {
            starts.insert(address);
        }
        let Piece::Bundle(bundle) = piece else { continue };
        let constants = bundle.instructions().iter().filter_map(|instruction| {
            instruction.operands()[code_address_position(instruction)?].immediate()
        });
        targets.extend(constants.map(|target| target as usize));
    }
    &starts & &targets
}

/// Cuts `program` up, giving each piece's address and bytes.
fn pieces(program: &[u8]) -> impl Iterator<Item = (usize, &[u8], Piece)> {
    let mut next = 0;
    std::iter::from_fn(move || {
        let (address, rest) = (next, &program[next..]);
        let size = Format::size_from_first_byte(*rest.first()?).min(rest.len());
        let zeros = rest.iter().take_while(|&&byte| byte == 0).count();
        let line = FETCH_LINE_BYTES - address % FETCH_LINE_BYTES;
        let (size, piece) = match Bundle::decode(rest) {
            _ if zeros == rest.len() => (zeros, Piece::Zeros),
            // Code resumes at the start of a line, and its first bytes may be zero too.
            _ if zeros >= size => (zeros - (address + zeros) % FETCH_LINE_BYTES, Piece::Zeros),
            Ok(bundle) if bundle.encode() == rest[..size] => (size, Piece::Bundle(bundle)),
            _ if line < size && rest[..line].ends_with(&[0, 0]) => (line, Piece::Gap),
            Ok(bundle) => (size, Piece::Unusual(bundle)),
            Err(error) => (size, Piece::Undecodable(error)),
        };
        next += size;
        Some((address, &rest[..size], piece))
    })
}
