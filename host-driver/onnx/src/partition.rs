//! Groups steps into the parts that ONNX Runtime runs as one node each, and runs those.

use std::collections::{BTreeMap, HashMap};

use bennu::Device;

use crate::error::{Error, Result};
use crate::graph::{Graph, Length};
use crate::machine::{Machine, Ready, Tally};
use crate::report::Entry;
use crate::steps::Step;
use crate::tensor::{Element, Tensor};

/// Steps with no node of the CPU's on any path between them. What they hand to each other stays
/// in the device's buffers.
#[derive(Default)]
pub(crate) struct Partition {
    pub slots: Vec<Slot>,
    /// The declared types and shapes of the values that it reads and makes.
    declared: HashMap<String, (Option<Element>, Vec<Length>)>,
    constants: HashMap<String, Tensor>,
}

/// A step with its state.
pub(crate) struct Slot {
    pub step: Step,
    /// Of its nodes.
    pub entries: Vec<Entry>,
    pub tally: Tally,
    ready: Vec<Ready>,
    /// The values that no later step reads.
    spent: Vec<String>,
}

impl Partition {
    /// Groups the steps by how often the longest path to them leaves the array. `entries` has one
    /// for each node.
    pub fn all(graph: &Graph, mut steps: Vec<Step>, entries: &[Entry]) -> Vec<Self> {
        steps.sort_by_key(|it| it.nodes.iter().max().copied());
        let mut is_claimed = vec![false; graph.nodes.len()];
        steps.iter().flat_map(|it| &it.nodes).for_each(|&it| is_claimed[it] = true);
        let mut rounds = vec![0; graph.nodes.len()];
        for node in &graph.nodes {
            let sources = node.uses().filter_map(|it| graph.producer(it)).map(|it| it.index);
            let after = sources
                .map(|it| rounds[it] + usize::from(is_claimed[it] && !is_claimed[node.index]));
            rounds[node.index] = after.max().unwrap_or(0);
        }
        let mut partitions = BTreeMap::<usize, Self>::new();
        for step in steps {
            let round = step.nodes.iter().map(|&it| rounds[it]).max().unwrap_or(0);
            partitions.entry(round).or_default().add(graph, step, entries);
        }
        partitions.into_values().collect()
    }

    fn add(&mut self, graph: &Graph, step: Step, entries: &[Entry]) {
        let uses = step.nodes.iter().flat_map(|&it| graph.nodes[it].uses());
        let spent = Vec::from_iter(uses.cloned());
        for name in spent.iter().chain(&step.outputs) {
            let value = graph.value(name);
            let shape = value.shape.clone().unwrap_or_default();
            self.declared.insert(name.clone(), (value.element, shape));
            if let Some(raw) = &value.constant {
                self.constants.entry(name.clone()).or_insert_with(|| Tensor::copy_of(raw, true));
            }
        }
        let entries = step.nodes.iter().map(|&it| entries[it].clone()).collect();
        self.slots.push(Slot { step, entries, tally: Tally::default(), ready: Vec::new(), spent });
    }

    /// Its nodes' places in the graph.
    pub fn nodes(&self) -> impl Iterator<Item = usize> {
        self.slots.iter().flat_map(|it| it.step.nodes.iter().copied())
    }

    pub fn makes(&self, name: &str) -> bool {
        self.slots.iter().any(|slot| slot.step.outputs.iter().any(|it| it == name))
    }

    /// Tells it which values ONNX Runtime wants, so that it can let go of the others early.
    pub fn keep(&mut self, outputs: &[String]) {
        let mut needed: std::collections::HashSet<_> = outputs.iter().cloned().collect();
        for slot in self.slots.iter_mut().rev() {
            slot.spent.retain(|it| needed.insert(it.clone()));
        }
    }

    pub fn element(&self, name: &str) -> Option<Element> {
        self.declared.get(name)?.0
    }

    /// Runs every step. `names` learns the lengths that the model's named axes have in this run.
    pub fn run(
        &mut self,
        device: &Device,
        inputs: Vec<(String, Tensor)>,
        names: &mut HashMap<String, usize>,
    ) -> Result<HashMap<String, Tensor>> {
        let mut values = self.constants.clone();
        let mut define = |values: &mut HashMap<_, _>, name: String, tensor: Tensor| {
            let declared = self.declared.get(&name).map_or(&[][..], |it| &it.1);
            for (declared, &length) in declared.iter().zip(&tensor.shape) {
                if let Length::Named(axis) = declared {
                    names.insert(axis.clone(), length);
                }
            }
            values.insert(name, tensor);
        };
        inputs.into_iter().for_each(|(name, tensor)| define(&mut values, name, tensor));
        for Slot { step, entries, tally, ready, spent } in &mut self.slots {
            let made = (step.work)(&mut Machine { device, values: &values, ready, tally });
            let made = made.map_err(|cause| Error::Node {
                node: entries[0].describe(),
                cause: cause.into(),
            })?;
            spent.iter().for_each(|it| drop(values.remove(it)));
            for (name, tensor) in step.outputs.iter().zip(made) {
                define(&mut values, name.clone(), tensor);
            }
        }
        Ok(values)
    }
}
