//! Linux's unmodified amdxdna module in QEMU, with `bennu serve` as its NPU, and XRT and Bennu's own backend above it.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, ensure};

use super::Bench;
use super::debian::Debian;
use crate::shell::{self, Succeed};

/// Only a guest that hangs takes this long.
const TIME_LIMIT: &str = "40m";
/// Without a PASID the module takes its buffers from a carveout, which `memmap` keeps from the rest of the kernel.
const KERNEL_OPTIONS: &str = "console=ttyS0 quiet panic=-1 mitigations=off intel_iommu=on iommu=pt \
                              memmap=512M$1G firmware_class.path=/firmware";
/// The kernel would take a host that is busy with other work for broken hardware.
const PATIENCE: &str =
    "no_timer_check tsc=nowatchdog nosoftlockup rcupdate.rcu_cpu_stall_suppress=1";
const MACHINE: &str = "-nodefaults -nic none -display none -serial stdio -no-reboot \
                       -machine q35,accel=tcg,memory-backend=ram -cpu max,hypervisor=off -m 2G \
                       -object memory-backend-memfd,id=ram,size=2G,share=on -device intel-iommu \
                       -virtfs local,path=/,mount_tag=debian,security_model=none,readonly=on,multidevs=remap \
                       -virtfs local,path=.,mount_tag=shared,security_model=none \
                       -initrd guest/initramfs.cpio";
const NPU: &str = r#"{"driver":"vfio-user-pci","addr":"10.0","x-msg-timeout":600000,
                      "socket":{"type":"unix","path":"guest/npu.sock"}}"#;
/// What only the server can tell of the guest's steps.
const SERVER_SAYS: [&str; 4] = [
    "the firmware is the one that is linked in",
    "a command failed: deadlock",
    "the driver ended a command that was still running",
    "the firmware is an image",
];

/// Holds every layout and number in `bennu-uapi` to the kernel's and XRT's headers.
pub(super) fn check_headers(bench: &Bench) -> Result<()> {
    let debian = Debian::prepare(&bench.folder)?;
    fs::write(bench.folder.join("headers.c"), bennu_uapi::header_check())?;
    debian.command("gcc").args(["headers.c", "-o", "headers"]).run()?;
    debian.command("./headers").run()
}

pub(super) fn check(bench: &Bench) -> Result<()> {
    let (debian, folder) = (Debian::prepare(&bench.folder)?, bench.folder.join("guest"));
    let version = debian.kernel_version()?;
    fill(&folder, &debian, &version)?;

    let log = folder.join("server.log");
    let server = Server::start(bench, File::create(&log)?)?;
    let mut qemu = debian.command("timeout");
    qemu.args(["--foreground", TIME_LIMIT, "qemu-system-x86_64"]).args(MACHINE.split_whitespace());
    qemu.args(["-device", NPU, "-kernel", &format!("/usr/lib/modules/{version}/vmlinuz")]);
    let shared = bench.folder.display();
    qemu.arg("-append").arg(format!("{KERNEL_OPTIONS} {PATIENCE} shared=\"{shared}\""));
    qemu.stdin(Stdio::null()).run()?;
    drop(server);

    let see = format!("see {}", log.display());
    ensure!(folder.join("passed").exists(), "the guest failed at its last step above; {see}");
    let said = fs::read_to_string(&log)?;
    for phrase in SERVER_SAYS {
        ensure!(said.contains(phrase), "the server never said {phrase:?}; {see}");
    }
    verify(bench, &folder.join("output"))
}

/// Gathers all that the guest runs.
fn fill(folder: &Path, debian: &Debian, kernel_version: &str) -> Result<()> {
    fs::create_dir_all(folder.join("output"))?;
    for entry in fs::read_dir(shell::checkout().join("tests/clients/guest"))? {
        let entry = entry?;
        fs::copy(entry.path(), folder.join(entry.file_name()))?;
    }
    fs::copy(crate::firmware::build()?, folder.join("npu.sbin"))?;
    fs::copy(system_tests()?, folder.join("system"))?;
    debian.command("g++").args(["guest/run.cpp", "-o", "guest/run", "-lxrt_coreutil"]).run()?;
    let archive = File::create(folder.join("initramfs.cpio"))?;
    debian.command("guest/initramfs").args([kernel_version, "guest/init"]).stdout(archive).run()
}

/// Builds the test binary that holds the scenarios, and returns its path.
fn system_tests() -> Result<String> {
    let mut cargo = shell::cargo();
    cargo.args(["test", "--package=bennu-cli", "--package=bennu-tests", "--test=system"]);
    let messages = cargo.args(["--no-run", "--message-format=json-render-diagnostics"]).read()?;
    let executable = |line| {
        let message: serde_json::Value = serde_json::from_str(line).ok()?;
        let path = message["executable"].as_str().filter(|_| message["target"]["name"] == "system");
        path.map(String::from)
    };
    messages.lines().find_map(executable).context("cargo named no test binary")
}

fn verify(bench: &Bench, output: &Path) -> Result<()> {
    let all = [
        ("xrt", "XRT and amdxdna"),
        ("backend", "bennu run --device and amdxdna"),
        ("image", "XRT, amdxdna and the bare-metal image"),
    ];
    let copy = [("resumed", "XRT after a suspension"), ("recovered", "XRT after a hang")];
    for application in &bench.applications {
        let name = &application.name;
        for (label, client) in all.iter().chain(copy.iter().filter(|_| name == "copy")) {
            application.verify(client, &output.join(format!("{label}-{name}")))?;
        }
    }
    Ok(())
}

/// A `bennu serve` that listens until it is dropped.
struct Server(Child);

impl Server {
    fn start(bench: &Bench, log: File) -> Result<Self> {
        let mut serve = Command::new(&bench.bennu);
        serve.args(["serve", "--socket=guest/npu.sock", "--log"]).current_dir(&bench.folder);
        // Without a budget a hung command is left to the kernel's watchdog, as on silicon.
        serve.arg(format!("--cycle-budget={}", u64::MAX));
        let mut server = Self(serve.stdout(Stdio::piped()).stderr(log).spawn()?);
        let greeting = server.0.stdout.take().and_then(|out| BufReader::new(out).lines().next());
        greeting.context("bennu serve did not start")??;
        Ok(server)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).ok();
    }
}
