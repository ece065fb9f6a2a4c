//! Calls: a kernel that runs once for each object of its inputs.

use std::ops::Range;

use bennu_regs::TileCoord;

use super::node::Scalar;
use super::{Graph, Stream};
use crate::graph::error::Problem;
use crate::kernel::{Kernel, Port};

/// A call as the graph keeps it.
#[derive(Clone, Debug)]
pub(crate) struct Invocation {
    pub kernel: Kernel,
    /// The kernels that it was fused from, or just its own.
    pub names: Vec<String>,
    /// One for each of the kernel's ports.
    pub bindings: Vec<Binding>,
    pub tile: Option<TileCoord>,
    /// The steps at which the kernel runs; at the others its inputs are dropped.
    pub kept: Option<Range<usize>>,
    pub may_fuse: bool,
    /// The group of [`Graph::share_cores`] that it was made in.
    pub team: Option<usize>,
}

#[derive(Clone, Debug)]
pub(crate) enum Binding {
    /// A stream, and how many of its objects the kernel sees at once.
    Input(Stream, usize),
    Output(Stream),
    Scalar(Scalar),
}

impl Invocation {
    /// Each input, with the offsets from a step to the objects that the kernel sees.
    pub fn inputs(&self) -> impl Iterator<Item = (Stream, Range<i64>)> {
        self.bindings.iter().filter_map(|binding| match *binding {
            Binding::Input(stream, rows) => Some((stream, window(stream, rows))),
            _ => None,
        })
    }

    pub fn outputs(&self) -> impl Iterator<Item = Stream> {
        self.bindings.iter().filter_map(|binding| match *binding {
            Binding::Output(stream) => Some(stream),
            _ => None,
        })
    }

    pub fn title(&self) -> String {
        format!("kernel {:?}", self.names.join("+"))
    }
}

/// The offsets of a window of `rows` objects, which is centred on the step.
pub(crate) fn window(stream: Stream, rows: usize) -> Range<i64> {
    let first = i64::from(stream.shift) - rows as i64 / 2;
    first..first + rows as i64
}

/// A call that is being described. [`output`](Self::output) ends the description.
#[must_use = "take the call's `output()`"]
pub struct Call<'a> {
    graph: &'a mut Graph,
    invocation: Invocation,
}

impl Graph {
    /// Runs `kernel` once for each object of `inputs`, which go to its input ports in order.
    ///
    /// A port of several rows gets a window that slides along its stream, centred on the step. An
    /// output has as many elements as the first input, or what the rates of an element-wise kernel
    /// give. Each scalar becomes a run-time parameter, `KERNEL.SCALAR`.
    pub fn call(&mut self, kernel: &Kernel, inputs: &[Stream]) -> Call<'_> {
        let ports = kernel.ports();
        let expected = ports.iter().filter(|port| matches!(port, Port::Input { .. })).count();
        if expected != inputs.len() {
            let problem = Problem::Count { what: "input streams", expected, given: inputs.len() };
            self.refuse(problem.of(format!("kernel {:?}", kernel.name())));
        } else if expected == 0 {
            self.refuse(Problem::Only("in a node").of("calling a kernel that has no input"));
        }
        inputs.iter().for_each(|&input| _ = self.source_mut(input));

        // The bytes that a port moves in one step of the kernel, up to a common factor.
        let pace = |position: usize| match (kernel.rates(), &ports[position]) {
            (Some(rates), _) => rates[position],
            (None, Port::Input { element, .. } | Port::Output { element }) => element.bytes(),
            (None, _) => 0,
        };
        let first = ports.iter().position(|port| matches!(port, Port::Input { .. }));
        let steps = first.zip(inputs.first()).map_or(0, |(at, input)| input.bytes / pace(at));
        let mut inputs = inputs.iter();
        let bindings = ports.iter().enumerate().filter_map(|(position, port)| match port {
            Port::Input { rows, .. } => inputs.next().map(|&input| Binding::Input(input, *rows)),
            Port::Output { .. } => {
                let bytes = steps.saturating_mul(pace(position));
                Some(Binding::Output(self.stream(kernel.name(), bytes)))
            }
            Port::Scalar { name, default } => {
                Some(Binding::Scalar(Scalar::implied(kernel, name, *default)))
            }
        });
        let invocation = Invocation {
            kernel: kernel.clone(),
            names: vec![kernel.name().into()],
            bindings: bindings.collect(),
            tile: None,
            kept: None,
            may_fuse: true,
            team: self.team,
        };
        Call { graph: self, invocation }
    }

    /// Puts the calls that `describe` makes on at most `cores` cores. With 1 they share a tile.
    pub fn share_cores<T>(&mut self, cores: usize, describe: impl FnOnce(&mut Self) -> T) -> T {
        self.teams.push(cores);
        let outer = self.team.replace(self.teams.len() - 1);
        let result = describe(self);
        self.team = outer;
        result
    }

    /// Makes the call that produces `stream` run only at these steps, and drop its inputs at the others.
    pub fn keep(&mut self, stream: Stream, steps: Range<usize>) {
        self.source_mut(stream);
        let produces = |call: &&mut Invocation| call.outputs().any(|it| it.source == stream.source);
        match self.calls.iter_mut().find(produces).map(|call| call.kept.replace(steps)) {
            Some(None) => {}
            Some(_) => self.refuse(Problem::Several("range to keep").of(self.name_of(stream))),
            None => self.refuse(Problem::Only("on the output of a call").of("`keep`")),
        }
    }
}

impl Graph {
    /// How many objects before and after its own step an object of `stream` depends on, through calls.
    pub(crate) fn reach(&self, stream: Stream) -> (usize, usize) {
        let mut reaches = vec![(0, 0); self.sources.len()];
        for call in &self.calls {
            let reach = call.inputs().fold((0, 0), |(before, after), (input, rows)| {
                let (earlier, later) = reaches[input.source];
                (before.max(earlier - rows.start.min(0)), after.max(later + (rows.end - 1).max(0)))
            });
            call.outputs().for_each(|output| reaches[output.source] = reach);
        }
        reaches.get(stream.source).map_or((0, 0), |it: &(i64, i64)| (it.0 as usize, it.1 as usize))
    }
}

impl Call<'_> {
    /// Fixes one of the kernel's scalars, so that the compiler can fold it.
    pub fn constant(self, scalar: &str, value: i32) -> Self {
        self.bind(scalar, Scalar::Value(value.into()))
    }

    /// Makes one of the kernel's scalars the run-time parameter `name`. Calls may share a name.
    pub fn parameter(self, scalar: &str, name: &str, default: i32) -> Self {
        self.bind(scalar, Scalar::Parameter(name.into(), default))
    }

    /// Pins the call to a compute tile. Calls on one tile take turns, an object each.
    pub fn on(mut self, column: u8, row: u8) -> Self {
        self.invocation.tile = Some(TileCoord::new(column, row));
        self
    }

    /// Keeps the call from being fused with its neighbours.
    pub fn unfused(mut self) -> Self {
        self.invocation.may_fuse = false;
        self
    }

    /// Gives the size of the objects of each output.
    pub fn output_bytes(mut self, sizes: &[usize]) -> Self {
        let (expected, given) = (self.invocation.outputs().count(), sizes.len());
        if expected != given {
            let problem = Problem::Count { what: "output sizes", expected, given };
            self.graph.refuse(problem.of(self.invocation.title()));
        }
        for (stream, &bytes) in output_streams(&mut self.invocation).zip(sizes) {
            stream.bytes = bytes;
            self.graph.sources[stream.source].bytes = bytes;
        }
        self
    }

    /// Fixes the [depth](Stream::depth) of the queues that the call fills.
    pub fn depth(mut self, objects: usize) -> Self {
        output_streams(&mut self.invocation).for_each(|stream| stream.depth = Some(objects));
        self
    }

    /// Adds the call to the graph, and returns a stream for each of the kernel's outputs.
    pub fn outputs(self) -> Vec<Stream> {
        let outputs = self.invocation.outputs().collect();
        self.graph.calls.push(self.invocation);
        outputs
    }

    /// Adds the call of a kernel with one output to the graph, and returns that.
    pub fn output(self) -> Stream {
        let expected = self.invocation.outputs().count();
        if expected != 1 {
            let problem = Problem::Count { what: "output streams", expected, given: 1 };
            self.graph.refuse(problem.of(self.invocation.title()));
            return self.graph.stream("", 0);
        }
        self.outputs()[0]
    }

    fn bind(mut self, scalar: &str, value: Scalar) -> Self {
        let ports = self.invocation.kernel.ports();
        let name_of = |port: &Port| match port {
            Port::Scalar { name, .. } => Some(name.clone()),
            _ => None,
        };
        let position = ports.iter().position(|port| name_of(port).is_some_and(|it| it == scalar));
        match position.and_then(|position| self.invocation.bindings.get_mut(position)) {
            Some(binding) => *binding = Binding::Scalar(value),
            None => {
                let known = ports.iter().filter_map(name_of).collect();
                let problem = Problem::NoParameter { name: scalar.into(), known };
                self.graph.refuse(problem.of(self.invocation.title()));
            }
        }
        self
    }
}

fn output_streams(invocation: &mut Invocation) -> impl Iterator<Item = &mut Stream> {
    invocation.bindings.iter_mut().filter_map(|binding| match binding {
        Binding::Output(stream) => Some(stream),
        _ => None,
    })
}
