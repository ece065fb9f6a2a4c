//! Rings, against a plain queue and against the bytes that Linux's driver expects.

use std::collections::{HashMap, VecDeque};

use bennu_abi::mailbox::{Channel, Ring, RingError, RingMemory, TOMBSTONE};
use bennu_abi::message::Opcode;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const RING: Ring = Ring { tail: 0x1000, head: 0x1004, buffer: 0, bytes: 128 };

#[derive(Default)]
struct Memory(HashMap<u32, u32>);

impl RingMemory for Memory {
    fn load(&mut self, address: u32) -> u32 {
        self.0.get(&address).copied().unwrap_or(0)
    }

    fn store(&mut self, address: u32, value: u32) {
        assert!(address < RING.bytes || [RING.head, RING.tail].contains(&address));
        self.0.insert(address, value);
    }
}

fn pointing(head: u32, tail: u32) -> Memory {
    Memory([(RING.head, head), (RING.tail, tail)].into())
}

#[test]
fn the_management_channel_is_where_amds_firmware_has_it() {
    let channel = Channel::numbered(14);
    let ring = |tail, buffer| Ring { tail, head: tail + 4, buffer, bytes: 0x1000 };
    assert_eq!(channel.requests, ring(0x30E_C000, 0x30B_C000));
    assert_eq!(channel.responses, ring(0x30E_D000, 0x30B_D000));
    assert_eq!(channel.interrupt_flag(), 0x30E_D008);
}

#[test]
fn a_message_that_would_take_the_last_word_wraps_behind_a_tombstone() {
    let mut memory = pointing(108, 108);
    RING.send(&mut memory, 0x1D00_0007, Opcode::SUSPEND, &[9, 0, 0, 0]).unwrap();
    let words = [108, 0, 4, 8, 12, 16, RING.tail].map(|address| memory.load(address));
    assert_eq!(words, [TOMBSTONE, 4, 0x1_0004, 0x1D00_0007, 0x101, 9, 20]);
}

#[test]
fn corrupt_rings_are_named() {
    let receive = |mut memory: Memory, size| {
        memory.store(0, size);
        RING.receive(&mut memory, &mut [0; 4])
    };
    assert_eq!(receive(pointing(0, 132), 4), Err(RingError::BadPointer { head: 0, tail: 132 }));
    assert_eq!(receive(pointing(2, 20), 4), Err(RingError::BadPointer { head: 2, tail: 20 }));
    for bytes in [3, 8, u32::MAX, TOMBSTONE] {
        assert_eq!(receive(pointing(0, 20), bytes), Err(RingError::BadSize { offset: 0, bytes }));
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(2),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    /// Each action sends a body of so many words, or receives.
    #[test]
    fn a_ring_is_a_queue(actions in prop::collection::vec(prop::option::of(1..8_usize), 0..200)) {
        let (mut memory, mut queue) = (Memory::default(), VecDeque::new());
        for (id, action) in (0_u32..).zip(actions) {
            if let Some(words) = action {
                match RING.send(&mut memory, id, Opcode::RESUME, &id.to_le_bytes().repeat(words)) {
                    Ok(()) => queue.push_back((id, vec![id; words])),
                    Err(error) => prop_assert!(error == RingError::Full && !queue.is_empty()),
                }
            } else {
                let mut body = [0; 8];
                let header = RING.receive(&mut memory, &mut body).unwrap();
                let message = header.map(|it| (it.id, body[..it.bytes as usize / 4].to_vec()));
                prop_assert_eq!(message, queue.pop_front());
            }
        }
    }
}
