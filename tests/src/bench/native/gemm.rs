//! Matrix multiplication, blocked for the host's registers.
//!
//! Operands are packed into 32-bit words of four `i8`, two `i16` or one `f32`, so that one kernel
//! serves every format: it keeps a tile of sums in registers, and gives each the host's best
//! multiply-accumulate of a word of A with a vector of words of B. Packing is part of the work.

use std::array;

use bennu_core::SimdLevel;
use bennu_toolchain::samples::{Element, Gemm};

/// The types of a product's operands and of its result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// `i8` to `i32`.
    I8,
    /// `i16` to `i32`.
    I16,
    /// bfloat16 to `f32`.
    Bf16,
    /// bfloat16 to bfloat16, rounded once at the end.
    Bf16ToBf16,
}

/// `C = A * B`, all row-major and little-endian.
#[derive(Clone, Copy, Debug)]
pub struct Product {
    /// The types of the elements.
    pub format: Format,
    /// Rows of A and of C: a multiple of 8.
    pub m: usize,
    /// Columns of A, and rows of B: a multiple of 4.
    pub k: usize,
    /// Columns of B and of C: a multiple of 32.
    pub n: usize,
}

/// How many vectors wide a tile of sums is.
const VECTORS: usize = 2;

impl Product {
    /// The product that a built-in sample of `element`s computes.
    pub fn of_sample(element: Element, gemm: &Gemm) -> Self {
        let (m, k, n) = gemm.shape();
        Self { format: if element == Element::I8 { Format::I8 } else { Format::Bf16 }, m, k, n }
    }

    /// The size of C.
    pub fn result_bytes(&self) -> usize {
        self.m * self.n * if self.format == Format::Bf16ToBf16 { 2 } else { 4 }
    }

    /// Computes `c` with the host's best instructions.
    pub fn compute(&self, a: &[u8], b: &[u8], c: &mut [u8]) {
        self.compute_at(SimdLevel::best(), a, b, c);
    }

    #[allow(unsafe_code)]
    fn compute_at(&self, level: SimdLevel, a: &[u8], b: &[u8], c: &mut [u8]) {
        assert!(self.m.is_multiple_of(8) && self.k.is_multiple_of(4) && self.n.is_multiple_of(32));
        assert_eq!(c.len(), self.result_bytes());
        let job = Job { product: *self, a, b, c };
        match level.min(SimdLevel::best()) {
            // SAFETY: the host has this level, which includes the function's features.
            #[cfg(target_arch = "x86_64")]
            SimdLevel::Avx512 => unsafe { x86::avx512(job) },
            // SAFETY: as above.
            #[cfg(target_arch = "x86_64")]
            SimdLevel::Avx2 => unsafe { x86::avx2(job) },
            _ => portable(job),
        }
    }
}

struct Job<'a> {
    product: Product,
    a: &'a [u8],
    b: &'a [u8],
    c: &'a mut [u8],
}

fn portable(job: Job) {
    type Vector = [u32; 4];
    fn lanes(step: impl Fn(u32, u32, u32) -> u32) -> impl Fn(Vector, Vector, Vector) -> Vector {
        move |sum, a, b| array::from_fn(|lane| step(sum[lane], a[lane], b[lane]))
    }
    let pairs = lanes(|sum, a, b| {
        let product = |shift: u32| i32::from((a >> shift) as i16) * i32::from((b >> shift) as i16);
        sum.wrapping_add_signed(product(0).wrapping_add(product(16)))
    });
    let floats =
        lanes(|sum, a, b| (f32::from_bits(sum) + f32::from_bits(a) * f32::from_bits(b)).to_bits());
    job.by_pairs_or_floats::<4, 4>(pairs, floats);
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use bytemuck::cast;

    use super::{Format, Job};

    #[target_feature(enable = "avx2,fma")]
    pub fn avx2(job: Job) {
        job.by_pairs_or_floats::<4, 8>(
            |sum, a, b| cast(_mm256_add_epi32(cast(sum), _mm256_madd_epi16(cast(a), cast(b)))),
            |sum, a, b| cast(_mm256_fmadd_ps(cast(a), cast(b), cast(sum))),
        );
    }

    #[target_feature(enable = "avx512f,avx512bw,avx512vl,avx512vnni")]
    pub fn avx512(job: Job) {
        if job.product.format == Format::I8 {
            // The instruction takes A unsigned, so A is raised by 128.
            return job.run::<8, 16, 4, 1>(
                |[byte]| byte.into(),
                Some(u32::from_le_bytes([128; 4])),
                |sum, a, b| cast(_mm512_dpbusd_epi32(cast(sum), cast(a), cast(b))),
            );
        }
        job.by_pairs_or_floats::<8, 16>(
            |sum, a, b| cast(_mm512_dpwssd_epi32(cast(sum), cast(a), cast(b))),
            |sum, a, b| cast(_mm512_fmadd_ps(cast(a), cast(b), cast(sum))),
        );
    }
}

/// Adds the products of two vectors of words to a vector of sums, which comes first.
trait Step<const LANES: usize>: Fn([u32; LANES], [u32; LANES], [u32; LANES]) -> [u32; LANES] {}

impl<const LANES: usize, F> Step<LANES> for F where
    F: Fn([u32; LANES], [u32; LANES], [u32; LANES]) -> [u32; LANES]
{
}

impl Job<'_> {
    /// Multiplies integers as pairs of `i16`, and bfloat16 as `f32`.
    #[inline(always)]
    fn by_pairs_or_floats<const ROWS: usize, const LANES: usize>(
        self,
        pairs: impl Step<LANES>,
        floats: impl Step<LANES>,
    ) {
        let bits = |bytes| u32::from(u16::from_le_bytes(bytes));
        match self.product.format {
            Format::I8 => {
                self.run::<ROWS, LANES, 2, 1>(|[byte]| (byte as i8 as u16).into(), None, pairs);
            }
            Format::I16 => self.run::<ROWS, LANES, 2, 2>(bits, None, pairs),
            Format::Bf16 | Format::Bf16ToBf16 => {
                self.run::<ROWS, LANES, 1, 2>(|bytes| bits(bytes) << 16, None, floats);
            }
        }
    }

    /// Computes the product in tiles `ROWS` high. A word holds `DEPTH` elements, each of which is
    /// the `field` made from its `BYTES`. `offset` has the sign bits to flip in each word of A,
    /// which raises its elements; the sums start lower to make up for that.
    #[inline(always)]
    fn run<const ROWS: usize, const LANES: usize, const DEPTH: usize, const BYTES: usize>(
        self,
        field: impl Fn([u8; BYTES]) -> u32,
        offset: Option<u32>,
        step: impl Step<LANES>,
    ) {
        let Product { format, m, k, n } = self.product;
        let (depth, width) = (k / DEPTH, VECTORS * LANES);
        let placed = |element, place: usize| field(element) << (place * 32 / DEPTH);

        let mut a = vec![0; m * depth];
        for (word, elements) in a.iter_mut().zip(self.a.as_chunks().0.as_chunks::<DEPTH>().0) {
            let packed = (0..DEPTH).fold(0, |word, place| word | placed(elements[place], place));
            *word = packed ^ offset.unwrap_or(0);
        }

        let b = self.b.as_chunks().0;
        let mut panel = vec![Aligned([[0; LANES]; VECTORS]); depth];
        for column in (0..n).step_by(width) {
            for (index, Aligned(vectors)) in panel.iter_mut().enumerate() {
                let mut words = [[0; LANES]; VECTORS];
                for place in 0..DEPTH {
                    let row = &b[(index * DEPTH + place) * n + column..][..width];
                    for (word, &element) in words.as_flattened_mut().iter_mut().zip(row) {
                        *word |= placed(element, place);
                    }
                }
                *vectors = words;
            }
            let mut start = [[0; LANES]; VECTORS];
            if let Some(offset) = offset {
                let [excess] = tile(&vec![offset; depth], &panel, start, &step);
                start = excess.map(|sums| sums.map(u32::wrapping_neg));
            }
            for (top, a) in (0..).step_by(ROWS).zip(a.chunks_exact(ROWS * depth)) {
                let sums: [_; ROWS] = tile(a, &panel, start, &step);
                for (row, sums) in (top..).zip(&sums) {
                    store(format, sums.as_flattened(), self.c, row * n + column);
                }
            }
        }
    }
}

/// One row of a tile.
type Line<const LANES: usize> = [[u32; LANES]; VECTORS];

/// Keeps vector loads within cache lines.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Aligned<T>(T);

/// The sums of `ROWS` packed rows of A with a panel of B.
#[inline(always)]
fn tile<const ROWS: usize, const LANES: usize>(
    a: &[u32],
    panel: &[Aligned<Line<LANES>>],
    start: Line<LANES>,
    step: &impl Step<LANES>,
) -> [Line<LANES>; ROWS] {
    let mut rows = [a; ROWS];
    for (index, row) in rows.iter_mut().enumerate() {
        *row = &a[index * panel.len()..][..panel.len()];
    }
    let mut sums = [start; ROWS];
    for (index, Aligned(b)) in panel.iter().enumerate() {
        for row in 0..ROWS {
            let a = [rows[row][index]; LANES];
            for vector in 0..VECTORS {
                sums[row][vector] = step(sums[row][vector], a, b[vector]);
            }
        }
    }
    sums
}

/// Writes `sums` to C from its element `first` on.
#[inline(always)]
fn store(format: Format, sums: &[u32], c: &mut [u8], first: usize) {
    if format == Format::Bf16ToBf16 {
        for (out, sum) in c.as_chunks_mut().0[first..][..sums.len()].iter_mut().zip(sums) {
            let nearest_even = sum.wrapping_add(0x7FFF + (sum >> 16 & 1)) >> 16;
            *out = (nearest_even as u16).to_le_bytes();
        }
    } else {
        for (out, sum) in c.as_chunks_mut().0[first..][..sums.len()].iter_mut().zip(sums) {
            *out = sum.to_le_bytes();
        }
    }
}

#[cfg(test)]
mod tests {
    use half::bf16;

    use super::*;

    fn results(product: Product, a: &[u8], b: &[u8]) -> impl Iterator<Item = Vec<u8>> {
        SimdLevel::available().map(move |level| {
            let mut c = vec![0xA5; product.result_bytes()];
            product.compute_at(level, a, b, &mut c);
            c
        })
    }

    #[test]
    fn every_level_agrees_with_the_samples_references() {
        for element in [Element::I8, Element::Bf16] {
            let gemm = Gemm::new(element, 2, 32).unwrap();
            let (a, b) = gemm.operands(1);
            let expected = gemm.reference(&a, &b);
            for result in results(Product::of_sample(element, &gemm), &a, &b) {
                assert!(gemm.agrees(&result, &expected), "{element:?}");
            }
        }
    }

    #[test]
    fn every_level_multiplies_i16_and_rounds_to_bfloat16() {
        let (m, k, n) = (16, 12, 64);
        let mut random = fastrand::Rng::with_seed(1);
        // Small enough for bfloat16 to hold each operand, and `f32` each sum.
        let [a, b] = [m * k, k * n]
            .map(|count| (0..count).map(|_| random.i16(-256..=256)).collect::<Vec<_>>());
        let term = |at, index| i32::from(a[at / n * k + index]) * i32::from(b[index * n + at % n]);
        let sums =
            (0..m * n).map(|at: usize| (0..k).map(|index: usize| term(at, index)).sum::<i32>());
        let check = |format, encode: &dyn Fn(i16) -> [u8; 2], expected: Vec<u8>| {
            let [a, b] =
                [&a, &b].map(|matrix| matrix.iter().copied().flat_map(encode).collect::<Vec<_>>());
            let mut results = results(Product { format, m, k, n }, &a, &b);
            assert!(results.all(|result| result == expected), "{format:?}");
        };
        let rounded = |value: i32| bf16::from_f32(value as f32).to_le_bytes();
        check(Format::I16, &i16::to_le_bytes, sums.clone().flat_map(i32::to_le_bytes).collect());
        check(Format::Bf16ToBf16, &|value| rounded(value.into()), sums.flat_map(rounded).collect());
    }
}
