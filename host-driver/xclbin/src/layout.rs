//! The container's records, as XRT's `xclbin.h` lays them out, and checked access to them.

use zerocopy::little_endian::{U16, U32, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use crate::XclbinError;

/// Declares records of unaligned little-endian fields, and pins the size of each.
macro_rules! records {
    ($($(#[$doc:meta])* $name:ident, $size:literal { $($field:ident: $type:ty,)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout)]
        #[repr(C)]
        pub(crate) struct $name { $(pub $field: $type,)* }

        const _: () = assert!(size_of::<$name>() == $size);
    )*};
}

records! {
    /// The start of the file; the section table follows.
    FileHeader, 456 {
        magic: [u8; 8],
        signature_and_keys: [u8; 288],
        unique_id: U64,
        length: U64,
        timestamps: [U64; 2],
        version_patch: U16,
        version_major: u8,
        version_minor: u8,
        mode_and_interface: [u8; 20],
        platform: [u8; 64],
        uuid: [u8; 16],
        debug_name: [u8; 16],
        section_count: U32,
        padding: [u8; 4],
    }
    /// An entry of the section table.
    SectionHeader, 40 {
        kind: U32,
        name: [u8; 20],
        offset: U64,
        size: U64,
    }
    /// A run of elements, by offset from the start of the AIE_PARTITION section.
    Array, 8 {
        count: U32,
        offset: U32,
    }
    /// The start of the AIE_PARTITION section.
    PartitionHeader, 184 {
        schema_version: U32,
        name_offset: U32,
        operations_per_cycle: U32,
        fingerprints: [u8; 20],
        columns: U16,
        padding: [u8; 6],
        start_columns: Array,
        reserved: [u8; 72],
        pdis: Array,
        trailer: [u8; 56],
    }
    /// One PDI of a partition.
    PdiEntry, 96 {
        uuid: [u8; 16],
        image: Array,
        groups: Array,
        reserved: [u8; 64],
    }
    /// Ties a PDI to the kernels that it serves.
    CdoGroup, 96 {
        name_offset: U32,
        kind: u8,
        padding: [u8; 3],
        pdi_id: U64,
        kernel_ids: Array,
        pre_groups: Array,
        reserved: [u8; 64],
    }
    /// An entry of IP_LAYOUT: one compute unit.
    IpEntry, 80 {
        kind: U32,
        flags: U16,
        kernel_id: U16,
        base_address: U64,
        name: [u8; 64],
    }
    /// An entry of MEM_TOPOLOGY: one bank that buffers can come from.
    MemoryBank, 40 {
        kind: u8,
        used: u8,
        padding: [u8; 6],
        kilobytes: U64,
        base_address: U64,
        tag: [u8; 16],
    }
    /// An entry of CONNECTIVITY: the bank of one argument of one compute unit.
    Connection, 12 {
        argument: U32,
        compute_unit: U32,
        bank: U32,
    }
}

/// The `count` records at `offset`, or an error that names `what` is missing.
pub(crate) fn records<'a, T: FromBytes + Immutable>(
    bytes: &'a [u8],
    what: &'static str,
    offset: u64,
    count: u64,
) -> Result<&'a [T], XclbinError> {
    let found = || {
        let tail = bytes.get(usize::try_from(offset).ok()?..)?;
        <[T]>::ref_from_prefix_with_elems(tail, usize::try_from(count).ok()?).ok()
    };
    found().map(|(records, _)| records).ok_or(XclbinError::OutOfBounds {
        what,
        offset,
        size: count.saturating_mul(size_of::<T>() as u64),
        available: bytes.len() as u64,
    })
}

/// Refuses more than `limit` of `what`.
pub(crate) fn at_most(limit: usize, what: &'static str, actual: usize) -> Result<(), XclbinError> {
    if actual > limit {
        return Err(XclbinError::PastLimit { what, actual: actual as u64, limit: limit as u64 });
    }
    Ok(())
}

/// Appends `bytes` at the next 8-byte boundary and returns their offset.
pub(crate) fn append_aligned(out: &mut Vec<u8>, bytes: &[u8]) -> usize {
    let offset = out.len().next_multiple_of(8);
    out.resize(offset, 0);
    out.extend_from_slice(bytes);
    offset
}

/// `text` in a zero-terminated field, cut to fit.
pub(crate) fn fixed_text<const N: usize>(text: &str) -> [u8; N] {
    let mut field = [0; N];
    let length = text.len().min(N - 1);
    field[..length].copy_from_slice(&text.as_bytes()[..length]);
    field
}

/// The text of a field, up to its first zero.
pub(crate) fn field_text(field: &[u8]) -> std::borrow::Cow<'_, str> {
    String::from_utf8_lossy(field.split(|&byte| byte == 0).next().unwrap_or_default())
}
