//! The operations that the random kernels leave out.

use bennu_tests::dataflow::noise;
use bennu_toolchain::kernel::{
    self, I4, Int, Intrinsic, Lookup, Mask, Rounding, Saturation, Scale, Var, Vector,
};

use super::{lane, packed, run};

/// Holds a function of two vectors to one of a lane's number and the two vectors' bytes.
#[track_caller]
fn check(
    bits: usize,
    traced: fn(Vector<u8>, Vector<u8>) -> Vector<u8>,
    plain: impl Fn(usize, &[u8]) -> i64,
) {
    let input = noise(5, 128);
    let result = run(&input, 64, move |input, output| {
        output.store(0, traced(input.load(0), input.load(64)))
    });
    assert_eq!(result, packed(bits, (0..512 / bits).map(|at| plain(at, &input))));
}

#[test]
fn lane_arithmetic() {
    check(8, |a, b| a.excess_over(b), |at, it| it[at].saturating_sub(it[64 + at]).into());
    check(32, |a, _| a.cast::<i32>().abs().cast(), |at, it| lane(it, 32, true, at).abs());
    check(
        8,
        |a, b| a.add_or_sub(b, a.lt(b) ^ a.eq(a)),
        |at, it| {
            let [a, b] = [it[at], it[64 + at]].map(i64::from);
            if a < b { a + b } else { a - b }
        },
    );
    check(
        8,
        |a, b| Mask::from_bits::<u8>([1.into(), a.ge(a).bits()[1]]).select(a, b),
        |at, it| it[if at == 0 || at >= 32 { at } else { 64 + at }].into(),
    );
    check(
        16,
        |a, b| {
            let mut it = Intrinsic::new("vsub_lt.d16");
            let (difference, is_less) = (it.vector::<u16>(), it.mask::<u16>());
            it.read(a).read(b).emit();
            is_less.select(-difference, difference).cast()
        },
        |at, it| (lane(it, 16, false, at) - lane(it, 16, false, 32 + at)).abs(),
    );
}

#[test]
fn lanes_move() {
    check(
        8,
        |a, b| a.push_front(7).push_back(9).insert(3, b.extract(8)),
        |at, it| match at {
            3 => it[72].into(),
            63 => 9,
            _ => it[at].into(),
        },
    );
    check(16, |a, _| a.cast::<u16>().splat_lane(21).cast(), |_, it| lane(it, 16, false, 21));
    check(8, |a, _| a.transpose(8, 8), |at, it| it[at % 8 * 8 + at / 8].into());
    check(
        16,
        |a, _| a.cast::<u16>().transpose(4, 8).cast(),
        |at, it| lane(it, 16, false, at % 4 * 8 + at / 4),
    );
    check(
        8,
        |a, b| Vector::deinterleave([a, b], 8)[1],
        |at, it| it[at / 8 * 16 + 8 + at % 8].into(),
    );
    check(
        8,
        |a, _| a & Vector::constant(&[255, 15]),
        |at, it| [it[0], it[1] & 15, 0][at.min(2)].into(),
    );
}

#[test]
fn widths_change() {
    check(
        8,
        |a, _| a.cast::<I4>().halves()[1].unpack::<i8>().cast(),
        |at, it| lane(&it[32..], 4, true, at),
    );
    check(
        8,
        |a, b| Vector::join([a, b].map(|it| it.cast::<i16>().pack::<i8>(Saturation::Clamp))).cast(),
        |at, it| lane(it, 16, true, at).clamp(-128, 127),
    );
    check(
        32,
        |a, _| {
            a.cast::<i32>()
                .widen::<i64>(4)
                .narrow::<i32>(Scale::new(9, Rounding::HalfEven, Saturation::Wrap))
                .cast()
        },
        |at, it| (lane(it, 32, true, at) as f64 / 32.0).round_ties_even() as i64,
    );
}

#[test]
fn tables_are_looked_up() {
    check(
        32,
        |a, _| {
            Lookup::new(&Vec::from_iter((0..64).map(|it| it * it * 1001)))
                .get(a.cast() & Vector::splat(63))
                .cast()
        },
        |at, it| i64::from(it[4 * at] & 63).pow(2) * 1001,
    );
}

#[test]
fn pointers_walk() {
    let input = noise(1, 4096);
    for (inner, outer) in [(&[(3, 256)][..], 32), (&[(2, 1024), (3, 64)][..], 256)] {
        let result = run(&input, 12 * 32, move |input, output| {
            let walk = input.walk(inner, outer);
            kernel::repeat(12, |_| {
                output.put(input.load_half(0));
                walk.step();
            });
        });
        let start = |step: usize| {
            let (at, rest) = inner
                .iter()
                .fold((0, step), |(at, rest), it| (at + rest % it.0 * it.1 as usize, rest / it.0));
            at + rest * outer as usize
        };
        assert_eq!(
            result,
            Vec::from_iter((0..12).flat_map(|step| &input[start(step)..][..32]).copied())
        );
    }
}

#[test]
fn a_loop_runs_while_its_condition_holds_and_the_timer_sees_it() {
    let result = run(&packed(32, [27; 16]), 64, |input, output| {
        let (start, steps) = (kernel::cycles(), kernel::scratch::<i32>(1).pointer());
        let number = Var::new(input.cast::<i32>().read(0));
        steps.write(0, 0);
        kernel::repeat_while(
            || number.get().ne(1),
            || {
                let now: Int = number.get();
                number.set((now & 1).select(now * 3 + 1, now / 2));
                steps.write(0, steps.read(0) + 1);
            },
        );
        output.write(0, steps.read(0));
        output.write(1, (kernel::cycles() - start).gt(111));
    });
    assert_eq!(result[..2], [111, 1]);
}
