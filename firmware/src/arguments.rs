//! From the five execution messages to one kind of [`Command`].

use bennu_abi::code::{Span, WordSource};
use bennu_abi::command::{
    BufferSlot, DpuSlot, LEGACY_FUNCTION, LegacyArguments, MAX_CHAIN_BYTES, NpuSlot,
    OPCODE_TRANSACTION, OPCODE_WRAPPED_TRANSACTION, SlotKind, TRANSLATED_BUFFERS,
    TransactionArguments, TransactionWrapper,
};
use bennu_abi::message::{Chain, ChainExecuteNpu, ComputeUnit, ExecuteBuffer, ExecuteDpu, Opcode};
use bennu_abi::pci::DMA_HOST_OFFSET;
use heapless::Vec;
use zerocopy::{FromBytes, IntoBytes};

use crate::Cause;
use crate::bus::{Bus, Hardware, wide};
use crate::link::Message;
use crate::memory::{Region, Space};

/// The most buffers that a kernel can have.
const MAX_BUFFERS: usize = 64;

/// How a command's control code is encoded.
#[derive(Clone, Copy)]
pub(crate) enum Encoding {
    Legacy,
    Transaction,
    /// Either: an ELF file may hold both.
    Unknown,
}

/// The addresses of a kernel's buffers, as the array's DMA uses them.
/// There are none if the host has put them into the control code already.
#[derive(Default)]
pub(crate) struct Buffers(Option<Vec<u64, MAX_BUFFERS>>);

impl Buffers {
    /// The address to put into a descriptor, or `None` to leave it alone.
    pub fn address(&self, index: u32) -> Result<Option<u64>, Cause> {
        match &self.0 {
            None => Ok(None),
            Some(_) if index as usize >= MAX_BUFFERS => Err(Cause::Buffer(index)),
            // Control code often prepares a descriptor that it never starts, such as one for a
            // trace, so a missing buffer is an error only once a DMA goes there.
            Some(addresses) => Ok(Some(addresses.get(index as usize).copied().unwrap_or(0))),
        }
    }
}

/// One run of a kernel.
pub(crate) struct Command {
    pub overlay: Region,
    pub code: Region,
    pub encoding: Encoding,
    pub buffers: Buffers,
}

/// What a context has been told that gives a command its meaning.
#[derive(Clone, Copy)]
pub(crate) struct Kernels<'a> {
    pub space: Space,
    pub units: &'a [ComputeUnit],
}

impl Kernels<'_> {
    /// The unit's `functional` value and its PDI, whose length only the PDI itself tells.
    fn unit(self, index: u32) -> Result<(u8, Region), Cause> {
        let unit = self.units.get(index as usize).ok_or(Cause::ComputeUnit(index))?;
        Ok((unit.function(), self.space.heap(unit.pdi_address().into(), u64::MAX)?))
    }

    /// A command whose control code the host has patched.
    fn patched(self, unit: u32, code_address: u64, code_bytes: u32) -> Result<Command, Cause> {
        let (_, overlay) = self.unit(unit)?;
        let code = self.space.heap(code_address, code_bytes.into())?;
        Ok(Command { overlay, code, encoding: Encoding::Unknown, buffers: Buffers(None) })
    }

    /// A command whose arguments name the control code and the buffers.
    fn with_arguments(
        self,
        unit: u32,
        source: &mut impl WordSource,
        mut arguments: Span,
    ) -> Result<Command, Cause> {
        const WRAPPER_WORDS: u32 = size_of::<TransactionWrapper>() as u32 / 4;
        let (function, overlay) = self.unit(unit)?;
        let (code, encoding, translated) = if function == LEGACY_FUNCTION {
            let fixed: LegacyArguments = take(source, &mut arguments)?;
            let code = self.space.heap(fixed.code_address, fixed.code_words.saturating_mul(4))?;
            (code, Encoding::Legacy, MAX_BUFFERS)
        } else {
            let fixed: TransactionArguments = take(source, &mut arguments)?;
            let (skipped, translated) = match fixed.opcode {
                OPCODE_TRANSACTION => (0, TRANSLATED_BUFFERS),
                OPCODE_WRAPPED_TRANSACTION => (WRAPPER_WORDS, 0),
                opcode => return Err(Cause::KernelOpcode(opcode)),
            };
            // Hosts disagree on the unit of the length. Words give the looser bound, and the
            // transaction's header has the true size.
            let code = self.space.heap(fixed.code_address, u64::from(fixed.code_length) << 2)?;
            (code.skip(skipped), Encoding::Transaction, translated)
        };
        let mut addresses = Vec::new();
        while !addresses.is_full()
            && let Ok([low, high]) = arguments.read(source)
        {
            let mut address = wide(low, high);
            if addresses.len() < translated && address != 0 {
                address = self.space.host_address(address).wrapping_add(DMA_HOST_OFFSET);
            }
            addresses.push(address).ok();
        }
        Ok(Command { overlay, code, encoding, buffers: Buffers(Some(addresses)) })
    }

    /// The command in an `EXECUTE_BUFFER` or `EXECUTE_DPU` message.
    pub fn single(self, message: &Message) -> Result<Command, Cause> {
        if { message.header.opcode } == Opcode::EXECUTE_DPU {
            let request: ExecuteDpu = message.parse().map_err(|_| Cause::Size)?;
            return self.patched(request.unit, request.code_address, request.code_bytes);
        }
        let ExecuteBuffer { unit, arguments } = message.parse().map_err(|_| Cause::Size)?;
        let source = &mut arguments.as_slice();
        self.with_arguments(unit, source, Span::all(source))
    }
}

/// The commands of a chain that have not been started.
#[derive(Clone, Copy)]
pub(crate) struct Slots {
    opcode: Opcode,
    list: Region,
    rest: Span,
    left: u32,
}

impl Slots {
    /// The chain in one of the three chain messages.
    pub fn open(message: &Message, space: Space) -> Result<Self, Cause> {
        let opcode = message.header.opcode;
        let chain = match opcode {
            Opcode::CHAIN_EXECUTE_NPU => message.parse().map(|it: ChainExecuteNpu| it.chain),
            _ => message.parse(),
        };
        let Ok(Chain { address, bytes: bytes @ ..=MAX_CHAIN_BYTES, count }) = chain else {
            return Err(Cause::Size);
        };
        let list = space.heap(address, bytes.into())?;
        Ok(Self { opcode, list, rest: Span { start: 0, len: list.words() }, left: count })
    }

    pub fn is_empty(&self) -> bool {
        self.left == 0
    }

    /// Reads the next slot.
    pub fn next_command(
        &mut self,
        hardware: &mut Hardware<impl Bus>,
        kernels: Kernels,
    ) -> Result<Command, Cause> {
        self.left = self.left.saturating_sub(1);
        let (source, rest) = (&mut self.list.source(hardware), &mut self.rest);
        let slot = match self.opcode {
            Opcode::CHAIN_EXECUTE_BUFFER => {
                let BufferSlot { unit, argument_words } = take(source, rest)?;
                NpuSlot { kind: SlotKind::KERNEL, unit, argument_words, ..NpuSlot::default() }
            }
            Opcode::CHAIN_EXECUTE_DPU => {
                let DpuSlot { code_address, code_bytes, unit, argument_words, .. } =
                    take(source, rest)?;
                let kind = SlotKind::PATCHED;
                NpuSlot {
                    kind,
                    code_address,
                    code_bytes,
                    unit,
                    argument_words,
                    ..NpuSlot::default()
                }
            }
            _ => take(source, rest)?,
        };
        let arguments = rest.take(slot.argument_words).map_err(|_| Cause::Size)?;
        match slot.kind {
            SlotKind::KERNEL => kernels.with_arguments(slot.unit, source, arguments),
            SlotKind::PATCHED => kernels.patched(slot.unit, slot.code_address, slot.code_bytes),
            kind => Err(Cause::SlotKind(kind)),
        }
    }
}

/// Reads a structure from the start of `span`.
fn take<T: FromBytes + IntoBytes>(
    source: &mut impl WordSource,
    span: &mut Span,
) -> Result<T, Cause> {
    let mut value = T::new_zeroed();
    for bytes in value.as_mut_bytes().as_chunks_mut().0 {
        let [word] = span.read(source).map_err(|_| Cause::Size)?;
        *bytes = word.to_le_bytes();
    }
    Ok(value)
}
