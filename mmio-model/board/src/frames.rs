//! Turns defmt's frames, in its raw encoding, back into text.
//!
//! It knows integers, truth values, strings and nested values. The `defmt-decoder` crate knows
//! more, but would bring dozens of crates to every user of the model.

use std::collections::BTreeMap;

/// How deeply values may be nested.
const MAX_DEPTH: u32 = 16;
/// The most text that one frame may stand for.
const MAX_TEXT_BYTES: usize = 1 << 16;

/// An image's format strings by number, each with what it is for, such as `info`.
#[derive(Debug)]
pub(crate) struct Formats(BTreeMap<u16, (String, String)>);

impl Formats {
    /// From the numbers and names of the symbols that defmt has made.
    pub fn new<'a>(symbols: impl Iterator<Item = (u16, &'a str)>) -> Self {
        let entry = |(number, name)| {
            let symbol: serde_json::Value = serde_json::from_str(name).ok()?;
            let tag = symbol["tag"].as_str()?.strip_prefix("defmt_")?;
            Some((number, (tag.into(), symbol["data"].as_str()?.into())))
        };
        Self(symbols.filter_map(entry).collect())
    }

    /// A frame's level and text, unless it is malformed or uses a type that is not known here.
    pub fn decode(&self, frame: &[u8]) -> Option<(&str, String)> {
        let mut reader = Reader { formats: self, rest: frame };
        let (level, format) = self.0.get(&reader.number()?)?;
        let text = reader.text(format, "", 0)?;
        reader.rest.is_empty().then_some((level, text))
    }
}

struct Reader<'a> {
    formats: &'a Formats,
    rest: &'a [u8],
}

impl Reader<'_> {
    /// Fills in the parameters of `format`, which look like `{=type:hint}` with both parts optional.
    /// A nested value without a hint has that of the parameter around it.
    fn text(&mut self, mut format: &str, outer_hint: &str, depth: u32) -> Option<String> {
        let mut text = String::new();
        while let Some((literal, rest)) = format.split_once('{') {
            text += &literal.replace("}}", "}");
            if let Some(rest) = rest.strip_prefix('{') {
                text.push('{');
                format = rest;
                continue;
            }
            let (parameter, rest) = rest.split_once('}')?;
            let (kind, hint) = parameter.split_once(':').unwrap_or((parameter, outer_hint));
            text += &self.value(kind, hint, depth)?;
            format = rest;
        }
        text += &format.replace("}}", "}");
        (text.len() <= MAX_TEXT_BYTES).then_some(text)
    }

    fn value(&mut self, kind: &str, hint: &str, depth: u32) -> Option<String> {
        let bytes = match kind {
            "=u8" | "=i8" => 1,
            "=u16" | "=i16" => 2,
            "=u32" | "=i32" | "=usize" | "=isize" => 4,
            "=u64" | "=i64" => 8,
            "=bool" => return Some((self.unsigned(1)? != 0).to_string()),
            "=str" => {
                let bytes = self.unsigned(4)? as usize;
                return Some(String::from_utf8_lossy(self.rest.split_off(..bytes)?).into());
            }
            "" | "=?" => return self.number().and_then(|it| self.nested(it, hint, depth)),
            "=__internal_FormatSequence" => {
                let mut text = String::new();
                while let number @ 1.. = self.number()? {
                    text += &self.nested(number, hint, depth)?;
                }
                return Some(text);
            }
            _ => return None,
        };
        let (value, unused) = (self.unsigned(bytes)?, 64 - 8 * bytes);
        let padding = hint.trim_matches(['#', 'x']).parse::<u8>().map_or(0, usize::from);
        Some(match hint.ends_with('x') {
            true if hint.starts_with('#') => format!("{value:#0padding$x}"),
            true => format!("{value:0padding$x}"),
            false if kind.starts_with("=i") => (((value << unused) as i64) >> unused).to_string(),
            false => value.to_string(),
        })
    }

    fn nested(&mut self, number: u16, hint: &str, depth: u32) -> Option<String> {
        let (_, format) = self.formats.0.get(&number).filter(|_| depth < MAX_DEPTH)?;
        self.text(format, hint, depth + 1)
    }

    fn number(&mut self) -> Option<u16> {
        self.unsigned(2).map(|number| number as u16)
    }

    fn unsigned(&mut self, bytes: usize) -> Option<u64> {
        let bytes = self.rest.split_off(..bytes)?;
        Some(bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn formats() -> Formats {
        let table = [
            ("warn", "{{{=i16}}} {:#06x} {=str} {=bool}"),
            ("prim", "{=u32}"),
            ("info", "{}"),
            ("info", "{=f32}"),
        ];
        let names = table.map(|(tag, data)| format!(r#"{{"tag":"defmt_{tag}","data":"{data}"}}"#));
        Formats::new((1..).zip(names.iter().map(String::as_str)))
    }

    const FRAME: &[u8] = b"\x01\0\xFE\xFF\x02\0\xAB\0\0\0\x02\0\0\0hi\x01";

    #[test]
    fn a_frame_is_filled_into_its_format() {
        assert_eq!(formats().decode(FRAME), Some(("warn", "{-2} 0x00ab hi true".into())));
    }

    #[test]
    fn a_frame_that_is_cut_unknown_or_endless_is_refused() {
        let odd = [b"\x09\0".to_vec(), b"\x04\0\0\0\0\0".to_vec(), b"\x03\0".repeat(10_000)];
        let cut = (0..FRAME.len()).map(|bytes| FRAME[..bytes].to_vec());
        for frame in cut.chain(odd).chain([[FRAME, &[0]].concat()]) {
            assert_eq!(formats().decode(&frame), None, "{frame:?}");
        }
    }
}
