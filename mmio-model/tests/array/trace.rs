//! Trace units, and the events of ports, channels and instructions that they are used for.

use bennu_model::{Cause, Progress};
use bennu_regs::events::{DmaEvent, PortEvent, TRUE, core};
use bennu_regs::fields::core::stream_switch_event_port_selection_0::PORT_0_MASTER_SLAVE;
use bennu_regs::fields::core::trace_status;
use bennu_regs::{
    Channel, Descriptor, Direction, EventRegister, Module, PacketHeader, PacketTag, Port, Register,
    Side, SwitchRegister, TileCoord,
};

use crate::rig::*;

const FILLER: u32 = 0xFEFE_FEFE;
const ID: u8 = 1;

fn set(rig: &mut Rig, register: EventRegister, events: [u8; 4]) {
    rig.write(CORE, Register::Events(Module::Core, register), u32::from_le_bytes(events));
}

/// Sends the core's trace to the host, and starts it in the cycle 1,000.
fn trace(rig: &mut Rig, mode: u8, events: [u8; 4]) {
    rig.host.fill(0);
    rig.route(CORE, Port::Trace(0), ID, Port::Side(Side::South, 0), false);
    let exit = rig.port(SHIM, Channel::s2mm(0));
    rig.circuit((MEMORY, Port::Side(Side::North, 0)), (SHIM, exit), 0);
    rig.start(SHIM, Channel::s2mm(0), Descriptor::new(0, 4096));
    set(rig, EventRegister::TracePacket, [ID, 0, 0, 0]);
    set(rig, EventRegister::TraceEvents(0), events);
    set(rig, EventRegister::TraceControl, [mode, 0, core::USER_EVENT_0, core::USER_EVENT_1]);
    rig.pass(1000);
    raise(rig, core::USER_EVENT_0, 1);
}

/// Raises an event, and lets some cycles pass.
fn raise(rig: &mut Rig, event: u8, cycles: u64) {
    set(rig, EventRegister::Generate, [event, 0, 0, 0]);
    rig.pass(cycles);
}

fn header() -> u32 {
    PacketHeader { tag: PacketTag { id: ID, ..PacketTag::default() }, source: CORE }.encode()
}

fn state(rig: &mut Rig) -> u32 {
    trace_status::STATE
        .get(rig.read(CORE, Register::Events(Module::Core, EventRegister::TraceStatus)))
}

#[test]
fn events_become_frames_with_the_cycles_between_them() {
    on_both(|rig| {
        let (a, b) = (core::USER_EVENT_2, core::USER_EVENT_3);
        trace(rig, 0, [a, b, core::ACTIVE, b]);
        assert_eq!(state(rig), 1);
        for (event, cycles) in [(a, 6), (a, 6), (a, 301), (b, 300_000), (a, 1)] {
            raise(rig, event, cycles);
        }
        raise(rig, core::USER_EVENT_1, 100);
        assert_eq!(state(rig), 0);
        // Slot 0 at once, and twice after 5 cycles; slots 1 and 3 after 300; slot 0 after the
        // longest gap and 37,856 more.
        let frames = [0x0005_E1FE, 0xD029_2CFF, 0xA093_E0FE];
        assert_eq!(
            rig.host_words(0, 9),
            [&[header(), 0xF000_0000, 1000], &frames[..], &[FILLER, FILLER, 0]].concat()
        );
    });
}

#[test]
fn a_long_stall_is_told_in_repeats_and_is_no_progress() {
    on_both(|rig| {
        rig.launch(CORE, "movx r0, #-1\nacq #48, r0\nnop\nnop\nnop\nnop\ndone");
        trace(rig, 0, [0, 0, 0, core::LOCK_STALL]);
        rig.pass(15_000);
        let repeats = 0xDBFF_DBFF;
        assert_eq!(rig.host_words(12, 6), [0x30DB_FFFE, repeats, repeats, repeats, repeats, 0]);
        assert_eq!(rig.array.can_advance(COLUMNS), Progress::Blocked);
    });
}

#[test]
fn instructions_are_traced_with_their_addresses() {
    on_both(|rig| {
        trace(rig, 1, [core::INSTR_EVENT_0, core::INSTR_VECTOR, 0, 0]);
        rig.launch(CORE, "nop\nevent #0\n.align 64\nvclr cm0\ndone");
        rig.pass(100);
        raise(rig, core::USER_EVENT_1, 100);
        let words = rig.host_words(4, 5);
        assert_eq!([words[0], words[3], words[4]], [0xF100_0000, 0xC408_0040, FILLER]);
        assert!((0xC404_0002..=0xC404_0010).contains(&words[2]), "{:#x}", words[2]);
    });
}

#[test]
fn a_trace_that_nobody_takes_overruns_and_starts_again() {
    on_both(|rig| {
        trace(rig, 0, [core::USER_EVENT_2, 0, 0, 0]);
        let pause =
            |pause_stream| bennu_regs::ChannelControl { pause_stream, ..Default::default() };
        rig.control(SHIM, Channel::s2mm(0), pause(true));
        (0..2000).for_each(|it| raise(rig, core::USER_EVENT_2, 1 + it % 2));
        assert_eq!(state(rig), 3);
        rig.control(SHIM, Channel::s2mm(0), pause(false));
        rig.pass(2000);
        assert_eq!(state(rig), 1);
        raise(rig, core::USER_EVENT_1, 100);
        assert!(rig.host_words(0, 1000).contains(&0xF400_0000));
    });
}

#[test]
fn execution_trace_faults() {
    let fault = on_both(|rig| {
        set(rig, EventRegister::TraceControl, [2, 0, TRUE, 0]);
        rig.run();
        rig.array.take_fault().map(|fault| fault.cause)
    });
    assert!(
        matches!(fault, Some(Cause::Unmodelled { feature, .. }) if feature == "execution trace")
    );
}

/// The cycles of one event, while two descriptors of 100 words go up from the memory tile to a
/// channel that starts 500 cycles late, and then waits for as long.
fn cycles_of(tile: TileCoord, module: Module, event: u8, selection: u32) -> u32 {
    on_both(|rig| {
        rig.write(tile, Register::Switch(SwitchRegister::EventPorts(0)), selection);
        let counter = Register::Events(module, EventRegister::CounterStartStop(0));
        rig.write(tile, counter, u32::from_le_bytes([event, event, 0, 0]));
        rig.join(MEMORY, ABOVE, 0);
        rig.repeat(MEMORY, Channel::mm2s(0), Descriptor::new(OWN_MEMORY, 100), 1);
        rig.pass(500);
        rig.start(ABOVE, Channel::s2mm(0), Descriptor::new(0, 201));
        rig.pass(700);
        rig.read(tile, Register::Events(module, EventRegister::Counter(0)))
    })
}

#[test]
fn ports_tell_their_words_their_stalls_and_their_last_words() {
    let slave = |tile, port: Port| u32::from(port.slave_index(kind(tile)).unwrap());
    let master = |tile, port: Port| {
        u32::from(port.master_index(kind(tile)).unwrap()) | PORT_0_MASTER_SLAVE.mask()
    };
    for (tile, selection) in [
        (MEMORY, slave(MEMORY, Port::Dma(0))),
        (CORE, slave(CORE, Port::Side(Side::South, 0))),
        (CORE, master(CORE, Port::Side(Side::North, 0))),
        (ABOVE, master(ABOVE, Port::Dma(0))),
    ] {
        use PortEvent::*;
        let [idle, running, stalled, last] = [Idle, Running, Stalled, Tlast].map(|event| {
            cycles_of(tile, kind(tile).switch_module(), kind(tile).port_event(event, 0), selection)
        });
        assert_eq!((running, last, idle + running + stalled), (200, 2, 1200), "{tile:?}");
        assert!((450..510).contains(&stalled), "{tile:?} stalled for {stalled} cycles");
    }
}

#[test]
fn channels_tell_when_their_streams_hold_them_up() {
    let stalled = |tile, direction| {
        let event = kind(tile).dma_event(DmaEvent::StalledStream, direction, 0);
        cycles_of(tile, kind(tile).dma_module(), event, 0)
    };
    let (sender, receiver) = (stalled(MEMORY, Direction::Mm2s), stalled(ABOVE, Direction::S2mm));
    assert!((430..500).contains(&sender) && (485..500).contains(&receiver), "{sender} {receiver}");
}
