//! Threaded code: a block is an array of operations, and each handler jumps straight to the next.
//!
//! Handlers are compiled once for each level of host SIMD.
#![allow(unsafe_code, improper_ctypes_definitions)]

use std::marker::PhantomData;
use std::sync::atomic::{AtomicPtr, Ordering};

use bennu_vector::{Datapath, Portable, SimdLevel};

use crate::Memories;
use crate::execute::{Operands, Slots};
use crate::operation::Operation;
use crate::registers::RegisterFile;

/// What a handler does, short of going on to the next.
pub(super) trait Kernel {
    fn run<L: Level>(
        level: L,
        op: &Op<L>,
        operands: &mut Operands,
        memories: &mut Memories,
    ) -> Outcome<L>;
}

/// How a [`Kernel`] ended.
pub(super) enum Outcome<L> {
    Done,
    /// The operation needs more than plain memory, and has changed nothing.
    Interrupted,
    /// This handler suits the operation better, from now on. Nothing has changed.
    Replace(Handler<L>),
}

/// Runs operations from the given one on, and returns the first that it has not done.
///
/// The pointer must be into a [`Thread`], and before its end unless the handler is [`finish`].
/// Compiled code calls these too; a level has no bytes, so it takes no register.
type Entry<L> =
    unsafe extern "C" fn(L, *const Op<L>, &mut RegisterFile, &mut Memories) -> *const Op<L>;

/// A [`Kernel`] compiled for a level.
#[derive(Clone, Copy)]
pub(super) struct Handler<L>(Entry<L>);

/// A level of host SIMD. A value of the type proves that the host has it.
pub(super) trait Level: Datapath + Send + Sync + 'static {
    const SIMD: SimdLevel;

    fn handler<K: Kernel>() -> Handler<Self>;

    /// A handler that runs `A`, and then `B` on the next operation, with one dispatch.
    fn pair<A: Kernel, B: Kernel>() -> Pair<Self>;
}

/// A handler for two operations in a row.
pub(super) struct Pair<L>(Entry<L>);

/// One step, ready to run.
#[repr(C)]
pub(super) struct Op<L> {
    /// An `Entry<L>`. Cores on several threads share it, and any value that it takes is right.
    entry: AtomicPtr<()>,
    pub slots: Slots,
    pub operation: Operation,
    level: PhantomData<L>,
}

/// The operations of a block, and after them one that returns.
pub(super) struct Thread<L> {
    ops: Box<[Op<L>]>,
}

/// Marks the pointer that a handler is given, if it should return after its own step, and the one
/// that it returns if there is more to do. Only debug builds mark: see [`Op::go_on`].
const ONE_STEP: usize = cfg!(debug_assertions) as usize;

#[inline(always)]
fn unmarked<L>(op: *const Op<L>) -> *const Op<L> {
    op.map_addr(|it| it & !ONE_STEP)
}

impl<L: Level> Op<L> {
    fn new(entry: Entry<L>, operation: Operation, slots: Slots) -> Self {
        Self { entry: AtomicPtr::new(entry as *mut ()), slots, operation, level: PhantomData }
    }

    /// # Safety
    /// `op` points into a [`Thread`].
    #[inline(always)]
    unsafe fn enter(
        level: L,
        op: *const Self,
        file: &mut RegisterFile,
        memories: &mut Memories,
    ) -> *const Self {
        // SAFETY: `op` is valid, and `entry` only ever holds an `Entry<L>`. The last operation of a
        // thread holds `finish`, and `level` proves the features that any other needs.
        unsafe {
            let entry = (*unmarked(op)).entry.load(Ordering::Relaxed);
            std::mem::transmute::<*mut (), Entry<L>>(entry)(level, op, file, memories)
        }
    }

    /// Goes on to `next`, from the handler that was entered with `entered`.
    ///
    /// In an optimised build that is a jump. In a debug build it would be a call, with a frame of
    /// tens of kilobytes for each operation, so there the first handler calls the others in turn.
    ///
    /// # Safety
    /// `next` points into a [`Thread`].
    #[inline(always)]
    unsafe fn go_on(
        level: L,
        entered: *const Self,
        next: *const Self,
        file: &mut RegisterFile,
        memories: &mut Memories,
    ) -> *const Self {
        let mut next = next.map_addr(|it| it | ONE_STEP);
        if entered != unmarked(entered) {
            return next;
        }
        loop {
            // SAFETY: the caller's promise; and handlers return pointers into their own thread.
            next = unsafe { Self::enter(level, next, file, memories) };
            if next == unmarked(next) {
                return next;
            }
        }
    }

    /// Runs one kernel on `op`. If that is not the end of it, returns the operation to stop at.
    ///
    /// # Safety
    /// `op` points into a [`Thread`], before its last operation.
    #[inline(always)]
    unsafe fn perform<K: Kernel>(
        level: L,
        op: *const Self,
        file: &mut RegisterFile,
        memories: &mut Memories,
    ) -> Outcome<L> {
        // SAFETY: the caller's promise.
        let op = unsafe { &*op };
        let outcome = K::run(level, op, &mut Operands { slots: &op.slots, file }, memories);
        if let Outcome::Replace(Handler(entry)) = outcome {
            op.entry.store(entry as *mut (), Ordering::Relaxed);
        }
        outcome
    }
}

impl<L: Level> Thread<L> {
    /// Threads steps together. `pair` may offer a handler for two steps in a row.
    pub fn new(
        steps: &[(Operation, Slots)],
        single: impl Fn(Operation) -> Handler<L>,
        pair: impl Fn(Operation, Operation) -> Option<Pair<L>>,
    ) -> Self {
        let ops = steps.iter().enumerate().map(|(index, &(operation, slots))| {
            let both = steps.get(index + 1).and_then(|&(next, _)| pair(operation, next));
            Op::new(both.map_or_else(|| single(operation).0, |both| both.0), operation, slots)
        });
        let last = Op::new(finish, crate::operation::Exchange::Done.into(), Slots::default());
        Self { ops: ops.chain([last]).collect() }
    }

    /// The address of the first operation, which is where its handler's address is kept.
    #[cfg(all(target_arch = "x86_64", unix))]
    pub fn address(&self) -> usize {
        self.ops.as_ptr().expose_provenance()
    }

    pub fn op(&self, index: usize) -> &Op<L> {
        &self.ops[index]
    }

    /// Runs from operation `first`. Returns the one that was interrupted, if any was.
    #[inline(always)]
    pub fn run(
        &self,
        level: L,
        first: usize,
        file: &mut RegisterFile,
        memories: &mut Memories,
    ) -> Option<usize> {
        let rest = &self.ops[first..];
        assert!(!rest.is_empty());
        // SAFETY: the pointer is into this thread, and so is the one that comes back.
        let done = unsafe {
            Op::enter(level, rest.as_ptr(), file, memories).offset_from_unsigned(rest.as_ptr())
        };
        (done + 1 < rest.len()).then_some(first + done)
    }
}

extern "C" fn finish<L>(
    _: L,
    op: *const Op<L>,
    _: &mut RegisterFile,
    _: &mut Memories,
) -> *const Op<L> {
    unmarked(op)
}

/// Runs a kernel on the operation `$step` after `$entered`, and leaves the handler unless the operation is done.
macro_rules! perform {
    ($kernel:ty, $level:ident, $entered:ident + $step:literal, $file:ident, $memories:ident) => {
        match Op::perform::<$kernel>($level, unmarked($entered).add($step), $file, $memories) {
            Outcome::Done => {}
            Outcome::Interrupted => return unmarked($entered).add($step),
            Outcome::Replace(_) => {
                return Op::enter($level, $entered.wrapping_add($step), $file, $memories)
            }
        }
    };
}

macro_rules! level {
    ($simd:ident: $level:ty $(, $features:literal)?) => {
        impl Level for $level {
            const SIMD: SimdLevel = SimdLevel::$simd;

            fn handler<K: Kernel>() -> Handler<Self> {
                $(#[target_feature(enable = $features)])?
                unsafe extern "C" fn entry<K: Kernel>(level: $level, op: *const Op<$level>, file: &mut RegisterFile, memories: &mut Memories) -> *const Op<$level> {
                    // SAFETY: this handler is never a thread's last, so another operation follows.
                    unsafe {
                        perform!(K, level, op + 0, file, memories);
                        Op::go_on(level, op, unmarked(op).add(1), file, memories)
                    }
                }
                Handler(entry::<K>)
            }

            fn pair<A: Kernel, B: Kernel>() -> Pair<Self> {
                $(#[target_feature(enable = $features)])?
                unsafe extern "C" fn entry<A: Kernel, B: Kernel>(level: $level, op: *const Op<$level>, file: &mut RegisterFile, memories: &mut Memories) -> *const Op<$level> {
                    // SAFETY: `Thread::new` gives a pair only to a step that has another after it,
                    // and the last operation follows those.
                    unsafe {
                        perform!(A, level, op + 0, file, memories);
                        perform!(B, level, op + 1, file, memories);
                        Op::go_on(level, op, unmarked(op).add(2), file, memories)
                    }
                }
                Pair(entry::<A, B>)
            }
        }
    };
}

level!(Portable: Portable);
#[cfg(target_arch = "x86_64")]
level!(Avx2: bennu_vector::Avx2, "avx2,fma,bmi2");
#[cfg(target_arch = "x86_64")]
level!(
    Avx512: bennu_vector::Avx512,
    "avx2,fma,bmi2,avx512f,avx512bw,avx512dq,avx512vl,avx512vbmi,avx512vnni"
);
