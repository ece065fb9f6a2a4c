//! Carries out the faults that tests ask for.

use bennu_abi::mailbox::RingMemory;

use super::hardware::Hardware;
use super::link::Link;
use crate::faults::{Fault, Ring};

/// Neither the size of a message nor an offset in a ring.
const GARBAGE: u32 = 0xBAD0_BAD1;

impl Hardware {
    pub fn inject(&mut self, fault: Fault) {
        let link = &mut self.common.link;
        match fault {
            Fault::HangFirmware => link.board.hang_firmware(),
            Fault::LoseInterrupts(count) => link.interrupts_to_lose = count,
            Fault::CorruptRing(hwctx, ring) => {
                let mailbox = match hwctx {
                    Some(hwctx) => self.contexts[&hwctx].connection.as_ref().map(|it| &it.mailbox),
                    None => self.management.as_ref().map(|it| &it.mailbox),
                };
                let Some(mailbox) = mailbox else { return };
                let ring = match ring {
                    Ring::Requests => mailbox.channel.requests,
                    Ring::Responses => mailbox.channel.responses,
                };
                let (head, tail) = (link.board.load(ring.head), link.board.load(ring.tail));
                let has_message = head != tail && head < ring.bytes;
                link.board.store(if has_message { ring.buffer + head } else { ring.tail }, GARBAGE);
            }
        }
    }
}

impl Link {
    /// The vectors among those `raised` that get through.
    pub fn lose_some(&mut self, mut raised: u16) -> u16 {
        while raised != 0 && self.interrupts_to_lose > 0 {
            raised &= raised - 1;
            self.interrupts_to_lose -= 1;
        }
        raised
    }
}
