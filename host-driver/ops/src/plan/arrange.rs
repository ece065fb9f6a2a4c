//! Copies, transposes and padding of elements of any size.
//!
//! DMA moves only whole words. Where that is too coarse, cores widen each element to a word, DMA
//! moves those, and cores narrow them again.

use bennu_toolchain::kernel::{Kernel, Vector};

use super::{Move, Plan, Space, View, WORD};
use crate::Result;

fn widen(element: usize) -> Kernel {
    fn doubled(vector: Vector<u8>, bytes: usize) -> [Vector<u8>; 2] {
        Vector::interleave([vector, vector], bytes)
    }
    match element {
        1 => Kernel::map("widen", |x: Vector<u8>| {
            let [[a, b], [c, d]] = doubled(x, 1).map(|half| doubled(half, 2));
            [a, b, c, d]
        }),
        _ => Kernel::map("widen", |x: Vector<u8>| doubled(x, 2)),
    }
}

fn narrow(element: usize) -> Kernel {
    fn halved(pair: [Vector<u8>; 2], bytes: usize) -> Vector<u8> {
        Vector::deinterleave(pair, bytes)[0]
    }
    match element {
        1 => Kernel::map("narrow", |[a, b, c, d]: [Vector<u8>; 4]| {
            halved([halved([a, b], 2), halved([c, d], 2)], 1)
        }),
        _ => Kernel::map("narrow", |pair: [Vector<u8>; 2]| halved(pair, 2)),
    }
}

impl Plan {
    /// Does `moves`, whose targets are apart and together are all of `whole`, the start of a place.
    pub fn arrange(&mut self, moves: &[Move], whole: &View) -> Result<()> {
        let moves: Vec<_> = moves.iter().filter(|it| it.target().elements() > 0).cloned().collect();
        if moves.iter().all(Move::is_aligned) {
            return self.transfer(&moves);
        }
        let (space, whole) = (whole.place.space.meanwhile(), whole.in_whole_words());
        let mut widened: Vec<(View, View)> = Vec::new();
        for one in &moves {
            if let Move::Copy(from, _) = one
                && !widened.iter().any(|it| it.0.place == from.place)
            {
                let all = from.whole_place();
                let wide = self.allocate(space, &all.shape(), WORD)?;
                self.map(&widen(from.element), &[&all], &wide)?;
                widened.push((all, wide));
            }
        }
        let wide = |from: &View| {
            let found = widened.iter().find(|it| it.0.place == from.place);
            from.over(&found.expect("every source was widened").1)
        };
        if let [Move::Copy(from, to)] = &moves[..]
            && to.is_contiguous()
        {
            return self.map(&narrow(to.element), &[&wide(from)], to);
        }
        let gathered = self.allocate(space, &whole.shape(), WORD)?;
        let filled = moves.iter().map(|it| it.target().elements()).sum();
        let spare = Move::Fill(0, gathered.slice(0, filled..gathered.len(0)));
        let moves = moves.iter().map(|one| match one {
            Move::Copy(from, to) => Move::Copy(wide(from), to.over(&gathered)),
            Move::Fill(bits, to) => Move::Fill(*bits, to.over(&gathered)),
        });
        let moves: Vec<_> = moves.chain([spare]).filter(|it| it.target().elements() > 0).collect();
        self.transfer(&moves)?;
        self.map(&narrow(whole.element), &[&gathered], &whole)
    }

    /// Copies the elements of `from`, in order, to all of the dense `to`.
    pub fn copy(&mut self, from: &View, to: &View) -> Result<()> {
        let is_flat = from.is_contiguous() && from.offset == 0;
        let one = match is_flat {
            true => Move::Copy(from.in_whole_words(), to.in_whole_words()),
            false => Move::Copy(from.clone(), to.clone()),
        };
        self.arrange(&[one], to)
    }

    /// `from` at the corner of a dense array of `shape`, with zeros after it. It is copied only if
    /// it must be.
    pub fn padded(&mut self, from: &View, shape: &[usize], space: Space) -> Result<View> {
        self.surrounded(from, shape, space, &[], 0)
    }

    /// As [`padded`](Self::padded), with `from` after `before[axis]` indices, and `bits` around it.
    pub fn surrounded(
        &mut self,
        from: &View,
        shape: &[usize],
        space: Space,
        before: &[usize],
        bits: u32,
    ) -> Result<View> {
        let is_dense = from.is_contiguous() && from.is_aligned();
        if from.shape() == shape && is_dense && from.place.space.stage() == space.stage() {
            return Ok(from.reshape(shape));
        }
        let to = self.allocate(space, shape, from.element)?;
        self.arrange(&Move::surround(from, &to, before, bits), &to)?;
        Ok(to)
    }

    /// An array of `shape` for a pass to write, of which [`crop`](Self::crop) then puts the corner
    /// into `to`. That is `to` itself if it will do.
    pub fn roomy(&mut self, to: &View, shape: &[usize]) -> Result<View> {
        match to.shape() == shape && to.is_contiguous() {
            true => Ok(to.reshape(shape)),
            false => self.allocate(super::SCRATCH, shape, to.element),
        }
    }

    /// Finishes what [`roomy`](Self::roomy) began. `to` may be a dense array with its axes reordered.
    pub fn crop(&mut self, roomy: &View, to: &View) -> Result<()> {
        if roomy.place == to.place {
            return Ok(());
        }
        let mut order = Vec::from_iter(0..to.axes.len());
        order.sort_by_key(|&axis| std::cmp::Reverse(to.axes[axis].1));
        self.copy(&roomy.corner(&to.shape()).permute(&order), &to.permute(&order))
    }
}

impl Move {
    /// The moves that put `from` into `to` after `before[axis]` indices, and `bits` all around it.
    pub fn surround(from: &View, to: &View, before: &[usize], bits: u32) -> Vec<Self> {
        let (mut moves, mut inner) = (Vec::new(), to.clone());
        for axis in 0..to.axes.len() {
            let start = before.get(axis).copied().unwrap_or(0);
            let end = start + from.len(axis);
            let sides = [0..start, end..to.len(axis)];
            moves.extend(sides.map(|side| Self::Fill(bits, inner.slice(axis, side))));
            inner = inner.slice(axis, start..end);
        }
        moves.push(Self::Copy(from.clone(), inner));
        moves
    }
}
