//! Runs metacommands on tensors, for one step of one run.
//!
//! Each operator has a context only while it runs, so any number of sessions and shapes can share
//! a device's six.

use std::collections::{BTreeSet, HashMap};

use bennu::{Buffer, ContextOptions, Device, Statistics};
use bennu_ops::{Operator, PERSISTENT, Settings, Stage};

use crate::error::{Error, Result};
use crate::graph::Node;
use crate::tensor::{Element, Tensor};

/// How many operators a step keeps, and how many of those with their packed weights.
const KEPT: usize = 32;
const KEPT_WITH_WEIGHTS: usize = 4;

/// An operator that a step has used, which is ready to execute.
pub(crate) struct Ready {
    name: &'static str,
    settings: Settings,
    operator: Operator,
    weights: Vec<(&'static str, Tensor)>,
    persistent: Option<Buffer>,
}

/// What a step did in the latest run.
#[derive(Default)]
pub(crate) struct Tally {
    /// Without the packing of constant weights.
    pub statistics: Statistics,
    pub macs: u64,
    pub metacommands: BTreeSet<&'static str>,
}

pub(crate) struct Machine<'a> {
    pub device: &'a Device,
    pub values: &'a HashMap<String, Tensor>,
    /// From the least recently used to the most.
    pub ready: &'a mut Vec<Ready>,
    pub tally: &'a mut Tally,
}

/// A metacommand with its options and its inputs.
#[derive(Clone)]
pub(crate) struct Call {
    name: &'static str,
    settings: Settings,
    inputs: Vec<(&'static str, Tensor)>,
}

impl Call {
    pub fn new(name: &'static str) -> Self {
        Self { name, settings: Settings::new(), inputs: Vec::new() }
    }

    pub fn with(self, name: &str, value: impl std::fmt::Display) -> Self {
        Self { settings: self.settings.with(name, value), ..self }
    }

    pub fn with_list(self, name: &str, values: &[usize]) -> Self {
        self.with(name, format_args!("{values:?}"))
    }

    /// Adds a tensor, if there is one.
    pub fn input<'a>(mut self, name: &'static str, tensor: impl Into<Option<&'a Tensor>>) -> Self {
        let Some(tensor) = tensor.into() else { return self };
        self.inputs.push((name, tensor.clone()));
        self.with(name, described(tensor))
    }
}

fn described(tensor: &Tensor) -> bennu_ops::Tensor {
    bennu_ops::Tensor::new(tensor.element.on_array(), &tensor.shape)
}

impl Machine<'_> {
    pub fn get(&self, name: &str) -> Result<Tensor> {
        let found = self.values.get(name).cloned();
        found.ok_or_else(|| Error::Model(format!("the input {name:?} is missing")))
    }

    pub fn input(&self, node: &Node, at: usize) -> Result<Tensor> {
        self.get(node.input(at).unwrap_or_default())
    }

    pub fn optional(&self, node: &Node, at: usize) -> Result<Option<Tensor>> {
        node.input(at).map(|it| self.get(it)).transpose()
    }

    /// A list that older operator sets have as an attribute, and newer ones as the second input.
    pub fn list(&self, node: &Node, attribute: &str) -> Result<Option<Vec<i64>>> {
        let given = self.optional(node, 1)?.map(|it| it.integers()).transpose()?;
        Ok(given.or(node.integers(attribute).map(Into::into)))
    }

    /// Runs a call whose only output has `shape`. If an input is empty, that is all zeros.
    pub fn run(&mut self, call: Call, element: Element, shape: &[usize]) -> Result<Tensor> {
        if call.inputs.iter().any(|it| it.1.elements() == 0) {
            return Ok(Tensor::filled(element, shape, 0.0));
        }
        let out = self.run_all(call)?.swap_remove(0);
        self.reshape(&out, shape)
    }

    /// Gives all the outputs, in the metacommand's order.
    pub fn run_all(&mut self, call: Call) -> Result<Vec<Tensor>> {
        self.tally.metacommands.insert(call.name);
        let ready = self.initialized(&call)?;
        let outputs = self.execute(&ready, &call.inputs);
        self.ready.push(ready);
        let mut packed = self.ready.iter().enumerate().filter(|it| it.1.persistent.is_some());
        let oldest = packed.nth_back(KEPT_WITH_WEIGHTS).map(|it| it.0);
        if let Some(at) = oldest.or((self.ready.len() > KEPT).then_some(0)) {
            self.ready.remove(at);
        }
        outputs
    }

    pub fn reshape(&mut self, tensor: &Tensor, shape: &[usize]) -> Result<Tensor> {
        let count = shape.iter().try_fold(1, |count: usize, &length| count.checked_mul(length));
        if count != Some(tensor.elements()) {
            return Err(Error::shapes(&tensor.shape, shape, "differ in their number of elements"));
        }
        match tensor.reshaped(shape) {
            _ if count == Some(0) => Ok(Tensor::filled(tensor.element, shape, 0.0)),
            Some(view) => Ok(view),
            None => {
                Ok(Tensor::in_buffer(self.dense(tensor)?, tensor.element.on_array().into(), shape))
            }
        }
    }

    fn initialized(&mut self, call: &Call) -> Result<Ready> {
        let is_for_call = |it: &mut Ready| {
            let is_given = |(name, weight): &(&str, Tensor)| {
                call.inputs.iter().any(|it| it.0 == *name && it.1.is_same(weight))
            };
            (it.name, &it.settings) == (call.name, &call.settings)
                && it.weights.iter().all(is_given)
        };
        if let Some(ready) = self.ready.extract_if(.., is_for_call).next() {
            return Ok(ready);
        }
        let operator = Operator::create(call.name, &call.settings)?;
        let weights = bound(&operator, Stage::Initialization, &call.inputs);
        let counted = self.tally.statistics;
        let persistent = self.submit(&operator, Stage::Initialization, &weights, None)?.pop();
        if weights.iter().all(|it| it.1.is_constant()) {
            self.tally.statistics = counted;
        }
        Ok(Ready {
            name: call.name,
            settings: call.settings.clone(),
            operator,
            weights,
            persistent,
        })
    }

    fn execute(&mut self, ready: &Ready, inputs: &[(&'static str, Tensor)]) -> Result<Vec<Tensor>> {
        let Ready { operator, persistent, .. } = ready;
        let inputs = bound(operator, Stage::Execution, inputs);
        let buffers = self.submit(operator, Stage::Execution, &inputs, persistent.as_ref())?;
        let outputs = operator.bindings(Stage::Execution).into_iter().filter(|it| it.is_output);
        let outputs = buffers.into_iter().zip(outputs.filter_map(|it| it.tensor));
        Ok(outputs
            .map(|(buffer, it)| Tensor::in_buffer(buffer, it.data_type.into(), &it.shape))
            .collect())
    }

    fn submit(
        &mut self,
        operator: &Operator,
        stage: Stage,
        inputs: &[(&'static str, Tensor)],
        persistent: Option<&Buffer>,
    ) -> Result<Vec<Buffer>> {
        let buffers: Vec<_> = inputs.iter().map(|it| self.dense(&it.1)).collect::<Result<_>>()?;
        let named = inputs.iter().map(|it| it.0).zip(&buffers);
        let named = Vec::from_iter(named.chain(persistent.map(|it| (PERSISTENT, it))));
        let prepared = operator.prepare(stage, self.device, &ContextOptions::default(), &named)?;
        let submission = prepared.commands.submit()?;
        self.tally.statistics += submission.wait()?;
        Ok(prepared.outputs.into_iter().map(|it| it.1).collect())
    }

    /// A buffer with a tensor's elements in order.
    fn dense(&mut self, tensor: &Tensor) -> Result<Buffer> {
        let data_type = tensor.element.on_array();
        let Some(buffer) = tensor.buffer() else {
            let mut bytes = vec![0; described(tensor).buffer_bytes()];
            tensor.write(data_type.into(), &mut bytes)?;
            return Ok(self.device.create_buffer_from(bytes)?);
        };
        if tensor.is_dense() {
            return Ok(buffer.slice(..)?);
        }
        let all = [buffer.len() / data_type.bytes()];
        let all = Tensor::in_buffer(buffer.slice(..)?, tensor.element, &all);
        let call = Call::new("copy").input("x", &all).with("offset", tensor.offset);
        let call = call.with_list("shape", &tensor.shape).with_list("strides", &tensor.strides);
        let copy = self.run_all(call)?.swap_remove(0);
        self.dense(&copy)
    }
}

/// Those of `inputs` that a stage takes.
fn bound(
    operator: &Operator,
    stage: Stage,
    inputs: &[(&'static str, Tensor)],
) -> Vec<(&'static str, Tensor)> {
    let bindings = operator.bindings(stage);
    inputs
        .iter()
        .filter(|it| bindings.iter().any(|binding| binding.name == it.0))
        .cloned()
        .collect()
}
