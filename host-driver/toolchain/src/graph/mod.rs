//! The dataflow builder: from kernels and the streams between them to an application.
//!
//! A [`Graph`] reads [`Stream`]s of equal objects from host buffers, passes them through kernels
//! and memory tiles, and writes them back. A kernel that runs once for each object is a
//! [call](Graph::call); a core with loops and rates of its own is a [`Node`].
//!
//! ```
//! use bennu_toolchain::graph::Graph;
//! use bennu_toolchain::library::{invert, rgba_to_grey};
//!
//! let mut graph = Graph::new("negative");
//! let rows = graph.input("picture", 720, 1280 * 4);
//! let grey = graph.call(&rgba_to_grey(), &[rows]).output();
//! let negative = graph.call(&invert(), &[grey]).output();
//! graph.output("result", 720, negative);
//!
//! let application = graph.build()?;
//! assert_eq!(application.layout.cores().count(), 1, "the two kernels are fused");
//! assert_eq!(application.buffers[1].bytes, 720 * 1280);
//! # Ok::<(), bennu_toolchain::graph::GraphError>(())
//! ```

mod application;
mod build;
mod describe;
mod drawing;
pub(crate) mod error;
mod layout;

pub use application::{Application, BufferArgument, Parameter};
pub use build::BuildOptions;
pub use describe::{
    Call, Graph, HostBuffer, Index, Node, NodeId, Operand, Pattern, Region, Stream, Value,
};
pub use error::{GraphError, Problem, Resource, Shortage};
pub use layout::{Carrier, Connection, CoreProgram, Layout, Part, QueueLayout};
