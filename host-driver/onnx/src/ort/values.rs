//! ONNX Runtime's tensors and their types.

use std::ffi::{c_char, c_void};

use ort_sys::{
    ONNXTensorElementDataType as Type, OrtKernelContext, OrtTensorTypeAndShapeInfo, OrtValue,
};

use super::{api, call, get, items, text};
use crate::error::{Error, Result};
use crate::graph::Length;
use crate::tensor::{Element, Raw, Tensor};

const ELEMENTS: [(Type, Element); 8] = [
    (Type::ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, Element::F32),
    (Type::ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT16, Element::F16),
    (Type::ONNX_TENSOR_ELEMENT_DATA_TYPE_BFLOAT16, Element::Bf16),
    (Type::ONNX_TENSOR_ELEMENT_DATA_TYPE_INT8, Element::I8),
    (Type::ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT8, Element::U8),
    (Type::ONNX_TENSOR_ELEMENT_DATA_TYPE_INT32, Element::I32),
    (Type::ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64, Element::I64),
    (Type::ONNX_TENSOR_ELEMENT_DATA_TYPE_BOOL, Element::Bool),
];

/// The type of elements, if we read it, and the shape, if it is known.
///
/// # Safety
/// `info` is valid.
pub(super) unsafe fn described(
    info: *const OrtTensorTypeAndShapeInfo,
) -> Result<(Option<Element>, Option<Vec<Length>>)> {
    // SAFETY: the lists have room for `rank` items. The type is read as a number, because a newer
    // ONNX Runtime may have types that the enum lacks.
    unsafe {
        let mut number = 0;
        call!(GetTensorElementType(info, (&raw mut number).cast()))?;
        let element = ELEMENTS.iter().find(|it| it.0 as i32 == number).map(|it| it.1);
        let rank = get!(GetDimensionsCount(info))?;
        let (mut lengths, mut names) = (vec![0; rank], vec![std::ptr::null::<c_char>(); rank]);
        call!(GetDimensions(info, lengths.as_mut_ptr(), rank))?;
        call!(GetSymbolicDimensions(info, names.as_mut_ptr(), rank))?;
        let shape = lengths.into_iter().zip(names).map(|(length, name)| {
            match (length.try_into(), text(name)) {
                (Ok(length), _) => Length::Fixed(length),
                (_, name) if name.is_empty() => Length::Unknown,
                (_, name) => Length::Named(name),
            }
        });
        Ok((element, (api().TensorTypeAndShape_HasShape)(info).then(|| shape.collect())))
    }
}

/// None if we do not read its type.
///
/// # Safety
/// `value` is a tensor in the host's memory that lasts for `'a`.
pub(super) unsafe fn raw<'a>(value: *const OrtValue) -> Result<Option<Raw<'a>>> {
    // SAFETY: the description is ours to release, and the data has the size that it tells.
    unsafe {
        let info = get!(GetTensorTypeAndShape(value))?;
        let description = described(info);
        (api().ReleaseTensorTypeAndShapeInfo)(info);
        let (Some(element), lengths) = description? else { return Ok(None) };
        let lengths = lengths.into_iter().flatten();
        let shape =
            lengths.map(|it| if let Length::Fixed(length) = it { length } else { 0 }).collect();
        let start: *const c_void = get!(GetTensorData(value))?;
        let bytes = items(start.cast(), get!(GetTensorSizeInBytes(value))?);
        Ok(Some(Raw { element, shape, bytes }))
    }
}

/// Copies of a partition's inputs.
///
/// # Safety
/// `context` is that of the call in hand.
pub(super) unsafe fn inputs(context: *const OrtKernelContext) -> Result<Vec<Tensor>> {
    // SAFETY: the inputs last for the call, and are copied.
    unsafe {
        let inputs = (0..get!(KernelContext_GetInputCount(context))?).map(|at| {
            let raw = raw(get!(KernelContext_GetInput(context, at))?)?;
            let raw =
                raw.ok_or_else(|| Error::Runtime(format!("input {at} has an unknown type")))?;
            Ok(Tensor::copy_of(&raw, false))
        });
        inputs.collect()
    }
}

/// Sets one of a partition's outputs, which must be of `element`s.
///
/// # Safety
/// `context` is that of the call in hand.
pub(super) unsafe fn output(
    context: *mut OrtKernelContext,
    at: usize,
    tensor: &Tensor,
    element: Element,
) -> Result<()> {
    let shape = Vec::from_iter(tensor.shape.iter().map(|&it| it as i64));
    // SAFETY: the value has the size that it tells, and nothing else uses it before the call returns.
    unsafe {
        let value = get!(KernelContext_GetOutput(context, at, shape.as_ptr(), shape.len()))?;
        let start: *mut c_void = get!(GetTensorMutableData(value))?;
        match get!(GetTensorSizeInBytes(value))? {
            0 => Ok(()),
            bytes => tensor.write(element, std::slice::from_raw_parts_mut(start.cast(), bytes)),
        }
    }
}
