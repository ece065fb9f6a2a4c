//! Usage: dependent APP.xclbin CONTROL INPUT... OUTPUT
//!
//! The program of a crate outside the workspace, which depends on `bennu` by a git URL.

use std::error::Error;
use std::{env, fs};

use bennu::{ControlCode, Device, Xclbin};

fn main() -> Result<(), Box<dyn Error>> {
    let paths: Vec<_> = env::args_os().skip(1).collect();
    let [xclbin, code, inputs @ .., output] = &paths[..] else { return Err("too few files".into()) };

    let device = Device::open()?;
    let context = device.create_context(&Xclbin::from_bytes(&fs::read(xclbin)?)?)?;
    let code = ControlCode::from_bytes(&fs::read(code)?)?;
    let mut buffers = Vec::new();
    for input in inputs {
        buffers.push(device.create_buffer_from(fs::read(input)?)?);
    }
    let result = device.create_buffer(code.buffers()[inputs.len()].bytes as usize)?;
    let command = context.default_kernel()?.command(&code).buffers(&buffers).buffers([&result]);
    context.queue().submit(&command.build()?)?.wait()?;
    Ok(fs::write(output, &*result.read()?)?)
}
