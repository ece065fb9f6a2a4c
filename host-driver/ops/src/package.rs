//! Several passes' overlays as the kernels of one xclbin.

use bennu_xclbin::{Pdi, Xclbin};

use crate::plan::{Place, Program, Space};
use crate::{Error, Operator, Result, Stage};

/// A context has room for so many kernels.
const MAX_KERNELS: usize = 32;

pub(crate) struct Package {
    pub xclbin: Vec<u8>,
    /// The kernel of each program. Programs with the same overlay have the same one.
    pub kernels: Vec<String>,
}

impl Package {
    pub fn new<'a>(programs: impl Iterator<Item = &'a Program>) -> Result<Self> {
        let (mut overlays, mut kernels) = (Vec::<&Xclbin>::new(), Vec::new());
        let name = |at: usize, overlay: &Xclbin| format!("{}_{at}", overlay.kernels[0].name);
        for Program { overlay, .. } in programs {
            let at = overlays.iter().position(|it| it.uuid == overlay.uuid).unwrap_or_else(|| {
                overlays.push(overlay);
                overlays.len() - 1
            });
            kernels.push(name(at, overlay));
        }
        if overlays.len() > MAX_KERNELS {
            return Err(Error::Unsupported(format!(
                "the list has {} different programs, and one list holds {MAX_KERNELS}",
                overlays.len()
            )));
        }
        let widest = overlays.iter().map(|it| &it.partition).max_by_key(|it| it.columns);
        let widest = widest.expect("a package has programs");
        let (listed, images) = (overlays.iter().enumerate())
            .map(|(at, overlay)| {
                let mut kernel = overlay.kernels[0].clone();
                (kernel.name, kernel.id) = (name(at, overlay), kernel.id + at as u64);
                let image = Pdi::new(overlay.partition.pdis[0].image.clone(), vec![kernel.id]);
                (kernel, image)
            })
            .unzip();
        let mut xclbin = Xclbin::new(widest.columns, listed, images);
        xclbin.partition.start_columns.clone_from(&widest.start_columns);
        if let [only] = overlays[..] {
            xclbin.symbols.clone_from(&only.symbols);
        }
        Ok(Self { xclbin: xclbin.to_bytes()?, kernels })
    }
}

/// One pass as a standard application, which any runtime can submit.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Exported {
    /// The overlay, as an xclbin file with one kernel.
    pub xclbin: Vec<u8>,
    /// The control code, as a transaction.
    pub control_code: Vec<u8>,
    /// What each of the kernel's buffers is, in words.
    pub buffers: Vec<String>,
}

impl Operator {
    /// The files of a stage's [passes](Self::passes), in order.
    pub fn export(&self, stage: Stage) -> Result<Vec<Exported>> {
        let exported = self.plan.programs(stage).map(|program| {
            let buffers = program.places.iter().map(|&Place { space, start, bytes }| match space {
                Space::Filler(word) => format!("{bytes} bytes of the word {word:#010x}"),
                _ => format!("bytes {start}..{} of {}", start + bytes, space.name()),
            });
            Ok(Exported {
                xclbin: program.overlay.to_bytes()?,
                control_code: program.control_code.clone(),
                buffers: buffers.collect(),
            })
        });
        exported.collect()
    }
}
