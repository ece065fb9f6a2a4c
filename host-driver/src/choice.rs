//! Naming the device to open.

use std::path::PathBuf;
use std::str::FromStr;

use crate::{Error, Result};

const VARIABLE: &str = "BENNU_DEVICE";

/// Which NPU a [`Device`](crate::Device) is.
///
/// As text it is `model`, the name of a node in `/dev/accel` such as `accel0`, that node's number, or a path.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum DeviceChoice {
    /// A new modelled chip.
    #[default]
    Model,
    /// The NPU behind this node of Linux's amdxdna driver. This has never run on real hardware.
    Node(PathBuf),
}

impl DeviceChoice {
    pub(crate) fn from_environment() -> Result<Self> {
        let value = std::env::var_os(VARIABLE).unwrap_or_default();
        match value.to_string_lossy().trim() {
            "" => Ok(Self::Model),
            text => Self::parse(VARIABLE, text),
        }
    }

    fn parse(variable: &'static str, text: &str) -> Result<Self> {
        let name = text.trim().to_ascii_lowercase();
        match name.strip_prefix("accel").unwrap_or(&name).parse::<u32>() {
            Ok(number) => Ok(Self::Node(format!("/dev/accel/accel{number}").into())),
            Err(_) if name == "model" => Ok(Self::Model),
            Err(_) if name.contains('/') => Ok(Self::Node(text.trim().into())),
            Err(_) => Err(Error::InvalidSetting {
                variable,
                value: text.into(),
                expected: "model, or an NPU's node such as accel0 or /dev/accel/accel0",
            }),
        }
    }
}

impl FromStr for DeviceChoice {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::parse("the device", text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_device_is_named_in_any_of_the_usual_ways() {
        let parse = |text: &str| text.parse::<DeviceChoice>().ok();
        let node = |path: &str| Some(DeviceChoice::Node(path.into()));
        assert_eq!(parse(" Model\r\n"), Some(DeviceChoice::Model));
        for text in ["1", "accel1", "ACCEL1 ", "/dev/accel/accel1\n"] {
            assert_eq!(parse(text), node("/dev/accel/accel1"), "{text}");
        }
        assert_eq!(parse("./NPU"), node("./NPU"));
        assert_eq!(["", "accel", "modle", "-1"].map(parse), [None, None, None, None]);
    }
}
