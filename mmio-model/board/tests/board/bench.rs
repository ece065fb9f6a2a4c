//! A booted board, and small applications to run on it.

use bennu_abi::mailbox::RingMemory;
use bennu_abi::message::{ComputeUnit, ExecuteBuffer, Status};
use bennu_abi::pci::{psp, smu};
use bennu_board::{Activity, Board, Image, Options, Report};
use bennu_regs::{Channel, Descriptor, TileCoord};
use bennu_toolchain::{Endpoint, Overlay, Script, Version, assemble};
use zerocopy::IntoBytes;

use crate::driver::{Context, Device, Driver, HEAP, HEAP_BYTES, PASID, execute};

pub const SHIM: TileCoord = TileCoord::new(0, 0);
pub const CORE: TileCoord = TileCoord::new(0, 2);
/// Where [`Driver::lend_buffers`] puts the input and the output, and their length in words.
pub const BUFFERS: [u64; 2] = [0x1_0000_0000, 0x2_0000_0000];
pub const WORDS: u32 = 50_000;
/// The host address of the file for the PSP.
const IMAGE: u32 = 0x6000_0000;

impl Device for Board {
    fn settle(&mut self) {
        while self.run(u64::MAX) == Activity::Busy {}
    }

    fn heap(&mut self) -> &mut [u8] {
        self.memory().bytes(HEAP, HEAP_BYTES).unwrap()
    }
}

pub fn smu(board: &mut Board, command: smu::Command, argument: u32) -> u32 {
    board.store(smu::RESPONSE, 0);
    board.store(smu::ARGUMENT, argument);
    board.store(smu::COMMAND, command.0);
    board.store(smu::INTERRUPT, 1);
    board.load(smu::RESPONSE)
}

pub fn psp(board: &mut Board, command: psp::Command) -> u32 {
    assert_eq!(board.load(psp::STATUS), psp::READY);
    board.store(psp::COMMAND, command.0);
    board.store(psp::INTERRUPT, 0);
    board.store(psp::INTERRUPT, 1);
    board.load(psp::RESPONSE)
}

/// Has the PSP validate a file in host memory.
pub fn validate(board: &mut Board, file: &[u8]) -> u32 {
    // This fails if the board has been given a file before, whose memory then serves again.
    _ = board.memory().lend(IMAGE.into(), vec![0; 2 * Image::MAX_BYTES]);
    board.memory().bytes(IMAGE.into(), file.len()).unwrap().copy_from_slice(file);
    board.store(psp::ARGUMENT_0, IMAGE);
    board.store(psp::ARGUMENT_1, 0);
    board.store(psp::ARGUMENT_2, file.len() as u32);
    psp(board, psp::Command::VALIDATE)
}

/// Powers a board afresh and starts its firmware, as Linux does. `BENNU_FIRMWARE` may name an image.
pub fn start(mut board: Board) -> Driver<Board> {
    for command in [smu::Command::POWER_OFF, smu::Command::POWER_ON] {
        assert_eq!(smu(&mut board, command, 0), smu::OK);
    }
    let image = std::env::var_os("BENNU_FIRMWARE").map(|path| std::fs::read(path).unwrap());
    assert_eq!(validate(&mut board, image.as_deref().unwrap_or_default()), psp::OK);
    assert_eq!(board.has_image(), image.is_some());
    assert_eq!(psp(&mut board, psp::Command::START), psp::OK);
    Driver::attach(board)
}

pub fn boot() -> Driver<Board> {
    let mut board = Board::new(Options::default());
    board.memory().lend(HEAP, vec![0; HEAP_BYTES]).unwrap();
    board.memory().grant(PASID, HEAP);
    start(board)
}

pub fn input() -> Vec<u8> {
    (0..WORDS).flat_map(u32::to_le_bytes).collect()
}

/// An overlay that loops the interface tile's stream back, with a core that runs `program`.
pub fn loopback(program: Option<&str>) -> Overlay {
    let mut overlay = Overlay::new(1).unwrap();
    overlay.route(Endpoint::dma(SHIM, 0), &[Endpoint::dma(SHIM, 0)]).unwrap();
    if let Some(program) = program {
        overlay.program(CORE, assemble(program).unwrap().bytes()).unwrap();
    }
    overlay
}

/// Control code that sends `sent` words of buffer 0, and waits for all of buffer 1.
pub fn copy(sent: u32) -> Script {
    let mut script = Script::new(1).unwrap();
    script.transfer(0, Channel::mm2s(0), 0, 0, &Descriptor::new(0, sent)).unwrap();
    script.transfer(0, Channel::s2mm(0), 1, 1, &Descriptor::new(0, WORDS)).unwrap();
    script.wait(SHIM, Channel::s2mm(0)).unwrap();
    script
}

impl Driver<Board> {
    pub fn lend_buffers(&mut self) {
        for (address, bytes) in BUFFERS.into_iter().zip([input(), vec![0; 4 * WORDS as usize]]) {
            self.device.memory().lend(address, bytes).unwrap();
            self.device.memory().grant(PASID, address);
        }
    }

    /// Takes what has been written to the output, and leaves zeros.
    pub fn take_output(&mut self) -> Vec<u8> {
        let bytes = self.device.memory().bytes(BUFFERS[1], 4 * WORDS as usize).unwrap();
        bytes.iter_mut().map(std::mem::take).collect()
    }

    /// A context in one column.
    pub fn open(&mut self, column: u8, overlay: &Overlay) -> Context {
        let pdi = self.place(&overlay.to_pdi().unwrap());
        self.context(column, 1, &[ComputeUnit::new(pdi as u32, 0)])
    }

    pub fn request(&mut self, script: &Script) -> ExecuteBuffer {
        let code = script.to_transaction(Version::V1_0).unwrap();
        let fixed = [3, self.place(&code)];
        execute(&[fixed.as_bytes(), (code.len() as u32).as_bytes(), BUFFERS.as_bytes()])
    }

    /// Runs control code, and checks that the report agrees with the response.
    pub fn run(&mut self, context: Context, script: &Script) -> Report {
        let request = self.request(script);
        let status = self.status(context.channel, &request);
        let report = self.device.take_report(context.id).unwrap();
        assert_eq!(status, report.diagnosis.as_ref().map_or(Status::SUCCESS, |it| it.status()));
        report
    }
}

/// A context in column 2 that holds a [`loopback`], with its buffers lent.
pub fn ready(program: Option<&str>) -> (Driver<Board>, Context) {
    let mut driver = boot();
    driver.lend_buffers();
    let context = driver.open(2, &loopback(program));
    (driver, context)
}
