//! Each field of a buffer descriptor, in each kind of tile.

use crate::conformance::bus::HOST_WORDS;
use crate::conformance::probe::Probe;
use crate::conformance::transfer::{
    Channel, Descriptor, SOURCE, TARGET, packet_header, pattern, then_nothing,
};
use crate::conformance::unit::{EACH_DMA, MEMORY_TILE, SHIM, Unit};

checks! {
    base_addresses_reach_all_of_memory: EACH_DMA,
    lengths_are_exact: EACH_DMA,
    every_descriptor_works_in_a_chain: EACH_DMA,
    a_chain_ends_without_use_next: EACH_DMA,
    a_chain_may_loop: EACH_DMA,
    reads_follow_steps_and_wraps: EACH_DMA,
    writes_follow_steps_and_wraps: EACH_DMA,
    iteration_moves_on_at_each_load: EACH_DMA,
    a_rewritten_descriptor_is_read_afresh: EACH_DMA,
    a_packet_begins_with_its_header: EACH_DMA,
    an_invalid_descriptor_stops_the_channel: EACH_DMA,
    channels_load_only_their_half_of_the_descriptors: &[MEMORY_TILE],
    zeros_pad_each_dimension: &[MEMORY_TILE],
    four_channels_reach_the_neighbours: &[MEMORY_TILE],
    what_is_out_of_reach_stops_the_channel: &[MEMORY_TILE],
    bus_attributes_leave_the_data_alone: &[SHIM],
    unmapped_host_memory_is_an_error: &[SHIM],
}

fn memory_words(unit: Unit) -> u32 {
    unit.by_kind(16 << 10, 128 << 10, HOST_WORDS as u32)
}

fn base_addresses_reach_all_of_memory(p: &mut Probe, unit: Unit) {
    let (from, to) = p.loop_back(unit, 0);
    let last = memory_words(unit) - 1;
    for bit in 0..memory_words(unit).ilog2() {
        let word = pattern(bit, 1);
        p.fill(unit, 1 << bit, &word);
        p.start(to, &Descriptor::new(last ^ 1 << bit, 1));
        p.start(from, &Descriptor::new(1 << bit, 1));
        p.settle();
        p.expect_memory(unit, last ^ 1 << bit, &word);
    }
}

fn lengths_are_exact(p: &mut Probe, unit: Unit) {
    let long = unit.by_kind(0x1E01, 0x1E01, 0x1_0001);
    for length in [1, 2, 3, 4, 5, 31, 257, long] {
        p.fresh_case(format_args!("{length} words"));
        let (from, to) = p.loop_back(unit, 0);
        let (words, target) = (pattern(1, length + 1), SOURCE + length + 3);
        p.fill(unit, SOURCE, &words);
        p.start(to, &Descriptor::new(target, length + 1));
        // An empty transfer sends nothing, and the chain goes on.
        p.load(unit, from.descriptor() + 1, &Descriptor::new(SOURCE, length));
        p.start(from, &Descriptor::new(0, 0).then(from.descriptor() + 1));
        p.wait(2 * u64::from(length));
        p.settle();
        p.expect_memory(unit, target, &then_nothing(&words[..length as usize]));
        p.expect_status(from, &[("Channel_Running", 0)]);
    }
}

/// A walk through memory: a step and a wrap for each dimension from the innermost out.
type Walk = [(u32, u32)];

fn walking(mut descriptor: Descriptor, walk: &Walk) -> Descriptor {
    for (axis, &(step, wrap)) in walk.iter().enumerate() {
        descriptor = descriptor.with(&format!("D{axis}_Stepsize"), step - 1);
        if wrap != 0 {
            descriptor = descriptor.with(&format!("D{axis}_Wrap"), wrap);
        }
    }
    descriptor
}

/// The offset of each of the first `length` words of a walk.
fn offsets(walk: &Walk, length: u32) -> Vec<u32> {
    let offset = |mut position: u32| {
        let mut offset = 0;
        for &(step, wrap) in walk {
            offset += step * position.checked_rem(wrap).unwrap_or(position);
            position = position.checked_div(wrap).unwrap_or(0);
        }
        offset
    };
    (0..length).map(offset).collect()
}

/// A walk that uses every dimension that the tile has, and never meets a word twice.
fn full_walk(unit: Unit) -> Vec<(u32, u32)> {
    let three = vec![(2, 2), (5, 2), (13, 0)];
    unit.by_kind(three.clone(), vec![(2, 2), (5, 2), (13, 2), (29, 0)], three)
}

/// Each descriptor in turn walks, iterates, names a packet and a lock, and leads to another.
fn every_descriptor_works_in_a_chain(p: &mut Probe, unit: Unit) {
    let (words, walk) = (pattern(1, 0x200), full_walk(unit));
    let reachable = unit.by_kind(16, 24, 16);
    for index in 0..unit.descriptors() / reachable {
        p.fresh_case(format_args!("channel {index}"));
        // The receiver is in another tile, so that it needs none of these descriptors.
        let (from, to) = (unit.mm2s(index), unit.towards("North").s2mm(0));
        p.route(from, &["North"], 0, to);
        p.fill(unit, SOURCE, &words);
        let order: Vec<_> = (0..reachable).map(|n| index * reachable + n * 7 % reachable).collect();
        let mut expected = Vec::new();
        for (position, &id) in order.iter().enumerate() {
            let mut descriptor = walking(Descriptor::new(SOURCE + id, 12), &walk)
                .with("Iteration_Wrap", 1)
                .with("Iteration_Current", 1)
                .with("Iteration_Stepsize", id)
                .packet(id % 32)
                .release(4, 1);
            if let Some(&next) = order.get(position + 1) {
                descriptor = descriptor.then(next);
            }
            p.load(unit, id, &descriptor);
            expected.push(packet_header(unit, id % 32, 0));
            expected.extend(offsets(&walk, 12).iter().map(|at| words[(2 * id + 1 + at) as usize]));
        }
        p.receive(to, 0x400);
        p.enqueue(from, order[0], &[]);
        p.settle();
        p.expect_received(to.unit, &expected);
        p.expect_lock(unit, 4, reachable);
    }
}

fn a_chain_ends_without_use_next(p: &mut Probe, unit: Unit) {
    let (from, to) = p.loop_back(unit, 0);
    let (words, next) = (pattern(1, 4), from.descriptor() + 1);
    p.fill(unit, SOURCE, &words);
    p.receive(to, 16);
    p.load(unit, next, &Descriptor::new(SOURCE, 4));
    p.start(from, &Descriptor::new(SOURCE, 4).with("Next_BD", next));
    p.expect_received(unit, &words);
}

fn a_chain_may_loop(p: &mut Probe, unit: Unit) {
    let (from, to) = p.loop_back(unit, 0);
    let (words, ping) = (pattern(1, 8), from.descriptor());
    p.fill(unit, SOURCE, &words);
    p.receive(to, 64);
    p.set_lock(unit, 0, 5);
    p.load(unit, ping + 1, &Descriptor::new(SOURCE + 4, 4).acquire(0, -1).then(ping));
    p.start(from, &Descriptor::new(SOURCE, 4).acquire(0, -1).then(ping + 1));
    p.expect_received(unit, &words.repeat(3)[..20]);
}

/// Walks and their lengths, with the top bit of each step and wrap field in use somewhere.
fn walks(unit: Unit) -> Vec<(Vec<(u32, u32)>, u32)> {
    let (far, wide) = unit.by_kind((0x1001, 0x81), (0x1_0001, 0x201), (0x8_0001, 0x201));
    let mut walks = vec![
        (vec![(3, 0)], 9),
        (vec![(1, 4), (10, 0)], 14),
        (vec![(4, 3), (1, 4), (12, 0)], 24),
        (vec![(1, 0), (7, 3), (50, 0)], 11),
        (vec![(1, 1), (1, 1), (5, 0)], 4),
        (full_walk(unit), 19),
        (vec![(far, 0)], 2),
        (vec![(1, 2), (far, 0)], 4),
        (vec![(1, 2), (3, 2), (far, 0)], 8),
        (vec![(1, wide), (wide + 2, 0)], wide + 3),
        (vec![(1, 1), (2, wide), (1, 0)], wide + 3),
    ];
    if unit == MEMORY_TILE {
        walks.push((vec![(1, 1), (1, 1), (2, wide), (far, 0)], wide + 3));
    }
    walks
}

fn reads_follow_steps_and_wraps(p: &mut Probe, unit: Unit) {
    for (walk, length) in walks(unit) {
        p.fresh_case(format_args!("steps and wraps {walk:?}"));
        let (from, to) = p.loop_back(unit, 0);
        let words = pattern(1, length);
        for (offset, &word) in offsets(&walk, length).into_iter().zip(&words) {
            p.fill(unit, SOURCE + offset, &[word]);
        }
        p.receive(to, length + 1);
        p.start(from, &walking(Descriptor::new(SOURCE, length), &walk));
        p.wait(100 * u64::from(length));
        p.expect_received(unit, &words);
    }
}

fn writes_follow_steps_and_wraps(p: &mut Probe, unit: Unit) {
    for (walk, length) in walks(unit) {
        p.fresh_case(format_args!("steps and wraps {walk:?}"));
        let (from, to) = p.loop_back(unit, 0);
        let (words, offsets) = (pattern(1, length), offsets(&walk, length));
        p.start(to, &walking(Descriptor::new(TARGET, length), &walk));
        p.send(from, &words);
        p.wait(100 * u64::from(length));
        p.settle();
        for offset in offsets.iter().flat_map(|&offset| [offset, offset + 1]) {
            let written = offsets.iter().position(|&other| other == offset);
            p.expect_memory(unit, TARGET + offset, &[written.map_or(0, |index| words[index])]);
        }
    }
}

fn iteration_moves_on_at_each_load(p: &mut Probe, unit: Unit) {
    let far = unit.by_kind(0x1001, 0x1_0001, 0x8_0001);
    for (step, wrap, first, loads) in
        [(5, 3, 0, 7), (2, 4, 2, 5), (1, 64, 61, 5), (far, 2, 0, 3), (9, 1, 0, 2)]
    {
        p.fresh_case(format_args!("{loads} loads from {first}, with step {step} and wrap {wrap}"));
        let (from, to) = p.loop_back(unit, 0);
        let words = pattern(1, wrap);
        for (index, &word) in (0..).zip(&words) {
            p.fill(unit, SOURCE + index * step, &[word]);
        }
        let descriptor = Descriptor::new(SOURCE, 1)
            .with("Iteration_Stepsize", step - 1)
            .with("Iteration_Wrap", wrap - 1)
            .with("Iteration_Current", first);
        p.receive(to, 16);
        // The count lives in the descriptor, so a second task carries on where the first ended.
        p.start_task(from, &descriptor, &[("Repeat_Count", loads - 2)]);
        p.enqueue(from, from.descriptor(), &[]);
        let expected: Vec<_> = (first..first + loads).map(|n| words[(n % wrap) as usize]).collect();
        p.expect_received(unit, &expected);
        let register = format!("DMA_BD{}_{}", from.descriptor(), unit.by_kind(4, 6, 6));
        p.expect_fields(unit, &register, &[("Iteration_Current", (first + loads) % wrap)]);
    }
}

fn a_rewritten_descriptor_is_read_afresh(p: &mut Probe, unit: Unit) {
    let (from, to) = p.loop_back(unit, 0);
    let words = pattern(1, 12);
    p.fill(unit, SOURCE, &words);
    p.receive(to, 16);
    for (first, length) in [(0, 5), (5, 7)] {
        p.start(from, &Descriptor::new(SOURCE + first, length));
        p.expect_received(unit, &words[..(first + length) as usize]);
    }
}

fn a_packet_begins_with_its_header(p: &mut Probe, unit: Unit) {
    for (enabled, id, packet_type) in [(1, 0, 0), (1, 31, 0), (1, 1, 7), (1, 18, 4), (0, 9, 3)] {
        p.fresh_case(format_args!("packet id {id}, type {packet_type}"));
        let (from, to) = p.loop_back(unit, 0);
        let mut words = pattern(1, 3);
        p.fill(unit, SOURCE, &words);
        p.receive(to, 8);
        let packet = Descriptor::new(SOURCE, 3).packet(id).with("Packet_Type", packet_type);
        p.start(from, &packet.with("Enable_Packet", enabled));
        if enabled == 1 {
            words.insert(0, packet_header(unit, id, packet_type));
        }
        p.expect_received(unit, &words);
    }
}

/// Expects a channel to stand still with an error bit, having raised its error event.
#[track_caller]
fn expect_error(p: &mut Probe, channel: Channel, error: &str) {
    p.settle();
    p.expect_status(channel, &[(error, 1), ("Channel_Running", 1)]);
    p.expect_event(channel.unit, &channel.event("ERROR"), true);
}

/// Silicon: the channel stays running, and its error event is latched.
fn an_invalid_descriptor_stops_the_channel(p: &mut Probe, unit: Unit) {
    for channel in [unit.s2mm(0), unit.s2mm(1), unit.mm2s(0), unit.mm2s(1)] {
        p.fresh_case(channel);
        let (from, to) = p.loop_back(unit, channel.index);
        p.fill(unit, SOURCE, &pattern(1, 4));
        let valid = |it: Channel| u32::from(it.mm2s != channel.mm2s);
        p.start(to, &Descriptor::new(TARGET, 4).with("Valid_BD", valid(to)));
        p.start(from, &Descriptor::new(SOURCE, 4).with("Valid_BD", valid(from)));
        expect_error(p, channel, "Error_BD_Invalid");
        p.expect_received(unit, &[]);
    }
}

fn channels_load_only_their_half_of_the_descriptors(p: &mut Probe, unit: Unit) {
    for (channel, id) in
        [(unit.mm2s(0), 24), (unit.mm2s(3), 23), (unit.s2mm(4), 47), (unit.s2mm(5), 0)]
    {
        p.fresh_case(format_args!("descriptor {id} on {channel}"));
        p.load(unit, id, &Descriptor::new(SOURCE, 4));
        p.enqueue(channel, id, &[]);
        expect_error(p, channel, "Error_BD_Unavailable");
    }
}

/// AM020, chapter 5: padding comes on top of each wrap. The length counts the zeros too.
fn zeros_pad_each_dimension(p: &mut Probe, unit: Unit) {
    let walk = [(1, 3), (4, 2), (16, 2), (64, 0)];
    let cases: [[(u32, u32); 3]; 6] = [
        [(1, 2), (0, 0), (0, 0)],
        [(0, 0), (2, 1), (0, 0)],
        [(0, 0), (0, 0), (1, 2)],
        [(2, 1), (1, 3), (2, 1)],
        [(33, 34), (0, 0), (0, 0)],
        [(0, 0), (17, 18), (9, 10)],
    ];
    for padding in cases {
        p.fresh_case(format_args!("zeros before and after {padding:?}"));
        let (from, to) = p.loop_back(unit, 0);
        let words = pattern(1, 32);
        // The offsets of the words sent, built from the innermost dimension out; `None` is a zero.
        let mut sent = vec![Some(0)];
        let mut descriptor = walking(Descriptor::new(SOURCE, 0), &walk);
        for (axis, (&(step, wrap), (before, after))) in walk.iter().zip(padding).enumerate() {
            let zeros = |steps: u32| vec![None; steps as usize * sent.len()];
            let steps = (0..wrap).flat_map(|n| sent.iter().map(move |at| Some((*at)? + n * step)));
            sent = [zeros(before), steps.collect(), zeros(after)].concat();
            descriptor = descriptor
                .with(&format!("D{axis}_Zero_Before"), before)
                .with(&format!("D{axis}_Zero_After"), after);
        }
        let mut expected: Vec<_> =
            sent.iter().map(|at| at.map_or(0, |at| words[at as usize])).collect();
        expected.push(u32::MAX);
        p.fill(unit, SOURCE, &words);
        p.fill(unit, TARGET, &vec![u32::MAX; expected.len()]);
        p.receive(to, expected.len() as u32);
        p.start(from, &descriptor.with("Buffer_Length", sent.len() as u32));
        p.expect_received(unit, &expected);
    }
}

/// Where a descriptor finds the memory and the locks of each neighbour (AM020, table 12).
const NEIGHBOURS: [(&str, u32, u32); 2] = [("West", 0, 0), ("East", 0x4_0000, 128)];

fn four_channels_reach_the_neighbours(p: &mut Probe, unit: Unit) {
    for index in 0..4 {
        for (side, memory, locks) in NEIGHBOURS {
            p.fresh_case(format_args!("channel {index} to the {side}"));
            let (from, to) = p.loop_back(unit, index);
            let (neighbour, words) = (unit.towards(side), pattern(index, 8));
            let receive = Descriptor::new(0, 8).with("Base_Address", memory + TARGET);
            let send = Descriptor::new(0, 8).with("Base_Address", memory + SOURCE);
            p.fill(neighbour, SOURCE, &words);
            p.start(to, &receive.release(0, 2).with("Lock_Rel_ID", locks + 63));
            p.start(from, &send.acquire(0, -1).with("Lock_Acq_ID", locks + 1));
            p.expect_received(neighbour, &[]);
            p.release(neighbour, 1, 1);
            p.expect_received(neighbour, &words);
            p.expect_received(unit, &[]);
            p.expect_lock(neighbour, 1, 0);
            p.expect_lock(neighbour, 63, 2);
        }
    }
}

fn what_is_out_of_reach_stops_the_channel(p: &mut Probe, unit: Unit) {
    let [(_, west_memory, west_locks), (_, east_memory, east_locks)] = NEIGHBOURS;
    let cases = [
        (unit.mm2s(4), west_memory, west_locks, None),
        (unit.mm2s(5), east_memory, east_locks, None),
        (unit.mm2s(0), 0x6_0000, 192, None),
        (Unit::at(4, 1).mm2s(0), east_memory, east_locks, None),
        (unit.mm2s(0), west_memory, west_locks, Some(("West", "Isolate_From_East"))),
        (unit.mm2s(0), east_memory, east_locks, Some(("East", "Isolate_From_West"))),
    ];
    for (channel, memory, lock, isolation) in cases {
        let plain = Descriptor::new(SOURCE, 4);
        let errors = [
            ("Error_DM_Access_to_Unavailable", plain.clone().with("Base_Address", memory)),
            ("Error_Lock_Access_to_Unavailable", plain.acquire(0, 0).with("Lock_Acq_ID", lock)),
        ];
        for (error, descriptor) in errors {
            p.fresh_case(format_args!("{channel} to {memory:#x} or lock {lock}, {isolation:?}"));
            if let Some((side, field)) = isolation {
                p.set(unit.towards(side), "Tile_Control", &[(field, 1)]);
            }
            let (_, to) = p.loop_back(channel.unit, channel.index);
            p.receive(to, 4);
            p.start(channel, &descriptor);
            expect_error(p, channel, error);
        }
    }
}

fn bus_attributes_leave_the_data_alone(p: &mut Probe, unit: Unit) {
    for burst in 0..3 {
        p.fresh_case(format_args!("burst length {burst}"));
        let (from, to) = p.loop_back(unit, 0);
        let words = pattern(burst, 200);
        let descriptor = |first| {
            Descriptor::new(first, 200)
                .with("Burst_Length", burst)
                .with("AxCache", 2)
                .with("AxQoS", 15)
        };
        p.fill(unit, SOURCE + 1, &words);
        p.start(to, &descriptor(TARGET));
        p.start(from, &descriptor(SOURCE + 1));
        p.expect_received(unit, &words);
    }
}

fn unmapped_host_memory_is_an_error(p: &mut Probe, unit: Unit) {
    let (inside, outside) = (Descriptor::new(SOURCE, 4), Descriptor::new(HOST_WORDS as u32, 4));
    for channel in [unit.mm2s(0), unit.s2mm(0)] {
        p.fresh_case(channel);
        let (from, to) = p.loop_back(unit, 0);
        p.start(to, if channel.mm2s { &inside } else { &outside });
        p.start(from, if channel.mm2s { &outside } else { &inside });
        p.settle();
        // Which of the two it is depends on what lies behind the interface tile.
        let errors = ["AXI_MM_Decode_Error", "AXI_MM_Slave_Error"];
        let raised = errors.map(|error| p.get(unit, &channel.status(), error));
        p.expect_that(raised.contains(&1), "the status shows no bus error");
        p.set(unit, &channel.status(), &errors.map(|error| (error, 1)));
        p.expect_status(channel, &errors.map(|error| (error, 0)));
    }
}
