//! What the driver tells of the device, and the settings that it takes.

use bennu::PowerMode;
use bennu_abi::message::PerTileKind;
use bennu_uapi::amdxdna::{
    self, AieMetadata, AieVersion, AttributeState, BoUsage, Clock, ClockMetadata, DRIVER_NAME,
    FirmwareVersion, GetArray, GetInfo, HwctxEntry, HwctxInfo, ResourceInfo, SetState,
    TileMetadata, get, hwctx_state, power_mode, query, set,
};
use bennu_uapi::drm::Version;
use rustix::io::Errno;
use zerocopy::{Immutable, IntoBytes};

use super::objects::{Object, Objects};
use super::refusal::{Refusal, Result, refuse};
use super::{Driver, Process};

const POWER_MODES: [(u8, PowerMode); 5] = [
    (power_mode::DEFAULT, PowerMode::Default),
    (power_mode::LOW, PowerMode::Low),
    (power_mode::MEDIUM, PowerMode::Medium),
    (power_mode::HIGH, PowerMode::High),
    (power_mode::TURBO, PowerMode::Turbo),
];
/// The figures of `npu1_regs.c` in amd/xdna-driver.
const HIGHEST_MHZ: u64 = 1600;
const NOMINAL_MHZ: u64 = 1028;
const TOPS_OF_A_COLUMN: u64 = 2;

pub fn version(process: Process, version: &mut Version) -> Result {
    let strings = [
        (DRIVER_NAME, version.name, &mut version.name_len),
        ("0", version.date, &mut version.date_len),
        ("Bennu's model of the AMD XDNA device", version.desc, &mut version.desc_len),
    ];
    for (text, address, length) in strings {
        process.write(address, &text.as_bytes()[..text.len().min(*length as usize)])?;
        *length = text.len() as u64;
    }
    (version.version_major, version.version_minor, version.version_patchlevel) = (0, 1, 0);
    Ok(())
}

pub fn info(driver: &Driver, process: Process, request: &mut GetInfo) -> Result {
    let (device, tiles) = (driver.device(), driver.tiles);
    let version = AieVersion { major: tiles.major.into(), minor: tiles.minor.into() };
    let answer = match request.param {
        query::AIE_VERSION => bytes(&version),
        query::AIE_METADATA => {
            let [core, mem, shim] = [
                |it: PerTileKind| it.compute,
                |it: PerTileKind| it.memory,
                |it: PerTileKind| it.interface,
            ]
            .map(|of: fn(PerTileKind) -> u16| TileMetadata {
                row_count: of(tiles.row_count),
                row_start: of(tiles.first_row),
                dma_channel_count: of(tiles.dma_channels),
                lock_count: of(tiles.locks),
                event_reg_count: of(tiles.event_registers),
                pad: [0; _],
            });
            let (col_size, cols, rows) = (tiles.column_status_bytes, tiles.columns, tiles.rows);
            bytes(&AieMetadata { col_size, cols, rows, version, core, mem, shim })
        }
        query::FIRMWARE_VERSION => {
            let [major, minor, patch, build] = device.info().firmware_version;
            bytes(&FirmwareVersion { major, minor, patch, build })
        }
        query::CLOCK_METADATA => {
            let now = device.telemetry()?;
            let mp_npu_clock = clock("MP-NPU Clock", now.controller_mhz);
            bytes(&ClockMetadata { mp_npu_clock, h_clock: clock("H Clock", now.array_mhz) })
        }
        query::RESOURCE_INFO => {
            let (now, npu_tops_max) =
                (device.telemetry()?, TOPS_OF_A_COLUMN * u64::from(tiles.columns));
            bytes(&ResourceInfo {
                npu_clk_max: HIGHEST_MHZ,
                npu_tops_max,
                npu_task_max: device.info().max_contexts as u64,
                npu_tops_curr: npu_tops_max * u64::from(now.array_mhz) / NOMINAL_MHZ,
                npu_task_curr: now.contexts.len() as u64,
            })
        }
        query::HW_CONTEXTS => bytes(&Vec::from_iter(contexts(driver)?.iter().map(summary))[..]),
        query::SENSORS => Vec::new(),
        get::POWER_MODE => {
            let now = device.telemetry()?.power_mode;
            let known = POWER_MODES.iter().find(|&&(_, mode)| mode == now);
            bytes(&amdxdna::PowerMode { power_mode: known.map_or(0, |it| it.0), pad: [0; _] })
        }
        get::FORCE_PREEMPT_STATE | get::FRAME_BOUNDARY_PREEMPT_STATE => {
            bytes(&AttributeState::default())
        }
        // Programs ask what a driver can tell by trying.
        _ => return Err(Refusal::quiet(Errno::OPNOTSUPP)),
    };
    let fitting = &answer[..answer.len().min(request.buffer_size as usize)];
    request.buffer_size = fitting.len() as u32;
    process.write(request.buffer, fitting)
}

pub fn array(driver: &Driver, process: Process, request: &mut GetArray) -> Result {
    let elements = match request.param {
        amdxdna::array::HW_CONTEXT_ALL => contexts(driver)?.iter().map(bytes).collect(),
        amdxdna::array::BO_USAGE => vec![bytes(&usage(driver, process.read(request.buffer)?))],
        _ => return Err(Refusal::quiet(Errno::OPNOTSUPP)),
    };
    request.num_element = request.num_element.min(elements.len() as u32);
    // The elements lie close together, at the lesser of the two sides' sizes.
    let size = elements.iter().map(Vec::len).fold(request.element_size as usize, usize::min);
    request.element_size = size as u32;
    let parts = elements.iter().take(request.num_element as usize).map(|element| &element[..size]);
    process.write(request.buffer, &Vec::from_iter(parts).concat()[..])
}

pub fn set_state(driver: &Driver, process: Process, request: &SetState) -> Result {
    if request.param != set::POWER_MODE {
        refuse!(OPNOTSUPP, "Phoenix has no setting {}, only its power mode", request.param);
    }
    let wanted = process.read::<amdxdna::PowerMode>(request.buffer)?.power_mode;
    match POWER_MODES.iter().find(|&&(number, _)| number == wanted) {
        Some(&(_, mode)) => Ok(driver.device().set_power_mode(mode)?),
        None => refuse!(INVAL, "there is no power mode {wanted}"),
    }
}

/// Those of every program.
fn contexts(driver: &Driver) -> Result<Vec<HwctxEntry>> {
    driver.release_closed();
    let (known, mut entries) = (driver.device().telemetry()?.contexts, Vec::new());
    for client in driver.clients() {
        let handles = client.handles();
        for info in &known {
            let Some(context) = handles.contexts.get(&(info.id as u32)) else { continue };
            entries.push(HwctxEntry {
                context_id: info.id as u32,
                hwctx_id: info.id as u32,
                start_col: info.columns.start.into(),
                num_col: info.columns.len() as u32,
                pid: context.process.id(),
                command_submissions: info.submitted,
                command_completions: info.completed,
                errors: info.failed,
                heap_usage: heap_usage(&handles.objects),
                state: hwctx_state::ACTIVE,
                priority: context.qos.priority.into(),
                gops: context.qos.gops,
                fps: context.qos.fps,
                dma_bandwidth: context.qos.dma_bandwidth,
                latency: context.qos.latency,
                frame_exec_time: context.qos.frame_exec_time,
                ..HwctxEntry::default()
            });
        }
    }
    Ok(entries)
}

fn summary(entry: &HwctxEntry) -> HwctxInfo {
    let HwctxEntry {
        context_id,
        start_col,
        num_col,
        pid,
        command_submissions,
        command_completions,
        errors,
        ..
    } = *entry;
    HwctxInfo {
        context_id,
        start_col,
        num_col,
        pid,
        command_submissions,
        command_completions,
        errors,
        ..HwctxInfo::default()
    }
}

/// The buffers of the clients in which the process `pid` has a context.
fn usage(driver: &Driver, BoUsage { pid, .. }: BoUsage) -> BoUsage {
    let mut usage = BoUsage { pid, ..BoUsage::default() };
    for client in driver.clients() {
        let handles = client.handles();
        if handles.contexts.values().any(|context| context.process.id() == pid) {
            let in_heap = heap_usage(&handles.objects);
            usage.heap_usage += in_heap;
            usage.total_usage += handles.objects.iter().map(Object::bytes).sum::<u64>() - in_heap;
        }
    }
    usage
}

fn heap_usage(objects: &Objects) -> u64 {
    objects.iter().filter(|object| matches!(object, Object::InHeap(..))).map(Object::bytes).sum()
}

fn clock(text: &str, freq_mhz: u32) -> Clock {
    let mut clock = Clock { freq_mhz, ..Clock::default() };
    clock.name[..text.len()].copy_from_slice(text.as_bytes());
    clock
}

fn bytes<T: IntoBytes + Immutable + ?Sized>(value: &T) -> Vec<u8> {
    value.as_bytes().into()
}
