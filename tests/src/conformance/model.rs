//! Bennu's model behind the suite's traits. This is all that the suite knows of it.

use bennu_abi::pci::{Bar, psp, smu};
use bennu_board::Board;
use bennu_model::{Array, HostMemory, Options, Pause};
use bennu_regs::{Direction, Geometry};
use zerocopy::IntoBytes;

use super::bus::{Bus, Function, HOST_WORDS, Refusal, Token};

/// High enough to need both address words of a descriptor.
const HOST_ADDRESS: u64 = 0x8421_8000_0000;

struct Host(Vec<u32>);

impl HostMemory for Host {
    fn region(&mut self, _column: u8, address: u64) -> Option<(u64, &mut [u8])> {
        let bytes = self.0.as_mut_bytes();
        (address.checked_sub(HOST_ADDRESS)? < bytes.len() as u64).then_some((HOST_ADDRESS, bytes))
    }
}

/// The model's array, with some host memory.
pub struct ModelBus {
    options: Options,
    array: Array,
    host: Host,
}

impl ModelBus {
    /// A Phoenix array that is modelled with `options`.
    pub fn new(options: Options) -> Self {
        Self {
            options,
            array: Array::new(&Geometry::PHOENIX, options),
            host: Host(vec![0; HOST_WORDS]),
        }
    }
}

impl Bus for ModelBus {
    fn reset(&mut self) {
        *self = Self::new(self.options);
    }

    fn read(&mut self, address: u32) -> Result<u32, Refusal> {
        self.array.read(address).map_err(|error| Refusal(error.to_string()))
    }

    fn write(&mut self, address: u32, value: u32) -> Result<(), Refusal> {
        self.array.write(address, value).map_err(|error| Refusal(error.to_string()))
    }

    fn wait(&mut self, cycles: u64) {
        let until = self.array.now() + cycles;
        while self.array.now() < until {
            if self.array.advance(until, &mut self.host) == Pause::Idle {
                self.array.skip_to(until);
            }
        }
    }

    fn host_memory(&mut self) -> &mut [u32] {
        &mut self.host.0
    }

    fn host_address(&self) -> u64 {
        HOST_ADDRESS
    }

    fn take_token(&mut self) -> Option<Token> {
        self.array.take_token().map(|token| Token {
            column: token.tile.column,
            row: token.tile.row,
            mm2s: token.channel.direction == Direction::Mm2s,
            channel: token.channel.index,
        })
    }
}

/// The model and its firmware, as one PCI function.
pub struct ModelFunction(Board);

impl Default for ModelFunction {
    fn default() -> Self {
        Self(Board::new(Options::default()))
    }
}

fn locate(address: u32) -> (Bar, u32) {
    Bar::locate(address).unwrap_or_else(|| panic!("{address:#x} is in no BAR"))
}

impl Function for ModelFunction {
    fn boot(&mut self) {
        *self = Self::default();
        self.write(smu::COMMAND, smu::Command::POWER_ON.0);
        self.write(smu::INTERRUPT, 1);
        for command in [psp::Command::VALIDATE, psp::Command::START] {
            self.write(psp::COMMAND, command.0);
            self.write(psp::INTERRUPT, 0);
            self.write(psp::INTERRUPT, 1);
        }
    }

    fn read(&mut self, address: u32) -> u32 {
        let (bar, offset) = locate(address);
        self.0.read(bar, offset)
    }

    fn write(&mut self, address: u32, value: u32) {
        let (bar, offset) = locate(address);
        self.0.write(bar, offset, value);
    }

    fn settle(&mut self) {
        const A_MILLISECOND: u64 = 1_000_000;
        self.0.run(A_MILLISECOND);
    }
}
