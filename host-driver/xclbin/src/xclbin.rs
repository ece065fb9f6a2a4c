//! An application's container as a whole.

use uuid::Uuid;

use crate::container::{self, Container, SectionKind};
use crate::layout::{at_most, field_text};
use crate::{Kernel, Partition, Pdi, Symbols, XclbinError, kernel, metadata, symbols};

/// The size of the largest xclbin that is read.
pub const MAX_XCLBIN_BYTES: usize = 128 << 20;
const MAX_DESCRIPTION_BYTES: usize = 8 << 20;
const MAX_KERNELS: usize = 128;
/// What mlir-aie and AMD's flow declare, whatever the width.
const OPERATIONS_PER_CYCLE: u32 = 2048;

/// What it takes to run an application: its overlay and its kernels.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Xclbin {
    /// Tells one xclbin from another.
    pub uuid: Uuid,
    /// The columns and their images.
    pub partition: Partition,
    /// The NPU kernels, in file order. Reading leaves out those that no PDI serves.
    pub kernels: Vec<Kernel>,
    /// The array's generation, numbered as in a transaction's header. Only AMD's own flow records it.
    pub generation: Option<u8>,
    /// The names of code in an overlay of one image. Only our toolchain records them.
    pub symbols: Symbols,
}

impl Xclbin {
    /// An application `columns` wide, with a UUID that follows from its kernels and images.
    ///
    /// It lists no start columns; a builder that knows the device adds them to [`Self::partition`].
    pub fn new(columns: u16, kernels: Vec<Kernel>, pdis: Vec<Pdi>) -> Self {
        let seed = Uuid::new_v5(&Uuid::NAMESPACE_OID, metadata::write(&kernels).as_bytes());
        let uuid = pdis.iter().fold(seed, |uuid, pdi| Uuid::new_v5(&uuid, pdi.uuid.as_bytes()));
        let partition = Partition {
            columns,
            start_columns: Vec::new(),
            operations_per_cycle: OPERATIONS_PER_CYCLE,
            pdis,
        };
        Self { uuid, partition, kernels, generation: None, symbols: Symbols::new() }
    }

    /// Reads the bytes of an xclbin file.
    pub fn parse(file: &[u8]) -> Result<Self, XclbinError> {
        at_most(MAX_XCLBIN_BYTES, "bytes", file.len())?;
        let container = Container::parse(file)?;
        let description = |kind| {
            let section = container.section(kind);
            let size = section.map_or(0, <[u8]>::len);
            at_most(MAX_DESCRIPTION_BYTES, "bytes in a section of metadata", size).map(|()| section)
        };
        let partition = container.section(SectionKind::AiePartition);
        let partition = Partition::parse(partition.ok_or(XclbinError::NoPartition)?)?;
        let mut kernels =
            match (description(SectionKind::KernelXml)?, description(SectionKind::IpLayout)?) {
                (Some(xml), _) => metadata::parse(xml)?,
                (None, Some(layout)) => kernel::parse_ip_layout(layout)?,
                (None, None) => Vec::new(),
            };
        at_most(MAX_KERNELS, "kernels", kernels.len())?;
        kernels.retain(|kernel| partition.pdis.iter().any(|pdi| pdi.serves(kernel)));
        if kernels.is_empty() {
            return Err(XclbinError::NoKernel);
        }
        let generation = description(SectionKind::AieMetadata)?.and_then(parse_generation);
        let names = container.section(SectionKind::UserMetadata);
        let names =
            names.filter(|it| partition.pdis.len() == 1 && it.len() <= MAX_DESCRIPTION_BYTES);
        let symbols = names.and_then(symbols::parse).unwrap_or_default();
        Ok(Self { uuid: container.uuid, partition, kernels, generation, symbols })
    }

    /// The bytes of an xclbin file, with the sections that XRT looks for.
    pub fn to_bytes(&self) -> Result<Vec<u8>, XclbinError> {
        let topology = kernel::memory_topology();
        let partition = self.partition.to_bytes()?;
        let xml = metadata::write(&self.kernels);
        let layout = kernel::ip_layout(&self.kernels)?;
        let connectivity = kernel::connectivity(&self.kernels);
        let generation = self.generation.map(generation_json);
        let mut sections = vec![
            (SectionKind::MemoryTopology, &topology[..]),
            (SectionKind::AiePartition, &partition),
            (SectionKind::KernelXml, xml.as_bytes()),
            (SectionKind::IpLayout, &layout),
            (SectionKind::Connectivity, &connectivity),
            (SectionKind::GroupConnectivity, &connectivity),
            (SectionKind::GroupTopology, &topology),
        ];
        sections
            .extend(generation.as_ref().map(|json| (SectionKind::AieMetadata, json.as_bytes())));
        let names = (!self.symbols.is_empty()).then(|| symbols::write(&self.symbols));
        sections.extend(names.as_ref().map(|json| (SectionKind::UserMetadata, json.as_bytes())));
        let file = container::write(self.uuid, &sections);
        at_most(MAX_XCLBIN_BYTES, "bytes", file.len())?;
        Ok(file)
    }

    /// The image that `kernel` runs on: the first that lists its id.
    pub fn pdi_of(&self, kernel: &Kernel) -> Option<&Pdi> {
        self.partition.pdis.iter().find(|pdi| pdi.serves(kernel))
    }
}

/// The section is advice for debuggers, so one that cannot be read is as good as none.
fn parse_generation(section: &[u8]) -> Option<u8> {
    let json: serde_json::Value = serde_json::from_str(&field_text(section)).ok()?;
    json["aie_metadata"]["driver_config"]["hw_gen"].as_str()?.parse().ok()
}

fn generation_json(generation: u8) -> String {
    let driver_config = serde_json::json!({ "hw_gen": generation.to_string() });
    serde_json::json!({ "aie_metadata": { "driver_config": driver_config } }).to_string()
}
