//! A run of bits within a 32-bit register.

/// A run of bits within a 32-bit register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field {
    lowest: u8,
    bits: u8,
}

impl Field {
    /// A field that a register does not have: it reads as zero and holds nothing.
    pub const ABSENT: Self = Self::new(0, 0);

    /// The field of `bits` bits from bit `lowest` up.
    pub const fn new(lowest: u8, bits: u8) -> Self {
        assert!(lowest < 32 && lowest + bits <= 32);
        Self { lowest, bits }
    }

    /// The same field `bytes` bytes higher, for registers that repeat a field in each byte.
    pub const fn in_byte(self, bytes: u8) -> Self {
        Self::new(self.lowest + 8 * bytes, self.bits)
    }

    /// The number of the lowest bit.
    pub const fn lowest(self) -> u32 {
        self.lowest as u32
    }

    /// The width in bits.
    pub const fn bits(self) -> u32 {
        self.bits as u32
    }

    /// The largest value that fits.
    pub const fn max(self) -> u32 {
        ((1u64 << self.bits) - 1) as u32
    }

    /// The field's bits, in place.
    pub const fn mask(self) -> u32 {
        self.max() << self.lowest
    }

    /// The field's value in `word`.
    pub const fn get(self, word: u32) -> u32 {
        (word >> self.lowest) & self.max()
    }

    /// The field's value in `word`, read as two's complement.
    pub const fn get_signed(self, word: u32) -> i32 {
        let sign = (self.max() >> 1) + 1;
        (self.get(word) ^ sign).wrapping_sub(sign) as i32
    }

    /// Whether any bit of the field is set in `word`.
    pub const fn is_set(self, word: u32) -> bool {
        word & self.mask() != 0
    }

    /// A word that holds `value`, cut to fit, in this field and zero elsewhere.
    pub const fn place(self, value: u32) -> u32 {
        (value & self.max()) << self.lowest
    }

    /// A word that holds this field's bits if `on`, and zero otherwise.
    pub const fn flag(self, on: bool) -> u32 {
        if on { self.mask() } else { 0 }
    }

    /// `word` with this field replaced by `value`, cut to fit.
    #[must_use]
    pub const fn set(self, word: u32, value: u32) -> u32 {
        word & !self.mask() | self.place(value)
    }
}

#[cfg(test)]
mod tests {
    use super::Field;

    #[test]
    fn values_are_cut_placed_and_sign_extended() {
        let field = Field::new(5, 7);
        assert_eq!(field.set(u32::MAX, 0x80), !0xFE0);
        assert_eq!(field.get_signed(field.place(-64i32 as u32)), -64);
        assert_eq!(field.get_signed(field.place(63)), 63);
        assert_eq!(Field::new(0, 32).get_signed(u32::MAX), -1);
        assert_eq!(Field::ABSENT.get_signed(u32::MAX), 0);
    }
}
