//! The second pass, which gives bytes and, where addresses are left to a linker, relocations.

use bennu_isa::{Bundle, Instruction};

use super::error::{AssemblyError, AssemblyErrorKind};
use super::expression::{Expression, Value};
use super::layout::Item;
use super::symbols::{Meaning, Symbols};
use super::{Assembly, FETCH_LINE_BYTES, code_address_position};
use crate::object::{Binding, Field, Object, Place, Relocation, Section, Symbol};

type Outcome<T = ()> = Result<T, AssemblyErrorKind>;

/// The object's symbols are the starts of its sections, and then the names.
struct Encoder<'a> {
    symbols: Symbols,
    sections: usize,
    /// Of each section, unless that is left to a linker.
    addresses: Option<&'a [u32]>,
    sizes: Vec<(usize, u32)>,
}

impl Assembly<'_> {
    pub(super) fn encode(&self, addresses: Option<&[u32]>) -> Result<Object, AssemblyError> {
        let (symbols, sections) = (self.symbols.clone(), self.sections.len());
        let mut encoder = Encoder { symbols, sections, addresses, sizes: Vec::new() };
        let mut object = Object::default();
        for (index, layout) in self.sections.iter().enumerate() {
            let mut section = Section::new(&layout.name, layout.kind, Vec::new());
            section.alignment = layout.alignment as u32;
            section.address = addresses.map_or(0, |it| it[index]);
            for (_, entry) in layout.entries() {
                encoder
                    .item(&entry.item, index, &mut section)
                    .map_err(|it| entry.origin.error(it))?;
            }
            object.sections.push(section);
            object.symbols.push(Symbol::label(
                format!(".Lsection{index}"),
                Place::In { section: index, offset: 0 },
            ));
        }
        object.symbols.extend(encoder.symbols.all.into_iter().map(|name| {
            let (place, binding) = match name.meaning {
                Some(Meaning::Label { section, offset }) => {
                    (Place::In { section, offset: offset as u32 }, name.binding)
                }
                Some(Meaning::Constant { value, .. }) if name.binding != Binding::Local => {
                    (Place::Absolute(value as u32), name.binding)
                }
                Some(Meaning::Constant { .. }) => (Place::Absolute(0), Binding::Local),
                None if name.binding == Binding::Weak => (Place::Elsewhere, Binding::Weak),
                None => (Place::Elsewhere, Binding::Global),
            };
            Symbol { name: name.spelling, place, size: 0, binding, role: name.role }
        }));
        encoder
            .sizes
            .into_iter()
            .for_each(|(name, size)| object.symbols[sections + name].size = size);
        Ok(object)
    }
}

impl Encoder<'_> {
    fn place(&self, section: usize, offset: usize) -> Value {
        match self.addresses {
            Some(addresses) => (i64::from(addresses[section]) + offset as i64).into(),
            None => Value { number: offset as i64, base: Some(section) },
        }
    }

    fn evaluate(&mut self, expression: &Expression, here: Value) -> Outcome<Value> {
        expression.evaluate(|name| {
            if name == "." {
                return Ok(here);
            }
            let number = self.symbols.mention(name);
            match self.symbols.all[number].meaning {
                Some(Meaning::Label { section, offset }) => Ok(self.place(section, offset)),
                Some(Meaning::Constant { value, .. }) => Ok(value.into()),
                None if self.addresses.is_none() => {
                    Ok(Value { number: 0, base: Some(self.sections + number) })
                }
                None => Err(AssemblyErrorKind::Undefined(name.into())),
            }
        })
    }

    fn item(&mut self, item: &Item, index: usize, section: &mut Section) -> Outcome {
        let here = self.place(index, section.bytes.len());
        match item {
            Item::Label(_) => {}
            Item::Fill(fill) => section.bytes.extend(fill),
            Item::Size(name, size) => {
                let size = self.evaluate(size, here)?.number;
                self.sizes.push((*name, size.clamp(0, u32::MAX.into()) as u32));
            }
            Item::Data { width, values } => {
                for expression in values {
                    let Value { number: value, base } = self.evaluate(expression, here)?;
                    let (field, bits) = ((*width == 4).then_some(Field::POINTER), 8 * width);
                    if !(-1 << (bits - 1)..1 << bits).contains(&i128::from(value)) {
                        return Err(AssemblyErrorKind::DataOutOfRange { value, bits });
                    }
                    base.map_or(Ok(()), |base| relocate(section, field, base, value, expression))?;
                    section
                        .bytes
                        .extend(&if base.is_some() { 0 } else { value }.to_le_bytes()[..*width]);
                }
            }
            Item::Bundle { text, constants, size, .. } => {
                self.bundle(text, constants, *size, here, section)?
            }
        }
        Ok(())
    }

    fn bundle(
        &mut self,
        text: &str,
        constants: &[Expression],
        size: usize,
        here: Value,
        section: &mut Section,
    ) -> Outcome {
        let (mut constants, mut instructions, mut open) =
            (constants.iter(), Vec::new(), Vec::new());
        for text in text.split(';').filter(|it| !it.trim().is_empty()) {
            let mut last = None;
            let instruction = Instruction::parse_with(text, |_| {
                let expression = constants.next().expect("the first pass has read the same text");
                let value = self.evaluate(expression, here)?;
                last = Some((expression, value));
                Ok::<_, AssemblyErrorKind>(if value.base.is_some() { 0 } else { value.number })
            })?;
            instructions.push(instruction);
            let Some((expression, Value { number, base })) = last else { continue };
            // The core would round a label down. A plain number is taken as meant.
            if let Some(label) =
                expression.as_name().filter(|_| code_address_position(&instruction).is_some())
                && number % FETCH_LINE_BYTES as i64 != 0
            {
                return Err(AssemblyErrorKind::MisalignedTarget {
                    label: label.into(),
                    address: number as usize,
                });
            }
            open.extend(base.map(|base| (instruction, base, number, expression)));
        }
        let bundle = Bundle::new(&instructions).map_err(bennu_isa::ParseError::from)?;
        let widened = if bundle.size() == size { Some(bundle) } else { bundle.resized(size) };
        let bundle = widened.expect("the layout chose a size that these slots allow");
        for (instruction, base, addend, expression) in open {
            let field =
                Field::of_operand(&bundle, instruction.spec.slot, instruction.operands().len() - 1);
            relocate(section, field, base, addend, expression)?;
        }
        section.bytes.extend(bundle.encode());
        Ok(())
    }
}

/// Has the linker fill `field` of what comes next in the section.
fn relocate(
    section: &mut Section,
    field: Option<Field>,
    symbol: usize,
    addend: i64,
    text: &Expression,
) -> Outcome {
    let found = field.zip(addend.try_into().ok());
    let (field, addend) =
        found.ok_or_else(|| AssemblyErrorKind::NotRelocatable(text.text().into()))?;
    section.relocations.push(Relocation { offset: section.bytes.len(), field, symbol, addend });
    Ok(())
}
