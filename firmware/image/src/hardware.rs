//! Everything that needs `unsafe`: the registers, the logger and the panic handler.

#![allow(unsafe_code)]

use bennu_firmware::Bus;
use bennu_firmware::controller::Register;
use bennu_regs::Geometry;
use embedded_hal::delay::DelayNs;
use volatile_register::RW;

const NS_A_SECOND: u64 = 1_000_000_000;

/// The device, as memory-mapped words.
pub struct Registers;

impl Registers {
    fn at(address: u32) -> &'static RW<u32> {
        // SAFETY: the firmware gives only aligned addresses of the device, which no object shares.
        unsafe { &*core::ptr::with_exposed_provenance(address as usize) }
    }
}

impl Bus for Registers {
    fn read(&mut self, address: u32) -> u32 {
        Self::at(address).read()
    }

    fn write(&mut self, address: u32, value: u32) {
        // SAFETY: no register of the device changes the processor's memory.
        unsafe { Self::at(address).write(value) }
    }
}

impl DelayNs for Registers {
    fn delay_ns(&mut self, ns: u32) {
        const CYCLES_A_NS: u32 = {
            assert!(Geometry::PHOENIX.clock_hz.is_multiple_of(NS_A_SECOND));
            (Geometry::PHOENIX.clock_hz / NS_A_SECOND) as u32
        };
        signal(Register::Delay, ns.saturating_mul(CYCLES_A_NS));
    }
}

/// Writes one of the microcontroller's own registers.
pub fn signal(register: Register, value: u32) {
    Registers.write(register as u32, value);
}

#[defmt::global_logger]
struct Logger;

// SAFETY: there is one hart and it takes no interrupts, so frames cannot interleave.
unsafe impl defmt::Logger for Logger {
    fn acquire() {}

    unsafe fn flush() {}

    unsafe fn release() {
        signal(Register::LogEnd, 0);
    }

    unsafe fn write(bytes: &[u8]) {
        bytes.iter().for_each(|&byte| signal(Register::LogByte, byte.into()));
    }
}

/// Calls a function that does not exist, so the linker fails unless this has been optimised away.
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    unsafe extern "C" {
        safe fn the_firmware_must_have_no_reachable_panic() -> !;
    }
    the_firmware_must_have_no_reachable_panic()
}
