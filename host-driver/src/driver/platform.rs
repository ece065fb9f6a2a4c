//! The processors of the platform: the SMU for power and clocks, and the PSP to start the firmware.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use bennu_abi::mailbox::RingMemory;
use bennu_abi::pci::{psp, smu};
use bennu_board::Image;

use super::link::Link;
use crate::{Error, Result};

/// The host address of the firmware's image, which no context can reach.
const IMAGE: u32 = 3 << 30;

/// Puts an image where the PSP will read it at every start.
pub(super) fn lend_image(link: &mut Link, path: &Path) -> Result<()> {
    let invalid = |reason: String| Error::InvalidFirmware { path: path.into(), reason };
    let mut bytes = Vec::new();
    (File::open(path).and_then(|file| file.take(Image::MAX_BYTES as u64).read_to_end(&mut bytes)))
        .map_err(|error| invalid(error.to_string()))?;
    // The PSP would say only yes or no, and would take a foreign file for the linked-in firmware.
    Image::from_bytes(&bytes).map_err(|error| invalid(error.to_string()))?;
    link.image_bytes = bytes.len() as u32;
    link.board.memory().lend(IMAGE.into(), bytes).map_err(Error::device)
}

/// Powers the board afresh, whatever state it was in, and starts its firmware.
pub(super) fn power_on(link: &mut Link) -> Result<()> {
    command_smu(link, smu::Command::POWER_OFF, 0)?;
    command_smu(link, smu::Command::POWER_ON, 0)?;
    command_psp(link, psp::Command::VALIDATE, [IMAGE, 0, link.image_bytes])?;
    command_psp(link, psp::Command::START, [psp::START_COPY_FIRMWARE, 0, 0])
}

pub(super) fn power_off(link: &mut Link) -> Result<()> {
    command_psp(link, psp::Command::RELEASE, [0; 3])?;
    command_smu(link, smu::Command::POWER_OFF, 0).map(drop)
}

/// Asks for the microcontroller's and the array's clocks in MHz, and returns those that were granted.
pub(super) fn set_clocks(link: &mut Link, [controller, array]: [u32; 2]) -> Result<[u32; 2]> {
    Ok([
        command_smu(link, smu::Command::SET_CONTROLLER_CLOCK, controller)?,
        command_smu(link, smu::Command::SET_ARRAY_CLOCK, array)?,
    ])
}

fn command_smu(link: &mut Link, command: smu::Command, argument: u32) -> Result<u32> {
    link.board.store(smu::RESPONSE, 0);
    link.board.store(smu::ARGUMENT, argument);
    link.board.store(smu::COMMAND, command.0);
    pulse(link, smu::INTERRUPT);
    match await_bits(link, "the SMU", smu::RESPONSE, !0)? {
        smu::OK => Ok(link.board.load(smu::ARGUMENT)),
        response => {
            Err(Error::device(format_args!("the SMU answered {command} with {response:#x}")))
        }
    }
}

fn command_psp(link: &mut Link, command: psp::Command, arguments: [u32; 3]) -> Result<()> {
    await_bits(link, "the PSP", psp::STATUS, psp::READY)?;
    link.board.store(psp::COMMAND, command.0);
    for (register, value) in
        [psp::ARGUMENT_0, psp::ARGUMENT_1, psp::ARGUMENT_2].into_iter().zip(arguments)
    {
        link.board.store(register, value);
    }
    pulse(link, psp::INTERRUPT);
    await_bits(link, "the PSP", psp::STATUS, psp::READY)?;
    match link.board.load(psp::RESPONSE) {
        psp::OK => Ok(()),
        response => {
            Err(Error::device(format_args!("the PSP answered {command} with {response:#x}")))
        }
    }
}

fn pulse(link: &mut Link, register: u32) {
    link.board.store(register, 0);
    link.board.store(register, 1);
}

/// The value of `register`, once any bit of `mask` is set in it.
pub(super) fn await_bits(link: &mut Link, who: &str, register: u32, mask: u32) -> Result<u32> {
    link.poll(who, |link| Some(link.board.load(register)).filter(|value| value & mask != 0))
}
