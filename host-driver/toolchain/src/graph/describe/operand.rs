//! What a node passes to a kernel.

use super::node::Scalar;
use super::{Index, Value};

/// An argument of [`Node::call`](super::Node::call): an object, some of the node's own memory, or a scalar.
#[derive(Clone, Debug)]
pub struct Operand(pub(crate) Passed);

#[derive(Clone, Debug)]
pub(crate) enum Passed {
    /// One for a plain port, and one for each row of a window.
    Buffers(Vec<Slice>),
    Scalar(Scalar),
}

/// Some bytes that a core can reach.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Slice {
    pub node: u32,
    pub place: Place,
    pub offset: Value,
    pub bytes: usize,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Place {
    /// An object of a port, counted from the oldest that the node holds.
    Object { port: usize, index: Value },
    /// One of the node's own blocks of memory.
    Block(usize),
}

impl Operand {
    /// The run-time parameter `name`. Nodes and calls may share a name.
    pub fn parameter(name: &str, default: i32) -> Self {
        Self(Passed::Scalar(Scalar::Parameter(name.into(), default)))
    }

    /// The rows of a window, for a port that takes several. Scalars among them are left out.
    pub fn rows(rows: &[Self]) -> Self {
        let slices = rows.iter().flat_map(|row| match &row.0 {
            Passed::Buffers(slices) => slices.clone(),
            Passed::Scalar(_) => Vec::new(),
        });
        Self(Passed::Buffers(slices.collect()))
    }

    /// The object that was taken or reserved `count` after this one.
    #[must_use]
    pub fn later(&self, count: impl Into<Value>) -> Self {
        let count = count.into();
        self.changed(|slice| {
            if let Place::Object { index, .. } = &mut slice.place {
                *index = index.clone() + count.clone();
            }
        })
    }

    /// `bytes` of the object or memory, from `offset`, which must be a multiple of 32.
    #[must_use]
    pub fn part(&self, offset: impl Into<Value>, bytes: usize) -> Self {
        let offset = offset.into();
        self.changed(|slice| {
            (slice.offset, slice.bytes) = (slice.offset.clone() + offset.clone(), bytes);
        })
    }

    pub(super) fn whole(node: u32, place: Place, bytes: usize) -> Self {
        Self(Passed::Buffers(vec![Slice { node, place, offset: 0.into(), bytes }]))
    }

    fn changed(&self, change: impl Fn(&mut Slice)) -> Self {
        let mut changed = self.clone();
        if let Passed::Buffers(slices) = &mut changed.0 {
            slices.iter_mut().for_each(change);
        }
        changed
    }
}

impl From<Value> for Operand {
    fn from(value: Value) -> Self {
        Self(Passed::Scalar(Scalar::Value(value)))
    }
}

impl From<Index> for Operand {
    fn from(index: Index) -> Self {
        Value::from(index).into()
    }
}

impl From<i32> for Operand {
    fn from(value: i32) -> Self {
        Value::from(value).into()
    }
}
