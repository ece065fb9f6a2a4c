//! A built application: its files, and its run-time parameters.

use std::fmt::Write as _;
use std::path::{Path, PathBuf};
use std::{fs, io};

use bennu_regs::TileCoord;
use serde_json::{Map, json};

use super::error::{Problem, Result};
use super::{Layout, drawing};
use crate::{Script, Version};

/// Of the fields that the JSON has beyond Riallto's.
const JSON_VERSION: u32 = 1;

/// What a [`Graph`](super::Graph) builds into. It can be submitted any number of times.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Application {
    /// The name of its one kernel.
    pub name: String,
    /// The overlay, as an xclbin file.
    pub xclbin: Vec<u8>,
    /// The control code of one run, as a transaction. It writes the parameters first.
    pub control_code: Vec<u8>,
    /// The buffers that the kernel takes, in order.
    pub buffers: Vec<BufferArgument>,
    /// Its run-time parameters.
    pub parameters: Vec<Parameter>,
    /// Where everything is.
    pub layout: Layout,
    transfers: Script,
}

/// One of the buffers that an application is called with.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct BufferArgument {
    /// The name that it was declared with.
    pub name: String,
    /// Its size.
    pub bytes: usize,
    /// Whether the application reads from it.
    pub is_read: bool,
    /// Whether the application writes to it.
    pub is_written: bool,
}

/// A 32-bit value that control code gives to kernels at the start of each run.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Parameter {
    /// Its name.
    pub name: String,
    /// What the control code writes now.
    pub value: i32,
    /// The tile and the address in its data memory, for each core that reads it.
    pub places: Vec<(TileCoord, u32)>,
}

impl Application {
    pub(super) fn new(
        name: &str,
        xclbin: Vec<u8>,
        transfers: Script,
        buffers: Vec<BufferArgument>,
        parameters: Vec<Parameter>,
        layout: Layout,
    ) -> Result<Self> {
        let (name, control_code) = (name.into(), Vec::new());
        let mut it = Self { name, xclbin, control_code, buffers, parameters, layout, transfers };
        it.encode()?;
        Ok(it)
    }

    /// Changes a parameter in the control code; the xclbin stays as it is. `level` will do for
    /// `threshold.level` if no other name ends so.
    pub fn set(&mut self, name: &str, value: i32) -> Result<()> {
        let named = |matches: &dyn Fn(&str) -> bool| -> Vec<String> {
            self.parameters.iter().map(|it| it.name.clone()).filter(|it| matches(it)).collect()
        };
        let mut found = named(&|full| full == name);
        if found.is_empty() {
            found = named(&|full| full.rsplit_once('.').is_some_and(|(_, short)| short == name));
        }
        match &found[..] {
            [] => {
                let problem = Problem::NoParameter { name: name.into(), known: named(&|_| true) };
                Err(problem.of(format!("application {:?}", self.name)))
            }
            [full] => {
                self.parameters
                    .iter_mut()
                    .filter(|it| it.name == *full)
                    .for_each(|it| it.value = value);
                self.encode()
            }
            _ => Err(Problem::Ambiguous(found).of(format!("parameter {name:?}"))),
        }
    }

    /// A drawing of the graph beside its placement.
    pub fn svg(&self) -> String {
        drawing::svg(&self.name, &self.layout)
    }

    /// The cores and their parameters as Riallto's `.json` describes them, with the address of each
    /// parameter, the symbols of each core, and the buffers.
    pub fn json(&self) -> String {
        let mut kernels = Map::new();
        for part in &self.layout.parts {
            let Some(program) = &part.program else { continue };
            let ports = self.parameters.iter().filter_map(|Parameter { name, value, places }| {
                let (_, address) = places.iter().find(|place| place.0 == part.tile)?;
                let port = json!({
                    "name": name, "ctype": "rtp", "dtype": "int32_t", "c_dtype": "int32_t",
                    "value": value, "address": address,
                });
                Some((name.clone(), port))
            });
            let symbols = program.symbols.iter();
            let symbols = symbols.map(|it| json!({ "name": it.name, "address": it.address }));
            let kernel = json!({
                "name": part.name,
                "type": "CT",
                "ktype": program.kernels.join(","),
                "tloc": [part.tile.column, part.tile.row],
                "ports": ports.collect::<Map<_, _>>(),
                "symbols": symbols.collect::<Vec<_>>(),
            });
            kernels.insert(part.name.clone(), kernel);
        }
        let buffers = self.buffers.iter().map(|it| {
            json!({ "name": it.name, "bytes": it.bytes, "read": it.is_read, "written": it.is_written })
        });
        let buffers: Vec<_> = buffers.collect();
        let all = json!({
            "version": JSON_VERSION, "application": self.name, "buffers": buffers, "kernels": kernels,
        });
        format!("{all:#}\n")
    }

    /// Writes `NAME.xclbin`, `NAME.seq` (the control code in hexadecimal), `NAME.json` and `NAME.svg`
    /// into `folder`, which is made if need be, and returns their paths.
    pub fn save(&self, folder: impl AsRef<Path>) -> io::Result<[PathBuf; 4]> {
        let mut words = String::new();
        for &word in self.control_code.as_chunks().0 {
            _ = writeln!(words, "{:08X}", u32::from_le_bytes(word));
        }
        let contents = [self.xclbin.clone(), words.into(), self.json().into(), self.svg().into()];
        let paths = ["xclbin", "seq", "json", "svg"]
            .map(|extension| folder.as_ref().join(&self.name).with_extension(extension));
        fs::create_dir_all(folder)?;
        // None takes the place of an older file until all have been written.
        let drafts = paths.each_ref().map(|path| path.with_added_extension("partial"));
        let saved = (drafts
            .iter()
            .zip(contents)
            .try_for_each(|(draft, bytes)| fs::write(draft, bytes)))
        .and_then(|()| drafts.iter().zip(&paths).try_for_each(|(from, to)| fs::rename(from, to)));
        saved.map(|()| paths).inspect_err(|_| drafts.iter().for_each(|it| _ = fs::remove_file(it)))
    }

    fn encode(&mut self) -> Result<()> {
        let writes = self.parameters.iter().flat_map(|parameter| {
            parameter.places.iter().map(|&(tile, address)| (tile, address, parameter.value as u32))
        });
        self.control_code = self.transfers.after_writes(writes)?.to_transaction(Version::V0_1)?;
        Ok(())
    }
}
