//! `bennu inspect`: what an application's files hold, for people to read.

mod operations;
mod overlay;
mod routes;
mod state;

use std::fmt::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};

use bennu_xclbin::{Convention, Kernel, MAX_XCLBIN_BYTES, Xclbin};

use self::state::ArrayState;
use crate::control::Control;
use crate::files;
use crate::run::parameters;

const AFTER_HELP: &str = "Tiles are (column, row), with columns counted from the start of the partition. \
                          Row 0 holds the interface tiles, row 1 the memory tiles and rows 2 to 5 the cores.";

/// Show an application's kernels, tiles, routes, descriptors and control code
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Arguments {
    /// The application's overlay
    #[arg(value_name = "APP.xclbin")]
    xclbin: PathBuf,
    /// Its control code: binary, hexadecimal text or ELF, whatever the extension; by default APP.seq, if there is one
    control: Option<PathBuf>,
}

pub fn execute(arguments: Arguments) -> Result<()> {
    let xclbin = files::load(&arguments.xclbin, MAX_XCLBIN_BYTES, parse_xclbin)?;
    let control = match &arguments.control {
        Some(path) => Some(Control::load(path)?),
        None => {
            files::beside(&arguments.xclbin, "seq").and_then(|it| unless_broken(Control::load(&it)))
        }
    };

    let mut report = String::new();
    let partition = &xclbin.partition;
    writeln!(report, "xclbin {}", xclbin.uuid)?;
    writeln!(report, "partition: {}", count(partition.columns.into(), "column"))?;
    if !partition.start_columns.is_empty() {
        writeln!(report, "  declared start columns: {:?}", partition.start_columns)?;
    }
    for kernel in &xclbin.kernels {
        describe_kernel(&mut report, kernel)?;
    }
    for (index, pdi) in partition.pdis.iter().enumerate() {
        let kernels = xclbin.kernels.iter().filter(|kernel| pdi.serves(kernel));
        let names: Vec<_> = kernels.map(|kernel| &kernel.name).collect();
        writeln!(report, "\nPDI {index}: {} bytes, for the kernels {names:?}", pdi.image.len())?;
        if !names.is_empty() {
            let state = ArrayState::after(&pdi.image).with_context(|| {
                format!("{}: PDI {index} is corrupt", arguments.xclbin.display())
            })?;
            overlay::describe(&mut report, &state)?;
        }
    }
    if let Some(control) = &control {
        let description = files::beside(&arguments.xclbin, "json");
        let parameters =
            unless_broken(parameters::described(description.as_deref(), &control.code));
        for (index, (name, value)) in parameters.iter().flat_map(|it| it.iter()).enumerate() {
            let heading = if index == 0 { "\nrun-time parameters\n" } else { "" };
            writeln!(report, "{heading}  {} = {value}", name.escape_debug())?;
        }
        operations::describe(&mut report, control)?;
    }
    files::print(&report)
}

/// A file that was only found beside the xclbin does not stop the rest from being shown.
fn unless_broken<T>(loaded: Result<T>) -> Option<T> {
    loaded.inspect_err(|error| eprintln!("warning: {error:#}")).ok()
}

/// An application that cannot be run can still be looked at, unless its registers are another device's.
fn parse_xclbin(bytes: &[u8]) -> Result<Xclbin> {
    match bennu::Xclbin::from_bytes(bytes) {
        Err(error @ bennu::Error::WrongDevice { .. }) => Err(error.into()),
        _ => Ok(Xclbin::parse(bytes)?),
    }
}

fn describe_kernel(report: &mut String, kernel: &Kernel) -> Result<()> {
    let takes = match kernel.convention() {
        _ if !kernel.is_conventional() => "has arguments that `bennu run` cannot pass",
        Convention::Legacy => "takes legacy control code",
        Convention::Opcode => "takes a transaction (TXN)",
    };
    let Kernel { name, instance, id, arguments, .. } = kernel;
    writeln!(report, "\nkernel {name:?} (instance {instance:?}, id {id:#x}) {takes}")?;
    let leading = arguments.len() - kernel.buffers().len();
    for (index, argument) in arguments.iter().enumerate() {
        let name = argument.name.escape_debug().to_string();
        write!(
            report,
            "  argument {index}: {name:10} {} bytes at {:#04x}",
            argument.size, argument.offset
        )?;
        match index.checked_sub(leading).filter(|_| kernel.is_conventional()) {
            Some(buffer) => writeln!(report, ", buffer {buffer}")?,
            None => writeln!(report)?,
        }
    }
    Ok(())
}

/// "1 column", "2 columns".
fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
