//! Filling a run's buffers.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use bennu::{Buffer, ControlCode, Device};

use super::spec::{BufferSpec, Source};
use crate::{files, picture};

/// A run's buffers, in the kernel's order.
pub struct Buffers {
    /// One for each `BUFFER` argument.
    pub list: Vec<Buffer>,
    /// The size of the first input that was a picture.
    pub picture_size: Option<picture::Size>,
}

impl Buffers {
    /// Reads or zeroes each buffer.
    pub fn load(device: &Device, code: &ControlCode, specs: &[BufferSpec]) -> Result<Self> {
        let mut buffers = Self { list: Vec::new(), picture_size: None };
        for (index, spec) in specs.iter().enumerate() {
            let needed = code.buffers().get(index).map_or(0, |used| used.bytes);
            let buffer = buffers.fill(device, &spec.source, needed);
            buffers.list.push(buffer.with_context(|| format!("buffer {index} ({spec})"))?);
        }
        Ok(buffers)
    }

    fn fill(&mut self, device: &Device, source: &Source, needed: u64) -> Result<Buffer> {
        Ok(match source {
            Source::Zeros(Some(bytes)) => device.create_buffer(*bytes)?,
            Source::Zeros(None) => {
                ensure!(
                    needed > 0,
                    "the control code does not use this buffer, so its size is unknown; \
                     check the order of the buffers (`bennu inspect` shows it), or write out=FILE:BYTES"
                );
                device.create_buffer(needed.try_into()?)?
            }
            Source::File(path) if picture::format_of(path).is_some() => {
                let (size, pixels) = picture::read_rgba(path)?;
                // The lines of a picture of another size would be sheared, even if there were bytes enough.
                ensure!(
                    needed == 0 || needed == pixels.len() as u64,
                    "the picture is {size}, which is {} bytes of RGBA, but the control code needs {needed}",
                    pixels.len()
                );
                self.picture_size.get_or_insert(size);
                device.create_buffer_from(pixels)?
            }
            Source::File(path) => read_buffer(device, path)?,
        })
    }
}

/// A file whose size is known is read straight into the device's own memory, which is quicker to touch.
fn read_buffer(device: &Device, path: &Path) -> Result<Buffer> {
    let size = path.metadata().ok().filter(|found| found.is_file()).map_or(0, |file| file.len());
    if !(1..=Buffer::MAX_BYTES as u64).contains(&size) {
        return Ok(device.create_buffer_from(files::read(path, Buffer::MAX_BYTES)?)?);
    }
    let mut buffer = device.create_buffer(size as usize)?;
    let mut contents = buffer.write()?;
    let filled = File::open(path).and_then(|mut file| file.read_exact(&mut contents));
    filled.with_context(|| files::cannot_read(path))?;
    drop(contents);
    Ok(buffer)
}
