//! What a core or a channel waits for.

use bennu_regs::fields::core::{core_processor_bus, core_status};
use bennu_regs::{CoreRegister, Register};

use super::Obstacle;
use super::inquiry::{Examined, Flaw, Inquiry, Member};
use crate::account::{Awaited, counted};
use crate::cores::Stall;
use crate::dma::Phase;
use crate::memory::WORD_BYTES;

impl Inquiry<'_> {
    pub(super) fn examine_core(&self, index: usize) -> Examined {
        let (array, party) = (self.view.array, self.view.core(index));
        let unit = &array.cores[index];
        let Some(obstacle) = array.core_obstacle(index) else {
            let status = array.read_core(index, CoreRegister::Status).unwrap_or(0);
            return if core_status::CORE_DONE.is_set(status) {
                Examined::at_fault(party, "has finished its program", Flaw::Finished)
            } else if array.is_started(index) {
                Examined::at_fault(party, "is still running", Flaw::Spinning)
            } else {
                Examined::at_fault(party, "is not enabled", Flaw::NeverStarted)
            };
        };
        let mut renamed = obstacle.clone();
        renamed.count_columns_from(self.view.first_column());
        let predicate = renamed.to_string();
        match (obstacle, unit.stall) {
            (Obstacle::Lock { .. }, Some(Stall::Lock(_, request))) => {
                self.examine_lock_wait(Member::Core(index), request)
            }
            (Obstacle::Data { .. }, _) => {
                let awaits = Awaited::Data { done: 0, expected: WORD_BYTES };
                self.examine_receiver(party, unit.stream_in, awaits, "waits for a word".into())
            }
            (Obstacle::Room { .. }, _) => {
                let next = self.downstream(unit.stream_out);
                let predicate = format!("waits to send a word to {}", self.name(next));
                Examined::waiting(party, Awaited::Room { bytes: WORD_BYTES }, predicate, vec![next])
            }
            (Obstacle::CascadeData(partner) | Obstacle::CascadeRoom(partner), _) => {
                let partner = partner.and_then(|it| array.tiles[array.geometry.index(it)].core());
                let next = Vec::from_iter(partner.map(Member::Core));
                Examined::waiting(party, Awaited::Cascade, predicate, next)
                    .or_else(|| Flaw::NoRoute("no neighbour's cascade is turned towards it".into()))
            }
            (Obstacle::Spin, _) => Examined::at_fault(party, predicate, Flaw::Spinning),
            _ => Examined::at_fault(party, predicate, Flaw::Stopped),
        }
    }

    pub(super) fn examine_channel(&self, index: usize) -> Examined {
        let (view, party) = (self.view, self.view.channel(index));
        let channel = &view.array.channels[index];
        let (moved, transfer) = (view.bytes_moved(index), &channel.transfer);
        let (done, left) = (transfer.done * WORD_BYTES, transfer.words_left() * WORD_BYTES);
        let in_all = if moved > done { format!(" ({moved} in all)") } else { String::new() };
        let mut examined = match (view.array.channel_obstacle(index), channel.phase) {
            (Some(Obstacle::Lock { .. }), Phase::Acquiring(request))
                if channel.parked.is_empty() =>
            {
                let mut examined = self.examine_lock_wait(Member::Channel(index), request);
                let verb = if view.sends(index) { "sent" } else { "received" };
                examined.link.predicate.insert_str(0, &format!("has {verb} {moved} bytes, and "));
                examined
            }
            (Some(Obstacle::Lock { .. }), _) => {
                self.examine_lock_wait(Member::Channel(index), channel.parked[0])
            }
            (Some(Obstacle::Data { .. }), Phase::AwaitingHeader) => {
                let awaits = Awaited::Data { done: 0, expected: WORD_BYTES };
                self.examine_receiver(party, channel.node, awaits, "waits for a packet".into())
            }
            (Some(Obstacle::Data { .. }), _) => {
                let expected = done + left;
                let predicate =
                    format!("has {done} of {expected} bytes{in_all}, and waits for more");
                self.examine_receiver(
                    party,
                    channel.node,
                    Awaited::Data { done, expected },
                    predicate,
                )
            }
            (Some(Obstacle::Room { .. }), _) => {
                let next = self.downstream(channel.node);
                let predicate = format!(
                    "has sent {done} of {} bytes{in_all}, and waits for room at {}",
                    done + left,
                    self.name(next)
                );
                Examined::waiting(party, Awaited::Room { bytes: left }, predicate, vec![next])
            }
            (Some(obstacle @ Obstacle::Multiplexer), _) => {
                let reason = "the interface tile's multiplexer does not select it";
                Examined::at_fault(party, obstacle.to_string(), Flaw::NoRoute(reason.into()))
            }
            (Some(obstacle), _) => Examined::at_fault(party, obstacle.to_string(), Flaw::Stopped),
            (None, _) => self.examine_idle_channel(index),
        };
        if channel.tally.dropped > 0 {
            examined.flaw = Some(Flaw::Dropped);
        }
        examined
    }

    fn examine_idle_channel(&self, index: usize) -> Examined {
        let (view, party) = (self.view, self.view.channel(index));
        let channel = &view.array.channels[index];
        let verb = if view.sends(index) { "sent" } else { "received" };
        let (moved, tasks) = (view.bytes_moved(index), counted(channel.tally.tasks, "task"));
        let mut examined = match (channel.tally.tasks, moved) {
            (0, 0) if view.has_run(index) => {
                Examined::at_fault(party, "has had no task in this command", Flaw::NeverStarted)
            }
            (0, 0) => Examined::at_fault(party, "has been given no task", Flaw::NeverStarted),
            (0, _) => {
                let predicate = format!("has {verb} {moved} bytes, and has no task left");
                Examined::at_fault(party, predicate, Flaw::Finished)
            }
            _ => {
                let predicate = format!("has {verb} {moved} bytes in {tasks}, and has none left");
                Examined::at_fault(party, predicate, Flaw::Finished)
            }
        };
        // A core that can write registers may be the one that gives its channels their tasks.
        let tile = &view.array.tiles[channel.tile];
        let bus = tile.registers.get(Register::Core(CoreRegister::ProcessorBus));
        if let Some(core) = tile.core().filter(|_| core_processor_bus::ENABLE.is_set(bus))
            && view.array.is_started(core)
            && self.rehearsal(core).started_channels.contains(&channel.id)
        {
            (examined.next, examined.flaw) = (vec![Member::Core(core)], None);
        }
        examined
    }
}
