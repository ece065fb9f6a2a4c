//! Who waits for what, and whether anything can still happen.

mod code;
mod finished;
mod firmware;
mod inquiry;
mod locks;
mod members;
mod notes;
mod rehearsal;
mod report;
mod streams;
mod tally;
mod verdict;
mod view;

use std::ops::Range;

use bennu_regs::Direction;

pub(crate) use self::code::Code;
pub use self::report::{Obstacle, StreamEnd, Wait, Waiter};
pub(crate) use self::tally::Tally;
pub(crate) use self::view::{LockId, View};
use crate::Array;
use crate::agenda::Role;
use crate::cores::Stall;
use crate::dma::Phase;
use crate::locks::LockRequest;
use crate::stream::{Routing, Socket};
use crate::tile::Tile;

/// What a range of columns will do if it is left alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    /// Nothing, apart from timers and counters.
    Blocked,
    /// Cores will go round loops that change nothing.
    Spinning,
    /// Something.
    Working,
}

impl Array {
    /// What the tiles in `columns` will do if no register is written.
    pub fn can_advance(&self, columns: Range<u8>) -> Progress {
        let tiles = self.tiles_in(columns.clone());
        let Some((first, last)) =
            self.tiles[tiles.clone()].first().zip(self.tiles[tiles.clone()].last())
        else {
            return Progress::Blocked;
        };
        if self.routes_are_due()
            || self.outbox.senders().any(|tile| columns.contains(&tile.column))
            || self.flows.moving().iter().any(|&node| tiles.contains(&Socket::of(node).0))
        {
            return Progress::Working;
        }
        let stirred = &self.stirred_at[first.coord.column.into()..=last.coord.column.into()];
        let stirred_at = stirred.iter().copied().max().unwrap_or(0);
        let mut progress = Progress::Blocked;
        for actor in self.agenda.awake() {
            let index = actor.index();
            let tile = match actor.role() {
                Role::Flow | Role::Router => Socket::of(index).0,
                Role::Channel => self.channels[index].tile,
                Role::Control => index,
                Role::Core => self.cores[index].tile,
                Role::Events => self.units[index].tile,
                // A trace goes on for as long as a stall does, and ends none.
                Role::Taps | Role::Trace => continue,
            };
            match actor.role() {
                _ if !tiles.contains(&tile) => {}
                Role::Events if !self.events_matter(first.units.start..last.units.end) => {}
                Role::Core if self.cores[index].has_spun_since(stirred_at) => {
                    progress = Progress::Spinning
                }
                _ => return Progress::Working,
            }
        }
        progress
    }

    /// Every core, channel and packet in `columns` that is held up, and by what.
    pub fn waits(&mut self, columns: Range<u8>) -> Vec<Wait> {
        if self.routes_stale {
            self.trace_routes();
        }
        let mut waits = Vec::new();
        for index in self.tiles_in(columns) {
            let tile = &self.tiles[index];
            let core = tile.core().and_then(|core| {
                Some((Waiter::Core { pc: self.cores[core].core.pc() }, self.core_obstacle(core)?))
            });
            let channels = tile.channels.clone().filter_map(|index| {
                let channel = &self.channels[index];
                let (descriptor, queued) = (channel.descriptor, channel.queue.len());
                let waiter = Waiter::Channel { channel: channel.id, descriptor, queued };
                Some((waiter, self.channel_obstacle(index)?))
            });
            let packets = tile.switch.slaves.iter().filter_map(|slave| {
                let (id, obstacle) = match slave.routing {
                    Routing::Stuck(id) => (id, Obstacle::NoRoute),
                    Routing::Waiting(slot) => (slot.id, Obstacle::Arbiter(slot.arbiter)),
                    _ => return None,
                };
                Some((Waiter::Packet { port: slave.port, id }, obstacle))
            });
            let all = core.into_iter().chain(channels).chain(packets);
            waits.extend(all.map(|(waiter, obstacle)| Wait { tile: tile.coord, waiter, obstacle }));
        }
        waits
    }

    fn core_obstacle(&self, index: usize) -> Option<Obstacle> {
        let unit = &self.cores[index];
        let cascade = |side| {
            self.cascade_partner(index, side).map(|it| self.tiles[self.cores[it].tile].coord)
        };
        Some(match unit.stall {
            _ if !self.is_started(index) => return None,
            Some(Stall::Fault) => Obstacle::Faulted,
            _ if !self.may_run(index) => Obstacle::Halted { by_error: self.is_error_halted(index) },
            Some(Stall::Lock(_, request)) => self.lock_obstacle(request),
            Some(Stall::NoSuchLock(lock)) => Obstacle::NoSuchLock(lock),
            Some(Stall::StreamIn) => {
                Obstacle::Data { words: 1, from: self.source_of(unit.stream_in) }
            }
            Some(Stall::StreamOut) => {
                Obstacle::Room { words: 1, at: self.blockers_of(unit.stream_out) }
            }
            Some(Stall::CascadeIn) => Obstacle::CascadeData(cascade(self.cascade_sides(index).0)),
            Some(Stall::CascadeOut) => Obstacle::CascadeRoom(cascade(self.cascade_sides(index).1)),
            Some(Stall::Bus) => Obstacle::ProcessorBus,
            None if unit.has_spun_since(0) => Obstacle::Spin,
            None => return None,
        })
    }

    fn channel_obstacle(&self, index: usize) -> Option<Obstacle> {
        let channel = &self.channels[index];
        let (node, words) = (channel.node, channel.transfer.words_left());
        let stalled = self.is_stalled_on_stream(index);
        Some(match (channel.phase, channel.parked.front()) {
            (Phase::Failed, _) => Obstacle::Failed(channel.errors),
            (Phase::Acquiring(request), _) | (_, Some(&request)) => self.lock_obstacle(request),
            (Phase::Idle, _) => return None,
            _ if channel.is_paused() || !self.tiles[channel.tile].clocks.dma => Obstacle::Paused,
            (Phase::Finishing, _) => Obstacle::Counts,
            _ if !stalled => return None,
            _ if self.flows.nodes[node].held || self.flows.nodes[node].inlet.held => {
                Obstacle::Multiplexer
            }
            (Phase::AwaitingHeader, _) => Obstacle::Data { words: 1, from: self.source_of(node) },
            _ if channel.id.direction == Direction::S2mm => {
                Obstacle::Data { words, from: self.source_of(node) }
            }
            _ => Obstacle::Room { words, at: self.blockers_of(node) },
        })
    }

    fn lock_obstacle(&self, LockRequest { tile, action, operand }: LockRequest) -> Obstacle {
        let tile = &self.tiles[tile];
        let (holds, frozen) = (tile.locks.value(operand.lock), tile.locks.is_frozen(operand.lock));
        Obstacle::Lock { tile: tile.coord, action, operand, holds, frozen }
    }

    /// Where the words for `node` come from, if that is settled by a circuit or by a packet.
    fn source_of(&self, node: usize) -> Option<StreamEnd> {
        Some(self.flows.root(node)).filter(|&root| root != node).map(|root| self.stream_end(root))
    }

    /// The ends of the stream from `node` that take no words.
    fn blockers_of(&self, node: usize) -> Vec<StreamEnd> {
        self.flows.full_ends(node).into_iter().map(|end| self.stream_end(end)).collect()
    }

    fn stream_end(&self, node: usize) -> StreamEnd {
        let (index, socket) = Socket::of(node);
        let Tile { coord: tile, switch, channels, .. } = &self.tiles[index];
        let (tile, channel) =
            (*tile, self.channels[channels.clone()].iter().find(|it| it.node == node));
        match (channel, socket) {
            (Some(channel), _) => StreamEnd::Channel { tile, channel: channel.id },
            (None, Socket::Master(master)) => {
                StreamEnd::Port { tile, port: switch.masters[usize::from(master)].port }
            }
            (None, Socket::Slave(slave)) => {
                StreamEnd::Port { tile, port: switch.slaves[usize::from(slave)].port }
            }
        }
    }
}
