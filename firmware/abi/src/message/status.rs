//! Telemetry and the column status dump, both of which the firmware writes into host memory.

use super::Status;

/// The contexts for which [`Counters`] has room.
pub const TELEMETRY_CONTEXTS: usize = 16;

codes! {
    /// A set of telemetry.
    struct TelemetryKind {
        /// What AMD's tools ask for by default.
        DEFAULT = 0,
        /// Health.
        HEALTH = 1,
        /// Errors.
        ERRORS = 2,
        /// Profiling.
        PROFILING = 3,
        /// Debugging.
        DEBUG = 4,
    }
}

wire! {
    /// Asks for [`Counters`].
    struct GetTelemetry[16] {
        /// Which set.
        kind: TelemetryKind,
        /// Where they go, in the management address space.
        address: u64,
        /// The room there.
        bytes: u32,
    }

    /// Says how much telemetry was written. Alone among the responses, it ends with its status.
    struct TelemetryResponse[16] {
        /// The layout's major version.
        major: u32,
        /// The layout's minor version.
        minor: u32,
        /// The bytes written.
        bytes: u32,
        /// How the request ended.
        status: Status,
    }

    /// The start of the telemetry that XRT's shim reads. The arrays go by context id.
    struct Counters[392] {
        /// Error interrupts from the array.
        interrupts: u64,
        /// Execution messages that have started to run.
        started: [u64; TELEMETRY_CONTEXTS],
        /// Times that the context has had to take its columns from another.
        scheduled: [u64; TELEMETRY_CONTEXTS],
        /// Requests taken from the context's ring; AMD's count of system calls.
        requests: [u64; TELEMETRY_CONTEXTS],
    }

    /// Asks for the state of columns.
    ///
    /// The dump is as XRT reads it, version 1.1. Each column has its compute tiles, then its memory
    /// tiles, then its interface tile. Each tile has the status words of S2MM and MM2S for each
    /// channel; the event status words of each module; a core's status, program counter, stack
    /// pointer and link register; and a byte for each lock.
    struct QueryColumnStatus[20] {
        /// Where the dump goes, in the management address space.
        address: u64,
        /// The room there.
        bytes: u32,
        /// The number of bits in `columns`.
        count: u32,
        /// A bit for each column that is wanted.
        columns: u32,
    }

    /// Says how long the dump is.
    struct ColumnStatusResponse[8] {
        /// How the request ended.
        status: Status,
        /// The bytes written.
        bytes: u32,
    }
}
