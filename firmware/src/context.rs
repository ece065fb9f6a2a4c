//! A context: columns, an address space, and a channel whose requests it serves in order.

use bennu_abi::message::{
    ChainResponse, ComputeUnit, ConfigureCu, ConfigureDebugBuffer, MAX_COMPUTE_UNITS, Opcode,
    Status, SyncBuffer,
};
use bennu_abi::pci::HEAP_ADDRESS;
use bennu_regs::management::{Control, ErrorRecord, Mark, PartitionRegister, Pending};
use heapless::Vec;

use crate::arguments::Kernels;
use crate::bus::{Bus, Hardware};
use crate::event::{Event, Log};
use crate::job::{Job, Site};
use crate::link::{Link, Message, Response};
use crate::memory::{Region, Space};
use crate::partition::Partition;
use crate::tokens::Tokens;
use crate::{Cause, Wait};

pub(crate) struct Context {
    pub partition: Partition,
    pub space: Space,
    pub link: Link,
    pub usage: Usage,
    units: Vec<ComputeUnit, MAX_COMPUTE_UNITS>,
    debug: Region,
    /// The host address of the overlay that the columns hold. With none, they may be another's.
    loaded: Option<u64>,
    /// An error interrupt from the columns, which fails the running or the next command.
    error: Option<ErrorRecord>,
    /// An execution message that waits for the columns.
    waiting: Option<Message>,
    job: Option<Job>,
}

/// What telemetry tells of a context.
#[derive(Clone, Copy, Default)]
pub(crate) struct Usage {
    pub requests: u64,
    pub started: u64,
    pub switches: u64,
}

impl Context {
    pub fn new(partition: Partition, pasid: u16) -> Self {
        Self {
            partition,
            space: Space { pasid, heap_address: 0, heap_bytes: 0 },
            link: Link::new(partition.bank),
            usage: Usage::default(),
            units: Vec::new(),
            debug: Region::default(),
            loaded: None,
            error: None,
            waiting: None,
            job: None,
        }
    }

    pub fn id(&self) -> usize {
        self.partition.bank.into()
    }

    pub fn is_running(&self) -> bool {
        self.job.is_some()
    }

    /// Whether it has no execution message, running or waiting.
    pub fn is_idle(&self) -> bool {
        self.job.is_none() && self.waiting.is_none()
    }

    /// Remembers an error if it is the first from this context's overlay.
    pub fn note_error(&mut self, error: ErrorRecord) {
        let own = self.loaded.and(self.partition.relative(error.tile));
        self.error = self.error.or(own.map(|tile| ErrorRecord { tile, ..error }));
    }

    /// Serves the next request or, if that needs the columns, keeps it. Says whether it served one.
    pub fn take_request(
        &mut self,
        hardware: &mut Hardware<impl Bus>,
        pending: Pending,
        tokens: &mut Tokens,
        log: &mut Log,
    ) -> bool {
        if !self.link.flush(hardware, log) {
            return false;
        }
        let Some(message) = self.link.receive(hardware, pending, log) else { return false };
        self.usage.requests = self.usage.requests.wrapping_add(1);
        if is_single(message.header.opcode) || is_chain(message.header.opcode) {
            self.waiting = Some(message);
            return false;
        }
        let result = self.configure(hardware, tokens, &message).map(|()| Response::SUCCESS);
        self.link.answer(hardware, message.header, result, log);
        true
    }

    /// Makes a job of the message that waits. Nobody else may have anything in the columns.
    pub fn start(&mut self, hardware: &mut Hardware<impl Bus>, tokens: &mut Tokens, log: &mut Log) {
        let Some(message) = self.waiting.take() else { return };
        let (request, partition) = (message.header, self.partition);
        self.usage.started = self.usage.started.wrapping_add(1);
        hardware.write_bank(partition.bank, PartitionRegister::Tag, request.id);
        partition.mark(hardware, Mark::Begin);
        let (context, opcode) = (partition.bank, request.opcode);
        log.record(Event::CommandStarted { context, message: request.id, opcode });
        self.job = Some(Job::new(request, partition.budget(hardware), hardware.now()));
        let started = self.with_job(hardware, tokens, |job, site| match is_chain(request.opcode) {
            true => job.start_chain(site, &message),
            false => job.start_single(site, &message),
        });
        if let Some(Err(cause)) = started {
            self.finish(hardware, tokens, log, Some(cause));
        }
    }

    /// Does a little of the running job.
    pub fn turn(
        &mut self,
        hardware: &mut Hardware<impl Bus>,
        tokens: &mut Tokens,
        log: &mut Log,
    ) -> Wait {
        let outcome = match self.error {
            Some(error) => Some(Err(Cause::ErrorEvent(error))),
            None => self.with_job(hardware, tokens, |job, site| job.turn(site)),
        };
        match outcome {
            Some(Ok(Some(wait))) => return wait,
            Some(Err(cause)) => self.finish(hardware, tokens, log, Some(cause)),
            _ => self.finish(hardware, tokens, log, None),
        }
        Wait::Nothing
    }

    fn with_job<B: Bus, T>(
        &mut self,
        hardware: &mut Hardware<B>,
        tokens: &mut Tokens,
        work: impl FnOnce(&mut Job, &mut Site<B>) -> T,
    ) -> Option<T> {
        let Self { partition, space, debug, .. } = *self;
        let kernels = Kernels { space, units: &self.units };
        let site =
            &mut Site { hardware, tokens, partition, kernels, debug, loaded: &mut self.loaded };
        self.job.as_mut().map(|job| work(job, site))
    }

    /// Answers the job's message. A failure empties the columns, so the next command starts afresh.
    fn finish(
        &mut self,
        hardware: &mut Hardware<impl Bus>,
        tokens: &mut Tokens,
        log: &mut Log,
        cause: Option<Cause>,
    ) {
        let Some(job) = &self.job else { return };
        let (request, failure) = (job.request, cause.map(|cause| job.failure(cause)));
        self.job = None;
        let mut response = Response::SUCCESS;
        self.partition.mark(hardware, if failure.is_some() { Mark::Failed } else { Mark::Done });
        let context = self.partition.bank;
        if let Some(failure) = failure {
            log.record(Event::CommandFailed { context, message: request.id, failure });
            self.unload(hardware, tokens);
            // A single command's response is the first word of this.
            let status = failure.status();
            let failed_index = failure.command;
            response = Response::new(ChainResponse { status, failed_index, failed_status: status });
        } else {
            log.record(Event::CommandDone { context, message: request.id });
        }
        self.link.answer(hardware, request, Ok(response), log);
    }

    /// Clears the columns if they hold this context's overlay, and says whether they did.
    pub fn unload(&mut self, hardware: &mut Hardware<impl Bus>, tokens: &mut Tokens) -> bool {
        self.error = None;
        let was_loaded = self.loaded.take().is_some();
        if was_loaded {
            self.partition.control(hardware, tokens, Control::Reset);
        }
        was_loaded
    }

    /// Serves a request that runs no code.
    fn configure(
        &mut self,
        hardware: &mut Hardware<impl Bus>,
        tokens: &mut Tokens,
        message: &Message,
    ) -> Result<(), Status> {
        match message.header.opcode {
            Opcode::CONFIGURE_CU => {
                let ConfigureCu { count, units } = message.parse()?;
                let units = units.get(..count as usize).and_then(|it| Vec::from_slice(it).ok());
                self.units = units.ok_or(Status::INVALID_PARAMETER)?;
                // There may be a different PDI at the same address now.
                self.unload(hardware, tokens);
            }
            Opcode::CONFIGURE_DEBUG_BUFFER => {
                let ConfigureDebugBuffer { offset, bytes, register } = message.parse()?;
                self.debug = match register {
                    0 => Region::default(),
                    _ => (self.space.heap(HEAP_ADDRESS.saturating_add(offset), bytes))
                        .map_err(|_| Status::INVALID_INPUT_BUFFER)?,
                };
            }
            // The firmware keeps no copy of the heap, so there is nothing to write back.
            Opcode::SYNC_BUFFER => message.parse::<SyncBuffer>().map(drop)?,
            _ => return Err(Status::INVALID_COMMAND),
        }
        Ok(())
    }
}

fn is_single(opcode: Opcode) -> bool {
    matches!(opcode, Opcode::EXECUTE_BUFFER | Opcode::EXECUTE_DPU)
}

fn is_chain(opcode: Opcode) -> bool {
    matches!(
        opcode,
        Opcode::CHAIN_EXECUTE_BUFFER | Opcode::CHAIN_EXECUTE_DPU | Opcode::CHAIN_EXECUTE_NPU
    )
}
