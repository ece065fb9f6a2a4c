//! Settings of a device and of a context.

use std::num::NonZeroUsize;

use crate::{Error, Result};

/// How the model computes. No setting changes a result or a cycle count.
///
/// Whatever is `None` comes from the environment variable named, or else is the quickest choice.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct DeviceOptions {
    /// `BENNU_EXECUTOR`: `fast` or `reference`.
    pub executor: Option<Executor>,
    /// `BENNU_SIMD`: `avx512`, `avx2` or `portable`. It is an upper limit; the host may have less.
    pub simd: Option<Simd>,
    /// `BENNU_THREADS`: how many host threads may run cores.
    pub threads: Option<NonZeroUsize>,
}

/// What executes the cores' programs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Executor {
    /// Translated blocks.
    Fast,
    /// The cycle-by-cycle interpreter that defines what is right.
    Reference,
}

/// The host's vector instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Simd {
    /// Whatever the compiler makes of plain Rust.
    Portable,
    /// AVX2.
    Avx2,
    /// AVX-512 with VNNI.
    Avx512,
}

/// Settings of one context.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ContextOptions {
    /// The modelled cycles after which a command fails with [`Error::Timeout`].
    /// `None` is the two seconds of the real driver's watchdog, at the nominal clock.
    pub cycle_budget: Option<u64>,
}

impl DeviceOptions {
    pub(crate) fn or_from_environment(&self) -> Result<Self> {
        let executor = |text: &str| match text {
            "fast" => Some(Executor::Fast),
            "reference" => Some(Executor::Reference),
            _ => None,
        };
        let simd = |text: &str| match text {
            "avx512" => Some(Simd::Avx512),
            "avx2" => Some(Simd::Avx2),
            "portable" => Some(Simd::Portable),
            _ => None,
        };
        let count = |text: &str| text.parse().ok();
        Ok(Self {
            executor: setting(self.executor, "BENNU_EXECUTOR", "fast or reference", executor)?,
            simd: setting(self.simd, "BENNU_SIMD", "avx512, avx2 or portable", simd)?,
            threads: setting(self.threads, "BENNU_THREADS", "a number from 1 up", count)?,
        })
    }
}

fn setting<T>(
    chosen: Option<T>,
    variable: &'static str,
    expected: &'static str,
    parse: impl Fn(&str) -> Option<T>,
) -> Result<Option<T>> {
    let value = std::env::var_os(variable).unwrap_or_default().to_string_lossy().into_owned();
    if chosen.is_some() || value.is_empty() {
        return Ok(chosen);
    }
    let parsed = parse(&value.trim().to_ascii_lowercase());
    parsed.map(Some).ok_or(Error::InvalidSetting { variable, value, expected })
}
