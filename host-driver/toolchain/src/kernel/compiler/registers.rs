//! Virtual registers, and how they map onto the core's overlapping ones.
//!
//! Every register is a list of *leaves*, the registers that have no parts: `x0` is `wl0` and `wh0`.
//! Dependences, lifetimes and conflicts are all worked out leaf by leaf.

use std::cell::RefCell;
use std::ops::{Index, IndexMut};
use std::sync::LazyLock;

use bennu_isa::{Family, Register, RegisterClass};
use foldhash::HashMap;

/// A set of leaves that the allocator hands out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum File {
    R,
    P,
    M,
    Dn,
    Dj,
    Dc,
    S,
    W,
    Am,
    Q,
}

impl File {
    pub const COUNT: usize = Self::Q as usize + 1;

    pub fn of(leaf: Register) -> Option<Self> {
        Some(match leaf.family() {
            Family::R => Self::R,
            Family::P => Self::P,
            Family::M => Self::M,
            Family::Dn => Self::Dn,
            Family::Dj => Self::Dj,
            Family::Dc => Self::Dc,
            Family::S => Self::S,
            Family::Wl | Family::Wh => Self::W,
            Family::Am => Self::Am,
            Family::Qhalf => Self::Q,
            _ => return None,
        })
    }

    pub fn capacity(self) -> usize {
        Register::all().filter(|&leaf| Self::of(leaf) == Some(self)).count()
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::R => "scalar",
            Self::P => "pointer",
            Self::M | Self::Dn | Self::Dj | Self::Dc => "addressing",
            Self::S => "shift",
            Self::W => "vector",
            Self::Am => "accumulator",
            Self::Q => "sparsity mask",
        }
    }
}

/// The registers that a virtual register can become.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Any(Family),
    /// Either half of a vector.
    W,
    Pinned(Register),
}

impl Kind {
    pub const R: Self = Self::Any(Family::R);
    pub const P: Self = Self::Any(Family::P);
    pub const M: Self = Self::Any(Family::M);
    pub const X: Self = Self::Any(Family::X);

    pub fn candidates(self) -> &'static [Register] {
        static ALL: LazyLock<Vec<Register>> = LazyLock::new(|| Register::all().collect());
        static FAMILIES: LazyLock<Vec<Vec<Register>>> = LazyLock::new(|| {
            let members = |family| ALL.iter().filter(move |it| it.family() as usize == family);
            (0..=Family::Qx as usize).map(|family| members(family).copied().collect()).collect()
        });
        static HALVES: LazyLock<Vec<Register>> = LazyLock::new(|| {
            Kind::X.candidates().iter().flat_map(|vector| vector.parts()).copied().collect()
        });
        match self {
            Self::Any(family) => &FAMILIES[family as usize],
            Self::W => &HALVES,
            Self::Pinned(register) => &ALL[register.id()..=register.id()],
        }
    }

    /// The leaves of its first candidate, which are typical of all.
    fn leaves(self) -> &'static [Register] {
        leaves_of(self.candidates()[0])
    }

    pub fn every_leaf(self) -> u8 {
        u8::MAX >> (8 - self.leaves().len())
    }

    /// A bit for each candidate whose `leaves` an operand of `class` can name.
    pub fn fitting(self, leaves: u8, class: &'static RegisterClass) -> u64 {
        type Key = (Kind, u8, &'static str);
        thread_local!(static KNOWN: RefCell<HashMap<Key, u64>> = RefCell::default());
        KNOWN.with_borrow_mut(|known| {
            *known
                .entry((self, leaves, class.name))
                .or_insert_with(|| self.those(|whole| name_in(class, whole, leaves).is_some()))
        })
    }

    /// A bit for each candidate that passes `test`.
    pub fn those(self, test: impl Fn(Register) -> bool) -> u64 {
        self.candidates().iter().rev().fold(0, |bits, &it| bits << 1 | u64::from(test(it)))
    }
}

pub fn leaves_of(register: Register) -> &'static [Register] {
    fn flatten(register: Register) -> Vec<Register> {
        match register.parts() {
            [] => vec![register],
            parts => parts.iter().copied().flat_map(flatten).collect(),
        }
    }
    static LEAVES: LazyLock<Vec<Vec<Register>>> =
        LazyLock::new(|| Register::all().map(flatten).collect());
    &LEAVES[register.id()]
}

/// The member of `class` that is these leaves of `whole`, or else begins with them.
pub fn name_in(class: &RegisterClass, whole: Register, leaves: u8) -> Option<Register> {
    let wanted = || bits(leaves.into()).map(|leaf| leaves_of(whole)[leaf]);
    class.registers().find(|&member| {
        let own = leaves_of(member);
        (own.len() == leaves.count_ones() as usize || wanted().next() == Some(own[0]))
            && wanted().all(|leaf| own.contains(&leaf))
    })
}

/// The positions of the set bits, lowest first.
pub fn bits(mut mask: u64) -> impl Iterator<Item = usize> + Clone {
    std::iter::from_fn(move || {
        let lowest = (mask != 0).then(|| mask.trailing_zeros() as usize)?;
        mask &= mask - 1;
        Some(lowest)
    })
}

/// A virtual register. The first ones are pinned, one to each of the core's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Virtual(pub u32);

impl Virtual {
    pub fn index(self) -> usize {
        self.0 as usize
    }

    pub fn is_pinned(self) -> bool {
        self.index() < Register::COUNT
    }
}

/// One leaf of a virtual register.
pub type Leaf = (Virtual, u8);

/// Some leaves of a virtual register, a bit for each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Part {
    pub of: Virtual,
    pub leaves: u8,
}

impl Part {
    pub fn pinned(register: Register) -> Self {
        Self { of: Virtual(register.id() as u32), leaves: Kind::Pinned(register).every_leaf() }
    }

    pub fn each(self) -> impl Iterator<Item = Leaf> + Clone {
        bits(self.leaves.into()).map(move |leaf| (self.of, leaf as u8))
    }

    pub fn width(self) -> usize {
        self.leaves.count_ones() as usize
    }

    pub fn first(self) -> Leaf {
        (self.of, self.leaves.trailing_zeros() as u8)
    }

    /// The `index`th run of `width` leaves.
    pub fn piece(self, index: usize, width: usize) -> Self {
        let chosen = self.each().skip(index * width).take(width);
        Self { leaves: chosen.fold(0, |leaves, (_, leaf)| leaves | 1 << leaf), ..self }
    }
}

/// How often a value has been through the spiller, which limits what more it can do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Spilled {
    Never,
    /// It stands for a spilled value during one loop.
    AroundLoop,
    /// It stands for a spilled value during one instruction.
    AroundUse,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Info {
    pub kind: Kind,
    /// A bit for each of the kind's candidates that suits all its instructions.
    pub allowed: u64,
    pub spilled: Spilled,
}

impl From<Kind> for Info {
    fn from(kind: Kind) -> Self {
        Self { kind, allowed: (1 << kind.candidates().len()) - 1, spilled: Spilled::Never }
    }
}

/// The virtual registers of a program.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Registers(pub Vec<Info>);

impl Default for Registers {
    fn default() -> Self {
        Self(Register::all().map(|register| Kind::Pinned(register).into()).collect())
    }
}

impl Registers {
    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn fresh(&mut self, info: impl Into<Info>) -> Part {
        self.0.push(info.into());
        self.whole(Virtual(self.0.len() as u32 - 1))
    }

    pub fn whole(&self, of: Virtual) -> Part {
        Part { of, leaves: self[of].kind.every_leaf() }
    }

    /// `None` for the special, control and status registers.
    pub fn file(&self, (of, leaf): Leaf) -> Option<File> {
        File::of(self[of].kind.leaves()[usize::from(leaf)])
    }

    /// The kind of a register that would hold a copy of `part`.
    pub fn kind_like(&self, part: Part) -> Kind {
        let kind = self[part.of].kind;
        if part.leaves == kind.every_leaf() {
            return kind;
        }
        match (self.file(part.first()), part.width()) {
            (Some(File::R), 1) => Kind::R,
            (Some(File::W), 1) => Kind::W,
            (Some(File::W), 2) => Kind::X,
            (Some(File::Am), 1) => Kind::Any(Family::Am),
            (Some(File::Am), 2) => Kind::Any(Family::Bm),
            _ => kind,
        }
    }
}

impl Index<Virtual> for Registers {
    type Output = Info;

    fn index(&self, register: Virtual) -> &Info {
        &self.0[register.index()]
    }
}

impl IndexMut<Virtual> for Registers {
    fn index_mut(&mut self, register: Virtual) -> &mut Info {
        &mut self.0[register.index()]
    }
}
