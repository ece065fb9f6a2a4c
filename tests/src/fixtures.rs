//! Small applications, sound and broken, that the tests of the API and of the command line share.

use bennu_abi::code::{Operation, Reader};
use bennu_regs::{Channel, Descriptor, DmaRegister, Register, Task, TileCoord};
use bennu_toolchain::{Convention, Endpoint, Overlay, Script, Version, assemble};
use bennu_xclbin::{Kernel, Pdi, Xclbin};

/// The bytes that each application here moves.
pub const BYTES: usize = 1024;
/// The interface tile of a partition's first column.
pub const HOST: TileCoord = TileCoord::new(0, 0);
const WORDS: u32 = BYTES as u32 / 4;
const CORE: TileCoord = TileCoord::new(0, 2);

/// An overlay and the control code for it, before either is encoded.
#[derive(Clone, Debug)]
pub struct Fixture {
    /// The array's set-up.
    pub overlay: Overlay,
    /// One run.
    pub script: Script,
}

impl Fixture {
    /// Copies buffer 0 to buffer 1 through the interface tile of the last of `columns`.
    pub fn copy(columns: u8) -> Self {
        let host = TileCoord::new(columns - 1, 0);
        let mut fixture = Self::idle(columns);
        fixture.overlay.route(Endpoint::dma(host, 0), &[Endpoint::dma(host, 0)]).unwrap();
        let everything = Descriptor::new(0, WORDS);
        fixture.script.transfer(host.column, Channel::mm2s(0), 0, 0, &everything).unwrap();
        fixture.receive(host)
    }

    /// Fills buffer 1 with `byte`, from a memory tile.
    pub fn fill(byte: u8) -> Self {
        let tile = TileCoord::new(0, 1);
        let mut fixture = Self::idle(1);
        fixture.overlay.route(Endpoint::dma(tile, 0), &[Endpoint::dma(HOST, 0)]).unwrap();
        let setup = fixture.overlay.script();
        setup.data(tile, 0, &[byte; BYTES]).unwrap();
        let own_memory = bennu_regs::TileKind::Memory.own_memory_base();
        setup.descriptor(tile, 0, &Descriptor::new(own_memory.into(), WORDS)).unwrap();
        let task = Task { descriptor: 0, repeats: 0, token: false };
        fixture.script.start(tile, Channel::mm2s(0), task).unwrap();
        fixture.receive(HOST)
    }

    /// Waits for buffer 1 to be filled by a stream that nothing feeds.
    pub fn deadlock() -> Self {
        let mut fixture = Self::idle(1);
        fixture.overlay.route(Endpoint::dma(HOST, 0), &[Endpoint::dma(HOST, 0)]).unwrap();
        fixture.receive(HOST)
    }

    /// As [`deadlock`](Self::deadlock), but a core counts for ever meanwhile.
    pub fn spin() -> Self {
        let source = "again: add r0, r0, #1\n j #again\n nop\n nop\n nop\n nop\n nop";
        let mut fixture = Self::deadlock();
        fixture.overlay.program(CORE, assemble(source).unwrap().bytes()).unwrap();
        fixture
    }

    /// A copy whose source is a host address that belongs to no buffer.
    pub fn fault() -> Self {
        let mut fixture = Self::deadlock();
        fixture.script = Script::new(1).unwrap();
        fixture.script.descriptor(HOST, 0, &Descriptor::new(0xBAD_0000_0000, WORDS)).unwrap();
        fixture.script.write(HOST, Register::Dma(DmaRegister::Queue(Channel::mm2s(0))), 0).unwrap();
        fixture.receive(HOST)
    }

    /// The overlay, with one kernel that takes a transaction and three buffers.
    pub fn xclbin(&self) -> Vec<u8> {
        self.overlay.to_xclbin("fixture", Convention::Opcode, 3).unwrap()
    }

    /// The control code, as a binary transaction.
    pub fn transaction(&self) -> Vec<u8> {
        self.script.to_transaction(Version::V0_1).unwrap()
    }

    /// The control code in an ELF, with a relocation for each patch, as aiebu makes it.
    pub fn elf(&self) -> Vec<u8> {
        let transaction = self.transaction();
        let mut code = transaction.as_slice();
        let mut relocations = Vec::new();
        let mut descriptor_offset = 0;
        for step in Reader::transaction(&mut code).unwrap().steps(code) {
            match step.unwrap().operation {
                Operation::BlockWrite { data, .. } => descriptor_offset = 4 * data.start,
                Operation::Patch { buffer, .. } => relocations.push(crate::elf::Relocation {
                    symbol: (buffer + 3).to_string(),
                    offset: descriptor_offset,
                    addend: 0,
                }),
                _ => {}
            }
        }
        crate::elf::write(code, &[], &relocations)
    }

    fn idle(columns: u8) -> Self {
        Self { overlay: Overlay::new(columns).unwrap(), script: Script::new(columns).unwrap() }
    }

    fn receive(mut self, host: TileCoord) -> Self {
        let channel = Channel::s2mm(0);
        self.script.transfer(host.column, channel, 1, 1, &Descriptor::new(0, WORDS)).unwrap();
        self.script.wait(host, channel).unwrap();
        self
    }
}

/// An xclbin whose kernels `ones` and `twos` are [`Fixture::fill`] with 1 and with 2, each on its own PDI.
pub fn two_kernels() -> Vec<u8> {
    let (kernels, pdis) = [("ones", 1), ("twos", 2)]
        .map(|(name, byte)| {
            let image = Fixture::fill(byte).overlay.to_pdi().unwrap();
            let kernel = Kernel::new(name, byte.into(), Convention::Opcode, 2);
            (kernel, Pdi::new(image, vec![byte.into()]))
        })
        .into_iter()
        .unzip();
    Xclbin::new(1, kernels, pdis).to_bytes().unwrap()
}

/// [`BYTES`] bytes that differ from their neighbours, and from those of another `seed`.
pub fn pattern(seed: u8) -> Vec<u8> {
    (0..BYTES).map(|index| (index % 251) as u8 ^ seed).collect()
}
