//! `--check`, and what becomes of its findings.

use anyhow::{Result, ensure};
use bennu::diagnosis::{Finding, Party, Severity};
use bennu::{DeviceOptions, Fence};
use serde_json::{Value, json};

/// Checking has found errors.
#[derive(Debug)]
pub struct CheckFailed(usize);

impl std::fmt::Display for CheckFailed {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "checking found {} error{}", self.0, if self.0 == 1 { "" } else { "s" })
    }
}

/// The flag, and the findings of all submissions so far.
#[derive(clap::Args, Clone)]
pub struct Check {
    /// Look for stack collisions, races, overflows and other silent mistakes; errors among them exit with 3
    #[arg(long)]
    check: bool,
    #[arg(skip)]
    findings: Vec<Finding>,
}

impl Check {
    pub fn apply(&self, options: &mut DeviceOptions) {
        options.check = self.check.then_some(true);
    }

    /// Takes in the findings of a fence that has ended.
    pub fn gather(&mut self, fence: &Fence) {
        fence.findings().iter().for_each(|finding| _ = finding.add_to(&mut self.findings));
    }

    pub fn has_findings(&self) -> bool {
        !self.findings.is_empty()
    }

    /// Prints the findings, unless `BENNU_CHECK` has had the device do so, and fails on errors.
    pub fn conclude(&self) -> Result<()> {
        if self.check {
            self.findings.iter().for_each(|finding| eprintln!("{finding}"));
        }
        let errors = self.findings.iter().filter(|it| it.severity == Severity::Error).count();
        ensure!(errors == 0, CheckFailed(errors));
        Ok(())
    }

    pub fn to_json(&self) -> Value {
        self.findings.iter().map(finding_json).collect()
    }
}

fn finding_json(finding: &Finding) -> Value {
    let mut json = json!({
        "kind": finding.kind.to_string(),
        "severity": finding.severity.to_string(),
        "tile": finding.tile,
        "cycle": finding.cycle,
        "count": finding.count,
        "message": finding.message,
        "by": finding.party.to_string(),
    });
    match finding.party {
        Party::Core { pc, .. } => json["pc"] = pc.into(),
        Party::Operation { index, .. } => json["operation"] = index.into(),
        Party::Channel { descriptor, .. } => json["descriptor"] = descriptor.into(),
        _ => {}
    }
    json
}
