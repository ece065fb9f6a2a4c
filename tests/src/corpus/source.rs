//! The applications' files, read from clones of their repositories. They are never copied here.

use std::collections::BTreeMap;
use std::env;
use std::path::PathBuf;
use std::process::Command;

use bennu_abi::code::{Operation, Reader};
use bennu_regs::{Geometry, TileCoord, TileKind};
use bennu_xclbin::ControlFile;

use super::Case;

const RIALLTO: Repository =
    Repository { name: "AMDResearch/Riallto", commit: "0593d0047c999550a9b2e4b9eba3f5d2e668888d" };
const FOLDER: &str = "npu/lib/applications/binaries";

/// Why an application could not be had.
#[derive(Debug, thiserror::Error)]
pub enum SourceError {
    /// There is no clone where `$BENNU_CORPUS` says.
    #[error(
        "there is no clone of {0} under $BENNU_CORPUS. To get one:\n\n    \
         export BENNU_CORPUS=~/bennu-corpus\n    \
         git clone --bare https://github.com/{0} \"$BENNU_CORPUS/{folder}\"",
        folder = .0.replace('/', "+")
    )]
    NoClone(&'static str),
    /// Git could not be started.
    #[error("cannot run git: {0}")]
    Git(#[from] std::io::Error),
    /// The clone does not have a file at the pinned commit.
    #[error("{} lacks {object}: {complaint}", clone.display())]
    Missing {
        /// The clone.
        clone: PathBuf,
        /// The commit and the path.
        object: String,
        /// What git said.
        complaint: String,
    },
    /// The control code is not what the case was written for.
    #[error("the control code of {0} cannot be read, or takes other parameters")]
    ControlCode(String),
}

/// A repository on GitHub, at a pinned commit.
#[derive(Clone, Copy, Debug)]
pub struct Repository {
    /// Its owner and name, as `owner/name`.
    pub name: &'static str,
    /// The commit whose files are read.
    pub commit: &'static str,
}

impl Repository {
    /// Reads a file from the clone, bare or not, in `$BENNU_CORPUS/owner+name` or in `repo` below that.
    pub fn read(&self, path: &str) -> Result<Vec<u8>, SourceError> {
        let clone = self.find()?;
        let object = format!("{}:{path}", self.commit);
        let git = Command::new("git")
            .arg("-C")
            .arg(&clone)
            .args(["cat-file", "blob", &object])
            .output()?;
        if !git.status.success() {
            let complaint = String::from_utf8_lossy(&git.stderr).trim().to_owned();
            return Err(SourceError::Missing { clone, object, complaint });
        }
        Ok(git.stdout)
    }

    fn find(&self) -> Result<PathBuf, SourceError> {
        let corpus = env::var_os("BENNU_CORPUS").ok_or(SourceError::NoClone(self.name))?;
        let folder = PathBuf::from(corpus).join(self.name.replace('/', "+"));
        let clone = [folder.join("repo"), folder].into_iter().find(|path| path.is_dir());
        clone.ok_or(SourceError::NoClone(self.name))
    }
}

/// A clone of AMD's Riallto repository.
#[derive(Debug)]
pub struct Riallto(Repository);

/// An application's two files, ready to run.
#[derive(Clone, Debug)]
pub struct Application {
    /// The xclbin, unmodified.
    pub xclbin: Vec<u8>,
    /// The control code in binary, with the case's parameters filled in.
    pub control_code: Vec<u8>,
}

impl Riallto {
    /// Checks that there is a clone where [`Repository::read`] looks for it.
    pub fn find() -> Result<Self, SourceError> {
        RIALLTO.find().map(|_| Self(RIALLTO))
    }

    /// Reads a case's application at the pinned commit, and sets its parameters.
    pub fn load(&self, case: &Case) -> Result<Application, SourceError> {
        let shipped = self.read(&format!("{}.seq", case.application))?;
        let words = with_parameters(&shipped, &case.parameters)
            .ok_or_else(|| SourceError::ControlCode(case.application.clone()))?;
        Ok(Application {
            xclbin: self.read(&format!("{}.xclbin", case.application))?,
            control_code: words.into_iter().flat_map(u32::to_le_bytes).collect(),
        })
    }

    fn read(&self, file: &str) -> Result<Vec<u8>, SourceError> {
        self.0.read(&format!("{FOLDER}/{file}"))
    }
}

/// The words of a control-code file, with new values in its writes to compute tiles, as Riallto's
/// runtime fills them in. Those writes set every parameter, so address order is parameter order.
fn with_parameters(file: &[u8], parameters: &[i32]) -> Option<Vec<u32>> {
    /// Where a legacy write keeps its value.
    const VALUE_WORD: usize = 2;
    let mut words = ControlFile::parse(file).ok()?.words;
    let mut source = words.as_slice();
    let mut places = BTreeMap::new();
    for step in Reader::legacy(&mut source).ok()?.steps(source) {
        let step = step.ok()?;
        if let Operation::Write { address, .. } = step.operation
            && Geometry::PHOENIX.kind(TileCoord::split(address).0) == Some(TileKind::Compute)
        {
            places.insert(address, step.offset as usize / size_of::<u32>() + VALUE_WORD);
        }
    }
    for (&place, &value) in places.values().zip(parameters) {
        words[place] = value as u32;
    }
    (places.len() == parameters.len()).then_some(words)
}
