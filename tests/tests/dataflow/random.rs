//! Seeded random graphs, beside the same work in plain Rust.

use bennu_toolchain::graph::{
    BuildOptions, Carrier, Graph, GraphError, Node, Pattern, Stream, Value,
};
use bennu_toolchain::library::{bitwise_xor, invert};
use fastrand::Rng;

use super::{RUNS, carried, inverted, kernels, noise, runner, xor};

const VECTOR: usize = 64;
const MOST_OUTPUTS: usize = 7;

/// A stream, and what it must carry in each run.
#[derive(Clone)]
struct Known {
    stream: Stream,
    runs: Vec<Vec<u8>>,
}

struct Maker {
    random: Rng,
    graph: Graph,
    /// Each with whether something consumes it.
    streams: Vec<(Known, bool)>,
    inputs: Vec<Vec<Vec<u8>>>,
}

/// What the parameter `add.amount` is set to.
fn amount(run: usize) -> u8 {
    7 + 50 * run as u8
}

impl Known {
    fn objects(&self) -> usize {
        self.runs[0].len() / self.stream.bytes()
    }

    /// The object `index` of a run, or the nearest that there is.
    fn object(&self, run: usize, index: isize) -> &[u8] {
        let bytes = self.stream.bytes();
        &self.runs[run][index.clamp(0, self.objects() as isize - 1) as usize * bytes..][..bytes]
    }

    /// `stream`, whose object `index` in each run is `make(run, index)`.
    fn made(stream: Stream, objects: usize, make: impl Fn(usize, isize) -> Vec<u8>) -> Self {
        let run = |run| (0..objects as isize).flat_map(|index| make(run, index)).collect();
        Self { stream, runs: (0..RUNS as usize).map(run).collect() }
    }
}

impl Maker {
    /// Mostly a stream that nothing consumes yet, and sometimes in another view.
    fn pick(&mut self) -> Known {
        let unused: Vec<_> = (0..self.streams.len()).filter(|&at| !self.streams[at].1).collect();
        let at = self.random.choice(unused).filter(|_| self.random.u8(..4) > 0);
        let at = at.unwrap_or_else(|| self.random.usize(..self.streams.len()));
        self.streams[at].1 = true;
        let mut known = self.streams[at].0.clone();
        let bytes = known.stream.bytes();
        match self.random.u8(..12) {
            0 if bytes.is_multiple_of(2 * VECTOR) => known.stream = known.stream.regroup(bytes / 2),
            1 if known.objects().is_multiple_of(2) => {
                known.stream = known.stream.regroup(bytes * 2)
            }
            2 => known.stream = known.stream.depth(self.random.usize(3..8)),
            _ => {}
        }
        known
    }

    fn pick_where(&mut self, fits: impl Fn(&Known) -> bool) -> Option<Known> {
        let fitting: Vec<_> = self.streams.iter_mut().filter(|(known, _)| fits(known)).collect();
        let (known, is_used) = self.random.choice(fitting)?;
        *is_used = true;
        Some(known.clone())
    }

    /// A random order of all the words of an object.
    fn shuffle(&mut self, bytes: usize) -> Pattern {
        let mut order = [0, 1, 2, 3];
        self.random.shuffle(&mut order);
        Pattern::new(&[bytes / VECTOR, 2, 2, 4], 4).unwrap().permute(&order).unwrap()
    }

    fn call(&mut self) -> Known {
        let a = self.pick();
        let (objects, shift) = (a.objects(), self.random.choice([0, 0, 0, 0, -1, 1, 2]).unwrap());
        let first = |run, index: isize| a.object(run, index + shift as isize);
        let like = |it: &Known| (it.stream.bytes(), it.objects()) == (a.stream.bytes(), objects);
        let kind = self.random.u8(..5);
        let b =
            if kind >= 3 { self.pick_where(like).unwrap_or_else(|| a.clone()) } else { a.clone() };
        let input = a.stream.shifted(shift);
        let mut call = match kind {
            0 => self.graph.call(&invert(), &[input]),
            1 => self.graph.call(&kernels::add(), &[input]),
            2 => self.graph.call(&kernels::window(), &[input]),
            _ => self.graph.call(&bitwise_xor(), &[input, b.stream]),
        };
        match self.random.u8(..10) {
            0 => call = call.on(0, self.random.u8(2..6)),
            1 | 2 => call = call.unfused(),
            _ => {}
        }
        let stream = call.output();
        let skipped = usize::from(objects > 2 && self.random.u8(..10) == 0);
        if skipped > 0 {
            self.graph.keep(stream, 1..objects - 1);
        }
        let known = Known::made(stream, objects - 2 * skipped, |run, index| {
            let index = index + skipped as isize;
            match kind {
                0 => inverted(first(run, index)),
                1 => first(run, index).iter().map(|it| it.wrapping_add(amount(run))).collect(),
                2 => kernels::window_of([-1, 0, 1].map(|row| first(run, index + row))),
                _ => xor(first(run, index), b.object(run, index)),
            }
        });
        self.perhaps_reordered(known)
    }

    fn perhaps_reordered(&mut self, known: Known) -> Known {
        if self.random.u8(..8) > 0 {
            return known;
        }
        let pattern = self.shuffle(known.stream.bytes());
        let stream = self.graph.sent_as(known.stream, pattern.clone());
        Known::made(stream, known.objects(), |run, index| pattern.gather(known.object(run, index)))
    }

    fn buffer(&mut self) -> Known {
        let mut input = self.pick();
        if self.random.bool() {
            let pattern = self.shuffle(input.stream.bytes());
            let stream = self.graph.stored_as(input.stream, pattern.clone());
            input = Known::made(stream, input.objects(), |run, index| {
                let mut stored = vec![0; stream.bytes()];
                let bytes = pattern.offsets().flatten().zip(input.object(run, index));
                bytes.for_each(|(at, &byte)| stored[at] = byte);
                stored
            });
        }
        let stream = self.graph.buffer(input.stream);
        let has_odd_depth = [3, 5, 7].iter().any(|&it| input.stream == input.stream.depth(it));
        let may_pair = input.objects().is_multiple_of(2) && !has_odd_depth;
        let group = if may_pair { self.random.isize(1..3) } else { 1 };
        let times = self.random.choice([1, 1, 2, 5]).unwrap();
        self.graph.replay(stream, group as usize, times as usize);
        let known = Known::made(stream, input.objects() * times as usize, |run, index| {
            input.object(run, index / (group * times) * group + index % group).into()
        });
        self.perhaps_reordered(known)
    }

    fn split(&mut self) -> Vec<Known> {
        let input = self.pick();
        let ways =
            [3, 2, 1].into_iter().find(|&ways| input.objects().is_multiple_of(ways)).unwrap();
        let streams = self.graph.split(input.stream, &vec![input.stream.bytes(); ways]);
        let part = |(part, stream)| {
            let object = |run, index| input.object(run, index * ways as isize + part).into();
            Known::made(stream, input.objects() / ways, object)
        };
        (0..).zip(streams).map(part).collect()
    }

    fn join(&mut self) -> Known {
        let mut parts = vec![self.pick()];
        let objects = parts[0].objects();
        for _ in 0..self.random.usize(1..3) {
            parts.extend(self.pick_where(|it| it.objects() == objects));
        }
        let stream = self.graph.join(&parts.iter().map(|it| it.stream).collect::<Vec<_>>());
        Known::made(stream, objects, |run, index| {
            parts.iter().flat_map(|part| part.object(run, index)).copied().collect()
        })
    }

    /// Folds each few objects into one, and sends that one or more times, each with a number added.
    fn node(&mut self) -> Known {
        let input = self.pick();
        let taken = [3, 2, 1].into_iter().find(|&it| input.objects().is_multiple_of(it)).unwrap();
        let sent = self.random.usize(1..4);
        let stream = self.graph.stream("folded", input.stream.bytes());
        let mut node = Node::new("fold");
        let sum = node.scratch(stream.bytes());
        node.repeat(input.objects() / taken, |node, _| {
            node.repeat(taken, |node, term| {
                let object = node.take(input.stream);
                node.when(Value::from(term).less_than(1), |node| {
                    node.call(&invert(), &[&object, &sum])
                });
                node.when(term, |node| node.call(&bitwise_xor(), &[&sum, &object, &sum]));
                node.release(input.stream);
            });
            node.repeat(sent, |node, copy| {
                let object = node.reserve(stream);
                node.call(&kernels::add(), &[&sum, &(copy * 3).into(), &object]);
                node.send(stream);
            });
        });
        self.graph.add(node);
        Known::made(stream, input.objects() / taken * sent, |run, index| {
            let (taken, sent) = (taken as isize, sent as isize);
            let terms = (0..taken).map(|term| input.object(run, index / sent * taken + term));
            let sum = terms.fold(vec![0xFF; stream.bytes()], |sum, term| xor(&sum, term));
            sum.iter().map(|byte| byte.wrapping_add(3 * (index % sent) as u8)).collect()
        })
    }

    fn new(seed: u64) -> Self {
        let (random, graph) = (Rng::with_seed(seed), Graph::new("random"));
        let mut maker = Self { random, graph, streams: Vec::new(), inputs: Vec::new() };
        let objects = maker.random.choice([1, 2, 5, 6, 12]).unwrap();
        let bytes = VECTOR * maker.random.choice([1, 2, 4, 10]).unwrap();
        for input in 0..maker.random.u64(1..4) {
            let stream = maker.graph.input("input", objects, bytes);
            let runs: Vec<_> =
                (0..RUNS).map(|run| noise(10 * input + run, objects * bytes)).collect();
            maker.inputs.push(runs.clone());
            maker.streams.push((Known { stream, runs }, false));
        }
        for _ in 0..maker.random.usize(1..24) {
            let unused = maker.streams.iter().filter(|(_, is_used)| !is_used).count();
            if unused + 3 > MOST_OUTPUTS {
                break;
            }
            let made = match maker.random.u8(..12) {
                0 => vec![maker.buffer()],
                1 => maker.split(),
                2 => vec![maker.join()],
                3 => vec![maker.node()],
                _ => vec![maker.call()],
            };
            maker.streams.extend(made.into_iter().map(|known| (known, false)));
        }
        maker
    }
}

#[test]
fn random_graphs_agree_with_plain_rust() {
    let seeds = std::env::var("BENNU_GRAPHS").map_or(60, |count| count.parse().unwrap());
    let (mut refused, mut with_packets) = (0, 0);
    for seed in 0..seeds {
        let Maker { mut random, mut graph, streams, inputs } = Maker::new(seed);
        let ends: Vec<_> = streams.into_iter().filter(|it| !it.1).map(|it| it.0).collect();
        ends.iter().for_each(|end| graph.output("output", end.objects(), end.stream));
        let least = ends.len().max(inputs.len()).div_ceil(2) as u8;
        let options =
            BuildOptions::default().columns(random.u8(least..=4)).fusion(random.u8(..4) > 0);
        for pipelining in [true, false] {
            let mut application = match graph.build_with(&options.clone().pipelining(pipelining)) {
                Ok(application) => application,
                Err(error @ (GraphError::Shortage(_) | GraphError::Deadlock { .. })) => {
                    println!("seed {seed}: {error}");
                    refused += 1;
                    break;
                }
                Err(error) => panic!("seed {seed}: {error}"),
            };
            with_packets += u64::from(pipelining && carried(&application, Carrier::Packets) > 0);
            let runner = runner(&application);
            for run in 0..RUNS as usize {
                if !application.parameters.is_empty() {
                    application.set("amount", amount(run).into()).unwrap();
                }
                let inputs: Vec<_> = inputs.iter().map(|runs| &runs[run]).collect();
                let result = runner.run(&application, &inputs);
                let (outputs, _) = result.unwrap_or_else(|error| panic!("seed {seed}: {error}"));
                assert!(
                    outputs.iter().eq(ends.iter().map(|end| &end.runs[run])),
                    "seed {seed}, run {run}"
                );
            }
        }
    }
    println!("of {seeds} graphs, {refused} were refused and {with_packets} used packets");
    assert!(refused <= seeds / 5);
}
