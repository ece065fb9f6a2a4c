//! Reading a command from its buffer object, and writing there how it ended.

use std::mem::offset_of;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use bennu::raw::Run;
use bennu_uapi::ert::{Chain, Header, StartNpu, opcode, state};
use zerocopy::{FromBytes, IntoBytes};

use super::objects::{Object, Objects};
use super::refusal::{Result, refuse};

const HEADER_BYTES: u64 = size_of::<Header>() as u64;

pub struct Packet {
    object: Arc<Object>,
    header: Header,
    words: Vec<u32>,
}

impl Packet {
    pub fn read(object: &Arc<Object>) -> Result<Self> {
        let (memory, mut header) = (object.shared_memory()?, Header(0));
        memory.file.read_exact_at(header.as_mut_bytes(), 0)?;
        let mut words = vec![0; header.count()];
        if memory.file.read_exact_at(words.as_mut_bytes(), HEADER_BYTES).is_err() {
            refuse!(
                INVAL,
                "the command has {} words, and its buffer only {} bytes",
                words.len(),
                memory.bytes
            );
        }
        Ok(Self { object: object.clone(), header, words })
    }

    /// What it asks for: one run, or those of the commands that it lists.
    pub fn runs(&self, objects: &Objects) -> Result<Vec<Run>> {
        if self.header.opcode() != opcode::CMD_CHAIN {
            return Ok(vec![self.run()?]);
        }
        let listed = Chain::read_from_prefix(self.words.as_bytes()).ok();
        let handles =
            listed.and_then(|(chain, rest)| rest.as_chunks().0.get(..chain.command_count as usize));
        let Some(handles @ [_, ..]) = handles else {
            refuse!(INVAL, "the list of commands is empty or cut short")
        };
        handles
            .iter()
            .map(|&handle| Self::read(objects.get(u64::from_ne_bytes(handle))?)?.run())
            .collect()
    }

    /// Forgets how it ended the last time.
    pub fn start(&self) -> Result {
        self.set_state(state::NEW)
    }

    /// Writes its last `state` and, for a list that failed, the `position` of the command at fault.
    pub fn end(&self, state: u32, position: u32) -> Result {
        if state != state::COMPLETED && self.header.opcode() == opcode::CMD_CHAIN {
            self.write(HEADER_BYTES + offset_of!(Chain, error_index) as u64, position.as_bytes())?;
        }
        self.set_state(state)
    }

    fn run(&self) -> Result<Run> {
        let (masks, payload) = self.words.split_at_checked(self.header.masks()).unwrap_or_default();
        let lowest = |(index, &mask): (u32, &u32)| {
            (mask != 0).then(|| index * u32::BITS + mask.trailing_zeros())
        };
        let (payload, unit) = (payload.as_bytes(), (0..).zip(masks).find_map(lowest));
        let (patched_code, arguments) =
            match (self.header.opcode(), StartNpu::read_from_prefix(payload)) {
                (opcode::START_CU, _) => (None, payload),
                (opcode::START_NPU, Ok((start, arguments))) => {
                    let (code, bytes) = (start.instruction_buffer, start.instruction_buffer_size);
                    (Some(code..code.saturating_add(bytes.into())), arguments)
                }
                (opcode::START_NPU, Err(_)) => {
                    refuse!(INVAL, "the command is too short to name its control code")
                }
                (opcode::START_NPU_PREEMPT | opcode::START_NPU_PREEMPT_ELF, _) => {
                    refuse!(
                        OPNOTSUPP,
                        "Phoenix runs no ELF that can be preempted or brings its own overlay"
                    )
                }
                (other, _) => {
                    refuse!(OPNOTSUPP, "Phoenix has no command with opcode {other} in this place")
                }
            };
        let Some(unit) = unit else { refuse!(INVAL, "the command names no compute unit") };
        Ok(Run { unit, patched_code, arguments: arguments.into() })
    }

    /// The state is within the header's first byte, so a program that polls never sees half of it.
    fn set_state(&self, state: u32) -> Result {
        self.write(0, &self.header.with_state(state).as_bytes()[..1])
    }

    fn write(&self, offset: u64, bytes: &[u8]) -> Result {
        Ok(self.object.shared_memory()?.file.write_all_at(bytes, offset)?)
    }
}
