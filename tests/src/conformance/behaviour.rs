//! What registers do. Each check starts on a freshly booted array.
//!
//! Unless a comment says otherwise, what is expected is AM025's description of the field. "Silicon"
//! marks what the xdna-emu project measured on a Phoenix (`docs/fidelity-gaps`).

use super::probe::Probe;
use super::report::Block;
use super::unit::Unit;

pub struct Check {
    pub name: &'static str,
    /// The check runs once for each.
    pub units: &'static [Unit],
    pub run: fn(&mut Probe, Unit),
}

/// Lists a file's checks, as `FUNCTION: UNITS`.
macro_rules! checks {
    ($($run:ident: $units:expr,)+) => {
        pub const CHECKS: &[super::Check] =
            &[$(super::Check { name: stringify!($run), units: $units, run: $run }),+];
    };
}

mod broadcast;
mod channels;
mod circuits;
mod control_packets;
mod core_control;
mod core_ports;
mod descriptors;
mod events;
mod interrupts;
mod locks;
mod memories;
mod packets;
mod program;
mod resets;
mod stream_modes;
mod timers;

pub fn all() -> impl Iterator<Item = (Block, &'static Check)> {
    let files = [
        (Block::Memories, memories::CHECKS),
        (Block::CoreRegisters, program::CHECKS),
        (Block::CoreControl, core_control::CHECKS),
        (Block::CoreControl, core_ports::CHECKS),
        (Block::Locks, locks::CHECKS),
        (Block::Descriptors, descriptors::CHECKS),
        (Block::Channels, channels::CHECKS),
        (Block::Channels, stream_modes::CHECKS),
        (Block::Streams, circuits::CHECKS),
        (Block::Streams, packets::CHECKS),
        (Block::Streams, control_packets::CHECKS),
        (Block::Events, events::CHECKS),
        (Block::Events, broadcast::CHECKS),
        (Block::Timers, timers::CHECKS),
        (Block::Interrupts, interrupts::CHECKS),
        (Block::Resets, resets::CHECKS),
    ];
    files.into_iter().flat_map(|(block, checks)| checks.iter().map(move |check| (block, check)))
}
