//! What is thrown at the device, and who may suffer from it.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::thread;

use anyhow::{Result, bail};
use bennu::faults::{self, Ring};
use bennu::{Context, ContextOptions, ControlCode, Error, Xclbin};
use bennu_regs::{Channel, Descriptor, Task, TileCoord};
use bennu_toolchain::{Script, Version};
use fastrand::Rng;

use super::Shared;
use super::tenant::create_context;
use crate::fixtures::Fixture;

/// The cycles that a core may count for.
const HANG_BUDGET: u64 = 50_000;
const UNMAPPED: u64 = 0xBAD_0000_0000;

/// Something that goes wrong while commands are in flight.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    /// Another context's core counts until its budget ends.
    Hang,
    /// A command waits for a token that no task issues.
    Deadlock,
    /// A command's descriptor points at no buffer.
    BadDescriptor,
    /// One of the context's rings is overwritten.
    CorruptRing,
    /// One of the management channel's rings is overwritten.
    CorruptManagementRing,
    /// Some interrupts do not arrive.
    LostInterrupts,
    /// The context is dropped.
    DroppedContext,
    /// The device is suspended and resumed.
    Suspend,
    /// The firmware stops answering, and has to be restarted.
    FirmwareHang,
}

impl Fault {
    /// Every kind.
    pub const ALL: [Self; 9] = [
        Self::Hang,
        Self::Deadlock,
        Self::BadDescriptor,
        Self::CorruptRing,
        Self::CorruptManagementRing,
        Self::LostInterrupts,
        Self::DroppedContext,
        Self::Suspend,
        Self::FirmwareHang,
    ];

    /// Causes the fault, other than by dropping `context`, which is for its owner to do. Returns
    /// how many commands it has submitted there, which use the interface tile `host`.
    pub(super) fn inject(
        self,
        shared: &Shared,
        context: &Context,
        host: TileCoord,
        rng: &mut Rng,
    ) -> Result<u64> {
        let device = &shared.device;
        let ring = if rng.bool() { Ring::Requests } else { Ring::Responses };
        let alone = || shared.sabotage.lock().expect("no tenant panicked");
        match self {
            Self::Hang => {
                let (_alone, fixture) = (alone(), Fixture::spin());
                let mut options = ContextOptions::default();
                options.cycle_budget = Some(HANG_BUDGET);
                let other =
                    create_context(device, &Xclbin::from_bytes(&fixture.xclbin())?, &options)?;
                self.submit_broken(shared, &other, &fixture.transaction())?;
            }
            Self::Deadlock | Self::BadDescriptor => {
                let (mut script, channel) = (Script::new(host.column + 1)?, Channel::mm2s(0));
                if self == Self::BadDescriptor {
                    script.descriptor(host, 0, &Descriptor::new(UNMAPPED, 1))?;
                    script.start(host, channel, Task { descriptor: 0, repeats: 0, token: true })?;
                }
                script.wait(host, channel)?;
                self.submit_broken(shared, context, &script.to_transaction(Version::V0_1)?)?;
                return Ok(1);
            }
            Self::CorruptRing => faults::corrupt_ring(context, ring),
            Self::LostInterrupts => faults::lose_interrupts(device, rng.u32(1..4)),
            Self::DroppedContext => {}
            Self::Suspend => {
                let _alone = alone();
                device.suspend()?;
                thread::yield_now();
                device.resume()?;
            }
            Self::CorruptManagementRing | Self::FirmwareHang => {
                let _alone = alone();
                shared.restarts.advance();
                if self == Self::FirmwareHang {
                    faults::hang_firmware(device);
                } else {
                    faults::corrupt_management_ring(device, ring);
                }
                thread::yield_now();
                // This asks the firmware, so by its end the driver has found out and recovered.
                device.telemetry()?;
                shared.restarts.advance();
            }
        }
        Ok(0)
    }

    /// Runs control code that has this fault. Its fence must give the reason.
    fn submit_broken(self, shared: &Shared, context: &Context, code: &[u8]) -> Result<()> {
        let code = ControlCode::from_bytes(code)?;
        let buffers =
            code.buffers().iter().map(|it| shared.device.create_buffer(it.bytes as usize));
        let buffers = buffers.collect::<bennu::Result<Vec<_>>>()?;
        let command = context.default_kernel()?.command(&code).buffers(&buffers).build()?;
        let epoch = shared.restarts.epoch();
        match (self, shared.signals.watch(context.queue().submit(&command)?).outcome()?) {
            (Self::Hang, Err(Error::Timeout(_)))
            | (Self::Deadlock, Err(Error::Deadlock(_)))
            | (Self::BadDescriptor, Err(Error::Fault(_))) => Ok(()),
            (_, Err(Error::Reset { .. })) if shared.restarts.any_since(epoch) => Ok(()),
            (_, outcome) => bail!("a command with the fault {self:?} ended as {outcome:?}"),
        }
    }
}

/// A count that is odd while the firmware may be restarting, which fails the commands it runs.
#[derive(Default)]
pub(super) struct Restarts(AtomicU64);

impl Restarts {
    pub fn epoch(&self) -> u64 {
        self.0.load(SeqCst)
    }

    pub fn any_since(&self, epoch: u64) -> bool {
        epoch % 2 == 1 || self.epoch() != epoch
    }

    fn advance(&self) {
        self.0.fetch_add(1, SeqCst);
    }
}
