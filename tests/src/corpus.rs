//! AMD's twelve Riallto video applications: where they are, how to set their parameters, and
//! what they must compute.

mod cases;
mod frame;
mod reference;
mod source;

pub use self::cases::{Case, cases};
pub use self::frame::Size;
pub use self::reference::{Blend, HueRange, Mode, Pipeline, Threshold};
pub use self::source::{Application, Repository, Riallto, SourceError};
