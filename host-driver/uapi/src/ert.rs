//! What a command's buffer object holds: a [`Header`], and the words that it counts.
//!
//! | opcode | the words |
//! |---|---|
//! | [`opcode::START_CU`] | masks of compute units, then the kernel's arguments |
//! | [`opcode::START_NPU`] | masks, a [`StartNpu`], its properties, then the arguments |
//! | [`opcode::CMD_CHAIN`] | a [`Chain`], then a 64-bit handle for each command |

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

const STATE_MASK: u32 = 0xf;
const EXTRA_MASKS_SHIFT: u32 = 10;
const COUNT_SHIFT: u32 = 12;
const OPCODE_SHIFT: u32 = 23;
const TYPE_SHIFT: u32 = 28;

/// A packet's first word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(transparent)]
pub struct Header(pub u32);

impl Header {
    /// The most words that can follow.
    pub const MAX_COUNT: usize = (1 << 11) - 1;

    /// Of a new command with `count` words, among them `masks` masks of compute units.
    ///
    /// # Panics
    /// If `count` is over [`MAX_COUNT`](Self::MAX_COUNT), or there are over four masks.
    pub const fn new(opcode: u32, masks: usize, count: usize) -> Self {
        assert!(count <= Self::MAX_COUNT && masks <= 4);
        let extra_masks = masks.saturating_sub(1) as u32;
        Self(
            packet_type::CU << TYPE_SHIFT
                | opcode << OPCODE_SHIFT
                | (count as u32) << COUNT_SHIFT
                | extra_masks << EXTRA_MASKS_SHIFT
                | state::NEW,
        )
    }

    /// One of [`state`], which the driver writes.
    pub const fn state(self) -> u32 {
        self.0 & STATE_MASK
    }

    /// The same packet in another state.
    pub const fn with_state(self, state: u32) -> Self {
        Self(self.0 & !STATE_MASK | state & STATE_MASK)
    }

    /// One of [`opcode`].
    pub const fn opcode(self) -> u32 {
        self.0 >> OPCODE_SHIFT & ((1 << (TYPE_SHIFT - OPCODE_SHIFT)) - 1)
    }

    /// How many words follow.
    pub const fn count(self) -> usize {
        (self.0 >> COUNT_SHIFT) as usize & Self::MAX_COUNT
    }

    /// How many of them are masks. The lowest bit that is set in those is the compute unit's index.
    pub const fn masks(self) -> usize {
        match self.opcode() {
            opcode::CMD_CHAIN => 0,
            _ => 1 + (self.0 >> EXTRA_MASKS_SHIFT & 0b11) as usize,
        }
    }
}

layouts! {
    /// Names control code that the host has patched.
    struct StartNpu(ert_npu_data, 16) {
        instruction_buffer: u64, instruction_buffer_size: u32, instruction_prop_count: u32,
    }
    /// Starts a list of commands. The driver sets `error_index` to the one that failed.
    struct Chain(ert_cmd_chain_data, 24) {
        command_count: u32, submit_index: u32, error_index: u32, reserved: [u32; 3],
    }
}

constants! {
    /// What a packet asks for.
    mod opcode("ERT_"): u32 {
        START_CU = 0, START_DPU = 18, CMD_CHAIN = 19, START_NPU = 20, START_NPU_PREEMPT = 21,
        START_NPU_PREEMPT_ELF = 22,
    }
    /// How far a command has come.
    mod state("ERT_CMD_STATE_"): u32 {
        NEW = 1, QUEUED = 2, RUNNING = 3, COMPLETED = 4, ERROR = 5, ABORT = 6, SUBMITTED = 7, TIMEOUT = 8,
        NORESPONSE = 9,
    }
    /// Who a packet is for. The driver does not look.
    mod packet_type("ERT_"): u32 { CU = 3 }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_header_gives_back_its_fields() {
        let header = Header::new(opcode::START_NPU, 2, 0x405);
        assert_eq!(header, Header(0x3a40_5401));
        assert_eq!(
            (header.opcode(), header.masks(), header.count()),
            (opcode::START_NPU, 2, 0x405)
        );
        assert_eq!(header.with_state(state::TIMEOUT), Header(0x3a40_5408));
        assert_eq!(Header::new(opcode::CMD_CHAIN, 0, 8).masks(), 0);
    }
}
