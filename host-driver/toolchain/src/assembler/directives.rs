//! The first pass, which finds the size of everything while labels have no values yet.

use bennu_isa::Bundle;

use super::Assembly;
use super::error::{AssemblyErrorKind, Origin};
use super::layout::{Item, Layout};
use super::source::{Statement, is_name, operands, string};
use super::symbols::Meaning;
use crate::object::{Binding, Contents, MAX_OBJECT_BYTES, Role};

pub(super) const MAX_SECTIONS: usize = 1024;

/// What compilers write for other tools. So do all that start with `.cfi_`.
const IGNORED: [&str; 8] =
    [".file", ".ident", ".loc", ".addrsig", ".addrsig_sym", ".hidden", ".protected", ".extern"];

/// Sections are of a kind by the start of their names.
const SECTIONS: [(&str, Contents); 4] = [
    (".text", Contents::Code),
    (".data", Contents::Data),
    (".rodata", Contents::Constants),
    (".bss", Contents::Zeros),
];

type Outcome<T = ()> = Result<T, AssemblyErrorKind>;

impl<'a> Assembly<'a> {
    pub(super) fn constant(&self, text: &str) -> Outcome<i64> {
        self.symbols.parse(text)?.constant()
    }

    pub(super) fn label(&mut self, origin: Origin<'a>, name: &str) -> Outcome {
        let Some(section) = self.current else { return Ok(()) };
        let number = self.symbols.define(name, Meaning::Label { section, offset: 0 })?;
        self.push(origin, Item::Label(number))
    }

    pub(super) fn statement(&mut self, origin: Origin<'a>, statement: &Statement) -> Outcome {
        let (word, list) = (statement.word.as_str(), operands(statement.operands));
        let malformed = |form| Err(AssemblyErrorKind::Malformed(form));
        match (word, &list[..]) {
            ("", _) => Ok(()),
            _ if IGNORED.contains(&word) || word.starts_with(".cfi_") => Ok(()),
            _ if SECTIONS.iter().any(|it| it.0 == word) => self.enter(word, ""),
            (".section", [name, rest @ ..]) => self.enter(name.trim_matches('"'), &rest.concat()),
            (".section", _) => malformed(".section NAME"),
            (".equ" | ".set", &[name, value]) if is_name(name) => {
                let meaning =
                    Meaning::Constant { value: self.constant(value)?, may_change: word == ".set" };
                self.symbols.define(name, meaning).map(drop)
            }
            (".equ" | ".set", _) => malformed(".equ NAME, VALUE"),
            (".globl" | ".global", _) => self.bind(&list, Binding::Global),
            (".weak", _) => self.bind(&list, Binding::Weak),
            (".local", _) => self.bind(&list, Binding::Local),
            (".type", &[name, role]) if is_name(name) => {
                let number = self.symbols.mention(name);
                let is_function = role.to_lowercase().ends_with("function");
                self.symbols.all[number].role =
                    if is_function { Role::Function } else { Role::Data };
                Ok(())
            }
            (".type", _) => malformed(".type NAME, @function"),
            (".size", &[name, size]) if is_name(name) => {
                let item = Item::Size(self.symbols.mention(name), self.symbols.parse(size)?);
                self.push(origin, item)
            }
            (".size", _) => malformed(".size NAME, BYTES"),
            (".comm" | ".lcomm", &[name, bytes, ref alignment @ ..]) if is_name(name) => {
                let outer = self.current;
                self.enter(".bss", "")?;
                self.content(origin, ".align", alignment.first().unwrap_or(&"4"))?;
                self.label(origin, name)?;
                self.content(origin, ".zero", bytes)?;
                self.current = outer;
                Ok(())
            }
            (".comm" | ".lcomm", _) => malformed(".comm NAME, BYTES, ALIGNMENT"),
            _ if self.current.is_none() => Ok(()),
            _ if word.starts_with('.') => self.content(origin, word, statement.operands),
            _ => self.bundle(origin, statement.text),
        }
    }

    fn bind(&mut self, names: &[&str], binding: Binding) -> Outcome {
        if names.is_empty() || !names.iter().all(|name| is_name(name)) {
            return Err(AssemblyErrorKind::Malformed(".globl NAME, ..."));
        }
        for name in names {
            let number = self.symbols.mention(name);
            self.symbols.all[number].binding = binding;
        }
        Ok(())
    }

    /// Goes on in the section `name`. One that is not loaded, such as a debugger's, is skipped.
    fn enter(&mut self, name: &str, flags: &str) -> Outcome {
        let lower = name.to_lowercase();
        let by_name = SECTIONS.iter().find(|it| lower.starts_with(it.0)).map(|it| it.1);
        let letters = flags.split('"').nth(1).map(str::to_lowercase);
        let kind = by_name.or(match letters {
            Some(letters) if !letters.contains('a') => None,
            Some(letters) if letters.contains('x') => Some(Contents::Code),
            _ => Some(Contents::Data),
        });
        self.current = kind.map(|kind| {
            let known = self.sections.iter().position(|it| it.name.eq_ignore_ascii_case(name));
            known.unwrap_or_else(|| {
                self.sections.push(Layout::new(name, kind));
                self.sections.len() - 1
            })
        });
        if self.sections.len() > MAX_SECTIONS {
            Err(AssemblyErrorKind::TooManySections)
        } else {
            Ok(())
        }
    }

    fn content(&mut self, origin: Origin<'a>, directive: &str, text: &str) -> Outcome {
        let first = |this: &Self| this.constant(text.split(',').next().unwrap_or_default());
        let width = match directive {
            ".align" | ".balign" => {
                let bytes = first(self)?;
                return self.change(|it| it.align(origin, bytes));
            }
            ".p2align" => {
                let bytes = 2i64.saturating_pow(first(self)?.try_into().unwrap_or(u32::MAX));
                return self.change(|it| it.align(origin, bytes));
            }
            ".org" => {
                let address = self.constant(text)?;
                return self.change(|it| it.advance_to(origin, address));
            }
            ".zero" | ".space" | ".skip" => {
                let (count, value) = text.split_once(',').unwrap_or((text, "0"));
                let (count, value) = (self.constant(count)?, self.constant(value)?);
                let count =
                    count.try_into().or(Err(AssemblyErrorKind::Malformed(".zero BYTES")))?;
                return self.change(|it| {
                    it.push(origin, Item::Fill(vec![value as u8; it.checked(count)?]))
                });
            }
            ".ascii" | ".asciz" | ".string" => {
                let mut bytes =
                    string(text).ok_or(AssemblyErrorKind::Malformed(".ascii \"TEXT\""))?;
                bytes.extend((directive != ".ascii").then_some(0));
                return self.push(origin, Item::Fill(bytes));
            }
            ".float" | ".bf16" => {
                let mut bytes = Vec::new();
                for number in text.split(',') {
                    let value: f32 = number
                        .trim()
                        .parse()
                        .or(Err(AssemblyErrorKind::Malformed(".float NUMBER, ...")))?;
                    match directive {
                        ".float" => bytes.extend(value.to_le_bytes()),
                        _ => bytes.extend(half::bf16::from_f32(value).to_le_bytes()),
                    }
                }
                return self.push(origin, Item::Fill(bytes));
            }
            ".byte" => 1,
            ".short" | ".half" | ".2byte" => 2,
            ".word" | ".long" | ".4byte" => 4,
            ".quad" | ".8byte" => 8,
            _ => return Err(AssemblyErrorKind::UnknownDirective(directive.into())),
        };
        let values = text.split(',').map(|it| self.symbols.parse(it)).collect::<Outcome<_>>()?;
        self.push(origin, Item::Data { width, values })
    }

    /// Zero will do for what is not known yet, because no constant decides an instruction's slot.
    fn bundle(&mut self, origin: Origin<'a>, text: &str) -> Outcome {
        let mut constants = Vec::new();
        let draft = Bundle::parse_with(text, |constant| {
            let expression = self.symbols.parse(constant)?;
            let value = expression.constant();
            constants.push(expression);
            if let Err(AssemblyErrorKind::NotConstant(_)) = value { Ok(0) } else { value }
        })?;
        self.push(
            origin,
            Item::Bundle {
                text: text.into(),
                constants,
                draft: Box::new(draft),
                size: draft.size(),
            },
        )
    }

    fn push(&mut self, origin: Origin<'a>, item: Item) -> Outcome {
        self.change(|it| it.push(origin, item))
    }

    fn change(&mut self, change: impl FnOnce(&mut Layout<'a>) -> Outcome) -> Outcome {
        let Some(section) = self.current.map(|index| &mut self.sections[index]) else {
            return Ok(());
        };
        let before = section.size;
        change(section)?;
        self.bytes += section.size - before;
        match self.bytes {
            ..=MAX_OBJECT_BYTES => Ok(()),
            bytes => Err(AssemblyErrorKind::DataTooLarge { bytes, limit: MAX_OBJECT_BYTES }),
        }
    }
}
