//! Where a context's cycles went, and what it moved.
//!
//! ```
//! use bennu::profile::BottleneckKind;
//! use bennu::{ControlCode, Device, DeviceOptions, Xclbin};
//!
//! let mut options = DeviceOptions::default();
//! options.profile = Some(true);
//! let device = Device::open_with(&options)?;
//!
//! let files = bennu_toolchain::samples::stream_copy(1 << 20)?;
//! let context = device.create_context(&Xclbin::from_bytes(&files.xclbin)?)?;
//! let code = ControlCode::from_bytes(&files.control_code)?;
//! let buffers = [device.create_buffer(1 << 20)?, device.create_buffer(1 << 20)?];
//! let command = context.default_kernel()?.command(&code).buffers(&buffers).build()?;
//! context.queue().submit(&command)?.wait()?;
//!
//! let profile = context.take_profile().expect("the device profiles");
//! assert_eq!(profile.traffic().host_memory, 2 << 20);
//! assert_eq!(profile.bottleneck().map(|it| it.kind), Some(BottleneckKind::HostTransfer));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

use std::fmt;

use bennu_profile::Run;
#[doc(inline)]
pub use bennu_profile::{Bottleneck, BottleneckKind, CoreProfile, Traffic};

use crate::Context;

/// The record of some commands of one context, from [`Context::take_profile`]. All of it is modelled.
#[derive(Clone)]
pub struct Profile(pub(crate) Box<Run>);

impl Context {
    /// The profile of all that the context has run since the last call, failed commands included.
    ///
    /// It is `None` unless the device was opened with [`DeviceOptions::profile`](crate::DeviceOptions::profile).
    pub fn take_profile(&self) -> Option<Profile> {
        self.shared.backend.take_profile(self.shared.hwctx)
    }
}

impl Profile {
    /// The cycles that it covers: those of the commands' [`Statistics`](crate::Statistics), without loading.
    pub fn cycles(&self) -> u64 {
        self.0.recording.cycles
    }

    /// What limited the commands; `None` if there were none.
    pub fn bottleneck(&self) -> Option<Bottleneck> {
        self.0.bottleneck()
    }

    /// The cores that were enabled, column by column from the bottom up.
    pub fn cores(&self) -> Vec<CoreProfile> {
        self.0.cores()
    }

    /// The bytes moved at each level.
    pub fn traffic(&self) -> Traffic {
        self.0.traffic()
    }

    /// Gives the page and the trace another title than the context's name.
    #[must_use]
    pub fn with_title(mut self, title: impl Into<String>) -> Self {
        self.0.title = title.into();
        self
    }

    /// The report: one web page that loads nothing and has no script. Its layout is no part of the API.
    pub fn to_html(&self) -> String {
        self.0.to_html()
    }

    /// A trace for Perfetto, in the JSON of the Trace Event Format.
    pub fn to_trace(&self) -> String {
        self.0.to_trace()
    }

    /// How many events the trace lacks. It keeps the first 250,000 and the last 250,000.
    pub fn dropped_events(&self) -> u64 {
        self.0.recording.events.dropped().map_or(0, |(events, _)| events)
    }
}

impl fmt::Debug for Profile {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Profile").field("cycles", &self.cycles()).finish_non_exhaustive()
    }
}
