//! Assigns registers in one pass over the code, evicting the value whose next use is furthest off.

use iced_x86::{Code, MemoryOperand, Register};

use crate::emit::{Emitter, FILE, Operand, POOL, SPILL_BYTES, TABLE, general, memory_bytes};
use crate::program::{Address, Arg, Base, Class, Constant, Instruction, Kind, Span, Value};
use crate::prune;

/// The general registers that a call may change: `rax`, `rcx`, `rdx`, `rsi`, `rdi`, `r8` to `r11`.
const GENERAL: [u8; 9] = [0, 1, 2, 6, 7, 8, 9, 10, 11];

/// There was no room to spill a value.
pub(crate) struct TooManyValues;

/// Where a value is.
#[derive(Clone, Copy, Default)]
struct Whereabouts {
    register: Option<u8>,
    /// A place in memory that holds it for as long as it is needed.
    home: Option<(Register, i32)>,
}

/// The registers of one kind.
struct Bank {
    free: Vec<u8>,
    taken: Vec<Value>,
}

pub(crate) struct Allocator<'a> {
    instructions: &'a [Instruction],
    emitter: &'a mut Emitter,
    /// The coming uses of each instruction that is needed, last first.
    uses: Vec<Option<Vec<usize>>>,
    /// The needed changes to the file, with their positions.
    writes: Vec<(usize, Span)>,
    values: Vec<Whereabouts>,
    banks: [Bank; 3],
    free_slots: Vec<i32>,
    position: usize,
}

impl<'a> Allocator<'a> {
    pub fn new(instructions: &'a [Instruction], emitter: &'a mut Emitter, avx512: bool) -> Self {
        let (vector_registers, widest) =
            if avx512 { (32, Class::Vector) } else { (16, Class::Half) };
        let slot_bytes = i32::from(widest.bytes());
        let uses = prune::uses(instructions);
        let needed =
            instructions.iter().enumerate().filter(|&(position, _)| uses[position].is_some());
        let writes = needed.filter_map(|(position, instruction)| match instruction.kind {
            Kind::Write(span) | Kind::Changed(span) => Some((position, span)),
            _ => None,
        });
        let bank = |free| Bank { free, taken: Vec::new() };
        Self {
            instructions,
            emitter,
            writes: writes.collect(),
            uses,
            values: vec![Whereabouts::default(); instructions.len()],
            // Mask register 0 stands for no mask.
            banks: [GENERAL.into(), (0..vector_registers).collect(), (1..8).collect()].map(bank),
            free_slots: (0..SPILL_BYTES / slot_bytes).rev().map(|slot| slot * slot_bytes).collect(),
            position: 0,
        }
    }

    pub fn run(mut self) -> Result<(), TooManyValues> {
        for (position, instruction) in self.instructions.iter().enumerate() {
            if self.uses[position].is_some() {
                self.position = position;
                self.instruction(Value::of(position), instruction)?;
                self.retire(instruction);
            }
        }
        Ok(())
    }

    fn instruction(
        &mut self,
        result: Value,
        instruction: &Instruction,
    ) -> Result<(), TooManyValues> {
        match instruction.kind {
            Kind::Compute { code, tied, zeroing } => {
                self.compute(result, instruction, code, tied, zeroing)?
            }
            Kind::Perform(code) => {
                let operands = self.operands(instruction, code, &instruction.args, 0)?;
                self.emitter.emit(code, &operands);
            }
            Kind::Constant(index) => {
                self.values[result.index()].home =
                    Some((POOL, (index * size_of::<Constant>()) as i32))
            }
            Kind::Read(span) if self.stays(span, result) => {
                self.values[result.index()].home = Some((FILE, span.offset.into()));
            }
            Kind::Read(span) => {
                let register = self.assign(result)?;
                self.emitter.fetch(
                    instruction.class,
                    register,
                    Operand::at(FILE, span.offset.into()),
                );
            }
            Kind::Write(span) => {
                let value = instruction.uses().next().expect("a write has a value");
                let (register, class) = (self.in_register(value)?, self.class(value));
                self.emitter.put(
                    class,
                    span.bytes,
                    Operand::at(FILE, span.offset.into()),
                    register,
                );
                if span.bytes == class.bytes() && self.stays(span, value) {
                    self.values[value.index()].home.get_or_insert((FILE, span.offset.into()));
                }
            }
            Kind::Changed(_) => {}
            Kind::Exit(jump, exit) => self.emitter.exit_if(jump, exit),
            Kind::Repeat(jump) => self.emitter.repeat_unless(jump),
            Kind::Call { target, exit } => {
                for bank in 0..self.banks.len() {
                    while let Some(&value) = self.banks[bank].taken.last() {
                        self.evict(value)?;
                    }
                }
                self.emitter.call(target, exit);
            }
        }
        Ok(())
    }

    fn compute(
        &mut self,
        result: Value,
        instruction: &Instruction,
        code: Code,
        tied: bool,
        zeroing: bool,
    ) -> Result<(), TooManyValues> {
        let (start, rest) = instruction.args.split_at(tied.into());
        let mut operands = self.operands(instruction, code, rest, 1)?;
        let mask = instruction.mask.map(|mask| self.in_register(mask)).transpose()?;
        let register = match *start {
            [Arg::Value(start)] => {
                let held = self.values[start.index()].register;
                if let Some(register) = held.filter(|_| self.last_use(start) == self.position) {
                    self.release(start);
                    // A bank hands out the register that was released last.
                    assert_eq!(self.assign(result)?, register);
                    register
                } else {
                    let register = self.assign(result)?;
                    self.emitter.fetch(self.class(start), register, self.operand(start));
                    register
                }
            }
            _ => {
                // The result may take the register of an operand that is not needed again.
                for value in instruction.uses() {
                    if self.last_use(value) == self.position {
                        self.release(value);
                    }
                }
                self.assign(result)?
            }
        };
        operands.insert(0, Operand::Register(register));
        self.emitter.emit_masked(code, &operands, mask.map(|mask| (mask, zeroing)));
        Ok(())
    }

    /// The operands of `code` from position `first` on. A value that has no register is left in
    /// memory if the instruction can read it there.
    fn operands(
        &mut self,
        instruction: &Instruction,
        code: Code,
        args: &[Arg],
        first: usize,
    ) -> Result<Vec<Operand>, TooManyValues> {
        for value in instruction.implicit() {
            self.in_register(value)?;
        }
        let mut operands = Vec::with_capacity(args.len() + 1);
        for (position, &arg) in (first..).zip(args) {
            operands.push(match arg {
                Arg::Immediate(value) => Operand::Immediate(value.into()),
                Arg::Memory(address) => Operand::Memory(self.address(address)?),
                Arg::Value(value) => {
                    let fits = |bytes| bytes <= self.class(value).bytes();
                    if !memory_bytes(code, position).is_some_and(fits) {
                        self.in_register(value)?;
                    }
                    self.operand(value)
                }
            });
        }
        Ok(operands)
    }

    fn address(&mut self, address: Address) -> Result<MemoryOperand, TooManyValues> {
        let base = match address.base {
            Base::Table => TABLE,
            Base::Value(base) => general(self.in_register(base)?),
        };
        let (index, scale) = match address.index {
            Some((index, scale)) => (general(self.in_register(index)?), scale),
            None => (Register::None, 1),
        };
        Ok(MemoryOperand::with_base_index_scale_displ_size(
            base,
            index,
            scale.into(),
            address.displacement.into(),
            1,
        ))
    }

    fn operand(&self, value: Value) -> Operand {
        match self.values[value.index()] {
            Whereabouts { register: Some(register), .. } => Operand::Register(register),
            Whereabouts { home: Some((base, offset)), .. } => Operand::at(base, offset),
            _ => unreachable!("a value that is still needed is somewhere"),
        }
    }

    fn in_register(&mut self, value: Value) -> Result<u8, TooManyValues> {
        if let Some(register) = self.values[value.index()].register {
            return Ok(register);
        }
        let home = self.operand(value);
        let register = self.assign(value)?;
        self.emitter.fetch(self.class(value), register, home);
        Ok(register)
    }

    /// Gives `value` a register. The operands of the current instruction are used soonest, so they
    /// are never the ones to lose theirs.
    fn assign(&mut self, value: Value) -> Result<u8, TooManyValues> {
        let bank = self.bank(value);
        if self.banks[bank].free.is_empty() {
            let next_use = |value: &&Value| self.uses[value.index()].iter().flatten().next_back();
            let victim = self.banks[bank].taken.iter().max_by_key(next_use);
            self.evict(*victim.expect("a bank has registers"))?;
        }
        let register = self.banks[bank].free.pop().expect("one was just freed");
        self.banks[bank].taken.push(value);
        self.values[value.index()].register = Some(register);
        Ok(register)
    }

    fn evict(&mut self, value: Value) -> Result<(), TooManyValues> {
        if let Whereabouts { register: Some(register), home: None } = self.values[value.index()] {
            let (slot, class) = (self.free_slots.pop().ok_or(TooManyValues)?, self.class(value));
            self.emitter.put(class, class.bytes(), Operand::at(Register::RSP, slot), register);
            self.values[value.index()].home = Some((Register::RSP, slot));
        }
        self.release(value);
        Ok(())
    }

    fn release(&mut self, value: Value) {
        if let Some(register) = self.values[value.index()].register.take() {
            let bank = &mut self.banks[self.bank(value)];
            bank.taken.retain(|&other| other != value);
            bank.free.push(register);
        }
    }

    /// Counts off the current instruction's uses, and frees what is then no longer needed.
    fn retire(&mut self, instruction: &Instruction) {
        for value in instruction.uses() {
            let uses = self.uses[value.index()].as_mut().expect("what is used is needed");
            while uses.pop_if(|position| *position == self.position).is_some() {}
            if uses.is_empty() {
                self.release(value);
                if let Some((Register::RSP, slot)) = self.values[value.index()].home.take() {
                    self.free_slots.push(slot);
                }
            }
        }
    }

    /// Whether the file keeps these bytes from now until the last use of `value`.
    fn stays(&self, span: Span, value: Value) -> bool {
        let later = &self.writes[self.writes.partition_point(|&(at, _)| at <= self.position)..];
        let last_use = self.last_use(value);
        !later.iter().take_while(|&&(at, _)| at < last_use).any(|(_, write)| write.overlaps(span))
    }

    fn last_use(&self, value: Value) -> usize {
        self.uses[value.index()].iter().flatten().next().copied().unwrap_or(self.position)
    }

    fn class(&self, value: Value) -> Class {
        self.instructions[value.index()].class
    }

    fn bank(&self, value: Value) -> usize {
        match self.class(value) {
            Class::Word | Class::Quad | Class::Flags => 0,
            Class::Half | Class::Vector => 1,
            Class::Mask => 2,
        }
    }
}
