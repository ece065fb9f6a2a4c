//! Expands macros, repetitions and conditions, and hands each plain statement on.

use std::collections::HashMap;
use std::rc::Rc;

use super::error::{AssemblyError, AssemblyErrorKind, Origin};
use super::source::{Line, MAX_LINE_BYTES, Statement, is_name, is_name_letter, operands};
use super::{Assembly, MAX_SOURCE_BYTES};

pub(super) const MAX_NESTING: usize = 64;
/// Counted over every pass through every line.
pub(super) const MAX_EXPANDED_BYTES: usize = 4 * MAX_SOURCE_BYTES;

/// The directives that open a block, each with the one that closes it.
const BLOCKS: [(&str, &str); 4] =
    [(".macro", ".endm"), (".rept", ".endr"), (".irp", ".endr"), (".if", ".endif")];

struct Macro<'a> {
    /// Each with its default.
    parameters: Vec<(String, Option<String>)>,
    body: Vec<Line<'a>>,
}

pub(super) struct Expander<'a, 'b> {
    assembly: &'b mut Assembly<'a>,
    macros: HashMap<String, Rc<Macro<'a>>>,
    expansions: usize,
    bytes: usize,
}

type Outcome = Result<(), AssemblyError>;

impl<'a, 'b> Expander<'a, 'b> {
    pub fn new(assembly: &'b mut Assembly<'a>) -> Self {
        Self { assembly, macros: HashMap::new(), expansions: 0, bytes: 0 }
    }

    pub fn run(&mut self, mut lines: &[Line<'a>], depth: usize) -> Outcome {
        while let Some((line, rest)) = lines.split_first() {
            let (origin, statement) = (line.origin, line.statement()?);
            self.spend(line.code.len(), origin)?;
            if depth > MAX_NESTING {
                return Err(origin.error(AssemblyErrorKind::TooDeep));
            }
            for label in &statement.labels {
                self.assembly.label(origin, label).map_err(|kind| origin.error(kind))?;
            }
            lines = rest;
            if let Some(&(_, closer)) = BLOCKS.iter().find(|it| it.0 == statement.word) {
                let end = self.find(rest, closer)?;
                let end = end.ok_or_else(|| origin.error(AssemblyErrorKind::Unclosed(closer)))?;
                self.block(origin, &statement, &rest[..end], depth + 1)?;
                lines = &rest[end + 1..];
            } else if let Some(called) = self.macros.get(&statement.word).cloned() {
                let bindings =
                    called.bind(statement.operands).map_err(|kind| origin.error(kind))?;
                self.expand(&called.body, &bindings, Some(origin), depth + 1)?;
            } else if statement.word == ".else" || BLOCKS.iter().any(|it| it.1 == statement.word) {
                return Err(origin.error(AssemblyErrorKind::Unopened(statement.word)));
            } else {
                self.assembly.statement(origin, &statement).map_err(|kind| origin.error(kind))?;
            }
        }
        Ok(())
    }

    fn spend(&mut self, bytes: usize, origin: Origin) -> Outcome {
        // Even an empty line takes time.
        self.bytes += bytes.max(16);
        match self.bytes {
            ..=MAX_EXPANDED_BYTES => Ok(()),
            _ => Err(origin.error(AssemblyErrorKind::ExpandsTooFar)),
        }
    }

    /// The first line that says `word` outside any inner block.
    fn find(&mut self, lines: &[Line], word: &str) -> Result<Option<usize>, AssemblyError> {
        let mut depth = 0;
        for (index, line) in lines.iter().enumerate() {
            self.spend(line.code.len(), line.origin)?;
            let own = line.statement()?.word;
            if depth == 0 && own == word {
                return Ok(Some(index));
            }
            depth += i32::from(BLOCKS.iter().any(|it| it.0 == own));
            depth -= i32::from(BLOCKS.iter().any(|it| it.1 == own));
        }
        Ok(None)
    }

    fn block(
        &mut self,
        origin: Origin<'a>,
        head: &Statement,
        body: &[Line<'a>],
        depth: usize,
    ) -> Outcome {
        let number =
            |this: &Self| this.assembly.constant(head.operands).map_err(|it| origin.error(it));
        let malformed = |form| origin.error(AssemblyErrorKind::Malformed(form));
        let text = head.operands.trim();
        let (name, rest) = text.split_at(text.find(|it| !is_name_letter(it)).unwrap_or(text.len()));
        let items = operands(rest.trim_start().strip_prefix(',').unwrap_or(rest));
        match head.word.as_str() {
            ".if" => {
                let middle = self.find(body, ".else")?;
                let (chosen, other) =
                    middle.map_or((body, &[][..]), |at| (&body[..at], &body[at + 1..]));
                self.run(if number(self)? != 0 { chosen } else { other }, depth)
            }
            ".rept" => (0..number(self)?).try_for_each(|_| {
                self.spend(0, origin)?;
                self.run(body, depth)
            }),
            ".irp" if is_name(name) => {
                items.iter().try_for_each(|&item| self.expand(body, &[(name, item)], None, depth))
            }
            ".irp" => Err(malformed(".irp NAME, VALUE, ...")),
            _ => {
                let parameters =
                    Vec::from_iter(items.iter().map(|item| match item.split_once('=') {
                        Some((name, default)) => {
                            (name.trim().to_owned(), Some(default.trim().into()))
                        }
                        None => (item.to_string(), None),
                    }));
                if !is_name(name) || !parameters.iter().all(|it| is_name(&it.0)) {
                    return Err(malformed(".macro NAME PARAMETER, PARAMETER=DEFAULT, ..."));
                }
                let defined = Rc::new(Macro { parameters, body: body.into() });
                match self.macros.insert(name.to_lowercase(), defined) {
                    Some(_) => Err(origin.error(AssemblyErrorKind::Redefined(name.into()))),
                    None => Ok(()),
                }
            }
        }
    }

    fn expand(
        &mut self,
        body: &[Line<'a>],
        bindings: &[(&str, &str)],
        call: Option<Origin>,
        depth: usize,
    ) -> Outcome {
        let serial = call.map(|_| self.expansions.to_string());
        self.expansions += 1;
        let mut lines = Vec::new();
        for line in body {
            let caller = call.map(|it| it.caller.unwrap_or(it.number)).or(line.origin.caller);
            let code = substitute(&line.code, bindings, serial.as_deref());
            self.spend(code.len() + bindings.len(), line.origin)?;
            lines.push(Line { origin: Origin { caller, ..line.origin }, code });
        }
        self.run(&lines, depth)
    }
}

impl Macro<'_> {
    fn bind<'c>(&'c self, text: &'c str) -> Result<Vec<(&'c str, &'c str)>, AssemblyErrorKind> {
        let given = operands(text);
        let bound = self.parameters.iter().enumerate().map(|(index, (name, default))| {
            let value = given.get(index).copied().filter(|it| !it.is_empty());
            Some((name.as_str(), value.or(default.as_deref())?))
        });
        let (expected, given) = (self.parameters.len(), given.len());
        let bound = bound.collect::<Option<_>>().filter(|_| given <= expected);
        bound.ok_or(AssemblyErrorKind::ArgumentCount { expected, given })
    }
}

/// Puts in each `\name`, and `serial` for `\@`. A name may be ended by `\()`.
fn substitute(code: &str, bindings: &[(&str, &str)], serial: Option<&str>) -> String {
    let mut pieces = code.split('\\');
    let mut result = pieces.next().unwrap_or_default().to_owned();
    let mut follows_name = false;
    for piece in pieces {
        let is_part = |it: char| it.is_alphanumeric() || it == '_';
        let (name, rest) = piece.split_at(piece.find(|it| !is_part(it)).unwrap_or(piece.len()));
        let bound =
            bindings.iter().find(|it| it.0.eq_ignore_ascii_case(name)).map(|it| (it.1, rest));
        let ended = piece.strip_prefix("()").filter(|_| follows_name).map(|rest| ("", rest));
        let found = bound.or(ended).or(serial.zip(piece.strip_prefix('@')));
        follows_name = bound.is_some();
        let (value, rest) = found.unwrap_or(("\\", piece));
        result.extend([value, rest]);
        if result.len() > MAX_LINE_BYTES {
            break;
        }
    }
    result
}
