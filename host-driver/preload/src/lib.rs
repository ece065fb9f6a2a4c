//! Shows programs a modelled NPU at `/dev/accel/accel0`, through a preload library.
//!
//! The model runs in this process, which takes the place of Linux's amdxdna driver for the program and for all that
//! it starts. The library, in the folder `library`, only redirects paths and passes calls on; buffers are shared
//! memory. So the program needs no thread of ours, may fork, and loses no report by crashing.

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::process::ExitStatus;

#[cfg(has_library)]
mod driver;
#[cfg(has_library)]
mod folder;
#[cfg(has_library)]
mod program;
#[cfg(has_library)]
mod server;
#[cfg(has_library)]
mod wire;

/// What to run, and on what.
#[derive(Debug)]
pub struct Request {
    /// The program, which is looked for on the path.
    pub program: OsString,
    /// Its arguments.
    pub arguments: Vec<OsString>,
    /// The model's settings.
    pub device: bennu::DeviceOptions,
    /// The settings of each context, apart from those that the program gives.
    pub context: bennu::ContextOptions,
}

/// How a program ended.
#[derive(Debug)]
pub struct Ending {
    /// Its own status.
    pub status: ExitStatus,
    /// How many different errors checking has found. They have been printed.
    pub errors: usize,
}

/// Why a program could not be run.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// There is no library for this system.
    #[error("bennu exec needs Linux with glibc, on x86-64 or AArch64")]
    Unsupported,
    /// The model could not be opened.
    #[error(transparent)]
    Device(#[from] bennu::Error),
    /// The library could not be put where programs can load it.
    #[error("cannot keep the preload library in {}; set TMPDIR to another folder", .0.display())]
    Folder(PathBuf, #[source] io::Error),
    /// The node could not be made.
    #[error("cannot serve the device's node")]
    Node(#[source] io::Error),
    /// The program could not be started, or waited for.
    #[error("cannot run {}", .0.display())]
    Program(OsString, #[source] io::Error),
}

/// Runs a program to its end. Failures on the device are explained on standard error as they happen.
///
/// It takes over the process's signals and leaves threads behind, so the process should exit afterwards.
pub fn run(request: Request) -> Result<Ending, Error> {
    cfg_select! {
        has_library => {
            let Request { program, arguments, device, context } = request;
            let driver = driver::Driver::open(&device, context)?;
            let folder = folder::Folder::create(&driver.device().info())?;
            server::start(folder.name(), driver.clone()).map_err(Error::Node)?;
            let status = program::run(&program, &arguments, &folder.library());
            driver.release_all();
            let status = status.map_err(|error| Error::Program(program, error))?;
            Ok(Ending { status, errors: driver.errors() })
        }
        _ => {
            drop(request);
            Err(Error::Unsupported)
        }
    }
}

/// Ends this process as `status` says that another ended: with its code, or by its signal.
pub fn exit_like(status: ExitStatus) -> ! {
    #[cfg(has_library)]
    program::raise_signal_of(status);
    std::process::exit(status.code().unwrap_or(1))
}
