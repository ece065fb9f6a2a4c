//! Keeps a context's profile. The board has the recording for as long as the firmware knows the context.

use std::io::{self, Write, stderr};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::{fs, mem};

use bennu_board::Board;
use bennu_profile::Run;

use crate::names::Names;
use crate::profile::Profile;
use crate::{DeviceOptions, Error};

/// How many profiles this process has saved.
static SAVED: AtomicU64 = AtomicU64::new(0);

#[derive(Clone)]
pub(super) struct Profiler {
    run: Box<Run>,
    /// Where the profile goes when the context is destroyed.
    folder: Option<PathBuf>,
}

impl Profiler {
    /// What each context of a device starts with, if the device profiles.
    pub fn new(options: &DeviceOptions) -> Option<Self> {
        let folder = options.profile_folder.clone();
        (options.profile == Some(true)).then(|| Self { run: Box::default(), folder })
    }

    pub fn connect(&mut self, board: &mut Board, context: u32) {
        board.record(context, mem::take(&mut self.run.recording));
    }

    pub fn disconnect(&mut self, board: &mut Board, context: u32) {
        self.run.recording = board.take_recording(context).unwrap_or_default();
    }

    pub fn note_failure(&mut self, error: &Error) {
        self.run.failure = Some(error.to_string());
    }

    /// Takes the profile so far. `context` is the firmware's id for it, if it has one.
    pub fn take(
        &mut self,
        board: &mut Board,
        context: Option<u32>,
        name: &str,
        names: &Names,
    ) -> Profile {
        context.inspect(|&context| self.disconnect(board, context));
        let profile = self.profile(name, names);
        context.inspect(|&context| self.connect(board, context));
        profile
    }

    fn profile(&mut self, name: &str, names: &Names) -> Profile {
        self.run.functions = names.functions();
        Profile(mem::take(&mut self.run)).with_title(name)
    }

    /// Saves the profile of a disconnected context, if the environment asks for that.
    pub fn finish(mut self, name: &str, names: &Names) {
        let profile = self.profile(name, names);
        let Some(folder) = self.folder.filter(|_| profile.cycles() > 0) else { return };
        let stem = folder.join(format!("context-{}", SAVED.fetch_add(1, Ordering::Relaxed) + 1));
        for (extension, text) in [("html", profile.to_html()), ("json", profile.to_trace())] {
            let path = stem.with_extension(extension);
            // A reader that has gone away is no reason to stop the device.
            drop(match save(&path, &text) {
                Ok(()) => writeln!(stderr(), "note: the profile is in {}", path.display()),
                Err(error) => {
                    writeln!(stderr(), "warning: cannot write {}: {error}", path.display())
                }
            });
        }
    }
}

/// Writes a file whole or not at all.
fn save(path: &Path, text: &str) -> io::Result<()> {
    let draft = path.with_added_extension(format!("{}.part", std::process::id()));
    let saved = fs::write(&draft, text).and_then(|()| fs::rename(&draft, path));
    saved.inspect_err(|_| drop(fs::remove_file(&draft)))
}
