//! Makes one node of the calls that share a core.
//!
//! The node goes round a loop in which each call takes one step. A call whose window looks ahead
//! runs that many rounds behind the call that feeds it.

use std::ops::Range;

use super::fusion::Group;
use super::rates::Rates;
use crate::graph::describe::{
    Binding, Graph, Invocation, Node, NodePort, Operand, Passed, Stream, Value, window,
};
use crate::graph::error::Result;

/// When a call runs.
#[derive(Clone, Debug)]
pub(super) struct Timing {
    steps: i64,
    kept: Range<i64>,
    /// Step `i` is taken in round `i + lag`.
    lag: i64,
}

/// The timing of every call, and for each source the round in which its first object is made.
pub(super) struct Schedule {
    calls: Vec<Timing>,
    sources: Vec<i64>,
}

impl Schedule {
    pub fn of(graph: &Graph, rates: &Rates, calls: &[Invocation]) -> Result<Self> {
        let mut schedule = Self { calls: Vec::new(), sources: vec![0; graph.sources.len()] };
        for call in calls {
            for stage in &graph.stages {
                let lag = stage.inputs.iter().map(|input| schedule.sources[input.source]).max();
                stage.outputs.iter().for_each(|&it| schedule.sources[it] = lag.unwrap_or(0));
            }
            let (steps, kept) = (rates.steps(graph, call)? as i64, rates.kept(graph, call)?);
            let ready = |(stream, rows): (Stream, Range<i64>)| {
                schedule.sources[stream.source] + reach(rows, steps).1
            };
            let lag = call.inputs().map(ready).max().unwrap_or(0);
            let kept = kept.start as i64..kept.end as i64;
            call.outputs().for_each(|output| schedule.sources[output.source] = lag + kept.start);
            schedule.calls.push(Timing { steps, kept, lag });
        }
        Ok(schedule)
    }
}

/// The least and the greatest offset from a step to an object that must be at hand.
fn reach(rows: Range<i64>, steps: i64) -> (i64, i64) {
    (rows.start.clamp(1 - steps, 0), (rows.end - 1).clamp(0, steps - 1))
}

/// A stream that the core takes from outside: in round `t` it holds the objects from `t + oldest`
/// to `t + newest`, as far as they exist.
struct Inlet {
    stream: Stream,
    objects: i64,
    oldest: i64,
    newest: i64,
    /// The first and the last of the group's calls to use it.
    first: usize,
    last: usize,
}

struct Weaver<'a> {
    graph: &'a Graph,
    calls: Vec<(&'a Invocation, Timing)>,
    inlets: Vec<Inlet>,
    rounds: i64,
    node: Node,
}

/// The node, and for each of its ports how many rounds after an object is made the node takes it.
pub(super) fn interleave(
    graph: &Graph,
    schedule: &Schedule,
    calls: &[Invocation],
    group: &Group,
) -> (Node, Vec<i64>) {
    let start = group.calls.iter().map(|&call| schedule.calls[call].lag).min().unwrap_or(0);
    let timed = |&call: &usize| {
        let timing = &schedule.calls[call];
        (&calls[call], Timing { lag: timing.lag - start, ..timing.clone() })
    };
    let calls: Vec<_> = group.calls.iter().map(timed).collect();
    let rounds = calls.iter().map(|(_, timing)| timing.lag + timing.steps).max().unwrap_or(0);
    let mut node = Node::new(calls.last().map_or("", |(call, _)| call.kernel.name()));
    node.tile = group.tile;
    let mut weaver = Weaver { graph, calls, inlets: Vec::new(), rounds, node };
    weaver.find_inlets();
    weaver.weave();

    let Weaver { node, inlets, .. } = weaver;
    let lateness = |port: &NodePort| {
        let inlet = inlets.iter().find(|it| !port.is_output && it.stream.is_like(port.stream));
        inlet.map_or(0, |inlet| start - inlet.newest - schedule.sources[inlet.stream.source])
    };
    let lateness = node.ports.iter().map(lateness).collect();
    (node, lateness)
}

fn constant(value: i64) -> Value {
    i32::try_from(value).map_or(usize::MAX.into(), Value::from)
}

impl Weaver<'_> {
    /// The call of the group whose own queue a consumer of `stream` can read, and its output.
    fn local_producer(&self, stream: Stream) -> Option<(&Timing, Stream)> {
        let found = self.calls.iter().find_map(|(call, timing)| {
            call.outputs().find(|output| output.source == stream.source).map(|it| (timing, it))
        });
        found.filter(|_| self.graph.is_plain(stream))
    }

    fn find_inlets(&mut self) {
        for (at, (call, timing)) in self.calls.iter().enumerate() {
            for (stream, rows) in call.inputs() {
                if self.local_producer(stream).is_some() {
                    continue;
                }
                let (oldest, newest) = reach(rows, timing.steps);
                let (oldest, newest) = (oldest - timing.lag, newest - timing.lag);
                match self.inlets.iter_mut().find(|inlet| inlet.stream.is_like(stream)) {
                    Some(inlet) => {
                        inlet.oldest = inlet.oldest.min(oldest);
                        inlet.newest = inlet.newest.max(newest);
                        inlet.last = at;
                    }
                    None => {
                        let (stream, objects) = (Stream { shift: 0, ..stream }, timing.steps);
                        let inlet = Inlet { stream, objects, oldest, newest, first: at, last: at };
                        self.inlets.push(inlet);
                    }
                }
            }
        }
    }

    fn weave(&mut self) {
        let inlets = std::mem::take(&mut self.inlets);
        for inlet in inlets.iter().filter(|inlet| inlet.newest > 0) {
            let early = constant(inlet.newest.min(inlet.objects));
            self.node.repeat(early, |node, _| _ = node.take(inlet.stream));
        }
        let round = Value::from(self.node.open_repeat(constant(self.rounds)));
        for at in 0..self.calls.len() {
            for inlet in inlets.iter().filter(|inlet| inlet.first == at) {
                let rounds = -inlet.newest..inlet.objects - inlet.newest;
                self.during(&round, rounds, |weaver| _ = weaver.node.take(inlet.stream));
            }
            let Timing { kept, lag, .. } = self.calls[at].1.clone();
            let rounds = kept.start + lag..kept.end + lag;
            self.during(&round, rounds, |weaver| weaver.call(at, &inlets, &round));
            for inlet in inlets.iter().filter(|inlet| inlet.last == at) {
                let rounds = -inlet.oldest..inlet.objects - inlet.oldest;
                self.during(&round, rounds, |weaver| weaver.node.release(inlet.stream));
            }
        }
        self.node.close();
        for inlet in &inlets {
            let left = inlet.objects - (self.rounds + inlet.oldest).max(0);
            if left > 0 {
                self.node.repeat(constant(left), |node, _| node.release(inlet.stream));
            }
        }
        self.inlets = inlets;
    }

    /// Describes `body` for these rounds only.
    fn during(&mut self, round: &Value, rounds: Range<i64>, body: impl FnOnce(&mut Self)) {
        let begun = (rounds.start > 0).then(|| constant(rounds.start - 1).less_than(round.clone()));
        let going =
            (rounds.end < self.rounds).then(|| round.clone().less_than(constant(rounds.end)));
        let condition = begun.into_iter().chain(going).reduce(Value::min);
        let is_conditional = condition.map(|condition| self.node.open_when(condition)).is_some();
        body(self);
        if is_conditional {
            self.node.close();
        }
    }

    fn call(&mut self, at: usize, inlets: &[Inlet], round: &Value) {
        let (call, timing) = self.calls[at].clone();
        let operands: Vec<_> = (call.bindings.iter())
            .map(|binding| match *binding {
                Binding::Input(stream, rows) => {
                    let row = |offset| self.object(stream, offset, &timing, inlets, round);
                    Operand::rows(&window(stream, rows).map(row).collect::<Vec<_>>())
                }
                Binding::Output(stream) => self.node.reserve(stream),
                Binding::Scalar(ref scalar) => Operand(Passed::Scalar(scalar.clone())),
            })
            .collect();
        self.node.call(&call.kernel, &operands.iter().collect::<Vec<_>>());
        call.outputs().for_each(|stream| self.node.send(stream));
    }

    /// The object of `stream` that lies `offset` from the step of a call with this `timing`.
    fn object(
        &mut self,
        stream: Stream,
        offset: i64,
        timing: &Timing,
        inlets: &[Inlet],
        round: &Value,
    ) -> Operand {
        let offset = offset.clamp(1 - timing.steps, timing.steps - 1);
        // `round + by`, held within the objects that exist and `extra` more.
        let clamped = |by: i64, extra: i64| {
            let (first, last) = (timing.kept.start, timing.kept.end - 1);
            let (low, high) =
                (first + timing.lag + by < 0, last + timing.lag + by >= timing.steps + extra);
            let mut value = round.clone() + constant(by);
            value = if low { value.max(0) } else { value };
            value = if high { value.min(constant(timing.steps - 1 + extra)) } else { value };
            (value, low || high)
        };
        let (oldest, passed) = match self.local_producer(stream) {
            Some((producer, output)) => {
                let sent = 1 - producer.lag - producer.kept.start;
                (self.node.output(output), sent)
            }
            None => {
                let inlet = inlets.iter().find(|inlet| inlet.stream.is_like(stream));
                (self.node.input(Stream { shift: 0, ..stream }), inlet.map_or(0, |it| it.oldest))
            }
        };
        let wanted = offset - timing.lag;
        match (clamped(wanted, 0), clamped(passed, 1)) {
            ((_, false), (_, false)) => oldest.later(constant(wanted - passed)),
            ((wanted, _), (passed, _)) => oldest.later(wanted - passed),
        }
    }
}
