//! Strided and transposed copies.

use crate::contract::{Declared, Role};
use crate::plan::{Plan, View};
use crate::settings::{Given, invalid};
use crate::{Error, Kind, Metacommand, Result, Stage, Tensor};

pub(super) const METACOMMAND: Metacommand = Metacommand {
    name: "copy",
    summary: "out = a strided or transposed view of x, made dense; of any type",
    parameters: &[
        Declared::required("x", Role::Input, "any shape"),
        Declared::required("out", Role::Output, "the view's shape"),
        Declared::setting("shape", Kind::Integers, "of the view; by default that of x"),
        Declared::setting("strides", Kind::Integers, "of the view, in elements; by default dense"),
        Declared::setting("offset", Kind::Integer, "the view's first element"),
        Declared::setting(
            "permute",
            Kind::Integers,
            "axis i of out is axis permute[i] of the view",
        ),
    ],
    plan,
};

fn plan(given: &Given, plan: &mut Plan) -> Result<()> {
    let (tensor, x) = (given.tensor("x"), plan.input(given, "x", Stage::Execution));
    let seen = Tensor::new(tensor.data_type, given.integers("shape").unwrap_or(&tensor.shape));
    seen.check_limits("the view")?;
    let (rank, mut view) = (seen.shape.len(), View::dense(x.place, &seen.shape, x.element));
    view.offset = given.integer("offset").unwrap_or(0);
    if let Some(strides) = given.integers("strides") {
        if strides.len() != rank {
            return Err(invalid("strides", format!("{strides:?}"), format!("{rank} numbers")));
        }
        view.axes.iter_mut().zip(strides).for_each(|(axis, &stride)| axis.1 = stride);
    }
    if view.end() > x.elements() {
        return Err(Error::Mismatch {
            first: ("x", tensor.clone()),
            second: ("the view", seen),
            rule: format!("it reaches element {} of {}", view.end() - 1, x.elements()),
        });
    }
    if let Some(order) = given.integers("permute") {
        if order.len() != rank || !(0..rank).all(|axis| order.contains(&axis)) {
            let expected = format!("an order of the view's {rank} axes");
            return Err(invalid("permute", format!("{order:?}"), expected));
        }
        view = view.permute(order);
    }
    let out = plan.output("out", Tensor::new(tensor.data_type, &view.shape()))?;
    plan.copy(&view, &out)
}
