//! Circuit-switched streams: their timing, their depth, and changes while they carry words.

use bennu_model::{Pause, Progress, RUN_AHEAD};
use bennu_regs::{Channel, ChannelFlags, Descriptor, Port, Side, Task, TileCoord};

use crate::rig::*;

const SEND: Channel = Channel::mm2s(0);
const RECEIVE: Channel = Channel::s2mm(0);

fn own(tile: TileCoord, words: u32) -> Descriptor {
    Descriptor::new(kind(tile).own_memory_base().into(), words)
}

#[test]
fn a_stream_moves_a_word_a_cycle_and_takes_four_cycles_a_hop() {
    let cycles = |rows: u8, words| {
        on_both(|rig| {
            let to = TileCoord::new(1, CORE.row + rows);
            rig.join(CORE, to, 0);
            rig.start(CORE, SEND, Descriptor::new(0, words));
            rig.start(to, RECEIVE, Descriptor::new(0x4000, words));
            rig.run()
        })
    };
    // Start-up, the way through one switch, the words, and the gap after a descriptor.
    assert_eq!(cycles(0, 256), 8 + 3 + 256 + 1);
    assert_eq!(cycles(0, 1256) - cycles(0, 256), 1000);
    assert_eq!(cycles(3, 256) - cycles(0, 256), 3 * 4);
}

#[test]
fn a_token_follows_the_last_word_out_of_the_array() {
    on_both(|rig| {
        rig.join(SHIM, SHIM, 0);
        rig.start(SHIM, SEND, Descriptor::new(0, 1024));
        rig.describe(SHIM, 0, Descriptor::new(0x8000, 1024));
        rig.push(SHIM, RECEIVE, Task { descriptor: 0, repeats: 0, token: true });

        assert_eq!(rig.array.advance(1 << 20, &mut rig.host), Pause::Signal);
        assert_eq!(rig.array.now(), 747 + 4 + 1024 + 1 + RUN_AHEAD);
        assert_eq!(rig.array.take_token().map(|it| (it.tile, it.channel)), Some((SHIM, RECEIVE)));
        assert_eq!(rig.host_words(0x8000, 1024), counting(0..1024));
        assert_eq!(rig.array.can_advance(COLUMNS), Progress::Blocked);
    });
}

/// The figures are silicon's, from xdna-emu's "dma-stream-resources".
#[test]
fn a_sender_finishes_only_if_its_words_fit_in_the_route() {
    for (from, to, receiver_has_task, fits) in [
        (CORE, CORE, true, 48),
        (CORE, ABOVE, true, 56),
        (CORE, MEMORY, true, 56),
        (MEMORY, MEMORY, true, 52),
        (MEMORY, CORE, true, 60),
        (MEMORY, SHIM, false, 48),
        (CORE, SHIM, false, 52),
        (ABOVE, SHIM, false, 60),
    ] {
        let finishes = |words| {
            on_both(|rig| {
                rig.join(from, to, 0);
                if receiver_has_task {
                    rig.start(to, RECEIVE, own(to, 100).acquire(kind(to).own_lock_base() + 1, -1));
                }
                rig.start(from, SEND, own(from, words).release(kind(from).own_lock_base(), 1));
                rig.run();
                rig.lock(from, 0) == 1
            })
        };
        assert!(finishes(fits) && !finishes(fits + 4), "from {from} to {to}");
    }
}

#[test]
fn a_broadcast_stops_for_its_slowest_receiver_and_says_so() {
    on_both(|rig| {
        rig.join(SHIM, CORE, 0);
        rig.join(SHIM, ABOVE, 0);
        rig.start(SHIM, SEND, Descriptor::new(0, 2000));
        rig.start(CORE, RECEIVE, Descriptor::new(0, 2000));
        rig.start(ABOVE, RECEIVE, Descriptor::new(0, 2000).acquire(3, -2));
        rig.run();
        // Only the FIFOs after the fork fill: 4 and 4 on the way up, and 2 and 16 at the top.
        assert_eq!(
            rig.waits(),
            [
                "tile (1, 0): MM2S 0 (descriptor 13) waits to send 1124 more words, \
                 held up by S2MM 0 of tile (1, 3)",
                "tile (1, 2): S2MM 0 (descriptor 15) waits for 1974 more words \
                 from MM2S 0 of tile (1, 0)",
                "tile (1, 3): S2MM 0 (descriptor 15) waits for lock 3 of tile (1, 3) to reach 2; \
                 it holds 0",
            ]
        );
        assert!(rig.status(SHIM, SEND).flags.contains(ChannelFlags::STALLED_STREAM));

        rig.set_lock(ABOVE, 3, 2);
        rig.run();
        assert_eq!(rig.words(CORE, 0, 2000), counting(0..2000));
        assert_eq!(rig.words(ABOVE, 0, 2000), counting(0..2000));
    });
}

#[test]
fn words_wait_in_an_unfinished_route_until_it_is_finished() {
    on_both(|rig| {
        rig.fill(CORE, 0, &counting(0..200));
        rig.start(CORE, SEND, Descriptor::new(0, 200));
        rig.start(ABOVE, RECEIVE, Descriptor::new(0, 200));
        rig.run();
        rig.connect(CORE, Port::Dma(0), Port::Side(Side::North, 0));
        rig.run();
        rig.connect(ABOVE, Port::Side(Side::South, 0), Port::Fifo);
        rig.pass(9);
        rig.connect(ABOVE, Port::Fifo, Port::Dma(0));
        rig.pass(50);
        rig.join(MEMORY, SHIM, 1);
        rig.run();
        assert_eq!(rig.words(ABOVE, 0, 200), counting(0..200));
    });
}

#[test]
fn a_register_read_sees_a_transfer_as_far_as_it_has_come() {
    on_both(|rig| {
        rig.join(CORE, CORE, 0);
        rig.fill(CORE, 0, &counting(1..101));
        rig.start(CORE, SEND, Descriptor::new(0, 100));
        rig.start(CORE, RECEIVE, Descriptor::new(0x1000, 100));
        rig.pass(8 + 3 + 40);
        assert_eq!(rig.words(CORE, 0x1000 + 4 * 39, 2), [40, 0]);

        rig.fill(CORE, 4 * 42, &[777, 888]);
        rig.run();
        assert_eq!(rig.words(CORE, 0x1000 + 4 * 42, 2), [43, 888]);
    });
}

#[test]
fn channels_that_share_memory_without_a_lock_meet_in_time_order() {
    let copied = on_both(|rig| {
        rig.join(CORE, MEMORY, 0);
        rig.join(MEMORY, ABOVE, 1);
        rig.fill(CORE, 0, &counting(1..301));
        rig.start(CORE, SEND, Descriptor::new(0, 300));
        rig.start(MEMORY, RECEIVE, own(MEMORY, 300));
        rig.start(ABOVE, Channel::s2mm(1), Descriptor::new(0, 100));
        rig.pass(107);
        // The reader starts 100 words behind the writer, and goes three times as fast.
        let mut every_third = own(MEMORY, 100);
        every_third.dimensions[0].step = 3;
        rig.start(MEMORY, Channel::mm2s(1), every_third);
        rig.run();
        rig.words(ABOVE, 0, 100)
    });
    assert_eq!(copied[..50], (1..151).step_by(3).collect::<Vec<_>>());
    assert_eq!(copied[51..], [0; 49]);
}
