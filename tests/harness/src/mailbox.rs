//! The firmware, given any messages, any rings and any heap.
//!
//! An input is a list of records. Each is a word that holds an `Action`, a channel and a length,
//! and then that many words.

use bennu_abi::code::txn::Version;
use bennu_abi::command::{BufferSlot, DpuSlot, NpuSlot, OPCODE_TRANSACTION, SlotKind};
use bennu_abi::mailbox::{Announcement, CHANNELS, Channel, RingMemory};
use bennu_abi::message::{self as msg, ComputeUnit, MAX_BODY_WORDS, Opcode, Request, Status};
use bennu_abi::pci::{FIRMWARE_ALIVE, HEAP_ADDRESS, psp, smu};
use bennu_board::{Activity, Board, DiagnosisKind, Options};
use zerocopy::IntoBytes;

use crate::{accepted, bytes, control_code, pdi, words};

const PASID: u16 = 1;
/// The memory that [`PASID`] was granted. The heap is at its start.
const GRANTED: u64 = 0x1000;
const GRANTED_BYTES: usize = 64 << 10;
/// Memory right after it, which was lent but not granted.
const PRIVATE: u64 = GRANTED + GRANTED_BYTES as u64;
const SECRET: [u8; 64] = [0x5E; 64];
/// The model time that each record gets.
const CYCLES: u64 = 20_000;

#[derive(Clone, Copy)]
enum Action {
    /// Sends an opcode and a body on the management channel.
    Manage,
    /// The same on the record's channel.
    Send,
    /// Writes words into the heap, at the offset that the first gives.
    Place,
    /// Stores a word into one of the channel's rings or registers, chosen by the word before.
    Corrupt,
}

/// Plays the records to a board. It leaves other memory alone, and works after a power cycle.
pub fn check(input: &[u8]) {
    play(input);
}

/// Returns how each command ended.
fn play(input: &[u8]) -> Vec<Option<DiagnosisKind>> {
    let mut board = Board::new(Options::default());
    board.memory().lend(GRANTED, vec![0; GRANTED_BYTES]).unwrap();
    board.memory().lend(PRIVATE, SECRET).unwrap();
    board.memory().grant(PASID, GRANTED);
    let management = boot(&mut board);

    let (records, mut endings) = (words(input), Vec::new());
    let mut rest = records.as_slice();
    while let [head, tail @ ..] = rest {
        let [action, channel, length, _] = head.to_le_bytes();
        let (record, channel) = (&tail[..tail.len().min(length.into())], channel % CHANNELS);
        rest = &tail[record.len()..];
        let [first, body @ ..] = record else { continue };
        let rings = Channel::numbered(channel);
        match [Action::Manage, Action::Send, Action::Place, Action::Corrupt][action as usize % 4] {
            Action::Manage => exchange(&mut board, management, Opcode(*first), body),
            Action::Send => exchange(&mut board, rings, Opcode(*first), body),
            Action::Place => {
                let address = GRANTED + u64::from(*first) % (GRANTED_BYTES as u64 / 2);
                let place = board.memory().bytes(address, size_of_val(body)).unwrap();
                place.copy_from_slice(body.as_bytes());
            }
            Action::Corrupt => corrupt(&mut board, rings, *first, body),
        }
        if let Some(report) = board.take_report(channel.into()) {
            assert!(report.diagnosis.iter().all(|it| !it.to_string().is_empty()));
            endings.push(report.diagnosis.map(|it| it.kind()));
        }
    }

    assert_eq!(board.memory().bytes(PRIVATE, SECRET.len()).unwrap(), SECRET);
    let management = boot(&mut board);
    management.requests.send(&mut board, 1, Opcode::GET_PROTOCOL_VERSION, &[0; 4]).unwrap();
    board.run(CYCLES);
    let mut status = [u32::MAX];
    management.responses.receive(&mut board, &mut status).unwrap().unwrap();
    assert_eq!(Status(status[0]), Status::SUCCESS);
    endings
}

/// Powers the board afresh, and returns the management channel.
fn boot(board: &mut Board) -> Channel {
    for command in [smu::Command::POWER_OFF, smu::Command::POWER_ON] {
        board.store(smu::COMMAND, command.0);
        board.store(smu::INTERRUPT, 1);
    }
    for command in [psp::Command::VALIDATE, psp::Command::START] {
        board.store(psp::COMMAND, command.0);
        board.store(psp::INTERRUPT, 0);
        board.store(psp::INTERRUPT, 1);
    }
    assert_eq!(board.run(CYCLES), Activity::Idle);
    let address = board.load(FIRMWARE_ALIVE);
    Announcement::load(board, address).unwrap().channel()
}

/// Sends a request, runs a while, and takes one response if there is any.
fn exchange(board: &mut Board, channel: Channel, opcode: Opcode, body: &[u32]) {
    accepted(channel.requests.send(board, 1, opcode, body.as_bytes()));
    board.run(CYCLES);
    accepted(channel.responses.receive(board, &mut [0; MAX_BODY_WORDS]));
}

fn corrupt(board: &mut Board, channel: Channel, place: u32, values: &[u32]) {
    let ring = if place & 1 == 0 { channel.requests } else { channel.responses };
    let address = match place >> 1 {
        0 => ring.head,
        1 => ring.tail,
        word => ring.buffer + (word - 2) % (ring.bytes / 4) * 4,
    };
    board.store(address, values.first().copied().unwrap_or_default());
    board.run(CYCLES);
}

/// A context's whole life, once for each way to run a command, and the other requests.
pub fn seeds() -> Vec<Vec<u8>> {
    const CODE: u32 = 0x1000;
    const LIST: u32 = 0x2000;
    let code = control_code::transaction(Version::V1_0);
    let (code_address, code_bytes) = (HEAP_ADDRESS + u64::from(CODE), 4 * code.len() as u32);
    let mut arguments = [0; 19];
    let given = [OPCODE_TRANSACTION as u32, 0, code_address as u32, 0, code_bytes, 0x9000, 0];
    arguments[..given.len()].copy_from_slice(&given);
    let argument_words = arguments.len() as u32;

    let chain = msg::Chain { address: HEAP_ADDRESS + u64::from(LIST), bytes: 256, count: 1 };
    let list = |slot: &[u8]| record(Action::Place, LIST, &[slot, arguments.as_bytes()].concat());
    let dpu_slot = DpuSlot { code_address, code_bytes, ..Default::default() };
    let npu_slot = NpuSlot { kind: SlotKind::KERNEL, argument_words, ..Default::default() };
    let address_space = manage(msg::AssignManagementPasid { pasid: PASID, reserved: 0 });
    let telemetry = msg::GetTelemetry { address: 0x8000, bytes: 512, ..Default::default() };
    let status = msg::QueryColumnStatus { address: 0x8000, bytes: 512, count: 1, columns: 1 << 1 };
    let event_buffer = msg::RegisterAsyncEvent { address: 0x8000, bytes: 64 };
    let execute = send(msg::ExecuteBuffer { unit: 0, arguments });
    let middles = [
        vec![execute.clone()],
        vec![send(msg::ExecuteDpu { code_address, code_bytes, ..Default::default() })],
        vec![
            list(BufferSlot { unit: 0, argument_words }.as_bytes()),
            send(msg::ChainExecuteBuffer { chain }),
        ],
        vec![list(dpu_slot.as_bytes()), send(msg::ChainExecuteDpu { chain })],
        vec![list(npu_slot.as_bytes()), send(msg::ChainExecuteNpu { chain, ..Default::default() })],
        vec![open(1), on_channel(1, execute.clone()), execute.clone()],
        vec![address_space, manage(event_buffer), execute, manage(telemetry), manage(status)],
        vec![manage(msg::Suspend::default()), manage(msg::Resume::default())],
        vec![manage(msg::QueryTileInfo::default()), record(Action::Corrupt, 2, &[8, 0, 0, 0])],
    ];

    let opening = [
        record(Action::Place, 0, pdi::plain(&[]).as_bytes()),
        record(Action::Place, CODE, code.as_bytes()),
        open(0),
        send(msg::ConfigureDebugBuffer { offset: 0x3000, bytes: 64, register: 1 }),
    ];
    let closing = manage(msg::DestroyContext { context: 0 });
    middles.map(|middle| [opening.concat(), middle.concat(), closing.clone()].concat()).into()
}

/// Makes the context whose id is `context`. All of them take turns on one column.
fn open(context: u8) -> Vec<u8> {
    let create =
        msg::CreateContext { start_column: 1, columns: 1, pasid: PASID, ..Default::default() };
    let heap = msg::MapHostBuffer {
        context: context.into(),
        address: GRANTED,
        bytes: GRANTED_BYTES as u64,
    };
    let units = [ComputeUnit::new(HEAP_ADDRESS as u32, 0); _];
    let configure = on_channel(context, send(msg::ConfigureCu { count: 1, units }));
    [manage(create), manage(heap), configure].concat()
}

fn on_channel(channel: u8, mut record: Vec<u8>) -> Vec<u8> {
    record[1] = channel;
    record
}

fn manage<R: Request>(request: R) -> Vec<u8> {
    record(Action::Manage, R::OPCODE.0, request.as_bytes())
}

fn send<R: Request>(request: R) -> Vec<u8> {
    record(Action::Send, R::OPCODE.0, request.as_bytes())
}

/// A record for channel 0.
fn record(action: Action, first: u32, body: &[u8]) -> Vec<u8> {
    let length = u8::try_from(1 + body.len() / 4).unwrap();
    [&[action as u8, 0, length, 0], &bytes(&[first])[..], body].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The seeds' control code ends in a wait for nothing, so a deadlock shows that all of it ran.
    #[test]
    fn seeds_get_through_their_control_code() {
        let endings: Vec<_> = seeds().iter().flat_map(|seed| play(seed)).collect();
        assert_eq!(endings, [Some(DiagnosisKind::Deadlock); 8]);
    }
}
