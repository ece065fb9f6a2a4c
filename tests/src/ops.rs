//! Runs metacommands on arrays of numbers, and computes in plain Rust what they should give.

pub mod reference;

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use bennu::{Buffer, Device, DeviceOptions, Statistics};
use bennu_ops::{CommandList, DataType, Operator, PERSISTENT, Settings, Stage, Tensor};
use half::bf16;

/// A tensor with its values, each of which its type holds exactly.
#[derive(Clone, Debug, PartialEq)]
pub struct Array {
    /// Its type and shape.
    pub tensor: Tensor,
    /// In row-major order.
    pub values: Vec<f64>,
}

impl Array {
    /// Integers of the type's whole range, but of 20 bits for `int32`; or floats from -1 to 1.
    pub fn random(random: &mut fastrand::Rng, data_type: DataType, shape: &[usize]) -> Self {
        let tensor = Tensor::new(data_type, shape);
        let value = |_| match data_type {
            DataType::Int8 => random.i8(..).into(),
            DataType::Int16 => random.i16(..).into(),
            DataType::Int32 => random.i32(-1 << 19..1 << 19).into(),
            _ => bf16::from_f64(2.0 * random.f64() - 1.0).into(),
        };
        Self { values: (0..tensor.elements()).map(value).collect(), tensor }
    }

    /// An array of bfloat16 with `change` made to each value.
    pub fn map(mut self, change: impl Fn(f64) -> f64) -> Self {
        self.values.iter_mut().for_each(|it| *it = bf16::from_f64(change(*it)).into());
        self
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.tensor.shape
    }

    /// The value at an index for each axis.
    pub fn at(&self, index: &[usize]) -> f64 {
        self.values[index.iter().zip(self.shape()).fold(0, |at, (it, length)| at * length + it)]
    }

    /// The contents of its buffer.
    pub fn to_bytes(&self) -> Vec<u8> {
        let data_type = self.tensor.data_type;
        let element = |&value: &f64| {
            let bits = match data_type {
                DataType::Bf16 => bf16::from_f64(value).to_bits().into(),
                DataType::Float32 => (value as f32).to_bits(),
                _ => (value as i32).cast_unsigned(),
            };
            bits.to_le_bytes().into_iter().take(data_type.bytes())
        };
        let mut bytes: Vec<_> = self.values.iter().flat_map(element).collect();
        // As bfloat16 this is not a number, so an operator that uses it shows.
        bytes.resize(self.tensor.buffer_bytes(), 0xFF);
        bytes
    }

    /// The array in a buffer.
    pub fn from_bytes(tensor: Tensor, bytes: &[u8]) -> Self {
        let element = |bytes: &[u8]| match (tensor.data_type, bytes) {
            (DataType::Bf16, &[low, high]) => bf16::from_le_bytes([low, high]).into(),
            (DataType::Float32, &[a, b, c, d]) => f32::from_le_bytes([a, b, c, d]).into(),
            (_, &[a, b, c, d]) => i32::from_le_bytes([a, b, c, d]).into(),
            (_, &[low, high]) => i16::from_le_bytes([low, high]).into(),
            _ => f64::from(bytes[0].cast_signed()),
        };
        let elements = bytes.chunks(tensor.data_type.bytes()).take(tensor.elements());
        Self { values: elements.map(element).collect(), tensor }
    }
}

/// A metacommand with its options and its input tensors.
#[derive(Clone, Debug)]
pub struct Call {
    name: &'static str,
    settings: Settings,
    inputs: BTreeMap<&'static str, Array>,
}

/// What a [`Call`] gave.
pub struct Outcome {
    /// The operator that ran.
    pub operator: Operator,
    /// By name.
    pub outputs: BTreeMap<&'static str, Array>,
    /// Of its execution.
    pub statistics: Statistics,
}

impl Call {
    /// A call with no settings yet.
    pub fn new(name: &'static str) -> Self {
        Self { name, settings: Settings::new(), inputs: BTreeMap::new() }
    }

    /// Adds an option.
    pub fn with(mut self, name: &str, value: impl std::fmt::Display) -> Self {
        self.settings = self.settings.with(name, value);
        self
    }

    /// Adds a tensor, if there is one.
    pub fn input<'a>(mut self, name: &'static str, array: impl Into<Option<&'a Array>>) -> Self {
        let Some(array) = array.into() else { return self };
        self.inputs.insert(name, array.clone());
        self.with(name, &array.tensor)
    }

    /// Its name and settings.
    pub fn describe(&self) -> String {
        format!("{} {:?}", self.name, self.settings)
    }

    /// Initializes and executes it, on buffers that start with no zero in them. A finding is an error.
    pub fn run(&self, options: &DeviceOptions) -> Result<Outcome> {
        let (operator, device) =
            (Operator::create(self.name, &self.settings)?, Device::open_with(options)?);
        let (mut buffers, mut statistics) =
            (BTreeMap::<&str, Buffer>::new(), Statistics::default());
        for stage in [Stage::Initialization, Stage::Execution] {
            buffers.retain(|&name, _| name == PERSISTENT);
            for binding in operator.bindings(stage) {
                if !buffers.contains_key(binding.name) {
                    let given = self.inputs.get(binding.name).map(Array::to_bytes);
                    let bytes = given.unwrap_or_else(|| vec![0xFF; binding.bytes]);
                    buffers.insert(binding.name, device.create_buffer_from(bytes)?);
                }
            }
            let (mut list, bound) =
                (CommandList::new(), Vec::from_iter(buffers.iter().map(|it| (*it.0, it.1))));
            match stage {
                Stage::Initialization => list.initialize(&operator, &bound)?,
                _ => list.execute(&operator, &bound)?,
            }
            let commands = list.close(&device)?;
            let submission = commands.submit()?;
            statistics = submission.wait()?;
            if let Some(finding) = submission.fences().iter().flat_map(|it| it.findings()).next() {
                bail!("{finding}");
            }
        }
        let mut outputs = BTreeMap::new();
        for binding in operator.bindings(Stage::Execution) {
            if let Some(tensor) = binding.tensor.filter(|_| binding.is_output) {
                outputs.insert(
                    binding.name,
                    Array::from_bytes(tensor, &buffers[binding.name].read()?),
                );
            }
        }
        Ok(Outcome { operator, outputs, statistics })
    }
}
