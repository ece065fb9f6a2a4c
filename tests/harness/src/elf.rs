//! Writes control code as an ELF with the sections, symbols and relocations that Xilinx/aiebu gives one.

const HEADER_BYTES: u32 = 52;
const SECTION_HEADER_BYTES: u32 = 40;
/// ELF32, little-endian, version 1, AMD's AIE2 ABI in its version 2.
const IDENTIFICATION: &[u8; 16] = b"\x7FELF\x01\x01\x01\x45\x02\0\0\0\0\0\0\0";
const SHIM_DMA_48: u32 = 5;

const PROGBITS: u32 = 1;
const STRTAB: u32 = 3;
const RELA: u32 = 4;
const DYNSYM: u32 = 11;

/// The indices of the sections, in the order in which [`write`] lists them.
const CODE: u32 = 1;
const STRINGS: u32 = 3;
const SYMBOLS: u32 = 4;

/// A descriptor in the control code whose address the host fills in.
#[derive(Clone, Debug)]
pub struct Relocation {
    /// A kernel argument's number, or `control-packet`.
    pub symbol: String,
    /// The descriptor's offset in bytes.
    pub offset: u32,
    /// What is added to the address.
    pub addend: u32,
}

/// An ELF that holds `code` and the control `packets` that it sends.
pub fn write(code: &[u8], packets: &[u8], relocations: &[Relocation]) -> Vec<u8> {
    let mut strings = vec![0];
    let mut intern = |name: &str| {
        strings.extend(name.bytes().chain([0]));
        (strings.len() - name.len() - 1) as u32
    };
    let (mut symbols, mut entries) = (vec![0; 4], Vec::new());
    for (index, relocation) in (1..).zip(relocations) {
        symbols.extend([intern(&relocation.symbol), 0, 0, CODE << 16]);
        entries.extend([relocation.offset, index << 8 | SHIM_DMA_48, relocation.addend]);
    }
    let names = [".ctrltext", ".ctrldata", ".dynstr", ".dynsym", ".rela.dyn"].map(intern);
    let sections = [
        (PROGBITS, 0, code),
        (PROGBITS, 0, packets),
        (STRTAB, 0, &strings),
        (DYNSYM, STRINGS, &bytes(&symbols)),
        (RELA, SYMBOLS, &bytes(&entries)),
    ];

    let mut body = Vec::new();
    let mut table = vec![0; 10];
    for (name, (kind, link, contents)) in names.into_iter().zip(sections) {
        let offset = HEADER_BYTES + body.len() as u32;
        table.extend([name, kind, 0, 0, offset, contents.len() as u32, link, 0, 4, 0]);
        body.extend(contents);
        body.resize(body.len().next_multiple_of(4), 0);
    }
    let (executable, version, table_offset) = (2, 1, HEADER_BYTES + body.len() as u32);
    let counts = (names.len() as u32 + 1) | STRINGS << 16;
    let header = [
        executable,
        version,
        0,
        0,
        table_offset,
        0,
        HEADER_BYTES,
        SECTION_HEADER_BYTES << 16,
        counts,
    ];
    [&IDENTIFICATION[..], &bytes(&header), &body, &bytes(&table)].concat()
}

fn bytes(words: &[u32]) -> Vec<u8> {
    words.iter().copied().flat_map(u32::to_le_bytes).collect()
}
