//! An image filter on one column: four cores, each with a band of the picture.

use bennu_regs::{Channel, Descriptor, Dimension};

use super::fifo::{Tile, constant, walk};
use super::{Application, SampleError, compute_tile, interface_tile, memory_tile, size};
use crate::{Endpoint, Overlay, Script, assemble};

const PIXEL_BYTES: usize = 4;
const BLOCK_PIXELS: usize = 16;

/// Weights of the red, green, blue and alpha channels, in sixteenths.
const DIM: [u8; PIXEL_BYTES] = [3, 3, 6, 16];
const GLOW: [u8; PIXEL_BYTES] = [88, 104, 128, 0];
const SHIFT: u8 = 4;
/// Differences up to this are a smooth gradient, not an edge.
const QUIET: u8 = 2;

/// Dims an RGBA picture and makes its edges glow.
///
/// Buffer 0 is the picture, and buffer 1 the result. A pixel is compared with the one above it, so
/// the picture has one more row at the top. The memory tile deals rows out to the cores and gathers
/// the results, and every stage is double-buffered.
#[derive(Clone, Copy, Debug)]
pub struct Neon {
    width: u32,
    height: u32,
}

impl Neon {
    /// How many cores share the work.
    pub const CORES: u8 = 4;

    /// A filter whose result is `width` by `height`: multiples of 16 and 4, up to 1008 and 4096.
    pub fn new(width: usize, height: usize) -> Result<Self, SampleError> {
        Ok(Self {
            width: size("width", width, BLOCK_PIXELS..=1008)?,
            height: size("height", height, Self::CORES.into()..=4096)?,
        })
    }

    /// Assembles and packs the application.
    pub fn build(&self) -> Result<Application, SampleError> {
        let mut overlay = Overlay::new(1)?;
        let mut memory = Tile::new(memory_tile(0));
        let (mut inputs, mut outputs) = (Vec::new(), Vec::new());
        for band in 0..Self::CORES {
            let (core_inlet, core_outlet) = self.add_core(&mut overlay, band)?;
            let input = memory.fifo(&mut overlay, 2, self.row_bytes())?;
            let output = memory.fifo(&mut overlay, 2, self.row_bytes())?;
            let outlet = memory.send(&mut overlay, band, &[input])?;
            let inlet = memory.receive(&mut overlay, band, &[output])?;
            overlay.route(outlet, &[core_inlet])?;
            overlay.route(core_outlet, &[inlet])?;
            inputs.push(input);
            outputs.push(output);
        }
        let host = Endpoint::dma(interface_tile(0), 0);
        let inlet = memory.receive(&mut overlay, Self::CORES, &inputs)?;
        let outlet = memory.send(&mut overlay, Self::CORES + 1, &outputs)?;
        overlay.route(host, &[inlet])?;
        overlay.route(outlet, &[host])?;

        let mut script = Script::new(1)?;
        script.transfer(0, Channel::mm2s(0), 0, 0, &self.by_bands(self.band_rows() + 1))?;
        script.transfer(0, Channel::s2mm(0), 1, 1, &self.by_bands(self.band_rows()))?;
        script.wait(host.tile, Channel::s2mm(0))?;
        let buffer_bytes =
            [self.height + 1, self.height].map(|rows| (rows * self.row_bytes()) as usize);
        Application::pack("neon", &overlay, &script, buffer_bytes.into())
    }

    /// What the application makes of `picture`, computed in plain Rust.
    pub fn reference(&self, picture: &[u8]) -> Vec<u8> {
        let rows = picture.chunks_exact(self.row_bytes() as usize);
        let mut result = Vec::with_capacity(picture.len());
        for (above, row) in rows.clone().zip(rows.skip(1)) {
            let lefts = row[..PIXEL_BYTES].iter().chain(row);
            let neighbourhoods = row.iter().zip(lefts).zip(above).enumerate();
            result.extend(neighbourhoods.map(|(at, ((&pixel, &left), &above))| {
                let spread = pixel.max(left).max(above) - pixel.min(left).min(above);
                let edge = spread.saturating_sub(QUIET);
                let weigh = |weights: [u8; PIXEL_BYTES], value| {
                    u32::from(weights[at % PIXEL_BYTES]) * u32::from(value)
                };
                ((weigh(DIM, pixel) + weigh(GLOW, edge)) >> SHIFT).min(255) as u8
            }));
        }
        result
    }

    /// Sets up the core for one band, and returns where its rows arrive and leave.
    fn add_core(
        &self,
        overlay: &mut Overlay,
        band: u8,
    ) -> Result<(Endpoint, Endpoint), SampleError> {
        let at = compute_tile(0, band);
        let mut tile = Tile::new(at);
        // The core holds two rows while a third arrives.
        let input = tile.fifo(overlay, 3, self.row_bytes())?;
        let output = tile.fifo(overlay, 2, self.row_bytes())?;
        let source = [
            input.constants("INPUT"),
            output.constants("OUTPUT"),
            constant("WEIGHTS", tile.table(overlay, &weights())?),
            constant("ROWS", self.band_rows()),
            constant("BLOCKS", self.width / BLOCK_PIXELS as u32),
            constant("QUIET", QUIET),
            constant("SHIFT", SHIFT),
            include_str!("neon.s").into(),
        ];
        overlay.program(at, assemble(&source.concat())?.bytes())?;
        Ok((tile.receive(overlay, 0, &[input])?, tile.send(overlay, 0, &[output])?))
    }

    /// Visits the first row of each band, then the second of each, and so on for `rows` rows.
    fn by_bands(&self, rows: u32) -> Descriptor {
        let bands = u32::from(Self::CORES);
        let dimensions = walk([
            Dimension::new(1, self.width),
            Dimension::new(self.band_rows() * self.width, bands),
            Dimension::new(self.width, 0),
        ]);
        Descriptor { dimensions, ..Descriptor::new(0, self.width * bands * rows) }
    }

    fn band_rows(&self) -> u32 {
        self.height / u32::from(Self::CORES)
    }

    fn row_bytes(&self) -> u32 {
        self.width * PIXEL_BYTES as u32
    }
}

/// Four vectors, each with weights for one half of a block and zeros for the other.
fn weights() -> Vec<u8> {
    let zero = [0; PIXEL_BYTES];
    let halves = [DIM, zero, zero, DIM, GLOW, zero, zero, GLOW];
    halves.iter().flat_map(|weights| weights.repeat(BLOCK_PIXELS / 2)).collect()
}
