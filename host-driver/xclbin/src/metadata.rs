//! The kernel XML, which names each kernel's arguments.

use quick_xml::Reader;
use quick_xml::escape::escape;
use quick_xml::events::{BytesStart, Event};

use crate::layout::field_text;
use crate::{Argument, Kernel, XclbinError};

/// The `addressQualifier` of a buffer in host memory.
const GLOBAL_MEMORY: u8 = 1;

/// The kernels of type `dpu`. Others, such as the `vadd` of AMD's template, are not on the NPU.
pub(crate) fn parse(section: &[u8]) -> Result<Vec<Kernel>, XclbinError> {
    let text = field_text(section);
    let mut reader = Reader::from_str(&text);
    let mut kernels = Vec::new();
    let mut open: Option<Kernel> = None;
    loop {
        match reader.read_event().map_err(invalid)? {
            Event::Start(tag) if tag.name().as_ref() == b"kernel" => open = start_kernel(&tag)?,
            Event::End(tag) if tag.name().as_ref() == b"kernel" => kernels.extend(open.take()),
            Event::Start(tag) | Event::Empty(tag) => {
                if let Some(kernel) = &mut open {
                    add_detail(kernel, &tag)?;
                }
            }
            Event::Eof => return Ok(kernels),
            _ => {}
        }
    }
}

fn start_kernel(tag: &BytesStart) -> Result<Option<Kernel>, XclbinError> {
    if attribute(tag, "type")?.as_deref() != Some("dpu") {
        return Ok(None);
    }
    let name = required(tag, "name")?;
    Ok(Some(Kernel { name, instance: String::new(), id: 0, functional: 0, arguments: Vec::new() }))
}

fn add_detail(kernel: &mut Kernel, tag: &BytesStart) -> Result<(), XclbinError> {
    match tag.name().as_ref() {
        b"instance" => kernel.instance = required(tag, "name")?,
        b"extended-data" => {
            kernel.id = number(tag, "dpu_kernel_id")?;
            kernel.functional = number(tag, "functional")?;
        }
        b"arg" => kernel.arguments.push(Argument {
            name: required(tag, "name")?,
            is_pointer: number::<u8>(tag, "addressQualifier")? == GLOBAL_MEMORY,
            offset: number(tag, "offset")?,
            size: number(tag, "size")?,
        }),
        _ => {}
    }
    Ok(())
}

fn attribute(tag: &BytesStart, name: &str) -> Result<Option<String>, XclbinError> {
    let found = tag.try_get_attribute(name).map_err(invalid)?;
    found.map(|found| found.unescape_value().map(String::from).map_err(invalid)).transpose()
}

fn required(tag: &BytesStart, name: &str) -> Result<String, XclbinError> {
    attribute(tag, name)?.ok_or_else(|| invalid(format_args!("an element lacks its {name}")))
}

fn number<T: TryFrom<u64>>(tag: &BytesStart, name: &str) -> Result<T, XclbinError> {
    let text = required(tag, name)?.to_ascii_lowercase();
    let value = match text.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16),
        None => text.parse(),
    };
    let value = value.ok().and_then(|value| T::try_from(value).ok());
    value.ok_or_else(|| invalid(format_args!("{name} cannot be {text:?}")))
}

fn invalid(cause: impl std::fmt::Display) -> XclbinError {
    XclbinError::Metadata(cause.to_string().replace(char::is_control, "?"))
}

pub(crate) fn write(kernels: &[Kernel]) -> String {
    let kernels: String = kernels.iter().map(kernel_element).collect();
    format!(
        r#"<?xml version="1.0" encoding="utf-8"?>
<project><platform><device><core>
{kernels}</core></device></platform></project>
"#
    )
}

fn kernel_element(kernel: &Kernel) -> String {
    let Kernel { id, functional, .. } = kernel;
    let (name, instance) = (escape(&kernel.name), escape(&kernel.instance));
    let arguments: String = kernel.arguments.iter().enumerate().map(argument_element).collect();
    format!(
        r#"<kernel name="{name}" language="c" type="dpu">
  <extended-data subtype="1" functional="{functional}" dpu_kernel_id="{id:#x}"/>
{arguments}  <instance name="{instance}"/>
</kernel>
"#
    )
}

fn argument_element((index, argument): (usize, &Argument)) -> String {
    let Argument { offset, size, .. } = argument;
    let name = escape(&argument.name);
    let (qualifier, c_type) = match argument.is_pointer {
        true => (GLOBAL_MEMORY, "void*".into()),
        false => (0, format!("uint{}_t", 8 * u64::from(*size))),
    };
    format!(
        "  <arg name=\"{name}\" addressQualifier=\"{qualifier}\" id=\"{index}\" size=\"{size:#x}\" \
         offset=\"{offset:#x}\" hostOffset=\"0x0\" hostSize=\"{size:#x}\" type=\"{c_type}\"/>\n"
    )
}
