//! Why a core hands control back, and what it is told.

use crate::Window;

/// Why [`Core::run`](crate::Core::run) returned. It happened at [`Core::bundles`](crate::Core::bundles).
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stop {
    /// The core is at the limit, or at a convenient point a little before it.
    Limit,
    /// As [`Stop::Limit`], but the core has just been once round a loop that changed nothing: it
    /// will go on so until somebody changes the memory or register that the loop reads.
    Spinning,
    /// The core is about to touch a guarded line. The next run makes that access.
    Guarded(Window),
    /// The core is about to touch an address with no memory lent for it. The next run makes the
    /// access if the memory is lent then; otherwise a load gives zero and a store is lost.
    Unmapped {
        /// The address in the core's address space.
        address: u32,
        /// Whether the access is a store.
        store: bool,
    },
    /// The core stalls until it gets an [`Answer`]. Each run before that repeats the request.
    Request(Request),
    /// The core cannot go on. Each run repeats the fault until the core is reset.
    Fault(Fault),
}

/// Something that an instruction needs from outside the core.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Request {
    /// `acq`. Answered with [`Answer::Done`] once granted.
    Acquire {
        /// The lock as the core numbers it, 0 to 63: see [`Window`].
        lock: u8,
        /// The value register, whole.
        value: i32,
    },
    /// `rel`. Answered with [`Answer::Done`].
    Release {
        /// The lock as the core numbers it, 0 to 63: see [`Window`].
        lock: u8,
        /// The value register, whole.
        value: i32,
    },
    /// `lda.tm`. Answered with [`Answer::Word`].
    ReadRegister {
        /// The pointer's 20 bits.
        address: u32,
    },
    /// `st.tm`. Answered with [`Answer::Done`].
    WriteRegister {
        /// The pointer's 20 bits.
        address: u32,
        /// The word to write.
        value: u32,
    },
    /// A word from the stream. Answered with [`Answer::Stream`], or with [`Answer::Refused`] if it
    /// does not block and there is none.
    ReadStream {
        /// Whether the core waits for a word.
        blocking: bool,
    },
    /// A word to the stream. Answered with [`Answer::Done`], or with [`Answer::Refused`] if it does
    /// not block and there is no room.
    WriteStream {
        /// The word.
        word: u32,
        /// Whether it ends a packet (TLAST).
        last: bool,
        /// Whether the core waits for room.
        blocking: bool,
    },
    /// 512 bits from the cascade. Answered with [`Answer::Cascade`].
    ReadCascade,
    /// 512 bits to the cascade. Answered with [`Answer::Done`].
    WriteCascade(Box<[u8; 64]>),
    /// The core module's timer. Answered with [`Answer::Timer`].
    ReadTimer,
    /// `event #n`. Answered with [`Answer::Done`].
    Event(u8),
    /// `done`; the pipeline has drained. After [`Answer::Done`] the core goes on with the next
    /// bundle whenever it is run.
    Done,
}

/// The outcome of a [`Request`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Answer {
    /// It was carried out.
    Done,
    /// A stream access that does not block found no word, or no room.
    Refused,
    /// A register's value.
    Word(u32),
    /// A word from the stream.
    Stream {
        /// The word.
        word: u32,
        /// Whether it ends a packet (TLAST).
        last: bool,
    },
    /// 512 bits from the cascade.
    Cascade(Box<[u8; 64]>),
    /// The timer's value.
    Timer(u64),
}

/// What stopped a core for good. [`Core::pc`](crate::Core::pc) says where.
#[derive(Clone, Debug, PartialEq, Eq, Hash, thiserror::Error)]
pub enum Fault {
    /// Execution left program memory.
    #[error("execution ran outside program memory")]
    OutsideProgram,
    /// The bytes are no bundle that we know.
    #[error("the bytes {0:02x?} are not a known instruction bundle")]
    UnknownEncoding(Vec<u8>),
    /// Nothing is published on what silicon does here.
    #[error("{0} is not modelled")]
    Unmodelled(String),
}
