//! ONNX's types of elements, and what the array takes for each.

use bennu_ops::DataType;
use half::{bf16, f16};

/// What is taken from an unsigned byte to make it a signed one.
const CENTRE: f64 = 128.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Element {
    F32,
    F16,
    Bf16,
    I8,
    /// Its values are read as 128 less, and so are its zero points. That makes it an `I8`.
    U8,
    I32,
    I64,
    Bool,
    /// A `float32` that the array takes whole.
    Scale,
}

impl Element {
    pub fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F16 | Self::Bf16)
    }

    pub fn is_byte(self) -> bool {
        matches!(self, Self::I8 | Self::U8)
    }

    /// That of the sums of its products.
    pub fn of_sums(self) -> Self {
        if self.is_byte() { Self::I32 } else { Self::Bf16 }
    }

    pub fn bytes(self) -> usize {
        match self {
            Self::I8 | Self::U8 | Self::Bool => 1,
            Self::F16 | Self::Bf16 => 2,
            Self::F32 | Self::I32 | Self::Scale => 4,
            Self::I64 => 8,
        }
    }

    /// The value that bits of zero are read as.
    pub fn zero(self) -> f64 {
        self.read(&[0; 8])
    }

    pub fn on_array(self) -> DataType {
        match self {
            Self::F32 | Self::F16 | Self::Bf16 => DataType::Bf16,
            Self::I8 | Self::U8 | Self::Bool => DataType::Int8,
            Self::I32 | Self::I64 => DataType::Int32,
            Self::Scale => DataType::Float32,
        }
    }

    /// The value at the start of `bytes`.
    #[inline]
    pub fn read(self, bytes: &[u8]) -> f64 {
        fn first<const N: usize>(bytes: &[u8]) -> [u8; N] {
            *bytes.first_chunk().expect("a view stays within its bytes")
        }
        match self {
            Self::F32 | Self::Scale => f32::from_le_bytes(first(bytes)).into(),
            Self::F16 => f16::from_le_bytes(first(bytes)).into(),
            Self::Bf16 => bf16::from_le_bytes(first(bytes)).to_f32().into(),
            Self::I8 | Self::Bool => bytes[0].cast_signed().into(),
            Self::U8 => f64::from(bytes[0]) - CENTRE,
            Self::I32 => i32::from_le_bytes(first(bytes)).into(),
            Self::I64 => i64::from_le_bytes(first(bytes)) as f64,
        }
    }

    #[inline]
    pub fn write(self, value: f64, place: &mut [u8]) {
        match self {
            Self::F32 | Self::Scale => place.copy_from_slice(&(value as f32).to_le_bytes()),
            Self::F16 => place.copy_from_slice(&f16::from_f64(value).to_le_bytes()),
            Self::Bf16 => {
                // Masks use the least `float32`, which would round to an infinity.
                let most = if value.is_finite() { bf16::MAX.to_f32() } else { f32::INFINITY };
                let nearest = bf16::from_f32((value as f32).clamp(-most, most));
                place.copy_from_slice(&nearest.to_le_bytes());
            }
            Self::I8 | Self::Bool => place[0] = (value as i8).cast_unsigned(),
            Self::U8 => place[0] = (value + CENTRE) as u8,
            // Sums of 32 bits wrap.
            Self::I32 => place.copy_from_slice(&(value as i64 as i32).to_le_bytes()),
            Self::I64 => place.copy_from_slice(&(value as i64).to_le_bytes()),
        }
    }
}

impl From<DataType> for Element {
    fn from(data_type: DataType) -> Self {
        match data_type {
            DataType::Bf16 => Self::Bf16,
            DataType::Int8 => Self::I8,
            DataType::Int32 => Self::I32,
            DataType::Float32 => Self::Scale,
            _ => unreachable!("no step makes {data_type}"),
        }
    }
}
