//! A context's columns. Every access that a program makes to the array is relocated and confined
//! here.

use core::ops::Range;

use bennu_regs::management::{Activity, Control, FaultKind, Mark, PartitionRegister};
use bennu_regs::{
    Channel, ChannelFlags, ChannelStatus, DmaRegister, Geometry, Register, TileCoord, TileKind,
};

use crate::Cause;
use crate::bus::{Bus, BusError, Hardware, halves, wide};
use crate::memory::Region;
use crate::tokens::Tokens;

/// A range of columns, and the bank of the management block that controls it.
#[derive(Clone, Copy)]
pub(crate) struct Partition {
    pub bank: u8,
    pub first_column: u8,
    pub width: u8,
    pub geometry: Geometry,
}

impl Partition {
    /// The physical columns.
    pub fn columns(self) -> Range<u8> {
        self.first_column..self.first_column.saturating_add(self.width)
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.columns().start < other.columns().end && other.columns().start < self.columns().end
    }

    /// Tells the bank its columns, and the address space of their DMA while it has them open.
    pub fn claim(self, hardware: &mut Hardware<impl Bus>, pasid: u16) {
        hardware.write_bank(self.bank, PartitionRegister::FirstColumn, self.first_column.into());
        hardware.write_bank(self.bank, PartitionRegister::Columns, self.width.into());
        hardware.write_bank(self.bank, PartitionRegister::Pasid, pasid.into());
    }

    /// Gives up the bank. The columns are left alone, for they may be another's by now.
    pub fn release(self, hardware: &mut Hardware<impl Bus>) {
        hardware.write_bank(self.bank, PartitionRegister::Control, Control::Release as u32);
    }

    /// Resets or opens the columns. Neither leaves an old token standing.
    pub fn control(self, hardware: &mut Hardware<impl Bus>, tokens: &mut Tokens, action: Control) {
        hardware.write_bank(self.bank, PartitionRegister::Control, action as u32);
        tokens.forget(self.columns());
    }

    pub fn mark(self, hardware: &mut Hardware<impl Bus>, mark: Mark) {
        hardware.write_bank(self.bank, PartitionRegister::Mark, mark as u32);
    }

    /// Tells the block where the next command's control code is, so that it can explain a failure.
    pub fn announce_code(self, hardware: &mut Hardware<impl Bus>, code: Region) {
        let [low, high] = halves(code.address());
        hardware.write_bank(self.bank, PartitionRegister::CodeLow, low);
        hardware.write_bank(self.bank, PartitionRegister::CodeHigh, high);
        hardware.write_bank(self.bank, PartitionRegister::CodeWords, code.words());
    }

    pub fn announce_operation(self, hardware: &mut Hardware<impl Bus>, index: u32) {
        hardware.write_bank(self.bank, PartitionRegister::Operation, index);
    }

    pub fn activity(self, hardware: &mut Hardware<impl Bus>) -> Activity {
        Activity::decode(hardware.read_bank(self.bank, PartitionRegister::Activity))
            .unwrap_or(Activity::Working)
    }

    pub fn fault(self, hardware: &mut Hardware<impl Bus>) -> Option<FaultKind> {
        FaultKind::decode(hardware.read_bank(self.bank, PartitionRegister::Fault))
    }

    /// The cycles that a message may take.
    pub fn budget(self, hardware: &mut Hardware<impl Bus>) -> u64 {
        let low = hardware.read_bank(self.bank, PartitionRegister::BudgetLow);
        wide(low, hardware.read_bank(self.bank, PartitionRegister::BudgetHigh))
    }

    /// The physical tile that a program means by `tile`.
    pub fn locate(self, tile: TileCoord) -> Result<TileCoord, Cause> {
        if tile.column >= self.width || tile.row >= self.geometry.rows() {
            return Err(Cause::OutsidePartition { tile, columns: self.width });
        }
        Ok(TileCoord::new(self.first_column.saturating_add(tile.column), tile.row))
    }

    /// How a program would name a physical tile, if it is one of this partition's.
    pub fn relative(self, tile: TileCoord) -> Option<TileCoord> {
        let column = tile.column.checked_sub(self.first_column)?;
        (column < self.width).then_some(TileCoord::new(column, tile.row))
    }

    pub fn read(self, hardware: &mut Hardware<impl Bus>, address: u32) -> Result<u32, Cause> {
        self.access(address, |physical| hardware.read_array(physical))
    }

    pub fn write(
        self,
        hardware: &mut Hardware<impl Bus>,
        address: u32,
        value: u32,
    ) -> Result<(), Cause> {
        self.access(address, |physical| hardware.write_array(physical, value))
    }

    pub fn write_masked(
        self,
        hardware: &mut Hardware<impl Bus>,
        address: u32,
        mask: u32,
        value: u32,
    ) -> Result<(), Cause> {
        let kept = self.read(hardware, address)? & !mask;
        self.write(hardware, address, kept | value & mask)
    }

    /// Whether `address` is a channel's task queue, and that queue has no room.
    pub fn is_full_queue(
        self,
        hardware: &mut Hardware<impl Bus>,
        address: u32,
    ) -> Result<bool, Cause> {
        let Some((tile, Register::Dma(DmaRegister::Queue(channel)))) =
            self.geometry.decode(address)
        else {
            return Ok(false);
        };
        Ok(usize::from(self.status(hardware, tile, channel)?.queued) >= Channel::QUEUE_DEPTH)
    }

    /// Whether an interface tile has a task that has yet to write to host memory.
    pub fn has_output_pending(self, hardware: &mut Hardware<impl Bus>) -> Result<bool, Cause> {
        for tile in (0..self.width).map(|column| TileCoord::new(column, 0)) {
            if !self.geometry.has_dma(self.locate(tile)?) {
                continue;
            }
            for channel in (0..TileKind::Interface.channels()).map(Channel::s2mm) {
                if self.status(hardware, tile, channel)?.flags.contains(ChannelFlags::RUNNING) {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    fn status(
        self,
        hardware: &mut Hardware<impl Bus>,
        tile: TileCoord,
        channel: Channel,
    ) -> Result<ChannelStatus, Cause> {
        let address = self.geometry.address(tile, Register::Dma(DmaRegister::Status(channel)));
        address.map_or(Ok(0), |address| self.read(hardware, address)).map(ChannelStatus::decode)
    }

    fn access<T>(
        self,
        address: u32,
        access: impl FnOnce(u32) -> Result<T, BusError>,
    ) -> Result<T, Cause> {
        let (tile, offset) = TileCoord::split(address);
        access(self.locate(tile)?.address(offset)).map_err(|_| Cause::Register { tile, offset })
    }
}
