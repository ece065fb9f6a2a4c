//! Graphs for the usual ways to work on a picture row by row.
//!
//! Each takes a function from the stream of the picture's rows to that of the result's. The
//! application has two buffers, `input` and `output`, and all three give the same bytes.
//!
//! ```
//! use bennu_toolchain::library::{median_3x3, rgba_to_grey};
//! use bennu_toolchain::templates::{Frame, stripes};
//!
//! let graph = stripes("smooth", Frame::rgba(1280, 720), 8, 4, |graph, rows| {
//!     let grey = graph.call(&rgba_to_grey(), &[rows]).output();
//!     graph.call(&median_3x3(), &[grey]).output()
//! })?;
//! assert_eq!(graph.build()?.layout.cores().count(), 16);
//! # Ok::<(), bennu_toolchain::graph::GraphError>(())
//! ```

use std::ops::Range;

use bennu_regs::TileKind;

use crate::graph::error::{inside, whole};
use crate::graph::{Graph, GraphError, HostBuffer, Pattern, Region, Resource, Stream};
use crate::package::DEVICE;

/// The size of a picture.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Frame {
    rows: usize,
    row_bytes: usize,
}

impl Frame {
    /// A picture with four bytes to a pixel.
    pub fn rgba(width: usize, height: usize) -> Self {
        Self::grey(width.saturating_mul(4), height)
    }

    /// A picture with one byte to a pixel.
    pub fn grey(width: usize, height: usize) -> Self {
        Self { rows: height, row_bytes: width }
    }
}

/// Runs all the kernels on one core, in turn on each row.
pub fn one_tile(
    name: &str,
    frame: Frame,
    describe: impl FnOnce(&mut Graph, Stream) -> Stream,
) -> Graph {
    pipeline(name, frame, |graph, rows| graph.share_cores(1, |graph| describe(graph, rows)))
}

/// Gives each kernel a core, but for those that are fused. Rows pass from one to the next.
pub fn pipeline(
    name: &str,
    frame: Frame,
    describe: impl FnOnce(&mut Graph, Stream) -> Stream,
) -> Graph {
    let mut graph = Graph::new(name);
    let rows = graph.input("input", frame.rows, frame.row_bytes);
    let result = describe(&mut graph, rows);
    graph.output("output", frame.rows, result);
    graph
}

/// Cuts the picture into `count` stripes, each with its own kernels on an equal share of the cores of
/// `columns`. Stripes overlap by as many rows as their windows need.
///
/// With more than two stripes to a column, memory tiles deal the rows out and gather them, and
/// `count` must divide the height.
pub fn stripes(
    name: &str,
    frame: Frame,
    count: usize,
    columns: u8,
    describe: impl Fn(&mut Graph, Stream) -> Stream,
) -> Result<Graph, GraphError> {
    let cores = usize::from(columns) * usize::from(DEVICE.compute_rows);
    let channels = count.min(usize::from(columns) * usize::from(TileKind::Interface.channels()));
    whole(count as u64, 1, || "the number of stripes".into())?;
    Resource::Cores.check(None, count, cores, || "its stripes".into())?;
    inside(0, count, frame.rows, || "the number of stripes, among the rows,".into())?;
    if count > channels {
        whole(frame.rows as u64, count as u64, || "the height".into())?;
    }

    let mut probe = Graph::new(name);
    let rows = probe.input("input", frame.rows, frame.row_bytes);
    let result = describe(&mut probe, rows);
    probe.mistake()?;
    let (above, below) = probe.reach(result);

    let mut graph = Graph::new(name);
    let [input, output] = [("input", frame.row_bytes), ("output", result.bytes())]
        .map(|(name, bytes)| graph.host_buffer(name, frame.rows.saturating_mul(bytes)));
    let share = |part: usize, parts: usize, all: usize| {
        (part as u128 * all as u128 / parts as u128) as usize
    };
    for channel in 0..channels {
        let stripes = share(channel, channels, count)..share(channel + 1, channels, count);
        let written: Vec<_> = stripes
            .map(|it| share(it, count, frame.rows)..share(it + 1, count, frame.rows))
            .collect();
        // A stripe at the picture's edge reads further inwards, so that all read equally many rows.
        let widened = |rows: &Range<usize>| {
            let height = frame.rows.min(rows.len().saturating_add(above + below));
            let first = rows.start.saturating_sub(above).min(frame.rows - height);
            first..first + height
        };
        let read: Vec<_> = written.iter().map(widened).collect();

        let rows = graph.read(&[in_turn(input, frame.row_bytes, &read)?], frame.row_bytes);
        let inputs = match read.len() {
            1 => vec![rows],
            parts => graph.split(rows, &vec![frame.row_bytes; parts]),
        };
        let mut results = Vec::new();
        for ((rows, read), written) in inputs.into_iter().zip(&read).zip(&written) {
            let result = graph.share_cores(cores / count, |graph| describe(graph, rows));
            if read != written {
                graph.keep(result, written.start - read.start..written.end - read.start);
            }
            results.push(result);
        }
        let joined = if let [only] = results[..] { only } else { graph.join(&results) };
        graph.write(joined, &[in_turn(output, result.bytes(), &written)?]);
    }
    Ok(graph)
}

/// The first row of each of one or two equal stripes, then the second of each, and so on.
fn in_turn(buffer: HostBuffer, row: usize, stripes: &[Range<usize>]) -> Result<Region, GraphError> {
    let (first, last) = (&stripes[0], &stripes[stripes.len() - 1]);
    let [offset, apart] = [first.start, last.start - first.start].map(|it| it.saturating_mul(row));
    let pattern = Pattern::strided(offset, &[(first.len(), row), (stripes.len(), apart)], row)?;
    Ok(buffer.region(pattern))
}
