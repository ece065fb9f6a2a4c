//! What the operators' kernels share.

pub(crate) mod finish;
pub(crate) mod multiply;
pub(crate) mod real;
pub(crate) mod softmax;

use bennu_toolchain::kernel::{self, Kernel, Output, Vector};

/// Sets every word of a buffer.
pub(crate) fn fill(word: u32) -> Kernel {
    Kernel::new("fill", move |out: Output<i32>| {
        let to = out.pointer();
        kernel::repeat(out.vectors(), |_| to.put(Vector::splat(word.cast_signed())));
    })
}
