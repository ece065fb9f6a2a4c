//! Which elements the multiplier pairs up for each lane of the result.

use super::MacOp;
use crate::value::Width;

/// Looks a word up in a table of `of_key`, since a caller may decode on every execution.
macro_rules! shape_of_word {
    ($shapes:ident, $word:expr) => {{
        const BY_LOW_BYTE: &[$shapes; 256] = &{
            let mut shapes = [$shapes::Reserved; 256];
            let mut byte = 0;
            while byte < 256 {
                shapes[byte] = $shapes::of_key(MacOp::Mac.control(byte as u32).key());
                byte += 1;
            }
            shapes
        };
        BY_LOW_BYTE[$word as u8 as usize]
    }};
}

/// A dense mode of the integer multiplier. `I16xI8` gives the elements of A and B; `4x4x8` is a
/// 4x4 matrix times a 4x8 one; `Wide` modes have 16 lanes of 64 bits, the rest 32 lanes of 32.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MacShape {
    /// A matrix product.
    I8xI4Matrix4x16x8,
    /// A matrix product.
    I8xI8Matrix4x8x8,
    /// Two element-wise products, summed.
    I8xI8Elements,
    /// A convolution of 4 taps on each of 8 channels.
    I8xI8Convolve8Channels,
    /// A convolution of 8 taps on each of 4 channels.
    I8xI8Convolve4Channels,
    /// A convolution of 8 taps.
    I8xI8Convolve,
    /// A matrix product.
    I16xI8Matrix4x4x8,
    /// A 4x4x4 matrix product on each of 2 channels.
    I16xI8Matrix2Channels,
    /// A matrix product.
    I16xI16Matrix4x2x8,
    /// An element-wise product.
    I16xI16Elements,
    /// A matrix product.
    WideI16xI8Matrix2x8x8,
    /// A matrix product.
    WideI16xI8Matrix4x8x4,
    /// A matrix product.
    WideI16xI16Matrix2x4x8,
    /// A matrix product.
    WideI16xI16Matrix4x4x4,
    /// Two element-wise products, summed.
    WideI16xI16Elements,
    /// A convolution of 4 taps.
    WideI16xI16Convolve,
    /// Two complex element-wise products, summed.
    WideI16xI16Complex,
    /// A matrix product.
    WideI32xI16Matrix4x2x4,
    /// A complex element-wise product.
    WideI32xI16Complex,
    /// No documented mode. A float key multiplies low bytes; any other gives no products.
    Reserved,
}

/// A dense mode of the bf16 multiplier, which has 16 lanes of fp32.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FloatShape {
    /// A 4x8 matrix times an 8x4 one.
    Matrix4x8x4,
    /// Two element-wise products, summed.
    Elements,
    /// No documented mode, and no products.
    Reserved,
}

impl MacShape {
    /// Every shape, in the order of declaration.
    pub const ALL: [MacShape; 20] = {
        use MacShape::*;
        [
            I8xI4Matrix4x16x8,
            I8xI8Matrix4x8x8,
            I8xI8Elements,
            I8xI8Convolve8Channels,
            I8xI8Convolve4Channels,
            I8xI8Convolve,
            I16xI8Matrix4x4x8,
            I16xI8Matrix2Channels,
            I16xI16Matrix4x2x8,
            I16xI16Elements,
            WideI16xI8Matrix2x8x8,
            WideI16xI8Matrix4x8x4,
            WideI16xI16Matrix2x4x8,
            WideI16xI16Matrix4x4x4,
            WideI16xI16Elements,
            WideI16xI16Convolve,
            WideI16xI16Complex,
            WideI32xI16Matrix4x2x4,
            WideI32xI16Complex,
            Reserved,
        ]
    };

    /// The bits of a configuration word that decide its shape, integer or float.
    pub const KEY_MASK: u32 = 0xfe;

    /// The shape that a configuration word gives a dense integer instruction.
    #[inline(always)]
    pub const fn decode(word: u32) -> MacShape {
        shape_of_word!(MacShape, word)
    }

    pub(crate) const fn of_key(key: (u32, u32, u32)) -> MacShape {
        use MacShape::*;
        match key {
            (0, 0, 0) => I8xI4Matrix4x16x8,
            (0, 1, 0) => I8xI8Matrix4x8x8,
            (0, 1, 1) => I8xI8Elements,
            (0, 1, 2) => I8xI8Convolve8Channels,
            (0, 1, 3) => I8xI8Convolve4Channels,
            (0, 1, 4) => I8xI8Convolve,
            (0, 2, 0) => I16xI8Matrix4x4x8,
            (0, 2, 1) => I16xI8Matrix2Channels,
            (0, 3, 0) => I16xI16Matrix4x2x8,
            (0, 3, 1) => I16xI16Elements,
            (1, 0, 0) => WideI32xI16Matrix4x2x4,
            (1, 0, 1) => WideI32xI16Complex,
            (1, 2, 0) => WideI16xI8Matrix2x8x8,
            (1, 2, 1) => WideI16xI8Matrix4x8x4,
            (1, 1 | 3, 0) => WideI16xI16Matrix2x4x8,
            (1, 1 | 3, 1) => WideI16xI16Matrix4x4x4,
            (1, 1 | 3, 2) => WideI16xI16Elements,
            (1, 1 | 3, 3) => WideI16xI16Convolve,
            (1, 1 | 3, 4) => WideI16xI16Complex,
            _ => Reserved,
        }
    }

    /// The dense shape of the stored half of B, if `key` names a sparse mode.
    pub(crate) const fn of_sparse_key(key: (u32, u32, u32)) -> Option<MacShape> {
        match key {
            (0, 0, 1) => Some(MacShape::I8xI4Matrix4x16x8),
            (0, 1, 5) => Some(MacShape::I8xI8Matrix4x8x8),
            (1, 2, 2) => Some(MacShape::WideI16xI8Matrix2x8x8),
            (1, 1 | 3, 5) => Some(MacShape::WideI16xI16Matrix2x4x8),
            _ => None,
        }
    }

    /// Which elements it multiplies, unless it is reserved.
    #[inline(always)]
    pub const fn geometry(self) -> Option<Geometry> {
        use Layout::*;
        use MacShape::*;
        let (a, b, lanes, terms, layout) = match self {
            I8xI4Matrix4x16x8 => (8, 4, 32, 16, Matrix { columns: 8, channels: 1 }),
            I8xI8Matrix4x8x8 => (8, 8, 32, 8, Matrix { columns: 8, channels: 1 }),
            I8xI8Elements => (8, 8, 32, 2, Elements),
            I8xI8Convolve8Channels => (8, 8, 32, 4, Convolution { channels: 8 }),
            I8xI8Convolve4Channels => (8, 8, 32, 8, Convolution { channels: 4 }),
            I8xI8Convolve => (8, 8, 32, 8, Convolution { channels: 1 }),
            I16xI8Matrix4x4x8 => (16, 8, 32, 4, Matrix { columns: 8, channels: 1 }),
            I16xI8Matrix2Channels => (16, 8, 32, 4, Matrix { columns: 4, channels: 2 }),
            I16xI16Matrix4x2x8 => (16, 16, 32, 2, Matrix { columns: 8, channels: 1 }),
            I16xI16Elements => (16, 16, 32, 1, Elements),
            WideI16xI8Matrix2x8x8 => (16, 8, 16, 8, Matrix { columns: 8, channels: 1 }),
            WideI16xI8Matrix4x8x4 => (16, 8, 16, 8, Matrix { columns: 4, channels: 1 }),
            WideI16xI16Matrix2x4x8 => (16, 16, 16, 4, Matrix { columns: 8, channels: 1 }),
            WideI16xI16Matrix4x4x4 => (16, 16, 16, 4, Matrix { columns: 4, channels: 1 }),
            WideI16xI16Elements => (16, 16, 16, 2, Elements),
            WideI16xI16Convolve => (16, 16, 16, 4, Convolution { channels: 1 }),
            WideI16xI16Complex => (16, 16, 16, 4, Complex),
            WideI32xI16Matrix4x2x4 => (32, 16, 16, 2, Matrix { columns: 4, channels: 1 }),
            WideI32xI16Complex => (32, 16, 16, 2, Complex),
            Reserved => return None,
        };
        Some(Geometry { a: Width::of(a), b: Width::of(b), lanes, terms, layout })
    }
}

impl FloatShape {
    /// Every shape, in the order of declaration.
    pub const ALL: [FloatShape; 3] =
        [FloatShape::Matrix4x8x4, FloatShape::Elements, FloatShape::Reserved];

    /// The shape that a configuration word gives a dense float instruction.
    #[inline(always)]
    pub const fn decode(word: u32) -> FloatShape {
        shape_of_word!(FloatShape, word)
    }

    pub(crate) const fn of_key(key: (u32, u32, u32)) -> FloatShape {
        match key {
            (2 | 3, _, 0) => FloatShape::Matrix4x8x4,
            (2 | 3, _, 1) => FloatShape::Elements,
            _ => FloatShape::Reserved,
        }
    }

    /// The dense shape of the stored half of B, if `key` names the sparse mode.
    pub(crate) const fn of_sparse_key(key: (u32, u32, u32)) -> Option<FloatShape> {
        match key {
            (2 | 3, _, 2) => Some(FloatShape::Matrix4x8x4),
            _ => None,
        }
    }

    /// Which elements it multiplies.
    #[inline(always)]
    pub const fn geometry(self) -> Geometry {
        let (terms, layout) = match self {
            FloatShape::Matrix4x8x4 => (8, Layout::Matrix { columns: 4, channels: 1 }),
            FloatShape::Elements => (2, Layout::Elements),
            FloatShape::Reserved => (0, Layout::Elements),
        };
        Geometry { a: Width::Bits16, b: Width::Bits16, lanes: 16, terms, layout }
    }
}

/// How the operands are arranged. Matrices are row-major, and channels are innermost.
#[derive(Clone, Copy)]
pub(crate) enum Layout {
    Matrix { columns: usize, channels: usize },
    Elements,
    Convolution { channels: usize },
    Complex,
}

/// A mode of the multiplier: each of `lanes` results is the sum of `terms` products.
#[derive(Clone, Copy)]
pub struct Geometry {
    /// The elements of A.
    pub a: Width,
    /// The elements of B.
    pub b: Width,
    /// The results.
    pub lanes: usize,
    /// The products in each.
    pub terms: usize,
    pub(crate) layout: Layout,
}

impl Geometry {
    /// The elements of A and of B that make a term of a lane.
    #[inline(always)]
    pub const fn factors(&self, lane: usize, term: usize) -> (usize, usize) {
        match self.layout {
            Layout::Matrix { columns, channels } => {
                let row_length = columns * channels;
                let a = (lane / row_length * self.terms + term) * channels + lane % channels;
                (a, term * row_length + lane % row_length)
            }
            Layout::Elements => (term * self.lanes + lane, term * self.lanes + lane),
            Layout::Convolution { channels } => {
                (term * channels + lane, term * channels + lane % channels)
            }
            // The signs of a complex product come from the word's negated slots.
            Layout::Complex => {
                let a = term / 2 * self.lanes + lane / 2 * 2 + term % 2;
                (a, a ^ (lane % 2))
            }
        }
    }

    /// The input of the post-adder that a term enters. The upper half of a 32-bit element of A is
    /// multiplied separately, and enters two slots further on.
    #[inline(always)]
    pub(crate) const fn slot(&self, lane: usize, term: usize) -> usize {
        let (classes, slot) = match (self.a, self.b, self.lanes, self.layout) {
            (_, Width::Bits4, ..) => (2, (term & 2) + term / 8),
            (Width::Bits8, .., Layout::Elements) => (2, 0),
            (Width::Bits8, ..) => (2, term % 2 * 2 + term / 4),
            (_, Width::Bits8, 32, _) => (4, term / 2),
            (_, _, 32, _) => (4, term),
            (_, Width::Bits8, ..) => (2, term / 2),
            _ => (2, term % 4),
        };
        lane % classes * (8 / classes) + slot
    }
}
