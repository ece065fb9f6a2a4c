//! The whole stack, through the public API of `bennu`.

mod executors;
mod failures;
mod formats;
mod lifetimes;
mod misuse;
mod queueing;
mod samples;

use bennu::{Buffer, Command, Context, ContextOptions, ControlCode, Device, Fence, Opcode, Xclbin};
use bennu_tests::fixtures::{BYTES, Fixture, pattern};

/// An application on a device, with an input that holds `pattern(0)`, an output, and a command over the two.
struct Rig {
    context: Context,
    input: Buffer,
    output: Buffer,
    command: Command,
}

impl Rig {
    fn new(device: &Device, fixture: &Fixture) -> Self {
        Self::with_budget(device, fixture, None)
    }

    fn with_budget(device: &Device, fixture: &Fixture, cycles: Option<u64>) -> Self {
        let mut options = ContextOptions::default();
        options.cycle_budget = cycles;
        let xclbin = Xclbin::from_bytes(&fixture.xclbin()).unwrap();
        let context = device.create_context_with(&xclbin, &options).unwrap();
        Self::on(device, context, &fixture.transaction(), Opcode::default())
    }

    fn on(device: &Device, context: Context, code: &[u8], opcode: Opcode) -> Self {
        let input = device.create_buffer_from(pattern(0)).unwrap();
        let output = device.create_buffer(BYTES).unwrap();
        let code = ControlCode::from_bytes(code).unwrap();
        let builder = context.default_kernel().unwrap().command(&code).buffers([&input, &output]);
        let command = builder.opcode(opcode).build().unwrap();
        Self { context, input, output, command }
    }

    fn submit(&self) -> Fence {
        self.context.queue().submit(&self.command).unwrap()
    }

    #[track_caller]
    fn assert_copies(&self) {
        self.submit().wait().unwrap();
        assert_eq!(self.output.read().unwrap()[..], self.input.read().unwrap()[..]);
    }
}

fn device() -> Device {
    Device::open().unwrap()
}

fn load(device: &Device, xclbin: &[u8]) -> Context {
    device.create_context(&Xclbin::from_bytes(xclbin).unwrap()).unwrap()
}

/// Asserts that a call failed with an error that matches a pattern.
macro_rules! assert_fails {
    ($call:expr, $pattern:pat $(if $guard:expr)?) => {
        match $call {
            Err($pattern) $(if $guard)? => {}
            other => panic!("expected {}, found {other:?}", stringify!($pattern)),
        }
    };
}
use assert_fails;
