//! Streams of equal objects, and what can be said of one.

use std::collections::HashSet;

use super::{Graph, Pattern};
use crate::graph::error::Problem;

/// A sequence of equal objects, such as the rows of a picture, from one producer to any number of
/// consumers. Using it more than once broadcasts it.
///
/// The methods give another view of the same bytes, for whoever is handed that view.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stream {
    pub(crate) graph: u32,
    pub(crate) source: usize,
    pub(crate) bytes: usize,
    /// Among the graph's patterns, the order in which the consumer stores each object.
    pub(crate) store: Option<usize>,
    pub(crate) depth: Option<usize>,
    pub(crate) is_busy: bool,
    pub(crate) shift: i32,
}

/// What belongs to the producer's end of a stream.
#[derive(Clone, Debug)]
pub(crate) struct Source {
    pub name: String,
    /// The size of an object in the producer's memory.
    pub bytes: usize,
    pub send: Option<Pattern>,
    pub write_column: Option<u8>,
}

impl Stream {
    /// The size of an object.
    pub fn bytes(self) -> usize {
        self.bytes
    }

    /// The same bytes, cut into objects of another size.
    #[must_use]
    pub fn regroup(self, bytes: usize) -> Self {
        Self { bytes, store: None, ..self }
    }

    /// Fixes how many objects the queue holds: 1 for a single buffer, 2 for a double one, and so on.
    /// Without this the builder chooses.
    #[must_use]
    pub fn depth(self, objects: usize) -> Self {
        Self { depth: Some(objects), ..self }
    }

    /// Says that a node loads from its object in nearly every cycle. The objects then get different
    /// banks if they can, so that the DMA that fills one takes no cycles from the core.
    #[must_use]
    pub fn busy(self) -> Self {
        Self { is_busy: true, ..self }
    }

    /// Gives step `i` of a [call](Graph::call) the object `i + by`. The first and last objects of a
    /// run stand in for those beyond them.
    #[must_use]
    pub fn shifted(self, by: i32) -> Self {
        Self { shift: self.shift.saturating_add(by), ..self }
    }

    /// Whether the two views can share a queue.
    pub(crate) fn is_like(self, other: Self) -> bool {
        Self { depth: other.depth, is_busy: other.is_busy, shift: other.shift, ..self } == other
    }
}

impl Graph {
    /// Declares a stream for a [`Node`](super::Node) to produce. It can be used before that node is
    /// added, which is how a graph feeds back.
    pub fn stream(&mut self, name: &str, bytes: usize) -> Stream {
        let name = unique(name, self.sources.iter().map(|source| source.name.as_str()));
        self.sources.push(Source { name, bytes, send: None, write_column: None });
        let source = self.sources.len() - 1;
        Stream { graph: self.id, source, bytes, store: None, depth: None, is_busy: false, shift: 0 }
    }

    /// Makes the core or memory tile that produces `stream` send each object in the order of
    /// `pattern`, to all consumers. After a [`join`](Self::join) that is each part of an object.
    pub fn sent_as(&mut self, stream: Stream, pattern: Pattern) -> Stream {
        let stage = self.stages.iter().find(|stage| stage.outputs == [stream.source]);
        let bytes = pattern.bytes() * stage.map_or(1, |stage| stage.parts.len());
        if let Some(source) = self.source_mut(stream)
            && source.send.replace(pattern).is_some()
        {
            self.refuse(Problem::Several("order to be sent in").of(self.name_of(stream)));
        }
        stream.regroup(bytes)
    }

    /// A view whose consumer stores what arrives in the order of `pattern`, within an object of
    /// `stream.bytes()`. Bytes that the pattern leaves out start as zero. For a
    /// [`split`](Self::split) it applies to each part.
    pub fn stored_as(&mut self, stream: Stream, pattern: Pattern) -> Stream {
        let known = self.patterns.iter().position(|other| *other == pattern);
        let store = known.unwrap_or_else(|| {
            self.patterns.push(pattern);
            self.patterns.len() - 1
        });
        self.source_mut(stream);
        Stream { store: Some(store), ..stream }
    }

    /// The stream's source, unless it is of another graph, which is refused.
    pub(super) fn source_mut(&mut self, stream: Stream) -> Option<&mut Source> {
        if stream.graph != self.id || stream.source >= self.sources.len() {
            self.refuse(Problem::Foreign.of("a stream"));
            return None;
        }
        self.sources.get_mut(stream.source)
    }

    pub(crate) fn name_of(&self, stream: Stream) -> String {
        self.source_name(stream.source)
    }

    pub(crate) fn source_name(&self, source: usize) -> String {
        format!("stream {:?}", self.sources.get(source).map_or("", |source| &source.name))
    }

    /// How a consumer of `stream` fills an object of `bytes`.
    pub(crate) fn store_pattern(&self, stream: Stream, bytes: usize) -> Pattern {
        stream.store.map_or_else(|| Pattern::linear(bytes), |store| self.patterns[store].clone())
    }

    /// How the producer of `source` sends an object of `bytes`.
    pub(crate) fn send_pattern(&self, source: usize, bytes: usize) -> Pattern {
        self.sources[source].send.clone().unwrap_or_else(|| Pattern::linear(bytes))
    }

    /// Whether the consumer wants the objects just as they lie in the producer's memory.
    pub(crate) fn is_plain(&self, stream: Stream) -> bool {
        let source = &self.sources[stream.source];
        source.send.is_none() && stream.store.is_none() && stream.bytes == source.bytes
    }
}

/// `name`, with a number after it if it is taken.
pub(crate) fn unique<'a>(name: &str, taken: impl Iterator<Item = &'a str>) -> String {
    let taken: HashSet<_> = taken.filter(|other| other.starts_with(name)).collect();
    let numbered = (2..).map(|number| format!("{name}_{number}"));
    std::iter::once(name.to_owned())
        .chain(numbered)
        .find(|it| !taken.contains(it.as_str()))
        .unwrap_or_default()
}
