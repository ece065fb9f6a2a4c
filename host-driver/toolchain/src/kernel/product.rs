//! The multiplier.

use std::marker::PhantomData;
use std::ops;

use bennu_isa::Family;

use super::compiler::op::Arg;
use super::compiler::registers::Kind;
use super::trace::{self, Held};
use super::vector::joined;
use super::{Accumulator, Element, Int, KernelErrorKind, Lane, Pointer, Sum, Value, Vector};

/// The configuration word's fields.
const fn key(amode: i32, bmode: i32, cmode: i32) -> i32 {
    amode << 1 | bmode << 3 | cmode << 5
}
const B_SIGNED: i32 = 1 << 8;
const A_SIGNED: i32 = 1 << 9;
/// Negates the products of two imaginary parts.
const COMPLEX_SIGNS: i32 = 0x0A << 16;
pub(super) const FLOAT_MODE: i32 = key(2, 3, 0);

/// How the multiplier pairs lanes up. Matrices are row-major, and channels are innermost.
///
/// | A, B | sums | shapes |
/// |---|---|---|
/// | 8, 4 bits | `i32` | matrix 4x16x8, sparse 4x32x8 |
/// | 8, 8 | `i32` | matrix 4x8x8, sparse 4x16x8, pairs, convolutions of 8 taps on 1 or 4 channels or 4 on 8 |
/// | 16, 8 | `i32` | matrix 4x4x8, two channels |
/// | 16, 16 | `i32` | matrix 4x2x8, elements |
/// | 16, 8 | `i64` | matrices 2x8x8 and 4x8x4, sparse 2x16x8 |
/// | 16, 16 | `i64` | matrices 2x4x8 and 4x4x4, sparse 2x8x8, pairs, convolution of 4 taps, complex |
/// | 32, 16 | `i64` | matrix 4x2x4, complex |
/// | bf16 | `f32` | matrix 4x8x4, sparse 4x16x4, pairs |
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Shape {
    /// `Matrix(m, k, n)`: m by k times k by n.
    Matrix(u8, u8, u8),
    /// Lane by lane.
    Elements,
    /// Lane by lane, with the products of the low half added to those of the high half. Half a
    /// vector is padded with zeros.
    Pairs,
    /// `Convolution(taps, channels)`: B holds the taps, which slide along A.
    Convolution(u8, u8),
    /// A 4x4x4 matrix product on each of two channels.
    TwoChannels,
    /// Complex numbers, real part first. With 16 bits they go in pairs, as in [`Pairs`](Self::Pairs).
    Complex,
}

/// The bits of A's lanes and of B's, the sums, the shape, the halves of A and B that it reads, and its key.
type Mode = (usize, usize, Element, Shape, [usize; 2], i32);

const DENSE: &[Mode] = {
    use Element::{F32, I32, I64};
    use Shape::*;
    &[
        (8, 4, I32, Matrix(4, 16, 8), [2, 2], key(0, 0, 0)),
        (8, 8, I32, Matrix(4, 8, 8), [1, 2], key(0, 1, 0)),
        (8, 8, I32, Pairs, [2, 2], key(0, 1, 1)),
        (8, 8, I32, Convolution(4, 8), [2, 1], key(0, 1, 2)),
        (8, 8, I32, Convolution(8, 4), [2, 1], key(0, 1, 3)),
        (8, 8, I32, Convolution(8, 1), [2, 1], key(0, 1, 4)),
        (16, 8, I32, Matrix(4, 4, 8), [1, 1], key(0, 2, 0)),
        (16, 8, I32, TwoChannels, [2, 1], key(0, 2, 1)),
        (16, 16, I32, Matrix(4, 2, 8), [1, 1], key(0, 3, 0)),
        (16, 16, I32, Elements, [2, 2], key(0, 3, 1)),
        (32, 16, I64, Matrix(4, 2, 4), [1, 1], key(1, 0, 0)),
        (32, 16, I64, Complex, [2, 1], key(1, 0, 1) | COMPLEX_SIGNS),
        (16, 8, I64, Matrix(2, 8, 8), [1, 2], key(1, 2, 0)),
        (16, 8, I64, Matrix(4, 8, 4), [2, 1], key(1, 2, 1)),
        (16, 16, I64, Matrix(2, 4, 8), [1, 2], key(1, 3, 0)),
        (16, 16, I64, Matrix(4, 4, 4), [1, 1], key(1, 3, 1)),
        (16, 16, I64, Pairs, [2, 2], key(1, 3, 2)),
        (16, 16, I64, Convolution(4, 1), [2, 1], key(1, 3, 3)),
        (16, 16, I64, Complex, [2, 2], key(1, 3, 4) | COMPLEX_SIGNS),
        (16, 16, F32, Matrix(4, 8, 4), [2, 2], key(2, 3, 0)),
        (16, 16, F32, Pairs, [2, 2], key(2, 3, 1)),
    ]
};

const SPARSE: &[Mode] = &[
    (8, 4, Element::I32, Shape::Matrix(4, 32, 8), [4, 4], key(0, 0, 1)),
    (8, 8, Element::I32, Shape::Matrix(4, 16, 8), [2, 4], key(0, 1, 5)),
    (16, 8, Element::I64, Shape::Matrix(2, 16, 8), [2, 4], key(1, 2, 2)),
    (16, 16, Element::I64, Shape::Matrix(2, 8, 8), [2, 4], key(1, 3, 5)),
    (16, 16, Element::F32, Shape::Matrix(4, 16, 4), [4, 4], key(2, 3, 2)),
];

/// A multiplication that is yet to be [summed](Self::sum), or added to or taken from an accumulator.
#[derive(Clone, Copy, Debug)]
pub struct Product {
    factors: [(Held, Element); 2],
    shape: Shape,
    is_sparse: bool,
}

/// A matrix B of which half the elements are stored, with a mask that says which.
#[derive(Clone, Copy, Debug)]
pub struct Sparse<T>(Held, PhantomData<T>);

impl<T: Lane> Sparse<T> {
    /// The elements `stored`, with the 16 bytes at `mask`. Each bit stands for a byte of the matrix.
    #[track_caller]
    pub fn new(stored: Vector<T>, mask: Pointer<u8>) -> Self {
        let both = Held::fresh(Kind::Any(Family::Qx));
        if super::variable::has_width(stored.held(), 2) {
            trace::copy(both.part.piece(0, 2), stored.held());
        }
        mask.access(&["lda"], both.piece(1, 2).write(), 0.into());
        Self(both, PhantomData)
    }
}

impl<T: Lane> Vector<T> {
    /// This vector as A, times `b`.
    pub fn times<U: Lane>(self, b: Vector<U>, shape: Shape) -> Product {
        Product {
            factors: [(self.held(), T::ELEMENT), (b.held(), U::ELEMENT)],
            shape,
            is_sparse: false,
        }
    }

    /// The matrix A, in one vector or two, times a sparse one.
    #[track_caller]
    pub fn times_sparse<U: Lane>(a: &[Self], b: Sparse<U>, shape: Shape) -> Product {
        let a = match *a {
            [only] => only.held(),
            [low, high] => joined(Kind::Any(Family::Y), &[low.held(), high.held()]),
            _ => {
                trace::within("the number of vectors", a.len() as i64, 1, 2);
                b.0
            }
        };
        Product { factors: [(a, T::ELEMENT), (b.0, U::ELEMENT)], shape, is_sparse: true }
    }
}

impl Product {
    /// The product by itself.
    #[track_caller]
    pub fn sum<A: Sum>(self) -> Accumulator<A> {
        self.apply("vmul", &[], 0.into())
    }

    /// Minus the product.
    #[track_caller]
    pub fn negated_sum<A: Sum>(self) -> Accumulator<A> {
        self.apply("vnegmul", &[], 0.into())
    }

    /// `first + second + self`, in one instruction.
    #[track_caller]
    pub fn plus_both<A: Sum>(
        self,
        first: Accumulator<A>,
        second: Accumulator<A>,
    ) -> Accumulator<A> {
        self.apply("vaddmac", &[first.whole(), second.whole()], 0.into())
    }

    /// `sums + self`, or just the product if `is_first` is 1. It must be that or 0.
    #[track_caller]
    pub fn plus_unless<A: Sum>(self, is_first: Int, sums: Accumulator<A>) -> Accumulator<A> {
        self.apply("vmac", &[sums.whole()], is_first)
    }

    #[track_caller]
    fn apply<A: Sum>(self, stem: &str, addends: &[Arg], flags: Int) -> Accumulator<A> {
        let ([(a, of_a), (b, of_b)], shape) = (self.factors, self.shape);
        let is_float = |it| matches!(it, Element::Bf16 | Element::F32);
        let is_alike = [of_a, of_b].iter().all(|&it| is_float(it) == is_float(A::ELEMENT));
        let wanted = (of_a.bits(), of_b.bits(), A::ELEMENT, shape);
        let modes = if self.is_sparse { SPARSE } else { DENSE };
        let found = modes.iter().find(|it| is_alike && (it.0, it.1, it.2, it.3) == wanted);
        let Some(&(.., halves, key)) = found else {
            let what = format!("product {shape:?} of {of_a} and {of_b} into {}", A::ELEMENT);
            trace::refuse(KernelErrorKind::Unsupported(what));
            return Accumulator::zero();
        };
        let mut inputs = addends.to_vec();
        for (factor, needed) in [a, b].into_iter().zip(halves) {
            inputs.push(match (factor.width(), needed) {
                (1, 2) if shape == Shape::Pairs => {
                    joined(Kind::X, &[factor, Vector::<u8>::zero().halves()[0].held()]).read()
                }
                (2, 1) => factor.piece(0, 1).read(),
                _ => {
                    super::variable::has_width(factor, needed);
                    factor.read()
                }
            });
        }
        let signs = A_SIGNED * i32::from(of_a.is_signed()) + B_SIGNED * i32::from(of_b.is_signed());
        Accumulator::by(stem, &inputs, flags | (key | signs))
    }
}

impl<A: Sum> ops::Add<Product> for Accumulator<A> {
    type Output = Self;

    #[track_caller]
    fn add(self, product: Product) -> Self {
        product.apply("vmac", &[self.whole()], 0.into())
    }
}

impl<A: Sum> ops::Sub<Product> for Accumulator<A> {
    type Output = Self;

    #[track_caller]
    fn sub(self, product: Product) -> Self {
        product.apply("vmsc", &[self.whole()], 0.into())
    }
}
