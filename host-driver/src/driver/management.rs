//! The management channel: starting the firmware, its queries, and its asynchronous events.

use bennu_abi::command::MAX_CHAIN_BYTES;
use bennu_abi::mailbox::{Announcement, RingMemory};
use bennu_abi::message::{
    self, AssignManagementPasid, Counters, ErrorReport, GetFirmwareVersion, GetProtocolVersion,
    GetTelemetry, PROTOCOL_VERSION, QueryColumnStatus, QueryTileInfo, RegisterAsyncEvent, Request,
    Resume, SetRuntimeConfig, Setting, Suspend, TelemetryKind,
};
use bennu_abi::pci::{DEVICE_ID, FIRMWARE_ALIVE, HEAP_BYTES, VENDOR_ID};
use zerocopy::{FromBytes, IntoBytes};

use super::HZ_A_MHZ;
use super::link::{Link, Mailbox};
use super::{dump, platform};
use crate::{ArrayError, Buffer, DeviceInfo, Error, Result, TileStatus};

/// The most contexts that Phoenix's firmware has.
const MAX_CONTEXTS: usize = 6;
/// The driver's own address space.
const PASID: u16 = 0;
/// The host addresses of the buffers for error reports and for queries, which no context can reach.
const EVENTS: u64 = 1 << 31;
const QUERIES: u64 = EVENTS + BUFFER_BYTES as u64;
const BUFFER_BYTES: u32 = 4096;

/// Running firmware.
pub(super) struct Management {
    pub mailbox: Mailbox,
    /// The id of the request that the next asynchronous event will answer.
    event_id: u32,
}

impl Management {
    /// Gives the board the buffers that every start of the firmware uses.
    pub fn lend_buffers(link: &mut Link) -> Result<()> {
        link.lend_zeros(PASID, EVENTS, 2 * u64::from(BUFFER_BYTES))
    }

    /// Powers the board afresh and boots its firmware, in the order of `aie2_hw_start` in amd/xdna-driver.
    pub fn start(link: &mut Link) -> Result<Self> {
        platform::power_on(link)?;
        let mut this = Self { mailbox: find_channel(link)?, event_id: 0 };
        let enable = |setting| SetRuntimeConfig { setting, value: 1 };
        this.call(link, enable(Setting::PDI_LOAD_MODE))?;
        this.call(link, enable(Setting::DEBUG_BUFFER))?;
        this.call(link, AssignManagementPasid { pasid: PASID, reserved: 0 })?;
        this.call(link, Suspend::default())?;
        this.call(link, Resume::default())?;
        this.await_event(link)?;
        Ok(this)
    }

    pub fn call<R: Request>(&mut self, link: &mut Link, request: R) -> Result<R::Response> {
        link.call(&mut self.mailbox, request)
    }

    pub fn describe(&mut self, link: &mut Link, budget: Option<u64>) -> Result<DeviceInfo> {
        let firmware = self.call(link, GetFirmwareVersion::default())?;
        let protocol = self.call(link, GetProtocolVersion::default())?;
        let tiles = self.call(link, QueryTileInfo::default())?;
        Ok(DeviceInfo {
            name: "Phoenix",
            is_modelled: true,
            modelled_mhz: (link.board.clock_hz() / HZ_A_MHZ).try_into().ok(),
            vendor_id: VENDOR_ID,
            device_id: DEVICE_ID,
            columns: tiles.columns.try_into().map_err(Error::device)?,
            rows: tiles.rows.try_into().map_err(Error::device)?,
            firmware_version: [firmware.major, firmware.minor, firmware.patch, firmware.build],
            protocol_version: [protocol.major, protocol.minor],
            max_contexts: MAX_CONTEXTS,
            max_buffer_bytes: Buffer::MAX_BYTES,
            max_chain_bytes: MAX_CHAIN_BYTES as usize,
            heap_bytes: HEAP_BYTES,
            residency_budget: budget,
        })
    }

    pub fn counters(&mut self, link: &mut Link) -> Result<Counters> {
        let kind = TelemetryKind::DEFAULT;
        self.call(link, GetTelemetry { kind, address: QUERIES, bytes: BUFFER_BYTES })?;
        Ok(read(link, QUERIES))
    }

    /// The tiles of the columns that have a bit in `columns`.
    pub fn column_status(&mut self, link: &mut Link, columns: u32) -> Result<Vec<TileStatus>> {
        let layout = self.call(link, QueryTileInfo::default())?;
        let count = columns.count_ones();
        let request = QueryColumnStatus { address: QUERIES, bytes: BUFFER_BYTES, count, columns };
        let bytes = self.call(link, request)?.bytes.min(BUFFER_BYTES);
        dump::parse(link.bytes(QUERIES, bytes as usize), &layout, columns)
            .ok_or_else(|| Error::device("the column status dump is too short"))
    }

    /// The errors in an asynchronous event, if one has come. Nothing else may come unasked.
    pub fn take_errors(&mut self, link: &mut Link) -> Result<Vec<ArrayError>> {
        if link.receive(&mut self.mailbox)?.is_some() {
            return Err(Error::device("a response came unasked"));
        }
        let Some(event) = self.mailbox.event.take() else { return Ok(Vec::new()) };
        event.success::<RegisterAsyncEvent>(self.event_id)?;
        let report: ErrorReport = read(link, EVENTS);
        let entries = (EVENTS + size_of::<ErrorReport>() as u64..QUERIES)
            .step_by(size_of::<message::ArrayError>());
        let errors = (entries.take(report.count as usize))
            .map(|address| read::<message::ArrayError>(link, address))
            .map(|it| ArrayError {
                column: it.column,
                row: it.row,
                module: it.module,
                event: it.event,
            })
            .collect();
        self.await_event(link)?;
        Ok(errors)
    }

    fn await_event(&mut self, link: &mut Link) -> Result<()> {
        let request = RegisterAsyncEvent { address: EVENTS, bytes: BUFFER_BYTES };
        self.event_id = link.send(&mut self.mailbox, &request)?;
        Ok(())
    }
}

fn read<T: FromBytes + IntoBytes>(link: &mut Link, address: u64) -> T {
    let mut value = T::new_zeroed();
    value.as_mut_bytes().copy_from_slice(link.bytes(address, size_of::<T>()));
    value
}

fn find_channel(link: &mut Link) -> Result<Mailbox> {
    let address = platform::await_bits(link, "the firmware", FIRMWARE_ALIVE, !0)?;
    let announcement = Announcement::load(&mut link.board, address)
        .ok_or_else(|| Error::device("the firmware announced no management channel"))?;
    link.board.store(FIRMWARE_ALIVE, 0);
    let (major, minor) = (announcement.protocol_major, announcement.protocol_minor);
    if major != PROTOCOL_VERSION[0] || minor < PROTOCOL_VERSION[1] {
        return Err(Error::device(format_args!("the firmware speaks protocol {major}.{minor}")));
    }
    Ok(Mailbox::new(announcement.channel(), announcement.vector))
}
