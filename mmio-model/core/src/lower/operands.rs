//! Finds an instruction's operands, and when it reads and writes them.

use bennu_isa::{Access, Bypass, Family, Operand, Register, Slot, Target};

use super::Lowering;
use crate::place::Place;
use crate::step::{Input, Landing, Output, Phase, Port, Time};

const ISSUE: Time = Time::new(1, Phase::Read);
pub(super) const ZERO: Input = Input { place: Place::ZERO, time: ISSUE };
pub(super) const ONE: Input = Input { place: Place::ONE, time: ISSUE };

pub(super) fn place(register: Register) -> Place {
    Place::of(register).expect("groups that mix files are taken apart first")
}

/// A register that is read as the instruction issues.
pub(super) fn at_issue(register: Register) -> Input {
    Input { place: place(register), time: ISSUE }
}

impl Input {
    /// The same read, in another cycle.
    pub(super) fn in_cycle(self, cycle: u8) -> Self {
        Self { time: Time::new(cycle, Phase::Read), ..self }
    }
}

impl Lowering<'_> {
    pub(super) fn has(&self, operand: &str) -> bool {
        self.instruction.operand(operand).is_some()
    }

    pub(super) fn register(&self, operand: &str) -> Register {
        let register = self.instruction.operand(operand).and_then(Operand::register);
        register.unwrap_or_else(|| self.unknown())
    }

    /// The operand's value if it is an immediate, else zero.
    pub(super) fn immediate(&self, operand: &str) -> u32 {
        self.instruction.operand(operand).and_then(Operand::immediate).unwrap_or(0).cast_unsigned()
    }

    fn find(&self, target: Target, write: bool) -> Option<&'static Access> {
        self.instruction.spec.timing.iter().find(|it| it.target == target && it.write == write)
    }

    fn timing(&self, target: Target, write: bool) -> &'static Access {
        self.find(target, write).unwrap_or_else(|| self.unknown())
    }

    fn operand_timing(&self, operand: &str, write: bool) -> &'static Access {
        let position = self.instruction.spec.operand_position(operand);
        self.timing(Target::Operand(position.unwrap_or_else(|| self.unknown())), write)
    }

    /// The read of an operand; zero if it is an immediate or absent.
    pub(super) fn read(&self, operand: &str) -> Input {
        match self.instruction.operand(operand) {
            Some(Operand::Register(register)) => self.read_part(operand, register),
            _ => ZERO,
        }
    }

    /// The read of one of the registers that make up an operand.
    pub(super) fn read_part(&self, operand: &str, part: Register) -> Input {
        let access = self.operand_timing(operand, false);
        let phase = if is_bypassed(access, part) { Phase::BypassRead } else { Phase::Read };
        Input { place: place(part), time: Time::new(access.cycle, phase) }
    }

    pub(super) fn write(&self, operand: &str) -> Output {
        self.write_part(operand, self.register(operand))
    }

    pub(super) fn write_part(&self, operand: &str, part: Register) -> Output {
        let access = self.operand_timing(operand, true);
        let phase = if is_bypassed(access, part) { Phase::BypassWrite } else { Phase::Write };
        let port = self.port(part, access).filter(|_| operand != "ptr" && operand != "state");
        Output { port, ..Output::new(place(part), Time::new(access.cycle, phase)) }
    }

    /// The write port that silicon was seen to use. The pointer files have one, which loads and the
    /// move slot share; AMD's compiler treats their other writers as free.
    fn port(&self, register: Register, access: &Access) -> Option<Port> {
        let slot = match self.instruction.spec.slot {
            Slot::Lng => Slot::Mv,
            slot => slot,
        };
        match register.family() {
            Family::R | Family::Pair => Some(Port { file: Family::R, slot }),
            file @ (Family::P | Family::M | Family::Dn | Family::Dj | Family::Dc) => {
                (slot == Slot::Mv || access.cycle > 1).then_some(Port { file, slot: Slot::Mv })
            }
            _ => None,
        }
    }

    /// The read of a register that is not an operand, if the instruction makes one.
    pub(super) fn implicit(&self, register: Register) -> Option<Input> {
        let access = self.find(Target::Register(register), false)?;
        Some(at_issue(register).in_cycle(access.cycle))
    }

    /// The read of a control register.
    pub(super) fn control(&self, register: Register) -> Input {
        self.implicit(register).unwrap_or_else(|| self.unknown())
    }

    /// Whether lanes are signed: `d` forms ask a control register, and `s` forms are.
    pub(super) fn sign(&self, register: Register) -> Input {
        self.implicit(register).unwrap_or(ONE)
    }

    /// The write of a register that is not an operand.
    pub(super) fn write_implicit(&self, register: Register) -> Output {
        let cycle = self.timing(Target::Register(register), true).cycle;
        Output::new(place(register), Time::new(cycle, Phase::Write))
    }

    /// The write of a status register whose flags stay up.
    pub(super) fn sticky(&self, register: Register) -> Output {
        sticky_at(register, self.write_implicit(register).time)
    }

    /// The cycle in which the instruction reads or writes memory.
    pub(super) fn memory_cycle(&self, write: bool) -> u8 {
        self.timing(Target::Memory, write).cycle
    }

    /// A temporary that one step fills in `cycle`, for another to read.
    pub(super) fn latch(&mut self, bytes: u8, cycle: u8) -> (Output, Input) {
        let place = Place::allot(&mut self.bundle.temporaries_end, bytes);
        let time = Time::new(cycle, Phase::Raise);
        (Output::new(place, time), Input { place, time })
    }
}

/// Flags that rise in the same cycle as `time`.
pub(super) fn sticky_at(register: Register, time: Time) -> Output {
    Output { landing: Landing::Sticky, ..Output::new(place(register), time.in_phase(Phase::Raise)) }
}

fn is_bypassed(access: &Access, register: Register) -> bool {
    let family = register.family();
    let connected = match access.bypass {
        Some(Bypass::Mov) => matches!(family, Family::X | Family::Wl | Family::Wh),
        Some(Bypass::Vec) => true,
        None => false,
    };
    connected && access.bypass_only_for.is_none_or(|only| only == family)
}
