//! The flags that ask where the cycles went.

use std::path::{Path, PathBuf};

use anyhow::Result;
use bennu::{Context, DeviceOptions};
use indicatif::HumanCount;

use crate::files::{self, OutputFile};

#[derive(clap::Args)]
#[command(next_help_heading = "Profiling")]
pub struct Profiling {
    /// Write a trace for Perfetto, with a track for each core, channel and lock
    #[arg(long, value_name = "FILE.json")]
    trace: Option<PathBuf>,
    /// Write a web page that names the bottleneck, and shows stalls, hot loops and bytes moved
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,
}

/// The files of a profile.
pub struct ProfileFiles {
    trace: Option<OutputFile>,
    report: Option<OutputFile>,
}

impl Profiling {
    pub fn apply(&self, options: &mut DeviceOptions) {
        options.profile = (self.trace.is_some() || self.report.is_some()).then_some(true);
    }

    pub fn check(&self) -> Result<ProfileFiles> {
        let check = |path: &Option<PathBuf>| path.as_deref().map(OutputFile::check).transpose();
        Ok(ProfileFiles { trace: check(&self.trace)?, report: check(&self.report)? })
    }
}

impl ProfileFiles {
    pub fn iter(&self) -> impl Iterator<Item = &OutputFile> {
        self.trace.iter().chain(&self.report)
    }

    /// Saves the profile of all that `context` has run, whether or not that succeeded.
    pub fn write(&self, context: &Context, xclbin: &Path) -> Result<()> {
        let Some(profile) = self.iter().next().and_then(|_| context.take_profile()) else {
            return Ok(());
        };
        let profile = profile.with_title(xclbin.to_string_lossy());
        if let Some(trace) = self.trace.as_ref().filter(|_| profile.dropped_events() > 0) {
            eprintln!(
                "warning: {} has the start and the end of the run, and lacks {} events in between",
                trace.name().display(),
                HumanCount(profile.dropped_events())
            );
        }
        let trace = self.trace.iter().map(|file| (file, profile.to_trace()));
        let texts =
            Vec::from_iter(trace.chain(self.report.iter().map(|it| (it, profile.to_html()))));
        files::write_all(&Vec::from_iter(texts.iter().map(|(file, text)| (*file, text.as_bytes()))))
    }
}
