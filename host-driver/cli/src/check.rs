//! What becomes of the findings of `--check`.

use anyhow::{Result, ensure};
use bennu::Fence;
use bennu::diagnosis::{Finding, Party, Severity};
use serde_json::{Value, json};

/// Checking has found errors.
#[derive(Debug)]
pub struct CheckFailed(usize);

impl std::fmt::Display for CheckFailed {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "checking found {} error{}", self.0, if self.0 == 1 { "" } else { "s" })
    }
}

/// Fails if there were any `errors`.
pub fn conclude(errors: usize) -> Result<()> {
    ensure!(errors == 0, CheckFailed(errors));
    Ok(())
}

/// The findings of all submissions so far.
#[derive(Default)]
pub struct Findings(Vec<Finding>);

impl Findings {
    /// Takes in those of a fence that has ended.
    pub fn gather(&mut self, fence: &Fence) {
        fence.findings().iter().for_each(|finding| _ = finding.add_to(&mut self.0));
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn errors(&self) -> usize {
        self.0.iter().filter(|it| it.severity == Severity::Error).count()
    }

    pub fn print(&self) {
        self.0.iter().for_each(|finding| eprintln!("{finding}"));
    }

    pub fn to_json(&self) -> Value {
        self.0.iter().map(finding_json).collect()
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
