//! Bringing the board up, in the order of `aie2_hw_start` in amd/xdna-driver.

use bennu_abi::mailbox::{Announcement, RingMemory};
use bennu_abi::message::{
    AssignManagementPasid, GetFirmwareVersion, PROTOCOL_VERSION, QueryArrayVersion, QueryTileInfo,
    Resume, SetRuntimeConfig, Setting, Suspend,
};
use bennu_abi::pci::{FIRMWARE_ALIVE, psp, smu};

use super::link::{Link, Mailbox};
use crate::{Error, Result};

/// The clocks of Phoenix's highest power level, in MHz. Modelled cycles do not depend on them.
const CONTROLLER_MHZ: u32 = 847;
const ARRAY_MHZ: u32 = 1600;

/// Powers the board and boots its firmware. Returns the management channel and the number of columns.
pub(super) fn start(link: &mut Link) -> Result<(Mailbox, u8)> {
    command_smu(link, smu::Command::POWER_OFF, 0)?;
    command_smu(link, smu::Command::POWER_ON, 0)?;
    // An image of no bytes asks for the firmware that is built into the board.
    command_psp(link, psp::Command::VALIDATE, [0; 3])?;
    command_psp(link, psp::Command::START, [psp::START_COPY_FIRMWARE, 0, 0])?;
    let mut management = find_management_channel(link)?;

    let enable = |setting| SetRuntimeConfig { setting, value: 1 };
    link.call(&mut management, enable(Setting::PDI_LOAD_MODE))?;
    link.call(&mut management, enable(Setting::DEBUG_BUFFER))?;
    link.call(&mut management, AssignManagementPasid::default())?;
    link.call(&mut management, Suspend::default())?;
    link.call(&mut management, Resume::default())?;

    command_smu(link, smu::Command::SET_CONTROLLER_CLOCK, CONTROLLER_MHZ)?;
    command_smu(link, smu::Command::SET_ARRAY_CLOCK, ARRAY_MHZ)?;
    link.call(&mut management, enable(Setting::CLOCK_GATING))?;

    link.call(&mut management, GetFirmwareVersion::default())?;
    link.call(&mut management, QueryArrayVersion::default())?;
    let columns = link.call(&mut management, QueryTileInfo::default())?.columns;
    Ok((management, columns.try_into().map_err(Error::device)?))
}

fn command_smu(link: &mut Link, command: smu::Command, argument: u32) -> Result<()> {
    link.board.store(smu::RESPONSE, 0);
    link.board.store(smu::ARGUMENT, argument);
    link.board.store(smu::COMMAND, command.0);
    pulse(link, smu::INTERRUPT);
    match await_bits(link, "the SMU", smu::RESPONSE, !0)? {
        smu::OK => Ok(()),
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

fn find_management_channel(link: &mut Link) -> Result<Mailbox> {
    let address = await_bits(link, "the firmware", FIRMWARE_ALIVE, !0)?;
    let announcement = Announcement::load(&mut link.board, address)
        .ok_or_else(|| Error::device("the firmware announced no management channel"))?;
    link.board.store(FIRMWARE_ALIVE, 0);
    let (major, minor) = (announcement.protocol_major, announcement.protocol_minor);
    if major != PROTOCOL_VERSION[0] || minor < PROTOCOL_VERSION[1] {
        return Err(Error::device(format_args!("the firmware speaks protocol {major}.{minor}")));
    }
    Ok(Mailbox::new(announcement.channel(), announcement.vector))
}

fn pulse(link: &mut Link, register: u32) {
    link.board.store(register, 0);
    link.board.store(register, 1);
}

/// The value of `register`, once any bit of `mask` is set in it.
fn await_bits(link: &mut Link, who: &str, register: u32, mask: u32) -> Result<u32> {
    link.poll(who, |link| Some(link.board.load(register)).filter(|value| value & mask != 0))
}
