//! The AIE_PARTITION section: how many columns the overlay takes, and its PDIs.

use uuid::Uuid;
use zerocopy::little_endian::{U16, U64};
use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes};

use crate::layout::{Array, CdoGroup, PartitionHeader, PdiEntry, append_aligned, at_most, records};
use crate::{Kernel, XclbinError};

/// The most PDIs in a partition, or CDO groups or kernel ids in a PDI.
const MAX_ENTRIES: usize = 128;
const PRIMARY_GROUP: u8 = 1;

/// The columns that an overlay needs, and the images that configure them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Partition {
    /// The width, in columns.
    pub columns: u16,
    /// Where the builder thought that it could start. Drivers work this out for themselves.
    pub start_columns: Vec<u16>,
    /// The builder's figure, which drivers use to choose a clock.
    pub operations_per_cycle: u32,
    /// The images.
    pub pdis: Vec<Pdi>,
}

/// A programmable device image: the register and memory writes that set up the array for some kernels.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pdi {
    /// Tells one image from another.
    pub uuid: Uuid,
    /// The image, as the firmware takes it.
    pub image: Vec<u8>,
    /// The [`Kernel::id`] of each kernel that runs on it.
    pub kernel_ids: Vec<u64>,
}

impl Pdi {
    /// An image for the given kernels, with a UUID that follows from its bytes.
    pub fn new(image: Vec<u8>, kernel_ids: Vec<u64>) -> Self {
        Self { uuid: Uuid::new_v5(&Uuid::NAMESPACE_OID, &image), image, kernel_ids }
    }

    /// Whether `kernel` can run on this image.
    pub fn serves(&self, kernel: &Kernel) -> bool {
        self.kernel_ids.contains(&kernel.id)
    }
}

impl Partition {
    pub(crate) fn parse(section: &[u8]) -> Result<Self, XclbinError> {
        let header = &records::<PartitionHeader>(section, "the partition's header", 0, 1)?[0];
        let start_columns = list::<U16>(section, "start columns", header.start_columns)?;
        let mut unclaimed = section.len();
        let mut pdis = Vec::new();
        for entry in list::<PdiEntry>(section, "PDIs", header.pdis)? {
            let Array { count, offset } = entry.image;
            let image = records::<u8>(section, "a PDI", offset.get().into(), count.get().into())?;
            unclaimed = unclaimed.checked_sub(image.len()).ok_or(XclbinError::OverlappingPdis)?;
            let mut kernel_ids = Vec::new();
            for group in list::<CdoGroup>(section, "CDO groups", entry.groups)? {
                for id in list::<U64>(section, "kernel ids", group.kernel_ids)? {
                    if !kernel_ids.contains(&id.get()) {
                        kernel_ids.push(id.get());
                    }
                }
                at_most(MAX_ENTRIES, "kernel ids", kernel_ids.len())?;
            }
            pdis.push(Pdi {
                uuid: Uuid::from_bytes(entry.uuid),
                image: image.to_vec(),
                kernel_ids,
            });
        }
        Ok(Self {
            columns: header.columns.get(),
            start_columns: start_columns.iter().map(|column| column.get()).collect(),
            operations_per_cycle: header.operations_per_cycle.get(),
            pdis,
        })
    }

    pub(crate) fn to_bytes(&self) -> Result<Vec<u8>, XclbinError> {
        at_most(MAX_ENTRIES, "start columns", self.start_columns.len())?;
        at_most(MAX_ENTRIES, "PDIs", self.pdis.len())?;
        let mut section = vec![0; size_of::<PartitionHeader>()];
        let empty_name = append(&mut section, b"\0").offset;
        let group_name = append(&mut section, b"DPU\0").offset;
        let start_columns: Vec<U16> = self.start_columns.iter().map(|&at| at.into()).collect();
        let start_columns = append(&mut section, &start_columns);
        let mut entries = Vec::new();
        for (pdi_id, pdi) in (1..).zip(&self.pdis) {
            at_most(MAX_ENTRIES, "kernel ids", pdi.kernel_ids.len())?;
            let ids: Vec<U64> = pdi.kernel_ids.iter().map(|&id| id.into()).collect();
            let group = CdoGroup {
                name_offset: group_name,
                kind: PRIMARY_GROUP,
                pdi_id: U64::new(pdi_id),
                kernel_ids: append(&mut section, &ids),
                ..CdoGroup::new_zeroed()
            };
            entries.push(PdiEntry {
                uuid: pdi.uuid.into_bytes(),
                image: append(&mut section, &pdi.image),
                groups: append(&mut section, &[group]),
                ..PdiEntry::new_zeroed()
            });
        }
        let header = PartitionHeader {
            name_offset: empty_name,
            operations_per_cycle: self.operations_per_cycle.into(),
            columns: self.columns.into(),
            start_columns,
            pdis: append(&mut section, &entries),
            ..PartitionHeader::new_zeroed()
        };
        section[..size_of::<PartitionHeader>()].copy_from_slice(header.as_bytes());
        Ok(section)
    }
}

fn list<'a, T: FromBytes + Immutable>(
    section: &'a [u8],
    what: &'static str,
    array: Array,
) -> Result<&'a [T], XclbinError> {
    at_most(MAX_ENTRIES, what, array.count.get() as usize)?;
    records(section, what, array.offset.get().into(), array.count.get().into())
}

fn append<T: IntoBytes + Immutable>(section: &mut Vec<u8>, elements: &[T]) -> Array {
    let offset = append_aligned(section, elements.as_bytes());
    Array { count: (elements.len() as u32).into(), offset: (offset as u32).into() }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A section whose one PDI has a CDO group for each list of kernel ids.
    fn with_groups(groups: &[std::ops::Range<u64>]) -> Vec<u8> {
        let mut section = vec![0; size_of::<PartitionHeader>()];
        let groups: Vec<_> = (groups.iter().cloned())
            .map(|ids| append(&mut section, &ids.map(U64::new).collect::<Vec<_>>()))
            .map(|kernel_ids| CdoGroup { kernel_ids, ..CdoGroup::new_zeroed() })
            .collect();
        let entry = PdiEntry { groups: append(&mut section, &groups), ..PdiEntry::new_zeroed() };
        let header = PartitionHeader {
            pdis: append(&mut section, &[entry]),
            ..PartitionHeader::new_zeroed()
        };
        header.write_to_prefix(&mut section).unwrap();
        section
    }

    #[test]
    fn the_limit_on_kernel_ids_holds_across_groups_and_for_writing() {
        let mut partition = Partition::parse(&with_groups(&[0..100, 28..128])).unwrap();
        assert!(partition.pdis[0].kernel_ids.iter().copied().eq(0..128));
        assert_eq!(Partition::parse(&partition.to_bytes().unwrap()).unwrap(), partition);

        let too_many = XclbinError::PastLimit { what: "kernel ids", actual: 129, limit: 128 };
        assert_eq!(Partition::parse(&with_groups(&[0..100, 29..129])).unwrap_err(), too_many);
        partition.pdis[0].kernel_ids.push(128);
        assert_eq!(partition.to_bytes().unwrap_err(), too_many);
    }
}
