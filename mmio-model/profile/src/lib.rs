//! Makes sense of the model's [`Recording`]: the bottleneck, the hot loops and the bytes moved, as
//! data, as a trace for Perfetto and as a web page.

mod bottleneck;
mod critical;
mod figures;
mod loops;
mod report;
mod text;
mod trace;

use std::ops::Range;

pub use bennu_model::profile::Recording;
use bennu_regs::{Geometry, TileCoord};

pub use self::bottleneck::{Bottleneck, BottleneckKind};
pub use self::figures::{CoreProfile, Traffic};

/// A recording, and what the host knows about it.
#[derive(Clone, Debug, Default)]
pub struct Run {
    /// What the model counted.
    pub recording: Recording,
    /// What to call it. Like all the text here, it may hold any characters.
    pub title: String,
    /// Why the last command to fail did.
    pub failure: Option<String>,
    /// The names of code, where they are known.
    pub functions: Vec<Function>,
}

/// A named stretch of a core's program memory.
#[derive(Clone, Debug)]
pub struct Function {
    /// The core's tile.
    pub tile: TileCoord,
    /// Its addresses.
    pub addresses: Range<u32>,
    /// Its name.
    pub name: String,
}

impl Run {
    fn function(&self, tile: TileCoord, pc: u32) -> Option<&str> {
        let holds = |it: &&Function| it.tile == tile && it.addresses.contains(&pc);
        self.functions.iter().find(holds).map(|function| function.name.as_str())
    }

    /// The partition, which has no columns if no command has run.
    fn geometry(&self) -> Geometry {
        self.recording.geometry.unwrap_or(Geometry { columns: 0, ..Geometry::PHOENIX })
    }

    fn seconds(&self) -> f64 {
        self.recording.cycles as f64 / self.geometry().clock_hz as f64
    }

    /// What part of the whole time `cycles` are.
    fn share(&self, cycles: u64) -> f64 {
        ratio(cycles, self.recording.cycles)
    }
}

/// Zero if `whole` is.
fn ratio(part: u64, whole: u64) -> f64 {
    if whole == 0 { 0.0 } else { part as f64 / whole as f64 }
}
