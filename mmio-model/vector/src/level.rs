//! The choice of host instruction set.

/// A set of host instructions, and so an implementation of [`Datapath`](crate::Datapath).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum SimdLevel {
    /// Whatever the compiler makes of ordinary Rust.
    Portable,
    /// x86-64 with `avx2,fma,bmi2`.
    Avx2,
    /// x86-64 with those and `avx512f,avx512bw,avx512dq,avx512vl,avx512vbmi,avx512vnni`.
    Avx512,
}

impl SimdLevel {
    /// The fastest level that this host has. It has all the lower ones too.
    pub fn best() -> SimdLevel {
        #[cfg(target_arch = "x86_64")]
        if crate::Avx512::detect().is_some() {
            return SimdLevel::Avx512;
        } else if crate::Avx2::detect().is_some() {
            return SimdLevel::Avx2;
        }
        SimdLevel::Portable
    }

    /// The levels that this host has, slowest first.
    pub fn available() -> impl Iterator<Item = SimdLevel> {
        let levels = [SimdLevel::Portable, SimdLevel::Avx2, SimdLevel::Avx512];
        levels.into_iter().filter(|&level| level <= SimdLevel::best())
    }
}
