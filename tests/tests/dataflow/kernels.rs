//! Small kernels for the graphs to call, beside what they compute.

use bennu_toolchain::kernel::{self, Input, Int, Kernel, Output, Vector};

/// Adds `amount` to each byte.
pub fn add() -> Kernel {
    let kernel = Kernel::map("add", |bytes: Vector<u8>, amount: Int| bytes + Vector::splat(amount));
    kernel.parameter("amount", 1)
}

/// Mixes three rows so that their order shows.
pub fn window() -> Kernel {
    Kernel::new("window", |rows: [Input<u8>; 3], output: Output<u8>| {
        let ([above, own, below], target) = (rows.map(Input::pointer), output.pointer());
        kernel::repeat(output.vectors(), |_| {
            target.put((above.next() - own.next()) ^ below.next())
        });
    })
}

pub fn window_of([above, own, below]: [&[u8]; 3]) -> Vec<u8> {
    (0..own.len()).map(|at| above[at].wrapping_sub(own[at]) ^ below[at]).collect()
}

/// What [`window`] makes of all rows.
pub fn slide(bytes: &[u8], row: usize) -> Vec<u8> {
    let rows: Vec<_> = bytes.chunks(row).collect();
    let round =
        |at: usize| [at.saturating_sub(1), at, (at + 1).min(rows.len() - 1)].map(|it| rows[it]);
    (0..rows.len()).flat_map(|at| window_of(round(at))).collect()
}

/// One kernel that fills a buffer from the cascade or the stream, and one that sends a buffer there.
pub fn relay(is_cascade: bool) -> [Kernel; 2] {
    let receive = Kernel::new("receive", move |output: Output<i32>| {
        let target = output.pointer();
        match is_cascade {
            true => kernel::repeat(output.vectors(), |_| target.put(Vector::from_cascade())),
            false => kernel::repeat(output.length(), |at| target.write(at, kernel::read_stream())),
        }
    });
    let send = Kernel::new("send", move |input: Input<i32>| {
        let source = input.pointer();
        match is_cascade {
            true => kernel::repeat(input.vectors(), |_| source.next().to_cascade()),
            false => {
                kernel::repeat(input.length(), |at| kernel::write_stream(source.read(at), false))
            }
        }
    });
    [receive, send]
}

/// Fills a buffer with zeros.
pub fn clear() -> Kernel {
    Kernel::new("clear", |output: Output<u8>| {
        let target = output.pointer();
        kernel::repeat(output.vectors(), |_| target.put(Vector::zero()));
    })
}
