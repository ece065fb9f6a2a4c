//! Threads and contexts that submit work and verify every result, while faults are injected.
//!
//! Each thread is a tenant that causes some of the faults, and is a bystander to the others'. The
//! seed fixes what each does, but not how the threads interleave.

mod faults;
mod report;
mod signals;
mod tenant;
mod work;

use std::sync::{Arc, Mutex};
use std::thread;

use anyhow::{Context as _, Result};
use bennu::Device;
use fastrand::Rng;

pub use self::faults::Fault;
use self::faults::Restarts;
pub use self::report::Report;
use self::signals::Signals;
use self::tenant::Tenant;

/// More than there are free columns, so that some must take turns. The sixth context is a fault's.
const TENANTS: u64 = 5;

/// What to run.
#[derive(Clone, Copy, Debug)]
pub struct Plan {
    /// Chooses the work and the faults.
    pub seed: u64,
    /// How many sound commands to submit.
    pub commands: u64,
    /// The average number of them from one fault to the next.
    pub commands_a_fault: u64,
}

/// What the tenants have in common.
struct Shared {
    plan: Plan,
    device: Device,
    /// Held for a fault that needs the whole device or its last context.
    sabotage: Mutex<()>,
    restarts: Restarts,
    signals: Arc<Signals>,
    report: Mutex<Report>,
}

/// Runs a plan to its end, or to the first broken guarantee.
pub fn run(plan: Plan) -> Result<Report> {
    let shared = Shared {
        plan,
        device: Device::open()?,
        sabotage: Mutex::default(),
        restarts: Restarts::default(),
        signals: Arc::default(),
        report: Mutex::default(),
    };
    let mut seeds = Rng::with_seed(plan.seed);
    thread::scope(|scope| {
        let tenants: Vec<_> = (0..TENANTS)
            .map(|index| {
                let tenant = Tenant::new(&shared, seeds.fork());
                scope.spawn(move || tenant.run((plan.commands + index) / TENANTS))
            })
            .collect();
        tenants.into_iter().enumerate().try_for_each(|(index, tenant)| {
            let outcome = tenant.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            outcome.with_context(|| format!("tenant {index} of seed {}", plan.seed))
        })
    })?;

    let Shared { device, signals, report, .. } = shared;
    let mut report = report.into_inner().expect("no tenant panicked");
    let telemetry = device.telemetry()?;
    anyhow::ensure!(telemetry.contexts.is_empty(), "contexts are left: {:?}", telemetry.contexts);
    (report.restarts, report.channel_resets) =
        (telemetry.firmware_restarts, telemetry.channel_resets);
    signals.check()?;
    Ok(report)
}
