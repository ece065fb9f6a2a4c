//! Counts a node's multiply-adds from declared shapes, where we do not see the real ones.

use std::collections::HashMap;

use crate::graph::{Graph, Length, Node};

/// The product of some lengths.
#[derive(Clone)]
pub(crate) struct Count(Option<Vec<Length>>);

impl Count {
    /// That of a node. Only products of matrices, convolutions, attention and recurrences have one.
    pub fn of(graph: &Graph, node: &Node) -> Self {
        let shape = |name: &str| graph.value(name).shape.clone();
        let input = |at: usize| shape(node.input(at).unwrap_or_default());
        // Some of a shape's lengths, or else one that is unknown.
        let part = |shape: Option<Vec<Length>>, pick: &dyn Fn(&[Length]) -> Option<&[Length]>| {
            shape.as_deref().and_then(pick).map_or(vec![Length::Unknown], Into::into)
        };
        let all = |shape| part(shape, &|it| Some(it));
        let but_first = |shape| part(shape, &|it| it.get(1..));
        let but_last = |shape| part(shape, &|it| Some(it.split_last()?.1));
        let last_two = |shape| part(shape, &|it| it.get(it.len().saturating_sub(2)..));
        let last = |shape| part(shape, &|it| it.get(it.len().checked_sub(1)?..));
        let keys = |shape| part(shape, &|it| it.get(it.len().checked_sub(2)?..it.len() - 1));
        let out = || shape(node.output());
        let product = |b: usize| match graph.rank(&node.inputs[b]) {
            Some(1) => vec![all(out()), all(input(b))],
            _ => vec![but_last(out()), last_two(input(b))],
        };
        let factors = match node.op.rsplit('.').next().unwrap_or_default() {
            "MatMul" | "Gemm" | "MatMulInteger" | "FusedMatMul" | "FusedGemm" => product(1),
            "DynamicQuantizeMatMul" | "MatMulIntegerToFloat" => product(1),
            "QLinearMatMul" | "QGemm" => product(3),
            "MatMulNBits" | "MatMulBnb4" => vec![all(out()), last(input(0))],
            "Conv" | "ConvInteger" | "FusedConv" | "DeformConv" => {
                vec![all(out()), but_first(input(1))]
            }
            "QLinearConv" => vec![all(out()), but_first(input(3))],
            "ConvTranspose" => vec![all(input(0)), but_first(input(1))],
            "Attention" if node.op == "Attention" => {
                vec![all(input(0)), keys(input(1)), vec![Length::Fixed(2)]]
            }
            "LSTM" | "GRU" | "RNN" => {
                let width = match (&last(input(1))[..], &last(input(2))[..]) {
                    ([Length::Fixed(inputs)], [Length::Fixed(units)]) => {
                        Length::Fixed(inputs + units)
                    }
                    _ => Length::Unknown,
                };
                vec![but_last(input(0)), but_last(input(1)), vec![width]]
            }
            op if op == "Einsum" || op.ends_with("Attention") => {
                vec![all(out()), vec![Length::Unknown]]
            }
            _ => return Self(None),
        };
        Self(Some(factors.concat()))
    }

    pub fn exists(&self) -> bool {
        self.0.is_some()
    }

    /// Its value, and whether that is a guess, in which a length that is not known counts as 1.
    pub fn value(&self, names: &HashMap<String, usize>) -> (u64, bool) {
        let Some(factors) = &self.0 else { return (0, false) };
        factors.iter().fold((1, false), |(count, is_guess): (u64, bool), length| {
            let known = match length {
                Length::Fixed(length) => Some(*length),
                Length::Named(name) => names.get(name).copied(),
                Length::Unknown => None,
            };
            (count.saturating_mul(known.unwrap_or(1) as u64), is_guess || known.is_none())
        })
    }
}
