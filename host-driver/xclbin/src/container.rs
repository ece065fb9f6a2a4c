//! The outer file: a header and a table of sections.

use uuid::Uuid;
use zerocopy::{FromBytes, FromZeros, IntoBytes};

use crate::XclbinError;
use crate::layout::{FileHeader, SectionHeader, append_aligned, fixed_text, records};

pub(crate) const MAGIC: &[u8; 8] = b"xclbin2\0";
/// The XRT release whose layout we write.
const VERSION: (u8, u8) = (2, 21);

/// The sections that we read or write. Kind 18 also holds a PDI, but one that the NPU never loads.
#[derive(Clone, Copy, Debug)]
pub(crate) enum SectionKind {
    KernelXml = 2,
    MemoryTopology = 6,
    Connectivity = 7,
    IpLayout = 8,
    UserMetadata = 16,
    AieMetadata = 25,
    GroupTopology = 26,
    GroupConnectivity = 27,
    AiePartition = 32,
}

/// A file whose section table has been checked.
pub(crate) struct Container<'a> {
    pub uuid: Uuid,
    sections: Vec<(u32, &'a [u8])>,
}

impl<'a> Container<'a> {
    pub fn parse(file: &'a [u8]) -> Result<Self, XclbinError> {
        if file.is_empty() {
            return Err(XclbinError::Empty);
        }
        if !MAGIC.starts_with(&file[..file.len().min(MAGIC.len())]) {
            return Err(XclbinError::NotXclbin);
        }
        let truncated = |expected| XclbinError::Truncated { expected, actual: file.len() as u64 };
        let table_offset = size_of::<FileHeader>() as u64;
        let (header, _) = FileHeader::ref_from_prefix(file).map_err(|_| truncated(table_offset))?;
        if header.length.get() > file.len() as u64 {
            return Err(truncated(header.length.get()));
        }
        let count = header.section_count.get().into();
        let sections = records::<SectionHeader>(file, "the section table", table_offset, count)?
            .iter()
            .map(|entry| {
                let bytes = records(file, "a section", entry.offset.get(), entry.size.get())?;
                Ok((entry.kind.get(), bytes))
            })
            .collect::<Result<_, _>>()?;
        Ok(Self { uuid: Uuid::from_bytes(header.uuid), sections })
    }

    pub fn section(&self, kind: SectionKind) -> Option<&'a [u8]> {
        self.sections.iter().find(|(found, _)| *found == kind as u32).map(|&(_, bytes)| bytes)
    }
}

/// An unsigned file that holds `sections`.
pub(crate) fn write(uuid: Uuid, sections: &[(SectionKind, &[u8])]) -> Vec<u8> {
    let mut file = vec![0; size_of::<FileHeader>() + sections.len() * size_of::<SectionHeader>()];
    let table: Vec<_> = sections
        .iter()
        .map(|&(kind, bytes)| SectionHeader {
            kind: (kind as u32).into(),
            name: fixed_text(""),
            offset: (append_aligned(&mut file, bytes) as u64).into(),
            size: (bytes.len() as u64).into(),
        })
        .collect();
    let header = FileHeader {
        magic: *MAGIC,
        signature_and_keys: [0xFF; _],
        unique_id: uuid.as_u64_pair().0.into(),
        length: (file.len() as u64).into(),
        version_major: VERSION.0,
        version_minor: VERSION.1,
        uuid: uuid.into_bytes(),
        section_count: (sections.len() as u32).into(),
        ..FileHeader::new_zeroed()
    };
    let front = [header.as_bytes(), table.as_bytes()].concat();
    file[..front.len()].copy_from_slice(&front);
    file
}
