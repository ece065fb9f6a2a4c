//! One cycle of a module's event logic.

use bennu_regs::Module;
use bennu_regs::events::{BROADCAST_LINES, NONE, TIMER_SYNC, TIMER_VALUE_REACHED};

use super::{EventSet, EventUnit};
use crate::Array;
use crate::agenda::{Actor, NEVER, Role, Time};

impl EventUnit {
    /// The wires of the cycle `now`, given the broadcast lines that come in.
    fn evaluate(&mut self, now: Time, lines: u16) -> EventSet {
        let (module, wiring) = (self.module, &self.wiring);
        let mut wires = self.held | self.raised;
        wires.set(NONE, false);
        for line in (0..BROADCAST_LINES).filter(|line| lines >> line & 1 != 0) {
            wires.insert(module.broadcast_event(line));
        }
        for (event, _) in self.alarms().filter(|&(_, time)| time == now) {
            wires.insert(event);
        }

        // Combos and edge detectors see each other's outputs one cycle later.
        let derived =
            (0..3).map(|it| module.combo_event(it)).chain([0, 1].map(|it| module.edge_event(it)));
        let inputs = wiring.with_groups(wires | (self.wires & derived.collect()));
        let [a, b, c, d] = wiring.combo_inputs.map(|event| inputs.contains(event));
        let [first, second, third] = wiring.combo_operations;
        let (left, right) = (combine(first, a, b), combine(second, c, d));
        for (combo, high) in (0..).zip([left, right, combine(third, left, right)]) {
            wires.set(module.combo_event(combo), high || wires.contains(module.combo_event(combo)));
        }
        for (detector, edge) in (0..).zip(wiring.edges) {
            let fires = match (self.inputs.contains(edge.event), inputs.contains(edge.event)) {
                (false, true) => edge.rising,
                (true, false) => edge.falling,
                _ => false,
            };
            if fires {
                wires.insert(module.edge_event(detector));
            }
        }
        self.inputs = inputs;
        self.sampled =
            self.held | self.raised | module.groups().iter().map(|it| it.event).collect();
        wiring.with_groups(wires)
    }

    /// The events that the timer and the counters will raise if nothing changes, and when.
    fn alarms(&self) -> impl Iterator<Item = (u8, Time)> {
        let timer = self.wiring.timer_target.map(|it| (TIMER_VALUE_REACHED, self.timer_zero + it));
        let counters = (0..).zip(self.counters.iter().zip(self.wiring.counters));
        // A target of zero is the reset value, and is only reached by overflow.
        let counters = counters.filter(|(_, (_, wiring))| wiring.target != 0);
        timer.into_iter().chain(counters.filter_map(|(index, (counter, wiring))| {
            Some((self.module.counter_event(index), counter.reaches(wiring.target)?))
        }))
    }
}

/// A combo's operation: and, and not, or, or not.
fn combine(operation: u32, first: bool, second: bool) -> bool {
    match operation {
        0 => first && second,
        1 => first && !second,
        2 => first || second,
        _ => first || !second,
    }
}

impl Array {
    #[inline(never)]
    pub(crate) fn run_events(&mut self, index: usize) {
        let now = self.now();
        // What the logic causes reaches it in the next cycle, or it could go round for ever in one.
        if self.units[index].evaluated_at.replace(now) == Some(now) {
            return self.agenda.wake_at(now + 1, Actor::new(Role::Events, index));
        }
        let incoming = self.receive_broadcasts(index);
        let unit = &mut self.units[index];
        let wires = unit.evaluate(now, incoming.seen_by_module());
        let before = std::mem::replace(&mut unit.wires, wires);
        let raised = std::mem::take(&mut unit.raised);
        let rising = (wires - before) | raised;
        unit.risen |= wires - unit.sampled;
        if rising.contains(unit.module.error_group_event()) {
            unit.erred_at = Some(now);
        }
        for (counter, wiring) in unit.counters.iter_mut().zip(unit.wiring.counters) {
            counter.follow(wiring, &wires, now);
        }
        if rising.contains(unit.wiring.timer_reset) {
            unit.timer_zero = now;
            unit.raised.insert(TIMER_SYNC);
        }

        // Held events that nobody hears change without notice, and need no second look.
        let steady = ((wires - before) | (before - wires)) - unit.held == EventSet::EMPTY
            && ((wires - before) & unit.heard).is_empty()
            && (raised | unit.raised).is_empty();
        let alarm = unit.alarms().map(|(_, time)| time).filter(|&time| time > now).min();
        let next = if steady { alarm.unwrap_or(NEVER) } else { now + 1 };
        self.agenda
            .wake_by(next.min(unit.broadcasts.next_arrival()), Actor::new(Role::Events, index));

        self.trace_events(index, &wires);
        let unit = &mut self.units[index];
        let (tile, module) = (unit.tile, unit.module);
        let triggers = if std::mem::take(&mut unit.rewired) { wires } else { rising };
        let actions = unit.wiring.core.iter().filter(|&&(event, _)| triggers.contains(event));
        let actions: Vec<_> = actions.map(|&(_, action)| action).collect();
        let lines = (0..).zip(unit.wiring.broadcasts).filter(|&(_, event)| wires.contains(event));
        let mut own = [lines.fold(0, |lines, (line, _)| lines | 1 << line), 0];
        if module == Module::Shim {
            self.run_interrupt_controllers(index, &incoming, &mut own);
        }
        self.pass_broadcasts(index, &incoming, own);
        if let Some(core) = self.tiles[tile].core() {
            actions.into_iter().for_each(|action| self.act_on_core(core, action));
        }
    }
}
