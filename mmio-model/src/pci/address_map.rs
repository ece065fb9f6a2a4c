//! Host memory, and which address spaces may reach it: the IOMMU's part.
//!
//! Memory is lent by moving its owner in, and comes back the same way. No byte is copied, and
//! while the device can reach a buffer nobody else can free it or race it.

use std::any::Any;
use std::collections::BTreeMap;
use std::ops::Range;

use rangemap::RangeSet;

trait Lent: AsMut<[u8]> + Any + Send {}

impl<M: AsMut<[u8]> + Any + Send> Lent for M {}

struct Mapping {
    memory: Box<dyn Lent>,
    end: u64,
    /// The addresses that each address space may reach.
    grants: BTreeMap<u16, RangeSet<u64>>,
}

/// Memory that could not be lent, because part of its range is taken or does not exist.
#[derive(thiserror::Error)]
#[error("host addresses from {address:#x} are not free")]
pub struct Overlap<M> {
    /// The address that was asked for.
    pub address: u64,
    /// The memory, unchanged.
    pub memory: M,
}

impl<M> std::fmt::Debug for Overlap<M> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Overlap").field("address", &self.address).finish_non_exhaustive()
    }
}

/// The memory that the host has lent, by host address.
#[derive(Default)]
pub struct AddressMap {
    mappings: BTreeMap<u64, Mapping>,
}

impl AddressMap {
    /// Places `memory` at a host address. The device cannot reach it until it is granted.
    pub fn lend<M>(&mut self, address: u64, mut memory: M) -> Result<(), Overlap<M>>
    where
        M: AsMut<[u8]> + Send + 'static,
    {
        // Empty memory still takes an address, by which it can be reclaimed.
        let end = address.checked_add(memory.as_mut().len().max(1) as u64).filter(|&end| {
            self.mappings.range(..end).next_back().is_none_or(|(_, below)| below.end <= address)
        });
        let Some(end) = end else { return Err(Overlap { address, memory }) };
        let mapping = Mapping { memory: Box::new(memory), end, grants: BTreeMap::new() };
        self.mappings.insert(address, mapping);
        Ok(())
    }

    /// Takes back the memory that was lent at `address`, if it is an `M`.
    pub fn reclaim<M: 'static>(&mut self, address: u64) -> Option<M> {
        let lent: &dyn Any = self.mappings.get(&address)?.memory.as_ref();
        lent.downcast_ref::<M>()?;
        let lent: Box<dyn Any> = self.mappings.remove(&address)?.memory;
        lent.downcast().ok().map(|memory| *memory)
    }

    /// Lets an address space reach the memory that was lent at `address`, if any was.
    pub fn grant(&mut self, pasid: u16, address: u64) {
        if let Some(mapping) = self.mappings.get(&address) {
            self.grant_part(pasid, address..mapping.end);
        }
    }

    /// Lets an address space reach some addresses within one piece of lent memory.
    pub fn grant_part(&mut self, pasid: u16, addresses: Range<u64>) {
        if let Some((_, mapping)) = self.find(addresses.start).filter(|_| !addresses.is_empty()) {
            mapping.grants.entry(pasid).or_default().insert(addresses);
        }
    }

    /// Takes from an address space all of the memory that was lent at `address`.
    pub fn revoke(&mut self, pasid: u16, address: u64) {
        if let Some(mapping) = self.mappings.get_mut(&address) {
            mapping.grants.remove(&pasid);
        }
    }

    /// Takes some addresses within one piece of lent memory from every address space but `pasid`.
    pub fn revoke_from_others(&mut self, pasid: u16, addresses: Range<u64>) {
        if let Some((_, mapping)) = self.find(addresses.start).filter(|_| !addresses.is_empty()) {
            let others = mapping.grants.iter_mut().filter(|&(&other, _)| other != pasid);
            others.for_each(|(_, granted)| granted.remove(addresses.clone()));
        }
    }

    /// Takes the memory that was lent at `address` from every address space.
    pub fn revoke_memory(&mut self, address: u64) {
        if let Some(mapping) = self.mappings.get_mut(&address) {
            mapping.grants.clear();
        }
    }

    /// Takes all memory from an address space.
    pub fn revoke_space(&mut self, pasid: u16) {
        self.mappings.values_mut().for_each(|mapping| drop(mapping.grants.remove(&pasid)));
    }

    /// The host's own access to a range within one piece of lent memory.
    pub fn bytes(&mut self, address: u64, len: usize) -> Option<&mut [u8]> {
        let (start, mapping) = self.find(address)?;
        let offset = usize::try_from(address - start).ok()?;
        (*mapping.memory).as_mut().get_mut(offset..)?.get_mut(..len)
    }

    /// All that `pasid` may reach around `address` in one piece, and the address of its start.
    pub(crate) fn region(&mut self, pasid: u16, address: u64) -> Option<(u64, &mut [u8])> {
        let (base, mapping) = self.find(address)?;
        let granted = mapping.grants.get(&pasid)?.get(&address)?;
        let bytes = (*mapping.memory).as_mut();
        let end = (granted.end - base).min(bytes.len() as u64);
        (address - base < end)
            .then(|| (granted.start, &mut bytes[(granted.start - base) as usize..end as usize]))
    }

    /// The word at `address`, if `pasid` may reach it.
    pub(crate) fn word(&mut self, pasid: u16, address: u64) -> Option<&mut [u8; 4]> {
        let (start, bytes) = self.region(pasid, address)?;
        bytes[(address - start) as usize..].first_chunk_mut()
    }

    fn find(&mut self, address: u64) -> Option<(u64, &mut Mapping)> {
        let (&start, mapping) = self.mappings.range_mut(..=address).next_back()?;
        Some((start, mapping))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn memory_is_reached_only_where_and_while_it_is_granted() {
        let mut map = AddressMap::default();
        map.lend(0x1000, vec![7_u8; 8]).unwrap();
        assert_eq!(map.word(1, 0x1000), None);
        map.grant(1, 0x1000);
        assert_eq!(map.word(1, 0x1004), Some(&mut [7; 4]));
        for (pasid, address) in [(2, 0x1000), (1, 0xFFC), (1, 0x1006), (1, 0x1008)] {
            assert_eq!(map.word(pasid, address), None);
        }
        map.revoke(1, 0x1000);
        assert_eq!(map.word(1, 0x1000), None);
    }

    #[test]
    fn a_part_is_granted_without_the_rest() {
        let mut map = AddressMap::default();
        map.lend(0x1000, Vec::from_iter(0..16_u8)).unwrap();
        map.grant_part(1, 0x1004..0x1008);
        assert_eq!(map.region(1, 0x1007), Some((0x1004, &mut [4, 5, 6, 7][..])));
        assert_eq!([0x1003, 0x1008].map(|address| map.region(1, address).is_some()), [false; 2]);
        map.revoke_space(1);
        assert_eq!(map.region(1, 0x1004), None);
    }

    #[test]
    fn memory_comes_back_without_a_copy() {
        let mut map = AddressMap::default();
        let memory = vec![0_u8; 16];
        let place = memory.as_ptr();
        map.lend(0x1000, memory).unwrap();
        map.bytes(0x100F, 1).unwrap()[0] = 9;
        assert_eq!(map.reclaim::<Box<[u8]>>(0x1000), None);
        let memory: Vec<u8> = map.reclaim(0x1000).unwrap();
        assert_eq!((memory.as_ptr(), memory[15]), (place, 9));
        assert_eq!(map.bytes(0x1000, 1), None);
    }

    #[test]
    fn overlapping_memory_is_handed_back() {
        let mut map = AddressMap::default();
        map.lend(0x1000, [0; 16]).unwrap();
        for address in [0xFF1, 0x1000, 0x100F, u64::MAX] {
            assert_eq!(map.lend(address, [1; 16]).unwrap_err().memory, [1; 16]);
        }
        map.lend(0xFF0, [0; 16]).unwrap();
        map.lend(0x1010, [0; 16]).unwrap();
    }
}
