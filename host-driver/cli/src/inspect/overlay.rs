//! An overlay, tile by tile.

use std::fmt::{self, Write};

use bennu_regs::fields::core::core_control;
use bennu_regs::{CoreRegister, LockRegister, Register};

use super::routes;
use super::state::{ArrayState, TileState};

/// Appends the routes, then each tile that does more than pass streams on.
pub fn describe(report: &mut String, state: &ArrayState) -> fmt::Result {
    routes::describe(report, state)?;
    for (coord, tile) in &state.tiles {
        let mut details = String::new();
        describe_tile(&mut details, tile)?;
        if !details.is_empty() {
            write!(report, "\n  {} tile {coord}\n{details}", tile.kind)?;
        }
    }
    Ok(())
}

fn describe_tile(report: &mut String, tile: &TileState) -> fmt::Result {
    if tile.program_words > 0 {
        let is_enabled =
            core_control::ENABLE.is_set(tile.read(Register::Core(CoreRegister::Control)));
        let core = if is_enabled { "enabled" } else { "not enabled" };
        writeln!(report, "    program: {} bytes, core {core}", 4 * tile.program_words)?;
    }
    if tile.data_words > 0 {
        writeln!(report, "    data: {} bytes", 4 * tile.data_words)?;
    }
    let values = (0..tile.kind.locks())
        .map(|lock| (lock, tile.read(Register::Lock(LockRegister::Value(lock)))));
    let locks: Vec<_> = values
        .filter(|&(_, value)| value != 0)
        .map(|(lock, value)| format!("{lock} = {value}"))
        .collect();
    if !locks.is_empty() {
        writeln!(report, "    locks: {}", locks.join(", "))?;
    }
    for (channel, task) in &tile.tasks {
        writeln!(report, "    {channel} runs {task}")?;
    }
    for &id in &tile.descriptors {
        writeln!(report, "    descriptor {id}: {}", tile.descriptor(id))?;
    }
    Ok(())
}
