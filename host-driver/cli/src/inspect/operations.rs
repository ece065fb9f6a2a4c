//! Control code, operation by operation, with registers by name.

use std::fmt::{self, Write};

use bennu_abi::code::{Format, Operation};
use bennu_regs::{Descriptor, DmaRegister, Geometry, Register, Task, TileCoord, TileKind, table};
use bennu_xclbin::Encoding;

use super::count;
use super::state::ArrayState;
use crate::control::Control;

/// Appends the code's kind, its use of each buffer, and its operations.
pub fn describe(report: &mut String, control: &Control) -> fmt::Result {
    let Control { code, file, .. } = control;
    let words = file.words.as_slice();
    let kind = match control.format() {
        Format::Transaction(header) => format!("transaction (TXN) {}", header.version),
        _ => "legacy".into(),
    };
    let encoding = match file.encoding {
        Encoding::Binary => "binary".into(),
        Encoding::Text => "hexadecimal text".into(),
        Encoding::Elf => format!("an ELF with {}", count(file.relocations.len(), "relocation")),
    };
    writeln!(
        report,
        "\ncontrol code: {kind}, {}, stored as {encoding}",
        count(words.len(), "word")
    )?;

    for (index, used) in code.buffers().iter().enumerate() {
        let access = match (used.is_read, used.is_written) {
            (true, true) => "read and written",
            (true, false) => "read",
            (false, true) => "written",
            (false, false) => "not used",
        };
        writeln!(report, "  buffer {index}: {} bytes, {access}", used.bytes)?;
    }

    writeln!(report, "\n  {:>5} {:>7}  operation", "index", "byte")?;
    let mut state = ArrayState::default();
    for step in control.steps() {
        state.apply(step.operation, words);
        let text = explain(step.operation, &state).unwrap_or_else(|| step.operation.to_string());
        writeln!(report, "  {:5} {:#7x}  {text}", step.index, step.offset)?;
    }
    Ok(())
}

/// What an operation means, where we can say more than its fields do. `state` includes its writes.
fn explain(operation: Operation, state: &ArrayState) -> Option<String> {
    Some(match operation {
        Operation::Write { address, value } => match Geometry::PHOENIX.decode(address)? {
            (tile, Register::Dma(DmaRegister::Queue(channel))) => {
                format!(
                    "{tile} {channel} runs {}",
                    Task::decode(Geometry::PHOENIX.kind(tile)?, value)
                )
            }
            _ => format!("{} = {value:#x}", place(address)?),
        },
        Operation::MaskWrite { address, mask, value } => {
            format!("{} = {value:#x} under mask {mask:#x}", place(address)?)
        }
        Operation::Poll { address, mask, value } => {
            format!("poll {} for {value:#x} under mask {mask:#x}", place(address)?)
        }
        Operation::BlockWrite { address, data } => match Geometry::PHOENIX.decode(address)? {
            (tile, Register::Dma(DmaRegister::Descriptor { id, word: 0 }))
                if data.len <= Geometry::PHOENIX.kind(tile)?.descriptor_words().into() =>
            {
                format!("{tile} descriptor {id}: {}", state.tiles.get(&tile)?.descriptor(id))
            }
            _ => format!("{} = {}", place(address)?, count(data.len as usize, "word")),
        },
        Operation::Patch { address, buffer, addend } => match Geometry::PHOENIX.decode(address)? {
            (tile, Register::Dma(DmaRegister::Descriptor { id, word: 1 })) => {
                format!("{tile} descriptor {id} points at buffer {buffer} + {addend:#x}")
            }
            _ => return None,
        },
        Operation::WriteDescriptor {
            column, columns: 0 | 1, descriptor, buffer, words, ..
        } => {
            let contents = Descriptor::decode(TileKind::Interface, &words);
            format!(
                "{} descriptor {descriptor}, in buffer {buffer}: {contents}",
                TileCoord::new(column, 0)
            )
        }
        _ => return None,
    })
}

/// The tile and the name of an array address.
fn place(address: u32) -> Option<String> {
    let (tile, offset) = TileCoord::split(address);
    Some(match Geometry::PHOENIX.decode(address)?.1 {
        Register::DataMemory(at) => format!("{tile} data memory {at:#x}"),
        Register::ProgramMemory(at) => format!("{tile} program memory {at:#x}"),
        _ => format!("{tile} {}", table::find(Geometry::PHOENIX.kind(tile)?, offset)?.name),
    })
}
