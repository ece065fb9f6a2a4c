//! The applications that are timed: the corpus's speed cases, and the built-in samples.

use anyhow::Result;
use bennu_toolchain::samples::{self, Application, Element, Gemm, Neon};
use half::bf16;

use super::Benchmark;
use super::native::{self, Format, Product};
use super::workload::{Agreement, Native, Work, Workload};
use crate::corpus::{self, Case, Repository, Riallto};

const VIDEO_CASES: [&str; 4] = [
    "color_threshold_v2_1080p",
    "color_detect_1080p",
    "denoise_task_parallel_1080p",
    "edge_detect_1080p",
];

/// A matrix multiplication that somebody published as a binary.
#[derive(Clone, Copy)]
struct Published {
    repository: Repository,
    folder: &'static str,
    xclbin: &'static str,
    control_code: &'static str,
    product: Product,
    output_slot: usize,
}

const GEMM_I16_512_ARRAY: Published = Published {
    repository: Repository {
        name: "tibrezus/xdna-npu-toolkit",
        commit: "85d74924dcff0c13448ddaf9003742b759a663ce",
    },
    folder: "iron/builds",
    xclbin: "gemm-512-4col.xclbin",
    control_code: "gemm-512-4col.insts.txt",
    product: Product { format: Format::I16, m: 512, k: 512, n: 512 },
    output_slot: 2,
};

const GEMM_I8_256_CORE: Published = Published {
    repository: Repository {
        name: "derekharker/mlir-aie",
        commit: "74f36eb38e2a0784c63d1c3975ab4a62a293dd7a",
    },
    folder: "programming_examples/basic/matrix_multiplication/single_core/build",
    xclbin: "final_256x256x256_32x32x32.xclbin",
    control_code: "insts_256x256x256_32x32x32.txt",
    product: Product { format: Format::I8, m: 256, k: 256, n: 256 },
    output_slot: 2,
};

const AMD_GEMM_BF16: Published = Published {
    repository: Repository {
        name: "amd/RyzenAI-SW",
        commit: "2a3c4afe88a7deabd06c7eecd2ad273091e0ce2e",
    },
    folder: "example/transformers/xclbin/phx",
    xclbin: "bfloat16_256x2048_2048x2048.xclbin",
    control_code: "bfloat16_256x2048_2048x2048_txn.bin",
    product: Product { format: Format::Bf16ToBf16, m: 256, k: 2048, n: 2048 },
    output_slot: 0,
};

/// What matrices are filled with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Values {
    /// -1, 0 and 1, whose sums need no rounding.
    Small,
    /// Any `i8`; `i16` up to 1000 either way, so that no sum overflows; bfloat16 from -1 to 1.
    Random,
}

pub(super) fn benchmarks() -> Vec<Benchmark> {
    fn timed(name: String, workload: impl Fn() -> Result<Workload> + 'static) -> Benchmark {
        Benchmark::new(name, move |host| Ok([workload()?.measure(host)?]))
    }

    let mut all = vec![timed("builtin/demo_960x540".into(), || neon(960, 540))];
    for (name, element, values) in [
        ("i8", Element::I8, Values::Random),
        ("bf16_small", Element::Bf16, Values::Small),
        ("bf16_random", Element::Bf16, Values::Random),
    ] {
        for (size, cores) in [("core", 1), ("array", 16)] {
            let name = format!("builtin/gemm_{name}_{size}");
            all.push(timed(name, move || gemm(element, cores, values)));
        }
    }
    for case in corpus::cases().into_iter().filter(|case| VIDEO_CASES.contains(&&*case.name)) {
        all.push(timed(format!("corpus/{}", case.name), move || video(&case)));
    }
    for (name, published, values) in [
        ("gemm_i16_512_array", GEMM_I16_512_ARRAY, Values::Random),
        ("gemm_i8_256_core", GEMM_I8_256_CORE, Values::Random),
        ("amd_gemm_bf16", AMD_GEMM_BF16, Values::Small),
        ("amd_gemm_bf16_random", AMD_GEMM_BF16, Values::Random),
    ] {
        all.push(timed(format!("corpus/{name}"), move || published.workload(values)));
    }
    all
}

/// The demo's image filter.
pub(super) fn neon(width: usize, height: usize) -> Result<Workload> {
    let picture = samples::landscape(width, height + 1);
    let native = move |inputs: &[Vec<u8>], output: &mut [u8]| {
        native::neon(width, &inputs[0], output);
    };
    Ok(sample(Neon::new(width, height)?.build()?, picture, Box::new(native), Work::Frame))
}

/// A copy through a memory tile.
pub(super) fn stream(bytes: usize) -> Result<Workload> {
    let mut input = vec![0; bytes];
    fastrand::Rng::with_seed(1).fill(&mut input);
    let native = |inputs: &[Vec<u8>], output: &mut [u8]| output.copy_from_slice(&inputs[0]);
    Ok(sample(samples::stream_copy(bytes)?, input, Box::new(native), Work::Copy(bytes)))
}

/// The built-in GEMM, at its largest for this many cores.
pub(super) fn gemm(element: Element, cores: usize, values: Values) -> Result<Workload> {
    let gemm = Gemm::new(element, cores, 1024)?;
    let Application { xclbin, control_code, .. } = gemm.build()?;
    Ok(multiplication(xclbin, control_code, Product::of_sample(element, &gemm), values))
}

fn sample(application: Application, input: Vec<u8>, native: Box<Native>, work: Work) -> Workload {
    Workload {
        xclbin: application.xclbin,
        control_code: application.control_code,
        inputs: vec![input],
        output_slot: 1,
        output_bytes: application.buffer_bytes[1],
        native,
        agreement: Agreement::Bytes,
        work,
    }
}

fn video(case: &Case) -> Result<Workload> {
    let corpus::Application { xclbin, control_code } = Riallto::find()?.load(case)?;
    let Case { pipeline, size, .. } = case.clone();
    Ok(Workload {
        xclbin,
        control_code,
        inputs: vec![size.picture(1)],
        output_slot: 1,
        output_bytes: pipeline.output_bytes(size),
        native: Box::new(move |inputs, output| pipeline.compute(size, &inputs[0], output)),
        agreement: Agreement::Bytes,
        work: Work::Frame,
    })
}

impl Published {
    fn workload(&self, values: Values) -> Result<Workload> {
        let read = |file| self.repository.read(&format!("{}/{file}", self.folder));
        let (xclbin, control_code) = (read(self.xclbin)?, read(self.control_code)?);
        let workload = multiplication(xclbin, control_code, self.product, values);
        Ok(Workload { output_slot: self.output_slot, ..workload })
    }
}

fn multiplication(
    xclbin: Vec<u8>,
    control_code: Vec<u8>,
    product: Product,
    values: Values,
) -> Workload {
    let Product { format, m, k, n } = product;
    let tolerance = |of_random| if values == Values::Small { 0.0 } else { of_random };
    let agreement = match format {
        Format::I8 | Format::I16 => Agreement::Bytes,
        Format::Bf16 => Agreement::F32 { tolerance: tolerance(1.0 / 4096.0) },
        // Two steps of a bfloat16 from 64 to 128, where the largest sums are.
        Format::Bf16ToBf16 => Agreement::Bf16 { tolerance: tolerance(1.0) },
    };
    let mut random = fastrand::Rng::with_seed(1);
    Workload {
        xclbin,
        control_code,
        inputs: [m * k, k * n].map(|elements| values.matrix(format, elements, &mut random)).into(),
        output_slot: 2,
        output_bytes: product.result_bytes(),
        native: Box::new(move |inputs, output| product.compute(&inputs[0], &inputs[1], output)),
        agreement,
        work: Work::Macs(m * k * n),
    }
}

impl Values {
    fn matrix(self, format: Format, elements: usize, random: &mut fastrand::Rng) -> Vec<u8> {
        let mut bytes = Vec::new();
        for _ in 0..elements {
            match (format, self) {
                (Format::I8, Self::Small) => bytes.extend(random.i8(-1..=1).to_le_bytes()),
                (Format::I8, Self::Random) => bytes.extend(random.i8(..).to_le_bytes()),
                (Format::I16, Self::Small) => bytes.extend(random.i16(-1..=1).to_le_bytes()),
                (Format::I16, Self::Random) => bytes.extend(random.i16(-1000..=1000).to_le_bytes()),
                (_, Self::Small) => bytes.extend(bf16::from(random.i8(-1..=1)).to_le_bytes()),
                (_, Self::Random) => {
                    bytes.extend(bf16::from_f32(2.0 * random.f32() - 1.0).to_le_bytes());
                }
            }
        }
        bytes
    }
}
