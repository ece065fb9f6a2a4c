//! Attention, as ONNX's operator or spelled out.
//!
//! It is one flash attention where the mask only hides padding or the future. Any other is added to
//! the scores, between two products and before a softmax.

mod mask;
mod spelled;

use self::mask::Sight;
pub(super) use self::spelled::fused;
use super::elementwise::{NONE, binary};
use super::norm::Along;
use super::product::{Finish, multiply};
use super::{Claim, Scan, Step, require};
use crate::error::{Error, Result};
use crate::graph::Node;
use crate::machine::{Call, Machine};
use crate::tensor::{Element, Tensor};

/// The limits of the metacommand.
const MAX_DEPTH: usize = 256;
const SCALES: std::ops::RangeInclusive<f32> = 1e-12..=1e12;

struct Attention {
    /// Queries, keys and values. The last axis of each is its depth.
    operands: [Tensor; 3],
    scale: f32,
    /// It is added to the scaled scores.
    mask: Option<Tensor>,
    along: Along,
    /// Whether a query whose scores are all minus infinity gets zeros.
    is_guarded: bool,
}

pub(super) fn operator(scan: &Scan, node: &Node) -> Claim {
    scan.plain_floats(node)?;
    require((4..node.inputs.len()).all(|it| node.input(it).is_none()), "it has a cache of keys")?;
    require(node.real("softcap").unwrap_or(0.0) == 0.0, "it caps its scores")?;
    let sides = ["left_window_size", "right_window_size"];
    require(sides.iter().all(|it| node.integer(it, -1) < 0), "it has a sliding window")?;
    scan.known_types(node)?;
    let own = node.clone();
    Ok(Step::new("an attention", &[node], move |machine| {
        let is_flat = machine.input(&own, 0)?.rank() == 3;
        let mut in_heads = |at, attribute| {
            let (x, heads) = (machine.input(&own, at)?, own.integer(attribute, 1).max(1) as usize);
            match x.shape[..] {
                [batch, rows, all] if is_flat => Ok(machine
                    .reshape(&x, &[batch, rows, heads, all / heads])?
                    .permute(&[0, 2, 1, 3])),
                [_, _, _, _] => Ok(x),
                _ => Err(Error::Model(format!(
                    "{:?} has not the axes of an attention's input",
                    x.shape
                ))),
            }
        };
        let operands = [
            in_heads(0, "q_num_heads")?,
            in_heads(1, "kv_num_heads")?,
            in_heads(2, "kv_num_heads")?,
        ];
        let ([batch, _, queries, depth], keys) =
            ([0, 1, 2, 3].map(|it| operands[0].shape[it]), operands[1].shape[2]);
        let given =
            machine.optional(&own, 3)?.map(|it| mask::of_operator(&it, keys)).transpose()?;
        let mask = match own.flag("is_causal") {
            true => mask::added(given, mask::causal(queries, keys))?,
            false => given,
        };
        let scale = own.real("scale").unwrap_or((depth as f32).sqrt().recip());
        let out = Attention { operands, scale, mask, along: Along::LAST, is_guarded: true }
            .run(machine)?;
        let flat = [batch, queries, out.shape[1] * out.shape[3]];
        if is_flat { machine.reshape(&out.permute(&[0, 2, 1, 3]), &flat) } else { Ok(out) }
    }))
}

impl Attention {
    fn run(&self, machine: &mut Machine) -> Result<Tensor> {
        let out = self.unguarded(machine)?;
        match self
            .mask
            .as_ref()
            .filter(|_| self.is_guarded)
            .map(mask::seeing)
            .transpose()?
            .flatten()
        {
            Some(seeing) => binary(machine, "multiply", [&out, &seeing], NONE),
            None => Ok(out),
        }
    }

    fn unguarded(&self, machine: &mut Machine) -> Result<Tensor> {
        let [q, k, v] = &self.operands;
        let rank = q.rank();
        let fits = rank >= 3
            && self.along.is_last_of(rank)
            && SCALES.contains(&self.scale)
            && [k, v]
                .iter()
                .all(|it| it.rank() == rank && it.shape[..rank - 3] == q.shape[..rank - 3])
            && k.shape[rank - 3] == v.shape[rank - 3]
            && q.shape[rank - 3].is_multiple_of(k.shape[rank - 3])
            && [k, v].iter().all(|it| it.shape[rank - 1] <= MAX_DEPTH && it.elements() > 0);
        if !fits {
            return self.by_parts(machine);
        }
        let (rows, keys) = (&q.shape[..rank - 1], k.shape[rank - 2]);
        let Some(Sight { padding, is_causal }) =
            Sight::of(self.mask.as_ref(), &[rows, &[keys]].concat())?
        else {
            return self.by_parts(machine);
        };
        let depths = q.shape[rank - 1] + v.shape[rank - 1];
        machine.tally.macs += (rows.iter().product::<usize>() * keys * depths) as u64;
        let call =
            Call::new("mha").input("q", q).input("k", k).input("v", v).input("mask", &padding);
        let call = call.with("scale", self.scale).with("causal", is_causal);
        machine.run(call, Element::Bf16, &[rows, &[v.shape[rank - 1]]].concat())
    }

    fn by_parts(&self, machine: &mut Machine) -> Result<Tensor> {
        let [q, k, v] = &self.operands;
        let (k, v) = (for_each_head(machine, k, q)?, for_each_head(machine, v, q)?);
        let finish = Finish { alpha: self.scale, bias: self.mask.clone(), activation: NONE };
        let scores = multiply(machine, q, &k.transposed_if(true), finish)?;
        let weights = self.along.softmax(machine, &scores)?;
        multiply(machine, &weights, &v, Finish::PLAIN)
    }
}

/// Keys or values, repeated for each head of `q` that shares them.
fn for_each_head(machine: &mut Machine, x: &Tensor, q: &Tensor) -> Result<Tensor> {
    match (&x.shape[..], &q.shape[..]) {
        (&[batch, groups @ (2..), rows, depth], &[_, heads, _, _]) if heads > groups => {
            let repeated =
                x.with_axis(2).broadcast(&[batch, groups, heads / groups, rows, depth])?;
            machine.reshape(&repeated, &[batch, heads, rows, depth])
        }
        _ => Ok(x.clone()),
    }
}
