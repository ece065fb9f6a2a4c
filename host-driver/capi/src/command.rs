//! Recording and submitting commands.

use std::ffi::c_char;
use std::mem::MaybeUninit;

use bennu::Command;

use crate::arguments::{create, free, handles, required, text};
use crate::buffer::BennuBuffer;
use crate::context::BennuContext;
use crate::fence::BennuFence;
use crate::files::BennuControlCode;
use crate::status::BennuStatus;

/// A run of a kernel, or a chain of them, checked once and submitted any number of times.
pub struct BennuCommand(pub(crate) Command);

/// Records a run of `code` on `count` buffers, in the kernel's order. `kernel` may be null unless the xclbin has
/// several that differ.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bennu_command_create(
    context: Option<&BennuContext>,
    kernel: *const c_char,
    code: Option<&BennuControlCode>,
    buffers: *const *mut BennuBuffer,
    count: usize,
    out: Option<&mut MaybeUninit<*mut BennuCommand>>,
) -> BennuStatus {
    create(out, || {
        let (context, code) = (&required(context, "context")?.0, &required(code, "code")?.0);
        // SAFETY: the header asks for a string, and for so many handles.
        let (name, buffers) = unsafe { (text(kernel), handles(buffers, count, "buffers")?) };
        let kernel = name.map_or_else(|| context.default_kernel(), |name| context.kernel(&name))?;
        Ok(BennuCommand(kernel.command(code).buffers(buffers.iter().map(|it| &it.0)).build()?))
    })
}

/// Joins `count` commands of one context into one, which no other context interrupts.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bennu_command_chain(
    commands: *const *mut BennuCommand,
    count: usize,
    out: Option<&mut MaybeUninit<*mut BennuCommand>>,
) -> BennuStatus {
    create(out, || {
        // SAFETY: the header asks for so many handles.
        let commands = unsafe { handles(commands, count, "commands") }?;
        Ok(BennuCommand(Command::chain(commands.iter().map(|it| &it.0))?))
    })
}

/// Frees a command. Its submissions go on.
#[unsafe(no_mangle)]
pub extern "C" fn bennu_command_free(command: Option<Box<BennuCommand>>) {
    free(command);
}

/// Adds a command to its context's queue, and returns at once. Only the fence tells how the command ends.
#[unsafe(no_mangle)]
pub extern "C" fn bennu_queue_submit(
    context: Option<&BennuContext>,
    command: Option<&BennuCommand>,
    out: Option<&mut MaybeUninit<*mut BennuFence>>,
) -> BennuStatus {
    create(out, || {
        Ok(BennuFence(
            required(context, "context")?.0.queue().submit(&required(command, "command")?.0)?,
        ))
    })
}
