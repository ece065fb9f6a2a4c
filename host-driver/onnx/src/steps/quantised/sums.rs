//! Exact sums of products with zero points, from the array's int8 products, which have none.
//!
//! With `p(x)` for `x * b - x * zero_b`, the sums are `p(a) - zero_a * p(ones)`. Padding adds
//! nothing to either term, as it should. `p(ones)` is kept from run to run, and weights that are
//! symmetric about their zero point need only the first product of `p`.

use std::cell::RefCell;

use crate::error::Result;
use crate::graph::Node;
use crate::machine::Machine;
use crate::steps::elementwise::{NONE, binary};
use crate::steps::norm::by_channel;
use crate::steps::product::{Finish, multiply};
use crate::steps::window::convolve;
use crate::tensor::{Element, Tensor};

#[derive(Clone)]
pub(super) struct Factor {
    pub bytes: Tensor,
    /// One, or for `b` one for each column.
    pub zero: Tensor,
}

/// The product of matrices or the convolution that a node makes.
pub(super) struct Product {
    node: Node,
    of_ones: RefCell<Option<OfOnes>>,
}

struct OfOnes {
    shape: Vec<usize>,
    b: Factor,
    sums: Tensor,
}

impl Product {
    pub fn new(node: &Node) -> Self {
        Self { node: node.clone(), of_ones: None.into() }
    }

    fn is_convolution(&self) -> bool {
        self.node.op.contains("Conv")
    }

    /// One value, or a vector that is turned to lie along the columns or the channels of `sums`.
    pub fn by_column(&self, values: &Tensor, sums: &Tensor) -> Tensor {
        match values.reshaped(&[]).filter(|_| values.elements() == 1) {
            Some(single) => single,
            None if self.is_convolution() => by_channel(values.clone(), sums),
            None => values.clone(),
        }
    }

    pub fn sums(
        &self,
        machine: &mut Machine,
        [a, b]: &[Factor; 2],
        bias: Option<Tensor>,
    ) -> Result<Tensor> {
        let sums = self.centred(machine, &a.bytes, b)?;
        let mut offset = bias.map(|it| self.by_column(&it, &sums));
        let zero = a.zero.scalar()?;
        if zero != 0.0 {
            let bias = offset.unwrap_or(Tensor::filled(Element::I32, &[], 0.0));
            let ones = self.of_ones(machine, &a.bytes.shape, b)?;
            offset = Some(bias.zip(&ones, Element::I32, |bias, ones| bias - zero * ones)?);
        }
        offset.map_or(Ok(sums.clone()), |it| binary(machine, "add", [&sums, &it], NONE))
    }

    fn of_ones(&self, machine: &mut Machine, shape: &[usize], b: &Factor) -> Result<Tensor> {
        if let Some(kept) = &*self.of_ones.borrow()
            && kept.shape == shape
            && kept.b.bytes.is_same(&b.bytes)
            && kept.b.zero.is_same(&b.zero)
        {
            return Ok(kept.sums.clone());
        }
        let counted = machine.tally.macs;
        let sums = self.centred(machine, &Tensor::filled(Element::I8, shape, 1.0), b)?.shrunk()?;
        machine.tally.macs = counted;
        self.of_ones.replace(Some(OfOnes {
            shape: shape.into(),
            b: b.clone(),
            sums: sums.clone(),
        }));
        Ok(sums)
    }

    /// `p(a)`.
    fn centred(&self, machine: &mut Machine, a: &Tensor, b: &Factor) -> Result<Tensor> {
        let a = a.transposed_if(self.node.flag("transA"));
        let weights = b.bytes.transposed_if(self.node.flag("transB"));
        let times = |machine: &mut Machine, b: &Tensor| match self.is_convolution() {
            true => convolve(machine, &self.node, [&a, b], None, NONE),
            false => multiply(machine, &a, b, Finish::PLAIN),
        };
        let sums = times(machine, &weights)?;
        if b.zero.values()?.iter().all(|&it| it == 0.0) {
            return Ok(sums);
        }
        // A convolution's filters are the first axis of its weights.
        let zeros = self.by_column(&b.zero, &weights.with_axis(0)).broadcast(&weights.shape)?;
        let counted = machine.tally.macs;
        let excess = times(machine, &zeros)?;
        machine.tally.macs = counted;
        binary(machine, "subtract", [&sums, &excess], NONE)
    }
}
