//! Overlays: the state that an application gives its partition before any control code runs.

use std::collections::BTreeSet;

use bennu_regs::fields::core::core_control::{ENABLE, RESET};
use bennu_regs::{
    Channel, CoreRegister, Direction, MasterConfig, Port, Register, ShimLink, ShimRegister, Side,
    SlaveConfig, SwitchRegister, TileCoord, TileKind,
};
use bennu_xclbin::{Convention, Kernel, Pdi, Symbol, Symbols, Xclbin};

use super::router::{Endpoint, Place, shortest_path};
use super::{DEVICE, PackError, Script};
use crate::Program;
use crate::object::DATA_ADDRESSES;

/// The id that mlir-aie gives its one kernel.
const KERNEL_ID: u64 = 0x901;

const CORE_CONTROL: Register = Register::Core(CoreRegister::Control);

/// The port by which an interface tile sends task-completion tokens to the firmware.
const TOKEN_PORT: Port = Port::Side(Side::South, 0);

/// The programs, routes and DMA set-up of one application.
#[derive(Clone, Debug)]
pub struct Overlay {
    script: Script,
    cores: BTreeSet<TileCoord>,
    taken_masters: BTreeSet<Place>,
    symbols: Symbols,
}

impl Overlay {
    /// An overlay `columns` wide that does nothing.
    pub fn new(columns: u8) -> Result<Self, PackError> {
        Ok(Self {
            script: Script::new(columns)?,
            cores: BTreeSet::new(),
            taken_masters: BTreeSet::new(),
            symbols: Symbols::new(),
        })
    }

    /// The set-up so far, to which data, locks, descriptors and channel starts are added.
    pub fn script(&mut self) -> &mut Script {
        &mut self.script
    }

    /// Gives a core its program. It starts at address 0 once everything else is set up.
    pub fn program(&mut self, tile: TileCoord, bytes: &[u8]) -> Result<(), PackError> {
        self.script.write(tile, CORE_CONTROL, RESET.mask())?;
        self.script.program(tile, bytes)?;
        self.script.write(tile, CORE_CONTROL, 0)?;
        self.cores.insert(tile);
        Ok(())
    }

    /// Gives a core its program with its data, in whichever memories that lies, and its symbols.
    pub fn load(&mut self, tile: TileCoord, program: &Program) -> Result<(), PackError> {
        self.program(tile, program.bytes())?;
        self.name_code(tile, &program.symbols());
        let size = TileKind::Compute.data_bytes();
        for (address, bytes) in program.data() {
            // Writes are of whole words, and a section may start or end within one that another shares.
            let words = address / 4 * 4..(address + bytes.len() as u32).next_multiple_of(4);
            let mut padded = vec![0; words.len()];
            for (other, bytes) in program.data() {
                let inside = (other..).zip(bytes).filter(|(at, _)| words.contains(at));
                inside.for_each(|(at, &byte)| padded[(at - words.start) as usize] = byte);
            }
            let window = ((address - DATA_ADDRESSES.start) / size) as usize;
            let side = [Side::South, Side::West, Side::North].get(window);
            let home = side.map_or(Some(tile), |&side| DEVICE.neighbour(tile, side));
            let home = home.filter(|&it| DEVICE.kind(it) == Some(TileKind::Compute));
            let home = home.ok_or(PackError::NoNeighbour { tile, address })?;
            self.script.data(home, words.start % size, &padded)?;
        }
        Ok(())
    }

    /// Adds names for a core's code, which diagnoses and profiles will use.
    pub fn name_code(&mut self, tile: TileCoord, symbols: &[Symbol]) {
        for symbol in symbols {
            let own = self.symbols.entry((tile.column, tile.row)).or_default();
            own.insert(own.partition_point(|it| it.address <= symbol.address), symbol.clone());
        }
    }

    /// Makes the master port `to` of one switch copy its slave port `from`.
    pub fn connect(&mut self, tile: TileCoord, from: Port, to: Port) -> Result<(), PackError> {
        let kind = self.script.kind(tile)?;
        let slave = from.slave_index(kind).ok_or(PackError::NoPort { tile, port: from })?;
        let master = to.master_index(kind).ok_or(PackError::NoPort { tile, port: to })?;
        if !from.reaches(kind, to) || !self.taken_masters.insert((tile, to)) {
            return Err(PackError::NoPath { tile, from, to });
        }
        let mut write =
            |register, value| self.script.write(tile, Register::Switch(register), value);
        write(SwitchRegister::Master(master), MasterConfig::Circuit { slave }.encode())?;
        write(SwitchRegister::Slave(slave), SlaveConfig::Circuit.encode())
    }

    /// Lays a circuit-switched stream by the shortest free path. Several sinks make a broadcast.
    pub fn route(&mut self, from: Endpoint, sinks: &[Endpoint]) -> Result<(), PackError> {
        let mut tree = vec![self.attach(from, Direction::Mm2s)?];
        for &to in sinks {
            let sink = self.attach(to, Direction::S2mm)?;
            let is_free = |port| !self.taken_masters.contains(&port);
            let path = shortest_path(self.script.columns(), is_free, &tree, sink);
            for (slave @ (tile, entry), exit) in path.ok_or(PackError::NoRoute { from, to })? {
                self.connect(tile, entry, exit)?;
                tree.push(slave);
            }
        }
        Ok(())
    }

    /// The overlay as a programmable device image.
    pub fn to_pdi(&self) -> Result<Vec<u8>, PackError> {
        let mut script = self.script.clone();
        for &core in &self.cores {
            script.write(core, CORE_CONTROL, ENABLE.mask())?;
        }
        script.to_pdi()
    }

    /// The overlay as an xclbin file, with one kernel called `name` that takes `buffers` buffers.
    pub fn to_xclbin(
        &self,
        name: &str,
        convention: Convention,
        buffers: usize,
    ) -> Result<Vec<u8>, PackError> {
        let kernel = Kernel::new(name, KERNEL_ID, convention, buffers);
        let pdi = Pdi::new(self.to_pdi()?, vec![KERNEL_ID]);
        let columns = self.script.columns();
        let mut xclbin = Xclbin::new(columns.into(), vec![kernel], vec![pdi]);
        xclbin.symbols.clone_from(&self.symbols);
        let last_start = DEVICE.columns - columns;
        xclbin.partition.start_columns =
            (DEVICE.first_dma_column.min(last_start)..=last_start).map(u16::from).collect();
        Ok(xclbin.to_bytes()?)
    }

    /// The switch port of an endpoint. An interface tile's channel must first be joined to one.
    pub(crate) fn attach(
        &mut self,
        Endpoint { tile, port }: Endpoint,
        direction: Direction,
    ) -> Result<Place, PackError> {
        let kind = self.script.kind(tile)?;
        let missing = PackError::NoPort { tile, port };
        let (TileKind::Interface, Port::Dma(index)) = (kind, port) else {
            let number = if direction == Direction::Mm2s {
                port.slave_index(kind)
            } else {
                port.master_index(kind)
            };
            return number.map(|_| (tile, port)).ok_or(missing);
        };
        let ShimLink { port, select } =
            ShimLink::of(Channel { direction, index }).ok_or(missing)?;
        let selector =
            if direction == Direction::Mm2s { ShimRegister::Mux } else { ShimRegister::Demux };
        self.script.mask_write(
            tile,
            Register::Shim(selector),
            select.mask(),
            select.place(ShimLink::SELECT_DMA),
        )?;
        if !self.taken_masters.contains(&(tile, TOKEN_PORT)) {
            self.connect(tile, Port::Control, TOKEN_PORT)?;
        }
        Ok((tile, port))
    }
}
