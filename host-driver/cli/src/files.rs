//! Reading inputs within a limit, and replacing outputs all at once or not at all.

use std::fs::{File, OpenOptions};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use tempfile::NamedTempFile;

/// The contents of a file or pipe of at most `limit` bytes.
pub fn read(path: &Path, limit: usize) -> Result<Vec<u8>> {
    let read = || {
        let file = File::open(path)?;
        let size = file.metadata()?.len();
        ensure!(size <= limit as u64, "it has {size} bytes; the limit is {limit}");
        let mut bytes = Vec::with_capacity(size as usize);
        file.take(limit as u64 + 1).read_to_end(&mut bytes)?;
        ensure!(bytes.len() <= limit, "it is longer than the limit of {limit} bytes");
        Ok(bytes)
    };
    read().with_context(|| cannot_read(path))
}

/// The file with another extension beside `path`, if there is one.
pub fn beside(path: &Path, extension: &str) -> Option<PathBuf> {
    Some(path.with_extension(extension)).filter(|it| it.is_file())
}

/// How an error in reading `path` starts.
pub fn cannot_read(path: &Path) -> String {
    format!("cannot read {}", path.display())
}

/// Reads a file and parses it. An error of either kind names the file.
pub fn load<T, E: Into<anyhow::Error>>(
    path: &Path,
    limit: usize,
    parse: impl FnOnce(&[u8]) -> Result<T, E>,
) -> Result<T> {
    parse(&read(path, limit)?).map_err(E::into).with_context(|| path.display().to_string())
}

/// Writes `text` to standard output. A reader that has seen enough, such as `head`, is no error.
pub fn print(text: &str) -> Result<()> {
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write to standard output"),
    }
}

/// A place that has been found writable, and has not been touched.
#[derive(Debug)]
pub struct OutputFile {
    /// As the user spelled it.
    name: PathBuf,
    /// The file to replace, with links followed. A device or a pipe has none, and is written in place.
    target: Option<PathBuf>,
}

impl OutputFile {
    /// Finds out now, before any long work, whether `path` can be written.
    pub fn check(path: &Path) -> Result<Self> {
        let target = find_target(path).with_context(|| cannot_write(path))?;
        Ok(Self { name: path.into(), target })
    }

    /// Whether writing one of the two would undo the other.
    pub fn collides_with(&self, other: &Self) -> bool {
        self.target.is_some() && self.target == other.target
    }

    /// Whether writing this would replace the existing file at `path`.
    pub fn replaces(&self, path: &Path) -> bool {
        self.target.is_some() && self.target == path.canonicalize().ok()
    }

    /// The path as it was given.
    pub fn name(&self) -> &Path {
        &self.name
    }

    /// Replaces the file with `bytes`.
    pub fn write(&self, bytes: &[u8]) -> Result<()> {
        write_all(&[(self, bytes)])
    }

    fn stage(&self, bytes: &[u8]) -> Result<Option<(NamedTempFile, &Path)>> {
        let Some(target) = &self.target else {
            OpenOptions::new().append(true).open(&self.name)?.write_all(bytes)?;
            return Ok(None);
        };
        let mut draft = draft_beside(target)?;
        draft.as_file_mut().write_all(bytes)?;
        if let Ok(old) = target.metadata() {
            draft.as_file().set_permissions(old.permissions())?;
        }
        Ok(Some((draft, target)))
    }
}

/// Writes every output in full beside its file, and only then moves each into place.
pub fn write_all(outputs: &[(&OutputFile, &[u8])]) -> Result<()> {
    let mut drafts = Vec::new();
    for (output, bytes) in outputs {
        drafts.extend(output.stage(bytes).with_context(|| cannot_write(&output.name))?);
    }
    for (draft, target) in drafts {
        draft
            .persist(target)
            .map_err(|failed| failed.error)
            .with_context(|| cannot_write(target))?;
    }
    Ok(())
}

fn find_target(path: &Path) -> Result<Option<PathBuf>> {
    let target = match path.metadata() {
        Ok(found) if found.is_dir() => bail!("it is a directory"),
        Ok(found) if !found.is_file() || is_open_stream(path) => return Ok(None),
        Ok(_) => {
            OpenOptions::new().append(true).open(path)?;
            path.canonicalize()?
        }
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            let is_folder = path.to_string_lossy().ends_with(std::path::is_separator);
            let name = path.file_name().filter(|_| !is_folder).context("it names no file")?;
            let folder = std::path::absolute(path)?.with_file_name("");
            folder.canonicalize()?.join(name)
        }
        Err(error) => return Err(error.into()),
    };
    draft_beside(&target)?;
    Ok(Some(target))
}

/// Whether `path` names one of our own descriptors. A file behind it is the shell's, and must not be replaced.
fn is_open_stream(path: &Path) -> bool {
    ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc/self/fd"].iter().any(|it| path.starts_with(it))
}

/// An empty file that vanishes unless it is kept, with the permissions of any new file.
fn draft_beside(target: &Path) -> io::Result<NamedTempFile> {
    let create = |path: &Path| File::create_new(path);
    tempfile::Builder::new().prefix(".bennu-").make_in(target.with_file_name(""), create)
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}
