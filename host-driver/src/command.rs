//! Recording a command: checking its buffers, placing its control code and laying out its arguments.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use bennu_abi::command::{
    LegacyArguments, MAX_CHAIN_BYTES, NpuSlot, OPCODE_TRANSACTION, OPCODE_WRAPPED_TRANSACTION,
    TransactionArguments, TransactionWrapper,
};
use bennu_abi::pci::DMA_HOST_OFFSET;
use bennu_xclbin::{Convention, RelocationSite, RelocationTarget};
use zerocopy::IntoBytes;

use crate::backend::{Bo, BoKind, Packet, Run};
use crate::buffer::{Access, SharedBuffer};
use crate::context::SharedContext;
use crate::memory::Memory;
use crate::{Buffer, ControlCode, Error, Kernel, Result};

/// A run of a kernel, or a chain of them, recorded once and submitted any number of times.
#[derive(Clone)]
pub struct Command {
    pub(crate) context: Arc<SharedContext>,
    pub(crate) recording: Arc<Recording>,
}

/// All that must stay alive while a command is on the device.
pub(crate) struct Recording {
    pub packet: Arc<Packet>,
    /// In the order in which allocations are locked.
    pub arguments: Vec<Argument>,
    /// The control code and its control packets.
    objects: Vec<Arc<Bo>>,
}

/// A data buffer of a command.
#[derive(Clone)]
pub(crate) struct Argument {
    /// Its position among its kernel's buffers.
    pub index: usize,
    pub buffer: Arc<SharedBuffer>,
    pub access: Access,
}

impl Command {
    /// One command that runs `commands` in order: a run list. They must be of one context.
    ///
    /// It reaches the firmware in one message, and no other context runs on the columns until it ends. It has one
    /// fence and one cycle budget, and stops at its first failure, whose [position](crate::Diagnosis::command) is in
    /// the diagnosis. A chain has 4,096 bytes, of which a command takes at most 72, and 8 for each buffer that its
    /// kernel declares.
    pub fn chain<'a>(commands: impl IntoIterator<Item = &'a Self>) -> Result<Self> {
        let commands: Vec<_> = commands.into_iter().collect();
        let context = &commands.first().ok_or(Error::EmptyChain)?.context;
        if !commands.iter().all(|command| Arc::ptr_eq(&command.context, context)) {
            return Err(Error::WrongOwner { object: "command", owner: "context" });
        }
        let parts = || commands.iter().map(|command| &command.recording);
        let runs = || parts().flat_map(|part| &part.packet.runs);
        let bytes = runs().map(|run| size_of::<NpuSlot>() + run.arguments.len()).sum();
        Error::at_most(MAX_CHAIN_BYTES as usize, "bytes of commands in one chain", bytes)?;
        let recording = Recording::new(
            runs().cloned().collect(),
            parts().flat_map(|part| part.arguments.clone()).collect(),
            parts().flat_map(|part| part.objects.clone()).collect(),
        );
        Ok(Self { context: context.clone(), recording })
    }
}

impl Recording {
    fn new(runs: Vec<Run>, mut arguments: Vec<Argument>, objects: Vec<Arc<Bo>>) -> Arc<Self> {
        arguments.sort_by_key(|argument| Arc::as_ptr(&argument.buffer));
        let reach = |bo: &Bo, bytes: Range<usize>| {
            let base = bo.handle.address;
            (bo.handle, base + bytes.start as u64..base + bytes.end as u64)
        };
        let data = arguments.iter().map(|it| reach(&it.buffer.bo, it.access.bytes.clone()));
        let packets = objects.iter().filter(|bo| bo.handle.kind == BoKind::Shared);
        let buffers =
            data.chain(packets.map(|bo| reach(bo, 0..bo.handle.bytes as usize))).collect();
        Arc::new(Self { packet: Arc::new(Packet { runs, buffers }), arguments, objects })
    }
}

/// How a kernel is handed a transaction. The results are the same; AMD's hosts use both.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Opcode {
    /// Opcode 3: the bare transaction. The firmware translates the buffers' addresses.
    #[default]
    Transaction,
    /// Opcode 2: the transaction behind a header. The host translates the buffers' addresses.
    WrappedTransaction,
}

/// A [`Command`] being recorded. [`Kernel::command`] makes one.
#[derive(Debug)]
#[must_use = "nothing is recorded until `build` is called"]
pub struct CommandBuilder<'a> {
    kernel: Kernel,
    code: &'a ControlCode,
    buffers: Vec<&'a Buffer>,
    opcode: Opcode,
}

impl<'a> CommandBuilder<'a> {
    pub(crate) fn new(kernel: Kernel, code: &'a ControlCode) -> Self {
        Self { kernel, code, buffers: Vec::new(), opcode: Opcode::default() }
    }

    /// Adds data buffers, in the kernel's order. Trailing ones that the control code does not use may be left out.
    pub fn buffers(mut self, buffers: impl IntoIterator<Item = &'a Buffer>) -> Self {
        self.buffers.extend(buffers);
        self
    }

    /// Chooses the kernel opcode. Legacy control code and control code in an ELF take only the default.
    pub fn opcode(self, opcode: Opcode) -> Self {
        Self { opcode, ..self }
    }

    /// Checks that kernel, control code and buffers fit together, and places the code on the device.
    pub fn build(self) -> Result<Command> {
        self.check_code()?;
        self.check_buffers()?;
        let backend = &self.kernel.context.backend;
        let packets = (!self.code.file.packets.is_empty())
            .then(|| Bo::new(backend, BoKind::Shared, self.code.file.packets.as_bytes().len()))
            .transpose()?;
        let (words, packet_words) = self.relocate(packets.as_ref());
        if let Some(packets) = &packets {
            backend
                .sync_to_device(packets.handle, Memory::Vector(packet_words.as_bytes().to_vec()));
        }
        let code = Bo::upload(backend, BoKind::Code(self.kernel.context.hwctx), self.wrap(&words))?;

        let run = Run {
            unit: self.kernel.unit as u32,
            patched_code: self.is_relocated().then_some(code.handle),
            arguments: self.arguments(code.handle.address, code.handle.bytes as u32 / 4),
        };
        let arguments = (0..self.buffers.len()).map(|index| self.argument(index)).collect();
        let objects = packets.into_iter().chain([code]).map(Arc::new).collect();
        let recording = Recording::new(vec![run], arguments, objects);
        Ok(Command { context: self.kernel.context, recording })
    }

    /// A buffer counts as written unless the control code plainly only reads it.
    fn argument(&self, index: usize) -> Argument {
        let Buffer { shared, bytes } = self.buffers[index];
        let may_write =
            self.code.buffers().get(index).is_none_or(|it| it.is_written || !it.is_read);
        Argument {
            index,
            buffer: shared.clone(),
            access: Access { bytes: bytes.clone(), may_write },
        }
    }

    /// Whether the host patches the code. An ELF without relocations leaves that to the firmware.
    fn is_relocated(&self) -> bool {
        !self.code.file.relocations.is_empty()
    }

    fn check_code(&self) -> Result<()> {
        let describe = |convention| match convention {
            Convention::Legacy => "legacy control code",
            Convention::Opcode => "transaction (TXN) control code",
        };
        let convention = self.kernel.declaration().convention();
        let is_wrapped = self.opcode == Opcode::WrappedTransaction;
        let (expected, found) = if convention != self.code.convention {
            (describe(convention), describe(self.code.convention))
        } else if is_wrapped && convention == Convention::Legacy {
            ("no opcode", "opcode 2")
        } else if is_wrapped && self.is_relocated() {
            ("a plain transaction under opcode 2", "an ELF")
        } else {
            return Ok(());
        };
        Err(Error::WrongControlCode { kernel: self.kernel.name().into(), expected, found })
    }

    fn check_buffers(&self) -> Result<()> {
        let (given, limit) = (self.buffers.len(), self.kernel.declaration().buffers().len());
        if given > limit {
            return Err(Error::TooManyBuffers { kernel: self.kernel.name().into(), given, limit });
        }
        let backend = &self.kernel.context.backend;
        if !self.buffers.iter().all(|buffer| Arc::ptr_eq(&buffer.shared.bo.backend, backend)) {
            return Err(Error::WrongOwner { object: "buffer", owner: "device" });
        }
        for (index, used) in self.code.buffers().iter().enumerate() {
            let needed = used.bytes;
            match self.buffers.get(index).map(|buffer| buffer.len() as u64) {
                None if needed > 0 => return Err(Error::MissingBuffer { index, needed }),
                Some(actual) if actual < needed => {
                    return Err(Error::ShortBuffer { index, needed, actual });
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// The address of a data buffer. One that was left out is at 0, where nothing is mapped.
    fn address_of(&self, index: usize) -> u64 {
        self.buffers
            .get(index)
            .map_or(0, |buffer| buffer.shared.bo.handle.address + buffer.bytes.start as u64)
    }

    /// The control code and the control packets, with every relocation applied.
    fn relocate(&self, packets: Option<&Bo>) -> (Vec<u32>, Vec<u32>) {
        let file = &self.code.file;
        let (mut words, mut packet_words) = (file.words.clone(), file.packets.clone());
        for relocation in &file.relocations {
            let address = match relocation.target {
                RelocationTarget::Buffer(index) => self.address_of(index),
                RelocationTarget::Packets => packets.map_or(0, |bo| bo.handle.address),
            };
            let field = match relocation.site {
                RelocationSite::Code(word) => &mut words[word..],
                RelocationSite::Packets(word) => &mut packet_words[word..],
            };
            relocation.apply(field, address + DMA_HOST_OFFSET);
        }
        (words, packet_words)
    }

    /// The control code as the opcode wants it in memory.
    fn wrap(&self, words: &[u32]) -> Vec<u8> {
        let code = words.as_bytes();
        match self.opcode {
            Opcode::Transaction => code.to_vec(),
            Opcode::WrappedTransaction => {
                let bytes = (size_of::<TransactionWrapper>() + code.len()) as u32;
                [TransactionWrapper { kind: 0, bytes }.as_bytes(), code].concat()
            }
        }
    }

    fn arguments(&self, code_address: u64, code_words: u32) -> Vec<u8> {
        let (opcode, translation) = match self.opcode {
            Opcode::Transaction => (OPCODE_TRANSACTION, 0),
            Opcode::WrappedTransaction => (OPCODE_WRAPPED_TRANSACTION, DMA_HOST_OFFSET),
        };
        let mut arguments = match self.code.convention {
            Convention::Legacy => {
                LegacyArguments { code_address, code_words: code_words.into() }.as_bytes().to_vec()
            }
            Convention::Opcode => {
                let leading =
                    TransactionArguments { opcode, code_address, code_length: code_words };
                leading.as_bytes().to_vec()
            }
        };
        let declared = 0..self.kernel.declaration().buffers().len();
        arguments.extend(declared.flat_map(|at| (self.address_of(at) + translation).to_le_bytes()));
        arguments
    }
}

impl fmt::Debug for Command {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Command").field("context", &self.context).finish_non_exhaustive()
    }
}
