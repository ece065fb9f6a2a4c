//! Reads ONNX Runtime's graph into ours.

use std::collections::HashMap;

use ort_sys::{
    OrtGraph, OrtNode, OrtOpAttr, OrtOpAttrType as Type, OrtTensorTypeAndShapeInfo, OrtValueInfo,
};

use super::{call, get, text, values};
use crate::error::Result;
use crate::graph::{Attribute, Graph, Node, Value};

/// A list that one function of the API counts and another fills.
macro_rules! list {
    ($count:ident, $fill:ident, $owner:expr) => {{
        let mut all = vec![std::ptr::null(); get!($count($owner))?];
        if !all.is_empty() {
            call!($fill($owner, all.as_mut_ptr(), all.len()))?;
        }
        all
    }};
}

/// Also gives ONNX Runtime's own handle of each node.
///
/// # Safety
/// `graph` lasts for `'a`.
pub(super) unsafe fn graph<'a>(graph: *const OrtGraph) -> Result<(Graph<'a>, Vec<*const OrtNode>)> {
    let (mut nodes, mut values) = (Vec::new(), HashMap::new());
    // SAFETY: every handle belongs to the graph.
    unsafe {
        let handles = list!(Graph_GetNumNodes, Graph_GetNodes, graph);
        for (index, &node) in handles.iter().enumerate() {
            let mut named = |infos: Vec<*const OrtValueInfo>| {
                let names = infos.into_iter().map(|info| {
                    let name = name(info)?;
                    if !name.is_empty() && !values.contains_key(&name) {
                        values.insert(name.clone(), value(info)?);
                    }
                    Ok(name)
                });
                names.collect::<Result<Vec<_>>>()
            };
            let (domain, op) =
                (text(get!(Node_GetDomain(node))?), text(get!(Node_GetOperatorType(node))?));
            let attributes = list!(Node_GetNumAttributes, Node_GetAttributes, node).into_iter();
            let attributes =
                attributes.map(|it| Ok((text(get!(OpAttr_GetName(it))?), attribute(it)?)));
            nodes.push(Node {
                index,
                name: text(get!(Node_GetName(node))?),
                op: if matches!(&*domain, "" | "ai.onnx") { op } else { format!("{domain}.{op}") },
                version: get!(Node_GetSinceVersion(node))?,
                inputs: named(list!(Node_GetNumInputs, Node_GetInputs, node))?,
                outputs: named(list!(Node_GetNumOutputs, Node_GetOutputs, node))?,
                captures: named(list!(Node_GetNumImplicitInputs, Node_GetImplicitInputs, node))?,
                attributes: attributes.collect::<Result<_>>()?,
                provider: Some(text(get!(Node_GetEpName(node))?)).filter(|it| !it.is_empty()),
            });
        }
        // Subgraphs may have one name, but then their outputs tell them apart.
        let parent: *const OrtNode = get!(Graph_GetParentNode(graph))?;
        let mut key = Vec::new();
        if !parent.is_null() {
            key.push(text(get!(Graph_GetName(graph))?));
            key.extend(ends(parent)?[1].clone());
            key.extend(names(list!(Graph_GetNumOutputs, Graph_GetOutputs, graph))?);
        }
        Ok((Graph::new(key.join("/"), nodes, values), handles))
    }
}

/// The names of a node's inputs and of its outputs.
///
/// # Safety
/// `node` is valid.
pub(super) unsafe fn ends(node: *const OrtNode) -> Result<[Vec<String>; 2]> {
    // SAFETY: every handle belongs to the node.
    unsafe {
        let inputs = names(list!(Node_GetNumInputs, Node_GetInputs, node))?;
        Ok([inputs, names(list!(Node_GetNumOutputs, Node_GetOutputs, node))?])
    }
}

/// # Safety
/// As for [`name`].
unsafe fn names(infos: Vec<*const OrtValueInfo>) -> Result<Vec<String>> {
    // SAFETY: as the caller says.
    infos.into_iter().map(|it| unsafe { name(it) }).collect()
}

/// # Safety
/// `info` is valid, or null for a value that is left out.
unsafe fn name(info: *const OrtValueInfo) -> Result<String> {
    // SAFETY: as the caller says.
    Ok(if info.is_null() { String::new() } else { unsafe { text(get!(GetValueInfoName(info))?) } })
}

/// # Safety
/// `info` lasts for `'a`.
unsafe fn value<'a>(info: *const OrtValueInfo) -> Result<Value<'a>> {
    let mut value = Value::default();
    // SAFETY: the type and the initializer belong to `info`.
    unsafe {
        value.is_output = get!(ValueInfo_IsGraphOutput(info))?;
        let Ok(kind) = get!(GetValueInfoTypeInfo(info)) else { return Ok(value) };
        if kind.is_null() {
            return Ok(value);
        }
        let tensor: *const OrtTensorTypeAndShapeInfo = get!(CastTypeInfoToTensorInfo(kind))?;
        if !tensor.is_null() {
            (value.element, value.shape) = values::described(tensor)?;
        }
        if value.element.is_some() && get!(ValueInfo_IsConstantInitializer(info))? {
            value.constant = values::raw(get!(ValueInfo_GetInitializerValue(info))?)?;
        }
    }
    Ok(value)
}

/// # Safety
/// `attribute` is valid.
unsafe fn attribute(attribute: *const OrtOpAttr) -> Result<Attribute> {
    let mut kind = Type::ORT_OP_ATTR_UNDEFINED;
    // SAFETY: as the caller says. It fails for kinds that the API does not have.
    _ = unsafe { call!(OpAttr_GetType(attribute, &mut kind)) };
    if matches!(
        kind,
        Type::ORT_OP_ATTR_UNDEFINED | Type::ORT_OP_ATTR_GRAPH | Type::ORT_OP_ATTR_TENSOR
    ) {
        return Ok(Attribute::Other);
    }
    let mut size = 0;
    // SAFETY: the first call has no room, so it fails and tells the size. The words then hold that.
    let words = unsafe {
        _ = call!(ReadOpAttr(attribute, kind, std::ptr::null_mut(), 0, &mut size));
        let mut words = vec![0i64; size.div_ceil(size_of::<i64>())];
        if size > 0 {
            call!(ReadOpAttr(attribute, kind, words.as_mut_ptr().cast(), size, &mut size))?;
        }
        words
    };
    let bytes = Vec::from_iter(words.iter().flat_map(|it| it.to_ne_bytes()).take(size));
    Ok(match (kind, bytes.first_chunk()) {
        (Type::ORT_OP_ATTR_INT | Type::ORT_OP_ATTR_INTS, _) => Attribute::Integers(words),
        (Type::ORT_OP_ATTR_FLOAT, Some(&bits)) => Attribute::Real(f32::from_ne_bytes(bits)),
        (Type::ORT_OP_ATTR_STRING | Type::ORT_OP_ATTR_STRINGS, _) => Attribute::Texts(
            String::from_utf8_lossy(&bytes).split_terminator('\0').map(Into::into).collect(),
        ),
        _ => Attribute::Other,
    })
}
