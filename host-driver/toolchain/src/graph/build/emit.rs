//! Writes a finished plan as an overlay and as control code.

use std::collections::BTreeSet;

use bennu_regs::fields::core::accumulator_control::{INPUT, OUTPUT};
use bennu_regs::{
    AxiAttributes, Channel, ChannelControl, CoreRegister, Descriptor, Direction, DmaRegister,
    Iteration, LockOperand, PacketTag, Port, Register, Task, TileKind,
};

use super::addresses::Addresses;
use super::channels::{Dma, Visit};
use super::program::{Program, block_symbol, seen_from};
use super::transfers::{HostTask, Order};
use super::{Plan, WORD};
use crate::graph::error::Result;
use crate::package::DEVICE;
use crate::{Endpoint, Overlay, Script};

/// The id that mlir-aie gives the tokens of an interface tile.
const CONTROLLER_ID: u8 = 15;
/// As mlir-aie sets them: bursts of 256 bytes, which the interconnect may widen.
const HOST_BUS: AxiAttributes =
    AxiAttributes { burst: 2, cache: 2, secure: false, stream_id: 0, quality_of_service: 0 };

pub(super) fn overlay(plan: &Plan, programs: &[Program], addresses: &Addresses) -> Result<Overlay> {
    let mut overlay = Overlay::new(plan.placement.columns)?;
    for (core, program) in programs.iter().enumerate() {
        load_core(&mut overlay, plan, core, program, addresses)?;
    }
    for (queue, objects) in plan.queues.iter().zip(&addresses.objects) {
        if queue.walk(Direction::S2mm).is_some_and(|walk| walk.bytes() < queue.bytes as u64) {
            for &address in objects {
                overlay.script().data(queue.tile, address as u32, &vec![0; queue.bytes])?;
            }
        }
    }
    for lock in &plan.locks.all {
        overlay.script().lock(lock.tile, lock.number, lock.initial)?;
    }
    lay_routes(&mut overlay, plan)?;
    for dma in &plan.dmas {
        if dma.ring.is_empty() {
            overlay.attach(Endpoint::dma(dma.tile, dma.channel.index), dma.channel.direction)?;
            let control = ChannelControl { controller_id: CONTROLLER_ID, ..Default::default() };
            let register = Register::Dma(DmaRegister::Control(dma.channel));
            overlay.script().write(dma.tile, register, control.encode(TileKind::Interface))?;
        } else {
            start_ring(overlay.script(), plan, dma, addresses)?;
        }
    }
    Ok(overlay)
}

fn load_core(
    overlay: &mut Overlay,
    plan: &Plan,
    index: usize,
    program: &Program,
    addresses: &Addresses,
) -> Result<()> {
    let (core, tile) = (&plan.design.cores[index], plan.placement.tiles[index]);
    let (blocks, private) = addresses.blocks[index].split_at(core.node.blocks.len());
    let own = |address| seen_from(tile, tile, address);
    let externals = program.externals.link(tile, program.compiled.code_bytes(), private[0])?;
    let resolve = |symbol: &str| {
        let block = (0..blocks.len()).find(|&block| block_symbol(block) == symbol);
        let lock = program.locks.iter().find(|it| it.0 == symbol).map(|it| it.1);
        block.map(|it| own(blocks[it])).or(lock).or_else(|| externals.label(symbol))
    };
    let start = private[0] + program.externals.memory_bytes;
    let image = program.compiled.link(own(start), resolve).map_err(|it| core.refusal(it))?;
    overlay.name_code(tile, program.compiled.symbols());
    overlay.load(tile, &externals.behind(&image.code))?;

    let script = overlay.script();
    script.data(tile, start as u32, &image.data)?;
    for (block, &address) in core.node.blocks.iter().zip(blocks) {
        script.data(tile, address as u32, &block.contents)?;
    }
    let objects = program.rings.iter().flat_map(|ring| {
        let (home, objects) = (plan.queues[ring.queue].tile, &addresses.objects[ring.queue]);
        ring.slots.iter().map(move |&slot| seen_from(tile, home, objects[slot]))
    });
    let frame = core.parameters.iter().map(|&(_, default)| default as u32).chain(objects);
    script.data(tile, 0, &frame.flat_map(u32::to_le_bytes).collect::<Vec<_>>())?;

    let cascades = || plan.design.graph.links.iter().filter(|link| link.is_cascade);
    let is_in_row = |other: usize| plan.placement.tiles[other].row == tile.row;
    let from_west = cascades().any(|link| link.to == index && is_in_row(link.from));
    let to_east = cascades().any(|link| link.from == index && is_in_row(link.to));
    let directions = INPUT.flag(from_west) | OUTPUT.flag(to_east);
    Ok(script.write(tile, Register::Core(CoreRegister::Cascade), directions)?)
}

fn lay_routes(overlay: &mut Overlay, plan: &Plan) -> Result<()> {
    for (flow, hops) in plan.routes.hops.iter().enumerate() {
        if plan.traffic.group_of(flow).is_none() {
            for &((tile, entry), exit) in hops {
                overlay.connect(tile, entry, exit)?;
            }
        }
    }
    let is_sink = |(tile, port)| {
        let mut receivers = plan.dmas.iter().filter(|it| it.channel.direction == Direction::S2mm);
        let own = |dma: &Dma| DEVICE.kind(tile).and_then(|it| Port::of_channel(it, dma.channel));
        receivers.any(|dma| dma.tile == tile && own(dma) == Some(port))
    };
    for junction in &plan.routes.junctions {
        junction.write(overlay.script(), is_sink)?;
    }
    Ok(())
}

/// Sets a channel going round its ring for ever.
fn start_ring(script: &mut Script, plan: &Plan, dma: &Dma, addresses: &Addresses) -> Result<()> {
    let visits = dma.ring.iter().flat_map(|&visit| descriptors(plan, dma, visit, addresses));
    let ring: Vec<_> = visits.collect();
    let id = |at: usize| dma.first_descriptor + (at % ring.len()) as u8;
    for (at, descriptor) in ring.iter().enumerate() {
        script.descriptor(dma.tile, id(at), &descriptor.then(id(at + 1)))?;
    }
    Ok(script.start(dma.tile, dma.channel, Task { descriptor: id(0), ..Task::default() })?)
}

/// The descriptors that move one object. As a packet, it has one header and one end.
fn descriptors(plan: &Plan, dma: &Dma, visit: Visit, addresses: &Addresses) -> Vec<Descriptor> {
    let kind = DEVICE.kind(dma.tile).unwrap_or(TileKind::Compute);
    let (queue, direction) = (&plan.queues[visit.queue], dma.channel.direction);
    let base = kind.own_memory_base() as usize + addresses.objects[visit.queue][visit.slot];
    let mut descriptors: Vec<_> = queue
        .walk(direction)
        .into_iter()
        .flat_map(|it| it.pieces())
        .map(|it| it.descriptor)
        .collect();
    let handover = plan.locks.of_visit(&plan.queues, visit, direction);
    let lock = |lock: usize, value| {
        Some(LockOperand { lock: kind.own_lock_base() + plan.locks.all[lock].number, value })
    };
    let id =
        plan.traffic.groups.iter().find_map(|it| it.iter().position(|it| it.flow == visit.flow));
    let tag = id.filter(|_| direction == Direction::Mm2s);
    let last = descriptors.len() - 1;
    for (at, descriptor) in descriptors.iter_mut().enumerate() {
        descriptor.address += base as u64;
        descriptor.suppress_tlast = tag.is_some() && at < last;
        if dma.iterates {
            let (step, wrap) = ((queue.pitch() / WORD) as u32, queue.depth as u8);
            descriptor.iteration = Iteration { step, wrap, current: 0 };
        }
    }
    descriptors[0].packet = tag.map(|id| PacketTag { id: id as u8, ..PacketTag::default() });
    descriptors[0].acquire = lock(handover.take, -(handover.amount as i8));
    descriptors[last].release = lock(handover.give, handover.amount as i8);
    descriptors
}

/// All of a run's control code but the writes of parameters, which come before it.
pub(super) fn control_code(plan: &Plan, orders: &[Order]) -> Result<Script> {
    let mut script = Script::new(plan.placement.columns)?;
    for &start in plan.locks.starts.iter().flatten() {
        let lock = plan.locks.all[start];
        script.lock(lock.tile, lock.number, 1)?;
    }
    let mut hosts: Vec<_> =
        plan.dmas.iter().filter_map(|dma| Some((dma.transfer(&plan.traffic)?, dma))).collect();
    hosts.sort_by_key(|&(transfer, _)| transfer);
    let awaited = orders.iter().filter_map(|order| match *order {
        Order::Await(transfer, task) => Some((transfer, task)),
        Order::Start(..) => None,
    });
    let awaited: BTreeSet<_> = awaited.collect();
    for &order in orders {
        let (Order::Start(transfer, task) | Order::Await(transfer, task)) = order;
        let Dma { tile, channel, .. } = *hosts[transfer].1;
        if let Order::Await(..) = order {
            script.wait(tile, channel)?;
            continue;
        }
        // Each of the four channels has as many descriptors as its queue has places.
        let first = channel.position(TileKind::Interface) * Channel::QUEUE_DEPTH;
        let id = (first + task % Channel::QUEUE_DEPTH) as u8;
        let HostTask { buffer, piece, .. } = plan.lists[transfer].tasks[task];
        let descriptor = Descriptor { axi: HOST_BUS, ..piece.descriptor };
        script.host_descriptor(tile.column, id, buffer, &descriptor)?;
        let (repeats, token) = ((piece.runs - 1) as u8, awaited.contains(&(transfer, task)));
        script.start(tile, channel, Task { descriptor: id, repeats, token })?;
    }
    Ok(script)
}
