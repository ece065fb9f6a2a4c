//! Templates for loads, stores and copies.
//!
//! Accesses at constant distances from one pointer form a *region*. The first of them checks that
//! all the region lies in one memory and is unguarded; the others are then single host moves.

use std::mem::offset_of;
use std::ops::RangeInclusive;

use bennu_native::{Address, Arg, Base, Class, Code, Value};

use super::state::{Sum, immediate, piece};
use super::{Compiler, Reason};
use crate::memory::LINE_BYTES;
use crate::operation::Memory;
use crate::registers::Width;
use crate::{DataMemory, Window};

/// A region reaches this far at most, which bounds the cost of its check.
const MAX_REGION_BYTES: i32 = 2048;
/// The bits of an address that count.
const ADDRESS: Width =
    Width { bits: (Window::ALL.len() * DataMemory::BYTES).ilog2() as u8, signed: true };

struct Region {
    pointer: Option<Value>,
    size: i32,
    /// The offsets of its accesses, which differ by multiples of `size`.
    offsets: RangeInclusive<i32>,
    /// The step that makes the first.
    step: usize,
    /// The host address of the lowest.
    host: Value,
}

#[derive(Default)]
pub(super) struct Regions {
    open: Vec<Region>,
    /// The regions that a first pass found. In that pass regions grow, and its code is not used.
    survey: Option<Vec<Region>>,
}

impl Regions {
    pub fn is_survey(&self) -> bool {
        self.survey.is_none()
    }

    /// Regions for a second pass over the same block.
    pub fn surveyed(self) -> Self {
        Self { open: Vec::new(), survey: Some(self.open) }
    }

    /// The host address of an access, if it belongs to a region that is open.
    fn find(&mut self, pointer: Option<Value>, size: i32, offset: i32) -> Option<Address> {
        let growing = self.is_survey();
        let mut alike = self
            .open
            .iter_mut()
            .filter(|region| region.is_like(size, offset) && region.pointer == pointer);
        alike.find_map(|region| {
            let (first, last) =
                (offset.min(*region.offsets.start()), offset.max(*region.offsets.end()));
            if growing && last - first < MAX_REGION_BYTES {
                region.offsets = first..=last;
            }
            region
                .offsets
                .contains(&offset)
                .then(|| Address::at(region.host, offset - region.offsets.start()))
        })
    }

    /// The offsets for a region that `step` opens.
    fn extent(&self, step: usize, size: i32, offset: i32) -> RangeInclusive<i32> {
        let mut surveyed = self.survey.iter().flatten().filter(|region| region.step == step);
        let same = surveyed
            .find(|region| region.is_like(size, offset) && region.offsets.contains(&offset));
        same.map_or(offset..=offset, |region| region.offsets.clone())
    }
}

impl Region {
    fn is_like(&self, size: i32, offset: i32) -> bool {
        size == self.size && (offset - self.offsets.start()) % size == 0
    }
}

impl Compiler<'_> {
    pub(super) fn memory_step(&mut self, operation: Memory) -> Option<()> {
        let (vector_load, half_load, vector_store, half_store) = if self.job.avx512 {
            (
                Code::EVEX_Vmovdqu32_ymm_k1z_ymmm256,
                Code::EVEX_Vmovdqu32_xmm_k1z_xmmm128,
                Code::EVEX_Vmovdqu32_ymmm256_k1z_ymm,
                Code::EVEX_Vmovdqu32_xmmm128_k1z_xmm,
            )
        } else {
            (
                Code::VEX_Vmovdqu_ymm_ymmm256,
                Code::VEX_Vmovdqu_xmm_xmmm128,
                Code::VEX_Vmovdqu_ymmm256_ymm,
                Code::VEX_Vmovdqu_xmmm128_xmm,
            )
        };
        match operation {
            Memory::Copy(bytes) => self.copy(bytes)?,
            Memory::LoadScalar(width) => {
                let (size, code, width) = match (width.bits, width.signed) {
                    (8, false) => (1, Code::Movzx_r32_rm8, Width::WORD),
                    (8, true) => (1, Code::Movsx_r32_rm8, Width::WORD),
                    (16, false) => (2, Code::Movzx_r32_rm16, Width::WORD),
                    (16, true) => (2, Code::Movsx_r32_rm16, Width::WORD),
                    _ => (4, Code::Mov_r32_rm32, width),
                };
                let address = self.address(size);
                let loaded = self.program.load(Class::Word, code, address);
                self.set_scalar(self.output(0), Sum { width, ..loaded.into() });
            }
            Memory::LoadVector { half } => {
                let (size, code) = if half { (16, half_load) } else { (32, vector_load) };
                let address = self.address(size);
                let loaded = self.program.load(Class::Half, code, address);
                self.set(self.output(0), Class::Half, loaded);
            }
            Memory::Store(4) => {
                let (address, value) = (self.address(4), self.word(2));
                self.program.store(Code::Mov_rm32_r32, address, value);
            }
            Memory::Store(bytes) => {
                let (address, value) = (self.address(bytes.into()), self.half(self.input(2)));
                self.program.store(
                    if bytes == 16 { half_store } else { vector_store },
                    address,
                    value,
                );
            }
            Memory::StorePart(bytes) => {
                let (whole, part) = (self.address(4), self.address(bytes.into()));
                let (value, word) = (self.word(2), self.word(3));
                self.program.store(Code::Mov_rm32_r32, whole, word);
                self.program.store(
                    if bytes == 1 { Code::Mov_rm8_r8 } else { Code::Mov_rm16_r16 },
                    part,
                    value,
                );
            }
            Memory::Gather { .. }
            | Memory::StartStream
            | Memory::FillStream
            | Memory::ReadStream { .. } => return None,
        }
        Some(())
    }

    fn copy(&mut self, bytes: u8) -> Option<()> {
        let (from, to) = (self.input(0), self.output(0));
        let count = |piece| 0..u16::from(bytes / piece);
        match bytes {
            16 => return None,
            4 | 8 => {
                let words: Vec<_> = count(4).map(|i| self.sum_at(piece(from, 4, i))).collect();
                count(4).zip(words).for_each(|(i, word)| self.set_scalar(piece(to, 4, i), word));
            }
            64.. => {
                let vectors: Vec<_> = count(64).map(|i| self.vector_at(from, i)).collect();
                self.set_vectors(to, &vectors);
            }
            _ => {
                let halves: Vec<_> = count(32).map(|i| self.half(piece(from, 32, i))).collect();
                count(32)
                    .zip(halves)
                    .for_each(|(i, half)| self.set(piece(to, 32, i), Class::Half, half));
            }
        }
        Some(())
    }

    /// The host address of the step's access of `size` bytes.
    fn address(&mut self, size: i32) -> Address {
        let Sum { base: pointer, offset, .. } = self.offset_input(ADDRESS);
        let offset = ADDRESS.fit(offset).cast_signed();
        if let Some(address) = self.regions.find(pointer, size, offset) {
            return address;
        }
        let offsets = self.regions.extent(self.index, size, offset);
        let lowest = *offsets.start();
        let start = self.evaluate(Sum {
            base: pointer,
            offset: lowest.cast_unsigned(),
            width: Width::WORD,
        });
        let host = self.check(start, size, offsets.end() - lowest + size);
        self.regions.open.push(Region { pointer, size, offsets, step: self.index, host });
        Address::at(host, offset - lowest)
    }

    /// Leaves unless the `bytes` bytes from `start`, rounded down to `size`, are all unguarded memory
    /// of one window. Returns their host address.
    fn check(&mut self, start: Value, size: i32, bytes: i32) -> Value {
        let window = self.with_immediate(Code::Shr_rm32_imm8, start, DataMemory::BYTES.ilog2());
        let window =
            self.with_immediate(Code::And_rm32_imm32, window, Window::ALL.len() as u32 - 1);
        let entry = Address {
            base: Base::Table,
            index: Some((window, size_of::<usize>() as u8)),
            displacement: 0,
        };
        let memory = self.program.compute(Class::Quad, Code::Mov_r64_rm64, &[Arg::Memory(entry)]);
        let flags = self.program.compare(Code::Cmp_rm64_imm32, memory.into(), immediate(0));
        self.leave_if(Code::Je_rel32_64, flags, Reason::Memory);

        let first = self.with_immediate(
            Code::And_rm32_imm32,
            start,
            DataMemory::BYTES as u32 - size as u32,
        );
        if bytes > size {
            let flags = self.compare_with(first, DataMemory::BYTES as u32 - bytes as u32);
            self.leave_if(Code::Ja_rel32_64, flags, Reason::Memory);
        }
        let lines = (bytes as usize).div_ceil(LINE_BYTES) as i32;
        self.check_guards(memory, first, lines);
        if bytes > size && size < LINE_BYTES as i32 {
            // The region may begin within a line, and so reach into one more.
            let last = self.plus(first, bytes as u32 - 1);
            self.check_guards(memory, last, 1);
        }
        let displacement = offset_of!(DataMemory, bytes) as i32;
        let host = Address { base: Base::Value(memory), index: Some((first, 1)), displacement };
        self.program.compute(Class::Quad, Code::Lea_r64_m, &[Arg::Memory(host)])
    }

    /// Leaves if any of `lines` lines from the one that holds byte `first` is guarded.
    fn check_guards(&mut self, memory: Value, first: Value, lines: i32) {
        let line = self.with_immediate(Code::Shr_rm32_imm8, first, LINE_BYTES.ilog2());
        let (width, code) = match lines {
            1 => (1, Code::Movzx_r32_rm8),
            2..4 => (2, Code::Movzx_r32_rm16),
            4..8 => (4, Code::Mov_r32_rm32),
            _ => (8, Code::Mov_r64_rm64),
        };
        let mut guards = None;
        // The last read overlaps the one before, so that none goes past the region.
        for at in (0..lines).step_by(width as usize).map(|at| at.min(lines - width)) {
            let displacement = offset_of!(DataMemory, guards) as i32 + at;
            let address = Arg::Memory(Address {
                base: Base::Value(memory),
                index: Some((line, 1)),
                displacement,
            });
            let read = self.program.compute(Class::Quad, code, &[address]);
            guards = Some(guards.map_or(read, |so_far: Value| {
                self.program.update(Class::Quad, Code::Or_r64_rm64, &[so_far.into(), read.into()])
            }));
        }
        let guards = guards.expect("a region has a line");
        let flags = self.program.compare(Code::Cmp_rm64_imm32, guards.into(), immediate(0));
        self.leave_if(Code::Jne_rel32_64, flags, Reason::Memory);
    }
}
