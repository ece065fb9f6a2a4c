//! Gives addresses in a tile's memory, so that what is used at the same time lies in different banks.

use std::cmp::Reverse;
use std::ops::Range;

use bennu_regs::TileKind;

/// A compute tile's memory is four banks, each of which serves one access a cycle (AM020). A memory
/// tile interleaves its banks by itself.
const BANK_BYTES: usize = 16 << 10;

/// A piece that is this many times smaller than the largest is used too little to matter.
const SLIGHT: usize = 16;

/// A piece of memory. Those of one `family`, the objects of a queue, meet less often than others.
#[derive(Clone, Copy, Debug)]
pub(super) struct Request {
    pub bytes: usize,
    pub family: usize,
}

/// An address for each request, from `start` up. Together they must fit.
pub(super) fn allocate(kind: TileKind, start: usize, requests: &[Request]) -> Vec<usize> {
    let mut largest_first = Vec::from_iter(0..requests.len());
    largest_first.sort_by_key(|&at| Reverse(requests[at].bytes));
    // Each family gets a bank before any gets two, though that packs less tightly.
    let mut in_turn = largest_first.clone();
    in_turn.sort_by_key(|&at| {
        let earlier = requests[..at].iter().filter(|it| it.family == requests[at].family);
        (requests[at].bytes < requests[largest_first[0]].bytes / SLIGHT, earlier.count())
    });
    let mut orders = [&in_turn, &largest_first].into_iter().filter(|_| kind == TileKind::Compute);
    let spread = orders.find_map(|order| spread(start, requests, order));
    spread.unwrap_or_else(|| {
        let mut next = start;
        let take = |request: &Request| {
            next += request.bytes;
            next - request.bytes
        };
        requests.iter().map(take).collect()
    })
}

/// Puts each piece in `order` where it shares banks with the fewest others.
fn spread(start: usize, requests: &[Request], order: &[usize]) -> Option<Vec<usize>> {
    let size = TileKind::Compute.data_bytes() as usize;
    let banks = |span: &Range<usize>| span.start / BANK_BYTES..span.end.div_ceil(BANK_BYTES);
    let meet = |a: &Range<usize>, b: &Range<usize>| a.start < b.end && b.start < a.end;
    let mut addresses = vec![0; requests.len()];
    let mut placed: Vec<(Range<usize>, usize)> = Vec::new();
    for &at in order {
        let Request { bytes, family } = requests[at];
        let edges = (0..=size).step_by(BANK_BYTES).chain([start]);
        let edges = edges.chain(placed.iter().flat_map(|(span, _)| [span.start, span.end]));
        let firsts = edges.flat_map(|edge| [Some(edge), edge.checked_sub(bytes)]).flatten();
        let is_free = |span: &Range<usize>| {
            span.start >= start && span.end <= size && !placed.iter().any(|it| meet(&it.0, span))
        };
        let span = firsts.map(|first| first..first + bytes).filter(is_free).min_by_key(|span| {
            let rivals = placed.iter().filter(|it| meet(&banks(&it.0), &banks(span)));
            let rivalry: usize = rivals.map(|it| if it.1 == family { 1 } else { 4 }).sum();
            (rivalry, banks(span).len(), span.start)
        })?;
        addresses[at] = span.start;
        placed.push((span, family));
    }
    Some(addresses)
}
