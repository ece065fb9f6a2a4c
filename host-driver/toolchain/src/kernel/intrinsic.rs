//! Any instruction by its name, for what has no method of its own.

use bennu_isa::Effect;

use super::compiler::op::{Arg, Modes, specs_named};
use super::compiler::order::{Place, Region};
use super::compiler::registers::Kind;
use super::trace::{self, Held};
use super::{Accumulator, Int, KernelErrorKind, Lane, Mask, Pointer, Sum, Value, Vector};

/// One instruction, with its operands given in the order of its assembly. The compiler still
/// chooses its registers and its cycle. Its results must not be used before [`emit`](Self::emit).
///
/// ```
/// use bennu_toolchain::kernel::{Intrinsic, Kernel, Vector};
///
/// let distance = Kernel::map("distance", |a: Vector<u16>, b: Vector<u16>| {
///     let mut it = Intrinsic::new("vsub_lt.d16");
///     let difference = it.vector::<u16>();
///     let is_less = it.mask::<u16>();
///     it.read(a).read(b).emit();
///     is_less.select(-difference, difference)
/// });
/// ```
#[derive(Debug)]
pub struct Intrinsic {
    name: String,
    args: Vec<Arg>,
}

impl Intrinsic {
    /// The instruction of this mnemonic. It must not be a jump or a lock request.
    pub fn new(mnemonic: &str) -> Self {
        Self { name: mnemonic.to_lowercase(), args: Vec::new() }
    }

    /// A scalar result.
    #[track_caller]
    pub fn int(&mut self) -> Int {
        Int::of(self.result(Held::fresh(Kind::R)))
    }

    /// A result that is a whole vector.
    #[track_caller]
    pub fn vector<T: Lane>(&mut self) -> Vector<T> {
        Vector::of(self.result(Held::fresh(Kind::X)))
    }

    /// A result that is half a vector.
    #[track_caller]
    pub fn half_vector<T: Lane>(&mut self) -> Vector<T> {
        Vector::of(self.result(Held::fresh(Kind::W)))
    }

    /// A result with a bit for each lane of a vector of `T`.
    #[track_caller]
    pub fn mask<T: Lane>(&mut self) -> Mask {
        let mask = Mask::fresh(Vector::<T>::of(Held::fresh(Kind::X)));
        mask.in_register(self.result(mask.held()))
    }

    /// A result that is a whole accumulator.
    #[track_caller]
    pub fn accumulator<A: Sum>(&mut self) -> Accumulator<A> {
        Accumulator::of(self.result(Held::fresh(Accumulator::<A>::KIND)))
    }

    /// An operand in a scalar, vector or accumulator register.
    #[track_caller]
    pub fn read(&mut self, value: impl Value) -> &mut Self {
        self.with(value.held().read())
    }

    /// An operand in a shift register.
    #[track_caller]
    pub fn shift(&mut self, bits: impl Into<Int>) -> &mut Self {
        self.with(bits.into().held_as(Kind::Any(bennu_isa::Family::S)).read())
    }

    /// A constant in the instruction.
    pub fn immediate(&mut self, value: i32) -> &mut Self {
        self.with(Arg::known(value))
    }

    /// A pointer that the instruction only reads.
    #[track_caller]
    pub fn pointer<T: Lane>(&mut self, pointer: Pointer<T>) -> &mut Self {
        self.with(Arg::Read(pointer.part()))
    }

    /// A pointer that the instruction moves.
    #[track_caller]
    pub fn moving_pointer<T: Lane>(&mut self, pointer: Pointer<T>) -> &mut Self {
        self.with(Arg::Update(pointer.part()))
    }

    /// Adds it to the program. If it rounds or saturates, it rounds down and wraps.
    #[track_caller]
    pub fn emit(&mut self) {
        let Self { name, args } = self;
        let is_control = |effect| matches!(effect, Effect::Branch | Effect::Halt | Effect::Lock);
        if specs_named(name).iter().any(|spec| is_control(spec.effect)) {
            return trace::refuse(KernelErrorKind::Unsupported(format!("intrinsic `{name}`")));
        }
        trace::with(|it| {
            let reaches =
                |effect| matches!(effect, Effect::Load | Effect::Store | Effect::LoadStore);
            let place = it.select(&[name], args).filter(|op| reaches(op.effect()));
            let place = place.map(|_| Place { region: Region::Unknown, slot: None });
            it.emit(&[name], args, Modes { rounding: Some(0), saturation: Some(0) }, place);
        });
    }

    fn with(&mut self, arg: Arg) -> &mut Self {
        self.args.push(arg);
        self
    }

    fn result(&mut self, held: Held) -> Held {
        self.with(held.write());
        held
    }
}
