//! Learns which locks a program uses by running a copy of it and granting all that it asks.
//!
//! Compiled code keeps lock numbers in registers, so reading the program would not tell.

use std::collections::BTreeSet;

use bennu_core::{Answer, Core, DataMemory, Engine, Executor, Request, Stop, Window};
use bennu_regs::{Channel, DmaRegister, LockAction, LockOperand, Register, TileCoord, TileKind};

use super::view::LockId;
use crate::Array;
use crate::cores::side_of;
use crate::locks::LockRequest;

/// A rehearsal ends after this many bundles or stops, so that a diagnosis stays quick.
const MOST_BUNDLES: u64 = 1 << 21;
const MOST_STOPS: usize = 1 << 15;

const LOCKS: u8 = TileKind::Compute.locks();

/// What a program did from its start, on the data that its memories hold now.
#[derive(Default)]
pub(super) struct Rehearsal {
    /// Its lock requests in order, each with the address of its instruction.
    pub requests: Vec<(u32, LockRequest)>,
    /// The channels whose task queues it wrote.
    pub started_channels: BTreeSet<Channel>,
    /// Whether it ended, or released locks often enough to have shown all that it uses.
    pub is_conclusive: bool,
}

impl Array {
    /// The lock that a core means by `number`, if it can reach it.
    pub(crate) fn lock_of_core(&self, core: usize, number: u8) -> Option<LockId> {
        let window = Window::ALL[usize::from(number / LOCKS) % Window::ALL.len()];
        Some((self.tile_in_window(core, window)?, number % LOCKS))
    }

    pub(crate) fn tile_in_window(&self, core: usize, window: Window) -> Option<usize> {
        let tile = self.beyond(self.cores[core].tile, side_of(window))?;
        self.tiles[tile].core().map(|_| tile)
    }

    pub(super) fn rehearse(&self, index: usize) -> Rehearsal {
        let original = &self.cores[index].core;
        if original.program().iter().all(|&byte| byte == 0) {
            return Rehearsal { is_conclusive: true, ..Rehearsal::default() };
        }
        let id = original.register(bennu_core::Register::CORE_ID, 0);
        let mut core = Core::new(&Engine::new(Executor::Fast, self.options.simd), id);
        core.program_mut().copy_from_slice(original.program());
        let mut memories = Window::ALL.map(|window| {
            let owner = self.tiles[self.tile_in_window(index, window)?].core()?;
            let mut copy = Box::<DataMemory>::default();
            copy.bytes_mut().copy_from_slice(self.memories.data[owner].bytes());
            Some(copy)
        });

        let mut seen = Rehearsal::default();
        for _ in 0..MOST_STOPS {
            let stop = core.run(memories.each_mut().map(|it| it.as_deref_mut()), MOST_BUNDLES);
            let mut note = |action, number, value: i32| {
                seen.requests.extend(self.lock_of_core(index, number).map(|(tile, lock)| {
                    let value = value as i8;
                    (core.pc(), LockRequest { tile, action, operand: LockOperand { lock, value } })
                }));
                Answer::Done
            };
            let answer = match stop {
                Stop::Request(Request::Done) => return Rehearsal { is_conclusive: true, ..seen },
                Stop::Spinning | Stop::Fault(_) => return seen,
                Stop::Request(Request::Acquire { lock, value }) => {
                    note(LockAction::Acquire, lock, value)
                }
                Stop::Request(Request::Release { lock, value }) => {
                    note(LockAction::Release, lock, value)
                }
                Stop::Request(Request::WriteRegister { address, .. }) => {
                    let register = Register::decode(
                        TileKind::Compute,
                        address % (TileCoord::ADDRESS_SPACE / 2),
                    );
                    if let Some(Register::Dma(DmaRegister::Queue(channel))) = register {
                        seen.started_channels.insert(channel);
                    }
                    Answer::Done
                }
                Stop::Request(Request::ReadRegister { .. }) => Answer::Word(0),
                Stop::Request(Request::ReadStream { .. }) => Answer::Stream { word: 0, last: true },
                Stop::Request(Request::ReadCascade) => Answer::Cascade(Box::new([0; _])),
                Stop::Request(Request::ReadTimer) => Answer::Timer(core.bundles()),
                Stop::Request(_) => Answer::Done,
                _ if core.bundles() >= MOST_BUNDLES => break,
                _ => continue,
            };
            core.answer(answer);
        }
        let is_conclusive = seen.requests.iter().any(|(_, it)| it.action == LockAction::Release);
        Rehearsal { is_conclusive, ..seen }
    }
}
