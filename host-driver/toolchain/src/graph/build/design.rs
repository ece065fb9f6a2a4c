//! A checked graph whose calls have become nodes: who produces and consumes each stream.

use bennu_regs::TileKind;

use super::fusion::{fuse, group};
use super::interleave::{Schedule, interleave};
use super::lowering::{Lowered, lower};
use super::rates::Rates;
use super::trace::{Trace, trace};
use crate::graph::describe::{Graph, Node, Passed, Scalar, Step, Stream, unique};
use crate::graph::error::{Problem, Result};

/// One port of one core.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct CorePort {
    pub core: usize,
    pub port: usize,
}

/// Where a stream starts or ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Terminal {
    /// By its place among the graph's transfers.
    Host(usize),
    /// One of the inputs or outputs of a stage.
    Stage {
        stage: usize,
        end: usize,
    },
    Core(CorePort),
}

pub(super) struct Core {
    pub node: Node,
    pub trace: Trace,
    pub kernels: Vec<String>,
    /// The name and the default of each run-time parameter that it reads.
    pub parameters: Vec<(String, i32)>,
    /// For each port, how a DMA channel would fill or drain an object.
    pub walks: Vec<Lowered>,
    /// For each port, how many more objects it must queue for other consumers not to wait for it.
    pub slack: Vec<usize>,
}

/// One stream, from its producer to its consumers. It has none if only its own core reads it.
pub(super) struct Net {
    pub source: usize,
    pub from: Terminal,
    pub to: Vec<Terminal>,
}

pub(super) struct Design<'a> {
    pub graph: &'a Graph,
    pub rates: Rates,
    /// The graph's nodes first, in their order.
    pub cores: Vec<Core>,
    /// In the order of their sources.
    pub nets: Vec<Net>,
    /// For each part of each stage, how it is filled and how it is drained.
    pub stage_walks: Vec<Vec<[Lowered; 2]>>,
}

impl<'a> Design<'a> {
    pub fn of(graph: &'a Graph, most_cores: usize, fuses: bool) -> Result<Self> {
        let traces: Vec<_> =
            graph.nodes.iter().map(|it| trace(graph, it)).collect::<Result<_>>()?;
        let rates = Rates::of(graph, &traces)?;
        let mut design =
            Self { graph, rates, cores: Vec::new(), nets: Vec::new(), stage_walks: Vec::new() };
        for (node, trace) in graph.nodes.iter().zip(traces) {
            let mut kernels = Vec::new();
            for step in &node.steps {
                if let Step::Call(kernel, _) = step
                    && !kernels.iter().any(|name| name == kernel.name())
                {
                    kernels.push(kernel.name().to_owned());
                }
            }
            design.add_core(node.clone(), trace, kernels)?;
        }

        let calls = if fuses { fuse(graph) } else { graph.calls.clone() };
        let schedule = Schedule::of(graph, &design.rates, &calls)?;
        let mut lateness: Vec<_> = graph.nodes.iter().map(|it| vec![0; it.ports.len()]).collect();
        for group in group(graph, &design.rates, &calls, most_cores)? {
            let (mut node, late) = interleave(graph, &schedule, &calls, &group);
            let kernels: Vec<_> = group.calls.iter().map(|&it| calls[it].names.join("+")).collect();
            let last = group.calls.last().and_then(|&call| calls[call].names.last());
            node.name = last.cloned().unwrap_or_default();
            let trace = trace(graph, &node)?;
            design.add_core(node, trace, kernels)?;
            lateness.push(late);
        }
        design.connect()?;
        design.find_slack(&lateness);
        design.lower_stages()?;
        Ok(design)
    }

    pub fn stream(&self, CorePort { core, port }: CorePort) -> Stream {
        self.cores[core].node.ports[port].stream
    }

    /// Whether what travels on one source can have an effect on what travels on the other.
    pub fn leads_to(&self, from: usize, to: usize) -> bool {
        let mut reached = vec![false; self.graph.sources.len()];
        let mut frontier = vec![from];
        while let Some(source) = frontier.pop() {
            let consumers = self.nets.iter().filter(|it| it.source == source).flat_map(|it| &it.to);
            for consumer in consumers {
                let next = self.nets.iter().filter(|net| net.from.is_beside(*consumer));
                let is_new = |&source: &usize| !std::mem::replace(&mut reached[source], true);
                frontier.extend(next.map(|net| net.source).filter(is_new));
            }
        }
        reached[to]
    }

    fn add_core(&mut self, mut node: Node, trace: Trace, kernels: Vec<String>) -> Result<()> {
        let graph = self.graph;
        node.name = unique(&node.name, self.cores.iter().map(|core| core.node.name.as_str()));
        let mut parameters = Vec::new();
        for step in &node.steps {
            let Step::Call(_, operands) = step else { continue };
            for operand in operands {
                let Passed::Scalar(Scalar::Parameter(name, default)) = operand else { continue };
                let mut known = self.cores.iter().flat_map(|it| &it.parameters).chain(&parameters);
                if let Some((_, other)) = known.find(|it| it.0 == *name && it.1 != *default) {
                    let subject = format!("parameter {name:?}");
                    return Err(Problem::Defaults(*other, *default).of(subject));
                }
                if !parameters.contains(&(name.clone(), *default)) {
                    parameters.push((name.clone(), *default));
                }
            }
        }
        let walks = node.ports.iter().map(|port| {
            let Stream { source, bytes, .. } = port.stream;
            let pattern = match port.is_output {
                true => graph.send_pattern(source, bytes),
                false => graph.store_pattern(port.stream, bytes),
            };
            lower(&pattern, TileKind::Compute, false, &graph.source_name(source))
        });
        let (walks, slack) = (walks.collect::<Result<_>>()?, vec![0; node.ports.len()]);
        self.cores.push(Core { node, trace, kernels, parameters, walks, slack });
        Ok(())
    }

    fn connect(&mut self) -> Result<()> {
        let graph = self.graph;
        let mut ends = Vec::new();
        for (index, transfer) in graph.transfers.iter().enumerate() {
            ends.push((transfer.stream.source, !transfer.is_write, Terminal::Host(index)));
        }
        for (stage, it) in graph.stages.iter().enumerate() {
            let inputs = it.inputs.iter().map(|input| (input.source, false)).enumerate();
            let outputs = it.outputs.iter().map(|&source| (source, true)).enumerate();
            for (end, (source, produces)) in inputs.chain(outputs) {
                ends.push((source, produces, Terminal::Stage { stage, end }));
            }
        }
        for (core, it) in self.cores.iter().enumerate() {
            for (port, it) in it.node.ports.iter().enumerate() {
                ends.push((
                    it.stream.source,
                    it.is_output,
                    Terminal::Core(CorePort { core, port }),
                ));
            }
            let leads_on = graph.links.iter().any(|link| link.from == core);
            if !leads_on && it.node.ports.iter().all(|port| !port.is_output) {
                return Err(Problem::Unused.of(format!("the work of {}", it.node.title())));
            }
        }
        ends.sort_by_key(|&(source, produces, _)| (source, !produces));
        for ends in ends.chunk_by(|a, b| a.0 == b.0) {
            let (source, _, from) = ends[0];
            let is_read_locally = matches!(from, Terminal::Core(CorePort { core, port })
                if self.cores[core].trace.ports[port].behind > 0);
            if ends.len() == 1 && !is_read_locally {
                return Err(Problem::Unused.of(graph.source_name(source)));
            }
            self.nets.push(Net { source, from, to: ends[1..].iter().map(|end| end.2).collect() });
        }
        Ok(())
    }

    /// Where a stream forks and meets itself again, the short branch must hold what the long one
    /// is still working on: an object for each tile on the way, and those that windows look ahead.
    fn find_slack(&mut self, lateness: &[Vec<i64>]) {
        let mut made = vec![0; self.graph.sources.len()];
        let tiles_before = |made: &[i64], terminal: Terminal| {
            let nets = self.nets.iter();
            let inputs = nets.filter(|net| net.to.iter().any(|&to| to.is_beside(terminal)));
            inputs.map(|net| made[net.source]).max().unwrap_or(0)
        };
        for net in &self.nets {
            made[net.source] = tiles_before(&made, net.from) + 1;
        }
        let mut slack = Vec::new();
        for net in &self.nets {
            let delay = |terminal| match terminal {
                // A node has its own rates, of which a count of objects says nothing.
                Terminal::Core(it) if it.core >= self.graph.nodes.len() => {
                    let delay = tiles_before(&made, terminal) - made[net.source];
                    delay + lateness[it.core][it.port]
                }
                _ => 0,
            };
            let earliest = net.to.iter().map(|&to| delay(to)).min().unwrap_or(0);
            slack.extend(net.to.iter().map(|&to| (to, (delay(to) - earliest) as usize)));
        }
        for (terminal, objects) in slack {
            if let Terminal::Core(CorePort { core, port }) = terminal {
                self.cores[core].slack[port] = objects;
            }
        }
    }

    fn lower_stages(&mut self) -> Result<()> {
        let graph = self.graph;
        for stage in &graph.stages {
            if stage.inputs.iter().any(|input| input.shift != 0) {
                return Err(Problem::Only("for the input of a call").of("`shifted`"));
            }
            let walks = stage.parts.iter().enumerate().map(|(part, &bytes)| {
                let (input, output) = (stage.input_of(part), stage.output_of(part));
                let (store, send) =
                    (graph.store_pattern(input, bytes), graph.send_pattern(output, bytes));
                Ok([
                    lower(&store, TileKind::Memory, false, &graph.name_of(input))?,
                    lower(&send, TileKind::Memory, true, &graph.source_name(output))?,
                ])
            });
            self.stage_walks.push(walks.collect::<Result<_>>()?);
        }
        Ok(())
    }
}

impl Terminal {
    /// Whether both belong to one transfer, stage or core.
    fn is_beside(self, other: Self) -> bool {
        match (self, other) {
            (Self::Stage { stage, .. }, Self::Stage { stage: other, .. }) => stage == other,
            (Self::Core(port), Self::Core(other)) => port.core == other.core,
            _ => self == other,
        }
    }
}
