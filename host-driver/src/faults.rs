//! Ways to break a device, for tests of recovery. They are no part of the stable API.

use crate::backend::Hwctx;
use crate::{Context, Device};

/// One of a channel's two rings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ring {
    /// From the driver to the firmware.
    Requests,
    /// From the firmware to the driver.
    Responses,
}

pub(crate) enum Fault {
    HangFirmware,
    LoseInterrupts(u32),
    /// With no context, a ring of the management channel.
    CorruptRing(Option<Hwctx>, Ring),
}

/// Stops the microcontroller dead, until the driver restarts it.
pub fn hang_firmware(device: &Device) {
    device.backend.inject(Fault::HangFirmware);
}

/// Drops the next `count` interrupts.
pub fn lose_interrupts(device: &Device, count: u32) {
    device.backend.inject(Fault::LoseInterrupts(count));
}

/// Garbles the oldest unread message in one of a context's rings or, if there is none, its tail.
pub fn corrupt_ring(context: &Context, ring: Ring) {
    context.shared.backend.inject(Fault::CorruptRing(Some(context.shared.hwctx), ring));
}

/// As [`corrupt_ring`], for the management channel.
pub fn corrupt_management_ring(device: &Device, ring: Ring) {
    device.backend.inject(Fault::CorruptRing(None, ring));
}
