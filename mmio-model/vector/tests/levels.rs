//! Every SIMD level that this host has must give the bits of the plain definitions.

use bennu_vector::Width::{Bits4, Bits8, Bits16, Bits32, Bits64};
use bennu_vector::*;
use zerocopy::IntoBytes;

/// SplitMix64, with a taste for the values at which arithmetic goes wrong.
struct Random(u64);

impl Random {
    fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    fn below(&mut self, limit: u32) -> u32 {
        (self.next() % u64::from(limit)) as u32
    }

    fn flip(&mut self) -> bool {
        self.below(2) == 0
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len() as u32) as usize]
    }

    fn fill<const N: usize>(&mut self, size: usize, lane: impl Fn(&mut Self) -> u64) -> [W; N] {
        let mut vector = [W::ZERO; N];
        for bytes in vector.as_mut_bytes().chunks_mut(size) {
            bytes.copy_from_slice(&lane(self).to_le_bytes()[..size]);
        }
        vector
    }

    /// Lanes of some width that are random, extreme, or near a power of two.
    fn integers<const N: usize>(&mut self) -> [W; N] {
        let (size, style) = (self.pick(&[1, 2, 4, 8]), self.below(5));
        let (bits, top) = (8 * size as u32, 1u64 << (8 * size - 1));
        let (power, constant) = (1u64 << self.below(bits), self.pick(&[top, top - 1, !0]));
        self.fill(size, |random| match style {
            0 => random.next(),
            1 => random.pick(&[0, 1, !0, top, top - 1]),
            2 => constant,
            3 => (random.next() as i64 >> (64 - bits + power.ilog2())) as u64,
            _ => power
                .wrapping_mul(u64::from(random.below(7)).wrapping_sub(3))
                .wrapping_add(random.pick(&[0, 0, 1, !0])),
        })
    }

    /// bf16 (`size` 2) or fp32 (4) lanes around `2^centre`, in a style that several operands share.
    fn floats<const N: usize>(&mut self, size: usize, style: u32, centre: i32) -> [W; N] {
        let integer_bits = 1 + self.below(if size == 2 { 14 } else { 26 });
        let spread = self.pick(&[1, 4, 30]);
        self.fill(size, |random| {
            let sign = random.below(2) << 31;
            let exponent = (127 + centre + random.below(spread) as i32).clamp(0, 255) as u32;
            let (any, bit) = (random.below(1 << 23), 1 << random.below(23));
            let fraction = random.pick(&[any, any, 0, bit, (1 << 23) - 1]);
            let bits = match style {
                0 if random.below(200) == 0 => 0.5f32.to_bits(),
                0 | 1 if random.below(4) == 0 => 1f32.to_bits(),
                0 | 1 => (random.below(1 << integer_bits) as f32).to_bits(),
                2 if random.below(40) == 0 => random.pick(&[0, 255 << 23]) | fraction,
                _ if random.below(8) == 0 => 0,
                _ => exponent << 23 | fraction,
            };
            u64::from((sign | bits) >> (32 - 8 * size))
        })
    }

    fn special_floats<const N: usize>(&mut self, size: usize) -> [W; N] {
        let (style, centre) = (self.below(4), self.pick(&[-128, -20, 0, 29, 126]));
        self.floats(size, style, centre)
    }

    /// A configuration word with the given shape bits, which mostly negates no slots.
    fn control(&mut self, key: u32) -> (u32, MacControl) {
        let others = self.next() as u32 & self.pick(&[0x0301, 0x3f01, !MacShape::KEY_MASK]);
        (key | others, MacOp::Mac.control(key | others))
    }

    fn flags(&mut self) -> FloatFlags {
        FloatFlags::from_bits(if self.below(8) == 0 { self.below(32) } else { 0 })
    }
}

/// Makes a test that runs `$body` for many seeds on each level. In it, `same!(method(..))` compares
/// a call with the plain one.
macro_rules! differential {
    ($name:ident, $seeds:literal, |$random:ident, $same:ident| $body:block) => {
        #[test]
        fn $name() {
            fn check<D: Datapath + std::fmt::Debug>(level: D) {
                for seed in 0..$seeds {
                    let $random = &mut Random(seed);
                    macro_rules! $same {
                        ($method:ident $arguments:tt) => {
                            $same!($method<_> $arguments)
                        };
                        ($method:ident<$result:ty> $arguments:tt) => {
                            let (got, want): ($result, $result) =
                                (level.$method $arguments, Plain.$method $arguments);
                            assert_eq!(got, want, "{} on {level:?}, seed {seed}", stringify!($method));
                        };
                    }
                    $body
                }
            }
            for level in SimdLevel::available() {
                match level {
                    #[cfg(target_arch = "x86_64")]
                    SimdLevel::Avx2 => check(Avx2::detect().expect("it is available")),
                    #[cfg(target_arch = "x86_64")]
                    SimdLevel::Avx512 => check(Avx512::detect().expect("it is available")),
                    _ => check(Portable),
                }
            }
        }
    };
}

differential!(lane_arithmetic, 5000, |random, same| {
    use LaneOp::*;
    let ops =
        [Add, Sub, And, Or, SubLt, SubGe, MaxLt, MinGe, MaxDiffLt, AbsGtz, NegGtz, NotLtz, Eqz];
    let (op, width, signed) =
        (random.pick(&ops), random.pick(&[Bits8, Bits16, Bits32]), random.flip());
    let (a, b, mask) = (random.integers(), random.integers(), random.next());
    same!(alu(op, width, signed, &a, &b));
    same!(add_sub(width, &a, &b, mask));
    same!(select(width, &a, &b, mask));
    let op = random.pick(&[FloatOp::MaxLt, FloatOp::MinGe]);
    let (a, b) = (random.special_floats(2), random.special_floats(2));
    same!(alu_bf16(op, &a, &b));
});

differential!(lane_moves, 2000, |random, same| {
    let (a, b) = (random.fill(8, Random::next), random.fill(8, Random::next));
    let (width, value) = (random.pick(&[Bits8, Bits16, Bits32, Bits64]), random.next());
    let amount = if random.below(8) == 0 { random.next() as u32 } else { random.below(130) };
    same!(broadcast(width, value));
    same!(extract_broadcast(width, &a, amount));
    same!(insert(width, &a, amount, value));
    same!(push_low(width, &a, value));
    same!(push_high(width, &a, value));
    same!(shift(&a, &b, amount));
    same!(shift_align(&a, value as u32, &b, amount));
    same!(shuffle(&a, &b, amount));
    same!(broadcast_shuffle(width, value, amount));
});

differential!(integer_conversions, 10000, |random, same| {
    let (signed, saturation) = (random.flip(), Saturation::from_bits(random.below(4)));
    let rounding = Rounding::from_bits(random.below(16));
    let limit = random.pick(&[4, 32, 64]);
    let shift = random.below(limit);
    let double = Scaling { narrow: random.pick(&[Bits16, Bits32]), signed, shift, saturation };
    let quadruple = Scaling { narrow: random.pick(&[Bits8, Bits16]), ..double };
    let (w, x, acc): ([W; 1], X, Acc) = (random.integers(), random.integers(), random.integers());
    same!(ups<(X, bool)>(double, &w));
    same!(ups<(Acc, bool)>(double, &x));
    same!(ups<(Acc, bool)>(quadruple, &w));
    same!(srs<([W; 1], bool)>(double, rounding, &x));
    same!(srs<(X, bool)>(double, rounding, &acc));
    same!(srs<([W; 1], bool)>(quadruple, rounding, &acc));
    let narrow = random.pick(&[Bits4, Bits8]);
    same!(pack(narrow, signed, saturation, &x));
    same!(unpack(narrow, signed, &w[0]));
});

differential!(float_conversions, 5000, |random, same| {
    let ([w], x) = (random.special_floats(2), random.special_floats(4));
    let (rounding, shift) = (Rounding::from_bits(random.below(16)), random.below(64));
    let enabled = random.flags();
    same!(to_fp32(&w));
    same!(to_bf16(rounding, &x, enabled));
    same!(floor(&w, shift, enabled));
});

differential!(integer_multiplications, 20000, |random, same| {
    // Most keys with a float `amode` are reserved, so draw fewer of those.
    let key = random.below(256) & random.pick(&[0xfa, 0x7a, 0x3a, MacShape::KEY_MASK]);
    let (word, control) = random.control(key);
    let (a, b, first, second): (Y, X, Acc, Acc) =
        (random.integers(), random.integers(), random.integers(), random.integers());
    let addends = Addends { first: &first, second: random.flip().then_some(&second) };
    same!(mac(MacShape::decode(word), control, &[a[0], a[1]], &b, addends));
    same!(accumulate(control, addends));

    let key = random.pick(&[0x20, 0xa8, 0x52, 0xba, key]);
    let (_, control) = random.control(key);
    let mask = u128::from(random.next() & random.next()) << 64 | u128::from(random.next());
    same!(sparse_mac(control, &a, Sparse { stored: &b, mask }, addends));
});

differential!(float_multiplications, 20000, |random, same| {
    let key = random.pick(&[0x1c, 0x1c, 0x3c, 0x5c, 0x1a]);
    let (word, control) = random.control(key);
    let (style, centre) =
        (random.below(6), random.pick(&[-64, -52, -51, -8, -2, 0, 0, 57, 60, 63]));
    let (a, b): (Y, X) = (random.floats(2, style, centre), random.floats(2, style, centre));
    let offset = random.pick(&[-25, -2, 0, 0, 3, 23]);
    let first = random.floats(4, style, 2 * centre + offset);
    let second = random.floats(4, style, 2 * centre);
    let addends = Addends { first: &first, second: random.flip().then_some(&second) };
    let enabled = random.flags();
    same!(float_mac(FloatShape::decode(word), control, &[a[0], a[1]], &b, addends, enabled));
    same!(float_accumulate(control, addends, enabled));

    let mask = u128::from(random.next() & random.next()) << 64 | u128::from(random.next());
    same!(sparse_float_mac(control, &a, Sparse { stored: &b, mask }, addends, enabled));
});
