//! The datapath in host SIMD.

use crate::Datapath;

/// Proof that the host has [`SimdLevel::Avx2`](crate::SimdLevel::Avx2).
#[derive(Clone, Copy, Debug)]
pub struct Avx2(());

impl Avx2 {
    /// The token, if the host has the features.
    pub fn detect() -> Option<Avx2> {
        let present = is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("fma")
            && is_x86_feature_detected!("bmi2");
        present.then_some(Avx2(()))
    }
}

/// Proof that the host has [`SimdLevel::Avx512`](crate::SimdLevel::Avx512).
#[derive(Clone, Copy, Debug)]
pub struct Avx512(());

impl Avx512 {
    /// The token, if the host has the features.
    pub fn detect() -> Option<Avx512> {
        let present = Avx2::detect().is_some()
            && is_x86_feature_detected!("avx512f")
            && is_x86_feature_detected!("avx512bw")
            && is_x86_feature_detected!("avx512dq")
            && is_x86_feature_detected!("avx512vl")
            && is_x86_feature_detected!("avx512vbmi")
            && is_x86_feature_detected!("avx512vnni");
        present.then_some(Avx512(()))
    }
}

impl Datapath for Avx2 {}
impl Datapath for Avx512 {}
