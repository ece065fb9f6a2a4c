//! The table of results.

use std::time::Duration;

/// One line of the table. Cells that do not apply are empty.
#[derive(Clone, Debug, Default)]
pub struct Row {
    /// Host cycles for each bundle that the cores issued.
    pub cycles_per_bundle: Option<f64>,
    /// The figure, with its unit.
    pub measured: String,
    /// What it is compared with.
    pub baseline: String,
    /// How the two compare.
    pub ratio: String,
}

impl Row {
    /// The line above the others.
    pub fn heading() -> String {
        line(["benchmark", "cycles/bundle", "measured", "beside", "ratio"])
    }

    /// The line that stands for a benchmark without figures.
    pub fn remark(name: &str, text: &str) -> String {
        format!("{name:NAME_WIDTH$} {text}")
    }

    /// This row as a line of the benchmark `name`.
    pub fn line(&self, name: &str) -> String {
        let cycles = self.cycles_per_bundle.map(figure).unwrap_or_default();
        line([name, &cycles, &self.measured, &self.baseline, &self.ratio])
    }

    pub(super) fn alone(measured: String) -> Self {
        Self { measured, ..Self::default() }
    }
}

const NAME_WIDTH: usize = 34;

fn line([name, cycles, measured, baseline, ratio]: [&str; 5]) -> String {
    let cells = format!("{cycles:>13} {measured:>19} {baseline:>24}   {ratio}");
    Row::remark(name, &cells).trim_end().into()
}

/// A number with three significant digits, or as many more as come before its point.
pub(super) fn figure(value: f64) -> String {
    let decimals = (2.0 - value.log10().floor()).clamp(0.0, 3.0) as usize;
    format!("{value:.decimals$}")
}

/// A time in the unit that suits it.
pub(super) fn time(seconds: f64) -> String {
    format!("{:.1?}", Duration::from_secs_f64(seconds))
}
