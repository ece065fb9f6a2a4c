//! A pass that runs an element-wise kernel over whole arrays.

use bennu_toolchain::kernel::Kernel;

use super::{HOST_CHANNELS, Plan, SCRATCH, Sketch, View, WORD, shares};
use crate::Result;

/// Kernels take up to this many elements in a step.
const STEP: usize = 64;
const OBJECT_ELEMENTS: usize = 1024;
const OBJECTS_A_LANE: usize = 4;

impl Plan {
    /// `target[i] = kernel(sources[..][i])`. The views are aligned or contiguous, and no source is
    /// shorter than the target.
    pub fn map(&mut self, kernel: &Kernel, sources: &[&View], target: &View) -> Result<()> {
        let elements = target.elements();
        let object = elements.next_multiple_of(STEP).min(OBJECT_ELEMENTS);
        let objects = elements.div_ceil(object);
        let lanes = objects.div_ceil(OBJECTS_A_LANE).min(HOST_CHANNELS / sources.len());
        let mut sketch = Sketch::new(kernel.name(), target.place.space.stage());
        for share in shares(objects, lanes) {
            let part = |view: &View| {
                let words = view.in_whole_words().words();
                let at =
                    |objects: usize| (objects * object * view.element / WORD).min(words.elements());
                words.run(at(share.start)..at(share.end))
            };
            let inputs = sources.iter().map(|it| sketch.read(&part(it), object * it.element));
            let inputs: Vec<_> = inputs.collect::<Result<_>>()?;
            let output = sketch.graph.call(kernel, &inputs).output();
            sketch.write(self, output, &part(target), object * target.element)?;
        }
        sketch.finish(self)
    }

    /// As [`map`](Self::map), from dense arrays that numpy would broadcast to the target's shape.
    pub fn map_broadcast(
        &mut self,
        kernel: &Kernel,
        sources: &[&View],
        target: &View,
    ) -> Result<()> {
        let sources = sources.iter().map(|it| self.stretched(it, &target.shape()));
        let sources: Vec<_> = sources.collect::<Result<_>>()?;
        self.map(kernel, &Vec::from_iter(&sources), target)
    }

    fn stretched(&mut self, from: &View, shape: &[usize]) -> Result<View> {
        let view = from.broadcast(shape).simplified();
        match view.axes[..] {
            [] | [(_, 1)] => Ok(view),
            // DMA starts anew for each repetition, so a short run is first made a long one.
            [(count, 0)] | [(count, 0), (_, 1)] if from.elements() < STEP || !view.is_aligned() => {
                let times = (OBJECT_ELEMENTS / from.elements()).clamp(1, count);
                let tile = from.repeat(0, times.next_multiple_of(WORD)).simplified();
                let repeats = view.elements().div_ceil(tile.elements());
                Ok(self.padded(&tile, &tile.shape(), SCRATCH)?.repeat(0, repeats))
            }
            _ if view.is_aligned() => Ok(view),
            _ => self.padded(&view, &view.shape(), SCRATCH),
        }
    }
}

impl View {
    /// A contiguous view with the rest of its last word, which every place has.
    pub(super) fn in_whole_words(&self) -> Self {
        if !self.is_contiguous() {
            return self.clone();
        }
        let length = self.bytes().next_multiple_of(WORD) / self.element;
        Self { axes: vec![(length, 1)], ..self.clone() }
    }
}
