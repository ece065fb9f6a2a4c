//! Slows transfers: to the rates measured on silicon, and at random.
//!
//! A paced transfer is offered to its stream, or asked of it, in pieces, with a pause after each.

use bennu_regs::{Direction, Geometry, TileKind};
use fastrand::Rng;

use crate::Options;
use crate::agenda::Time;
use crate::memory::WORD_BYTES;

/// What host memory gives and takes over all channels: ignite-xdna measured 26 to 28 GB/s each way.
const HOST_BYTES_A_SECOND: f64 = 27e9;
/// An interface tile reads 20 words in 21 cycles (xdna-emu).
const HOST_READ_WORDS_A_PAUSE: u64 = 20;
/// The channels take turns at host memory in pieces of this size.
const HOST_PIECE_WORDS: u64 = 8 * HOST_READ_WORDS_A_PAUSE;

/// Jitter cuts pieces of up to this many words, as a power of two.
const JITTER_PIECE_BITS: u32 = 11;

/// The longest pause of jitter, as a power of two. Host memory is far less regular than a tile's.
const fn jitter_pause_bits(kind: TileKind) -> u32 {
    kind.select(12, 8, 8)
}

pub(crate) struct Pacing {
    is_exact: bool,
    random: Option<Rng>,
    host_cycles_a_word: f64,
    /// By direction, when host memory has done all that has been asked of it.
    host_free_at: [Time; 2],
}

/// The next part of a transfer.
pub(super) struct Piece {
    pub words: u64,
    /// Cycles from its last word until the channel goes on.
    pub pause: Time,
    /// The channel does not go on before this, however soon the stream is done.
    pub not_before: Time,
}

impl Pacing {
    /// `None` if transfers go at the full rate of their streams.
    pub fn new(geometry: &Geometry, options: &Options) -> Option<Self> {
        (options.exact || options.jitter.is_some()).then(|| Self {
            is_exact: options.exact,
            random: options.jitter.map(Rng::with_seed),
            host_cycles_a_word: WORD_BYTES as f64 * geometry.clock_hz as f64 / HOST_BYTES_A_SECOND,
            host_free_at: [0; 2],
        })
    }

    /// A random delay. Half are zero, and among the rest each order of magnitude is as likely.
    pub(super) fn delay(&mut self, kind: TileKind) -> Time {
        match &mut self.random {
            Some(random) => u64::from(random.bool()) * spread(random, jitter_pause_bits(kind)),
            None => 0,
        }
    }

    /// The next piece of a transfer that has `words` words left.
    pub(super) fn piece(
        &mut self,
        kind: TileKind,
        direction: Direction,
        mut words: u64,
        now: Time,
    ) -> Piece {
        if let Some(random) = &mut self.random {
            words = words.min(spread(random, JITTER_PIECE_BITS));
        }
        let mut piece = Piece { words, pause: self.delay(kind), not_before: now };
        if self.is_exact && kind == TileKind::Interface {
            piece.words = words.min(HOST_PIECE_WORDS);
            if direction == Direction::Mm2s {
                piece.pause += piece.words / HOST_READ_WORDS_A_PAUSE;
            }
            let free_at = &mut self.host_free_at[direction as usize];
            let busy = (piece.words as f64 * self.host_cycles_a_word).round() as Time;
            *free_at = now.max(*free_at) + busy;
            piece.not_before = *free_at;
        }
        piece
    }

    /// How many words an MM2S channel reads at once when it starts, from memory that has
    /// `contiguous` words in a row. It finishes that much sooner than its stream does. These make
    /// 256 words take the 244 cycles of a compute tile and the 251 of a memory tile (xdna-emu).
    pub(super) fn prefetch(&self, kind: TileKind, contiguous: u64) -> u64 {
        let words = kind.select(0, 8, 15);
        if self.is_exact && contiguous >= words { words } else { 0 }
    }
}

/// A number from 1 to below 2<sup>`bits`</sup>, whose length in bits is uniform.
fn spread(random: &mut Rng, bits: u32) -> u64 {
    let least = 1 << random.u32(..bits);
    random.u64(least..2 * least)
}
