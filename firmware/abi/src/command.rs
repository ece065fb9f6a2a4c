//! Kernel arguments, and the slots of which a chain of commands is made.

/// The `functional` value of a kernel that takes [`LegacyArguments`] and legacy control code.
pub const LEGACY_FUNCTION: u8 = 1;
/// The kernel opcode for a wrapped transaction. The host adds
/// [`DMA_HOST_OFFSET`](crate::pci::DMA_HOST_OFFSET) to each buffer's address.
pub const OPCODE_WRAPPED_TRANSACTION: u64 = 2;
/// The kernel opcode for a bare transaction. The firmware adds
/// [`DMA_HOST_OFFSET`](crate::pci::DMA_HOST_OFFSET) to the first [`TRANSLATED_BUFFERS`] buffers.
pub const OPCODE_TRANSACTION: u64 = 3;
/// How many buffers the firmware translates. Compilers fold the offset into patches of later ones.
pub const TRANSLATED_BUFFERS: usize = 5;
/// The most bytes in a chain.
pub const MAX_CHAIN_BYTES: u32 = 4096;

codes! {
    /// What an [`NpuSlot`] holds.
    struct SlotKind {
        /// `ERT_START_CU`: the arguments name the control code.
        KERNEL = 1,
        /// `ERT_START_NPU`: the slot names a transaction that the host has patched.
        PATCHED = 2,
        /// As `PATCHED`, with code to save and restore the array. Not on Phoenix.
        PREEMPTIBLE = 3,
        /// The transaction loads its own overlay. Not on Phoenix.
        FULL_ELF = 4,
    }
}

wire! {
    /// Starts a command in a [`ChainExecuteBuffer`](crate::message::ChainExecuteBuffer) list.
    struct BufferSlot[8] {
        /// The compute unit's index.
        unit: u32,
        /// How many words of arguments follow.
        argument_words: u32,
    }

    /// Starts a command in a [`ChainExecuteDpu`](crate::message::ChainExecuteDpu) list.
    struct DpuSlot[24] {
        /// The transaction's device address.
        code_address: u64,
        /// Its size.
        code_bytes: u32,
        /// How many of the following words precede the kernel's arguments.
        properties: u32,
        /// The compute unit's index.
        unit: u32,
        /// How many words follow.
        argument_words: u32,
    }

    /// Starts a command in a [`ChainExecuteNpu`](crate::message::ChainExecuteNpu) list.
    struct NpuSlot[52] {
        /// Whether the code is named here or in the arguments.
        kind: SlotKind,
        /// The transaction's device address.
        code_address: u64,
        /// For preemption, which Phoenix lacks.
        save_address: u64,
        /// Likewise.
        restore_address: u64,
        /// The transaction's size.
        code_bytes: u32,
        /// For preemption.
        save_bytes: u32,
        /// Likewise.
        restore_bytes: u32,
        /// How many of the following words precede the kernel's arguments.
        properties: u32,
        /// The compute unit's index.
        unit: u32,
        /// How many words follow.
        argument_words: u32,
    }

    /// The first arguments of a kernel with [`LEGACY_FUNCTION`]. A 64-bit address for each buffer follows.
    struct LegacyArguments[16] {
        /// The control code's device address.
        code_address: u64,
        /// Its length.
        code_words: u64,
    }

    /// The first arguments of any other kernel. A 64-bit address for each buffer follows.
    struct TransactionArguments[20] {
        /// [`OPCODE_TRANSACTION`] or [`OPCODE_WRAPPED_TRANSACTION`].
        opcode: u64,
        /// The control code's device address.
        code_address: u64,
        /// Its length: in words from older hosts, in bytes from newer ones.
        code_length: u32,
    }

    /// What precedes the transaction under [`OPCODE_WRAPPED_TRANSACTION`].
    struct TransactionWrapper[8] {
        /// Zero.
        kind: u32,
        /// The size of the wrapper and the transaction together.
        bytes: u32,
    }
}
