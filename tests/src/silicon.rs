//! Replays instruction results recorded on silicon, as machine code on a core.
//!
//! A recording is a file of JSON objects, one a line. A row gives either an instruction with the
//! registers and memory `before` and `after` it, or a floating-point `op` with its operands.

mod machine;
mod row;

use std::fmt;
use std::path::{Path, PathBuf};

use machine::Machine;
use row::Row;
pub use row::RowError;

/// Why a recording could not be replayed.
#[derive(Debug, thiserror::Error)]
pub enum ReplayError {
    /// The file is missing, or is not text.
    #[error("cannot read {}: {cause}", .path.display())]
    Unreadable {
        /// The recording.
        path: PathBuf,
        /// What the system said.
        cause: std::io::Error,
    },
    /// The file holds no row at all.
    #[error("{} has no rows", .0.display())]
    Empty(PathBuf),
    /// A line is not a row.
    #[error("{}:{line}: {cause}", .path.display())]
    BadRow {
        /// The recording.
        path: PathBuf,
        /// The line, counted from 1.
        line: usize,
        /// What is wrong with it.
        cause: Box<RowError>,
    },
}

/// The outcome of a replay. It prints each difference, and ends with `N of M rows agree`.
#[derive(Debug, Default)]
pub struct Report {
    /// The rows that every executor reproduced.
    pub agreed: usize,
    /// The rows marked `disagrees`, which no known rule explains.
    pub skipped: usize,
    /// For each other row: where it is, and the first difference.
    pub differences: Vec<String>,
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for difference in &self.differences {
            writeln!(f, "{difference}")?;
        }
        if self.skipped > 0 {
            writeln!(f, "skipped {} marked `disagrees`", self.skipped)?;
        }
        write!(f, "{} of {} rows agree", self.agreed, self.agreed + self.differences.len())
    }
}

/// Runs every row on the reference interpreter, and on the fast path at each of the host's SIMD
/// levels.
pub fn replay(paths: &[impl AsRef<Path>]) -> Result<Report, ReplayError> {
    let mut machines = Machine::all();
    let mut report = Report::default();
    for path in paths.iter().map(AsRef::as_ref) {
        let text = std::fs::read_to_string(path)
            .map_err(|cause| ReplayError::Unreadable { path: path.into(), cause })?;
        let lines = (1..).zip(text.trim_start_matches('\u{feff}').lines().map(str::trim));
        let mut rows =
            lines.filter(|(_, text)| !text.is_empty() && !text.starts_with('#')).peekable();
        rows.peek().ok_or_else(|| ReplayError::Empty(path.into()))?;
        for (line, text) in rows {
            let row = Row::parse(text).map_err(|cause| ReplayError::BadRow {
                path: path.into(),
                line,
                cause: Box::new(cause),
            })?;
            let Some(row) = row else {
                report.skipped += 1;
                continue;
            };
            match machines.iter_mut().try_for_each(|machine| machine.check(&row)) {
                Ok(()) => report.agreed += 1,
                Err(difference) => report.differences.push(format!(
                    "{}:{line}: `{}` {difference}",
                    path.display(),
                    row.assembly
                )),
            }
        }
    }
    Ok(report)
}
