//! The code to compile: host instructions on values that are each set once.

use foldhash::HashMap;
use iced_x86::Code;

/// The result of an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Value(u32);

/// What kind of host register holds a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Class {
    /// 32 bits in a general register, whose upper half is zero.
    Word,
    /// 64 bits in a general register.
    Quad,
    /// 256 bits.
    Half,
    /// 512 bits.
    Vector,
    /// An AVX-512 mask.
    Mask,
    /// The condition flags, which only the next instruction may use; or no result at all.
    Flags,
}

/// What an [`Address`] counts from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Base {
    /// The second pointer that the code is run with.
    Table,
    /// A pointer, or for `lea` any number.
    Value(Value),
}

/// A memory operand: `base + index * scale + displacement`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Address {
    /// The base.
    pub base: Base,
    /// The index and its scale.
    pub index: Option<(Value, u8)>,
    /// The displacement.
    pub displacement: i32,
}

impl Address {
    /// `displacement` bytes after `base`.
    pub fn at(base: Value, displacement: i32) -> Self {
        Self { base: Base::Value(base), index: None, displacement }
    }
}

/// An operand. A value is seen at whatever width the instruction wants.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Arg {
    /// A value.
    Value(Value),
    /// An immediate.
    Immediate(i32),
    /// Memory other than the file.
    Memory(Address),
}

/// Some bytes of the file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Span {
    /// The first.
    pub offset: u16,
    /// How many.
    pub bytes: u8,
}

impl Span {
    pub(crate) fn overlaps(self, other: Self) -> bool {
        self.offset < other.end() && other.offset < self.end()
    }

    pub(crate) fn contains(self, other: Self) -> bool {
        self.offset <= other.offset && other.end() <= self.end()
    }

    fn end(self) -> u16 {
        self.offset + u16::from(self.bytes)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Kind {
    /// The result is the first operand. If `tied`, it starts as a copy of the first argument.
    Compute {
        code: Code,
        tied: bool,
        zeroing: bool,
    },
    /// The arguments are all the operands: a comparison, or a store if the first is memory.
    Perform(Code),
    /// An entry of the pool.
    Constant(usize),
    Read(Span),
    Write(Span),
    /// The last call may have changed these bytes.
    Changed(Span),
    /// A conditional jump to the exit with this number.
    Exit(Code, u32),
    /// See [`Program::call`].
    Call {
        target: usize,
        exit: Option<u32>,
    },
    /// A conditional jump to the end; otherwise another pass, if any is left.
    Repeat(Code),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Instruction {
    pub kind: Kind,
    pub class: Class,
    pub args: heapless::Vec<Arg, 4, u8>,
    pub mask: Option<Value>,
    pub flags: Option<Value>,
}

/// An entry of the pool of constants.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(C, align(64))]
pub(crate) struct Constant(pub [u8; 64]);

/// Code under construction.
#[derive(Default)]
pub struct Program {
    pub(crate) instructions: Vec<Instruction>,
    pub(crate) pool: Vec<Constant>,
    /// The instructions whose result depends only on their arguments.
    known: HashMap<Instruction, Value>,
}

impl Value {
    pub(crate) fn index(self) -> usize {
        self.0 as usize
    }

    pub(crate) fn of(index: usize) -> Self {
        Self(index as u32)
    }
}

impl From<Value> for Arg {
    fn from(value: Value) -> Self {
        Self::Value(value)
    }
}

impl Instruction {
    fn new(kind: Kind, class: Class, args: &[Arg]) -> Self {
        Self { kind, class, args: args.iter().copied().collect(), mask: None, flags: None }
    }

    /// The values that must be in registers: those in its addresses, and its mask.
    pub fn implicit(&self) -> impl Iterator<Item = Value> {
        let addresses = self.args.iter().flat_map(|arg| match *arg {
            Arg::Memory(Address { base, index, .. }) => {
                [if let Base::Value(base) = base { Some(base) } else { None }, index.map(|it| it.0)]
            }
            _ => [None; 2],
        });
        addresses.chain([self.mask]).flatten()
    }

    /// Every value that it uses.
    pub fn uses(&self) -> impl Iterator<Item = Value> {
        let plain = self
            .args
            .iter()
            .filter_map(|arg| if let Arg::Value(value) = arg { Some(*value) } else { None });
        plain.chain(self.implicit()).chain(self.flags)
    }
}

impl Program {
    fn push(&mut self, instruction: Instruction) -> Value {
        self.instructions.push(instruction);
        Value::of(self.instructions.len() - 1)
    }

    fn shared(&mut self, instruction: Instruction) -> Value {
        if let Some(&value) = self.known.get(&instruction) {
            return value;
        }
        let value = self.push(instruction.clone());
        self.known.insert(instruction, value);
        value
    }

    /// An instruction whose first operand only takes the result. Any memory that it reads must not
    /// change while the code runs.
    pub fn compute(&mut self, class: Class, code: Code, args: &[Arg]) -> Value {
        self.shared(Instruction::new(
            Kind::Compute { code, tied: false, zeroing: false },
            class,
            args,
        ))
    }

    /// An instruction that changes its first operand. That argument keeps its value.
    pub fn update(&mut self, class: Class, code: Code, args: &[Arg]) -> Value {
        self.shared(Instruction::new(
            Kind::Compute { code, tied: true, zeroing: false },
            class,
            args,
        ))
    }

    /// A vector instruction under a mask. The other lanes are zero if `zeroing`, and else come from
    /// the first argument, for which it must be `tied` as in [`Program::update`].
    pub fn masked(
        &mut self,
        code: Code,
        tied: bool,
        args: &[Arg],
        mask: Value,
        zeroing: bool,
    ) -> Value {
        let unmasked = Instruction::new(Kind::Compute { code, tied, zeroing }, Class::Vector, args);
        self.shared(Instruction { mask: Some(mask), ..unmasked })
    }

    /// An instruction that reads memory which may change.
    pub fn load(&mut self, class: Class, code: Code, address: Address) -> Value {
        let kind = Kind::Compute { code, tied: false, zeroing: false };
        self.push(Instruction::new(kind, class, &[Arg::Memory(address)]))
    }

    /// An instruction that writes `value` to memory.
    pub fn store(&mut self, code: Code, address: Address, value: Value) {
        self.push(Instruction::new(
            Kind::Perform(code),
            Class::Flags,
            &[Arg::Memory(address), value.into()],
        ));
    }

    /// A comparison, for the very next instruction to use.
    pub fn compare(&mut self, code: Code, a: Arg, b: Arg) -> Value {
        self.push(Instruction::new(Kind::Perform(code), Class::Flags, &[a, b]))
    }

    /// `then` if the `cmov` finds its condition in `flags`, else `otherwise`.
    pub fn choose(&mut self, cmov: Code, flags: Value, then: Value, otherwise: Value) -> Value {
        let kind = Kind::Compute { code: cmov, tied: true, zeroing: false };
        let choice = Instruction::new(kind, Class::Word, &[otherwise.into(), then.into()]);
        self.push(Instruction { flags: Some(flags), ..choice })
    }

    /// A vector or a mask, of which a narrower class takes the first bytes.
    pub fn constant(&mut self, class: Class, bytes: [u8; 64]) -> Value {
        let known = self.pool.iter().position(|constant| constant.0 == bytes);
        let index = known.unwrap_or_else(|| {
            self.pool.push(Constant(bytes));
            self.pool.len() - 1
        });
        self.shared(Instruction::new(Kind::Constant(index), class, &[]))
    }

    /// What the file holds at `offset`.
    pub fn read(&mut self, class: Class, offset: u16) -> Value {
        self.push(Instruction::new(Kind::Read(Span { offset, bytes: class.bytes() }), class, &[]))
    }

    /// Writes the first bytes of `value` to the file.
    pub fn write(&mut self, span: Span, value: Value) {
        self.push(Instruction::new(Kind::Write(span), Class::Flags, &[value.into()]));
    }

    /// Leaves with the number `exit`.
    pub fn exit(&mut self, exit: u32) {
        self.push(Instruction::new(Kind::Exit(Code::Jmp_rel32_64, exit), Class::Flags, &[]));
    }

    /// Leaves with the number `exit` if `jump` finds its condition in `flags`.
    pub fn exit_if(&mut self, jump: Code, flags: Value, exit: u32) {
        self.push(Instruction {
            flags: Some(flags),
            ..Instruction::new(Kind::Exit(jump, exit), Class::Flags, &[])
        });
    }

    /// Calls the function whose address is stored at `target`, with `target`, the file and the
    /// table. It may read all the file, and change the spans in `changes`. With an `exit`, leaves by
    /// it if the function returns `target`.
    pub fn call(&mut self, target: usize, changes: impl Iterator<Item = Span>, exit: Option<u32>) {
        self.push(Instruction::new(Kind::Call { target, exit }, Class::Flags, &[]));
        for span in changes {
            self.push(Instruction::new(Kind::Changed(span), Class::Flags, &[]));
        }
        // Vectors do not outlast a call in registers, and the file has them anyway.
        self.known.retain(|instruction, _| matches!(instruction.class, Class::Word | Class::Quad));
    }

    /// Ends the code by starting it again, while passes are left, unless `jump` finds its condition.
    pub fn repeat_unless(&mut self, jump: Code, flags: Value) {
        self.push(Instruction {
            flags: Some(flags),
            ..Instruction::new(Kind::Repeat(jump), Class::Flags, &[])
        });
    }
}

impl Class {
    /// The size of a value.
    pub fn bytes(self) -> u8 {
        match self {
            Self::Word => 4,
            Self::Quad | Self::Mask => 8,
            Self::Half => 32,
            Self::Vector => 64,
            Self::Flags => 0,
        }
    }
}
