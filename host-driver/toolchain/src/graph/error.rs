//! Why a graph is refused.

use std::fmt;

use bennu_regs::TileCoord;

use crate::kernel::KernelError;
use crate::{LinkError, PackError};

/// Why a graph cannot be built.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum GraphError {
    /// The graph does not fit the array, or passes a limit of the builder.
    #[error(transparent)]
    Shortage(#[from] Shortage),
    /// A size or an address is not one that the hardware can use.
    #[error("{what} is {value}, and must be a {}multiple of {unit}", if *value == 0 { "positive " } else { "" })]
    NotMultiple {
        /// Which number.
        what: String,
        /// The number.
        value: u64,
        /// What it must be a multiple of.
        unit: u64,
    },
    /// Something reaches outside the buffer, object or axis that it belongs to.
    #[error("{what} goes from {start} to {end}, outside 0 to {size}")]
    OutOfBounds {
        /// What reaches outside.
        what: String,
        /// Where it starts.
        start: i64,
        /// Where it ends.
        end: i64,
        /// How far it may go.
        size: u64,
    },
    /// A consumer wants more or less than a run gives it, so the graph would hang or leave data behind.
    #[error("{consumer} takes {taken} bytes of {stream} in a run, but {given} are sent")]
    Unbalanced {
        /// The stream.
        stream: String,
        /// Who takes from it.
        consumer: String,
        /// The bytes that the consumer takes.
        taken: u64,
        /// The bytes that the stream carries.
        given: u64,
    },
    /// The graph would stop for good, and no queue that the builder may deepen would help.
    #[error("the graph would deadlock: {}", waits.join("; "))]
    Deadlock {
        /// Who waits for what, round the cycle.
        waits: Vec<String>,
    },
    /// A part of the graph is not connected or used as it must be.
    #[error("{subject} {problem}")]
    Misuse {
        /// The stream, node, kernel or pattern.
        subject: String,
        /// What is wrong with it.
        problem: Problem,
    },
    /// A core's program does not compile.
    #[error("{node}: {error}")]
    Kernel {
        /// The node or kernels on the core.
        node: String,
        /// The compiler's error.
        error: Box<KernelError>,
    },
    /// A core's external kernels cannot be linked.
    #[error("{node}: {error}")]
    Link {
        /// The node or kernels on the core.
        node: String,
        /// The linker's error.
        error: Box<LinkError>,
    },
    /// The files cannot be packed.
    #[error(transparent)]
    Pack(#[from] PackError),
}

/// What is wrong in a [`GraphError::Misuse`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages say it")]
pub enum Problem {
    #[error("must be 1 to {longest} letters, digits, hyphens or underscores")]
    Name { longest: usize },
    #[error("belongs to another graph or node")]
    Foreign,
    #[error("has {0} producers, and needs one")]
    Producers(usize),
    #[error("is never used")]
    Unused,
    #[error("is empty")]
    Empty,
    #[error("takes {expected} {what}, not {given}")]
    Count { what: &'static str, expected: usize, given: usize },
    #[error("needs {expected} as argument {position}")]
    Argument { position: usize, expected: &'static str },
    #[error("has no parameter {name:?}; it has {known:?}")]
    NoParameter { name: String, known: Vec<String> },
    #[error("could be any of {0:?}")]
    Ambiguous(Vec<String>),
    #[error("has two defaults, {0} and {1}")]
    Defaults(i32, i32),
    #[error("is possible only {0}")]
    Only(&'static str),
    #[error("gives back an object of {0} that it does not hold")]
    NotHeld(String),
    #[error("ends a run holding {objects} of the objects of {stream}")]
    StillHeld { stream: String, objects: u64 },
    #[error("opens {opened} loops and conditions, and closes {closed}")]
    Nesting { opened: usize, closed: usize },
    #[error(
        "divides by zero, overflows 32 bits, has over 256 operators in one value, or uses an index outside its loop"
    )]
    Arithmetic,
    #[error("is pinned to {0}, which is not a free compute tile of the partition")]
    Pin(TileCoord),
    #[error("cannot be placed with its cascade going to the next tile south or east")]
    Cascade,
    #[error("has more than one {0}")]
    Several(&'static str),
    #[error("must name each of the {0} axes once")]
    Permutation(usize),
}

/// More of a resource is needed than there is.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub struct Shortage {
    /// What ran out.
    pub resource: Resource,
    /// Where, unless it is the whole partition.
    pub tile: Option<TileCoord>,
    /// How much is needed.
    pub needed: u64,
    /// How much there is.
    pub available: u64,
    /// What it is needed for.
    pub users: String,
}

impl fmt::Display for Shortage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { resource, tile, needed, available, users } = self;
        match tile {
            Some(tile) => write!(f, "tile {tile}")?,
            None => f.write_str("the graph")?,
        }
        let missing = needed.saturating_sub(*available);
        write!(f, " needs {needed} {resource} and has {available}, {missing} too few, for {users}")
    }
}

/// What a graph can run out of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the names say it")]
pub enum Resource {
    Columns,
    Cores,
    DataMemory,
    ProgramMemory,
    Locks,
    Descriptors,
    InputChannels,
    OutputChannels,
    Routes,
    /// The objects in one queue, which a lock counts.
    QueueDepth,
    /// How often a memory tile sends an object, which a lock counts.
    Replays,
    /// The fields of the one descriptor that must hold all the padded axes of a pattern.
    Padding,
    HostBuffers,
    HostTransfers,
    Streams,
    /// The objects that one stream carries in a run.
    Objects,
    /// The calls, takes, releases and loop passes of one core in a run.
    Steps,
    /// The depth of a node's loops and conditions.
    Nesting,
}

impl fmt::Display for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Columns => "columns",
            Self::Cores => "cores",
            Self::DataMemory => "bytes of data memory",
            Self::ProgramMemory => "bytes of program memory",
            Self::Locks => "locks",
            Self::Descriptors => "descriptors",
            Self::InputChannels => "incoming DMA channels",
            Self::OutputChannels => "outgoing DMA channels",
            Self::Routes => "routes through the switches",
            Self::QueueDepth => "objects in one queue",
            Self::Replays => "replays of an object",
            Self::Padding => "as a descriptor's padded dimensions, wrap or padding",
            Self::HostBuffers => "host buffers",
            Self::HostTransfers => "host transfers",
            Self::Streams => "streams",
            Self::Objects => "objects in one stream",
            Self::Steps => "steps of one core",
            Self::Nesting => "levels of nesting",
        })
    }
}

pub(crate) type Result<T, E = GraphError> = std::result::Result<T, E>;

impl Resource {
    /// Refuses to need more than is available.
    pub(crate) fn check(
        self,
        tile: Option<TileCoord>,
        needed: impl TryInto<u64>,
        available: impl TryInto<u64>,
        users: impl FnOnce() -> String,
    ) -> Result<(), Shortage> {
        let needed = needed.try_into().unwrap_or(u64::MAX);
        let available = available.try_into().unwrap_or(u64::MAX);
        if needed <= available {
            return Ok(());
        }
        Err(Shortage { resource: self, tile, needed, available, users: users() })
    }
}

impl Problem {
    pub(crate) fn of(self, subject: impl Into<String>) -> GraphError {
        GraphError::Misuse { subject: subject.into(), problem: self }
    }
}

/// Checks that `value` is a positive multiple of `unit`, and returns how many times.
pub(crate) fn whole(value: u64, unit: u64, what: impl FnOnce() -> String) -> Result<u64> {
    if value > 0 && value.is_multiple_of(unit) {
        Ok(value / unit)
    } else {
        Err(GraphError::NotMultiple { what: what(), value, unit })
    }
}

/// Checks that `start..end` lies within `size`.
pub(crate) fn inside(
    start: impl TryInto<i64>,
    end: impl TryInto<i64>,
    size: usize,
    what: impl FnOnce() -> String,
) -> Result<()> {
    let (start, end) = (start.try_into().unwrap_or(i64::MAX), end.try_into().unwrap_or(i64::MAX));
    if 0 <= start && start <= end && end as u64 <= size as u64 {
        Ok(())
    } else {
        Err(GraphError::OutOfBounds { what: what(), start, end, size: size as u64 })
    }
}
