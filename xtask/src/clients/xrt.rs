//! Debian's XRT, unmodified, under `bennu exec`. Its programs are in `tests/clients/xrt`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};

use super::Bench;
use super::application::Application;
use super::debian::Debian;
use crate::shell::{self, Succeed};

const OUTPUT: &str = "output.bin";
/// The ways of `client.cpp` in which every application runs, and those for which one will do.
const FOR_ALL: [&str; 5] = ["kernel", "run", "runlist", "own-memory", "timeout"];
const FOR_ONE: [&str; 8] = [
    "long-runlist",
    "sub-buffers",
    "cacheable",
    "imported",
    "many-buffers",
    "threads",
    "children",
    "poll",
];

/// The chroot, with the clients in its shared folder.
pub(super) struct Xrt<'a> {
    pub debian: Debian,
    bench: &'a Bench,
    bennu: &'a Path,
}

pub(super) fn check(bench: &Bench) -> Result<()> {
    let xrt = Xrt::prepare(bench, &bench.bennu)?;
    xrt.examine()?;
    let compile = ["-std=c++17", "-Wall", "-o", "client", "client.cpp", "-lxrt_coreutil", "-luuid"];
    xrt.debian.command("g++").args(compile).run()?;

    for application in &bench.applications {
        FOR_ALL.iter().try_for_each(|way| xrt.succeeds(application, way))?;
        xrt.python(application)?;
        if application.has_transaction()? {
            let [code, elf] = ["code.bin", "code.elf"].map(|name| application.folder.join(name));
            let mut aiebu = xrt.debian.command("aiebu-asm");
            aiebu.args(["--target=aie2txn", "-c"]).arg(code).arg("-o").arg(elf).read()?;
            xrt.succeeds(application, "elf")?;
        }
    }
    xrt.takes_what_we_build()?;
    let copy = &bench.applications[0];
    FOR_ONE.iter().try_for_each(|way| xrt.succeeds(copy, way))?;
    let traced =
        Application { name: "a trace buffer".into(), folder: bench.folder.join("unfinished") };
    xrt.succeeds(&traced, "kernel")?;
    xrt.failures(copy)
}

impl<'a> Xrt<'a> {
    /// `bennu` must be within the bench's folder.
    pub fn prepare(bench: &'a Bench, bennu: &'a Path) -> Result<Self> {
        for file in fs::read_dir(shell::checkout().join("tests/clients/xrt"))? {
            let file = file?;
            fs::copy(file.path(), bench.folder.join(file.file_name()))?;
        }
        Ok(Self { debian: Debian::prepare(&bench.folder)?, bench, bennu })
    }

    pub fn examine(&self) -> Result<()> {
        let summary = self.exec(&[]).args(["xrt-smi", "examine"]).read()?;
        ensure!(summary.contains("|RyzenAI-npu1"), "xrt-smi lists no Phoenix:\n{summary}");
        let reports = self.exec(&[]).args(["xrt-smi", "examine", "--report=all"]).read()?;
        let has = |label, value| {
            let mut lines = reports.lines().map(str::to_lowercase);
            lines.any(|it| it.contains(label) && it.trim_end().ends_with(value))
        };
        ensure!(
            has("total columns", "5") && has("power mode", "default"),
            "xrt-smi's reports are wrong:\n{reports}"
        );
        println!("ok    xrt-smi examine");
        Ok(())
    }

    pub fn python(&self, application: &Application) -> Result<()> {
        self.exec(&[]).args(["python3", "client.py"]).arg(&application.folder).arg(OUTPUT).run()?;
        self.verify(application, "pyxrt")
    }

    fn succeeds(&self, application: &Application, way: &str) -> Result<()> {
        let said = self.client(&[], application, way, "")?;
        ensure!(said.is_empty(), "{} through C++ ({way}) printed:\n{said}", application.name);
        Ok(())
    }

    /// xclbinutil must read the builder's xclbin, and checking must find nothing in it under XRT.
    fn takes_what_we_build(&self) -> Result<()> {
        let built =
            Application { name: "built".into(), folder: self.bench.folder.join("sound/built") };
        let json = built.folder.join("sections.json");
        let mut xclbinutil = self.debian.command("xclbinutil");
        xclbinutil.args(["--force", "--info", "--dump-section"]);
        xclbinutil.arg(format!("IP_LAYOUT:JSON:{}", json.display()));
        let info = xclbinutil.arg("--input").arg(built.folder.join("app.xclbin")).read()?;
        ensure!(info.contains("AIE_PARTITION"), "xclbinutil says:\n{info}");
        let kernels = std::fs::read_to_string(json)?;
        ensure!(kernels.contains("edge_detect"), "xclbinutil finds the kernels:\n{kernels}");
        println!("ok    xclbinutil");
        let said = self.client(&["--check"], &built, "run", "")?;
        ensure!(said.is_empty(), "checking has findings:\n{said}");
        Ok(())
    }

    /// Each must reach the program, be explained, and leave the device fit for `sound`.
    fn failures(&self, sound: &Application) -> Result<()> {
        let cases: [(&[&str], _, _, _); 5] = [
            (&[], "contexts", "", "all 6 contexts are in use"),
            (&[], "hang", "deadlock", "command 2 of context 2 failed: deadlock"),
            (&["--cycle-budget=100000"], "hang", "spin", "command 2 of context 2 failed: timeout"),
            (&[], "fault", "fault", "command 2 of context 2 failed: fault"),
            (&[], "broken-runlist", "fault", "command 1 of context 1 failed: fault"),
        ];
        for (options, way, broken, phrase) in cases {
            let said = self.client(options, sound, way, broken)?;
            ensure!(said.contains(phrase), "{way} {broken} does not say {phrase:?}:\n{said}");
        }
        let script =
            r#"./client vanish "$0" "$1" "$2" && rm "$1" && ./client vanish "$0" "$1" "$2""#;
        self.exec(&[])
            .args(["sh", "-c", script])
            .arg(&sound.folder)
            .arg(OUTPUT)
            .arg(self.broken("spin"))
            .run()?;
        self.verify(sound, "C++ (after a program that did not clean up)")
    }

    /// Runs `client.cpp`, checks its output, and returns what is on standard error.
    fn client(
        &self,
        options: &[&str],
        application: &Application,
        way: &str,
        broken: &str,
    ) -> Result<String> {
        let mut command = self.exec(options);
        command
            .args(["./client", way])
            .arg(&application.folder)
            .arg(OUTPUT)
            .arg(self.broken(broken));
        let output = command.output()?;
        let said = String::from_utf8_lossy(&output.stderr).into_owned();
        ensure!(output.status.success(), "{command:?} ended with {}\n{said}", output.status);
        self.verify(application, &format!("C++ ({})", format!("{way} {broken}").trim_end()))?;
        Ok(said)
    }

    /// It has the usual limits of a user, which are less than XRT would need for a real NPU.
    fn exec(&self, options: &[&str]) -> Command {
        let mut command = self.debian.command("prlimit");
        command.args(["--memlock=8388608", "--nofile=1024:", "setpriv", "--bounding-set=-all"]);
        command.arg(self.bennu).arg("exec").args(options).arg("--");
        command
    }

    fn broken(&self, name: &str) -> PathBuf {
        self.bench.folder.join("broken").join(name)
    }

    fn verify(&self, application: &Application, client: &str) -> Result<()> {
        application.verify(client, &self.bench.folder.join(OUTPUT))
    }
}
