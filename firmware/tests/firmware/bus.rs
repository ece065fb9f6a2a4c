//! A device with no behaviour of its own: each test says what the array does.

use std::collections::{HashMap, VecDeque};

use bennu_abi::mailbox::{CHANNELS, Channel, RingMemory};
use bennu_abi::pci::HEAP_ADDRESS;
use bennu_firmware::{Bus, Event, Failure, Firmware, Wait};
use bennu_regs::Geometry;
use bennu_regs::management::{
    ARRAY_WINDOW, Activity, Control, ErrorRecord, GlobalRegister, ManagementRegister,
    PartitionRegister, Pending, TokenRecord,
};
use embedded_hal::delay::DelayNs;
use zerocopy::FromBytes;

use crate::driver::{Device, Driver, HEAP, HEAP_BYTES};

/// The cycles that a message may take.
pub const BUDGET: u32 = 1_000_000;

pub struct FakeBus {
    words: HashMap<u32, u32>,
    heap: Vec<u8>,
    host_address: u64,
    bus_error: bool,
    pub now: u64,
    pub activity: Activity,
    /// Every write to the array, by array address.
    pub writes: Vec<(u32, u32)>,
    pub resets: usize,
    /// Tokens, each with the time at which it arrives.
    pub tokens: VecDeque<(u64, TokenRecord)>,
    pub errors: VecDeque<ErrorRecord>,
}

impl FakeBus {
    pub fn array(&mut self, address: u32) -> &mut u32 {
        self.words.entry(ARRAY_WINDOW.start + address).or_default()
    }

    fn word(&self, address: u32) -> u32 {
        self.words.get(&address).copied().unwrap_or(0)
    }

    fn has_token(&self) -> bool {
        self.tokens.front().is_some_and(|&(time, _)| time <= self.now)
    }

    fn pending(&self) -> Pending {
        let mut pending = Pending::empty();
        for channel in 0..CHANNELS {
            let ring = Channel::numbered(channel).requests;
            pending.set(Pending::request(channel), self.word(ring.head) != self.word(ring.tail));
        }
        pending.set(Pending::TOKEN, self.has_token());
        pending.set(Pending::ERROR, !self.errors.is_empty());
        pending
    }

    fn host_word(&mut self) -> Option<&mut [u8; 4]> {
        let offset = self.host_address.wrapping_sub(HEAP) as usize;
        self.host_address = self.host_address.wrapping_add(4);
        let word = self.heap.get_mut(offset..).and_then(<[u8]>::first_chunk_mut);
        self.bus_error |= word.is_none();
        word
    }
}

impl Bus for FakeBus {
    fn read(&mut self, address: u32) -> u32 {
        use {GlobalRegister::*, ManagementRegister::*};
        match ManagementRegister::decode(address) {
            Some(Global(Pending)) => self.pending().bits(),
            Some(Global(TimeLow)) => self.now as u32,
            Some(Global(BusError)) => std::mem::take(&mut self.bus_error).into(),
            Some(Global(Token)) if self.has_token() => self.tokens.pop_front().unwrap().1.encode(),
            Some(Global(Error)) => self.errors.pop_front().map_or(0, ErrorRecord::encode),
            Some(Global(HostData)) => self.host_word().map_or(0, |it| u32::from_le_bytes(*it)),
            Some(Partition(_, PartitionRegister::BudgetLow)) => BUDGET,
            Some(Partition(_, PartitionRegister::Activity)) => self.activity as u32,
            _ => self.word(address),
        }
    }

    fn write(&mut self, address: u32, value: u32) {
        use {GlobalRegister::*, ManagementRegister::*};
        self.words.insert(address, value);
        match ManagementRegister::decode(address) {
            Some(Global(HostAddressHigh)) => {
                let low = self.word(Global(HostAddressLow).address());
                self.host_address = u64::from(value) << 32 | u64::from(low);
            }
            Some(Global(HostData)) => {
                if let Some(word) = self.host_word() {
                    *word = value.to_le_bytes();
                }
            }
            Some(Partition(_, PartitionRegister::Control)) if value != Control::Open as u32 => {
                self.resets += 1;
            }
            _ if ARRAY_WINDOW.contains(&address) => {
                self.writes.push((address - ARRAY_WINDOW.start, value));
            }
            _ => {}
        }
    }
}

impl DelayNs for FakeBus {
    fn delay_ns(&mut self, ns: u32) {
        self.now += u64::from(ns);
    }
}

pub struct Fake {
    pub bus: FakeBus,
    pub firmware: Firmware,
}

impl Fake {
    pub fn events(&mut self) -> Vec<Event> {
        std::iter::from_fn(|| self.firmware.take_event()).collect()
    }

    /// The failure that was logged last.
    pub fn failure(&mut self) -> Failure {
        match self.events().pop() {
            Some(Event::CommandFailed { failure, .. }) => failure,
            other => panic!("the last event is {other:?}"),
        }
    }
}

impl RingMemory for Fake {
    fn load(&mut self, address: u32) -> u32 {
        self.bus.read(address)
    }

    fn store(&mut self, address: u32, value: u32) {
        self.bus.write(address, value);
    }
}

impl Device for Fake {
    fn settle(&mut self) {
        loop {
            match self.firmware.poll(&mut self.bus) {
                Wait::Nothing => {}
                Wait::Until(time) => {
                    self.bus.now = self.bus.tokens.front().map_or(time, |token| time.min(token.0));
                }
                Wait::Host => return,
            }
        }
    }

    fn heap(&mut self) -> &mut [u8] {
        &mut self.bus.heap
    }
}

impl Driver<Fake> {
    /// The words of the heap at a device address.
    pub fn fetch<const N: usize>(&mut self, address: u64) -> [u32; N] {
        let offset = (address - HEAP_ADDRESS) as usize;
        <[u32; N]>::read_from_prefix(&self.device.heap()[offset..]).unwrap().0
    }
}

pub fn boot() -> Driver<Fake> {
    let bus = FakeBus {
        words: HashMap::new(),
        heap: vec![0; HEAP_BYTES],
        host_address: 0,
        bus_error: false,
        now: 0,
        activity: Activity::Working,
        writes: Vec::new(),
        resets: 0,
        tokens: VecDeque::new(),
        errors: VecDeque::new(),
    };
    Driver::attach(Fake { bus, firmware: Firmware::new(Geometry::PHOENIX) })
}
