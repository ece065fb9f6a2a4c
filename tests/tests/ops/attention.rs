//! Multi-head attention.

use bennu_ops::DataType::{Bf16, Int32};
use bennu_ops::Stage;
use bennu_tests::ops::reference::{attended, indices};
use bennu_tests::ops::{Array, Call, Outcome};
use fastrand::Rng;

use super::{agrees, length, pick, seeded};

const BOUND: f64 = 1.0 / 64.0;

fn attend([q, k, v]: [&Array; 3], mask: Option<&Array>, is_causal: bool, scale: f64) -> Outcome {
    let (&[batch, heads, queries, depth], &[_, groups, keys, value_depth]) = (q.shape(), v.shape())
    else {
        panic!("the tensors have four axes")
    };
    let call = Call::new("mha").input("q", q).input("k", k).input("v", v).input("mask", mask);
    let expected = indices([batch, heads, queries]).flat_map(|[at, head, query]| {
        let group = head / (heads / groups);
        let score = |key| match is_causal && key > query
            || mask.is_some_and(|it| it.at(&[at, key]) == 0.0)
        {
            true => f64::NEG_INFINITY,
            false => {
                scale
                    * (0..depth)
                        .map(|d| q.at(&[at, head, query, d]) * k.at(&[at, group, key, d]))
                        .sum::<f64>()
            }
        };
        attended(&Vec::from_iter((0..keys).map(score)), value_depth, |key, d| {
            v.at(&[at, group, key, d])
        })
    });
    agrees(&call.with("causal", is_causal).with("scale", scale), expected, BOUND)
}

#[test]
fn attention_agrees() {
    seeded(10, |random| {
        let (batch, groups, sharing) =
            (random.usize(1..=2), random.usize(1..=2), random.usize(1..=3));
        let ([queries, keys], depth) = ([(); 2].map(|()| length(random, 200)), length(random, 100));
        let value_depth = if random.bool() { depth } else { length(random, 100) };
        let gain = pick(random, &[1.0, 4.0, 30.0, 1000.0]);
        let q = Array::random(random, Bf16, &[batch, groups * sharing, queries, depth])
            .map(|it| it * gain);
        let [k, v] =
            [depth, value_depth].map(|it| Array::random(random, Bf16, &[batch, groups, keys, it]));
        let mask = random.bool().then(|| {
            let mut mask = Array::random(random, Int32, &[batch, keys]);
            let is_kept = |at: usize, value: f64| at.is_multiple_of(keys) || value > 0.0;
            (0..).zip(&mut mask.values).for_each(|(at, it)| *it = is_kept(at, *it).into());
            mask
        });
        attend([&q, &k, &v], mask.as_ref(), random.bool(), pick(random, &[0.125, 0.3]));
    });
}

#[test]
fn scores_that_keep_rising_agree_and_stay_on_the_array() {
    let random = &mut Rng::with_seed(1);
    let [q, mut k, v] = [(); 3].map(|()| Array::random(random, Bf16, &[1, 1, 256, 64]));
    (0..).zip(&mut k.values).for_each(|(at, it)| *it = f64::from(at / 64 - 128));
    let passes = attend([&q, &k, &v], None, false, 0.125).operator.passes(Stage::Execution);
    assert_eq!(Vec::from_iter(passes.iter().map(|it| it.bytes_written)), [2 * 256 * 64]);
}

#[test]
fn the_deepest_heads_agree_with_their_first_keys_masked() {
    let random = &mut Rng::with_seed(2);
    let [q, k, v] = [(); 3].map(|()| Array::random(random, Bf16, &[1, 1, 40, 256]));
    let mut mask = Array::random(random, Int32, &[1, 40]);
    mask.values[..35].fill(0.0);
    attend([&q, &k, &v], Some(&mask), false, 0.0625);
}
