//! Kernels that look at the samples round each one. The picture's edges are repeated outwards.

use super::samples::word;
use crate::kernel::{self, Input, Int, Kernel, Output, Pointer, Shape, VECTOR_BYTES, Vector};

type Bytes = Vector<u8>;

const LANES: i32 = VECTOR_BYTES as i32;

/// A place in a row, and whether it is at either end.
#[derive(Clone, Copy)]
struct Cursor {
    pointer: Pointer<u8>,
    is_first: bool,
    is_last: bool,
}

impl Cursor {
    /// The vector before the present one, that one, and the next. Of the outer two, only the near halves count.
    fn vectors(self) -> [Bytes; 3] {
        let own = self.pointer.load(0);
        let before = if self.is_first { own.splat_lane(0) } else { self.pointer.load(-LANES) };
        [
            before,
            own,
            if self.is_last { own.splat_lane(LANES - 1) } else { self.pointer.load(LANES) },
        ]
    }

    /// The left neighbours, the samples and the right neighbours.
    fn neighbours(self) -> [Bytes; 3] {
        let [before, own, after] = self.vectors();
        [before.window(own, LANES - 1), own, own.window(after, 1)]
    }
}

/// Makes each vector of `output` from cursors at the same place in `rows`.
#[track_caller]
fn slide<const ROWS: usize>(
    rows: [Input<u8>; ROWS],
    output: Output<u8>,
    make: impl Fn([Cursor; ROWS]) -> Bytes,
) {
    let (pointers, target, count) = (rows.map(Input::pointer), output.pointer(), output.vectors());
    rows.iter().for_each(|row| row.expect_length(output.length()));
    let step = |is_first, is_last| {
        target.put(make(pointers.map(|pointer| Cursor { pointer, is_first, is_last })));
        pointers.iter().for_each(|pointer| pointer.advance(LANES));
    };
    step(true, count == 1);
    kernel::repeat(count.saturating_sub(2), |_| step(false, false));
    kernel::when(count > 1, || step(false, true));
}

/// The least, the middle and the greatest.
fn sorted([a, b, c]: [Bytes; 3]) -> [Bytes; 3] {
    let (low, high) = (a.min(b), a.max(b));
    [low.min(c), low.max(high.min(c)), high.max(c)]
}

/// The median of each sample and its two neighbours in the row.
pub fn median_3() -> Kernel {
    Kernel::new("median_3", |row: Input<u8>, output: Output<u8>| {
        slide([row], output, |[cursor]| sorted(cursor.neighbours())[1]);
    })
}

/// The median of each 3 by 3 samples.
pub fn median_3x3() -> Kernel {
    Kernel::new("median_3x3", |rows: [Input<u8>; 3], output: Output<u8>| {
        slide(rows, output, |cursors| {
            let [first, second] = [0, 1].map(|row| sorted(cursors[row].neighbours()));
            let (low, high) = (first[0].max(second[0]), first[2].min(second[2]));
            let third = sorted(cursors[2].neighbours());
            sorted([
                low.max(third[0]),
                sorted([first[1], second[1], third[1]])[1],
                high.min(third[2]),
            ])[1]
        });
    })
}

/// The sum of each 3 by 3 samples times `tap00` to `tap22`, which have 8 bits, shifted right by
/// `shift` and clamped. The taps start as Laplace's.
pub fn filter_3x3() -> Kernel {
    let kernel = Kernel::new(
        "filter_3x3",
        |rows: [Input<u8>; 3], output: Output<u8>, taps: [Int; 9], shift: Int| {
            let taps = [0, 3, 6]
                .map(|row| Vector::<u32>::zero().insert(0, word(&taps[row..row + 3])).cast::<i8>());
            slide(rows, output, |cursors| {
                let [top, middle, bottom] = [0, 1, 2].map(|row| {
                    let [before, own, after] = cursors[row].vectors();
                    let windows = [before.window(own, LANES - 1), own.window(after, LANES / 2 - 1)];
                    windows.map(|window| window.times(taps[row], Shape::Convolution(8, 1)))
                });
                Bytes::join(
                    [0, 1].map(|it| (top[it].sum::<i32>() + middle[it] + bottom[it]).narrow(shift)),
                )
            });
        },
    );
    let taps = (0..).zip([0, 1, 0, 1, -4, 1, 0, 1, 0]);
    taps.fold(kernel, |it, (at, tap)| it.parameter(&format!("tap{}{}", at / 3, at % 3), tap))
        .parameter("shift", 0)
}
