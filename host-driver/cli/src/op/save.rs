//! `bennu op --save`.

use std::fmt::Write;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use bennu_ops::Operator;

use super::STAGES;
use crate::files::OutputFile;

/// The files of `--save`: two for each pass, and a list of the buffers that each takes.
pub fn programs(operator: &Operator, folder: &Path) -> Result<Vec<(OutputFile, Vec<u8>)>> {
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
