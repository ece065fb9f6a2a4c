//! GEMM.

use bennu_ops::DataType::{self, Bf16, Float32, Int8, Int16, Int32};
use bennu_ops::Stage;
use bennu_tests::ops::reference::{finish, indices, sum};
use bennu_tests::ops::{Array, Call};
use fastrand::Rng;

use super::{agrees, length, maybe, pick, seeded};

/// Of the sum of the magnitudes of an output's terms.
pub const BOUND: f64 = 1.0 / 8192.0;

/// What becomes of the sums, chosen at random.
pub struct Ending {
    pub activation: &'static str,
    pub shift: Option<u32>,
    pub output: DataType,
    pub bias: DataType,
}

impl Ending {
    pub fn random(random: &mut Rng, factor: DataType) -> Self {
        let shift =
            (factor != Bf16 && random.bool()).then(|| random.u32(0..14 * factor.bytes() as u32));
        let outputs: &[_] = match (factor, shift) {
            (Bf16, _) => &[Bf16, Bf16, Float32],
            (Int8, Some(_)) => &[Int8, Int8, Int16],
            _ => &[Int32, Int32, Int16],
        };
        let activations = &["none", "relu", "gelu"][..if factor == Bf16 { 3 } else { 2 }];
        let bias = if factor == Bf16 { Bf16 } else { Int32 };
        Self { activation: pick(random, activations), shift, output: pick(random, outputs), bias }
    }

    pub fn set(&self, call: Call) -> Call {
        let call = call.with("activation", self.activation).with("out_type", self.output);
        self.shift.iter().fold(call, |call, shift| call.with("shift", shift))
    }
}

fn random_product(random: &mut Rng, most: usize) {
    let factor = pick(random, &[Int8, Int16, Bf16]);
    let [m, k, n] = [(); 3].map(|()| length(random, most));
    let (batch, is_shared) = (pick(random, &[1, 1, 2, 3]), random.bool());
    let [turns_a, turns_b] = [(); 2].map(|()| random.u8(..4) == 0);
    let a = Array::random(random, factor, &if turns_a { [batch, k, m] } else { [batch, m, k] });
    let b_shape = if turns_b { [batch, n, k] } else { [batch, k, n] };
    let b = Array::random(random, factor, &b_shape[usize::from(is_shared)..]);
    let ending = Ending::random(random, factor);
    let bias = maybe(random, ending.bias, &[n]);
    let c = maybe(random, Bf16, &[batch, m, n]).filter(|_| factor == Bf16);
    let alpha = if factor == Bf16 { pick(random, &[1.0, 1.0, 0.3, -2.0]) } else { 1.0 };
    let beta = pick(random, &[1.0, -0.7]);

    let mut call =
        Call::new("gemm").input("a", &a).input("b", &b).input("bias", &bias).input("c", &c);
    call = ending.set(call).with("transpose_a", turns_a).with("transpose_b", turns_b);
    call = call.with("alpha", alpha).with("constant_b", random.u8(..4) > 0);
    if c.is_some() {
        call = call.with("beta", beta);
    }
    if random.bool() {
        call = call.with("dataflow", pick(random, &["broadcast", "systolic"]));
    }
    let expected = indices([batch, m, n]).map(|[at, i, j]| {
        let products = (0..k).map(|k| {
            let in_b = if turns_b { [at, j, k] } else { [at, k, j] };
            alpha
                * a.at(&if turns_a { [at, k, i] } else { [at, i, k] })
                * b.at(&in_b[usize::from(is_shared)..])
        });
        let others =
            bias.iter().map(|it| it.values[j]).chain(c.iter().map(|it| beta * it.at(&[at, i, j])));
        finish(
            sum(products.chain(others)),
            ending.activation,
            ending.shift.unwrap_or(0),
            ending.output,
        )
    });
    agrees(&call, expected, BOUND);
}

#[test]
fn a_gelu_is_spread_over_the_cores() {
    let random = &mut Rng::with_seed(1);
    let [a, b] = [[257, 384], [384, 512]].map(|it| Array::random(random, Bf16, &it));
    let call = Call::new("gemm").input("a", &a).input("b", &b).with("activation", "gelu");
    // On the four cores that end the systolic chains, its 26 cycles a sum would be 850,000.
    assert!(call.run(&Default::default()).unwrap().statistics.cycles < 400_000);
}

#[test]
fn small_products_agree() {
    seeded(24, |random| random_product(random, 40));
}

/// Its loop makes the scheduler try the other instructions of one mnemonic.
#[test]
fn a_dense_product_is_never_scheduled_as_a_sparse_one() {
    random_product(&mut Rng::with_seed(53), 40);
}

#[test]
fn products_of_many_tiles_agree() {
    seeded(6, |random| random_product(random, 300));
}

fn plain(factor: DataType, [m, k, n]: [usize; 3], set: impl FnOnce(Call) -> Call) -> Vec<String> {
    let random = &mut Rng::with_seed(1);
    let (a, b) = (Array::random(random, factor, &[m, k]), Array::random(random, factor, &[k, n]));
    let expected = indices([m, n]).map(|[i, j]| sum((0..k).map(|k| a.at(&[i, k]) * b.at(&[k, j]))));
    let outcome = agrees(&set(Call::new("gemm").input("a", &a).input("b", &b)), expected, BOUND);
    outcome.operator.passes(Stage::Execution).into_iter().map(|it| it.name).collect()
}

#[test]
fn a_round_shape_takes_one_pass_in_either_dataflow() {
    for dataflow in ["broadcast", "systolic"] {
        let passes = plain(Int8, [128, 256, 128], |it| it.with("dataflow", dataflow));
        assert_eq!(passes, [format!("gemm_{dataflow}")]);
    }
}

#[test]
fn thin_shapes_agree() {
    for shape in [[1, 1, 1], [1, 5000, 3], [3001, 2, 1], [1, 1, 2053]] {
        plain(Int8, shape, |it| it);
        plain(Bf16, shape, |it| it);
    }
}
