//! A copy that no core takes part in.

use bennu_regs::{Channel, Descriptor};

use super::fifo::Tile;
use super::{Application, SampleError, interface_tile, memory_tile, size};
use crate::{Endpoint, Overlay, Script};

const CHUNK_BYTES: usize = 16 << 10;

/// Copies buffer 0 to buffer 1 through a double buffer in a memory tile.
///
/// `bytes` is a multiple of 16 KiB, up to 1 GiB.
pub fn stream_copy(bytes: usize) -> Result<Application, SampleError> {
    let everything = Descriptor::new(0, size("number of bytes", bytes, CHUNK_BYTES..=1 << 30)? / 4);
    let host = Endpoint::dma(interface_tile(0), 0);

    let mut overlay = Overlay::new(1)?;
    let mut memory = Tile::new(memory_tile(0));
    let chunks = [memory.fifo(&mut overlay, 2, CHUNK_BYTES as u32)?];
    let (inlet, outlet) =
        (memory.receive(&mut overlay, 0, &chunks)?, memory.send(&mut overlay, 0, &chunks)?);
    overlay.route(host, &[inlet])?;
    overlay.route(outlet, &[host])?;

    let mut script = Script::new(1)?;
    script.transfer(0, Channel::mm2s(0), 0, 0, &everything)?;
    script.transfer(0, Channel::s2mm(0), 1, 1, &everything)?;
    script.wait(host.tile, Channel::s2mm(0))?;
    Application::pack("copy", &overlay, &script, vec![bytes; 2])
}
