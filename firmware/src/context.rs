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
    units: Vec<ComputeUnit, MAX_COMPUTE_UNITS>,
    debug: Region,
    /// The host address of the overlay that the columns hold.
    loaded: Option<u64>,
    /// An error interrupt from the columns, which fails the running or the next command.
    error: Option<ErrorRecord>,
    job: Option<Job>,
}

impl Context {
    pub fn new(partition: Partition, pasid: u16) -> Self {
        Self {
            partition,
            space: Space { pasid, heap_address: 0, heap_bytes: 0 },
            link: Link::new(partition.bank),
            units: Vec::new(),
            debug: Region::default(),
            loaded: None,
            error: None,
            job: None,
        }
    }

    pub fn is_busy(&self) -> bool {
        self.job.is_some()
    }

    /// Remembers an error if it is the first from this context's columns.
    pub fn note_error(&mut self, error: ErrorRecord) {
        let own = self.partition.relative(error.tile).map(|tile| ErrorRecord { tile, ..error });
        self.error = self.error.or(own);
    }

    /// Does a little of the running job, or else takes the next request.
    pub fn turn(
        &mut self,
        hardware: &mut Hardware<impl Bus>,
        pending: Pending,
        tokens: &mut Tokens,
        log: &mut Log,
    ) -> Wait {
        let mut message = None;
        if self.job.is_none() {
            if self.link.flush(hardware, log) {
                message = self.link.receive(hardware, pending, log);
            }
            let Some(message) = &message else { return Wait::Host };
            if !is_single(message.header.opcode) && !is_chain(message.header.opcode) {
                let result = self.configure(hardware, tokens, message).map(|()| Response::SUCCESS);
                self.link.answer(hardware, message.header, result, log);
                return Wait::Nothing;
            }
        }
        match self.work(hardware, tokens, message.as_ref()) {
            Ok(Some(wait)) => return wait,
            Ok(None) => self.finish(hardware, tokens, log, None),
            Err(cause) => self.finish(hardware, tokens, log, Some(cause)),
        }
        Wait::Nothing
    }

    /// Starts a job for `message`, or continues the one in hand. `None` says that it is done.
    fn work(
        &mut self,
        hardware: &mut Hardware<impl Bus>,
        tokens: &mut Tokens,
        message: Option<&Message>,
    ) -> Result<Option<Wait>, Cause> {
        let Self { partition, space, debug, .. } = *self;
        let kernels = Kernels { space, units: &self.units };
        let site =
            &mut Site { hardware, tokens, partition, kernels, debug, loaded: &mut self.loaded };
        let Some(message) = message else {
            return match (self.error, &mut self.job) {
                (Some(error), _) => Err(Cause::ErrorEvent(error)),
                (None, job) => job.as_mut().map_or(Ok(None), |job| job.turn(site)),
            };
        };
        let request = message.header;
        site.hardware.write_bank(partition.bank, PartitionRegister::Tag, request.id);
        partition.mark(site.hardware, Mark::Begin);
        let job = Job::new(request, partition.budget(site.hardware), site.hardware.now());
        let job = self.job.insert(job);
        if is_chain(request.opcode) {
            job.start_chain(site, message)?;
        } else {
            job.start_single(site, message)?;
        }
        Ok(Some(Wait::Nothing))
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
        if let Some(failure) = failure {
            let context = self.partition.bank;
            log.record(Event::CommandFailed { context, message: request.id, failure });
            self.unload(hardware, tokens);
            // A single command's response is the first word of this.
            let status = failure.status();
            let failed_index = failure.command;
            response = Response::new(ChainResponse { status, failed_index, failed_status: status });
        }
        self.link.answer(hardware, request, Ok(response), log);
    }

    fn unload(&mut self, hardware: &mut Hardware<impl Bus>, tokens: &mut Tokens) {
        self.error = None;
        if self.loaded.take().is_some() {
            self.partition.control(hardware, tokens, Control::Reset);
        }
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
