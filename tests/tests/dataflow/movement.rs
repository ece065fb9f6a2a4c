//! Moving data: host transfers, patterns and memory tiles.

use bennu_abi::code::{Operation, Reader};
use bennu_regs::{Channel, DmaRegister, Geometry, Register, Task, TileKind};
use bennu_toolchain::graph::{Application, Graph, GraphError, Node, Pattern};
use bennu_toolchain::library::{bitwise_xor, invert};

use super::{agrees, build, inverted, xor};

type Tested = Result<(), GraphError>;

/// Follows the control code as silicon must: no descriptor is written while a task may still use it,
/// no queue overflows, and no task or token is left. Returns the number of tasks.
fn follow(application: &Application) -> usize {
    let mut code = &application.control_code[..];
    // The column, channel, descriptor and token of each task that has not been seen to end.
    let mut live: Vec<(u8, Channel, Task)> = Vec::new();
    let mut tasks = 0;
    for step in Reader::transaction(&mut code).unwrap().steps(code) {
        match step.unwrap().operation {
            Operation::Write { address, value } => {
                if let Some((tile, Register::Dma(DmaRegister::Queue(channel)))) =
                    Geometry::PHOENIX.decode(address)
                {
                    live.push((tile.column, channel, Task::decode(TileKind::Interface, value)));
                    let queued = live.iter().filter(|it| (it.0, it.1) == (tile.column, channel));
                    assert!(queued.count() <= Channel::QUEUE_DEPTH);
                    tasks += 1;
                }
            }
            Operation::BlockWrite { address, .. } => {
                let Some((tile, Register::Dma(DmaRegister::Descriptor { id, .. }))) =
                    Geometry::PHOENIX.decode(address)
                else {
                    panic!("a block write to {address:#x}");
                };
                assert!(live.iter().all(|it| (it.0, it.2.descriptor) != (tile.column, id)));
            }
            Operation::WaitTokens(wait) => {
                let is_own = |it: &(u8, Channel, Task)| {
                    (it.0, it.1.index, it.1.direction as u8)
                        == (wait.column, wait.channel, wait.direction as u8)
                };
                let ended = live.iter().position(|it| is_own(it) && it.2.token).unwrap();
                let mut at = 0..;
                live.retain(|it| at.next() > Some(ended) || !is_own(it));
            }
            _ => {}
        }
    }
    assert!(live.is_empty());
    tasks
}

#[test]
fn long_lists_of_regions_are_gathered_and_scattered() -> Tested {
    // The three lists go at different paces, and none has a regular order.
    let shuffled = |seed, count: usize| {
        let mut order: Vec<_> = (0..count).collect();
        fastrand::Rng::with_seed(seed).shuffle(&mut order);
        order
    };
    let lists = [(shuffled(1, 600), 128), (shuffled(2, 75), 1024), (shuffled(3, 300), 256)];
    let mut graph = Graph::new("lists");
    let [a, b, c] = lists.each_ref().map(|(order, bytes)| {
        let buffer = graph.host_buffer("list", order.len() * bytes);
        let region =
            |&at: &usize| buffer.region(Pattern::strided(at * bytes, &[], *bytes).unwrap());
        order.iter().map(region).collect::<Vec<_>>()
    });
    let inputs = [graph.read(&a, 512), graph.read(&b, 512)];
    let result = graph.call(&bitwise_xor(), &inputs).output();
    graph.write(result, &c);
    let application = build(&graph);
    assert!(follow(&application) > 400);
    agrees(&application, |inputs| {
        let [a, b] = [0, 1].map(|list| {
            let (order, bytes) = &lists[list];
            order
                .iter()
                .flat_map(|at| &inputs[list][at * bytes..][..*bytes])
                .copied()
                .collect::<Vec<_>>()
        });
        let mut result = vec![0; a.len()];
        for (at, object) in lists[2].0.iter().zip(xor(&a, &b).chunks(256)) {
            result[at * 256..][..256].copy_from_slice(object);
        }
        vec![result]
    });
    Ok(())
}

#[test]
fn an_even_list_takes_one_task() -> Tested {
    let mut graph = Graph::new("even");
    let input = graph.host_buffer("input", 300 * 256);
    let pairs = (0..600).map(|at| Pattern::strided(at / 2 * 256 + at % 2 * 96, &[], 64));
    let regions: Vec<_> = pairs.map(|pattern| input.region(pattern.unwrap())).collect();
    let stream = graph.read(&regions, 64);
    graph.output("output", 600, stream);
    let application = build(&graph);
    assert_eq!(follow(&application), 2);
    let pattern = Pattern::strided(0, &[(300, 256), (2, 96)], 64)?;
    agrees(&application, |inputs| vec![pattern.gather(&inputs[0])]);
    Ok(())
}

#[test]
fn a_host_pattern_that_overflows_every_field_is_split() -> Tested {
    let matrix = Pattern::new(&[6, 70, 1100], 4)?;
    let patterns = [
        matrix.clone().slice(2, 3..1034)?.permute(&[1, 0, 2])?,
        matrix.clone().tile(&[2, 7, 20])?.slice(2, 0..3)?,
        matrix.clone().slice(1, 0..1)?.every(2, 275)?.repeat(0, 300)?,
        matrix.slice(0, 1..2)?.slice(2, 0..64)?.windows(1, 3, 2)?.repeat(2, 2)?,
    ];
    for pattern in patterns {
        let mut graph = Graph::new("walk");
        let input = graph.host_buffer("input", 6 * 70 * 1100 * 4);
        let stream = graph.read(&[input.region(pattern.clone())], pattern.bytes());
        graph.output("output", 1, stream);
        let application = build(&graph);
        follow(&application);
        agrees(&application, |inputs| vec![pattern.gather(&inputs[0])]);
    }
    Ok(())
}

#[test]
fn a_memory_tile_pads_and_retiles() -> Tested {
    let patterns = [
        Pattern::new(&[4, 6, 8], 2)?.pad(0, 1, 2)?.pad(1, 1, 1)?.pad(2, 0, 4)?,
        Pattern::new(&[2, 6, 8], 4)?.tile(&[3, 2])?.permute(&[4, 2, 0, 3, 1])?,
    ];
    for pattern in patterns {
        let mut graph = Graph::new("padded");
        let objects = graph.input("input", 5, 384);
        let held = graph.buffer(objects);
        let sent = graph.sent_as(held, pattern.clone());
        graph.output("output", 5, sent);
        agrees(&build(&graph), |inputs| {
            vec![inputs[0].chunks(384).flat_map(|object| pattern.gather(object)).collect()]
        });
    }
    Ok(())
}

#[test]
fn a_core_stores_objects_inside_a_border_of_zeros() -> Tested {
    let mut graph = Graph::new("border");
    let inner = Pattern::new(&[4, 16], 4)?.slice(0, 1..3)?.slice(1, 2..14)?;
    let objects = graph.input("input", 7, inner.bytes());
    let framed = graph.stored_as(objects.regroup(256), inner.clone());
    let result = graph.call(&invert(), &[framed]).output();
    graph.output("output", 7, result);
    agrees(&build(&graph), |inputs| {
        let framed = inputs[0].chunks(inner.bytes()).flat_map(|object| {
            let mut framed = [0xFF; 256];
            inner.offsets().flatten().zip(object).for_each(|(at, byte)| framed[at] = !byte);
            framed
        });
        vec![framed.collect()]
    });
    Ok(())
}

#[test]
fn a_memory_tile_sends_groups_again() {
    for (objects, times, depth) in [(1, 63, None), (1, 3, None), (6, 40, None), (2, 3, Some(4))] {
        let mut graph = Graph::new("replay");
        let input = graph.input("input", 18, 128);
        let held = graph.buffer(depth.map_or(input, |depth| input.depth(depth)));
        graph.replay(held, objects, times);
        graph.output("output", 18 * times, held);
        agrees(&build(&graph), |inputs| {
            vec![inputs[0].chunks(128 * objects).flat_map(|group| group.repeat(times)).collect()]
        });
    }
}

#[test]
fn an_uneven_split_is_joined_in_another_order() {
    let mut graph = Graph::new("parts");
    let input = graph.input("input", 9, 448);
    let parts = graph.split(input, &[64, 256, 128]);
    let middle = graph.call(&invert(), &[parts[1]]).output();
    let joined = graph.join(&[parts[2], middle, parts[0]]);
    graph.output("output", 9, joined);
    agrees(&build(&graph), |inputs| {
        let object = |it: &[u8]| [&it[320..], &inverted(&it[64..320]), &it[..64]].concat();
        vec![inputs[0].chunks(448).flat_map(object).collect()]
    });
}

#[test]
fn a_read_waits_for_the_write_before_it() -> Tested {
    let mut graph = Graph::new("phases");
    let rows = graph.input("input", 64, 256);
    let between = graph.host_buffer("between", 64 * 256);
    let matrix = Pattern::new(&[64, 64], 4)?;
    let first = graph.call(&invert(), &[rows]).output();
    graph.write(first, &[between.region(matrix.clone())]);
    let transposed = matrix.permute(&[1, 0])?;
    let columns = graph.read(&[between.region(transposed.clone())], 256);
    let second = graph.call(&invert(), &[columns]).output();
    graph.output("output", 64, second);
    let application = build(&graph);
    follow(&application);
    agrees(&application, |inputs| vec![inverted(&inputs[0]), transposed.gather(&inputs[0])]);
    Ok(())
}

#[test]
fn a_graph_feeds_back() {
    let mut graph = Graph::new("running");
    let input = graph.input("input", 11, 128);
    let (state, sums) = (graph.stream("state", 128), graph.stream("sums", 128));
    let returned = graph.call(&invert(), &[state]).output();
    let mut node = Node::new("accumulate");
    let ones = node.table(&[0xFF; 128]);
    let first = node.reserve(state);
    node.call(&invert(), &[&ones, &first]);
    node.send(state);
    node.repeat(11, |node, _| {
        let (term, sum, next) = (node.take(input), node.take(returned), node.reserve(sums));
        node.call(&bitwise_xor(), &[&term, &sum, &next]);
        node.release(input);
        node.release(returned);
        let kept = node.reserve(state);
        node.call(&invert(), &[&next, &kept]);
        node.send(state);
        node.send(sums);
    });
    node.take(returned);
    node.release(returned);
    graph.add(node);
    graph.output("output", 11, sums);
    agrees(&build(&graph), |inputs| {
        let sums = inputs[0].chunks(128).scan(vec![0xFF; 128], |sum, term| {
            *sum = xor(sum, term);
            Some(sum.clone())
        });
        vec![sums.flatten().collect()]
    });
}

#[test]
fn sixteen_host_buffers_all_arrive() {
    let mut graph = Graph::new("many");
    let inputs: Vec<_> = (0..8).map(|_| graph.input("input", 2, 64)).collect();
    inputs.into_iter().for_each(|input| graph.output("output", 2, input));
    agrees(&build(&graph), <[_]>::to_vec);
}
