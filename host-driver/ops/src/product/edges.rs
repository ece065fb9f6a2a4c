//! A convolution's padding with no padded copy, where the result is as wide as the input.
//!
//! A band is then whole lines, and each column of the filter needs the same run of pixels, shifted.
//! What lies above or below the picture is read from a buffer of zeros. The shift also brings in
//! pixels from the ends of other lines, and the core clears those.

use bennu_toolchain::graph::{Node, Operand, Value};
use bennu_toolchain::kernel::{self, Int, Kernel, Output};

use super::Job;
use crate::kernels::multiply::Tile;
use crate::plan::{View, WORD};

/// Where the filter's taps lie.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Edges {
    /// The padding above and to the left.
    pub before: [usize; 2],
    /// The taps across, and the pixels from each to the next.
    pub taps: usize,
    pub dilation: usize,
}

impl Edges {
    /// The objects of A for the band from line `top` of `picture`, whose axes are line, pixel and channel.
    pub fn objects(self, picture: &View, top: usize, tile: Tile) -> Vec<View> {
        let (width, length) = (picture.len(1), tile.rows_of_a());
        let (all, hidden) = (picture.len(0) * width, self.before[0] * width + self.before[1]);
        let mut pixels = picture.at(0, 0).split(1, tile.depth);
        pixels.axes[0].0 = all;
        let starts = (0..self.taps).map(|tap| top * width + tap * self.dilation);
        if starts.clone().all(|it| it >= hidden && it + length <= hidden + all) {
            let seen = pixels.slice(0, top * width - hidden..all);
            return vec![
                seen.windows(0, [self.taps, self.dilation, length, 1]).permute(&[0, 2, 1, 3]),
            ];
        }
        let zeros = |pixels: usize| View::filler(0, pixels * tile.depth * picture.element);
        let mut views = Vec::new();
        for start in starts {
            let [first, end] = [start, start + length].map(|it| it.saturating_sub(hidden).min(all));
            let above = hidden.saturating_sub(start).min(length);
            for step in 0..pixels.len(1) {
                views.extend(zeros(above));
                views.extend((first < end).then(|| pixels.at(1, step).slice(0, first..end)));
                views.extend(zeros(length - above - (end - first)));
            }
        }
        views
    }

    /// Clears the pixels of `object` that the shift of column `tap` has brought from other lines.
    pub(super) fn clear(self, node: &mut Node, job: &Job, object: &Operand, tap: Value) {
        let (tile, width, mode) = (job.tiling.tile, job.tiling.width, job.mode());
        let (lines, words) = (tile.rows_of_a() / width, mode.depth * mode.element / WORD);
        let clear = Kernel::new("clear_edge", move |object: Output<i32>, shift: Int| {
            let first = shift.lt(0).select(0, Int::from(width) - shift);
            kernel::repeat(shift.abs(), |pixel| {
                let to = object.pointer().offset((first + pixel) * words);
                kernel::repeat_independent(lines * tile.depth / mode.depth, |_| {
                    (0..words).for_each(|word| to.write(word, 0));
                    to.advance(width * words);
                });
            });
        });
        node.call(&clear, &[object, &(tap * self.dilation - self.before[1]).into()]);
    }
}
