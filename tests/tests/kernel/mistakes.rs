//! Mistakes in kernels get a message with their line.

use bennu_toolchain::kernel::{self, Input, Int, Kernel, Options, Output, Pointer, Shape, Vector};

#[track_caller]
fn refused(phrase: &str, body: impl FnOnce(Pointer<i32>)) {
    let error = kernel::compile(&Options::default(), || body(Output::at(0x7_0000, 64).pointer()))
        .unwrap_err();
    assert!(error.to_string().contains(phrase), "{error}");
    let line = std::panic::Location::caller().line();
    assert!(
        error.location().is_some_and(|it| it.file() == file!() && it.line() >= line),
        "{error}"
    );
}

#[test]
fn each_is_named() {
    refused("pass it in a `Var`", |memory| {
        let mut inner = Int::from(0);
        kernel::repeat(9, |index| inner = memory.read(index));
        memory.write(0, inner);
    });
    let outside = Vector::splat(1);
    refused("not made during this compilation", |memory| memory.put(outside));
    refused("512 bits, found one of 256", |memory| {
        memory.put(memory.load(0) + memory.load_half(0))
    });
    refused("not a multiple of 32", |memory| memory.put(memory.load(1)));
    refused("division by zero", |memory| memory.write(0, memory.read(0) / 0));
    refused("the lane is 16", |memory| memory.write(0, memory.load(0).extract(16)));
    refused("no product Elements of i32 and i32 into i32", |memory| {
        memory.store_accumulator(0, memory.load(0).times(memory.load(0), Shape::Elements).sum());
    });
    refused("mask of 16 lanes, found one of 64", |memory| {
        memory.put(memory.load(0).cast::<u8>().is_zero().select(memory.load(0), Vector::zero()));
    });
    refused("no store to a table", |_| kernel::table(&[1, 2]).pointer().write(0, 3));
    refused("more than 6144 instructions", |memory| {
        (0..100_000).for_each(|it| memory.write(0, it))
    });
    refused("argument 1 of `copy` must be a buffer of u8", |_| {
        let copy = Kernel::map("copy", |it: Vector<u8>| it);
        copy.call(&[Input::<i16>::at(0, 32).into(), Output::<u8>::at(64, 64).into()]);
    });
    refused("100 bytes is not a whole number of steps of 64", |_| {
        let copy = Kernel::map("copy", |it: Vector<u8>| it);
        copy.call(&[Input::<u8>::at(0, 100).into(), Output::<u8>::at(128, 100).into()]);
    });
}
