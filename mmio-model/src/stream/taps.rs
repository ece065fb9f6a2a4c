//! Raises the events of stream ports, and of channels that their streams hold up.
//!
//! Streams move in planned bursts, so these events cost something to work out. Only those that are
//! listened to are raised. A port that is part-way along a route shows the traffic at its start.

use bennu_regs::events::{DmaEvent, PortEvent};
use bennu_regs::fields::core::stream_switch_event_port_selection_0::{
    PORT_0_ID, PORT_0_MASTER_SLAVE,
};
use bennu_regs::{Direction, Port, Register, SwitchRegister};

use super::Socket;
use crate::agenda::{Actor, NEVER, Role, Time};
use crate::{Array, HostMemory};

/// The one actor that reads all taps.
const TAPS: Actor = Actor::new(Role::Taps, 0);

const SELECTORS: u8 = 8;
const SELECTORS_A_REGISTER: u8 = 4;
const PORT_EVENTS: [PortEvent; 4] =
    [PortEvent::Idle, PortEvent::Running, PortEvent::Stalled, PortEvent::Tlast];

#[derive(Clone, Copy)]
pub(crate) enum Tap {
    Port { tile: usize, selector: u8, place: Place },
    Channel(usize),
}

/// Where the words that pass a port are counted.
#[derive(Clone, Copy)]
pub(crate) enum Place {
    Leaving(usize),
    Entering(usize),
}

impl Array {
    /// Follows a change to what the units of `tile` listen to, or to what their events select.
    pub(crate) fn review_taps(&mut self, tile: usize) {
        if self.taps_of(tile).next().is_some() {
            (self.routes_stale, self.flows.dormant) = (true, false);
        }
    }

    /// Places the taps on newly traced routes.
    pub(super) fn place_taps(&mut self) {
        self.taps = (0..self.tiles.len()).flat_map(|tile| self.taps_of(tile)).collect();
        self.wake_taps();
    }

    pub(super) fn remove_taps(&mut self, tile: usize) {
        self.taps.retain(|&tap| match tap {
            Tap::Port { tile: tapped, .. } => tapped != tile,
            Tap::Channel(channel) => self.channels[channel].tile != tile,
        });
    }

    /// Has the taps read in this cycle, since a plan has changed.
    #[inline]
    pub(crate) fn wake_taps(&mut self) {
        if !self.taps.is_empty() {
            self.agenda.wake(TAPS);
        }
    }

    fn taps_of(&self, index: usize) -> impl Iterator<Item = Tap> {
        let tile = &self.tiles[index];
        let hears = |event| self.units[tile.switch_unit()].hears(event);
        let ports = (0..SELECTORS)
            .filter(move |&it| {
                PORT_EVENTS.iter().any(|&event| hears(tile.kind.port_event(event, it)))
            })
            .filter_map(move |selector| {
                Some(Tap::Port {
                    tile: index,
                    selector,
                    place: self.selected_port(index, selector)?,
                })
            });
        let channels = tile.channels.clone().filter(|&channel| {
            [DmaEvent::StalledStream, DmaEvent::StalledMemory]
                .into_iter()
                .any(|event| self.is_channel_event_heard(channel, event))
        });
        ports.chain(channels.map(Tap::Channel))
    }

    fn selected_port(&self, index: usize, selector: u8) -> Option<Place> {
        let tile = &self.tiles[index];
        let register = SwitchRegister::EventPorts(selector / SELECTORS_A_REGISTER);
        let (word, byte) =
            (tile.registers.get(Register::Switch(register)), selector % SELECTORS_A_REGISTER);
        let number = PORT_0_ID.in_byte(byte).get(word) as u8;
        let master = if PORT_0_MASTER_SLAVE.in_byte(byte).is_set(word) {
            number
        } else {
            Port::slave(tile.kind, number)?;
            match self.passes_straight_to(index, number) {
                Some(master) => master,
                None => return Some(Place::Leaving(Socket::Slave(number).node(index))),
            }
        };
        Port::master(tile.kind, master)?;
        let (node, _) = self.stretch_from(index, master);
        let ends_in_this_tile =
            self.channels[tile.channels.clone()].iter().any(|it| it.node == node);
        Some(if ends_in_this_tile { Place::Leaving(node) } else { Place::Entering(node) })
    }

    #[cold]
    pub(crate) fn read_taps(&mut self, host: &mut dyn HostMemory) {
        let mut next = NEVER;
        for index in 0..self.taps.len() {
            next = next.min(match self.taps[index] {
                Tap::Port { tile, selector, place } => self.read_port(tile, selector, place, host),
                Tap::Channel(channel) => self.read_channel(channel, host),
            });
        }
        self.agenda.wake_by(next, TAPS);
    }

    /// Returns when to read the port again.
    fn read_port(
        &mut self,
        tile: usize,
        selector: u8,
        place: Place,
        host: &mut dyn HostMemory,
    ) -> Time {
        let node = match place {
            Place::Leaving(node) => Some(node),
            Place::Entering(node) => self.flows.nodes[node].feeder,
        };
        let (traffic, next) = node.map_or((Default::default(), NEVER), |node| {
            self.settle(node, host);
            self.flows.traffic(node, self.now())
        });
        let is_idle = !traffic.is_running && !traffic.is_stalled;
        let levels = [is_idle, traffic.is_running, traffic.is_stalled, traffic.is_last];
        let (kind, unit) = (self.tiles[tile].kind, self.tiles[tile].switch_unit());
        for (event, high) in PORT_EVENTS.into_iter().zip(levels) {
            self.hold(unit, kind.port_event(event, selector), high);
        }
        next
    }

    /// Returns when to read the channel again.
    fn read_channel(&mut self, index: usize, host: &mut dyn HostMemory) -> Time {
        let (node, direction) = (self.channels[index].node, self.channels[index].id.direction);
        self.settle(node, host);
        let (traffic, next) = self.flows.traffic(node, self.now());
        self.hold_channel_event(index, DmaEvent::StalledStream, self.is_stalled_on_stream(index));
        if direction == Direction::S2mm {
            self.hold_channel_event(index, DmaEvent::StalledMemory, traffic.is_backed_up);
        }
        next
    }
}
