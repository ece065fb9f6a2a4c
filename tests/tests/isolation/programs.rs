//! Control code and overlays that name what lies outside their partition.

use bennu::{Error, Result, Statistics};
use bennu_abi::code::txn::{self, Header, Version};
use bennu_abi::code::{Direction, Operation, Span, StateUpdate, TokenWait};
use bennu_abi::mailbox::Channel;
use bennu_abi::pci::HEAP_ADDRESS;
use bennu_regs::TileCoord;
use bennu_toolchain::{Convention, Overlay, Script};
use zerocopy::IntoBytes;

use crate::{MEMORY, Tenant};

/// Addresses that a careless relocation would let out of a one-column partition: the next column,
/// the one before by wrapping round, the next by a row that overflows, and a ring of the mailbox.
fn addresses_outside() -> [u32; 4] {
    let column = |column| TileCoord::new(column, MEMORY).address(0);
    [column(1), column(127), TileCoord::new(0, 6 + MEMORY).address(0), Channel::FIRST_BUFFER]
}

/// Makes an attempt from either side of a bystander. It must be rejected and do no harm.
#[track_caller]
fn assert_rejected(attempt: impl Fn(Tenant) -> Result<Statistics>) {
    let [west, east] = Tenant::neighbours();
    let [other_west, other_east] = Tenant::neighbours();
    for (intruder, bystander) in [(west, east), (other_east, other_west)] {
        bystander.hide_secrets();
        let outcome = attempt(intruder);
        assert!(matches!(outcome, Err(Error::Rejected(_))), "{outcome:?}");
        bystander.assert_secrets_kept();
    }
}

/// Drops the tenant, and has its column run an empty command on `overlay`.
fn load(tenant: Tenant, overlay: Overlay) -> Result<Statistics> {
    let device = tenant.device.clone();
    drop(tenant);
    Tenant::with_overlay(&device, overlay).try_run(&[], |_| {})
}

#[test]
fn no_operation_of_a_transaction_reaches_outside() {
    let data = Span { start: 0, len: 2 };
    for address in addresses_outside() {
        for operation in [
            Operation::Write { address, value: 0 },
            Operation::MaskWrite { address, mask: u32::MAX, value: 0 },
            Operation::BlockWrite { address, data },
            Operation::Poll { address, mask: 0, value: 0 },
            Operation::Patch { address, buffer: 0, addend: 0 },
            Operation::ReadRegisters { addresses: data },
            Operation::UpdateRegister { address, update: StateUpdate::Add(0, 4) },
        ] {
            let scratchpad = Operation::CreateScratchpad { bytes: 4, host_address: HEAP_ADDRESS };
            let (mut code, header) = (Vec::new(), Header::phoenix(Version::V0_1, 1));
            txn::write(&mut code, header, &[scratchpad, operation], &[address, 0]).unwrap();
            assert_rejected(|it| it.submit(code.as_bytes(), &[&it.device.create_buffer(4)?]));
        }
    }
}

#[test]
fn control_code_cannot_take_a_neighbours_tokens() {
    let direction = Direction::S2mm;
    for column in [1, u8::MAX] {
        let wait = TokenWait { column, row: 0, columns: 1, rows: 1, direction, channel: 0 };
        assert_rejected(|it| it.try_run(&[], |it| it.script.push(Operation::WaitTokens(wait))));
    }
}

#[test]
fn a_legacy_descriptor_write_stops_at_the_partitions_edge() {
    let mut script = Script::new(1).unwrap();
    script.push(Operation::WriteDescriptor {
        column: 0,
        columns: 2,
        descriptor: 0,
        buffer: 0,
        increment: 0,
        words: [0; 8],
    });
    let xclbin = Overlay::new(1).unwrap().to_xclbin("legacy", Convention::Legacy, 1).unwrap();
    assert_rejected(|tenant| {
        let device = tenant.device.clone();
        drop(tenant);
        let context = device.create_context(&bennu::Xclbin::from_bytes(&xclbin)?)?;
        let buffer = device.create_buffer(4)?;
        Tenant { device, context, column: 0 }.submit(&script.to_legacy().unwrap(), &[&buffer])
    });
}

#[test]
fn no_command_of_a_cdo_reaches_outside() {
    for address in addresses_outside() {
        for operation in [
            Operation::Write { address, value: 0 },
            Operation::MaskWrite { address, mask: u32::MAX, value: 0 },
            Operation::BlockWrite { address, data: Span { start: 0, len: 1 } },
        ] {
            let mut overlay = Overlay::new(1).unwrap();
            overlay.script().data(TileCoord::new(0, MEMORY), 0, &[0; 4]).unwrap();
            overlay.script().push(operation);
            assert_rejected(|tenant| load(tenant, overlay.clone()));
        }
    }
}
