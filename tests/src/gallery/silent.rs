//! Applications whose mistakes only checking shows.

use bennu::diagnosis::FindingKind::{self, *};
use bennu::diagnosis::Severity::{self, Error, Warning};
use bennu_regs::Descriptor;

use super::hangs::dropped_task;
use super::pipeline::*;
use crate::fixtures::{Fixture, HOST};

type Row = (&'static str, FindingKind, Severity, fn() -> Fixture);

pub(super) const CASES: &[Row] = &[
    ("large-frame", StackCollision, Error, large_frame),
    ("reused-descriptor", DescriptorRewritten, Error, reused_descriptor),
    ("full-queue", QueueOverflow, Error, dropped_task),
    ("large-release", LockOverflow, Error, large_release),
    ("odd-pointer", MisalignedAccess, Error, odd_pointer),
    ("short-fill", UninitialisedRead, Warning, short_fill),
    ("early-release", DataRace, Warning, early_release),
    ("short-output", UnwrittenOutput, Warning, short_output),
    ("extra-release", LeftoverLock, Warning, extra_release),
    ("spare-task", LeftoverTask, Warning, spare_task),
    ("spare-token", LeftoverToken, Warning, spare_token),
];

fn large_frame() -> Fixture {
    Pipeline::default().edit("padda [sp], #32", "padda [sp], #1056").build()
}

/// The control code sends the input in halves, with one descriptor and no wait.
fn reused_descriptor() -> Fixture {
    let pipeline = Pipeline { words_in: WORDS / 2, ..Pipeline::default() };
    pipeline.run_by(|script| {
        pipeline.send(script, 0);
        pipeline.send(script, BYTES as u64 / 2);
        pipeline.receive(script);
        script.wait(HOST, RECEIVE).unwrap();
    })
}

/// The core releases by the wrong register, which holds a count of bytes.
fn large_release() -> Fixture {
    let pipeline = Pipeline::default().edit("movx r1, #1", "movx r1, #1\nmovx r3, #32");
    pipeline.edit("rel #INPUT_FREE, r1", "rel #INPUT_FREE, r3").build()
}

fn odd_pointer() -> Fixture {
    Pipeline::default().edit("p0, #INPUT", "p0, #INPUT + 4").build()
}

/// The channel fills half of the buffer that the core copies.
fn short_fill() -> Fixture {
    let mut pipeline = Pipeline { words_in: WORDS / 2, ..Pipeline::default() };
    pipeline.fill.length /= 2;
    pipeline.build()
}

/// The core gives the input buffer back before it reads it.
fn early_release() -> Fixture {
    let pipeline = Pipeline::default().edit("rel #INPUT_FREE, r1", "nop");
    pipeline.edit("st r4, [sp, #-4]", "st r4, [sp, #-4]\nnop\nrel #INPUT_FREE, r1").build()
}

fn short_output() -> Fixture {
    let words = WORDS - BLOCK_WORDS;
    Pipeline { words_in: words, words_out: words, ..Pipeline::default() }.build()
}

/// The core tells a lock of each block, and nobody listens.
fn extra_release() -> Fixture {
    Pipeline::default().edit("jnz r4, #block", "nop\nnop\nnop\nrel #52, r1\njnz r4, #block").build()
}

fn spare_task() -> Fixture {
    let pipeline = Pipeline::default();
    pipeline.run_by(|script| {
        pipeline.send(script, 0);
        pipeline.receive(script);
        script.transfer(0, RECEIVE, 2, 1, &Descriptor::new(0, WORDS)).unwrap();
        script.wait(HOST, RECEIVE).unwrap();
    })
}

fn spare_token() -> Fixture {
    let pipeline = Pipeline::default();
    pipeline.run_by(|script| {
        script.host_descriptor(0, 0, 0, &Descriptor::new(0, WORDS)).unwrap();
        script.start(HOST, SEND, task(0, true)).unwrap();
        pipeline.receive(script);
        script.wait(HOST, RECEIVE).unwrap();
    })
}
