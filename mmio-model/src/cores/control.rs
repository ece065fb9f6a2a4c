//! Reset, enable, halts and single steps of a core, by register and by event.

use bennu_core::Window;
use bennu_regs::events::{NONE, core as event};
use bennu_regs::fields::core::{
    core_control, core_status, debug_control0, debug_control1, debug_control2, debug_status,
    enable_events, error_halt_control, error_halt_event, pc_event0, reset_event,
};
use bennu_regs::{CoreRegister, Field, Register, Side};

use super::Stall;
use crate::Array;
use crate::agenda::{Actor, Role};
use crate::locks::Client;
use crate::observe::Observation;

/// What an event can do to a core.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Action {
    Enable,
    Disable,
    Reset,
    /// A debug halt, which sets this flag of the debug status.
    Halt(Field),
    Step,
    Resume,
    ErrorHalt,
}

/// The register and the field that name the event of each action.
const TRIGGERS: [(CoreRegister, Field, Action); 8] = {
    use debug_control1::*;
    use debug_status::{DEBUG_EVENT0_HALTED, DEBUG_EVENT1_HALTED};
    [
        (CoreRegister::EnableEvents, enable_events::ENABLE_EVENT, Action::Enable),
        (CoreRegister::EnableEvents, enable_events::DISABLE_EVENT, Action::Disable),
        (CoreRegister::ResetEvent, reset_event::RESET_EVENT, Action::Reset),
        (CoreRegister::DebugEvents, DEBUG_RESUME_CORE_EVENT, Action::Resume),
        (CoreRegister::DebugEvents, DEBUG_SINGLESTEP_CORE_EVENT, Action::Step),
        (CoreRegister::DebugEvents, DEBUG_HALT_CORE_EVENT0, Action::Halt(DEBUG_EVENT0_HALTED)),
        (CoreRegister::DebugEvents, DEBUG_HALT_CORE_EVENT1, Action::Halt(DEBUG_EVENT1_HALTED)),
        (CoreRegister::ErrorHaltEvent, error_halt_event::ERROR_HALT_CORE_EVENT, Action::ErrorHalt),
    ]
};

pub(super) struct Controls {
    enabled: bool,
    in_reset: bool,
    done: bool,
    error_halted: bool,
    /// The debug status register: zero unless a debug halt holds the core.
    halts: u32,
    /// Bundles that the core may issue although it is halted.
    steps: u64,
    /// The conditions that halt it, and the directions of its cascade, as their registers say.
    conditions: u32,
    pub cascade: u32,
    breakpoints: [Option<u32>; 4],
    /// The count of bundles at which the breakpoints were last compared.
    compared_at: Option<u64>,
    /// Whether events can stop it at any cycle.
    stops_on_events: bool,
    stepping: bool,
}

impl Default for Controls {
    fn default() -> Self {
        Self {
            enabled: false,
            in_reset: true,
            done: false,
            error_halted: false,
            halts: 0,
            steps: 0,
            conditions: 0,
            cascade: 0,
            breakpoints: [None; 4],
            compared_at: None,
            stops_on_events: false,
            stepping: false,
        }
    }
}

impl Controls {
    /// Whether the core must go one bundle at a time, with its state exact after each.
    pub fn is_stepping(&self) -> bool {
        self.stepping
    }

    pub fn count_steps(&mut self, bundles: u64) {
        self.steps = self.steps.saturating_sub(bundles);
    }

    fn halt(&mut self, cause: Field) {
        self.halts |= debug_status::DEBUG_HALTED.mask() | cause.mask();
    }
}

impl Array {
    /// Whether a core is enabled, out of reset and clocked.
    pub(crate) fn is_started(&self, index: usize) -> bool {
        let unit = &self.cores[index];
        unit.controls.enabled && !unit.controls.in_reset && self.tiles[unit.tile].clocks.core
    }

    /// Whether a core is started and not halted. A debug halt waits until its state is exact.
    pub(crate) fn may_run(&self, index: usize) -> bool {
        let super::CoreUnit { controls, core, .. } = &self.cores[index];
        self.is_started(index)
            && !controls.error_halted
            && (controls.halts == 0 || controls.steps > 0 || !core.is_exact())
    }

    pub(crate) fn is_error_halted(&self, index: usize) -> bool {
        self.cores[index].controls.error_halted
    }

    pub(crate) fn read_core(&self, index: usize, register: CoreRegister) -> Option<u32> {
        let controls = &self.cores[index].controls;
        let control = core_control::ENABLE.flag(controls.enabled)
            | core_control::RESET.flag(controls.in_reset);
        match register {
            CoreRegister::Control => Some(control),
            CoreRegister::Status => Some(
                control
                    | self.cores[index].stall.map_or(0, stall_flag)
                    | core_status::DEBUG_HALT.flag(controls.halts != 0 && controls.steps == 0)
                    | core_status::ERROR_HALT.flag(controls.error_halted)
                    | core_status::CORE_DONE.flag(controls.done),
            ),
            CoreRegister::DebugStatus => Some(controls.halts),
            CoreRegister::ErrorHalt => {
                Some(error_halt_control::ERROR_HALT.flag(controls.error_halted))
            }
            _ => None,
        }
    }

    pub(crate) fn write_core(&mut self, index: usize, register: CoreRegister, word: u32) {
        let tile = self.cores[index].tile;
        let value = self.tiles[tile].registers.write(Register::Core(register), word);
        let controls = &mut self.cores[index].controls;
        match register {
            CoreRegister::Control => {
                controls.enabled = core_control::ENABLE.is_set(value);
                controls.in_reset = core_control::RESET.is_set(value);
                controls.done &= !controls.enabled;
                if controls.in_reset {
                    self.reset_core(index);
                }
            }
            CoreRegister::DebugHalt => {
                controls.steps = debug_control0::SINGLE_STEP_COUNT.get(value).into();
                if debug_control0::DEBUG_HALT_BIT.is_set(value) {
                    controls.halt(Field::ABSENT);
                } else if controls.steps == 0 {
                    controls.halts = 0;
                }
            }
            CoreRegister::DebugConditions => controls.conditions = value,
            CoreRegister::PcEvent(number) => {
                controls.breakpoints[usize::from(number)] =
                    pc_event0::VALID.is_set(value).then(|| pc_event0::PC_ADDRESS.get(value));
            }
            CoreRegister::ErrorHalt => {
                controls.error_halted &= !error_halt_control::ERROR_HALT.is_set(word);
            }
            CoreRegister::Cascade => {
                controls.cascade = value;
                for side in [Side::South, Side::East] {
                    let consumer = self.cascade_partner(index, side);
                    consumer
                        .inspect(|&consumer| self.agenda.wake(Actor::new(Role::Core, consumer)));
                }
            }
            CoreRegister::EnableEvents
            | CoreRegister::ResetEvent
            | CoreRegister::DebugEvents
            | CoreRegister::ErrorHaltEvent => {
                let stops = self.core_triggers(tile).any(|(_, action)| action != Action::ErrorHalt);
                self.cores[index].controls.stops_on_events = stops;
                self.rewire_events(self.tiles[tile].switch_unit());
            }
            CoreRegister::Status | CoreRegister::DebugStatus | CoreRegister::ProcessorBus => {}
        }
        if self.is_started(index) {
            let events: Vec<_> = self.core_triggers(tile).map(|(event, _)| event).collect();
            let unit = self.tiles[tile].switch_unit();
            self.check_modelled(unit, Register::Core(register), "acting on", &events);
        }
        self.show_core_state(index);
    }

    /// The events that act on the core of `tile`, and what each does.
    pub(crate) fn core_triggers(&self, tile: usize) -> impl Iterator<Item = (u8, Action)> + '_ {
        let registers = &self.tiles[tile].registers;
        let triggers = TRIGGERS.into_iter().map(|(register, field, action)| {
            (field.get(registers.get(Register::Core(register))) as u8, action)
        });
        triggers.filter(|&(event, _)| event != NONE)
    }

    pub(crate) fn act_on_core(&mut self, index: usize, action: Action) {
        let unit = &mut self.cores[index];
        let mut occurred = |flag: Field| {
            let register = Register::Core(CoreRegister::EnableEvents);
            self.tiles[unit.tile].registers.update(register, |flags| flags | flag.mask());
        };
        let controls = &mut unit.controls;
        match action {
            Action::Enable => {
                (controls.enabled, controls.done) = (true, false);
                occurred(enable_events::ENABLE_EVENT_OCCURRED);
            }
            Action::Disable => {
                controls.enabled = false;
                occurred(enable_events::DISABLE_EVENT_OCCURRED);
            }
            Action::Halt(cause) => controls.halt(cause),
            Action::Step => controls.steps = 1,
            Action::Resume => controls.halts = 0,
            Action::ErrorHalt => controls.error_halted = true,
            Action::Reset => {
                controls.in_reset = true;
                self.reset_core(index);
            }
        }
        // The core has had its turn in this cycle.
        let unit = &mut self.cores[index];
        unit.time = unit.time.max(self.agenda.now + 1);
        self.show_core_state(index);
    }

    /// Carries out `done`.
    pub(super) fn finish_program(&mut self, index: usize) {
        let controls = &mut self.cores[index].controls;
        (controls.enabled, controls.done) = (false, true);
        self.show_core_state(index);
    }

    /// Raises the events of the address that a core is about to issue, and halts it if they say so.
    #[cold]
    pub(super) fn watch_program_counter(&mut self, index: usize) {
        let unit = &mut self.cores[index];
        let (pc, bundles) = (unit.core.pc(), unit.core.bundles());
        if !unit.core.is_exact() || unit.controls.compared_at.replace(bundles) == Some(bundles) {
            return;
        }
        let (breakpoints, events) =
            (unit.controls.breakpoints, self.tiles[unit.tile].switch_unit());
        for (event, range) in (event::PC_RANGE_0_1..).zip(breakpoints.as_chunks().0) {
            let inside =
                matches!(*range, [Some(first), Some(last)] if (first..=last).contains(&pc));
            self.hold(events, event, inside);
        }
        for (event, _) in
            (event::PC_0..).zip(breakpoints).filter(|&(_, address)| address == Some(pc))
        {
            self.raise(events, event);
            self.halt_if(index, debug_control2::PC_EVENT_HALT, debug_status::PC_EVENT_HALTED);
        }
    }

    fn halt_if(&mut self, index: usize, condition: Field, cause: Field) {
        let controls = &mut self.cores[index].controls;
        if condition.is_set(controls.conditions) {
            controls.halt(cause);
            self.show_core_state(index);
        }
    }

    #[inline]
    pub(super) fn set_stall(&mut self, index: usize, stall: Option<Stall>) {
        if stall.is_some() || self.cores[index].stall.is_some() {
            self.change_stall(index, stall);
        }
    }

    fn change_stall(&mut self, index: usize, stall: Option<Stall>) {
        let before = std::mem::replace(&mut self.cores[index].stall, stall).and_then(stall_event);
        let after = stall.and_then(stall_event);
        self.observe(Observation::Stalled { core: index });
        if before == after {
            return;
        }
        let events = self.tiles[self.cores[index].tile].switch_unit();
        before.inspect(|&event| self.hold(events, event, false));
        after.inspect(|&event| self.hold(events, event, true));
        let (condition, cause) = match after {
            Some(event::LOCK_STALL) => {
                (debug_control2::LOCK_STALL_HALT, debug_status::LOCK_STALL_HALTED)
            }
            Some(event::STREAM_STALL) => {
                (debug_control2::STREAM_STALL_HALT, debug_status::STREAM_STALL_HALTED)
            }
            _ => return,
        };
        self.halt_if(index, condition, cause);
    }

    /// Follows a change to a core's controls: shows it in the events, and lets the core go on.
    #[inline(never)]
    pub(crate) fn show_core_state(&mut self, index: usize) {
        let started = self.is_started(index);
        let unit = &mut self.cores[index];
        let controls = &mut unit.controls;
        controls.stepping = controls.halts != 0
            || controls.stops_on_events
            || controls.breakpoints.iter().any(Option::is_some);
        unit.core.set_stepping(controls.stepping);
        let (events, debug_halted) =
            (self.tiles[unit.tile].switch_unit(), unit.controls.halts != 0);
        let active = started && !debug_halted && !unit.controls.error_halted;
        if started {
            self.agenda.wake_by(unit.time.max(self.agenda.now), Actor::new(Role::Core, index));
        }
        self.hold(events, event::ACTIVE, active);
        self.hold(events, event::DISABLED, !started);
        self.hold(events, event::DEBUG_HALTED, debug_halted);
    }

    /// Sends a core back to the start of its program, and withdraws what it was waiting for.
    pub(super) fn reset_core(&mut self, index: usize) {
        self.withdraw_request(index);
        let unit = &mut self.cores[index];
        unit.core.reset();
        unit.cascade.clear();
        (unit.bank_stall, unit.banks, unit.backlog) = Default::default();
        if let Some(activity) = unit.core.activity() {
            activity.accesses.clear();
        }
        (unit.controls.done, unit.controls.error_halted) = (false, false);
    }

    pub(super) fn withdraw_request(&mut self, index: usize) {
        if let Some(Stall::Lock(_, request)) = self.cores[index].stall {
            self.withdraw_lock_request(Client::Core(index), request.tile);
        }
        self.set_stall(index, None);
        let unit = &mut self.cores[index];
        (unit.stop, unit.withdrawals) = (None, unit.withdrawals.wrapping_add(1));
        self.flows.nodes[unit.stream_in].watching = false;
        self.flows.nodes[unit.stream_out].inlet.watching = false;
    }

    /// Resets a core, its program memory and all that controls it.
    pub(crate) fn reset_core_module(&mut self, index: usize) {
        self.reset_core(index);
        self.cores[index].core.wipe();
        self.cores[index].shares_memory = false;
        self.cores[index].locks_used = [0; 2];
        self.cores[index].controls = Controls::default();
        self.agenda.cancel(Actor::new(Role::Core, index));
    }
}

fn stall_event(stall: Stall) -> Option<u8> {
    match stall {
        Stall::Lock(..) | Stall::NoSuchLock(_) => Some(event::LOCK_STALL),
        Stall::StreamIn | Stall::StreamOut => Some(event::STREAM_STALL),
        Stall::CascadeIn | Stall::CascadeOut => Some(event::CASCADE_STALL),
        Stall::Bus | Stall::Fault => None,
    }
}

fn stall_flag(stall: Stall) -> u32 {
    use core_status::*;
    let flag = match stall {
        Stall::Lock(Window::South, _) => LOCK_STALL_S,
        Stall::Lock(Window::West, _) => LOCK_STALL_W,
        Stall::Lock(Window::North, _) => LOCK_STALL_N,
        Stall::Lock(Window::Own, _) => LOCK_STALL_E,
        Stall::StreamIn => STREAM_STALL_SS0,
        Stall::StreamOut => STREAM_STALL_MS0,
        Stall::CascadeIn => CASCADE_STALL_SCD,
        Stall::CascadeOut => CASCADE_STALL_MCD,
        Stall::Bus => CORE_PROCESSOR_BUS_STALL,
        Stall::NoSuchLock(_) | Stall::Fault => Field::ABSENT,
    };
    flag.mask()
}
