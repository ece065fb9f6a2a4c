//! Events in time: counters, timers, broadcasts and interrupts.

use bennu_model::{Cause, ErrorInterrupt, Progress};
use bennu_regs::events::{TIMER_VALUE_REACHED, TRUE, core, memory, memory_tile, shim};
use bennu_regs::{
    BroadcastSwitch, Channel, CoreRegister, Descriptor, EventRegister, InterruptRegister,
    MaskAccess, Module, Register, Side, TileCoord,
};

use crate::rig::*;

/// A register that holds an event in each byte.
fn bytes(events: [u8; 4]) -> u32 {
    u32::from_le_bytes(events)
}

fn in_core(register: EventRegister) -> Register {
    Register::Events(Module::Core, register)
}

#[test]
fn counters_measure_a_stall_and_the_time_between_two_events() {
    on_both(|rig| {
        let events = [core::LOCK_STALL, core::LOCK_STALL, core::INSTR_EVENT_0, core::INSTR_EVENT_1];
        rig.write(CORE, in_core(EventRegister::CounterStartStop(0)), bytes(events));
        let nops = "nop\n".repeat(10);
        rig.launch(
            CORE,
            &format!("movx r0, #-1\nacq #48, r0\n{nops}event #0\n{nops}event #1\n{nops}done"),
        );
        // The request reaches the lock in the fifth cycle.
        rig.pass(5 + 500);
        rig.set_lock(CORE, 0, 1);
        rig.run();
        assert_eq!([0, 1].map(|it| rig.read(CORE, in_core(EventRegister::Counter(it)))), [500, 11]);
    });
}

#[test]
fn a_counter_that_resets_itself_is_periodic_and_is_no_progress() {
    on_both(|rig| {
        let events = [TRUE, 0, core::PERF_CNT_0, core::PERF_CNT_0];
        rig.write(CORE, in_core(EventRegister::CounterEventValue(0)), 100);
        rig.write(CORE, in_core(EventRegister::CounterReset), core::PERF_CNT_0.into());
        rig.write(CORE, in_core(EventRegister::CounterStartStop(0)), bytes(events));
        rig.pass(1050);
        assert_eq!([0, 1].map(|it| rig.read(CORE, in_core(EventRegister::Counter(it)))), [50, 10]);
        assert_eq!(rig.array.can_advance(COLUMNS), Progress::Blocked);
    });
}

#[test]
fn a_timer_can_start_a_core() {
    on_both(|rig| {
        rig.load(CORE, "movx r0, #1\nrel #48, r0\nnop\nnop\nnop\nnop\ndone");
        rig.write(CORE, in_core(EventRegister::TimerTrigger(0)), 9000);
        rig.write(CORE, in_core(EventRegister::TimerTrigger(1)), 0);
        rig.write(CORE, Register::Core(CoreRegister::EnableEvents), TIMER_VALUE_REACHED.into());
        rig.pass(9000);
        assert_eq!((rig.lock(CORE, 0), rig.array.can_advance(COLUMNS)), (0, Progress::Working));
        rig.run();
        assert_eq!(rig.lock(CORE, 0), 1);
    });
}

#[test]
fn events_that_undo_each_other_still_let_time_pass() {
    on_both(|rig| {
        rig.load(CORE, "nop");
        let events = bytes([core::DISABLED, core::ACTIVE, 0, 0]);
        rig.write(CORE, Register::Core(CoreRegister::EnableEvents), events);
        let active = bytes([core::ACTIVE, core::ACTIVE, 0, 0]);
        rig.write(CORE, in_core(EventRegister::CounterStartStop(0)), active);
        rig.pass(100);
        assert_eq!(rig.read(CORE, in_core(EventRegister::Counter(0))), 50);
    });
}

/// Silicon takes 2 cycles for a vertical hop and 4 for a horizontal one.
#[test]
fn a_broadcast_resets_timers_hop_by_hop_unless_it_is_blocked() {
    let timers = |rig: &mut Rig| {
        let tiles = [CORE, ABOVE, TileCoord::new(3, 2), TileCoord::new(0, 2)];
        for tile in tiles {
            rig.write(
                tile,
                in_core(EventRegister::TimerControl),
                bytes([0, core::BROADCAST_15, 0, 0]),
            );
        }
        let west = EventRegister::Block(BroadcastSwitch::A, Side::West, MaskAccess::Set);
        rig.write(CORE, in_core(west), 1 << 15);
        let in_shim = |register| Register::Events(Module::Shim, register);
        rig.write(SHIM, in_shim(EventRegister::Broadcast(15)), shim::USER_EVENT_1.into());
        rig.pass(1000);
        rig.write(SHIM, in_shim(EventRegister::Generate), shim::USER_EVENT_1.into());
        rig.pass(100);
        tiles.map(|tile| rig.read(tile, in_core(EventRegister::Timer(0))))
    };
    assert_eq!([on_both(timers), exactly(timers)], [[96, 94, 88, 1100]; 2]);
}

#[test]
fn combos_and_edges_follow_a_level() {
    on_both(|rig| {
        let register = |register| Register::Events(Module::Memory, register);
        let stalled = memory::DMA_MM2S_0_STALLED_LOCK;
        rig.write(
            CORE,
            register(EventRegister::ComboInputs),
            bytes([TRUE, memory::GROUP_DMA_ACTIVITY, 0, 0]),
        );
        rig.write(CORE, register(EventRegister::EdgeControl), bytes([stalled, 0b110, 0, 0]));
        let [combo, edge] = [memory::COMBO_EVENT_0, memory::EDGE_DETECTION_EVENT_0];
        rig.write(
            CORE,
            register(EventRegister::CounterStartStop(0)),
            bytes([combo, combo, edge, edge]),
        );
        rig.start(CORE, Channel::mm2s(0), Descriptor::new(0, 0).acquire(0, -1));
        rig.pass(108);
        rig.set_lock(CORE, 0, 1);
        rig.run();
        // The group is high for the task's start, for the stall, and for the task's end.
        assert_eq!(
            [0, 1].map(|it| rig.read(CORE, register(EventRegister::Counter(it)))),
            [1 + 100 + 1, 2]
        );
    });
}

#[test]
fn an_error_interrupts_only_through_the_network_that_the_application_sets_up() {
    let errors = |armed: bool| {
        on_both(|rig| {
            let broadcast = Register::Events(Module::MemoryTile, EventRegister::Broadcast(0));
            rig.write(MEMORY, broadcast, memory_tile::GROUP_ERRORS.into());
            let interrupt = Register::Interrupt;
            rig.write(
                SHIM,
                interrupt(InterruptRegister::BlockNorth(BroadcastSwitch::A, MaskAccess::Set)),
                1,
            );
            rig.write(SHIM, interrupt(InterruptRegister::FirstEnable(BroadcastSwitch::A)), 1);
            rig.write(SHIM, interrupt(InterruptRegister::FirstLine(BroadcastSwitch::A)), 2);
            rig.write(SHIM, interrupt(InterruptRegister::SecondEnable), u32::from(armed) << 2);
            rig.start(MEMORY, Channel::s2mm(0), Descriptor::default());
            rig.run();
            [rig.array.take_error(), rig.array.take_error()]
        })
    };
    let error = ErrorInterrupt {
        tile: MEMORY,
        module: Module::MemoryTile,
        event: memory_tile::DMA_S2MM_ERROR,
    };
    assert_eq!((errors(true), errors(false)), ([Some(error), None], [None, None]));
}

#[test]
fn reading_a_count_of_an_event_that_is_never_raised_faults() {
    let fault = on_both(|rig| {
        let events = [core::FP_HUGE, core::FP_HUGE, 0, 0];
        rig.write(CORE, in_core(EventRegister::CounterStartStop(0)), bytes(events));
        rig.read(CORE, in_core(EventRegister::Counter(0)));
        rig.run();
        rig.array.take_fault().map(|fault| fault.cause)
    });
    let feature = "counting the event FP_HUGE".into();
    assert_eq!(fault, Some(Cause::Unmodelled { feature, offset: 0x31520 }));
}
