//! How each mode of the multiplier is laid out on the host's multipliers.

use super::Route;
use crate::mac::{FloatShape, Geometry, Layout, MacShape};
use crate::permute::ZEROED;
use crate::value::Width;

/// The host multiplication that a plan feeds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kernel {
    /// Four products of bytes in each 32-bit lane.
    Bytes,
    /// Two products of 16 bits in each 32-bit lane.
    Pairs,
    /// Four products of 16 bits in each 64-bit lane.
    Quads,
    /// One product of 32 bits in each 64-bit lane.
    Singles,
    /// One product of fp32 in each 32-bit lane.
    Floats,
}

impl Kernel {
    const fn for_integers(geometry: &Geometry) -> Kernel {
        match (geometry.a, geometry.b, geometry.lanes, geometry.terms) {
            (Width::Bits8, _, _, 4..) => Kernel::Bytes,
            (_, _, 32, _) | (_, Width::Bits8, ..) => Kernel::Pairs,
            (Width::Bits16, _, _, 4..) => Kernel::Quads,
            _ => Kernel::Singles,
        }
    }

    /// The bytes in a lane, the terms that it holds, and the bytes in the field for each term.
    const fn packing(self) -> (usize, usize, usize) {
        match self {
            Kernel::Bytes => (4, 4, 1),
            Kernel::Pairs => (4, 2, 2),
            Kernel::Quads => (8, 4, 2),
            Kernel::Singles => (8, 1, 4),
            Kernel::Floats => (4, 1, 4),
        }
    }
}

/// One host multiplication. An element narrower than its field sits at the top of it, and a nibble
/// comes with the rest of its byte.
#[derive(Clone, Copy)]
pub(super) struct Step {
    pub a: Route,
    pub b: Route,
    /// For each byte of A as routed, the bit of the post-adder slot that it enters.
    pub slots: [u8; 64],
}

pub(super) const MAX_STEPS: usize = 16;

/// The host multiplications that make up one of the device's.
pub(super) struct Plan {
    /// Those for the first vector of sums, then those for the second.
    pub steps: [Step; MAX_STEPS],
    pub steps_per_vector: usize,
    /// The vectors of sums: one, or two.
    pub vectors: usize,
    pub kernel: Kernel,
    pub geometry: Geometry,
}

impl Plan {
    /// A sparse plan takes B with its zeros put back, column by column like the mask.
    const fn new(mut geometry: Geometry, float: bool, sparse: bool) -> Plan {
        if sparse {
            geometry.terms *= 2;
        }
        let kernel = if float { Kernel::Floats } else { Kernel::for_integers(&geometry) };
        let (lane_bytes, terms_per_step, _) = kernel.packing();
        let mut plan = Plan {
            steps: [Step { a: Route::EMPTY, b: Route::EMPTY, slots: [0; 64] }; MAX_STEPS],
            steps_per_vector: geometry.terms.div_ceil(terms_per_step),
            vectors: geometry.lanes * lane_bytes / 64,
            kernel,
            geometry,
        };
        let mut index = 0;
        while index < plan.vectors * plan.steps_per_vector {
            plan.steps[index] = plan.step(index, sparse);
            index += 1;
        }
        plan
    }

    const fn step(&self, index: usize, sparse: bool) -> Step {
        let geometry = &self.geometry;
        let (lane_bytes, terms_per_step, field) = self.kernel.packing();
        let (a_size, b_size) = (geometry.a.bytes(), geometry.b.bits().div_ceil(8) as usize);
        let b_per_byte = if matches!(geometry.b, Width::Bits4) { 2 } else { 1 };
        let (mut a, mut b, mut slots) = ([ZEROED; 64], [ZEROED; 64], [0; 64]);
        let mut byte = 0;
        while byte < 64 {
            let lane = (index / self.steps_per_vector * 64 + byte) / lane_bytes;
            let position = byte % lane_bytes / field;
            let term = index % self.steps_per_vector * terms_per_step + position;
            if position < terms_per_step && term < geometry.terms {
                let (i, j) = geometry.factors(lane, term);
                let j = match geometry.layout {
                    Layout::Matrix { columns, .. } if sparse => {
                        j % columns / b_per_byte * geometry.terms + j / columns
                    }
                    _ => j / b_per_byte,
                };
                if let Some(offset) = (byte % field + a_size).checked_sub(field) {
                    a[byte] = (i * a_size + offset) as u8;
                    if !sparse {
                        slots[byte] = 1 << (geometry.slot(lane, term) + offset / 2 * 2);
                    }
                }
                if let Some(offset) = (byte % field + b_size).checked_sub(field) {
                    b[byte] = (j * b_size + offset) as u8;
                }
            }
            byte += 1;
        }
        Step { a: Route::new(&a), b: Route::new(&b), slots }
    }

    /// The plan for a dense shape, unless it is reserved.
    #[inline(always)]
    pub fn dense(shape: MacShape) -> Option<&'static Plan> {
        macro_rules! plans {
            ($($shape:ident)*) => {
                match shape {
                    $(MacShape::$shape => Some(const { &Plan::integer(MacShape::$shape, false) }),)*
                    MacShape::Reserved => None,
                }
            };
        }
        plans! {
            I8xI4Matrix4x16x8 I8xI8Matrix4x8x8 I8xI8Elements I8xI8Convolve8Channels
            I8xI8Convolve4Channels I8xI8Convolve I16xI8Matrix4x4x8 I16xI8Matrix2Channels
            I16xI16Matrix4x2x8 I16xI16Elements WideI16xI8Matrix2x8x8 WideI16xI8Matrix4x8x4
            WideI16xI16Matrix2x4x8 WideI16xI16Matrix4x4x4 WideI16xI16Elements WideI16xI16Convolve
            WideI16xI16Complex WideI32xI16Matrix4x2x4 WideI32xI16Complex
        }
    }

    /// The plan for a documented integer shape, or for the sparse mode whose stored half has it.
    pub const fn integer(shape: MacShape, sparse: bool) -> Plan {
        Plan::new(shape.geometry().expect("the shape is not reserved"), false, sparse)
    }

    /// The plan for a float shape, or for the sparse mode whose stored half has it.
    pub const fn float(shape: FloatShape, sparse: bool) -> Plan {
        Plan::new(shape.geometry(), true, sparse)
    }
}
