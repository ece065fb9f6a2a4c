//! Metacommands: GEMM, convolution, attention, normalisation, pooling, LSTM, softmax, copies and
//! element-wise functions, built by Bennu's toolchain and run by the array.
//!
//! ```
//! use bennu::Device;
//! use bennu_ops::{CommandList, Operator, Settings, Stage};
//!
//! let gemm = Operator::create("gemm", &Settings::new().with("a", "int8[2, 4]").with("b", "int8[4, 1]"))?;
//!
//! let device = Device::open()?;
//! let size = |stage, name| gemm.bindings(stage).iter().find(|it| it.name == name).map_or(4, |it| it.bytes);
//! let a = device.create_buffer_from([1, 2, 3, 4, 5, 6, 7, 8])?;
//! let b = device.create_buffer_from([1, 0, 0, 10])?;
//! let out = device.create_buffer(size(Stage::Execution, "out"))?;
//! let persistent = device.create_buffer(size(Stage::Execution, "persistent"))?;
//! let temporary = device.create_buffer(size(Stage::Initialization, "temporary").max(size(Stage::Execution, "temporary")))?;
//!
//! let mut list = CommandList::new();
//! list.initialize(&gemm, &[("b", &b), ("persistent", &persistent), ("temporary", &temporary)])?;
//! list.execute(&gemm, &[("a", &a), ("out", &out), ("persistent", &persistent), ("temporary", &temporary)])?;
//! let commands = list.close(&device)?;
//! commands.submit()?.wait()?;
//! assert_eq!(*out.read()?, [41, 0, 0, 0, 85, 0, 0, 0]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod contract;
mod error;
mod kernels;
mod list;
mod operator;
mod operators;
mod package;
mod plan;
mod product;
mod settings;
mod stage;
mod tensor;

pub use contract::{Kind, Metacommand, PERSISTENT, Parameter, Stage, TEMPORARY, metacommands};
pub use error::{Error, Result};
pub use list::{CommandBuffer, CommandList, Submission};
pub use operator::{Binding, Operator, Pass};
pub use package::Exported;
pub use settings::Settings;
pub use stage::Prepared;
pub use tensor::{DataType, Tensor};
