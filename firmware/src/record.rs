//! An [`Event`] as words, so that the board learns from an image all that it learns when linked in.
//!
//! A change here needs a new version in [`envelope`](crate::envelope).

use bennu_abi::code::{
    DecodeError, Direction, Operation, Problem, Span, StateUpdate, Step, TokenWait,
};
use bennu_abi::command::SlotKind;
use bennu_abi::mailbox::RingError;
use bennu_abi::message::{Opcode, Status};
use bennu_regs::management::{ErrorRecord, FaultKind};
use bennu_regs::{Module, TileCoord};
use heapless::Vec;

use crate::bus::{halves, wide};
use crate::{Cause, Event, Failure, Location, Program};

const MAX_NAME_BYTES: usize = 64;

/// Finds a lasting copy of a name, such as that of an operation that is not supported.
pub type Intern = fn(&str) -> Option<&'static str>;

impl Event {
    /// Gives `put` the words of the event's record.
    pub fn to_record(self, mut put: impl FnMut(u32)) {
        self.put(&mut put);
    }

    /// The event of which `words` are the record, if they are one.
    pub fn from_record(words: &[u32], intern: Intern) -> Option<Self> {
        let mut reader = Reader { words, intern };
        Self::take(&mut reader).filter(|_| reader.words.is_empty())
    }
}

struct Reader<'a> {
    words: &'a [u32],
    intern: Intern,
}

trait Record: Sized {
    fn put(self, out: &mut impl FnMut(u32));
    fn take(reader: &mut Reader) -> Option<Self>;
}

impl Record for u32 {
    fn put(self, out: &mut impl FnMut(u32)) {
        out(self);
    }

    fn take(reader: &mut Reader) -> Option<Self> {
        reader.words.split_off_first().copied()
    }
}

impl Record for u64 {
    fn put(self, out: &mut impl FnMut(u32)) {
        halves(self).put(out);
    }

    fn take(reader: &mut Reader) -> Option<Self> {
        Record::take(reader).map(|[low, high]: [u32; 2]| wide(low, high))
    }
}

impl<const N: usize> Record for [u32; N] {
    fn put(self, out: &mut impl FnMut(u32)) {
        self.into_iter().for_each(out);
    }

    fn take(reader: &mut Reader) -> Option<Self> {
        reader.words.split_off(..N)?.try_into().ok()
    }
}

impl<T: Record> Record for Option<T> {
    fn put(self, out: &mut impl FnMut(u32)) {
        self.is_some().put(out);
        self.into_iter().for_each(|value| value.put(out));
    }

    fn take(reader: &mut Reader) -> Option<Self> {
        if bool::take(reader)? { T::take(reader).map(Some) } else { Some(None) }
    }
}

impl Record for &'static str {
    fn put(self, out: &mut impl FnMut(u32)) {
        self.bytes().take(MAX_NAME_BYTES).chain([0]).for_each(|byte| byte.put(out));
    }

    fn take(reader: &mut Reader) -> Option<Self> {
        let mut name = Vec::<u8, MAX_NAME_BYTES>::new();
        while let byte @ b' '..=b'~' = u8::take(reader)? {
            name.push(byte).ok()?;
        }
        (reader.intern)(str::from_utf8(&name).ok()?)
    }
}

/// A type that fits one word.
macro_rules! narrow {
    ($($name:ty),*) => {$(
        impl Record for $name {
            fn put(self, out: &mut impl FnMut(u32)) {
                out(self.into());
            }

            fn take(reader: &mut Reader) -> Option<Self> {
                u32::take(reader)?.try_into().ok()
            }
        }
    )*};
}

/// A structure is its fields, in this order.
macro_rules! structures {
    ($($name:ident { $($field:tt),* })*) => {$(
        impl Record for $name {
            fn put(self, out: &mut impl FnMut(u32)) {
                $(self.$field.put(out);)*
            }

            fn take(reader: &mut Reader) -> Option<Self> {
                Some(Self { $($field: Record::take(reader)?),* })
            }
        }
    )*};
}

/// An enumeration is its variant's tag, and then that variant's fields.
macro_rules! enumerations {
    ($($name:ident {
        $($tag:literal $variant:ident $({ $($field:ident),* })? $(($($item:ident),*))?,)*
    })*) => {$(
        impl Record for $name {
            fn put(self, out: &mut impl FnMut(u32)) {
                match self {
                    $(Self::$variant $({ $($field),* })? $(($($item),*))? => {
                        out($tag);
                        $($($field.put(out);)*)?
                        $($($item.put(out);)*)?
                    })*
                }
            }

            fn take(reader: &mut Reader) -> Option<Self> {
                match u32::take(reader)? {
                    $($tag => {
                        $($(let $field = Record::take(reader)?;)*)?
                        $($(let $item = Record::take(reader)?;)*)?
                        Some(Self::$variant $({ $($field),* })? $(($($item),*))?)
                    })*
                    _ => None,
                }
            }
        }
    )*};
}

narrow!(bool, u8, u16);

structures! {
    Opcode { 0 }
    Status { 0 }
    SlotKind { 0 }
    TileCoord { column, row }
    ErrorRecord { tile, module, event }
    Span { start, len }
    TokenWait { column, row, columns, rows, direction, channel }
    Step { index, offset, operation }
    DecodeError { offset, problem }
    Location { program, step }
    Failure { cause, location, command }
}

enumerations! {
    Module { 0 Core, 1 Memory, 2 MemoryTile, 3 Shim, }
    FaultKind { 0 Core, 1 Dma, 2 Other, }
    Program { 0 Overlay, 1 ControlCode, }
    Direction { 0 S2mm, 1 Mm2s, }
    StateUpdate { 0 Multiply(entry, by), 1 Add(entry, by), 2 Subtract(entry, by), }
    RingError { 0 Full, 1 BadPointer { head, tail }, 2 BadSize { offset, bytes }, }
    Operation {
        0 Nop,
        1 Write { address, value },
        2 MaskWrite { address, mask, value },
        3 BlockWrite { address, data },
        4 Poll { address, mask, value },
        5 WaitTokens(wait),
        6 WaitAnyTokens { tokens, columns },
        7 Patch { address, buffer, addend },
        8 WriteDescriptor { column, columns, descriptor, buffer, increment, words },
        9 Preempt { level },
        10 LoadPdi { id, bytes, pdi_address },
        11 LoadProgram { id, operations },
        12 CreateScratchpad { bytes, host_address },
        13 UpdateState(update),
        14 UpdateRegister { address, update },
        15 StoreScratchpad,
        16 ReadRegisters { addresses },
        17 RecordTimer { id },
    }
    Problem {
        0 Truncated { needed_words, words },
        1 Unreadable,
        2 Header(name),
        3 Checksum(name),
        4 Version { major, minor },
        5 Partitions(count),
        6 UnknownOpcode(opcode),
        7 Unsupported { opcode, name },
        8 Size(bytes),
        9 Field { field, value },
        10 Address(address),
    }
    Cause {
        0 Deadlock,
        1 Timeout { budget, spinning },
        2 LoadTime(cycles),
        3 Fault(kind),
        4 ErrorEvent(error),
        5 Malformed(program, error),
        6 Generation(generation),
        7 OutsidePartition { tile, columns },
        8 Register { tile, offset },
        9 Unmapped(address),
        10 Buffer(index),
        11 StateEntry(index),
        12 ComputeUnit(index),
        13 KernelOpcode(opcode),
        14 SlotKind(kind),
        15 Size,
    }
    Event {
        0 Alive,
        1 ContextCreated { context, first_column, columns },
        2 ContextDestroyed { context },
        3 Refused { opcode, status },
        4 CorruptRing { channel, error },
        5 ArrayError(error),
        6 CommandStarted { context, message, opcode },
        7 CommandDone { context, message },
        8 CommandFailed { context, message, failure },
    }
}
