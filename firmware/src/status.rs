//! Telemetry and the column status dump.

use bennu_abi::message::{
    ColumnStatusResponse, Counters, GetTelemetry, QueryColumnStatus, Status, TELEMETRY_CONTEXTS,
    TelemetryResponse,
};
use bennu_regs::{
    Channel, CoreRegister, DmaRegister, EventRegister, FileRegister, Geometry, LockRegister,
    Register, TileCoord, TileKind,
};
use zerocopy::transmute;

use crate::Firmware;
use crate::bus::{Bus, Hardware};
use crate::context::Usage;
use crate::memory::Region;

/// The size of a column's status dump, which is what a real Phoenix reports.
pub(crate) const COLUMN_STATUS_BYTES: u32 = 504;

const CORE_REGISTERS: [Register; 4] = [
    Register::Core(CoreRegister::Status),
    Register::File(FileRegister::Pc),
    Register::File(FileRegister::Sp),
    Register::File(FileRegister::Lr),
];

impl Firmware {
    /// Every kind of telemetry gets the same counters.
    pub(crate) fn write_telemetry(
        &self,
        hardware: &mut Hardware<impl Bus>,
        request: GetTelemetry,
    ) -> Result<TelemetryResponse, Status> {
        const BYTES: usize = size_of::<Counters>();
        request.kind.name().ok_or(Status::MANAGEMENT_INVALID_PARAMETER)?;
        let each = |figure: fn(Usage) -> u64| -> [u64; TELEMETRY_CONTEXTS] {
            let context = |id| self.contexts.get(id).and_then(Option::as_ref);
            core::array::from_fn(|id| context(id).map_or(0, |it| figure(it.usage)))
        };
        let words: [u32; BYTES / 4] = transmute!(Counters {
            interrupts: self.management.interrupts(),
            started: each(|usage| usage.started),
            scheduled: each(|usage| usage.switches),
            requests: each(|usage| usage.requests),
        });
        let buffer = self.management.buffer(request.address, request.bytes, BYTES as u32)?;
        buffer.write(hardware, &words).map_err(|_| Status::INVALID_INPUT_BUFFER)?;
        Ok(TelemetryResponse { major: 1, minor: 0, bytes: BYTES as u32, status: Status::SUCCESS })
    }

    pub(crate) fn write_column_status(
        &self,
        hardware: &mut Hardware<impl Bus>,
        request: QueryColumnStatus,
    ) -> Result<ColumnStatusResponse, Status> {
        let (geometry, wanted) = (self.geometry, request.columns);
        if wanted.unbounded_shr(geometry.columns.into()) != 0 {
            return Err(Status::MANAGEMENT_INVALID_PARAMETER);
        }
        let bytes = COLUMN_STATUS_BYTES.saturating_mul(wanted.count_ones());
        let free = self.management.buffer(request.address, request.bytes, bytes)?;
        let mut dump = Dump { hardware, geometry, free };
        for column in (0..geometry.columns).filter(|&it| wanted.unbounded_shr(it.into()) & 1 != 0) {
            for kind in [TileKind::Compute, TileKind::Memory, TileKind::Interface] {
                (geometry.rows_of(kind))
                    .try_for_each(|row| dump.tile(TileCoord::new(column, row), kind))?;
            }
        }
        Ok(ColumnStatusResponse { status: Status::SUCCESS, bytes })
    }
}

struct Dump<'a, 'bus, B> {
    hardware: &'a mut Hardware<'bus, B>,
    geometry: Geometry,
    free: Region,
}

impl<B: Bus> Dump<'_, '_, B> {
    fn tile(&mut self, tile: TileCoord, kind: TileKind) -> Result<(), Status> {
        let channels = (0..kind.channels()).flat_map(|it| [Channel::s2mm(it), Channel::mm2s(it)]);
        let channels = channels.map(|channel| Register::Dma(DmaRegister::Status(channel)));
        let events = kind.modules().iter().flat_map(|&module| {
            (0..module.status_words())
                .map(move |word| Register::Events(module, EventRegister::Status(word)))
        });
        let core = CORE_REGISTERS.into_iter().filter(|_| kind == TileKind::Compute);
        for register in channels.chain(events).chain(core) {
            let word = self.read(tile, register);
            self.append(word)?;
        }
        for first in (0..kind.locks()).step_by(4) {
            let locks = [0, 1, 2, 3].map(|next| LockRegister::Value(first.saturating_add(next)));
            let values = locks.map(|lock| self.read(tile, Register::Lock(lock)) as u8);
            self.append(u32::from_le_bytes(values))?;
        }
        Ok(())
    }

    /// What a tile lacks, as the first column's interface tile does a DMA, reads as zero.
    fn read(&mut self, tile: TileCoord, register: Register) -> u32 {
        let address = self.geometry.address(tile, register);
        address.and_then(|address| self.hardware.read_array(address).ok()).unwrap_or(0)
    }

    fn append(&mut self, word: u32) -> Result<(), Status> {
        self.free.write(self.hardware, &[word]).map_err(|_| Status::INVALID_INPUT_BUFFER)?;
        self.free = self.free.skip(1);
        Ok(())
    }
}
