//! The array as a whole, and the loop that moves its time on.

use std::ops::Range;

use bennu_core::{Engine, Executor, SimdLevel};
use bennu_regs::{Channel, Geometry, Register, TileCoord};

use crate::agenda::{Actor, Agenda, Role, Time};
use crate::check::Checker;
use crate::cores::{CoreUnit, Crew};
use crate::dma::{Claims, DmaChannel, Pacing};
use crate::events::EventUnit;
use crate::memory::{HostMemory, TileMemories};
use crate::observe::Observer;
use crate::signal::{Cause, ErrorInterrupt, Fault, Outbox, Signal, Token};
use crate::stream::{Flows, NODES_PER_TILE, Tap};
use crate::tile::Tile;

/// The most cycles by which a core runs ahead of the array. Signals take as long to leave it, so
/// no core is ahead when one arrives.
pub const RUN_AHEAD: Time = 1024;

/// The end of time: over a century at 1 GHz, and far enough from overflow.
const LAST_CYCLE: Time = 1 << 62;

/// How the model does its work. Cycle counts depend only on `exact` and `jitter`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Options {
    /// With the reference executor, streams also move one word at a time and nothing runs ahead.
    pub executor: Executor,
    /// The best host SIMD that the cores may use.
    pub simd: SimdLevel,
    /// The most host threads to use.
    pub threads: usize,
    /// Whether to go cycle by cycle, and count bank conflicts and the limits of host memory.
    pub exact: bool,
    /// The seed of random delays to DMA transfers, if there are to be any.
    pub jitter: Option<u64>,
    /// Whether to look for mistakes, which each command's measurement then lists.
    pub check: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            executor: Executor::Fast,
            simd: SimdLevel::best(),
            threads: 1,
            exact: false,
            jitter: None,
            check: false,
        }
    }
}

/// Why [`Array::advance`] returned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pause {
    /// The time that was asked for has come.
    Reached,
    /// A token, an error interrupt or a fault has arrived.
    Signal,
    /// Nothing more will happen until a register is written. Time stopped when all fell quiet.
    Idle,
}

/// The tiles of one device, behind their registers.
///
/// ```
/// use bennu_model::{Array, Options};
/// use bennu_regs::{Geometry, TileCoord};
///
/// let mut array = Array::new(&Geometry::PHOENIX, Options::default());
/// let address = TileCoord::new(1, 2).address(0x400);
/// array.write(address, 7)?;
/// assert_eq!(array.read(address)?, 7);
/// # Ok::<(), bennu_model::AccessError>(())
/// ```
pub struct Array {
    pub(crate) geometry: Geometry,
    pub(crate) options: Options,
    pub(crate) agenda: Agenda,
    /// Where the current [`Array::advance`] ends. No core runs past it.
    pub(crate) horizon: Time,
    pub(crate) outbox: Outbox,
    /// In the order of [`Geometry::tiles`], as are the parts below.
    pub(crate) tiles: Vec<Tile>,
    pub(crate) cores: Vec<CoreUnit>,
    /// The other host threads, once there has been work for them.
    pub(crate) crew: Option<Crew>,
    pub(crate) channels: Vec<DmaChannel>,
    pub(crate) units: Vec<EventUnit>,
    pub(crate) memories: TileMemories,
    pub(crate) claims: Claims,
    pub(crate) flows: Flows,
    pub(crate) pacing: Option<Pacing>,
    pub(crate) taps: Vec<Tap>,
    pub(crate) observers: Vec<Box<dyn Observer>>,
    /// Whether a register that shapes the streams was written since they were last traced.
    pub(crate) routes_stale: bool,
    /// For each column, when something last happened that could end a core's spin.
    pub(crate) stirred_at: Vec<Time>,
    /// For each column, whether a partition ends between it and the column to its west.
    pub(crate) has_west_edge: Vec<bool>,
}

impl Array {
    /// An array as at power-on: every tile is isolated and every column's clock is off.
    pub fn new(geometry: &Geometry, options: Options) -> Self {
        let engine = Engine::new(options.executor, options.simd);
        let mut tiles = Vec::<Tile>::new();
        for coord in geometry.tiles() {
            tiles.extend(Tile::new(geometry, coord, tiles.last()));
        }
        let (mut cores, mut channels, mut units) = (Vec::new(), Vec::new(), Vec::new());
        for (index, tile) in tiles.iter().enumerate() {
            cores.extend(tile.core().map(|_| CoreUnit::new(&engine, index, tile.coord)));
            let present = Channel::all(tile.kind).take(tile.channels.len());
            channels.extend(present.map(|channel| DmaChannel::new(index, tile, channel)));
            units.extend(tile.kind.modules().iter().map(|&module| EventUnit::new(index, module)));
        }
        let nodes = tiles.len() * NODES_PER_TILE;
        let agenda = Agenda::new(|role| match role {
            Role::Flow | Role::Router => nodes,
            Role::Channel => channels.len(),
            Role::Control => tiles.len(),
            Role::Core => cores.len(),
            Role::Taps => 1,
            Role::Events | Role::Trace => units.len(),
        });
        let mut array = Self {
            geometry: *geometry,
            options,
            agenda,
            horizon: 0,
            outbox: Outbox::default(),
            memories: TileMemories::new(geometry),
            claims: Claims::new(cores.len()),
            flows: Flows::new(nodes, options.executor == Executor::Reference),
            pacing: Pacing::new(geometry, &options),
            taps: Vec::new(),
            observers: Vec::new(),
            routes_stale: true,
            stirred_at: vec![0; geometry.columns.into()],
            has_west_edge: vec![false; geometry.columns.into()],
            tiles,
            cores,
            crew: None,
            channels,
            units,
        };
        (0..array.tiles.len()).for_each(|tile| array.power_on(tile));
        if options.check {
            array.attach(Checker::new(&array));
        }
        array
    }

    /// The shape of the array.
    pub fn geometry(&self) -> &Geometry {
        &self.geometry
    }

    /// The cycle that is about to happen. Register accesses take place at its start.
    pub fn now(&self) -> Time {
        self.agenda.now
    }

    /// Runs the array until the cycle `until`, or until a signal arrives or all falls quiet.
    pub fn advance(&mut self, until: Time, host: &mut dyn HostMemory) -> Pause {
        let until = until.clamp(self.now(), LAST_CYCLE);
        self.horizon = until.min(self.outbox.next_arrival());
        if self.routes_are_due() {
            self.trace_routes();
        }
        while let Some(actor) = self.agenda.next_before(self.horizon) {
            self.act(actor, host);
        }

        let waits = self.agenda.awake().next().is_some() || self.outbox.senders().next().is_some();
        let idle = !waits && self.flows.quiet_at() <= until;
        self.agenda.now = if idle { self.flows.quiet_at().max(self.now()) } else { self.horizon };
        self.settle_all(host);
        if self.outbox.receive(self.now()) {
            Pause::Signal
        } else if idle && self.outbox.senders().next().is_none() {
            Pause::Idle
        } else if self.now() < until {
            // The last words to move raised a fault, which is now on its way.
            self.advance(until, host)
        } else {
            Pause::Reached
        }
    }

    /// Lets time pass up to `time` in an array that [`Array::advance`] found idle. It does nothing
    /// to one that has work to do.
    pub fn skip_to(&mut self, time: Time) {
        let busy = self.routes_are_due()
            || self.agenda.awake().next().is_some()
            || self.flows.quiet_at() > self.now()
            || self.outbox.senders().next().is_some();
        if !busy {
            self.agenda.now = time.clamp(self.now(), LAST_CYCLE);
        }
    }

    fn act(&mut self, actor: Actor, host: &mut dyn HostMemory) {
        let index = actor.index();
        match actor.role() {
            Role::Flow => {
                self.settle(index, host);
                self.plan(index);
            }
            Role::Channel => self.run_channel(index, host),
            Role::Router => self.run_router(index, host),
            Role::Control => self.run_control_handler(index, host),
            Role::Core => self.run_core(index, host),
            Role::Taps => self.read_taps(host),
            Role::Events => self.run_events(index),
            Role::Trace => self.send_trace(index, host),
        }
    }

    /// The oldest token that has arrived.
    pub fn take_token(&mut self) -> Option<Token> {
        self.outbox.tokens.pop_front()
    }

    /// The oldest error interrupt that has arrived.
    pub fn take_error(&mut self) -> Option<ErrorInterrupt> {
        self.outbox.errors.pop_front()
    }

    /// The oldest fault. One that is still on its way is given too: no work ends well after it.
    pub fn take_fault(&mut self) -> Option<Fault> {
        self.outbox.take_fault()
    }

    /// Bundles that the cores in `columns` have executed since the array was made. Skipped passes
    /// of a spin do not count.
    pub fn bundles(&self, columns: Range<u8>) -> u64 {
        let tiles = &self.tiles[self.tiles_in(columns)];
        tiles.iter().filter_map(Tile::core).map(|core| self.cores[core].executed()).sum()
    }

    /// The numbers of the tiles in `columns`.
    pub(crate) fn tiles_in(&self, columns: Range<u8>) -> Range<usize> {
        let first =
            |column: u8| self.geometry.index(TileCoord::new(column.min(self.geometry.columns), 0));
        first(columns.start.min(columns.end))..first(columns.end)
    }

    pub(crate) fn signal(&mut self, signal: Signal) {
        let arrival = self.now() + RUN_AHEAD;
        self.horizon = self.horizon.min(arrival);
        self.outbox.send(arrival, signal);
    }

    pub(crate) fn fault(&mut self, tile: usize, cause: Cause) {
        self.signal(Signal::Fault(Fault { tile: self.tiles[tile].coord, cause }));
    }

    /// Faults because `register` asks for `feature`.
    pub(crate) fn unmodelled(&mut self, tile: usize, register: Register, feature: impl ToString) {
        let offset = register.offset(self.tiles[tile].kind).unwrap_or_default();
        self.fault(tile, Cause::Unmodelled { feature: feature.to_string(), offset });
    }

    /// Notes that something happened in `tile` that a spinning core may be waiting for.
    pub(crate) fn stir(&mut self, tile: usize) {
        self.stirred_at[usize::from(self.tiles[tile].coord.column)] = self.agenda.now;
    }
}
