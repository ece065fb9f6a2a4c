//! The benchmarks of `cargo xtask bench`. They drive the model through the public API of `bennu`.
//!
//! # Method
//!
//! Each figure is the best of five rounds. Building an application, opening its device and its
//! first submissions, which load the overlay and translate the programs, are not timed.
//!
//! **`corpus` and `builtin`** run whole applications. A round submits one command again and again
//! for at least a tenth of a second, and waits for each fence.
//!
//! - *Host cycles a bundle* are the processor time of the process, all threads included, times the
//!   host's clock, divided by the bundles that all cores issued. Driver, firmware, DMA and streams
//!   are therefore counted in. The clock is measured at the start, on a chain of dependent
//!   multiplications, which take three cycles each on current x86 and Arm cores.
//! - Frames and GMAC a second are by processor time too, so they are those of one host core.
//! - The [`native`] baseline computes the same result from the same bytes on one thread, and is
//!   timed in the same way. It always uses the host's best instructions: `BENNU_SIMD`, like
//!   `BENNU_EXECUTOR` and `BENNU_THREADS`, is for the model.
//! - The output is spoiled before each round and compared with the baseline's after it. Integers
//!   must be equal, and so must bfloat16 products of -1, 0 and 1. Products of random values may
//!   differ by a stated tolerance, because the array rounds its sums in another way.
//!
//! **`device`** has what does not depend on the cores.
//!
//! - `stream` copies a buffer through a memory tile, beside `memcpy`, and is timed as above.
//! - `open` and `empty_latency` are a round's median wall time: of `Device::open`, and from
//!   submitting an empty command to the return of its fence.
//! - `empty_throughput` queues a thousand empty commands before it waits for any.
//! - `idle` is the processor time of the process while it sleeps beside a context that has run.
//!
//! **`threads`** gives the wall time of 16-core GEMM with two host threads and with one, in
//! alternate rounds. Bytes, cycles and bundles must be equal in every round.
//!
//! **`toolchain`** and **`ops`** give modelled cycles under exact timing, which are the same on
//! every host, from one run whose result is checked. An operator's are those of its execution.
//!
//! **`scaling`** submits a small image filter 1,000 and then 10,000 times, a single round each, and
//! gives the processor time of each and the resident memory of the process after it. It runs
//! first, so that growth cannot hide in memory that other benchmarks have freed.

mod applications;
mod clock;
mod device;
pub mod native;
mod ops;
mod table;
mod toolchain;
mod workload;

use anyhow::Result;

pub use self::clock::Host;
pub use self::table::Row;

type Measure = dyn Fn(&Host) -> Result<Vec<Row>>;

/// Something to measure.
pub struct Benchmark {
    /// Its group and its own name, as `group/name`. Filters are matched against this.
    pub name: String,
    measure: Box<Measure>,
}

impl Benchmark {
    /// Every benchmark, in the order in which they should run.
    pub fn all() -> Vec<Self> {
        [
            device::benchmarks(),
            applications::benchmarks(),
            toolchain::benchmarks(),
            ops::benchmarks(),
        ]
        .into_iter()
        .flatten()
        .collect()
    }

    /// Measures it. A wrong result is an error, and so is an application that cannot be had, which
    /// is a [`SourceError`](crate::corpus::SourceError).
    pub fn run(&self, host: &Host) -> Result<Vec<Row>> {
        (self.measure)(host)
    }

    fn new<const ROWS: usize>(
        name: impl Into<String>,
        measure: impl Fn(&Host) -> Result<[Row; ROWS]> + 'static,
    ) -> Self {
        Self { name: name.into(), measure: Box::new(move |host| measure(host).map(Vec::from)) }
    }
}
