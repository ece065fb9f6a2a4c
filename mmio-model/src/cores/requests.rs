//! Serves what a core stops for: locks, streams, the cascade, registers and guarded memory.

use bennu_core::{Answer, Fault, Request, Stop, Window};
use bennu_regs::events::core as event;
use bennu_regs::fields::core::{accumulator_control, core_processor_bus};
use bennu_regs::fields::memory::dma_bd0_5::LOCK_ACQ_VALUE;
use bennu_regs::{CoreRegister, Field, LockAction, LockOperand, Register, Side, TileKind};

use super::{Stall, side_of};
use crate::agenda::{Actor, Role, Time};
use crate::locks::{Client, LockRequest};
use crate::observe::{Observation, Writer};
use crate::{Array, Cause, HostMemory};

/// The cycle for which a granted lock request freezes the core.
const LOCK_LATENCY: Time = 1;

/// The words that can be on their way between two cores, and the cycles that each takes.
const CASCADE_DEPTH: usize = 2;
const CASCADE_LATENCY: Time = 2;

/// A core finds its tile's registers in the upper half of its address space.
const REGISTER_OFFSET: Field = Field::new(0, 19);

/// The part of a register that a lock takes as its value: as much as a descriptor holds.
const LOCK_VALUE: Field = Field::new(0, LOCK_ACQ_VALUE.bits() as u8);

impl Array {
    /// Deals with a stop at its timestamp. Returns whether the core can go on.
    pub(super) fn serve(&mut self, index: usize, stop: &Stop, host: &mut dyn HostMemory) -> bool {
        let tile = self.cores[index].tile;
        let outcome = match stop {
            Stop::Limit | Stop::Spinning => return true,
            Stop::Guarded(window) => {
                let owner = self.beyond(tile, side_of(*window)).unwrap_or(tile);
                for channel in self.tiles[owner].channels.clone() {
                    self.settle(self.channels[channel].node, host);
                }
                return true;
            }
            Stop::Unmapped { .. } => {
                self.raise_core_event(index, event::DM_ACCESS_TO_UNAVAILABLE);
                return true;
            }
            // A request that waits at a lock is answered from there.
            _ if matches!(
                self.cores[index].stall,
                Some(Stall::Lock(..) | Stall::NoSuchLock(_) | Stall::Fault)
            ) =>
            {
                return false;
            }
            &Stop::Request(Request::Acquire { lock, value }) => {
                return self.serve_lock(index, LockAction::Acquire, lock, value);
            }
            &Stop::Request(Request::Release { lock, value }) => {
                return self.serve_lock(index, LockAction::Release, lock, value);
            }
            Stop::Fault(fault) => Err(self.report_core_fault(index, fault)),
            Stop::Request(request) => {
                if let Some(event) = event_of(request).filter(|_| self.cores[index].stall.is_none())
                {
                    self.raise_core_event(index, event);
                }
                let withdrawals = self.cores[index].withdrawals;
                let outcome = self.answer(index, request, host);
                if self.cores[index].withdrawals != withdrawals {
                    // The core has written the register that resets it.
                    return true;
                }
                outcome
            }
        };
        self.set_stall(index, outcome.as_ref().err().copied());
        outcome.map(|answer| self.cores[index].core.answer(answer)).is_ok()
    }

    #[cold]
    fn report_core_fault(&mut self, index: usize, fault: &Fault) -> Stall {
        let (tile, pc) = (self.cores[index].tile, self.cores[index].core.pc());
        self.fault(tile, Cause::Core { pc, fault: fault.clone() });
        match fault {
            Fault::OutsideProgram => self.raise_core_event(index, event::PM_ADDRESS_OUT_OF_RANGE),
            Fault::UnknownEncoding(_) => {
                self.raise_core_event(index, event::INSTR_DECOMPRESSION_ERROR)
            }
            Fault::Unmodelled(_) => {}
        }
        Stall::Fault
    }

    #[inline(never)]
    fn answer(
        &mut self,
        index: usize,
        request: &Request,
        host: &mut dyn HostMemory,
    ) -> Result<Answer, Stall> {
        match *request {
            Request::Acquire { .. } | Request::Release { .. } => {
                unreachable!("locks are served apart")
            }
            Request::ReadRegister { address } => {
                self.access_register(index, address, None, host).map(Answer::Word)
            }
            Request::WriteRegister { address, value } => {
                self.access_register(index, address, Some(value), host).map(|_| Answer::Done)
            }
            Request::ReadStream { blocking } => {
                let node = self.cores[index].stream_in;
                self.settle(node, host);
                let taken = self.flows.take(node, self.now());
                let answer = taken.map(|(word, last)| Answer::Stream { word, last });
                if answer.is_some() {
                    self.observe(Observation::StreamWord { core: index, is_write: false });
                }
                self.flows.nodes[node].watching = blocking && answer.is_none();
                self.plan(node);
                answer.or((!blocking).then_some(Answer::Refused)).ok_or(Stall::StreamIn)
            }
            Request::WriteStream { word, last, blocking } => {
                let node = self.cores[index].stream_out;
                self.prepare_to_send();
                self.settle(node, host);
                let answer = self.flows.put(node, word, last).then_some(Answer::Done);
                if answer.is_some() {
                    self.observe(Observation::StreamWord { core: index, is_write: true });
                }
                self.flows.nodes[node].inlet.watching = blocking && answer.is_none();
                self.plan(node);
                answer.or((!blocking).then_some(Answer::Refused)).ok_or(Stall::StreamOut)
            }
            Request::ReadCascade => self.read_cascade(index).ok_or(Stall::CascadeIn),
            Request::WriteCascade(ref word) => {
                self.write_cascade(index, **word).ok_or(Stall::CascadeOut)
            }
            Request::ReadTimer => {
                let unit = self.tiles[self.cores[index].tile].switch_unit();
                Ok(Answer::Timer(self.units[unit].timer(self.now())))
            }
            Request::Event(_) => Ok(Answer::Done),
            Request::Done => {
                self.finish_program(index);
                Ok(Answer::Done)
            }
        }
    }

    /// The commonest request, kept clear of the others' bookkeeping. Returns whether it is granted.
    fn serve_lock(&mut self, index: usize, action: LockAction, lock: u8, value: i32) -> bool {
        const LOCKS: u8 = TileKind::Compute.locks();
        let event = match action {
            LockAction::Acquire => event::INSTR_LOCK_ACQUIRE_REQ,
            LockAction::Release => event::INSTR_LOCK_RELEASE_REQ,
        };
        self.raise_core_event(index, event);
        self.cores[index].locks_used[action as usize] |= 1 << (u32::from(lock) % u64::BITS);
        let window = Window::ALL[usize::from(lock / LOCKS) % Window::ALL.len()];
        let owner = self.beyond(self.cores[index].tile, side_of(window));
        let Some(tile) = owner.filter(|&tile| self.tiles[tile].kind == TileKind::Compute) else {
            self.raise_core_event(index, event::LOCK_ACCESS_TO_UNAVAILABLE);
            self.set_stall(index, Some(Stall::NoSuchLock(lock)));
            return false;
        };
        let operand =
            LockOperand { lock: lock % LOCKS, value: LOCK_VALUE.get_signed(value as u32) as i8 };
        let request = LockRequest { tile, action, operand };
        let granted = self.request_lock(Client::Core(index), request);
        if granted {
            self.raise_core_event(index, event::LOCK_STALL);
            self.cores[index].time += LOCK_LATENCY;
            self.cores[index].core.answer(Answer::Done);
        } else {
            self.set_stall(index, Some(Stall::Lock(window, request)));
        }
        granted
    }

    /// Tells a core that the request that it left with a lock has been carried out.
    pub(crate) fn grant_core(&mut self, index: usize) {
        let unit = &mut self.cores[index];
        unit.core.answer(Answer::Done);
        (unit.stop, unit.time) = (None, self.agenda.now + LOCK_LATENCY);
        self.agenda.wake_at(unit.time, Actor::new(Role::Core, index));
        self.set_stall(index, None);
    }

    fn access_register(
        &mut self,
        index: usize,
        address: u32,
        value: Option<u32>,
        host: &mut dyn HostMemory,
    ) -> Result<u32, Stall> {
        const BUS: Register = Register::Core(CoreRegister::ProcessorBus);
        let tile = self.cores[index].tile;
        if !core_processor_bus::ENABLE.is_set(self.tiles[tile].registers.get(BUS)) {
            return Err(Stall::Bus);
        }
        let word = self.access_from_within(
            Writer::Core(index),
            tile,
            REGISTER_OFFSET.get(address),
            value,
            host,
        );
        if word.is_none() {
            let error = core_processor_bus::SLVERR_ON_ACCESS.mask();
            self.tiles[tile].registers.update(BUS, |flags| flags | error);
            self.raise_core_event(index, event::PROCESSOR_BUS_ERROR);
        }
        Ok(word.unwrap_or(0))
    }

    /// The side from which a core's cascade comes, and the side to which it goes.
    pub(crate) fn cascade_sides(&self, index: usize) -> (Side, Side) {
        let word = self.cores[index].controls.cascade;
        (
            if accumulator_control::INPUT.is_set(word) { Side::West } else { Side::North },
            if accumulator_control::OUTPUT.is_set(word) { Side::East } else { Side::South },
        )
    }

    /// The core on `side`, if its own cascade faces back.
    pub(crate) fn cascade_partner(&self, index: usize, side: Side) -> Option<usize> {
        let partner = self.tiles[self.beyond(self.cores[index].tile, Some(side))?].core()?;
        let (input, output) = self.cascade_sides(partner);
        [input, output].contains(&side.opposite()).then_some(partner)
    }

    fn read_cascade(&mut self, index: usize) -> Option<Answer> {
        let producer = self.cascade_partner(index, self.cascade_sides(index).0)?;
        let &(arrival, word) = self.cores[producer].cascade.front()?;
        if arrival > self.now() {
            self.agenda.wake_at(arrival, Actor::new(Role::Core, index));
            return None;
        }
        self.cores[producer].cascade.pop_front();
        self.observe(Observation::CascadeWord { core: producer, reader: Some(index) });
        if matches!(self.cores[producer].stall, Some(Stall::CascadeOut)) {
            self.agenda.wake(Actor::new(Role::Core, producer));
        }
        Some(Answer::Cascade(Box::new(word)))
    }

    fn write_cascade(&mut self, index: usize, word: [u8; 64]) -> Option<Answer> {
        let arrival = self.now() + CASCADE_LATENCY;
        let cascade = &mut self.cores[index].cascade;
        (cascade.len() < CASCADE_DEPTH).then(|| cascade.push_back((arrival, word)))?;
        self.observe(Observation::CascadeWord { core: index, reader: None });
        if let Some(consumer) = self.cascade_partner(index, self.cascade_sides(index).1)
            && matches!(self.cores[consumer].stall, Some(Stall::CascadeIn))
        {
            self.agenda.wake_by(arrival, Actor::new(Role::Core, consumer));
        }
        Some(Answer::Done)
    }

    #[inline]
    pub(super) fn raise_core_event(&mut self, index: usize, event: u8) {
        self.raise(self.tiles[self.cores[index].tile].switch_unit(), event);
    }
}

/// The event of the instruction that makes `request`.
fn event_of(request: &Request) -> Option<u8> {
    match request {
        Request::ReadStream { .. } => Some(event::INSTR_STREAM_GET),
        Request::WriteStream { .. } => Some(event::INSTR_STREAM_PUT),
        Request::ReadCascade => Some(event::INSTR_CASCADE_GET),
        Request::WriteCascade(_) => Some(event::INSTR_CASCADE_PUT),
        Request::Event(number) => {
            [event::INSTR_EVENT_0, event::INSTR_EVENT_1, event::INSTR_WARNING, event::INSTR_ERROR]
                .get(usize::from(*number))
                .copied()
        }
        _ => None,
    }
}
