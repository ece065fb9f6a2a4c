//! Source text to lines without comments, and lines to statements.

use super::error::{AssemblyError, AssemblyErrorKind, Origin};

/// The longest line, not counting comments.
pub(super) const MAX_LINE_BYTES: usize = 4096;

pub(super) struct Line<'a> {
    origin: Origin<'a>,
    code: String,
}

/// What follows a line's labels. Operands are expressions, not yet evaluated.
pub(super) enum Statement<'a> {
    Empty,
    Bundle(&'a str),
    Align(&'a str),
    AlignToPower(&'a str),
    Origin(&'a str),
    Data { width: usize, values: &'a str },
    Constant { name: &'a str, value: &'a str },
}

/// The lines of `source`, which may start with a byte-order mark and end lines in LF, CRLF or CR.
pub(super) fn lines(source: &str) -> impl Iterator<Item = Result<Line<'_>, AssemblyError>> {
    let texts = source.trim_start_matches('\u{feff}').lines().flat_map(|text| text.split('\r'));
    let mut origins = texts.zip(1..).map(|(text, number)| Origin { number, text });
    let mut open_comment = None;
    std::iter::from_fn(move || {
        let Some(origin) = origins.next() else {
            return Some(Err(open_comment
                .take()
                .map(|at: Origin| at.error(AssemblyErrorKind::OpenComment))?));
        };
        Some(Ok(Line { origin, code: strip_comments(origin, &mut open_comment) }))
    })
}

/// `open_comment` is the line of a `/*` that has not been closed yet.
fn strip_comments<'a>(origin: Origin<'a>, open_comment: &mut Option<Origin<'a>>) -> String {
    let mut code = String::new();
    let mut rest = origin.text;
    // Elsewhere `#` marks a constant and `;` separates slots.
    if open_comment.is_none() && rest.trim_start().starts_with('#') {
        return code;
    }
    while let Some(next) = rest.chars().next() {
        if open_comment.is_some() {
            let Some((_, after)) = rest.split_once("*/") else { break };
            (*open_comment, rest) = (None, after);
        } else if rest.starts_with("//") {
            break;
        } else if let Some(after) = rest.strip_prefix("/*") {
            (*open_comment, rest) = (Some(origin), after);
            code.push(' ');
        } else {
            code.push(next);
            rest = &rest[next.len_utf8()..];
        }
    }
    code
}

pub(super) fn is_name(text: &str) -> bool {
    let allowed = |c: char| c.is_alphanumeric() || "_.$".contains(c);
    text.starts_with(|c: char| !c.is_ascii_digit()) && text.chars().all(allowed)
}

impl<'a> Line<'a> {
    pub fn origin(&self) -> Origin<'a> {
        self.origin
    }

    pub fn error(&self, kind: AssemblyErrorKind) -> AssemblyError {
        self.origin.error(kind)
    }

    /// The labels that the line defines, and its statement.
    pub fn parse(&self) -> Result<(Vec<&str>, Statement<'_>), AssemblyErrorKind> {
        let mut rest = self.code.trim();
        if rest.contains('\0') {
            return Err(AssemblyErrorKind::NotText);
        }
        if rest.len() > MAX_LINE_BYTES {
            return Err(AssemblyErrorKind::LineTooLong);
        }
        let mut labels = Vec::new();
        while let Some((name, after)) =
            rest.split_once(':').filter(|(name, _)| is_name(name.trim_end()))
        {
            labels.push(name.trim_end());
            rest = after.trim_start();
        }
        Ok((labels, statement(rest)?))
    }
}

fn statement(text: &str) -> Result<Statement<'_>, AssemblyErrorKind> {
    if !text.starts_with('.') {
        return Ok(if text.is_empty() { Statement::Empty } else { Statement::Bundle(text) });
    }
    let (directive, operand) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    Ok(match directive.to_ascii_lowercase().as_str() {
        ".align" => Statement::Align(operand),
        ".p2align" => Statement::AlignToPower(operand),
        ".org" => Statement::Origin(operand),
        ".byte" => Statement::Data { width: 1, values: operand },
        ".word" => Statement::Data { width: 4, values: operand },
        ".equ" => match operand.split_once(',') {
            Some((name, value)) if is_name(name.trim()) => {
                Statement::Constant { name: name.trim(), value }
            }
            _ => return Err(AssemblyErrorKind::MalformedConstant),
        },
        _ => return Err(AssemblyErrorKind::UnknownDirective(directive.into())),
    })
}
