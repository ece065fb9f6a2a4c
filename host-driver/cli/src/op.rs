//! `bennu op`: one metacommand, on `.npy` files.

mod call;
mod save;

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Result, anyhow, ensure};
use bennu::{Buffer, Device, Statistics};
use bennu_ops::{Metacommand, Operator, Stage};
use serde_json::{Value, json};

use self::call::Call;
use crate::check::{self, Findings};
use crate::files::{self, OutputFile};
use crate::model::Model;
use crate::{device, npy, statistics};

const STAGES: [Stage; 2] = [Stage::Initialization, Stage::Execution];

const AFTER_HELP: &str = "\
A tensor's value is a .npy file, in which float32 stands for bf16. `bennu examine --metacommands
--verbose` lists every key.

Examples:
  bennu op gemm a=A.npy b=B.npy out=C.npy shift=8
  bennu op mha q=Q.npy k=K.npy v=V.npy out=O.npy causal=true --exact --stats stats.json";

/// Run a metacommand, such as gemm or mha, on .npy files
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Arguments {
    /// gemm, convolution, mha, mvn, pooling, lstm, copy, elementwise, softmax or rescale
    name: String,
    /// Its tensors and options
    #[arg(value_name = "KEY=VALUE")]
    pairs: Vec<String>,
    /// Write the execution stage's modelled cycles, bundles and passes as JSON
    #[arg(long, value_name = "FILE")]
    stats: Option<PathBuf>,
    /// Write the xclbin and the control code of each pass into this folder
    #[arg(long, value_name = "DIR")]
    save: Option<PathBuf>,
    #[command(flatten)]
    device: device::Choice,
    #[command(flatten)]
    model: Model,
}

/// The execution stage's statistics, and the buffers and findings of both stages.
#[derive(Default)]
struct Outcome {
    buffers: BTreeMap<&'static str, Buffer>,
    statistics: Statistics,
    findings: Findings,
}

pub fn execute(arguments: Arguments) -> Result<()> {
    let metacommand = Metacommand::named(&arguments.name)?;
    let Call { settings, inputs, outputs } = Call::read(metacommand, &arguments.pairs)?;
    let stats = arguments.stats.as_deref().map(OutputFile::check).transpose()?;
    let written: Vec<_> = outputs.iter().map(|it| &it.1).chain(&stats).collect();
    for (at, file) in written.iter().enumerate() {
        let is_taken = written[..at].iter().any(|it| it.collides_with(file));
        ensure!(!is_taken, "{} is named for two outputs", file.name().display());
    }
    let operator = Operator::create(metacommand.name, &settings).map_err(as_in_files)?;
    ensure!(!written.is_empty() || arguments.save.is_some(), "{} needs out=FILE", metacommand.name);

    let model = &arguments.model;
    let device = Device::open_with(&model.device_options(arguments.device.options()))?;
    statistics::check_wanted(stats.is_some(), &device)?;
    let saved = arguments.save.as_deref().map(|it| save::programs(&operator, it)).transpose()?;
    let Outcome { buffers, statistics, findings } = run(&operator, inputs, &device, model)?;
    if model.check {
        findings.print();
    }
    check::conclude(findings.errors())?;

    let mut contents = Vec::new();
    for binding in operator.bindings(Stage::Execution) {
        let file = outputs.iter().find(|it| it.0 == binding.name);
        if let (Some(tensor), Some((_, file))) = (binding.tensor, file) {
            contents.push((file, npy::encode(&tensor, &buffers[binding.name].read()?)?));
        }
    }
    let mut json = statistics::to_json(statistics, 1, &device, &findings);
    json["passes"] = passes_json(&operator);
    contents.extend(stats.iter().map(|file| (file, format!("{json:#}\n").into_bytes())));
    let saved = saved.iter().flatten().map(|it| (&it.0, &it.1[..]));
    files::write_all(&Vec::from_iter(contents.iter().map(|it| (it.0, &it.1[..])).chain(saved)))
}

fn run(
    operator: &Operator,
    inputs: Vec<(&'static str, Vec<u8>)>,
    device: &Device,
    model: &Model,
) -> Result<Outcome> {
    let mut outcome = Outcome::default();
    for (name, bytes) in inputs {
        outcome.buffers.insert(name, device.create_buffer_from(bytes)?);
    }
    for stage in STAGES {
        let bound = Vec::from_iter(outcome.buffers.iter().map(|(&name, buffer)| (name, buffer)));
        let prepared = operator.prepare(stage, device, &model.context_options(), &bound)?;
        outcome.statistics = Statistics::default();
        for fence in prepared.commands.submit()?.fences() {
            outcome.statistics += fence.wait()?;
            outcome.findings.gather(fence);
        }
        outcome.buffers.extend(prepared.outputs);
    }
    Ok(outcome)
}

/// Names the type of a tensor that was float32 in its file as both.
fn as_in_files(error: bennu_ops::Error) -> anyhow::Error {
    anyhow!(error.to_string().replace("bf16[", "bf16 from float32["))
}

fn passes_json(operator: &Operator) -> Value {
    let passes = operator.passes(Stage::Execution).into_iter().map(|it| {
        json!({
            "name": it.name,
            "cores": it.cores,
            "bytes_read": it.bytes_read,
            "bytes_written": it.bytes_written,
        })
    });
    passes.collect()
}
