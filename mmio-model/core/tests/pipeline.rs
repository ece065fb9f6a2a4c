//! The pipeline's timing and the core's own instructions, with values worked out from AMD's
//! schedule and the published silicon measurements. Each program runs on both executors.

use bennu_core::{
    Answer, Core, DataMemory, Engine, Executor, Fault, Register, Request, SimdLevel, Stop, Window,
};

/// A core with its own memory, whose word `n` holds `100 + n`.
struct Bench {
    core: Core,
    memory: Box<DataMemory>,
}

impl Bench {
    fn load(&mut self, source: &str) {
        let program = bennu_toolchain::assemble(&source.replace('|', "\n")).unwrap();
        self.core.program_mut()[..program.bytes().len()].copy_from_slice(program.bytes());
    }

    fn run(&mut self, limit: u64) -> Stop {
        loop {
            let stop = self.core.run([None, None, None, Some(&mut self.memory)], limit);
            if stop != Stop::Limit || self.core.bundles() == limit {
                return stop;
            }
        }
    }

    /// Runs to the next request, which must be `request` after `bundles` bundles, and answers it.
    fn serve(&mut self, bundles: u64, request: Request, answer: Answer) {
        assert_eq!((self.run(1000), self.core.bundles()), (Stop::Request(request), bundles));
        self.core.answer(answer);
    }

    /// Runs to `done`, and compares the first word of some registers.
    fn finish(&mut self, expected: &[(&str, u32)]) {
        assert_eq!(self.run(10_000), Stop::Request(Request::Done));
        let found = expected
            .iter()
            .map(|&(name, _)| (name, self.core.register(Register::from_name(name).unwrap(), 0)));
        assert_eq!(found.collect::<Vec<_>>(), expected);
    }
}

/// `|` separates bundles, and `done` follows the last. `p0` points at the memory.
fn benches(source: &str) -> [Bench; 2] {
    [Executor::Reference, Executor::Fast].map(|executor| {
        let core = Core::new(&Engine::new(executor, SimdLevel::best()), 0x1_0003);
        let mut bench = Bench { core, memory: Box::default() };
        bench.load(&format!("{source}|done"));
        bench.core.set_register(Register::P0, 0, Window::Own.base());
        for (word, value) in bench.memory.bytes_mut().as_chunks_mut().0.iter_mut().zip(100u32..) {
            *word = value.to_le_bytes();
        }
        bench
    })
}

fn check(source: &str, expected: &[(&str, u32)]) {
    benches(source).iter_mut().for_each(|bench| bench.finish(expected));
}

fn nops(count: usize) -> String {
    vec!["nop"; count].join("|")
}

#[test]
fn a_load_lands_seven_bundles_later_and_moves_its_pointer_at_once() {
    let source = format!("lda r1, [p0], #4|mov r4, p0|{}|mov r2, r1|mov r3, r1", nops(4));
    check(&source, &[("r2", 0), ("r3", 100), ("r4", 0x70004)]);
}

#[test]
fn a_product_lands_two_bundles_later() {
    check("movx r1, #6|mul r2, r1, r1|mov r3, r2|mov r4, r2", &[("r3", 0), ("r4", 36)]);
}

#[test]
fn a_load_sees_the_store_of_the_bundle_before_but_not_of_its_own() {
    check(
        "movx r1, #7|lda r2, [p0, #0]; st r1, [p0, #0]|lda r3, [p0, #0]",
        &[("r2", 100), ("r3", 7)],
    );
}

#[test]
fn a_byte_store_reads_its_value_in_cycle_seven() {
    let source = format!("st.s8 r1, [p0, #1]|{}|movx r1, #2|movx r1, #3|lda r2, [p0, #0]", nops(4));
    check(&source, &[("r2", 0x200 + 100)]);
}

#[test]
fn accesses_round_their_address_down_and_ignore_its_top_bits() {
    let source = "movxm p1, #0xb002f|lda r1, [p1, #0]|lda.u16 r2, [p1, #-2]|vlda wl0, [p1, #0]";
    check(source, &[("r1", 111), ("r2", 111), ("wl0", 108)]);
}

#[test]
fn the_move_bypass_serves_the_low_half_of_a_vector_only() {
    for (half, copied) in [("wl0", 5), ("wh0", 0)] {
        check(&format!("movx r1, #5|vbcst.32 x0, r1|vmov wl1, {half}"), &[("wl1", copied)]);
    }
}

#[test]
fn an_accumulation_sees_the_one_two_bundles_before() {
    // Element-wise 16-bit products: 3 x 3.
    let start = "movx r1, #3|vbcst.16 x0, r1; movx r0, #0x38|nop|vmul cm0, x0, x0, r0";
    check(
        &format!("{start}|vmac cm1, cm0, x0, x0, r0|vmac cm2, cm0, x0, x0, r0"),
        &[("cm1", 9), ("cm2", 18)],
    );
}

#[test]
fn a_call_runs_five_delay_slots_and_returns_after_them() {
    let count = ["add r1, r1, #1"; 5].join("|");
    let source = format!(
        "jl #callee|{count}|.align 16|mov r3, r2|done|.align 16|callee:|ret lr|mov r2, r1|{}",
        nops(4)
    );
    check(&source, &[("r1", 5), ("r2", 5), ("r3", 5)]);
}

#[test]
fn jnzd_tests_its_counter_before_it_counts() {
    let source = format!(
        "movxm p1, #again|movx r1, #3|.align 16|again:|jnzd r1, r1, p1|add r2, r2, #1|{}",
        nops(4)
    );
    check(&source, &[("r2", 4), ("r1", u32::MAX), ("srCarry", 0)]);
}

fn hardware_loop(setup: &str, gap: usize) -> String {
    format!(
        "{setup}|{}|.align 16|first:|add r1, r1, #1|.align 16|last:|nop|add r2, r2, #1|.align 16|add r3, r3, #1",
        nops(gap)
    )
}

#[test]
fn a_hardware_loop_runs_its_whole_last_line_lc_times() {
    let source = hardware_loop("movxm ls, #first|movxm le, #last|movx lc, #9", 40);
    check(&source, &[("r1", 9), ("r2", 9), ("r3", 1), ("lc", 1)]);
}

#[test]
fn a_loop_end_written_after_its_fetch_is_missed() {
    let source = hardware_loop("movxm ls, #first|movx lc, #9|movxm le, #last", 4);
    check(&source, &[("r1", 1), ("lc", 9)]);
}

#[test]
fn a_loop_count_written_after_the_fetch_is_a_fault() {
    let setup = format!("movxm ls, #first|movxm le, #last|{}|movx lc, #9", nops(40));
    for mut bench in benches(&hardware_loop(&setup, 1)) {
        assert!(
            matches!(bench.run(1000), Stop::Fault(Fault::Unmodelled(what)) if what.contains("lc"))
        );
    }
}

#[test]
fn narrow_registers_keep_only_their_bits() {
    let source = "movxm r1, #0x5a5a5a5a|mov m0, r1|mov dn0, r1|mov s0, r1|mov r2, m0|mov r3, dn0|mov r4, s0|mov r5, CORE_ID";
    check(source, &[("r2", 0xfffa_5a5a), ("r3", 0xa_5a5a), ("r4", 0x1a), ("r5", 0x1_0003)]);
}

#[test]
fn subtraction_leaves_a_borrow_and_addition_a_carry() {
    let source = "movx r1, #1|sub r2, r0, r1|sbc r3, r1, r0|add r4, r2, r1|adc r5, r1, r1";
    check(source, &[("r2", u32::MAX), ("r3", 0), ("r4", 0), ("r5", 3)]);
}

#[test]
fn select_takes_its_first_source_when_the_condition_holds() {
    let source = "movx r1, #1|movx r2, #2|sel.eqz r3, r1, r2, r27|sel.nez r4, r1, r2, r27";
    check(source, &[("r3", 1), ("r4", 2)]);
}

#[test]
fn thirty_two_division_steps_divide() {
    let steps = vec!["divs r1, r31, r1, r2"; 32].join("|");
    for (dividend, divisor) in [(1000, 7), (u32::MAX, 0x8000_0001), (5, 9), (0xdead_beef, 1)] {
        let source = format!("movxm r31, #{dividend}|movxm r2, #{divisor}|{steps}");
        check(&source, &[("r31", dividend / divisor), ("r1", dividend % divisor)]);
    }
}

#[test]
fn a_three_dimensional_walk_steps_its_innermost_open_dimension() {
    let setup = "mova dn0, #1|mova dj0, #4|mova dn4, #1|mova dj4, #16|mova m0, #100";
    let loads: Vec<_> = (1..=5).map(|n| format!("lda.3d r{n}, [p0], d0")).collect();
    let expected =
        [("r1", 100), ("r2", 101), ("r3", 105), ("r4", 106), ("r5", 131), ("dc0", 1), ("dc4", 0)];
    check(&format!("{setup}|{}", loads.join("|")), &expected);
}

#[test]
fn of_two_writes_on_one_port_the_earlier_is_lost() {
    check("movx r2, #5|mov.d1 r1, r2|mov r3, r2", &[("r1", 0), ("r3", 5)]);
}

#[test]
fn two_writes_to_one_register_through_two_ports_are_ored() {
    check("movx r2, #5|mov.d1 r1, r2|movx r1, #10", &[("r1", 15)]);
}

#[test]
fn a_lock_request_holds_the_fourth_bundle_after_it() {
    // The conditional request in between finds bit 0 of r26 clear.
    for mut bench in
        benches("movx r1, #-2; mova r26, #2|acq #49, r1|rel.cond #1, r1, r26|nop|nop|rel #3, r26")
    {
        bench.serve(5, Request::Acquire { lock: 49, value: -2 }, Answer::Done);
        bench.serve(9, Request::Release { lock: 3, value: 2 }, Answer::Done);
        bench.finish(&[]);
    }
}

#[test]
fn a_refused_stream_read_gives_the_last_word_again() {
    let source = format!("mov r1, SS|mov.nb r2, SS|{}|mov r3, srSS0|mov r4, srSS0", nops(6));
    for mut bench in benches(&source) {
        bench.serve(
            5,
            Request::ReadStream { blocking: true },
            Answer::Stream { word: 77, last: true },
        );
        bench.serve(6, Request::ReadStream { blocking: false }, Answer::Refused);
        bench.finish(&[("r1", 77), ("r2", 77), ("r3", 0b11), ("r4", 0b01)]);
    }
}

#[test]
fn the_core_builds_packet_headers() {
    let source = "movx r1, #0xab; mova m1, #0x123|mov.ph ms, r1, #1; movx r2, #3|mov.cph.tlast ms, m1, #2, #2, r2";
    for mut bench in benches(source) {
        let write = |word, last| Request::WriteStream { word, last, blocking: true };
        bench.serve(1, write(0x0023_100b, false), Answer::Done);
        bench.serve(2, write(0x83a0_0123, true), Answer::Done);
    }
}

#[test]
fn half_a_cascade_read_clears_the_other_half() {
    for mut bench in benches(&format!(
        "vlda amll0, [p0, #0]|{}|vmov.hi cm0, SCD|{}|vmov MCD, bmh0",
        nops(6),
        nops(6)
    )) {
        bench.serve(12, Request::ReadCascade, Answer::Cascade(Box::new([1; 64])));
        bench.serve(14, Request::WriteCascade(Box::new([1; 64])), Answer::Done);
        bench.finish(&[("bml0", 0)]);
    }
}

#[test]
fn a_guarded_access_stops_the_core_at_its_cycle() {
    for mut bench in benches("lda r1, [p0, #0]|lda r2, [p0, #32]") {
        bench.memory.guard(2, 40..44);
        assert_eq!((bench.run(1000), bench.core.bundles()), (Stop::Guarded(Window::Own), 5));
        bench.memory.bytes_mut()[32] = 9;
        bench.finish(&[("r1", 100), ("r2", 9)]);
    }
}

#[test]
fn memory_written_at_the_limit_is_seen_only_by_later_loads() {
    for mut bench in benches("lda r1, [p0, #0]|lda r2, [p0, #0]") {
        assert_eq!(bench.run(5), Stop::Limit);
        bench.memory.bytes_mut()[0] = 9;
        bench.finish(&[("r1", 100), ("r2", 9)]);
    }
}

#[test]
fn a_poll_is_skipped_until_its_word_changes() {
    let [_, mut bench] =
        benches(&format!("poll:|lda r1, [p0, #0]|{}|jnz r1, #poll|{}", nops(6), nops(5)));
    assert_eq!(bench.run(1 << 40), Stop::Spinning);
    assert!(bench.core.bundles() - bench.core.skipped() < 3000);
    bench.memory.bytes_mut()[0] = 0;
    assert_eq!(bench.run(u64::MAX), Stop::Request(Request::Done));
}

#[test]
fn a_loop_that_counts_is_not_a_spin() {
    let [_, mut bench] = benches(&format!("again:|j #again|add r1, r1, #1|{}", nops(4)));
    assert_eq!((bench.run(60_000), bench.core.skipped()), (Stop::Limit, 0));
    assert_eq!(bench.core.register(Register::R1, 0), 10_000);
}

#[test]
fn a_rewritten_program_is_translated_again() {
    for mut bench in benches("movx r1, #1") {
        bench.finish(&[("r1", 1)]);
        bench.load("movx r1, #2|done");
        bench.core.reset();
        bench.finish(&[("r1", 2)]);
    }
}

#[test]
fn a_jump_out_of_program_memory_is_a_fault() {
    for mut bench in benches(&format!("movxm p1, #0x4000|j p1|{}", nops(5))) {
        assert_eq!(
            (bench.run(1000), bench.core.pc()),
            (Stop::Fault(Fault::OutsideProgram), 0x4000)
        );
    }
}
