//! `bennu run`: files in, an application on the device, files out.

mod buffers;
mod outputs;
pub mod parameters;
mod profile;
mod spec;

use std::num::NonZeroU64;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use bennu::{Command, Device, Error, Fence, Queue, Statistics, Xclbin};
use bennu_xclbin::MAX_XCLBIN_BYTES;
use indicatif::{HumanCount, ProgressBar, ProgressFinish, ProgressStyle};

use self::buffers::Buffers;
use self::outputs::Outputs;
use self::parameters::Settings;
use self::profile::Profiling;
use self::spec::BufferSpec;
use crate::check::Findings;
use crate::control::Control;
use crate::model::Model;
use crate::{check, device, files, statistics};

/// How long a run goes before its progress is shown, and then how often.
const PROGRESS_DELAY: Duration = Duration::from_millis(500);
const PROGRESS_INTERVAL: Duration = Duration::from_millis(100);

const AFTER_HELP: &str = "\
Buffers, in the order of the kernel's arguments (unused ones at the end may be left out):
  in=FILE           the file's bytes; a .png or .jpg is decoded to RGBA
  out=FILE[:BYTES]  zeros, saved after the run; by default as large as the control code needs.
                    A .png is encoded at the size of the input picture
  inout=FROM:TO     read from FROM, and saved to TO after the run
  zero=BYTES        zeros that are not saved

Examples:
  bennu run final.xclbin insts.txt in=a.bin in=b.bin out=c.bin
  bennu run filter.xclbin in=photo.jpg out=result.png --set level=40 --stats stats.json

A run that fails writes only its profile, and its statistics if they have findings.
Exit status: 0 on success, 2 for bad input, 3 when the device faults, deadlocks or times out,
or --check finds an error.";

/// Run an application and save its results
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Arguments {
    /// The application's overlay
    #[arg(value_name = "APP.xclbin")]
    xclbin: PathBuf,
    /// Its control code: binary, hexadecimal text or ELF, whatever the extension; by default APP.seq
    control: Option<PathBuf>,
    /// in=FILE, out=FILE[:BYTES], inout=FROM:TO or zero=BYTES
    #[arg(value_name = "BUFFER")]
    buffers: Vec<BufferSpec>,
    /// Submit N times on one context; the array and the buffers keep their contents in between
    #[arg(long, value_name = "N", default_value = "1")]
    repeat: NonZeroU64,
    /// Write modelled cycles and bundles, summed over the submissions, as JSON
    #[arg(long, value_name = "FILE")]
    stats: Option<PathBuf>,
    /// The kernel to run, if the xclbin has several
    #[arg(long, value_name = "NAME")]
    kernel: Option<String>,
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    device: device::Choice,
    #[command(flatten)]
    model: Model,
    #[command(flatten)]
    profiling: Profiling,
}

impl Arguments {
    /// The control code's file.
    fn control(&self) -> PathBuf {
        self.control.clone().unwrap_or_else(|| self.xclbin.with_extension("seq"))
    }
}

pub fn execute(mut arguments: Arguments) -> Result<()> {
    // With no control code named, the first buffer stands in its place.
    if let Some(word) = arguments.control.take_if(|it| BufferSpec::is_meant(&it.to_string_lossy()))
    {
        let word = word.to_string_lossy();
        arguments.buffers.insert(0, word.parse().with_context(|| word.to_string())?);
    }
    let xclbin = files::load(&arguments.xclbin, MAX_XCLBIN_BYTES, Xclbin::from_bytes)?;
    let control = Control::load(&arguments.control())?;
    let parameters = arguments.settings.apply(&arguments.xclbin, &control.code)?;

    let model = &arguments.model;
    let mut options = model.device_options(arguments.device.options());
    arguments.profiling.apply(&mut options);
    let device = Device::open_with(&options)?;
    statistics::check_wanted(arguments.stats.is_some(), &device)?;
    let context = device.create_context_with(&xclbin, &model.context_options())?;
    let described =
        parameters.kernel_name().filter(|&name| xclbin.kernel_names().any(|it| it == name));
    let kernel = match arguments.kernel.as_deref().or(described) {
        Some(name) => context.kernel(name)?,
        None => context.default_kernel().context("choose a kernel with --kernel")?,
    };

    let buffers = Buffers::load(&device, &control.code, &arguments.buffers)?;
    let command = kernel.command(&parameters.control_code()).buffers(&buffers.list).build();
    let command = command.map_err(|error| name_buffer(error, &arguments.buffers))?;
    let outputs = Outputs::check(&arguments, &control, &parameters, &buffers)?;

    let repeat = arguments.repeat.get();
    // A bar would be drawn over the log's lines.
    let bar = if model.log { ProgressBar::hidden() } else { progress_bar(repeat)? };
    let (mut statistics, mut findings) = (Statistics::default(), Findings::default());
    let outcome = submit(&context.queue(), &command, repeat, bar, |fence| {
        statistics += fence.progress();
        findings.gather(fence);
    });
    // With `BENNU_CHECK` in place of the flag, the device has printed them.
    if model.check {
        findings.print();
    }
    outputs.profile.write(&context, &arguments.xclbin)?;
    let json = format!("{:#}\n", statistics::to_json(statistics, repeat, &device, &findings));
    match outcome.and(check::conclude(findings.errors())) {
        Ok(()) => outputs.write(&json),
        Err(error) if findings.is_empty() => Err(error),
        Err(error) => outputs.write_statistics(&json).and(Err(error)),
    }
}

/// Says which word of the command line a buffer's number stands for.
fn name_buffer(error: Error, specs: &[BufferSpec]) -> anyhow::Error {
    match error {
        Error::ShortBuffer { index, .. } => {
            anyhow::Error::new(error).context(specs[index].to_string())
        }
        _ => error.into(),
    }
}

/// Tells `ended` of each submission, whether or not it succeeds.
fn submit(
    queue: &Queue,
    command: &Command,
    repeat: u64,
    bar: ProgressBar,
    mut ended: impl FnMut(&Fence),
) -> Result<()> {
    let mut cycles_before = 0;
    let mut next_update = PROGRESS_DELAY;
    for done in 0..repeat {
        let fence = queue.submit(command)?;
        let outcome = loop {
            let outcome = fence.wait_timeout(PROGRESS_INTERVAL);
            if bar.elapsed() >= next_update {
                next_update = bar.elapsed() + PROGRESS_INTERVAL;
                let cycles = HumanCount(cycles_before + fence.progress().cycles);
                bar.set_message(format!("{cycles} cycles"));
                bar.set_position(done);
            }
            if let Some(outcome) = outcome {
                break outcome;
            }
        };
        ended(&fence);
        let statistics = match repeat {
            1 => outcome?,
            _ => outcome.with_context(|| format!("submission {} of {repeat}", done + 1))?,
        };
        cycles_before += statistics.cycles;
    }
    Ok(())
}

/// A bar on standard error, if that is a terminal. Nobody knows beforehand how long one submission takes.
fn progress_bar(repeat: u64) -> Result<ProgressBar> {
    let template = match repeat {
        1 => "{spinner} running: {msg}, {elapsed}",
        _ => "{spinner} {wide_bar} {pos}/{len} submissions, {msg}, {eta} left",
    };
    let bar = ProgressBar::new(repeat).with_finish(ProgressFinish::AndClear);
    Ok(bar.with_style(ProgressStyle::with_template(template)?))
}
