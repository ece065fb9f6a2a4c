//! A context as the firmware has it: a channel, and the commands that have been sent through it.

use std::collections::VecDeque;
use std::io::{Write, stderr};
use std::ops::Range;

use bennu_abi::command::{MAX_CHAIN_BYTES, NpuSlot, SlotKind};
use bennu_abi::message::{
    self, Chain, ChainExecuteNpu, ComputeUnit, ConfigureCu, Counters, CreateContext, MapHostBuffer,
    Status,
};
use bennu_abi::pci::{HEAP_ADDRESS, HEAP_BYTES};
use bennu_board::{Progress, Report};
use zerocopy::IntoBytes;

use super::link::{Link, Mailbox};
use super::management::Management;
use crate::backend::{CuConfig, Job, Run};
use crate::names::Names;
use crate::{ContextInfo, Error, Priority, Result, Statistics};

/// As in Linux, every command travels as a chain, and the firmware has this many at a time.
const MAX_SENT: usize = 4;
/// The start of each heap holds those chains.
pub(super) const CHAINS: Range<u64> =
    HEAP_ADDRESS..HEAP_ADDRESS + MAX_SENT as u64 * MAX_CHAIN_BYTES as u64;
/// What Linux's driver puts in this field of a new context.
const ARRAY_TYPE: u32 = 1;

/// A context's address space, which has a heap of its own.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Space {
    /// From 1: address space 0 is the driver's.
    pub pasid: u16,
}

impl Space {
    /// The heap's place among the addresses that the device uses for host memory.
    pub fn heap(self) -> u64 {
        u64::from(self.pasid) << 32
    }

    /// Copies `bytes` to a device address in the heap.
    pub fn write(self, link: &mut Link, address: u64, bytes: &[u8]) {
        link.bytes(self.heap() + (address - HEAP_ADDRESS), bytes.len()).copy_from_slice(bytes);
    }
}

/// A job that has left the firmware, and how it ended.
pub(super) type Ended = (Job, Result<Statistics>);

pub(super) struct Connection {
    /// The firmware's name for the context.
    pub id: u32,
    pub mailbox: Mailbox,
    space: Space,
    names: Names,
    /// The jobs that have had no response, oldest first, each with its message's id.
    sent: VecDeque<(u32, Job)>,
    /// How many jobs have had one.
    answered: u64,
    /// The firmware's count of switches, when it was last asked.
    switches: u64,
    /// Whether the rings can no longer be trusted.
    pub is_broken: bool,
}

impl Connection {
    pub fn open(
        link: &mut Link,
        management: &mut Management,
        info: &ContextInfo,
        space: Space,
        units: &[CuConfig],
        names: Names,
    ) -> Result<Self> {
        let request = CreateContext {
            array_type: ARRAY_TYPE,
            start_column: info.columns.start,
            columns: info.columns.len() as u8,
            channels: 1,
            pasid: space.pasid,
            priority: match info.priority {
                Priority::Realtime => message::Priority::REALTIME,
                Priority::High => message::Priority::HIGH,
                Priority::Normal => message::Priority::NORMAL,
                Priority::Low => message::Priority::LOW,
            },
            ..CreateContext::default()
        };
        let created = management.call(link, request)?;
        let (id, channel) = (created.context, created.channels[0]);
        management
            .call(link, MapHostBuffer { context: id, address: space.heap(), bytes: HEAP_BYTES })?;

        let mut mailbox = Mailbox::new(channel, created.vector.into());
        let mut request = ConfigureCu { count: units.len() as u32, ..ConfigureCu::default() };
        for (index, unit) in units.iter().enumerate() {
            request.units[index] = ComputeUnit::new(unit.pdi.address as u32, unit.function);
        }
        link.call(&mut mailbox, request)?;
        let sent = VecDeque::new();
        Ok(Self { id, mailbox, space, names, sent, answered: 0, switches: 0, is_broken: false })
    }

    /// Whether any job has had no response.
    pub fn is_busy(&self) -> bool {
        !self.sent.is_empty()
    }

    pub fn has_room(&self) -> bool {
        self.sent.len() < MAX_SENT && !self.is_broken
    }

    /// Whether the firmware is in the middle of one of the jobs.
    pub fn is_running(&self, link: &Link) -> bool {
        link.board.progress(self.id).is_some()
    }

    /// Lets the context reach the buffers of the jobs that have had no response.
    pub fn grant_buffers(&self, link: &mut Link) {
        for (_, addresses) in self.sent.iter().flat_map(|(_, job)| &job.packet.buffers) {
            link.board.memory().grant_part(self.space.pasid, addresses.clone());
        }
    }

    /// Other contexts lose the job's buffers, which a transfer that outlived its command could still touch.
    /// So [`grant_buffers`](Self::grant_buffers) must be called on every context before the board runs again.
    pub fn send(&mut self, link: &mut Link, job: Job) {
        for (_, addresses) in &job.packet.buffers {
            link.board.memory().revoke_from_others(self.space.pasid, addresses.clone());
        }
        let position = self.mailbox.sent() % MAX_SENT as u64;
        let address = CHAINS.start + position * u64::from(MAX_CHAIN_BYTES);
        let mut chain = Chain { address, bytes: 0, count: job.packet.runs.len() as u32 };
        for run in &job.packet.runs {
            for part in [slot_of(run).as_bytes(), &run.arguments] {
                self.space.write(link, address + u64::from(chain.bytes), part);
                chain.bytes += part.len() as u32;
            }
        }
        self.sent.push_back((self.mailbox.next_id(), job));
        let request = ChainExecuteNpu { chain, ..ChainExecuteNpu::default() };
        self.is_broken |= link.send(&mut self.mailbox, &request).is_err();
    }

    /// The oldest job, if its response has come.
    pub fn receive(&mut self, link: &mut Link) -> Option<Ended> {
        if self.is_broken {
            return None;
        }
        let response = link.receive(&mut self.mailbox).transpose()?.ok().zip(self.sent.front());
        let response = response.and_then(|(it, &(id, _))| it.parse::<ChainExecuteNpu>(id).ok());
        self.is_broken = response.is_none();
        let status = response?.status;
        let (id, job) = self.sent.pop_front()?;
        self.answered += 1;
        // The firmware's status decides whether a command failed; the report beside it says why.
        let outcome =
            self.take_report(link, id).map(|report| outcome_of(link, &job, report, &self.names));
        let outcome = match outcome.unwrap_or(Ok(Statistics::default())) {
            Ok(_) if status != Status::SUCCESS => {
                Err(Error::device(format_args!("a command ended with {status}")))
            }
            outcome => outcome,
        };
        Some((job, outcome))
    }

    /// Tells the running job's fence how far it has come.
    pub fn show_progress(&self, link: &Link) {
        if let Some(((_, job), so_far)) = self.sent.front().zip(link.board.progress(self.id)) {
            let Progress { cycles, load_cycles, bundles } = so_far;
            job.completion.set_progress(Statistics { cycles, load_cycles, bundles });
        }
    }

    /// Whether a request or a response has gone missing, by the firmware's counters. All responses must have been
    /// received, and `was_drained` is whether the request ring was empty before the counters were read.
    pub fn has_lost_messages(&self, link: &Link, counters: &Counters, was_drained: bool) -> bool {
        was_drained && self.own(counters.requests) < self.mailbox.sent()
            || self.own(counters.started) > self.answered && !self.is_running(link)
    }

    /// The switches since this was last called.
    pub fn new_switches(&mut self, counters: &Counters) -> u64 {
        let total = self.own(counters.scheduled);
        total.saturating_sub(std::mem::replace(&mut self.switches, total))
    }

    /// Sorts the jobs into those that have started, and those that can safely be sent again. The board's own records
    /// tell, since the rings may not. One that is running ends with `interrupted`.
    pub fn close(mut self, link: &mut Link, interrupted: &Error) -> (Vec<Ended>, Vec<Job>) {
        let mut ended = Vec::new();
        while let Some(report) = self.sent.front().and_then(|&(id, _)| self.take_report(link, id))
            && let Some((_, job)) = self.sent.pop_front()
        {
            let outcome = outcome_of(link, &job, report, &self.names);
            ended.push((job, outcome));
        }
        if self.is_running(link) {
            ended.extend(self.sent.pop_front().map(|(_, job)| (job, Err(interrupted.clone()))));
        }
        (ended, self.sent.into_iter().map(|(_, job)| job).collect())
    }

    fn take_report(&self, link: &mut Link, message: u32) -> Option<Report> {
        std::iter::from_fn(|| link.board.take_report(self.id)).find(|it| it.message_id == message)
    }

    fn own(&self, counters: [u64; message::TELEMETRY_CONTEXTS]) -> u64 {
        counters.get(self.id as usize).copied().unwrap_or(0)
    }
}

fn slot_of(run: &Run) -> NpuSlot {
    let argument_words = (run.arguments.len() / 4) as u32;
    let common = NpuSlot { unit: run.unit, argument_words, ..NpuSlot::default() };
    match run.patched_code {
        Some(code) => {
            let (code_address, code_bytes) = (code.address, code.bytes as u32);
            NpuSlot { kind: SlotKind::PATCHED, code_address, code_bytes, ..common }
        }
        None => NpuSlot { kind: SlotKind::KERNEL, ..common },
    }
}

/// How the job ended. Its fence is told what it did, whether or not it failed.
fn outcome_of(link: &mut Link, job: &Job, report: Report, names: &Names) -> Result<Statistics> {
    let Report { cycles, load_cycles, bundles, diagnosis, checked, .. } = report;
    let statistics = Statistics { cycles, load_cycles, bundles };
    job.completion.set_progress(statistics);
    if let Some(checked) = checked {
        let mut findings =
            checked.findings(&Vec::from_iter(job.packet.buffers.iter().map(|it| it.1.clone())));
        findings.iter_mut().for_each(|it| it.add_notes(names.note_on(&it.party)));
        if let Some(printed) = &mut link.printed_findings {
            // A reader that has gone away is no reason to stop the device.
            findings
                .iter()
                .filter(|it| it.add_to(printed))
                .for_each(|it| drop(writeln!(stderr(), "{it}")));
        }
        job.completion.set_findings(findings);
    }
    diagnosis.map_or(Ok(statistics), |diagnosis| Err(Error::diagnosed(&diagnosis, names)))
}
