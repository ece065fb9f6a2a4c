//! The results, by block.

use std::collections::BTreeMap;
use std::fmt;

use super::reference::Register;

/// A group of registers that serve one purpose.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Block {
    /// Data and program memory, and their control.
    Memories,
    /// A core's own registers.
    CoreRegisters,
    /// Core control, status and debug.
    CoreControl,
    /// Locks.
    Locks,
    /// Buffer descriptors.
    Descriptors,
    /// DMA channels.
    Channels,
    /// Stream switches, their multiplexers and the control-packet handler.
    Streams,
    /// Events, groups, combos, edges and broadcast.
    Events,
    /// Timers and performance counters.
    Timers,
    /// Trace units and watchpoints.
    Trace,
    /// Interrupt controllers.
    Interrupts,
    /// Resets, clocks and isolation.
    Resets,
    /// Interfaces to the network and programmable logic of a Versal part, which Phoenix lacks.
    Versal,
    /// The mailbox, which is no part of AM025.
    Mailbox,
}

/// The beginnings of register names; the first that matches gives the block.
const PREFIXES: &[(Block, &[&str])] = &[
    (Block::Memories, &["DataMemory", "Program_Memory", "Memory_Control"]),
    (Block::CoreControl, &["Core_Control", "Core_Status", "Core_Processor", "Debug", "PC_Event"]),
    (Block::CoreControl, &["Enable_Events", "Reset_Event", "Error_Halt", "Accumulator"]),
    (Block::CoreRegisters, &["Core_"]),
    (Block::Locks, &["Lock"]),
    (Block::Descriptors, &["DMA_BD"]),
    (Block::Channels, &["DMA_"]),
    (Block::Streams, &["Stream_Switch", "Mux", "Demux", "Tile_Control_Packet", "Control_Packet"]),
    (Block::Events, &["Event_", "Combo", "Edge"]),
    (Block::Timers, &["Timer", "Performance"]),
    (Block::Trace, &["Trace", "WatchPoint"]),
    (Block::Interrupts, &["Interrupt"]),
    (Block::Resets, &["Tile_Control", "Module_", "Column_Clock", "AIE_Tile_Column"]),
    (Block::Versal, &["NoC_Interface", "PL_Interface", "AIE_AXIMM"]),
];

impl Block {
    pub(super) fn of(register: &Register) -> Self {
        let matches = |prefixes: &[&str]| prefixes.iter().any(|it| register.name.starts_with(it));
        let found = PREFIXES.iter().find(|(_, prefixes)| matches(prefixes));
        found.unwrap_or_else(|| panic!("{} belongs to no block", register.name)).0
    }

    fn title(self) -> &'static str {
        match self {
            Self::Memories => "memories",
            Self::CoreRegisters => "core registers",
            Self::CoreControl => "core control, debug",
            Self::Locks => "locks",
            Self::Descriptors => "descriptors",
            Self::Channels => "DMA channels",
            Self::Streams => "stream switches",
            Self::Events => "events",
            Self::Timers => "timers, counters",
            Self::Trace => "trace, watchpoints",
            Self::Interrupts => "interrupts",
            Self::Resets => "resets, clocks, isolation",
            Self::Versal => "Versal interfaces",
            Self::Mailbox => "mailbox",
        }
    }
}

/// How many of something held.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Score {
    /// Those that held.
    pub passed: usize,
    /// All that were tried.
    pub total: usize,
}

impl fmt::Display for Score {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{} of {}", self.passed, self.total))
    }
}

/// One line of the table.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Row {
    /// Registers on whose effect a behaviour check that passed relies.
    pub modelled: usize,
    /// The other registers, of which only the value is checked.
    pub stored: usize,
    /// Fields with the right reset value, access type and writable mask.
    pub fields: Score,
    /// Behaviour checks, counted once for each module that they run on.
    pub checks: Score,
}

/// What a run of the suite found. It prints as a table by block.
#[derive(Clone, Debug, Default)]
pub struct Report {
    /// The table.
    pub blocks: BTreeMap<Block, Row>,
    /// A line for each field and each check that failed.
    pub failures: Vec<String>,
    /// The registers counted as [`Row::stored`], as module and name.
    pub stored: Vec<String>,
}

impl Report {
    pub(super) fn row(&mut self, block: Block) -> &mut Row {
        self.blocks.entry(block).or_default()
    }

    pub(super) fn record(
        &mut self,
        block: Block,
        column: fn(&mut Row) -> &mut Score,
        failure: Option<String>,
    ) {
        let score = column(self.row(block));
        score.total += 1;
        score.passed += usize::from(failure.is_none());
        self.failures.extend(failure);
    }

    /// The sum of the rows.
    pub fn total(&self) -> Row {
        let add =
            |a: Score, b: Score| Score { passed: a.passed + b.passed, total: a.total + b.total };
        self.blocks.values().fold(Row::default(), |sum, row| Row {
            modelled: sum.modelled + row.modelled,
            stored: sum.stored + row.stored,
            fields: add(sum.fields, row.fields),
            checks: add(sum.checks, row.checks),
        })
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut line = |[block, modelled, stored, fields, checks]: [&dyn fmt::Display; 5]| {
            writeln!(f, "{block:26}{modelled:>10}{stored:>13}{fields:>15}{checks:>18}")
        };
        line([&"", &"registers", &"registers", &"", &""])?;
        line([&"block", &"modelled", &"only stored", &"fields", &"behaviour checks"])?;
        let rows = self.blocks.iter().map(|(block, row)| (block.title(), *row));
        for (title, row) in rows.chain([("all", self.total())]) {
            line([&title, &row.modelled, &row.stored, &row.fields, &row.checks])?;
        }
        Ok(())
    }
}
