//! Calls that are refused before anything runs.

use bennu::{Buffer, ControlCode, Error, Opcode, Xclbin};
use bennu_tests::fixtures::{BYTES, Fixture};

use crate::{Rig, assert_fails, device};

const GENERATION_BYTE: usize = 2;

#[test]
fn buffers_must_fit_the_control_code_and_the_kernel() {
    let (device, copy) = (device(), Fixture::copy(1));
    let Rig { context, input, .. } = Rig::new(&device, &copy);
    let code = ControlCode::from_bytes(&copy.transaction()).unwrap();
    let kernel = context.default_kernel().unwrap();
    let build =
        |buffers: &[&Buffer]| kernel.command(&code).buffers(buffers.iter().copied()).build();

    let short = device.create_buffer(BYTES - 1).unwrap();
    let foreign = crate::device().create_buffer(BYTES).unwrap();
    assert_fails!(build(&[&input]), Error::MissingBuffer { index: 1, needed: 1024, .. });
    assert_fails!(
        build(&[&input, &short]),
        Error::ShortBuffer { index: 1, needed: 1024, actual: 1023, .. }
    );
    assert_fails!(build(&[&input; 4]), Error::TooManyBuffers { given: 4, limit: 3, .. });
    assert_fails!(build(&[&input, &foreign]), Error::WrongOwner { .. });
    assert_fails!(device.create_buffer(usize::MAX), Error::OutOfResources { .. });
}

#[test]
fn control_code_must_be_of_the_kernels_kind() {
    let copy = Fixture::copy(1);
    let Rig { context, input, output, .. } = Rig::new(&device(), &copy);
    let legacy = copy.script.to_legacy().unwrap();
    for (file, opcode) in [(legacy, Opcode::Transaction), (copy.elf(), Opcode::WrappedTransaction)]
    {
        let code = ControlCode::from_bytes(&file).unwrap();
        let builder = context.default_kernel().unwrap().command(&code).buffers([&input, &output]);
        assert_fails!(builder.opcode(opcode).build(), Error::WrongControlCode { .. });
    }
}

#[test]
fn a_viewed_buffer_cannot_be_submitted() {
    let mut rig = Rig::new(&device(), &Fixture::copy(1));
    let queue = rig.context.queue();
    let view = rig.input.read().unwrap();
    assert_fails!(queue.submit(&rig.command), Error::BufferInUse { index: 0, .. });
    drop(view);
    let view = rig.output.write().unwrap();
    assert_fails!(queue.submit(&rig.command), Error::BufferInUse { index: 1, .. });
    drop(view);
    rig.assert_copies();

    std::mem::forget(rig.output.write().unwrap());
    assert_fails!(rig.output.read(), Error::BufferViewed { .. });
}

#[test]
fn a_command_runs_only_on_its_own_context() {
    let device = device();
    let [first, second] = [(); 2].map(|()| Rig::new(&device, &Fixture::copy(1)));
    assert_fails!(first.context.queue().submit(&second.command), Error::WrongOwner { .. });
}

#[test]
fn strix_is_refused_by_name_wherever_a_file_tells() {
    let copy = Fixture::copy(1);
    let phoenix = bennu_xclbin::Xclbin::parse(&copy.xclbin()).unwrap();
    let (mut labelled, mut wide) = (phoenix.clone(), phoenix);
    labelled.generation = Some(4);
    wide.partition.columns = 8;
    for file in [labelled, wide] {
        let result = Xclbin::from_bytes(&file.to_bytes().unwrap());
        assert_fails!(result, Error::WrongDevice { target: "Strix (AIE2P)", .. });
    }
    let mut code = copy.transaction();
    code[GENERATION_BYTE] = 4;
    assert_fails!(
        ControlCode::from_bytes(&code),
        Error::WrongDevice { target: "Strix (AIE2P)", .. }
    );
}

#[test]
fn every_prefix_of_a_transaction_or_an_elf_is_refused() {
    let copy = Fixture::copy(1);
    for file in [copy.transaction(), copy.elf()] {
        for length in 0..file.len() {
            assert_fails!(
                ControlCode::from_bytes(&file[..length]),
                Error::InvalidControlCode { .. }
            );
        }
    }
}
