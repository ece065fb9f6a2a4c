//! The SRAM that holds the message rings, and the registers that point into them.

use bennu_abi::mailbox::{CHANNELS, Channel};
use bennu_abi::pci::Bar;
use bennu_regs::management::Pending;

/// The registers of one ring, in the order of their addresses.
type RingRegisters = [u32; 3];
const TAIL: usize = 0;
const HEAD: usize = 1;
const INTERRUPT_FLAG: usize = 2;

/// A channel's two rings, in the order of their addresses.
const REQUESTS: usize = 0;
const RESPONSES: usize = 1;

pub(super) struct Mailbox {
    sram: Box<[u32]>,
    channels: [[RingRegisters; 2]; CHANNELS as usize],
    /// The channels whose request ring is not empty.
    requests: Pending,
}

impl Mailbox {
    pub fn new() -> Self {
        let sram = vec![0; Bar::Sram.bytes() as usize / 4].into();
        Self { sram, channels: Default::default(), requests: Pending::empty() }
    }

    pub fn read_sram(&self, offset: u32) -> u32 {
        self.sram.get(offset as usize / 4).copied().unwrap_or(0)
    }

    pub fn write_sram(&mut self, offset: u32, value: u32) {
        if let Some(word) = self.sram.get_mut(offset as usize / 4) {
            *word = value;
        }
    }

    pub fn read_register(&self, offset: u32) -> u32 {
        decode(offset).map_or(0, |(channel, ring, register)| self.channels[channel][ring][register])
    }

    /// Writes a register, and returns the vector to raise if that sets a clear interrupt flag.
    pub fn write_register(&mut self, offset: u32, value: u32) -> Option<usize> {
        let (channel, ring, register) = decode(offset)?;
        let rings = &mut self.channels[channel];
        let before = std::mem::replace(&mut rings[ring][register], value);
        let has_request = rings[REQUESTS][HEAD] != rings[REQUESTS][TAIL];
        self.requests.set(Pending::request(channel as u8), has_request);
        (ring == RESPONSES && register == INTERRUPT_FLAG && before == 0 && value != 0)
            .then_some(channel)
    }

    pub fn requests(&self) -> Pending {
        self.requests
    }
}

/// The channel, ring and register at an offset of the mailbox BAR.
fn decode(offset: u32) -> Option<(usize, usize, usize)> {
    let address = Bar::Mailbox.device_address()?.checked_add(offset)?;
    let offset = address.checked_sub(Channel::FIRST_REGISTER)?;
    let ring = (offset / Channel::RING_STRIDE) as usize;
    let register = (offset % Channel::RING_STRIDE / 4) as usize;
    (ring / 2 < CHANNELS.into() && register <= INTERRUPT_FLAG).then_some((
        ring / 2,
        ring % 2,
        register,
    ))
}
