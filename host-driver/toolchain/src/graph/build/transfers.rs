//! Host transfers as tasks, and the order in which control code starts them and waits for them.
//!
//! Control code runs in one line, and a channel's queue is short. A descriptor is written again only
//! after the token of the task that last used it, and control code waits only for a task that the
//! rehearsal has seen end without anything that is started later.

use bennu_regs::{Channel, TileKind};

use super::WORD;
use super::lowering::{Piece, lower};
use crate::graph::describe::{Axis, Graph, Region, Transfer};
use crate::graph::error::{Resource, Result};

/// Their control code is 20 MB, a third of a context's heap.
const MAX_TASKS: usize = 1 << 17;

/// One descriptor of an interface tile, and the buffer that it is in.
#[derive(Clone, Copy, Debug)]
pub(super) struct HostTask {
    pub buffer: u8,
    pub piece: Piece,
    /// The bytes of its transfer up to its end.
    pub end: u64,
}

/// One of the graph's transfers.
#[derive(Clone, Debug)]
pub(super) struct TaskList {
    pub tasks: Vec<HostTask>,
    pub is_write: bool,
    /// The writes that must end before it starts.
    pub after: Vec<usize>,
}

/// A step of control code, on one task of one transfer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Order {
    Start(usize, usize),
    Await(usize, usize),
}

pub(super) fn task_lists(graph: &Graph) -> Result<Vec<TaskList>> {
    let (mut lists, mut count) = (Vec::new(), 0_usize);
    for (index, transfer) in graph.transfers.iter().enumerate() {
        let (mut tasks, mut end) = (Vec::new(), 0);
        for Region { buffer, pattern } in rolled_up(&transfer.regions) {
            let name = format!("host buffer {:?}", graph.buffers[buffer.index].0);
            let lowered = lower(&pattern, TileKind::Interface, false, &name)?;
            count = count.saturating_add(lowered.count());
            Resource::HostTransfers.check(None, count, MAX_TASKS, || name)?;
            tasks.extend(lowered.pieces().map(|piece| {
                end += u64::from(piece.descriptor.length) * (piece.runs * WORD) as u64;
                HostTask { buffer: buffer.index as u8, piece, end }
            }));
        }
        let feeds = |&write: &usize| {
            let write = &graph.transfers[write];
            write.is_write && !transfer.is_write && overlap(graph, write, transfer)
        };
        let after = (0..index).filter(feeds).collect();
        lists.push(TaskList { tasks, is_write: transfer.is_write, after });
    }
    Ok(lists)
}

/// Whether the spans of the two transfers meet in any buffer.
fn overlap(graph: &Graph, a: &Transfer, b: &Transfer) -> bool {
    let span = |transfer: &Transfer, buffer| {
        let regions = transfer.regions.iter().filter(|region| region.buffer.index == buffer);
        let spans = regions.map(|region| (region.pattern.offset, region.pattern.end()));
        spans.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
    };
    let mut spans = (0..graph.buffers.len()).filter_map(|it| span(a, it).zip(span(b, it)));
    spans.any(|(a, b)| a.0 < b.1 && b.0 < a.1)
}

/// The same walk, with each run of evenly spaced regions of one shape made into one more axis.
fn rolled_up(regions: &[Region]) -> Vec<Region> {
    let step = |a: &Region, b: &Region| {
        let shape = |it: &Region| (it.buffer, it.pattern.element_bytes);
        let is_alike = shape(a) == shape(b) && a.pattern.axes == b.pattern.axes;
        b.pattern.offset.checked_sub(a.pattern.offset).filter(|_| is_alike)
    };
    let (mut rolled, mut rest) = (Vec::new(), regions);
    while let Some(mut region) = rest.first().cloned() {
        let mut steps = rest.windows(2).map(|pair| step(&pair[0], &pair[1]));
        let mut count = 1;
        if let Some(Some(stride)) = steps.next() {
            count = 2 + steps.take_while(|&next| next == Some(stride)).count();
            region.pattern.axes.insert(0, Axis::new(count, stride));
        }
        rolled.push(region);
        rest = &rest[count..];
    }
    if rolled.len() < regions.len() { rolled_up(&rolled) } else { rolled }
}

/// Control code as far as it has been decided.
pub(super) struct Sequencer<'a> {
    lists: &'a [TaskList],
    started: Vec<usize>,
    /// Whether the last task of each transfer has been waited for.
    has_ended: Vec<bool>,
    orders: Vec<Order>,
}

impl<'a> Sequencer<'a> {
    pub fn new(lists: &'a [TaskList]) -> Self {
        let (started, has_ended) = (vec![0; lists.len()], vec![false; lists.len()]);
        Self { lists, started, has_ended, orders: Vec::new() }
    }

    /// The bytes of all the tasks that a transfer has started.
    pub fn allowed(&self, transfer: usize) -> u64 {
        self.started[transfer].checked_sub(1).map_or(0, |last| self.lists[transfer].tasks[last].end)
    }

    /// A write that `transfer` still waits for, given the bytes that each has `moved`.
    pub fn blocker(&self, transfer: usize, moved: impl Fn(usize) -> u64) -> Option<usize> {
        let mut writes = self.lists[transfer].after.iter().copied();
        writes.find(|&write| moved(write) < self.total(write))
    }

    /// Starts one more task, and says whether there was one that could be. Of those that can, it is
    /// one that needs no wait, or else that of the transfer which is furthest behind.
    pub fn advance(&mut self, moved: impl Fn(usize) -> u64) -> bool {
        let urgency = |transfer: usize| {
            let (list, next) = (&self.lists[transfer], self.started[transfer]);
            list.tasks.get(next).filter(|_| self.blocker(transfer, &moved).is_none())?;
            let reused = next.checked_sub(Channel::QUEUE_DEPTH).map(|task| list.tasks[task].end);
            let share = match reused {
                Some(end) if end > moved(transfer) => return None,
                Some(end) => (u128::from(end) << 64) / u128::from(self.total(transfer)),
                None if list.after.iter().any(|&write| !self.has_ended[write]) => u128::MAX,
                None => next as u128,
            };
            Some((share, list.is_write, transfer))
        };
        let Some((.., transfer)) = (0..self.lists.len()).filter_map(urgency).min() else {
            return false;
        };
        self.lists[transfer].after.iter().for_each(|&write| self.await_end(write));
        let task = self.started[transfer];
        let reused = task.checked_sub(Channel::QUEUE_DEPTH);
        self.orders.extend(reused.map(|reused| Order::Await(transfer, reused)));
        self.orders.push(Order::Start(transfer, task));
        self.started[transfer] += 1;
        true
    }

    /// Waits for the reads too, so that no task outlives its command.
    pub fn finish(mut self) -> Vec<Order> {
        let mut transfers: Vec<_> = (0..self.lists.len()).collect();
        transfers.sort_by_key(|&transfer| self.lists[transfer].is_write);
        transfers.into_iter().for_each(|transfer| self.await_end(transfer));
        self.orders
    }

    fn await_end(&mut self, transfer: usize) {
        if !std::mem::replace(&mut self.has_ended[transfer], true) {
            self.orders.push(Order::Await(transfer, self.lists[transfer].tasks.len() - 1));
        }
    }

    fn total(&self, transfer: usize) -> u64 {
        self.lists[transfer].tasks.last().map_or(0, |task| task.end)
    }
}
