//! Seeded random programs give the same results on the fast path as on the reference.
//!
//! The programs keep no timing rule, so they read and overwrite registers at every distance. Set
//! `BENNU_SEEDS` to try more of them.

use bennu_core::{
    Answer, Core, DataMemory, Engine, Executor, Register, Request, SimdLevel, Stop, Window,
};
use bennu_isa::{Bundle, Effect, Family, Instruction, Slot, Spec};
use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};

const LINES: u64 = 96;
const BUNDLES: u64 = 1500;

struct Random(TestRng);

impl Random {
    fn new(seed: u64) -> Self {
        Self(TestRng::from_seed(RngAlgorithm::ChaCha, &seed.to_le_bytes().repeat(4)))
    }

    fn below(&mut self, bound: u64) -> u64 {
        self.0.next_u64() % bound
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len() as u64) as usize]
    }

    /// A lane of `bits` bits: any at all, or a float that is moderate or a small integer.
    fn data(&mut self, flavour: u64, bits: u32) -> u32 {
        let value = self.0.next_u32();
        let float = match flavour {
            0 => value,
            1 => (value.cast_signed() as f32 / (1 << self.below(31)) as f32).to_bits(),
            _ => ((value.cast_signed() >> 27) as f32).to_bits(),
        };
        float >> (32 - bits)
    }

    /// Often a shift amount, a shuffle mode or a configuration word of a documented kind.
    fn scalar(&mut self) -> u32 {
        let value = self.0.next_u32();
        let integer_keys = [
            0x08, 0x28, 0x48, 0x68, 0x88, 0x10, 0x30, 0x18, 0x38, 0x02, 0x12, 0x32, 0x1a, 0x3a,
            0x5a, 0x7a,
        ];
        match self.below(6) {
            0 => value,
            1 => value % 64,
            2 | 3 => {
                value & 0x3f01 & self.0.next_u32() | value >> 22 & 0x300 | self.pick(&integer_keys)
            }
            _ => value & 0x3801 & self.0.next_u32() | self.pick(&[0x1c, 0x1c, 0x3c]),
        }
    }
}

fn parse(text: &str) -> Instruction {
    text.parse().unwrap()
}

/// One bundle to a line, from a few instructions so that they meet often, with loops and jumps.
fn program(random: &mut Random) -> Vec<u8> {
    let straight: Vec<&Spec> =
        Spec::all().iter().filter(|it| it.effect != Effect::Branch).collect();
    // Loads and stores have many forms, so choose the mnemonic's first word first.
    let kind = |spec: &Spec| -> Option<&'static str> { spec.mnemonic.split('.').next() };
    let mut kinds: Vec<_> = straight.iter().map(|spec| kind(spec)).collect();
    kinds.sort_unstable();
    kinds.dedup();
    let mut favourites: Vec<&Spec> = Vec::new();
    for _ in 0..2 + random.below(30) {
        let wanted = random.pick(&kinds);
        let forms: Vec<&Spec> =
            straight.iter().copied().filter(|spec| kind(spec) == wanted).collect();
        favourites.extend([random.pick(&forms), random.pick(&straight)]);
    }
    let density = 2 + random.below(10);
    let mut planned: Vec<Instruction> = Vec::new();
    let mut bytes = Vec::new();
    for line in 0..LINES {
        let target = 16 * random.below(LINES);
        let register = random.below(32);
        if planned.is_empty() {
            let texts = match random.below(60) {
                _ if line == LINES - 6 => vec!["j #0".into()],
                0 => vec![format!("jnz r{register}, #{target}")],
                1 => vec![format!("jz r{register}, #{target}")],
                2 => vec![format!("jl #{target}")],
                3 => vec![format!("movxm lr, #{target}"), "ret lr".into()],
                4 => vec![format!("movxm p7, #{target}"), format!("jnzd r1, r{register}, p7")],
                5..=7 => {
                    let start = 16 * (line + 9);
                    vec![
                        format!("movxm ls, #{start}"),
                        format!("movxm r0, #{}", start + 16 * random.below(9)),
                        "mov le, r0".into(),
                        format!("movxm lc, #{}", 1 + random.below(12)),
                    ]
                }
                _ => vec![],
            };
            planned.extend(texts.iter().rev().map(|text| parse(text)));
        }
        let mut bundle = vec![planned.pop().unwrap_or(Instruction::nop(Slot::Vec))];
        bundle.retain(|instruction| !instruction.spec.is_nop());
        for _ in 0..random.below(density) {
            let spec = random.pick(&favourites);
            bundle.push(Instruction::random(spec, || random.0.next_u64()));
            if spec.is_nop() || Bundle::new(&bundle).is_err() {
                bundle.pop();
            }
        }
        if bundle.is_empty() {
            bundle.push(Instruction::nop(Slot::Vec));
        }
        bytes.extend(Bundle::new(&bundle).unwrap().resized(16).unwrap().encode());
    }
    bytes
}

#[derive(Debug, PartialEq)]
enum Seen {
    Stop { bundles: u64, pc: u32, stop: Stop },
    Register(Register, Vec<u32>),
    Memory(Window, Vec<u8>),
}

fn registers(core: &Core) -> impl Iterator<Item = Seen> {
    let words = |register: Register| 0..register.bits().div_ceil(32) as usize;
    let leaves = Register::all().filter(|register| register.parts().is_empty());
    leaves
        .map(move |it| Seen::Register(it, words(it).map(|word| core.register(it, word)).collect()))
}

/// Runs a seed's program in slices of up to `slice` bundles, and returns all that can be observed.
fn observe(engine: &Engine, seed: u64, slice: u64) -> Vec<Seen> {
    let (mut random, mut slices) = (Random::new(seed), Random::new(slice));
    let mut core = Core::new(engine, 0x1_0002);
    let code = program(&mut random);
    core.program_mut()[..code.len()].copy_from_slice(&code);
    let flavour = random.below(3);
    let data = |register: &Register| register.parts().is_empty() && *register != Register::LE;
    for register in Register::all().filter(data) {
        for word in 0..8 {
            let value = match register.family() {
                Family::Wl | Family::Wh => {
                    random.data(flavour, 16) << 16 | random.data(flavour, 16)
                }
                Family::Am => random.data(flavour, 32),
                Family::R => random.scalar(),
                _ => {
                    random.0.next_u32() >> random.pick(&[0, 20, 26, 29, 31, 31])
                        & random.pick(&[0, !0, !0])
                }
            };
            core.set_register(register, word, value);
        }
    }
    let mut memories: Vec<DataMemory> = (0..3).map(|_| DataMemory::default()).collect();
    for memory in &mut memories {
        let tile: Vec<u8> =
            (0..509).flat_map(|_| (random.data(flavour, 16) as u16).to_le_bytes()).collect();
        memory.bytes_mut().iter_mut().zip(tile.iter().cycle()).for_each(|(to, from)| *to = *from);
        memory.guard(0, 0..4096);
    }

    let mut seen = Vec::new();
    while core.bundles() < BUNDLES {
        // The last stretch is stepped, so that the registers can be compared while in flight.
        core.set_stepping(core.bundles() > BUNDLES - 200);
        let horizon = if core.bundles() > BUNDLES - 200 { BUNDLES } else { BUNDLES - 199 };
        let limit = (core.bundles() + 1 + slices.below(slice)).min(horizon);
        let [west, north, own] = &mut memories[..] else { unreachable!() };
        let stop = core.run([None, Some(west), Some(north), Some(own)], limit);
        assert!(core.bundles() <= limit);
        if matches!(stop, Stop::Limit | Stop::Spinning) {
            continue;
        }
        seen.push(Seen::Stop { bundles: core.bundles(), pc: core.pc(), stop: stop.clone() });
        match stop {
            Stop::Request(request) => core.answer(answer(&request, &mut random)),
            Stop::Fault(_) => {
                seen.extend(registers(&core));
                core.set_pc(16 * random.below(LINES) as u32);
            }
            _ => {}
        }
    }
    assert!(core.is_exact());
    seen.push(Seen::Stop { bundles: core.bundles(), pc: core.pc(), stop: Stop::Limit });
    seen.extend(registers(&core));
    let windows = Window::ALL[1..].iter().zip(&memories);
    seen.extend(windows.map(|(&window, memory)| Seen::Memory(window, memory.bytes().to_vec())));
    seen
}

fn answer(request: &Request, random: &mut Random) -> Answer {
    let word = random.0.next_u32();
    match *request {
        Request::ReadStream { blocking: false } | Request::WriteStream { blocking: false, .. }
            if word.is_multiple_of(3) =>
        {
            Answer::Refused
        }
        Request::ReadStream { .. } => Answer::Stream { word, last: word.is_multiple_of(2) },
        Request::ReadRegister { .. } => Answer::Word(word),
        Request::ReadTimer => Answer::Timer(random.0.next_u64()),
        Request::ReadCascade => {
            Answer::Cascade(Box::new(std::array::from_fn(|_| random.below(256) as u8)))
        }
        _ => Answer::Done,
    }
}

#[test]
fn random_programs_agree_at_every_simd_level() {
    let seeds = std::env::var("BENNU_SEEDS").map_or(150, |seeds| seeds.parse().unwrap());
    let reference = Engine::new(Executor::Reference, SimdLevel::Portable);
    let engines: Vec<_> = SimdLevel::available()
        .flat_map(|level| {
            [0, u32::MAX].map(|runs| ((level, runs), Engine::with_warm_up(level, runs)))
        })
        .collect();
    for seed in 0..seeds {
        let expected = observe(&reference, seed, BUNDLES);
        for ((level, engine), slice) in
            engines.iter().zip([30, 200, BUNDLES].into_iter().cycle().skip(seed as usize % 3))
        {
            let found = observe(engine, seed, slice);
            let difference =
                expected.iter().zip(&found).find(|(expected, found)| expected != found);
            let context = format!("seed {seed}, level and warm-up {level:?}, slices of {slice}");
            match difference {
                Some((Seen::Memory(window, _), _)) => {
                    panic!("{context}: {window:?} memory differs")
                }
                Some((expected, found)) => panic!("{context}: {found:x?}, not {expected:x?}"),
                None => assert_eq!(expected.len(), found.len(), "{context}"),
            }
        }
    }
}
