//! The plain definitions, on values that can be worked out by hand.

use bennu_vector::Width::{Bits4, Bits8, Bits16, Bits32, Bits64};
use bennu_vector::*;
use zerocopy::{FromBytes, Immutable, IntoBytes};

/// A register whose first lanes are `lanes`, and whose others are zero.
fn vector<T: IntoBytes + Immutable, const N: usize>(lanes: &[T]) -> [W; N] {
    let mut result = [W::ZERO; N];
    lanes.write_to_prefix(result.as_mut_bytes()).expect("the lanes fit");
    result
}

/// The first lanes of a register.
fn first<T: FromBytes, const N: usize>(register: &[W]) -> [T; N] {
    <[T; N]>::read_from_prefix(register.as_bytes()).unwrap().0
}

#[track_caller]
fn assert_starts<T: FromBytes + PartialEq + std::fmt::Debug, const N: usize>(
    register: &[W],
    lanes: [T; N],
) {
    assert_eq!(first::<T, N>(register), lanes);
}

fn counting<const N: usize>(from: u8) -> [W; N] {
    vector(&(from..).take(32 * N).collect::<Vec<u8>>())
}

fn bf16<const N: usize>(values: &[f32]) -> [W; N] {
    vector(&values.iter().map(|value| (value.to_bits() >> 16) as u16).collect::<Vec<_>>())
}

fn scaling(narrow: Width, signed: bool, shift: u32, saturation: Saturation) -> Scaling {
    Scaling { narrow, signed, shift, saturation }
}

const SIGNED: u32 = 0x300;

fn multiply(word: u32, a: &X, b: &X) -> Acc {
    let unused = Addends::one(&[W::ZERO; 4]);
    Plain.mac(MacShape::decode(word), MacOp::Mul.control(word), a, b, unused)
}

#[test]
fn the_lane_adder_wraps_and_compares_by_sign() {
    let (a, b) = (vector(&[127i8, -128, 5, 0]), vector(&[-2i8, 1, 5, 3]));
    let run = |op, signed| {
        let (value, mask) = Plain.alu(op, Bits8, signed, &a, &b);
        (first::<i8, 4>(&value), mask & 0xf)
    };
    assert_eq!(run(LaneOp::SubLt, true), ([-127, 127, 0, -3], 0b1010));
    assert_eq!(run(LaneOp::MaxLt, false), ([-2, -128, 5, 3], 0b1001));
    assert_eq!(run(LaneOp::MinGe, true), ([-2, -128, 5, 0], 0b0101));
    assert_eq!(run(LaneOp::MaxDiffLt, true), ([-127, 0, 0, 0], 0b1010));
    assert_eq!(run(LaneOp::AbsGtz, true), ([127, -128, 5, 0], 0b0101));
    assert_eq!(run(LaneOp::NotLtz, true), ([-128, 127, -6, -1], 0b0010));
    assert_starts(&Plain.add_sub(Bits8, &a, &b, 0b0100), [125i8, -127, 0, 3]);
    assert_starts(&Plain.select(Bits8, &a, &b, 0b1001), [-2i8, -128, 5, 3]);
}

#[test]
fn bf16_comparisons_order_zeros_and_fail_on_nan() {
    let (a, b) = (bf16(&[-0.0, f32::NAN, 1.0, -3.0]), bf16(&[0.0, 1.0, f32::NAN, -4.0]));
    let (larger, less) = Plain.alu_bf16(FloatOp::MaxLt, &a, &b);
    assert_eq!((larger, less), (bf16(&[0.0, f32::NAN, 1.0, -3.0]), 0b0001));
    assert_eq!(Plain.alu_bf16(FloatOp::MinGe, &a, &b).1 & 0xf, 0b1000);
}

#[test]
fn lanes_move_as_named() {
    let (a, b) = (counting(0), counting(64));
    assert_eq!(Plain.extract(Bits8, true, &counting(128), 65), -127i64 as u64);
    assert_starts(&Plain.insert(Bits16, &a, 33, 0xabcd), [0u8, 1, 0xcd, 0xab, 4]);
    assert_starts(&Plain.push_low(Bits8, &a, 9), [9u8, 0, 1]);
    assert_eq!(Plain.push_high(Bits64, &a, 0x4746_4544_4342_4140), counting(8));
    assert_eq!(Plain.shift(&a, &b, 5), counting(5));
    assert_starts(&Plain.shift(&a, &b, 126), [126u8, 127, 0]);
    assert_eq!(Plain.shift(&a, &b, 0x105), [W::ZERO; 2]);
    assert_starts(&Plain.shift_align(&a, 2, &b, 62), [8u8, 9, 64, 65]);
}

#[test]
fn shuffles_transpose() {
    let shuffle = |mode| first::<u8, 6>(&Plain.shuffle(&counting(0), &counting(64), mode));
    assert_eq!(shuffle(1), [1, 3, 5, 7, 9, 11], "T8_64x2_hi");
    assert_eq!(shuffle(19), [32, 33, 96, 97, 34, 35], "T16_2x32_hi");
    assert_eq!(shuffle(25), [4, 5, 12, 13, 20, 21], "T16_16x4_hi");
    assert_eq!(shuffle(35), [0, 8, 16, 24, 32, 40], "T8_8x8");
    assert_eq!(shuffle(38), [2, 3, 0, 1, 6, 7], "T16_1x2_flip");
    assert_eq!(shuffle(64 + 47), [0, 8, 16, 24, 1, 9], "T8_4x8");
    assert_eq!(Plain.shuffle(&counting(7), &counting(64), 50), vector(&[7u8]));
}

#[test]
fn every_rounding_mode() {
    // -2.5, -1.5, -0.25, 0.75, 1.5, 2.5 and 3.
    let quarters: X = vector(&[-10i32, -6, -1, 3, 6, 10, 12]);
    let expected: [(&[u32], [i16; 7]); 12] = [
        (&[0], [-3, -2, -1, 0, 1, 2, 3]),
        (&[1], [-2, -1, 0, 1, 2, 3, 3]),
        (&[2], [-2, -1, 0, 0, 1, 2, 3]),
        (&[3], [-3, -2, -1, 1, 2, 3, 3]),
        (&[4, 6], [-2, -2, 0, 0, 2, 2, 3]),
        (&[5, 7], [-3, -1, -1, 1, 1, 3, 3]),
        (&[8], [-3, -2, 0, 1, 1, 2, 3]),
        (&[9], [-2, -1, 0, 1, 2, 3, 3]),
        (&[10], [-2, -1, 0, 1, 1, 2, 3]),
        (&[11], [-3, -2, 0, 1, 2, 3, 3]),
        (&[12, 14], [-2, -2, 0, 1, 2, 2, 3]),
        (&[13, 15], [-3, -1, 0, 1, 1, 3, 3]),
    ];
    for (modes, lanes) in expected {
        for &mode in modes {
            let by_four = scaling(Bits16, true, 2, Saturation::Wrap);
            let result = Plain.srs::<2, 1>(by_four, Rounding::from_bits(mode), &quarters);
            assert_eq!(result, (vector(&lanes), false), "crRnd {mode}");
        }
    }
}

#[test]
fn narrowing_saturates_and_reports_overflow() {
    use Saturation::*;
    let srs = |signed, shift, saturation, lanes: [i32; 2]| {
        let scaling = scaling(Bits8, signed, shift, saturation);
        let (result, overflow) = Plain.srs::<4, 1>(scaling, Rounding::FLOOR, &vector(&lanes));
        (first::<i8, 2>(&result), overflow)
    };
    assert_eq!(srs(true, 0, Wrap, [300, -128]), ([44, -128], true));
    assert_eq!(srs(true, 0, Clamp, [127, -128]), ([127, -128], false));
    assert_eq!(srs(true, 0, Symmetric, [127, -128]), ([127, -127], true));
    assert_eq!(srs(false, 0, Clamp, [300, -1]), ([-1, 0], true));
    assert_eq!(srs(true, -2i32 as u32, Wrap, [3, -5]), ([12, -20], false));

    let pack =
        |signed, saturation| Plain.pack(Bits4, signed, saturation, &vector(&[20i8, -8])).0[0];
    assert_eq!(
        [Wrap, Clamp, Reserved, Symmetric].map(|mode| pack(true, mode)),
        [0x84, 0x87, 0x84, 0x97]
    );
    assert_eq!(pack(false, Reserved), 0xff);
}

#[test]
fn widening_extends_and_saturates() {
    let source: [W; 1] = vector(&[0x8000u16, 3]);
    let ups =
        |signed, saturation| Plain.ups::<1, 2>(scaling(Bits16, signed, 16, saturation), &source);
    assert_eq!(ups(true, Saturation::Symmetric), (vector(&[i32::MIN, 3 << 16]), false));
    assert_eq!(ups(false, Saturation::Wrap), (vector(&[i32::MIN, 3 << 16]), true));
    assert_eq!(ups(false, Saturation::Clamp), (vector(&[i32::MAX, 3 << 16]), true));
    let [nibbles] = vector(&[0x9fu8]);
    assert_eq!(Plain.unpack(Bits4, true, &nibbles), vector(&[-1i8, -7]));
    assert_eq!(Plain.unpack(Bits4, false, &nibbles), vector(&[15i8, 9]));
}

#[test]
fn float_conversions_and_their_flags() {
    let narrow = |bits: u32| {
        let (result, flags) =
            Plain.to_bf16(Rounding::NEAREST_EVEN, &vector(&[bits; 16]), FloatFlags::ALL);
        (first::<u16, 1>(&[result])[0], flags)
    };
    assert_eq!(narrow(0xbf81_8000), (0xbf82, FloatFlags::NONE));
    assert_eq!(narrow(0x7f7f_ffff), (0x7f80, FloatFlags::INFINITE | FloatFlags::HUGE));
    assert_eq!(narrow(0x8000_0001), (0x8000, FloatFlags::ZERO | FloatFlags::TINY));
    assert_eq!(narrow(0x7f80_ffff), (0x7f81, FloatFlags::INVALID));

    let [source] = bf16(&[2.75, -2.75, 1e20, f32::NAN]);
    let floors = vector(&[5, -6, i32::MAX, i32::MAX]);
    assert_eq!(Plain.floor(&source, 1, FloatFlags::HUGE), (floors, FloatFlags::HUGE));
    assert_starts(&Plain.floor(&source, 63, FloatFlags::NONE).0, [1, -2]);
}

#[test]
fn the_multiplier_pairs_elements_by_shape() {
    let (ramp, taps) = (counting(0), vector(&[1i8, 0, -1]));
    // B has 1 at row 0 of column 0, and -1 at row 0 of column 2.
    let matrix: [i32; 11] = first(&multiply(SIGNED | 0x08, &ramp, &taps));
    assert_eq!(matrix, [0, 0, 0, 0, 0, 0, 0, 0, 8, 0, -8]);
    assert_eq!(multiply(SIGNED | 0x88, &ramp, &taps), vector(&[-2i32; 32]), "convolution");
    assert_starts(&multiply(0x28, &ramp, &ramp), [32 * 32, 1 + 33 * 33]); // element-wise

    let ones = vector(&[u32::MAX; 16]);
    assert_eq!(multiply(0x02, &ones, &ones), vector(&[2 * 0xffff_ffff * 0xffff_i64; 16]));
    assert_eq!(multiply(SIGNED | 0x02, &ones, &ones), vector(&[2i64; 16]));
    assert_eq!(multiply(0xf8, &ones, &ones), [W::ZERO; 4], "reserved");
}

#[test]
fn negated_slots_make_complex_products() {
    let (a, b) = (vector(&[3i16, 4]), vector(&[5i16, 6]));
    assert_starts(&multiply(0x0a_0000 | SIGNED | 0x9a, &a, &b), [-9i64, 38]);
    assert_starts(&multiply(0xa0_0000 | SIGNED | 0x9a, &a, &b), [39i64, -2]); // conjugate of A
}

#[test]
fn the_word_flips_the_signs_of_the_instruction() {
    let (a, acc1, acc2) = (vector(&[3i16]), vector(&[100i32]), vector(&[20i32]));
    let run = |op: MacOp, flags: u32| {
        let addends = Addends::two(&acc1, &acc2);
        first::<i32, 1>(&Plain.mac(
            MacShape::I16xI16Elements,
            op.control(0x38 | flags),
            &a,
            &a,
            addends,
        ))[0]
    };
    assert_eq!(run(MacOp::SubMsc, 0), 100 - 20 - 9);
    assert_eq!(run(MacOp::SubMsc, 0x3800), -100 + 20 + 9);
    assert_eq!(run(MacOp::AddMac, 1), 20 + 9);
    assert_eq!(run(MacOp::AddMac, 0x400), (100 << 16) + 20 + 9);
    let negated = |word| Plain.accumulate(MacOp::Neg.control(word), Addends::one(&acc1));
    assert_eq!((negated(0), negated(2)), (vector(&[-100i32]), vector(&[-100i64])));
}

#[test]
fn a_sparse_mask_picks_rows_down_each_column() {
    // Column 0 keeps rows 1 and 3, column 1 only row 2, and column 2 too many.
    let mask = 0b1010 | 0b0100 << 16 | 0b0111 << 32;
    let stored = vector(&[1u8, 1, 1, 0, 0, 0, 0, 0, 10, 10, 10]);
    let (control, unused) = (MacOp::Mul.control(0xa8), Addends::one(&[W::ZERO; 4]));
    let result = Plain.sparse_mac(control, &counting(1), Sparse { stored: &stored, mask }, unused);
    assert_starts(&result, [2 + 40, 30, 0]);
}

#[test]
fn float_terms_are_rounded_before_they_are_summed() {
    let dot = |a: &[f32], addend: f32| {
        let (control, addend) = (MacOp::Mac.control(0x1c), vector(&[addend]));
        let (shape, addends) = (FloatShape::Matrix4x8x4, Addends::one(&addend));
        let (sum, _) =
            Plain.float_mac(shape, control, &bf16(a), &bf16(&[1.0; 32]), addends, FloatFlags::NONE);
        first::<u32, 1>(&sum)[0]
    };
    let big = (1 << 23) as f32;
    assert_eq!(dot(&[1.5, 2.0], 0.25), 3.75f32.to_bits());
    assert_eq!(dot(&[big, -big, 0.5, 1.5], 0.75), 3f32.to_bits(), "0 + 2 + 1");
    assert_eq!(dot(&[f32::MIN_POSITIVE], -1.5 * f32::MIN_POSITIVE), (-0f32).to_bits());
    assert_eq!(dot(&[f32::INFINITY], -1.0), f32::INFINITY.to_bits());
    assert_eq!(dot(&[f32::INFINITY], f32::NEG_INFINITY), 0x7f80_0001);
}

#[test]
fn a_table_read_finds_its_entry_in_either_bank() {
    // Entries 0, 9, 7 and 18 of a table of 16-bit entries at 0x100.
    let [pointers] = vector(&[0u32, 0, 0, 0, 0x100, 0x124, 0x11c, 0x14b]);
    let reads = TableRead::all(Bits16, true, &pointers);
    assert_eq!(reads.map(|read| read.address), [0x100, 0x130, 0x100, 0x150]);
    let bank = first(&counting::<1>(0));
    assert_eq!(reads.map(|read| read.entry(bank)[0]), [0, 2, 14, 4]);
    assert_eq!(
        TableRead::all(Bits64, true, &pointers).map(|read| read.entry(bank)[0]),
        [0, 0, 8, 0]
    );
    assert_eq!(
        TableRead::all(Bits32, true, &pointers).map(|read| read.entry(bank)[0]),
        [0, 0, 12, 4]
    );
}

#[test]
fn compressed_streams_expand_chunk_by_chunk() {
    let primed = |start: u32, stream: &[u8]| {
        let lines: [W; 3] = vector(stream);
        let mut decompressor = Decompressor::default();
        decompressor.reset(start, &lines[0]);
        lines[1..].iter().for_each(|line| decompressor.fill(line));
        decompressor
    };
    let mut bytes = primed(0x104, &[9, 9, 9, 9, 0b101, 0, 0, 0, 7, 8, 0, 0, 0b10, 0, 0, 0, 6]);
    let chunk = bytes.read(Compression::Bytes, 0x104, &W::ZERO);
    assert_eq!(([chunk.data], chunk.next, chunk.underflow), (vector(&[7u8, 0, 8]), 0x10c, false));
    assert_eq!([bytes.read(Compression::Bytes, chunk.next, &W::ZERO).data], vector(&[0u8, 6]));

    let stream = [0b0100_1001, 0b0001_0111, 0, 0, 0, 0, 0, 0, 1, 2, 3, 4];
    let chunk = primed(0, &stream).read(Compression::SparseBytes, 0, &W::ZERO);
    assert_eq!([chunk.data], vector(&[1u8, 2, 0, 3, 0, 0, 4]));
    assert_eq!((chunk.mask, chunk.next, chunk.overflow), (0x1749, 16, true));
    let stream = [0b1000_0011, 0, 0, 0, 0, 0, 0, 0, 1, 2, 3];
    let chunk = primed(0, &stream).read(Compression::SparseHalfWords, 0, &W::ZERO);
    assert_eq!(([chunk.data], chunk.overflow), (vector(&[1u8, 2, 0, 3]), false));
    assert!(primed(0, &stream).read(Compression::SparseBytes, 32, &W::ZERO).underflow);
}
