//! The applications that seeds are made from.

use bennu_toolchain::samples::{Application, Neon, empty, stream_copy};

pub(crate) fn applications() -> [Application; 3] {
    [empty(), stream_copy(16 << 10), Neon::new(64, 32).and_then(|neon| neon.build())]
        .map(Result::unwrap)
}
