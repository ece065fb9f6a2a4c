//! One thread: it makes context after context, and keeps a batch of commands in flight on each.

use std::thread;

use anyhow::{Context as _, Result, bail, ensure};
use bennu::{Buffer, Command, Context, ContextOptions, Device, Error, Priority, Xclbin};
use fastrand::Rng;

use super::Shared;
use super::faults::Fault;
use super::report::Ending;
use super::work::Work;

/// The most commands in flight: more than the driver puts into a ring at once.
const BATCH: usize = 32;
const PRIORITIES: [Priority; 4] =
    [Priority::Realtime, Priority::High, Priority::Normal, Priority::Low];

pub(super) struct Tenant<'a> {
    shared: &'a Shared,
    rng: Rng,
    /// The faults in the order in which they come round.
    faults: [Fault; Fault::ALL.len()],
}

/// A context, and a recorded command for each place in a batch.
struct Session {
    work: Work,
    context: Context,
    commands: Vec<Command>,
    submitted: u64,
}

impl<'a> Tenant<'a> {
    pub fn new(shared: &'a Shared, mut rng: Rng) -> Self {
        let mut faults = Fault::ALL;
        rng.shuffle(&mut faults);
        Self { shared, rng, faults }
    }

    pub fn run(mut self, mut commands: u64) -> Result<()> {
        while commands > 0 {
            let work = Work::choose(&mut self.rng)?;
            let lifetime = self.rng.u64(1..=work.lifetime()).min(commands);
            commands -= self.live(work, lifetime).with_context(|| format!("on {work:?}"))?;
        }
        Ok(())
    }

    /// Runs up to `lifetime` commands on a new context, and returns how many that was.
    fn live(&mut self, work: Work, lifetime: u64) -> Result<u64> {
        let allocate = |bytes| self.shared.device.create_buffer(bytes);
        let buffers = (0..BATCH).map(|_| work.buffer_bytes().into_iter().map(allocate).collect());
        let mut buffers = buffers.collect::<bennu::Result<Vec<Vec<Buffer>>>>()?;
        let (mut session, mut done) = (Some(self.open(work, &buffers)?), 0);
        while done < lifetime && session.is_some() {
            let count = self.rng.u64(1..=BATCH as u64).min(lifetime - done);
            let fault = (self.rng.u64(..self.shared.plan.commands_a_fault) < count).then(|| {
                self.faults.rotate_left(1);
                self.faults[0]
            });
            let batch = self.run_batch(&mut session, &mut buffers[..count as usize], fault);
            batch.with_context(|| format!("in a batch with the fault {fault:?}"))?;
            done += count;
        }
        session.map_or(Ok(()), |session| self.close(session))?;
        Ok(done)
    }

    fn open(&mut self, work: Work, buffers: &[Vec<Buffer>]) -> Result<Session> {
        let (device, (xclbin, code)) = (&self.shared.device, work.build()?);
        let mut options = ContextOptions::default();
        options.priority = PRIORITIES[self.rng.usize(..PRIORITIES.len())];
        let context = create_context(device, &xclbin, &options)?;
        let record = |buffers| context.default_kernel()?.command(&code).buffers(buffers).build();
        let commands = buffers.iter().map(record).collect::<bennu::Result<_>>()?;
        Ok(Session { work, context, commands, submitted: 0 })
    }

    /// Submits the command of each set of buffers, with a fault among them, and checks each end.
    fn run_batch(
        &mut self,
        place: &mut Option<Session>,
        batch: &mut [Vec<Buffer>],
        fault: Option<Fault>,
    ) -> Result<()> {
        let Some(session) = place else { return Ok(()) };
        let (shared, fault_position) = (self.shared, self.rng.usize(..batch.len()));
        let epoch = shared.restarts.epoch();
        let mut in_flight = Vec::new();
        for (position, (command, buffers)) in session.commands.iter().zip(&mut *batch).enumerate() {
            let expected = {
                let mut input = buffers[0].write()?;
                self.rng.fill(&mut input);
                session.work.reference(&input)
            };
            let fence = shared.signals.watch(session.context.queue().submit(command)?);
            in_flight.push((fence, expected));
            session.submitted += 1;
            if let Some(fault) = fault.filter(|_| position == fault_position) {
                let host = session.work.host_tile();
                session.submitted += fault.inject(shared, &session.context, host, &mut self.rng)?;
            }
        }
        if fault == Some(Fault::DroppedContext) {
            *place = None;
        }

        let mut endings = Vec::new();
        for ((fence, expected), buffers) in in_flight.into_iter().zip(batch) {
            let output = &buffers[buffers.len() - 1];
            endings.push(match (fence.outcome()?, fault) {
                (Ok(_), _) => {
                    ensure!(output.read()?[..] == expected, "a command gave wrong bytes");
                    Ending::Verified
                }
                (Err(Error::Abandoned { .. }), Some(Fault::DroppedContext)) => Ending::Abandoned,
                (Err(Error::Reset { .. }), _) if shared.restarts.any_since(epoch) => Ending::Reset,
                (Err(error), _) => bail!("a sound command failed: {error}"),
            });
        }
        shared.report.lock().expect("no tenant panicked").add(shared.plan, &endings, fault);
        Ok(())
    }

    /// Checks that the driver, too, has ended each submission once.
    fn close(&self, session: Session) -> Result<()> {
        let contexts = self.shared.device.telemetry()?.contexts;
        let info = contexts.iter().find(|info| info.id == session.context.id());
        let info = info.context("the context is not listed")?;
        let submitted = session.submitted;
        ensure!([info.submitted, info.completed] == [submitted; 2], "{submitted} made {info:?}");
        self.shared.report.lock().expect("no tenant panicked").switches += info.switches;
        Ok(())
    }
}

/// Makes a context, as soon as the device is not suspended.
pub(super) fn create_context(
    device: &Device,
    xclbin: &Xclbin,
    options: &ContextOptions,
) -> bennu::Result<Context> {
    loop {
        match device.create_context_with(xclbin, options) {
            Err(Error::Suspended { .. }) => thread::yield_now(),
            outcome => return outcome,
        }
    }
}
