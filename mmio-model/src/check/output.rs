//! Finds the bytes of outputs that nothing has written.

use std::collections::BTreeMap;
use std::ops::Range;

use bennu_abi::pci::DMA_HOST_OFFSET;
use rangemap::RangeSet;

use super::Checker;
use super::order::Actor;
use crate::Array;
use crate::account::{Finding, FindingKind, Party, Severity, counted, listed};
use crate::memory::WORD_BYTES;

/// The most gaps that a finding lists.
const GAPS_SHOWN: usize = 3;

/// What a message has done in host memory.
#[derive(Clone, Debug, Default)]
pub(super) struct HostUse {
    /// The buffer that the control code has put into each descriptor, by tile and number.
    aims: BTreeMap<(usize, u8), u32>,
    touched: RangeSet<u64>,
    /// By buffer; `None` for writes whose address the host has patched in itself.
    outputs: BTreeMap<Option<u32>, Output>,
}

#[derive(Clone, Debug)]
struct Output {
    written: RangeSet<u64>,
    /// The last write.
    party: Party,
    cycle: u64,
}

/// What checking has found in one message.
#[derive(Clone, Debug, Default)]
pub struct Checked {
    pub(super) findings: Vec<Finding>,
    pub(super) host: HostUse,
}

impl HostUse {
    pub fn aim(&mut self, descriptor: (usize, u8), buffer: u32) {
        self.aims.insert(descriptor, buffer);
    }
}

impl Checker {
    pub(super) fn moved_in_host(&mut self, array: &Array, index: usize, words: Range<u64>) {
        let channel = &array.channels[index];
        let Some(session) = self.sessions.of(array, channel.tile) else { return };
        let address = |word: u64| (word * WORD_BYTES).saturating_sub(DMA_HOST_OFFSET);
        let bytes = address(words.start)..address(words.end);
        if bytes.is_empty() {
            return;
        }
        session.host.touched.insert(bytes.clone());
        if !session.view(array).sends(index) {
            let (party, cycle) =
                (session.party(array, Actor::Channel(index), None), array.now() - session.began);
            let buffer = session.host.aims.get(&(channel.tile, channel.descriptor)).copied();
            let first = || Output { written: RangeSet::new(), party: party.clone(), cycle };
            let output = session.host.outputs.entry(buffer).or_insert_with(first);
            (output.party, output.cycle) = (party, cycle);
            output.written.insert(bytes);
        }
    }
}

impl Checked {
    /// All findings, given the host addresses of the message's buffers. Of an output that is not
    /// among those, only the holes between its first and its last write can be told.
    pub fn findings(self, buffers: &[Range<u64>]) -> Vec<Finding> {
        let Self { mut findings, host } = self;
        let mut judged = Vec::new();
        for (&number, output) in &host.outputs {
            let mut written: Vec<_> =
                buffers.iter().filter(|it| output.written.overlaps(it)).cloned().collect();
            if written.is_empty() && number.is_some() {
                let ends = output.written.first().zip(output.written.last());
                written.extend(ends.map(|(first, last)| first.start..last.end));
            }
            for buffer in written {
                if !judged.contains(&buffer) {
                    findings.extend(unwritten(&host.touched, &buffer, number, output));
                    judged.push(buffer);
                }
            }
        }
        findings
    }
}

/// Bytes that were read are input, and need not be written.
fn unwritten(
    touched: &RangeSet<u64>,
    buffer: &Range<u64>,
    number: Option<u32>,
    output: &Output,
) -> Option<Finding> {
    let gaps = || touched.gaps(buffer).map(|it| it.start - buffer.start..it.end - buffer.start);
    let missing = Some(gaps().map(|it| it.end - it.start).sum::<u64>()).filter(|&it| it > 0)?;
    let name = number.map_or("an output".into(), |it| format!("buffer {it}"));
    let more = gaps()
        .count()
        .checked_sub(GAPS_SHOWN)
        .filter(|&it| it > 0)
        .map(|it| counted(it as u64, "more gap"));
    let places = gaps().take(GAPS_SHOWN).map(|it| format!("{}..{}", it.start, it.end)).chain(more);
    Some(Finding {
        kind: FindingKind::UnwrittenOutput,
        severity: Severity::Warning,
        tile: output.party.tile()?,
        party: output.party.clone(),
        cycle: output.cycle,
        count: 1,
        message: format!(
            "{missing} of the {} bytes of {name} were never written",
            buffer.end - buffer.start
        ),
        notes: vec![format!("they are bytes {}", listed(places))],
        help: "compare the lengths, offsets and strides of the transfers with the buffer, and wait for all of them",
        subject: number.map_or(u64::MAX, u64::from),
    })
}
