//! A pass that runs an element-wise kernel over whole arrays.

use bennu_toolchain::kernel::Kernel;

use super::{HOST_CHANNELS, Plan, Sketch, View, WORD, shares};
use crate::Result;

/// Kernels take up to this many elements in a step.
const STEP: usize = 64;
const OBJECT_ELEMENTS: usize = 1024;
const OBJECTS_A_LANE: usize = 4;

impl Plan {
    /// `target[i] = kernel(sources[..][i])`. The views are equally long, and aligned or contiguous.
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
