//! `bennu examine`: what the device is, and what it is doing.

mod metacommands;

use std::fmt::Write;

use anyhow::Result;
use bennu::{ContextInfo, DeviceInfo, Telemetry};
use serde_json::{Value, json};

use crate::{device, files};

/// Show the device, its firmware, its contexts and its limits
#[derive(clap::Args)]
pub struct Arguments {
    /// Print JSON instead of text
    #[arg(long)]
    json: bool,
    /// List the metacommands instead
    #[arg(long)]
    metacommands: bool,
    /// With --metacommands, print the parameters of each as C-style definitions
    #[arg(long, requires = "metacommands")]
    verbose: bool,
    #[command(flatten)]
    device: device::Choice,
}

pub fn execute(arguments: Arguments) -> Result<()> {
    if arguments.metacommands {
        return files::print(&metacommands::describe(arguments.json, arguments.verbose));
    }
    let device = arguments.device.open()?;
    let (info, telemetry) = (device.info(), device.telemetry()?);
    files::print(&match arguments.json {
        true => format!("{:#}\n", to_json(&info, &telemetry)),
        false => to_text(&info, &telemetry)?,
    })
}

fn to_text(info: &DeviceInfo, telemetry: &Telemetry) -> Result<String> {
    let DeviceInfo { name, vendor_id, device_id, columns, rows, .. } = info;
    let Telemetry { array_mhz, controller_mhz, .. } = telemetry;
    let kind = if info.is_modelled { "modelled" } else { "through Linux's amdxdna" };
    let mut contexts: Vec<_> =
        telemetry.contexts.iter().map(|context| ("", context.to_string())).collect();
    contexts.insert(0, ("in use", format!("{} of {}", contexts.len(), info.max_contexts)));
    let mebibytes = |bytes: u64| format!("{} MiB", bytes >> 20);
    let sections = [
        (
            "Device",
            vec![
                ("name", format!("{name}, {kind}")),
                ("PCI id", format!("{vendor_id:04x}:{device_id:04x}")),
                ("array", format!("{columns} columns of {rows} tiles")),
                ("power mode", lowercase(telemetry.power_mode)),
                ("clocks", format!("array {array_mhz} MHz, controller {controller_mhz} MHz")),
            ],
        ),
        (
            "Firmware",
            vec![
                ("version", dotted(&info.firmware_version)),
                ("protocol", protocol(info).unwrap_or("unknown".into())),
            ],
        ),
        ("Contexts", contexts),
        (
            "Limits",
            vec![
                ("a buffer", mebibytes(info.max_buffer_bytes as u64)),
                ("a context's heap", mebibytes(info.heap_bytes)),
                ("a chain", format!("{} bytes", info.max_chain_bytes)),
            ],
        ),
    ];
    let mut text = String::new();
    for (heading, rows) in sections {
        writeln!(text, "{heading}")?;
        rows.iter().try_for_each(|(label, value)| writeln!(text, "  {label:<18}{value}"))?;
    }
    Ok(text)
}

fn to_json(info: &DeviceInfo, telemetry: &Telemetry) -> Value {
    json!({
        "version": 1,
        "device": {
            "name": info.name,
            "modelled": info.is_modelled,
            "vendor_id": info.vendor_id,
            "device_id": info.device_id,
            "columns": info.columns,
            "rows": info.rows,
            "power_mode": lowercase(telemetry.power_mode),
            "array_mhz": telemetry.array_mhz,
            "controller_mhz": telemetry.controller_mhz,
        },
        "firmware": {
            "version": dotted(&info.firmware_version),
            "protocol": protocol(info),
        },
        "contexts": telemetry.contexts.iter().map(context_json).collect::<Value>(),
        "limits": {
            "contexts": info.max_contexts,
            "buffer_bytes": info.max_buffer_bytes,
            "heap_bytes": info.heap_bytes,
            "chain_bytes": info.max_chain_bytes,
        },
    })
}

fn context_json(context: &ContextInfo) -> Value {
    json!({
        "id": context.id,
        "name": context.name,
        "columns": context.columns.clone().collect::<Vec<_>>(),
        "priority": lowercase(context.priority),
        "submitted": context.submitted,
        "completed": context.completed,
        "failed": context.failed,
    })
}

/// Linux's driver does not tell it.
fn protocol(info: &DeviceInfo) -> Option<String> {
    info.is_modelled.then(|| dotted(&info.protocol_version))
}

fn dotted(numbers: &[u32]) -> String {
    numbers.iter().map(u32::to_string).collect::<Vec<_>>().join(".")
}

fn lowercase(variant: impl std::fmt::Debug) -> String {
    format!("{variant:?}").to_lowercase()
}

#[cfg(test)]
mod tests {
    use bennu::Device;

    use super::*;

    #[test]
    fn contexts_are_listed() {
        let (device, application) = (Device::open().unwrap(), bennu_toolchain::samples::empty());
        let xclbin = bennu::Xclbin::from_bytes(&application.unwrap().xclbin).unwrap();
        let context = device.create_context(&xclbin).unwrap();
        let (info, telemetry) = (device.info(), device.telemetry().unwrap());

        let text = to_text(&info, &telemetry).unwrap();
        assert!(text.contains("1 of 6") && text.contains("empty"), "{text}");
        let listed = json!([{
            "id": context.id(), "name": "empty", "columns": [1], "priority": "normal",
            "submitted": 0, "completed": 0, "failed": 0,
        }]);
        assert_eq!(to_json(&info, &telemetry)["contexts"], listed);
    }
}
