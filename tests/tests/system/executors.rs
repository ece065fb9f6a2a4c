//! Every way of running the fast path, against the reference interpreter.

use std::num::NonZeroUsize;

use bennu::{ControlCode, Device, DeviceOptions, Executor, Simd, Statistics};
use bennu_regs::{Channel, Descriptor, LockRegister, Register, TileCoord};
use bennu_tests::fixtures::{Fixture, HOST};
use bennu_toolchain::samples::{self, Element, Gemm, Neon};
use bennu_toolchain::{Endpoint, Overlay, Script, assemble};

use crate::load;

/// An application whose last buffer is its output.
struct Job {
    xclbin: Vec<u8>,
    control_code: Vec<u8>,
    inputs: Vec<Vec<u8>>,
    output_bytes: usize,
}

impl Job {
    fn sample(application: samples::Application, inputs: Vec<Vec<u8>>) -> Self {
        let samples::Application { xclbin, control_code, buffer_bytes, .. } = application;
        Self { xclbin, control_code, inputs, output_bytes: *buffer_bytes.last().unwrap() }
    }

    /// The statistics and the output of each of `SUBMISSIONS` on one context.
    fn run<const SUBMISSIONS: usize>(
        &self,
        options: &DeviceOptions,
    ) -> [(Statistics, Vec<u8>); SUBMISSIONS] {
        let device = Device::open_with(options).unwrap();
        let context = load(&device, &self.xclbin);
        let code = ControlCode::from_bytes(&self.control_code).unwrap();
        let buffer = |bytes: &Vec<u8>| device.create_buffer_from(bytes.clone()).unwrap();
        let inputs: Vec<_> = self.inputs.iter().map(buffer).collect();
        [(); SUBMISSIONS].map(|()| {
            let output = device.create_buffer(self.output_bytes).unwrap();
            let buffers = inputs.iter().chain([&output]);
            let command = context.default_kernel().unwrap().command(&code).buffers(buffers).build();
            let statistics = context.queue().submit(&command.unwrap()).unwrap().wait().unwrap();
            (statistics, output.read().unwrap().to_vec())
        })
    }

    fn assert_fast_paths_equal_the_reference(&self) {
        let expected = self.run::<2>(&reference());
        for options in fast_paths() {
            for (got, expected) in self.run::<2>(&options).iter().zip(&expected) {
                assert_eq!(got.0, expected.0, "{options:?}");
                assert!(got.1 == expected.1, "other bytes with {options:?}");
            }
        }
    }
}

fn reference() -> DeviceOptions {
    let mut options = DeviceOptions::default();
    options.executor = Some(Executor::Reference);
    options
}

/// Each SIMD level, on one host thread and on two. A level that the host lacks runs as its best.
fn fast_paths() -> impl Iterator<Item = DeviceOptions> {
    [Simd::Portable, Simd::Avx2, Simd::Avx512].into_iter().flat_map(|simd| {
        [1, 2].map(|threads| {
            let mut options = DeviceOptions::default();
            options.executor = Some(Executor::Fast);
            options.simd = Some(simd);
            options.threads = NonZeroUsize::new(threads);
            options
        })
    })
}

fn noise(bytes: usize) -> Vec<u8> {
    let mut noise = vec![0; bytes];
    fastrand::Rng::with_seed(1).fill(&mut noise);
    noise
}

#[test]
fn the_image_filter_is_the_same_on_every_path() {
    let application = Neon::new(320, 40).unwrap().build().unwrap();
    let picture = noise(application.buffer_bytes[0]);
    Job::sample(application, vec![picture]).assert_fast_paths_equal_the_reference();
}

#[test]
fn gemm_is_the_same_on_every_path() {
    for element in [Element::I8, Element::Bf16] {
        for (cores, m) in [(1, 48), (16, 16)] {
            let gemm = Gemm::new(element, cores, m).unwrap();
            let (a, b) = gemm.operands(1);
            Job::sample(gemm.build().unwrap(), vec![a, b]).assert_fast_paths_equal_the_reference();
        }
    }
}

#[test]
fn exact_timing_and_jitter_change_the_cycles_alone_and_alike_on_both_executors() {
    let gemm = Gemm::new(Element::I8, 16, 16).unwrap();
    let (a, b) = gemm.operands(1);
    let job = Job::sample(gemm.build().unwrap(), vec![a, b]);
    let [(usual, bytes)] = job.run(&DeviceOptions::default());
    for (exact, jitter, clock_mhz) in
        [(true, None, None), (false, Some(1), None), (true, None, Some(1800))]
    {
        let [fast, reference] = [DeviceOptions::default(), reference()].map(|mut options| {
            (options.exact, options.jitter, options.clock_mhz) = (Some(exact), jitter, clock_mhz);
            let [(statistics, output)] = job.run(&options);
            assert!(output == bytes, "other bytes with {options:?}");
            statistics.cycles
        });
        assert!(fast == reference && fast > usual.cycles, "{fast}, {reference} and {usual:?}");
    }
}

#[test]
fn a_stream_copy_is_the_same_on_every_path() {
    let bytes = 48 << 10;
    let job = Job::sample(samples::stream_copy(bytes).unwrap(), vec![noise(bytes)]);
    job.assert_fast_paths_equal_the_reference();
}

/// The bundles in one pass of the loop of [`polling`].
const PASS_BUNDLES: u64 = 14;

/// A copy during which a core polls a word. The control code then sets the word, and waits for the
/// core to release a lock.
fn polling(bytes: u32) -> Job {
    const CORE: TileCoord = TileCoord::new(0, 2);
    let nops = |count| "nop\n".repeat(count);
    let source = format!(
        "movxm p0, #0x70000\n mov r1, #1\n .align 16
        again: lda r0, [p0, #0]\n {load_latency} jz r0, #again\n {delay_slots}
        rel #48, r1\n {delay_slots} done\n {delay_slots}",
        load_latency = nops(7),
        delay_slots = nops(5),
    );
    let everything = Descriptor::new(0, bytes / 4);
    let (mut overlay, mut script) = (Overlay::new(1).unwrap(), Script::new(1).unwrap());
    overlay.program(CORE, assemble(&source).unwrap().bytes()).unwrap();
    overlay.route(Endpoint::dma(HOST, 0), &[Endpoint::dma(HOST, 0)]).unwrap();
    script.transfer(0, Channel::mm2s(0), 0, 0, &everything).unwrap();
    script.transfer(0, Channel::s2mm(0), 1, 1, &everything).unwrap();
    script.wait(HOST, Channel::s2mm(0)).unwrap();
    script.data(CORE, 0, &[1]).unwrap();
    script.poll(CORE, Register::Lock(LockRegister::Value(0)), 1, 1).unwrap();

    let fixture = Fixture { overlay, script };
    Job {
        xclbin: fixture.xclbin(),
        control_code: fixture.transaction(),
        inputs: vec![noise(bytes as usize)],
        output_bytes: bytes as usize,
    }
}

#[test]
fn a_polling_core_counts_the_references_bundles_less_the_passes_that_were_skipped() {
    let job = polling(60 << 10);
    let [(expected, _)] = job.run(&reference());
    for options in fast_paths() {
        let [(statistics, output)] = job.run(&options);
        assert!(output == job.inputs[0], "other bytes with {options:?}");
        assert_eq!(statistics.cycles, expected.cycles, "{options:?}");
        let skipped = expected.bundles.checked_sub(statistics.bundles).unwrap();
        assert!(skipped > expected.bundles / 2, "{skipped} of {expected:?} with {options:?}");
        assert_eq!(skipped % PASS_BUNDLES, 0, "{options:?}");
    }
}
