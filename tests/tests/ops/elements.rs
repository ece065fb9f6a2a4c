//! Element-wise functions and rescaling.

use std::f64::consts::PI;

use bennu_ops::DataType::{self, Bf16, Float32, Int8, Int32};
use bennu_tests::dataflow::checking;
use bennu_tests::ops::reference::{Expected, indices};
use bennu_tests::ops::{Array, Call};
use fastrand::Rng;

use super::{agrees, length, pick, seeded};

const BOUND: f64 = 1.0 / 1024.0;

fn relative(value: f64) -> Expected {
    Expected { value, size: value.abs() }
}

/// Two arrays, and the shape to which they broadcast.
fn pair(random: &mut Rng, types: [DataType; 2]) -> ([Array; 2], [usize; 3]) {
    let shape = [length(random, 5), length(random, 60), length(random, 150)];
    let arrays = [(types[0], 8), (types[1], 2)].map(|(data_type, odds)| {
        let own = shape.map(|it| if random.u8(..odds) == 0 { 1 } else { it });
        let leading = own.iter().take_while(|&&it| it == 1).count();
        Array::random(random, data_type, &own[leading..])
    });
    let shape = [2, 1, 0].map(|back| {
        let lengths = arrays.iter().filter_map(|it| it.shape().iter().nth_back(back));
        *lengths.max().unwrap_or(&1)
    });
    (arrays, shape)
}

fn broadcast(array: &Array, index: [usize; 3]) -> f64 {
    let own = index[3 - array.shape().len()..].iter().zip(array.shape());
    array.at(&Vec::from_iter(own.map(|(it, length)| it % length)))
}

/// By the midpoint rule.
fn erf(x: f64) -> f64 {
    let step = x.clamp(-6.0, 6.0) / 2000.0;
    let heights = (0..2000).map(|it| (-((f64::from(it) + 0.5) * step).powi(2)).exp());
    heights.sum::<f64>() * step * 2.0 / PI.sqrt()
}

#[test]
fn functions_of_one_value_agree_from_tiny_to_large() {
    let wide = Array::random(&mut Rng::with_seed(1), Bf16, &[3, 1001])
        .map(|it| it.signum() * (it.abs() * 20.0 - 14.0).exp2());
    for name in ["negate", "abs", "sqrt", "exp", "relu", "gelu", "sigmoid", "tanh", "erf"] {
        let mut a = wide.clone().map(|it| if name == "sqrt" { it.abs() } else { it });
        a.values[0] = 0.0;
        let expected = a.values.iter().map(|&x| match name {
            "negate" => relative(-x),
            "abs" => relative(x.abs()),
            "sqrt" => relative(x.sqrt()),
            "exp" => relative(x.exp()),
            "relu" => relative(x.max(0.0)),
            "gelu" => Expected { value: x * (1.0 + erf(x / 2f64.sqrt())) / 2.0, size: x.abs() },
            "sigmoid" => relative(1.0 / (1.0 + (-x).exp())),
            "tanh" => relative(x.tanh()),
            _ => relative(erf(x)),
        });
        agrees(&Call::new("elementwise").input("a", &a).with("function", name), expected, BOUND);
    }
}

#[test]
fn functions_of_two_values_broadcast() {
    seeded(24, |random| {
        let ([a, b], shape) = pair(random, [Bf16; 2]);
        let b = b.map(|it| if it == 0.0 { 1.0 } else { 50.0 * it });
        let name = pick(random, &["add", "subtract", "multiply", "divide", "max", "min"]);
        let rectifies = random.bool();
        let expected = indices(shape).map(|index| {
            let [a, b] = [&a, &b].map(|it| broadcast(it, index));
            let value = match name {
                "add" => a + b,
                "subtract" => a - b,
                "multiply" => a * b,
                "divide" => a / b,
                "max" => a.max(b),
                _ => a.min(b),
            };
            relative(if rectifies { value.max(0.0) } else { value })
        });
        let call = Call::new("elementwise").input("a", &a).with("function", name);
        let call = if rectifies { call.with("activation", "relu") } else { call };
        let call = match b.values[..] {
            [value] if random.bool() => call.with("value", value),
            _ => call.input("b", &b),
        };
        agrees(&call, expected, BOUND);
    });
}

#[test]
fn a_sum_keeps_the_infinities_of_a_mask() {
    let a = Array::random(&mut Rng::with_seed(1), Bf16, &[100]);
    let b = a.clone().map(|it| if it < 0.0 { f64::NEG_INFINITY } else { 0.0 });
    let call = Call::new("elementwise").input("a", &a).input("b", &b).with("function", "add");
    let sums = Vec::from_iter(a.values.iter().zip(&b.values).map(|(a, b)| a + b));
    assert_eq!(call.run(&checking()).unwrap().outputs["out"].values, sums);
}

#[test]
fn integer_sums_and_differences_are_exact() {
    seeded(6, |random| {
        let ([a, b], shape) = pair(random, [Int32; 2]);
        let (name, sign) = pick(random, &[("add", 1.0), ("subtract", -1.0)]);
        let expected =
            indices(shape).map(|it| relative(broadcast(&a, it) + sign * broadcast(&b, it)));
        let call = Call::new("elementwise").input("a", &a).input("b", &b);
        agrees(&call.with("function", name), expected, 0.0);
    });
}

#[test]
fn rescaling_rounds_halves_to_even_and_saturates() {
    seeded(18, |random| {
        let (from, gain) = pick(random, &[(Int32, 1.0 / 2048.0), (Int8, 2.0), (Bf16, 256.0)]);
        let scale_type = pick(random, &[Float32, Bf16]);
        let ([x, scale], shape) = pair(random, [from, scale_type]);
        // With three bits, many products are halves, and all are exact in an f32.
        let scale = scale.map(|it| (8.0 * it).round() / 8.0 * gain);
        let to_bytes = random.bool();
        let [x_zero, out_zero] =
            [from == Int8, to_bytes].map(|has| if has { f64::from(random.i8(..)) } else { 0.0 });
        let expected = indices(shape).map(|index| {
            let value = (broadcast(&x, index) - x_zero) * broadcast(&scale, index);
            relative(match to_bytes {
                true => (value.round_ties_even() + out_zero).clamp(-128.0, 127.0),
                false => value,
            })
        });
        let call = Call::new("rescale").input("x", &x).input("scale", &scale);
        let call = call.with("x_zero", x_zero).with("out_zero", out_zero);
        agrees(&call.with("out_type", if to_bytes { Int8 } else { Bf16 }), expected, 0.0);
    });
}

#[test]
fn rescaling_uses_all_the_bits_of_large_sums_and_of_a_scale() {
    let random = &mut Rng::with_seed(1);
    let [mut x, mut scale] = [Int32, Float32].map(|it| Array::random(random, it, &[20_000]));
    x.values.fill_with(|| random.i32(..).into());
    scale.values.fill_with(|| (random.f32() / (1 << 24) as f32).into());
    let call = Call::new("rescale").input("x", &x).input("scale", &scale);
    let outcome = call.run(&checking()).unwrap();
    for ((x, scale), got) in x.values.iter().zip(&scale.values).zip(&outcome.outputs["out"].values)
    {
        assert!((got - (x * scale).min(127.0)).abs() < 0.5001, "{x} * {scale} gave {got}");
    }
}
