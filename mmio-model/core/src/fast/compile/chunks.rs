//! Moves bytes about with AVX2, whose shuffles keep within chunks of 16 bytes.

use bennu_native::{Arg, Class, Code, Code::*, Value};
use bennu_vector::Width as Lane;

use super::Compiler;
use super::host::{OR, Wide};
use super::permute::{Route, coarsened};

const CHUNK: u8 = 16;
/// In a shuffle's control, gives zero.
const ZEROED: u8 = 0x80;

/// For each byte of 256 bits, the byte of four such sources that it takes.
type HalfRoute = [Option<u8>; 32];

/// A chunk of the sources for the low side of a result, and one for the high side.
type Pick = [u8; 2];

impl Compiler<'_> {
    pub(super) fn permute_by_chunks(&mut self, route: &Route, sources: [Wide; 2]) -> Wide {
        let sources = sources.as_flattened();
        let first_alike = |byte: u8| {
            let source = sources[usize::from(byte / 32)];
            32 * sources.iter().take_while(|&&other| other != source).count() as u8 + byte % 32
        };
        [0, 32].map(|first| {
            self.permute_half(
                &std::array::from_fn(|at| route[first + at].map(first_alike)),
                sources,
            )
        })
    }

    fn permute_half(&mut self, route: &HalfRoute, sources: &[Value]) -> Value {
        let picks = picks(route);
        if picks.len() > 1 && !picks.iter().copied().all(is_whole_source) {
            let source = picks[0][0] / 2;
            if let Some(words) = coarsened(route, 4)
                && words.iter().all(|word| word.is_some_and(|word| word / 8 == source))
            {
                let order = std::array::from_fn(|word| words[word].unwrap_or(0) % 8);
                return self.permute_words(sources[usize::from(source)], order);
            }
            if let Some((within, order)) = crossing_last(route)
                && let uncrossed = self::picks(&within)
                && uncrossed.len() <= picks.len()
            {
                let gathered = self.merge_picks(&within, &uncrossed, sources);
                return self.permute_words(gathered, order);
            }
        }
        self.merge_picks(route, &picks, sources)
    }

    /// Lines the chunks of each pick up with the result's, shuffles them, and joins them.
    fn merge_picks(&mut self, route: &HalfRoute, picks: &[Pick], sources: &[Value]) -> Value {
        let lined_up: Vec<_> = picks.iter().map(|&pick| self.line_up(pick, sources)).collect();
        // The same route, as 16 * pick + byte.
        let local: HalfRoute = std::array::from_fn(|at| {
            let (from, side) = (route[at]?, at / usize::from(CHUNK));
            let pick = picks.iter().position(|pick| pick[side] == from / CHUNK)?;
            Some(CHUNK * pick as u8 + from % CHUNK)
        });
        let stays = local.iter().zip(0..).all(|(&from, at)| from == Some(at % CHUNK));
        match lined_up[..] {
            [] => return self.splat(Lane::Bits8, 0)[0],
            [only] if stays => return only,
            [a, b] => {
                let swapped = local.map(|from| from.map(|from| from ^ CHUNK));
                for (local, [a, b]) in [(local, [a, b]), (swapped, [b, a])] {
                    if let Some((code, immediate)) = single_instruction(&local) {
                        let args = [a.into(), b.into(), Arg::Immediate(immediate.unwrap_or(0))];
                        let args = &args[..2 + usize::from(immediate.is_some())];
                        return self.program.compute(Class::Half, code, args);
                    }
                }
            }
            _ => {}
        }
        let mut merged: Option<Value> = None;
        for (pick, chunks) in (0..).zip(lined_up) {
            let control = std::array::from_fn(|at| {
                local[at % 32].filter(|from| from / CHUNK == pick).map_or(ZEROED, |it| it % CHUNK)
            });
            let args = [chunks.into(), self.program.constant(Class::Half, control).into()];
            let part = self.program.compute(Class::Half, VEX_Vpshufb_ymm_ymm_ymmm256, &args);
            merged = Some(merged.map_or(part, |merged| {
                self.program.compute(Class::Half, OR.1, &[merged.into(), part.into()])
            }));
        }
        merged.expect("there is a pick")
    }

    fn line_up(&mut self, pick: Pick, sources: &[Value]) -> Value {
        let [low, high] = pick.map(|chunk| sources[usize::from(chunk / 2)]);
        if is_whole_source(pick) {
            return low;
        }
        let (code, choice) = match pick.map(|chunk| i32::from(chunk % 2)) {
            [0, 0] => (VEX_Vinserti128_ymm_ymm_xmmm128_imm8, 1),
            [0, 1] => (VEX_Vpblendd_ymm_ymm_ymmm256_imm8, 0xf0),
            [low, high] => (VEX_Vperm2i128_ymm_ymm_ymmm256_imm8, low | (2 + high) << 4),
        };
        self.program.compute(Class::Half, code, &[low.into(), high.into(), Arg::Immediate(choice)])
    }

    fn permute_words(&mut self, source: Value, order: [u8; 8]) -> Value {
        let pairs = order.as_chunks::<2>().0;
        if pairs.iter().all(|&[low, high]| low % 2 == 0 && high == low + 1) {
            let choice = pairs.iter().rfold(0, |choice, pair| choice << 2 | i32::from(pair[0] / 2));
            let args = [source.into(), Arg::Immediate(choice)];
            return self.program.compute(Class::Half, VEX_Vpermq_ymm_ymmm256_imm8, &args);
        }
        let order = self.constant(Lane::Bits32, |word| order[word % 8].into())[0];
        self.program.compute(
            Class::Half,
            VEX_Vpermd_ymm_ymm_ymmm256,
            &[order.into(), source.into()],
        )
    }

    /// Extends the consecutive elements of `source` from `first` on, unless they straddle chunks.
    pub(super) fn extend(
        &mut self,
        source: Wide,
        (narrow, wide): (Lane, Lane),
        signed: bool,
        first: usize,
    ) -> Option<Value> {
        let (unsigned_code, signed_code) = match (narrow.bits(), wide.bits()) {
            (8, 16) => (VEX_Vpmovzxbw_ymm_xmmm128, VEX_Vpmovsxbw_ymm_xmmm128),
            (8, 32) => (VEX_Vpmovzxbd_ymm_xmmm64, VEX_Vpmovsxbd_ymm_xmmm64),
            (16, 32) => (VEX_Vpmovzxwd_ymm_xmmm128, VEX_Vpmovsxwd_ymm_xmmm128),
            (16, 64) => (VEX_Vpmovzxwq_ymm_xmmm64, VEX_Vpmovsxwq_ymm_xmmm64),
            (32, 64) => (VEX_Vpmovzxdq_ymm_xmmm128, VEX_Vpmovsxdq_ymm_xmmm128),
            _ => return None,
        };
        let start = first * narrow.bytes();
        let mut low =
            start.is_multiple_of(32 / wide.bytes() * narrow.bytes()).then(|| source[start / 32])?;
        let mut with = |code, value: Value, immediate: usize| {
            self.program.compute(
                Class::Half,
                code,
                &[value.into(), Arg::Immediate(immediate as i32)],
            )
        };
        if start % 32 >= 16 {
            low = with(VEX_Vextracti128_xmmm128_ymm_imm8, low, 1);
        }
        if !start.is_multiple_of(16) {
            low = with(VEX_Vpsrldq_xmm_xmm_imm8, low, start % 16);
        }
        let code = if signed { signed_code } else { unsigned_code };
        Some(self.program.compute(Class::Half, code, &[low.into()]))
    }
}

fn is_whole_source([low, high]: Pick) -> bool {
    low % 2 == 0 && high == low + 1
}

/// The fewest picks that have every chunk on the side that needs it; whole sources where possible.
fn picks(route: &HalfRoute) -> Vec<Pick> {
    let [mut low, mut high] = [&route[..16], &route[16..]]
        .map(|side| side.iter().flatten().fold(0_u8, |chunks, from| chunks | 1 << (from / CHUNK)));
    let mut picks = Vec::new();
    for chunk in (0..8).step_by(2) {
        if low >> chunk & high >> (chunk + 1) & 1 == 1 {
            (low, high) = (low & !(1 << chunk), high & !(2 << chunk));
            picks.push([chunk, chunk + 1]);
        }
    }
    let take = |chunks: &mut u8| {
        let chunk = (*chunks != 0).then(|| chunks.trailing_zeros() as u8)?;
        *chunks &= *chunks - 1;
        Some(chunk)
    };
    loop {
        picks.push(match (take(&mut low), take(&mut high)) {
            (None, None) => return picks,
            (Some(low), high) => [low, high.unwrap_or(low | 1)],
            (None, Some(high)) => [high & !1, high],
        });
    }
}

/// Splits a route into one that keeps every byte on its side, and an order of the words after that.
fn crossing_last(route: &HalfRoute) -> Option<(HalfRoute, [u8; 8])> {
    let (mut within, mut order, mut filled) = ([None; 32], [0; 8], [0, 4]);
    for (word, place) in route.as_chunks::<4>().0.iter().zip(&mut order) {
        let side = word[0]? / CHUNK % 2;
        let is_on_side = word.iter().flatten().all(|from| from / CHUNK % 2 == side);
        *place = Some(filled[usize::from(side)]).filter(|next| is_on_side && next / 4 == side)?;
        filled[usize::from(side)] += 1;
        within.as_chunks_mut().0[usize::from(*place)] = *word;
    }
    Some((within, order))
}

/// The instruction, and its immediate, that makes `local` from two picks.
fn single_instruction(local: &HalfRoute) -> Option<(Code, Option<i32>)> {
    let is = |route: &dyn Fn(u8) -> u8| {
        local.iter().zip(0..).all(|(&from, at)| from == Some(route(at % CHUNK)))
    };
    let interleavings = [
        (1, [VEX_Vpunpcklbw_ymm_ymm_ymmm256, VEX_Vpunpckhbw_ymm_ymm_ymmm256]),
        (2, [VEX_Vpunpcklwd_ymm_ymm_ymmm256, VEX_Vpunpckhwd_ymm_ymm_ymmm256]),
        (4, [VEX_Vpunpckldq_ymm_ymm_ymmm256, VEX_Vpunpckhdq_ymm_ymm_ymmm256]),
        (8, [VEX_Vpunpcklqdq_ymm_ymm_ymmm256, VEX_Vpunpckhqdq_ymm_ymm_ymmm256]),
    ];
    for (size, codes) in interleavings {
        for (first, code) in [0, 8].into_iter().zip(codes) {
            if is(&|at| at / size % 2 * CHUNK + first + at / size / 2 * size + at % size) {
                return Some((code, None));
            }
        }
    }
    // The second operand supplies the first bytes.
    let shift = local[0]? % CHUNK;
    if is(&|at| (at + shift) ^ CHUNK) {
        return Some((VEX_Vpalignr_ymm_ymm_ymmm256_imm8, Some(shift.into())));
    }
    let words = [local[0]?, local[4]?, local[8]?, local[12]?].map(|from| from % CHUNK / 4);
    let choice = words.iter().rfold(0, |choice, &word| choice << 2 | i32::from(word));
    is(&|at| at / 8 * CHUNK + words[usize::from(at / 4)] * 4 + at % 4)
        .then_some((VEX_Vshufps_ymm_ymm_ymmm256_imm8, Some(choice)))
}
