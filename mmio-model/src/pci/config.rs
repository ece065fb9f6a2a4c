//! Configuration space: a type 0 header, and the power-management, PCI Express and MSI-X
//! capabilities.

use bennu_abi::pci::{Bar, DEVICE_ID, MSIX_VECTORS, REVISION, VENDOR_ID};

use super::msix::{self, MsixControl};

const WORDS: usize = 64;

const IDENTITY: usize = 0x00;
const COMMAND_AND_STATUS: usize = 0x04;
const CLASS_AND_REVISION: usize = 0x08;
const FIRST_BAR: usize = 0x10;
const SUBSYSTEM: usize = 0x2C;
const CAPABILITY_LIST: usize = 0x34;
const POWER_MANAGEMENT: usize = 0x50;
const EXPRESS: usize = 0x64;
const MSIX: usize = 0xC0;

/// Signal processing controller, other.
const CLASS: u32 = 0x11_8000;
const HAS_CAPABILITIES: u32 = 1 << 20;
/// Memory space, bus master and interrupt disable.
const COMMAND_BITS: u32 = 1 << 1 | 1 << 2 | 1 << 10;
const BAR_64_BIT_PREFETCHABLE: u32 = 0b1100;
const POWER_STATE: u32 = 0b11;
const NO_SOFT_RESET: u32 = 1 << 3;
const MSIX_ENABLE: u32 = 1 << 31;
const MSIX_MASK_ALL: u32 = 1 << 30;

#[derive(Clone, Copy, Default)]
struct Word {
    value: u32,
    writable: u32,
}

pub(super) struct ConfigSpace([Word; WORDS]);

impl ConfigSpace {
    pub fn new() -> Self {
        let mut words = [Word::default(); WORDS];
        let mut set = |offset: usize, value, writable| words[offset / 4] = Word { value, writable };
        let capability = |id: u32, next: usize, upper: u32| id | (next as u32) << 8 | upper << 16;
        let identity = u32::from(DEVICE_ID) << 16 | u32::from(VENDOR_ID);

        set(IDENTITY, identity, 0);
        set(COMMAND_AND_STATUS, HAS_CAPABILITIES, COMMAND_BITS);
        set(CLASS_AND_REVISION, CLASS << 8 | u32::from(REVISION), 0);
        set(SUBSYSTEM, identity, 0);
        for bar in Bar::ALL {
            let offset = FIRST_BAR + 4 * usize::from(bar.index());
            let is_wide = bar == Bar::Sram;
            set(offset, if is_wide { BAR_64_BIT_PREFETCHABLE } else { 0 }, !(bar.bytes() - 1));
            if is_wide {
                set(offset + 4, 0, u32::MAX);
            }
        }

        set(CAPABILITY_LIST, POWER_MANAGEMENT as u32, 0);
        // Version 3 of power management, and a version 2 Express endpoint.
        set(POWER_MANAGEMENT, capability(0x01, EXPRESS, 3), 0);
        set(POWER_MANAGEMENT + 4, NO_SOFT_RESET, POWER_STATE);
        set(EXPRESS, capability(0x10, MSIX, 2), 0);
        set(MSIX, capability(0x11, 0, MSIX_VECTORS as u32 - 1), MSIX_ENABLE | MSIX_MASK_ALL);
        set(MSIX + 4, msix::TABLE | u32::from(Bar::Msix.index()), 0);
        set(MSIX + 8, msix::PENDING_BITS | u32::from(Bar::Msix.index()), 0);
        Self(words)
    }

    pub fn read(&self, offset: u16) -> u32 {
        self.0.get(usize::from(offset / 4)).map_or(0, |word| word.value)
    }

    pub fn write(&mut self, offset: u16, value: u32) {
        if let Some(word) = self.0.get_mut(usize::from(offset / 4)) {
            word.value = word.value & !word.writable | value & word.writable;
        }
    }

    pub fn msix_control(&self) -> MsixControl {
        let word = self.0[MSIX / 4].value;
        match (word & MSIX_ENABLE != 0, word & MSIX_MASK_ALL != 0) {
            (false, _) => MsixControl::Disabled,
            (true, true) => MsixControl::AllMasked,
            (true, false) => MsixControl::Enabled,
        }
    }
}
