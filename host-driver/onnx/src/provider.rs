//! The provider of one session, apart from how ONNX Runtime calls it.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use bennu::Device;

use crate::error::{Error, Result};
use crate::graph::Graph;
use crate::machine::Tally;
use crate::partition::Partition;
use crate::report::{Entry, Report};
use crate::steps;
use crate::tensor::{Element, Tensor};

pub(crate) const NAME: &std::ffi::CStr = c"BennuExecutionProvider";

pub(crate) struct Provider {
    device: Device,
    /// Types of operators and names of nodes that the user leaves to the CPU.
    barred: Vec<String>,
    /// What was last offered to ONNX Runtime, which may not take it.
    offered: Vec<Partition>,
    compiled: Vec<Compiled>,
    /// By the key of their graph, which may be shown to us several times.
    on_cpu: BTreeMap<String, Vec<Entry>>,
    /// The lengths of the named axes in the latest run, if there has been one.
    names: Option<HashMap<String, usize>>,
}

struct Compiled {
    partition: Partition,
    inputs: Vec<String>,
    outputs: Vec<String>,
}

impl Provider {
    /// `barred` has commas between its items.
    pub fn new(barred: &str) -> Result<Self> {
        Ok(Self {
            device: Device::open()?,
            barred: barred
                .split(',')
                .map(str::trim)
                .filter(|it| !it.is_empty())
                .map(Into::into)
                .collect(),
            offered: Vec::new(),
            compiled: Vec::new(),
            on_cpu: BTreeMap::new(),
            names: None,
        })
    }

    /// The nodes of each partition that it would run.
    pub fn offer(&mut self, graph: &Graph) -> Vec<Vec<usize>> {
        let (steps, reasons) = steps::claim(graph, &self.barred);
        let entries =
            graph.nodes.iter().zip(reasons).map(|(node, why)| Entry::new(graph, node, why));
        let entries = Vec::from_iter(entries);
        self.offered = Partition::all(graph, steps, &entries);
        let groups = Vec::from_iter(self.offered.iter().map(|it| Vec::from_iter(it.nodes())));
        let mut rest =
            Vec::from_iter(entries.into_iter().zip(&graph.nodes).map(|(entry, node)| {
                (node.provider.as_deref().map(str::as_bytes) != Some(NAME.to_bytes()))
                    .then_some(entry)
            }));
        groups.iter().flatten().for_each(|&it| rest[it] = None);
        self.on_cpu.insert(graph.key.clone(), rest.into_iter().flatten().collect());
        groups
    }

    /// Takes up the offered partition that has become a node with these values, and numbers it.
    pub fn compile(&mut self, inputs: Vec<String>, outputs: Vec<String>) -> Result<usize> {
        let found = self.offered.iter().position(|it| outputs.iter().all(|name| it.makes(name)));
        let found =
            found.ok_or_else(|| Error::Runtime(format!("no partition makes {outputs:?}")))?;
        let mut partition = self.offered.swap_remove(found);
        partition.keep(&outputs);
        self.compiled.push(Compiled { partition, inputs, outputs });
        Ok(self.compiled.len() - 1)
    }

    pub fn start_run(&mut self) {
        self.names = Some(HashMap::new());
        let slots = self.compiled.iter_mut().flat_map(|it| &mut it.partition.slots);
        slots.for_each(|it| it.tally = Tally::default());
    }

    /// Gives the outputs of one compiled partition, with the types that the model declares.
    pub fn run(&mut self, number: usize, given: Vec<Tensor>) -> Result<Vec<(Tensor, Element)>> {
        let Compiled { partition, inputs, outputs } = &mut self.compiled[number];
        let given = inputs.iter().cloned().zip(given).collect();
        let values = partition.run(&self.device, given, self.names.get_or_insert_default())?;
        let outputs = outputs.iter().map(|name| {
            let made = values.get(name).cloned().zip(partition.element(name));
            made.ok_or_else(|| Error::Runtime(format!("no step made {name:?}")))
        });
        outputs.collect()
    }

    pub fn write_report(&self, path: &Path) -> Result<()> {
        let slots = self.compiled.iter().flat_map(|it| &it.partition.slots);
        let report = Report::new(self.on_cpu.values().flatten(), slots, self.names.as_ref());
        let json = serde_json::to_string_pretty(&report).expect("a report is plain data");
        std::fs::write(path, json).map_err(|cause| Error::Report { path: path.into(), cause })
    }
}
