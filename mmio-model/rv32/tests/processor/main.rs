//! The processor against QEMU's, and on programs that misbehave.

mod assembly;
mod programs;
mod qemu;

use bennu_rv32::{Bus, Exception, Flow, Hart, Memory, Region, Stop, Trap};

use self::assembly::{Assembly, ROM};
use self::programs::{FINISHER, RAM, RAM_BYTES, UART};

/// The two devices of QEMU's `virt` machine that the programs use.
#[derive(Default)]
struct Virt {
    output: Vec<u8>,
}

impl Bus for Virt {
    fn read(&mut self, _: u32) -> Option<u32> {
        None
    }

    fn write(&mut self, address: u32, value: u32) -> Option<Flow> {
        match address {
            UART => self.output.push(value as u8),
            FINISHER => return Some(Flow::Pause),
            _ => return None,
        }
        Some(Flow::Continue)
    }
}

fn hart(code: &[u8]) -> Hart {
    let ram = Region { start: RAM, bytes: vec![0; RAM_BYTES as usize] };
    Hart::new(Memory { rom: Region { start: ROM, bytes: code.into() }, ram })
}

/// What a program has printed by the time it ends.
fn output_of(code: &[u8]) -> Vec<u8> {
    let (mut hart, mut virt, mut fuel) = (hart(code), Virt::default(), 1 << 28);
    loop {
        match hart.run(&mut virt, &mut fuel) {
            Stop::Paused => return virt.output,
            Stop::Trapped(_) => {}
            stop => panic!("{stop:?} at {:#x}", hart.pc()),
        }
    }
}

#[test]
fn random_programs_leave_the_same_state_as_in_qemu() {
    let Some(qemu) = qemu::Qemu::find() else {
        // The test harness would swallow `eprintln!`.
        let reason = b"skipped: no qemu-system-riscv32; `cargo xtask clients` provides one\n";
        return std::io::Write::write_all(&mut std::io::stderr(), reason).unwrap();
    };
    for seed in 0..programs::SEEDS {
        let code = programs::random(seed);
        let (ours, theirs) = (output_of(&code), qemu.output_of(&code));
        for (ours, theirs) in programs::states(&ours).zip(programs::states(&theirs)) {
            let before = &code[..(ours.mepc - ROM) as usize];
            let before = &before[before.len() - 8..];
            assert!(ours == theirs, "seed {seed}, after {before:02x?}:\n{ours:x?}\n{theirs:x?}");
        }
        assert_eq!(ours.len(), theirs.len(), "seed {seed}");
        assert!(programs::states(&ours).count() >= programs::CASES);
    }
}

#[test]
fn a_loop_ends_with_its_fuel_and_wfi_wakes_on_the_next_run() {
    let mut code = Assembly::default();
    code.word(assembly::WFI);
    code.word(assembly::jal(0, 0));
    let (mut hart, mut virt, mut fuel) = (hart(&code.bytes), Virt::default(), 1000);
    assert_eq!((hart.run(&mut virt, &mut fuel), fuel), (Stop::Asleep, 999));
    assert_eq!((hart.run(&mut virt, &mut fuel), fuel), (Stop::OutOfFuel, 0));
    assert_eq!(hart.pc(), ROM + 4);
}

#[test]
fn only_the_read_only_memory_is_executed_and_only_the_other_is_written() {
    let first_trap = |base, instruction| {
        let mut code = Assembly::default();
        code.load_immediate(5, base);
        code.word(instruction);
        hart(&code.bytes).run(&mut Virt::default(), &mut 10)
    };
    let trap = |exception, pc, value| Stop::Trapped(Trap { exception, pc, value });
    assert_eq!(first_trap(RAM, assembly::jalr(0, 5, 0)), trap(Exception::FetchFault, RAM, RAM));
    for address in [ROM, RAM + RAM_BYTES - 2, UART + 1] {
        let stop = first_trap(address, assembly::sw(0, 5, 0));
        assert_eq!(stop, trap(Exception::StoreFault, ROM + 8, address));
    }
}

#[test]
fn noise_traps_or_runs_out_of_fuel() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..300 {
        let code: Vec<u8> = (0..random.usize(..300)).map(|_| random.u8(..)).collect();
        let (mut hart, mut fuel) = (hart(&code), 500);
        let mut runs = std::iter::repeat_with(|| hart.run(&mut Virt::default(), &mut fuel));
        assert!(runs.position(|stop| stop == Stop::OutOfFuel).is_some_and(|runs| runs <= 500));
    }
}
