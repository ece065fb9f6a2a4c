//! One client's board, which runs while it has work and tells the client and the user what came of it.

use std::fs::File;
use std::io::Write;
use std::mem;
use std::num::NonZeroU64;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use bennu_abi::pci::{Bar, MSIX_VECTORS};
use bennu_board::{Activity, Board, Options, Progress};
use bennu_firmware::CONTEXTS;

use super::say;

/// How long the board runs before the client's next register access gets its turn.
const SLICE_CYCLES: u64 = 1 << 14;
const MSIX_ENTRY_BYTES: u32 = 16;
const MSIX_CONTROL: u32 = 12;

#[derive(Clone, Copy, clap::Args)]
pub struct Settings {
    /// Fail a command after this many modelled cycles [default: 2000000000]
    #[arg(long, value_name = "CYCLES")]
    cycle_budget: Option<NonZeroU64>,
    /// Print the firmware's log on standard error
    #[arg(long)]
    log: bool,
}

impl Settings {
    fn board(self) -> Board {
        let mut board = Board::new(Options::default());
        if self.log {
            board.log_to(|line| say(line));
        }
        board
    }
}

pub struct Machine {
    state: Mutex<State>,
    changed: Condvar,
    /// Set while the client waits for the state. A mutex alone would let the running board starve it.
    is_wanted: AtomicBool,
}

pub struct State {
    pub board: Board,
    settings: Settings,
    /// The event that the client has given for each interrupt vector.
    events: [Option<File>; MSIX_VECTORS],
    /// How far each context's command had come after the last slice.
    running: [Option<Progress>; CONTEXTS],
    /// Whether the user has been told that the firmware has stopped.
    is_halted: bool,
    is_busy: bool,
    is_stopping: bool,
}

impl Machine {
    pub fn new(settings: Settings) -> Self {
        let state = State {
            board: settings.board(),
            settings,
            events: Default::default(),
            running: Default::default(),
            is_halted: false,
            is_busy: false,
            is_stopping: false,
        };
        Self {
            state: Mutex::new(state),
            changed: Condvar::new(),
            is_wanted: AtomicBool::new(false),
        }
    }

    /// Gives the client its turn.
    pub fn access<T>(&self, work: impl FnOnce(&mut State) -> T) -> T {
        self.is_wanted.store(true, Ordering::SeqCst);
        let mut state = self.lock();
        self.is_wanted.store(false, Ordering::SeqCst);
        let result = work(&mut state);
        if state.is_busy || state.is_stopping {
            self.changed.notify_one();
        }
        result
    }

    /// Runs the board whenever it is busy, until [`stop`](Self::stop).
    pub fn run(&self) {
        let mut state = self.lock();
        while !state.is_stopping {
            if state.is_busy && !self.is_wanted.load(Ordering::SeqCst) {
                state.run_slice();
            } else {
                state = self.changed.wait(state).unwrap_or_else(PoisonError::into_inner);
            }
        }
    }

    pub fn stop(&self) {
        self.access(|state| state.is_stopping = true);
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    /// Lets the board react to a write. An idle one does so before the client's next access, so that a driver's
    /// handshakes do not depend on how the host schedules our threads.
    pub fn react(&mut self) {
        if !self.is_busy {
            self.run_slice();
        }
    }

    pub fn set_event(&mut self, vector: usize, event: Option<File>) {
        self.events[vector] = event;
        self.mask_unless_wired(vector);
        self.interrupt();
    }

    /// Makes the board as new. The guest's memory and the events are the platform's, and stay.
    pub fn reset(&mut self) {
        let memory = mem::take(self.board.memory());
        self.board = self.settings.board();
        *self.board.memory() = memory;
        (self.running, self.is_busy) = Default::default();
        (0..MSIX_VECTORS).for_each(|vector| self.mask_unless_wired(vector));
    }

    /// Under VFIO the client keeps the MSI-X table, and asks for a vector by giving it an event.
    fn mask_unless_wired(&mut self, vector: usize) {
        let control = vector as u32 * MSIX_ENTRY_BYTES + MSIX_CONTROL;
        self.board.write(Bar::Msix, control, self.events[vector].is_none().into());
    }

    fn run_slice(&mut self) {
        // A new context forgets the budget. It cannot have a command in the slice that made it.
        if let Some(cycles) = self.settings.cycle_budget {
            (0..CONTEXTS as u32).for_each(|it| self.board.set_cycle_budget(it, cycles.get()));
        }
        self.is_busy = self.board.run(SLICE_CYCLES) == Activity::Busy;
        let halt = self.board.halt();
        if let (Some(halt), false) = (halt, mem::replace(&mut self.is_halted, halt.is_some())) {
            say(halt);
        }
        (0..CONTEXTS).for_each(|context| self.report(context));
        self.interrupt();
    }

    fn interrupt(&mut self) {
        let raised = self.board.take_interrupts();
        for (vector, event) in self.events.iter().enumerate() {
            if let Some(mut event) = event.as_ref().filter(|_| raised >> vector & 1 != 0) {
                // An event that cannot be signalled is a lost interrupt, and the client's own affair.
                event.write_all(&1_u64.to_ne_bytes()).ok();
            }
        }
    }

    /// Prints what AMD's protocol cannot carry to the guest.
    fn report(&mut self, context: usize) {
        let progress = self.board.progress(context as u32);
        let mut unanswered = mem::replace(&mut self.running[context], progress);
        while let Some(report) = self.board.take_report(context as u32) {
            unanswered = None;
            if let Some(diagnosis) = report.diagnosis {
                say(format_args!("context {context}: a command failed: {diagnosis}"));
            }
        }
        if let (Some(Progress { cycles, .. }), None) = (unanswered, progress) {
            say(format_args!(
                "context {context}: the driver ended a command that was still running, after {cycles} modelled \
                 cycles\n  if it was only slow, load amdxdna with a larger tdr_timeout_ms"
            ));
        }
    }
}
