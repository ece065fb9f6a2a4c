//! The C example, built from an installed prefix with the flags that pkg-config gives.

use std::process::Command;

use anyhow::Result;

use super::Bench;
use crate::shell::{self, Succeed};

pub(super) fn check(bench: &Bench) -> Result<()> {
    let prefix = bench.folder.join("capi");
    crate::capi::install(&shell::target().join("debug"), &prefix)?;
    let (program, output) = (prefix.join("run"), bench.folder.join("output.bin"));
    // The second is C++, and names the archive, since the linker would prefer the shared library beside it.
    let builds = [
        (
            "C (shared)",
            r#"cc "$0" -o run $(pkg-config --cflags --libs bennu) -Wl,-rpath,'$ORIGIN/lib'"#,
        ),
        (
            "C++ (static)",
            r#"c++ "$0" -o run lib/libbennu_c.a -Wl,--as-needed $(pkg-config --cflags --libs --static bennu)"#,
        ),
    ];
    for (client, line) in builds {
        let mut build = Command::new("sh");
        build.args(["-c", line]).arg(shell::checkout().join("host-driver/capi/examples/run.c"));
        build.env("PKG_CONFIG_PATH", "lib/pkgconfig").current_dir(&prefix).run()?;
        for application in &bench.applications {
            let mut run = Command::new(&program);
            run.env_remove("LD_LIBRARY_PATH").args(application.files()).arg(&output).read()?;
            application.verify(client, &output)?;
        }
    }
    Ok(())
}
