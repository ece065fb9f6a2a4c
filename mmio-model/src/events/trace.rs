//! A module's trace unit: it records eight events, and sends them as packets through the switch.

mod frames;

use std::array;
use std::collections::VecDeque;

use bennu_regs::events::NONE;
use bennu_regs::fields::core::{trace_control0, trace_control1, trace_status};
use bennu_regs::{EventRegister, Module, PacketHeader, PacketTag, Port, Register};

use self::frames::{Encoder, MOST_REPEATS};
use super::{EventSet, EventUnit};
use crate::agenda::{Actor, Role, Time};
use crate::stream::Socket;
use crate::{Array, HostMemory};

/// The words of a packet after its header.
const PAYLOAD_WORDS: usize = 7;
/// The words that can wait for the switch before the unit overruns.
const BUFFER_WORDS: usize = 256;

/// What frames hold beside their events. Only a core's unit has the choice.
mod mode {
    pub const TIME: u32 = 0;
    pub const ADDRESS: u32 = 1;
}

#[derive(Clone, Copy, Default)]
pub(super) struct TraceWiring {
    start: u8,
    stop: u8,
    events: [u8; 8],
    mode: u32,
    tag: PacketTag,
}

impl TraceWiring {
    pub fn read(get: impl Fn(EventRegister) -> u32, module: Module) -> Self {
        let event = |word, byte| module.event_field().in_byte(byte).get(word) as u8;
        let (control, packet) = (get(EventRegister::TraceControl), get(EventRegister::TracePacket));
        Self {
            start: event(control, 2),
            stop: event(control, 3),
            events: array::from_fn(|it| {
                event(get(EventRegister::TraceEvents(it as u8 / 4)), it as u8 % 4)
            }),
            mode: trace_control0::MODE.get(control),
            tag: PacketTag {
                id: trace_control1::ID.get(packet) as u8,
                packet_type: trace_control1::PACKET_TYPE.get(packet) as u8,
                out_of_order_id: 0,
            },
        }
    }

    /// What a unit that can be started listens to.
    pub fn heard(&self) -> impl Iterator<Item = u8> {
        [self.start, self.stop].into_iter().chain(self.events).filter(|_| self.start != NONE)
    }
}

/// With the values of its status register.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum State {
    #[default]
    Idle = 0,
    Running = 1,
    /// Events are lost until the switch has taken what waits.
    Overrun = 3,
}

#[derive(Default)]
pub(super) struct TraceUnit {
    state: State,
    /// The traced events that are high from the cycle `since` on, and the core's address then.
    mask: u8,
    pc: u32,
    since: Time,
    /// The cycle after the last one that a frame tells of.
    told_until: Time,
    encoder: Encoder,
    /// The rest of the packet that is being sent.
    packet: VecDeque<u32>,
}

impl TraceUnit {
    pub fn status(&self, wiring: &TraceWiring) -> u32 {
        trace_status::STATE.place(self.state as u32) | trace_status::MODE.place(wiring.mode)
    }

    /// Writes the frames of the cycles before `now`.
    fn catch_up(&mut self, mode: u32, now: Time) {
        if self.mask != 0 && self.since < now {
            match mode {
                mode::TIME => {
                    self.encoder.timed(self.mask, self.since - self.told_until, now - self.since);
                }
                _ => self.encoder.located(self.mask, self.pc, now - self.since),
            }
            (self.told_until, self.since) = (now, now);
            if self.encoder.words.len() > BUFFER_WORDS {
                (self.state, self.mask) = (State::Overrun, 0);
            }
        }
    }
}

impl EventUnit {
    /// Whether its trace needs the core's address in each cycle.
    pub fn traces_addresses(&self) -> bool {
        self.wiring.trace.start != NONE && self.wiring.trace.mode == mode::ADDRESS
    }

    /// Takes in the wires of the cycle `now`, which hold until the next call. Those of a cycle in
    /// which the trace starts or stops are not recorded. Returns whether it has started.
    fn record(&mut self, wires: &EventSet, pc: u32, now: Time) -> bool {
        let (timer, wiring, trace) = (self.timer(now), &self.wiring.trace, &mut self.trace);
        trace.catch_up(wiring.mode, now);
        (trace.mask, trace.pc, trace.since) = (0, pc, now);
        let starts = match trace.state {
            State::Idle => wires.contains(wiring.start),
            _ if wires.contains(wiring.stop) => {
                trace.encoder.flush(PAYLOAD_WORDS);
                trace.state = State::Idle;
                false
            }
            State::Overrun => trace.encoder.words.len() < PAYLOAD_WORDS,
            State::Running => {
                let high = (0..).zip(wiring.events).filter(|&(_, event)| wires.contains(event));
                trace.mask = high.fold(0, |mask, (slot, _)| mask | 1 << slot);
                false
            }
        };
        let starts = starts && trace.encoder.words.len() <= BUFFER_WORDS;
        if starts {
            trace.encoder.start(wiring.mode, timer, trace.state == State::Overrun);
            (trace.state, trace.told_until) = (State::Running, now + 1);
        }
        starts
    }
}

impl Array {
    /// Shows a trace unit the wires of this cycle.
    #[inline]
    pub(super) fn trace_events(&mut self, index: usize, wires: &EventSet) {
        let unit = &self.units[index];
        if unit.wiring.trace.start != NONE || unit.trace.state != State::Idle {
            self.record_trace(index, wires);
        }
    }

    #[inline(never)]
    fn record_trace(&mut self, index: usize, wires: &EventSet) {
        let (now, EventUnit { tile, module, rewired, .. }) = (self.now(), &self.units[index]);
        let (tile, module, rewired) = (*tile, *module, *rewired);
        let pc = self.tiles[tile].core().map_or(0, |core| self.cores[core].event_pc.1);
        let unit = &mut self.units[index];
        let has_started = unit.record(wires, pc, now);
        let TraceWiring { events, mode, .. } = unit.wiring.trace;
        if unit.trace.encoder.words.len() >= PAYLOAD_WORDS {
            self.agenda.wake(Actor::new(Role::Trace, index));
        } else if unit.trace.mask != 0 {
            self.agenda.wake_by(now + MOST_REPEATS, Actor::new(Role::Trace, index));
        }
        if has_started {
            self.agenda.wake_by(now + 1, Actor::new(Role::Events, index));
        }
        if has_started || rewired && unit.trace.state != State::Idle {
            let register = Register::Events(module, EventRegister::TraceControl);
            self.check_modelled(index, register, "tracing", &events);
            if !matches!(mode, mode::TIME | mode::ADDRESS) {
                self.unmodelled(tile, register, "execution trace");
            }
        }
    }

    /// The node where the packets of a unit enter its switch.
    pub(crate) fn trace_node(&self, index: usize) -> usize {
        let tile = self.units[index].tile;
        let port = Port::Trace((index - self.tiles[tile].units.start) as u8);
        Socket::entry(tile, self.tiles[tile].kind, port).expect("every trace unit has a port")
    }

    /// Sends the whole packets that a unit has, as far as its switch takes them.
    #[cold]
    pub(crate) fn send_trace(&mut self, index: usize, host: &mut dyn HostMemory) {
        let (now, node) = (self.now(), self.trace_node(index));
        self.prepare_to_send();
        self.settle(node, host);
        let EventUnit { tile, trace, wiring, .. } = &mut self.units[index];
        trace.catch_up(wiring.trace.mode, now);
        loop {
            if trace.packet.is_empty() && trace.encoder.words.len() >= PAYLOAD_WORDS {
                let header =
                    PacketHeader { tag: wiring.trace.tag, source: self.tiles[*tile].coord };
                trace.packet.push_back(header.encode());
                trace.packet.extend(trace.encoder.words.drain(..PAYLOAD_WORDS));
            }
            let last = trace.packet.len() == 1;
            if trace.packet.pop_front_if(|word| self.flows.put(node, *word, last)).is_none() {
                break;
            }
        }
        self.flows.nodes[node].inlet.watching = !trace.packet.is_empty();
        if trace.mask != 0 {
            self.agenda.wake_by(now + MOST_REPEATS, Actor::new(Role::Trace, index));
        }
        if trace.state == State::Overrun && trace.packet.is_empty() {
            self.agenda.wake_by(now + 1, Actor::new(Role::Events, index));
        }
        self.plan(node);
    }
}
