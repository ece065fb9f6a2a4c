//! Tensors during a run: strided views of the host's bytes or of a buffer.
//!
//! A transpose or a reshape only changes the view. Elements move when an operator needs them dense,
//! so a chain of convolutions stays in the array's own layout.

mod element;

use std::sync::Arc;

use bennu::Buffer;

pub(crate) use self::element::Element;
use crate::error::{Error, Result};

/// A dense tensor that ONNX Runtime owns.
pub(crate) struct Raw<'a> {
    pub element: Element,
    pub shape: Vec<usize>,
    pub bytes: &'a [u8],
}

enum Store {
    Host { bytes: Vec<u8>, is_constant: bool },
    Device(Buffer),
}

/// The strides and the offset count elements.
#[derive(Clone)]
pub(crate) struct Tensor {
    store: Arc<Store>,
    pub element: Element,
    pub shape: Vec<usize>,
    pub strides: Vec<usize>,
    pub offset: usize,
}

impl Tensor {
    fn dense(store: Store, element: Element, shape: &[usize]) -> Self {
        let strides = dense_strides(shape);
        Self { store: store.into(), element, shape: shape.into(), strides, offset: 0 }
    }

    pub fn copy_of(raw: &Raw, is_constant: bool) -> Self {
        Self::dense(Store::Host { bytes: raw.bytes.into(), is_constant }, raw.element, &raw.shape)
    }

    pub fn in_buffer(buffer: Buffer, element: Element, shape: &[usize]) -> Self {
        Self::dense(Store::Device(buffer), element, shape)
    }

    /// A tensor on the host, of values in row-major order.
    pub fn of(element: Element, shape: &[usize], values: impl IntoIterator<Item = f64>) -> Self {
        let mut bytes = vec![0; shape.iter().product::<usize>() * element.bytes()];
        let places = bytes.chunks_exact_mut(element.bytes());
        places.zip(values).for_each(|(place, value)| element.write(value, place));
        Self::dense(Store::Host { bytes, is_constant: false }, element, shape)
    }

    /// A float that is the same in every run.
    pub fn number(value: f32) -> Self {
        Self::copy_of(
            &Raw { element: Element::F32, shape: Vec::new(), bytes: &value.to_le_bytes() },
            true,
        )
    }

    pub fn filled(element: Element, shape: &[usize], value: f64) -> Self {
        Self::of(element, &[], [value]).view(shape, vec![0; shape.len()])
    }

    pub fn rank(&self) -> usize {
        self.shape.len()
    }

    pub fn elements(&self) -> usize {
        self.shape.iter().product()
    }

    pub fn buffer(&self) -> Option<&Buffer> {
        if let Store::Device(buffer) = &*self.store { Some(buffer) } else { None }
    }

    /// Whether it is the same in every run.
    pub fn is_constant(&self) -> bool {
        matches!(*self.store, Store::Host { is_constant: true, .. })
    }

    /// Whether the two are known to have the same elements.
    pub fn is_same(&self, other: &Self) -> bool {
        let shares_bytes = || match (&*self.store, &*other.store) {
            _ if Arc::ptr_eq(&self.store, &other.store) => true,
            (Store::Host { bytes, .. }, Store::Host { bytes: others, .. }) => bytes == others,
            _ => false,
        };
        (self.element, &self.shape, &self.strides, self.offset)
            == (other.element, &other.shape, &other.strides, other.offset)
            && shares_bytes()
    }

    pub fn is_dense(&self) -> bool {
        let strides = self.strides.iter().zip(dense_strides(&self.shape));
        self.offset == 0 && strides.zip(&self.shape).all(|((&a, b), &length)| a == b || length == 1)
    }

    /// An axis as ONNX numbers them, from the end if it is negative.
    pub fn axis(&self, axis: i64) -> Result<usize> {
        axis_of(axis, self.rank())
    }

    /// Its axes, from the one whose neighbours are furthest apart in memory.
    pub fn memory_order(&self) -> Vec<usize> {
        let mut order = Vec::from_iter(0..self.rank());
        order.sort_by_key(|&axis| std::cmp::Reverse(self.strides[axis]));
        order
    }

    fn view(&self, shape: &[usize], strides: Vec<usize>) -> Self {
        Self { shape: shape.into(), strides, store: self.store.clone(), ..*self }
    }

    /// The new axis `i` is the old axis `order[i]`.
    pub fn permute(&self, order: &[usize]) -> Self {
        let pick = |from: &[usize]| Vec::from_iter(order.iter().map(|&axis| from[axis]));
        self.view(&pick(&self.shape), pick(&self.strides))
    }

    /// Undoes [`permute`](Self::permute).
    pub fn unpermute(&self, order: &[usize]) -> Self {
        let mut back = Vec::from_iter(0..order.len());
        back.sort_by_key(|&axis| order[axis]);
        self.permute(&back)
    }

    /// Swaps the last two axes, if `does` and there are two.
    pub fn transposed_if(&self, does: bool) -> Self {
        let mut order = Vec::from_iter(0..self.rank());
        if does && let [.., rows, columns] = &mut order[..] {
            std::mem::swap(rows, columns);
        }
        self.permute(&order)
    }

    pub fn slice(&self, axis: usize, start: usize, length: usize) -> Self {
        let mut it = self.clone();
        (it.shape[axis], it.offset) = (length, it.offset + start * it.strides[axis]);
        it
    }

    /// Inserts an axis of one.
    pub fn with_axis(&self, axis: usize) -> Self {
        let mut it = self.clone();
        it.shape.insert(axis, 1);
        it.strides.insert(axis, self.shape.get(axis).map_or(1, |it| it * self.strides[axis]));
        it
    }

    /// Removes an axis of one.
    pub fn without_axis(&self, axis: usize) -> Self {
        self.permute(&Vec::from_iter((0..self.rank()).filter(|&it| it != axis)))
    }

    /// With axes of one before its own, up to `rank`.
    pub fn ranked(&self, rank: usize) -> Self {
        (self.rank()..rank).fold(self.clone(), |it, _| it.with_axis(0))
    }

    pub fn broadcast(&self, shape: &[usize]) -> Result<Self> {
        if broadcast(&self.shape, shape)? != shape {
            return Err(Error::shapes(&self.shape, shape, "do not broadcast to the second"));
        }
        let own = self.ranked(shape.len());
        let strides =
            own.shape.iter().zip(&own.strides).map(|(&n, &it)| if n == 1 { 0 } else { it });
        Ok(self.view(shape, strides.collect()))
    }

    /// The same elements in another shape, unless they would have to move.
    pub fn reshaped(&self, shape: &[usize]) -> Option<Self> {
        let mut strides = dense_strides(shape);
        if self.is_dense() {
            return Some(self.view(shape, strides));
        }
        // From the last axis on, the new ones must cut the old ones up, or join neighbours in memory.
        let mut old = self.shape.iter().zip(&self.strides).filter(|it| *it.0 != 1).rev();
        let (mut left, mut stride) = (1, 1);
        for (axis, &length) in shape.iter().enumerate().rev().filter(|it| *it.1 != 1) {
            while !usize::is_multiple_of(left, length) {
                let (&next, &its_stride) = old.next()?;
                (left == 1 || its_stride == left * stride).then_some(())?;
                (stride, left) = (if left == 1 { its_stride } else { stride }, left * next);
            }
            strides[axis] = stride;
            (stride, left) = (stride * length, left.checked_div(length)?);
        }
        Some(self.view(shape, strides))
    }

    /// Gives `take` each value in row-major order.
    fn each(&self, mut take: impl FnMut(f64)) -> Result<()> {
        fn walk(axes: &[(usize, usize)], at: usize, visit: &mut impl FnMut(usize)) {
            match *axes {
                [] => visit(at),
                [(length, stride)] => (0..length).for_each(|it| visit(at + it * stride)),
                [(length, stride), ref inner @ ..] => {
                    (0..length).for_each(|it| walk(inner, at + it * stride, visit));
                }
            }
        }
        let (element, size) = (self.element, self.element.bytes());
        let axes = Vec::from_iter(self.shape.iter().copied().zip(self.strides.iter().copied()));
        let mut read = |bytes: &[u8]| {
            walk(&axes, self.offset, &mut |at| take(element.read(&bytes[at * size..])));
        };
        match &*self.store {
            Store::Host { bytes, .. } => read(bytes),
            Store::Device(buffer) => read(&buffer.read()?),
        }
        Ok(())
    }

    /// In row-major order.
    pub fn values(&self) -> Result<Vec<f64>> {
        let mut values = Vec::with_capacity(self.elements());
        self.each(|it| values.push(it))?;
        Ok(values)
    }

    pub fn integers(&self) -> Result<Vec<i64>> {
        Ok(self.values()?.into_iter().map(|it| it as i64).collect())
    }

    pub fn scalar(&self) -> Result<f64> {
        match self.elements() {
            1 => Ok(self.values()?[0]),
            _ => Err(Error::Model(format!("a tensor of {:?} is given for one number", self.shape))),
        }
    }

    /// Writes its values densely, as `element`s.
    pub fn write(&self, element: Element, bytes: &mut [u8]) -> Result<()> {
        let mut places = bytes.chunks_exact_mut(element.bytes());
        self.each(|value| element.write(value, places.next().expect("there is room for all")))
    }

    /// Arithmetic on the host, for scales, zero points and masks. The two are broadcast.
    pub fn zip(
        &self,
        other: &Self,
        element: Element,
        of: impl Fn(f64, f64) -> f64,
    ) -> Result<Self> {
        let shape = broadcast(&self.shape, &other.shape)?;
        let (ours, theirs) =
            (self.broadcast(&shape)?.values()?, other.broadcast(&shape)?.values()?);
        Ok(Self::of(element, &shape, ours.into_iter().zip(theirs).map(|(a, b)| of(a, b))))
    }

    /// On the host, with one index left of each axis along which it does not change.
    pub fn shrunk(&self) -> Result<Self> {
        let mut it = self.clone();
        for axis in (0..self.rank()).filter(|&axis| self.shape[axis] > 1) {
            let first = it.slice(axis, 0, 1);
            if first.broadcast(&it.shape)?.values()? == it.values()? {
                it = first;
            }
        }
        Ok(Self::of(it.element, &it.shape, it.values()?))
    }
}

fn dense_strides(shape: &[usize]) -> Vec<usize> {
    (0..shape.len()).map(|axis| shape[axis + 1..].iter().product()).collect()
}

/// An axis of so many, from the end if it is negative.
pub(crate) fn axis_of(axis: i64, rank: usize) -> Result<usize> {
    let from_start = if axis < 0 { axis.saturating_add(rank as i64) } else { axis };
    usize::try_from(from_start).ok().filter(|&it| it < rank).ok_or(Error::Axis { axis, rank })
}

/// The shape to which numpy would broadcast two.
pub(crate) fn broadcast(first: &[usize], second: &[usize]) -> Result<Vec<usize>> {
    let rank = first.len().max(second.len());
    let length = |shape: &[usize], back: usize| shape.iter().nth_back(back).copied().unwrap_or(1);
    let lengths = (0..rank).rev().map(|back| match (length(first, back), length(second, back)) {
        (1, other) | (other, 1) => Ok(other),
        (a, b) if a == b => Ok(a),
        _ => Err(Error::shapes(first, second, "do not broadcast")),
    });
    lengths.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reshape_is_a_view_only_where_no_element_moves() {
        let counting = Tensor::of(Element::F32, &[2, 3, 4], (0..24).map(f64::from));
        let turned = counting.permute(&[2, 0, 1]);
        for (view, shape, is_view) in [
            (&turned, &[4, 6][..], true),
            (&turned, &[2, 1, 2, 3, 2], true),
            (&turned, &[8, 3], false),
            (&turned, &[24], false),
            (&counting.slice(2, 1, 2), &[6, 2], true),
            (&counting.slice(2, 1, 2), &[2, 6], false),
            (&counting.slice(0, 1, 1), &[4, 3], true),
        ] {
            let reshaped = view.reshaped(shape).map(|it| it.values().unwrap());
            assert_eq!(reshaped, is_view.then(|| view.values().unwrap()), "{shape:?}");
        }
    }
}
