//! Byte permutations, worked out at compile time for each host instruction set.

use crate::permute::ZEROED;

/// The most 16-byte chunks of the source that one chunk of a result may draw on.
pub const MAX_PICKS: usize = 4;

/// Where each of 64 bytes comes from in a 128-byte source.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
pub struct Route {
    /// The index of each byte, or [`ZEROED`].
    pub sources: [u8; 64],
    /// For a host that shuffles only within chunks: each half of the result is the OR of its picks.
    pub picks: [[Pick; MAX_PICKS]; 2],
    pub pick_counts: [usize; 2],
    /// One bit for each byte that is not zeroed.
    pub present: u64,
    /// Whether any byte comes from the upper 64.
    pub uses_high: bool,
}

/// Two chunks of the source side by side, and a shuffle within each.
#[derive(Clone, Copy)]
pub struct Pick {
    pub control: [u8; 32],
    pub chunks: [u8; 2],
}

impl Route {
    pub const EMPTY: Route = Route {
        sources: [ZEROED; 64],
        picks: [[Pick { control: [ZEROED; 32], chunks: [0; 2] }; MAX_PICKS]; 2],
        pick_counts: [0; 2],
        present: 0,
        uses_high: false,
    };

    pub const fn new(sources: &[u8; 64]) -> Route {
        let mut route = Route::EMPTY;
        route.sources = *sources;
        let mut chunks_seen = [0; 4];
        let mut byte = 0;
        while byte < 64 {
            let source = sources[byte];
            if source != ZEROED {
                let (half, side, seen) = (byte / 32, byte / 16 % 2, &mut chunks_seen[byte / 16]);
                let picks = &mut route.picks[half];
                let mut pick = 0;
                while pick < *seen && picks[pick].chunks[side] != source / 16 {
                    pick += 1;
                }
                if pick == *seen {
                    *seen += 1;
                }
                if pick == route.pick_counts[half] {
                    route.pick_counts[half] += 1;
                }
                picks[pick].chunks[side] = source / 16;
                picks[pick].control[byte % 32] = source % 16;
                route.present |= 1 << byte;
                route.uses_high |= source >= 64;
            }
            byte += 1;
        }
        route
    }

    /// Packs together the `size` bytes at `offset` in every `stride` bytes of the source.
    pub const fn strided(stride: usize, offset: usize, size: usize) -> Route {
        let mut sources = [ZEROED; 64];
        let mut byte = 0;
        while byte < 128 / stride * size {
            sources[byte] = (byte / size * stride + offset + byte % size) as u8;
            byte += 1;
        }
        Route::new(&sources)
    }
}
