//! Labels and constants, and what directives say of them.

use std::collections::HashMap;

use super::AssemblyErrorKind;
use super::expression::Expression;
use crate::object::{Binding, Role};

#[derive(Clone, Copy, Debug)]
pub(super) enum Meaning {
    /// Only `.set` makes one that may change.
    Constant {
        value: i64,
        may_change: bool,
    },
    Label {
        section: usize,
        offset: usize,
    },
}

#[derive(Clone, Debug)]
pub(super) struct Name {
    /// As its definition spells it.
    pub spelling: String,
    pub meaning: Option<Meaning>,
    pub binding: Binding,
    pub role: Role,
}

/// Names in the order of their first mention. Letter case does not tell them apart.
#[derive(Clone, Debug, Default)]
pub(super) struct Symbols {
    pub all: Vec<Name>,
    numbers: HashMap<String, usize>,
}

impl Symbols {
    pub fn mention(&mut self, name: &str) -> usize {
        *self.numbers.entry(name.to_lowercase()).or_insert_with(|| {
            let (binding, role) = Default::default();
            self.all.push(Name { spelling: name.into(), meaning: None, binding, role });
            self.all.len() - 1
        })
    }

    pub fn define(&mut self, name: &str, meaning: Meaning) -> Result<usize, AssemblyErrorKind> {
        let number = self.mention(name);
        let may_change = |it| matches!(it, Meaning::Constant { may_change: true, .. });
        let own = &mut self.all[number];
        match own.meaning.replace(meaning) {
            Some(old) if !(may_change(old) && may_change(meaning)) => {
                return Err(AssemblyErrorKind::Redefined(name.into()));
            }
            _ => own.spelling = name.into(),
        }
        Ok(number)
    }

    pub fn parse(&self, text: &str) -> Result<Expression, AssemblyErrorKind> {
        Expression::parse(text, |name| {
            match self.all[*self.numbers.get(&name.to_lowercase())?].meaning? {
                Meaning::Constant { value, .. } => Some(value),
                Meaning::Label { .. } => None,
            }
        })
    }
}
