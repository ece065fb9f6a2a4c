//! Timing.

use std::hint::black_box;
use std::time::{Duration, Instant};

use anyhow::Result;
use cpu_time::ProcessTime;

/// How many rounds a figure is the best of.
pub(super) const ROUNDS: usize = 5;
/// The least wall time of a round.
const ROUND_TIME: Duration = Duration::from_millis(100);

/// The machine that the benchmarks run on.
#[derive(Clone, Copy, Debug)]
pub struct Host {
    /// The clock of a busy core.
    pub hertz: f64,
}

impl Host {
    /// Measures the clock, as the rate of a chain of dependent multiplications.
    pub fn measure() -> Self {
        const STEPS: u32 = 50_000_000;
        const CYCLES_PER_STEP: f64 = 3.0;
        let chain = |_| {
            let watch = Stopwatch::start();
            black_box((0..black_box(STEPS)).fold(black_box(3u64), |x, _| x.wrapping_mul(x)));
            CYCLES_PER_STEP * f64::from(STEPS) / watch.elapsed().processor
        };
        Self { hertz: (0..ROUNDS).map(chain).fold(0.0, f64::max) }
    }
}

/// A stretch of time, in seconds.
#[derive(Clone, Copy, Debug)]
pub(super) struct Seconds {
    pub wall: f64,
    /// Summed over all threads of the process.
    pub processor: f64,
}

pub(super) struct Stopwatch {
    wall: Instant,
    processor: ProcessTime,
}

impl Stopwatch {
    pub fn start() -> Self {
        Self { wall: Instant::now(), processor: ProcessTime::now() }
    }

    pub fn elapsed(&self) -> Seconds {
        Seconds {
            wall: self.wall.elapsed().as_secs_f64(),
            processor: self.processor.elapsed().as_secs_f64(),
        }
    }
}

/// Repeats `step` for one round, and returns the mean time that it took.
pub(super) fn round(mut step: impl FnMut() -> Result<()>) -> Result<Seconds> {
    let (watch, mut steps) = (Stopwatch::start(), 0.0);
    while steps == 0.0 || watch.wall.elapsed() < ROUND_TIME {
        step()?;
        steps += 1.0;
    }
    let Seconds { wall, processor } = watch.elapsed();
    Ok(Seconds { wall: wall / steps, processor: processor / steps })
}

/// Repeats `step` for one round, and returns its median wall time, less that of dropping its result.
pub(super) fn median<T>(mut step: impl FnMut() -> Result<T>) -> Result<f64> {
    let mut times = Vec::new();
    round(|| {
        let started = Instant::now();
        let _result = step()?;
        times.push(started.elapsed());
        Ok(())
    })?;
    times.sort_unstable();
    Ok(times[times.len() / 2].as_secs_f64())
}

/// The least of the times that the rounds return.
pub(super) fn best(mut round: impl FnMut() -> Result<f64>) -> Result<f64> {
    (0..ROUNDS).try_fold(f64::INFINITY, |best, _| Ok(best.min(round()?)))
}
