//! The type and shape of a dense tensor.

use std::fmt;

use crate::Result;
use crate::settings::{invalid, numbers};

/// The most axes of a tensor.
const MAX_RANK: usize = 8;
/// The most elements of a tensor.
pub(crate) const MAX_ELEMENTS: usize = 1 << 28;

/// The type of a tensor's elements, which are little-endian.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DataType {
    /// `int8`
    Int8,
    /// `int16`
    Int16,
    /// `int32`
    Int32,
    /// `bf16`: the high half of a `float32`.
    Bf16,
    /// `float32`
    Float32,
}

impl DataType {
    pub(crate) const ALL: [Self; 5] =
        [Self::Int8, Self::Int16, Self::Int32, Self::Bf16, Self::Float32];

    /// The size of an element.
    pub fn bytes(self) -> usize {
        match self {
            Self::Int8 => 1,
            Self::Int16 | Self::Bf16 => 2,
            Self::Int32 | Self::Float32 => 4,
        }
    }

    /// How settings spell it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Int8 => "int8",
            Self::Int16 => "int16",
            Self::Int32 => "int32",
            Self::Bf16 => "bf16",
            Self::Float32 => "float32",
        }
    }

    pub(crate) fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|it| it.name().eq_ignore_ascii_case(name))
    }
}

impl fmt::Display for DataType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// What a dense, row-major tensor is like. It is written as `int8[64, 32]`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Tensor {
    /// The type of its elements.
    pub data_type: DataType,
    /// The length of each axis, from the outermost in.
    pub shape: Vec<usize>,
}

impl Tensor {
    /// A tensor of this type and shape.
    pub fn new(data_type: DataType, shape: &[usize]) -> Self {
        Self { data_type, shape: shape.into() }
    }

    /// How many elements it has.
    pub fn elements(&self) -> usize {
        self.shape.iter().fold(1, |count: usize, &length| count.saturating_mul(length))
    }

    /// The size of its buffer: its elements, rounded up to the 4 bytes that DMA moves at a time.
    pub fn buffer_bytes(&self) -> usize {
        self.elements().saturating_mul(self.data_type.bytes()).saturating_add(3) & !3
    }

    pub(crate) fn parse(text: &str) -> Option<Self> {
        let (name, lengths) = text.split_once('[')?;
        let shape = numbers(lengths.strip_suffix(']')?)?;
        Some(Self { data_type: DataType::named(name.trim())?, shape })
    }

    pub(crate) fn check_limits(&self, name: &'static str) -> Result<()> {
        if self.shape.len() <= MAX_RANK && (1..=MAX_ELEMENTS).contains(&self.elements()) {
            return Ok(());
        }
        Err(invalid(
            name,
            self,
            format!("of at most {MAX_RANK} axes and 1 to {MAX_ELEMENTS} elements"),
        ))
    }
}

impl fmt::Display for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{:?}", self.data_type, self.shape)
    }
}
