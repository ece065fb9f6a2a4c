//! The applications that clients run, as `tests/src/bin/applications.rs` writes them.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};

use crate::shell::Succeed;

/// A folder with `app.xclbin`, `code.bin`, what each buffer starts with (`0.bin` and up), and
/// `expected.bin`, which is what the last buffer must end with.
///
/// Beside the folder `sound`, which holds these, `broken` has a `deadlock`, a `spin` and a `fault`,
/// and `unfinished` is an application whose last buffer is never filled, as a trace buffer is not.
pub struct Application {
    pub name: String,
    pub folder: PathBuf,
}

impl Application {
    /// Has the program `writer` fill `folder`, and returns the applications that work.
    pub fn write_all(writer: &Path, folder: &Path) -> Result<Vec<Self>> {
        let names = Command::new(writer).arg(folder).read()?;
        let at = |name: &str| Self { name: name.into(), folder: folder.join("sound").join(name) };
        Ok(names.lines().map(at).collect())
    }

    /// Its xclbin, its control code and its inputs, which are all buffers but the last.
    pub fn files(&self) -> Vec<PathBuf> {
        let buffer = |index: usize| self.folder.join(format!("{index}.bin"));
        let inputs = (0..).take_while(|index| buffer(index + 1).exists()).map(buffer);
        ["app.xclbin", "code.bin"]
            .map(|name| self.folder.join(name))
            .into_iter()
            .chain(inputs)
            .collect()
    }

    /// Whether its control code is a transaction of version 0.1, and not legacy code.
    pub fn has_transaction(&self) -> Result<bool> {
        Ok(fs::read(self.folder.join("code.bin"))?.starts_with(&[0, 1]))
    }

    /// Compares the file `output` that `client` wrote with the right result, and removes it.
    pub fn verify(&self, client: &str, output: &Path) -> Result<()> {
        let what = format!("{} through {client}", self.name);
        let actual = fs::read(output).with_context(|| format!("{what} left no output"))?;
        let expected = fs::read(self.folder.join("expected.bin"))?;
        let (length, right) = (actual.len(), expected.len());
        ensure!(length == right, "{what} gave {length} bytes instead of {right}");
        if let Some(at) = actual.iter().zip(&expected).position(|(got, wanted)| got != wanted) {
            bail!("{what} gave {} instead of {} at byte {at}", actual[at], expected[at]);
        }
        println!("ok    {what}: {length} bytes");
        Ok(fs::remove_file(output)?)
    }
}
