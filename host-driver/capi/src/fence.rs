//! Learning how a command ended.

use std::time::Duration;

use bennu::{Fence, Statistics};

use crate::arguments::{check_size, free, required};
use crate::context::BennuContext;
use crate::status::{BennuStatus, Failure, Result, guard};

/// A timeout that never runs out.
#[allow(dead_code, reason = "it is for the header")]
pub const BENNU_FOREVER: i64 = -1;

/// The end of a submission, or a timeline's reaching of a value.
pub struct BennuFence(pub(crate) Fence);

/// What a command did, as modelled.
#[repr(C)]
pub struct BennuStatistics {
    /// The size of this structure.
    pub struct_size: usize,
    /// Array cycles from the start of the control code to its end.
    pub cycles: u64,
    /// Array cycles spent before that in loading the overlay. Unless it is zero, the tiles have lost their state.
    pub load_cycles: u64,
    /// Bundles issued by all cores of the context.
    pub bundles: u64,
}

impl BennuStatistics {
    pub(crate) fn set(&mut self, statistics: Statistics) -> Result {
        check_size::<Self>(self.struct_size, "statistics")?;
        let Statistics { cycles, load_cycles, bundles, .. } = statistics;
        *self = Self { cycles, load_cycles, bundles, ..*self };
        Ok(())
    }
}

/// Waits for the fence, and returns how it ended, as often as it is asked; or BENNU_STATUS_PENDING after
/// `timeout_ns`. A timeout of zero only looks, and one below zero never runs out.
#[unsafe(no_mangle)]
pub extern "C" fn bennu_fence_wait(fence: Option<&BennuFence>, timeout_ns: i64) -> BennuStatus {
    guard(|| {
        let fence = &required(fence, "fence")?.0;
        let outcome = match timeout_ns.try_into() {
            Ok(nanoseconds) => fence.wait_timeout(Duration::from_nanos(nanoseconds)),
            Err(_) => Some(fence.wait()),
        };
        let pending =
            || Failure { status: BennuStatus::Pending, message: "the fence has not ended".into() };
        Ok(outcome.ok_or_else(pending)?.map(drop)?)
    })
}

/// What the fence's command has done so far.
#[unsafe(no_mangle)]
pub extern "C" fn bennu_fence_statistics(
    fence: Option<&BennuFence>,
    statistics: Option<&mut BennuStatistics>,
) -> BennuStatus {
    guard(|| required(statistics, "statistics")?.set(required(fence, "fence")?.0.progress()))
}

/// Frees a fence. Its command goes on.
#[unsafe(no_mangle)]
pub extern "C" fn bennu_fence_free(fence: Option<Box<BennuFence>>) {
    free(fence);
}

/// Holds back whatever the context is given from now on until `fence` has ended, and returns at once. If the fence
/// fails, the next command or signal is cancelled.
#[unsafe(no_mangle)]
pub extern "C" fn bennu_queue_wait_for(
    context: Option<&BennuContext>,
    fence: Option<&BennuFence>,
) -> BennuStatus {
    guard(|| Ok(required(context, "context")?.0.queue().wait_for(&required(fence, "fence")?.0)?))
}
