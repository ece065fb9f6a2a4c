//! An array with host memory, and the means to program it.

use std::fmt::Debug;

use bennu_model::{Array, Executor, Options, Pause, Time};
use bennu_regs::fields::core::{core_control, core_processor_bus};
use bennu_regs::{
    Channel, ChannelControl, ChannelStatus, CoreRegister, Descriptor, DmaRegister, Geometry,
    LockRegister, MasterConfig, Port, Register, ShimLink, ShimRegister, Side, SlaveConfig, Slot,
    SwitchRegister, Task, TileCoord, TileKind,
};

pub const SHIM: TileCoord = TileCoord::new(1, 0);
pub const MEMORY: TileCoord = TileCoord::new(1, 1);
pub const CORE: TileCoord = TileCoord::new(1, 2);
pub const ABOVE: TileCoord = TileCoord::new(1, 3);
pub const COLUMNS: std::ops::Range<u8> = 0..Geometry::PHOENIX.columns;

/// Where a memory tile's descriptors find its own memory, and its own locks.
pub const OWN_MEMORY: u64 = TileKind::Memory.own_memory_base() as u64;
pub const OWN_LOCK: u8 = TileKind::Memory.own_lock_base();

pub struct Rig {
    pub array: Array,
    pub host: Vec<u8>,
}

/// Runs `scenario` with each executor, and returns the outcome, which must be the same.
pub fn on_both<T: Debug + PartialEq>(scenario: impl Fn(&mut Rig) -> T) -> T {
    on_both_with(Options::default(), scenario)
}

/// As [`on_both`], with exact timing.
pub fn exactly<T: Debug + PartialEq>(scenario: impl Fn(&mut Rig) -> T) -> T {
    on_both_with(Options { exact: true, ..Options::default() }, scenario)
}

pub fn on_both_with<T: Debug + PartialEq>(options: Options, scenario: impl Fn(&mut Rig) -> T) -> T {
    let [fast, reference] = [Executor::Fast, Executor::Reference].map(|executor| {
        let mut rig = Rig::with(Options { executor, ..options });
        (scenario(&mut rig), rig.array.now(), rig.host)
    });
    assert_eq!((&fast.0, fast.1), (&reference.0, reference.1), "the executors disagree");
    assert!(fast.2 == reference.2, "the executors leave different bytes in host memory");
    fast.0
}

pub fn kind(tile: TileCoord) -> TileKind {
    Geometry::PHOENIX.kind(tile).unwrap()
}

pub fn counting(words: std::ops::Range<u32>) -> Vec<u32> {
    words.collect()
}

impl Rig {
    pub fn new(executor: Executor) -> Self {
        Self::with(Options { executor, ..Options::default() })
    }

    pub fn with(options: Options) -> Self {
        let mut array = Array::new(&Geometry::PHOENIX, options);
        array.open_partition(COLUMNS);
        Self { array, host: (0..1 << 14).flat_map(u32::to_le_bytes).collect() }
    }

    pub fn read(&mut self, tile: TileCoord, register: Register) -> u32 {
        self.array.read(Geometry::PHOENIX.address(tile, register).unwrap()).unwrap()
    }

    pub fn write(&mut self, tile: TileCoord, register: Register, value: u32) {
        self.array.write(Geometry::PHOENIX.address(tile, register).unwrap(), value).unwrap();
    }

    /// Lets exactly `cycles` pass.
    pub fn pass(&mut self, cycles: Time) {
        let until = self.array.now() + cycles;
        while self.array.advance(until, &mut self.host) == Pause::Signal {}
        self.array.skip_to(until);
    }

    /// Runs until all is quiet, and returns the cycles that took.
    pub fn run(&mut self) -> Time {
        let start = self.array.now();
        loop {
            match self.array.advance(start + 1_000_000, &mut self.host) {
                Pause::Signal => {}
                Pause::Idle => return self.array.now() - start,
                Pause::Reached => panic!("the array does not come to rest"),
            }
        }
    }

    pub fn waits(&mut self) -> Vec<String> {
        self.array.waits(COLUMNS).iter().map(ToString::to_string).collect()
    }

    pub fn fill(&mut self, tile: TileCoord, address: u32, words: &[u32]) {
        for (at, &word) in (address..).step_by(4).zip(words) {
            self.write(tile, Register::DataMemory(at), word);
        }
    }

    pub fn words(&mut self, tile: TileCoord, address: u32, count: usize) -> Vec<u32> {
        (address..)
            .step_by(4)
            .take(count)
            .map(|at| self.read(tile, Register::DataMemory(at)))
            .collect()
    }

    pub fn host_words(&self, address: usize, count: usize) -> Vec<u32> {
        self.host[address..].as_chunks().0[..count]
            .iter()
            .map(|&it| u32::from_le_bytes(it))
            .collect()
    }

    pub fn set_lock(&mut self, tile: TileCoord, lock: u8, value: u32) {
        self.write(tile, Register::Lock(LockRegister::Value(lock)), value);
    }

    pub fn lock(&mut self, tile: TileCoord, lock: u8) -> u32 {
        self.read(tile, Register::Lock(LockRegister::Value(lock)))
    }

    pub fn describe(&mut self, tile: TileCoord, id: u8, descriptor: Descriptor) {
        let words = descriptor.encode(kind(tile)).unwrap();
        for (word, value) in (0..kind(tile).descriptor_words()).zip(words) {
            self.write(tile, Register::Dma(DmaRegister::Descriptor { id, word }), value);
        }
    }

    pub fn push(&mut self, tile: TileCoord, channel: Channel, task: Task) {
        self.write(tile, Register::Dma(DmaRegister::Queue(channel)), task.encode());
    }

    /// Runs `descriptor` on `channel`, once and then `repeats` times more.
    pub fn repeat(
        &mut self,
        tile: TileCoord,
        channel: Channel,
        descriptor: Descriptor,
        repeats: u8,
    ) {
        let id = kind(tile).descriptors_of(channel).end - 1 - channel.position(kind(tile)) as u8;
        self.describe(tile, id, descriptor);
        self.push(tile, channel, Task { descriptor: id, repeats, token: false });
    }

    pub fn start(&mut self, tile: TileCoord, channel: Channel, descriptor: Descriptor) {
        self.repeat(tile, channel, descriptor, 0);
    }

    pub fn control(&mut self, tile: TileCoord, channel: Channel, control: ChannelControl) {
        self.write(tile, Register::Dma(DmaRegister::Control(channel)), control.encode(kind(tile)));
    }

    pub fn status(&mut self, tile: TileCoord, channel: Channel) -> ChannelStatus {
        ChannelStatus::decode(self.read(tile, Register::Dma(DmaRegister::Status(channel))))
    }

    /// The port of a channel, joined to it if the tile has a multiplexer.
    pub fn port(&mut self, tile: TileCoord, channel: Channel) -> Port {
        if let Some(link) = ShimLink::of(channel).filter(|_| tile.row == 0) {
            let selector = Register::Shim(
                [ShimRegister::Demux, ShimRegister::Mux][channel.direction as usize],
            );
            let selection = link.select.set(self.read(tile, selector), ShimLink::SELECT_DMA);
            self.write(tile, selector, selection);
        }
        Port::of_channel(kind(tile), channel).unwrap()
    }

    fn configure(
        &mut self,
        tile: TileCoord,
        slave: (u8, SlaveConfig),
        master: (Port, MasterConfig),
    ) {
        let index = master.0.master_index(kind(tile)).unwrap();
        self.write(tile, Register::Switch(SwitchRegister::Slave(slave.0)), slave.1.encode());
        self.write(tile, Register::Switch(SwitchRegister::Master(index)), master.1.encode());
    }

    pub fn connect(&mut self, tile: TileCoord, slave: Port, master: Port) {
        let slave = slave.slave_index(kind(tile)).unwrap();
        self.configure(
            tile,
            (slave, SlaveConfig::Circuit),
            (master, MasterConfig::Circuit { slave }),
        );
    }

    /// Sends the packets with `id` from `slave` to `master`, through arbiter 0.
    pub fn route(&mut self, tile: TileCoord, slave: Port, id: u8, master: Port, drop_header: bool) {
        let (slave, select) = (slave.slave_index(kind(tile)).unwrap(), id % Slot::PER_SLAVE);
        let slot = Slot { id, mask: 0x1F, arbiter: 0, select };
        self.write(
            tile,
            Register::Switch(SwitchRegister::Slot { slave, slot: select }),
            slot.encode(),
        );
        let index = master.master_index(kind(tile)).unwrap();
        let selects = match MasterConfig::decode(
            self.read(tile, Register::Switch(SwitchRegister::Master(index))),
        ) {
            MasterConfig::Packet { selects, .. } => selects | 1 << select,
            _ => 1 << select,
        };
        let config = MasterConfig::Packet { arbiter: 0, selects, drop_header };
        self.configure(tile, (slave, SlaveConfig::Packet), (master, config));
    }

    /// A circuit up or down one column, on the wires numbered `lane`.
    pub fn circuit(&mut self, from: (TileCoord, Port), to: (TileCoord, Port), lane: u8) {
        let side = if to.0.row > from.0.row { Side::North } else { Side::South };
        let (mut tile, mut entry) = from;
        while tile != to.0 {
            self.connect(tile, entry, Port::Side(side, lane));
            tile = Geometry::PHOENIX.neighbour(tile, side).unwrap();
            entry = Port::Side(side.opposite(), lane);
        }
        self.connect(tile, entry, to.1);
    }

    /// A circuit from MM2S channel `index` of one tile to S2MM channel `index` of another.
    pub fn join(&mut self, from: TileCoord, to: TileCoord, index: u8) {
        let (entry, exit) =
            (self.port(from, Channel::mm2s(index)), self.port(to, Channel::s2mm(index)));
        self.circuit((from, entry), (to, exit), index);
    }

    pub fn load(&mut self, tile: TileCoord, source: &str) {
        let mut bytes = bennu_toolchain::assemble(source).unwrap().bytes().to_vec();
        bytes.resize(bytes.len().next_multiple_of(4), 0);
        for (at, &word) in (0..).step_by(4).zip(bytes.as_chunks().0) {
            self.write(tile, Register::ProgramMemory(at), u32::from_le_bytes(word));
        }
        self.write(
            tile,
            Register::Core(CoreRegister::ProcessorBus),
            core_processor_bus::ENABLE.mask(),
        );
        self.write(tile, Register::Core(CoreRegister::Control), 0);
    }

    pub fn launch(&mut self, tile: TileCoord, source: &str) {
        self.load(tile, source);
        self.write(tile, Register::Core(CoreRegister::Control), core_control::ENABLE.mask());
    }
}
