//! An operator as passes of the array over places in host memory.

mod arrange;
mod elementwise;
mod sketch;
mod transfer;
mod view;

use std::collections::HashMap;

use bennu_xclbin::Xclbin;

use crate::settings::Given;
use crate::tensor::MAX_ELEMENTS;
use crate::{Binding, Error, PERSISTENT, Pass, Result, Stage, TEMPORARY, Tensor};

pub(crate) use sketch::Sketch;
pub(crate) use transfer::Move;
pub(crate) use view::View;

/// What DMA moves at a time, in bytes.
pub(crate) const WORD: usize = 4;
/// The channels that read host memory, and as many write it.
pub(crate) const HOST_CHANNELS: usize = 8;
/// Allocations start at multiples of this.
const ALIGNMENT: usize = 64;

/// A buffer that a pass can be given.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Space {
    /// One of the caller's, and the stage at which it is bound.
    Tensor(&'static str, Stage),
    Persistent,
    Temporary(Stage),
    /// One word over and over.
    Filler(u32),
}

/// Some bytes of a space.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Place {
    pub space: Space,
    pub start: usize,
    pub bytes: usize,
}

impl Space {
    /// The binding that holds it. Nobody binds a filler.
    pub fn name(self) -> &'static str {
        match self {
            Self::Tensor(name, _) => name,
            Self::Persistent => PERSISTENT,
            Self::Temporary(_) => TEMPORARY,
            Self::Filler(_) => "filler",
        }
    }

    /// The stage that fills it.
    pub fn stage(self) -> Stage {
        match self {
            Self::Tensor(_, stage) | Self::Temporary(stage) => stage,
            Self::Persistent | Self::Filler(_) => Stage::Initialization,
        }
    }

    /// Where to keep what is made of this space on the way to something else.
    pub fn meanwhile(self) -> Self {
        Self::Temporary(self.stage())
    }

    /// Where to keep what is made of this space for executions to use.
    pub fn for_execution(self) -> Self {
        match self.stage() {
            Stage::Initialization => Self::Persistent,
            _ => SCRATCH,
        }
    }
}

/// The execution stage's own room.
pub(crate) const SCRATCH: Space = Space::Temporary(Stage::Execution);

/// A pass, built.
#[derive(Debug)]
pub(crate) struct Program {
    pub stage: Stage,
    pub pass: Pass,
    pub overlay: Xclbin,
    pub control_code: Vec<u8>,
    /// The kernel's buffers.
    pub places: Vec<Place>,
}

#[derive(Debug, Default)]
pub(crate) struct Plan {
    pub tensors: Vec<(Stage, Binding)>,
    sizes: HashMap<Space, usize>,
    programs: Vec<Program>,
}

impl Plan {
    pub fn size(&self, space: Space) -> usize {
        self.sizes.get(&space).copied().unwrap_or(0)
    }

    pub fn programs(&self, stage: Stage) -> impl Iterator<Item = &Program> {
        self.programs.iter().filter(move |it| it.stage == stage)
    }

    /// Binds the tensor of a setting at `stage`, if it is given.
    pub fn optional(&mut self, given: &Given, name: &'static str, stage: Stage) -> Option<View> {
        Some(self.bind(name, given.optional_tensor(name)?.clone(), stage, false))
    }

    /// Binds the tensor of a required setting at `stage`.
    pub fn input(&mut self, given: &Given, name: &'static str, stage: Stage) -> View {
        self.bind(name, given.tensor(name).clone(), stage, false)
    }

    pub fn output(&mut self, name: &'static str, tensor: Tensor) -> Result<View> {
        tensor.check_limits(name)?;
        Ok(self.bind(name, tensor, Stage::Execution, true))
    }

    fn bind(&mut self, name: &'static str, tensor: Tensor, stage: Stage, is_output: bool) -> View {
        let bytes = tensor.buffer_bytes();
        let place = Place { space: Space::Tensor(name, stage), start: 0, bytes };
        let view = View::dense(place, &tensor.shape, tensor.data_type.bytes());
        self.tensors.push((stage, Binding { name, bytes, is_output, tensor: Some(tensor) }));
        view
    }

    /// A new dense array of elements of `element` bytes.
    pub fn allocate(&mut self, space: Space, shape: &[usize], element: usize) -> Result<View> {
        let bytes = shape.iter().fold(element, |bytes, &length| bytes.saturating_mul(length));
        if bytes > 4 * MAX_ELEMENTS {
            return Err(Error::Unsupported(format!(
                "it needs a working copy of {shape:?} elements, and one has at most 1 GiB"
            )));
        }
        let size = self.sizes.entry(space).or_default();
        let place = Place { space, start: *size, bytes: bytes.next_multiple_of(WORD) };
        *size += bytes.next_multiple_of(ALIGNMENT);
        Ok(View::dense(place, shape, element))
    }
}

/// The largest divisor of `number` up to `most`, or 1.
pub(crate) fn largest_divisor(number: usize, most: usize) -> usize {
    (1..=most.min(number)).rfind(|&it| number.is_multiple_of(it)).unwrap_or(1)
}

/// A word full of the element `bits`, which has `element` bytes.
pub(crate) fn word_of(bits: u32, element: usize) -> u32 {
    (0..WORD).step_by(element).fold(0, |word, at| word | bits << (8 * at))
}

/// `count` items in at most `lanes` runs of nearly equal length.
pub(crate) fn shares(count: usize, lanes: usize) -> impl Iterator<Item = std::ops::Range<usize>> {
    let lanes = lanes.min(count);
    (0..lanes).map(move |lane| lane * count / lanes..(lane + 1) * count / lanes)
}

/// Refuses a pass with so many pieces that listing them would take long, and be in vain.
pub(crate) fn check_pieces(count: usize, what: &str) -> Result<()> {
    const MOST: usize = 1 << 20;
    if count <= MOST {
        return Ok(());
    }
    Err(Error::Unsupported(format!("{count} {what}; one operator takes {MOST}")))
}
