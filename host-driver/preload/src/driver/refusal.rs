//! Why a call fails.

use std::io;

use rustix::io::Errno;

pub type Result<T = ()> = std::result::Result<T, Refusal>;

/// The `errno` that the program gets, and what the user is told. An answer that programs expect has no reason.
#[derive(Debug)]
pub struct Refusal {
    pub errno: Errno,
    pub reason: Option<String>,
}

/// Returns a refusal with a reason.
macro_rules! refuse {
    ($errno:ident, $($reason:tt)*) => {
        return Err(super::refusal::Refusal { errno: rustix::io::Errno::$errno, reason: Some(format!($($reason)*)) })
    };
}

pub(super) use refuse;

impl Refusal {
    pub fn quiet(errno: Errno) -> Self {
        Self { errno, reason: None }
    }
}

impl From<io::Error> for Refusal {
    fn from(error: io::Error) -> Self {
        Self {
            errno: Errno::from_io_error(&error).unwrap_or(Errno::INVAL),
            reason: Some(error.to_string()),
        }
    }
}

impl From<bennu::Error> for Refusal {
    fn from(error: bennu::Error) -> Self {
        let errno = match error {
            bennu::Error::OutOfResources { .. } => Errno::NOMEM,
            bennu::Error::Device { .. } => Errno::IO,
            _ => Errno::INVAL,
        };
        Self { errno, reason: Some(error.to_string()) }
    }
}
