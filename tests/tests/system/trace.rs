//! The trace of a published application, beside the one that its author recorded on silicon.

use bennu::{ControlCode, Device, DeviceOptions};
use bennu_tests::corpus::{Repository, SourceError};

use crate::load;

const CLONE: Repository =
    Repository { name: "derekharker/mlir-aie", commit: "74f36eb38e2a0784c63d1c3975ab4a62a293dd7a" };
const FOLDER: &str = "programming_examples/basic/matrix_multiplication_experiments/single_core";
const SHAPE: &str = "512x480x480_64x120x96";
const RESULT_BYTES: usize = 512 * 480 * 2;
const TRACE_BYTES: usize = 262_144;

/// The slots of the two events with which each call of a kernel begins and ends.
const BEGIN: u8 = 1 << 3;
const END: u8 = 1 << 4;

/// Each cycle that has events, with a bit for each, from the words of whole packets.
fn decode(words: &[u32]) -> Vec<(u64, u8)> {
    let packets = words.chunks(8).take_while(|packet| packet[0] != 0);
    let bytes: Vec<_> = packets.flat_map(|it| &it[1..]).flat_map(|it| it.to_be_bytes()).collect();
    let (mut cycles, mut now, mut last, mut rest) = (Vec::new(), 0, (0, 0), &bytes[..]);
    while let [first, ..] = *rest {
        let length = match first {
            0xF0..=0xF7 => 8,
            0xD4..=0xD7 => 4,
            0xA0..=0xBF | 0xD0..=0xD3 => 3,
            0x80..=0x9F | 0xC0..=0xCF | 0xD8..=0xDB => 2,
            _ => 1,
        };
        let frame =
            rest.split_off(..length).unwrap().iter().fold(0, |all, &it| all << 8 | u64::from(it));
        let low = |bits: u32| frame & ((1 << bits) - 1);
        let single = |bits: u32| (1 << (frame >> bits & 7), low(bits));
        let multiple = |bits: u32| ((frame >> bits) as u8, low(bits));
        let count;
        (last, count) = match first {
            0x00..=0x7F => (single(4), 1),
            0x80..=0x9F => (single(10), 1),
            0xA0..=0xBF => (single(18), 1),
            0xC0..=0xCF => (multiple(4), 1),
            0xD0..=0xD3 => (multiple(10), 1),
            0xD4..=0xD7 => (multiple(18), 1),
            0xD8..=0xDB => (last, low(10)),
            0xE0..=0xEF => (last, low(4)),
            _ => (last, 0),
        };
        for _ in 0..count {
            now += 1 + last.1;
            cycles.push((now, last.0));
        }
    }
    cycles
}

/// The median length of the calls that clear a block, and of those that multiply.
fn median_calls(cycles: &[(u64, u8)]) -> [u64; 2] {
    let times = |slot: u8| cycles.iter().filter(move |it| it.1 & slot != 0).map(|it| it.0);
    let ends = times(END).skip_while(|&end| Some(end) < times(BEGIN).next());
    let calls = times(BEGIN).zip(ends).map(|(begin, end)| end - begin);
    let (clears, products): (Vec<_>, Vec<_>) = calls.partition(|&cycles| cycles < 1500);
    [clears, products].map(|mut calls| {
        calls.sort_unstable();
        println!("{} calls of {} to {} cycles", calls.len(), calls[0], calls[calls.len() - 1]);
        calls[calls.len() / 2]
    })
}

#[test]
fn an_exact_trace_times_a_product_as_silicon_does() {
    let read = |name: &str| CLONE.read(&format!("{FOLDER}/{name}"));
    let recorded = match read("trace.txt") {
        Err(error @ SourceError::NoClone(_)) => return bennu_tests::skip(error),
        text => String::from_utf8(text.unwrap()).unwrap(),
    };
    let word = |text| u32::from_str_radix(text, 16).unwrap();
    let recorded = decode(&Vec::from_iter(recorded.split_whitespace().map(word)));

    let mut options = DeviceOptions::default();
    options.exact = Some(true);
    let device = Device::open_with(&options).unwrap();
    let context = load(&device, &read(&format!("build/trace_{SHAPE}.xclbin")).unwrap());
    let code =
        ControlCode::from_bytes(&read(&format!("build/insts_{SHAPE}.txt")).unwrap()).unwrap();
    let buffers = [512 * 480, 480 * 480, RESULT_BYTES + TRACE_BYTES]
        .map(|it| device.create_buffer(it).unwrap());
    let command = context.default_kernel().unwrap().command(&code).buffers(&buffers).build();
    context.queue().submit(&command.unwrap()).unwrap().wait().unwrap();
    let bytes = buffers[2].read().unwrap();
    let words = bytes[RESULT_BYTES..].as_chunks().0.iter().map(|&it| u32::from_le_bytes(it));
    let modelled = decode(&Vec::from_iter(words));

    for slot in 0..8 {
        let count = |cycles: &[(u64, u8)]| cycles.iter().filter(|it| it.1 >> slot & 1 != 0).count();
        println!("slot {slot}: silicon {}, model {}", count(&recorded), count(&modelled));
    }
    let (silicon, model) = (median_calls(&recorded), median_calls(&modelled));
    println!("medians: silicon {silicon:?}, model {model:?}");
    // The first is the median that the author's own decoding gives.
    for silicon in [3789, silicon[1]] {
        assert!(model[1].abs_diff(silicon) * 100 <= 3 * silicon, "{model:?} is not near {silicon}");
    }
}
