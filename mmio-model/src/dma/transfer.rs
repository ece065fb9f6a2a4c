//! The words of a transfer, between memory and a stream.

use std::ops::Range;

use bennu_regs::ChannelFlags;

use super::compression::{self, BLOCK_WORDS, Block};
use super::pattern::Walk;
use super::{DmaChannel, Loaded, Phase};
use crate::memory::{HostMemory, Space, TileMemories, WORD_BYTES, Word};
use crate::observe::Observation;
use crate::stream::Endpoints;
use crate::{Array, Cause};

/// A channel's place in the descriptor that it has loaded.
pub(crate) struct Transfer {
    pub(super) space: Space,
    pub loaded: Loaded,
    /// Words of the descriptor's length that are done.
    pub done: u64,
    /// Whether the stream is compressed.
    pub(super) compressed: bool,
    /// Words of the stream that are not words of memory: a header, or part of a compressed block.
    pub(super) staged: Vec<Word>,
    /// The first host address that was not mapped.
    pub(super) stray: Option<u64>,
}

impl Transfer {
    pub(super) fn new(space: Space) -> Self {
        let (loaded, staged) = Default::default();
        Self { space, loaded, done: 0, compressed: false, staged, stray: None }
    }

    pub fn words_left(&self) -> u64 {
        u64::from(self.loaded.descriptor.length) - self.done
    }
}

/// Copies between channels' memories and their streams.
pub(super) struct Mover<'a> {
    channels: &'a mut [DmaChannel],
    memories: &'a mut TileMemories,
    host: &'a mut dyn HostMemory,
    /// Whether any channel has found a host address not mapped.
    strayed: bool,
    /// If the array has observers, the words that have moved.
    moved: Option<Vec<Observation>>,
}

impl Mover<'_> {
    /// Calls `copy` with memory and a walk through it, for each stretch of the next `words` words.
    #[inline]
    fn visit(
        &mut self,
        channel: usize,
        words: usize,
        mut copy: impl FnMut(&mut Walk, &mut [Word], Range<usize>),
    ) {
        let Transfer { space, loaded: Loaded { walk, .. }, .. } =
            &mut self.channels[channel].transfer;
        match self.memories.words(self.host, *space, walk.span()) {
            Some(memory) if self.moved.is_none() => copy(walk, memory, 0..words),
            _ => self.visit_run_by_run(channel, words, copy),
        }
    }

    /// For observers, and for a descriptor that leaves its buffer or wraps round its memory.
    #[cold]
    fn visit_run_by_run(
        &mut self,
        channel: usize,
        words: usize,
        mut copy: impl FnMut(&mut Walk, &mut [Word], Range<usize>),
    ) {
        let Transfer { space, loaded: Loaded { walk, .. }, stray, .. } =
            &mut self.channels[channel].transfer;
        let mut done = 0;
        while done < words && stray.is_none() {
            let first = match space {
                Space::Data(_) => walk.address() % TileMemories::DATA_WORDS,
                _ => walk.address(),
            };
            let run = walk.rest_of_run().min((words - done) as u64);
            let exists = self.memories.words(self.host, *space, first..first + run).is_some();
            let run = if exists { run } else { 1 };
            let mut linear = Walk::linear(run);
            match self.memories.words(self.host, *space, first..first + run) {
                Some(memory) => {
                    copy(&mut linear, memory, done..done + run as usize);
                    if let Some(moved) = &mut self.moved {
                        moved.push(Observation::Moved { channel, words: first..first + run });
                    }
                }
                None => (*stray, self.strayed) = (Some(first * WORD_BYTES), true),
            }
            walk.skip(run);
            done += run as usize;
        }
    }

    fn gather(&mut self, channel: usize, words: &mut [Word]) {
        let mut filled = 0;
        self.visit(channel, words.len(), |walk, memory, part| {
            filled = part.end;
            walk.gather(memory, &mut words[part]);
        });
        if filled < words.len() {
            words[filled..].fill([0; 4]);
        }
    }

    /// Reads the next words of a descriptor, padding included.
    fn read_memory(&mut self, channel: usize, mut words: &mut [Word]) {
        let transfer = &mut self.channels[channel].transfer;
        let mut position = transfer.done;
        transfer.done += words.len() as u64;
        let Some(padding) = transfer.loaded.padding() else {
            return self.gather(channel, words);
        };
        while !words.is_empty() {
            let (zeros, length) = padding.stretch(position);
            let stretch;
            (stretch, words) = words.split_at_mut(length.min(words.len() as u64) as usize);
            position += stretch.len() as u64;
            if zeros {
                stretch.fill([0; 4]);
            } else {
                self.gather(channel, stretch);
            }
        }
    }

    fn write_memory(&mut self, channel: usize, words: &[Word]) {
        self.channels[channel].transfer.done += words.len() as u64;
        self.visit(channel, words.len(), |walk, memory, part| walk.scatter(memory, &words[part]));
    }

    fn block_words(&self, channel: usize) -> usize {
        self.channels[channel].transfer.words_left().min(BLOCK_WORDS as u64) as usize
    }

    /// Reads the next block of memory and stages it, compressed.
    #[cold]
    pub fn compress_block(&mut self, channel: usize) {
        let (mut block, words) = (Block::default(), self.block_words(channel));
        self.read_memory(channel, &mut block[..words]);
        compression::compress(&block, &mut self.channels[channel].transfer.staged);
    }

    /// Writes the compressed block that is staged to memory.
    #[cold]
    pub fn expand_block(&mut self, channel: usize) {
        let staged = &mut self.channels[channel].transfer.staged;
        let block = compression::expand(staged);
        staged.clear();
        self.write_memory(channel, &block[..self.block_words(channel)]);
    }
}

impl Endpoints for Mover<'_> {
    fn read(&mut self, channel: usize, mut words: &mut [Word]) {
        let staged = &mut self.channels[channel].transfer.staged;
        if !staged.is_empty() {
            let front;
            (front, words) = words.split_at_mut(staged.len().min(words.len()));
            front.copy_from_slice(staged.drain(..front.len()).as_slice());
        }
        self.read_memory(channel, words);
    }

    fn write(&mut self, channel: usize, words: &[Word]) {
        let transfer = &mut self.channels[channel].transfer;
        if transfer.compressed {
            transfer.staged.extend_from_slice(words);
        } else {
            self.write_memory(channel, words);
        }
    }
}

impl Array {
    /// Lends `work` the means to move data, and then reports any host address that was not mapped.
    #[inline]
    pub(super) fn with_mover(
        &mut self,
        host: &mut dyn HostMemory,
        work: impl FnOnce(&mut crate::stream::Flows, &mut Mover),
    ) {
        let Self { channels, memories, flows, observers, .. } = self;
        let moved = (!observers.is_empty()).then(Vec::new);
        let mut mover = Mover { channels, memories, host, strayed: false, moved };
        work(flows, &mut mover);
        let Mover { strayed, moved, .. } = mover;
        if let Some(moved) = moved {
            moved.into_iter().for_each(|words| self.observe(words));
        }
        if strayed {
            self.report_strays();
        }
    }

    /// Moves the words that the tree holding `node` has passed by now.
    pub(crate) fn settle(&mut self, node: usize, host: &mut dyn HostMemory) {
        let now = self.now();
        self.with_mover(host, |flows, mover| flows.settle(node, now, mover));
    }

    pub(crate) fn settle_all(&mut self, host: &mut dyn HostMemory) {
        let now = self.now();
        self.with_mover(host, |flows, mover| flows.settle_all(now, mover));
    }

    /// Plans the settled tree that holds `node`, after a change to it.
    pub(crate) fn plan(&mut self, node: usize) {
        self.flows.plan(node, &mut self.agenda);
        self.wake_taps();
    }

    /// The word address at which a channel is, if it moves a word in this cycle.
    pub(crate) fn moving_address(
        &mut self,
        index: usize,
        host: &mut dyn HostMemory,
    ) -> Option<u64> {
        let DmaChannel { phase, node, .. } = self.channels[index];
        (matches!(phase, Phase::Moving) && self.flows.is_flowing(node, self.now())).then(|| {
            self.settle(node, host);
            self.channels[index].transfer.loaded.walk.address()
        })
    }

    #[cold]
    fn report_strays(&mut self) {
        for index in 0..self.channels.len() {
            let DmaChannel { tile, id: channel, descriptor, node, .. } = self.channels[index];
            if let Some(address) = self.channels[index].transfer.stray.take() {
                self.fault(tile, Cause::HostAddress { channel, descriptor, address });
                self.fail_channel(index, ChannelFlags::HOST_DECODE_ERROR);
                self.plan(node);
            }
        }
    }
}
