//! Notices a core that polls: one that comes back to the same block with the same registers, having
//! written nothing. It will go on so for as long as what it reads stays the same.

use bennu_vector::W;

use super::block::Situation;
use crate::place::FIRST_TEMPORARY;
use crate::registers::RegisterFile;

/// A core is watched only after this many bundles without a write. So a short wait ends at exactly
/// the right cycle, and a long computation pays for a comparison only this often.
const QUIET_BUNDLES: u64 = 2048;

#[derive(Default)]
pub(super) struct SpinWatch {
    /// The clock at the core's last write, or the last comparison that failed.
    quiet_since: u64,
    /// The block and the clock at which `registers` were taken.
    sample: Option<(usize, u64)>,
    registers: Vec<W>,
}

impl SpinWatch {
    /// The core has changed something, or has proved not to be spinning.
    #[inline]
    pub fn restart(&mut self, clock: u64) {
        (self.quiet_since, self.sample) = (clock, None);
    }

    #[inline]
    pub fn is_watching(&self, clock: u64) -> bool {
        clock > self.quiet_since + QUIET_BUNDLES
    }

    /// Called at the start of each block while watching. Returns the length of a pass, once one has
    /// changed nothing.
    pub fn period(
        &mut self,
        block: usize,
        entry: &Situation,
        clock: u64,
        file: &RegisterFile,
    ) -> Option<u64> {
        let registers = || {
            let in_flight =
                entry.backlog.temporaries().flat_map(|it| file.units(it.offset, it.end()));
            file.units(0, FIRST_TEMPORARY).iter().chain(in_flight)
        };
        match self.sample {
            None => {
                self.registers.clear();
                self.registers.extend(registers());
                self.sample = Some((block, clock));
            }
            Some((sampled, then)) if sampled == block && then < clock => {
                self.sample = None;
                if registers().eq(&self.registers) {
                    return Some(clock - then);
                }
                self.restart(clock);
            }
            Some((_, then)) if clock > then + QUIET_BUNDLES => self.restart(clock),
            Some(_) => {}
        }
        None
    }
}
