//! What the AIE2 vector unit computes, plainly and in host SIMD.
//!
//! Everything here is a pure function on values: the crate knows nothing of encodings, registers
//! or time. [`Datapath`] has one method for each operation, and the default body of that method is
//! its definition. [`Plain`] keeps those; the other implementations are faster and give the same
//! bits.
//!
//! The behaviour comes from AMD's AM020 and intrinsics guide, llvm-aie, the AIE API, and the
//! Phoenix measurements that Jordan Fogel published with xdna-emu. `docs/fidelity.md` says which
//! parts are recorded and which are assumed.
//!
//! ```
//! use bennu_vector::{Datapath, LaneOp, Plain, Width};
//!
//! let (a, b) = (Plain.broadcast(Width::Bits16, 3), Plain.broadcast(Width::Bits16, 5));
//! let (larger, a_is_less) = Plain.alu(LaneOp::MaxLt, Width::Bits16, true, &a, &b);
//! assert_eq!((larger, a_is_less), (b, 0xffff_ffff));
//! ```

mod alu;
mod datapath;
mod decompress;
mod float;
mod level;
mod lookup;
mod mac;
mod permute;
mod scale;
mod simd;
mod value;

pub use alu::{FloatOp, LaneOp};
pub use datapath::{Datapath, Plain};
pub use decompress::{Compression, Decompressor, Expanded};
pub use float::FloatFlags;
pub use level::SimdLevel;
pub use lookup::TableRead;
pub use mac::{Addends, FloatShape, Geometry, MacControl, MacOp, MacShape, Sparse};
pub use scale::{Direction, Rounding, Saturation, Scaling};
#[cfg(target_arch = "x86_64")]
pub use simd::{Avx2, Avx512};
pub use simd::{Portable, float_limits};
pub use value::{Acc, W, Width, X, Y};
