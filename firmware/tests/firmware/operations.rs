//! What each operation of control code does, and how long it takes.

use bennu_abi::code::{Direction, Operation, Span, StateUpdate, TokenWait};
use bennu_abi::message::{ConfigureDebugBuffer, Status};
use bennu_abi::pci::HEAP_ADDRESS;
use bennu_firmware::Cause;
use bennu_regs::management::{Activity, TokenRecord};
use bennu_regs::{Channel, ChannelStatus, TileCoord};
use zerocopy::IntoBytes;

use crate::bus::{BUDGET, Fake, boot};
use crate::driver::{Context, Driver};

/// A word of the first compute tile, and the same word where the context is.
const WORD: u32 = 0x20_0400;
const RELOCATED: u32 = 0x220_0400;

/// A context on columns 1 and 2 whose overlay is loaded, with the time set back to zero.
struct Bench {
    driver: Driver<Fake>,
    context: Context,
}

impl Bench {
    fn new() -> Self {
        let mut driver = boot();
        let unit = driver.unit(0, &[], &[]);
        let context = driver.context(1, 2, &[unit]);
        let mut bench = Self { driver, context };
        bench.run(&[], &[]).unwrap();
        bench.driver.device.bus.now = 0;
        bench
    }

    /// Returns the cycles that the code took.
    fn run(&mut self, code: &[Operation], data: &[u32]) -> Result<u64, Cause> {
        let (command, start) = (self.driver.command(code, data, &[]), self.driver.device.bus.now);
        match self.driver.status(self.context.channel, &command) {
            Status::SUCCESS => Ok(self.driver.device.bus.now - start),
            _ => Err(self.driver.device.failure().cause),
        }
    }

    fn array(&mut self, address: u32) -> &mut u32 {
        self.driver.device.bus.array(address)
    }

    fn token(&mut self, time: u64, column: u8, channel: Channel) {
        let token = TokenRecord { tile: TileCoord::new(column, 0), channel };
        self.driver.device.bus.tokens.push_back((time, token));
    }
}

fn wait(columns: u8) -> Operation {
    let direction = Direction::S2mm;
    Operation::WaitTokens(TokenWait { column: 0, row: 0, columns, rows: 1, direction, channel: 1 })
}

#[test]
fn writes_take_the_time_measured_on_silicon() {
    let mut bench = Bench::new();
    let block = |len| Operation::BlockWrite { address: WORD, data: Span { start: 0, len } };
    let data: Vec<u32> = (0..1000).collect();
    assert_eq!(bench.run(&[block(8)], &data), Ok(203));
    assert_eq!(bench.run(&[block(1000)], &data), Ok(99 + 13 * 1000));
    assert_eq!(*bench.array(RELOCATED + 4 * 999), 999);
    assert_eq!(bench.run(&[Operation::Write { address: WORD, value: 0xF0 }], &[]), Ok(100));
    let masked = Operation::MaskWrite { address: WORD, mask: 0x3C, value: 0x0F };
    assert_eq!(bench.run(&[masked], &[]), Ok(210));
    assert_eq!(*bench.array(RELOCATED), 0xCC);
}

#[test]
fn a_wait_takes_one_token_from_its_own_channel_of_each_tile() {
    let mut bench = Bench::new();
    bench.token(10, 1, Channel::mm2s(1));
    bench.token(20, 1, Channel::s2mm(0));
    bench.token(30, 2, Channel::s2mm(1));
    bench.token(5000, 1, Channel::s2mm(1));
    assert_eq!(bench.run(&[wait(2)], &[]), Ok(5000 + 100));

    // The other two have outlived that command.
    bench.driver.device.bus.activity = Activity::Blocked;
    let any = |tokens| Operation::WaitAnyTokens { tokens, columns: 1 };
    assert_eq!(bench.run(&[any(2)], &[]), Ok(100));
    assert_eq!(bench.run(&[any(1)], &[]), Err(Cause::Deadlock));
}

#[test]
fn a_failure_drops_the_tokens_that_were_left() {
    let mut bench = Bench::new();
    bench.driver.device.bus.activity = Activity::Blocked;
    bench.token(0, 1, Channel::s2mm(1));
    let never = Operation::Poll { address: WORD, mask: 1, value: 1 };
    assert_eq!(bench.run(&[never], &[]), Err(Cause::Deadlock));
    assert_eq!(bench.run(&[wait(1)], &[]), Err(Cause::Deadlock));
}

#[test]
fn how_a_hopeless_wait_ends_depends_on_the_array() {
    let budget = BUDGET.into();
    for operation in [wait(1), Operation::Poll { address: WORD, mask: 1, value: 1 }] {
        for (activity, cause, time) in [
            (Activity::Blocked, Cause::Deadlock, 0),
            (Activity::Spinning, Cause::Timeout { budget, spinning: true }, 0),
            (Activity::Working, Cause::Timeout { budget, spinning: false }, budget + 1),
        ] {
            let mut bench = Bench::new();
            bench.driver.device.bus.activity = activity;
            assert_eq!(bench.run(&[operation], &[]), Err(cause));
            assert_eq!((bench.driver.device.bus.now, bench.driver.device.bus.resets), (time, 1));
        }
    }
}

#[test]
fn a_push_waits_for_room_in_the_task_queue() {
    let mut bench = Bench::new();
    bench.driver.device.bus.activity = Activity::Blocked;
    let push = Operation::Write { address: 0x1_D204, value: 0 };
    for (queued, expected) in [(3, Ok(100)), (4, Err(Cause::Deadlock))] {
        *bench.array(0x201_D220) = ChannelStatus { queued, ..Default::default() }.encode();
        assert_eq!(bench.run(&[push], &[]), expected);
    }
}

#[test]
fn the_state_table_goes_from_the_host_to_registers_and_back() {
    let mut bench = Bench::new();
    let host_address = bench.driver.place([5_u32, 0x4000_0001].as_bytes());
    (*bench.array(RELOCATED), *bench.array(RELOCATED + 4)) = (0x13, 0xABCD_0001);
    let create = Operation::CreateScratchpad { bytes: 8, host_address };
    let code = [
        create,
        Operation::UpdateState(StateUpdate::Subtract(0, 2)),
        Operation::UpdateRegister { address: WORD, update: StateUpdate::Multiply(1, 6) },
        Operation::StoreScratchpad,
    ];
    bench.run(&code, &[]).unwrap();
    assert_eq!([*bench.array(RELOCATED), *bench.array(RELOCATED + 4)], [0x8000_0014, 0xABCD_0002]);
    assert_eq!(bench.driver.fetch(host_address), [3, 0x4000_0001]);

    let beyond = Operation::UpdateState(StateUpdate::Add(2, 1));
    assert_eq!(bench.run(&[create, beyond], &[]), Err(Cause::StateEntry(2)));
}

#[test]
fn dumps_and_timers_fill_the_debug_buffer() {
    let mut bench = Bench::new();
    let buffer = bench.driver.place([9_u32; 7].as_bytes());
    let register = ConfigureDebugBuffer { offset: buffer - HEAP_ADDRESS, bytes: 24, register: 1 };
    assert_eq!(bench.driver.status(bench.context.channel, &register), Status::SUCCESS);
    (*bench.array(RELOCATED), *bench.array(RELOCATED + 4)) = (11, 12);
    let dump = Operation::ReadRegisters { addresses: Span { start: 0, len: 4 } };
    bench.run(&[dump, Operation::RecordTimer { id: 7 }, dump], &[WORD, 0, WORD + 4, 0]).unwrap();
    assert_eq!(bench.driver.fetch(buffer), [11, 12, 7, 0, 200, 11, 9]);
}

#[test]
fn control_code_can_load_another_overlay() {
    let mut bench = Bench::new();
    let unit = bench.driver.unit(0, &[Operation::Write { address: WORD, value: 1 }], &[]);
    let load = |pdi_address| Operation::LoadPdi { id: 1, bytes: 1024, pdi_address };
    let (other, write) =
        (load(unit.pdi_address().into()), Operation::Write { address: WORD, value: 2 });
    let markers =
        [Operation::Preempt { level: 1 }, Operation::LoadProgram { id: 0, operations: 1 }];
    bench.run(&[other, markers[0], other, markers[1], write], &[]).unwrap();
    assert_eq!(bench.driver.device.bus.writes, [(RELOCATED, 1), (RELOCATED, 2)]);
    assert_eq!(bench.run(&[load(0)], &[]), Err(Cause::Unmapped(0)));
}
