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
    pub load: Load,
}

/// How much a core is taken to use a piece.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Load {
    Busy,
    Heavy,
    Light,
}

/// An address for each request, from `start` up. Together they must fit.
pub(super) fn allocate(kind: TileKind, start: usize, requests: &[Request]) -> Vec<usize> {
    if kind != TileKind::Compute {
        let mut next = start;
        let take = |request: &Request| {
            next += request.bytes;
            next - request.bytes
        };
        return requests.iter().map(take).collect();
    }
    let mut largest_first = Vec::from_iter(0..requests.len());
    largest_first.sort_by_key(|&at| Reverse(requests[at].bytes));
    if requests.iter().any(|it| it.load == Load::Busy) {
        largest_first.sort_by_key(|&at| requests[at].load);
        let layouts = spread(start, requests, &largest_first, price_by_load).into_iter();
        let layouts = layouts.chain([stacked(start, requests)]);
        return layouts.min_by_key(|it| rivalry(requests, it, price_by_load)).unwrap_or_default();
    }
    // Each family gets a bank before any gets two, though that packs less tightly.
    let mut in_turn = largest_first.clone();
    in_turn.sort_by_key(|&at| {
        let earlier = requests[..at].iter().filter(|it| it.family == requests[at].family);
        (requests[at].bytes < requests[largest_first[0]].bytes / SLIGHT, earlier.count())
    });
    let mut orders = [&in_turn, &largest_first].into_iter();
    let spread = orders.find_map(|order| spread(start, requests, order, price_by_family));
    let layouts = spread.into_iter().chain([stacked(start, requests)]);
    layouts.min_by_key(|it| rivalry(requests, it, price_by_size)).unwrap_or_default()
}

fn banks(span: &Range<usize>) -> Range<usize> {
    span.start / BANK_BYTES..span.end.div_ceil(BANK_BYTES)
}

fn meet(a: &Range<usize>, b: &Range<usize>) -> bool {
    a.start < b.end && b.start < a.end
}

/// What it costs for two pieces to share a bank.
type Price = fn(&Request, &Request) -> usize;

fn price_by_family(a: &Request, b: &Request) -> usize {
    if a.family == b.family { 1 } else { 4 }
}

/// The smaller of the two stands for their use.
fn price_by_size(a: &Request, b: &Request) -> usize {
    if a.family == b.family { 0 } else { a.bytes.min(b.bytes) }
}

/// About the percentage of cycles that the core loses.
fn price_by_load(a: &Request, b: &Request) -> usize {
    match (a.family == b.family, a.load.min(b.load), a.load.max(b.load)) {
        (true, Load::Busy, _) => 20,
        (true, ..) => 0,
        (_, _, Load::Light) => 2,
        (_, Load::Busy, _) => 40,
        _ => 25,
    }
}

fn rivalry(requests: &[Request], addresses: &[usize], price: Price) -> usize {
    let banks = |at: usize| banks(&(addresses[at]..addresses[at] + requests[at].bytes));
    let pairs = (0..requests.len()).flat_map(|a| (0..a).map(move |b| (a, b)));
    let rivals = pairs.filter(|&(a, b)| meet(&banks(a), &banks(b)));
    rivals.map(|(a, b)| price(&requests[a], &requests[b])).sum()
}

/// For a memory that is nearly full: whole families from the top down, the largest first, each
/// starting a new bank if there is room to spare.
fn stacked(start: usize, requests: &[Request]) -> Vec<usize> {
    let family_bytes = |family| -> usize {
        requests.iter().filter(|it| it.family == family).map(|it| it.bytes).sum()
    };
    let mut order = Vec::from_iter(0..requests.len());
    order.sort_by_key(|&at| (Reverse(family_bytes(requests[at].family)), requests[at].family));
    let mut top = TileKind::Compute.data_bytes() as usize;
    let mut spare = top - start - requests.iter().map(|it| it.bytes).sum::<usize>();
    let mut addresses = vec![0; requests.len()];
    for family in order.chunk_by(|&a, &b| requests[a].family == requests[b].family) {
        let gap = Some(top % BANK_BYTES).filter(|&gap| gap <= spare).unwrap_or(0);
        (top, spare) = (top - gap, spare - gap);
        for &at in family {
            top -= requests[at].bytes;
            addresses[at] = top;
        }
    }
    addresses
}

/// Puts each piece in `order` where it costs least.
fn spread(start: usize, requests: &[Request], order: &[usize], price: Price) -> Option<Vec<usize>> {
    let size = TileKind::Compute.data_bytes() as usize;
    let mut addresses = vec![0; requests.len()];
    let mut placed: Vec<(Range<usize>, usize)> = Vec::new();
    for &at in order {
        let bytes = requests[at].bytes;
        let edges = (0..=size).step_by(BANK_BYTES).chain([start]);
        let edges = edges.chain(placed.iter().flat_map(|(span, _)| [span.start, span.end]));
        let firsts = edges.flat_map(|edge| [Some(edge), edge.checked_sub(bytes)]).flatten();
        let is_free = |span: &Range<usize>| {
            span.start >= start && span.end <= size && !placed.iter().any(|it| meet(&it.0, span))
        };
        let span = firsts.map(|first| first..first + bytes).filter(is_free).min_by_key(|span| {
            let rivals = placed.iter().filter(|it| meet(&banks(&it.0), &banks(span)));
            let rivalry: usize = rivals.map(|it| price(&requests[it.1], &requests[at])).sum();
            (rivalry, banks(span).len(), span.start)
        })?;
        addresses[at] = span.start;
        placed.push((span, at));
    }
    Some(addresses)
}
