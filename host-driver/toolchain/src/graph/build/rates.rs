//! Checks a graph's sizes, and finds how much each stream carries in a run.

use super::WORD;
use super::trace::Trace;
use crate::graph::describe::{Graph, Invocation, Pattern, Stage, Stream};
use crate::graph::error::{GraphError, Problem, Resource, Result, inside, whole};

/// As many as mlir-aie gives a kernel.
const MAX_HOST_BUFFERS: usize = 16;
const MAX_STREAMS: usize = 1024;
const MAX_OBJECTS: u64 = 1 << 22;

/// The bytes that each source sends in a run.
pub(super) struct Rates(Vec<u64>);

#[derive(Clone, Copy)]
enum Producer<'a> {
    /// A read or a node, which says for itself how many bytes it sends.
    Known(u64),
    Stage(&'a Stage),
    Call(&'a Invocation),
}

impl Rates {
    /// `traces` are those of the graph's nodes.
    pub fn of(graph: &Graph, traces: &[Trace]) -> Result<Self> {
        check_host(graph)?;
        let mut rates = Self(vec![0; graph.sources.len()]);
        let producers = producers(graph, traces)?;
        for (source, producer) in producers.iter().enumerate() {
            if let Producer::Known(bytes) = *producer {
                rates.0[source] = bytes;
            }
        }
        // Stages and calls come after their inputs.
        for (source, producer) in producers.into_iter().enumerate() {
            let bytes = match producer {
                Producer::Known(bytes) => bytes,
                Producer::Stage(stage) => rates.of_stage(graph, stage, source)?,
                Producer::Call(call) => {
                    let kept = rates.kept(graph, call)?.len() as u64;
                    kept.saturating_mul(sent_bytes(graph, source, graph.sources[source].bytes)?)
                }
            };
            rates.0[source] = bytes;
        }
        rates.check_takers(graph, traces)?;
        Ok(rates)
    }

    pub fn bytes(&self, source: usize) -> u64 {
        self.0[source]
    }

    /// The objects that a consumer of `stream` gets.
    pub fn objects(&self, graph: &Graph, stream: Stream) -> Result<u64> {
        self.rounds(graph, stream, stored_bytes(graph, stream, stream.bytes)?)
    }

    /// The steps of a call, which are the objects of each of its inputs.
    pub fn steps(&self, graph: &Graph, call: &Invocation) -> Result<usize> {
        let mut steps = None;
        for (stream, _) in call.inputs() {
            let objects = self.objects(graph, stream)?;
            self.expect(graph, stream, objects, *steps.get_or_insert(objects), || call.title())?;
        }
        Ok(steps.unwrap_or(0) as usize)
    }

    /// The steps at which a call's kernel runs.
    pub fn kept(&self, graph: &Graph, call: &Invocation) -> Result<std::ops::Range<usize>> {
        let steps = self.steps(graph, call)?;
        let kept = call.kept.clone().unwrap_or(0..steps);
        let what = || format!("the range that {} keeps", call.title());
        inside(kept.start, kept.end, steps, what)?;
        if kept.is_empty() { Err(Problem::Empty.of(what())) } else { Ok(kept) }
    }

    fn rounds(&self, graph: &Graph, stream: Stream, bytes: u64) -> Result<u64> {
        let name = || graph.name_of(stream);
        let what = || format!("the number of bytes that {} carries in a run", name());
        let rounds = whole(self.0[stream.source], bytes, what)?;
        Resource::Objects.check(None, rounds, MAX_OBJECTS, name)?;
        Ok(rounds)
    }

    /// Checks that a stream which has `given` rounds has the number that its consumer takes.
    fn expect(
        &self,
        graph: &Graph,
        stream: Stream,
        given: u64,
        taken: u64,
        consumer: impl FnOnce() -> String,
    ) -> Result<()> {
        if given == taken {
            return Ok(());
        }
        let bytes = self.0[stream.source];
        let (stream, taken) = (graph.name_of(stream), (bytes / given).saturating_mul(taken));
        Err(GraphError::Unbalanced { stream, consumer: consumer(), taken, given: bytes })
    }

    fn of_stage(&self, graph: &Graph, stage: &Stage, source: usize) -> Result<u64> {
        let title = || format!("the {} into {}", stage.verb(), graph.source_name(source));
        let mut rounds = None;
        for (end, &input) in stage.inputs.iter().enumerate() {
            let parts = &stage.parts[stage.parts_of(end, stage.inputs.len())];
            let bytes = total(parts.iter().map(|&bytes| stored_bytes(graph, input, bytes)))?;
            let own = self.rounds(graph, input, bytes)?;
            self.expect(graph, input, own, *rounds.get_or_insert(own), title)?;
        }
        let rounds = rounds.unwrap_or(0);
        whole(rounds, stage.replay.objects as u64, || format!("the objects of {}", title()))?;
        let parts = (0..stage.parts.len()).filter(|&part| stage.output_of(part) == source);
        let bytes = total(parts.map(|part| sent_bytes(graph, source, stage.parts[part])))?;
        Ok(bytes.saturating_mul(rounds).saturating_mul(stage.replay.times as u64))
    }

    fn check_takers(&self, graph: &Graph, traces: &[Trace]) -> Result<()> {
        for write in graph.transfers.iter().filter(|transfer| transfer.is_write) {
            let (taken, given) = (write.bytes(), self.0[write.stream.source]);
            if taken != given {
                let buffer = &graph.buffers[write.regions[0].buffer.index].0;
                let (stream, consumer) =
                    (graph.name_of(write.stream), format!("the write to {buffer:?}"));
                return Err(GraphError::Unbalanced { stream, consumer, taken, given });
            }
        }
        for (node, trace) in graph.nodes.iter().zip(traces) {
            for (port, usage) in node.ports.iter().zip(&trace.ports).filter(|it| !it.0.is_output) {
                let given = self.objects(graph, port.stream)?;
                self.expect(graph, port.stream, given, usage.objects, || node.title())?;
            }
        }
        Ok(())
    }
}

fn total(mut sizes: impl Iterator<Item = Result<u64>>) -> Result<u64> {
    sizes.try_fold(0, |sum: u64, bytes| Ok(sum.saturating_add(bytes?)))
}

/// The bytes that leave for each object of `bytes`.
fn sent_bytes(graph: &Graph, source: usize, bytes: usize) -> Result<u64> {
    moved_bytes(&graph.send_pattern(source, bytes), bytes, || graph.source_name(source))
}

/// The bytes that arrive for each object of `bytes`.
fn stored_bytes(graph: &Graph, stream: Stream, bytes: usize) -> Result<u64> {
    moved_bytes(&graph.store_pattern(stream, bytes), bytes, || graph.name_of(stream))
}

fn moved_bytes(pattern: &Pattern, object: usize, name: impl Fn() -> String) -> Result<u64> {
    whole(object as u64, WORD as u64, || format!("the size of an object of {}", name()))?;
    inside(pattern.offset, pattern.end(), object, || format!("the pattern of {}", name()))?;
    Ok(pattern.bytes() as u64)
}

fn check_host(graph: &Graph) -> Result<()> {
    let all = || format!("graph {:?}", graph.name);
    Resource::HostBuffers.check(None, graph.buffers.len(), MAX_HOST_BUFFERS, all)?;
    Resource::Streams.check(None, graph.sources.len(), MAX_STREAMS, all)?;
    if !graph.transfers.iter().any(|transfer| transfer.is_write) {
        return Err(Problem::Count { what: "write at least", expected: 1, given: 0 }.of(all()));
    }
    for region in graph.transfers.iter().flat_map(|transfer| &transfer.regions) {
        let (name, size) = &graph.buffers[region.buffer.index];
        let what = || format!("a region of host buffer {name:?}");
        Pattern::strided(0, &[], *size).map_err(|error| match error {
            GraphError::Misuse { problem, .. } => problem.of(format!("host buffer {name:?}")),
            error => error,
        })?;
        inside(region.pattern.offset, region.pattern.end(), *size, what)?;
    }
    Ok(())
}

fn producers<'a>(graph: &'a Graph, traces: &[Trace]) -> Result<Vec<Producer<'a>>> {
    let mut all = vec![Vec::new(); graph.sources.len()];
    for read in graph.transfers.iter().filter(|transfer| !transfer.is_write) {
        if graph.sources[read.stream.source].send.is_some() {
            return Err(Problem::Only("in a tile; give the region a pattern").of("`sent_as`"));
        }
        all[read.stream.source].push(Producer::Known(read.bytes()));
    }
    for (node, trace) in graph.nodes.iter().zip(traces) {
        for (port, usage) in node.ports.iter().zip(&trace.ports).filter(|it| it.0.is_output) {
            let bytes = sent_bytes(graph, port.stream.source, port.stream.bytes)?;
            all[port.stream.source].push(Producer::Known(usage.objects.saturating_mul(bytes)));
        }
    }
    for stage in &graph.stages {
        stage.outputs.iter().for_each(|&source| all[source].push(Producer::Stage(stage)));
    }
    for call in &graph.calls {
        call.outputs().for_each(|stream| all[stream.source].push(Producer::Call(call)));
    }
    let only = |(source, producers): (usize, Vec<_>)| match producers[..] {
        [only] => Ok(only),
        _ => Err(Problem::Producers(producers.len()).of(graph.source_name(source))),
    };
    all.into_iter().enumerate().map(only).collect()
}
