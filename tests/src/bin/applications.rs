//! Writes the applications that `cargo xtask clients` gives its clients, and prints the names of
//! those that work. Each is a folder: `app.xclbin`, `code.bin`, what each buffer starts with
//! (`0.bin` and up), and `expected.bin`, which is what the last buffer must end with.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use bennu_regs::{Channel, Descriptor, Task, TileCoord, TileKind};
use bennu_tests::corpus::{Repository, Riallto, SourceError, cases};
use bennu_tests::fixtures::{self, BYTES, Fixture, HOST};
use bennu_toolchain::samples::{self, Application, Element, Gemm, Neon, Vision};
use bennu_toolchain::{Endpoint, Script};
use bennu_xclbin::ControlFile;
use clap::Parser;
use zerocopy::IntoBytes;

const IRON: Repository = Repository {
    name: "tibrezus/xdna-npu-toolkit",
    commit: "85d74924dcff0c13448ddaf9003742b759a663ce",
};

/// Write the applications of `cargo xtask clients`.
#[derive(Parser)]
struct Options {
    /// Where to put the folders `sound`, `broken` and `unfinished`
    folder: PathBuf,
}

struct Files {
    xclbin: Vec<u8>,
    code: Vec<u8>,
    inputs: Vec<Vec<u8>>,
    expected: Vec<u8>,
}

fn main() -> Result<()> {
    let Options { folder } = Options::parse();
    let sound = [
        ("copy", Ok(fixture(&Fixture::copy(1)))),
        ("neon", neon()),
        ("gemm", gemm()),
        ("built", built()),
        ("riallto", riallto()),
        ("iron", iron()),
    ];
    for (name, files) in sound {
        match files {
            Err(error) if matches!(error.downcast_ref(), Some(SourceError::NoClone(_))) => {
                eprintln!("skipped {name}: {error}\n");
            }
            files => {
                files?.write(&folder.join("sound").join(name))?;
                println!("{name}");
            }
        }
    }
    write_unfinished(&folder.join("unfinished"))?;
    let broken =
        [("deadlock", Fixture::deadlock()), ("spin", Fixture::spin()), ("fault", Fixture::fault())];
    (broken.iter()).try_for_each(|(name, it)| fixture(it).write(&folder.join("broken").join(name)))
}

fn fixture(fixture: &Fixture) -> Files {
    let bytes = fixtures::pattern(1);
    let (xclbin, code) = (fixture.xclbin(), fixture.transaction());
    Files { xclbin, code, inputs: vec![bytes.clone()], expected: bytes }
}

/// A copy, beside which a transfer that nobody waits for gets half of the bytes that it has room for.
fn write_unfinished(folder: &Path) -> Result<()> {
    const WORDS: u32 = BYTES as u32 / 4;
    let (mut both, tile) = (Fixture::copy(1), TileCoord::new(0, 1));
    both.overlay.route(Endpoint::dma(tile, 0), &[Endpoint::dma(HOST, 1)])?;
    let setup = both.overlay.script();
    setup.data(tile, 0, &[7; BYTES / 2])?;
    setup.descriptor(
        tile,
        0,
        &Descriptor::new(TileKind::Memory.own_memory_base().into(), WORDS / 2),
    )?;

    let (script, first) = (&mut both.script, Task { descriptor: 0, repeats: 0, token: false });
    *script = Script::new(1)?;
    script.transfer(0, Channel::s2mm(1), 2, 2, &Descriptor::new(0, WORDS))?;
    script.start(tile, Channel::mm2s(0), first)?;
    script.transfer(0, Channel::mm2s(0), 0, 0, &Descriptor::new(0, WORDS))?;
    script.transfer(0, Channel::s2mm(0), 1, 1, &Descriptor::new(0, WORDS))?;
    script.wait(HOST, Channel::s2mm(0))?;

    let (inputs, expected) = (vec![vec![0; BYTES]; 2], [[7; BYTES / 2], [0; BYTES / 2]].concat());
    Files { inputs, expected, ..fixture(&both) }.write(folder)?;
    Ok(fs::write(folder.join("2.bin"), [0; BYTES])?)
}

fn neon() -> Result<Files> {
    let (neon, picture) = (Neon::new(320, 180)?, samples::landscape(320, 181));
    let Application { xclbin, control_code: code, .. } = neon.build()?;
    Ok(Files { xclbin, code, expected: neon.reference(&picture), inputs: vec![picture] })
}

fn gemm() -> Result<Files> {
    let gemm = Gemm::new(Element::I8, 16, 48)?;
    let (a, b) = gemm.operands(1);
    let Application { xclbin, control_code: code, .. } = gemm.build()?;
    Ok(Files { xclbin, code, expected: gemm.reference(&a, &b), inputs: vec![a, b] })
}

/// What the kernel compiler and the dataflow builder make.
fn built() -> Result<Files> {
    let (vision, picture) = (Vision::EdgeDetect, samples::landscape(320, 48));
    let application = vision.graph(320, 48, 4)?.build()?;
    let (xclbin, code) = (application.xclbin, application.control_code);
    Ok(Files { xclbin, code, expected: vision.reference(320, &picture), inputs: vec![picture] })
}

fn riallto() -> Result<Files> {
    let case = cases().into_iter().find(|case| case.name == "color_detect_720p");
    let case = case.context("the corpus has lost a case")?;
    let application = Riallto::find()?.load(&case)?;
    let picture = case.size.picture(1);
    let (xclbin, code) = (application.xclbin, application.control_code);
    Ok(Files { xclbin, code, expected: case.expected(&picture), inputs: vec![picture] })
}

/// A product of two square matrices of `i16`, in `i32`, on all sixteen cores.
fn iron() -> Result<Files> {
    const SIDE: usize = 512;
    let xclbin = IRON.read("iron/builds/gemm-512-4col.xclbin")?;
    let code = IRON.read("iron/builds/gemm-512-4col.insts.txt")?;
    let mut random = fastrand::Rng::with_seed(1);
    let [a, b] = [(); 2].map(|()| Vec::from_iter((0..SIDE * SIDE).map(|_| random.i16(-999..999))));
    let element = |at: usize| -> i32 {
        let (row, column) = (&a[at / SIDE * SIDE..][..SIDE], b[at % SIDE..].iter().step_by(SIDE));
        row.iter().zip(column).map(|(&a, &b)| i32::from(a) * i32::from(b)).sum()
    };
    let expected = (0..SIDE * SIDE).map(element).flat_map(i32::to_le_bytes).collect();
    let inputs = [a, b].map(|matrix| matrix.into_iter().flat_map(i16::to_le_bytes).collect());
    Ok(Files { xclbin, code, inputs: inputs.into(), expected })
}

impl Files {
    fn write(&self, folder: &Path) -> Result<()> {
        fs::create_dir_all(folder)?;
        fs::write(folder.join("app.xclbin"), &self.xclbin)?;
        fs::write(folder.join("code.bin"), ControlFile::parse(&self.code)?.words.as_bytes())?;
        fs::write(folder.join("expected.bin"), &self.expected)?;
        // Every byte of the output starts wrong, so none passes without being written.
        let output = self.expected.iter().map(|byte| !byte).collect();
        for (index, bytes) in self.inputs.iter().chain([&output]).enumerate() {
            fs::write(folder.join(format!("{index}.bin")), bytes)?;
        }
        Ok(())
    }
}
