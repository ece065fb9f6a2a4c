//! Debian's XRT, unmodified, under `bennu exec`.

use anyhow::Result;

use super::Bench;
use super::debian::Debian;
use crate::shell::Succeed;

pub(super) fn check(bench: &Bench) -> Result<()> {
    let debian = Debian::prepare(&bench.folder)?;
    let output = bench.folder.join("output.bin");
    for application in &bench.applications {
        let file = |name: &str| application.folder.join(name);
        let mut run = debian.command(&bench.bennu);
        run.arg("run").args([file("app.xclbin"), file("code.bin")]);
        let inputs = (1..).take_while(|next| file(&format!("{next}.bin")).exists());
        for next in inputs {
            run.arg(format!("in={}", file(&format!("{}.bin", next - 1)).display()));
        }
        run.arg("out=output.bin").read()?;
        application.verify("bennu run", &output)?;
    }
    Ok(())
}
