//! `bennu op`: one metacommand, on `.npy` files.

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use bennu::{Buffer, Device, Statistics};
use bennu_ops::{CommandList, Kind, Metacommand, Operator, Settings, Stage};
use serde_json::{Value, json};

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
    /// gemm, convolution, mha, mvn, pooling, lstm or copy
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

/// The command line's pairs, sorted out.
#[derive(Default)]
struct Call {
    settings: Settings,
    inputs: Vec<(&'static str, Vec<u8>)>,
    outputs: Vec<(&'static str, OutputFile)>,
}

pub fn execute(arguments: Arguments) -> Result<()> {
    let metacommand = Metacommand::named(&arguments.name)?;
    let Call { settings, mut inputs, outputs } = Call::read(metacommand, &arguments.pairs)?;
    let stats = arguments.stats.as_deref().map(OutputFile::check).transpose()?;
    let written: Vec<_> = outputs.iter().map(|it| &it.1).chain(&stats).collect();
    for (at, file) in written.iter().enumerate() {
        let is_taken = written[..at].iter().any(|it| it.collides_with(file));
        ensure!(!is_taken, "{} is named for two outputs", file.name().display());
    }
    let operator = Operator::create(metacommand.name, &settings).map_err(as_in_files)?;
    ensure!(
        !outputs.is_empty() || arguments.save.is_some() || stats.is_some(),
        "{} needs out=FILE",
        metacommand.name
    );
    let saved = arguments.save.as_deref().map(|it| programs(&operator, it)).transpose()?;

    let model = &arguments.model;
    let device = Device::open_with(&model.device_options(arguments.device.options()))?;
    statistics::check_wanted(stats.is_some(), &device)?;
    let mut buffers: Vec<(&str, Buffer)> = Vec::new();
    let (mut spent, mut findings) = (Statistics::default(), Findings::default());
    for stage in STAGES {
        buffers.retain(|it| it.0 == bennu_ops::PERSISTENT);
        for binding in operator.bindings(stage) {
            let buffer = match inputs.extract_if(.., |it| it.0 == binding.name).next() {
                Some((_, bytes)) => device.create_buffer_from(bytes)?,
                None if binding.is_output => device.create_buffer(binding.bytes)?,
                None => continue,
            };
            buffers.push((binding.name, buffer));
        }
        let (mut list, bound) =
            (CommandList::new(), Vec::from_iter(buffers.iter().map(|it| (it.0, &it.1))));
        match stage {
            Stage::Initialization => list.initialize(&operator, &bound)?,
            _ => list.execute(&operator, &bound)?,
        }
        let commands = list.close_with(&device, &model.context_options())?;
        let submission = commands.submit()?;
        spent = submission.wait().map_err(|error| match error {
            bennu_ops::Error::Device(error) => anyhow::Error::new(error),
            other => other.into(),
        })?;
        submission.fences().iter().for_each(|fence| findings.gather(fence));
    }
    if model.check {
        findings.print();
    }
    check::conclude(findings.errors())?;

    let mut contents = Vec::new();
    for (binding, (name, buffer)) in operator
        .bindings(Stage::Execution)
        .iter()
        .filter_map(|binding| Some((binding, buffers.iter().find(|it| it.0 == binding.name)?)))
    {
        if let (Some(tensor), Some((_, file))) =
            (&binding.tensor, outputs.iter().find(|it| it.0 == *name))
        {
            contents.push((file, npy::encode(tensor, &buffer.read()?)?));
        }
    }
    let mut json = statistics::to_json(spent, 1, &device, &findings);
    json["passes"] = passes_json(&operator);
    contents.extend(stats.iter().map(|file| (file, format!("{json:#}\n").into_bytes())));
    let all = contents.iter().map(|it| (it.0, &it.1[..]));
    files::write_all(&Vec::from_iter(
        all.chain(saved.iter().flatten().map(|it| (&it.0, &it.1[..]))),
    ))
}

/// Names the type of a tensor that was float32 in its file as both.
fn as_in_files(error: bennu_ops::Error) -> anyhow::Error {
    anyhow!(error.to_string().replace("bf16[", "bf16 from float32["))
}

impl Call {
    fn read(metacommand: &Metacommand, pairs: &[String]) -> Result<Self> {
        let mut call = Self::default();
        let parameters =
            [Stage::Creation, Stage::Execution].map(|it| metacommand.parameters(it)).concat();
        for pair in pairs {
            let (key, value) =
                pair.split_once('=').with_context(|| format!("{pair:?} is not KEY=VALUE"))?;
            let found = parameters.iter().find(|it| it.name.eq_ignore_ascii_case(key));
            match found.filter(|it| it.name != bennu_ops::TEMPORARY).map(|it| (it.name, it.kind)) {
                Some((name, Kind::Tensor)) => {
                    let (tensor, bytes) =
                        files::load(value.as_ref(), npy::MAX_FILE_BYTES, npy::decode)?;
                    call.settings = call.settings.with(name, tensor);
                    call.inputs.push((name, bytes));
                }
                Some((name, Kind::Output)) if call.outputs.iter().any(|it| it.0 == name) => {
                    bail!("{name} is given twice")
                }
                Some((name, Kind::Output)) => {
                    call.outputs.push((name, OutputFile::check(value.as_ref())?))
                }
                _ => call.settings = call.settings.with(key, value),
            }
        }
        Ok(call)
    }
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

/// The files of `--save`: two for each pass, and a list of the buffers that each takes.
fn programs(operator: &Operator, folder: &Path) -> Result<Vec<(OutputFile, Vec<u8>)>> {
    fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
    let (mut saved, mut index) = (Vec::new(), String::new());
    for stage in STAGES {
        for (number, (pass, files)) in
            operator.passes(stage).iter().zip(operator.export(stage)?).enumerate()
        {
            let stem = format!("{}_{number}_{}", stage.name(), pass.name);
            writeln!(index, "{stem}: {}", files.buffers.join("; "))?;
            saved.push((format!("{stem}.xclbin"), files.xclbin));
            saved.push((format!("{stem}.bin"), files.control_code));
        }
    }
    saved.push(("passes.txt".into(), index.into_bytes()));
    saved
        .into_iter()
        .map(|(name, bytes)| Ok((OutputFile::check(&folder.join(name))?, bytes)))
        .collect()
}
