//! Seeded random kernels, beside the same work in plain Rust.

use std::sync::Arc;

use bennu_tests::dataflow::noise;
use bennu_toolchain::kernel::{self, Accumulator, Function, Int, Pointer, Shape, Var, Vector};
use fastrand::Rng;

use super::run;

/// The vectors in the input, and in the part of the output that statements use.
const VECTORS: usize = 16;
const WORDS: usize = 16 * VECTORS;

type Lanes = [i16; 32];

/// Each operand is the number of a variable. The first is the one that changes.
#[derive(Clone, Debug)]
enum Statement {
    Scalar(u8, [usize; 3]),
    WithConstant(u8, [usize; 2], i32),
    Vector(u8, [usize; 3]),
    /// A chain through values that are no variables.
    Chain([usize; 4]),
    Splat([usize; 2]),
    Extract([usize; 3]),
    Mac([usize; 3]),
    Widen([usize; 2]),
    Narrow([usize; 2], i32),
    Load([usize; 2], bool),
    Store([usize; 2]),
    Read([usize; 2], bool),
    Write([usize; 2]),
    WriteByte([usize; 2]),
    Call([usize; 3]),
    /// The count is a constant, or else the low bits of a variable. The index goes into a variable.
    Repeat(Result<i32, usize>, usize, Vec<Statement>),
    Either(usize, [Vec<Statement>; 2]),
}

#[derive(Clone, Copy)]
struct Counts {
    scalars: usize,
    vectors: usize,
    sums: usize,
}

fn statements(random: &mut Rng, counts: Counts, depth: usize) -> Vec<Statement> {
    use Statement::*;
    let length = random.usize(1..if depth == 0 { 10 } else { 12 });
    Vec::from_iter((0..length).map(|_| {
        let [r, s, t] = [(); 3].map(|()| random.usize(..counts.scalars));
        let [v, w, x, y] = [(); 4].map(|()| random.usize(..counts.vectors));
        let a = random.usize(..counts.sums);
        match random.u8([0..40, 0..28, 0..25][depth].clone()) {
            0..3 => Scalar(random.u8(..13), [r, s, t]),
            3..5 => WithConstant(random.u8(..14), [r, s], random.i32(..) >> random.u8(..32)),
            5..9 => Vector(random.u8(..9), [v, w, x]),
            9..11 => Chain([v, w, x, y]),
            11 => Splat([v, r]),
            12 => Extract([r, v, s]),
            13..15 => Mac([a, v, w]),
            15 => Widen([a, v]),
            16 => Narrow([v, a], random.i32(0..20)),
            17..20 => Load([v, r], random.bool()),
            20..22 => Store([v, r]),
            22 => Read([r, s], random.bool()),
            23 => Write([r, s]),
            24 => WriteByte([r, s]),
            25 if random.u8(..4) == 0 => Call([r, s, t]),
            25 | 28..30 => Either(r, [(); 2].map(|()| statements(random, counts, 2))),
            _ => {
                let count = if random.bool() { Ok(random.i32(0..24)) } else { Err(s) };
                Repeat(count, r, statements(random, counts, depth + 1))
            }
        }
    }))
}

struct Traced {
    scalars: Vec<Var<Int>>,
    vectors: Vec<Var<Vector<i16>>>,
    sums: Vec<Var<Accumulator<i32>>>,
    /// The output, and the input.
    memory: [Pointer<u8>; 2],
    functions: [Function<1>; 2],
}

struct Plain {
    scalars: Vec<i32>,
    vectors: Vec<Lanes>,
    sums: Vec<[i32; 32]>,
    memory: [Vec<u8>; 2],
}

fn traced_scalar(operator: u8, a: Int, b: Int) -> Int {
    match operator {
        0 => a + b,
        1 => a - b,
        2 => a * b,
        3 => a & b,
        4 => a | b,
        5 => a ^ b,
        6 => a << (b & 31),
        7 => a >> (b & 31),
        8 => a.logical_shr(b & 31),
        9 => a.min(b),
        10 => a.le(b) + a.below(b) * 2,
        11 => (a & 1).select(b, !a),
        12 => a.abs() - b.leading_zeros(),
        _ => a % (b | 1) + a / (b | 1),
    }
}

fn plain_scalar(operator: u8, a: i32, b: i32) -> i32 {
    match operator {
        0 => a.wrapping_add(b),
        1 => a.wrapping_sub(b),
        2 => a.wrapping_mul(b),
        3 => a & b,
        4 => a | b,
        5 => a ^ b,
        6 => a << (b & 31),
        7 => a >> (b & 31),
        8 => (a as u32 >> (b & 31)) as i32,
        9 => a.min(b),
        10 => i32::from(a <= b) + i32::from((a as u32) < b as u32) * 2,
        11 => [!a, b][a as usize & 1],
        12 => a.wrapping_abs().wrapping_sub(b.leading_zeros() as i32),
        _ => a.wrapping_rem(b | 1).wrapping_add(a.wrapping_div(b | 1)),
    }
}

fn traced_vector(operator: u8, a: Vector<i16>, b: Vector<i16>) -> Vector<i16> {
    match operator {
        0 => a + b,
        1 => a - b,
        2 => a ^ b,
        3 => a.min(b),
        4 => (a.lt(b) & !(a & b).is_zero()).select(-a, !b),
        5 => a.window(b, 5),
        6 => Vector::interleave([a, b], 1)[1],
        7 => Vector::join([b.halves()[1], a.halves()[0]]),
        _ => a.cast::<i8>().halves()[1].unpack::<i16>() + b,
    }
}

fn plain_vector(operator: u8, a: Lanes, b: Lanes) -> Lanes {
    std::array::from_fn(|at| match operator {
        0 => a[at].wrapping_add(b[at]),
        1 => a[at].wrapping_sub(b[at]),
        2 => a[at] ^ b[at],
        3 => a[at].min(b[at]),
        4 if a[at] < b[at] && a[at] & b[at] != 0 => a[at].wrapping_neg(),
        4 => !b[at],
        5 => [a, b][(at + 5) / 32][(at + 5) % 32],
        6 => [a, b][at % 2][16 + at / 2],
        7 => [b, a][at / 16][(at + 16) % 32],
        _ => b[at].wrapping_add((a[16 + at / 2].to_le_bytes()[at % 2] as i8).into()),
    })
}

impl Traced {
    fn run(&self, statements: &[Statement]) {
        let Self { scalars, vectors, sums, memory, functions } = self;
        let (r, v) = (|it: usize| scalars[it].get(), |it: usize| vectors[it].get());
        let (lanes, words) = (memory.map(Pointer::cast::<i16>), memory.map(Pointer::cast::<i32>));
        for statement in statements {
            match *statement {
                Statement::Scalar(op, [to, a, b]) => scalars[to].set(traced_scalar(op, r(a), r(b))),
                Statement::WithConstant(op, [to, a], b) => {
                    scalars[to].set(traced_scalar(op, r(a), b.into()))
                }
                Statement::Vector(op, [to, a, b]) => vectors[to].set(traced_vector(op, v(a), v(b))),
                Statement::Chain([to, a, b, c]) => {
                    vectors[to].set(
                        (v(a) - v(b)).times(v(c), Shape::Elements).sum::<i32>().narrow::<i16>(15)
                            + v(a),
                    );
                }
                Statement::Splat([to, a]) => vectors[to].set(Vector::splat(r(a))),
                Statement::Extract([to, a, at]) => scalars[to].set(v(a).extract(r(at) & 31)),
                Statement::Mac([to, a, b]) => {
                    sums[to].set(sums[to].get() + v(a).times(v(b), Shape::Elements))
                }
                Statement::Widen([to, a]) => sums[to].set(v(a).widen(3)),
                Statement::Narrow([to, a], shift) => vectors[to].set(sums[a].get().narrow(shift)),
                Statement::Load([to, at], from) => {
                    vectors[to].set(lanes[from as usize].load((r(at) & 15) * 32))
                }
                Statement::Store([a, at]) => lanes[0].store((r(at) & 15) * 32, v(a)),
                Statement::Read([to, at], from) => {
                    scalars[to].set(words[from as usize].read(r(at) & 255))
                }
                Statement::Write([a, at]) => words[0].write(r(at) & 255, r(a)),
                Statement::WriteByte([a, at]) => memory[0].write(r(at) & 1023, r(a)),
                Statement::Call([to, a, b]) => {
                    scalars[to].set(Function::call_from(functions, r(a) & 3, [r(b)]))
                }
                Statement::Repeat(count, to, ref body) => {
                    kernel::repeat(count.map_or_else(|it| (r(it) & 31) - 4, Int::from), |index| {
                        scalars[to].set(index);
                        self.run(body);
                    });
                }
                Statement::Either(a, [ref odd, ref even]) => {
                    kernel::either(r(a) & 1, || self.run(odd), || self.run(even))
                }
            }
        }
    }
}

impl Plain {
    fn load(&self, memory: usize, index: usize) -> Lanes {
        std::array::from_fn(|at| {
            i16::from_le_bytes(self.memory[memory].as_chunks().0[32 * index + at])
        })
    }

    fn store(&mut self, at: usize, bytes: &[u8]) {
        self.memory[0][at..][..bytes.len()].copy_from_slice(bytes);
    }

    fn run(&mut self, statements: &[Statement]) {
        let narrow = |sum: i32, shift: i32| (sum >> shift).clamp(-32768, 32767) as i16;
        for statement in statements {
            let (r, v) = (self.scalars.clone(), self.vectors.clone());
            match *statement {
                Statement::Scalar(op, [to, a, b]) => {
                    self.scalars[to] = plain_scalar(op, r[a], r[b])
                }
                Statement::WithConstant(op, [to, a], b) => {
                    self.scalars[to] = plain_scalar(op, r[a], b)
                }
                Statement::Vector(op, [to, a, b]) => {
                    self.vectors[to] = plain_vector(op, v[a], v[b])
                }
                Statement::Chain([to, a, b, c]) => {
                    self.vectors[to] = std::array::from_fn(|at| {
                        let product =
                            i32::from(v[a][at].wrapping_sub(v[b][at])) * i32::from(v[c][at]);
                        narrow(product, 15).wrapping_add(v[a][at])
                    });
                }
                Statement::Splat([to, a]) => self.vectors[to] = [r[a] as i16; 32],
                Statement::Extract([to, a, at]) => {
                    self.scalars[to] = v[a][r[at] as usize & 31].into()
                }
                Statement::Mac([to, a, b]) => (0..32).for_each(|at| {
                    self.sums[to][at] =
                        self.sums[to][at].wrapping_add(i32::from(v[a][at]) * i32::from(v[b][at]));
                }),
                Statement::Widen([to, a]) => self.sums[to] = v[a].map(|it| i32::from(it) << 3),
                Statement::Narrow([to, a], shift) => {
                    self.vectors[to] = self.sums[a].map(|it| narrow(it, shift))
                }
                Statement::Load([to, at], from) => {
                    self.vectors[to] = self.load(from.into(), r[at] as usize & 15)
                }
                Statement::Store([a, at]) => {
                    self.store((r[at] as usize & 15) * 64, bytemuck::bytes_of(&v[a]))
                }
                Statement::Read([to, at], from) => {
                    self.scalars[to] = i32::from_le_bytes(
                        self.memory[from as usize].as_chunks().0[r[at] as usize & 255],
                    );
                }
                Statement::Write([a, at]) => {
                    self.store((r[at] as usize & 255) * 4, &r[a].to_le_bytes())
                }
                Statement::WriteByte([a, at]) => self.store(r[at] as usize & 1023, &[r[a] as u8]),
                Statement::Call([to, a, b]) => {
                    self.scalars[to] =
                        if r[a] & 3 == 0 { r[b] ^ 77 } else { (r[b] ^ 77).wrapping_mul(r[b]) };
                }
                Statement::Repeat(count, to, ref body) => {
                    for index in 0..count.unwrap_or_else(|it| (r[it] & 31) - 4) {
                        self.scalars[to] = index;
                        self.run(body);
                    }
                }
                Statement::Either(a, [ref odd, ref even]) => {
                    self.run(if r[a] & 1 == 1 { odd } else { even })
                }
            }
        }
    }
}

#[test]
fn random_kernels_agree_with_plain_rust() {
    let seeds = std::env::var("BENNU_KERNELS").map_or(60, |count| count.parse().unwrap());
    for seed in 0..seeds {
        println!("seed {seed}");
        let mut random = Rng::with_seed(seed);
        // Some have more variables than there are registers.
        let most = if seed % 4 == 0 { [40, 15, 11] } else { [8, 6, 3] };
        let [scalars, vectors, sums] = most.map(|it| random.usize(1..it));
        let program = Arc::new(statements(&mut random, Counts { scalars, vectors, sums }, 0));
        let input = noise(seed, 4 * WORDS);

        let memory = [vec![0; 4 * WORDS], input.clone()];
        let words = input.as_chunks().0.iter().map(|&it| i32::from_le_bytes(it));
        let mut plain = Plain {
            scalars: words.take(scalars).collect(),
            vectors: Vec::new(),
            sums: vec![[0; 32]; sums],
            memory,
        };
        plain.vectors = (0..vectors).map(|at| plain.load(1, at)).collect();
        plain.run(&program);
        let mut expected = plain.memory[0].clone();
        expected.extend(bytemuck::cast_slice(&plain.vectors));
        expected.extend(bytemuck::cast_slice(&plain.sums));
        expected.extend(bytemuck::cast_slice(&plain.scalars));
        expected.resize(expected.len().next_multiple_of(64), 0);

        let result = run(&input, expected.len(), move |input, output| {
            let flip = Function::new("flip", |[a]| a ^ 77);
            let traced = Traced {
                functions: [flip, Function::new("square", |[a]| flip.call([a]) * a)],
                scalars: (0..scalars).map(|at| Var::new(input.cast::<i32>().read(at))).collect(),
                vectors: (0..vectors).map(|at| Var::new(input.load(64 * at).cast())).collect(),
                sums: (0..sums).map(|_| Var::new(Accumulator::zero())).collect(),
                memory: [output, input],
            };
            traced.run(&program);
            let end = output.offset(4 * WORDS).cast::<i32>();
            traced.vectors.iter().for_each(|it| end.put(it.get().cast()));
            for sums in &traced.sums {
                end.store_accumulator(0, sums.get());
                end.advance(32);
            }
            (0..scalars).for_each(|at| end.write(at, traced.scalars[at].get()));
        });
        assert!(result == expected, "seed {seed} is wrong");
    }
}
