//! Labels, constants and the expressions that use them.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use bennu_isa::parse_integer;

use super::AssemblyErrorKind;
use super::source::is_name;

#[derive(Clone, Copy, Debug)]
enum Symbol {
    Constant(i64),
    Label(usize),
}

/// Symbols by lower-case name.
#[derive(Clone, Debug, Default)]
pub(super) struct Symbols(HashMap<String, Symbol>);

impl Symbols {
    /// Reserves the name of a label whose address comes later.
    pub fn declare_label(&mut self, name: &str) -> Result<(), AssemblyErrorKind> {
        self.define(name, Symbol::Label(0))
    }

    pub fn settle_label(&mut self, name: &str, address: usize) {
        self.0.insert(name.to_lowercase(), Symbol::Label(address));
    }

    pub fn define_constant(
        &mut self,
        name: &str,
        expression: &str,
    ) -> Result<(), AssemblyErrorKind> {
        self.define(name, Symbol::Constant(self.constant(expression)?))
    }

    pub fn label(&self, name: &str) -> Option<usize> {
        match self.get(name)? {
            Symbol::Label(address) => Some(address),
            Symbol::Constant(_) => None,
        }
    }

    /// The value of an expression, once every label is settled.
    pub fn evaluate(&self, expression: &str) -> Result<i64, AssemblyErrorKind> {
        evaluate(expression, |name| match self.get(name) {
            Some(Symbol::Constant(value)) => Ok(value),
            Some(Symbol::Label(address)) => Ok(address as i64),
            None => Err(AssemblyErrorKind::Undefined(name.into())),
        })
    }

    /// The value of an expression that may use only the constants defined so far.
    pub fn constant(&self, expression: &str) -> Result<i64, AssemblyErrorKind> {
        evaluate(expression, |name| match self.get(name) {
            Some(Symbol::Constant(value)) => Ok(value),
            _ => Err(AssemblyErrorKind::NotConstant(name.into())),
        })
    }

    /// The value of an expression if it is known yet, and otherwise zero. That is enough to size
    /// a bundle, because no constant decides which slot an instruction takes.
    pub fn provisional(&self, expression: &str) -> Result<i64, AssemblyErrorKind> {
        match self.constant(expression) {
            Err(AssemblyErrorKind::NotConstant(_)) => Ok(0),
            result => result,
        }
    }

    fn get(&self, name: &str) -> Option<Symbol> {
        self.0.get(&name.to_lowercase()).copied()
    }

    fn define(&mut self, name: &str, symbol: Symbol) -> Result<(), AssemblyErrorKind> {
        match self.0.entry(name.to_lowercase()) {
            Entry::Occupied(_) => Err(AssemblyErrorKind::Redefined(name.into())),
            Entry::Vacant(entry) => {
                entry.insert(symbol);
                Ok(())
            }
        }
    }
}

/// Evaluates a sum of products, which Peano may have wrapped in one pair of parentheses.
fn evaluate(
    expression: &str,
    look_up: impl Fn(&str) -> Result<i64, AssemblyErrorKind>,
) -> Result<i64, AssemblyErrorKind> {
    let expression = expression.trim();
    let malformed = || AssemblyErrorKind::MalformedExpression(expression.into());
    let inner =
        expression.strip_prefix('(').and_then(|rest| rest.strip_suffix(')')).unwrap_or(expression);

    let (mut sum, mut product) = (0i64, 1i64);
    let mut complete = false;
    for piece in inner.split_inclusive(['+', '-', '*']) {
        let factor = piece.trim_end_matches(['+', '-', '*']);
        let operator = &piece[factor.len()..];
        let value = match (factor.trim(), operator) {
            ("", "+") => 1,
            ("", "-") => -1,
            (name, _) if is_name(name) => look_up(name)?,
            (number, _) => parse_integer(number).ok_or_else(malformed)?,
        };
        product = product.checked_mul(value).ok_or_else(malformed)?;
        if operator != "*" && !factor.trim().is_empty() {
            sum = sum.checked_add(product).ok_or_else(malformed)?;
            product = if operator == "-" { -1 } else { 1 };
        }
        complete = operator.is_empty();
    }
    if complete { Ok(sum) } else { Err(malformed()) }
}
