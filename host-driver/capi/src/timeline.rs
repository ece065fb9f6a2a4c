//! Counters that order queues and the host.

use std::mem::MaybeUninit;

use bennu::Timeline;

use crate::arguments::{create, free, give, required};
use crate::context::BennuContext;
use crate::device::BennuDevice;
use crate::fence::BennuFence;
use crate::status::{BennuStatus, guard};

/// A 64-bit counter that the host or any queue of a device raises.
pub struct BennuTimeline(Timeline);

/// Makes a counter at 0.
#[unsafe(no_mangle)]
pub extern "C" fn bennu_timeline_create(
    device: Option<&BennuDevice>,
    out: Option<&mut MaybeUninit<*mut BennuTimeline>>,
) -> BennuStatus {
    create(out, || Ok(BennuTimeline(required(device, "device")?.0.create_timeline())))
}

/// The highest value signalled so far.
#[unsafe(no_mangle)]
pub extern "C" fn bennu_timeline_value(
    timeline: Option<&BennuTimeline>,
    out: Option<&mut MaybeUninit<u64>>,
) -> BennuStatus {
    give(out, || Ok(required(timeline, "timeline")?.0.value()))
}

/// Raises the counter to `value`, unless it is that high already.
#[unsafe(no_mangle)]
pub extern "C" fn bennu_timeline_signal(
    timeline: Option<&BennuTimeline>,
    value: u64,
) -> BennuStatus {
    guard(|| {
        required(timeline, "timeline")?.0.signal(value);
        Ok(())
    })
}

/// Makes a fence that ends once the counter is at least `value`.
#[unsafe(no_mangle)]
pub extern "C" fn bennu_timeline_fence(
    timeline: Option<&BennuTimeline>,
    value: u64,
    out: Option<&mut MaybeUninit<*mut BennuFence>>,
) -> BennuStatus {
    create(out, || Ok(BennuFence(required(timeline, "timeline")?.0.fence(value))))
}

/// Frees a timeline. Fences of values that no queue will signal are cancelled.
#[unsafe(no_mangle)]
pub extern "C" fn bennu_timeline_free(timeline: Option<Box<BennuTimeline>>) {
    free(timeline);
}

/// Raises `timeline` to `value` once all that the context was given before has ended, and returns at once. The
/// signal carries the queue's first failure since its previous one.
#[unsafe(no_mangle)]
pub extern "C" fn bennu_queue_signal(
    context: Option<&BennuContext>,
    timeline: Option<&BennuTimeline>,
    value: u64,
) -> BennuStatus {
    guard(|| {
        Ok(required(context, "context")?
            .0
            .queue()
            .signal(&required(timeline, "timeline")?.0, value)?)
    })
}
