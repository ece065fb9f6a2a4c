//! A core's program memory and registers, as the bus reaches them.

use bennu_core::Register as Named;
use bennu_regs::fields::core::{core_cr, core_sr};
use bennu_regs::table::{self, Access};
use bennu_regs::{Field, FileRegister, Register, TileKind};

use crate::Array;
use crate::memory::Word;

/// The field from the lowest bit of `first` to the highest of `last`.
const fn spanning(first: Field, last: Field) -> Field {
    Field::new(first.lowest() as u8, (last.lowest() + last.bits() - first.lowest()) as u8)
}

/// The control registers that `Core_CR` packs.
const CONTROL: [(Named, Field); 12] = {
    use core_cr::*;
    [
        (Named::CR_SAT, SATURATION_MODE),
        (Named::CR_RND, ROUND_MODE),
        (Named::CR_FP_MASK, spanning(FLOAT_MAC_ZERO_MASK, FLOAT_MAC_HUGE_MASK)),
        (Named::CR_MCD_EN, MCD_ENABLE),
        (Named::CR_SCD_EN, SCD_ENABLE),
        (Named::CR_VADD_SIGN, VADD_SIGN),
        (Named::CR_UNPACK_SIGN, UNPACK_SIGN),
        (Named::CR_PACK_SIGN, PACK_SIGN),
        (Named::CR_UPS_SIGN, UPS_SIGN),
        (Named::CR_SRS_SIGN, SRS_SIGN),
        (Named::CR_F2I_MASK, spanning(BFLOAT_TO_INT_ZERO_MASK, BFLOAT_TO_INT_HUGE_MASK)),
        (Named::CR_F2F_MASK, spanning(FLOAT_TO_BFLOAT_ZERO_MASK, FLOAT_TO_BFLOAT_HUGE_MASK)),
    ]
};

/// The status registers that `Core_SR` packs.
const STATUS: [(Named, Field); 10] = {
    use core_sr::*;
    [
        (Named::SR_CARRY, CARRY),
        (Named::SR_SS0, spanning(SS0_SUCCESS, SS0_TLAST)),
        (Named::SR_MS0, MS0_SUCCESS),
        (Named::SR_SRS_OF, SRS_OVERFLOW),
        (Named::SR_UPS_OF, UPS_OVERFLOW),
        (Named::SR_COMPR_UF, COMPRESSION_UNDERFLOW),
        (Named::SR_FP_FLAGS, spanning(FLOAT_MAC_ZERO_FLAG, FLOAT_MAC_HUGE_FLAG)),
        (Named::SR_F2I_FLAGS, spanning(BFLOAT_TO_INT_ZERO_FLAG, BFLOAT_TO_INT_HUGE_FLAG)),
        (Named::SR_F2F_FLAGS, spanning(FLOAT_TO_BFLOAT_ZERO_FLAG, FLOAT_TO_BFLOAT_HUGE_FLAG)),
        (Named::SR_SPARSE_OF, SPARSE_OVERFLOW),
    ]
};

/// What a word of the register file's window holds.
enum View {
    ProgramCounter,
    Word(Named, usize),
    Packed(&'static [(Named, Field)]),
}

impl View {
    fn of(register: FileRegister) -> Option<Self> {
        use FileRegister::*;
        let (name, word) = match register {
            Pc | Fc => return Some(Self::ProgramCounter),
            Cr => return Some(Self::Packed(&CONTROL)),
            Sr => return Some(Self::Packed(&STATUS)),
            Accumulator { index, quarter, word } => {
                (format!("am{}{index}", ["ll", "lh", "hl", "hh"].get(usize::from(quarter))?), word)
            }
            Vector { index, half, word } => {
                (format!("w{}{index}", ["l", "h"].get(usize::from(half))?), word)
            }
            Q { index, word } => (format!("q{index}"), word),
            R(index) => (format!("r{index}"), 0),
            M(index) => (format!("m{index}"), 0),
            Dn(index) => (format!("dn{index}"), 0),
            Dj(index) => (format!("dj{index}"), 0),
            Dc(index) => (format!("dc{index}"), 0),
            P(index) => (format!("p{index}"), 0),
            S(index) => (format!("s{index}"), 0),
            Sp => return Some(Self::Word(Named::SP, 0)),
            Lr => return Some(Self::Word(Named::LR, 0)),
            Ls => return Some(Self::Word(Named::LS, 0)),
            Le => return Some(Self::Word(Named::LE, 0)),
            Lc => return Some(Self::Word(Named::LC, 0)),
            Dp => return Some(Self::Word(Named::DP, 0)),
        };
        Some(Self::Word(Named::from_name(&name)?, word.into()))
    }
}

/// The bits of `register` that have the given access type.
fn mask(register: FileRegister, access: Access) -> u32 {
    let offset = Register::File(register).offset(TileKind::Compute);
    offset.and_then(|it| table::find(TileKind::Compute, it)).map_or(0, |info| info.mask(access))
}

impl Array {
    pub(crate) fn read_core_file(&self, index: usize, register: FileRegister) -> u32 {
        let core = &self.cores[index].core;
        let word = match View::of(register) {
            Some(View::ProgramCounter) => core.pc(),
            Some(View::Word(name, word)) => core.register(name, word),
            Some(View::Packed(parts)) => parts
                .iter()
                .fold(0, |word, &(name, field)| word | field.place(core.register(name, 0))),
            None => 0,
        };
        word & (mask(register, Access::ReadWrite) | mask(register, Access::ReadOnly))
    }

    pub(crate) fn write_core_file(&mut self, index: usize, register: FileRegister, word: u32) {
        let writable = mask(register, Access::ReadWrite);
        let value = word & writable;
        match View::of(register).filter(|_| writable != 0) {
            Some(View::ProgramCounter) => {
                self.withdraw_request(index);
                self.cores[index].core.set_pc(value);
                self.show_core_state(index);
            }
            Some(View::Word(name, word)) => self.cores[index].core.set_register(name, word, value),
            Some(View::Packed(parts)) => {
                for &(name, field) in parts {
                    self.cores[index].core.set_register(name, 0, field.get(value));
                }
            }
            None => {}
        }
    }

    pub(crate) fn read_program(&self, index: usize, address: u32) -> u32 {
        let words = self.cores[index].core.program().as_chunks().0;
        u32::from_le_bytes(words[address as usize / size_of::<Word>()])
    }

    pub(crate) fn write_program(&mut self, index: usize, address: u32, word: u32) {
        let words = self.cores[index].core.program_mut().as_chunks_mut().0;
        words[address as usize / size_of::<Word>()] = word.to_le_bytes();
    }

    /// Zeroes the program memory of `tile`, if it has one.
    pub(crate) fn clear_program(&mut self, tile: usize) {
        if let Some(core) = self.tiles[tile].core() {
            self.cores[core].core.program_mut().fill(0);
        }
    }
}
