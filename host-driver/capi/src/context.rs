//! An application on its columns.

use std::ffi::c_char;
use std::mem::MaybeUninit;

use bennu::{Context, ContextOptions, Priority};

use crate::arguments::{check_size, create, free, required, text};
use crate::device::BennuDevice;
use crate::files::BennuXclbin;
use crate::status::{BennuStatus, Failure, Result};

/// Below normal.
pub const BENNU_PRIORITY_LOW: i32 = -1;
/// The default.
pub const BENNU_PRIORITY_NORMAL: i32 = 0;
/// Above normal.
pub const BENNU_PRIORITY_HIGH: i32 = 1;
/// The highest.
pub const BENNU_PRIORITY_REALTIME: i32 = 2;

/// An application on its columns, and the queue of its commands.
pub struct BennuContext(pub(crate) Context);

/// Settings of a context. A field that is zero has its default.
#[repr(C)]
pub struct BennuContextOptions {
    /// The size of this structure.
    pub struct_size: usize,
    /// What errors call the context.
    pub name: *const c_char,
    /// The modelled cycles after which a command is a timeout.
    pub cycle_budget: u64,
    /// A BENNU_PRIORITY value: whose command goes next on shared columns.
    pub priority: i32,
    /// Whether to have columns that no other context uses, so that the tiles keep their state.
    pub exclusive: bool,
}

/// Gives an application columns. `options` may be null. A seventh context is refused.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bennu_context_create(
    device: Option<&BennuDevice>,
    xclbin: Option<&BennuXclbin>,
    options: Option<&BennuContextOptions>,
    out: Option<&mut MaybeUninit<*mut BennuContext>>,
) -> BennuStatus {
    create(out, || {
        // SAFETY: the header asks for a string as the name.
        let options =
            options.map(|options| unsafe { options.convert() }).transpose()?.unwrap_or_default();
        let (device, xclbin) = (required(device, "device")?, required(xclbin, "xclbin")?);
        Ok(BennuContext(device.0.create_context_with(&xclbin.0, &options)?))
    })
}

/// Frees the handle. Once its commands are freed too, the columns are, and submissions that have not ended are
/// cancelled.
#[unsafe(no_mangle)]
pub extern "C" fn bennu_context_free(context: Option<Box<BennuContext>>) {
    free(context);
}

impl BennuContextOptions {
    /// # Safety
    /// The name is null or a C string.
    unsafe fn convert(&self) -> Result<ContextOptions> {
        check_size::<Self>(self.struct_size, "options")?;
        let mut options = ContextOptions::default();
        // SAFETY: the caller vouches for it.
        options.name = unsafe { text(self.name) };
        options.cycle_budget = (self.cycle_budget != 0).then_some(self.cycle_budget);
        options.exclusive = self.exclusive;
        options.priority = match self.priority {
            BENNU_PRIORITY_LOW => Priority::Low,
            BENNU_PRIORITY_NORMAL => Priority::Normal,
            BENNU_PRIORITY_HIGH => Priority::High,
            BENNU_PRIORITY_REALTIME => Priority::Realtime,
            other => return Err(Failure::invalid(format!("there is no priority {other}"))),
        };
        Ok(options)
    }
}
