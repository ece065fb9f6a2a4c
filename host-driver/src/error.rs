//! What can go wrong, before and after a command is submitted.

use std::collections::BTreeSet;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use bennu_board::DiagnosisKind;

use crate::ContextInfo;
use crate::diagnosis::Deadlock;
use crate::names::Names;

/// The result of a call to this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call or a command failed. Buffers are counted from 0, in the kernel's order.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The bytes are not a sound xclbin.
    #[error("{reason}")]
    #[non_exhaustive]
    InvalidXclbin {
        /// What is wrong, and where.
        reason: String,
    },
    /// The bytes are not sound control code.
    #[error("{reason}")]
    #[non_exhaustive]
    InvalidControlCode {
        /// What is wrong, and where.
        reason: String,
    },
    /// The bytes are not a sound `.json` of an application.
    #[error("it is not a valid description of an application: {reason}")]
    #[non_exhaustive]
    InvalidDescription {
        /// What is wrong, and where.
        reason: String,
    },
    /// No run-time parameter has this name.
    #[error(
        "there is no parameter {name:?}; there are {}",
        if available.is_empty() { "none".into() } else { available.join(", ") }
    )]
    #[non_exhaustive]
    UnknownParameter {
        /// The name that was asked for.
        name: String,
        /// Those that there are.
        available: Vec<String>,
    },
    /// Several run-time parameters go by this short name.
    #[error("the parameter {name:?} could be {}", matches.join(" or "))]
    #[non_exhaustive]
    AmbiguousParameter {
        /// The name that was asked for.
        name: String,
        /// Their full names.
        matches: Vec<String>,
    },
    /// A value is too large for a run-time parameter.
    #[error("{name} has 32 bits, and cannot be {value}")]
    #[non_exhaustive]
    ParameterRange {
        /// The parameter.
        name: String,
        /// The value.
        value: i64,
    },
    /// The file was built for another NPU.
    #[error(
        "it was built for {target} ({evidence}); Bennu runs Phoenix and Hawk Point applications"
    )]
    #[non_exhaustive]
    WrongDevice {
        /// That device's name.
        target: &'static str,
        /// How the file shows it.
        evidence: String,
    },
    /// The file that was named as [firmware](crate::DeviceOptions::firmware) cannot be booted.
    #[error("cannot boot {}: {reason}", .path.display())]
    #[non_exhaustive]
    InvalidFirmware {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        reason: String,
    },
    /// An environment variable has a value with no meaning.
    #[error("{variable} cannot be {value:?}: it takes {expected}")]
    #[non_exhaustive]
    InvalidSetting {
        /// The variable's name.
        variable: &'static str,
        /// Its value.
        value: String,
        /// The values that it can have.
        expected: &'static str,
    },
    /// The device node is missing, forbidden, or not a Phoenix NPU.
    #[error("cannot use {}: {reason}", .path.display())]
    #[non_exhaustive]
    DeviceUnavailable {
        /// The node.
        path: PathBuf,
        /// What is wrong with it.
        reason: String,
    },
    /// Only the model can do what was asked.
    #[error("{what} needs the model, and this device is a real NPU")]
    #[non_exhaustive]
    Unsupported {
        /// What was asked.
        what: &'static str,
    },
    /// The xclbin has no kernel of that name.
    #[error("the xclbin has no kernel {name:?}; it has {available:?}")]
    #[non_exhaustive]
    UnknownKernel {
        /// The name asked for.
        name: String,
        /// The names that there are.
        available: Vec<String>,
    },
    /// The xclbin has several kernels that differ, and none was named.
    #[error("the xclbin has several kernels, so one must be named: {available:?}")]
    #[non_exhaustive]
    AmbiguousKernel {
        /// The names that there are.
        available: Vec<String>,
    },
    /// The kernel does not take this kind of control code.
    #[error("kernel {kernel:?} takes {expected}, but this is {found}")]
    #[non_exhaustive]
    WrongControlCode {
        /// The kernel's name.
        kernel: String,
        /// The kind that it takes.
        expected: &'static str,
        /// The kind that it was given.
        found: &'static str,
    },
    /// The control code uses a buffer that was not given.
    #[error("buffer {index} is missing: the control code needs {needed} bytes in it")]
    #[non_exhaustive]
    MissingBuffer {
        /// The buffer.
        index: usize,
        /// The bytes that the control code reaches.
        needed: u64,
    },
    /// The control code reaches past the end of a buffer.
    #[error(
        "buffer {index} is too short: it has {actual} bytes and the control code needs {needed}"
    )]
    #[non_exhaustive]
    ShortBuffer {
        /// The buffer.
        index: usize,
        /// The bytes that the control code reaches.
        needed: u64,
        /// The buffer's size.
        actual: u64,
    },
    /// More buffers were given than the kernel declares.
    #[error("{given} buffers were given, but kernel {kernel:?} takes at most {limit}")]
    #[non_exhaustive]
    TooManyBuffers {
        /// The kernel's name.
        kernel: String,
        /// How many were given.
        given: usize,
        /// How many it declares.
        limit: usize,
    },
    /// A command was submitted while a view of one of its buffers was alive.
    #[error("buffer {index} is being read or written by the host; drop the view first")]
    #[non_exhaustive]
    BufferInUse {
        /// The buffer.
        index: usize,
    },
    /// A view was asked for while one that excludes it was alive, on another part of the allocation or leaked.
    #[error("another view of the buffer's memory is alive; drop it first")]
    #[non_exhaustive]
    BufferViewed,
    /// The buffer's memory has been [taken](crate::Buffer::take) back.
    #[error("the buffer's memory has been taken back")]
    #[non_exhaustive]
    BufferLost,
    /// A sub-buffer would not lie within its buffer, or would start within a word.
    #[error(
        "bytes {start}..{end} are no slice of {len}: one lies within the buffer, and starts at a multiple of 4"
    )]
    #[non_exhaustive]
    InvalidRange {
        /// The first byte asked for.
        start: usize,
        /// The byte after the last.
        end: usize,
        /// The buffer's size.
        len: usize,
    },
    /// A chain was asked for with no commands.
    #[error("a chain needs at least one command")]
    #[non_exhaustive]
    EmptyChain,
    /// The device has all the contexts that it can.
    #[error("all {} contexts are in use: {}", .holders.len(), list(.holders))]
    #[non_exhaustive]
    TooManyContexts {
        /// Those contexts.
        holders: Vec<ContextInfo>,
    },
    /// Every place for the context overlaps another, and one of the two wants columns of its own.
    #[error("no {columns} adjacent columns can be had; there is {}", list(.holders))]
    #[non_exhaustive]
    ColumnsTaken {
        /// The context's width.
        columns: u8,
        /// The contexts that there are.
        holders: Vec<ContextInfo>,
    },
    /// The call needs the firmware, and the device is suspended.
    #[error("the device is suspended")]
    #[non_exhaustive]
    Suspended,
    /// Objects of different devices or contexts were mixed.
    #[error("the {object} belongs to another {owner}")]
    #[non_exhaustive]
    WrongOwner {
        /// What was passed.
        object: &'static str,
        /// The kind of thing that it belongs to.
        owner: &'static str,
    },
    /// A request is larger than the device allows, or than it has left.
    #[error("{requested} {what} are needed, and {available} are available")]
    #[non_exhaustive]
    OutOfResources {
        /// What ran out.
        what: &'static str,
        /// How many were asked for.
        requested: u64,
        /// How many there are.
        available: u64,
    },
    /// The firmware would not run the overlay or the control code.
    #[error("{0}")]
    Rejected(Diagnosis),
    /// The command made the array do something illegal, or something that is not modelled.
    #[error("{0}")]
    Fault(Diagnosis),
    /// The command waits for something that can never happen.
    #[error("{0}")]
    Deadlock(Diagnosis),
    /// The command used up its [cycle budget](crate::ContextOptions::cycle_budget).
    #[error("{0}")]
    Timeout(Diagnosis),
    /// The fence's context or timeline was dropped before the fence ended.
    #[error("the fence was abandoned: its context or timeline was dropped")]
    #[non_exhaustive]
    Abandoned,
    /// The command was not run, because a fence that its queue [waited for](crate::Queue::wait_for) failed.
    #[error("cancelled by an earlier failure: {cause}")]
    #[non_exhaustive]
    Cancelled {
        /// The failure at the root.
        cause: Arc<Error>,
    },
    /// The firmware had to be restarted while it ran the command, which may have done part of its work.
    #[error("the device was reset during the command: {reason}")]
    #[non_exhaustive]
    Reset {
        /// What the firmware did.
        reason: String,
    },
    /// The device or its firmware broke the protocol or stopped, and restarting it did not help.
    #[error("the device failed: {reason}")]
    #[non_exhaustive]
    Device {
        /// What it did.
        reason: String,
    },
}

impl Error {
    /// The device's account of a command that failed on it.
    pub fn diagnosis(&self) -> Option<&Diagnosis> {
        match self {
            Self::Rejected(it) | Self::Fault(it) | Self::Deadlock(it) | Self::Timeout(it) => {
                Some(it)
            }
            _ => None,
        }
    }

    /// The error of a command that failed on the model.
    pub(crate) fn diagnosed(diagnosis: &bennu_board::Diagnosis, names: &Names) -> Self {
        let variant = match diagnosis.kind() {
            DiagnosisKind::Rejected => Self::Rejected,
            DiagnosisKind::Fault => Self::Fault,
            DiagnosisKind::Deadlock => Self::Deadlock,
            DiagnosisKind::Timeout => Self::Timeout,
        };
        let tiles: BTreeSet<_> = match diagnosis.fault() {
            Some(fault) => [fault.tile].into(),
            None => diagnosis.waits().iter().map(|wait| wait.tile).collect(),
        };
        let chain = diagnosis.deadlock().into_iter().flat_map(|it| &it.chain);
        let faulted =
            diagnosis.fault().and_then(|it| names.note((it.tile.column, it.tile.row), it.pc()?));
        let notes = faulted.into_iter().chain(chain.filter_map(|link| names.note_on(&link.party)));
        variant(Diagnosis {
            text: notes
                .fold(diagnosis.to_string(), |text, note| text + "\n  note: " + &note)
                .into(),
            tiles: tiles.into_iter().map(|tile| (tile.column, tile.row)).collect(),
            command: diagnosis.failure().command as usize,
            is_stuck: diagnosis.is_stuck(),
            deadlock: diagnosis.deadlock().cloned().map(Arc::new),
        })
    }

    /// The error of whatever waited for something that failed with this one.
    pub(crate) fn cancellation(&self) -> Self {
        match self {
            Self::Cancelled { .. } => self.clone(),
            _ => Self::Cancelled { cause: Arc::new(self.clone()) },
        }
    }

    pub(crate) fn device(reason: impl fmt::Display) -> Self {
        Self::Device { reason: reason.to_string() }
    }

    /// Refuses a request for more of `what` than is `available`.
    pub(crate) fn at_most(available: usize, what: &'static str, requested: usize) -> Result<()> {
        if requested <= available {
            return Ok(());
        }
        Err(Self::OutOfResources { what, requested: requested as u64, available: available as u64 })
    }
}

fn list(contexts: &[ContextInfo]) -> String {
    contexts.iter().map(ToString::to_string).collect::<Vec<_>>().join("; ")
}

/// The device's account of a failed command. It prints what happened and where, in as many lines as that takes.
#[derive(Clone, Debug)]
pub struct Diagnosis {
    pub(crate) text: Arc<str>,
    pub(crate) tiles: Arc<[(u8, u8)]>,
    pub(crate) command: usize,
    pub(crate) is_stuck: bool,
    pub(crate) deadlock: Option<Arc<Deadlock>>,
}

impl Diagnosis {
    /// The account of a device that says nothing more than `text`.
    pub(crate) fn plain(text: &str, command: usize) -> Self {
        Self { text: text.into(), tiles: Arc::new([]), command, is_stuck: false, deadlock: None }
    }

    /// The column and row of the tile that faulted, or else of each tile in which something waits.
    pub fn tiles(&self) -> &[(u8, u8)] {
        &self.tiles
    }

    /// The position in its [chain](crate::Command::chain) of the command that failed; 0 if there was no chain.
    pub fn command(&self) -> usize {
        self.command
    }

    /// Whether the command could never have ended. A timeout that is not stuck was still working, and may only be slow.
    pub fn is_stuck(&self) -> bool {
        self.is_stuck
    }

    /// The root cause and the chain of who waits for whom, if the command [is stuck](Self::is_stuck).
    pub fn deadlock(&self) -> Option<&Deadlock> {
        self.deadlock.as_deref()
    }
}

impl fmt::Display for Diagnosis {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.text)
    }
}
