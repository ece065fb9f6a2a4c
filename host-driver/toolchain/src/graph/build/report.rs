//! Says where everything went, for the user and the drawing.

use bennu_regs::Direction;

use super::addresses::Addresses;
use super::design::Terminal;
use super::program::Program;
use super::{Plan, WORD};
use crate::graph::application::{BufferArgument, Parameter};
use crate::graph::layout::{Carrier, Connection, CoreProgram, Layout, Part, QueueLayout};

pub(super) fn layout(plan: &Plan, programs: &[Program], addresses: &Addresses) -> Layout {
    let Plan { design, placement, .. } = plan;
    let graph = design.graph;
    let cores = design.cores.iter().zip(programs).map(|(core, Program { compiled, .. })| {
        let program = CoreProgram {
            kernels: core.kernels.clone(),
            code_bytes: compiled.code_bytes() as usize,
            stack_bytes: compiled.stack_bytes() as usize,
            symbols: compiled.symbols().into(),
            loops: compiled.loops().into(),
        };
        (core.node.name.clone(), Some(program))
    });
    let stages = graph.stages.iter().map(|stage| match stage.replay.times {
        1 => stage.verb().into(),
        times => format!("{}, {times} times", stage.verb()),
    });
    let transfers = graph.transfers.iter().map(|transfer| {
        let verb = if transfer.is_write { "write" } else { "read" };
        format!("{verb} {}", graph.buffers[transfer.regions[0].buffer.index].0)
    });
    let parts = cores.chain(stages.chain(transfers).map(|name| (name, None))).zip(&placement.tiles);
    let queues = plan.queues.iter().zip(&addresses.objects).map(|(queue, objects)| QueueLayout {
        stream: graph.sources[queue.source].name.clone(),
        tile: queue.tile,
        bytes: queue.bytes,
        addresses: objects.clone(),
    });
    Layout {
        columns: placement.columns,
        parts: parts.map(|((name, program), &tile)| Part { name, tile, program }).collect(),
        queues: queues.collect(),
        connections: connections(plan),
        used_bytes: addresses.used.clone(),
    }
}

fn connections(plan: &Plan) -> Vec<Connection> {
    let Plan { design, traffic, routes, .. } = plan;
    let mut connections = Vec::new();
    for net in &design.nets {
        let source = &design.graph.sources[net.source];
        let flow = traffic.flows.iter().position(|flow| flow.source == net.source);
        let mut hops = flow.map(|flow| routes.hops[flow].clone());
        for &to in &net.to {
            let receives = |&flow: &usize| {
                let mut ends = traffic.flows[flow].ends.iter();
                ends.any(|end| end.terminal == to && end.direction == Direction::S2mm)
            };
            let carrier = match flow.filter(receives).map(|flow| traffic.group_of(flow)) {
                None => Carrier::SharedMemory,
                Some(None) => Carrier::Circuit,
                Some(Some(_)) => Carrier::Packets,
            };
            connections.push(Connection {
                stream: source.name.clone(),
                bytes: if let Terminal::Core(port) = to {
                    design.stream(port).bytes
                } else {
                    source.bytes
                },
                from: design.part(net.from),
                to: design.part(to),
                carrier,
                hops: hops.take_if(|_| carrier != Carrier::SharedMemory).unwrap_or_default(),
            });
        }
    }
    let mut wires = routes.hops[traffic.flows.len()..].iter().cloned();
    connections.extend(design.graph.links.iter().map(|link| {
        let (stream, carrier, hops) = match link.is_cascade {
            true => ("cascade", Carrier::Cascade, None),
            false => ("wire", Carrier::Circuit, wires.next()),
        };
        let (from, to, hops) = (link.from, link.to, hops.unwrap_or_default());
        Connection { stream: stream.into(), bytes: 0, from, to, carrier, hops }
    }));
    connections
}

pub(super) fn parameters(plan: &Plan) -> Vec<Parameter> {
    let mut parameters: Vec<Parameter> = Vec::new();
    for (core, &tile) in plan.design.cores.iter().zip(&plan.placement.tiles) {
        for (word, (name, value)) in core.parameters.iter().enumerate() {
            let place = (tile, (word * WORD) as u32);
            match parameters.iter_mut().find(|parameter| parameter.name == *name) {
                Some(parameter) => parameter.places.push(place),
                None => parameters.push(Parameter {
                    name: name.clone(),
                    value: *value,
                    places: vec![place],
                }),
            }
        }
    }
    parameters
}

pub(super) fn buffers(plan: &Plan) -> Vec<BufferArgument> {
    let graph = plan.design.graph;
    let argument = |(index, (name, bytes)): (usize, &(String, usize))| {
        let is_used = |is_write| {
            let transfers = graph.transfers.iter().filter(|it| it.is_write == is_write);
            transfers.flat_map(|it| &it.regions).any(|region| region.buffer.index == index)
        };
        BufferArgument {
            name: name.clone(),
            bytes: *bytes,
            is_read: is_used(false),
            is_written: is_used(true),
        }
    };
    graph.buffers.iter().enumerate().map(argument).collect()
}
