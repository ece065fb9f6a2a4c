//! Exact timing against the figures published for silicon, and jitter.

use std::collections::BTreeSet;

use bennu_model::{Options, Time};
use bennu_regs::events::{DmaEvent, core, memory};
use bennu_regs::fields::core::edge_detection_event_control::EDGE_DETECTION_0_TRIGGER_FALLING;
use bennu_regs::{
    Channel, Descriptor, Dimension, EventRegister, FileRegister, Module, Register, TileCoord,
};

use crate::rig::*;

const SEND: Channel = Channel::mm2s(0);
const RECEIVE: Channel = Channel::s2mm(0);

#[track_caller]
fn assert_within(percent: u64, silicon: Time, model: impl Into<Time>) {
    let model = model.into();
    println!("silicon {silicon}, model {model}");
    assert!(model.abs_diff(silicon) * 100 <= percent * silicon, "{model} is not near {silicon}");
}

/// Has a module's first counter run from one event to another, or count the cycles of one.
fn count(rig: &mut Rig, tile: TileCoord, module: Module, [start, stop]: [u8; 2]) {
    let register = Register::Events(module, EventRegister::CounterStartStop(0));
    rig.write(tile, register, u32::from_le_bytes([start, stop, 0, 0]));
}

fn counted(rig: &mut Rig, tile: TileCoord, module: Module) -> u32 {
    rig.read(tile, Register::Events(module, EventRegister::Counter(0)))
}

/// As xdna-emu measured it: from the end of the wait for the lock to the end of the descriptor.
fn span_of_send(tile: TileCoord, descriptor: Descriptor) -> u32 {
    exactly(|rig| {
        let (kind, module) = (kind(tile), kind(tile).dma_module());
        let event = |event| kind.dma_event(event, SEND.direction, 0);
        let edge =
            u32::from(event(DmaEvent::StalledLock)) | EDGE_DETECTION_0_TRIGGER_FALLING.mask();
        rig.write(tile, Register::Events(module, EventRegister::EdgeControl), edge);
        count(rig, tile, module, [module.edge_event(0), event(DmaEvent::FinishedDescriptor)]);
        rig.join(tile, SHIM, 0);
        rig.start(SHIM, RECEIVE, Descriptor::new(0, 256));
        rig.start(tile, SEND, descriptor.acquire(kind.own_lock_base(), -1));
        rig.pass(1000);
        rig.set_lock(tile, 0, 1);
        rig.run();
        counted(rig, tile, module)
    })
}

#[test]
fn tile_channels_take_as_long_as_on_silicon() {
    let mut strided = Descriptor::new(OWN_MEMORY, 256);
    strided.dimensions[0] = Dimension::new(16, 0);
    assert_within(1, 244, span_of_send(CORE, Descriptor::new(0, 256)));
    assert_within(1, 251, span_of_send(MEMORY, Descriptor::new(OWN_MEMORY, 256)));
    assert_within(1, 258, span_of_send(MEMORY, strided));
}

#[test]
fn interface_channels_take_as_long_as_on_silicon() {
    let span = |channel: Channel, words| {
        exactly(|rig| {
            let event = |event| kind(SHIM).dma_event(event, channel.direction, 0);
            count(
                rig,
                SHIM,
                Module::Shim,
                [DmaEvent::StartTask, DmaEvent::FinishedTask].map(event),
            );
            let (from, to, other) =
                if channel == SEND { (SHIM, MEMORY, RECEIVE) } else { (MEMORY, SHIM, SEND) };
            rig.join(from, to, 0);
            rig.start(MEMORY, other, Descriptor::new(OWN_MEMORY, words));
            rig.start(SHIM, channel, Descriptor::new(0, words));
            rig.run();
            counted(rig, SHIM, Module::Shim)
        })
    };
    for words in [1024, 4096, 16384] {
        assert_within(1, 747 + Time::from(words) * 105 / 100, span(SEND, words));
        assert_within(1, 171 + Time::from(words), span(RECEIVE, words));
    }
}

#[test]
fn eight_channels_share_the_bandwidth_of_host_memory() {
    const WORDS: u32 = 16384;
    const PASSES: u8 = 8;
    for channel in [Channel::mm2s, Channel::s2mm] {
        let rig = &mut Rig::with(Options { exact: true, ..Options::default() });
        for (column, index) in (1..5).flat_map(|column| [(column, 0), (column, 1)]) {
            let [shim, memory] = [0, 1].map(|row| TileCoord::new(column, row));
            let (from, to, other) = match channel(0) {
                SEND => (shim, memory, Channel::s2mm(index)),
                _ => (memory, shim, Channel::mm2s(index)),
            };
            rig.join(from, to, index);
            let own = OWN_MEMORY + u64::from(index) * u64::from(4 * WORDS);
            rig.repeat(memory, other, Descriptor::new(own, WORDS), PASSES - 1);
            rig.repeat(shim, channel(index), Descriptor::new(0, WORDS), PASSES - 1);
        }
        let bytes = 8 * 4 * Time::from(WORDS) * Time::from(PASSES);
        assert_within(2, 27_000, 1000 * bytes / rig.run());
    }
}

/// A program that issues `body` `passes` times in a hardware loop, between two reads of the timer.
fn timed_loop(before: &str, passes: u32, body: &[&str]) -> String {
    let pad = "nopb; nopa; nops; nopxm; nopv\n".repeat(7);
    let (last, rest) = body.split_last().unwrap();
    format!(
        "{before}\nmovxm ls, #first\nmovxm le, #last\nmovxm lc, #{passes}\n{pad}\
         mov r17:r16, cntr\n.align 16\nfirst:\n{}\n.align 16\nlast:\n{last}\n.align 16\n\
         mov r19:r18, cntr\n{pad}done",
        rest.join("\n")
    )
}

fn elapsed(rig: &mut Rig, tile: TileCoord) -> u32 {
    let [before, after] = [16, 18].map(|it| rig.read(tile, Register::File(FileRegister::R(it))));
    after - before
}

#[test]
fn the_timer_counts_the_bundles_of_a_loop() {
    let cycles = exactly(|rig| {
        rig.launch(CORE, &timed_loop("", 1000, &["nop"; 9]));
        rig.run();
        elapsed(rig, CORE)
    });
    // Silicon's 9,024 include the 24 bundles of a call.
    assert_eq!(cycles, 9001);
}

#[test]
fn two_loads_from_one_bank_cost_a_cycle() {
    let run = |second: u32| {
        exactly(|rig| {
            count(rig, CORE, Module::Core, [core::MEMORY_STALL; 2]);
            count(rig, CORE, Module::Memory, [memory::CONFLICT_DM_BANK_1; 2]);
            let before = format!("movxm p0, #0x70000\nmovxm p1, #{second}");
            let body = ["vlda wl0, [p0, #0]; vldb wl1, [p1, #0]", "nop"];
            rig.launch(CORE, &timed_loop(&before, 100, &body));
            let cycles = rig.run() - rig.array.bundles(COLUMNS);
            (cycles, [Module::Core, Module::Memory].map(|module| counted(rig, CORE, module)))
        })
    };
    let (apart, events) = run(0x74000);
    assert_eq!(events, [0, 0]);
    assert_eq!(run(0x73FE0), (apart + 100, [100, 100]));
}

#[test]
fn neighbours_share_a_bank_fairly() {
    let cycles = exactly(|rig| {
        for (tile, window) in [(CORE, 0x70000), (ABOVE, 0x40000)] {
            let before = format!("movxm p0, #{window}");
            rig.launch(tile, &timed_loop(&before, 500, &["vlda wl0, [p0, #0]"; 2]));
        }
        rig.run();
        [CORE, ABOVE].map(|tile| elapsed(rig, tile))
    });
    cycles.into_iter().for_each(|cycles| assert_within(1, 2000, cycles));
}

#[test]
fn a_channel_takes_its_bank_from_a_core_only_when_it_has_no_slack() {
    let stalls = |body: &'static [&str]| {
        exactly(|rig| {
            count(rig, CORE, Module::Core, [core::MEMORY_STALL; 2]);
            rig.join(CORE, MEMORY, 0);
            rig.launch(CORE, &timed_loop("movxm p0, #0x70000", 3000, body));
            rig.start(CORE, SEND, Descriptor::new(0x2000, 2000));
            rig.start(MEMORY, RECEIVE, Descriptor::new(OWN_MEMORY, 2000));
            rig.run();
            counted(rig, CORE, Module::Core)
        })
    };
    assert_eq!(stalls(&["vst wl0, [p0, #0]", "nop"]), 0);
    assert_within(3, 2000 / 4, stalls(&["vst wl0, [p0, #0]"; 2]));
}

#[test]
fn jitter_repeats_and_shows_a_race() {
    let run = |jitter| {
        on_both_with(Options { jitter, ..Options::default() }, |rig| {
            rig.join(MEMORY, CORE, 0);
            rig.fill(MEMORY, 0, &[7; 64]);
            rig.start(MEMORY, SEND, Descriptor::new(OWN_MEMORY, 64));
            rig.start(CORE, RECEIVE, Descriptor::new(0, 64));
            // Where it should take a lock, the core waits for as long as the words usually take.
            let wait = "nop\n".repeat(100);
            rig.launch(CORE, &format!("movxm p0, #0x700FC\n{wait}lda r0, [p0, #0]\n{wait}done"));
            let cycles = rig.run();
            assert_eq!(rig.words(CORE, 0, 64), [7; 64]);
            (rig.read(CORE, Register::File(FileRegister::R(0))), cycles)
        })
    };
    assert_eq!(run(None).0, 7);
    let seen = BTreeSet::from_iter((0..12).map(|seed| run(Some(seed)).0));
    assert_eq!(seen, BTreeSet::from([0, 7]));
}
