//! The formats of a recording's rows.

use std::collections::BTreeMap;
use std::fmt;

use bennu_core::{DataMemory, Register, Window};
use bennu_toolchain::{AssemblyError, assemble};
use serde::Deserialize;

/// What is wrong with a row.
#[derive(Debug, thiserror::Error)]
pub enum RowError {
    /// The line is not a JSON object with the fields of a row.
    #[error("not a row: {0}")]
    Syntax(#[from] serde_json::Error),
    /// A value is not hexadecimal.
    #[error("{field:?} is not hexadecimal bytes: {cause}")]
    NotHexadecimal {
        /// The register, address or field.
        field: String,
        /// The fault in its digits.
        cause: hex::FromHexError,
    },
    /// A key of `before` or `after` names nothing.
    #[error("{0:?} is neither a register nor mem@ADDRESS in a core's data memories")]
    UnknownLocation(String),
    /// A value is empty, or too long.
    #[error("{field:?} has {length} bytes, but takes 1 to {room}")]
    Length {
        /// The register or address.
        field: String,
        /// The bytes given.
        length: usize,
        /// The bytes that fit.
        room: usize,
    },
    /// The row would agree whatever the model did.
    #[error("`after` and `mask` leave nothing to compare")]
    NothingToCompare,
    /// The instruction does not assemble.
    #[error("cannot assemble `asm`: {0}")]
    Assembly(#[from] AssemblyError),
}

/// Where a value lives.
#[derive(Clone, Copy)]
pub(super) enum Location {
    Register(Register),
    Memory(u32),
}

impl Location {
    /// The location that `key` names, and the bytes that it has room for.
    fn parse(key: &str) -> Option<(Location, usize)> {
        let key = key.to_ascii_lowercase();
        let Some(digits) = key.strip_prefix("mem@") else {
            let register =
                Register::all().find(|register| register.name().eq_ignore_ascii_case(&key))?;
            return Some((Location::Register(register), register.bits().div_ceil(32) as usize * 4));
        };
        let address = u32::from_str_radix(digits.trim_start_matches("0x"), 16).ok()?;
        let offset = address.checked_sub(Window::of(address).base())?;
        Some((Location::Memory(address), DataMemory::BYTES.checked_sub(offset as usize)?))
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Location::Register(register) => f.write_str(register.name()),
            Location::Memory(address) => write!(f, "mem@{address:x}"),
        }
    }
}

/// One execution.
pub(super) struct Row {
    pub assembly: String,
    /// The instruction, and `done` once its results have landed.
    pub program: Vec<u8>,
    pub before: Vec<(Location, Vec<u8>)>,
    pub after: Vec<(Location, Vec<u8>)>,
    /// The bits that were recorded. It repeats over each value of `after`.
    pub mask: Vec<u8>,
}

/// More bundles than the longest instruction takes to finish.
const SETTLING_BUNDLES: usize = 12;

#[derive(Deserialize)]
struct InstructionRow {
    asm: String,
    #[serde(default)]
    before: BTreeMap<String, String>,
    after: BTreeMap<String, String>,
    mask: Option<String>,
}

#[derive(Deserialize)]
#[serde(tag = "op", rename_all = "snake_case")]
enum FloatRow {
    Fp32ToBf16 {
        #[serde(rename = "crRnd")]
        rounding: u32,
        a: String,
        out: String,
    },
    Bf16ToFp32 {
        a: String,
        out: String,
    },
    Bf16FloorS32 {
        a: String,
        out: String,
    },
    Bf16Matmul {
        a: String,
        b: String,
        out: String,
    },
}

/// The configuration word of a bf16 4x8x4 matrix product, as compilers write it.
const BF16_MATRIX: u32 = 0x1c;

impl From<FloatRow> for InstructionRow {
    fn from(row: FloatRow) -> InstructionRow {
        let word = |value: u32| hex::encode(value.to_le_bytes());
        let (asm, before, result, out) = match row {
            FloatRow::Fp32ToBf16 { rounding, a, out } => (
                "vconv.bf16.fp32 wl0, bml0",
                vec![("bml0", a), ("crRnd", word(rounding))],
                "wl0",
                out,
            ),
            FloatRow::Bf16ToFp32 { a, out } => {
                ("vconv.fp32.bf16 bml0, wl0", vec![("wl0", a)], "bml0", out)
            }
            FloatRow::Bf16FloorS32 { a, out } => {
                ("vfloor.s32.bf16 x2, wl0, s0", vec![("wl0", a)], "x2", out)
            }
            FloatRow::Bf16Matmul { a, b, out } => {
                let before = vec![("x0", a), ("x2", b), ("r0", word(BF16_MATRIX))];
                ("vmul.f bml0, x0, x2, r0", before, "bml0", out)
            }
        };
        InstructionRow {
            asm: asm.into(),
            before: before.into_iter().map(|(key, value)| (key.into(), value)).collect(),
            after: [(result.into(), out)].into(),
            mask: None,
        }
    }
}

impl Row {
    /// The row on one line, or `None` if its note says that it disagrees.
    pub fn parse(line: &str) -> Result<Option<Row>, RowError> {
        let fields: serde_json::Value = serde_json::from_str(line)?;
        let note = fields["note"].as_str().unwrap_or_default();
        if note.split(',').any(|remark| remark.trim().eq_ignore_ascii_case("disagrees")) {
            return Ok(None);
        }
        let row = match fields.get("op") {
            Some(_) => FloatRow::deserialize(fields)?.into(),
            None => InstructionRow::deserialize(fields)?,
        };
        let mask = decode("mask", row.mask.as_deref().unwrap_or("ff"))?;
        if row.after.is_empty() || mask.iter().all(|&byte| byte == 0) {
            return Err(RowError::NothingToCompare);
        }
        let source = format!("{}\n{}done\n", row.asm, "nop\n".repeat(SETTLING_BUNDLES));
        Ok(Some(Row {
            program: assemble(&source)?.bytes().into(),
            assembly: row.asm.escape_debug().to_string(),
            before: values(row.before)?,
            after: values(row.after)?,
            mask,
        }))
    }
}

fn decode(field: &str, digits: &str) -> Result<Vec<u8>, RowError> {
    hex::decode(digits).map_err(|cause| RowError::NotHexadecimal { field: field.into(), cause })
}

fn values(fields: BTreeMap<String, String>) -> Result<Vec<(Location, Vec<u8>)>, RowError> {
    let value = |(field, digits): (String, String)| {
        let bytes = decode(&field, &digits)?;
        match Location::parse(&field) {
            Some((location, room)) if (1..=room).contains(&bytes.len()) => Ok((location, bytes)),
            Some((_, room)) => Err(RowError::Length { field, length: bytes.len(), room }),
            None => Err(RowError::UnknownLocation(field)),
        }
    };
    fields.into_iter().map(value).collect()
}
