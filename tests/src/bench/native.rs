//! The applications' computations as one would write them for the host, to compare the model with.
//!
//! Those of the Riallto applications are [`Pipeline::compute`](crate::corpus::Pipeline::compute).

mod gemm;
mod neon;

pub use self::gemm::{Format, Product};
pub use self::neon::neon;
