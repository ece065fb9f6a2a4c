//! One test for each way in which a context might reach beyond what is its own.
//!
//! Each goes through the public API, and plays both the intruder and the bystander.

mod columns;
mod host;
mod programs;
mod remains;
mod steps;

use bennu::{Buffer, Context, ControlCode, Device, Result, Statistics, Xclbin};
use bennu_regs::{Register, TileCoord};
use bennu_tests::fixtures::{BYTES, Fixture, pattern};
use bennu_toolchain::{Endpoint, Overlay, Script, Version};

use self::steps::Steps;

const SECRET: u32 = 0x5EC2_E701;
/// The rows of an interface tile, a memory tile and the first compute tile.
const HOST: u8 = 0;
const MEMORY: u8 = 1;
const CORE: u8 = 2;
const FIRST_WORD: Register = Register::DataMemory(0);

/// One column of a context.
#[derive(Clone)]
struct Tenant {
    device: Device,
    context: Context,
    column: u8,
}

impl Tenant {
    /// The first column of a context whose overlay loops each interface tile's stream back.
    fn new(device: &Device, columns: u8) -> Self {
        let mut overlay = Overlay::new(columns).unwrap();
        for host in (0..columns).map(|column| Endpoint::dma(TileCoord::new(column, HOST), 0)) {
            overlay.route(host, &[host]).unwrap();
        }
        Self::with_overlay(device, overlay)
    }

    fn with_overlay(device: &Device, overlay: Overlay) -> Self {
        let xclbin = Fixture { overlay, script: Script::new(1).unwrap() }.xclbin();
        let context = device.create_context(&Xclbin::from_bytes(&xclbin).unwrap()).unwrap();
        Self { device: device.clone(), context, column: 0 }
    }

    /// Two contexts of one column each, the western first.
    fn neighbours() -> [Self; 2] {
        let device = Device::open().unwrap();
        let tenants = [(); 2].map(|()| Self::new(&device, 1));
        assert_eq!(tenants[0].columns().end, tenants[1].columns().start);
        tenants
    }

    /// The physical columns of the context.
    fn columns(&self) -> std::ops::Range<u8> {
        let contexts = self.device.telemetry().unwrap().contexts;
        contexts.into_iter().find(|it| it.id == self.context.id()).unwrap().columns
    }

    fn try_run(&self, buffers: &[&Buffer], write: impl FnOnce(&mut Steps)) -> Result<Statistics> {
        let mut steps = Steps::new(self.column);
        write(&mut steps);
        steps.pause();
        self.submit(&steps.script.to_transaction(Version::V0_1).unwrap(), buffers)
    }

    fn submit(&self, code: &[u8], buffers: &[&Buffer]) -> Result<Statistics> {
        let code = ControlCode::from_bytes(code)?;
        let command = self.context.default_kernel()?.command(&code);
        self.context.queue().submit(&command.buffers(buffers.iter().copied()).build()?)?.wait()
    }

    #[track_caller]
    fn run(&self, write: impl FnOnce(&mut Steps)) {
        self.try_run(&[], write).unwrap();
    }

    #[track_caller]
    fn assert_holds(&self, row: u8, register: Register, value: u32) {
        self.run(|it| it.script.poll(it.tile(row), register, u32::MAX, value).unwrap());
    }

    /// Checks that the context still does its work, on the overlay that it has had all along.
    #[track_caller]
    fn assert_unharmed(&self) {
        let input = self.device.create_buffer_from(pattern(1)).unwrap();
        let output = self.device.create_buffer(BYTES).unwrap();
        let statistics = self.try_run(&[&input, &output], |it| it.copy(None, None)).unwrap();
        assert_eq!((&output.read().unwrap()[..], statistics.load_cycles), (&pattern(1)[..], 0));
    }

    fn hide_secrets(&self) {
        self.run(|it| [MEMORY, CORE].into_iter().for_each(|row| it.write(row, FIRST_WORD, SECRET)));
    }

    #[track_caller]
    fn assert_secrets_kept(&self) {
        self.assert_unharmed();
        [MEMORY, CORE].into_iter().for_each(|row| self.assert_holds(row, FIRST_WORD, SECRET));
    }
}
