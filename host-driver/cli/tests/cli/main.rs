//! The `bennu` command, as a user runs it.

mod bad_input;
mod check;
mod device;
mod exec;
mod firmware;
mod inspect;
mod op;
mod parameters;
mod profile;
mod run;
#[cfg(target_os = "linux")]
mod serve;
mod toolchain;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::process::{Command, Output};

use bennu_tests::fixtures::{Fixture, pattern};
use tempfile::TempDir;

/// A working directory with `app.xclbin`, `code`, an input `in.bin`, and an `out.bin` from an earlier day.
struct Folder(TempDir);

impl Folder {
    fn new(fixture: &Fixture) -> Self {
        let folder = Self(TempDir::new().unwrap());
        folder.write("app.xclbin", fixture.xclbin());
        folder.write("code", fixture.transaction());
        folder.write("in.bin", pattern(0));
        folder.write("out.bin", "precious");
        folder
    }

    fn path(&self, name: &str) -> std::path::PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    fn json(&self, name: &str) -> serde_json::Value {
        serde_json::from_slice(&self.read(name)).unwrap()
    }

    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_bennu"));
        command.args(line.split_whitespace()).current_dir(&self.0);
        command
    }

    fn bennu(&self, line: &str) -> Output {
        self.command(line).output().unwrap()
    }

    /// Runs a command line that must succeed without a warning, and returns what it prints.
    #[track_caller]
    fn succeeds(&self, line: &str) -> String {
        let output = self.bennu(line);
        assert_eq!(
            (output.status.code(), String::from_utf8_lossy(&output.stderr)),
            (Some(0), "".into())
        );
        String::from_utf8(output.stdout).unwrap()
    }

    /// Runs a command line that must end with `status`, say each of `phrases`, and change no file.
    #[track_caller]
    fn fails(&self, line: &str, status: i32, phrases: &[&str]) {
        self.command_fails(&mut self.command(line), status, phrases);
    }

    #[track_caller]
    fn command_fails(&self, command: &mut Command, status: i32, phrases: &[&str]) {
        let (line, before) = (format!("{command:?}"), self.listing());
        let output = command.output().unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(status), "{line}: {message}");
        assert!(phrases.iter().all(|phrase| message.contains(phrase)), "{line}: {message}");
        assert_eq!(self.listing(), before, "{line}");
    }

    fn listing(&self) -> BTreeMap<OsString, u64> {
        let entries = fs::read_dir(&self.0).unwrap().map(Result::unwrap);
        entries.map(|entry| (entry.file_name(), entry.metadata().unwrap().len())).collect()
    }
}

/// Control code as text, one word a line.
fn hexadecimal(code: &[u8]) -> String {
    code.as_chunks().0.iter().map(|&word| format!("{:08X}\n", u32::from_le_bytes(word))).collect()
}

/// A folder with one of the gallery's broken applications.
fn broken(name: &str) -> Folder {
    let mut cases = bennu_tests::gallery::cases().into_iter();
    Folder::new(&cases.find(|case| case.name == name).unwrap().fixture)
}
