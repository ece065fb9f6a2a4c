//! The register file, addressed by the offsets of [`Place`]s.

use bennu_isa::Register;
use bennu_vector::{Decompressor, W};
use zerocopy::IntoBytes;

use crate::place::{FILE_BYTES, Place, UNIT_BYTES};

const UNIT: usize = UNIT_BYTES as usize;
const UNITS: usize = FILE_BYTES as usize / UNIT;
/// Units in the widest register.
const WIDEST: usize = 4;

/// All of a core's registers, and room for the values in flight between them.
///
/// Offsets are wrapped rather than checked, and the file has room for the widest register at the
/// highest offset, so that no access needs a branch.
#[derive(Clone)]
#[repr(C, align(64))]
pub(crate) struct RegisterFile {
    units: [W; UNITS + WIDEST],
    /// The load unit's buffer for compressed streams.
    pub decompressor: Decompressor,
}

impl RegisterFile {
    /// The registers of a core that has just been powered up.
    pub fn new(core_id: u32) -> Box<Self> {
        let mut file =
            Box::new(Self { units: [W::ZERO; _], decompressor: Decompressor::default() });
        file.set_scalar(Place::ONE.offset, 1);
        file.set(Register::CORE_ID, 0, core_id);
        file.reset();
        file
    }

    /// Gives the control, status and loop registers their values from AM025. As on silicon, the
    /// data registers keep theirs.
    pub fn reset(&mut self) {
        use bennu_isa::Family::{Cr, Sr};
        let modes = Register::all().filter(|register| matches!(register.family(), Cr | Sr));
        for register in modes.chain([Register::LS, Register::LC, Register::DP]) {
            self.set(register, 0, 0);
        }
        for register in [Register::LE, Register::CR_SCD_EN, Register::CR_MCD_EN] {
            self.set(register, 0, u32::MAX);
        }
    }

    /// Word `word` of `register`; zero past its end.
    pub fn get(&self, register: Register, word: usize) -> u32 {
        Self::word_offset(register, word).map_or(0, |offset| self.scalar(offset))
    }

    /// Sets word `word` of `register`, which keeps only the bits that it has.
    pub fn set(&mut self, register: Register, word: usize, value: u32) {
        if let Some(offset) = Self::word_offset(register, word) {
            self.set_scalar(offset, Width::of(register).fit(value));
        }
    }

    fn word_offset(register: Register, word: usize) -> Option<u16> {
        let place = Place::of(register)?;
        (place.offset..place.end()).step_by(4).nth(word)
    }

    /// The `N` bytes at `offset`.
    #[inline(always)]
    pub fn part<const N: usize>(&self, offset: u16) -> [u8; N] {
        let bytes = &self.units.as_bytes()[usize::from(offset % FILE_BYTES)..];
        *bytes.first_chunk().expect("there is room past the highest offset")
    }

    #[inline(always)]
    pub fn set_part<const N: usize>(&mut self, offset: u16, bytes: [u8; N]) {
        self.units.as_mut_bytes()[usize::from(offset % FILE_BYTES)..][..N].copy_from_slice(&bytes);
    }

    #[inline(always)]
    pub fn scalar(&self, offset: u16) -> u32 {
        u32::from_le_bytes(self.part(offset))
    }

    #[inline(always)]
    pub fn set_scalar(&mut self, offset: u16, value: u32) {
        self.set_part(offset, value.to_le_bytes());
    }

    #[inline(always)]
    pub fn vector<const N: usize>(&self, offset: u16) -> &[W; N] {
        let units = &self.units[usize::from(offset) / UNIT % UNITS..];
        units.first_chunk().expect("there is room for the widest register")
    }

    #[inline(always)]
    pub fn set_vector<const N: usize>(&mut self, offset: u16, value: [W; N]) {
        self.units[usize::from(offset) / UNIT % UNITS..][..N].copy_from_slice(&value);
    }

    /// Copies `bytes` bytes, the size of some register, from one offset to another.
    #[inline(always)]
    pub fn copy(&mut self, from: u16, to: u16, bytes: u8) {
        match bytes {
            4 => self.set_part::<4>(to, self.part(from)),
            8 => self.set_part::<8>(to, self.part(from)),
            16 => self.set_part::<16>(to, self.part(from)),
            32 => self.set_vector::<1>(to, *self.vector(from)),
            64 => self.set_vector::<2>(to, *self.vector(from)),
            _ => self.set_vector::<WIDEST>(to, *self.vector(from)),
        }
    }

    /// The units that hold the bytes from `start` up to `end`.
    pub fn units(&self, start: u16, end: u16) -> &[W] {
        &self.units[usize::from(start) / UNIT..usize::from(end).div_ceil(UNIT)]
    }
}

/// How many bits a scalar register has, and how it reads into 32. Registers hold their value
/// already extended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Width {
    pub bits: u8,
    pub signed: bool,
}

impl Width {
    pub const WORD: Self = Self { bits: 32, signed: false };
    pub const POINTER: Self = Self { bits: 20, signed: false };
    pub const MODIFIER: Self = Self { bits: 20, signed: true };

    pub fn of(register: Register) -> Self {
        Self { bits: register.bits().min(32) as u8, signed: register.sign_extends() }
    }

    #[inline(always)]
    pub const fn fit(self, value: u32) -> u32 {
        let spare = 32 - self.bits;
        if self.signed {
            ((value << spare) as i32 >> spare) as u32
        } else {
            value << spare >> spare
        }
    }
}
