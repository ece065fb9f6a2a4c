//! The kernel library, and kernels that were compiled elsewhere.

use bennu_toolchain::kernel::{Element, Port};
use bennu_toolchain::{Assembly, Object, library};
use pyo3::prelude::*;

use crate::errors::refusal;

const LIBRARY: &[fn() -> bennu_toolchain::kernel::Kernel] = &[
    library::bitwise_and,
    library::bitwise_or,
    library::bitwise_xor,
    library::blend,
    library::filter_3x3,
    library::grey_to_rgba,
    library::in_range,
    library::invert,
    library::median_3,
    library::median_3x3,
    library::rgba_to_grey,
    library::rgba_to_hue,
    library::threshold,
    library::threshold_rgba,
];

#[pyclass(frozen)]
pub(crate) struct Kernel(pub bennu_toolchain::kernel::Kernel);

#[pymethods]
impl Kernel {
    #[staticmethod]
    fn library(name: &str) -> PyResult<Self> {
        let found = LIBRARY.iter().map(|make| make()).find(|it| it.name() == name);
        found.map(Self).ok_or_else(|| refusal(format!("the library has no kernel {name:?}")))
    }

    /// A port is `in` or `out` with numpy's name of a type, or the name of a scalar with its default.
    #[staticmethod]
    fn external(
        name: &str,
        file: &[u8],
        symbol: &str,
        ports: Vec<(String, Option<String>, i32)>,
        stack_bytes: u16,
    ) -> PyResult<Self> {
        let ports = ports.iter().map(|(name, element, default)| match (&**name, element) {
            (_, None) => Ok(Port::scalar(name, *default)),
            ("in", Some(element)) => element_named(element).map(Port::input),
            (_, Some(element)) => element_named(element).map(Port::output),
        });
        let (ports, objects) =
            (ports.collect::<PyResult<Vec<_>>>()?, Object::read(name, file).map_err(refusal)?);
        Ok(Self(bennu_toolchain::kernel::Kernel::external(&objects, symbol, &ports, stack_bytes)))
    }

    /// An ELF object, and the assembler's warnings.
    #[staticmethod]
    fn assemble(source: &str) -> PyResult<(Vec<u8>, Vec<String>)> {
        let (object, warnings) =
            Assembly::new(source).and_then(|it| it.object("kernel.s")).map_err(refusal)?;
        Ok((object.to_elf(), warnings.iter().map(ToString::to_string).collect()))
    }

    fn name(&self) -> &str {
        self.0.name()
    }

    fn scalars(&self) -> Vec<(&str, i32)> {
        let scalars = self.0.ports().iter().filter_map(|port| match port {
            Port::Scalar { name, default } => Some((name.as_str(), *default)),
            _ => None,
        });
        scalars.collect()
    }
}

fn element_named(name: &str) -> PyResult<Element> {
    Ok(match name {
        "int8" => Element::I8,
        "uint8" => Element::U8,
        "int16" => Element::I16,
        "uint16" => Element::U16,
        "int32" => Element::I32,
        "uint32" => Element::U32,
        "int64" => Element::I64,
        "bfloat16" => Element::Bf16,
        "float32" => Element::F32,
        other => return Err(refusal(format!("a core has no elements of {other}"))),
    })
}
