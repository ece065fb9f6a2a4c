//! Runs several cores at once on several host threads.
//!
//! A core that keeps to its own memory computes the same however its time is cut into runs. So when
//! one of them is due, all that are in the midst of their work can go on to the same limit together.
//! Cores that share memory run alone, as they do with one thread.

use bennu_core::{DataMemory, Detail, Stop, Window};

use super::{CoreUnit, Crew, side_of};
use crate::Array;
use crate::agenda::{Actor, Role, Time};

/// After a request a core runs only this far by itself. Another request often follows soon; if none
/// does, the cores that were waiting for the same data will be ready to join it.
const HEAD_START: Time = 160;
/// A batch with fewer cycles than this in all is not worth handing out.
const SMALLEST_BATCH: Time = 1024;

/// A core, its own memory, and whether its run may have ended a spin.
type Job<'a> = (&'a mut CoreUnit, &'a mut DataMemory, bool);

fn issue((unit, memory, stirs): &mut Job, limit: Time) {
    *stirs = unit.issue([None, None, None, Some(memory)], limit);
}

impl Array {
    /// Runs core `index`, which keeps to its own memory; with others like it if its last run
    /// `was_cut_off` by a limit.
    pub(super) fn issue_in_company(&mut self, index: usize, mut limit: Time, was_cut_off: bool) {
        let mut company = vec![index];
        if was_cut_off {
            company.extend((0..self.cores.len()).filter(|&other| self.can_join(other, limit)));
        } else {
            limit = limit.min(self.cores[index].time + HEAD_START);
        }
        if company.iter().map(|&core| limit - self.cores[core].time).sum::<Time>() < SMALLEST_BATCH
        {
            company.truncate(1);
        }
        for tile in self.issue_together(&company, limit) {
            self.stir(tile);
        }
        for core in company {
            self.notice_sharing(core);
            self.agenda.wake_at(self.cores[core].time, Actor::new(Role::Core, core));
        }
    }

    fn can_join(&self, index: usize, limit: Time) -> bool {
        let unit = &self.cores[index];
        let at_work = matches!(unit.stop, Some(Stop::Limit)) && unit.time + HEAD_START < limit;
        let in_step = unit.detail != Detail::None || unit.controls.is_stepping();
        at_work && !unit.shares_memory && !in_step && self.may_run(index)
    }

    /// Returns the tiles in which a spin may have ended.
    fn issue_together(&mut self, company: &[usize], limit: Time) -> Vec<usize> {
        let threads = self.options.threads.min(self.cores.len());
        let crew =
            (company.len() > 1).then(|| &*self.crew.get_or_insert_with(|| Crew::new(threads - 1)));
        let mut shares: Vec<Vec<Job>> =
            (0..crew.map_or(1, Crew::size)).map(|_| Vec::new()).collect();
        let units = self.cores.iter_mut().zip(&mut self.memories.data).enumerate();
        for (index, (unit, memory)) in units.filter(|(index, _)| company.contains(index)) {
            // A core stays on one thread, whose cache then holds its registers and its memory.
            let thread = index % shares.len();
            shares[thread].push((unit, memory, false));
        }
        let work = |share: &mut Vec<Job>| share.iter_mut().for_each(|job| issue(job, limit));
        match crew {
            Some(crew) => crew.run(&mut shares, work),
            None => work(&mut shares[0]),
        }
        shares.into_iter().flatten().filter(|job| job.2).map(|job| job.0.tile).collect()
    }

    /// If a core has stopped for a neighbour's memory, lets it make the access in its turn, and keeps
    /// both cores out of company from now on.
    fn notice_sharing(&mut self, index: usize) {
        let Some(Stop::Unmapped { address, .. }) = self.cores[index].stop else { return };
        let window = Window::of(address);
        let neighbour = self.beyond(self.cores[index].tile, side_of(window));
        if let Some(other) = neighbour.and_then(|tile| self.tiles[tile].core()) {
            self.cores[index].stop = Some(Stop::Guarded(window));
            (self.cores[index].shares_memory, self.cores[other].shares_memory) = (true, true);
        }
    }
}
