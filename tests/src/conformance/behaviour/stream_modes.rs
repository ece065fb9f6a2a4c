//! What a channel does with its stream: finishing on TLAST, out-of-order packets, compression.

use crate::conformance::probe::Probe;
use crate::conformance::transfer::{Descriptor, SOURCE, TARGET, pattern, then_nothing};
use crate::conformance::unit::{EACH_DMA, EACH_MEMORY, Unit};

checks! {
    tlast_ends_a_transfer_only_when_asked_to: EACH_DMA,
    a_suppressed_tlast_joins_two_transfers: EACH_DMA,
    counts_of_finished_transfers_queue_up: EACH_DMA,
    a_transfer_longer_than_its_buffer_is_an_error: EACH_DMA,
    headers_choose_descriptors_out_of_order: EACH_DMA,
    a_header_that_names_no_descriptor_is_an_error: EACH_DMA,
    compression_drops_zero_bytes: EACH_MEMORY,
    decompression_restores_them: EACH_MEMORY,
}

const NO_COUNTS: u32 = 1;
const COUNTS_IN_REGISTER: u32 = 3;

fn tlast_ends_a_transfer_only_when_asked_to(p: &mut Probe, unit: Unit) {
    for index in 0..unit.channels() {
        for mode in 0..4 {
            p.fresh_case(format_args!("channel {index} in mode {mode}"));
            let (from, to) = p.loop_back(unit, index);
            p.configure(to, &[("FoT_Mode", mode)]);
            p.start(to, &Descriptor::new(TARGET, 16).release(0, 1));
            p.send(from, &pattern(1, 5));
            p.expect_received(unit, &pattern(1, 5));
            p.expect_lock(unit, 0, u32::from(mode != 0));
            if mode == 0 {
                p.expect(unit, &format!("DMA_S2MM_Current_Write_Count_{index}"), 5);
            }
            let counts = format!("DMA_S2MM_FoT_Count_FIFO_Pop_{index}");
            p.expect_fields(unit, &counts, &[("Valid", u32::from(mode == COUNTS_IN_REGISTER))]);
        }
    }
}

fn a_suppressed_tlast_joins_two_transfers(p: &mut Probe, unit: Unit) {
    let (from, to) = p.loop_back(unit, 0);
    let words = pattern(1, 7);
    p.fill(unit, SOURCE, &words);
    p.configure(to, &[("FoT_Mode", NO_COUNTS)]);
    p.start(to, &Descriptor::new(TARGET, 16).release(0, 1));
    p.start(from, &Descriptor::new(SOURCE, 3).with("TLAST_Suppress", 1));
    p.settle();
    p.expect_lock(unit, 0, 0);
    p.start(from, &Descriptor::new(SOURCE + 3, 4));
    p.expect_received(unit, &words);
    p.expect_lock(unit, 0, 1);
}

fn counts_of_finished_transfers_queue_up(p: &mut Probe, unit: Unit) {
    for index in 0..unit.channels() {
        p.fresh_case(format_args!("channel {index}"));
        let (from, to) = p.loop_back(unit, index);
        let first = to.descriptor();
        p.configure(to, &[("FoT_Mode", COUNTS_IN_REGISTER)]);
        p.load(unit, first + 1, &Descriptor::new(TARGET + 16, 16));
        p.start(to, &Descriptor::new(TARGET, 16).then(first + 1));
        // A packet that fills its buffer exactly is no error.
        for length in [3, 16] {
            p.send(from, &pattern(length, length));
            p.settle();
        }
        p.expect_memory(unit, TARGET, &then_nothing(&pattern(3, 3)));
        p.expect_memory(unit, TARGET + 16, &pattern(16, 16));
        p.expect_status(to, &[("Error_FoT_Length_Exceeded", 0), ("Channel_Running", 0)]);
        let counts = unit.register(&format!("DMA_S2MM_FoT_Count_FIFO_Pop_{index}"));
        for (id, length, last) in [(first, 3, 0), (first + 1, 16, 1)] {
            let fields =
                [("Valid", 1), ("BD_ID", id), ("Write_Count", length), ("Last_in_Task", last)];
            let word = fields.map(|(name, value)| value << counts.field(name).lowest);
            p.expect(unit, counts.name, word.iter().sum());
        }
        p.expect_fields(unit, counts.name, &[("Valid", 0)]);
    }
}

fn a_transfer_longer_than_its_buffer_is_an_error(p: &mut Probe, unit: Unit) {
    let (from, to) = p.loop_back(unit, 0);
    p.configure(to, &[("FoT_Mode", NO_COUNTS)]);
    p.receive(to, 4);
    p.send(from, &pattern(1, 5));
    p.expect_received(unit, &pattern(1, 4));
    p.expect_status(to, &[("Error_FoT_Length_Exceeded", 1)]);
    p.expect_event(unit, &to.event("ERROR"), true);
}

/// A packet that asks an out-of-order receiver for the descriptor `id`.
fn packet_for(id: u32, first_word: u32) -> Descriptor {
    Descriptor::new(first_word, 4).packet(1).with("Out_Of_Order_BD_ID", id)
}

/// A task then counts packets: its repeat count says how many, and its first descriptor is unused.
fn headers_choose_descriptors_out_of_order(p: &mut Probe, unit: Unit) {
    for index in 0..unit.channels() {
        p.fresh_case(format_args!("channel {index}"));
        let (from, to) = p.loop_back(unit, index);
        let words = pattern(1, 12);
        p.fill(unit, SOURCE, &words);
        for slot in 0..3 {
            let descriptor = Descriptor::new(TARGET + 4 * slot, 4).release(slot, 1);
            p.load(unit, to.descriptor() + slot, &descriptor);
        }
        p.configure(to, &[("Enable_Out_of_Order", 1)]);
        p.enqueue(to, to.descriptor(), &[("Repeat_Count", 2)]);
        for slot in [2, 0, 1] {
            p.expect_status(to, &[("Channel_Running", 1)]);
            p.start(from, &packet_for(to.descriptor() + slot, SOURCE + 4 * slot));
            p.settle();
            p.expect_lock(unit, slot, 1);
        }
        p.expect_received(unit, &words);
        p.expect_status(to, &[("Channel_Running", 0)]);
    }
}

fn a_header_that_names_no_descriptor_is_an_error(p: &mut Probe, unit: Unit) {
    let (from, to) = p.loop_back(unit, 0);
    p.configure(to, &[("Enable_Out_of_Order", 1)]);
    p.receive(to, 4);
    p.start(from, &packet_for(unit.descriptors(), SOURCE));
    p.settle();
    p.expect_status(to, &[("Error_BD_Unavailable", 1)]);
}

/// Three blocks of 256 bits, and the same compressed (AM020, chapter 1): for each a mask of its
/// bytes that are not zero, then those bytes, filled up to a whole word.
fn sparse_and_compressed() -> (Vec<u32>, Vec<u32>) {
    let few = [0x0300_0005, 0, 0x0000_0007, 0, 0, 0x0009_0800, 0, 0xFF00_0000];
    let full = [0x0102_0304; 8];
    let masks_and_bytes = [0x8060_0109, 0x0807_0305, 0x0000_FF09, 0, u32::MAX];
    ([few, [0; 8], full].concat(), [&masks_and_bytes[..], &full].concat())
}

fn compression_drops_zero_bytes(p: &mut Probe, unit: Unit) {
    let (sparse, compressed) = sparse_and_compressed();
    for index in 0..unit.channels() {
        for (in_channel, in_descriptor) in [(1, 1), (1, 0), (0, 1)] {
            p.fresh_case(format_args!("channel {index}, enables {in_channel} and {in_descriptor}"));
            let (from, to) = p.loop_back(unit, index);
            p.fill(unit, SOURCE, &sparse);
            p.configure(from, &[("Compression_Enable", in_channel)]);
            p.receive(to, 64);
            p.start(from, &Descriptor::new(SOURCE, 24).with("Enable_Compression", in_descriptor));
            let both = in_channel & in_descriptor == 1;
            p.expect_received(unit, if both { &compressed } else { &sparse });
        }
    }
}

fn decompression_restores_them(p: &mut Probe, unit: Unit) {
    let (sparse, compressed) = sparse_and_compressed();
    for (in_channel, in_descriptor) in [(1, 1), (1, 0), (0, 1)] {
        p.fresh_case(format_args!("enables {in_channel} and {in_descriptor}"));
        let (from, to) = p.loop_back(unit, 0);
        let expected = if in_channel & in_descriptor == 1 { &sparse } else { &compressed };
        p.fill(unit, TARGET, &vec![u32::MAX; expected.len()]);
        p.configure(to, &[("Decompression_Enable", in_channel)]);
        p.start(to, &Descriptor::new(TARGET, 24).with("Enable_Compression", in_descriptor));
        p.send(from, &compressed);
        p.expect_received(unit, expected);
    }
}
