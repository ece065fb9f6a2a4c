//! A matrix product on all 16 cores, with broadcasts along rows and columns.

use bennu_toolchain::graph::{Graph, GraphError, Node, Pattern};
use bennu_toolchain::kernel::{self, Input, Kernel, Output, Shape};

use super::{agrees, build, kernels};

/// Each core holds a tile of C of this size, and the array four by four of them.
const TILE: usize = 16;
const SIDE: usize = 4 * TILE;
const DEPTH: usize = 3 * TILE;

/// `c += a * b`, on tiles in the multiplier's blocks.
fn multiply() -> Kernel {
    Kernel::new("multiply", |a: Input<i8>, b: Input<i8>, c: Output<i32>| {
        let (a, b, c) = (a.pointer(), b.pointer(), c.pointer());
        kernel::repeat_independent(TILE / 4, |_| {
            for column in 0..TILE / 8 {
                let [first, second] = [0, 1].map(|k| {
                    a.load_half(32 * k).times(b.load(64 * (2 * k + column)), Shape::Matrix(4, 8, 8))
                });
                c.store_accumulator(32 * column, c.load_accumulator(32 * column) + first + second);
            }
            a.advance(4 * TILE);
            c.advance(4 * TILE);
        });
    })
}

fn product() -> Result<Graph, GraphError> {
    let mut graph = Graph::new("product");
    let [a, b] = ["a", "b"].map(|name| graph.host_buffer(name, SIDE * DEPTH));
    let c = graph.host_buffer("c", SIDE * SIDE * 4);
    let blocks = |rows, bytes| Pattern::new(&[TILE, TILE], bytes)?.tile(&[rows, 8]);
    let (mut rows, mut columns) = (Vec::new(), Vec::new());
    for part in (0..4).map(|part| part * TILE..(part + 1) * TILE) {
        let of_a = Pattern::new(&[SIDE, DEPTH], 1)?.slice(0, part.clone())?.tile(&[TILE, TILE])?;
        let of_b = Pattern::new(&[DEPTH, SIDE], 1)?.slice(1, part)?;
        for (streams, region, height) in
            [(&mut rows, a.region(of_a), 4), (&mut columns, b.region(of_b), 8)]
        {
            let read = graph.read(&[region], TILE * TILE);
            let held = graph.buffer(read);
            streams.push(graph.sent_as(held, blocks(height, 1)?));
        }
    }
    for (column, &b) in columns.iter().enumerate() {
        let mut tiles = Vec::new();
        for (row, &a) in rows.iter().enumerate() {
            let sums = graph.stream("sums", TILE * TILE * 4);
            let mut node = Node::new("multiply");
            node.on(column as u8, 2 + row as u8);
            let tile = node.reserve(sums);
            node.call(&kernels::clear(), &[&tile]);
            node.repeat(DEPTH / TILE, |node, _| {
                let operands = [node.take(a), node.take(b), tile];
                node.call(&multiply(), &operands.each_ref());
                node.release(a);
                node.release(b);
            });
            node.send(sums);
            graph.add(node);
            tiles.push(graph.stored_as(sums, blocks(4, 4)?));
        }
        let joined = graph.join(&tiles);
        let place = Pattern::new(&[SIDE, SIDE], 4)?.slice(1, column * TILE..(column + 1) * TILE)?;
        graph.write(joined, &[c.region(place)]);
    }
    Ok(graph)
}

#[test]
fn sixteen_cores_multiply_matrices() {
    agrees(&build(&product().unwrap()), |inputs| {
        let at = |matrix: usize, index: usize| i32::from(inputs[matrix][index] as i8);
        let sum = |it: usize| {
            (0..DEPTH).map(|k| at(0, it / SIDE * DEPTH + k) * at(1, k * SIDE + it % SIDE)).sum()
        };
        vec![(0..SIDE * SIDE).map(sum).flat_map(i32::to_le_bytes).collect()]
    });
}
