//! Runs what the dataflow builder makes.

use anyhow::{Result, bail};
use bennu::{Context, ControlCode, Device, DeviceOptions, Statistics, Xclbin};
use bennu_toolchain::graph::Application;

/// An application's xclbin on a device of its own.
pub struct Runner {
    device: Device,
    context: Context,
}

impl Runner {
    /// Opens a device, and loads the application.
    pub fn new(application: &Application, options: &DeviceOptions) -> Result<Self> {
        let device = Device::open_with(options)?;
        let context = device.create_context(&Xclbin::from_bytes(&application.xclbin)?)?;
        Ok(Self { device, context })
    }

    /// Submits the application's control code once. `inputs` are the buffers that it only reads,
    /// and the result is the others, which start with no zero in them. A finding is an error.
    pub fn run(
        &self,
        application: &Application,
        inputs: &[impl AsRef<[u8]>],
    ) -> Result<(Vec<Vec<u8>>, Statistics)> {
        let mut inputs = inputs.iter();
        let buffers = application.buffers.iter().map(|buffer| {
            let given = if buffer.is_written { None } else { inputs.next() };
            let bytes = given.map_or_else(|| vec![0xA5; buffer.bytes], |it| it.as_ref().into());
            self.device.create_buffer_from(bytes)
        });
        let buffers: Vec<_> = buffers.collect::<Result<_, _>>()?;
        let code = ControlCode::from_bytes(&application.control_code)?;
        let command = self.context.default_kernel()?.command(&code).buffers(&buffers).build()?;
        let fence = self.context.queue().submit(&command)?;
        let statistics = fence.wait()?;
        if let Some(finding) = fence.findings().first() {
            bail!("{finding}");
        }
        let written = buffers.iter().zip(&application.buffers).filter(|(_, it)| it.is_written);
        let outputs = written.map(|(buffer, _)| Ok(buffer.read()?.to_vec()));
        Ok((outputs.collect::<Result<_>>()?, statistics))
    }
}

/// Runs an application once, with checking, and returns what it writes.
pub fn checked(application: &Application, inputs: &[impl AsRef<[u8]>]) -> Result<Vec<Vec<u8>>> {
    Ok(Runner::new(application, &checking())?.run(application, inputs)?.0)
}

/// The options of a device that checks.
pub fn checking() -> DeviceOptions {
    let mut options = DeviceOptions::default();
    options.check = Some(true);
    options
}

/// Seeded random bytes.
pub fn noise(seed: u64, bytes: usize) -> Vec<u8> {
    let mut noise = vec![0; bytes];
    fastrand::Rng::with_seed(seed).fill(&mut noise);
    noise
}
