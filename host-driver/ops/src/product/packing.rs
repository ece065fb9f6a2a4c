//! Packs B, and the bias, into the objects that cores take.

use super::{Problem, Tiling};
use crate::Result;
use crate::kernels::multiply::Mode;
use crate::plan::{Move, Plan, View};

impl Plan {
    /// Packs `b`, whose axes are matrix, repeat, tap, depth and column. The result's are matrix,
    /// panel, step of depth and byte. Each object is strips of B and then, if there is one, room
    /// for the panel's bias, which is in the last step's.
    pub(crate) fn pack(
        &mut self,
        problem: &Problem,
        tiling: &Tiling,
        b: &View,
        bias: Option<&View>,
    ) -> Result<View> {
        let (tile, mode, space) = (tiling.tile, Mode::of(problem.factor), b.place.space);
        let (matrices, columns) = (problem.matrices, tiling.columns(problem));
        let shape = [matrices, problem.repeats, tile.taps, tiling.depth(problem), columns];
        let is_ready = b.shape() == shape && b.is_aligned();
        let b = if is_ready { b.clone() } else { self.padded(b, &shape, space.meanwhile())? };
        // Matrix, repeat, tap, step, row, panel, strip, column.
        let b = b.split(4, tile.columns).split(5, mode.columns).split(3, tile.depth);
        let b = b.permute(&[0, 5, 1, 3, 6, 2, 4, 7]);

        let (panels, steps) = (columns / tile.columns, tiling.steps(problem));
        let bytes = tiling.b_bytes(problem);
        let packed = self.allocate(space.for_execution(), &[matrices, panels, steps, bytes], 1)?;
        let weights = tile.rows_of_b() * tile.columns * mode.element;
        let mut moves = vec![Move::Copy(b, packed.slice(3, 0..weights))];
        if let Some(bias) = bias {
            let bias = match bias.shape() == [matrices, columns] {
                true => bias.clone(),
                false => self.padded(bias, &[matrices, columns], bias.place.space.meanwhile())?,
            };
            let bias = match space.stage() == bias.place.space.stage() {
                true => bias,
                false => self.kept(&bias)?,
            };
            let room = packed.slice(3, weights..bytes);
            moves.push(Move::Copy(bias, room.at(2, steps - 1)));
            moves.push(Move::Fill(0, room.slice(2, 0..steps - 1)));
        }
        self.arrange(&moves, &packed)?;
        Ok(packed)
    }

    /// A copy in the persistent buffer of what initialization has.
    fn kept(&mut self, from: &View) -> Result<View> {
        let kept = self.allocate(from.place.space.for_execution(), &from.shape(), from.element)?;
        self.copy(from, &kept)?;
        Ok(kept)
    }

    /// `from`, which is of bfloat16, as `f32`: each element in the high half of a word.
    pub(crate) fn widened(&mut self, from: &View) -> Result<View> {
        let pairs = [&from.shape()[..], &[2]].concat();
        let wide = self.allocate(from.place.space.meanwhile(), &pairs, from.element)?;
        let half = |half| wide.at(pairs.len() - 1, half);
        self.arrange(&[Move::Fill(0, half(0)), Move::Copy(from.clone(), half(1))], &wide)?;
        Ok(View::dense(wide.place, &from.shape(), 2 * from.element))
    }
}
