//! The steps of docs/gemm.md: an int8 matrix product from a naive kernel to the whole array.
//!
//! `cargo run --release -p bennu-ops --example gemm_steps -- [STEP]...` runs them, checks their
//! results and prints their modelled cycles.

use std::error::Error;

use bennu::{ControlCode, Device, DeviceOptions, Xclbin};
use bennu_ops::{CommandList, DataType, Operator, Settings, Stage, Tensor};
use bennu_toolchain::graph::{Graph, Node, Pattern};
use bennu_toolchain::kernel::{self, Accumulator, Input, Int, Kernel, Output, Pointer, Shape, Var};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// One core's tile, which stays in its memory.
const M: usize = 64;
const K: usize = 128;
const N: usize = 64;
/// The multiplier's block.
const BLOCK: Shape = Shape::Matrix(4, 8, 8);
/// Multiply-adds of a core in a cycle.
const PEAK: usize = 256;

// Each kernel finds A and B in strips of 8 columns, row after row, and leaves C so.

/// Step 1: one product at a time.
fn scalar(a: Input<i8>, b: Input<i8>, c: Output<i32>) {
    let at = |rows: usize, row: Int, column: Int| ((column >> 3) * rows + row) * 8 + (column & 7);
    kernel::repeat(M, |i| {
        kernel::repeat(N, |j| {
            let sum = Var::new(Int::from(0));
            kernel::repeat(K, |k| {
                sum.set(sum.get() + a.pointer().read(at(M, i, k)) * b.pointer().read(at(K, k, j)));
            });
            c.pointer().write(at(M, i, j), sum.get());
        });
    });
}

/// Steps 2 and 3: takes `DOWN` by `ACROSS` blocks of sums through the depth, in a loop.
fn patches<const DOWN: usize, const ACROSS: usize>(a: Input<i8>, b: Input<i8>, c: Output<i32>) {
    kernel::repeat(N / (8 * ACROSS), |j| {
        kernel::repeat(M / (4 * DOWN), |i| {
            let rows = a.pointer().offset(i * (32 * DOWN));
            let strips: [Pointer<i8>; ACROSS] =
                std::array::from_fn(|it| b.pointer().offset((j * ACROSS + it) * (8 * K)));
            let sums =
                [(); ACROSS].map(|()| [(); DOWN].map(|()| Var::new(Accumulator::<i32>::zero())));
            kernel::repeat(K / 8, |_| {
                let lefts: [_; DOWN] = std::array::from_fn(|it| rows.load_half(32 * it));
                rows.advance(8 * M);
                for (sums, right) in sums.iter().zip(strips.map(Pointer::next)) {
                    sums.iter()
                        .zip(lefts)
                        .for_each(|(sum, left)| sum.set(sum.get() + left.times(right, BLOCK)));
                }
            });
            for (strip, sums) in sums.iter().enumerate() {
                let to = c.pointer().offset((j * ACROSS + strip) * (8 * M) + i * (32 * DOWN));
                sums.iter()
                    .enumerate()
                    .for_each(|(row, sum)| to.store_accumulator(32 * row, sum.get()));
            }
        });
    });
}

/// Step 4: the depth is unrolled, so the loop that is pipelined is the one over patches.
fn overlapped(a: Input<i8>, b: Input<i8>, c: Output<i32>) {
    let (a, b, c, down) = (a.pointer(), b.pointer(), c.pointer(), M / 8);
    // Each pointer visits its offsets in turn, and then walks from the last to the next patch.
    let walk = |pointer: Pointer<u8>, steps: [usize; 2], last: usize| {
        pointer
            .walk(&[(down, steps[0] as i32 - last as i32)], steps[1] as i32 - (down * last) as i32)
    };
    let walks = [
        walk(a.cast(), [64, 0], (K - 8) * M + 32),
        walk(b.cast(), [0, 16 * K], 16 * K - 64),
        walk(c.cast(), [256, 64 * M], 32 * M + 128),
    ];
    kernel::repeat(down * N / 16, |_| {
        let mut sums = [None::<Accumulator<i32>>; 4];
        for step in 0..K / 8 {
            let (upper, first) = (a.next_half(), b.load(0));
            b.advance(8 * K);
            let (lower, second) = (a.load_half(0), b.load(0));
            if step < K / 8 - 1 {
                a.advance(8 * M - 32);
                b.advance(64 - 8 * K as i32);
            }
            let pairs = [(upper, first), (lower, first), (upper, second), (lower, second)];
            for (sum, (left, right)) in sums.iter_mut().zip(pairs) {
                let product = left.times(right, BLOCK);
                *sum = Some(sum.map_or_else(|| product.sum(), |sum| sum + product));
            }
        }
        for (sum, step) in sums.into_iter().flatten().zip([0, 32, 8 * M - 32, 32]) {
            c.advance(step);
            c.store_accumulator(0, sum);
        }
        walks.iter().for_each(|it| it.step());
    });
}

fn matrix(elements: usize, seed: usize) -> Vec<u8> {
    (0..elements).map(|at| ((at * at + seed) % 251) as u8).collect()
}

fn check([m, k, n]: [usize; 3], a: &[u8], b: &[u8], c: &[u8]) -> Result<()> {
    let [a, b] = [a, b].map(|it| move |at: usize| i32::from(it[at].cast_signed()));
    let sum = |at: usize| (0..k).map(|it| a(at / n * k + it) * b(it * n + at % n)).sum::<i32>();
    let is_right = (0..m * n).step_by(61).all(|at| c[4 * at..][..4] == sum(at).to_le_bytes());
    if is_right { Ok(()) } else { Err("the product is wrong".into()) }
}

/// The cycles of one call of a kernel: what a third call adds to a run with two.
fn on_one_core(device: &Device, kernel: &Kernel) -> Result<(usize, u64)> {
    let cycles = |calls: usize| -> Result<u64> {
        let by_rows = |rows, columns: usize, bytes| {
            Pattern::new(&[columns / 8, rows, 8], bytes)?.permute(&[1, 0, 2])
        };
        let mut graph = Graph::new("product");
        let (a, b) = (graph.input("a", 1, M * K), graph.input("b", 1, K * N));
        let (a, b) = (graph.stored_as(a, by_rows(M, K, 1)?), graph.stored_as(b, by_rows(K, N, 1)?));
        let c = graph.stream("c", 4 * M * N).depth(1);
        let mut node = Node::new("multiply");
        let operands = [node.take(a), node.take(b), node.reserve(c)];
        node.repeat(calls, |node, _| node.call(kernel, &operands.each_ref()));
        node.release(a);
        node.release(b);
        node.send(c);
        graph.add(node);
        let c = graph.sent_as(c, by_rows(M, N, 4)?);
        graph.output("c", 1, c);
        let application = graph.build()?;

        let context = device.create_context(&Xclbin::from_bytes(&application.xclbin)?)?;
        let [a, b, c] = [matrix(M * K, 1), matrix(K * N, 2), vec![0; 4 * M * N]]
            .map(|it| device.create_buffer_from(it));
        let (buffers, code) = ([a?, b?, c?], ControlCode::from_bytes(&application.control_code)?);
        let command = context.default_kernel()?.command(&code).buffers(&buffers).build()?;
        let cycles = context.queue().submit(&command)?.wait()?.cycles;
        check([M, K, N], &buffers[0].read()?, &buffers[1].read()?, &buffers[2].read()?)?;
        Ok(cycles)
    };
    Ok((M * K * N / PEAK, cycles(3)? - cycles(2)?))
}

/// Steps 5 and 6: the metacommand, on 16 cores and with all movement of data.
fn on_the_array(device: &Device, dataflow: &str) -> Result<(usize, u64)> {
    const SIDE: usize = 1536;
    let tensor = Tensor::new(DataType::Int8, &[SIDE, SIDE]);
    let settings = Settings::new().with("a", &tensor).with("b", &tensor).with("dataflow", dataflow);
    let gemm = Operator::create("gemm", &settings)?;
    let size = |name| {
        gemm.bindings(Stage::Execution).iter().find(|it| it.name == name).map_or(4, |it| it.bytes)
    };
    let (a, b) = (
        device.create_buffer_from(matrix(SIDE * SIDE, 1))?,
        device.create_buffer_from(matrix(SIDE * SIDE, 2))?,
    );
    let (out, persistent) =
        (device.create_buffer(size("out"))?, device.create_buffer(size("persistent"))?);

    let [mut first, mut second] = [CommandList::new(), CommandList::new()];
    first.initialize(&gemm, &[("b", &b), ("persistent", &persistent)])?;
    second.execute(&gemm, &[("a", &a), ("out", &out), ("persistent", &persistent)])?;
    let [first, second] = [first.close(device)?, second.close(device)?];
    first.submit()?.wait()?;
    let cycles = second.submit()?.wait()?.cycles;
    check([SIDE; 3], &a.read()?, &b.read()?, &out.read()?)?;
    Ok((SIDE.pow(3) / (16 * PEAK), cycles))
}

/// The cycles of a step at peak, and as modelled.
fn step(number: &str) -> Result<(usize, u64)> {
    let mut options = DeviceOptions::default();
    options.exact = Some(true);
    let device = &Device::open_with(&options)?;
    match number {
        "1" => on_one_core(device, &Kernel::new("scalar", scalar)),
        "2" => on_one_core(device, &Kernel::new("block", patches::<1, 1>)),
        "3" => on_one_core(device, &Kernel::new("patch", patches::<4, 2>)),
        "4" => on_one_core(device, &Kernel::new("overlapped", overlapped)),
        "5" => on_the_array(device, "broadcast"),
        "6" => on_the_array(device, "systolic"),
        _ => Err(format!("the steps are 1 to 6, not {number:?}").into()),
    }
}

fn main() -> Result<()> {
    let mut numbers: Vec<_> = std::env::args().skip(1).collect();
    if numbers.is_empty() {
        numbers.extend((1..=6).map(|it| it.to_string()));
    }
    for number in numbers {
        let (least, cycles) = step(&number)?;
        println!(
            "step {number}: {cycles} cycles, {:.2}% of peak",
            100.0 * least as f64 / cycles as f64
        );
    }
    Ok(())
}

#[test]
fn each_kernel_is_right_and_quicker_than_the_one_before() {
    let cycles = ["1", "2", "3", "4"].map(|number| step(number).unwrap().1);
    assert!(cycles.is_sorted_by(|before, after| before > after), "{cycles:?}");
}
