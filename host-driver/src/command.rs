//! Recording a command: checking its buffers, placing its control code and laying out its arguments.

use std::fmt;
use std::sync::Arc;

use bennu_abi::command::{
    LegacyArguments, OPCODE_TRANSACTION, OPCODE_WRAPPED_TRANSACTION, TransactionArguments,
    TransactionWrapper,
};
use bennu_abi::pci::DMA_HOST_OFFSET;
use bennu_xclbin::{Convention, RelocationSite, RelocationTarget};
use zerocopy::IntoBytes;

use crate::backend::{Bo, BoKind, Packet};
use crate::buffer::SharedBuffer;
use crate::context::SharedContext;
use crate::memory::Memory;
use crate::{Buffer, ControlCode, Error, Kernel, Result};

/// A run of a kernel, recorded once and submitted any number of times.
#[derive(Clone)]
pub struct Command {
    pub(crate) context: Arc<SharedContext>,
    pub(crate) recording: Arc<Recording>,
}

/// All that must stay alive while a command is on the device.
pub(crate) struct Recording {
    pub packet: Arc<Packet>,
    /// Each distinct buffer with its position among the arguments, in the order in which buffers are locked.
    pub buffers: Vec<(usize, Arc<SharedBuffer>)>,
    /// The control code and its control packets.
    _objects: Vec<Bo>,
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
                .sync_to_device(packets.address, Memory::Vector(packet_words.as_bytes().to_vec()));
        }
        let image = self.wrap(&words);
        let code_bytes = image.len() as u32;
        let code = Bo::upload(backend, image)?;

        let mut buffers: Vec<_> =
            self.buffers.iter().map(|it| it.shared.clone()).enumerate().collect();
        buffers.sort_by_key(|(_, buffer)| Arc::as_ptr(buffer));
        buffers.dedup_by_key(|(_, buffer)| Arc::as_ptr(buffer));
        let reachable = buffers.iter().map(|(_, buffer)| &buffer.bo).chain(&packets);
        let packet = Arc::new(Packet {
            unit: self.kernel.unit as u32,
            patched_code: self.is_relocated().then_some((code.address, code_bytes)),
            arguments: self.arguments(code.address.0, code_bytes / 4),
            buffers: reachable.map(|bo| bo.address).collect(),
        });
        let _objects = packets.into_iter().chain([code]).collect();
        let recording = Arc::new(Recording { packet, buffers, _objects });
        Ok(Command { context: self.kernel.context, recording })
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
        self.buffers.get(index).map_or(0, |buffer| buffer.shared.bo.address.0)
    }

    /// The control code and the control packets, with every relocation applied.
    fn relocate(&self, packets: Option<&Bo>) -> (Vec<u32>, Vec<u32>) {
        let file = &self.code.file;
        let (mut words, mut packet_words) = (file.words.clone(), file.packets.clone());
        for relocation in &file.relocations {
            let address = match relocation.target {
                RelocationTarget::Buffer(index) => self.address_of(index),
                RelocationTarget::Packets => packets.map_or(0, |bo| bo.address.0),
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
