//! What can go wrong in creating or recording a metacommand.

use bennu_toolchain::graph::GraphError;

use crate::Tensor;

/// The result of this crate's calls.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a metacommand cannot be created or recorded.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// No metacommand has this name.
    #[error("there is no metacommand {name:?}; there are {}", known.join(", "))]
    #[non_exhaustive]
    UnknownMetacommand {
        /// The name that was asked for.
        name: String,
        /// Those that there are.
        known: Vec<&'static str>,
    },
    /// A setting or a binding has a name that is not taken here.
    #[error("{metacommand} takes no {name:?} here; it takes {}", known.join(", "))]
    #[non_exhaustive]
    UnknownParameter {
        /// The metacommand.
        metacommand: &'static str,
        /// The name that was given.
        name: String,
        /// Those that are taken.
        known: Vec<&'static str>,
    },
    /// A setting or a binding is missing.
    #[error("{metacommand} needs {name}")]
    #[non_exhaustive]
    Missing {
        /// The metacommand.
        metacommand: &'static str,
        /// The parameter.
        name: &'static str,
    },
    /// A setting or a binding is given twice.
    #[error("{0} is given twice")]
    Repeated(String),
    /// A setting's value is not one that its parameter takes.
    #[error("{name} must be {expected}, not {value}")]
    #[non_exhaustive]
    InvalidValue {
        /// The parameter.
        name: &'static str,
        /// What was given.
        value: String,
        /// What it takes.
        expected: String,
    },
    /// Two tensors do not go together.
    #[error("{} is {} and {} is {}, but {rule}", first.0, first.1, second.0, second.1)]
    #[non_exhaustive]
    Mismatch {
        /// One tensor, with its name.
        first: (&'static str, Tensor),
        /// The other.
        second: (&'static str, Tensor),
        /// What must hold between them.
        rule: String,
    },
    /// The settings make sense, but no program is built for them.
    #[error("this is not supported: {0}")]
    Unsupported(String),
    /// A bound buffer is too small.
    #[error("{name} needs a buffer of {needed} bytes, and has one of {bytes}")]
    #[non_exhaustive]
    ShortBuffer {
        /// The binding.
        name: &'static str,
        /// Its size.
        needed: usize,
        /// The buffer's.
        bytes: usize,
    },
    /// The program does not fit the array.
    #[error("this is not supported: {0}")]
    Build(#[from] Box<GraphError>),
    /// The programs cannot be packed into one xclbin.
    #[error(transparent)]
    Container(#[from] bennu_xclbin::XclbinError),
    /// The device refuses.
    #[error(transparent)]
    Device(#[from] bennu::Error),
}

impl From<GraphError> for Error {
    fn from(error: GraphError) -> Self {
        Self::Build(error.into())
    }
}
