//! The typed parts of a [`Diagnosis`](crate::Diagnosis), and the findings of [checking](crate::DeviceOptions::check).
//!
//! A tile is its column and row. Columns count from the start of the context's partition, as they do in the
//! application's own files.

#[doc(inline)]
pub use bennu_board::account::{
    Awaited, Deadlock, Finding, FindingKind, Link, Party, RootCause, Severity,
};
