//! The dataflow that broadcasts. Cores form a grid: each row of it shares a stream of A, each
//! column a stream of B, and each core keeps the sums of its own tile through the whole depth.

use bennu_toolchain::graph::{Node, Operand, Stream, Value};

use super::{Band, Job, Partial};
use crate::kernels::multiply::by_rows;
use crate::plan::{Plan, SCRATCH, Sketch, View};
use crate::{Result, Stage};

pub(super) fn run(plan: &mut Plan, job: &Job, name: &str) -> Result<()> {
    let (tile, [down, across], mode) = (job.tiling.tile, job.tiling.grid, job.mode());
    let (panels, output) = (job.packed.len(1), job.problem.finish.output.bytes());
    let rounds = rounds(plan, job)?;
    let mut sketch = Sketch::new(name, Stage::Execution);

    let mut a_streams = Vec::new();
    for row in 0..down {
        let sweeps =
            rounds.iter().flat_map(|it| match (&it.1[row].a[..], panels.div_ceil(across)) {
                ([only], times) => vec![only.repeat(0, times)],
                (several, times) => vec![several; times].concat(),
            });
        let row_bytes = tile.depth * mode.element;
        let read = sketch.read(&Vec::from_iter(sweeps), tile.rows_of_a() * row_bytes)?;
        let strips = by_rows(tile.rows_of_a(), row_bytes, mode.depth * mode.element)?;
        a_streams.push(sketch.graph.stored_as(read, strips));
    }
    for column in 0..across {
        let own = (panels - column).div_ceil(across);
        let of_matrix = |matrix| {
            job.packed.at(0, matrix).slice(0, column..panels).windows(0, [own, across, 1, 1])
        };
        let objects: Vec<_> = rounds.iter().map(|it| of_matrix(it.0)).collect();
        let b = sketch.read(&objects, job.packed.len(3))?;
        let b = if job.tiling.has_banks_for_b(job.problem) { b.busy() } else { b };
        let mut tiles = Vec::new();
        for &a in &a_streams {
            let out = sketch.graph.stream("tiles", tile.rows * tile.columns * output);
            let queues = [a.depth(2), b.depth(2), out.depth(job.tiling.out_depth(job.problem))];
            sketch.graph.add(node(job, queues, rounds.len(), own));
            let rows = by_rows(tile.rows, tile.columns * output, mode.columns * output)?;
            tiles.push(sketch.graph.sent_as(out, rows));
        }
        let joined = if let [only] = tiles[..] { only } else { sketch.graph.join(&tiles) };
        let places = rounds.iter().flat_map(|(_, bands)| {
            let panels = (column..panels).step_by(across);
            panels.flat_map(move |panel| bands.iter().map(move |band| job.result(band, panel)))
        });
        sketch.write(plan, joined, &Vec::from_iter(places), joined.bytes())?;
    }
    sketch.finish(plan)
}

/// The bands that the grid's rows take together, with the number of their B. Rows that have none
/// left repeat another's work, and it is thrown away.
fn rounds(plan: &mut Plan, job: &Job) -> Result<Vec<(usize, Vec<Band>)>> {
    let (down, model) = (job.tiling.grid[0], &job.bands[0][0].out);
    let spare = job.bands[0].len().next_multiple_of(down) - job.bands[0].len();
    let shape = [&[spare][..], &model.shape()].concat();
    let waste: View = plan.allocate(SCRATCH, &shape, model.element)?;
    let mut rounds = Vec::new();
    for (matrix, bands) in job.bands.iter().enumerate() {
        // The firmware is busiest at the start, so bands that take many tasks come last.
        let mut bands = bands.clone();
        bands.sort_by_key(|it| it.a.len());
        for own in bands.chunks(down) {
            let idle =
                (0..down - own.len()).map(|it| Band { a: own[0].a.clone(), out: waste.at(0, it) });
            rounds.push((matrix, own.iter().cloned().chain(idle).collect()));
        }
    }
    Ok(rounds)
}

/// A core that makes `own` panels in each round.
fn node(job: &Job, [a, b, out]: [Stream; 3], rounds: usize, own: usize) -> Node {
    let (tile, steps) = (job.tiling.tile, job.packed.len(2));
    let mut node = Node::new("multiply");
    let has_sums = steps > 1 || job.problem.finish.is_long();
    let sums = has_sums.then(|| node.scratch(tile.rows * tile.columns * job.mode().sum_bytes));
    let step = |node: &mut Node, number: Value, from, to: Option<Partial>| {
        let factors = [node.take(a), node.take(b)];
        if let Some(edges) = job.problem.edges() {
            edges.clear(node, job, &factors[0], number / (steps / job.problem.repeats));
        }
        let result = to.is_none().then(|| node.reserve(out));
        let either = |first: &Option<Operand>, second: &Option<Operand>| {
            first.as_ref().or(second.as_ref()).cloned().expect("a step writes sums or a result")
        };
        let (sums, result) = (either(&sums, &result), either(&result, &sums));
        node.call(&job.kernel(from, to), &[&factors[0], &factors[1], &sums, &result]);
        node.release(a);
        node.release(b);
    };
    node.repeat(rounds, |node, _| {
        node.repeat(own, |node, _| {
            if steps == 1 {
                step(node, 0.into(), Partial::Nowhere, None);
            } else {
                step(node, 0.into(), Partial::Nowhere, Some(Partial::Memory));
                if steps > 2 {
                    node.repeat(steps - 2, |node, middle| {
                        step(node, middle + 1, Partial::Memory, Some(Partial::Memory));
                    });
                }
                step(node, (steps - 1).into(), Partial::Memory, None);
            }
            node.send(out);
        });
        // Other columns of the grid have one more panel.
        if own < job.packed.len(1).div_ceil(job.tiling.grid[1]) {
            node.repeat(Value::from(steps), |node, _| {
                node.take(a);
                node.release(a);
            });
        }
    });
    node
}
