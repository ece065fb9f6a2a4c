//! One hardware context: its channel, the memory that it may reach, and its commands.

use std::collections::{BTreeSet, VecDeque};
use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock};

use bennu_abi::command::{MAX_CHAIN_BYTES, NpuSlot, SlotKind};
use bennu_abi::message::{self, Chain, ChainExecuteNpu, ChainResponse, ComputeUnit, ConfigureCu};
use bennu_board::{DiagnosisKind, Report};
use zerocopy::IntoBytes;

use super::link::{Link, Mailbox};
use crate::backend::{BoAddress, CuConfig, Packet};
use crate::{Diagnosis, Error, Result, Statistics, lock};

/// As in Linux, each command travels as a chain of one, and the firmware has this many at a time.
const MAX_SENT: usize = 4;
/// The heap space that a context needs for its chains.
pub(super) const CHAINS_BYTES: usize = MAX_SENT * MAX_CHAIN_BYTES as usize;

/// One submission of a command.
pub(super) struct Job {
    pub packet: Arc<Packet>,
    pub status: Arc<Status>,
}

/// What a job's fence can see of it.
#[derive(Default)]
pub(super) struct Status {
    pub outcome: OnceLock<Result<Statistics>>,
    pub progress: Mutex<Statistics>,
}

impl Job {
    pub fn end(self, outcome: Result<Statistics>) {
        self.status.outcome.get_or_init(|| outcome);
    }
}

pub(super) struct HardwareContext {
    /// The firmware's name for it.
    pub id: u32,
    pub columns: Range<u8>,
    pasid: u16,
    mailbox: Mailbox,
    chains: BoAddress,
    granted: BTreeSet<BoAddress>,
    /// The commands that have not ended, oldest first.
    jobs: VecDeque<Job>,
    /// How many of those the firmware has.
    sent: usize,
}

impl HardwareContext {
    pub fn new(
        id: u32,
        pasid: u16,
        columns: Range<u8>,
        mailbox: Mailbox,
        chains: BoAddress,
    ) -> Self {
        let (granted, jobs) = Default::default();
        Self { id, columns, pasid, mailbox, chains, granted, jobs, sent: 0 }
    }

    pub fn is_busy(&self) -> bool {
        !self.jobs.is_empty()
    }

    pub fn configure(&mut self, link: &mut Link, units: &[CuConfig]) -> Result<()> {
        let mut request = ConfigureCu { count: units.len() as u32, ..ConfigureCu::default() };
        for (index, unit) in units.iter().enumerate() {
            request.units[index] = ComputeUnit::new(unit.pdi.0 as u32, unit.function);
        }
        link.call(&mut self.mailbox, request).map(drop)
    }

    pub fn grant(&mut self, link: &mut Link, bo: BoAddress) {
        if self.granted.insert(bo) {
            link.board.memory().grant(self.pasid, bo.0);
        }
    }

    pub fn revoke(&mut self, link: &mut Link, bo: BoAddress) {
        if self.granted.remove(&bo) {
            link.board.memory().revoke(self.pasid, bo.0);
        }
    }

    pub fn submit(&mut self, link: &mut Link, job: Job) -> Result<()> {
        self.jobs.push_back(job);
        self.send_jobs(link)
    }

    /// Ends the commands that the firmware has answered, and sends it more.
    pub fn serve(&mut self, link: &mut Link) -> Result<()> {
        while let Some(response) = link.receive::<ChainExecuteNpu>(&mut self.mailbox)? {
            let job =
                self.jobs.pop_front().ok_or_else(|| Error::device("a response came unasked"))?;
            self.sent -= 1;
            let report = link.board.take_report(self.id);
            let statistics = report.as_ref().map(statistics_of).unwrap_or_default();
            *lock(&job.status.progress) = statistics;
            job.end(failure_of(response, report).map_or(Ok(statistics), Err));
        }
        if let Some((job, so_far)) = self.jobs.front().zip(link.board.progress(self.id)) {
            let mut progress = lock(&job.status.progress);
            (progress.cycles, progress.bundles) = (so_far.cycles, so_far.bundles);
        }
        self.send_jobs(link)
    }

    pub fn fail_all(&mut self, error: &Error) {
        self.jobs.drain(..).for_each(|job| job.end(Err(error.clone())));
        self.sent = 0;
    }

    /// Undoes the context once the firmware has, and returns the heap object that held its chains.
    pub fn close(mut self, link: &mut Link) -> BoAddress {
        self.granted.iter().for_each(|bo| link.board.memory().revoke(self.pasid, bo.0));
        self.fail_all(&Error::Abandoned);
        self.chains
    }

    fn send_jobs(&mut self, link: &mut Link) -> Result<()> {
        while self.sent < self.jobs.len().min(MAX_SENT) {
            let packet = self.jobs[self.sent].packet.clone();
            packet.buffers.iter().for_each(|&bo| self.grant(link, bo));

            let slot = slot_of(&packet);
            let position = self.mailbox.sent() % MAX_SENT;
            let address = self.chains.0 + position as u64 * u64::from(MAX_CHAIN_BYTES);
            link.write_heap(address, &slot);
            let chain = Chain { address, bytes: slot.len() as u32, count: 1 };
            link.send(&mut self.mailbox, &ChainExecuteNpu { chain, ..ChainExecuteNpu::default() })?;
            self.sent += 1;
        }
        Ok(())
    }
}

fn slot_of(packet: &Packet) -> Vec<u8> {
    let argument_words = (packet.arguments.len() / 4) as u32;
    let common = NpuSlot { unit: packet.unit, argument_words, ..NpuSlot::default() };
    let slot = match packet.patched_code {
        Some((BoAddress(code_address), code_bytes)) => {
            NpuSlot { kind: SlotKind::PATCHED, code_address, code_bytes, ..common }
        }
        None => NpuSlot { kind: SlotKind::KERNEL, ..common },
    };
    [slot.as_bytes(), &packet.arguments].concat()
}

fn statistics_of(report: &Report) -> Statistics {
    Statistics { cycles: report.cycles, load_cycles: report.load_cycles, bundles: report.bundles }
}

/// The firmware's status decides whether a command failed; the report beside it says why.
fn failure_of(response: ChainResponse, report: Option<Report>) -> Option<Error> {
    let ChainResponse { status, failed_status, .. } = response;
    if status == message::Status::SUCCESS {
        return None;
    }
    let Some(diagnosis) = report.and_then(|report| report.diagnosis) else {
        return Some(Error::device(format_args!("a command ended with {status}, {failed_status}")));
    };
    let variant = match diagnosis.kind() {
        DiagnosisKind::Rejected => Error::Rejected,
        DiagnosisKind::Fault => Error::Fault,
        DiagnosisKind::Deadlock => Error::Deadlock,
        DiagnosisKind::Timeout => Error::Timeout,
    };
    let tiles: BTreeSet<_> = match diagnosis.fault() {
        Some(fault) => [fault.tile].into(),
        None => diagnosis.waits().iter().map(|wait| wait.tile).collect(),
    };
    let tiles = tiles.into_iter().map(|tile| (tile.column, tile.row)).collect();
    Some(variant(Diagnosis { text: diagnosis.to_string().into(), tiles }))
}
