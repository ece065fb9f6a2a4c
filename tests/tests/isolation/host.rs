//! Host memory, by way of descriptors and of the operations that the firmware does for a context.

use bennu::{Buffer, Device, Error};
use bennu_abi::code::Operation;
use bennu_abi::mailbox;
use bennu_abi::pci::{DMA_HOST_OFFSET, HEAP_ADDRESS};
use bennu_regs::{Channel, Descriptor, Dimension, TileCoord, TileKind};
use bennu_tests::fixtures::{BYTES, pattern};
use bennu_toolchain::{Endpoint, Overlay};

use crate::{HOST, MEMORY, Tenant};

/// The size of the blocks that a heap is handed out in.
const HEAP_BLOCK: u64 = 32 << 10;

/// The address at which the array sees `buffer`, found as an intruder could find its own: a patch
/// puts it into a memory tile, which sends it out.
fn address_of(device: &Device, buffer: &Buffer) -> u64 {
    let tile = TileCoord::new(0, MEMORY);
    let mut overlay = Overlay::new(1).unwrap();
    overlay.route(Endpoint::dma(tile, 0), &[Endpoint::dma(TileCoord::new(0, HOST), 0)]).unwrap();
    let answer = device.create_buffer(8).unwrap();
    let outcome = Tenant::with_overlay(device, overlay).try_run(&[buffer, &answer], |it| {
        it.script.push(Operation::Patch { address: tile.address(0), buffer: 0, addend: 0 });
        let own_memory = TileKind::Memory.own_memory_base().into();
        it.start(MEMORY, Channel::mm2s(0), &Descriptor::new(own_memory, 2));
        it.script.transfer(0, Channel::s2mm(0), 1, 1, &Descriptor::new(0, 2)).unwrap();
        it.script.wait(it.tile(HOST), Channel::s2mm(0)).unwrap();
    });
    outcome.unwrap();
    u64::from_le_bytes(answer.read().unwrap()[..].try_into().unwrap())
}

/// Where the array sees the heap of the context in a slot of the driver.
fn heap_of_slot(slot: u64) -> u64 {
    ((1 + slot) << 32) + DMA_HOST_OFFSET
}

impl Tenant {
    fn buffer(&self, seed: u8) -> Buffer {
        self.device.create_buffer_from(pattern(seed)).unwrap()
    }

    /// What a descriptor reads at `address`.
    fn peek(&self, address: u64) -> bennu::Result<Vec<u8>> {
        let (unused, output) = (self.buffer(0), self.buffer(0));
        self.try_run(&[&unused, &output], |it| it.copy(Some(address), None))?;
        Ok(output.read()?.to_vec())
    }

    /// Checks that neither a descriptor nor the firmware reads or writes at `address` for it.
    #[track_caller]
    fn assert_cannot_reach(&self, address: u64) {
        let write = self.try_run(&[&self.buffer(0)], |it| it.copy(None, Some(address)));
        for outcome in [self.peek(address).map(drop), write.map(drop)] {
            assert!(matches!(outcome, Err(Error::Fault(_))), "{address:#x}: {outcome:?}");
        }
        let host_address = address.wrapping_sub(DMA_HOST_OFFSET);
        for operation in [
            Operation::CreateScratchpad { bytes: 4, host_address },
            Operation::LoadPdi { id: 1, bytes: BYTES as u32, pdi_address: host_address },
        ] {
            let error = self.try_run(&[], |it| it.script.push(operation)).unwrap_err();
            assert!(matches!(error, Error::Rejected(_)), "{operation}: {error:?}");
            assert!(error.to_string().contains(&format!("{host_address:#x}")), "{error}");
        }
    }
}

#[test]
fn another_contexts_buffers_are_out_of_reach() {
    let [intruder, bystander] = Tenant::neighbours();
    let (input, output) = (bystander.buffer(1), bystander.buffer(2));
    let addresses = [&input, &output].map(|buffer| address_of(&bystander.device, buffer));
    // The addresses are right, since the owner can work by them.
    let [from, to] = addresses.map(Some);
    bystander.try_run(&[&input, &output], |it| it.copy(from, None)).unwrap();
    bystander.try_run(&[&input, &output], |it| it.copy(None, to)).unwrap();

    addresses.into_iter().for_each(|address| intruder.assert_cannot_reach(address));
    for buffer in [input, output] {
        assert_eq!(buffer.read().unwrap()[..], pattern(1));
    }
    bystander.assert_unharmed();
}

#[test]
fn another_contexts_heap_with_its_overlay_and_control_code_is_out_of_reach() {
    let [intruder, bystander] = Tenant::neighbours();
    for block in 0..4 {
        let address = heap_of_slot(1) + block * HEAP_BLOCK;
        bystander.peek(address).unwrap();
        intruder.assert_cannot_reach(address);
    }
    bystander.assert_unharmed();
}

#[test]
fn a_heap_holds_nothing_of_the_context_before() {
    let device = Device::open().unwrap();
    let address = heap_of_slot(0) + 100 * HEAP_BLOCK;
    let first = Tenant::new(&device, 1);
    first.try_run(&[&first.buffer(1)], |it| it.copy(None, Some(address))).unwrap();
    assert_eq!(first.peek(address).unwrap(), pattern(1));
    drop(first);
    assert_eq!(Tenant::new(&device, 1).peek(address).unwrap(), [0; BYTES]);
}

#[test]
fn the_rings_of_the_mailbox_are_out_of_reach() {
    let [intruder, bystander] = Tenant::neighbours();
    bystander.hide_secrets();
    for channel in (0..mailbox::CHANNELS).map(mailbox::Channel::numbered) {
        for address in [channel.requests.buffer, channel.requests.tail].map(u64::from) {
            intruder.assert_cannot_reach(address + DMA_HOST_OFFSET);
            assert!(matches!(intruder.peek(address), Err(Error::Fault(_))));
        }
    }
    bystander.assert_secrets_kept();
}

#[test]
fn memory_that_was_never_mapped_is_out_of_reach() {
    let [intruder, bystander] = Tenant::neighbours();
    bystander.hide_secrets();
    let private = pattern(1);
    let past_the_heap = HEAP_ADDRESS + intruder.device.info().heap_bytes;
    for address in [0, past_the_heap, 0xFFFF_0000_0000, private.as_ptr() as u64 & 0x7FFF_FFFF_FFFC]
    {
        intruder.assert_cannot_reach(address + DMA_HOST_OFFSET);
    }
    assert_eq!(private, pattern(1));
    bystander.assert_secrets_kept();
}

#[test]
fn memory_that_was_mapped_once_is_out_of_reach_when_the_host_has_used_it_since() {
    let [intruder, bystander] = Tenant::neighbours();
    let (mut buffer, output) = (intruder.buffer(1), intruder.buffer(0));
    let address = address_of(&intruder.device, &buffer);
    intruder.try_run(&[&buffer, &output], |it| it.copy(Some(address), None)).unwrap();
    buffer.write().unwrap().copy_from_slice(&pattern(2));
    bystander.try_run(&[&buffer, &output], |it| it.copy(None, None)).unwrap();
    intruder.assert_cannot_reach(address);
    assert_eq!(buffer.read().unwrap()[..], pattern(2));
}

#[test]
fn the_address_of_a_dropped_buffer_does_not_reach_its_successor() {
    let [intruder, bystander] = Tenant::neighbours();
    let (buffer, output) = (intruder.buffer(1), intruder.buffer(0));
    let address = address_of(&intruder.device, &buffer);
    intruder.try_run(&[&buffer, &output], |it| it.copy(Some(address), None)).unwrap();
    drop(buffer);
    let successor = bystander.buffer(2);
    bystander.try_run(&[&successor, &output], |it| it.copy(None, None)).unwrap();
    intruder.assert_cannot_reach(address);
    assert_eq!(successor.read().unwrap()[..], pattern(2));
}

#[test]
fn a_transfer_left_waiting_cannot_write_a_buffer_that_has_passed_to_another_context() {
    let [intruder, bystander] = Tenant::neighbours();
    let (input, shared) = (bystander.buffer(1), bystander.buffer(0));
    let everything = Descriptor::new(0, BYTES as u32 / 4);
    let leave_waiting = intruder.try_run(&[&shared], |it| {
        it.script.transfer(0, Channel::s2mm(0), 1, 0, &everything).unwrap();
    });
    leave_waiting.unwrap();
    bystander.try_run(&[&input, &shared], |it| it.copy(None, None)).unwrap();
    let feed = intruder.try_run(&[&intruder.buffer(2)], |it| {
        it.script.transfer(0, Channel::mm2s(0), 0, 0, &everything).unwrap();
        it.script.wait(it.tile(HOST), Channel::s2mm(0)).unwrap();
    });
    assert!(matches!(feed, Err(Error::Fault(_))), "{feed:?}");
    assert_eq!(shared.read().unwrap()[..], pattern(1));
}

#[test]
fn a_descriptor_cannot_run_or_stride_out_of_a_slice() {
    let tenant = Tenant::new(&Device::open().unwrap(), 1);
    let mut whole = tenant.device.create_buffer(3 * BYTES).unwrap();
    let slice = whole.slice(BYTES..2 * BYTES).unwrap();
    let (start, words) = (address_of(&tenant.device, &slice), BYTES as u32 / 4);
    let mut strided = Descriptor::new(start, words);
    strided.dimensions[0] = Dimension::new(2, 0);
    for descriptor in
        [Descriptor::new(start - 4, words), Descriptor::new(start + 4, words), strided]
    {
        let outcome = tenant.try_run(&[&tenant.buffer(1), &slice], |it| {
            it.script.transfer(0, Channel::mm2s(0), 0, 0, &Descriptor::new(0, words)).unwrap();
            it.start(HOST, Channel::s2mm(0), &descriptor);
            it.script.wait(it.tile(HOST), Channel::s2mm(0)).unwrap();
        });
        assert!(matches!(outcome, Err(Error::Fault(_))), "{outcome:?}");
        let bytes = whole.write().unwrap();
        assert_eq!([&bytes[..BYTES], &bytes[2 * BYTES..]], [[0; BYTES]; 2]);
    }
}
