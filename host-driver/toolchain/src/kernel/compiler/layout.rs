//! Chooses the size of each bundle, so that jumps and hardware loops fall on whole lines.
//!
//! A nop would cost a cycle and upset the schedule, so bundles are widened with idle slots instead.

use std::ops::Range;

use bennu_isa::{Format, Slot};

use super::timeline::SETUP_LINES;

pub const LINE_BYTES: usize = 16;

/// The bundles of one block.
pub struct Sizer {
    /// For each bundle, the sizes that it may have, smallest first.
    options: Vec<Vec<usize>>,
    /// The bundles that must start a line.
    aligned: Vec<usize>,
}

impl Sizer {
    pub fn new(bundles: impl Iterator<Item = Vec<Slot>>) -> Self {
        let sizes = |slots: Vec<Slot>| {
            let holding = Format::all().iter().filter(|it| slots.iter().all(|&slot| it.has(slot)));
            let mut sizes: Vec<_> = holding.map(|format| format.size).collect();
            sizes.dedup();
            sizes
        };
        Self { options: bundles.map(sizes).collect(), aligned: vec![0] }
    }

    /// The bundles `body` are a hardware loop, whose registers bundle `setup` is the last to write.
    pub fn add_loop(&mut self, setup: usize, body: Range<usize>) {
        let last = body.end - 1;
        self.aligned.extend([body.start, last, body.end]);
        let between = &mut self.options[setup + 1..last];
        let mut bytes: usize = between.iter().map(|sizes| sizes[0]).sum();
        for sizes in between.iter_mut().rev() {
            if bytes < SETUP_LINES as usize * LINE_BYTES {
                bytes += LINE_BYTES - sizes[0];
                *sizes = vec![LINE_BYTES];
            }
        }
    }

    pub fn sizes(mut self) -> Vec<usize> {
        self.aligned.push(self.options.len());
        self.aligned.windows(2).flat_map(|run| fill_lines(&self.options[run[0]..run[1]])).collect()
    }
}

/// The sizes with the least sum that is a whole number of lines. A line each is always possible.
fn fill_lines(options: &[Vec<usize>]) -> Vec<usize> {
    // After each bundle and for each offset in a line: the least bytes so far, and its own size.
    let mut best = vec![[None::<(usize, usize)>; LINE_BYTES]; options.len() + 1];
    best[0][0] = Some((0, 0));
    for (index, sizes) in options.iter().enumerate() {
        for (bytes, _) in best[index].into_iter().flatten() {
            for &size in sizes {
                let entry = &mut best[index + 1][(bytes + size) % LINE_BYTES];
                if entry.is_none_or(|(least, _)| bytes + size < least) {
                    *entry = Some((bytes + size, size));
                }
            }
        }
    }
    let mut offset = 0;
    let mut sizes = vec![0; options.len()];
    for (index, own) in sizes.iter_mut().enumerate().rev() {
        let (bytes, size) =
            best[index + 1][offset].expect("the way back is the way that was found");
        (*own, offset) = (size, (bytes - size) % LINE_BYTES);
    }
    sizes
}
