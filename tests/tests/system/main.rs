//! The whole stack, through the public API of `bennu`.

mod executors;
mod failures;
mod lifetimes;
mod memory;
mod power;
mod profile;
mod queueing;
mod recovery;
mod scenarios;
mod tenants;
mod trace;

use bennu::{
    Buffer, Command, Context, ContextOptions, ControlCode, Device, Fence, Opcode, Timeline, Xclbin,
};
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
        Self::with_options(device, fixture, &options)
    }

    fn with_options(device: &Device, fixture: &Fixture, options: &ContextOptions) -> Self {
        let xclbin = Xclbin::from_bytes(&fixture.xclbin()).unwrap();
        let context = device.create_context_with(&xclbin, options).unwrap();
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

    /// Another command for the context.
    fn record(&self, fixture: &Fixture, input: &Buffer, output: &Buffer) -> Command {
        let code = ControlCode::from_bytes(&fixture.transaction()).unwrap();
        let kernel = self.context.default_kernel().unwrap();
        kernel.command(&code).buffers([input, output]).build().unwrap()
    }

    /// Submits a copy between other buffers, if the overlay is that of `Fixture::copy(1)`.
    fn copy(&self, input: &Buffer, output: &Buffer) -> Fence {
        self.context.queue().submit(&self.record(&Fixture::copy(1), input, output)).unwrap()
    }

    /// Holds the queue back until the result is signalled with 1.
    fn hold(&self, device: &Device) -> Timeline {
        let gate = device.create_timeline();
        self.context.queue().wait_for(&gate.fence(1)).unwrap();
        gate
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

fn copier(device: &Device) -> Rig {
    Rig::new(device, &Fixture::copy(1))
}

/// A core that spins until its context is dropped, once its command has started.
fn spinner(device: &Device) -> (Rig, Fence) {
    let rig = Rig::with_budget(device, &Fixture::spin(), Some(u64::MAX));
    let fence = rig.submit();
    while fence.progress().cycles == 0 {
        assert!(fence.wait_timeout(std::time::Duration::from_micros(100)).is_none());
    }
    (rig, fence)
}

fn has_ended(fence: &Fence) -> bool {
    fence.wait_timeout(std::time::Duration::ZERO).is_some()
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
