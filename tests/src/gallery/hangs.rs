//! Applications that never end.

use bennu::diagnosis::RootCause::{self, *};
use bennu_regs::{
    CoreRegister, Descriptor, MasterConfig, Port, Register, SwitchRegister, TileCoord, TileKind,
};
use bennu_toolchain::Endpoint;

use super::pipeline::*;
use crate::fixtures::{Fixture, HOST};

type Row = (&'static str, RootCause, fn() -> Fixture);

pub(super) const CASES: &[Row] = &[
    ("missing-release", LockNeverReleased, missing_release),
    ("no-free-buffer", CircularWait, no_free_buffer),
    ("consumer-finished", ConsumerFinished, consumer_finished),
    ("short-input", ShortTransfer, short_input),
    ("idle-receiver", BroadcastHeldUp, idle_receiver),
    ("no-token", TokenNeverIssued, no_token),
    ("dropped-task", TaskDropped, dropped_task),
    ("early-wait", WaitTooEarly, early_wait),
    ("broken-route", BrokenRoute, broken_route),
    ("invalid-descriptor", Stopped, invalid_descriptor),
    ("core-in-reset", NeverStarted, core_in_reset),
    ("endless-poll", EndlessLoop, endless_poll),
];

fn missing_release() -> Fixture {
    Pipeline::default().edit("rel #OUTPUT_FULL, r1", "nop").build()
}

fn no_free_buffer() -> Fixture {
    Pipeline { locks: [0, 0, 1, 0], ..Pipeline::default() }.build()
}

fn consumer_finished() -> Fixture {
    Pipeline::default().edit("#1000000", "#2").build()
}

fn short_input() -> Fixture {
    Pipeline { words_in: WORDS - BLOCK_WORDS, ..Pipeline::default() }.build()
}

/// The input also goes to a second tile, which nobody has told to take it.
fn idle_receiver() -> Fixture {
    let pipeline = Pipeline::default();
    let sinks = [CORE, TileCoord::new(0, 3)].map(|tile| Endpoint::dma(tile, 0));
    Fixture { script: pipeline.build().script, ..pipeline.build_with(&sinks, |_| {}) }
}

fn no_token() -> Fixture {
    let mut fixture = Pipeline::default().build();
    fixture.script.wait(HOST, SEND).unwrap();
    fixture
}

/// The overlay pushes one task for each of eight half blocks.
pub(super) fn dropped_task() -> Fixture {
    let mut pipeline = Pipeline::default().edit("movx r2, #8", "movx r2, #4");
    pipeline.fill.length /= 2;
    pipeline.drain = Descriptor { length: BLOCK_WORDS / 2, next: None, ..pipeline.drain };
    let mut fixture = pipeline.build();
    (1..8).for_each(|_| fixture.overlay.script().start(CORE, SEND, task(1, false)).unwrap());
    fixture
}

fn early_wait() -> Fixture {
    let pipeline = Pipeline::default();
    pipeline.run_by(|script| {
        pipeline.receive(script);
        script.wait(HOST, RECEIVE).unwrap();
        pipeline.send(script, 0);
    })
}

fn broken_route() -> Fixture {
    let mut fixture = Pipeline::default().build();
    let master = Port::Dma(0).master_index(TileKind::Compute).unwrap();
    let register = Register::Switch(SwitchRegister::Master(master));
    fixture.overlay.script().write(CORE, register, MasterConfig::Disabled.encode()).unwrap();
    fixture
}

fn invalid_descriptor() -> Fixture {
    let pipeline = Pipeline::default();
    Pipeline { drain: pipeline.drain.then(2), ..pipeline }.build()
}

fn core_in_reset() -> Fixture {
    let pipeline = Pipeline::default();
    let reset = bennu_regs::fields::core::core_control::RESET.mask();
    pipeline.run_by(|script| {
        script.write(CORE, Register::Core(CoreRegister::Control), reset).unwrap();
        pipeline.send(script, 0);
        pipeline.receive(script);
        script.wait(HOST, RECEIVE).unwrap();
    })
}

/// The core waits for a parameter that the control code does not write.
fn endless_poll() -> Fixture {
    let poll = format!(
        "movxm p2, #0x71000\n.align 16\npoll: lda r5, [p2, #0]\n{}jz r5, #poll\n{}movx r0, #-1",
        "nop\n".repeat(7),
        "nop\n".repeat(5)
    );
    Pipeline::default().edit("movx r0, #-1", &poll).build()
}
