//! The cores, as the array sees them: when they run, what they ask for, and how they are controlled.

mod banks;
mod company;
mod control;
mod crew;
mod file;
mod follow;
mod requests;
mod run;

use std::collections::VecDeque;

use bennu_core::{Core, Detail, Engine, Stop, Window};
use bennu_regs::{Port, Side, TileCoord, TileKind};

use self::banks::{Backlog, Banks};
pub(crate) use self::control::Action;
use self::control::Controls;
pub(crate) use self::crew::Crew;
use self::run::SpinWatch;
use crate::agenda::Time;
use crate::locks::LockRequest;
use crate::stream::Socket;

/// Why a core's request has not been answered.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Stall {
    Lock(Window, LockRequest),
    /// The lock with this number is in no tile that the core can reach.
    NoSuchLock(u8),
    StreamIn,
    StreamOut,
    CascadeIn,
    CascadeOut,
    /// It accesses a register and its processor bus is not enabled.
    Bus,
    /// It has faulted.
    Fault,
}

/// A core, and its place in the array.
pub(crate) struct CoreUnit {
    pub tile: usize,
    pub core: Core,
    /// The cycle of its next bundle, or of its stop. This may be ahead of the array.
    time: Time,
    /// A channel of its tile that is starting guards its memory by then. No run goes past that.
    pub guarded_by: Time,
    /// Why its last run ended, until that has been dealt with.
    stop: Option<Stop>,
    pub stall: Option<Stall>,
    /// How often a reset or a jump from outside has withdrawn its request.
    withdrawals: u32,
    controls: Controls,
    spin: SpinWatch,
    /// It has used a neighbour's memory, or a neighbour has used its own. Only several host threads
    /// keep track of this.
    shares_memory: bool,
    /// The locks that it has asked to acquire, and to release, since its module was reset.
    pub locks_used: [u64; 2],
    /// What it tells of its work. With [`Detail::Bundles`] it is *followed*, one bundle at a time.
    detail: Detail,
    /// With [`Detail::Accesses`], those of its last run that have yet to meet the banks.
    backlog: Option<Backlog>,
    /// If it is followed: the last cycle in which it did something, and the instruction's address.
    pub event_pc: (Time, u32),
    /// Those of its own memory.
    banks: Banks,
    /// The cycles that it has yet to lose to a bank conflict.
    bank_stall: Time,
    pub stream_in: usize,
    pub stream_out: usize,
    /// What it has written to the cascade, and when each word arrives.
    cascade: VecDeque<(Time, [u8; 64])>,
}

impl CoreUnit {
    pub fn new(engine: &Engine, tile: usize, coord: TileCoord) -> Self {
        let port = "a compute tile's switch has ports for its core";
        Self {
            tile,
            core: Core::new(engine, u32::from(coord.column) << u16::BITS | u32::from(coord.row)),
            time: 0,
            guarded_by: 0,
            stop: None,
            stall: None,
            withdrawals: 0,
            controls: Controls::default(),
            spin: SpinWatch::default(),
            shares_memory: false,
            detail: Detail::None,
            backlog: None,
            event_pc: (0, 0),
            banks: Banks::default(),
            bank_stall: 0,
            locks_used: [0; 2],
            stream_in: Socket::exit(tile, TileKind::Compute, Port::Core).expect(port),
            stream_out: Socket::entry(tile, TileKind::Compute, Port::Core).expect(port),
            cascade: VecDeque::new(),
        }
    }

    pub fn executed(&self) -> u64 {
        self.core.bundles() - self.core.skipped()
    }
}

/// The neighbour whose memory and locks a window shows; `None` for the core's own.
pub(crate) const fn side_of(window: Window) -> Option<Side> {
    match window {
        Window::South => Some(Side::South),
        Window::West => Some(Side::West),
        Window::North => Some(Side::North),
        Window::Own => None,
    }
}
