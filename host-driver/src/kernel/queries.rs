//! What the kernel tells of the device.

use std::io;
use std::ops::Range;
use std::process;

use bennu_abi::command::MAX_CHAIN_BYTES;
use bennu_abi::message::{PerTileKind, TileInfo};
use bennu_abi::pci::{DEVICE_ID, VENDOR_ID};
use bennu_regs::Geometry;
use bennu_uapi::Ioctl;
use bennu_uapi::amdxdna::{
    self, AieMetadata, ClockMetadata, DRIVER_NAME, FirmwareVersion, GetInfo, HEAP_BYTES, HwctxInfo,
    TileMetadata, get, power_mode, query,
};
use zerocopy::{FromBytes, IntoBytes};

use super::failed;
use super::node::Node;
use crate::driver::dump;
use crate::{
    Buffer, ContextInfo, DeviceInfo, Error, PowerMode, Priority, Result, Telemetry, TileStatus,
};

/// The driver's limit on Phoenix.
const MAX_CONTEXTS: usize = 6;

pub(super) const POWER_MODES: [(PowerMode, u8); 5] = [
    (PowerMode::Default, power_mode::DEFAULT),
    (PowerMode::Low, power_mode::LOW),
    (PowerMode::Medium, power_mode::MEDIUM),
    (PowerMode::High, power_mode::HIGH),
    (PowerMode::Turbo, power_mode::TURBO),
];

fn ask<T: FromBytes + IntoBytes>(node: &Node, param: u32) -> io::Result<T> {
    let mut answer = T::new_zeroed();
    node.get_info(param, &mut answer).map(|_| answer)
}

/// Describes the device, unless it is one that Bennu's applications would not run on.
pub(super) fn identify(node: &Node) -> io::Result<(DeviceInfo, AieMetadata)> {
    if !node.driver_name().is_ok_and(|name| name.starts_with(DRIVER_NAME.as_bytes())) {
        return Err(io::Error::other("it is not a node of the amdxdna driver"));
    }
    let array: AieMetadata = ask(node, query::AIE_METADATA)?;
    let columns = Geometry::PHOENIX.columns;
    if array.cols != u16::from(columns) {
        let found = array.cols;
        let reason =
            format!("its array has {found} columns, so it is not a Phoenix or Hawk Point NPU");
        return Err(io::Error::other(reason));
    }
    let FirmwareVersion { major, minor, patch, build } = ask(node, query::FIRMWARE_VERSION)?;
    let info = DeviceInfo {
        name: "Phoenix",
        is_modelled: false,
        modelled_mhz: None,
        vendor_id: VENDOR_ID,
        device_id: DEVICE_ID,
        columns,
        rows: array.rows.try_into().map_err(io::Error::other)?,
        firmware_version: [major, minor, patch, build],
        protocol_version: [0; 2],
        max_contexts: MAX_CONTEXTS,
        max_buffer_bytes: Buffer::MAX_BYTES,
        max_chain_bytes: MAX_CHAIN_BYTES as usize,
        heap_bytes: HEAP_BYTES,
        residency_budget: None,
    };
    Ok((info, array))
}

/// The contexts of every process that the caller may see.
pub(super) struct Census(Vec<HwctxInfo>);

impl Census {
    pub fn take(node: &Node) -> Result<Self> {
        let mut contexts = vec![HwctxInfo::default(); 4 * MAX_CONTEXTS];
        node.get_info(query::HW_CONTEXTS, &mut contexts[..]).map_err(failed(GetInfo::NAME))?;
        // Some drivers return the bytes that they have filled, and others those that they have not.
        contexts.retain(|context| context.pid != 0);
        Ok(Self(contexts))
    }

    /// Strikes off a context of ours, and returns its columns.
    pub fn claim(&mut self, handle: u32) -> Option<Range<u8>> {
        // The kernel's process id is not ours if we are in a container.
        let candidates = self.0.iter().enumerate().filter(|(_, it)| it.context_id == handle);
        let (index, _) = candidates.max_by_key(|(_, it)| it.pid == i64::from(process::id()))?;
        Some(columns(&self.0.remove(index)))
    }

    /// Those that have not been claimed. Their ids are beyond any of ours.
    pub fn strangers(&self) -> impl Iterator<Item = ContextInfo> {
        self.0.iter().map(|context| ContextInfo {
            id: (context.pid as u64) << 32 | u64::from(context.context_id),
            name: format!("process {}", context.pid),
            columns: columns(context),
            priority: Priority::default(),
            is_exclusive: false,
            submitted: context.command_submissions,
            completed: context.command_completions,
            failed: context.errors,
            switches: 0,
        })
    }
}

fn columns(context: &HwctxInfo) -> Range<u8> {
    context.start_col as u8..(context.start_col + context.num_col) as u8
}

/// The power mode and the clocks.
pub(super) fn power(node: &Node) -> Result<Telemetry> {
    let mode: amdxdna::PowerMode = ask(node, get::POWER_MODE).map_err(failed(GetInfo::NAME))?;
    let clocks: ClockMetadata = ask(node, query::CLOCK_METADATA).map_err(failed(GetInfo::NAME))?;
    let mode = POWER_MODES.into_iter().find(|&(_, code)| code == mode.power_mode);
    Ok(Telemetry {
        power_mode: mode.unwrap_or_default().0,
        array_mhz: clocks.h_clock.freq_mhz,
        controller_mhz: clocks.mp_npu_clock.freq_mhz,
        ..Telemetry::default()
    })
}

pub(super) fn column_status(node: &Node, array: &AieMetadata) -> Result<Vec<TileStatus>> {
    let each = |field: fn(&TileMetadata) -> u16| PerTileKind {
        compute: field(&array.core),
        memory: field(&array.mem),
        interface: field(&array.shim),
    };
    let layout = TileInfo {
        row_count: each(|tiles| tiles.row_count),
        first_row: each(|tiles| tiles.row_start),
        dma_channels: each(|tiles| tiles.dma_channel_count),
        locks: each(|tiles| tiles.lock_count),
        event_registers: each(|tiles| tiles.event_reg_count),
        ..TileInfo::default()
    };
    let mut bytes = vec![0; usize::from(array.cols) * array.col_size as usize];
    let columns = node.array_status(&mut bytes).map_err(failed(GetInfo::NAME))?;
    dump::parse(&bytes, &layout, columns)
        .ok_or_else(|| Error::device("the column status dump is too short"))
}
