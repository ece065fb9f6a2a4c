//! Runs a program on QEMU's RV32IMAC.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::{Command, Stdio};

const PROGRAM: &str = "qemu-system-riscv32";
const OPTIONS: &str = "-nodefaults -nic none -display none -serial stdio -machine virt \
                       -cpu rv32i,m=on,a=on,c=on,zicsr=on -bios";

/// QEMU, in the chroot that `BENNU_QEMU_ROOT` names or else on the path.
pub struct Qemu {
    root: Option<PathBuf>,
}

impl Qemu {
    pub fn find() -> Option<Self> {
        let qemu = Self { root: std::env::var_os("BENNU_QEMU_ROOT").map(PathBuf::from) };
        // Older versions lack the processor without extensions.
        let models = || Command::new(PROGRAM).args(["-cpu", "help"]).output();
        let is_recent = |list: Vec<u8>| String::from_utf8_lossy(&list).contains("rv32i");
        (qemu.root.is_some() || models().is_ok_and(|it| is_recent(it.stdout))).then_some(qemu)
    }

    /// What `code` has written to the serial port by the time it ends.
    pub fn output_of(&self, code: &[u8]) -> Vec<u8> {
        let folder = self.root.as_ref().map_or_else(std::env::temp_dir, |root| root.join("tmp"));
        let file = tempfile::NamedTempFile::new_in(folder).unwrap();
        std::fs::write(&file, code).unwrap();

        let mut command = Command::new("timeout");
        command.arg("120");
        let mut path = file.path();
        if let Some(root) = &self.root {
            command.args([OsString::from("chroot"), root.into()]);
            // A chroot starts in its root, so a relative path finds the file.
            path = path.strip_prefix(root).unwrap();
        }
        command.arg(PROGRAM).args(OPTIONS.split_whitespace()).arg(path);
        let output = command.stdin(Stdio::null()).stderr(Stdio::inherit()).output().unwrap();
        assert!(output.status.success(), "{command:?}: {}", output.status);
        output.stdout
    }
}
