//! What memory tiles do: hold objects, deal them out, gather them, and send them again.

use super::{Graph, Stream};
use crate::graph::error::Problem;

/// Queues in one memory tile, one for each part. One input fills all of them in turn or each has
/// its own, and the same goes for the outputs.
#[derive(Clone, Debug)]
pub(crate) struct Stage {
    pub inputs: Vec<Stream>,
    pub outputs: Vec<usize>,
    pub parts: Vec<usize>,
    pub replay: Replay,
    pub column: Option<u8>,
}

/// Each group of `objects` is sent `times` over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Replay {
    pub objects: usize,
    pub times: usize,
}

impl Replay {
    pub const ONCE: Self = Self { objects: 1, times: 1 };
}

impl Stage {
    /// The parts that input or output number `end` of `ends` visits.
    pub fn parts_of(&self, end: usize, ends: usize) -> std::ops::Range<usize> {
        if ends == 1 { 0..self.parts.len() } else { end..end + 1 }
    }

    pub fn input_of(&self, part: usize) -> Stream {
        self.inputs[part % self.inputs.len()]
    }

    pub fn output_of(&self, part: usize) -> usize {
        self.outputs[part % self.outputs.len()]
    }

    pub fn verb(&self) -> &'static str {
        match (self.inputs.len(), self.outputs.len()) {
            (1, 1) => "buffer",
            (1, _) => "split",
            _ => "join",
        }
    }
}

impl Graph {
    /// Passes a stream through a queue in a memory tile.
    pub fn buffer(&mut self, stream: Stream) -> Stream {
        self.stage(&[stream], vec![stream.bytes], &[stream.bytes])[0]
    }

    /// Deals a stream out in a memory tile: the first `parts[0]` bytes to the first result, the
    /// next `parts[1]` to the second, and so on round and round.
    pub fn split(&mut self, stream: Stream, parts: &[usize]) -> Vec<Stream> {
        self.stage(&[stream], parts.into(), parts)
    }

    /// Gathers streams in a memory tile. Each object of the result is one of each, in order.
    pub fn join(&mut self, streams: &[Stream]) -> Stream {
        let parts: Vec<_> = streams.iter().map(|stream| stream.bytes).collect();
        let bytes = parts.iter().copied().fold(0, usize::saturating_add);
        self.stage(streams, parts, &[bytes])[0]
    }

    /// Makes the buffer, split or join that produces `stream` send each group of `objects` objects
    /// `times` over, on all its outputs. An object is refilled as soon as it has left for the last time.
    pub fn replay(&mut self, stream: Stream, objects: usize, times: usize) {
        self.source_mut(stream);
        match self.stage_of(stream) {
            _ if objects == 0 || times == 0 => self.refuse(Problem::Empty.of("a replay")),
            Some(stage) if times == 1 => stage.replay = Replay::ONCE,
            Some(stage) => stage.replay = Replay { objects, times },
            None => self.refuse(Problem::Only("after a buffer, split or join").of("`replay`")),
        }
    }

    /// The same graph, with each read that a core takes passing through a memory tile first.
    pub(crate) fn with_reads_buffered(&self) -> Self {
        let mut graph = self.clone();
        for (index, read) in self.transfers.iter().enumerate().filter(|(_, it)| !it.is_write) {
            let Stream { source, bytes, .. } = read.stream;
            let by_calls = self.calls.iter().flat_map(|call| call.inputs().map(|input| input.0));
            let by_nodes = self.nodes.iter().flat_map(|node| node.ports.iter().map(|it| it.stream));
            if by_calls.chain(by_nodes).any(|stream| stream.source == source) {
                let input = graph.stream(&self.sources[source].name, bytes);
                graph.transfers[index].stream = input;
                graph.stages.push(Stage {
                    inputs: vec![input],
                    outputs: vec![source],
                    parts: vec![bytes],
                    replay: Replay::ONCE,
                    column: None,
                });
            }
        }
        graph
    }

    pub(super) fn stage_of(&mut self, stream: Stream) -> Option<&mut Stage> {
        self.stages.iter_mut().find(|stage| stage.outputs.contains(&stream.source))
    }

    fn stage(&mut self, inputs: &[Stream], parts: Vec<usize>, outputs: &[usize]) -> Vec<Stream> {
        if parts.is_empty() {
            self.refuse(Problem::Empty.of("a split or join"));
        }
        let mut name = String::new();
        for &input in inputs.iter().rev() {
            name = self.source_mut(input).map(|source| source.name.clone()).unwrap_or_default();
        }
        let mut stage = Stage {
            inputs: inputs.into(),
            outputs: vec![0; outputs.len()],
            parts,
            replay: Replay::ONCE,
            column: None,
        };
        let name = format!("{}.{}", name.split('.').next().unwrap_or_default(), stage.verb());
        let streams: Vec<_> = outputs.iter().map(|&bytes| self.stream(&name, bytes)).collect();
        stage.outputs = streams.iter().map(|stream| stream.source).collect();
        self.stages.push(stage);
        streams
    }
}
