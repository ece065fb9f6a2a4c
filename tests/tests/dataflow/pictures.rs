//! The kernel library, the templates and the image applications.

use bennu_tests::dataflow::checked;
use bennu_toolchain::graph::{Graph, Stream};
use bennu_toolchain::kernel::Kernel;
use bennu_toolchain::library::*;
use bennu_toolchain::samples::{Vision, landscape};
use bennu_toolchain::templates::{Frame, one_tile, pipeline, stripes};

use super::{agrees, build, noise};

const ROWS: usize = 5;

/// Runs a kernel on noise, with rows of one, two and five of its steps.
fn computes(
    kernel: &Kernel,
    settings: &[(&str, i32)],
    step: usize,
    reference: impl Fn(&[Vec<u8>], usize) -> Vec<u8>,
) {
    for row in [step, 2 * step, 5 * step] {
        let mut graph = Graph::new(kernel.name());
        let ports = kernel.ports().iter();
        let inputs =
            ports.filter(|port| matches!(port, bennu_toolchain::kernel::Port::Input { .. }));
        let inputs: Vec<_> = inputs.map(|_| graph.input("input", ROWS, row)).collect();
        let result = graph.call(kernel, &inputs).output();
        graph.output("output", ROWS, result);
        let mut application = build(&graph);
        settings.iter().for_each(|&(name, value)| application.set(name, value).unwrap());
        agrees(&application, |inputs| vec![reference(inputs, row)]);
    }
}

fn each_byte(kernel: &Kernel, settings: &[(&str, i32)], reference: impl Fn(i32, i32) -> i32) {
    computes(kernel, settings, 64, |inputs, _| {
        let pairs = inputs[0].iter().zip(&inputs[inputs.len() - 1]);
        pairs.map(|(&a, &b)| reference(a.into(), b.into()).clamp(0, 255) as u8).collect()
    });
}

fn each_window(kernel: &Kernel, settings: &[(&str, i32)], reference: impl Fn([i32; 9]) -> i32) {
    computes(kernel, settings, 64, |inputs, width| {
        let sample = |at: usize, tap: usize| {
            let row = (at / width + tap / 3).clamp(1, ROWS) - 1;
            inputs[0][row * width + (at % width + tap % 3).clamp(1, width) - 1].into()
        };
        let result = |at| reference(std::array::from_fn(|tap| sample(at, tap))).clamp(0, 255) as u8;
        (0..ROWS * width).map(result).collect()
    });
}

#[test]
fn kernels_on_samples() {
    each_byte(&invert(), &[], |a, _| 255 - a);
    each_byte(&bitwise_and(), &[], |a, b| a & b);
    each_byte(&bitwise_or(), &[], |a, b| a | b);
    each_byte(&bitwise_xor(), &[], |a, b| a ^ b);
    each_byte(&in_range(), &[("lower", 100), ("upper", 200)], |a, _| {
        255 * i32::from((100..=200).contains(&a))
    });
    let weights = [("alpha", 21_000), ("beta", -9_000), ("gamma", -7)];
    each_byte(&blend(), &weights, |a, b| ((21_000 * a - 9_000 * b) >> 14) - 7);
}

#[test]
fn thresholds_in_every_mode() {
    let by = |mode: usize, level, high, a: i32| {
        if a > level { [high, 0, level, a, 0][mode] } else { [0, high, a, 0, a][mode] }
    };
    for mode in 0..5 {
        each_byte(&threshold(), &[("level", 150), ("high", 99), ("mode", mode as i32)], |a, _| {
            by(mode, 150, 99, a)
        });
    }
    computes(&threshold_rgba(), &[("red", 10), ("blue", 240), ("mode", 2)], 64, |inputs, _| {
        inputs[0]
            .iter()
            .zip([10, 127, 240, 0].iter().cycle())
            .map(|(&a, &level)| a.min(level))
            .collect()
    });
}

#[test]
fn kernels_on_neighbours() {
    let median = |samples: &mut [i32]| *samples.select_nth_unstable(samples.len() / 2).1;
    each_window(&median_3(), &[], |mut it| median(&mut it[3..6]));
    each_window(&median_3x3(), &[], |mut it| median(&mut it));
    let taps = [3, 1, -7, 1, 20, 1, 0, 1, -5];
    let settings = [("tap00", 3), ("tap02", -7), ("tap11", 20), ("tap22", -5), ("shift", 4)];
    each_window(&filter_3x3(), &settings, |it| {
        it.iter().zip(taps).map(|(a, tap)| a * tap).sum::<i32>() >> 4
    });
}

#[test]
fn colours_are_those_of_the_textbook() {
    computes(&grey_to_rgba(), &[], 64, |inputs, _| {
        inputs[0].iter().flat_map(|&it| [it, it, it, 255]).collect()
    });
    let picture = noise(1, 4 * 4096);
    let of = |kernel| {
        let graph = pipeline("colour", Frame::rgba(1024, 4), |graph, rows| {
            graph.call(&kernel, &[rows]).output()
        });
        checked(&build(&graph), &[&picture]).unwrap().remove(0)
    };
    for ((pixel, grey), hue) in picture.chunks(4).zip(of(rgba_to_grey())).zip(of(rgba_to_hue())) {
        let [r, g, b] = [0, 1, 2].map(|it| f64::from(pixel[it]));
        assert!((0.299 * r + 0.587 * g + 0.114 * b - f64::from(grey)).abs() < 0.52, "{pixel:?}");
        let (top, span) = (r.max(g).max(b), r.max(g).max(b) - r.min(g).min(b));
        let sixths = [(r, (g - b) / span), (g, 2.0 + (b - r) / span), (b, 4.0 + (r - g) / span)];
        let exact = sixths.iter().find(|it| it.0 == top).unwrap().1 * 256.0 / 6.0;
        let error = (exact - f64::from(hue) + 128.0).rem_euclid(256.0) - 128.0;
        assert!(span == 0.0 || error.abs() < 1.7, "{pixel:?} has the hue {hue}");
    }
}

#[test]
fn all_templates_give_the_same_bytes() {
    let describe = |graph: &mut Graph, rows: Stream| {
        let grey = graph.call(&rgba_to_grey(), &[rows]).output();
        let smooth = graph.call(&median_3x3(), &[grey]).output();
        graph.call(&filter_3x3(), &[smooth]).output()
    };
    let (frame, picture) = (Frame::rgba(128, 48), noise(2, 128 * 48 * 4));
    let mut graphs =
        vec![(one_tile("one", frame, describe), 1), (pipeline("line", frame, describe), 3)];
    for (count, columns, cores) in [(2, 1, 4), (5, 3, 10), (16, 4, 16)] {
        graphs.push((stripes("stripes", frame, count, columns, describe).unwrap(), cores));
    }
    let results = graphs.iter().map(|(graph, cores)| {
        let application = build(graph);
        assert_eq!(application.layout.cores().count(), *cores);
        checked(&application, &[&picture]).unwrap()
    });
    assert!(results.collect::<Vec<_>>().windows(2).all(|pair| pair[0] == pair[1]));
}

#[test]
fn the_image_applications_agree_with_plain_rust() {
    for vision in Vision::ALL {
        for (columns, picture) in [(1, noise(3, 192 * 20 * 4)), (4, landscape(192, 20))] {
            let application = build(&vision.graph(192, 20, columns).unwrap());
            let result =
                checked(&application, &[&picture]).unwrap_or_else(|error| panic!("{error}"));
            assert!(result == [vision.reference(192, &picture)], "{vision:?} on {columns}");
        }
    }
}
