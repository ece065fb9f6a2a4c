//! The sound application that each case breaks: a core copies blocks from the host back to the host.

use bennu_regs::{Channel, Descriptor, Task, TileCoord};
use bennu_toolchain::{Endpoint, Overlay, Script, assemble};

use crate::fixtures::{Fixture, HOST};

/// The size of the input and of the output.
pub const BYTES: usize = 1024;
pub(super) const WORDS: u32 = BYTES as u32 / 4;
pub(super) const BLOCK_WORDS: u32 = 64;
pub(super) const CORE: TileCoord = TileCoord::new(0, 2);
pub(super) const RECEIVE: Channel = Channel::s2mm(0);
pub(super) const SEND: Channel = Channel::mm2s(0);

/// The two buffers in the core's memory. The stack has the 1,024 bytes below them.
const INPUT: u64 = 0x400;
const OUTPUT: u64 = 0x800;

/// The locks that count each buffer as free and as full.
pub(super) const INPUT_FREE: u8 = 0;
pub(super) const INPUT_FULL: u8 = 1;
pub(super) const OUTPUT_FREE: u8 = 2;
pub(super) const OUTPUT_FULL: u8 = 3;

/// The parts of the application that a case may change.
#[derive(Clone)]
pub struct Pipeline {
    /// The core's program.
    pub source: String,
    /// The initial values of locks 0 to 3.
    pub locks: [u8; 4],
    /// The descriptor that fills the input buffer.
    pub fill: Descriptor,
    /// The descriptor that drains the output buffer.
    pub drain: Descriptor,
    /// The words that the host sends.
    pub words_in: u32,
    /// The words that it receives.
    pub words_out: u32,
}

impl Default for Pipeline {
    fn default() -> Self {
        let block = |address| Descriptor::new(address, BLOCK_WORDS);
        Self {
            source: include_str!("copy.s").into(),
            locks: [1, 0, 1, 0],
            fill: block(INPUT).acquire(INPUT_FREE, -1).release(INPUT_FULL, 1).then(0),
            drain: block(OUTPUT).acquire(OUTPUT_FULL, -1).release(OUTPUT_FREE, 1).then(1),
            words_in: WORDS,
            words_out: WORDS,
        }
    }
}

impl Pipeline {
    /// Replaces a piece of the core's program.
    #[must_use]
    pub fn edit(mut self, old: &str, new: &str) -> Self {
        assert!(self.source.contains(old), "the program has no {old:?}");
        self.source = self.source.replace(old, new);
        self
    }

    /// The application.
    pub fn build(&self) -> Fixture {
        self.build_with(&[Endpoint::dma(CORE, 0)], |script| {
            self.send(script, 0);
            self.receive(script);
            script.wait(HOST, RECEIVE).unwrap();
        })
    }

    /// The application with other control code, and with the input sent to all of `sinks`.
    pub(super) fn build_with(
        &self,
        sinks: &[Endpoint],
        write: impl FnOnce(&mut Script),
    ) -> Fixture {
        let mut overlay = Overlay::new(1).unwrap();
        overlay.program(CORE, assemble(&self.source).unwrap().bytes()).unwrap();
        overlay.route(Endpoint::dma(HOST, 0), sinks).unwrap();
        overlay.route(Endpoint::dma(CORE, 0), &[Endpoint::dma(HOST, 0)]).unwrap();
        let setup = overlay.script();
        (0..).zip(self.locks).for_each(|(lock, value)| setup.lock(CORE, lock, value).unwrap());
        for (id, channel, descriptor) in [(0, RECEIVE, &self.fill), (1, SEND, &self.drain)] {
            setup.descriptor(CORE, id, descriptor).unwrap();
            setup.start(CORE, channel, task(id, false)).unwrap();
        }
        let mut script = Script::new(1).unwrap();
        write(&mut script);
        Fixture { overlay, script }
    }

    /// The application with other control code.
    pub(super) fn run_by(&self, write: impl FnOnce(&mut Script)) -> Fixture {
        self.build_with(&[Endpoint::dma(CORE, 0)], write)
    }

    /// Sends the input from the byte `offset` on, with descriptor 0.
    pub(super) fn send(&self, script: &mut Script, offset: u64) {
        script.transfer(0, SEND, 0, 0, &Descriptor::new(offset, self.words_in)).unwrap();
    }

    /// Receives the output with descriptor 1, which issues a token.
    pub(super) fn receive(&self, script: &mut Script) {
        script.transfer(0, RECEIVE, 1, 1, &Descriptor::new(0, self.words_out)).unwrap();
    }
}

pub(super) fn task(descriptor: u8, token: bool) -> Task {
    Task { descriptor, repeats: 0, token }
}
