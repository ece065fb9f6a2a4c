//! What the PSP makes of a file, and what the board does with an image that misbehaves.

use std::sync::mpsc;

use bennu_abi::message::{Resume, Status};
use bennu_abi::pci::{psp, smu};
use bennu_board::{Activity, Board, Halt, Image, ImageError, Options};
use bennu_firmware::controller::{RAM, ROM, Register};
use bennu_firmware::envelope::{EnvelopeError, seal};

use crate::bench;
use crate::driver::{Device, Driver};
use crate::tiny::{SPIN, STORE_TO_NULL, elf, image};

const WFI: u32 = 0x1050_0073;

/// `lui t0, ...; li t1, value; sw t1, register(t0)`
fn signal(register: Register, value: u32) -> [u32; 3] {
    let (page, offset) = (register as u32 & !0xFFF, register as u32 & 0x1F);
    [page | 0x2B7, value << 20 | 0x313, offset << 7 | 0x0062_A023]
}

/// `body`, and a jump back to its start.
fn for_ever(body: &[u32]) -> Vec<u32> {
    let offset = (4 * body.len() as u32).wrapping_neg();
    [body, &[(offset & 0x7FE) << 20 | 0x801F_F06F]].concat()
}

fn powered() -> Board {
    let mut board = Board::new(Options::default());
    assert_eq!(bench::smu(&mut board, smu::Command::POWER_ON, 0), smu::OK);
    board
}

fn started(file: &[u8]) -> Board {
    let mut board = powered();
    assert_eq!(bench::validate(&mut board, file), psp::OK);
    assert_eq!(bench::psp(&mut board, psp::Command::START), psp::OK);
    board
}

fn halt_of(code: &[u32]) -> Option<Halt> {
    let mut board = started(&image(code));
    board.settle();
    board.halt().copied()
}

#[test]
fn a_file_that_is_not_ours_stands_for_the_linked_in_firmware() {
    let board = started(b"signed by somebody else");
    assert!(!board.has_image());
    assert_eq!(Driver::attach(board).manage(&Resume::default()), Status::SUCCESS);
}

#[test]
fn an_image_may_be_padded_as_linux_does() {
    let mut file = image(&[WFI]);
    file.resize(1 << 16, 0xEE);
    let mut board = started(&file);
    assert_eq!((board.has_image(), board.run(1), board.halt()), (true, Activity::Idle, None));
}

#[test]
fn a_damaged_image_is_refused_and_cannot_be_started() {
    let sound = image(&[WFI]);
    let flipped = |index: usize| {
        let mut file = sound.clone();
        file[index] ^= 2;
        file
    };
    let in_ram = ImageError::Segment { address: RAM.start, bytes: 4 };
    for (file, error) in [
        (sound[..sound.len() - 1].to_vec(), EnvelopeError::Truncated.into()),
        (sound[..10].to_vec(), EnvelopeError::Truncated.into()),
        (flipped(sound.len() - 1), EnvelopeError::Corrupt.into()),
        (flipped(9), EnvelopeError::Version(0x201).into()),
        (seal(&vec![0; Image::MAX_BYTES]).collect(), EnvelopeError::TooLarge(128 << 10).into()),
        (seal(b"no program").collect(), ImageError::Program),
        (seal(&elf(RAM.start, &[WFI])).collect(), in_ram),
    ] {
        assert_eq!(Image::from_bytes(&file).err(), Some(error));
        let mut board = powered();
        assert_eq!(bench::validate(&mut board, &file), psp::CANCELLED);
        assert_eq!(bench::psp(&mut board, psp::Command::START), psp::BAD_STATE);
    }
}

#[test]
fn an_image_that_hangs_or_crashes_is_halted() {
    assert_eq!(halt_of(&[SPIN]), Some(Halt::Watchdog { pc: ROM.start }));
    let crash = halt_of(&[STORE_TO_NULL]).unwrap().to_string();
    assert_eq!(crash, "the firmware trapped on a failed store to 0x0 at 0x80000000");
    assert_eq!(halt_of(&signal(Register::EventEnd, 0)), Some(Halt::Event));

    let delay = signal(Register::Delay, 2000);
    assert!(matches!(halt_of(&for_ever(&delay)), Some(Halt::Watchdog { .. })));
    let idle = [delay, signal(Register::Watchdog, 0)].concat();
    assert_eq!(halt_of(&for_ever(&idle)), Some(Halt::Overtime));
}

#[test]
fn a_run_ends_although_an_image_feeds_its_watchdog_for_ever() {
    let mut board = started(&image(&for_ever(&signal(Register::Watchdog, 0))));
    assert_eq!((board.run(u64::MAX), board.now()), (Activity::Busy, 0));
}

#[test]
fn a_halt_is_logged_and_lasts_until_the_next_start() {
    let mut board = started(&image(&[SPIN]));
    let (sender, lines) = mpsc::channel();
    board.log_to(move |line| drop(sender.send(line.to_owned())));
    assert_eq!([board.run(1), board.run(1)], [Activity::Idle; 2]);
    let halt = board.halt().unwrap();
    assert_eq!(lines.try_iter().collect::<Vec<_>>(), [format!("[         0] board {halt}")]);

    let mut driver = bench::start(board);
    assert_eq!(driver.manage(&Resume::default()), Status::SUCCESS);
    assert_eq!(driver.device.halt(), None);
}
