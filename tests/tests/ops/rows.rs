//! Normalisation, softmax, LSTM and copies.

use bennu_ops::DataType::{Bf16, Float32, Int8, Int16, Int32};
use bennu_tests::ops::reference::{Expected, compare, indices};
use bennu_tests::ops::{Array, Call};
use fastrand::Rng;

use super::{agrees, length, list, maybe, pick, seeded};

fn normalise(random: &mut Rng, x: &Array, axes: &[usize]) {
    let shape: [usize; 3] = x.shape().try_into().unwrap();
    let lengths: Vec<_> = axes.iter().map(|&it| shape[it]).collect();
    let [scale, bias] = [(); 2].map(|()| maybe(random, Bf16, &lengths));
    let (epsilon, divides) = (pick(random, &[1e-5, 1e-12, 0.1]), random.u8(..4) > 0);
    let within = |index: [usize; 3]| Vec::from_iter(axes.iter().map(|&it| index[it]));
    let row =
        |index: [usize; 3]| [0, 1, 2].map(|it| if axes.contains(&it) { 0 } else { index[it] });
    let mut rows = std::collections::BTreeMap::<_, Vec<f64>>::new();
    indices(shape).for_each(|it| rows.entry(row(it)).or_default().push(x.at(&it)));
    let moments = rows.into_iter().map(|(key, row)| {
        let mean = row.iter().sum::<f64>() / row.len() as f64;
        (key, (mean, row.iter().map(|it| (it - mean).powi(2)).sum::<f64>() / row.len() as f64))
    });
    let moments: std::collections::BTreeMap<_, _> = moments.collect();
    let expected = indices(shape).map(|index| {
        let (mean, variance) = moments[&row(index)];
        let normal =
            (x.at(&index) - mean) / if divides { (variance + epsilon).sqrt() } else { 1.0 };
        let [scale, bias] = [(&scale, 1.0), (&bias, 0.0)]
            .map(|(it, usual)| it.as_ref().map_or(usual, |it| it.at(&within(index))));
        Expected { value: normal * scale + bias, size: 1.0 + normal.abs() }
    });
    let call = Call::new("mvn").input("x", x).input("scale", &scale).input("bias", &bias);
    agrees(
        &call.with("axes", list(axes)).with("epsilon", epsilon).with("variance", divides),
        expected,
        1.0 / 4096.0,
    );
}

#[test]
fn normalisations_agree() {
    seeded(16, |random| {
        let shape = [length(random, 6), length(random, 40), length(random, 200)];
        let (gain, centre) = (pick(random, &[1.0, 0.01, 20.0]), pick(random, &[0.0, 0.0, 100.0]));
        let x = Array::random(random, Bf16, &shape).map(|it| it * gain + centre);
        let axes = pick(random, &[&[2][..], &[2], &[1, 2], &[0, 1], &[1], &[0, 1, 2]]);
        normalise(random, &x, axes);
    });
}

#[test]
fn rows_longer_than_a_core_holds_agree() {
    seeded(2, |random| {
        let x = Array::random(random, Bf16, &[1, 9, 40_001]);
        normalise(random, &x, &[2]);
    });
}

fn softmax(x: &Array, axis: usize) {
    let shape: [usize; 3] = x.shape().try_into().unwrap();
    let row = |mut index: [usize; 3]| {
        index[axis] = 0;
        index
    };
    let mut totals = std::collections::BTreeMap::<_, f64>::new();
    indices(shape).for_each(|it| *totals.entry(row(it)).or_default() += x.at(&it).exp());
    let expected = indices(shape).map(|index| {
        let value = x.at(&index).exp() / totals[&row(index)];
        Expected { value, size: value + 1e-30 }
    });
    agrees(&Call::new("softmax").input("x", x).with("axis", axis), expected, 1.0 / 1024.0);
}

#[test]
fn softmaxes_agree() {
    seeded(8, |random| {
        let shape = [length(random, 6), length(random, 40), length(random, 200)];
        let (gain, centre) = (pick(random, &[1.0, 20.0]), pick(random, &[0.0, 300.0, -300.0]));
        softmax(
            &Array::random(random, Bf16, &shape).map(|it| it * gain + centre),
            random.usize(..3),
        );
    });
}

#[test]
fn a_long_softmax_gives_nothing_to_minus_infinity() {
    let x = Array::random(&mut Rng::with_seed(1), Bf16, &[1, 3, 7001]);
    softmax(&x.map(|it| if it < 0.0 { f64::NEG_INFINITY } else { 8.0 * it }), 2);
}

#[test]
fn lstms_agree() {
    seeded(6, |random| {
        let [steps, batch, inputs, units] = [8, 10, 40, 80].map(|most| length(random, most));
        let direction = pick(random, &["forward", "reverse", "both"]);
        let directions = 1 + usize::from(direction == "both");
        let x = Array::random(random, Bf16, &[steps, batch, inputs]);
        let [w, r] = [inputs, units].map(|depth| {
            Array::random(random, Bf16, &[directions, 4 * units, depth])
                .map(|it| 2.0 * it / (depth as f64).sqrt())
        });
        let bias = maybe(random, Bf16, &[directions, 8 * units]);
        let initial = [(); 2].map(|()| maybe(random, Bf16, &[directions, batch, units]));

        let (mut out, mut finals) =
            (vec![0.0; steps * directions * batch * units], [Vec::new(), Vec::new()]);
        for [way, row] in indices([directions, batch]) {
            let start = |state: &Option<Array>, unit| {
                state.as_ref().map_or(0.0, |it| it.at(&[way, row, unit]))
            };
            let [mut h, mut c] =
                initial.each_ref().map(|it| Vec::from_iter((0..units).map(|unit| start(it, unit))));
            for step in (0..steps)
                .map(|it| if way == 1 || direction == "reverse" { steps - 1 - it } else { it })
            {
                let gate = |at: usize| {
                    (0..inputs).map(|k| x.at(&[step, row, k]) * w.at(&[way, at, k])).sum::<f64>()
                        + (0..units).map(|k| h[k] * r.at(&[way, at, k])).sum::<f64>()
                        + bias
                            .as_ref()
                            .map_or(0.0, |it| it.at(&[way, at]) + it.at(&[way, 4 * units + at]))
                };
                let gates: Vec<_> = (0..4 * units).map(gate).collect();
                for unit in 0..units {
                    let [i, o, f] =
                        [0, 1, 2].map(|it| 1.0 / (1.0 + (-gates[it * units + unit]).exp()));
                    c[unit] = f * c[unit] + i * gates[3 * units + unit].tanh();
                    h[unit] = o * c[unit].tanh();
                }
                out[((step * directions + way) * batch + row) * units..][..units]
                    .copy_from_slice(&h);
            }
            finals[0].extend(h);
            finals[1].extend(c);
        }

        let expected = |values: &[f64]| {
            Vec::from_iter(values.iter().map(|&value| Expected { value, size: 1.0 }))
        };
        let call =
            Call::new("lstm").input("x", &x).input("w", &w).input("r", &r).input("bias", &bias);
        let call = call.input("initial_h", &initial[0]).input("initial_c", &initial[1]);
        let outcome = agrees(&call.with("direction", direction), expected(&out), 1.0 / 256.0);
        for (name, values) in ["final_h", "final_c"].into_iter().zip(finals) {
            compare(&outcome.outputs[name], &expected(&values), 1.0 / 256.0).unwrap();
        }
    });
}

#[test]
fn copies_are_exact() {
    seeded(30, |random| {
        let shape = [length(random, 6), length(random, 50), length(random, 70)];
        let is_strided = random.bool();
        let strides = match is_strided {
            true => [random.usize(..900), random.usize(..60), random.usize(..4)],
            false => [shape[1] * shape[2], shape[2], 1],
        };
        let offset = if is_strided { random.usize(..9) } else { 0 };
        let element =
            |index: [usize; 3]| offset + (0..3).map(|it| index[it] * strides[it]).sum::<usize>();
        let data_type = pick(random, &[Int8, Int16, Int32, Bf16, Float32]);
        let x = Array::random(random, data_type, &[element(shape.map(|it| it - 1)) + 1]);
        let mut order = [0, 1, 2];
        random.shuffle(&mut order);
        let expected = indices(order.map(|it| shape[it])).map(|turned| {
            let mut index = [0; 3];
            order.iter().zip(turned).for_each(|(&axis, it)| index[axis] = it);
            x.values[element(index)]
        });
        let call = Call::new("copy")
            .input("x", &x)
            .with("shape", list(&shape))
            .with("permute", list(&order));
        let expected: Vec<_> = expected.collect();
        let loosely = expected.iter().map(|&value| Expected { value, size: 0.0 });
        let outcome =
            agrees(&call.with("strides", list(&strides)).with("offset", offset), loosely, 0.0);
        assert_eq!(outcome.outputs["out"].values, expected);
    });
}
