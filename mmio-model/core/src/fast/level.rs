//! Picks the level of host SIMD that the fast path runs on.

use bennu_vector::{Portable, SimdLevel};

use super::Fast;
use crate::PipelineFactory;

/// Makes pipelines that share their translations, for `simd` or the best level below it.
pub(crate) fn factory(simd: SimdLevel) -> PipelineFactory {
    let best = match simd.min(SimdLevel::best()) {
        #[cfg(target_arch = "x86_64")]
        SimdLevel::Avx512 => bennu_vector::Avx512::detect().map(Fast::factory),
        #[cfg(target_arch = "x86_64")]
        SimdLevel::Avx2 => bennu_vector::Avx2::detect().map(Fast::factory),
        _ => None,
    };
    best.unwrap_or_else(|| Fast::factory(Portable))
}
