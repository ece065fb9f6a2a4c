//! The kernels of flash attention (Dao and others, 2022), for one core's queries and one tile of keys.
//!
//! The scores are made transposed, as keys times queries, so that each query keeps to its own lanes
//! and nothing is summed across lanes. Each query has a *level* that is near its greatest score so
//! far, and weights are relative to that. The level is raised, and the sums rescaled, only when a
//! score passes it by a margin, which soon becomes rare.

use bennu_toolchain::kernel::{
    self, Input, Int, Kernel, Output, Pointer, Rounding, Saturation, Scale, Shape, Var, Vector,
    bf16,
};

use super::multiply::{BLOCK_ROWS, End, Start, Tile, multiply};
use super::real::{self, AS_EXPONENT, Real};

/// The lanes of a block of sums, which is four by four.
const BLOCK: usize = 16;
/// The depth of a block of factors.
const DEEP: usize = 8;
/// No weight is more than two to this power.
const MARGIN: f32 = 4.0;
/// Scores of keys that the mask leaves out, of keys that are out of sight, and the first level.
pub(crate) const MASKED: f32 = -1e30;
const UNSEEN: f32 = -1e33;
pub(crate) const NO_LEVEL: f32 = -1e36;

/// The sizes of one core's work.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Attention {
    pub keys: usize,
    pub queries: usize,
    /// Of queries and keys, and of values.
    pub depth: usize,
    pub value_depth: usize,
    /// A weight is two to the power of a score times this.
    pub slope: f32,
}

impl Attention {
    /// Takes the queries from row `first` of an object like those of keys, and transposes them.
    pub fn take_queries(self, first: usize) -> Kernel {
        Kernel::new("take_queries", move |rows: Input<bf16>, turned: Output<bf16>| {
            let (from, to) = (rows.pointer().offset(first * DEEP), turned.pointer());
            let (strips, strip) = (self.depth / DEEP, self.keys * DEEP);
            kernel::repeat(self.queries / BLOCK_ROWS, |_| {
                let block = from.offset(0);
                kernel::repeat(strips, |_| {
                    to.put(block.load(0).transpose(BLOCK_ROWS, DEEP));
                    block.advance(strip);
                });
                from.advance(BLOCK_ROWS * DEEP);
            });
        })
    }

    pub fn score(self) -> Kernel {
        Kernel::new("score", move |keys: Input<u8>, queries: Input<u8>, scores: Output<u8>| {
            let tile = Tile::new(self.keys, self.depth, self.queries);
            let factors = [keys.pointer(), queries.pointer()];
            multiply::<f32>(tile, factors, Start::Zero, End::Memory(scores.pointer()));
        })
    }

    /// Hides the keys from number `end` of the tile on. If it is causal, query `i` also sees only
    /// those before `i + ahead`.
    pub fn hide(self, is_causal: bool) -> Kernel {
        Kernel::new("hide", move |scores: Output<i32>, end: Int, ahead: Int| {
            let lanes =
                |of: fn(i32) -> i32| Vector::constant(&Vec::from_iter((0..BLOCK as i32).map(of)));
            let (from, to) = (scores.pointer(), scores.pointer());
            kernel::repeat(self.queries / BLOCK_ROWS, |strip| {
                let own = lanes(|it| it % 4) + Vector::splat(ahead + strip * BLOCK_ROWS);
                let limit =
                    if is_causal { own.min(Vector::splat(end)) } else { Vector::splat(end) };
                let keys = Var::new(lanes(|it| it / 4));
                kernel::repeat_independent(self.keys / BLOCK_ROWS, |_| {
                    to.put(keys.get().lt(limit).select(from.next(), real::splat_bits(UNSEEN)));
                    keys.set(keys.get() + Vector::splat(BLOCK_ROWS));
                });
            });
        })
    }

    /// Turns scores into weights, and adds those to the totals.
    pub fn weigh(self) -> Kernel {
        let body = move |scores: Input<f32>,
                         weights: Output<bf16>,
                         levels: Output<f32>,
                         totals: Output<f32>,
                         sums: Output<f32>,
                         is_first: Int| {
            let [scores, level, total, sums] =
                [scores.pointer(), levels.pointer(), totals.pointer(), sums.pointer()];
            let weights = weights.pointer();
            kernel::repeat(self.queries / BLOCK_ROWS, |_| {
                let raise = || self.raise(scores, level, total, sums);
                let weigh = || self.weigh_strip(scores, weights, level, total);
                kernel::when(is_first, raise);
                let (new_total, is_over) = weigh();
                let new_total = Var::new(new_total);
                kernel::when(is_over, || {
                    raise();
                    new_total.set(weigh().0);
                });
                total.store_accumulator(0, new_total.get());
                scores.advance(self.keys * BLOCK_ROWS);
                weights.advance(BLOCK_ROWS * DEEP);
                [level, total, sums].iter().for_each(|it| it.advance(BLOCK));
            });
        };
        Kernel::new("weigh", body)
    }

    /// The weights of four queries. Gives their new totals, and whether a score passed the margin.
    fn weigh_strip(
        self,
        scores: Pointer<f32>,
        weights: Pointer<bf16>,
        level: Pointer<f32>,
        total: Pointer<f32>,
    ) -> (Real, Int) {
        let (from, to, level) = (scores.offset(0), weights.offset(0), level.load_accumulator(0));
        let (total, top) = (Var::new(total.load_accumulator(0)), Var::new(Vector::<bf16>::zero()));
        kernel::repeat(self.keys / DEEP, |_| {
            let above = Vector::join([(); 2].map(|()| {
                let scores = from.load_accumulator(0);
                from.advance(BLOCK);
                (scores - level).to_bf16()
            }));
            top.set(top.get().max(above));
            let block = self.power(above).transpose(DEEP, BLOCK_ROWS);
            total.set(total.get() + block.times(Vector::splat_f32(1.0), Shape::Matrix(4, 8, 4)));
            to.store(0, block);
            to.advance(self.queries * DEEP);
        });
        (total.get(), top.get().gt(Vector::splat_f32(MARGIN / self.slope)).bits()[0])
    }

    /// Raises the levels of four queries to their greatest scores, and rescales what they have summed.
    fn raise(
        self,
        scores: Pointer<f32>,
        level: Pointer<f32>,
        total: Pointer<f32>,
        sums: Pointer<f32>,
    ) {
        // As integers, the greatest float is the greatest, or the least if all are negative.
        let (from, old) = (scores.offset(0).cast::<i32>(), level.cast::<i32>().load(0));
        let (most, least) = (Var::new(old), Var::new(old));
        kernel::repeat(self.keys / BLOCK_ROWS, |_| {
            let bits = from.next();
            most.set(most.get().max(bits));
            least.set(least.get().min(bits));
        });
        let over_rows = |bits: Vector<i32>, pick: fn(Vector<i32>, Vector<i32>) -> Vector<i32>| {
            [8, 4].into_iter().fold(bits, |bits, lanes| pick(bits, bits.window(bits, lanes)))
        };
        let (most, least) =
            (over_rows(most.get(), Vector::max), over_rows(least.get(), Vector::min));
        let new = most.lt(Vector::zero()).select(least, most);
        level.cast().store(0, new);

        let fall = (real::from_bits(old) - real::from_bits(new)).to_bf16();
        let factor = self.power(Vector::join([fall; 2])).transpose(4, 4).halves()[0];
        let rescale = |from: Pointer<f32>, to: Pointer<f32>| {
            to.store_accumulator(0, real::scaled(from.load_accumulator(0), factor).sum());
        };
        rescale(total, total);
        let (from, to) = (sums.offset(0), sums.offset(0));
        kernel::repeat_independent(self.value_depth / 4, |_| {
            rescale(from, to);
            [from, to].iter().for_each(|it| it.advance(self.queries * 4));
        });
    }

    /// Two to the power `x * slope`, within 0.7%: the straight line between whole powers, as the
    /// bits of a bfloat16, less a parabola in the seven bits of its fraction.
    fn power(self, x: Vector<bf16>) -> Vector<bf16> {
        /// The parabola is 0.344 f (1 - f), and this is that in 2⁻¹⁴ths, for f in 128ths.
        const SAG: i32 = 45;
        /// Too small to count, and far enough from the least exponent for any rounding.
        const NOTHING: f32 = -120.0;
        let x = x.max(Vector::splat_f32(NOTHING / self.slope));
        let [slope, zero] = [self.slope, 0.0].map(|it| Vector::splat_f32(it).halves()[0]);
        let line = [[slope, zero], [zero, slope]]
            .map(|half| Real::splat(AS_EXPONENT) + x.times(Vector::join(half), Shape::Pairs));
        let line = real::low_halves(line);
        let fraction = line & Vector::splat(127);
        let times = |a: Vector<i16>, b: Vector<i16>, shift: i32| {
            let scale = Scale::new(shift, Rounding::HalfEven, Saturation::Wrap);
            a.times(b, Shape::Elements).sum::<i32>().narrow::<i16>(scale)
        };
        let arch = times(fraction, Vector::splat(127) - fraction, 0);
        (line - times(arch, Vector::splat(SAG), 14)).cast()
    }

    pub fn gather(self) -> Kernel {
        Kernel::new("gather", move |weights: Input<u8>, values: Input<u8>, sums: Output<u8>| {
            let (tile, sums) =
                (Tile::new(self.queries, self.keys, self.value_depth), sums.pointer());
            let factors = [weights.pointer(), values.pointer()];
            multiply::<f32>(tile, factors, Start::Memory(sums), End::Memory(sums));
        })
    }

    /// Divides the sums by the totals of their weights.
    pub fn conclude(self) -> Kernel {
        Kernel::new("conclude", move |sums: Input<f32>, totals: Input<f32>, out: Output<bf16>| {
            kernel::repeat(self.queries / BLOCK_ROWS, |strip| {
                let by = real::reciprocal(totals.pointer().load_accumulator(strip * BLOCK));
                let (from, to) =
                    (sums.pointer().offset(strip * BLOCK), out.pointer().offset(strip * BLOCK));
                kernel::repeat(self.value_depth / 4, |_| {
                    to.store(0, real::product(from.load_accumulator(0), by).to_bf16());
                    from.advance(self.queries * 4);
                    to.advance(self.queries * 4);
                });
            });
        })
    }
}
