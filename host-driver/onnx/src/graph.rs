//! An ONNX graph, as ONNX Runtime shows it after its own basic optimisations.

use std::collections::{HashMap, HashSet};

use crate::tensor::{Element, Raw};

#[derive(Clone, Debug)]
pub(crate) enum Attribute {
    Integers(Vec<i64>),
    Real(f32),
    Texts(Vec<String>),
    Other,
}

#[derive(Clone, Debug)]
pub(crate) struct Node {
    /// Its place in the graph's order.
    pub index: usize,
    pub name: String,
    /// With its domain before it, unless that is ONNX's own.
    pub op: String,
    /// The operator set in which the operator last changed.
    pub version: i32,
    /// One that is left out has an empty name.
    pub inputs: Vec<String>,
    pub outputs: Vec<String>,
    /// The values that its subgraphs use.
    pub captures: Vec<String>,
    pub attributes: HashMap<String, Attribute>,
    /// The provider that already has it.
    pub provider: Option<String>,
}

/// The length of an axis, before any run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Length {
    Fixed(usize),
    Named(String),
    Unknown,
}

/// What is known of a value before any run.
#[derive(Default)]
pub(crate) struct Value<'a> {
    /// None unless it is a tensor of a type that we read.
    pub element: Option<Element>,
    pub shape: Option<Vec<Length>>,
    pub constant: Option<Raw<'a>>,
    pub is_output: bool,
    /// [`Graph::new`] fills these two in.
    pub producer: Option<usize>,
    pub consumers: Vec<usize>,
}

pub(crate) struct Graph<'a> {
    /// Tells it from the model's other graphs.
    pub key: String,
    /// Each comes after those whose outputs it uses.
    pub nodes: Vec<Node>,
    values: HashMap<String, Value<'a>>,
}

impl Node {
    pub fn input(&self, at: usize) -> Option<&str> {
        self.inputs.get(at).map(String::as_str).filter(|it| !it.is_empty())
    }

    /// All the values that it reads.
    pub fn uses(&self) -> impl Iterator<Item = &String> {
        self.inputs.iter().chain(&self.captures).filter(|it| !it.is_empty())
    }

    pub fn output(&self) -> &str {
        self.outputs.first().map_or("", String::as_str)
    }

    /// Of two inputs, the one that is not `name`.
    pub fn other_input(&self, name: &str) -> &str {
        &self.inputs[usize::from(self.inputs[0] == name)]
    }

    pub fn integers(&self, name: &str) -> Option<&[i64]> {
        let Attribute::Integers(values) = self.attributes.get(name)? else { return None };
        Some(values)
    }

    pub fn integer(&self, name: &str, default: i64) -> i64 {
        self.integers(name).and_then(|it| it.first().copied()).unwrap_or(default)
    }

    pub fn flag(&self, name: &str) -> bool {
        self.integer(name, 0) != 0
    }

    pub fn real(&self, name: &str) -> Option<f32> {
        let &Attribute::Real(value) = self.attributes.get(name)? else { return None };
        Some(value)
    }

    pub fn texts(&self, name: &str) -> &[String] {
        if let Some(Attribute::Texts(texts)) = self.attributes.get(name) { texts } else { &[] }
    }

    pub fn text(&self, name: &str) -> &str {
        self.texts(name).first().map_or("", String::as_str)
    }

    /// Its name, or else that of an output.
    pub fn label(&self) -> &str {
        [&self.name].into_iter().chain(&self.outputs).find(|it| !it.is_empty()).unwrap_or(&self.op)
    }
}

impl<'a> Graph<'a> {
    /// `values` has an entry for each name that a node has.
    pub fn new(key: String, nodes: Vec<Node>, mut values: HashMap<String, Value<'a>>) -> Self {
        for node in &nodes {
            for name in node.uses().collect::<HashSet<_>>() {
                values.entry(name.clone()).or_default().consumers.push(node.index);
            }
            for name in node.outputs.iter().filter(|it| !it.is_empty()) {
                values.entry(name.clone()).or_default().producer = Some(node.index);
            }
        }
        // A run tells such a length, if the value passes to or from the array.
        for (name, value) in &mut values {
            for (axis, length) in value.shape.iter_mut().flatten().enumerate() {
                if *length == Length::Unknown {
                    *length = Length::Named(format!("{name}[{axis}]"));
                }
            }
        }
        values.insert(String::new(), Value::default());
        Self { key, nodes, values }
    }

    pub fn value(&self, name: &str) -> &Value<'a> {
        &self.values[name]
    }

    pub fn producer(&self, name: &str) -> Option<&Node> {
        self.value(name).producer.map(|it| &self.nodes[it])
    }

    pub fn consumers(&self, name: &str) -> impl Iterator<Item = &Node> {
        self.value(name).consumers.iter().map(|&it| &self.nodes[it])
    }

    pub fn is_used(&self, name: &str) -> bool {
        self.value(name).is_output || !self.value(name).consumers.is_empty()
    }

    /// The node that uses a value, if nothing else does.
    pub fn only_consumer(&self, name: &str) -> Option<&Node> {
        let &Value { is_output: false, ref consumers, .. } = self.value(name) else { return None };
        if let [only] = consumers[..] { Some(&self.nodes[only]) } else { None }
    }

    pub fn rank(&self, name: &str) -> Option<usize> {
        self.value(name).shape.as_ref().map(Vec::len)
    }

    /// Whether a value is known to have one element.
    pub fn is_single(&self, name: &str) -> bool {
        let shape = self.value(name).shape.as_ref();
        shape.is_some_and(|it| it.iter().all(|length| *length == Length::Fixed(1)))
    }

    /// The number in a constant that has one, and at most one axis.
    pub fn scalar(&self, name: &str) -> Option<f64> {
        let raw = self.value(name).constant.as_ref();
        let raw = raw.filter(|it| it.shape.len() <= 1 && self.is_single(name))?;
        Some(raw.element.read(raw.bytes))
    }
}
