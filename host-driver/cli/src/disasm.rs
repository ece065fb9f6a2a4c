//! `bennu disasm`: a core's program as a listing.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use bennu_regs::{TileCoord, TileKind};
use bennu_toolchain::{disassemble, disassemble_elf, disassemble_with, programs_in};
use bennu_xclbin::{MAX_XCLBIN_BYTES, Xclbin, XclbinError};

use crate::files;

/// List a core's program, in a form that assembles back to the same bytes
#[derive(clap::Args)]
pub struct Arguments {
    /// An application, an ELF file or an archive of them, or raw program memory
    #[arg(value_name = "APP.xclbin")]
    file: PathBuf,
    /// The application's core to list. Columns count from the start of its partition; cores are in rows 2 to 5
    #[arg(long, value_name = "COL,ROW", value_parser = parse_tile)]
    tile: Option<TileCoord>,
    /// The kernel whose overlay to look in [default: the first]
    #[arg(long, value_name = "NAME")]
    kernel: Option<String>,
}

pub fn execute(arguments: Arguments) -> Result<()> {
    let file = files::read(&arguments.file, MAX_XCLBIN_BYTES)?;
    let listing = list(&file, arguments.tile, arguments.kernel.as_deref())
        .with_context(|| format!("cannot disassemble {}", arguments.file.display()))?;
    files::print(&listing)
}

fn list(file: &[u8], tile: Option<TileCoord>, kernel: Option<&str>) -> Result<String> {
    let xclbin = match Xclbin::parse(file) {
        Err(XclbinError::NotXclbin)
            if file.starts_with(b"\x7fELF") || file.starts_with(b"!<arch>") =>
        {
            return Ok(disassemble_elf(file)?);
        }
        Err(XclbinError::NotXclbin) if tile.is_none() => {
            let limit = TileKind::Compute.program_bytes() as usize;
            ensure!(
                file.len() <= limit,
                "it is no xclbin, and is larger than the {limit} bytes of a program memory"
            );
            return Ok(disassemble(file));
        }
        parsed => parsed?,
    };
    let chosen =
        xclbin.kernels.iter().find(|candidate| kernel.is_none_or(|name| name == candidate.name));
    let pdi = chosen.and_then(|kernel| xclbin.pdi_of(kernel)).with_context(|| {
        let names: Vec<_> = xclbin.kernels.iter().map(|kernel| &kernel.name).collect();
        format!("it has no such kernel; give --kernel one of {names:?}")
    })?;
    let mut programs = programs_in(&pdi.image)?;
    if let Some((tile, program)) = tile.and_then(|tile| programs.remove_entry(&tile)) {
        let symbols = xclbin.symbols.get(&(tile.column, tile.row));
        return Ok(disassemble_with(&program, symbols.map_or(&[], Vec::as_slice)));
    }
    let choices: Vec<_> =
        programs.keys().map(|tile| format!("{},{}", tile.column, tile.row)).collect();
    ensure!(!choices.is_empty(), "its overlay holds no program");
    let problem =
        tile.map_or("no tile was chosen".into(), |tile| format!("tile {tile} has no program"));
    bail!("{problem}; give --tile one of {}", choices.join(" "))
}

fn parse_tile(text: &str) -> Result<TileCoord, &'static str> {
    let numbers = text.trim_matches([' ', '(', ')']).split_once(',');
    let tile = numbers.and_then(|(column, row)| {
        Some(TileCoord::new(column.trim().parse().ok()?, row.trim().parse().ok()?))
    });
    tile.ok_or("expected a column and a row, such as 0,2")
}
