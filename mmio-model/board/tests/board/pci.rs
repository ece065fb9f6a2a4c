//! Configuration space, the handshakes, and interrupts.

use bennu_abi::mailbox::RingMemory;
use bennu_abi::message::{Resume, Status, Suspend};
use bennu_abi::pci::{Bar, psp, smu};
use bennu_board::{Activity, Board, Options};

use crate::bench::{self, WORDS, boot, copy, input, loopback, ready, start};

const MANAGEMENT_VECTOR: u32 = 14;

/// The offset of the MSI-X capability.
fn find_msix(board: &Board) -> u16 {
    let mut offset = board.read_config(0x34) as u16;
    while board.read_config(offset) as u8 != 0x11 {
        offset = (board.read_config(offset) >> 8 & 0xFF) as u16;
        assert_ne!(offset, 0);
    }
    offset
}

#[test]
fn configuration_space_describes_a_phoenix() {
    let mut board = Board::new(Options::default());
    (0..0x1000).step_by(4).for_each(|offset| board.write_config(offset, u32::MAX));
    assert_eq!([0, 8].map(|offset| board.read_config(offset)), [0x1502_1022, 0x1180_0000]);
    let bars = [0, 1, 2, 3, 4, 5].map(|bar| board.read_config(0x10 + 4 * bar));
    assert_eq!(bars, [0xFFF8_0000, 0xFFFF_E000, 0xFFFC_000C, u32::MAX, 0xFFFC_0000, 0]);
    let msix = find_msix(&board);
    let words = [0, 4, 8].map(|offset| board.read_config(msix + offset));
    assert_eq!(words, [0xC00F_0011, 1, 0x1001]);
}

#[test]
fn the_firmware_starts_only_when_powered_and_validated() {
    let board = &mut Board::new(Options::default());
    let alive = |board: &mut Board| (board.run(0), board.read(Bar::Sram, 0x3_F000) != 0);
    assert_eq!(bench::psp(board, psp::Command::VALIDATE), psp::BAD_STATE);
    assert_eq!(bench::smu(board, smu::Command(0x77), 0), smu::UNKNOWN_COMMAND);
    assert_eq!(bench::smu(board, smu::Command::POWER_ON, 0), smu::OK);
    assert_eq!(bench::psp(board, psp::Command::START), psp::BAD_STATE);
    assert_eq!(bench::psp(board, psp::Command::VALIDATE), psp::OK);
    assert_eq!(alive(board), (Activity::Idle, false));
    assert_eq!(bench::psp(board, psp::Command::START), psp::OK);
    assert_eq!(alive(board), (Activity::Idle, true));
    assert_eq!(bench::smu(board, smu::Command::SET_ARRAY_CLOCK, 1600), smu::OK);
    assert_eq!(board.read(Bar::Registers, 0x1_00B4), 1600);
}

#[test]
fn a_suspended_firmware_shows_in_the_wait_mode_register() {
    let mut driver = boot();
    assert_eq!(driver.manage(&Suspend::default()), Status::SUCCESS);
    assert_eq!(driver.device.read(Bar::Registers, 0x1_0034), 1);
    assert_eq!(bench::psp(&mut driver.device, psp::Command::RELEASE), psp::OK);
    assert_eq!(driver.device.read(Bar::Registers, 0x1_0034), 0);
}

#[test]
fn a_power_cycle_ends_running_commands_and_frees_their_columns() {
    let (mut driver, context) = ready(None);
    let request = driver.request(&copy(WORDS));
    driver.send(context.channel, &request);
    assert_eq!(driver.device.run(10_000), Activity::Busy);

    let mut driver = start(driver.device);
    driver.take_output();
    let context = driver.open(2, &loopback(None));
    assert!(driver.run(context, &copy(WORDS)).diagnosis.is_none());
    assert!(driver.take_output() == input());
}

#[test]
fn a_channel_interrupts_again_only_after_its_flag_is_cleared() {
    let mut driver = boot();
    let flag = driver.management.interrupt_flag();
    for (clear, expected) in [(false, 1), (false, 0), (true, 1)] {
        if clear {
            driver.device.store(flag, 0);
        }
        driver.manage(&Resume::default());
        assert_eq!(driver.device.take_interrupts(), expected << MANAGEMENT_VECTOR);
        assert_eq!(driver.device.load(flag), 1);
    }
}

#[test]
fn a_masked_vector_stays_pending() {
    let mut driver = boot();
    let msix = find_msix(&driver.device);
    driver.device.write_config(msix, 1 << 31);
    driver.manage(&Resume::default());
    let board = &mut driver.device;
    let state = |board: &mut Board| (board.take_interrupts(), board.read(Bar::Msix, 0x1000));
    assert_eq!(state(board), (0, 1 << MANAGEMENT_VECTOR));
    board.write_config(msix, 3 << 30);
    board.write(Bar::Msix, 16 * MANAGEMENT_VECTOR + 12, 0);
    assert_eq!(state(board), (0, 1 << MANAGEMENT_VECTOR));
    board.write_config(msix, 1 << 31);
    assert_eq!(state(board), (1 << MANAGEMENT_VECTOR, 0));
}

#[test]
fn a_board_that_was_written_at_random_works_after_a_power_cycle() {
    let (mut driver, _) = ready(None);
    for bar in [Bar::Msix, Bar::Sram, Bar::Mailbox] {
        for offset in (0..bar.bytes() + 8).step_by(4).chain([u32::MAX]) {
            driver.device.write(bar, offset, offset.wrapping_mul(0x9E37_79B9) >> 22);
        }
        assert_eq!(driver.device.read(bar, u32::MAX), 0);
        driver.device.run(1000);
    }
    assert_eq!(start(driver.device).manage(&Resume::default()), Status::SUCCESS);
}
