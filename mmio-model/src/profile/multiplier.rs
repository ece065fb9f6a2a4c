//! How many multiply-accumulates an instruction does, and how many the multiplier could.

use bennu_core::Core;
use bennu_isa::{Bundle, Family, Register};
use bennu_vector::{FloatShape, MacShape};

/// The multiplier, as it is for one pair of operand types.
#[derive(Clone, Copy, Debug)]
pub struct Multiplier {
    /// The types.
    pub name: &'static str,
    /// The multiply-accumulates a cycle of its best mode.
    pub peak: u64,
    /// The widths of integer operands.
    bits: Option<(u32, u32)>,
}

/// Every pair of types that the multiplier takes.
pub const MULTIPLIERS: [Multiplier; 6] = [
    Multiplier { name: "int8 × int4", peak: 512, bits: Some((8, 4)) },
    Multiplier { name: "int8 × int8", peak: 256, bits: Some((8, 8)) },
    Multiplier { name: "int16 × int8", peak: 128, bits: Some((16, 8)) },
    Multiplier { name: "int16 × int16", peak: 64, bits: Some((16, 16)) },
    Multiplier { name: "int32 × int16", peak: 32, bits: Some((32, 16)) },
    Multiplier { name: "bf16 × bf16", peak: 128, bits: None },
];

/// The load of a cycle at the peak, whatever the types. Every peak divides it.
pub const FULL_LOAD: u64 = MULTIPLIERS[0].peak;

/// Without these bits, the configuration of a sparse mode names the dense mode of its stored half.
const VARIANT_BITS: u32 = 0b111 << 5;

/// An instruction that multiplies.
#[derive(Clone, Copy, Debug)]
pub(super) struct Multiplication {
    configuration: Register,
    is_float: bool,
    is_sparse: bool,
}

/// The work of one execution.
#[derive(Clone, Copy)]
pub(super) struct Products {
    /// A position in [`MULTIPLIERS`].
    pub multiplier: usize,
    pub count: u64,
}

impl Multiplication {
    /// The one in the bundle that `code` starts with, if there is one.
    pub fn of(code: &[u8]) -> Option<Self> {
        Bundle::decode(code).ok()?.instructions().iter().find_map(|instruction| {
            let register = |name| instruction.operand(name)?.register();
            Some(Self {
                configuration: register("conf")?,
                is_float: register("dst")?.family() == Family::Bm,
                is_sparse: register("s2")?.family() == Family::Qx,
            })
        })
    }

    /// What it does if it is the next to issue.
    pub fn products(self, core: &Core) -> Option<Products> {
        let word = core.register(self.configuration, 0);
        let word = if self.is_sparse { word & !VARIANT_BITS } else { word };
        let shape = match self.is_float {
            true => FloatShape::decode(word).geometry(),
            false => MacShape::decode(word).geometry()?,
        };
        let bits = (!self.is_float).then(|| (shape.a.bits(), shape.b.bits()));
        let multiplier = MULTIPLIERS.iter().position(|it| it.bits == bits)?;
        Some(Products { multiplier, count: (shape.lanes * shape.terms) as u64 })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_peak_is_that_of_the_best_mode() {
        let integers = MacShape::ALL.into_iter().filter_map(MacShape::geometry);
        let modes: Vec<_> = (integers.map(|it| (Some((it.a.bits(), it.b.bits())), it)))
            .chain(FloatShape::ALL.map(|it| (None, it.geometry())))
            .collect();
        for (bits, _) in &modes {
            let best = modes.iter().filter(|it| it.0 == *bits).map(|it| it.1.lanes * it.1.terms);
            let peak = MULTIPLIERS.iter().find(|it| it.bits == *bits).map(|it| it.peak as usize);
            assert_eq!(peak, best.max(), "{bits:?}");
        }
    }
}
