//! Chooses a handler for each operation.
//!
//! A handler is the shared definition of an operation with its modes made constant. Those not listed
//! here get a handler that looks the modes up as it runs.

use std::marker::PhantomData;

use bennu_vector::{FloatOp, FloatShape, LaneOp, MacOp, MacShape, Width as Lane};

use super::thread::{Handler, Kernel, Level, Op, Outcome, Pair};
use crate::Memories;
use crate::execute::{self, Operands, mac};
use crate::operation::{
    Arithmetic, Condition, Half, Keep, Logic, Memory, Operation, Scalar, Span, Vector,
};
use crate::registers::Width;

/// The operations of one unit.
trait Unit: Copy {
    fn of(operation: Operation) -> Option<Self>;

    fn run<L: Level>(
        self,
        level: L,
        operands: &mut Operands,
        memories: &mut Memories,
    ) -> Outcome<L>;
}

macro_rules! unit {
    ($unit:ident, |$operation:ident, $level:pat_param, $operands:ident, $memories:pat_param| $run:expr) => {
        impl Unit for $unit {
            #[inline(always)]
            fn of(operation: Operation) -> Option<Self> {
                if let Operation::$unit(operation) = operation { Some(operation) } else { None }
            }

            #[inline(always)]
            fn run<L: Level>(
                self,
                $level: L,
                $operands: &mut Operands,
                $memories: &mut Memories,
            ) -> Outcome<L> {
                let $operation = self;
                let outcome: Result<(), ()> = $run;
                if outcome.is_ok() { Outcome::Done } else { Outcome::Interrupted }
            }
        }
    };
}

unit!(Scalar, |op, _, operands, _| {
    execute::scalar::execute(op, operands);
    Ok(())
});
unit!(Memory, |op, _, operands, memories| execute::memory::execute(op, operands, memories));
unit!(Vector, |op, level, operands, _| {
    execute::vector::execute(level, op, operands);
    Ok(())
});

/// The kernel for any operation of a unit.
struct Any<U>(PhantomData<U>);

impl<U: Unit> Kernel for Any<U> {
    #[inline(always)]
    fn run<L: Level>(
        level: L,
        op: &Op<L>,
        operands: &mut Operands,
        memories: &mut Memories,
    ) -> Outcome<L> {
        match U::of(op.operation) {
            Some(operation) => operation.run(level, operands, memories),
            None => Outcome::Interrupted,
        }
    }
}

/// The kernel for an operation that only the array can complete.
struct Interrupt;

impl Kernel for Interrupt {
    #[inline(always)]
    fn run<L: Level>(_: L, _: &Op<L>, _: &mut Operands, _: &mut Memories) -> Outcome<L> {
        Outcome::Interrupted
    }
}

/// Declares the kernel for one constant operation.
macro_rules! kernel {
    ($name:ident, $operation:expr) => {
        struct $name;

        impl Kernel for $name {
            #[inline(always)]
            fn run<L: Level>(
                level: L,
                _: &Op<L>,
                operands: &mut Operands,
                memories: &mut Memories,
            ) -> Outcome<L> {
                $operation.run(level, operands, memories)
            }
        }
    };
}

/// Returns a handler made for `$wanted` if it is among the operations listed. `f[a, b]` lists `f(a)`
/// and `f(b)`.
macro_rules! specialise {
    ($wanted:ident; $($make:expr => [$($mode:expr),+]),+ $(,)?) => {$($(
        if $wanted == $make($mode) {
            kernel!(Special, $make($mode));
            return L::handler::<Special>();
        }
    )+)+};
}

pub(super) fn single<L: Level>(operation: Operation) -> Handler<L> {
    match operation {
        Operation::Scalar(operation) => scalar(operation),
        Operation::Memory(operation) => memory(operation),
        Operation::Vector(operation) => vector(operation),
        Operation::Exchange(_) => L::handler::<Interrupt>(),
        // The shape is in a register, so these are only guesses, which the first run corrects.
        Operation::Mac(op) => multiplier(op, MacShape::Reserved, false),
        Operation::FloatMac(op) => float_multiplier(op, FloatShape::Matrix4x8x4, true),
    }
}

/// Joins a vector load or store to the pointer update that nearly always follows it.
pub(super) fn pair<L: Level>(first: Operation, second: Operation) -> Option<Pair<L>> {
    kernel!(Load, Memory::LoadVector { half: false });
    kernel!(Store, Memory::Store(32));
    kernel!(Advance, Scalar::Move(Width::POINTER));
    match (Memory::of(first)?, Scalar::of(second)?) {
        (Memory::LoadVector { half: false }, Scalar::Move(Width::POINTER)) => {
            Some(L::pair::<Load, Advance>())
        }
        (Memory::Store(32), Scalar::Move(Width::POINTER)) => Some(L::pair::<Store, Advance>()),
        _ => None,
    }
}

fn scalar<L: Level>(wanted: Scalar) -> Handler<L> {
    use {Arithmetic::*, Condition::*, Logic::*};
    specialise!(wanted;
        Scalar::Move => [Width::WORD, Width::POINTER, Width::MODIFIER],
        Scalar::Arithmetic => [Add, AddWithCarry, Subtract, SubtractWithBorrow],
        Scalar::Logic => [And, Or, Xor, Multiply, ShiftArithmetic, ShiftLogical],
        Scalar::Logic => [Equal, NotEqual, Less, LessUnsigned, AtLeast, AtLeastUnsigned],
        Scalar::Select => [Zero, NotZero],
        Scalar::Branch => [Zero, NotZero],
        std::convert::identity => [Scalar::LoopBack, Scalar::Walk2, Scalar::Walk3],
    );
    L::handler::<Any<Scalar>>()
}

fn memory<L: Level>(wanted: Memory) -> Handler<L> {
    specialise!(wanted;
        Memory::Copy => [4, 8, 32, 64, 128],
        Memory::LoadScalar => [Width::WORD, Width::POINTER, Width::MODIFIER],
        |signed| Memory::LoadScalar(Width { bits: 8, signed }) => [false, true],
        |signed| Memory::LoadScalar(Width { bits: 16, signed }) => [false, true],
        |half| Memory::LoadVector { half } => [false, true],
        Memory::Store => [4, 16, 32],
        Memory::StorePart => [1, 2],
        |high| Memory::Gather { lane: Lane::Bits16, high } => [false, true],
        |high| Memory::Gather { lane: Lane::Bits32, high } => [false, true],
    );
    L::handler::<Any<Memory>>()
}

/// As `specialise`, for variants of [`Vector`] with the function that performs each, and the modes
/// in brackets.
macro_rules! specialise_vector {
    ($wanted:ident; $($variant:ident, $perform:path => $([$($mode:expr),*])+;)+) => {$($(
        if $wanted == specialise_vector!(@$variant $($mode),*) {
            struct Special;

            impl Kernel for Special {
                #[inline(always)]
                fn run<L: Level>(level: L, _: &Op<L>, operands: &mut Operands, _: &mut Memories) -> Outcome<L> {
                    $perform(level, operands $(, $mode)*);
                    Outcome::Done
                }
            }
            return L::handler::<Special>();
        }
    )+)+};
    (@$variant:ident) => { Vector::$variant };
    (@$variant:ident $($mode:expr),+) => { Vector::$variant($($mode),+) };
}

fn vector<L: Level>(wanted: Vector) -> Handler<L> {
    use {Half::*, Keep::*, Lane::*, LaneOp::*, Span::*, execute::vector::*};
    specialise_vector!(wanted;
        Lanes, lanes => [Add, Bits8, Value] [Add, Bits16, Value] [Add, Bits32, Value];
        Lanes, lanes => [Sub, Bits8, Value] [Sub, Bits16, Value] [Sub, Bits32, Value];
        Lanes, lanes => [And, Bits32, Value] [Or, Bits32, Value];
        Lanes, lanes => [SubLt, Bits8, Mask] [SubLt, Bits16, Mask] [SubLt, Bits32, Mask];
        Lanes, lanes => [SubGe, Bits8, Mask] [SubGe, Bits16, Mask] [SubGe, Bits32, Mask];
        Lanes, lanes => [Eqz, Bits8, Mask] [Eqz, Bits16, Mask] [Eqz, Bits32, Mask];
        Lanes, lanes => [MaxLt, Bits8, Both] [MaxLt, Bits16, Both] [MaxLt, Bits32, Both];
        Lanes, lanes => [MinGe, Bits8, Both] [MinGe, Bits16, Both] [MinGe, Bits32, Both];
        FloatLanes, float_lanes => [FloatOp::MaxLt, Both] [FloatOp::MinGe, Both];
        Select, select => [Bits8] [Bits16] [Bits32];
        Broadcast, broadcast => [Bits8] [Bits16] [Bits32];
        Extract, extract => [Bits8] [Bits16] [Bits32];
        ExtractBroadcast, extract_broadcast => [Bits8] [Bits16] [Bits32];
        Insert, insert => [Bits8] [Bits16] [Bits32];
        Push, push => [Bits8, Low] [Bits16, Low] [Bits32, Low];
        Push, push => [Bits8, High] [Bits16, High] [Bits32, High];
        Ups, ups => [Bits8, WAndCm] [Bits16, WAndBm] [Bits16, WAndCm] [Bits16, XAndCm];
        Ups, ups => [Bits32, WAndBm] [Bits32, XAndCm];
        Srs, srs => [Bits8, WAndCm] [Bits16, WAndBm] [Bits16, WAndCm] [Bits16, XAndCm];
        Srs, srs => [Bits32, WAndBm] [Bits32, XAndCm];
        Pack, pack => [Bits4] [Bits8];
        Unpack, unpack => [Bits4] [Bits8];
        Clear, clear => [64] [128];
        Accumulate, mac::accumulate => [MacOp::Add] [MacOp::Sub];
        FloatAccumulate, mac::accumulate_float => [MacOp::Add] [MacOp::Sub];
        Shift, shift => [];
        ShiftAlign, shift_align => [];
        Shuffle, shuffle => [];
        ToFp32, to_fp32 => [];
        ToBf16, to_bf16 => [];
        Floor, floor => [];
    );
    L::handler::<Any<Vector>>()
}

/// Declares the kernels of a multiplier, one for each shape, and the function that picks among them.
/// The shapes of the first list get a second kernel for the inner loop of a GEMM: a `vmac` whose
/// word is `$usual`, which leaves few branches in it.
macro_rules! multiplier {
    (
        $pick:ident, $operation:ident, $execute:path, $usual:path, $shapes:ident:
        [$($hot:ident),+] $($cool:ident),+ $(,)?
    ) => {
        fn $pick<L: Level>(op: MacOp, shape: $shapes, usual: bool) -> Handler<L> {
            macro_rules! handler {
                ($shape:ident, $known:expr) => {{
                    struct Shaped;

                    impl Kernel for Shaped {
                        #[inline(always)]
                        fn run<L: Level>(level: L, op: &Op<L>, operands: &mut Operands, _: &mut Memories) -> Outcome<L> {
                            let kind = match ($known, op.operation) {
                                (Some(kind), _) | (None, Operation::$operation(kind)) => kind,
                                _ => return Outcome::Interrupted,
                            };
                            let (shape, usual) = ($shapes::decode(mac::configuration(operands)), $usual(operands));
                            if shape != $shapes::$shape || matches!($known, Some(MacOp::Mac)) && !usual {
                                std::hint::cold_path();
                                return Outcome::Replace($pick(kind, shape, usual));
                            }
                            $execute(level, kind, $shapes::$shape, operands);
                            Outcome::Done
                        }
                    }
                    L::handler::<Shaped>()
                }};
            }
            match shape {
                $($shapes::$hot if op == MacOp::Mac && usual => handler!($hot, Some(MacOp::Mac)),)+
                $($shapes::$hot => handler!($hot, None),)+
                $($shapes::$cool => handler!($cool, None),)+
            }
        }
    };
}

multiplier!(float_multiplier, FloatMac, mac::float, mac::is_usual_float, FloatShape:
    [Matrix4x8x4] Elements, Reserved);
multiplier!(multiplier, Mac, mac::integer, mac::is_usual_integer, MacShape:
    [I8xI8Matrix4x8x8, I16xI16Matrix4x2x8, WideI16xI16Matrix4x4x4]
    I8xI4Matrix4x16x8, I8xI8Elements, I8xI8Convolve8Channels, I8xI8Convolve4Channels, I8xI8Convolve,
    I16xI8Matrix4x4x8, I16xI8Matrix2Channels, I16xI16Elements, WideI16xI8Matrix2x8x8,
    WideI16xI8Matrix4x8x4, WideI16xI16Matrix2x4x8, WideI16xI16Elements, WideI16xI16Convolve,
    WideI16xI16Complex, WideI32xI16Matrix4x2x4, WideI32xI16Complex, Reserved,
);
