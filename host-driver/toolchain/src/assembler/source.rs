//! Source text to lines without comments, and lines to statements.

use super::error::{AssemblyError, AssemblyErrorKind, Origin};

/// The longest line, not counting comments.
pub(super) const MAX_LINE_BYTES: usize = 4096;

/// A line without its comments.
#[derive(Clone)]
pub(super) struct Line<'a> {
    pub origin: Origin<'a>,
    pub code: String,
}

/// The lines of `source`, which may start with a byte-order mark and end lines in LF, CRLF or CR.
pub(super) fn lines(source: &str) -> impl Iterator<Item = Result<Line<'_>, AssemblyError>> {
    let texts = source.trim_start_matches('\u{feff}').lines().flat_map(|text| text.split('\r'));
    let mut origins = texts.zip(1..).map(|(text, number)| Origin { number, text, caller: None });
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
        } else if let Some(length) = string_length(rest) {
            code.push_str(&rest[..length]);
            rest = &rest[length..];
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

/// The length of the quoted string that `text` starts with, if it does; to its end if that is not closed.
fn string_length(text: &str) -> Option<usize> {
    let mut is_escaped = false;
    let end = text.strip_prefix('"')?.find(|letter| {
        let was_escaped = std::mem::replace(&mut is_escaped, false);
        is_escaped = letter == '\\' && !was_escaped;
        letter == '"' && !was_escaped
    });
    Some(end.map_or(text.len(), |end| end + 2))
}

pub(super) fn is_name_letter(letter: char) -> bool {
    letter.is_alphanumeric() || "_.$".contains(letter)
}

pub(super) fn is_name(text: &str) -> bool {
    text.starts_with(|it: char| !it.is_ascii_digit()) && text.chars().all(is_name_letter)
}

/// What stands between commas; nothing if `text` is blank.
pub(super) fn operands(text: &str) -> Vec<&str> {
    text.split(',').map(str::trim).filter(|_| !text.trim().is_empty()).collect()
}

/// The bytes of a quoted string with C's escapes.
pub(super) fn string(text: &str) -> Option<Vec<u8>> {
    let text = Some(text.trim()).filter(|it| string_length(it) == Some(it.len()))?;
    let mut rest = text[1..].strip_suffix('"')?.bytes().peekable();
    let mut bytes = Vec::new();
    while let Some(byte) = rest.next() {
        bytes.push(match (byte == b'\\').then(|| rest.next()) {
            None => byte,
            Some(Some(first @ b'0'..=b'7')) => {
                let more = std::iter::from_fn(|| rest.next_if(|it| (b'0'..=b'7').contains(it)));
                more.take(2).fold(first - b'0', |high, digit| (high << 3) | (digit - b'0'))
            }
            Some(letter) => {
                b"\n\r\t\x08\x0c\\\""[b"nrtbf\\\"".iter().position(|&it| Some(it) == letter)?]
            }
        });
    }
    Some(bytes)
}

/// A line's parts.
pub(super) struct Statement<'a> {
    pub labels: Vec<&'a str>,
    /// The first word in lower case: a directive, a macro or a mnemonic.
    pub word: String,
    pub operands: &'a str,
    /// All but the labels.
    pub text: &'a str,
}

impl Line<'_> {
    pub fn statement(&self) -> Result<Statement<'_>, AssemblyError> {
        let mut text = self.code.trim();
        if text.contains('\0') {
            return Err(self.origin.error(AssemblyErrorKind::NotText));
        } else if text.len() > MAX_LINE_BYTES {
            return Err(self.origin.error(AssemblyErrorKind::LineTooLong));
        }
        let mut labels = Vec::new();
        while let Some((name, after)) = text.split_once(':').filter(|it| is_name(it.0.trim_end())) {
            labels.push(name.trim_end());
            text = after.trim_start();
        }
        let (word, operands) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
        Ok(Statement { labels, word: word.to_lowercase(), operands, text })
    }
}
