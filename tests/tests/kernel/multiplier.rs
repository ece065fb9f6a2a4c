//! Every shape of the multiplier, against its definition.

use bennu_tests::dataflow::noise;
use bennu_toolchain::kernel::{self, Accumulator, I4, Lane, Shape, Sparse, Sum, Vector, bf16};

use super::{lane, packed, run};

/// The elements of A and B whose products make `lane` of `lanes`, each with its sign.
fn terms(shape: Shape, a_bits: usize, lanes: usize, lane: usize) -> Vec<(usize, usize, i64)> {
    let over = |count: u8, each: &dyn Fn(usize) -> (usize, usize)| {
        Vec::from_iter((0..count.into()).map(each).map(|(a, b)| (a, b, 1)))
    };
    match shape {
        Shape::Matrix(_, k, n) => {
            let (depth, n) = (usize::from(k), usize::from(n));
            over(k, &|it| (lane / n * depth + it, it * n + lane % n))
        }
        Shape::Elements => over(1, &|_| (lane, lane)),
        Shape::Pairs => over(2, &|it| (it * lanes + lane, it * lanes + lane)),
        Shape::Convolution(taps, channels) => {
            let channels = usize::from(channels);
            over(taps, &|it| (lane + it * channels, it * channels + lane % channels))
        }
        Shape::TwoChannels => {
            over(4, &|it| ((lane / 8 * 4 + it) * 2 + lane % 2, it * 8 + lane % 8))
        }
        _ => Vec::from_iter((0..32 / a_bits).flat_map(|pair| {
            let real = pair * 16 + lane / 2 * 2;
            [
                [(real, real, 1), (real + 1, real + 1, -1)],
                [(real, real + 1, 1), (real + 1, real, 1)],
            ][lane % 2]
        })),
    }
}

fn check<A: Lane, B: Lane, S: Sum>(shape: Shape) {
    let input = noise(7, 256);
    let result = run(&input, 256, move |input, output| {
        let product = input.load(0).cast::<A>().times(input.load(64).cast::<B>(), shape);
        let before = input.offset(128).cast::<S>().load_accumulator(0);
        output.cast().store_accumulator(0, product.plus_unless(kernel::cycles().ge(0), before));
        output.offset(128).cast().store_accumulator(
            0,
            product.plus_both(-before, before + before + product.negated_sum()),
        );
    });
    let [a, b, s] = [A::ELEMENT, B::ELEMENT, S::ELEMENT];
    let of = |bytes, it: bennu_toolchain::kernel::Element, at| {
        lane(bytes, it.bits(), it.to_string().starts_with('i'), at)
    };
    let lanes = 1024 / s.bits();
    let sum = |at| {
        terms(shape, a.bits(), lanes, at)
            .iter()
            .map(|it| it.2 * of(&input, a, it.0) * of(&input[64..], b, it.1))
            .sum()
    };
    assert_eq!(result[..128], packed(s.bits(), (0..lanes).map(sum)), "{shape:?} of {a} and {b}");
    assert_eq!(result[128..], input[128..], "{shape:?} of {a} and {b}");
}

#[test]
fn integer_shapes() {
    use Shape::*;
    check::<i8, I4, i32>(Matrix(4, 16, 8));
    for shape in [Matrix(4, 8, 8), Pairs, Convolution(4, 8), Convolution(8, 4), Convolution(8, 1)] {
        check::<u8, i8, i32>(shape);
    }
    [Matrix(4, 4, 8), TwoChannels].into_iter().for_each(check::<i16, u8, i32>);
    [Matrix(4, 2, 8), Elements].into_iter().for_each(check::<u16, u16, i32>);
    [Matrix(4, 2, 4), Complex].into_iter().for_each(check::<i32, i16, i64>);
    [Matrix(2, 8, 8), Matrix(4, 8, 4)].into_iter().for_each(check::<i16, i8, i64>);
    for shape in [Matrix(2, 4, 8), Matrix(4, 4, 4), Pairs, Convolution(4, 1), Complex] {
        check::<i16, i16, i64>(shape);
    }
}

#[test]
fn float_shapes_and_conversions() {
    let values = Vec::from_iter(noise(3, 64).iter().map(|&it| f32::from(it % 9) - 4.0));
    let input = Vec::from_iter(values.iter().flat_map(|&it| bf16::from_f32(it).to_le_bytes()));
    for shape in [Shape::Matrix(4, 8, 4), Shape::Pairs] {
        let result = run(&input, 192, move |input, output| {
            let [a, b] = [0, 32].map(|at| input.cast::<bf16>().load(at));
            let sums = input.cast::<bf16>().load_half(0).to_f32() + a.times(b, shape)
                - Accumulator::splat(0.5);
            output.cast().store_accumulator(0, sums);
            output.cast().store(16, sums.to_bf16().floor(1));
            output.cast().store(64, sums.to_bf16());
        });
        for at in 0..16 {
            let products =
                terms(shape, 16, 16, at).into_iter().map(|it| values[it.0] * values[32 + it.1]);
            let sum = values[at] + products.sum::<f32>() - 0.5;
            assert_eq!(lane(&result, 32, false, at), i64::from(sum.to_bits()));
            assert_eq!(lane(&result[64..], 32, true, at), (2.0 * sum) as i64);
            assert_eq!(
                lane(&result[128..], 16, false, at),
                i64::from(bf16::from_f32(sum).to_bits())
            );
        }
    }
}

#[test]
fn a_sparse_product_leaves_out_what_its_mask_does() {
    // The mask keeps the first two of every four, and A is 1 there and 100 elsewhere.
    let a = [1, 1, 100, 100].repeat(16);
    let input = [a, vec![3; 64], vec![0b0011_0011; 64]].concat();
    let result = run(&input, 128, |input, output| {
        let b = Sparse::new(input.load(64), input.offset(128));
        output.cast().store_accumulator(
            0,
            Vector::times_sparse(&[input.load(0)], b, Shape::Matrix(4, 16, 8)).sum::<i32>(),
        );
    });
    assert_eq!(result, packed(32, [8 * 3; 32]));
}
