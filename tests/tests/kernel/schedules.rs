//! What the compiler reaches, and what it says of that.

use bennu_toolchain::kernel::{
    self, Accumulator, Bound, Input, LoopReport, Options, Output, Pointer, Shape, Var, Vector, bf16,
};

fn report(pipelining: bool, body: impl FnOnce([Pointer<bf16>; 3])) -> LoopReport {
    let compiled = kernel::compile(&Options::default().pipelining(pipelining), || {
        let [a, b] = [0x7_0000, 0x7_4000].map(|at| Input::at(at, 8192).pointer());
        body([a, b, Output::at(0x7_8000, 8192).pointer()]);
    });
    compiled.unwrap().loops()[0].clone()
}

fn scale_and_add([a, b, c]: [Pointer<bf16>; 3]) {
    let factor = Vector::splat_f32(1.5);
    kernel::repeat(256, |_| {
        c.put((a.next_half().to_f32() + b.next().times(factor, Shape::Pairs)).to_bf16())
    });
}

#[test]
fn pipelining_fills_the_busiest_unit() {
    let (pipelined, plain) = (report(true, scale_and_add), report(false, scale_and_add));
    assert_eq!((pipelined.interval, &pipelined.bound), (Some(2), &Bound::Bank), "{pipelined}");
    assert!(plain.interval >= Some(18) && plain.bound == Bound::NotPipelined, "{plain}");
    assert_eq!(pipelined.location.file(), file!());
}

#[test]
fn a_sum_waits_for_the_one_before() {
    let found = report(true, |[a, b, c]| {
        let sum = Var::new(Accumulator::<f32>::zero());
        kernel::repeat(256, |_| sum.set(sum.get() + a.next().times(b.next(), Shape::Pairs)));
        c.put(sum.get().to_bf16());
    });
    assert_eq!((found.interval, found.bound), (Some(4), Bound::Recurrence));
}

#[test]
fn a_slot_is_named_when_it_is_the_limit() {
    let found = report(true, |[a, _, c]| {
        kernel::repeat(256, |_| c.put((0..6).fold(a.next().cast::<i16>(), |it, _| it + it).cast()));
    });
    assert_eq!((found.interval, found.bound), (Some(6), Bound::Slot("mv".into())));
}

#[test]
fn a_loop_with_a_lock_is_not_pipelined() {
    let found = report(true, |_| kernel::repeat(9, |_| kernel::acquire(48, -1)));
    assert_eq!((found.interval, found.bound), (None, Bound::Control));
}
