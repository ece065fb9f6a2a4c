//! Control-code files (binary, text and ELF), and the legacy code or transaction inside.

use bennu_abi::code::txn::{self, Header, Version};
use bennu_abi::code::{Direction, Operation, Reader, Span, StateUpdate, TokenWait, legacy};
use bennu_xclbin::{ControlFile, RelocationSite};

use crate::{accepted, bytes, elf, samples, words};

/// Reads a file, applies its relocations and walks its operations.
pub fn check(file: &[u8]) {
    // The driver also follows the code, to find how much of each buffer it uses.
    #[cfg(feature = "device")]
    accepted(bennu::ControlCode::from_bytes(file));
    let Some(mut contents) = accepted(ControlFile::parse(file)) else { return };
    for relocation in &contents.relocations {
        let field = match relocation.site {
            RelocationSite::Code(word) => &mut contents.words[word..],
            RelocationSite::Packets(word) => &mut contents.packets[word..],
        };
        relocation.apply(field, 1 << 40);
    }
    let mut code = contents.words.as_slice();
    if let Some(reader) = accepted(Reader::control_code(&mut code)) {
        walk(reader, code);
    }
}

/// Our samples and every kind of operation, each as binary, as text and as an ELF.
pub fn seeds() -> Vec<Vec<u8>> {
    let samples = samples::applications().map(|application| words(&application.control_code));
    let programs = [legacy_code(), transaction(Version::V0_1), transaction(Version::V1_0)];
    let relocations = ["3", "control-packet"].map(|symbol| elf::Relocation {
        symbol: symbol.into(),
        offset: 4,
        addend: 16,
    });
    let encodings = |code: Vec<u32>| {
        let text: String = code.iter().map(|word| format!("{word:#010x} # word\r\n")).collect();
        [bytes(&code), text.into_bytes(), elf::write(&bytes(&code), &[0; 16], &relocations)]
    };
    samples.into_iter().chain(programs).flat_map(encodings).collect()
}

/// The operations that `reader` finds, if it reaches the end. It must always move forwards, and
/// any data that it points at must be there.
pub(crate) fn walk(reader: Reader, source: &[u32]) -> Option<Vec<Operation>> {
    let mut last_offset = None;
    let operations = reader.steps(source).map(|step| {
        let step = accepted(step)?;
        assert!(last_offset.replace(step.offset) < Some(step.offset));
        assert!(!step.operation.to_string().is_empty());
        if let Operation::BlockWrite { data: span, .. }
        | Operation::ReadRegisters { addresses: span } = step.operation
        {
            assert!(span.start as usize + span.len as usize <= source.len());
        }
        Some(step.operation)
    });
    operations.collect()
}

const WAIT: Operation = Operation::WaitTokens(TokenWait {
    column: 0,
    row: 0,
    columns: 1,
    rows: 1,
    direction: Direction::S2mm,
    channel: 0,
});
/// Word 1 of an interface tile's first descriptor.
const DESCRIPTOR_ADDRESS: u32 = 0x1_D004;

/// Legacy code with one operation of each kind.
pub(crate) fn legacy_code() -> Vec<u32> {
    let operations = [
        Operation::Nop,
        Operation::WriteDescriptor {
            column: 0,
            columns: 1,
            descriptor: 0,
            buffer: 1,
            increment: 0,
            words: [16, 0, 0, 0, 0, 0, 0, 1 << 25],
        },
        Operation::Write { address: DESCRIPTOR_ADDRESS, value: 0 },
        WAIT,
    ];
    let mut code = Vec::new();
    legacy::write(&mut code, &operations).unwrap();
    code
}

/// A transaction with one operation of each kind.
pub(crate) fn transaction(version: Version) -> Vec<u32> {
    let (address, data) = (DESCRIPTOR_ADDRESS, Span { start: 0, len: 2 });
    let operations = [
        Operation::Nop,
        Operation::Write { address, value: 4 },
        Operation::MaskWrite { address, mask: 0xF0, value: 0x10 },
        Operation::BlockWrite { address, data },
        Operation::Poll { address, mask: 0, value: 0 },
        Operation::Patch { address, buffer: 0, addend: 8 },
        Operation::Preempt { level: 1 },
        Operation::LoadProgram { id: 1, operations: 0 },
        Operation::ReadRegisters { addresses: data },
        Operation::RecordTimer { id: 1 },
        Operation::CreateScratchpad { bytes: 16, host_address: 0xA000 },
        Operation::UpdateState(StateUpdate::Add(1, 2)),
        Operation::UpdateRegister { address, update: StateUpdate::Multiply(1, 4) },
        Operation::StoreScratchpad,
        Operation::LoadPdi { id: 1, bytes: 0x200, pdi_address: 0x400_0000 },
        Operation::WaitAnyTokens { tokens: 1, columns: 1 },
        WAIT,
    ];
    let mut code = Vec::new();
    txn::write(&mut code, Header::phoenix(version, 1), &operations, &[address, 0]).unwrap();
    code
}
