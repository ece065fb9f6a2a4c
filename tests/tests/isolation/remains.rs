//! What a context leaves in its columns when another takes them.

use bennu::{Device, Error};
use bennu_abi::code::Operation;
use bennu_regs::{
    Channel, Descriptor, DmaRegister, EventRegister, FileRegister, LockRegister, Module, Register,
    TileKind,
};
use bennu_tests::fixtures::{BYTES, pattern};

use crate::{CORE, FIRST_WORD, HOST, MEMORY, Tenant};

/// Contexts this wide have to take turns.
const COLUMNS: u8 = 4;
const VALUE: u32 = 0x2A;

/// A place in each kind of storage, by row.
const PLACES: [(u8, Register); 13] = [
    (HOST, Register::Dma(DmaRegister::Descriptor { id: 9, word: 0 })),
    (HOST, Register::Lock(LockRegister::Value(3))),
    (MEMORY, FIRST_WORD),
    (MEMORY, Register::DataMemory(TileKind::Memory.data_bytes() - 4)),
    (MEMORY, Register::Lock(LockRegister::Value(63))),
    (CORE, FIRST_WORD),
    (CORE + 3, Register::DataMemory(TileKind::Compute.data_bytes() - 4)),
    (CORE, Register::ProgramMemory(0x3FFC)),
    (CORE, Register::File(FileRegister::R(9))),
    (CORE, Register::File(FileRegister::P(7))),
    (CORE, Register::File(FileRegister::Vector { index: 11, half: 1, word: 3 })),
    (CORE, Register::File(FileRegister::Accumulator { index: 8, quarter: 3, word: 3 })),
    (CORE, Register::Events(Module::Core, EventRegister::Counter(0))),
];

fn each_column(tenant: &Tenant) -> impl Iterator<Item = Tenant> {
    (0..COLUMNS).map(|column| Tenant { column, ..tenant.clone() })
}

/// Fills the places, and leaves behind a token and the words of a stream that nothing takes.
fn leave_traces(tenant: &Tenant) {
    for column in each_column(tenant) {
        column.run(|it| PLACES.into_iter().for_each(|(row, place)| it.write(row, place, VALUE)));
        PLACES.into_iter().for_each(|(row, place)| column.assert_holds(row, place, VALUE));
    }
    let input = tenant.device.create_buffer_from(pattern(9)).unwrap();
    let output = tenant.device.create_buffer(BYTES).unwrap();
    let outcome = tenant.try_run(&[&input, &output], |it| {
        it.script.transfer(0, Channel::mm2s(0), 0, 0, &Descriptor::new(0, 8)).unwrap();
        it.script.transfer(0, Channel::s2mm(0), 1, 1, &Descriptor::new(0, 4)).unwrap();
    });
    outcome.unwrap();
}

#[track_caller]
fn assert_finds_nothing(tenant: &Tenant) {
    for column in each_column(tenant) {
        PLACES.into_iter().for_each(|(row, place)| column.assert_holds(row, place, 0));
    }
    tenant.assert_unharmed();
    let any_token = Operation::WaitAnyTokens { tokens: 1, columns: COLUMNS };
    let outcome = tenant.try_run(&[], |it| it.script.push(any_token));
    assert!(matches!(outcome, Err(Error::Deadlock(_))), "{outcome:?}");
}

#[test]
fn nothing_is_left_after_a_context_switch() {
    let device = Device::open().unwrap();
    let [first, second] = [(); 2].map(|()| Tenant::new(&device, COLUMNS));
    assert_eq!(first.columns(), second.columns());
    leave_traces(&first);
    assert_finds_nothing(&second);
}

#[test]
fn nothing_is_left_after_a_context_is_destroyed() {
    let device = Device::open().unwrap();
    leave_traces(&Tenant::new(&device, COLUMNS));
    assert_finds_nothing(&Tenant::new(&device, COLUMNS));
}

#[test]
fn nothing_is_left_by_a_context_that_stopped_its_clocks_and_failed() {
    let device = Device::open().unwrap();
    let [first, second] = [(); 2].map(|()| Tenant::new(&device, COLUMNS));
    leave_traces(&first);
    let outcome = first.try_run(&[], |it| {
        it.write(HOST, Register::Shim(bennu_regs::ShimRegister::ColumnClock), 0);
        it.script.wait(it.tile(MEMORY), Channel::s2mm(0)).unwrap();
    });
    assert!(matches!(outcome, Err(Error::Deadlock(_))), "{outcome:?}");
    assert_finds_nothing(&second);
}

#[test]
fn a_narrow_context_finds_nothing_of_a_wide_one_in_the_columns_beside_it() {
    let device = Device::open().unwrap();
    let wide = Tenant::new(&device, COLUMNS);
    each_column(&wide).for_each(|column| column.hide_secrets());
    each_column(&wide).for_each(|column| column.run(crate::steps::Steps::switch_off_isolation));
    for narrow in [(); COLUMNS as usize].map(|()| Tenant::new(&device, 1)).iter().rev() {
        let steal =
            ["movxm p0, #0x50000", "lda r1, [p0, #0]", "movxm p0, #0x70000", "st r1, [p0, #0]"];
        narrow.run(|it| it.execute(&steal));
        narrow.assert_holds(CORE, FIRST_WORD, 0);
    }
}
