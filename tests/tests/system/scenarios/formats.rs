//! Every kind of control code, kernel and partition.

use bennu::{ControlCode, Error, Opcode};
use bennu_regs::{Channel, Descriptor, Dimension, Iteration, Task};
use bennu_tests::elf;
use bennu_tests::fixtures::{BYTES, Fixture, HOST, pattern, two_kernels};
use bennu_toolchain::{Convention, Script, Version};

use crate::{Rig, assert_fails, device, load};

#[test]
fn both_transaction_versions_run_under_both_opcodes() {
    let (device, copy) = (device(), Fixture::copy(1));
    for version in [Version::V0_1, Version::V1_0] {
        for opcode in [Opcode::Transaction, Opcode::WrappedTransaction] {
            let code = copy.script.to_transaction(version).unwrap();
            Rig::on(&device, load(&device, &copy.xclbin()), &code, opcode).assert_copies();
        }
    }
}

#[test]
fn legacy_control_code_runs() {
    let (device, copy) = (device(), Fixture::copy(1));
    let context = load(&device, &copy.overlay.to_xclbin("old", Convention::Legacy, 3).unwrap());
    Rig::on(&device, context, &copy.script.to_legacy().unwrap(), Opcode::default()).assert_copies();
}

#[test]
fn control_code_runs_from_an_elf_with_or_without_relocations() {
    let (device, copy) = (device(), Fixture::copy(1));
    for file in [copy.elf(), elf::write(&copy.transaction(), &[], &[])] {
        let sizes: Vec<_> =
            ControlCode::from_bytes(&file).unwrap().buffers().iter().map(|it| it.bytes).collect();
        assert_eq!(sizes, [BYTES as u64; 2]);
        Rig::on(&device, load(&device, &copy.xclbin()), &file, Opcode::default()).assert_copies();
    }
}

#[test]
fn an_elf_can_send_its_own_data_from_an_addend() {
    const DESCRIPTORS: [u32; 2] = [0x20, 0x98];
    let (device, copy) = (device(), Fixture::copy(1));
    let relocations = [("control-packet", DESCRIPTORS[0], 8), ("4", DESCRIPTORS[1], 0)]
        .map(|(symbol, offset, addend)| elf::Relocation { symbol: symbol.into(), offset, addend });
    let file = elf::write(&copy.transaction(), &[vec![0; 8], pattern(9)].concat(), &relocations);
    let rig = Rig::on(&device, load(&device, &copy.xclbin()), &file, Opcode::default());
    rig.submit().wait().unwrap();
    assert_eq!(rig.output.read().unwrap()[..], pattern(9));
}

#[test]
fn a_relocation_that_cannot_be_applied_is_named() {
    let code = Fixture::copy(1).transaction();
    for (symbol, offset, cause) in
        [("scratch-pad-mem", 0x20, "scratch-pad-mem"), ("3", 1 << 20, "1048576")]
    {
        let file =
            elf::write(&code, &[], &[elf::Relocation { symbol: symbol.into(), offset, addend: 0 }]);
        assert_fails!(ControlCode::from_bytes(&file), Error::InvalidControlCode { reason, .. } if reason.contains(cause));
    }
}

#[test]
fn partitions_of_every_width_run() {
    let device = device();
    for columns in 1..=5 {
        Rig::new(&device, &Fixture::copy(columns)).assert_copies();
    }
}

#[test]
fn kernels_are_found_by_name_and_bring_their_own_overlay() {
    let device = device();
    let context = load(&device, &two_kernels());
    let code = ControlCode::from_bytes(&Fixture::fill(0).transaction()).unwrap();
    let (unused, output) = (device.create_buffer(0).unwrap(), device.create_buffer(BYTES).unwrap());
    for (name, byte, loads) in
        [("twos", 2, true), ("twos", 2, false), ("ones", 1, true), ("twos", 2, true)]
    {
        let command =
            context.kernel(name).unwrap().command(&code).buffers([&unused, &output]).build();
        let statistics = context.queue().submit(&command.unwrap()).unwrap().wait().unwrap();
        assert_eq!(output.read().unwrap()[..], [byte; BYTES]);
        assert_eq!(statistics.load_cycles > 0, loads && device.info().is_modelled, "{name}");
    }
    assert_fails!(context.kernel("threes"), Error::UnknownKernel { available, .. } if available == ["ones", "twos"]);
    assert_fails!(context.default_kernel(), Error::AmbiguousKernel { .. });
}

#[test]
fn sizes_follow_strides_iterations_and_chains() {
    let mut strided = Descriptor::new(0x100, 12).then(1);
    strided.dimensions[..2].copy_from_slice(&[Dimension::new(1, 4), Dimension::new(10, 0)]);
    strided.iteration = Iteration { step: 100, wrap: 8, current: 0 };
    let mut script = Script::new(1).unwrap();
    script.host_descriptor(0, 0, 0, &strided).unwrap();
    script.host_descriptor(0, 1, 2, &Descriptor::new(8, 1)).unwrap();
    script.host_descriptor(0, 2, 1, &Descriptor::new(0, 99)).unwrap();
    for _ in 0..2 {
        script
            .start(HOST, Channel::s2mm(0), Task { descriptor: 0, repeats: 2, token: true })
            .unwrap();
    }
    for file in [script.to_legacy().unwrap(), script.to_transaction(Version::V1_0).unwrap()] {
        let code = ControlCode::from_bytes(&file).unwrap();
        let uses: Vec<_> =
            code.buffers().iter().map(|it| (it.bytes, it.is_read, it.is_written)).collect();
        let sixth_iteration = 0x100 + 4 * (5 * 100 + 2 * 10 + 4);
        assert_eq!(uses, [(sixth_iteration, false, true), (0, false, false), (12, false, true)]);
    }
}
