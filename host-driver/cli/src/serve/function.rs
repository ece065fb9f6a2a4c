//! The board as VFIO describes a PCI function: regions, interrupts and DMA.

use std::fs::File;
use std::io::{ErrorKind, Result};
use std::ops::Range;

use bennu_abi::pci::{Bar, MSIX_VECTORS};
use bennu_board::Board;
use vfio_bindings::bindings::vfio::{
    VFIO_IRQ_INFO_EVENTFD, VFIO_IRQ_SET_ACTION_TRIGGER, VFIO_IRQ_SET_DATA_EVENTFD,
    VFIO_IRQ_SET_DATA_NONE, VFIO_PCI_CONFIG_REGION_INDEX, VFIO_PCI_MSIX_IRQ_INDEX,
    VFIO_PCI_NUM_IRQS, VFIO_PCI_NUM_REGIONS, VFIO_REGION_INFO_FLAG_READ,
    VFIO_REGION_INFO_FLAG_WRITE, vfio_region_info,
};
use vfio_user::{DmaMapFlags, DmaUnmapFlags, IrqInfo, ServerBackend, ServerRegion};

use super::machine::Machine;
use super::memory::{GuestMemory, Piece};

const CONFIG_BYTES: u32 = 4096;
const WORD_BYTES: usize = 4;
const WIRE: u32 = VFIO_IRQ_SET_ACTION_TRIGGER | VFIO_IRQ_SET_DATA_EVENTFD;
const UNWIRE_ALL: u32 = VFIO_IRQ_SET_ACTION_TRIGGER | VFIO_IRQ_SET_DATA_NONE;

pub fn regions() -> Vec<ServerRegion> {
    let describe = |index| {
        let size = Region::numbered(index).map_or(0, Region::bytes).into();
        let flags = match size {
            0 => 0,
            _ => VFIO_REGION_INFO_FLAG_READ | VFIO_REGION_INFO_FLAG_WRITE,
        };
        let argsz = size_of::<vfio_region_info>() as u32;
        let region_info = vfio_region_info { argsz, flags, index, size, ..Default::default() };
        ServerRegion { region_info, sparse_areas: Vec::new(), mmap_fd: None }
    };
    (0..VFIO_PCI_NUM_REGIONS).map(describe).collect()
}

pub fn interrupts() -> Vec<IrqInfo> {
    let describe = |index| IrqInfo { index, flags: VFIO_IRQ_INFO_EVENTFD, count: vectors(index) };
    (0..VFIO_PCI_NUM_IRQS).map(describe).collect()
}

fn vectors(index: u32) -> u32 {
    if index == VFIO_PCI_MSIX_IRQ_INDEX { MSIX_VECTORS as u32 } else { 0 }
}

#[derive(Clone, Copy)]
enum Region {
    Bar(Bar),
    Config,
}

impl Region {
    fn numbered(index: u32) -> Option<Self> {
        let bar = Bar::ALL.into_iter().find(|bar| u32::from(bar.index()) == index);
        bar.map(Self::Bar).or((index == VFIO_PCI_CONFIG_REGION_INDEX).then_some(Self::Config))
    }

    /// The region and the bytes in it that a client's access names, if they exist.
    fn locate(index: u32, offset: u64, len: usize) -> Result<(Self, Range<usize>)> {
        let end = offset.checked_add(len as u64);
        match Self::numbered(index).zip(end) {
            Some((region, end)) if end <= region.bytes().into() => {
                Ok((region, offset as usize..end as usize))
            }
            _ => Err(ErrorKind::InvalidInput.into()),
        }
    }

    fn bytes(self) -> u32 {
        match self {
            Self::Bar(bar) => bar.bytes(),
            Self::Config => CONFIG_BYTES,
        }
    }

    fn read(self, board: &Board, offset: usize) -> [u8; WORD_BYTES] {
        u32::to_le_bytes(match self {
            Self::Bar(bar) => board.read(bar, offset as u32),
            Self::Config => board.read_config(offset as u16),
        })
    }

    fn write(self, board: &mut Board, offset: usize, word: [u8; WORD_BYTES]) {
        let value = u32::from_le_bytes(word);
        match self {
            Self::Bar(bar) => board.write(bar, offset as u32, value),
            Self::Config => board.write_config(offset as u16, value),
        }
    }
}

/// Splits an access at the board's words: each word's offset, the bytes of it, and those of the access.
fn words(bytes: Range<usize>) -> impl Iterator<Item = (usize, Range<usize>, Range<usize>)> {
    let Range { start, end } = bytes;
    let first = if start < end { start - start % WORD_BYTES } else { end };
    (first..end).step_by(WORD_BYTES).map(move |word| {
        let (from, to) = (start.max(word), end.min(word + WORD_BYTES));
        (word, from - word..to - word, from - start..to - start)
    })
}

pub struct Function<'a> {
    machine: &'a Machine,
    memory: GuestMemory,
}

impl<'a> Function<'a> {
    pub fn new(machine: &'a Machine) -> Self {
        Self { machine, memory: GuestMemory::default() }
    }
}

impl ServerBackend for Function<'_> {
    fn region_read(&mut self, index: u32, offset: u64, data: &mut [u8]) -> Result<()> {
        let (region, bytes) = Region::locate(index, offset, data.len())?;
        self.machine.access(|state| {
            for (offset, of_word, of_data) in words(bytes) {
                data[of_data].copy_from_slice(&region.read(&state.board, offset)[of_word]);
            }
        });
        Ok(())
    }

    fn region_write(&mut self, index: u32, offset: u64, data: &[u8]) -> Result<()> {
        let (region, bytes) = Region::locate(index, offset, data.len())?;
        self.machine.access(|state| {
            for (offset, of_word, of_data) in words(bytes) {
                let mut word = region.read(&state.board, offset);
                word[of_word].copy_from_slice(&data[of_data]);
                region.write(&mut state.board, offset, word);
            }
            state.react();
        });
        Ok(())
    }

    fn dma_map(
        &mut self,
        flags: DmaMapFlags,
        offset: u64,
        address: u64,
        bytes: u64,
        file: Option<File>,
    ) -> Result<()> {
        // Memory that comes without a file, such as a ROM, stays out of the board's reach.
        let Some(file) = file else { return Ok(()) };
        let piece = Piece { file, offset, bytes, is_writable: flags.contains(DmaMapFlags::WRITE) };
        self.machine.access(|state| self.memory.map(state.board.memory(), address, &piece))
    }

    fn dma_unmap(&mut self, flags: DmaUnmapFlags, address: u64, bytes: u64) -> Result<()> {
        let addresses = match flags.contains(DmaUnmapFlags::UNMAP_ALL) {
            true => 0..=u64::MAX,
            false => {
                let last = bytes.checked_sub(1).and_then(|rest| address.checked_add(rest));
                address..=last.ok_or(ErrorKind::InvalidInput)?
            }
        };
        self.machine.access(|state| self.memory.unmap(state.board.memory(), addresses));
        Ok(())
    }

    fn reset(&mut self) -> Result<()> {
        self.machine.access(|state| state.reset());
        Ok(())
    }

    fn set_irqs(
        &mut self,
        index: u32,
        flags: u32,
        start: u32,
        count: u32,
        events: Vec<File>,
    ) -> Result<()> {
        let chosen = match (flags, start.checked_add(count)) {
            (UNWIRE_ALL, _) if count == 0 => 0..vectors(index),
            (WIRE, Some(end)) if end <= vectors(index) => start..end,
            _ => return Err(ErrorKind::InvalidInput.into()),
        };
        let mut events = events.into_iter();
        self.machine.access(|state| {
            chosen.for_each(|vector| state.set_event(vector as usize, events.next()));
        });
        Ok(())
    }
}
