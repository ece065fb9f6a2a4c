//! Why a call from ONNX Runtime fails.

use std::path::PathBuf;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("{first:?} and {second:?} {problem}")]
    Shapes { first: Vec<usize>, second: Vec<usize>, problem: &'static str },
    #[error("{axis} is no axis of a tensor that has {rank}")]
    Axis { axis: i64, rank: usize },
    #[error("{0}")]
    Model(String),
    #[error("{node}: {cause}")]
    Node { node: String, cause: Box<Error> },
    #[error("cannot write {}: {cause}", path.display())]
    Report { path: PathBuf, cause: std::io::Error },
    #[error("{0}")]
    Runtime(String),
    #[error(transparent)]
    Operator(#[from] bennu_ops::Error),
    #[error(transparent)]
    Device(#[from] bennu::Error),
}

impl Error {
    pub fn shapes(first: &[usize], second: &[usize], problem: &'static str) -> Self {
        Self::Shapes { first: first.into(), second: second.into(), problem }
    }

    /// Whether the model is sound, and only past what the array can run.
    pub fn is_limit(&self) -> bool {
        use bennu_ops::Error::{Build, InvalidValue, Unsupported};
        match self {
            Self::Node { cause, .. } => cause.is_limit(),
            _ => matches!(self, Self::Operator(Unsupported(_) | Build(_) | InvalidValue { .. })),
        }
    }
}
