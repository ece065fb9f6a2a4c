//! Control code for one column, in few words.

use bennu_abi::code::Operation;
use bennu_regs::fields::core::core_control::{ENABLE, RESET};
use bennu_regs::{
    Channel, CoreRegister, Descriptor, Geometry, MasterConfig, Port, Register, SlaveConfig,
    SwitchRegister, Task, TileCoord, TileKind, TileRegister,
};
use bennu_tests::fixtures::BYTES;
use bennu_toolchain::{Script, assemble};

use crate::{CORE, HOST};

const DEVICE: Geometry = Geometry::PHOENIX;

pub struct Steps {
    pub script: Script,
    column: u8,
}

impl Steps {
    pub fn new(column: u8) -> Self {
        Self { script: Script::new(column + 1).unwrap(), column }
    }

    pub fn tile(&self, row: u8) -> TileCoord {
        TileCoord::new(self.column, row)
    }

    pub fn kind(&self, row: u8) -> TileKind {
        DEVICE.kind(self.tile(row)).unwrap()
    }

    pub fn write(&mut self, row: u8, register: Register, value: u32) {
        self.script.write(self.tile(row), register, value).unwrap();
    }

    /// Gives whatever has been started some 3,000 cycles to take effect.
    pub fn pause(&mut self) {
        (0..30).for_each(|_| self.script.push(Operation::Preempt { level: 0 }));
    }

    pub fn switch_off_isolation(&mut self) {
        (0..DEVICE.rows())
            .for_each(|row| self.write(row, Register::Tile(TileRegister::Isolation), 0));
    }

    /// Starts the first core on `instructions`, each with the time to finish before the next.
    pub fn execute(&mut self, instructions: &[&str]) {
        self.launch(&[instructions, &["done", "nop"]].concat().join(&("\nnop".repeat(8) + "\n")));
    }

    pub fn launch(&mut self, source: &str) {
        self.write(CORE, Register::Core(CoreRegister::Control), RESET.mask());
        self.script.program(self.tile(CORE), assemble(source).unwrap().bytes()).unwrap();
        self.write(CORE, Register::Core(CoreRegister::Control), 0);
        self.write(CORE, Register::Core(CoreRegister::Control), ENABLE.mask());
    }

    pub fn connect(&mut self, row: u8, from: Port, to: Port) {
        let slave = from.slave_index(self.kind(row)).unwrap();
        self.configure(row, (from, SlaveConfig::Circuit), (to, MasterConfig::Circuit { slave }));
    }

    pub fn configure(&mut self, row: u8, from: (Port, SlaveConfig), to: (Port, MasterConfig)) {
        let slave = SwitchRegister::Slave(from.0.slave_index(self.kind(row)).unwrap());
        let master = SwitchRegister::Master(to.0.master_index(self.kind(row)).unwrap());
        self.write(row, Register::Switch(master), to.1.encode());
        self.write(row, Register::Switch(slave), from.1.encode());
    }

    /// Starts a channel on one descriptor. A channel that writes issues a token.
    pub fn start(&mut self, row: u8, channel: Channel, descriptor: &Descriptor) {
        let token = channel == Channel::s2mm(0);
        let task = Task { descriptor: token.into(), repeats: 0, token };
        self.script.descriptor(self.tile(row), task.descriptor, descriptor).unwrap();
        self.script.start(self.tile(row), channel, task).unwrap();
    }

    /// Copies [`BYTES`] of host memory. Each end is an address, or else buffer 0 or 1.
    pub fn copy(&mut self, from: Option<u64>, to: Option<u64>) {
        for (buffer, channel, address) in [(0, Channel::mm2s(0), from), (1, Channel::s2mm(0), to)] {
            let descriptor = Descriptor::new(address.unwrap_or(0), BYTES as u32 / 4);
            if address.is_some() {
                self.start(HOST, channel, &descriptor);
            } else {
                self.script.transfer(self.column, channel, buffer, buffer, &descriptor).unwrap();
            }
        }
        self.script.wait(self.tile(HOST), Channel::s2mm(0)).unwrap();
    }
}
