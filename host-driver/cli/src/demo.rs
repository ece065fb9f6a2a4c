//! `bennu demo`: builds an image application, runs it, and checks and saves the result.

use std::path::PathBuf;
use std::time::Instant;

use anyhow::Result;
use bennu::{ControlCode, Statistics, Xclbin};
use bennu_toolchain::samples::{Vision, landscape};

use crate::device;
use crate::files::{self, OutputFile};
use crate::picture::{self, Size};

const WIDTH: usize = 960;
const HEIGHT: usize = 540;
const COLUMNS: u8 = 4;

/// Build a small image application, run it, check the result and save the picture
#[derive(clap::Args)]
pub struct Arguments {
    /// Where to save the picture, with the input above the result
    #[arg(short, long, value_name = "FILE.png", default_value = "bennu-demo.png")]
    output: PathBuf,
    #[command(flatten)]
    device: device::Choice,
}

/// The device finished, but with other bytes than the reference.
#[derive(Debug, thiserror::Error)]
#[error("{wrong} of the result's {total} bytes differ from the same work in plain Rust")]
pub struct WrongResult {
    wrong: usize,
    total: usize,
}

impl WrongResult {
    pub fn check(result: &[u8], expected: &[u8]) -> Result<(), Self> {
        match result.iter().zip(expected).filter(|(got, wanted)| got != wanted).count() {
            0 => Ok(()),
            wrong => Err(Self { wrong, total: expected.len() }),
        }
    }
}

pub fn execute(arguments: Arguments) -> Result<()> {
    let file = OutputFile::check(&arguments.output)?;
    let application = Vision::EdgeDetect.graph(WIDTH, HEIGHT, COLUMNS)?.build()?;
    files::print(&format!(
        "Compiled an edge detector for {} cores: an xclbin of {} bytes, and {} bytes of control code.\n",
        application.layout.cores().count(),
        application.xclbin.len(),
        application.control_code.len(),
    ))?;

    let scene = landscape(WIDTH, HEIGHT);
    let expected = Vision::EdgeDetect.reference(WIDTH, &scene);
    let started = Instant::now();
    let device = arguments.device.open()?;
    let context = device.create_context(&Xclbin::from_bytes(&application.xclbin)?)?;
    let code = ControlCode::from_bytes(&application.control_code)?;
    let (input, output) =
        (device.create_buffer_from(scene.clone())?, device.create_buffer(expected.len())?);
    let command = context.default_kernel()?.command(&code).buffers([&input, &output]).build()?;
    let Statistics { bundles, cycles, .. } = context.queue().submit(&command)?.wait()?;
    let elapsed = started.elapsed();
    let route = match device.info().is_modelled {
        true => format!(
            "the driver, the firmware and the model of the array:\n  \
             {bundles} bundles in {cycles} modelled cycles, which took {elapsed:.0?} here"
        ),
        false => format!("Linux's amdxdna driver, in {elapsed:.0?}"),
    };
    files::print(&format!("Ran it on a {WIDTH}x{HEIGHT} picture, through {route}.\n"))?;

    let result = output.read()?;
    WrongResult::check(&result, &expected)?;
    files::print(&format!(
        "All {} bytes equal those of the same filter in plain Rust.\n",
        expected.len()
    ))?;

    let both = [&scene[..], &result[..]].concat();
    file.write(&picture::encode_png(
        Size { width: WIDTH as u32, height: 2 * HEIGHT as u32 },
        &both,
    )?)?;
    files::print(&format!("Saved the picture, before and after, as {}.\n", file.name().display()))
}
