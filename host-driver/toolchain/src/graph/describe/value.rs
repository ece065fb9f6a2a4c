//! Integers that follow from a node's loop indices, so that the builder can know them too.

use std::ops;
use std::sync::Arc;

/// The index of one of a node's loops. It counts from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Index(pub(crate) usize);

/// A 32-bit expression of constants and loop indices, made with `+ - * / %` and the methods below.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Value(pub(crate) Term);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Term {
    Constant(i32),
    Index(usize),
    /// The operator, its operands, and the number of operators in all.
    Operation(Operator, Arc<[Value; 2]>, u32),
    /// It overflowed, divided by zero or grew past [`MAX_OPERATORS`].
    Invalid,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operator {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    Min,
    Max,
    Less,
}

const MAX_OPERATORS: u32 = 256;

impl Operator {
    fn apply(self, a: i32, b: i32) -> Option<i32> {
        match self {
            Self::Add => a.checked_add(b),
            Self::Sub => a.checked_sub(b),
            Self::Mul => a.checked_mul(b),
            Self::Div => a.checked_div(b),
            Self::Rem => a.checked_rem(b),
            Self::Min => Some(a.min(b)),
            Self::Max => Some(a.max(b)),
            Self::Less => Some((a < b).into()),
        }
    }
}

impl Value {
    /// The lesser of the two.
    #[must_use]
    pub fn min(self, other: impl Into<Self>) -> Self {
        self.combine(Operator::Min, other.into())
    }

    /// The greater of the two.
    #[must_use]
    pub fn max(self, other: impl Into<Self>) -> Self {
        self.combine(Operator::Max, other.into())
    }

    /// 1 if this is less than `other`, and otherwise 0.
    #[must_use]
    pub fn less_than(self, other: impl Into<Self>) -> Self {
        self.combine(Operator::Less, other.into())
    }

    pub(crate) fn evaluate(&self, indices: &[i32]) -> Option<i32> {
        match &self.0 {
            Term::Constant(value) => Some(*value),
            Term::Index(level) => indices.get(*level).copied(),
            Term::Operation(operator, operands, _) => {
                operator.apply(operands[0].evaluate(indices)?, operands[1].evaluate(indices)?)
            }
            Term::Invalid => None,
        }
    }

    fn operators(&self) -> u32 {
        if let Term::Operation(.., operators) = self.0 { operators } else { 0 }
    }

    fn combine(self, operator: Operator, other: Self) -> Self {
        let operators = self.operators() + other.operators() + 1;
        match (operator, &self.0, &other.0) {
            (_, &Term::Constant(a), &Term::Constant(b)) => {
                Self(operator.apply(a, b).map_or(Term::Invalid, Term::Constant))
            }
            (Operator::Add | Operator::Sub, _, Term::Constant(0)) => self,
            (Operator::Add, Term::Constant(0), _) => other,
            _ if operators > MAX_OPERATORS => Self(Term::Invalid),
            _ => Self(Term::Operation(operator, Arc::new([self, other]), operators)),
        }
    }
}

impl From<i32> for Value {
    fn from(value: i32) -> Self {
        Self(Term::Constant(value))
    }
}

impl From<usize> for Value {
    fn from(value: usize) -> Self {
        Self(value.try_into().map_or(Term::Invalid, Term::Constant))
    }
}

impl From<Index> for Value {
    fn from(Index(level): Index) -> Self {
        Self(Term::Index(level))
    }
}

macro_rules! operators {
    ($($name:ident $method:ident),*) => {$(
        impl<T: Into<Value>> ops::$name<T> for Value {
            type Output = Self;
            fn $method(self, other: T) -> Self {
                self.combine(Operator::$name, other.into())
            }
        }

        impl<T: Into<Value>> ops::$name<T> for Index {
            type Output = Value;
            fn $method(self, other: T) -> Value {
                Value::from(self).combine(Operator::$name, other.into())
            }
        }
    )*};
}

operators!(Add add, Sub sub, Mul mul, Div div, Rem rem);
