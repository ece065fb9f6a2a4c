//! Expressions, with C's operators and their precedence.

use bennu_isa::parse_integer;

use super::AssemblyErrorKind;
use super::source::is_name_letter;

const MAX_NESTING: usize = 64;

type Apply = fn(i64, i64) -> Option<i64>;

/// Each with how tightly it binds. One that starts another comes after it.
const BINARY: [(&str, u8, Apply); 16] = [
    ("<<", 6, |a, b| a.checked_mul(1i64.checked_shl(b.try_into().ok()?)?)),
    (">>", 6, |a, b| a.checked_shr(b.try_into().ok()?)),
    ("<=", 5, |a, b| Some((a <= b).into())),
    (">=", 5, |a, b| Some((a >= b).into())),
    ("==", 4, |a, b| Some((a == b).into())),
    ("!=", 4, |a, b| Some((a != b).into())),
    ("<", 5, |a, b| Some((a < b).into())),
    (">", 5, |a, b| Some((a > b).into())),
    ("*", 8, i64::checked_mul),
    ("/", 8, i64::checked_div),
    ("%", 8, i64::checked_rem),
    ("+", 7, i64::checked_add),
    ("-", 7, i64::checked_sub),
    ("&", 3, |a, b| Some(a & b)),
    ("^", 2, |a, b| Some(a ^ b)),
    ("|", 1, |a, b| Some(a | b)),
];

/// An expression in which the constants known so far have been put in.
#[derive(Clone, Debug)]
pub(super) struct Expression {
    text: String,
    /// Operators follow their operands.
    terms: Vec<Term>,
}

#[derive(Clone, Debug)]
enum Term {
    Number(i64),
    Name(String),
    Operator(&'static str, Apply),
}

/// A number, counted from an address that only the linker will know if there is a `base`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Value {
    pub number: i64,
    pub base: Option<usize>,
}

impl From<i64> for Value {
    fn from(number: i64) -> Self {
        Self { number, base: None }
    }
}

struct Parser<'a, F> {
    rest: &'a str,
    terms: Vec<Term>,
    constant: F,
}

impl Expression {
    pub fn parse(
        text: &str,
        constant: impl Fn(&str) -> Option<i64>,
    ) -> Result<Self, AssemblyErrorKind> {
        let mut parser = Parser { rest: text, terms: Vec::new(), constant };
        let is_whole = parser.binary(0, 0).is_some() && parser.rest.trim().is_empty();
        let it = Self { text: text.trim().into(), terms: parser.terms };
        if is_whole { Ok(it) } else { Err(it.malformed()) }
    }

    /// The name that is all of it, if one is.
    pub fn as_name(&self) -> Option<&str> {
        if let [Term::Name(name)] = &self.terms[..] { Some(name) } else { None }
    }

    /// Its value, if it needs nothing that comes later.
    pub fn constant(&self) -> Result<i64, AssemblyErrorKind> {
        self.evaluate(|name| Err(AssemblyErrorKind::NotConstant(name.into()))).map(|it| it.number)
    }

    pub fn evaluate(
        &self,
        mut look_up: impl FnMut(&str) -> Result<Value, AssemblyErrorKind>,
    ) -> Result<Value, AssemblyErrorKind> {
        let mut stack: Vec<Value> = Vec::new();
        for term in &self.terms {
            let value = match term {
                &Term::Number(number) => number.into(),
                Term::Name(name) => look_up(name)?,
                &Term::Operator(sign, apply) => {
                    let (b, a) = stack.pop().zip(stack.pop()).expect("an operator has operands");
                    let base = match (a.base, sign, b.base) {
                        (base, "+" | "-", None) | (None, "+", base) | (base @ None, _, None) => {
                            base
                        }
                        (a, "-", b) if a == b => None,
                        _ => return Err(AssemblyErrorKind::NotRelocatable(self.text.clone())),
                    };
                    Value {
                        number: apply(a.number, b.number).ok_or_else(|| self.malformed())?,
                        base,
                    }
                }
            };
            stack.push(value);
        }
        Ok(stack[0])
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    fn malformed(&self) -> AssemblyErrorKind {
        AssemblyErrorKind::MalformedExpression(self.text.clone())
    }
}

impl<F: Fn(&str) -> Option<i64>> Parser<'_, F> {
    fn eat(&mut self, sign: &str) -> bool {
        self.rest.trim_start().strip_prefix(sign).map(|rest| self.rest = rest).is_some()
    }

    fn binary(&mut self, above: u8, depth: usize) -> Option<()> {
        self.operand(depth)?;
        while let Some(&(sign, strength, apply)) =
            BINARY.iter().find(|it| self.rest.trim_start().starts_with(it.0))
            && strength > above
        {
            self.eat(sign);
            self.binary(strength, depth)?;
            self.terms.push(Term::Operator(sign, apply));
        }
        Some(())
    }

    fn operand(&mut self, depth: usize) -> Option<()> {
        (depth < MAX_NESTING).then_some(())?;
        if self.eat("(") {
            self.binary(0, depth + 1)?;
            return self.eat(")").then_some(());
        } else if let Some((_, from)) = [("-", 0), ("~", -1)].into_iter().find(|it| self.eat(it.0))
        {
            self.terms.push(Term::Number(from));
            self.operand(depth + 1)?;
            self.terms.push(Term::Operator("-", i64::checked_sub));
            return Some(());
        } else if self.eat("+") {
            return self.operand(depth + 1);
        }
        let rest = self.rest.trim_start();
        let word;
        (word, self.rest) =
            rest.split_at(rest.find(|it| !is_name_letter(it)).unwrap_or(rest.len()));
        self.terms.push(match word.chars().next()? {
            '0'..='9' => Term::Number(parse_integer(word)?),
            _ => (self.constant)(word).map_or_else(|| Term::Name(word.into()), Term::Number),
        });
        Some(())
    }
}
