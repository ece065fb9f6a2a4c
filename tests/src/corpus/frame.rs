//! The test picture.

use std::array;

/// The size of a video frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Size {
    /// Pixels in a line.
    pub width: usize,
    /// Lines.
    pub height: usize,
}

impl Size {
    /// 720p.
    pub const HD: Self = Self { width: 1280, height: 720 };
    /// 1080p.
    pub const FULL_HD: Self = Self { width: 1920, height: 1080 };

    /// Pixels in a frame.
    pub const fn pixels(self) -> usize {
        self.width * self.height
    }

    /// An RGBA frame in bands that each try another corner of the arithmetic: smooth ramps, flat
    /// boxes, greys, hard edges, channels that tie, and noise, which also frames the picture.
    pub fn picture(self, seed: u64) -> Vec<u8> {
        const TIES: [u8; 6] = [0, 1, 127, 128, 254, 255];
        let random = |x: usize, y: usize| {
            fastrand::Rng::with_seed(seed << 32 ^ (y << 16 | x) as u64).u32(..).to_le_bytes()
        };
        let pixel = |x: usize, y: usize| {
            let noise = random(x, y);
            let border = x.min(self.width - 1 - x).min(y).min(self.height - 1 - y) < 2;
            match y / 20 % 6 {
                _ if border || noise[3] < 5 => random(x + self.width, y),
                0 => array::from_fn(|channel| (x * (channel + 1) / 3 + y * (5 - channel)) as u8),
                1 => random(x / 37, y / 7),
                2 => [x as u8; 4],
                3 => [if (x / 3 + y / 2).is_multiple_of(2) { 0 } else { u8::MAX }; 4],
                4 => noise.map(|byte| TIES[usize::from(byte) % TIES.len()]),
                _ => noise,
            }
        };
        (0..self.pixels()).flat_map(|index| pixel(index % self.width, index / self.width)).collect()
    }
}
