//! What descriptors and channels do to the words that they move.

use bennu_model::{Cause, Executor};
use bennu_regs::{
    Channel, ChannelControl, ChannelFlags, Descriptor, Dimension, DmaRegister, FinishOnTlast,
    FinishedTransfer, Iteration, LockRegister, Register, Task, TileCoord,
};

use crate::rig::*;

const SEND: Channel = Channel::mm2s(0);
const RECEIVE: Channel = Channel::s2mm(0);

#[test]
fn padding_surrounds_each_dimension_with_zeros() {
    let padded = on_both(|rig| {
        rig.join(MEMORY, SHIM, 0);
        rig.fill(MEMORY, 0, &counting(1..20));
        let mut descriptor = Descriptor::new(OWN_MEMORY, 24);
        descriptor.dimensions[0] =
            Dimension { zeros_before: 1, zeros_after: 1, ..Dimension::new(1, 2) };
        descriptor.dimensions[1] = Dimension { zeros_before: 1, ..Dimension::new(10, 2) };
        descriptor.dimensions[2] = Dimension { zeros_after: 1, ..Dimension::new(1, 1) };
        rig.start(MEMORY, SEND, descriptor);
        rig.start(SHIM, RECEIVE, Descriptor::new(0, 24));
        rig.run();
        rig.host_words(0, 24)
    });
    assert_eq!(padded[..12], [0, 0, 0, 0, 0, 1, 2, 0, 0, 11, 12, 0]);
    assert_eq!(padded[12..], [0; 12]);
}

/// On silicon the words 1024 to 4095 compress to 1920 (mlir-aie's `dma_compression` example).
#[test]
fn compression_gives_silicons_length_and_is_undone() {
    on_both(|rig| {
        let compressing = ChannelControl { compression: true, ..Default::default() };
        let compressed =
            |address| Descriptor { compression: true, ..Descriptor::new(address, 3072) };
        rig.fill(CORE, 0, &counting(1024..4096));
        rig.join(CORE, SHIM, 0);
        rig.join(CORE, MEMORY, 0);
        rig.control(CORE, SEND, compressing);
        rig.control(MEMORY, RECEIVE, compressing);
        rig.start(CORE, SEND, compressed(0));
        rig.start(MEMORY, RECEIVE, compressed(OWN_MEMORY));
        rig.start(SHIM, RECEIVE, Descriptor::new(0, 1920));
        rig.run();

        assert_eq!(rig.waits(), [""; 0]);
        assert_eq!(rig.host_words(0, 3), [0x3333_3332, 0x0204_0104, 0x0404_0304]);
        assert_eq!(rig.words(MEMORY, 0, 3072), counting(1024..4096));
    });
}

#[test]
fn tlast_ends_transfers_and_their_counts_can_be_read() {
    on_both(|rig| {
        rig.join(SHIM, CORE, 0);
        let finish_on_tlast = FinishOnTlast::CountsInRegister;
        rig.control(CORE, RECEIVE, ChannelControl { finish_on_tlast, ..Default::default() });
        let iteration = Iteration { step: 16, wrap: 3, current: 0 };
        rig.repeat(CORE, RECEIVE, Descriptor { iteration, ..Descriptor::new(0, 16) }, 2);
        rig.describe(SHIM, 0, Descriptor { suppress_tlast: true, ..Descriptor::new(4, 2) }.then(1));
        rig.describe(SHIM, 1, Descriptor::new(40, 3).then(2));
        rig.describe(SHIM, 2, Descriptor::new(80, 16).then(3));
        rig.describe(SHIM, 3, Descriptor::new(0, 17));
        rig.push(SHIM, SEND, Task::default());
        rig.run();

        assert_eq!(rig.words(CORE, 0, 6), [1, 2, 10, 11, 12, 0]);
        assert_eq!(rig.words(CORE, 64, 16), counting(20..36));
        let counts =
            [(); 3].map(|()| rig.read(CORE, Register::Dma(DmaRegister::FinishedTransfer(0))));
        let count =
            |words| FinishedTransfer { descriptor: 15, words, last_in_task: false }.encode();
        assert_eq!(counts, [count(5), count(16), 0]);
        assert!(rig.status(CORE, RECEIVE).flags.contains(ChannelFlags::LENGTH_EXCEEDED));
    });
}

#[test]
fn a_memory_tile_reaches_its_neighbours_unless_they_are_isolated() {
    let east = TileCoord::new(2, 1);
    let errors = |partition| {
        on_both(|rig| {
            rig.array.open_partition(partition..5);
            rig.join(SHIM, MEMORY, 0);
            rig.start(SHIM, SEND, Descriptor::new(0, 8));
            let straddling = Descriptor::new(2 * OWN_MEMORY - 16, 8).release(2 * OWN_LOCK + 5, 3);
            rig.start(MEMORY, RECEIVE, straddling);
            rig.run();
            (rig.words(east, 0, 4), rig.lock(east, 5), rig.status(MEMORY, RECEIVE).flags)
        })
    };
    assert_eq!(errors(1), (counting(4..8), 3, ChannelFlags::empty()));
    assert_eq!(
        errors(2),
        (vec![0; 4], 0, ChannelFlags::MEMORY_UNAVAILABLE | ChannelFlags::RUNNING)
    );
}

#[test]
fn the_west_window_of_a_partitions_first_column_gives_back_what_it_is_given() {
    on_both(|rig| {
        rig.array.open_partition(1..2);
        rig.join(SHIM, MEMORY, 0);
        rig.join(MEMORY, SHIM, 0);
        rig.start(SHIM, SEND, Descriptor::new(0, 64));
        rig.start(MEMORY, RECEIVE, Descriptor::new(0, 64).release(OWN_LOCK, 1));
        rig.start(MEMORY, SEND, Descriptor::new(0, 64).acquire(OWN_LOCK, -1));
        rig.start(SHIM, RECEIVE, Descriptor::new(0x1000, 64));
        rig.run();
        assert_eq!(rig.host_words(0x1000, 64), counting(0..64));
        assert_eq!(rig.words(TileCoord::new(0, 1), 0, 64), [0; 64]);
    });
}

#[test]
fn a_release_that_meets_a_frozen_lock_waits_while_the_channel_goes_on() {
    on_both(|rig| {
        rig.set_lock(CORE, 2, 63);
        rig.repeat(CORE, SEND, Descriptor::new(0, 0).release(2, 2), 2);
        rig.run();
        assert_eq!((rig.lock(CORE, 2), rig.status(CORE, SEND).flags), (1, ChannelFlags::empty()));

        rig.write(CORE, Register::Lock(LockRegister::Overflow(0)), 1 << 2);
        assert_eq!(rig.lock(CORE, 2), 5);
    });
}

#[test]
fn a_channel_holds_more_short_tasks_than_long_ones() {
    for (words, accepted) in [(4, 7), (1000, 5)] {
        on_both(|rig| {
            rig.describe(CORE, 0, Descriptor::new(0, words).acquire(0, -1));
            let overflowed = |_: &u32| {
                rig.push(CORE, RECEIVE, Task::default());
                rig.run();
                rig.status(CORE, RECEIVE).flags.contains(ChannelFlags::QUEUE_OVERFLOW)
            };
            assert_eq!((0..20).find(overflowed), Some(accepted));
        });
    }
}

#[test]
fn host_memory_faults_only_when_a_word_leaves_its_buffer() {
    for (words, stray) in [(4, None), (5, Some(1 << 16))] {
        let mut rig = Rig::new(Executor::Fast);
        rig.join(CORE, SHIM, 0);
        rig.fill(CORE, 0, &counting(1..6));
        rig.start(CORE, SEND, Descriptor::new(0, words));
        rig.start(SHIM, RECEIVE, Descriptor::new((1 << 16) - 16, u32::MAX));
        rig.run();

        assert_eq!(rig.host_words((1 << 16) - 16, 4), [1, 2, 3, 4]);
        let cause =
            stray.map(|address| Cause::HostAddress { channel: RECEIVE, descriptor: 15, address });
        assert_eq!(rig.array.take_fault().map(|fault| fault.cause), cause);
    }
}
