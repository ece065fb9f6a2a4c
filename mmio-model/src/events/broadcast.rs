//! The sixteen broadcast lines, and the switches that carry them from module to module.
//!
//! Every tile has a western and an eastern switch: A and B, or in a compute tile those of the core
//! and of the memory module. Lines go on vertically, and turn west and east; they never turn back.

use std::collections::VecDeque;

use bennu_regs::{
    BroadcastSwitch, EventRegister, InterruptRegister, MaskAccess, Module, Register, Side,
};

use crate::Array;
use crate::agenda::{Actor, NEVER, Role, Time};

/// Cycles from one switch to the next: so 2 from tile to tile vertically, and 4 horizontally.
const HOP: Time = 2;

pub(super) const SWITCHES: [BroadcastSwitch; 2] = [BroadcastSwitch::A, BroadcastSwitch::B];

/// The lines that are high, for each switch of a module and each [`Side`] of it.
pub(super) type Lines = [[u16; 4]; 2];

#[derive(Default)]
pub(super) struct Broadcasts {
    inputs: Lines,
    outputs: Lines,
    /// Changes on their way to the inputs: when, the switch, the side, and the lines.
    arriving: VecDeque<(Time, usize, Side, u16)>,
}

impl Broadcasts {
    pub fn next_arrival(&self) -> Time {
        self.arriving.front().map_or(NEVER, |&(time, ..)| time)
    }
}

/// What comes into a module in one cycle.
pub(super) struct Incoming {
    /// What its switches take.
    pub lines: Lines,
    /// What comes to each from the north, even if the switch does not take it.
    pub from_north: [u16; 2],
}

impl Incoming {
    pub fn at(&self, switch: usize) -> u16 {
        self.lines[switch].iter().fold(0, |all, lines| all | lines)
    }

    pub fn seen_by_module(&self) -> u16 {
        self.at(0)
    }
}

impl Array {
    /// Which of its tile's two switches a unit's switch is: 0 the western, 1 the eastern.
    fn half_of(&self, unit: usize, switch: usize) -> usize {
        switch + usize::from(self.units[unit].module == Module::Memory)
    }

    /// The unit and the switch on `side` of a switch.
    fn switch_beside(&self, unit: usize, switch: usize, side: Side) -> Option<(usize, usize)> {
        let (tile, half) = (self.units[unit].tile, self.half_of(unit, switch));
        let (tile, half) = match (side, half) {
            (Side::East, 0) | (Side::West, 1) => (tile, 1 - half),
            (Side::East | Side::West, _) => (self.neighbour(tile, side)?, 1 - half),
            (Side::North | Side::South, _) => (self.neighbour(tile, side)?, half),
        };
        let units = &self.tiles[tile].units;
        Some(if units.len() == 1 { (units.start, half) } else { (units.start + half, 0) })
    }

    pub(super) fn receive_broadcasts(&mut self, index: usize) -> Incoming {
        let (now, broadcasts) = (self.agenda.now, &mut self.units[index].broadcasts);
        while let Some((_, switch, side, lines)) =
            broadcasts.arriving.pop_front_if(|it| it.0 <= now)
        {
            broadcasts.inputs[switch][side as usize] = lines;
        }
        let mut incoming = Incoming { lines: broadcasts.inputs, from_north: [0; 2] };
        let tile = &self.tiles[self.units[index].tile];
        for (switch, lines) in
            incoming.lines.iter_mut().enumerate().filter(|(_, it)| **it != [0; 4])
        {
            let inner_side = [Side::East, Side::West][self.half_of(index, switch)];
            for side in
                Side::ALL.into_iter().filter(|&it| it != inner_side && tile.is_isolated_from(it))
            {
                lines[side as usize] = 0;
            }
            incoming.from_north[switch] = lines[Side::North as usize];
            let blocked = InterruptRegister::BlockNorth(SWITCHES[switch], MaskAccess::Value);
            lines[Side::North as usize] &=
                !(tile.registers.get(Register::Interrupt(blocked)) as u16);
        }
        incoming
    }

    /// Sends on what comes in, with the lines that the module itself drives on each switch.
    pub(super) fn pass_broadcasts(&mut self, index: usize, incoming: &Incoming, own: [u16; 2]) {
        let super::EventUnit { tile, module, .. } = self.units[index];
        let outputs = [0, 1].map(|switch| {
            let [south, west, north, east] = incoming.lines[switch];
            Side::ALL.map(|side| {
                let passing = match side {
                    Side::South => north,
                    Side::North => south,
                    Side::West => east | north | south,
                    Side::East => west | north | south,
                };
                let block = EventRegister::Block(SWITCHES[switch], side, MaskAccess::Value);
                match own[switch] | passing {
                    0 => 0,
                    lines => {
                        lines
                            & !(self.tiles[tile].registers.get(Register::Events(module, block))
                                as u16)
                    }
                }
            })
        });
        self.drive_broadcasts(index, outputs);
    }

    pub(crate) fn drive_broadcasts(&mut self, index: usize, outputs: Lines) {
        let before = std::mem::replace(&mut self.units[index].broadcasts.outputs, outputs);
        for (switch, side) in [0, 1].into_iter().flat_map(|it| Side::ALL.map(|side| (it, side))) {
            let lines = outputs[switch][side as usize];
            if lines != before[switch][side as usize]
                && let Some((unit, switch)) = self.switch_beside(index, switch, side)
            {
                let arrival = self.now() + HOP;
                self.units[unit].broadcasts.arriving.push_back((
                    arrival,
                    switch,
                    side.opposite(),
                    lines,
                ));
                self.agenda.wake_by(arrival, Actor::new(Role::Events, unit));
            }
        }
    }

    /// Has a unit look again at the lines around it, if any is high.
    pub(crate) fn review_broadcasts(&mut self, index: usize) {
        let unit = &self.units[index];
        let drives = unit.wiring.broadcasts.iter().any(|&event| unit.wires.contains(event));
        if drives
            || unit.broadcasts.inputs != Lines::default()
            || unit.module == Module::Shim && self.is_interrupting(unit.tile)
        {
            self.agenda.wake(Actor::new(Role::Events, index));
        }
    }
}
