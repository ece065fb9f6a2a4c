//! A lone core with its four data memories.

use bennu_core::{Core, DataMemory, Engine, Executor, Request, SimdLevel, Stop, Window};

use super::row::{Location, Row};

/// A row that runs for longer than this has jumped into a loop.
const BUNDLE_LIMIT: u64 = 1 << 16;

pub(super) struct Machine {
    name: String,
    core: Core,
    memories: [Box<DataMemory>; 4],
}

impl Machine {
    /// The reference interpreter, and the fast path at each level that the host has.
    pub fn all() -> Vec<Machine> {
        let machine = |name, executor, level| Machine {
            name,
            core: Core::new(&Engine::new(executor, level), 0),
            memories: Default::default(),
        };
        let reference = machine("the reference".into(), Executor::Reference, SimdLevel::Portable);
        let fast = SimdLevel::available()
            .map(|level| machine(format!("the fast path ({level:?})"), Executor::Fast, level));
        [reference].into_iter().chain(fast).collect()
    }

    /// Runs `row` from a cleared state. An error says how the outcome differs from the recording.
    pub fn check(&mut self, row: &Row) -> Result<(), String> {
        self.core.wipe();
        self.memories.iter_mut().for_each(|memory| memory.bytes_mut().fill(0));
        self.core.program_mut()[..row.program.len()].copy_from_slice(&row.program);
        for (location, bytes) in &row.before {
            self.write(*location, bytes);
        }
        self.run().map_err(|stop| format!("stops {} with {stop:?}", self.name))?;
        for (location, recorded) in &row.after {
            let modelled = self.read(*location, recorded.len());
            let mut bytes = modelled.iter().zip(recorded).zip(row.mask.iter().cycle());
            if bytes.any(|((modelled, recorded), mask)| (modelled ^ recorded) & mask != 0) {
                let (modelled, recorded) = (hex::encode(modelled), hex::encode(recorded));
                return Err(format!(
                    "gives {location} = {modelled} on {}; silicon gave {recorded}",
                    self.name
                ));
            }
        }
        Ok(())
    }

    fn run(&mut self) -> Result<(), Stop> {
        let limit = self.core.bundles() + BUNDLE_LIMIT;
        loop {
            match self.core.run(self.memories.each_mut().map(|memory| Some(&mut **memory)), limit) {
                Stop::Request(Request::Done) => return Ok(()),
                Stop::Limit if self.core.bundles() < limit => {}
                stop => return Err(stop),
            }
        }
    }

    fn memory(&mut self, address: u32, length: usize) -> &mut [u8] {
        let bytes = self.memories[Window::of(address) as usize].bytes_mut();
        &mut bytes[address as usize % DataMemory::BYTES..][..length]
    }

    fn write(&mut self, location: Location, bytes: &[u8]) {
        match location {
            Location::Memory(address) => self.memory(address, bytes.len()).copy_from_slice(bytes),
            Location::Register(register) => {
                for (word, bytes) in bytes.chunks(4).enumerate() {
                    let value = bytes.iter().rfold(0, |value, &byte| value << 8 | u32::from(byte));
                    self.core.set_register(register, word, value);
                }
            }
        }
    }

    fn read(&mut self, location: Location, length: usize) -> Vec<u8> {
        match location {
            Location::Memory(address) => self.memory(address, length).into(),
            Location::Register(register) => {
                let words = (0..).map(|word| self.core.register(register, word));
                words.flat_map(u32::to_le_bytes).take(length).collect()
            }
        }
    }
}
