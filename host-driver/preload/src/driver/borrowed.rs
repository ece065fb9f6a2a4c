//! A buffer over the program's own pages. The device works on a copy, and only changes travel between the two,
//! since the pages may also hold other data of the program's, or the results of a command that is still running.

use std::ops::Range;

use memmap2::MmapMut;

use super::Process;
use super::refusal::Result;

/// How much is compared at a time.
const CHUNK_BYTES: usize = 256 << 10;
/// The device writes no less.
const WORD_BYTES: usize = 4;

pub struct Borrowed {
    process: Process,
    address: u64,
    copy: MmapMut,
    /// What both held when they last agreed.
    agreed: Vec<u8>,
}

impl Borrowed {
    /// `copy` must be zeros.
    pub fn new(process: Process, address: u64, copy: MmapMut) -> Result<Self> {
        // The ends come first, so that a wild length is refused before it costs anything.
        process.read::<u8>(address.wrapping_add(copy.len() as u64 - 1))?;
        let mut borrowed = Self { process, address, agreed: vec![0; copy.len()], copy };
        borrowed.fetch_changes()?;
        Ok(borrowed)
    }

    /// Shows the device what the program has written.
    pub fn fetch_changes(&mut self) -> Result {
        let mut now = Vec::new();
        let chunks = self.agreed.chunks_mut(CHUNK_BYTES).zip(self.copy.chunks_mut(CHUNK_BYTES));
        for (address, (agreed, copy)) in (self.address..).step_by(CHUNK_BYTES).zip(chunks) {
            now.resize(agreed.len(), 0);
            self.process.read_into(address, &mut now)?;
            adopt(agreed, &now)
                .into_iter()
                .for_each(|part| copy[part.clone()].copy_from_slice(&now[part]));
        }
        Ok(())
    }

    /// Shows the program what the device has written.
    pub fn return_changes(&mut self) -> Result {
        let mut now = Vec::new();
        let chunks = self.agreed.chunks_mut(CHUNK_BYTES).zip(self.copy.chunks(CHUNK_BYTES));
        for (address, (agreed, copy)) in (self.address..).step_by(CHUNK_BYTES).zip(chunks) {
            copy.clone_into(&mut now);
            self.process.write_parts(address, &now, &adopt(agreed, &now))?;
        }
        Ok(())
    }
}

/// Makes `agreed` equal `now`, and returns the runs of words in which it differed.
fn adopt(agreed: &mut [u8], now: &[u8]) -> Vec<Range<usize>> {
    let mut runs: Vec<Range<usize>> = Vec::new();
    if agreed == now {
        return runs;
    }
    let words = agreed.as_chunks::<WORD_BYTES>().0.iter().zip(now.as_chunks::<WORD_BYTES>().0);
    for (start, _) in (0..).step_by(WORD_BYTES).zip(words).filter(|(_, (old, new))| old != new) {
        match runs.last_mut() {
            Some(run) if run.end == start => run.end += WORD_BYTES,
            _ => runs.push(start..start + WORD_BYTES),
        }
    }
    agreed.copy_from_slice(now);
    runs
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_side_keeps_what_the_other_did_not_write() {
        let mut pages = MmapMut::map_anon(2 * CHUNK_BYTES).unwrap();
        pages.fill(1);
        let (process, copy) =
            (Process(rustix::process::getpid()), MmapMut::map_anon(pages.len()).unwrap());
        let mut borrowed = Borrowed::new(process, pages.as_mut_ptr() as u64, copy).unwrap();
        let middle = CHUNK_BYTES - 8..CHUNK_BYTES + 8;

        borrowed.copy[CHUNK_BYTES - 4..CHUNK_BYTES + 4].fill(2);
        pages[CHUNK_BYTES + 4] = 3;
        borrowed.fetch_changes().unwrap();
        assert_eq!(borrowed.copy[middle.clone()], [1, 1, 1, 1, 2, 2, 2, 2, 2, 2, 2, 2, 3, 1, 1, 1]);

        pages[CHUNK_BYTES - 5] = 4;
        borrowed.return_changes().unwrap();
        assert_eq!(pages[middle], [1, 1, 1, 4, 2, 2, 2, 2, 2, 2, 2, 2, 3, 1, 1, 1]);
    }
}
