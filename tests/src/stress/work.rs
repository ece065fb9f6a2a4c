//! Small applications whose output depends only on their input.

use anyhow::Result;
use bennu::{ControlCode, Xclbin};
use bennu_regs::{Channel, Descriptor, TileCoord};
use bennu_toolchain::samples::Neon;
use bennu_toolchain::{Endpoint, Overlay, Script, assemble};
use fastrand::Rng;

use crate::fixtures::{BYTES, Fixture, HOST};

/// The words that one command adds to.
const ADDED_WORDS: u32 = 16;
const PICTURE_WIDTH: usize = 64;
const PICTURE_HEIGHT: usize = 32;

/// What a context computes.
#[derive(Clone, Copy, Debug)]
pub(super) enum Work {
    /// Copies a buffer through the last of this many columns.
    Copy(u8),
    /// Adds a number to each word, on a core and in place. So a command that ran twice, or on
    /// another context's overlay, gives a wrong result.
    Add(u8),
    /// The demo's filter, on a small picture.
    Filter(Neon),
}

impl Work {
    pub fn choose(rng: &mut Rng) -> Result<Self> {
        Ok(match rng.u8(..16) {
            0..2 => Self::Filter(Neon::new(PICTURE_WIDTH, PICTURE_HEIGHT)?),
            2..4 => Self::Copy(rng.u8(2..=5)),
            4..8 => Self::Copy(1),
            _ => Self::Add(rng.u8(1..64)),
        })
    }

    /// The most commands that a context gets. Work that is slow, or that makes all others take
    /// turns with it, gets few.
    pub fn lifetime(self) -> u64 {
        match self {
            Self::Copy(2..) | Self::Filter(_) => 128,
            Self::Copy(_) | Self::Add(_) => 1024,
        }
    }

    /// The interface tile whose first channels the overlay uses.
    pub fn host_tile(self) -> TileCoord {
        match self {
            Self::Copy(columns) => TileCoord::new(columns - 1, 0),
            Self::Add(_) | Self::Filter(_) => HOST,
        }
    }

    pub fn build(self) -> Result<(Xclbin, ControlCode)> {
        let files = |fixture: Fixture| (fixture.xclbin(), fixture.transaction());
        let (xclbin, code) = match self {
            Self::Copy(columns) => files(Fixture::copy(columns)),
            Self::Add(addend) => files(adder(addend)?),
            Self::Filter(neon) => neon.build().map(|it| (it.xclbin, it.control_code))?,
        };
        Ok((Xclbin::from_bytes(&xclbin)?, ControlCode::from_bytes(&code)?))
    }

    /// The size of each buffer. The first is the input and the last the output.
    pub fn buffer_bytes(self) -> Vec<usize> {
        match self {
            Self::Copy(_) => vec![BYTES; 2],
            Self::Add(_) => vec![4 * ADDED_WORDS as usize],
            Self::Filter(_) => {
                [1, 0].map(|more| 4 * PICTURE_WIDTH * (PICTURE_HEIGHT + more)).into()
            }
        }
    }

    pub fn reference(self, input: &[u8]) -> Vec<u8> {
        match self {
            Self::Copy(_) => input.to_vec(),
            Self::Add(addend) => {
                let words = input.as_chunks().0.iter().copied().map(u32::from_le_bytes);
                words.flat_map(|word| word.wrapping_add(addend.into()).to_le_bytes()).collect()
            }
            Self::Filter(neon) => neon.reference(input),
        }
    }
}

fn adder(addend: u8) -> Result<Fixture> {
    let nops = |count| "nop\n".repeat(count);
    let source = format!(
        "again: mov r1, SS\n{}add r1, r1, #{addend}\nj #again\nmov ms, r1\n{}",
        nops(7),
        nops(4)
    );
    let tile = TileCoord::new(0, 2);
    let (host, core) = (Endpoint::dma(HOST, 0), Endpoint::core(tile));
    let mut overlay = Overlay::new(1)?;
    overlay.program(tile, assemble(&source)?.bytes())?;
    overlay.route(host, &[core])?;
    overlay.route(core, &[host])?;

    let mut script = Script::new(1)?;
    for (id, channel) in [(0, Channel::mm2s(0)), (1, Channel::s2mm(0))] {
        script.transfer(0, channel, id, 0, &Descriptor::new(0, ADDED_WORDS))?;
    }
    script.wait(HOST, Channel::s2mm(0))?;
    Ok(Fixture { overlay, script })
}
