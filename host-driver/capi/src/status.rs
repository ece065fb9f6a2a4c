//! How a call ends.

use std::cell::RefCell;
use std::ffi::{CString, c_char};
use std::panic::{self, AssertUnwindSafe};

use bennu::Error;

/// How a call or a command ended. Later versions may add values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub enum BennuStatus {
    /// Success.
    Ok = 0,
    /// The wait ran out before the fence ended.
    Pending = 1,
    /// The arguments or the settings are wrong, or do not fit together.
    InvalidArgument = 2,
    /// The bytes are no sound xclbin, control code or firmware for this device.
    InvalidFile = 3,
    /// There are not enough contexts, columns or bytes.
    OutOfResources = 4,
    /// A mapping of the buffer is in the way.
    Busy = 5,
    /// The device is missing, or cannot do that.
    Unavailable = 6,
    /// The firmware would not run the overlay or the control code.
    Rejected = 7,
    /// The command made the array do something illegal, or something that is not modelled.
    Fault = 8,
    /// The command waits for something that can never happen.
    Deadlock = 9,
    /// The command used up its cycle budget.
    Timeout = 10,
    /// The fence's context or timeline was freed, or a fence that its queue waited for failed.
    Cancelled = 11,
    /// The device was reset, or has stopped working.
    DeviceFailed = 12,
    /// A bug in Bennu. Free the handles that the call was given.
    Internal = 13,
}

pub type Result<T = ()> = std::result::Result<T, Failure>;

pub struct Failure {
    pub status: BennuStatus,
    pub message: String,
}

thread_local! {
    static LAST_ERROR: RefCell<CString> = RefCell::default();
}

/// Why this thread's last failed call failed, with the diagnosis if a command did. It is never null, and lasts until
/// the thread's next failure.
#[unsafe(no_mangle)]
pub extern "C" fn bennu_last_error() -> *const c_char {
    LAST_ERROR.try_with(|message| message.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}

/// Runs a function's body, and turns a failure or a panic into a status.
pub fn guard(body: impl FnOnce() -> Result) -> BennuStatus {
    let outcome = panic::catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|payload| {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        let text = text.or(payload.downcast_ref::<&str>().copied()).unwrap_or("no message");
        Err(Failure { status: BennuStatus::Internal, message: format!("Bennu panicked: {text}") })
    });
    let Err(Failure { status, message }) = outcome else { return BennuStatus::Ok };
    let message = CString::new(message.replace('\0', "\\0")).unwrap_or_default();
    // A thread that is ending has nowhere to keep it.
    LAST_ERROR.try_with(|last| last.replace(message)).ok();
    status
}

impl Failure {
    pub fn invalid(message: impl Into<String>) -> Self {
        Self { status: BennuStatus::InvalidArgument, message: message.into() }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        use Error::*;
        let status = match error {
            InvalidXclbin { .. }
            | InvalidControlCode { .. }
            | InvalidFirmware { .. }
            | WrongDevice { .. } => BennuStatus::InvalidFile,
            OutOfResources { .. } | TooManyContexts { .. } | ColumnsTaken { .. } => {
                BennuStatus::OutOfResources
            }
            BufferInUse { .. } | BufferViewed { .. } => BennuStatus::Busy,
            DeviceUnavailable { .. } | Unsupported { .. } | Suspended { .. } => {
                BennuStatus::Unavailable
            }
            Rejected(_) => BennuStatus::Rejected,
            Fault(_) => BennuStatus::Fault,
            Deadlock(_) => BennuStatus::Deadlock,
            Timeout(_) => BennuStatus::Timeout,
            Abandoned { .. } | Cancelled { .. } => BennuStatus::Cancelled,
            Reset { .. } | Device { .. } => BennuStatus::DeviceFailed,
            _ => BennuStatus::InvalidArgument,
        };
        Self { status, message: error.to_string() }
    }
}

impl From<bennu_ops::Error> for Failure {
    fn from(error: bennu_ops::Error) -> Self {
        use bennu_ops::Error::{Build, Device, Unsupported};
        match error {
            Device(error) => error.into(),
            Unsupported(_) | Build(_) => {
                Self { status: BennuStatus::Unavailable, message: error.to_string() }
            }
            _ => Self::invalid(error.to_string()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_a_status_and_a_message() {
        assert_eq!(guard(|| panic!("byte {}", '\0')), BennuStatus::Internal);
        assert_eq!(LAST_ERROR.take().to_str(), Ok("Bennu panicked: byte \\0"));
    }
}
