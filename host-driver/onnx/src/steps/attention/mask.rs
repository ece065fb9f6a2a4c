//! An attention's masks, which the host reads to choose how it runs.

use crate::error::Result;
use crate::graph::{Graph, Node};
use crate::machine::Machine;
use crate::tensor::{Element, Tensor};

/// A score with this added has no weight. The first BERT models add -10,000.
const HIDING: f64 = -9000.0;
const HIDDEN: f64 = f32::MIN as f64;

/// A node between the scores and their softmax.
pub(super) enum Mask {
    Added(String),
    /// A condition, and the value of it that keeps a score.
    Chosen(String, bool),
}

/// Which keys the queries see, as the metacommand is told it.
pub(super) struct Sight {
    /// For each batch and key, 0 if no query sees it. None if there is no such key.
    pub padding: Option<Tensor>,
    pub is_causal: bool,
}

impl Mask {
    pub fn of(graph: &Graph, node: &Node, scores: &str) -> Option<Self> {
        let [condition, kept, otherwise] = &node.inputs[..] else {
            return Some(Self::Added(node.other_input(scores).into()));
        };
        let filler = graph.scalar(if kept == scores { otherwise } else { kept })?;
        (filler <= HIDING).then(|| Self::Chosen(condition.clone(), kept == scores))
    }

    /// What it adds to the scores.
    pub fn penalties(&self, machine: &Machine) -> Result<Tensor> {
        match self {
            Self::Added(name) => machine.get(name),
            Self::Chosen(name, keeps) => penalties(&machine.get(name)?, *keeps, HIDDEN),
        }
    }
}

fn penalties(condition: &Tensor, keeps: bool, penalty: f64) -> Result<Tensor> {
    let values =
        condition.values()?.into_iter().map(|it| if (it != 0.0) == keeps { 0.0 } else { penalty });
    Ok(Tensor::of(Element::F32, &condition.shape, values))
}

pub(super) fn added(sum: Option<Tensor>, mask: Tensor) -> Result<Option<Tensor>> {
    sum.map_or(Ok(mask.clone()), |it| it.zip(&mask, Element::F32, |a, b| a + b)).map(Some)
}

pub(super) fn causal(queries: usize, keys: usize) -> Tensor {
    let penalty = |at: usize| if at % keys > at / keys { f64::NEG_INFINITY } else { 0.0 };
    Tensor::of(Element::F32, &[queries, keys], (0..queries * keys).map(penalty))
}

/// The operator's mask may be of booleans, and hides the keys that it is too short for.
pub(super) fn of_operator(mask: &Tensor, keys: usize) -> Result<Tensor> {
    let mask = if mask.element == Element::Bool {
        penalties(mask, true, f64::NEG_INFINITY)?
    } else {
        mask.clone()
    };
    let Some((&own, rows)) = mask.shape.split_last().filter(|it| (2..keys).contains(it.0)) else {
        return Ok(mask);
    };
    let (values, rest) = (mask.values()?, vec![f64::NEG_INFINITY; keys - own]);
    let padded = values.chunks(own).flat_map(|row| row.iter().chain(&rest).copied());
    Ok(Tensor::of(Element::F32, &[rows, &[keys]].concat(), padded))
}

/// For each query, 0 if the mask is minus infinity for all its keys and else 1; unless that is all ones.
pub(super) fn seeing(mask: &Tensor) -> Result<Option<Tensor>> {
    let (mut shape, values) = (mask.ranked(1).shape, mask.values()?);
    let keys = shape.pop().unwrap_or(1).max(1);
    let sees =
        Vec::from_iter(values.chunks(keys).map(|row| row.iter().any(|&it| it > f64::NEG_INFINITY)));
    shape.push(1);
    Ok(sees
        .contains(&false)
        .then(|| Tensor::of(Element::F32, &shape, sees.iter().map(|&it| it.into()))))
}

impl Sight {
    /// None if the mask does more than hide padding and the future, or leaves a query no key.
    /// `scores` is the shape of the scores.
    pub fn of(mask: Option<&Tensor>, scores: &[usize]) -> Result<Option<Self>> {
        let Some(mask) = mask else { return Ok(Some(Self { padding: None, is_causal: false })) };
        let Some((batch, &[_, queries, keys])) = scores.split_last_chunk() else { return Ok(None) };
        let Ok(mut mask) = mask.broadcast(scores) else { return Ok(None) };
        if mask.strides[batch.len()] == 0 {
            mask = mask.slice(batch.len(), 0, 1);
        }
        let (values, heads) = (mask.values()?, mask.shape[batch.len()]);
        let (mut seen, mut fits) = (Vec::new(), [true; 2]);
        for own in values.chunks((heads * queries * keys).max(1)) {
            let mut is_seen = vec![false; keys];
            own.iter().enumerate().for_each(|(at, &it)| is_seen[at % keys] |= it == 0.0);
            for (at, row) in own.chunks(keys).enumerate() {
                for (is_causal, fits) in [false, true].into_iter().zip(&mut fits) {
                    let agrees = |(key, &penalty): (usize, &f64)| {
                        let sees = is_seen[key] && !(is_causal && key > at % queries);
                        if sees { penalty == 0.0 } else { penalty <= HIDING }
                    };
                    *fits = *fits && row.contains(&0.0) && row.iter().enumerate().all(agrees);
                }
            }
            seen.extend(is_seen);
        }
        let padding = seen.contains(&false).then(|| {
            Tensor::of(Element::I32, &[batch, &[keys]].concat(), seen.iter().map(|&it| it.into()))
        });
        Ok(fits.contains(&true).then_some(Self { padding, is_causal: !fits[0] }))
    }
}
