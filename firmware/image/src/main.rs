//! Bennu's firmware on a bare RV32IMAC microcontroller: the loop around [`Firmware::poll`].
//!
//! There is no allocator, and the image links only if nothing can reach the panic handler.

#![no_std]
#![no_main]

mod hardware;

use bennu_firmware::controller::Register;
use bennu_firmware::{Event, Firmware, Wait};
use bennu_regs::Geometry;

use self::hardware::{Registers, signal};

#[riscv_rt::entry]
fn main() -> ! {
    let mut firmware = Firmware::new(Geometry::PHOENIX);
    loop {
        let wait = firmware.poll(&mut Registers);
        while let Some(event) = firmware.take_event() {
            report(event);
        }
        match wait {
            Wait::Nothing => signal(Register::Watchdog, 0),
            Wait::Until(time) => {
                signal(Register::AlarmLow, time as u32);
                signal(Register::AlarmHigh, (time >> 32) as u32);
                riscv::asm::wfi();
            }
            Wait::Host => riscv::asm::wfi(),
        }
    }
}

/// Tells a person through the log, and the board through a record.
#[cold]
fn report(event: Event) {
    if event.is_warning() {
        defmt::warn!("{}", event);
    } else {
        defmt::info!("{}", event);
    }
    event.to_record(|word| signal(Register::EventWord, word));
    signal(Register::EventEnd, 0);
}
