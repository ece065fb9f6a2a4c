//! Kernels and their arguments, and the binary sections that describe them to XRT.

use zerocopy::little_endian::U32;
use zerocopy::{FromZeros, IntoBytes};

use crate::XclbinError;
use crate::layout::{Connection, IpEntry, MemoryBank, field_text, fixed_text, records};

/// IP_LAYOUT and MEM_TOPOLOGY start with a count, padded to this many bytes.
const COUNT_BYTES: u64 = 8;
const IP_PS_KERNEL: u32 = 7;
const SUBTYPE_MASK: u16 = 0x3;
const SUBTYPE_DPU: u16 = 1;
const FUNCTIONAL_SHIFT: u16 = 4;
const FUNCTIONAL_MASK: u16 = 0x3;
const KERNEL_ID_MASK: u16 = 0xFFF;
/// Data buffers assumed of a kernel that only IP_LAYOUT describes; mlir-aie declares as many.
const USUAL_BUFFERS: usize = 5;

const BANK_DRAM: u8 = 2;
const HEAP_ADDRESS: u64 = 0x400_0000;
/// Tag and kilobytes of the bank for data and the bank for control code, as mlir-aie declares them.
const BANKS: [(&str, u64); 2] = [("HOST", 0x1_0000), ("SRAM", 0xC000)];

/// An entry point of an overlay.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Kernel {
    /// The name by which a host asks for it.
    pub name: String,
    /// The name of its one compute unit.
    pub instance: String,
    /// `dpu_kernel_id`, which selects its PDI.
    pub id: u64,
    /// The `functional` label, which travels to the firmware with the PDI.
    pub functional: u8,
    /// Every argument in order, those of the [`Convention`] first.
    pub arguments: Vec<Argument>,
}

/// One argument of a kernel.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Argument {
    /// Its name, which need not say what it is used for.
    pub name: String,
    /// Whether it is declared as a buffer. AMD's own kernels declare their buffers as integers.
    pub is_pointer: bool,
    /// Its byte offset in the command's payload.
    pub offset: u32,
    /// Its size in bytes.
    pub size: u32,
}

/// The arguments that come before a kernel's data buffers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Convention {
    /// The address and the length of legacy control code.
    Legacy,
    /// An opcode, then the address and the length of a transaction.
    Opcode,
}

impl Convention {
    /// Name, pointer or not, and size of each leading argument.
    fn leading(self) -> &'static [(&'static str, bool, u32)] {
        match self {
            Self::Legacy => &[("instr", true, 8), ("ninstr", false, 8)],
            Self::Opcode => &[("opcode", false, 8), ("instr", true, 8), ("ninstr", false, 4)],
        }
    }
}

impl Kernel {
    /// A kernel that takes `buffers` data buffers, declared as mlir-aie declares them.
    pub fn new(name: &str, id: u64, convention: Convention, buffers: usize) -> Self {
        let leading =
            convention.leading().iter().map(|&(name, pointer, size)| (name.into(), pointer, size));
        let data = (0..buffers).map(|index| (format!("bo{index}"), true, 8));
        let mut end = 0;
        let arguments = leading.chain(data).map(|(name, is_pointer, size)| {
            end += size;
            Argument { name, is_pointer, offset: end - size, size }
        });
        Self {
            name: name.into(),
            instance: "bennu".into(),
            id,
            functional: u8::from(convention == Convention::Legacy),
            arguments: arguments.collect(),
        }
    }

    /// How the kernel is told where its control code is.
    pub fn convention(&self) -> Convention {
        match self.arguments.first() {
            Some(first) if first.is_pointer => Convention::Legacy,
            _ => Convention::Opcode,
        }
    }

    /// Whether the leading arguments sit where the [`Convention`] has them. In AMD's overlays for ONNX they do not.
    pub fn is_conventional(&self) -> bool {
        let usual = Self::new("", 0, self.convention(), self.buffers().len()).arguments;
        let place = |argument: &Argument| (argument.offset, argument.size);
        usual.iter().map(place).eq(self.arguments.iter().map(place))
    }

    /// The arguments that carry data buffers.
    pub fn buffers(&self) -> &[Argument] {
        self.arguments.get(self.convention().leading().len()..).unwrap_or_default()
    }

    fn ip_entry(&self) -> Result<IpEntry, XclbinError> {
        let name = format!("{}:{}", self.name, self.instance);
        let entry = IpEntry {
            kind: IP_PS_KERNEL.into(),
            flags: (SUBTYPE_DPU | u16::from(self.functional) << FUNCTIONAL_SHIFT).into(),
            kernel_id: (self.id as u16 & KERNEL_ID_MASK).into(),
            base_address: u64::MAX.into(),
            name: fixed_text(&name),
        };
        if field_text(&entry.name) != name || self.name.contains(':') {
            return Err(XclbinError::UnwritableKernel { name: self.name.clone() });
        }
        Ok(entry)
    }
}

/// The NPU kernels of an IP_LAYOUT section, with the usual arguments.
pub(crate) fn parse_ip_layout(section: &[u8]) -> Result<Vec<Kernel>, XclbinError> {
    let count = records::<U32>(section, "IP_LAYOUT's count", 0, 1)?[0].get();
    let entries = records::<IpEntry>(section, "IP_LAYOUT", COUNT_BYTES, count.into())?;
    let is_npu = |entry: &&IpEntry| {
        entry.kind == IP_PS_KERNEL && entry.flags.get() & SUBTYPE_MASK == SUBTYPE_DPU
    };
    let kernels = entries.iter().filter(is_npu).map(|entry| {
        let full_name = field_text(&entry.name);
        let (name, instance) = full_name.split_once(':').unwrap_or((&full_name, ""));
        let functional = (entry.flags.get() >> FUNCTIONAL_SHIFT & FUNCTIONAL_MASK) as u8;
        let convention = if functional == 0 { Convention::Opcode } else { Convention::Legacy };
        let id = (entry.kernel_id.get() & KERNEL_ID_MASK).into();
        let usual = Kernel::new(name, id, convention, USUAL_BUFFERS);
        Kernel { instance: instance.into(), functional, ..usual }
    });
    Ok(kernels.collect())
}

pub(crate) fn ip_layout(kernels: &[Kernel]) -> Result<Vec<u8>, XclbinError> {
    let entries = kernels.iter().map(Kernel::ip_entry).collect::<Result<Vec<_>, _>>()?;
    Ok([&(entries.len() as u64).to_le_bytes(), entries.as_bytes()].concat())
}

pub(crate) fn memory_topology() -> Vec<u8> {
    let banks = BANKS.map(|(tag, kilobytes)| MemoryBank {
        kind: BANK_DRAM,
        used: 1,
        kilobytes: kilobytes.into(),
        base_address: HEAP_ADDRESS.into(),
        tag: fixed_text(tag),
        ..MemoryBank::new_zeroed()
    });
    [&(banks.len() as u64).to_le_bytes(), banks.as_bytes()].concat()
}

/// Puts each kernel's control code in the second of [`BANKS`] and its data in the first.
pub(crate) fn connectivity(kernels: &[Kernel]) -> Vec<u8> {
    let mut connections = Vec::new();
    for (unit, kernel) in (0..).zip(kernels) {
        let leading = kernel.convention().leading().len() as u32;
        let pointers = (0..).zip(&kernel.arguments).filter(|(_, argument)| argument.is_pointer);
        connections.extend(pointers.map(|(index, _)| Connection {
            argument: U32::new(index),
            compute_unit: U32::new(unit),
            bank: U32::new((index < leading).into()),
        }));
    }
    [&(connections.len() as u32).to_le_bytes(), connections.as_bytes()].concat()
}
