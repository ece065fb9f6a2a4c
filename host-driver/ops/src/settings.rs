//! The parameters of the creation stage: as they are given, and checked against the contract.

use std::collections::BTreeMap;
use std::fmt::Display;

use crate::tensor::MAX_ELEMENTS;
use crate::{DataType, Error, Kind, Metacommand, Result, Stage, Tensor};

/// Names and values from which an [`Operator`](crate::Operator) is created. Each value is text,
/// as on the command line, and letter case does not matter.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Settings(Vec<(String, String)>);

impl Settings {
    /// No settings.
    pub fn new() -> Self {
        Self::default()
    }

    /// These settings and one more. A [`Tensor`] or a list like `"2, 2"` will do as a value.
    #[must_use]
    pub fn with(mut self, name: &str, value: impl Display) -> Self {
        self.0.push((name.into(), value.to_string()));
        self
    }
}

#[derive(Clone, Debug, PartialEq)]
enum Value {
    Tensor(Tensor),
    Flag(bool),
    Integers(Vec<usize>),
    Real(f32),
    Choice(&'static str),
}

/// Settings that a metacommand takes, each with a value of its kind.
#[derive(Clone, Debug)]
pub(crate) struct Given {
    pub metacommand: &'static Metacommand,
    values: BTreeMap<&'static str, Value>,
}

impl PartialEq for Given {
    fn eq(&self, other: &Self) -> bool {
        self.metacommand.name == other.metacommand.name && self.values == other.values
    }
}

pub(crate) fn numbers(text: &str) -> Option<Vec<usize>> {
    let items = text.trim().split_terminator(',');
    items.map(|it| it.trim().parse().ok().filter(|&it| it <= MAX_ELEMENTS)).collect()
}

fn parse(kind: Kind, text: &str) -> Result<Value, String> {
    let text = text.trim().to_ascii_lowercase();
    match kind {
        Kind::Flag => text.parse().map(Value::Flag).map_err(|_| "true or false".into()),
        Kind::Integer => (numbers(&text).filter(|it| it.len() == 1).map(Value::Integers))
            .ok_or(format!("a whole number from 0 to {MAX_ELEMENTS}")),
        Kind::Integers => numbers(text.trim_matches(['[', ']', '(', ')']))
            .map(Value::Integers)
            .ok_or(format!("whole numbers from 0 to {MAX_ELEMENTS}, with commas between them")),
        Kind::Real => (text.parse().ok().filter(|it: &f32| it.is_finite()).map(Value::Real))
            .ok_or("a finite number".into()),
        Kind::Choice(words) => (words.iter().find(|&&it| it == text).map(|it| Value::Choice(it)))
            .ok_or(format!("one of {}", words.join(", "))),
        Kind::Tensor | Kind::Input | Kind::Output => {
            Tensor::parse(&text).map(Value::Tensor).ok_or("a tensor like int8[64, 32]".into())
        }
    }
}

impl Given {
    pub fn check(metacommand: &'static Metacommand, settings: &Settings) -> Result<Self> {
        let parameters = metacommand.parameters(Stage::Creation);
        let mut values = BTreeMap::new();
        for (name, text) in &settings.0 {
            let found = parameters.iter().find(|it| it.name.eq_ignore_ascii_case(name));
            let parameter = found.ok_or_else(|| Error::UnknownParameter {
                metacommand: metacommand.name,
                name: name.clone(),
                known: parameters.iter().map(|it| it.name).collect(),
            })?;
            let value = parse(parameter.kind, text)
                .map_err(|expected| invalid(parameter.name, format!("{text:?}"), expected))?;
            if let Value::Tensor(tensor) = &value {
                tensor.check_limits(parameter.name)?;
            }
            if values.insert(parameter.name, value).is_some() {
                return Err(Error::Repeated(parameter.name.into()));
            }
        }
        match parameters.iter().find(|it| it.is_required && !values.contains_key(it.name)) {
            Some(missing) => {
                Err(Error::Missing { metacommand: metacommand.name, name: missing.name })
            }
            None => Ok(Self { metacommand, values }),
        }
    }

    pub fn has(&self, name: &str) -> bool {
        self.values.contains_key(name)
    }

    pub fn optional_tensor(&self, name: &str) -> Option<&Tensor> {
        let Value::Tensor(tensor) = self.values.get(name)? else { return None };
        Some(tensor)
    }

    /// A tensor that the contract requires.
    pub fn tensor(&self, name: &str) -> &Tensor {
        self.optional_tensor(name).expect("required tensors are checked for")
    }

    /// A required tensor of one of these types, with at least `rank` axes.
    pub fn typed(&self, name: &'static str, types: &[DataType], rank: usize) -> Result<&Tensor> {
        let tensor = self.tensor(name);
        let names: Vec<_> = types.iter().map(|it| it.name()).collect();
        if !types.contains(&tensor.data_type) {
            return Err(invalid(name, tensor, format!("of {}", names.join(" or "))));
        }
        if tensor.shape.len() < rank {
            return Err(invalid(name, tensor, format!("of {rank} axes or more")));
        }
        Ok(tensor)
    }

    pub fn flag(&self, name: &str, default: bool) -> bool {
        if let Some(&Value::Flag(flag)) = self.values.get(name) { flag } else { default }
    }

    pub fn integers(&self, name: &str) -> Option<&[usize]> {
        let Value::Integers(numbers) = self.values.get(name)? else { return None };
        Some(numbers)
    }

    pub fn integer(&self, name: &str) -> Option<usize> {
        self.integers(name).map(|it| it[0])
    }

    pub fn real(&self, name: &str, default: f32) -> f32 {
        if let Some(&Value::Real(real)) = self.values.get(name) { real } else { default }
    }

    pub fn choice(&self, name: &str) -> Option<&'static str> {
        let Value::Choice(word) = self.values.get(name)? else { return None };
        Some(word)
    }

    /// Refuses two tensors, unless `holds`.
    pub fn agree(&self, names: [&'static str; 2], holds: bool, rule: &str) -> Result<()> {
        if holds {
            return Ok(());
        }
        let [first, second] = names.map(|name| (name, self.tensor(name).clone()));
        Err(Error::Mismatch { first, second, rule: rule.into() })
    }

    /// The shape to which numpy would broadcast two tensors.
    pub fn broadcast(&self, names: [&'static str; 2]) -> Result<Vec<usize>> {
        let [first, second] = names.map(|name| &self.tensor(name).shape);
        let (mut shape, short) = if first.len() < second.len() {
            (second.clone(), first)
        } else {
            (first.clone(), second)
        };
        for (length, &other) in shape.iter_mut().rev().zip(short.iter().rev()) {
            let rule = "their lengths, from the last on, must be equal or 1";
            self.agree(names, *length == other || *length == 1 || other == 1, rule)?;
            *length = other.max(*length);
        }
        Ok(shape)
    }

    /// Refuses the optional tensor `name`, unless it is as `expected`, which follows from `other`.
    pub fn expect(&self, name: &'static str, expected: &Tensor, other: &'static str) -> Result<()> {
        let is_right = self.optional_tensor(name).is_none_or(|it| it == expected);
        self.agree([name, other], is_right, &format!("{name} must then be {expected}"))
    }
}

pub(crate) fn invalid(name: &'static str, value: impl Display, expected: impl Display) -> Error {
    Error::InvalidValue { name, value: value.to_string(), expected: expected.to_string() }
}
