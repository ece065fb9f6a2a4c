//! Moves bytes about within vectors, with the cheapest host instruction that can.

use bennu_native::{Arg, Class, Code, Value};
use bennu_vector::{Width as Lane, X};

use super::Compiler;
use super::host::Wide;

/// For each byte of a result, the byte of two vectors that it takes, or `None` for zero.
pub(super) type Route = [Option<u8>; 64];

/// The route of any operation that only moves bytes, found by running its definition.
pub(super) fn route_of(operation: impl FnOnce(&X, &X) -> X) -> Route {
    let [a, b]: [X; 2] =
        zerocopy::transmute!(std::array::from_fn::<u8, 128, _>(|byte| byte as u8 + 1));
    let moved: [u8; 64] = zerocopy::transmute!(operation(&a, &b));
    moved.map(|byte| byte.checked_sub(1))
}

/// The route in units of `size` bytes, if it keeps those whole.
pub(super) fn coarsened(route: &[Option<u8>], size: u8) -> Option<heapless::Vec<Option<u8>, 64>> {
    let unit = |bytes: &[Option<u8>]| {
        let unit = bytes[0].map(|first| first / size);
        (0..size)
            .map(|byte| unit.map(|unit| unit * size + byte))
            .eq(bytes.iter().copied())
            .then_some(unit)
    };
    route.chunks(size.into()).map(unit).collect()
}

impl Compiler<'_> {
    pub(super) fn permute(&mut self, route: &Route, sources: [Wide; 2]) -> Wide {
        if self.job.avx512 {
            [self.permute_at_once(route, sources.map(|source| source[0])); 2]
        } else {
            self.permute_by_chunks(route, sources)
        }
    }

    fn permute_at_once(&mut self, route: &Route, sources: [Value; 2]) -> Value {
        use Code::*;
        let takes = |source| route.iter().flatten().any(|byte| byte / 64 == source);
        let only = match (takes(0), takes(1)) {
            (false, false) => return self.splat(Lane::Bits8, 0)[0],
            (true, true) => (sources[0] == sources[1]).then_some(sources[0]),
            (first, _) => Some(sources[usize::from(!first)]),
        };
        let stays =
            route.iter().zip(0..).all(|(from, to)| from.is_some_and(|from| from % 64 == to));
        if let Some(source) = only.filter(|_| stays) {
            return source;
        }
        // Permuting 16-bit lanes is no quicker than permuting bytes.
        let (units, one, two) = match coarsened(route, 4) {
            Some(words) => {
                (words, EVEX_Vpermd_zmm_k1z_zmm_zmmm512b32, EVEX_Vpermi2d_zmm_k1z_zmm_zmmm512b32)
            }
            None => (
                (*route).into(),
                EVEX_Vpermb_zmm_k1z_zmm_zmmm512,
                EVEX_Vpermi2b_zmm_k1z_zmm_zmmm512,
            ),
        };
        let size = 64 / units.len();
        let indices =
            std::array::from_fn(
                |byte| if byte % size == 0 { units[byte / size].unwrap_or(0) } else { 0 },
            );
        let indices = self.program.constant(Class::Vector, indices).into();
        let (code, args): (_, &[Arg]) = match only {
            Some(source) => (one, &[indices, source.into()]),
            None => (two, &[indices, sources[0].into(), sources[1].into()]),
        };
        if units.contains(&None) {
            let present =
                units.iter().rfold(0u64, |mask, unit| mask << 1 | u64::from(unit.is_some()));
            let mask = self
                .program
                .constant(Class::Mask, std::array::from_fn(|byte| present.to_le_bytes()[byte % 8]));
            self.program.masked(code, only.is_none(), args, mask, true)
        } else if only.is_some() {
            self.program.compute(Class::Vector, code, args)
        } else {
            self.program.update(Class::Vector, code, args)
        }
    }

    /// Fills lane `i` of `wide` lanes with element `pick(i)` of `source`, at the top of the lane if
    /// `raised` and else at the bottom. The rest is zero.
    pub(super) fn spread(
        &mut self,
        source: Wide,
        (narrow, wide): (Lane, Lane),
        raised: bool,
        pick: impl Fn(usize) -> Option<usize>,
    ) -> Wide {
        let (narrow, wide) = (narrow.bytes(), wide.bytes());
        let mut route = [None; 64];
        for (index, lane) in route.chunks_mut(wide).enumerate() {
            let field = &mut lane[if raised { wide - narrow } else { 0 }..][..narrow];
            for (from, to) in
                pick(index).into_iter().flat_map(|element| element * narrow..).zip(field)
            {
                *to = Some(from as u8);
            }
        }
        self.permute(&route, [source; 2])
    }

    /// As [`Compiler::spread`], with each element extended to fill its lane.
    pub(super) fn widen(
        &mut self,
        source: Wide,
        lanes: (Lane, Lane),
        signed: bool,
        pick: impl Fn(usize) -> Option<usize>,
    ) -> Wide {
        let count = 32 / lanes.1.bytes();
        let mut extended = |lane: usize| {
            let first = pick(lane).filter(|_| !self.job.avx512)?;
            let is_run = (1..count).all(|next| pick(lane + next) == Some(first + next));
            is_run.then(|| self.extend(source, lanes, signed, first))?
        };
        if let [Some(low), Some(high)] = [extended(0), extended(count)] {
            return [low, high];
        }
        let spread = self.spread(source, lanes, signed, pick);
        let shift = if signed { lanes.1.bits() - lanes.0.bits() } else { 0 };
        self.shift_right(lanes.1, true, spread, shift)
    }
}
