//! Cores among the other actors: running ahead must never show.

use bennu_model::{Cause, Executor, Progress};
use bennu_regs::fields::core::{core_status, debug_control0, debug_control2, pc_event0};
use bennu_regs::{Channel, CoreRegister, Descriptor, FileRegister, Port, Register, TileCoord};

use crate::rig::*;

const SEND: Channel = Channel::mm2s(0);
const RECEIVE: Channel = Channel::s2mm(0);
const DELAY_SLOTS: &str = "nop\nnop\nnop\nnop\nnop";
const DRAIN: &str = "nop\nnop\nnop\nnop\nnop\nnop\nnop\nnop";

/// A program that runs `body` `passes` times, between `before` and `done`.
fn looping(before: &str, passes: u32, body: &str) -> String {
    format!(
        "{before}\nmovxm r15, #{passes}\n.align 16\nagain:\n{body}\nadd r15, r15, #-1\n\
         jnz r15, #again\n{DELAY_SLOTS}\n{DRAIN}\ndone"
    )
}

fn general(rig: &mut Rig, tile: TileCoord, index: u8) -> u32 {
    rig.read(tile, Register::File(FileRegister::R(index)))
}

#[test]
fn a_core_and_its_channels_hand_buffers_over_by_locks() {
    on_both(|rig| {
        rig.join(SHIM, CORE, 0);
        rig.join(CORE, SHIM, 0);
        rig.set_lock(CORE, 0, 1);
        rig.repeat(CORE, RECEIVE, Descriptor::new(0, 64).acquire(0, -1).release(1, 1), 9);
        rig.repeat(CORE, SEND, Descriptor::new(0, 64).acquire(2, -1).release(0, 1), 9);
        rig.start(SHIM, SEND, Descriptor::new(0, 640));
        rig.start(SHIM, RECEIVE, Descriptor::new(0x4000, 640));
        let body = format!(
            "acq #49, r1\n{DRAIN}\nlda r0, [p0, #0]\n{DRAIN}\nadd r0, r0, #5\nst r0, [p0, #0]\n\
             {DRAIN}\nrel #50, r2"
        );
        rig.launch(CORE, &looping("movxm p0, #0x70000\nmovx r1, #-1\nmovx r2, #1", 10, &body));
        rig.run();
        let expected: Vec<_> = (0..640).map(|it| if it % 64 == 0 { it + 5 } else { it }).collect();
        assert_eq!(rig.host_words(0x4000, 640), expected);
        rig.array.bundles(COLUMNS)
    });
}

#[test]
fn a_core_does_not_overtake_a_channel_in_the_same_buffer() {
    let (seen, sent) = on_both(|rig| {
        rig.join(ABOVE, CORE, 0);
        rig.join(CORE, MEMORY, 1);
        rig.fill(ABOVE, 0, &[1; 400]);
        rig.start(ABOVE, SEND, Descriptor::new(0, 400));
        rig.start(CORE, RECEIVE, Descriptor::new(0, 400));
        rig.start(CORE, Channel::mm2s(1), Descriptor::new(0x1000, 400));
        rig.start(MEMORY, Channel::s2mm(1), Descriptor::new(OWN_MEMORY, 400));
        rig.pass(100);
        // The core starts behind both channels, and goes through their buffers faster.
        let before = "movxm p0, #0x70000\nmovxm p1, #0x71000\nmovxm m0, #160\nmovx r1, #1";
        let body = format!("lda r0, [p0], m0\nst r1, [p1], m0\n{DRAIN}\nadd r2, r2, r0");
        rig.launch(CORE, &looping(before, 10, &body));
        rig.run();
        (
            general(rig, CORE, 2),
            rig.words(MEMORY, 0, 400).into_iter().step_by(40).collect::<Vec<_>>(),
        )
    });
    assert_eq!((seen, sent), (5, vec![0, 0, 0, 0, 0, 1, 1, 1, 1, 1]));
}

#[test]
fn streams_between_cores_hold_what_silicon_holds() {
    on_both(|rig| {
        rig.circuit((CORE, Port::Core), (ABOVE, Port::Core), 0);
        let writer = |words| looping("", words, "add r0, r0, #1\nmov ms, r0");
        rig.launch(CORE, &writer(17));
        rig.run();
        assert_eq!(rig.waits(), [""; 0]);

        rig.write(CORE, Register::Core(CoreRegister::Control), 2);
        rig.launch(CORE, &writer(83));
        rig.run();
        assert!(
            rig.waits()[0].ends_with("waits to send a word, held up by the core of tile (1, 3)")
        );

        rig.launch(ABOVE, &looping("", 100, &format!("mov r0, ss\n{DRAIN}\nadd r1, r1, r0")));
        rig.run();
        assert_eq!(general(rig, ABOVE, 1), 5050);
    });
}

#[test]
fn the_cascade_holds_two_words() {
    on_both(|rig| {
        let writer = |words| looping("vbcst.32 x0, r0", words, "vmov mcd, x0");
        rig.write(ABOVE, Register::File(FileRegister::R(0)), 77);
        rig.launch(ABOVE, &writer(3));
        rig.run();
        assert!(rig.waits()[0].ends_with("waits for tile (1, 2) to read its cascade"));

        rig.launch(CORE, &looping("", 1, "vmov x1, scd"));
        rig.run();
        assert_eq!(rig.waits(), [""; 0]);
        assert_eq!(
            rig.read(CORE, Register::File(FileRegister::Vector { index: 1, half: 1, word: 7 })),
            77
        );
    });
}

#[test]
fn a_core_reaches_its_neighbours_and_its_own_registers() {
    on_both(|rig| {
        let source = format!(
            "movxm p0, #0x60010\nmovxm p1, #0x9F030\nmovx r1, #9\nst r1, [p0, #0]\nrel #34, r1\n\
             st.tm r1, [p1]\n{DRAIN}\nlda.tm r2, [p1]\n{DRAIN}\ndone"
        );
        rig.launch(CORE, &source);
        rig.run();
        assert_eq!((rig.words(ABOVE, 0x10, 1), rig.lock(ABOVE, 2)), (vec![9], 9));
        assert_eq!((rig.lock(CORE, 3), general(rig, CORE, 2)), (9, 9));
        assert!(
            core_status::CORE_DONE.is_set(rig.read(CORE, Register::Core(CoreRegister::Status)))
        );
    });
}

#[test]
fn a_spin_is_told_from_work_and_ends_at_the_same_cycle() {
    let poll = format!(
        "movxm p0, #0x70000\n.align 16\nagain: lda r0, [p0, #0]\n{DRAIN}\njz r0, #again\n{DELAY_SLOTS}\ndone"
    );
    on_both(|rig| {
        rig.launch(CORE, &poll);
        rig.pass(5000);
        rig.fill(CORE, 0, &[1]);
        rig.run()
    });

    let mut rig = Rig::new(Executor::Fast);
    rig.launch(CORE, &poll);
    rig.launch(ABOVE, &looping("", 2000, "nop"));
    rig.pass(10_000);
    assert_eq!(
        (rig.array.can_advance(1..2), rig.array.can_advance(2..5)),
        (Progress::Working, Progress::Blocked)
    );
    rig.pass(20_000);
    assert_eq!(rig.array.can_advance(1..2), Progress::Spinning);
}

#[test]
fn a_breakpoint_halts_a_core_which_then_steps() {
    on_both(|rig| {
        let core = Register::Core;
        rig.write(CORE, core(CoreRegister::PcEvent(0)), pc_event0::VALID.mask() | (4 * 5));
        rig.write(CORE, core(CoreRegister::DebugConditions), debug_control2::PC_EVENT_HALT.mask());
        rig.launch(CORE, &format!("{}{DRAIN}\ndone", "add r0, r0, #1\n".repeat(20)));
        rig.run();
        let state = |rig: &mut Rig| {
            (rig.read(CORE, Register::File(FileRegister::Pc)), general(rig, CORE, 0))
        };
        let halted = state(rig);
        assert_eq!(halted.0, 4 * 5);

        let step =
            debug_control0::DEBUG_HALT_BIT.mask() | debug_control0::SINGLE_STEP_COUNT.place(3);
        rig.write(CORE, core(CoreRegister::DebugHalt), step);
        rig.run();
        assert_eq!(state(rig), (4 * 8, halted.1 + 3));

        rig.write(CORE, core(CoreRegister::DebugHalt), 0);
        rig.run();
        assert_eq!(general(rig, CORE, 0), 20);
    });
}

#[test]
fn a_fault_names_the_tile_and_the_address() {
    let fault = on_both(|rig| {
        rig.launch(CORE, &format!("j #0x8000\n{DELAY_SLOTS}"));
        rig.run();
        rig.array.take_fault().unwrap()
    });
    assert!(matches!(fault.cause, Cause::Core { pc: 0x8000, .. }) && fault.tile == CORE, "{fault}");
}
