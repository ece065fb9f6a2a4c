//! The `.json` that Riallto, and our builder after it, write beside an xclbin.

use indexmap::IndexMap;
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::{Error, Parameters, Result};

/// The newest version of the fields that our builder adds.
const VERSION: u32 = 1;

#[derive(Default)]
pub(super) struct Description {
    pub application: Option<String>,
    /// Those that have parameters.
    pub kernels: Vec<Kernel>,
}

pub(super) struct Kernel {
    pub tile: [u8; 2],
    /// Its parameters.
    pub ports: Vec<Port>,
    /// How many ports it has of any kind.
    pub port_count: usize,
}

pub(super) struct Port {
    /// In full.
    pub name: String,
    /// Its place among all the kernel's ports.
    pub number: u32,
    pub default: i64,
    /// Only our builder tells it.
    pub address: Option<u32>,
}

#[derive(Deserialize)]
struct File {
    version: Option<u32>,
    application: Option<String>,
    kernels: IndexMap<String, KernelEntry>,
}

#[derive(Deserialize)]
struct KernelEntry {
    name: Option<String>,
    tloc: Option<[u8; 2]>,
    #[serde(default)]
    ports: IndexMap<String, PortEntry>,
}

#[derive(Deserialize)]
struct PortEntry {
    ctype: Option<String>,
    /// Other ports than parameters may have values of any kind.
    #[serde(default)]
    value: serde_json::Value,
    address: Option<u32>,
}

impl Description {
    pub fn parse(json: &[u8]) -> Result<Self> {
        Error::at_most(Parameters::MAX_JSON_BYTES, "bytes in a description", json.len())?;
        let text = encoding_rs::UTF_8.decode(json).0;
        serde_json::from_str::<IgnoredAny>(&text).map_err(invalid)?;
        let keys = serde_json::from_str::<IndexMap<String, IgnoredAny>>(&text);
        if !keys.is_ok_and(|it| it.contains_key("kernels")) {
            return Ok(Self::default());
        }
        let File { version, application, kernels } =
            serde_json::from_str(&text).map_err(invalid)?;
        if let Some(version) = version.filter(|&it| it > VERSION) {
            return Err(invalid(format!(
                "it has version {version}, and the newest known is {VERSION}"
            )));
        }
        let mut described = Vec::new();
        for (key, KernelEntry { name, tloc, ports }) in kernels {
            let (name, port_count) = (name.unwrap_or(key), ports.len());
            let ports = (0..).zip(ports).filter(|(_, (_, it))| it.ctype.as_deref() == Some("rtp"));
            let ports = ports.map(|(number, (port, PortEntry { value, address, .. }))| {
                // Ours are named in full, because several cores may share one.
                let name = if version.is_some() { port } else { format!("{name}.{port}") };
                let default = value
                    .as_i64()
                    .or(value.as_bool().map(i64::from))
                    .or(value.is_null().then_some(0));
                let default = default.ok_or_else(|| {
                    invalid(format!("the value of {name} is {value}, not an integer"))
                })?;
                Ok(Port { name, number, default, address })
            });
            let ports: Vec<_> = ports.collect::<Result<_>>()?;
            if !ports.is_empty() {
                let tile =
                    tloc.ok_or_else(|| invalid(format!("the kernel {name:?} has no tloc")))?;
                described.push(Kernel { tile, ports, port_count });
            }
        }
        Ok(Self { application, kernels: described })
    }
}

pub(super) fn invalid(reason: impl std::fmt::Display) -> Error {
    Error::InvalidDescription { reason: reason.to_string() }
}
