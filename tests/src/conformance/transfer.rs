//! Descriptors, channels, locks and routes, spelled in AM025's names, for checks to build on.

use std::fmt;

use super::probe::Probe;
use super::unit::{Unit, opposite};

/// Word addresses of the buffers that most checks use.
pub const SOURCE: u32 = 0x100;
pub const TARGET: u32 = 0x2000;

/// `count` words that are all different and never zero; `salt` tells one run from another.
pub fn pattern(salt: u32, count: u32) -> Vec<u32> {
    (0..count).map(|index| 0xA000_0000 | salt << 20 | index).collect()
}

/// `words`, then a zero to show that nothing was written after them.
pub fn then_nothing(words: &[u32]) -> Vec<u32> {
    [words, &[0]].concat()
}

/// A header with bit 31 set if it takes that to make the number of ones odd.
pub fn with_parity(header: u32) -> u32 {
    header | (!header.count_ones() & 1) << 31
}

/// The header of a packet that `source` sends (AM020, table 2).
pub fn packet_header(source: Unit, id: u32, packet_type: u32) -> u32 {
    with_parity(
        u32::from(source.column) << 21 | u32::from(source.row) << 16 | packet_type << 12 | id,
    )
}

/// Where in the request window a read acquires or releases a lock.
pub fn lock_request(lock: u32, acquire: bool, value: i32) -> u32 {
    lock << 10 | u32::from(acquire) << 9 | (value as u32 & 0x7F) << 2
}

/// A buffer descriptor, as values for AM025's fields. Negative values are two's complement.
#[derive(Clone)]
pub struct Descriptor {
    first_word: u32,
    fields: Vec<(String, i64)>,
    /// Fields that name one of the tile's own locks.
    locks: Vec<(&'static str, u32)>,
}

impl Descriptor {
    /// A valid descriptor of `length` words of the tile's own memory, or of the host's.
    pub fn new(first_word: u32, length: u32) -> Self {
        Self { first_word, fields: Vec::new(), locks: Vec::new() }
            .with("Valid_BD", 1)
            .with("Buffer_Length", length)
    }

    /// Sets a field, over any earlier value.
    pub fn with(mut self, field: &str, value: impl Into<i64>) -> Self {
        self.fields.push((field.to_owned(), value.into()));
        self
    }

    pub fn acquire(mut self, lock: u32, value: i32) -> Self {
        self.locks.push(("Lock_Acq_ID", lock));
        self.with("Lock_Acq_Enable", 1).with("Lock_Acq_Value", value)
    }

    pub fn release(mut self, lock: u32, value: i32) -> Self {
        self.locks.push(("Lock_Rel_ID", lock));
        self.with("Lock_Rel_Value", value)
    }

    pub fn then(self, next: u32) -> Self {
        self.with("Use_Next_BD", 1).with("Next_BD", next)
    }

    pub fn packet(self, id: u32) -> Self {
        self.with("Enable_Packet", 1).with("Packet_ID", id)
    }
}

/// A DMA channel of a tile.
#[derive(Clone, Copy)]
pub struct Channel {
    pub unit: Unit,
    pub mm2s: bool,
    pub index: u32,
}

impl Unit {
    pub fn mm2s(self, index: u32) -> Channel {
        Channel { unit: self.dma(), mm2s: true, index }
    }

    pub fn s2mm(self, index: u32) -> Channel {
        Channel { unit: self.dma(), mm2s: false, index }
    }

    /// Channels in each direction.
    pub fn channels(self) -> u32 {
        self.dma().family("DMA_S2MM_Status").len() as u32
    }

    pub fn descriptors(self) -> u32 {
        self.by_kind(16, 48, 16)
    }

    pub fn locks(self) -> u32 {
        self.by_kind(16, 64, 16)
    }

    /// The names of the switch's `Master` or `Slave` ports, in the order of their numbers.
    pub fn ports(self, role: &str) -> Vec<String> {
        let prefix = format!("Stream_Switch_{role}_Config_");
        let name = |name: &str| name[prefix.len()..].replace('_', "");
        self.switch().family(&prefix).iter().map(|register| name(register.name)).collect()
    }

    pub fn port_number(self, role: &str, port: &str) -> u32 {
        let number = self.ports(role).iter().position(|name| name == port);
        number.unwrap_or_else(|| panic!("{self} has no {role} {port}")) as u32
    }
}

impl Channel {
    pub fn direction(self) -> &'static str {
        if self.mm2s { "MM2S" } else { "S2MM" }
    }

    pub fn control(self) -> String {
        format!("DMA_{}_{}_Ctrl", self.direction(), self.index)
    }

    pub fn status(self) -> String {
        format!("DMA_{}_Status_{}", self.direction(), self.index)
    }

    pub fn queue(self) -> String {
        format!("DMA_{0}_{1}_Start_Queue|DMA_{0}_{1}_Task_Queue", self.direction(), self.index)
    }

    /// The name of one of the channel's events. A memory tile has them for two selected channels.
    pub fn event(self, what: &str) -> String {
        let (direction, index) = (self.direction(), self.index);
        format!(
            "DMA_{direction}_{index}_{what}|DMA_{direction}_SEL{index}_{what}|DMA_{direction}_{what}"
        )
    }

    /// The switch port that carries the channel's stream.
    pub fn port(self) -> String {
        match (self.unit.is_shim(), self.mm2s) {
            (false, _) => format!("DMA{}", self.index),
            (true, true) => format!("South{}", 3 + 4 * self.index),
            (true, false) => format!("South{}", 2 + self.index),
        }
    }

    /// The first of four descriptors that no other channel is given. A memory tile's odd channels
    /// can only load descriptors 24 to 47.
    pub fn descriptor(self) -> u32 {
        let direction = 4 * u32::from(self.mm2s);
        self.index % 2 * self.unit.descriptors() / 2 + self.index / 2 * 8 + direction
    }
}

impl fmt::Display for Channel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.direction(), self.index)
    }
}

impl Probe<'_> {
    pub fn load(&mut self, unit: Unit, id: u32, descriptor: &Descriptor) {
        let unit = unit.dma();
        let word = i64::from(descriptor.first_word);
        let host = self.host_address() as i64 + 4 * word;
        // A memory tile's own memory and locks come after its west neighbour's (AM020, table 12).
        let mut values = unit.by_kind(
            vec![("Base_Address", word)],
            vec![("Base_Address", 0x2_0000 + word)],
            vec![("Base_Address_Low", host >> 2), ("Base_Address_High", host >> 32)],
        );
        let first_lock = unit.by_kind(0, 64, 0);
        values.extend(
            descriptor.locks.iter().map(|&(name, lock)| (name, (first_lock + lock).into())),
        );
        values.extend(descriptor.fields.iter().map(|(name, value)| (name.as_str(), *value)));

        let registers = unit.family(&format!("DMA_BD{id}_"));
        let mut words = vec![0; registers.len()];
        for (name, value) in values {
            let mut places = registers.iter().zip(&mut words);
            let place =
                places.find_map(|(register, word)| Some((register.find_field(name)?, word)));
            let (field, word) = place.unwrap_or_else(|| panic!("{unit}'s descriptors lack {name}"));
            *word = *word & !field.mask() | (value as u32 & field.max()) << field.lowest;
        }
        for (register, word) in registers.iter().zip(words) {
            self.write(unit, register.name, word);
        }
    }

    /// Queues the descriptor `id`, with any other fields of the task.
    pub fn enqueue(&mut self, channel: Channel, id: u32, task: &[(&str, u32)]) {
        self.set(channel.unit, &channel.queue(), &[task, &[("Start_BD_ID", id)]].concat());
    }

    /// Loads the channel's first descriptor and queues it.
    pub fn start(&mut self, channel: Channel, descriptor: &Descriptor) {
        self.start_task(channel, descriptor, &[]);
    }

    pub fn start_task(&mut self, channel: Channel, descriptor: &Descriptor, task: &[(&str, u32)]) {
        self.load(channel.unit, channel.descriptor(), descriptor);
        self.enqueue(channel, channel.descriptor(), task);
    }

    /// Sends `words` from [`SOURCE`].
    pub fn send(&mut self, channel: Channel, words: &[u32]) {
        self.fill(channel.unit, SOURCE, words);
        self.start(channel, &Descriptor::new(SOURCE, words.len() as u32));
    }

    /// Receives `count` words at [`TARGET`].
    pub fn receive(&mut self, channel: Channel, count: u32) {
        self.start(channel, &Descriptor::new(TARGET, count));
    }

    /// Lets time pass, and expects just `words` at [`TARGET`].
    #[track_caller]
    pub fn expect_received(&mut self, unit: Unit, words: &[u32]) {
        self.settle();
        self.expect_memory(unit, TARGET, &then_nothing(words));
    }

    pub fn configure(&mut self, channel: Channel, fields: &[(&str, u32)]) {
        self.set(channel.unit, &channel.control(), fields);
    }

    #[track_caller]
    pub fn expect_status(&mut self, channel: Channel, fields: &[(&str, u32)]) {
        self.expect_fields(channel.unit, &channel.status(), fields);
    }

    pub fn set_lock(&mut self, unit: Unit, lock: u32, value: u32) {
        self.write(unit.dma(), &format!("Lock{lock}_value"), value);
    }

    #[track_caller]
    pub fn expect_lock(&mut self, unit: Unit, lock: u32, value: u32) {
        self.expect(unit.dma(), &format!("Lock{lock}_value"), value);
    }

    /// Asks for an acquire through the request window; whether it succeeded.
    pub fn acquire(&mut self, unit: Unit, lock: u32, value: i32) -> bool {
        self.request(unit.dma(), lock_request(lock, true, value))
    }

    /// Asks for a release through the request window; whether it succeeded.
    pub fn release(&mut self, unit: Unit, lock: u32, value: i32) -> bool {
        self.request(unit.dma(), lock_request(lock, false, value))
    }

    fn request(&mut self, unit: Unit, request: u32) -> bool {
        let window = unit.register("Lock_Request");
        self.rely_on(window);
        self.read_offset(unit, window.offset + request) == 1
    }

    /// Joins an interface tile's four channels to its switch. Other tiles need nothing.
    pub fn attach_dma(&mut self, unit: Unit) {
        if unit.is_shim() {
            self.set(unit, "Mux_Config", &[("South3", 1), ("South7", 1)]);
            self.set(unit, "Demux_Config", &[("South2", 1), ("South3", 1)]);
        }
    }

    pub fn set_master(&mut self, unit: Unit, port: &str, fields: &[(&str, u32)]) {
        let fields = [fields, &[("Master_Enable", 1)]].concat();
        self.set(unit.switch(), &format!("Stream_Switch_Master_Config_{port}"), &fields);
    }

    pub fn set_slave(&mut self, unit: Unit, port: &str, fields: &[(&str, u32)]) {
        let fields = [fields, &[("Slave_Enable", 1)]].concat();
        self.set(unit.switch(), &format!("Stream_Switch_Slave_Config_{port}"), &fields);
    }

    /// A circuit across one switch.
    pub fn connect(&mut self, unit: Unit, slave: &str, master: &str) {
        self.set_master(unit, master, &[("Configuration", unit.port_number("Slave", slave))]);
        self.set_slave(unit, slave, &[]);
    }

    /// A circuit from `slave` of `from`, along `wire` to each side of `path` in turn, to `master`
    /// of the tile where that ends.
    pub fn circuit(&mut self, from: Unit, slave: &str, path: &[&str], wire: u32, master: &str) {
        let (mut unit, mut slave) = (from, slave.to_owned());
        for side in path {
            self.connect(unit, &slave, &format!("{side}{wire}"));
            (unit, slave) = (unit.towards(side), format!("{}{wire}", opposite(side)));
        }
        self.connect(unit, &slave, master);
    }

    /// A circuit between two channels, along `wire` to each side of `path` in turn.
    pub fn route(&mut self, from: Channel, path: &[&str], wire: u32, to: Channel) {
        self.attach_dma(from.unit);
        self.attach_dma(to.unit);
        self.circuit(from.unit, &from.port(), path, wire, &to.port());
    }

    /// Joins a tile's MM2S channel to its S2MM channel of the same number, and returns the two.
    pub fn loop_back(&mut self, unit: Unit, index: u32) -> (Channel, Channel) {
        let (from, to) = (unit.mm2s(index), unit.s2mm(index));
        self.route(from, &[], 0, to);
        (from, to)
    }
}
