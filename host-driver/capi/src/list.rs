//! Recording operators, and running what was recorded.

use std::ffi::c_char;
use std::mem::MaybeUninit;
use std::sync::{Mutex, MutexGuard, PoisonError};

use bennu::Buffer;
use bennu_ops::{CommandBuffer, CommandList, Operator, Submission};

use crate::arguments::{create, free, handles, required, strings};
use crate::buffer::BennuBuffer;
use crate::device::BennuDevice;
use crate::fence::BennuStatistics;
use crate::metacommand::BennuOperator;
use crate::status::{BennuStatus, guard};

/// Operators' initializations and executions, recorded in order.
pub struct BennuCommandList(Mutex<CommandList>);

/// A closed list, with a context of its own. It can be submitted any number of times.
pub struct BennuCommandBuffer(CommandBuffer);

/// One submission of a command buffer.
pub struct BennuSubmission(Submission);

type Record = fn(&mut CommandList, &Operator, &[(&str, &Buffer)]) -> bennu_ops::Result<()>;

impl BennuCommandList {
    fn lock(&self) -> MutexGuard<'_, CommandList> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// # Safety
/// `names` and `buffers` are null, or point to `count` strings and handles.
unsafe fn record(
    how: Record,
    list: Option<&BennuCommandList>,
    op: Option<&BennuOperator>,
    (names, buffers, count): (*const *const c_char, *const *mut BennuBuffer, usize),
) -> BennuStatus {
    guard(|| {
        // SAFETY: the caller's promise.
        let (names, buffers) =
            unsafe { (strings(names, count, "names")?, handles(buffers, count, "buffers")?) };
        let bound: Vec<_> =
            names.iter().zip(buffers).map(|(name, it)| (name.as_str(), &it.0)).collect();
        Ok(how(&mut required(list, "list")?.lock(), &required(op, "op")?.0, &bound)?)
    })
}

/// Makes an empty list.
#[unsafe(no_mangle)]
pub extern "C" fn bennu_command_list_create(
    out: Option<&mut MaybeUninit<*mut BennuCommandList>>,
) -> BennuStatus {
    create(out, || Ok(BennuCommandList(Mutex::default())))
}

/// Records the packing of an operator's weights into its persistent buffer, with `count` named buffers.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bennu_command_list_initialize(
    list: Option<&BennuCommandList>,
    op: Option<&BennuOperator>,
    names: *const *const c_char,
    buffers: *const *mut BennuBuffer,
    count: usize,
) -> BennuStatus {
    // SAFETY: the header asks for so many strings and handles.
    unsafe { record(CommandList::initialize, list, op, (names, buffers, count)) }
}

/// Records one execution, with `count` named buffers. Its outputs must overlap none of the others.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bennu_command_list_execute(
    list: Option<&BennuCommandList>,
    op: Option<&BennuOperator>,
    names: *const *const c_char,
    buffers: *const *mut BennuBuffer,
    count: usize,
) -> BennuStatus {
    // SAFETY: the header asks for so many strings and handles.
    unsafe { record(CommandList::execute, list, op, (names, buffers, count)) }
}

/// Makes a context and commands for what the list holds now.
#[unsafe(no_mangle)]
pub extern "C" fn bennu_command_list_close(
    list: Option<&BennuCommandList>,
    device: Option<&BennuDevice>,
    out: Option<&mut MaybeUninit<*mut BennuCommandBuffer>>,
) -> BennuStatus {
    create(out, || {
        Ok(BennuCommandBuffer(
            required(list, "list")?.lock().close(&required(device, "device")?.0)?,
        ))
    })
}

/// Frees a list. Command buffers that were made of it go on.
#[unsafe(no_mangle)]
pub extern "C" fn bennu_command_list_free(list: Option<Box<BennuCommandList>>) {
    free(list);
}

/// Queues everything that was recorded, and returns at once.
#[unsafe(no_mangle)]
pub extern "C" fn bennu_command_buffer_submit(
    commands: Option<&BennuCommandBuffer>,
    out: Option<&mut MaybeUninit<*mut BennuSubmission>>,
) -> BennuStatus {
    create(out, || Ok(BennuSubmission(required(commands, "commands")?.0.submit()?)))
}

/// Frees a command buffer and its context. Its submissions that have not ended are cancelled.
#[unsafe(no_mangle)]
pub extern "C" fn bennu_command_buffer_free(commands: Option<Box<BennuCommandBuffer>>) {
    free(commands);
}

/// Waits for a submission's end, and returns its first failure if it has one. `statistics` may be null.
#[unsafe(no_mangle)]
pub extern "C" fn bennu_submission_wait(
    submission: Option<&BennuSubmission>,
    statistics: Option<&mut BennuStatistics>,
) -> BennuStatus {
    guard(|| {
        let total = required(submission, "submission")?.0.wait()?;
        statistics.map_or(Ok(()), |it| it.set(total))
    })
}

/// Frees a submission. Its work goes on.
#[unsafe(no_mangle)]
pub extern "C" fn bennu_submission_free(submission: Option<Box<BennuSubmission>>) {
    free(submission);
}
