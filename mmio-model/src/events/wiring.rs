//! What a module's registers connect its events to.

use std::array;

use bennu_regs::events::{BROADCAST_LINES, NONE, core, memory, memory_tile};
use bennu_regs::fields::core::{combo_event_control, edge_detection_event_control as edge};
use bennu_regs::{BroadcastSwitch, EventRegister, InterruptRegister, Module, Register};

use super::EventSet;
use super::trace::TraceWiring;
use crate::Array;
use crate::agenda::{Actor, Role};
use crate::cores::Action;
use crate::tile::Registers;

#[derive(Clone, Copy, Default)]
pub(super) struct CounterWiring {
    pub start: u8,
    pub stop: u8,
    pub reset: u8,
    /// The count that raises the counter's event.
    pub target: u32,
}

#[derive(Clone, Copy, Default)]
pub(super) struct EdgeDetector {
    pub event: u8,
    pub rising: bool,
    pub falling: bool,
}

/// The default connects nothing, as the reset values do.
#[derive(Default)]
pub(super) struct Wiring {
    /// Each group's event, and its enabled members.
    groups: Vec<(u8, EventSet)>,
    pub combo_inputs: [u8; 4],
    pub combo_operations: [u32; 3],
    pub edges: [EdgeDetector; 2],
    pub counters: [CounterWiring; 4],
    pub timer_reset: u8,
    /// The timer's value that raises its event, unless that is out of reach.
    pub timer_target: Option<u64>,
    pub broadcasts: [u8; BROADCAST_LINES as usize],
    /// The events that are inputs to each first-level interrupt controller.
    pub interrupts: [[u8; 4]; 2],
    pub core: Vec<(u8, Action)>,
    pub trace: TraceWiring,
}

impl Wiring {
    fn read(registers: &Registers, module: Module, core: Vec<(u8, Action)>) -> Self {
        let get = |register| registers.get(Register::Events(module, register));
        let event = |word, byte: usize| module.event_field().in_byte(byte as u8).get(word) as u8;
        let timer = [0, 1].map(|half| u64::from(get(EventRegister::TimerTrigger(half))));
        let (combos, edges) = (get(EventRegister::ComboControl), get(EventRegister::EdgeControl));
        Self {
            groups: groups(registers, module).collect(),
            combo_inputs: array::from_fn(|input| event(get(EventRegister::ComboInputs), input)),
            combo_operations: array::from_fn(|it| {
                combo_event_control::COMBO0.in_byte(it as u8).get(combos)
            }),
            edges: [0, 2].map(|byte| EdgeDetector {
                event: event(edges, byte.into()),
                rising: edge::EDGE_DETECTION_0_TRIGGER_RISING.in_byte(byte).is_set(edges),
                falling: edge::EDGE_DETECTION_0_TRIGGER_FALLING.in_byte(byte).is_set(edges),
            }),
            counters: array::from_fn(|counter| {
                let pair = get(EventRegister::CounterStartStop(counter as u8 / 2));
                CounterWiring {
                    start: event(pair, counter % 2 * 2),
                    stop: event(pair, counter % 2 * 2 + 1),
                    reset: event(get(EventRegister::CounterReset), counter),
                    target: get(EventRegister::CounterEventValue(counter as u8)),
                }
            }),
            timer_reset: event(get(EventRegister::TimerControl), 1),
            timer_target: Some(timer[1] << u32::BITS | timer[0]).filter(|&it| it < u64::MAX / 4),
            broadcasts: array::from_fn(|line| event(get(EventRegister::Broadcast(line as u8)), 0)),
            interrupts: [BroadcastSwitch::A, BroadcastSwitch::B].map(|switch| {
                let word =
                    registers.get(Register::Interrupt(InterruptRegister::FirstEvents(switch)));
                array::from_fn(|input| event(word, input))
            }),
            core,
            trace: TraceWiring::read(get, module),
        }
    }

    /// The events that something listens to, directly or through a group.
    fn heard(&self) -> EventSet {
        let counters = self.counters.iter().flat_map(|it| [it.start, it.stop, it.reset]);
        let mut heard: EventSet = counters
            .chain(self.combo_inputs)
            .chain(self.edges.map(|edge| edge.event))
            .chain([self.timer_reset])
            .chain(self.broadcasts)
            .chain(self.trace.heard())
            .chain(self.interrupts.into_iter().flatten())
            .chain(self.core.iter().map(|&(event, _)| event))
            .filter(|&event| event != NONE)
            .collect();
        for &(group, members) in &self.groups {
            if heard.contains(group) {
                heard |= members;
            }
        }
        heard
    }

    /// `events`, and the groups that they raise.
    pub fn with_groups(&self, events: EventSet) -> EventSet {
        with_groups(self.groups.iter().copied(), events)
    }
}

pub(super) fn with_groups(
    groups: impl Iterator<Item = (u8, EventSet)>,
    events: EventSet,
) -> EventSet {
    let raised = groups.filter(|&(_, members)| !(members & events).is_empty());
    events | raised.map(|(group, _)| group).collect()
}

/// Each group's event, and the members that its register enables.
pub(super) fn groups(
    registers: &Registers,
    module: Module,
) -> impl Iterator<Item = (u8, EventSet)> {
    (0..).zip(module.groups()).map(move |(index, group)| {
        let enabled = registers.get(Register::Events(module, EventRegister::GroupEnable(index)));
        let members = (0..group.members).filter(|bit| enabled >> bit & 1 != 0);
        (group.event, members.map(|bit| group.first + bit).collect())
    })
}

/// Whether silicon raises `event` in ordinary running and the model does not.
pub(super) fn is_unmodelled(module: Module, event: u8) -> bool {
    let own = module.select(
        matches!(event, core::SRS_OVERFLOW..=core::FP_INF),
        matches!(event, memory::GROUP_WATCHPOINT..=memory::WATCHPOINT_1),
        matches!(
            event,
            memory_tile::GROUP_WATCHPOINT..=memory_tile::WATCHPOINT_3
                | memory_tile::GROUP_MEMORY_CONFLICT..=memory_tile::CONFLICT_DM_BANK_15
        ),
        false,
    );
    own || event == module.combo_event(3)
}

impl Array {
    /// Follows a write to any register that connects a unit's events.
    pub(crate) fn rewire_events(&mut self, index: usize) {
        let super::EventUnit { tile, module, .. } = self.units[index];
        let core = self.core_triggers(tile).filter(|_| module == Module::Core).collect();
        let unit = &mut self.units[index];
        unit.wiring = Wiring::read(&self.tiles[tile].registers, module, core);
        let newly_heard = unit.wiring.heard() - unit.heard;
        unit.heard = unit.wiring.heard();
        // Nobody followed these wires until now, so they have no edge.
        let newly_heard = newly_heard - (unit.wires - unit.sampled);
        let high = unit.wiring.with_groups(unit.held) & newly_heard;
        for wires in [&mut unit.wires, &mut unit.inputs] {
            *wires = (*wires - newly_heard) | high;
        }
        unit.sampled |= high;
        unit.rewired = true;
        self.agenda.wake(Actor::new(Role::Events, index));
        self.review_taps(tile);
        if let Some(core) = self.tiles[tile].core() {
            self.review_observation(core);
        }
    }
}
