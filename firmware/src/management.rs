//! The management channel: queries, settings, the life of contexts, and reports of errors.

use bennu_abi::mailbox::{Channel, Header};
use bennu_abi::message::{
    ArrayError, ArrayVersion, AssignManagementPasid, CreateContext, CreateContextResponse,
    DestroyContext, ErrorReport, FirmwareVersion, GetRuntimeConfig, MapHostBuffer, Opcode,
    PROTOCOL_VERSION, PerTileKind, ProtocolVersion, RegisterAsyncEvent, RuntimeConfig,
    SetRuntimeConfig, Setting, Status, TileInfo,
};
use bennu_abi::pci::HEAP_BYTES;
use bennu_regs::management::{ErrorRecord, Pending};
use bennu_regs::{Geometry, TileKind};
use heapless::Deque;
use zerocopy::transmute;

use crate::bus::{Bus, Hardware};
use crate::context::Context;
use crate::link::{Message, Response};
use crate::memory::Region;
use crate::partition::Partition;
use crate::status::COLUMN_STATUS_BYTES;
use crate::{Event, Firmware, Wait};

const FIRMWARE_VERSION: FirmwareVersion = {
    const fn number(text: &str) -> u32 {
        match u32::from_str_radix(text, 10) {
            Ok(number) => number,
            Err(_) => 0,
        }
    }
    FirmwareVersion {
        status: Status::SUCCESS,
        major: number(env!("CARGO_PKG_VERSION_MAJOR")),
        minor: number(env!("CARGO_PKG_VERSION_MINOR")),
        patch: number(env!("CARGO_PKG_VERSION_PATCH")),
        build: 0,
    }
};

/// The state that belongs to no context.
pub(crate) struct Management {
    pasid: u16,
    suspended: bool,
    /// These are stored and read back. None changes what the model does.
    settings: [(Setting, u64); 3],
    /// Buffers lent for error reports, each with the request that awaits its response.
    lent: Deque<(Header, Region), 8>,
    /// Errors that have not been reported; the oldest are kept.
    errors: Deque<ErrorRecord, 16>,
    interrupts: u64,
}

impl Management {
    pub const fn new() -> Self {
        Self {
            pasid: 0,
            suspended: false,
            settings: [
                (Setting::CLOCK_GATING, 0),
                (Setting::PDI_LOAD_MODE, 0),
                (Setting::DEBUG_BUFFER, 0),
            ],
            lent: Deque::new(),
            errors: Deque::new(),
            interrupts: 0,
        }
    }

    pub fn is_suspended(&self) -> bool {
        self.suspended
    }

    pub fn note_error(&mut self, error: ErrorRecord) {
        self.interrupts = self.interrupts.wrapping_add(1);
        self.errors.push_back(error).ok();
    }

    /// How many error interrupts the array has raised.
    pub fn interrupts(&self) -> u64 {
        self.interrupts
    }

    /// A buffer of the driver's, unless it has fewer bytes than are `needed`.
    pub fn buffer(&self, address: u64, bytes: u32, needed: u32) -> Result<Region, Status> {
        let buffer = Region::new(self.pasid, address, bytes.into());
        (bytes >= needed).then_some(buffer).ok_or(Status::INVALID_INPUT_BUFFER)
    }

    fn setting(&mut self, wanted: Setting) -> Result<&mut u64, Status> {
        let found = self.settings.iter_mut().find(|(setting, _)| *setting == wanted);
        found.map(|(_, value)| value).ok_or(Status::MANAGEMENT_INVALID_PARAMETER)
    }

    fn lend(&mut self, message: &Message) -> Result<(), Status> {
        let RegisterAsyncEvent { address, bytes } = message.parse()?;
        let buffer = self.buffer(address, bytes, size_of::<(ErrorReport, ArrayError)>() as u32)?;
        self.lent.push_back((message.header, buffer)).map_err(|_| Status::ASYNC_EVENTS_FULL)
    }

    /// Moves as many errors as fit into a lent buffer, and returns how to answer its request.
    fn report_errors(
        &mut self,
        hardware: &mut Hardware<impl Bus>,
    ) -> Option<(Header, Result<Response, Status>)> {
        const WORDS: usize = size_of::<ArrayError>() / 4;
        self.errors.front()?;
        let (request, buffer) = self.lent.pop_front()?;
        let mut report = ErrorReport::default();
        let mut free = buffer.skip(WORDS as u32);
        let mut written = Ok(());
        while free.words() >= WORDS as u32
            && let Some(ErrorRecord { tile, module, event }) = self.errors.pop_front()
        {
            let (module, event) = (module.select(1, 0, 0, 2), event.into());
            let error =
                ArrayError { row: tile.row, column: tile.column, padding: 0, module, event };
            let words: [u32; WORDS] = transmute!(error);
            written = written.and(free.write(hardware, &words));
            free = free.skip(WORDS as u32);
            report.count = report.count.saturating_add(1);
        }
        let words: [u32; WORDS] = transmute!(report);
        // An `AsyncEvent` for an array error is all zeros.
        let written = written.and(buffer.write(hardware, &words)).map(|()| Response::SUCCESS);
        Some((request, written.map_err(|_| Status::INVALID_INPUT_BUFFER)))
    }
}

impl Firmware {
    /// Reports errors, or else serves one management request.
    pub(crate) fn manage(&mut self, hardware: &mut Hardware<impl Bus>, pending: Pending) -> Wait {
        if !self.link.flush(hardware, &mut self.log) {
            return Wait::Host;
        }
        if let Some((request, result)) = self.management.report_errors(hardware) {
            self.link.answer(hardware, request, result, &mut self.log);
            return Wait::Nothing;
        }
        let Some(message) = self.link.receive(hardware, pending, &mut self.log) else {
            // Nothing else could repair this channel, and its requests do not depend on each other.
            self.link.recover();
            return Wait::Host;
        };
        if let Some(result) = self.serve(hardware, &message).transpose() {
            self.link.answer(hardware, message.header, result, &mut self.log);
        }
        Wait::Nothing
    }

    /// Carries out a request, and returns its response unless that comes later.
    fn serve(
        &mut self,
        hardware: &mut Hardware<impl Bus>,
        message: &Message,
    ) -> Result<Option<Response>, Status> {
        let status = Status::SUCCESS;
        let mut response = Response::SUCCESS;
        match message.header.opcode {
            Opcode::GET_PROTOCOL_VERSION => {
                let [major, minor] = PROTOCOL_VERSION;
                response = Response::new(ProtocolVersion { status, major, minor });
            }
            Opcode::GET_FIRMWARE_VERSION => response = Response::new(FIRMWARE_VERSION),
            Opcode::QUERY_ARRAY_VERSION => {
                response = Response::new(ArrayVersion { status, major: 1, minor: 1 });
            }
            Opcode::QUERY_TILE_INFO => response = Response::new(tile_info(self.geometry)),
            Opcode::SET_RUNTIME_CONFIG => {
                let SetRuntimeConfig { setting, value } = message.parse()?;
                *self.management.setting(setting)? = value;
            }
            Opcode::GET_RUNTIME_CONFIG => {
                let GetRuntimeConfig { setting } = message.parse()?;
                let value = *self.management.setting(setting)?;
                response = Response::new(RuntimeConfig { status, value });
            }
            Opcode::ASSIGN_MANAGEMENT_PASID => {
                self.management.pasid = message.parse::<AssignManagementPasid>()?.pasid;
            }
            Opcode::SUSPEND if self.contexts.iter().flatten().any(Context::is_running) => {
                return Err(Status::BUSY);
            }
            Opcode::SUSPEND => self.management.suspended = true,
            Opcode::RESUME => self.management.suspended = false,
            Opcode::REGISTER_ASYNC_EVENT => return self.management.lend(message).map(|()| None),
            Opcode::GET_TELEMETRY => {
                response = Response::new(self.write_telemetry(hardware, message.parse()?)?);
            }
            Opcode::QUERY_COLUMN_STATUS => {
                response = Response::new(self.write_column_status(hardware, message.parse()?)?);
            }
            Opcode::CREATE_CONTEXT => {
                response = Response::new(self.create_context(hardware, message.parse()?)?);
            }
            Opcode::DESTROY_CONTEXT => self.destroy_context(hardware, message.parse()?)?,
            Opcode::MAP_HOST_BUFFER => self.map_heap(message.parse()?)?,
            _ => return Err(Status::INVALID_COMMAND),
        }
        Ok(Some(response))
    }

    fn create_context(
        &mut self,
        hardware: &mut Hardware<impl Bus>,
        request: CreateContext,
    ) -> Result<CreateContextResponse, Status> {
        let CreateContext { start_column: first_column, columns, pasid, .. } = request;
        if columns == 0 || first_column.saturating_add(columns) > self.geometry.columns {
            return Err(Status::MANAGEMENT_INVALID_PARAMETER);
        }
        let id = self.contexts.iter().position(Option::is_none).ok_or(Status::NOT_AVAILABLE)?;
        let bank = id as u8;
        let partition = Partition { bank, first_column, width: columns, geometry: self.geometry };
        let slot = self.contexts.get_mut(id).ok_or(Status::NOT_AVAILABLE)?;
        let channel = slot.insert(Context::new(partition, pasid)).link.open(hardware);
        partition.claim(hardware, pasid);
        self.scheduler.add(id, partition.columns(), request.priority);
        self.log.record(Event::ContextCreated { context: bank, first_column, columns });
        Ok(CreateContextResponse {
            status: Status::SUCCESS,
            context: bank.into(),
            vector: bank.into(),
            channel_count: 1,
            reserved: 0,
            channels: [channel, Channel::default()],
        })
    }

    /// Ends a context. Its outstanding requests get no response: the host has closed the channel.
    fn destroy_context(
        &mut self,
        hardware: &mut Hardware<impl Bus>,
        request: DestroyContext,
    ) -> Result<(), Status> {
        let context = self.contexts.get_mut(request.context as usize).and_then(Option::take);
        let mut context = context.ok_or(Status::MANAGEMENT_INVALID_PARAMETER)?;
        self.scheduler.remove(context.id());
        context.unload(hardware, &mut self.tokens);
        context.partition.release(hardware);
        context.link.open(hardware);
        self.log.record(Event::ContextDestroyed { context: context.partition.bank });
        Ok(())
    }

    fn map_heap(&mut self, request: MapHostBuffer) -> Result<(), Status> {
        let MapHostBuffer { context, address, bytes } = request;
        match self.contexts.get_mut(context as usize) {
            Some(Some(context)) if bytes <= HEAP_BYTES && address.is_multiple_of(4) => {
                (context.space.heap_address, context.space.heap_bytes) = (address, bytes);
                Ok(())
            }
            _ => Err(Status::MANAGEMENT_INVALID_PARAMETER),
        }
    }
}

fn tile_info(geometry: Geometry) -> TileInfo {
    let each = |figure: &dyn Fn(TileKind) -> u8| PerTileKind {
        compute: figure(TileKind::Compute).into(),
        memory: figure(TileKind::Memory).into(),
        interface: figure(TileKind::Interface).into(),
    };
    TileInfo {
        status: Status::SUCCESS,
        column_status_bytes: COLUMN_STATUS_BYTES,
        major: 1,
        minor: 1,
        columns: geometry.columns.into(),
        rows: geometry.rows().into(),
        row_count: each(&|kind| geometry.rows_of(kind).len() as u8),
        first_row: each(&|kind| geometry.rows_of(kind).start),
        dma_channels: each(&TileKind::channels),
        locks: each(&TileKind::locks),
        event_registers: each(&|kind| kind.dma_module().status_words()),
        reserved: 0,
    }
}
