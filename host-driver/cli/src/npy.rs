//! Tensors in numpy's `.npy` files, where float32 stands for bfloat16.

use anyhow::{Context, Result, bail, ensure};
use bennu_ops::{DataType, Tensor};
use half::bf16;
use npyz::{
    AutoSerialize, DType, Deserialize, NpyFile, Order, TypeChar, WriteOptions, WriterBuilder,
};

/// The largest tensor as float32, with room for a header.
pub const MAX_FILE_BYTES: usize = (1 << 30) + (1 << 20);

/// A file's tensor, and the bytes of its buffer.
pub fn decode(file: &[u8]) -> Result<(Tensor, Vec<u8>)> {
    let npy = NpyFile::new(file).context("it is not a .npy file")?;
    let kind = match npy.dtype() {
        DType::Plain(it) => Some((it.type_char(), it.size_field())),
        _ => None,
    };
    let data_type = match kind {
        Some((TypeChar::Int, 1)) => DataType::Int8,
        Some((TypeChar::Int, 2)) => DataType::Int16,
        Some((TypeChar::Int, 4)) => DataType::Int32,
        Some((TypeChar::Float, 4)) => DataType::Bf16,
        _ => bail!(
            "its elements are {}; convert them with astype to int8, int16, int32 or float32",
            npy.dtype().descr()
        ),
    };
    let shape: Vec<_> = npy.shape().iter().map(|&it| it as usize).collect();
    let tensor = Tensor::new(data_type, &shape);
    ensure!(tensor.elements() <= file.len(), "it is too short to hold {tensor}");
    let mut bytes = match data_type {
        DataType::Int8 => elements(npy, &shape, i8::to_le_bytes),
        DataType::Int16 => elements(npy, &shape, i16::to_le_bytes),
        DataType::Int32 => elements(npy, &shape, i32::to_le_bytes),
        _ => elements(npy, &shape, |it| bf16::from_f32(it).to_le_bytes()),
    }
    .with_context(|| format!("it is too short to hold {tensor}"))?;
    bytes.resize(tensor.buffer_bytes(), 0);
    Ok((tensor, bytes))
}

/// The elements in row-major order. numpy saves a transposed array in the other.
fn elements<T: Deserialize + Copy, const N: usize>(
    npy: NpyFile<&[u8]>,
    shape: &[usize],
    bytes: impl Fn(T) -> [u8; N],
) -> Result<Vec<u8>> {
    let (order, strides) = (npy.order(), npy.strides().to_vec());
    let stored = npy.into_vec::<T>()?;
    let place = |mut index: usize| {
        if order == Order::C {
            return index;
        }
        shape.iter().zip(&strides).rev().fold(0, |place, (&length, &stride)| {
            let along = index % length;
            index /= length;
            place + along * stride as usize
        })
    };
    Ok((0..stored.len()).flat_map(|index| bytes(stored[place(index)])).collect())
}

/// The file of a tensor that is in `buffer`.
pub fn encode(tensor: &Tensor, buffer: &[u8]) -> Result<Vec<u8>> {
    fn write<T: AutoSerialize, const N: usize>(
        tensor: &Tensor,
        buffer: &[u8],
        element: impl Fn([u8; N]) -> T,
    ) -> Result<Vec<u8>> {
        let (mut file, shape) =
            (Vec::new(), Vec::from_iter(tensor.shape.iter().map(|&it| it as u64)));
        let mut writer =
            WriteOptions::new().default_dtype().shape(&shape).writer(&mut file).begin_nd()?;
        writer.extend(buffer.as_chunks().0[..tensor.elements()].iter().map(|&it| element(it)))?;
        writer.finish()?;
        Ok(file)
    }
    match tensor.data_type {
        DataType::Int8 => write(tensor, buffer, i8::from_le_bytes),
        DataType::Int16 => write(tensor, buffer, i16::from_le_bytes),
        DataType::Int32 => write(tensor, buffer, i32::from_le_bytes),
        DataType::Bf16 => write(tensor, buffer, |it| bf16::from_le_bytes(it).to_f32()),
        _ => write(tensor, buffer, f32::from_le_bytes),
    }
}
