//! The relocations of AIE2 ELF files, numbered as in llvm-aie's linker.
//!
//! Each number stands for the constant of one kind of instruction, at one place in a bundle of one size.

use std::sync::LazyLock;

use bennu_isa::{BitRange, Bundle, OperandKind, OperandSpec, Slot, Spec};

/// In order of their numbers: an instruction with such a constant, then each bundle size with the
/// count of the bits above the constant's top bit.
const INSTRUCTION_FIELDS: [(&str, &[(u8, u8)]); 5] = [
    (
        "J_jump_imm",
        &[(16, 63), (6, 5), (8, 15), (10, 31), (10, 10), (12, 47), (12, 26), (12, 22), (14, 42)],
    ),
    ("MOVA_lda_cg", &[(16, 16), (4, 5), (6, 0), (8, 0), (10, 0), (12, 0), (14, 0)]),
    (
        "MOVX_alu_cg",
        &[
            (16, 58),
            (4, 5),
            (6, 21),
            (8, 10),
            (8, 37),
            (10, 53),
            (10, 26),
            (10, 5),
            (12, 42),
            (12, 21),
            (12, 17),
            (14, 37),
        ],
    ),
    (
        "MOV_mv_cg",
        &[
            (16, 85),
            (4, 12),
            (6, 28),
            (8, 37),
            (8, 12),
            (10, 53),
            (10, 28),
            (10, 32),
            (12, 69),
            (12, 44),
            (12, 48),
            (14, 65),
            (14, 64),
        ],
    ),
    (
        "MOVXM_lng_cg",
        &[(16, 58), (6, 0), (8, 10), (10, 26), (10, 5), (12, 42), (12, 21), (12, 17), (14, 37)],
    ),
];

/// Words of data come next: a pointer and a whole word, twice over.
const DATA_FIELD_BITS: [u8; 4] = [20, 32, 20, 32];

struct Shape {
    bytes: usize,
    /// Least significant piece first.
    bits: Vec<BitRange>,
    operand: Option<(Slot, &'static OperandSpec)>,
}

static SHAPES: LazyLock<Vec<Shape>> = LazyLock::new(|| {
    let in_bundles = INSTRUCTION_FIELDS.iter().flat_map(|&(name, places)| {
        let spec = Spec::from_name(name).expect("the instruction is in the table");
        let operand = spec.operands.last().expect("its constant comes last");
        let top = operand.bits.last().map_or(0, |piece| piece.lowest + piece.width);
        places.iter().map(move |&(bytes, above)| Shape {
            bytes: bytes.into(),
            bits: shifted(operand, 8 * bytes - above - top),
            operand: Some((spec.slot, operand)),
        })
    });
    let in_data = DATA_FIELD_BITS.map(|width| Shape {
        bytes: 4,
        bits: vec![BitRange { lowest: 0, width }],
        operand: None,
    });
    in_bundles.chain(in_data).collect()
});

fn shifted(operand: &OperandSpec, by: u8) -> Vec<BitRange> {
    operand.bits.iter().map(|&piece| BitRange { lowest: piece.lowest + by, ..piece }).collect()
}

/// The bits of a bundle or a word that a relocation fills.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Field(u8);

impl Field {
    /// What Peano makes of `.word name`.
    pub const POINTER: Self = Self(50);

    pub fn from_number(number: u32) -> Option<Self> {
        ((number as usize) < SHAPES.len()).then_some(Self(number as u8))
    }

    /// The field that is operand `position` of the instruction in `slot`, if ELF has a number for it.
    pub fn of_operand(bundle: &Bundle, slot: Slot, position: usize) -> Option<Self> {
        let mut slots = bundle.format().slots.iter().zip(bundle.instructions());
        let ((_, range), instruction) = slots.find(|((own, _), _)| *own == slot)?;
        let operand = &instruction.spec.operands[position];
        let bits = shifted(operand, range.lowest);
        let found = SHAPES.iter().position(|shape| {
            let is_alike = shape.operand.is_some_and(|(_, own)| own.kind == operand.kind);
            is_alike && shape.bytes == bundle.size() && shape.bits == bits
        });
        found.map(|number| Self(number as u8))
    }

    pub fn number(self) -> u32 {
        self.0.into()
    }

    /// The size of its bundle or word.
    pub fn bytes(self) -> usize {
        self.shape().bytes
    }

    pub fn is_jump_target(self) -> bool {
        self.shape().operand.is_some_and(|(_, operand)| operand.kind == OperandKind::Address)
    }

    /// Whether the core would get `value` back from the field.
    pub fn holds(self, value: i64) -> bool {
        let width: u8 = self.shape().bits.iter().map(|piece| piece.width).sum();
        match self.shape().operand.and_then(|(_, operand)| operand.immediate_range()) {
            _ if width == 32 => (i32::MIN.into()..=u32::MAX.into()).contains(&value),
            Some((range, _)) => range.contains(&value),
            None => (0..1 << width).contains(&value),
        }
    }

    /// Puts the low bits of `value` into the bundle or word at the start of `bytes`.
    pub fn fill(self, bytes: &mut [u8], mut value: i64) {
        let own = &mut bytes[..self.bytes()];
        let mut word = own.iter().rev().fold(0, |high, &byte| high << 8 | u128::from(byte));
        for piece in &self.shape().bits {
            word = word & !piece.place(u64::MAX) | piece.place(value as u64);
            value >>= piece.width;
        }
        own.copy_from_slice(&word.to_le_bytes()[..self.bytes()]);
    }

    fn shape(self) -> &'static Shape {
        &SHAPES[usize::from(self.0)]
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use bennu_isa::{Format, Instruction};

    use super::*;

    /// The linker's numbers and the instruction tables come from different files of llvm-aie.
    #[test]
    fn each_number_is_the_place_of_its_constant_in_some_format() {
        let mut met = BTreeSet::new();
        for text in
            ["j #N", "jnz r31, #N", "mova r31, #N", "movx r31, #N", "mov r31, #N", "movxm r31, #N"]
        {
            let with = |value: &str| text.replace('N', value).parse::<Instruction>().unwrap();
            let slot = with("0").spec.slot;
            for format in Format::all().iter().filter(|format| format.has(slot)) {
                let bundle = |own: Instruction| {
                    let slots = format.slots.iter().map(|&(slot, _)| Instruction::nop(slot));
                    let all = slots.map(|nop| if nop.spec.slot == slot { own } else { nop });
                    Bundle::new(&all.collect::<Vec<_>>()).unwrap()
                };
                let blank = bundle(with("0"));
                let field = Field::of_operand(&blank, slot, with("0").operands().len() - 1);
                let field = field.unwrap_or_else(|| panic!("{text} in {}", format.name));
                let mut bytes = blank.encode();
                field.fill(&mut bytes, 341);
                assert_eq!(bytes, bundle(with("341")).encode());
                met.insert(field.number());
            }
        }
        assert!(met.into_iter().eq(0..Field::POINTER.number()));
    }
}
