//! Assembly text to instructions and bundles, in the syntax of Peano (llvm-aie).

use std::collections::HashMap;
use std::str::FromStr;
use std::sync::LazyLock;

use crate::{
    Bundle, BundleError, Instruction, Operand, OperandError, OperandKind, OperandSpec, Spec,
};

/// Why text is not an instruction or a bundle.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ParseError {
    /// There is no instruction at all.
    #[error("expected an instruction")]
    Empty,
    /// No instruction has this mnemonic.
    #[error("unknown instruction `{}`", .0.escape_debug())]
    UnknownMnemonic(String),
    /// The operands' number or punctuation fits no form of the instruction.
    #[error("expected {}", .0.iter().map(|syntax| format!("`{syntax}`")).collect::<Vec<_>>().join(" or "))]
    Shape(Vec<&'static str>),
    /// An operand is the wrong register, or is out of range.
    #[error("`{mnemonic}` cannot take `{}` here; expected {}", found.escape_debug(), expected.join(", or "))]
    Unsuitable {
        /// The instruction.
        mnemonic: &'static str,
        /// The operand as written.
        found: String,
        /// What each form of the instruction takes in its place.
        expected: Vec<String>,
    },
    /// What follows a `#` has no value.
    #[error("`{}` is not a number", .0.escape_debug())]
    NotANumber(String),
    /// The operands are each valid, but not together.
    #[error(transparent)]
    Operands(#[from] OperandError),
    /// The instructions cannot issue together.
    #[error(transparent)]
    Bundle(#[from] BundleError),
}

/// An instruction and the tokens of its syntax after the mnemonic.
type Form = (&'static Spec, Vec<&'static str>);

static FORMS: LazyLock<HashMap<&str, Vec<Form>>> = LazyLock::new(|| {
    let mut forms = HashMap::<_, Vec<_>>::new();
    for spec in Spec::all() {
        forms
            .entry(spec.mnemonic)
            .or_default()
            .push((spec, tokens(&spec.syntax[spec.mnemonic.len()..])));
    }
    forms
});

/// Reads a decimal, `0x` or `0b` integer with an optional sign.
pub fn parse_integer(text: &str) -> Option<i64> {
    let magnitude = text.strip_prefix(['-', '+']).unwrap_or(text).to_ascii_lowercase();
    let (digits, radix) = match magnitude.split_at_checked(2) {
        Some(("0x", digits)) => (digits, 16),
        Some(("0b", digits)) => (digits, 2),
        _ => (magnitude.as_str(), 10),
    };
    let value =
        i64::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with(['-', '+']))?;
    Some(if text.starts_with('-') { -value } else { value })
}

impl Instruction {
    /// Parses one instruction in any letter case. `evaluate` gives the value of what follows a `#`.
    pub fn parse_with<E: From<ParseError>>(
        text: &str,
        mut evaluate: impl FnMut(&str) -> Result<i64, E>,
    ) -> Result<Self, E> {
        let text = text.trim();
        let (mnemonic, rest) =
            text.split_at(text.find(|c: char| c.is_whitespace() || c == '[').unwrap_or(text.len()));
        let forms =
            FORMS.get(mnemonic.to_ascii_lowercase().as_str()).ok_or_else(|| match text {
                "" => ParseError::Empty,
                _ => ParseError::UnknownMnemonic(mnemonic.into()),
            })?;
        let mut words = Vec::new();
        for text in tokens(rest) {
            let value =
                text.strip_prefix('#').map(|constant| evaluate(constant.trim())).transpose()?;
            words.push(Word { text, value });
        }
        Ok(choose_form(forms, &words)?)
    }
}

impl Bundle {
    /// Parses instructions separated by `;`, as [`Instruction::parse_with`] does each.
    pub fn parse_with<E: From<ParseError>>(
        text: &str,
        mut evaluate: impl FnMut(&str) -> Result<i64, E>,
    ) -> Result<Self, E> {
        let parts = text.split(';').filter(|part| !part.trim().is_empty());
        let instructions = parts.map(|part| Instruction::parse_with(part, &mut evaluate));
        let instructions = instructions.collect::<Result<Vec<_>, E>>()?;
        if instructions.is_empty() {
            return Err(ParseError::Empty.into());
        }
        Ok(Self::new(&instructions).map_err(ParseError::from)?)
    }
}

impl FromStr for Instruction {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        Self::parse_with(text, literal)
    }
}

impl FromStr for Bundle {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        Self::parse_with(text, literal)
    }
}

fn literal(text: &str) -> Result<i64, ParseError> {
    parse_integer(text).ok_or_else(|| ParseError::NotANumber(text.into()))
}

/// A token, and its value if it is a constant.
struct Word<'a> {
    text: &'a str,
    value: Option<i64>,
}

const PUNCTUATION: [char; 3] = [',', '[', ']'];

/// Splits text into punctuation marks and what stands between them.
fn tokens(text: &str) -> Vec<&str> {
    let pieces = text.split_inclusive(PUNCTUATION).flat_map(|piece| {
        let word = piece.trim_end_matches(PUNCTUATION);
        [word.trim(), &piece[word.len()..]]
    });
    pieces.filter(|token| !token.is_empty()).collect()
}

/// Finds the form that accepts `words`, or blames the word at which the closest forms gave up.
fn choose_form(forms: &[Form], words: &[Word]) -> Result<Instruction, ParseError> {
    let same_shape = |pattern: &[&str]| {
        let agree = |(token, word): (&&str, &Word)| {
            *token == word.text
                || !(token.starts_with(PUNCTUATION) || word.text.starts_with(PUNCTUATION))
        };
        pattern.len() == words.len() && pattern.iter().zip(words).all(agree)
    };
    let mut refusals = Vec::new();
    for form in forms.iter().filter(|(_, pattern)| same_shape(pattern)) {
        match read_operands(form, words) {
            Ok(operands) => return Ok(Instruction::new(form.0, &operands)?),
            Err(refusal) => refusals.push(refusal),
        }
    }
    let Some(furthest) = refusals.iter().map(|refusal| refusal.at).max() else {
        return Err(ParseError::Shape(distinct(forms.iter().map(|(spec, _)| spec.syntax))));
    };
    let closest = refusals.iter().filter(|refusal| refusal.at == furthest);
    Err(ParseError::Unsuitable {
        mnemonic: forms[0].0.mnemonic,
        found: words[furthest].text.into(),
        expected: distinct(
            closest
                .map(|refusal| refusal.field.map_or(refusal.token.into(), OperandSpec::describe)),
        ),
    })
}

/// The word that a form does not accept, and what the form has in its place.
struct Refusal {
    at: usize,
    token: &'static str,
    field: Option<&'static OperandSpec>,
}

fn read_operands((spec, pattern): &Form, words: &[Word]) -> Result<Vec<Operand>, Refusal> {
    let mut operands = Vec::new();
    for (at, (&token, word)) in pattern.iter().zip(words).enumerate() {
        if token.starts_with('{') {
            let field = &spec.operands[operands.len()];
            operands.push(read_operand(field, word).ok_or(Refusal {
                at,
                token,
                field: Some(field),
            })?);
        } else if !token.eq_ignore_ascii_case(word.text) {
            return Err(Refusal { at, token, field: None });
        }
    }
    Ok(operands)
}

fn read_operand(field: &OperandSpec, word: &Word) -> Option<Operand> {
    if let OperandKind::Register(class) = field.kind {
        let named = class
            .registers()
            .find(|register| register.assembly_name().eq_ignore_ascii_case(word.text));
        return named.map(Operand::Register);
    }
    let value = match u32::try_from(word.value?) {
        // A field of 32 bits takes any bit pattern, however it is written.
        Ok(pattern) if field.width() == 32 => pattern.cast_signed(),
        _ => i32::try_from(word.value?).ok()?,
    };
    let operand = Operand::Immediate(value);
    field.encode(operand).map(|_| operand)
}

fn distinct<T: PartialEq>(items: impl Iterator<Item = T>) -> Vec<T> {
    let mut kept = Vec::new();
    for item in items {
        if !kept.contains(&item) {
            kept.push(item);
        }
    }
    kept
}
