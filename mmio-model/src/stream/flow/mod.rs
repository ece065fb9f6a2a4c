//! Moves words through trees of FIFOs in bursts, with the result of moving one a cycle.
//!
//! A *node* is a FIFO and whatever empties it: a DMA channel, a core, or further nodes, which all
//! get every word. Between two changes of supply or demand, each node of a tree passes one word a
//! cycle from some start until it stops for good. So a tree is *planned* with a little arithmetic
//! when something changes, and *settled*, which copies the data, only when somebody needs it.
//!
//! Two things keep that arithmetic exact however a burst is cut up. Latency is paid where a stream
//! ends, by a word that enters an empty FIFO. And a node accepts a word if it has space for it or
//! has been asked for it.

mod pipe;
mod settle;
mod traffic;

use std::mem;

use self::pipe::Pipe;
use self::settle::CHUNK_WORDS;
pub(crate) use self::settle::Endpoints;
use super::fifo::Fifo;
use crate::agenda::{Actor, Agenda, Role, Time};
use crate::memory::Word;

/// More words than any stream will carry.
pub(crate) const UNLIMITED: u64 = 1 << 62;

/// A longer burst is settled in parts, so that a fault early in it is not found much later.
const LONGEST_BURST: u64 = 1 << 17;

/// A DMA channel fetches this many words at once, and only when all of them fit.
const GRANULE_WORDS: u64 = 4;

/// Words that a DMA channel offers to the root of a tree.
#[derive(Clone, Copy, Default)]
pub(crate) struct Supply {
    pub words: u64,
    /// Whether the final word has TLAST.
    pub ends_packet: bool,
    /// Cycles from the end of the final word until the owner is woken.
    pub linger: Time,
}

/// Words that are to be taken from a node.
#[derive(Clone, Copy, Default)]
pub(crate) struct Demand {
    pub words: u64,
    /// Whether a word with TLAST ends the demand.
    pub until_last: bool,
    /// Cycles from the end of the final word until the owner is woken.
    pub linger: Time,
}

impl Demand {
    /// The demand of a node that passes everything on.
    pub const ALL: Self = Self { words: UNLIMITED, until_last: false, linger: 0 };
}

/// One word a cycle from `start`.
#[derive(Clone, Copy, Default)]
struct Burst {
    start: Time,
    words: u64,
}

impl Burst {
    fn end(self) -> Time {
        self.start + self.words
    }

    /// Removes the words that pass before `time`, and returns how many they are.
    fn cut(&mut self, time: Time) -> u64 {
        let words = time.saturating_sub(self.start).min(self.words);
        self.start += words;
        self.words -= words;
        words
    }
}

/// The side of a node where a DMA channel, a core or a control port puts words in.
#[derive(Default)]
pub(crate) struct Inlet {
    pub owner: Option<Actor>,
    pub supply: Supply,
    /// Whether the owner waits for space for one word.
    pub watching: bool,
    /// Whether the supply is paused.
    pub held: bool,
    /// Words sent since the supply was offered.
    sent: u64,
    burst: Burst,
    pipe: Option<Pipe>,
}

impl Inlet {
    /// Counts the words that are sent before `time`. Returns them, and whether they end with TLAST.
    #[inline]
    fn cut(&mut self, time: Time) -> (u64, bool) {
        let words = self.burst.cut(time);
        self.supply.words -= words;
        self.sent += words;
        (words, self.supply.ends_packet && self.supply.words == 0)
    }
}

/// A FIFO, and what empties it.
#[derive(Default)]
pub(crate) struct Node {
    pub fifo: Fifo,
    /// The depth of the FIFOs between the feeder and here.
    pub capacity: u64,
    /// Further depth that a DMA channel adds while it has a task.
    pub intake: u64,
    /// Cycles from the last source or arbiter to here.
    pub latency: Time,
    pub feeder: Option<usize>,
    pub outputs: Vec<usize>,
    pub inlet: Inlet,
    /// Who is woken when the demand is met, or when a word that it watches for has come.
    pub owner: Option<Actor>,
    pub demand: Demand,
    /// Whether a word with TLAST ended the demand.
    pub met_last: bool,
    /// Whether the owner waits for a word.
    pub watching: bool,
    /// Whether the demand is paused.
    pub held: bool,
    /// Whether another channel uses the same memory, so that the two must go word by word.
    pub contended: bool,
    /// When the word at the head of the FIFO has arrived.
    ready_at: Time,
    /// The demand, cut short at any TLAST that will end it.
    goal: u64,
    /// As much of the goal as the outputs accept.
    allowed: u64,
    burst: Burst,
    /// Words to pass on before the settling under way is done.
    due: u64,
    /// For a root, when its tree comes to rest.
    rests_at: Time,
    /// Whether it is among the roots that have words to move.
    listed: bool,
}

impl Node {
    /// Sets the goal of a node whose first word with TLAST is number `to_last` of those to come.
    /// Returns that word's number among all, the queued ones included.
    #[inline]
    fn aim(&mut self, to_last: u64) -> u64 {
        let to_last =
            self.fifo.packet_len().map_or(self.fifo.len() as u64 + to_last, |it| it as u64);
        self.goal = match self.demand {
            _ if self.held => 0,
            Demand { words, until_last: true, .. } => words.min(to_last),
            Demand { words, .. } => words,
        };
        self.allowed = self.goal;
        to_last
    }

    /// How many more words the node accepts.
    fn room(&self) -> u64 {
        (self.capacity + self.intake + self.allowed).saturating_sub(self.fifo.len() as u64)
    }

    /// Plans a node that gets `incoming` words from now on, and returns when it is at rest.
    #[inline]
    fn plan(&mut self, incoming: u64, agenda: &mut Agenda) -> Time {
        let now = agenda.now;
        let passes_on = !self.outputs.is_empty() && self.goal > 0;
        if self.fifo.is_empty() && incoming > 0 && !passes_on {
            self.ready_at = now + self.latency;
        }
        let available = self.fifo.len() as u64 + incoming;
        let words = self.allowed.min(available);
        self.burst = Burst { start: if passes_on { now } else { self.ready_at.max(now) }, words };
        if let Some(owner) = self.owner {
            if words > 0 && words == self.goal {
                agenda.wake_at(self.burst.end() + self.demand.linger, owner);
            } else if self.watching && available > 0 && !self.held {
                agenda.wake_at(self.burst.start, owner);
            }
        }
        if words > 0 { self.burst.end() } else { now }
    }

    /// Takes `words` off the demand; `last` is whether they end with TLAST.
    #[inline]
    fn count_taken(&mut self, words: u64, last: bool) {
        self.demand.words -= words;
        if last && self.demand.until_last {
            (self.demand.words, self.met_last) = (0, true);
        }
    }
}

/// Every node of the array.
pub(crate) struct Flows {
    pub nodes: Vec<Node>,
    /// Whether every burst is one word long.
    stepwise: bool,
    /// The roots of the trees that have words to move.
    moving: Vec<usize>,
    /// Whether no tree has had a word or a supply since all were last planned.
    pub dormant: bool,
    chunk: Box<[Word; CHUNK_WORDS]>,
}

impl Flows {
    pub fn new(nodes: usize, stepwise: bool) -> Self {
        let nodes = (0..nodes).map(|_| Node::default()).collect();
        Self { nodes, stepwise, moving: Vec::new(), dormant: true, chunk: Box::new([[0; 4]; _]) }
    }

    pub fn root(&self, mut node: usize) -> usize {
        while let Some(feeder) = self.nodes[node].feeder {
            node = feeder;
        }
        node
    }

    pub fn moving(&self) -> &[usize] {
        &self.moving
    }

    /// Makes `node` pass its words to the root `output`, unless that would close a ring.
    pub fn link(&mut self, node: usize, output: usize) -> bool {
        let open = self.root(node) != output;
        if open {
            self.nodes[output].feeder = Some(node);
            self.nodes[node].outputs.push(output);
        }
        open
    }

    /// Makes the outputs of a settled node into trees of their own.
    pub fn unlink(&mut self, node: usize, agenda: &mut Agenda) {
        while let Some(output) = self.nodes[node].outputs.pop() {
            self.nodes[output].feeder = None;
            self.plan(output, agenda);
        }
    }

    /// Takes every tree apart.
    pub fn unlink_all(&mut self) {
        for node in &mut self.nodes {
            (node.feeder, node.inlet.pipe) = (None, None);
            node.outputs.clear();
        }
    }

    /// Sets the depth and the latency of the stretch that leads to `node`.
    pub fn size(&mut self, node: usize, capacity: u64, latency: Time) {
        let node = &mut self.nodes[node];
        (node.capacity, node.latency) = (capacity, latency);
    }

    /// Adds the latency of the forks above each end of a tree to that end's own.
    pub fn move_latency_to_the_ends(&mut self) {
        for end in 0..self.nodes.len() {
            let mut above = self.nodes[end].feeder.filter(|_| self.nodes[end].outputs.is_empty());
            while let Some(fork) = above {
                self.nodes[end].latency += self.nodes[fork].latency;
                above = self.nodes[fork].feeder;
            }
        }
    }

    /// Plans every tree that has words, or has a source that waits.
    pub fn plan_all(&mut self, agenda: &mut Agenda) {
        for node in &mut self.nodes {
            (node.burst.words, node.inlet.burst.words, node.rests_at) = (0, 0, 0);
        }
        self.dormant = true;
        for index in 0..self.nodes.len() {
            let Node { fifo, inlet, .. } = &self.nodes[index];
            if !fifo.is_empty() || inlet.supply.words > 0 || inlet.watching {
                self.dormant = false;
                self.plan(index, agenda);
            }
        }
    }

    /// Empties a node and drops its supply and demand. Its tree must then be traced again.
    pub fn clear(&mut self, node: usize) {
        let node = &mut self.nodes[node];
        *node = Node {
            feeder: node.feeder,
            outputs: mem::take(&mut node.outputs),
            listed: node.listed,
            ..Node::default()
        };
    }

    /// When everything that is planned will have come to rest.
    pub fn quiet_at(&self) -> Time {
        let roots = self.moving.iter().map(|&root| &self.nodes[root]);
        roots.filter(|root| root.feeder.is_none()).map(|root| root.rests_at).max().unwrap_or(0)
    }

    pub fn offer(&mut self, node: usize, supply: Supply) {
        let inlet = &mut self.nodes[node].inlet;
        (inlet.supply, inlet.sent) = (supply, 0);
    }

    pub fn ask(&mut self, node: usize, demand: Demand) {
        let node = &mut self.nodes[node];
        (node.demand, node.met_last) = (demand, false);
    }

    /// The word that has arrived at `node` by `now`, if any has. Its tree must be settled.
    pub fn peek(&self, node: usize, now: Time) -> Option<u32> {
        let node = &self.nodes[node];
        node.fifo.front().filter(|_| node.ready_at <= now).map(u32::from_le_bytes)
    }

    /// Removes the word that [`Flows::peek`] sees, and returns it with its TLAST.
    pub fn take(&mut self, node: usize, now: Time) -> Option<(u32, bool)> {
        let word = self.peek(node, now)?;
        Some((word, self.nodes[node].fifo.discard(1)))
    }

    /// Whether a node has an open supply or demand and passes no word for it at `now`.
    pub fn is_stalled(&self, node: usize, now: Time) -> bool {
        let Node { inlet, demand, burst, .. } = &self.nodes[node];
        match inlet.owner {
            Some(_) => inlet.supply.words > 0 && inlet.burst.words == 0,
            None => demand.words > 0 && (burst.words == 0 || burst.start > now),
        }
    }

    /// Whether a root holds words of its source that its switch has no room for.
    pub fn is_backed_up(&self, root: usize) -> bool {
        let passes = self.nodes[root].inlet.pipe.map_or(root, |pipe| pipe.end);
        self.nodes[passes].burst.words == 0 && self.staged(root) > super::routes::SLAVE_DEPTH
    }

    /// The nodes from `node` down that are full and pass nothing on.
    pub fn full_ends(&self, node: usize) -> Vec<usize> {
        let Node { fifo, capacity, intake, outputs, burst, .. } = &self.nodes[node];
        let full = fifo.len() as u64 + GRANULE_WORDS > capacity + intake && burst.words == 0;
        match outputs.as_slice() {
            [] => Vec::from_iter(full.then_some(node)),
            _ => outputs.iter().flat_map(|&output| self.full_ends(output)).collect(),
        }
    }

    /// Puts one word into a settled tree at its root, if there is room.
    pub fn put(&mut self, root: usize, word: u32, last: bool) -> bool {
        let fits = self.room(root, UNLIMITED, &mut false) > 0;
        if fits {
            self.nodes[root].fifo.push(&[word.to_le_bytes()], last);
        }
        fits
    }

    /// Works out how the settled tree that holds `node` moves from now on, and sets the wakes.
    pub fn plan(&mut self, node: usize, agenda: &mut Agenda) {
        let root = self.root(node);
        let Inlet { supply, held, sent, pipe, .. } = self.nodes[root].inlet;
        let mut stepwise = self.stepwise || self.nodes[root].contended;
        let to_last = if supply.ends_packet && supply.words > 0 { supply.words } else { UNLIMITED };
        let room = match pipe.map(|pipe| &mut self.nodes[pipe.end]) {
            Some(end) => {
                stepwise |= end.contended;
                end.aim(to_last);
                end.room()
            }
            None => self.room(root, to_last, &mut stepwise),
        };
        let words = match supply.words {
            _ if held => 0,
            words if words <= room => words,
            _ => room.saturating_sub((sent + room) % GRANULE_WORDS),
        };

        let inlet = &mut self.nodes[root].inlet;
        inlet.burst = Burst { start: agenda.now, words };
        if let Some(owner) = inlet.owner {
            if words > 0 && words == supply.words {
                agenda.wake_at(inlet.burst.end() + supply.linger, owner);
            } else if inlet.watching && room > 0 {
                agenda.wake(owner);
            }
        }

        let end = match pipe {
            Some(pipe) => self.nodes[pipe.end].plan(words, agenda),
            None => self.plan_tree(root, words, agenda),
        };
        let end = end.max(agenda.now + words);
        self.nodes[root].rests_at = end;
        if end > agenda.now {
            if !mem::replace(&mut self.nodes[root].listed, true) {
                self.moving.push(root);
            }
            if stepwise || words > LONGEST_BURST {
                let pause = agenda.now + if stepwise { 1 } else { LONGEST_BURST };
                agenda.wake_by(pause, Actor::new(Role::Flow, root));
            }
        }
    }

    /// How many more words a tree accepts, if the first to have TLAST is number `to_last` of them.
    fn room(&mut self, index: usize, to_last: u64, contended: &mut bool) -> u64 {
        let to_last = self.nodes[index].aim(to_last);
        *contended |= self.nodes[index].contended;
        for output in 0..self.nodes[index].outputs.len() {
            let room = self.room(self.nodes[index].outputs[output], to_last, contended);
            self.nodes[index].allowed = self.nodes[index].allowed.min(room);
        }
        self.nodes[index].room()
    }

    /// Plans a tree that gets `incoming` words from now on, and returns when it is at rest.
    fn plan_tree(&mut self, index: usize, incoming: u64, agenda: &mut Agenda) -> Time {
        let mut end = self.nodes[index].plan(incoming, agenda);
        for output in 0..self.nodes[index].outputs.len() {
            let node = &self.nodes[index];
            end = end.max(self.plan_tree(node.outputs[output], node.burst.words, agenda));
        }
        end
    }
}
