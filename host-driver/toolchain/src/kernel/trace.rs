//! Collects the instructions that a kernel's body asks for.

use std::cell::RefCell;
use std::panic::Location;
use std::sync::atomic::{AtomicU32, Ordering};

use super::compiler::MAX_INSTRUCTIONS;
use super::compiler::op::{Arg, Modes, Number, Op, Site};
use super::compiler::order::Place;
use super::compiler::program::{Block, Item, Label, Program};
use super::compiler::registers::{Kind, Part};
use super::{KernelError, KernelErrorKind, Options};

/// Most of what is traced is merged or dropped, but past this much it cannot come to fit.
const MAX_TRACED: usize = 8 * MAX_INSTRUCTIONS;

thread_local!(static CURRENT: RefCell<Tracer> = RefCell::new(Tracer::idle()));

/// A register, or a part of one, and where it may be used.
#[derive(Clone, Copy, Debug)]
pub struct Held {
    trace: u32,
    scope: u32,
    pub(super) part: Part,
}

pub(super) struct Tracer {
    id: u32,
    pub program: Program,
    pub pipelining: bool,
    /// The loops and branches that are open in the present function.
    pub scopes: Vec<u32>,
    scopes_made: u32,
    /// How many loops are open.
    pub depth: u32,
    pub buffers: u32,
    pub location: &'static Location<'static>,
    traced: usize,
    error: Option<KernelError>,
}

/// Runs `main`, and returns the program that it has written.
#[track_caller]
pub(super) fn record(options: &Options, main: impl FnOnce()) -> Result<Program, KernelError> {
    /// Puts the outer tracer back, even if `main` panics.
    struct Outer(Tracer);
    impl Drop for Outer {
        fn drop(&mut self) {
            CURRENT.with_borrow_mut(|current| std::mem::swap(current, &mut self.0));
        }
    }
    static TRACES: AtomicU32 = AtomicU32::new(1);
    let (id, pipelining) = (TRACES.fetch_add(1, Ordering::Relaxed), options.pipelining);
    let _outer = Outer(CURRENT.replace(Tracer { id, pipelining, error: None, ..Tracer::idle() }));
    main();
    emit("done", &[]);
    with(|it| {
        it.block().falls_through = false;
        it.error.take().map_or(Ok(std::mem::take(&mut it.program)), Err)
    })
}

/// The present compilation. Outside one, whatever is made is foreign to all.
#[track_caller]
pub(super) fn with<T>(action: impl FnOnce(&mut Tracer) -> T) -> T {
    let location = Location::caller();
    CURRENT.with_borrow_mut(|tracer| {
        // A line of this module says nothing to a user, so it gives way to their own last one.
        if !location.file().starts_with(file!().trim_end_matches("trace.rs")) {
            tracer.location = location;
        }
        action(tracer)
    })
}

impl Tracer {
    fn idle() -> Self {
        let mut program = Program { stretches: vec!["main".into()], ..Program::default() };
        let entry = program.label();
        program.blocks.push(Block::new(entry, 0));
        Self {
            id: 0,
            program,
            pipelining: false,
            scopes: vec![0],
            scopes_made: 0,
            depth: 0,
            buffers: 0,
            location: Location::caller(),
            traced: 0,
            error: Some(KernelError::new(KernelErrorKind::ForeignValue, None)),
        }
    }

    pub fn refuse(&mut self, kind: KernelErrorKind) {
        self.error.get_or_insert(KernelError::new(kind, Some(self.location)));
    }

    pub fn site(&self) -> Site {
        Site { location: self.location, stretch: self.program.stretches.len() - 1 }
    }

    pub fn block(&mut self) -> &mut Block {
        self.program.blocks.last_mut().expect("there is always an entry")
    }

    pub fn start_block(&mut self, label: Label) {
        self.program.blocks.push(Block::new(label, self.depth));
    }

    pub fn next_block(&mut self) -> Label {
        let label = self.program.label();
        self.start_block(label);
        label
    }

    pub fn open_scope(&mut self) {
        self.scopes_made += 1;
        self.scopes.push(self.scopes_made);
    }

    /// After a mistake, registers may be those of another program, so nothing more is selected.
    pub fn select(&self, names: &[&str], args: &[Arg]) -> Option<Op> {
        let registers = &self.program.registers;
        self.error.is_none().then(|| Op::select(names, args, registers, self.site()))?
    }

    pub fn push(&mut self, op: Op) {
        self.traced += 1;
        if self.traced > MAX_TRACED {
            self.refuse(KernelErrorKind::TooManyInstructions { limit: MAX_INSTRUCTIONS });
        }
        if self.error.is_none() {
            self.block().items.push(Item::Op(op));
        }
    }

    pub fn emit(&mut self, names: &[&str], args: &[Arg], modes: Modes, place: Option<Place>) {
        match self.select(names, args) {
            Some(op) => self.push(Op { modes, place, ..op }),
            None => self.refuse(KernelErrorKind::Unsupported(format!(
                "instruction `{}` for these operands",
                names[0]
            ))),
        }
    }

    fn fresh(&mut self, kind: Kind) -> Held {
        let scope = *self.scopes.last().expect("a function is a scope");
        Held { trace: self.id, scope, part: self.program.registers.fresh(kind) }
    }
}

impl Held {
    #[track_caller]
    pub(super) fn fresh(kind: Kind) -> Self {
        with(|it| it.fresh(kind))
    }

    #[track_caller]
    pub(super) fn constant(kind: Kind, number: Number) -> Self {
        let result = Self::fresh(kind);
        set(result.part, number);
        result
    }

    /// Its register, which must be one that can be used here.
    #[track_caller]
    pub(super) fn checked(self) -> Part {
        self.refuse_if_foreign();
        if with(|it| !it.scopes.contains(&self.scope)) {
            refuse(KernelErrorKind::OutOfScope);
        }
        self.part
    }

    #[track_caller]
    pub(super) fn refuse_if_foreign(self) {
        if with(|it| it.id != self.trace) {
            refuse(KernelErrorKind::ForeignValue);
        }
    }

    #[track_caller]
    pub(super) fn read(self) -> Arg {
        Arg::Read(self.checked())
    }

    pub(super) fn write(self) -> Arg {
        Arg::Write(self.part)
    }

    pub(super) fn width(self) -> usize {
        self.part.width()
    }

    pub(super) fn piece(self, index: usize, width: usize) -> Self {
        Self { part: self.part.piece(index, width), ..self }
    }

    /// A copy in a register of another kind, which must be as wide.
    #[track_caller]
    pub(super) fn moved_to(self, kind: Kind) -> Self {
        let result = Self::fresh(kind);
        copy(result.part, self);
        result
    }

    #[track_caller]
    pub(super) fn copied(self) -> Self {
        let part = self.checked();
        let like =
            |it: &mut Tracer| it.error.is_none().then(|| it.program.registers.kind_like(part));
        with(like).map_or(self, |kind| self.moved_to(kind))
    }
}

#[track_caller]
pub(super) fn refuse(kind: KernelErrorKind) {
    with(|it| it.refuse(kind));
}

#[track_caller]
pub(super) fn emit(name: &str, args: &[Arg]) {
    with(|it| it.emit(&[name], args, Modes::default(), None));
}

/// An instruction with one result.
#[track_caller]
pub(super) fn compute(name: &str, kind: Kind, inputs: &[Arg]) -> Held {
    compute_in(Modes::default(), name, kind, inputs)
}

#[track_caller]
pub(super) fn compute_in(modes: Modes, name: &str, kind: Kind, inputs: &[Arg]) -> Held {
    let result = Held::fresh(kind);
    with(|it| it.emit(&[name], &[&[result.write()], inputs].concat(), modes, None));
    result
}

#[track_caller]
pub(super) fn set(to: Part, number: Number) {
    let args = [Arg::Write(to), Arg::Number(number)];
    with(|it| it.emit(Op::CONSTANT_MOVES, &args, Modes::default(), None));
}

#[track_caller]
pub(super) fn copy(to: Part, from: Held) {
    let from = from.checked();
    with(|it| it.push(Op::copy(to, from, it.site())));
}

/// Refuses a number outside a range.
#[track_caller]
pub(super) fn within(what: &'static str, value: i64, least: i64, most: i64) -> bool {
    let is_within = (least..=most).contains(&value);
    if !is_within {
        refuse(KernelErrorKind::OutOfRange { what, value, least, most });
    }
    is_within
}

/// Gives the code that `body` writes a name, for reports, diagnoses and profiles.
#[track_caller]
pub(super) fn named<T>(name: &str, body: impl FnOnce() -> T) -> T {
    let outer = with(|it| {
        let outer = it.program.stretches[it.site().stretch].clone();
        it.program.stretches.push(name.into());
        outer
    });
    let result = body();
    with(|it| it.program.stretches.push(outer));
    result
}

/// Attributes what follows to a line of the user's.
pub(super) fn point_at(location: &'static Location<'static>) {
    with(|it| it.location = location);
}
