//! `bennu validate`: short runs that show whether the stack works here, and how fast.

use std::time::Instant;

use anyhow::{Context as _, Result};
use bennu::{Buffer, Command, ControlCode, Device, Fence, Queue, Xclbin};
use bennu_toolchain::samples::{self, Application};

use crate::demo::WrongResult;
use crate::{device, files};

const EMPTY_COMMANDS: u32 = 10_000;
const COPY_BYTES: usize = 16 << 20;
const COPIES: u32 = 4;

type Test = fn(&Device) -> Result<String>;

/// Test the device's latency, throughput and bandwidth
#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    device: device::Choice,
}

pub fn execute(arguments: Arguments) -> Result<()> {
    let device = arguments.device.open()?;
    if device.info().is_modelled {
        files::print("Times are those of the model on this host, not of an NPU.\n")?;
    }
    let tests: [(_, Test); _] =
        [("latency", latency), ("throughput", throughput), ("bandwidth", bandwidth)];
    for (name, test) in tests {
        let figure = test(&device).with_context(|| format!("the {name} test failed"))?;
        files::print(&format!("{name:<12}passed  {figure}\n"))?;
    }
    Ok(())
}

fn latency(device: &Device) -> Result<String> {
    let (queue, command) = load(device, &samples::empty()?, &[])?;
    let started = Instant::now();
    for _ in 0..EMPTY_COMMANDS {
        queue.submit(&command)?.wait()?;
    }
    let microseconds = started.elapsed().as_secs_f64() * 1e6 / f64::from(EMPTY_COMMANDS);
    Ok(format!("{microseconds:.1} us from submitting an empty command to its fence"))
}

fn throughput(device: &Device) -> Result<String> {
    let (queue, command) = load(device, &samples::empty()?, &[])?;
    Ok(format!("{:.0} empty commands a second", rate(&queue, &command, EMPTY_COMMANDS)?))
}

fn bandwidth(device: &Device) -> Result<String> {
    let words = 0..COPY_BYTES as u32 / 4;
    let input = device.create_buffer_from(words.flat_map(u32::to_le_bytes).collect::<Vec<_>>())?;
    let mut buffers = [input, device.create_buffer(COPY_BYTES)?];
    let (queue, command) = load(device, &samples::stream_copy(COPY_BYTES)?, &buffers)?;
    buffers[1].write()?.fill(0);
    let gigabytes = rate(&queue, &command, COPIES)? * COPY_BYTES as f64 / 1e9;
    WrongResult::check(&buffers[1].read()?, &buffers[0].read()?)?;
    Ok(format!("{gigabytes:.2} GB/s to a memory tile and back, with every byte checked"))
}

/// Records a command and runs it once, so that its overlay is loaded before any timing.
fn load(
    device: &Device,
    application: &Application,
    buffers: &[Buffer],
) -> Result<(Queue, Command)> {
    let context = device.create_context(&Xclbin::from_bytes(&application.xclbin)?)?;
    let code = ControlCode::from_bytes(&application.control_code)?;
    let command = context.default_kernel()?.command(&code).buffers(buffers).build()?;
    context.queue().submit(&command)?.wait()?;
    Ok((context.queue(), command))
}

/// Commands a second, when all are submitted before any is waited for.
fn rate(queue: &Queue, command: &Command, count: u32) -> Result<f64> {
    let started = Instant::now();
    let fences = (0..count).map(|_| queue.submit(command)).collect::<Result<Vec<Fence>, _>>()?;
    fences.iter().try_for_each(|fence| fence.wait().map(drop))?;
    Ok(f64::from(count) / started.elapsed().as_secs_f64())
}
