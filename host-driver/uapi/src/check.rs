//! Holds the declarations to the C headers.

use crate::{amdxdna, drm, ert};

/// A structure as Rust lays it out.
pub(crate) struct Layout {
    pub name: &'static str,
    pub bytes: usize,
    /// Each field's name, offset and size. One that starts with `_` fills a hole that C leaves unnamed.
    pub fields: &'static [(&'static str, usize, usize)],
}

/// A C program that compiles, and exits with zero, only if this crate agrees with the kernel's and XRT's headers.
pub fn header_check() -> String {
    let mut facts = Vec::new();
    for layout in [amdxdna::LAYOUTS, drm::LAYOUTS, ert::LAYOUTS].into_iter().flatten() {
        let name = layout.name;
        facts.push(format!("sizeof(struct {name}) == {}", layout.bytes));
        for (field, offset, bytes) in layout.fields.iter().filter(|it| !it.0.starts_with('_')) {
            let field = field.trim_start_matches("r#");
            facts.push(format!("offsetof(struct {name}, {field}) == {offset}"));
            facts.push(format!("sizeof(((struct {name} *)0)->{field}) == {bytes}"));
        }
    }
    let numbers =
        [amdxdna::CONSTANTS, amdxdna::REQUESTS, drm::CONSTANTS, drm::REQUESTS, ert::CONSTANTS];
    facts.extend(
        numbers.into_iter().flatten().map(|(name, value)| format!("{name} == {value:#x}ull")),
    );
    let assertions: String =
        facts.iter().map(|fact| format!("_Static_assert({fact}, \"{fact}\");\n")).collect();
    let header = ert::Header::new(ert::opcode::START_NPU, 3, 0x405).0;
    format!(
        "#include <stddef.h>
#include <stdint.h>
#include <drm/amdxdna_accel.h>
#include <xrt/detail/ert.h>

{assertions}
int main(void) {{
    struct ert_start_kernel_cmd command = {{
        .state = ERT_CMD_STATE_NEW, .extra_cu_masks = 2, .count = 0x405, .opcode = ERT_START_NPU, .type = ERT_CU,
    }};
    return command.header != {header:#x};
}}
"
    )
}
