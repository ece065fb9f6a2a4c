//! Writing commands as ERT packets, and reading how they ended.

use std::sync::Arc;

use bennu_uapi::Ioctl;
use bennu_uapi::amdxdna::{CreateBo, bo_type};
use bennu_uapi::ert::{Chain, Header, StartNpu, opcode, state};
use zerocopy::{FromBytes, IntoBytes};

use super::failed;
use super::mapping::Mapping;
use super::node::Node;
use super::objects::Gem;
use crate::backend::Run;
use crate::{Diagnosis, Error, Result, Statistics};

/// Room for the most words that a header can count.
const PACKET_BYTES: usize = 4 * (1 + Header::MAX_COUNT);
const FAILED: &str = "the NPU's firmware failed the command, and does not say why; the model may";
const TIMED_OUT: &str = "timeout: the kernel's watchdog ended the command; the model may say why";

/// The objects that carry one submission: its packet, and then one for each command if that is a chain.
/// The kernel writes into them, so no two submissions share any. They can be used again afterwards.
#[derive(Default)]
pub(super) struct Envelope(Vec<(Gem, Mapping)>);

impl Envelope {
    /// Returns the handle to submit.
    pub fn fill(&mut self, node: &Arc<Node>, runs: &[Run]) -> Result<u32> {
        if let [run] = runs {
            return self.write(node, 0, &start(run));
        }
        let count = Chain { command_count: runs.len() as u32, ..Chain::default() };
        let mut chain = count.as_bytes().to_vec();
        for (index, run) in runs.iter().enumerate() {
            chain.extend(u64::from(self.write(node, 1 + index, &start(run))?).to_le_bytes());
        }
        self.write(node, 0, &packet(opcode::CMD_CHAIN, 0, &chain))
    }

    /// What the kernel has written, once it has let go of the submission.
    pub fn outcome(&self) -> Result<Statistics> {
        let bytes = self.0.first().map_or(&[][..], |(_, mapping)| mapping.as_ref());
        let (header, body) = Header::read_from_prefix(bytes).map_err(Error::device)?;
        let command = match Chain::read_from_prefix(body) {
            Ok((chain, _)) if header.opcode() == opcode::CMD_CHAIN => chain.error_index as usize,
            _ => 0,
        };
        match header.state() {
            state::COMPLETED => Ok(Statistics::default()),
            state::ERROR => Err(Error::Fault(Diagnosis::plain(FAILED, command))),
            state::TIMEOUT => Err(Error::Timeout(Diagnosis::plain(TIMED_OUT, command))),
            _ => Err(Error::Reset {
                reason: "the kernel's driver dropped it, and its log may say why".into(),
            }),
        }
    }

    fn write(&mut self, node: &Arc<Node>, index: usize, packet: &[u8]) -> Result<u32> {
        while self.0.len() <= index {
            let (gem, mapping, _) =
                Gem::mapped(node, bo_type::CMD, PACKET_BYTES).map_err(failed(CreateBo::NAME))?;
            self.0.push((gem, mapping));
        }
        let (gem, mapping) = &mut self.0[index];
        Error::at_most(PACKET_BYTES, "bytes in one command", packet.len())?;
        mapping.as_mut()[..packet.len()].copy_from_slice(packet);
        Ok(gem.handle)
    }
}

fn start(run: &Run) -> Vec<u8> {
    let mut masks = vec![0_u32; run.unit as usize / 32];
    masks.push(1 << (run.unit % 32));
    let code = run.patched_code.map(|code| StartNpu {
        instruction_buffer: code.address,
        instruction_buffer_size: code.bytes as u32,
        instruction_prop_count: 0,
    });
    let (opcode, code) = match &code {
        Some(code) => (opcode::START_NPU, code.as_bytes()),
        None => (opcode::START_CU, &[][..]),
    };
    packet(opcode, masks.len(), &[masks.as_bytes(), code, &run.arguments].concat())
}

/// A body that the header cannot count makes a packet that is too long to be written.
fn packet(opcode: u32, masks: usize, body: &[u8]) -> Vec<u8> {
    [Header::new(opcode, masks, (body.len() / 4).min(Header::MAX_COUNT)).as_bytes(), body].concat()
}
