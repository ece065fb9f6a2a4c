//! The socket's name in the file system.

use std::fs;
use std::io::ErrorKind;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};

pub struct SocketFile {
    path: PathBuf,
    inode: u64,
}

impl SocketFile {
    /// Listens at `path`. The only thing that it replaces is the socket of a server that was killed.
    pub fn bind(path: &Path) -> Result<(UnixListener, Self)> {
        if let Ok(existing) = fs::symlink_metadata(path) {
            ensure!(existing.file_type().is_socket(), "it exists, and is not a socket");
            match UnixStream::connect(path) {
                Ok(_) => bail!("another server listens there"),
                Err(error) if error.kind() == ErrorKind::ConnectionRefused => {
                    fs::remove_file(path)?
                }
                Err(error) => return Err(error.into()),
            }
        }
        let listener = UnixListener::bind(path)?;
        Ok((listener, Self { path: path.into(), inode: fs::symlink_metadata(path)?.ino() }))
    }

    /// Removes the name, unless something else has taken it.
    pub fn remove(&self) {
        if fs::symlink_metadata(&self.path).is_ok_and(|now| now.ino() == self.inode) {
            fs::remove_file(&self.path).ok();
        }
    }
}

impl Drop for SocketFile {
    fn drop(&mut self) {
        self.remove();
    }
}
