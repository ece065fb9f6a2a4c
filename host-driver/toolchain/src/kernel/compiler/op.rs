//! Instructions on virtual registers, and the choice of their encodings.

use std::panic::Location;
use std::sync::LazyLock;

use bennu_isa::{Direction, Effect, OperandKind, OperandSpec, Register, Spec, Target};
use foldhash::HashMap;

use super::order::Place;
use super::program::{Label, LoopId};
use super::registers::{File, Part, Registers, leaves_of, name_in};

/// The leaves of a 2-D or 3-D operand that count its steps.
pub const COUNTER_LEAF: u8 = 3;
pub const OUTER_COUNTER_LEAF: u8 = 7;

/// A constant operand. Most kinds get their values only once the program is laid out or linked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Number {
    Known(i32),
    Label(Label),
    Symbol(usize),
    /// A symbol that is the number of a lock.
    Lock(usize),
    /// The address of this byte of the constant tables.
    Constants(u32),
    /// The address of this byte of the scratch buffers.
    Scratch(u32),
    StackPointer,
    /// Where this byte of the spilled scalars is, from the stack pointer.
    ScalarSlot(u32),
    VectorSlot(u32),
    Loop(LoopId, LoopNumber),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum LoopNumber {
    Start,
    End,
    /// Minus the iterations that begin before the hardware loop does.
    MinusLead,
    /// Minus the logarithm of the iterations in a pass of the hardware loop.
    MinusUnrollShift,
    /// One less than those iterations.
    UnrollMask,
}

/// No loop starts more iterations than this ahead of its hardware loop, so that `add.nc` can count them.
pub const MAX_LEAD: i32 = 32;

impl Number {
    /// A value that needs as wide a field as this one can.
    fn widest(self) -> i64 {
        match self {
            Self::Known(value) => value.into(),
            Self::Lock(_) => 63,
            Self::ScalarSlot(_) | Self::VectorSlot(_) => -32,
            Self::Loop(_, LoopNumber::Start | LoopNumber::End) => 0xF_FFFF,
            Self::Loop(..) => (-MAX_LEAD).into(),
            _ => 0xF_FFFF,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Arg {
    Read(Part),
    Write(Part),
    /// A register that is changed in place.
    Update(Part),
    Number(Number),
}

impl Arg {
    pub fn known(value: i32) -> Self {
        Self::Number(Number::Known(value))
    }

    pub fn part(self) -> Option<Part> {
        match self {
            Self::Read(part) | Self::Write(part) | Self::Update(part) => Some(part),
            Self::Number(_) => None,
        }
    }

    /// `None` if `operand` cannot be this; else whether it names more than this does.
    fn suits(self, operand: &OperandSpec, registers: &Registers) -> Option<bool> {
        let (part, class) = match (self, operand.direction, operand.kind) {
            (Self::Number(number), ..) => {
                let ((range, step), value) = (operand.immediate_range()?, number.widest());
                return (range.contains(&value) && value % step == 0).then_some(false);
            }
            (Self::Read(part), Direction::In, OperandKind::Register(class))
            | (Self::Write(part), Direction::Out, OperandKind::Register(class))
            | (Self::Update(part), Direction::InOut, OperandKind::Register(class)) => (part, class),
            _ => return None,
        };
        let like = registers.kind_like(part);
        let leaves = if like == registers[part.of].kind { part.leaves } else { like.every_leaf() };
        let candidate =
            like.candidates().get(like.fitting(leaves, class).trailing_zeros() as usize);
        let wider = leaves_of(name_in(class, *candidate?, leaves)?).len() > part.width();
        // A factor may leave the top of its register unused, and so may a 3-D walk a modifier.
        let may_be_wider = operand.direction == Direction::In
            && matches!(registers.file(part.first()), Some(File::W | File::M));
        (!wider || may_be_wider).then_some(wider)
    }
}

/// The values that an instruction needs in `crRnd` and `crSat`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Modes {
    pub rounding: Option<u8>,
    pub saturation: Option<u8>,
}

/// Where an instruction came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Site {
    pub location: &'static Location<'static>,
    /// Which of the program's named stretches of code it is in.
    pub stretch: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Op {
    /// The instructions that could do it, all with the same timing. A copy has none yet.
    pub specs: Vec<&'static Spec>,
    pub args: Vec<Arg>,
    pub modes: Modes,
    pub place: Option<Place>,
    pub site: Site,
}

pub fn specs_named(mnemonic: &str) -> &'static [&'static Spec] {
    static NAMED: LazyLock<HashMap<&str, Vec<&Spec>>> = LazyLock::new(|| {
        let mut named = HashMap::<_, Vec<_>>::default();
        Spec::all().iter().for_each(|spec| named.entry(spec.mnemonic).or_default().push(spec));
        named
    });
    NAMED.get(mnemonic).map_or(&[], Vec::as_slice)
}

impl Op {
    pub const CONSTANT_MOVES: &[&str] = &["movx", "mov", "mova", "movxm"];

    /// Every instruction of these names that takes `args`, if there is one.
    pub fn select(names: &[&str], args: &[Arg], registers: &Registers, site: Site) -> Option<Self> {
        let named = names.iter().flat_map(|name| specs_named(name));
        let looseness = |spec: &Spec| -> Option<usize> {
            let pairs = args.iter().zip(spec.operands);
            pairs.map(|(arg, operand)| arg.suits(operand, registers).map(usize::from)).sum()
        };
        let suitable: Vec<_> = named
            .filter(|spec| spec.operands.len() == args.len())
            .filter_map(|&spec| Some((spec, looseness(spec)?)))
            .collect();
        let best = suitable.iter().map(|it| it.1).min()?;
        let mut specs: Vec<_> = suitable.iter().filter(|it| it.1 == best).map(|it| it.0).collect();
        // Registers are allocated for the first, and a scheduler may choose any.
        let first = specs[0];
        specs.retain(|spec| {
            spec.operands.iter().zip(first.operands).all(|pair| match (pair.0.kind, pair.1.kind) {
                (OperandKind::Register(own), OperandKind::Register(first)) if own != first => {
                    first.registers().all(|it| own.registers().any(|own| own == it))
                }
                _ => true,
            })
        });
        Some(Self { specs, args: args.to_vec(), modes: Modes::default(), place: None, site })
    }

    /// As [`select`](Self::select), for the compiler's own instructions.
    pub fn new(names: &[&str], args: &[Arg], registers: &Registers, site: Site) -> Self {
        let op = Self::select(names, args, registers, site);
        op.unwrap_or_else(|| unreachable!("no {names:?} takes {args:?}"))
    }

    pub fn copy(to: Part, from: Part, site: Site) -> Self {
        let args = vec![Arg::Write(to), Arg::Read(from)];
        Self { specs: Vec::new(), args, modes: Modes::default(), place: None, site }
    }

    pub fn constant(to: Part, value: Number, registers: &Registers, site: Site) -> Self {
        let args = [Arg::Write(to), Arg::Number(value)];
        Self::new(Self::CONSTANT_MOVES, &args, registers, site)
    }

    /// Its destination and source, if it is a copy.
    pub fn as_copy(&self) -> Option<(Part, Part)> {
        match *self.args {
            [Arg::Write(to), Arg::Read(from)] if self.specs.is_empty() => Some((to, from)),
            _ => None,
        }
    }

    pub fn effect(&self) -> Effect {
        self.specs.first().map_or(Effect::None, |spec| spec.effect)
    }

    pub fn touches(&self, target: Target) -> bool {
        self.specs.first().is_some_and(|spec| spec.timing.iter().any(|it| it.target == target))
    }

    /// Whether it matters even if nothing reads its results.
    pub fn has_side_effect(&self, registers: &Registers) -> bool {
        !matches!(self.effect(), Effect::None | Effect::Load)
            || [Register::DP, Register::TILE_CNTR].map(|it| self.touches(Target::Register(it)))
                != [false; 2]
            || self.writes().any(|part| registers.file(part.first()).is_none())
    }

    /// Whether its results depend on its operands alone, so that it may move or merge.
    pub fn is_pure(&self, registers: &Registers) -> bool {
        !self.has_side_effect(registers)
            && self.place.is_none_or(|place| place.is_constant())
            && self.args.iter().filter_map(|arg| arg.part()).all(|part| !part.of.is_pinned())
    }

    pub fn reads(&self) -> impl Iterator<Item = Part> {
        self.args.iter().filter(|arg| !matches!(arg, Arg::Write(_))).filter_map(|arg| arg.part())
    }

    pub fn writes(&self) -> impl Iterator<Item = Part> {
        let named = self.args.iter().filter(|arg| !matches!(arg, Arg::Read(_)));
        let counters =
            [(Target::Counter, COUNTER_LEAF), (Target::OuterCounter, OUTER_COUNTER_LEAF)]
                .into_iter()
                .filter(|&(target, _)| self.touches(target))
                .filter_map(|(_, leaf)| self.counter(leaf));
        named.filter_map(|arg| arg.part()).chain(counters)
    }

    /// A counter of its walk, which is always the last operand.
    pub fn counter(&self, leaf: u8) -> Option<Part> {
        Some(Part { leaves: 1 << leaf, ..self.args.last()?.part()? })
    }

    pub fn parts_mut(&mut self) -> impl Iterator<Item = &mut Part> {
        self.args.iter_mut().filter_map(|arg| match arg {
            Arg::Read(part) | Arg::Write(part) | Arg::Update(part) => Some(part),
            Arg::Number(_) => None,
        })
    }
}
