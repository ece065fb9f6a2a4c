//! The `KEY=VALUE` words of `bennu op`.

use anyhow::{Context, Result, bail};
use bennu_ops::{Kind, Metacommand, Settings, Stage};

use crate::files::{self, OutputFile};
use crate::npy;

/// The command line's pairs, sorted out.
#[derive(Default)]
pub struct Call {
    pub settings: Settings,
    pub inputs: Vec<(&'static str, Vec<u8>)>,
    pub outputs: Vec<(&'static str, OutputFile)>,
}

impl Call {
    pub fn read(metacommand: &Metacommand, pairs: &[String]) -> Result<Self> {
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
