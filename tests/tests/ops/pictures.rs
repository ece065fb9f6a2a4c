//! Convolution and pooling.

use bennu_ops::DataType::{Bf16, Int8};
use bennu_ops::{Stage, Tensor};
use bennu_tests::ops::reference::{Expected, Slide, convolved, finish, indices, sum};
use bennu_tests::ops::{Array, Call};
use fastrand::Rng;

use super::products::{BOUND, Ending};
use super::{agrees, length, list, maybe, pick, seeded};

/// An array whose channels are last, in `layout`.
fn laid_out(array: &Array, layout: &str) -> Array {
    let &[n, h, w, c] = array.shape() else { panic!("{} is no picture", array.tensor) };
    if layout == "nhwc" {
        return array.clone();
    }
    let values = indices([n, c, h, w]).map(|[n, c, h, w]| array.at(&[n, h, w, c])).collect();
    Array { tensor: Tensor::new(array.tensor.data_type, &[n, c, h, w]), values }
}

/// The indices of a result with its channels last, in the order of `layout`.
fn outputs(pictures: usize, slides: [Slide; 2], channels: usize, layout: &str) -> Vec<[usize; 4]> {
    let [h, w] = slides.map(Slide::outputs);
    match layout {
        "nhwc" => indices([pictures, h, w, channels]).collect(),
        _ => indices([pictures, channels, h, w]).map(|[n, c, h, w]| [n, h, w, c]).collect(),
    }
}

fn random_slide(random: &mut Rng, most_dilation: usize) -> Slide {
    let (taps, dilation) = (random.usize(1..=4), random.usize(1..=most_dilation));
    let padding = [(); 2].map(|()| random.usize(..taps));
    let least = ((taps - 1) * dilation + 1).saturating_sub(padding[0] + padding[1]);
    let length = length(random, 24).max(least);
    Slide { length, taps, stride: pick(random, &[1, 1, 2, 3]), dilation, padding }
}

fn sliding(call: Call, [down, across]: [Slide; 2], layout: &str) -> Call {
    let padding = [down.padding[0], across.padding[0], down.padding[1], across.padding[1]];
    call.with("layout", layout)
        .with("stride", list(&[down.stride, across.stride]))
        .with("padding", list(&padding))
}

/// Returns the passes of the execution.
fn convolve(
    random: &mut Rng,
    slides: [Slide; 2],
    [groups, channels, filters]: [usize; 3],
    layout: &str,
) -> usize {
    let (factor, pictures, [down, across]) =
        (pick(random, &[Int8, Bf16]), random.usize(1..=2), slides);
    let x =
        Array::random(random, factor, &[pictures, down.length, across.length, groups * channels]);
    let w = Array::random(random, factor, &[groups * filters, down.taps, across.taps, channels]);
    let ending = Ending::random(random, factor);
    let bias = maybe(random, ending.bias, &[groups * filters]);
    let call = Call::new("convolution")
        .input("x", &laid_out(&x, layout))
        .input("w", &laid_out(&w, layout));
    let call =
        sliding(ending.set(call), slides, layout).input("bias", &bias).with("groups", groups);
    let call = call.with("dilation", list(&[down.dilation, across.dilation]));
    let expected = outputs(pictures, slides, groups * filters, layout).into_iter().map(|index| {
        let (Expected { value, size }, bias) =
            (convolved(&x, &w, slides, index), bias.as_ref().map_or(0.0, |it| it.values[index[3]]));
        let sum = Expected { value: value + bias, size: size + bias.abs() };
        finish(sum, ending.activation, ending.shift.unwrap_or(0), ending.output)
    });
    agrees(&call, expected, BOUND).operator.passes(Stage::Execution).len()
}

#[test]
fn convolutions_agree() {
    seeded(16, |random| {
        let slides = [(); 2].map(|()| random_slide(random, 2));
        let channels = match random.u8(..4) {
            0 => [length(random, 40), 1, random.usize(1..=2)],
            1 => [random.usize(2..=4), length(random, 12), length(random, 12)],
            _ => [1, length(random, 48), length(random, 48)],
        };
        let layout = pick(random, &["nhwc", "nhwc", "nchw"]);
        convolve(random, slides, channels, layout);
    });
}

#[test]
fn a_convolution_that_keeps_its_width_pads_in_its_own_pass() {
    seeded(6, |random| {
        let mut slides = [(); 2].map(|()| Slide { stride: 1, ..random_slide(random, 2) });
        let across = &mut slides[1];
        (across.length, across.taps) = (4 * random.usize(2..6), random.usize(2..=4));
        let reach = (across.taps - 1) * across.dilation;
        across.padding[0] = random.usize(..=reach);
        across.padding[1] = reach - across.padding[0];
        let channels = [random.usize(1..=2), 8 * random.usize(1..=5), 8 * random.usize(1..=3)];
        assert_eq!(convolve(random, slides, channels, "nhwc"), 1);
    });
}

#[test]
fn pools_agree() {
    seeded(20, |random| {
        let mut slides = [(); 2].map(|()| random_slide(random, 1));
        let (data_type, pictures, channels) =
            (pick(random, &[Int8, Bf16]), random.usize(1..=2), length(random, 80));
        let (mode, counts_padding) = (pick(random, &["max", "average"]), random.bool());
        let mut call =
            Call::new("pooling").with("mode", mode).with("count_padding", counts_padding);
        match random.u8(..4) {
            0 => slides = slides.map(|it| Slide { taps: it.length, padding: [0; 2], ..it }),
            _ => call = call.with("window", list(&slides.map(|it| it.taps))),
        }
        let (layout, [down, across]) = (pick(random, &["nhwc", "nhwc", "nchw"]), slides);
        let x = Array::random(random, data_type, &[pictures, down.length, across.length, channels]);
        let expected =
            outputs(pictures, slides, channels, layout).into_iter().map(|[n, y, at, c]| {
                let taps = indices([down.taps, across.taps]);
                let seen = taps.filter_map(|[r, s]| {
                    Some(x.at(&[n, down.input(y, r)?, across.input(at, s)?, c]))
                });
                let seen: Vec<_> = seen.collect();
                if mode == "max" {
                    return Expected {
                        value: seen.into_iter().fold(f64::MIN, f64::max),
                        size: 0.0,
                    };
                }
                let count =
                    if counts_padding { down.taps * across.taps } else { seen.len() } as f64;
                let Expected { value, size } = sum(seen.into_iter());
                finish(Expected { value: value / count, size: size / count }, "none", 0, data_type)
            });
        agrees(&sliding(call, slides, layout).input("x", &laid_out(&x, layout)), expected, BOUND);
    });
}
