//! Programs for the firmware: an overlay's PDI, and legacy and transaction control code.
//!
//! All three decode to [`Operation`]s. A [`Reader`] is only a position: it borrows its
//! [`WordSource`] one call at a time, so the firmware can stream from host memory and the host can
//! walk a slice with the same code.
//!
//! ```
//! use bennu_abi::code::{Operation, Reader, txn};
//!
//! let write = Operation::Write { address: 0x1D204, value: 1 };
//! let mut words = Vec::new();
//! txn::write(&mut words, txn::Header::phoenix(txn::Version::V0_1, 1), &[write], &[])?;
//!
//! let mut source = words.as_slice();
//! let mut steps = Reader::control_code(&mut source)?.steps(source);
//! assert_eq!(steps.next().transpose()?.map(|step| step.operation), Some(write));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod cdo;
mod encode;
mod error;
pub mod legacy;
mod operation;
pub mod pdi;
mod source;
pub mod txn;

pub use self::error::{DecodeError, EncodeError, Problem};
pub use self::operation::{Direction, Operation, StateUpdate, TokenWait};
pub use self::source::{Span, WordSource};

/// An operation, and where it was found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Step {
    /// How many operations precede it.
    pub index: u32,
    /// Its offset in bytes from the start of the source.
    pub offset: u32,
    /// What it does.
    pub operation: Operation,
}

/// The encoding that a [`Reader`] reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// The configuration commands of a PDI.
    Pdi,
    /// Legacy control code.
    Legacy,
    /// Transaction control code, with its header.
    Transaction(txn::Header),
}

#[derive(Clone, Copy, Debug)]
enum Decoder {
    Cdo,
    SplitCdo(cdo::Split),
    Legacy,
    Transaction(txn::Header),
}

/// A position in a program.
#[derive(Clone, Copy, Debug)]
pub struct Reader {
    decoder: Decoder,
    /// The words that have not been decoded yet.
    rest: Span,
    index: u32,
}

impl Reader {
    /// Starts on control code of either kind, which its first word tells apart.
    pub fn control_code(source: &mut impl WordSource) -> Result<Self, DecodeError> {
        // A legacy header's length is small, whereas a transaction's first word ends in a row count.
        match Span::all(source).read(source)? {
            [0..=0xFF_FFFF] => Self::legacy(source),
            _ => Self::transaction(source),
        }
    }

    /// Starts on legacy control code, which runs to the end of the source.
    pub fn legacy(source: &mut impl WordSource) -> Result<Self, DecodeError> {
        Ok(Self { decoder: Decoder::Legacy, rest: legacy::open(source)?, index: 0 })
    }

    /// Starts on a transaction. The source may be longer than it.
    pub fn transaction(source: &mut impl WordSource) -> Result<Self, DecodeError> {
        let (header, rest) = txn::open(source)?;
        Ok(Self { decoder: Decoder::Transaction(header), rest, index: 0 })
    }

    /// Starts on a PDI, plain or transformed. The source may be longer than it.
    pub fn pdi(source: &mut impl WordSource) -> Result<Self, DecodeError> {
        let partition = pdi::open(source)?;
        let (decoder, rest) = match partition.command_words {
            None => (Decoder::Cdo, cdo::open(source, partition.data)?),
            Some(words) => {
                let (split, commands) = cdo::Split::open(source, partition.data, words)?;
                (Decoder::SplitCdo(split), commands)
            }
        };
        Ok(Self { decoder, rest, index: 0 })
    }

    /// The encoding being read.
    pub fn format(&self) -> Format {
        match self.decoder {
            Decoder::Cdo | Decoder::SplitCdo(_) => Format::Pdi,
            Decoder::Legacy => Format::Legacy,
            Decoder::Transaction(header) => Format::Transaction(header),
        }
    }

    /// Decodes the next operation, reading only a few words however much data it carries.
    /// After an error the reader is at its end.
    pub fn next_step(&mut self, source: &mut impl WordSource) -> Result<Option<Step>, DecodeError> {
        let step = self.decode(source);
        if step.is_err() {
            (self.decoder, self.rest) = (Decoder::Cdo, Span::default());
        }
        step
    }

    /// The remaining operations. The first error is the last item.
    pub fn steps(
        mut self,
        mut source: impl WordSource,
    ) -> impl Iterator<Item = Result<Step, DecodeError>> {
        core::iter::from_fn(move || self.next_step(&mut source).transpose())
    }

    fn decode(&mut self, source: &mut impl WordSource) -> Result<Option<Step>, DecodeError> {
        let rest = &mut self.rest;
        let offset = rest.offset();
        let operation = match &mut self.decoder {
            Decoder::Transaction(header) if self.index == header.operations => return Ok(None),
            Decoder::Transaction(header) => txn::decode(source, rest, header.version),
            _ if rest.len == 0 => return Ok(None),
            Decoder::Cdo => cdo::decode(source, rest),
            Decoder::SplitCdo(split) => split.decode(source, rest),
            Decoder::Legacy => legacy::decode(source, rest),
        };
        let operation = operation.map_err(|error| DecodeError { offset, ..error })?;
        let step = Step { index: self.index, offset, operation };
        self.index = self.index.saturating_add(1);
        Ok(Some(step))
    }
}

/// Joins the halves of a 64-bit field.
fn wide(low: u32, high: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}
