//! The built-in sample applications, from their assembly to their results.

use bennu::ControlCode;
use bennu_toolchain::samples::{self, Application, Element, Gemm, Neon};

use crate::{device, load};

/// Submits each set of inputs in turn on one context, and returns the outputs.
fn run(application: &Application, input_sets: &[Vec<Vec<u8>>]) -> Vec<Vec<u8>> {
    let device = device();
    let context = load(&device, &application.xclbin);
    let code = ControlCode::from_bytes(&application.control_code).unwrap();
    let submit = |inputs: &Vec<Vec<u8>>| {
        let inputs: Vec<_> =
            inputs.iter().map(|bytes| device.create_buffer_from(bytes.clone()).unwrap()).collect();
        let output = device.create_buffer(*application.buffer_bytes.last().unwrap()).unwrap();
        let command = context
            .default_kernel()
            .unwrap()
            .command(&code)
            .buffers(inputs.iter().chain([&output]));
        context
            .queue()
            .submit(&command.build().unwrap())
            .unwrap()
            .wait()
            .unwrap_or_else(|error| panic!("{error}"));
        output.read().unwrap().to_vec()
    };
    input_sets.iter().map(submit).collect()
}

/// Bytes with no short period.
fn noise(bytes: usize) -> Vec<u8> {
    (0..bytes as u64).map(|at| ((at * at * 0x9E37) >> 9) as u8).collect()
}

#[test]
fn neon_equals_its_reference_frame_after_frame() {
    // The bands' heights leave the cores' rings of three buffers in each of their positions.
    for (width, height) in [(16, 4), (64, 8), (1008, 12), (320, 180)] {
        let neon = Neon::new(width, height).unwrap();
        let scene = samples::landscape(width, height + 1);
        let frames = [noise(scene.len()), scene.clone(), scene.into_iter().rev().collect()];
        let results = run(&neon.build().unwrap(), &frames.clone().map(|frame| vec![frame]));
        for (frame, result) in frames.iter().zip(results) {
            assert!(result == neon.reference(frame), "{neon:?}");
        }
    }
}

#[test]
fn gemm_equals_its_reference_on_any_number_of_cores() {
    for element in [Element::I8, Element::Bf16] {
        for (cores, m) in [(1, 16), (1, 1024), (3, 48), (6, 32), (16, 48)] {
            let gemm = Gemm::new(element, cores, m).unwrap();
            let operands = [1, 2].map(|seed| <[_; 2]>::from(gemm.operands(seed)).to_vec());
            let results = run(&gemm.build().unwrap(), &operands);
            let references = operands.map(|pair| gemm.reference(&pair[0], &pair[1]));
            assert!(gemm.agrees(&results[0], &references[0]), "{gemm:?}");
            assert!(gemm.agrees(&results[1], &references[1]), "{gemm:?} the second time");
            assert!(!gemm.agrees(&results[0], &references[1]), "anything agrees with {gemm:?}");
        }
    }
}

#[test]
fn a_stream_copy_arrives_whole() {
    let bytes = 3 * (16 << 10);
    let (first, second) = (noise(bytes), noise(2 * bytes).split_off(bytes));
    let results =
        run(&samples::stream_copy(bytes).unwrap(), &[vec![first.clone()], vec![second.clone()]]);
    assert!(results == [first, second]);
}

#[test]
fn an_empty_command_completes_without_a_bundle() {
    let application = samples::empty().unwrap();
    let device = device();
    let context = load(&device, &application.xclbin);
    let code = ControlCode::from_bytes(&application.control_code).unwrap();
    let command = context.default_kernel().unwrap().command(&code).build().unwrap();
    assert_eq!(context.queue().submit(&command).unwrap().wait().unwrap().bundles, 0);
}
