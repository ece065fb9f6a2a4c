//! Host buffers, and the streams that come from them and go to them.

use super::{Graph, Pattern, Stream};
use crate::graph::error::Problem;

/// One of the buffers that the application is called with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HostBuffer {
    graph: u32,
    pub(crate) index: usize,
    bytes: usize,
}

/// Some bytes of a host buffer, in the order of a pattern.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Region {
    pub(crate) buffer: HostBuffer,
    pub(crate) pattern: Pattern,
}

/// What one channel of an interface tile moves in a run.
#[derive(Clone, Debug)]
pub(crate) struct Transfer {
    pub stream: Stream,
    pub regions: Vec<Region>,
    pub is_write: bool,
    pub column: Option<u8>,
}

impl HostBuffer {
    /// The part of the buffer that `pattern` visits.
    pub fn region(self, pattern: Pattern) -> Region {
        Region { buffer: self, pattern }
    }

    fn whole(self) -> Region {
        self.region(Pattern::linear(self.bytes))
    }
}

impl Transfer {
    pub fn bytes(&self) -> u64 {
        self.regions.iter().map(|region| region.pattern.bytes() as u64).fold(0, u64::saturating_add)
    }
}

impl Graph {
    /// Declares the application's next buffer argument.
    pub fn host_buffer(&mut self, name: &str, bytes: usize) -> HostBuffer {
        self.buffers.push((name.into(), bytes));
        HostBuffer { graph: self.id, index: self.buffers.len() - 1, bytes }
    }

    /// Declares a buffer of `objects` objects of `bytes` each, and reads all of it.
    pub fn input(&mut self, name: &str, objects: usize, bytes: usize) -> Stream {
        let buffer = self.host_buffer(name, objects.saturating_mul(bytes));
        self.read(&[buffer.whole()], bytes)
    }

    /// Declares a buffer of `objects` of the objects of `stream`, and writes all of it.
    pub fn output(&mut self, name: &str, objects: usize, stream: Stream) {
        let buffer = self.host_buffer(name, objects.saturating_mul(stream.bytes));
        self.write(stream, &[buffer.whole()]);
    }

    /// Reads `regions` one after another, as objects of `bytes`. The list may be long.
    ///
    /// If an earlier [`write`](Self::write) overlaps them, the read starts when that has ended.
    pub fn read(&mut self, regions: &[Region], bytes: usize) -> Stream {
        let buffer = regions.first().and_then(|region| self.buffers.get(region.buffer.index));
        let stream = self.stream(&buffer.map(|(name, _)| name.clone()).unwrap_or_default(), bytes);
        self.transfer(stream, regions, false);
        stream
    }

    /// Writes all that `stream` carries in a run to `regions`, one after another.
    pub fn write(&mut self, stream: Stream, regions: &[Region]) {
        if stream.store.is_some() {
            self.refuse(Problem::Only("in a tile; give the region a pattern").of("`stored_as`"));
        }
        self.source_mut(stream);
        self.transfer(stream, regions, true);
    }

    /// Pins the read, buffer, split or join that produces `stream` to a column.
    pub fn pin(&mut self, stream: Stream, column: u8) {
        self.source_mut(stream);
        let mut reads = self.transfers.iter_mut().filter(|transfer| !transfer.is_write);
        if let Some(read) = reads.find(|read| read.stream.source == stream.source) {
            read.column = Some(column);
        } else if let Some(stage) = self.stage_of(stream) {
            stage.column = Some(column);
        } else {
            self.refuse(Problem::Only("after a read, buffer, split or join").of("`pin`"));
        }
    }

    /// Pins the writes of `stream` to a column.
    pub fn pin_write(&mut self, stream: Stream, column: u8) {
        if let Some(source) = self.source_mut(stream) {
            source.write_column = Some(column);
        }
    }

    fn transfer(&mut self, stream: Stream, regions: &[Region], is_write: bool) {
        let is_ours =
            |buffer: HostBuffer| buffer.graph == self.id && buffer.index < self.buffers.len();
        if !regions.iter().all(|region| is_ours(region.buffer)) {
            self.refuse(Problem::Foreign.of("a host buffer"));
        } else if regions.is_empty() {
            self.refuse(Problem::Empty.of("a list of regions"));
        }
        self.transfers.push(Transfer { stream, regions: regions.into(), is_write, column: None });
    }
}
