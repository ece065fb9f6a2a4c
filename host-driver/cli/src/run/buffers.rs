//! Filling a run's buffers.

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
            Source::File(path) => {
                device.create_buffer_from(files::read(path, Buffer::MAX_BYTES)?)?
            }
        })
    }
}
