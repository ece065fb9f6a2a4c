//! The samples keep to the rules of silicon that a run on the model would not show them to break.

use std::collections::{BTreeMap, BTreeSet};

use bennu_isa::{Bundle, Effect, Instruction, Operand, Register, ResourceUse};
use bennu_toolchain::programs_in;
use bennu_toolchain::samples::{Application, Element, Gemm, Neon, stream_copy};
use bennu_xclbin::Xclbin;

/// How far before the end of a hardware loop LLVM requires its registers to be written.
const LOOP_SET_UP_BYTES: usize = 112;

type Code = BTreeMap<usize, Bundle>;

/// The first core's bundles, by address.
fn code(application: &Application) -> Code {
    let xclbin = Xclbin::parse(&application.xclbin).unwrap();
    let (_, bytes) = programs_in(&xclbin.partition.pdis[0].image).unwrap().pop_first().unwrap();
    let (mut code, mut address) = (Code::new(), 0);
    while let Ok(bundle) = Bundle::decode(&bytes[address..]) {
        code.insert(address, bundle);
        address += bundle.size();
    }
    code
}

fn all_code() -> [Code; 3] {
    let gemm = |element| Gemm::new(element, 1, 16).unwrap().build();
    [Neon::new(16, 4).unwrap().build(), gemm(Element::I8), gemm(Element::Bf16)]
        .map(|built| code(&built.unwrap()))
}

/// Where the one instruction that writes a constant to `register` is, and the constant.
fn setting(code: &Code, register: Register) -> (usize, usize) {
    let mut instructions =
        code.iter().flat_map(|(&at, bundle)| bundle.instructions().iter().map(move |i| (at, i)));
    let found = instructions.find_map(|(at, instruction)| match *instruction.operands() {
        [Operand::Register(written), Operand::Immediate(value)] if written == register => {
            Some((at, value as usize))
        }
        _ => None,
    });
    found.unwrap()
}

/// The bundles that issue if every jump, and the hardware loop, is taken once.
fn path(code: &Code) -> Vec<Bundle> {
    let mut edges =
        BTreeMap::from([(setting(code, Register::LE).1, setting(code, Register::LS).1)]);
    for (&at, bundle) in code {
        for jump in bundle.instructions().iter().filter(|i| i.spec.effect == Effect::Branch) {
            let (&last_delay_slot, _) = code.range(at..).nth(jump.spec.delay_slots.into()).unwrap();
            edges.insert(
                last_delay_slot,
                jump.operand("target").unwrap().immediate().unwrap() as usize,
            );
        }
    }
    let next = |at: &usize| edges.remove(at).or(code.get(at).map(|bundle| at + bundle.size()));
    std::iter::successors(Some(0), next).map_while(|at| code.get(&at).copied()).collect()
}

fn applies(instruction: &Instruction, usage: &ResourceUse) -> bool {
    usage.only_if.is_none_or(|(position, families)| {
        families.contains(&instruction.operands()[position].register().unwrap().family())
    })
}

#[test]
fn no_two_instructions_want_one_port_in_one_cycle() {
    for code in all_code() {
        let mut users = BTreeMap::new();
        for (issue, bundle) in path(&code).iter().enumerate() {
            for instruction in bundle.instructions() {
                for usage in
                    instruction.spec.resources.iter().filter(|usage| applies(instruction, usage))
                {
                    for cycle in usage.first_cycle..=usage.last_cycle {
                        let place = (usage.unit, issue + usize::from(cycle));
                        if let Some((other, exclusive)) =
                            users.insert(place, (*instruction, usage.exclusive))
                        {
                            assert!(
                                !exclusive && !usage.exclusive,
                                "`{other}` and `{instruction}` clash at {place:?}"
                            );
                        }
                    }
                }
            }
        }
        assert!(users.len() > 100);
    }
}

#[test]
fn hardware_loops_are_set_up_in_time() {
    for code in all_code() {
        let (_, end) = setting(&code, Register::LE);
        assert_eq!(code[&end].size(), 16);
        for register in [Register::LS, Register::LE, Register::LC] {
            let (at, _) = setting(&code, register);
            assert!(
                at + code[&at].size() + LOOP_SET_UP_BYTES <= end,
                "{register} is written at {at} for {end}"
            );
        }
    }
}

#[test]
fn a_gemm_loop_multiplies_in_every_bundle() {
    for code in &all_code()[1..] {
        let body = code.range(setting(code, Register::LS).1..=setting(code, Register::LE).1);
        let mnemonics: BTreeSet<_> =
            body.map(|(_, bundle)| bundle.instructions().last().unwrap().spec.mnemonic).collect();
        assert!(mnemonics == ["vmac"].into() || mnemonics == ["vmac.f"].into(), "{mnemonics:?}");
    }
}

#[test]
fn every_size_within_the_limits_builds() {
    for cores in 1..=16 {
        for (element, m) in [(Element::I8, 1024), (Element::Bf16, 16), (Element::Bf16, 1024)] {
            let gemm = Gemm::new(element, cores, m).unwrap();
            let (a, b) = gemm.operands(0);
            assert_eq!(gemm.build().unwrap().buffer_bytes, [a.len(), b.len(), m * 64 * cores * 4]);
        }
    }
    assert_eq!(Neon::new(1008, 4096).unwrap().build().unwrap().buffer_bytes[1], 1008 * 4096 * 4);
    assert_eq!(stream_copy(1 << 30).unwrap().buffer_bytes, [1 << 30; 2]);
}

#[test]
fn other_sizes_are_refused() {
    assert_eq!(
        Neon::new(100, 4).unwrap_err().to_string(),
        "the width must be from 16 to 1008 in steps of 16, not 100"
    );
    assert!(Gemm::new(Element::I8, 17, 16).is_err() && Gemm::new(Element::I8, 1, 0).is_err());
    assert!(stream_copy(100).is_err());
}
