//! A Debian chroot with XRT, QEMU and a kernel that has amdxdna. Making and entering it takes root.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use crate::shell::{self, Succeed};

const SUITE: &str = "trixie";
const PACKAGES: &str = "libxrt2 libxrt-npu2 libxrt-utils libxrt-utils-npu libxrt-dev python3-xrt \
                        python3-numpy g++ libdrm-dev uuid-dev linux-libc-dev linux-modules-amd64 \
                        qemu-system-x86 qemu-system-riscv busybox-static kmod cpio";

pub struct Debian {
    pub root: PathBuf,
    shared: PathBuf,
}

impl Debian {
    /// Finds or makes the chroot, whose programs will see the folder `shared` and start in it.
    pub fn prepare(shared: &Path) -> Result<Self> {
        let root = match env::var_os("BENNU_CLIENTS_ROOT") {
            Some(root) => std::path::absolute(root)?,
            None => shell::cache()?.join("debian"),
        };
        let debian = Self { root, shared: shared.into() };
        let ready = debian.root.join(".bennu-ready");
        if !ready.exists() {
            debian.bootstrap().context("cannot make the chroot: it takes root and debootstrap")?;
            fs::write(&ready, "")?;
        }
        if fs::read_to_string(&ready)? != PACKAGES {
            debian.install()?;
            fs::write(&ready, PACKAGES)?;
        }
        Ok(debian)
    }

    /// A command that runs `program` in the chroot.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new("unshare");
        command.arg("--mount").arg(shell::checkout().join("tests/clients/enter.sh"));
        command.args([&self.root, &self.shared]).arg(program);
        command
    }

    /// The kernel's version. Its `vmlinuz` and modules are in `/usr/lib/modules/VERSION`.
    pub fn kernel_version(&self) -> Result<String> {
        let query = ["--show", "--showformat=${Depends}", "linux-modules-amd64"];
        let needs = self.command("dpkg-query").args(query).read()?;
        let version = needs.split(' ').find_map(|word| word.strip_prefix("linux-modules-"));
        Ok(version.context("linux-modules-amd64 depends on no kernel")?.into())
    }

    fn bootstrap(&self) -> Result<()> {
        let is_empty = fs::read_dir(&self.root).map_or(true, |mut it| it.next().is_none());
        ensure!(is_empty, "{} is not empty, and no finished chroot", self.root.display());
        let mirror = mirror()?;
        println!("making a Debian chroot in {}", self.root.display());
        fs::create_dir_all(&self.root)?;
        let mut debootstrap = Command::new("unshare");
        debootstrap.args(["--mount", "debootstrap", "--variant=minbase", SUITE]);
        debootstrap.arg(&self.root).arg(&mirror).read()?;
        let backports = format!("deb {mirror} {SUITE}-backports main\n");
        Ok(fs::write(self.root.join("etc/apt/sources.list.d/backports.list"), backports)?)
    }

    fn install(&self) -> Result<()> {
        let install = |packages: &str| {
            let mut apt = self.command("apt-get");
            apt.env("DEBIAN_FRONTEND", "noninteractive");
            apt.args(["install", "--yes", "--no-install-recommends"]);
            apt.arg("--option=Dpkg::Options::=--force-unsafe-io");
            apt.arg(format!("--target-release={SUITE}-backports")).args(packages.split(' ')).read()
        };
        self.command("apt-get").arg("update").read()?;
        install(PACKAGES)?;
        install(&format!("linux-binary-{}", self.kernel_version()?))?;
        self.command("apt-get").arg("clean").run()
    }
}

/// The Debian mirror that this machine uses.
fn mirror() -> Result<String> {
    let query = ["indextargets", "--format=$(REPO_URI)", "Origin: Debian", "Label: Debian"];
    let mirrors = Command::new("apt-get").args(query).read()?;
    let mirror =
        mirrors.lines().next().context("apt knows no Debian mirror; run apt-get update")?;
    Ok(mirror.into())
}
