//! Settings of a device and of a context.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use crate::{DeviceChoice, Error, Result};

/// Settings of a device. None changes what a command computes, unless the command has a race.
///
/// One that is `None` and names an environment variable comes from that, or else is the quickest choice.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct DeviceOptions {
    /// `BENNU_DEVICE`: `model`, which is the default, or a real NPU such as `accel0`. The rest are for the model.
    pub device: Option<DeviceChoice>,
    /// `BENNU_EXECUTOR`: `fast` or `reference`.
    pub executor: Option<Executor>,
    /// `BENNU_SIMD`: `avx512`, `avx2` or `portable`. It is an upper limit; the host may have less.
    pub simd: Option<Simd>,
    /// `BENNU_THREADS`: how many host threads may run cores.
    pub threads: Option<NonZeroUsize>,
    /// The most bytes of buffers that may be [resident](crate::Buffer::make_resident) at once; by default, any
    /// number. A command waits for room, and fails if there can be none.
    pub residency_budget: Option<u64>,
    /// `BENNU_FIRMWARE`: a bare-metal image from `cargo xtask firmware`, to boot on an emulated microcontroller in
    /// place of the firmware that is linked in.
    pub firmware: Option<PathBuf>,
    /// `BENNU_LOG`: `1` or `0`. Whether to print the firmware's log on standard error; by default, not.
    pub log: Option<bool>,
    /// `BENNU_EXACT`: `1` or `0`. Whether to go cycle by cycle, and count bank conflicts and the limits of host memory.
    pub exact: Option<bool>,
    /// `BENNU_JITTER`: the seed of random delays to DMA transfers, which flush out races; by default there are none.
    pub jitter: Option<u64>,
    /// Whether to record what each context's commands do, for [`Context::take_profile`](crate::Context::take_profile).
    /// If this is `None` and `BENNU_PROFILE` names a folder, each context saves its profile there when it is dropped.
    pub profile: Option<bool>,
    pub(crate) profile_folder: Option<PathBuf>,
    /// `BENNU_CLOCK`: the array's clock in MHz, from 10 to 10,000; by default 1,000. Host memory and the firmware keep
    /// their speed, so a quicker array waits more cycles for them.
    pub clock_mhz: Option<u32>,
    /// `BENNU_CHECK`: `1` or `0`. Whether to look for mistakes that give wrong results and no error, which each fence
    /// then [lists](crate::Fence::findings). If it is the variable that asks, each is also printed on standard error.
    pub check: Option<bool>,
    pub(crate) prints_findings: bool,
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
    /// The modelled cycles after which a command, or a whole chain, fails with [`Error::Timeout`].
    /// `None` is the two seconds of the real driver's watchdog, at the nominal clock.
    pub cycle_budget: Option<u64>,
    /// What telemetry and errors call the context; by default, its first kernel's name.
    pub name: Option<String>,
    /// Whose command goes next on shared columns.
    pub priority: Priority,
    /// Whether to have columns that no other context uses, so that the tiles keep their state between commands.
    pub exclusive: bool,
    /// From the xclbin, on their way to the driver.
    pub(crate) names: crate::names::Names,
}

/// How soon a context's command gets columns that others want too. A running command is never interrupted.
///
/// Equals take turns. A waiting command rises by one priority for every four that overtake it, so none starves.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Priority {
    /// The highest.
    Realtime,
    /// Above normal.
    High,
    /// The default.
    #[default]
    Normal,
    /// The lowest.
    Low,
}

/// The clocks that the driver asks for. Modelled cycles do not depend on them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum PowerMode {
    /// The highest while there is a context above [`Priority::Low`], and otherwise the lowest.
    #[default]
    Default,
    /// The lowest.
    Low,
    /// Those between.
    Medium,
    /// The highest.
    High,
    /// The highest, and never gated.
    Turbo,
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
        let switch = |text: &str| match text {
            "1" => Some(true),
            "0" => Some(false),
            _ => None,
        };
        let profile_folder = self.profile_folder()?;
        let firmware = std::env::var_os("BENNU_FIRMWARE").filter(|path| !path.is_empty());
        Ok(Self {
            device: Some(self.device.clone().map_or_else(DeviceChoice::from_environment, Ok)?),
            executor: setting(self.executor, "BENNU_EXECUTOR", "fast or reference", executor)?,
            simd: setting(self.simd, "BENNU_SIMD", "avx512, avx2 or portable", simd)?,
            threads: setting(self.threads, "BENNU_THREADS", "a number from 1 up", count)?,
            residency_budget: self.residency_budget,
            firmware: self.firmware.clone().or(firmware.map(PathBuf::from)),
            log: setting(self.log, "BENNU_LOG", "1 or 0", switch)?,
            exact: setting(self.exact, "BENNU_EXACT", "1 or 0", switch)?,
            jitter: setting(self.jitter, "BENNU_JITTER", "a whole number", |it| it.parse().ok())?,
            check: setting(self.check, "BENNU_CHECK", "1 or 0", switch)?,
            prints_findings: self.prints_findings || self.check.is_none(),
            profile: self.profile.or(profile_folder.as_ref().map(|_| true)),
            profile_folder,
            clock_mhz: self.checked_clock()?,
        })
    }

    fn profile_folder(&self) -> Result<Option<PathBuf>> {
        let variable = "BENNU_PROFILE";
        let folder = std::env::var_os(variable).filter(|path| !path.is_empty());
        let Some(folder) = folder.filter(|_| self.profile.is_none()) else {
            return Ok(self.profile_folder.clone());
        };
        // The program may change its directory before the profile is saved.
        let made = std::fs::create_dir_all(&folder).and_then(|()| std::path::absolute(&folder));
        let (value, expected) =
            (folder.to_string_lossy().into(), "a folder that exists or can be made");
        made.map(Some).or(Err(Error::InvalidSetting { variable, value, expected }))
    }

    fn checked_clock(&self) -> Result<Option<u32>> {
        let expected = "a number of MHz from 10 to 10000";
        let is_valid = |mhz: &u32| (10..=10_000).contains(mhz);
        if let Some(mhz) = self.clock_mhz.filter(|mhz| !is_valid(mhz)) {
            return Err(Error::InvalidSetting {
                variable: "the clock",
                value: mhz.to_string(),
                expected,
            });
        }
        setting(self.clock_mhz, "BENNU_CLOCK", expected, |text| text.parse().ok().filter(is_valid))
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
