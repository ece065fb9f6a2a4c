//! How a buffer is written on the command line.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Context, Result, bail, ensure};
use bennu::Buffer;

/// One `BUFFER` argument.
#[derive(Clone, Debug)]
pub struct BufferSpec {
    /// As it was typed.
    text: String,
    /// What the buffer holds before the run.
    pub source: Source,
    /// Where it is saved afterwards.
    pub destination: Option<PathBuf>,
}

/// A buffer's first contents.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    /// The bytes or the picture in a file.
    File(PathBuf),
    /// So many zeros, or else as many as the control code needs.
    Zeros(Option<usize>),
}

impl BufferSpec {
    /// Whether a word of the command line is meant as one, rightly written or not.
    pub fn is_meant(word: &str) -> bool {
        let form = word.split_once('=').unwrap_or_default().0.to_ascii_lowercase();
        matches!(&*form, "in" | "out" | "inout" | "zero")
    }
}

impl FromStr for BufferSpec {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let (form, value) = text.split_once('=').unwrap_or_default();
        let (source, destination) = match form.to_ascii_lowercase().as_str() {
            "in" => (Source::File(path(value)?), None),
            "zero" => (Source::Zeros(Some(size(value)?)), None),
            "out" => match value.rsplit_once(':').filter(|(_, last)| !last.contains(['/', '\\'])) {
                Some((file, bytes)) => (Source::Zeros(Some(size(bytes)?)), Some(path(file)?)),
                None => (Source::Zeros(None), Some(path(value)?)),
            },
            "inout" => match value.split(':').collect::<Vec<_>>()[..] {
                [from, to] => (Source::File(path(from)?), Some(path(to)?)),
                _ => bail!("write inout=FROM:TO, with exactly one colon"),
            },
            _ => bail!("write in=FILE, out=FILE[:BYTES], inout=FROM:TO or zero=BYTES"),
        };
        Ok(Self { text: text.into(), source, destination })
    }
}

impl fmt::Display for BufferSpec {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.text)
    }
}

fn path(text: &str) -> Result<PathBuf> {
    ensure!(!text.is_empty(), "a file name is missing");
    Ok(Path::new(text).into())
}

/// A number in decimal, or in hexadecimal after `0x`.
pub fn integer(text: &str) -> Option<i128> {
    match text.to_ascii_lowercase().split_once("0x") {
        Some((sign @ ("" | "-"), digits)) => {
            i128::from_str_radix(&format!("{sign}{digits}"), 16).ok()
        }
        _ => text.parse().ok(),
    }
}

fn size(text: &str) -> Result<usize> {
    let bytes = integer(text).and_then(|it| u128::try_from(it).ok());
    let bytes = bytes.with_context(|| format!("{text:?} is not a number of bytes"))?;
    let limit = Buffer::MAX_BYTES;
    ensure!(bytes <= limit as u128, "the limit for one buffer is {limit} bytes");
    Ok(bytes as usize)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_gives_its_source_and_destination() {
        let file = |name: &str| Source::File(name.into());
        for (text, source, destination) in [
            ("in=a=b:c", file("a=b:c"), None),
            ("OUT=c.bin", Source::Zeros(None), Some("c.bin")),
            ("out=a:b/c.bin", Source::Zeros(None), Some("a:b/c.bin")),
            ("out=a:b.bin:0X10", Source::Zeros(Some(16)), Some("a:b.bin")),
            ("inout=a:b", file("a"), Some("b")),
            ("zero=0", Source::Zeros(Some(0)), None),
        ] {
            let spec: BufferSpec = text.parse().unwrap();
            assert_eq!((spec.source, spec.destination), (source, destination.map(PathBuf::from)));
        }
    }

    #[test]
    fn what_is_unclear_is_refused() {
        for text in
            ["a.bin", "in=", "out=:4", "out=a:4k", "out=a:", "inout=a", "inout=a:b:c", "zero=-1"]
        {
            assert!(text.parse::<BufferSpec>().is_err(), "{text}");
        }
    }
}
