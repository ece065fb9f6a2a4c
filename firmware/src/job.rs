//! One execution message from start to end: its commands, their overlays, and its time limit.

use bennu_abi::mailbox::Header;
use bennu_regs::management::{Activity, Control, Mark};

use crate::arguments::{Command, Kernels, Slots};
use crate::bus::{Bus, Hardware};
use crate::interpreter::{Interpreter, Machine, Turn, Variables};
use crate::link::Message;
use crate::memory::Region;
use crate::partition::Partition;
use crate::tokens::Tokens;
use crate::{Cause, Failure, Wait};

/// How long an overlay's cores run before the first control code does, in nanoseconds.
const HEAD_START: u32 = 2000;
/// The cycles between reads of a register that is awaited.
const POLL_INTERVAL: u64 = 1024;
/// The cycles between looks at whether an awaited token can still come.
const WATCH_INTERVAL: u64 = 1 << 16;
/// The most cycles that output gets after the control code's end: 28 µs, the shortest time that a
/// command has been measured to take on silicon.
const LINGER: u64 = 28_000;
/// The most cycles that one message may spend on overlays: enough to fill every memory of the array
/// twenty times. A small PDI can ask for far more, and would keep shared columns from everyone.
const LOAD_BUDGET: u64 = 1 << 28;

/// What a job uses of its context.
pub(crate) struct Site<'a, 'bus, B> {
    pub hardware: &'a mut Hardware<'bus, B>,
    pub tokens: &'a mut Tokens,
    pub partition: Partition,
    pub kernels: Kernels<'a>,
    pub debug: Region,
    /// The host address of the overlay that the columns hold, whole or in part.
    pub loaded: &'a mut Option<u64>,
}

/// An execution message that has not been answered.
pub(crate) struct Job {
    pub request: Header,
    /// The rest of the chain, if it is one.
    slots: Option<Slots>,
    /// The position in the chain of the command in hand.
    position: u32,
    /// The overlay being loaded, and the time at which that began.
    overlay: Option<(Interpreter, u64)>,
    code: Option<Interpreter>,
    variables: Variables,
    budget: u64,
    /// When the budget runs out. Loading moves it later.
    deadline: u64,
    /// The cycles taken by the overlays that have been loaded.
    loading: u64,
    /// When an awaited register may be read again.
    next_read: u64,
    /// When the last control code ended.
    ended: u64,
}

impl Job {
    pub fn new(request: Header, budget: u64, now: u64) -> Self {
        Self {
            request,
            slots: None,
            position: 0,
            overlay: None,
            code: None,
            variables: Variables::default(),
            budget,
            deadline: now.saturating_add(budget),
            loading: 0,
            next_read: now,
            ended: now,
        }
    }

    /// Starts on a message that holds one command.
    pub fn start_single(
        &mut self,
        site: &mut Site<impl Bus>,
        message: &Message,
    ) -> Result<(), Cause> {
        let command = site.kernels.single(message)?;
        self.start(site, command)
    }

    /// Starts on a message that names a chain.
    pub fn start_chain(
        &mut self,
        site: &mut Site<impl Bus>,
        message: &Message,
    ) -> Result<(), Cause> {
        self.slots = Some(Slots::open(message, site.kernels.space)?);
        Ok(())
    }

    /// Does a little, and says what it then waits for; or `None` if the job is done.
    pub fn turn(&mut self, site: &mut Site<impl Bus>) -> Result<Option<Wait>, Cause> {
        if let Some(kind) = site.partition.fault(site.hardware) {
            return Err(Cause::Fault(kind));
        }
        if let Some((overlay, began)) = &mut self.overlay {
            let so_far = site.hardware.now().saturating_sub(*began);
            if self.loading.saturating_add(so_far) > LOAD_BUDGET {
                return Err(Cause::LoadTime(LOAD_BUDGET));
            }
            if let Turn::Ended = overlay.turn(&mut site.machine(&mut self.variables))? {
                site.hardware.delay_ns(HEAD_START);
                let loading = site.hardware.now().saturating_sub(*began);
                self.deadline = self.deadline.saturating_add(loading);
                self.loading = self.loading.saturating_add(loading);
                self.overlay = None;
                site.partition.mark(site.hardware, Mark::Loaded);
            }
        } else if self.code.is_some() {
            return self.run_code(site).map(Some);
        } else if let Some(slots) = self.slots.as_mut().filter(|slots| !slots.is_empty()) {
            let command = slots.next_command(site.hardware, site.kernels)?;
            self.start(site, command)?;
        } else {
            return self.linger(site);
        }
        Ok(Some(Wait::Nothing))
    }

    /// Says where the job stood when it met `cause`.
    pub fn failure(&self, cause: Cause) -> Failure {
        let program = self.overlay.as_ref().map(|(overlay, _)| overlay).or(self.code.as_ref());
        Failure { cause, location: program.and_then(Interpreter::location), command: self.position }
    }

    fn start(&mut self, site: &mut Site<impl Bus>, command: Command) -> Result<(), Cause> {
        self.code = Some(Interpreter::control_code(site.hardware, command.code, command.encoding)?);
        site.partition.announce_code(site.hardware, command.code);
        self.variables = Variables::new(command.buffers, site.debug);
        self.load(site, command.overlay)
    }

    /// Starts to load an overlay into empty columns, unless they hold it already.
    fn load(&mut self, site: &mut Site<impl Bus>, pdi: Region) -> Result<(), Cause> {
        if *site.loaded == Some(pdi.address()) {
            return Ok(());
        }
        self.overlay = Some((Interpreter::overlay(site.hardware, pdi)?, site.hardware.now()));
        site.partition.mark(site.hardware, Mark::Loading);
        if site.loaded.replace(pdi.address()).is_some() {
            site.partition.control(site.hardware, site.tokens, Control::Reset);
        }
        site.partition.control(site.hardware, site.tokens, Control::Open);
        Ok(())
    }

    fn run_code(&mut self, site: &mut Site<impl Bus>) -> Result<Wait, Cause> {
        let now = site.hardware.now();
        if now > self.deadline {
            return Err(Cause::Timeout { budget: self.budget, spinning: false });
        }
        let timeout = self.deadline.saturating_add(1);
        if now < self.next_read {
            return Ok(Wait::Until(self.next_read.min(timeout)));
        }
        let wake = match self.attempt(site)? {
            Turn::Progressed => return Ok(Wait::Nothing),
            Turn::Loads(pdi) => return self.load(site, pdi).map(|()| Wait::Nothing),
            Turn::Ended => {
                (self.code, self.ended) = (None, now);
                self.position = self.position.saturating_add(1);
                return Ok(Wait::Nothing);
            }
            Turn::AwaitsToken => now.saturating_add(WATCH_INTERVAL),
            Turn::AwaitsRegister => {
                self.next_read = now.saturating_add(POLL_INTERVAL);
                self.next_read
            }
        };
        Ok(Wait::Until(wake.min(timeout)))
    }

    /// Holds the response back while output is still moving. On silicon the array runs on until the
    /// host has heard, and applications that wait for only one of their outputs rely on that.
    fn linger(&self, site: &mut Site<impl Bus>) -> Result<Option<Wait>, Cause> {
        let (now, limit) = (site.hardware.now(), self.ended.saturating_add(LINGER));
        let moving = now < limit
            && site.partition.activity(site.hardware) == Activity::Working
            && site.partition.has_output_pending(site.hardware)?;
        Ok(moving.then_some(Wait::Until(limit.min(now.saturating_add(POLL_INTERVAL)))))
    }

    /// Gives the control code a turn, and fails it if it awaits what cannot come.
    fn attempt(&mut self, site: &mut Site<impl Bus>) -> Result<Turn, Cause> {
        let Some(code) = &mut self.code else { return Ok(Turn::Ended) };
        let awaits = |turn| matches!(turn, Turn::AwaitsToken | Turn::AwaitsRegister);
        let turn = code.turn(&mut site.machine(&mut self.variables))?;
        if !awaits(turn) {
            return Ok(turn);
        }
        let hopeless = match site.partition.activity(site.hardware) {
            Activity::Working => return Ok(turn),
            Activity::Spinning => Cause::Timeout { budget: self.budget, spinning: true },
            Activity::Blocked => Cause::Deadlock,
        };
        // The array may have done its last work between the attempt and the look at its activity.
        let turn = code.turn(&mut site.machine(&mut self.variables))?;
        if awaits(turn) { Err(hopeless) } else { Ok(turn) }
    }
}

impl<'bus, B> Site<'_, 'bus, B> {
    fn machine<'a>(&'a mut self, variables: &'a mut Variables) -> Machine<'a, 'bus, B> {
        let (partition, space) = (self.partition, self.kernels.space);
        Machine { hardware: self.hardware, tokens: self.tokens, variables, partition, space }
    }
}
