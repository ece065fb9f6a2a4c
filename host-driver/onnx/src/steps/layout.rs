//! Operators that only give another view of a tensor.

use super::{Claim, Scan, Step};
use crate::error::{Error, Result};
use crate::graph::Node;
use crate::machine::Machine;
use crate::tensor::{Tensor, axis_of};

pub(super) fn view(scan: &Scan, node: &Node) -> Claim {
    scan.follows_array(node)?;
    let own = node.clone();
    Ok(Step::with_outputs("a view of a tensor that is on the array", &[node], move |machine| {
        let x = machine.input(&own, 0)?;
        let shape = match &*own.op {
            "Split" => return split(machine, &own, &x),
            "Transpose" => return Ok(vec![transposed(&own, &x)?]),
            "Reshape" => reshaped(machine, &own, &x)?,
            "Flatten" => flattened(&x, own.integer("axis", 1))?,
            "Squeeze" => squeezed(&x, machine.list(&own, "axes")?)?,
            "Unsqueeze" => unsqueezed(&x, &machine.list(&own, "axes")?.unwrap_or_default())?,
            _ => x.shape.clone(),
        };
        Ok(vec![machine.reshape(&x, &shape)?])
    }))
}

/// Axes of so many, in rising order and each once.
pub(super) fn axes_of(axes: &[i64], rank: usize) -> Result<Vec<usize>> {
    let mut axes: Vec<_> = axes.iter().map(|&it| axis_of(it, rank)).collect::<Result<_>>()?;
    axes.sort_unstable();
    axes.dedup();
    Ok(axes)
}

fn transposed(node: &Node, x: &Tensor) -> Result<Tensor> {
    let reversed = Vec::from_iter((0..x.rank() as i64).rev());
    let order = node.integers("perm").unwrap_or(&reversed);
    if order.len() != x.rank() || axes_of(order, x.rank())?.len() != x.rank() {
        return Err(Error::Model(format!("{order:?} is no order of the axes of {:?}", x.shape)));
    }
    Ok(x.permute(&order.iter().map(|&it| x.axis(it)).collect::<Result<Vec<_>>>()?))
}

/// The shape that a `Reshape` gives `x`.
pub(super) fn reshaped(machine: &Machine, node: &Node, x: &Tensor) -> Result<Vec<usize>> {
    let wanted = machine.list(node, "shape")?.unwrap_or_default();
    let lengths = Vec::from_iter(wanted.iter().enumerate().map(|(axis, &length)| match length {
        0 if !node.flag("allowzero") => x.shape.get(axis).copied(),
        _ => length.try_into().ok(),
    }));
    let known = lengths.iter().flatten().fold(1, |count: usize, &it| count.saturating_mul(it));
    if lengths.iter().filter(|it| it.is_none()).count() > 1 {
        return Err(Error::Model(format!("{:?} cannot take the shape {wanted:?}", x.shape)));
    }
    Ok(lengths.into_iter().map(|it| it.unwrap_or(x.elements() / known.max(1))).collect())
}

/// The shape of a matrix whose rows are the axes from `axis` on.
pub(super) fn flattened(x: &Tensor, axis: i64) -> Result<Vec<usize>> {
    let axis = if axis == x.rank() as i64 { x.rank() } else { x.axis(axis)? };
    let (outer, inner) = x.shape.split_at(axis);
    Ok(vec![outer.iter().product(), inner.iter().product()])
}

fn squeezed(x: &Tensor, axes: Option<Vec<i64>>) -> Result<Vec<usize>> {
    let axes = axes.filter(|it| !it.is_empty()).map(|it| axes_of(&it, x.rank())).transpose()?;
    let goes = |axis: &usize| axes.as_ref().map_or(x.shape[*axis] == 1, |it| it.contains(axis));
    Ok((0..x.rank()).filter(|it| !goes(it)).map(|it| x.shape[it]).collect())
}

fn unsqueezed(x: &Tensor, axes: &[i64]) -> Result<Vec<usize>> {
    let (mut shape, new) = (x.shape.clone(), axes_of(axes, x.rank() + axes.len())?);
    if new.len() != axes.len() {
        return Err(Error::Model(format!("the axes {axes:?} repeat")));
    }
    new.into_iter().for_each(|axis| shape.insert(axis, 1));
    Ok(shape)
}

fn split(machine: &Machine, node: &Node, x: &Tensor) -> Result<Vec<Tensor>> {
    let (axis, count) = (x.axis(node.integer("axis", 0))?, node.outputs.len());
    let (all, each) = (x.shape[axis], x.shape[axis].div_ceil(count));
    let lengths: Vec<_> = match machine.list(node, "split")? {
        Some(given) => given.into_iter().map(|it| it.clamp(0, all as i64 + 1) as usize).collect(),
        None => (0..count).map(|it| each.min(all.saturating_sub(it * each))).collect(),
    };
    if lengths.len() != count || lengths.iter().sum::<usize>() != all {
        return Err(Error::Model(format!("{lengths:?} do not split {all} into {count}")));
    }
    Ok((0..count).map(|it| x.slice(axis, lengths[..it].iter().sum(), lengths[it])).collect())
}
