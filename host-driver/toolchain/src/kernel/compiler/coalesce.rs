//! Gives the two sides of a copy one register, or makes one a part of the other.

use std::cmp::Reverse;

use foldhash::HashMap;

use super::live::Sequential;
use super::program::{Count, Item, Program};
use super::registers::{Leaf, Part, Registers, Virtual, bits, leaves_of};

struct Merger<'a> {
    registers: &'a mut Registers,
    /// The register that each has become a part of, and from which leaf.
    homes: HashMap<Virtual, Leaf>,
    /// The ticks at which each leaf is occupied, in order.
    occupied: HashMap<Leaf, Vec<(i32, i32)>>,
}

pub fn coalesce(program: &mut Program) {
    let mut occupied = HashMap::<_, Vec<_>>::default();
    for range in Sequential::of(program).ranges {
        occupied.entry(range.leaf).or_default().push((range.from, range.to));
    }
    occupied.values_mut().for_each(|ranges| ranges.sort_unstable());
    let mut copies = Vec::new();
    for block in &program.blocks {
        for item in &block.items {
            let depth = (matches!(item, Item::Loop(_)), block.depth);
            copies.extend(item.ops().iter().filter_map(|op| Some((Reverse(depth), op.as_copy()?))));
        }
    }
    copies.sort_by_key(|copy| copy.0);

    let mut merger =
        Merger { registers: &mut program.registers, homes: HashMap::default(), occupied };
    for (_, (to, from)) in copies {
        let [to, from] = [to, from].map(|part| home_of(&merger.homes, part));
        if to.of != from.of && !merger.merge(from, to) {
            merger.merge(to, from);
        }
    }
    let homes = merger.homes;
    for part in program.ops_mut().flat_map(|op| op.parts_mut()) {
        *part = home_of(&homes, *part);
    }
    for item in program.blocks.iter_mut().flat_map(|block| &mut block.items) {
        if let Item::Loop(it) = item
            && let Count::Register(count) = &mut it.count
        {
            *count = home_of(&homes, *count);
        }
    }
    program
        .rewrite(|op, _, kept| kept.extend(op.as_copy().is_none_or(|(a, b)| a != b).then_some(op)));
    for block in &mut program.blocks {
        block.items.retain(|item| !item.ops().is_empty());
    }
}

fn home_of(homes: &HashMap<Virtual, Leaf>, mut part: Part) -> Part {
    while let Some(&(of, first)) = homes.get(&part.of) {
        part = Part { of, leaves: part.leaves << first };
    }
    part
}

impl Merger<'_> {
    /// Moves the register of `guest` into that of `host` so that the two parts coincide, if it can.
    fn merge(&mut self, guest: Part, host: Part) -> bool {
        let (own, other) = (self.registers[guest.of], self.registers[host.of]);
        let whole = self.registers.whole(guest.of);
        let Some(first) = host.first().1.checked_sub(guest.first().1) else { return false };
        if guest.of.is_pinned() || host.of.is_pinned() {
            return false;
        }
        let allowed = other.allowed
            & other.kind.those(|candidate| {
                let room = &leaves_of(candidate)[first.into()..];
                bits(own.allowed).any(|it| room.starts_with(leaves_of(own.kind.candidates()[it])))
            });
        let ranges = |leaf| self.occupied.get(&leaf).map_or(&[][..], Vec::as_slice);
        let clashes = |leaf: Leaf| overlap(ranges(leaf), ranges((host.of, leaf.1 + first)));
        if allowed == 0 || whole.each().any(clashes) {
            return false;
        }
        for leaf in whole.each() {
            let moved = self.occupied.remove(&leaf).unwrap_or_default();
            let ranges = self.occupied.entry((host.of, leaf.1 + first)).or_default();
            ranges.extend(moved);
            ranges.sort_unstable();
        }
        self.registers[host.of].allowed = allowed;
        self.homes.insert(guest.of, (host.of, first));
        true
    }
}

fn overlap(a: &[(i32, i32)], b: &[(i32, i32)]) -> bool {
    a.iter().any(|&(from, to)| {
        b.get(b.partition_point(|other| other.1 < from)).is_some_and(|other| other.0 <= to)
    })
}
