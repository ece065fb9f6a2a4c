//! What a step computes. Each variant lists its inputs, then `->` and its outputs.
//!
//! `imm` is the step's immediate. An operand that may be a register or an immediate is their sum,
//! with the other one zero. A `sign` is a control register, or the constant 1 for the `s` forms.

use bennu_vector::{Compression, FloatOp, LaneOp, MacOp, Width as Lane};

use crate::registers::Width;

/// Any operation, by the unit that performs it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Operation {
    Scalar(Scalar),
    Memory(Memory),
    Exchange(Exchange),
    Vector(Vector),
    /// `acc1, acc2, s1, s2, conf -> dst`. One that lacks an accumulator repeats another operand.
    Mac(MacOp),
    /// `acc1, acc2, s1, s2, conf, crFPMask -> dst, srFPFlags`.
    FloatMac(MacOp),
}

/// An operation on 32-bit values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Scalar {
    /// `a, b -> a + b + imm`, cut to the destination's width.
    Move(Width),
    /// `a, b + imm -> result`.
    Logic(Logic),
    /// `a, b + imm, srCarry -> result, srCarry`.
    Arithmetic(Arithmetic),
    /// `a, b, condition -> a` if the condition holds, else `b`.
    Select(Condition),
    /// `r31, a, b -> dst, r31`.
    DivideStep,
    /// `value, target + imm -> target`, or that the jump is not taken.
    Branch(Condition),
    /// `lc, ls -> ls, lc`, or that the loop is over.
    LoopBack,
    /// `p, m, dn, dj, dc -> p, dc`.
    Walk2,
    /// As [`Scalar::Walk2`], then the outer `dn, dj, dc -> dc`.
    Walk3,
    /// `flags -> status`, into which they are ORed.
    Raise,
    /// `id, CORE_ID -> header` of a packet of type `imm`.
    PacketHeader,
    /// `address, id -> header` of a control packet.
    ControlHeader { extra_words: u8, operation: u8 },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Logic {
    And,
    Or,
    Xor,
    Multiply,
    ShiftArithmetic,
    ShiftLogical,
    Equal,
    NotEqual,
    Less,
    LessUnsigned,
    AtLeast,
    AtLeastUnsigned,
    LeadingZeros,
    LeadingSigns,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Arithmetic {
    Add,
    AddWithCarry,
    Subtract,
    SubtractWithBorrow,
    Absolute,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Condition {
    Zero,
    NotZero,
}

/// An operation that moves bytes. An address is `pointer + index + imm`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Memory {
    /// `source -> destination`, this many bytes between registers.
    Copy(u8),
    /// `pointer, index -> scalar`.
    LoadScalar(Width),
    /// `pointer, index -> w` or `q`. Half a `w` is filled up with zeros.
    LoadVector { half: bool },
    /// `pointer, index, value`, of 4, 16 or 32 bytes.
    Store(u8),
    /// `pointer, index, value, word`: stores `word` with this many bytes of it replaced.
    StorePart(u8),
    /// `pointers -> w`.
    Gather { lane: Lane, high: bool },
    /// `pointer -> dp`.
    StartStream,
    /// `pointer`.
    FillStream,
    /// `pointer, dp -> w, mask, dp, srCompr_uf, srSparse_of`.
    ReadStream { compression: Compression, pop: bool },
}

/// An operation that needs an answer from the array.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Exchange {
    /// `lock + imm, value, condition`.
    Acquire,
    /// `lock + imm, value, condition`.
    Release,
    /// `pointer -> value`.
    ReadRegister,
    /// `pointer, value`.
    WriteRegister,
    /// `latch -> latch, word, srSS0`.
    ReadStream {
        blocking: bool,
    },
    /// `word, tlast`, and `-> srMS0` if it does not block.
    WriteStream {
        blocking: bool,
    },
    /// `crSCDEn -> x`, or `-> cm` with the other half zero.
    ReadCascade(Option<Half>),
    /// `x, crMCDEn`.
    WriteCascade,
    /// `-> pair`.
    ReadTimer,
    /// Raises instruction event `imm`.
    Event,
    Done,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Half {
    Low,
    High,
}

/// An operation of the vector unit, other than a dense multiplication. A scalar operand is a pair
/// where it has 64 bits: for lanes that wide, and for the mask of 8-bit lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Vector {
    /// `a, b, sign -> x, mask`, or only one of those.
    Lanes(LaneOp, Lane, Keep),
    /// `a, b -> x, mask`, or only the mask.
    FloatLanes(FloatOp, Keep),
    /// `a, b, mask -> x`.
    AddSub(Lane),
    /// `a, b, mask -> x`.
    Select(Lane),
    /// `scalar -> x`.
    Broadcast(Lane),
    /// `scalar, mode -> x`.
    BroadcastShuffle(Lane),
    /// `a, index, sign -> scalar`.
    Extract(Lane),
    /// `a, index + imm -> x`.
    ExtractBroadcast(Lane),
    /// `a, index, scalar -> x`.
    Insert(Lane),
    /// `a, scalar -> x`.
    Push(Lane, Half),
    /// `a, b, bytes -> x`.
    Shift,
    /// `a, b, bytes, step -> x`.
    ShiftAlign,
    /// `a, b, mode -> x`.
    Shuffle,
    /// `vector, shift, sign, crSat -> accumulator, srUPS_of`, with the vector's lane.
    Ups(Lane, Span),
    /// `accumulator, shift, sign, crSat, crRnd -> vector, srSRS_of`, with the vector's lane.
    Srs(Lane, Span),
    /// `x, sign, crSat -> w`, with the narrow lane.
    Pack(Lane),
    /// `w, sign -> x`, with the narrow lane.
    Unpack(Lane),
    /// `w -> bm`.
    ToFp32,
    /// `bm, crRnd, crF2FMask -> w, srF2FFlags`.
    ToBf16,
    /// `w, shift, crF2IMask -> x, srF2IFlags`.
    Floor,
    /// `-> cm` or `-> bm`, of this many bytes.
    Clear(u8),
    /// `acc1, acc2, conf -> cm`.
    Accumulate(MacOp),
    /// `acc1, acc2, conf, crFPMask -> bm, srFPFlags`.
    FloatAccumulate(MacOp),
    /// `acc1, acc2, s1, stored, conf, mask -> cm`; `s1` is a `y` if the flag is set.
    SparseMac(MacOp, bool),
    /// `acc1, acc2, s1, stored, conf, mask, crFPMask -> bm, srFPFlags`.
    SparseFloatMac(MacOp, bool),
}

/// Which results of a lane operation have a destination.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Keep {
    Value,
    Mask,
    Both,
}

/// The two registers of an upshift or a shift-round-saturate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Span {
    WAndBm,
    WAndCm,
    XAndCm,
}

macro_rules! unit_of_operation {
    ($($unit:ident),*) => {$(
        impl From<$unit> for Operation {
            #[inline(always)]
            fn from(operation: $unit) -> Self {
                Self::$unit(operation)
            }
        }
    )*};
}
unit_of_operation!(Scalar, Memory, Exchange, Vector);
