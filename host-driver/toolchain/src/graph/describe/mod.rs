//! A graph as its author describes it, before anything is placed.

mod call;
mod host;
mod node;
mod operand;
mod pattern;
mod stage;
mod stream;
mod value;

use std::sync::atomic::{AtomicU32, Ordering};

pub use call::Call;
pub(super) use call::{Binding, Invocation, window};
pub(super) use host::Transfer;
pub use host::{HostBuffer, Region};
pub(super) use node::{Link, NodePort, Scalar, Step};
pub use node::{Node, NodeId};
pub use operand::Operand;
pub(super) use operand::{Passed, Place, Slice};
pub(super) use pattern::Axis;
pub use pattern::Pattern;
pub(super) use stage::{Replay, Stage};
pub use stream::Stream;
pub(super) use stream::{Source, unique};
pub use value::{Index, Value};
pub(super) use value::{Operator, Term};

use super::error::{GraphError, Problem};

/// An xclbin has room for this much of a kernel's name, beside that of its instance.
const LONGEST_NAME: usize = 48;

/// Kernels, host buffers and the streams between them. [`build`](Self::build) makes an application of it.
///
/// Describing a graph never fails. The first mistake is kept, and `build` returns it.
#[derive(Clone, Debug)]
pub struct Graph {
    id: u32,
    pub(crate) name: String,
    /// The name and the size of each.
    pub(crate) buffers: Vec<(String, usize)>,
    pub(crate) sources: Vec<Source>,
    pub(crate) patterns: Vec<Pattern>,
    pub(crate) transfers: Vec<Transfer>,
    pub(crate) stages: Vec<Stage>,
    pub(crate) calls: Vec<Invocation>,
    pub(crate) nodes: Vec<Node>,
    pub(crate) links: Vec<Link>,
    /// The most cores that each team of calls may use.
    pub(crate) teams: Vec<usize>,
    team: Option<usize>,
    mistake: Option<(String, Problem)>,
}

impl Graph {
    /// An empty graph. The application's kernel gets `name`.
    pub fn new(name: &str) -> Self {
        let mut graph = Self {
            id: fresh_id(),
            name: name.into(),
            buffers: Vec::new(),
            sources: Vec::new(),
            patterns: Vec::new(),
            transfers: Vec::new(),
            stages: Vec::new(),
            calls: Vec::new(),
            nodes: Vec::new(),
            links: Vec::new(),
            teams: Vec::new(),
            team: None,
            mistake: None,
        };
        let is_allowed = |letter: char| letter.is_ascii_alphanumeric() || "-_".contains(letter);
        if !(1..=LONGEST_NAME).contains(&name.len()) || !name.chars().all(is_allowed) {
            graph.refuse(Problem::Name { longest: LONGEST_NAME }.of(format!("the name {name:?}")));
        }
        graph
    }

    /// The first mistake in the description so far.
    pub(crate) fn mistake(&self) -> Result<(), GraphError> {
        self.mistake.clone().map_or(Ok(()), |(subject, problem)| Err(problem.of(subject)))
    }

    fn refuse(&mut self, misuse: GraphError) {
        if let GraphError::Misuse { subject, problem } = misuse {
            self.mistake.get_or_insert((subject, problem));
        }
    }
}

/// Tells one graph's or node's handles from another's.
fn fresh_id() -> u32 {
    static NEXT: AtomicU32 = AtomicU32::new(0);
    NEXT.fetch_add(1, Ordering::Relaxed)
}
