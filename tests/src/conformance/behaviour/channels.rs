//! DMA channels: tasks, queues, tokens, status, reset and events.

use crate::conformance::bus::Token;
use crate::conformance::probe::Probe;
use crate::conformance::transfer::{Channel, Descriptor, SOURCE, TARGET, pattern};
use crate::conformance::unit::{EACH_DMA, EACH_MEMORY, MEMORY_TILE, SHIM, Unit};

checks! {
    all_channels_work_at_once: EACH_DMA,
    a_task_repeats_its_whole_chain: EACH_DMA,
    tasks_run_in_the_order_queued: EACH_DMA,
    a_full_queue_drops_the_task_and_says_so: EACH_DMA,
    status_tells_why_a_channel_waits: EACH_DMA,
    a_token_marks_the_end_of_a_task_that_asks_for_one: EACH_DMA,
    reset_empties_a_channel: EACH_MEMORY,
    a_paused_channel_loses_nothing: &[SHIM],
    channels_raise_events: EACH_DMA,
    any_channel_can_be_selected_for_events: &[MEMORY_TILE],
}

const IDLE: &[(&str, u32)] =
    &[("Channel_Running", 0), ("Status", 0), ("Task_Queue_Size", 0), ("Stalled_Lock_Acq", 0)];

/// More words than fit between any sender and a receiver in the same tile.
const FLOOD: u32 = 0x1000;

fn each_channel(unit: Unit) -> impl Iterator<Item = Channel> {
    (0..unit.channels()).flat_map(move |index| [unit.s2mm(index), unit.mm2s(index)])
}

/// Loops `channel` back, and gives its partner enough work to serve `words`.
fn with_partner(p: &mut Probe, channel: Channel, words: u32) {
    let (from, to) = p.loop_back(channel.unit, channel.index);
    if channel.mm2s { p.receive(to, words) } else { p.send(from, &pattern(1, words)) }
}

/// A descriptor for `channel` that leaves its partner's buffer alone.
fn transfer(channel: Channel, length: u32) -> Descriptor {
    Descriptor::new(if channel.mm2s { SOURCE } else { TARGET }, length)
}

fn all_channels_work_at_once(p: &mut Probe, unit: Unit) {
    for index in 0..unit.channels() {
        let (from, to) = p.loop_back(unit, index);
        p.fill(unit, SOURCE + 100 * index, &pattern(index, 100));
        p.start(to, &Descriptor::new(TARGET + 100 * index, 100));
        p.start(from, &Descriptor::new(SOURCE + 100 * index, 100));
    }
    let all: Vec<_> = (0..unit.channels()).flat_map(|index| pattern(index, 100)).collect();
    p.expect_received(unit, &all);
    each_channel(unit).for_each(|channel| p.expect_status(channel, IDLE));
}

fn a_task_repeats_its_whole_chain(p: &mut Probe, unit: Unit) {
    for repeats in [0, 1, 128, 255] {
        p.fresh_case(format_args!("{repeats} repeats"));
        let (from, to) = p.loop_back(unit, 0);
        let (words, second) = (pattern(1, 3), from.descriptor() + 1);
        p.fill(unit, SOURCE, &words);
        p.receive(to, 1000);
        p.load(unit, second, &Descriptor::new(SOURCE + 2, 1));
        p.start_task(from, &Descriptor::new(SOURCE, 2).then(second), &[("Repeat_Count", repeats)]);
        p.wait(2000 * u64::from(repeats));
        p.expect_received(unit, &words.repeat(repeats as usize + 1));
    }
}

fn tasks_run_in_the_order_queued(p: &mut Probe, unit: Unit) {
    let (from, to) = p.loop_back(unit, 1);
    let words = pattern(1, 4);
    p.fill(unit, SOURCE, &words);
    p.receive(to, 8);
    for word in [2, 0, 3, 1] {
        let id = from.descriptor() + word;
        p.load(unit, id, &Descriptor::new(SOURCE + word, 1).acquire(0, -1));
        p.enqueue(from, id, &[]);
    }
    p.release(unit, 0, 4);
    p.expect_received(unit, &[2, 0, 3, 1].map(|word| words[word]));
}

/// AM020, chapter 5: four tasks wait. How many more have left the queue is not documented.
fn a_full_queue_drops_the_task_and_says_so(p: &mut Probe, unit: Unit) {
    for channel in each_channel(unit) {
        p.fresh_case(channel);
        with_partner(p, channel, 16);
        p.load(unit, channel.descriptor(), &transfer(channel, 1).acquire(0, -1).release(1, 1));
        let mut accepted = 0;
        while accepted < 12 && p.get(unit, &channel.status(), "Task_Queue_Size") < 4 {
            p.enqueue(channel, channel.descriptor(), &[]);
            p.wait(1000);
            accepted += 1;
        }
        p.expect_that(accepted > 4, "the running task still takes a place in the queue");
        p.expect_status(channel, &[("Task_Queue_Size", 4), ("Task_Queue_Overflow", 0)]);
        p.enqueue(channel, channel.descriptor(), &[]);
        p.expect_status(channel, &[("Task_Queue_Size", 4), ("Task_Queue_Overflow", 1)]);
        p.release(unit, 0, 16);
        p.settle();
        p.expect_lock(unit, 1, accepted);
        p.write(unit, &channel.status(), 0);
        p.expect_status(channel, &[IDLE, &[("Task_Queue_Overflow", 1)]].concat());
        p.set(unit, &channel.status(), &[("Task_Queue_Overflow", 1)]);
        p.expect_status(channel, &[("Task_Queue_Overflow", 0)]);
    }
}

fn status_tells_why_a_channel_waits(p: &mut Probe, unit: Unit) {
    for channel in each_channel(unit) {
        p.fresh_case(channel);
        let stream =
            if channel.mm2s { "Stalled_Stream_Backpressure" } else { "Stalled_Stream_Starvation" };
        let id = channel.descriptor() + 3;
        p.loop_back(unit, channel.index);
        p.load(unit, id, &transfer(channel, FLOOD).acquire(6, -1));
        p.enqueue(channel, id, &[]);
        p.settle();
        p.expect_status(
            channel,
            &[("Channel_Running", 1), ("Stalled_Lock_Acq", 1), ("Cur_BD", id)],
        );
        p.release(unit, 6, 1);
        p.settle();
        p.expect_status(channel, &[("Channel_Running", 1), ("Stalled_Lock_Acq", 0), (stream, 1)]);
        with_partner(p, channel, FLOOD);
        p.settle();
        p.expect_status(channel, &[IDLE, &[(stream, 0)]].concat());
    }
}

/// AM020, chapter 1: a token leaves by the control port, and is routed like any other stream.
fn a_token_marks_the_end_of_a_task_that_asks_for_one(p: &mut Probe, unit: Unit) {
    for channel in each_channel(unit) {
        p.fresh_case(channel);
        p.circuit(unit, "TileCtrl", &vec!["South"; unit.row.into()], 0, "South0");
        with_partner(p, channel, 16);
        let second = channel.descriptor() + 1;
        p.load(unit, second, &transfer(channel, 1).acquire(0, -1));
        p.start(channel, &transfer(channel, 1).then(second));
        p.enqueue(channel, channel.descriptor(), &[("Enable_Token_Issue", 1), ("Repeat_Count", 1)]);
        let Unit { column, row, .. } = unit;
        let token = Token { column, row, mm2s: channel.mm2s, channel: channel.index as u8 };
        // The task with no token ends, then the first pass of the other, then its second.
        for expected in [vec![], vec![], vec![token]] {
            p.release(unit, 0, 1);
            p.settle();
            let tokens = p.tokens();
            p.expect_eq("the list of tokens", tokens, expected);
        }
    }
}

fn reset_empties_a_channel(p: &mut Probe, unit: Unit) {
    for channel in each_channel(unit) {
        p.fresh_case(channel);
        p.start(channel, &transfer(channel, 4).acquire(0, -1).release(1, 1));
        p.enqueue(channel, channel.descriptor(), &[]);
        p.settle();
        p.configure(channel, &[("Reset", 1)]);
        p.configure(channel, &[]);
        p.expect_status(channel, IDLE);
        p.release(unit, 0, 2);

        // Reset is also the way out of an error.
        p.enqueue(channel, channel.descriptor() + 1, &[]);
        p.settle();
        p.configure(channel, &[("Reset", 1)]);
        p.configure(channel, &[]);
        p.expect_status(channel, &[IDLE, &[("Error_BD_Invalid", 0)]].concat());
        p.expect_lock(unit, 0, 2);

        with_partner(p, channel, 16);
        p.enqueue(channel, channel.descriptor(), &[]);
        p.settle();
        p.expect_lock(unit, 1, 1);
    }
}

fn a_paused_channel_loses_nothing(p: &mut Probe, unit: Unit) {
    for channel in each_channel(unit) {
        for pause in ["Pause_Stream", "Pause_Mem"] {
            p.fresh_case(format_args!("{pause} on {channel}"));
            let (from, to) = p.loop_back(unit, channel.index);
            p.configure(channel, &[(pause, 1)]);
            p.receive(to, 64);
            p.send(from, &pattern(1, 64));
            p.expect_received(unit, &[]);
            p.configure(channel, &[]);
            p.expect_received(unit, &pattern(1, 64));
        }
    }
}

fn channels_raise_events(p: &mut Probe, unit: Unit) {
    for channel in each_channel(unit).filter(|channel| channel.index < 2) {
        p.fresh_case(channel);
        if unit == MEMORY_TILE {
            let second = [("S2MM_Sel1_Channel", 1), ("MM2S_Sel1_Channel", 1)];
            p.set(unit, "DMA_Event_Channel_Selection", &second);
        }
        let expect = |p: &mut Probe, events: &[(&str, bool)]| {
            p.settle();
            for &(event, raised) in events {
                p.expect_event(unit, &channel.event(event), raised);
                let other = Channel { index: 1 - channel.index, ..channel };
                p.expect_event(unit, &other.event(event), false);
            }
        };
        let second = channel.descriptor() + 1;
        p.loop_back(unit, channel.index);
        p.load(unit, second, &transfer(channel, 1).acquire(0, -1));
        p.start(channel, &transfer(channel, FLOOD).acquire(0, -1).then(second));
        expect(p, &[("START_TASK", true), ("STALLED_LOCK", true), ("FINISHED_BD", false)]);
        p.release(unit, 0, 1);
        expect(p, &[("FINISHED_BD", false)]);
        with_partner(p, channel, FLOOD + 1);
        expect(p, &[("FINISHED_BD", true), ("FINISHED_TASK", false)]);
        p.release(unit, 0, 1);
        expect(p, &[("FINISHED_TASK", true)]);
    }
}

fn any_channel_can_be_selected_for_events(p: &mut Probe, unit: Unit) {
    for channel in each_channel(unit) {
        for selector in 0..2 {
            p.fresh_case(format_args!("{channel} on selector {selector}"));
            let field = |selector| format!("{}_Sel{selector}_Channel", channel.direction());
            let other = (channel.index + 1) % unit.channels();
            let fields = [(&*field(selector), channel.index), (&*field(1 - selector), other)];
            p.set(unit, "DMA_Event_Channel_Selection", &fields);
            p.start(channel, &transfer(channel, 1));
            p.settle();
            for index in 0..2 {
                let event = Channel { index, ..channel }.event("START_TASK");
                p.expect_event(unit, &event, index == selector);
            }
        }
    }
}
