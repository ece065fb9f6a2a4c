//! The metacommands, in modelled cycles under exact timing, beside the peak of their cores.

use anyhow::{Context, Result, ensure};
use bennu_ops::DataType::{self, Bf16, Int8, Int16, Int32};
use bennu_ops::Stage;
use fastrand::Rng;

use super::toolchain::exact;
use super::{Benchmark, Row};
use crate::ops::reference::{Expected, Slide, attended, compare, convolved, finish, sum};
use crate::ops::{Array, Call};

const SHIFT: u32 = 12;
/// Every so many outputs are checked.
const SAMPLING: usize = 997;

pub(super) fn benchmarks() -> Vec<Benchmark> {
    let mut all = Vec::new();
    let mut add = |name: &str, types, shape, option| {
        all.push(Benchmark::new(format!("ops/{name}"), move |_| gemm(types, shape, option)));
    };
    add("gemm_core_i8", [Int8, Int8], [384, 768, 384], ("cores", "1"));
    add("gemm_core_bf16", [Bf16, Bf16], [384, 768, 384], ("cores", "1"));
    for (name, types) in [("i8", [Int8, Int8]), ("i8_i32", [Int8, Int32]), ("bf16", [Bf16, Bf16])] {
        for dataflow in ["broadcast", "systolic"] {
            add(&format!("gemm_1536_{name}_{dataflow}"), types, [1536; 3], ("dataflow", dataflow));
        }
    }
    for (name, types, shape) in [
        ("as_gemm_i16_512_array", [Int16, Int32], [512; 3]),
        ("as_gemm_bf16_array", [Bf16, Bf16], [512, 1024, 512]),
        ("as_amd_gemm_i8", [Int8, Int32], [64, 2048, 2048]),
        ("as_amd_gemm_bf16", [Bf16, Bf16], [256, 2048, 2048]),
    ] {
        add(name, types, shape, ("cores", "16"));
    }
    all.push(Benchmark::new("ops/mha_8x1024x64", |_| attention([8, 1024, 64])));
    for (side, channels) in [(56, 64), (28, 128), (14, 256), (7, 512)] {
        let name = format!("ops/resnet_3x3_{side}x{side}x{channels}");
        all.push(Benchmark::new(name, move |_| convolution(side, channels)));
    }
    all
}

/// The multiply-adds of one core in a cycle.
fn peak(factor: DataType) -> usize {
    match factor {
        Int8 => 256,
        Bf16 => 128,
        _ => 64,
    }
}

/// `least` is the cycles at peak, and `expected` gives the output at an index.
fn measure(call: &Call, least: usize, expected: impl Fn(usize) -> Expected) -> Result<[Row; 1]> {
    let mut outcome = call.run(&exact())?;
    let out = outcome.outputs.get_mut("out").context("there is no output")?;
    let samples = Vec::from_iter((0..out.values.len()).step_by(SAMPLING).map(expected));
    out.values = out.values.iter().copied().step_by(SAMPLING).collect();
    compare(out, &samples, 1.0 / 64.0)?;
    let (passes, cycles) = (outcome.operator.passes(Stage::Execution), outcome.statistics.cycles);
    ensure!(cycles as usize >= least, "{cycles} cycles are beyond the peak");
    let bytes: usize = passes.iter().map(|it| it.bytes_read + it.bytes_written).sum();
    Ok([Row {
        measured: format!("{cycles} cycles"),
        baseline: format!("{:.1} MB in {} pass(es)", bytes as f64 / 1e6, passes.len()),
        ratio: format!("{:.1}% of peak", 100.0 * least as f64 / cycles as f64),
        ..Row::default()
    }])
}

fn gemm(
    [factor, output]: [DataType; 2],
    [m, k, n]: [usize; 3],
    option: (&str, &str),
) -> Result<[Row; 1]> {
    let random = &mut Rng::with_seed(1);
    let (a, b) = (Array::random(random, factor, &[m, k]), Array::random(random, factor, &[k, n]));
    let call = Call::new("gemm").input("a", &a).input("b", &b).with(option.0, option.1);
    let (call, shift) = if output == Int8 { (call.with("shift", SHIFT), SHIFT) } else { (call, 0) };
    let cores = if option == ("cores", "1") { 1 } else { 16 };
    measure(&call, m * k * n / (cores * peak(factor)), |at| {
        finish(sum((0..k).map(|k| a.at(&[at / n, k]) * b.at(&[k, at % n]))), "none", shift, output)
    })
}

fn attention(shape @ [heads, length, depth]: [usize; 3]) -> Result<[Row; 1]> {
    let random = &mut Rng::with_seed(1);
    // With a variance of one, as the scores then have too.
    let [q, k, v] =
        [(); 3].map(|()| Array::random(random, Bf16, &shape).map(|it| it * 3f64.sqrt()));
    let call = Call::new("mha").input("q", &q).input("k", &k).input("v", &v);
    measure(&call, 2 * heads * length * length * depth / (16 * peak(Bf16)), |at| {
        let (head, query) = (at / depth / length, at / depth % length);
        let score =
            |key| (0..depth).map(|d| q.at(&[head, query, d]) * k.at(&[head, key, d])).sum::<f64>();
        let scores = Vec::from_iter((0..length).map(|key| score(key) / (depth as f64).sqrt()));
        attended(&scores, 1, |key, _| v.at(&[head, key, at % depth]))[0]
    })
}

/// One of ResNet-50's layers, with its bias, ReLU and requantisation.
fn convolution(side: usize, channels: usize) -> Result<[Row; 1]> {
    let random = &mut Rng::with_seed(1);
    let x = Array::random(random, Int8, &[1, side, side, channels]);
    let w = Array::random(random, Int8, &[channels, 3, 3, channels]);
    let bias = Array::random(random, Int32, &[channels]);
    let call = Call::new("convolution").input("x", &x).input("w", &w).input("bias", &bias);
    let call = call.with("padding", 1).with("shift", SHIFT).with("activation", "relu");
    let slide = Slide { length: side, taps: 3, stride: 1, dilation: 1, padding: [1; 2] };
    measure(&call, 9 * (side * channels).pow(2) / (16 * peak(Int8)), |at| {
        let (pixel, filter) = (at / channels, at % channels);
        let sum = convolved(&x, &w, [slide; 2], [0, pixel / side, pixel % side, filter]);
        finish(Expected { value: sum.value + bias.values[filter], ..sum }, "relu", SHIFT, Int8)
    })
}
