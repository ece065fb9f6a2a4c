//! The order in which bundles can issue, with delay slots and hardware loops followed.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use bennu_isa::{Bundle, Effect, Instruction, Operand, Register};

use super::usage::Usage;
use super::{Findings, HazardKind};
use crate::assembler::{FETCH_LINE_BYTES, code_address_position};

const LINE: u32 = FETCH_LINE_BYTES as u32;

/// How control comes to a bundle from where we cannot follow it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Arrival {
    /// As a function, with its arguments in registers.
    Call,
    /// At the start, with nothing in any register.
    Reset,
    /// With anything in any register: by a return or an indirect jump.
    Jump,
}

/// Where control goes when a jump's delay slots are over.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Destination {
    Address(u32),
    Call,
    Return,
    Unknown,
}

/// A jump whose delay slots are running.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Pending {
    from: u32,
    slots: u8,
    to: Destination,
}

/// A bundle on one kind of path. A delay slot has one node for the jump taken, and one for it not taken.
pub(super) struct Node {
    address: u32,
    pending: Option<Pending>,
    pub next: Vec<usize>,
    pub previous: Vec<usize>,
    pub arrival: Option<Arrival>,
    /// How control leaves for where we cannot follow it.
    pub exit: Option<Destination>,
}

pub(super) struct Flow {
    pub nodes: Vec<Node>,
    /// The first and the last address of each hardware loop, by the last.
    pub loops: BTreeMap<u32, u32>,
    usages: BTreeMap<u32, Usage>,
}

impl Flow {
    /// Follows control from each entry. An entry by [`Arrival::Jump`] counts only if nothing else leads there.
    pub fn trace(
        code: &[u8],
        entries: &[(u32, Arrival)],
        ends: &[u32],
        findings: &mut Findings,
    ) -> Self {
        let mut entries = entries.to_vec();
        entries.sort_by_key(|&(address, arrival)| (arrival, address));
        let ends = ends.iter().copied().collect();
        // The first pass finds the bundles, from which the second knows loops and indirect jumps.
        let mut flow = Self { nodes: Vec::new(), loops: BTreeMap::new(), usages: BTreeMap::new() };
        for findings in [&mut Findings::default(), findings] {
            flow.nodes.clear();
            flow.loops = flow.find_loops();
            let (known, calls) = (HashMap::new(), Vec::new());
            let mut tracer = Tracer { flow: &mut flow, code, ends: &ends, known, calls, findings };
            for &(address, arrival) in &entries {
                let is_new = !tracer.known.contains_key(&(address, None));
                if arrival != Arrival::Jump || is_new && address.is_multiple_of(LINE) {
                    tracer.explore(address, arrival);
                }
            }
        }
        flow
    }

    pub fn usage(&self, node: usize) -> &Usage {
        &self.usages[&self.nodes[node].address]
    }

    pub fn usage_at(&self, address: u32) -> Option<&Usage> {
        self.usages.get(&address)
    }

    /// Visits what can issue 1 to `depth` bundles after `start`. A path ends where `visit` says false.
    pub fn walk(&self, start: usize, depth: i32, mut visit: impl FnMut(usize, i32) -> bool) {
        let mut front = vec![start];
        for distance in 1..=depth {
            front = front.iter().flat_map(|&node| &self.nodes[node].next).copied().collect();
            front.sort_unstable();
            front.dedup();
            front.retain(|&node| visit(node, distance));
        }
    }

    /// Hardware loops do not nest, so each end belongs to the nearest start.
    fn find_loops(&self) -> BTreeMap<u32, u32> {
        let constants = |register| -> BTreeSet<_> {
            self.usages.values().filter_map(|usage| usage.constant_for(register)).collect()
        };
        let starts = constants(Register::LS);
        let paired = |end| Some((end, *starts.range(..=end).next_back()?));
        constants(Register::LE).into_iter().filter_map(paired).collect()
    }
}

struct Tracer<'a> {
    flow: &'a mut Flow,
    code: &'a [u8],
    ends: &'a HashSet<u32>,
    known: HashMap<(u32, Option<Pending>), usize>,
    /// Entries that calls have shown.
    calls: Vec<(u32, Arrival)>,
    findings: &'a mut Findings,
}

impl Tracer<'_> {
    fn explore(&mut self, address: u32, arrival: Arrival) {
        let mut unfollowed = self.flow.nodes.len();
        self.calls.push((address, arrival));
        while let Some((address, arrival)) = self.calls.pop() {
            if let Some(node) = self.node(address, None) {
                self.flow.nodes[node].arrival.get_or_insert(arrival);
            }
            while unfollowed < self.flow.nodes.len() {
                self.follow(unfollowed);
                unfollowed += 1;
            }
        }
    }

    fn node(&mut self, address: u32, pending: Option<Pending>) -> Option<usize> {
        if !self.flow.usages.contains_key(&address) {
            let bytes = self.code.get(address as usize..)?;
            let bundle = Bundle::decode(bytes).ok()?;
            // Zeros decode, but they are memory that was never written.
            bytes[..bundle.size()].iter().find(|&&byte| byte != 0)?;
            self.flow.usages.insert(address, Usage::new(address, bundle));
        }
        Some(*self.known.entry((address, pending)).or_insert_with(|| {
            let (next, previous) = (Vec::new(), Vec::new());
            let node = Node { address, pending, next, previous, arrival: None, exit: None };
            self.flow.nodes.push(node);
            self.flow.nodes.len() - 1
        }))
    }

    fn connect(&mut self, from: usize, address: u32, pending: Option<Pending>) -> bool {
        let Some(to) = self.node(address, pending) else { return false };
        self.flow.nodes[from].next.push(to);
        self.flow.nodes[to].previous.push(from);
        true
    }

    fn fall(&mut self, from: usize, pending: Option<Pending>) {
        let address = self.flow.usage(from).end();
        let goes_on = !self.ends.contains(&address) && self.connect(from, address, pending);
        if let Some(Pending { from: jump, slots, .. }) = pending.filter(|_| !goes_on) {
            self.flow.nodes[from].exit = Some(Destination::Unknown);
            self.findings.add(HazardKind::DelaySlot, (jump, jump), true, || {
                format!("five bundles run after a jump, but the code ends {slots} short of that")
            });
        }
    }

    fn follow(&mut self, node: usize) {
        let usage = self.flow.usage(node);
        let (address, end, bundle) = (usage.address, usage.end(), usage.bundle);
        let with = |effect| bundle.instructions().iter().find(|it| it.spec.effect == effect);
        for instruction in bundle.instructions() {
            let position = code_address_position(instruction);
            let target = position.and_then(|at| instruction.operands()[at].immediate());
            if target.is_some_and(|target| !(target as u32).is_multiple_of(LINE)) {
                self.findings.add(HazardKind::Alignment, (address, address), true, || {
                    format!("the address in `{instruction}` is no multiple of 16")
                });
            }
        }
        match (self.flow.nodes[node].pending, with(Effect::Branch)) {
            _ if with(Effect::Halt).is_some() => {}
            (Some(pending), jump) => {
                if let Some(jump) = jump {
                    self.findings.add(HazardKind::DelaySlot, (address, pending.from), true, || {
                        format!("`{}` is in the delay slots of another jump", jump.spec.mnemonic)
                    });
                }
                match pending.slots {
                    1 => self.leave(node, pending),
                    slots => self.fall(node, Some(Pending { slots: slots - 1, ..pending })),
                }
            }
            (None, Some(jump)) => {
                let to = self.destination(address, jump);
                self.fall(node, Some(Pending { from: address, slots: jump.spec.delay_slots, to }));
                if !matches!(jump.spec.mnemonic, "j" | "jl" | "ret") {
                    self.fall(node, None);
                }
            }
            (None, None) => {
                let line = address - address % LINE;
                if let Some(&start) = self.flow.loops.get(&line).filter(|_| end >= line + LINE) {
                    self.connect(node, start, None);
                }
                self.fall(node, None);
            }
        }
    }

    fn leave(&mut self, node: usize, Pending { from, to, .. }: Pending) {
        let end = self.flow.usage(node).end();
        match to {
            Destination::Address(target) if self.connect(node, target, None) => return,
            Destination::Call if !end.is_multiple_of(LINE) => {
                self.findings.add(HazardKind::Alignment, (from, from), true, || {
                    format!("this call returns to {end:#x}, which is no multiple of 16")
                });
            }
            Destination::Call if !self.ends.contains(&end) => self.calls.push((end, Arrival::Jump)),
            _ => {}
        }
        self.flow.nodes[node].exit = Some(to);
    }

    fn destination(&mut self, address: u32, jump: &Instruction) -> Destination {
        let target = match jump.operand("target") {
            None => return Destination::Return,
            Some(Operand::Immediate(target)) => Some(target as u32),
            // A loop's counter jumps through a pointer that was set above it.
            Some(Operand::Register(pointer)) => {
                let mut above = self.flow.usages.range(..address).rev().map(|(_, usage)| usage);
                let setter = above.find(|usage| usage.writes_of(pointer).next().is_some());
                setter.and_then(|usage| usage.constant_for(pointer))
            }
        };
        let target = target.map(|target| target - target % LINE);
        if jump.spec.mnemonic == "jl" {
            self.calls.extend(target.map(|target| (target, Arrival::Call)));
            return Destination::Call;
        }
        target.map_or(Destination::Unknown, Destination::Address)
    }
}
