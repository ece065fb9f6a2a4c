//! The systolic dataflow. Each column of the array holds one panel of B, a quarter of its depth in
//! each core. Rows of A stream past, and their sums flow down the column by cascade, so no partial
//! sum touches memory.

use bennu_toolchain::graph::{Node, Stream};

use super::{Job, Partial};
use crate::kernels::multiply::by_rows;
use crate::plan::{Plan, Sketch};
use crate::{Result, Stage};

/// The cores of a column.
pub(super) const CHAIN: usize = 4;
const TOP_ROW: usize = 5;

pub(super) fn run(plan: &mut Plan, job: &Job, name: &str) -> Result<()> {
    let (tile, across, mode) = (job.tiling.tile, job.tiling.grid[1], job.mode());
    let (panels, output) = (job.packed.len(1), job.problem.finish.output.bytes());
    let mut sketch = Sketch::new(name, Stage::Execution);

    let mut a_streams = Vec::new();
    for link in 0..CHAIN {
        let sweeps = job
            .bands
            .iter()
            .flat_map(|bands| (0..panels.div_ceil(across)).flat_map(move |_| bands));
        let objects: Vec<_> = sweeps.map(|band| band.a[0].at(0, link)).collect();
        let row_bytes = tile.depth * mode.element;
        let read = sketch.read(&objects, tile.rows * row_bytes)?;
        let strips = by_rows(tile.rows, row_bytes, mode.depth * mode.element)?;
        a_streams.push(sketch.graph.stored_as(read, strips));
    }
    for column in 0..across {
        let own = || (column..panels).step_by(across);
        let matrices = || 0..job.bands.len();
        let objects =
            matrices().flat_map(|it| own().map(move |own| job.packed.at(0, it).at(0, own)));
        let read = sketch.read(&Vec::from_iter(objects), CHAIN * job.packed.len(3))?;
        let parts = sketch.graph.split(read, &[job.packed.len(3); CHAIN]);
        sketch.graph.pin(parts[0], column as u8);
        let out = sketch.graph.stream("tiles", tile.rows * tile.columns * output);
        let mut above = None;
        for (link, (&a, b)) in a_streams.iter().zip(parts).enumerate() {
            let mut node = node(
                job,
                link,
                [a.depth(2), b.depth(job.tiling.b_depth(job.problem)), out.depth(2)],
                own().count(),
            );
            node.on(column as u8, (TOP_ROW - link) as u8);
            let added = sketch.graph.add(node);
            if let Some(above) = above.replace(added) {
                sketch.graph.cascade(above, added);
            }
        }
        let rows = by_rows(tile.rows, tile.columns * output, mode.columns * output)?;
        let out = sketch.graph.sent_as(out, rows);
        let places = job.bands.iter().flat_map(|bands| {
            own().flat_map(move |panel| bands.iter().map(move |band| job.result(band, panel)))
        });
        sketch.write(plan, out, &Vec::from_iter(places), out.bytes())?;
    }
    sketch.finish(plan)
}

/// Core number `link` of a column that makes `own` panels of each matrix.
fn node(job: &Job, link: usize, [a, b, out]: [Stream; 3], own: usize) -> Node {
    let (tile, bands, is_last) = (job.tiling.tile, job.bands[0].len(), link == CHAIN - 1);
    let from = if link == 0 { Partial::Nowhere } else { Partial::Cascade };
    let kernel = job.kernel(from, (!is_last).then_some(Partial::Cascade));
    let mut node = Node::new("multiply");
    let sums = (is_last && job.problem.finish.is_long())
        .then(|| node.scratch(tile.rows * tile.columns * job.mode().sum_bytes));
    // The other cores write nothing, but the kernel has the ports.
    let unused = (!is_last).then(|| node.scratch(64));
    node.repeat(job.bands.len(), |node, _| {
        node.repeat(own, |node, _| {
            let weights = node.take(b);
            node.repeat(bands, |node, _| {
                let rows = node.take(a);
                let result = unused.clone().unwrap_or_else(|| node.reserve(out));
                node.call(&kernel, &[&rows, &weights, sums.as_ref().unwrap_or(&result), &result]);
                node.release(a);
                if is_last {
                    node.send(out);
                }
            });
            node.release(b);
        });
        // Other columns have one more panel.
        if own < job.packed.len(1).div_ceil(job.tiling.grid[1]) {
            node.repeat(bands, |node, _| {
                node.take(a);
                node.release(a);
            });
        }
    });
    node
}
