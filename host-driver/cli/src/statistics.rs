//! The file of `--stats`.

use anyhow::{Result, ensure};
use bennu::{Device, Statistics};
use serde_json::{Value, json};

use crate::check::Findings;

/// Refuses to go on if statistics are wanted of a device that has none.
pub fn check_wanted(are_wanted: bool, device: &Device) -> Result<()> {
    ensure!(
        !are_wanted || device.info().is_modelled,
        "--stats needs the model: a real NPU's driver counts no cycles"
    );
    Ok(())
}

pub fn to_json(
    statistics: Statistics,
    submissions: u64,
    device: &Device,
    findings: &Findings,
) -> Value {
    let mhz = device.info().modelled_mhz;
    json!({
        "version": 1,
        "submissions": submissions,
        "cycles": statistics.cycles,
        "microseconds": mhz.map(|mhz| statistics.cycles as f64 / f64::from(mhz)),
        "load_cycles": statistics.load_cycles,
        "bundles": statistics.bundles,
        "findings": findings.to_json(),
    })
}
