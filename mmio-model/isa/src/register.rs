//! The core's registers and how they alias.

use std::fmt;

/// An architectural register, or a named group of them such as `x0` or `d0`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Register(u16);

/// A set of registers that are alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Family {
    /// 32-bit scalars.
    R,
    /// Two scalars, such as `r17:r16`.
    Pair,
    /// Pointers.
    P,
    /// Pointer modifiers.
    M,
    /// Dimension sizes.
    Dn,
    /// Dimension strides, and pointer offsets.
    Dj,
    /// Dimension counters.
    Dc,
    /// The `m`, `dn`, `dj` and `dc` of a 2-D walk.
    Dim2,
    /// The two 2-D groups of a 3-D walk.
    Dim3,
    /// Shift amounts.
    S,
    /// `sp`, `lr`, the loop registers, `dp`, `CORE_ID` and the tile's counter.
    Special,
    /// Control registers.
    Cr,
    /// Status registers.
    Sr,
    /// The low half of an `x`.
    Wl,
    /// The high half of an `x`.
    Wh,
    /// 512-bit vectors.
    X,
    /// 1024-bit vectors.
    Y,
    /// 256-bit accumulators.
    Am,
    /// 512-bit accumulators.
    Bm,
    /// 1024-bit accumulators.
    Cm,
    /// Half of a `q`.
    Qhalf,
    /// 128-bit sparsity masks.
    Q,
    /// Half of a `qx`.
    Qw,
    /// A sparse vector: an `x` and its mask.
    Qx,
}

struct Info {
    name: &'static str,
    assembly: &'static str,
    family: Family,
    bits: u32,
    sign_extends: bool,
    parts: &'static [Register],
}

include!(concat!(env!("OUT_DIR"), "/registers.rs"));

impl Register {
    /// Every register, in order of [`id`](Self::id).
    pub fn all() -> impl ExactSizeIterator<Item = Self> + Clone {
        (0..Self::COUNT as u16).map(Self)
    }

    /// The register with this [`name`](Self::name), in any letter case.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::all().find(|register| register.name().eq_ignore_ascii_case(name))
    }

    /// A dense index, below [`COUNT`](Self::COUNT).
    pub const fn id(self) -> usize {
        self.0 as usize
    }

    /// A name that no other register has.
    pub fn name(self) -> &'static str {
        INFO[self.id()].name
    }

    /// How assembly spells it. The 3-D group `d0_3d` is written `d0`, like the 2-D one.
    pub fn assembly_name(self) -> &'static str {
        INFO[self.id()].assembly
    }

    /// The family that it belongs to.
    pub fn family(self) -> Family {
        INFO[self.id()].family
    }

    /// Its width.
    pub fn bits(self) -> u32 {
        INFO[self.id()].bits
    }

    /// Whether a move to a wider register copies its top bit rather than filling with zeros.
    pub fn sign_extends(self) -> bool {
        INFO[self.id()].sign_extends
    }

    /// The registers that it is made of, low bits first; empty if it is not a group.
    pub fn parts(self) -> &'static [Register] {
        INFO[self.id()].parts
    }
}

impl fmt::Display for Register {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.assembly_name())
    }
}

impl fmt::Debug for Register {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
