//! Where things go, and what carries the streams between them.

use std::collections::BTreeSet;

use bennu_regs::TileCoord;
use bennu_toolchain::graph::{Application, BuildOptions, Carrier, Graph, Node, Stream};
use bennu_toolchain::library::{bitwise_xor, invert};

use super::{agrees, build, carried, inverted, kernels, noise, runner, xor};

fn chain(length: usize) -> Graph {
    let mut graph = Graph::new("chain");
    let mut stream = graph.input("input", 7, 256);
    for _ in 0..length {
        stream = graph.call(&invert(), &[stream]).output();
    }
    graph.output("output", 7, stream);
    graph
}

#[test]
fn element_wise_kernels_are_fused() {
    let application = build(&chain(5));
    let kernels: Vec<_> = application.layout.cores().flat_map(|(_, it)| &it.kernels).collect();
    assert_eq!(kernels, [&["invert"; 5].join("+")]);
    assert_eq!(application.layout.queues.len(), 2);
    agrees(&application, |inputs| vec![inverted(&inputs[0])]);
}

#[test]
fn a_pipeline_passes_objects_through_shared_memory() {
    for (length, columns, cores) in [(3, 4, 3), (15, 4, 15), (21, 4, 16), (9, 1, 4)] {
        let options = BuildOptions::default().fusion(false).columns(columns);
        let application = chain(length).build_with(&options).unwrap();
        assert_eq!(application.layout.cores().count(), cores);
        assert_eq!(usize::from(application.layout.columns), cores.div_ceil(4));
        assert_eq!(carried(&application, Carrier::SharedMemory), cores - 1);
        agrees(&application, |inputs| vec![inverted(&inputs[0])]);
    }
}

#[test]
fn pins_are_kept() {
    let mut graph = Graph::new("pinned");
    let input = graph.input("input", 4, 128);
    let held = graph.buffer(input);
    let first = graph.call(&invert(), &[held]).on(0, 5).output();
    let second = graph.call(&kernels::window(), &[first]).on(2, 2).output();
    let third = graph.call(&invert(), &[second]).on(0, 5).output();
    graph.output("output", 4, third);
    graph.pin(input, 3);
    graph.pin(held, 1);
    graph.pin_write(third, 2);
    let application = build(&graph);
    let tiles: Vec<_> =
        application.layout.parts.iter().map(|it| (it.tile.column, it.tile.row)).collect();
    assert_eq!(tiles, [(0, 5), (2, 2), (1, 1), (3, 0), (2, 0)]);
    agrees(&application, |inputs| vec![inverted(&kernels::slide(&inverted(&inputs[0]), 128))]);
}

#[test]
fn buffers_that_are_used_together_lie_in_different_banks() {
    let mut graph = Graph::new("banks");
    let inputs = ["a", "b"].map(|name| graph.input(name, 4, 4096));
    let result = graph.call(&bitwise_xor(), &inputs).output();
    graph.output("output", 4, result);
    let queues = build(&graph).layout.queues;
    let banks = queues.iter().map(|queue| {
        let ends = queue.addresses.iter().flat_map(|&at| [at, at + queue.bytes - 1]);
        ends.map(|address| address >> 14).collect::<BTreeSet<_>>()
    });
    let banks: Vec<_> = banks.collect();
    assert_eq!(banks.iter().map(BTreeSet::len).sum::<usize>(), 4, "{banks:?}");
    assert_eq!(banks.iter().flatten().collect::<BTreeSet<_>>().len(), 4, "{banks:?}");
}

#[test]
fn large_objects_spill_into_the_memory_of_neighbours() {
    let mut graph = Graph::new("large");
    let inputs = ["a", "b"].map(|name| graph.input(name, 3, 30 << 10));
    let result = graph.call(&bitwise_xor(), &inputs).on(0, 3).output();
    graph.output("output", 3, result);
    let application = build(&graph);
    let homes: BTreeSet<_> = application.layout.queues.iter().map(|queue| queue.tile).collect();
    assert_eq!(homes, [2, 3, 4].map(|row| TileCoord::new(0, row)).into());
    agrees(&application, |inputs| vec![xor(&inputs[0], &inputs[1])]);
}

#[test]
fn a_short_branch_is_deepened_to_wait_for_a_long_one() {
    let mut graph = Graph::new("branches");
    let input = graph.input("input", 20, 64);
    let whole = graph.call(&invert(), &[input.regroup(640)]).output();
    let result = graph.call(&bitwise_xor(), &[input, whole.regroup(64)]).output();
    graph.output("output", 20, result);
    let application = build(&graph);
    assert!(application.layout.queues.iter().any(|queue| queue.addresses.len() >= 10));
    agrees(&application, |_| vec![vec![0xFF; 1280]]);
}

/// A node on `tile` that sends the exclusive or of `inputs`.
fn mixer(graph: &mut Graph, inputs: &[Stream], (column, row): (u8, u8)) -> Stream {
    let output = graph.stream("mixed", 64);
    let mut node = Node::new("mix");
    node.on(column, row);
    let ones = node.table(&[0xFF; 64]);
    node.repeat(5, |node, _| {
        let sum = node.reserve(output);
        node.call(&invert(), &[&ones, &sum]);
        for &input in inputs.iter().rev() {
            let term = node.take(input);
            node.call(&bitwise_xor(), &[&sum, &term, &sum]);
            node.release(input);
        }
        node.send(output);
    });
    graph.add(node);
    output
}

fn folded(bytes: &[u8], parts: usize) -> Vec<u8> {
    let fold = |round: &[u8]| round.chunks(64).fold(vec![0; 64], |sum, term| xor(&sum, term));
    bytes.chunks(64 * parts).flat_map(fold).collect()
}

#[test]
fn streams_share_a_core_s_channels_as_packets() {
    let mut graph = Graph::new("crowded");
    let input = graph.input("input", 5, 64 * 6);
    let parts = graph.split(input, &[64; 6]);
    let result = mixer(&mut graph, &parts, (0, 5));
    graph.output("output", 5, result);
    let application = graph.build_with(&BuildOptions::default().columns(1)).unwrap();
    assert!(carried(&application, Carrier::Packets) >= 3);
    agrees(&application, |inputs| vec![folded(&inputs[0], 6)]);
}

#[test]
fn reads_that_a_core_has_no_channels_for_pass_through_a_memory_tile() {
    let mut graph = Graph::new("five");
    let inputs: Vec<_> = (0..5).map(|_| graph.input("input", 5, 64)).collect();
    let result = mixer(&mut graph, &inputs, (0, 2));
    graph.output("output", 5, result);
    agrees(&build(&graph), |inputs| vec![inputs.iter().fold(vec![0; 320], |a, b| xor(&a, b))]);
}

#[test]
fn streams_share_wires_as_packets() {
    // Six streams come down one column, which has four wires that way.
    let mut graph = Graph::new("narrow");
    let input = graph.input("input", 5, 64);
    let mut results = Vec::new();
    for amount in 0..6 {
        let call = graph.call(&kernels::add(), &[input]).constant("amount", amount.into());
        results.push(call.on(0, 2 + amount / 2).output());
    }
    let joined = graph.join(&results);
    graph.output("output", 5, joined);
    let application = graph.build_with(&BuildOptions::default().columns(1)).unwrap();
    assert!(carried(&application, Carrier::Packets) >= 3);
    agrees(&application, |inputs| {
        let six = |object: &[u8]| {
            let sums =
                (0..6).flat_map(|amount| object.iter().map(move |it| it.wrapping_add(amount)));
            sums.collect::<Vec<_>>()
        };
        vec![inputs[0].chunks(64).flat_map(six).collect()]
    });
}

/// `chains` chains of `length` nodes, which hand each object on by cascade or by wire.
fn relays(chains: usize, length: usize, is_cascade: bool) -> Application {
    let mut graph = Graph::new("relay");
    let inputs: Vec<_> = (0..chains).map(|_| graph.input("input", 6, 128)).collect();
    for input in inputs {
        let output = graph.stream("relayed", 128);
        let mut previous = None;
        for place in 0..length {
            let mut node = Node::new("relay");
            let [receive, send] = kernels::relay(is_cascade);
            node.repeat(6, |node, _| {
                let object = match place {
                    0 => node.take(input),
                    _ if place + 1 == length => node.reserve(output),
                    _ => node.scratch(128),
                };
                if place > 0 {
                    node.call(&receive, &[&object]);
                }
                if place + 1 < length {
                    node.call(&send, &[&object]);
                } else {
                    node.send(output);
                }
                if place == 0 {
                    node.release(input);
                }
            });
            let node = graph.add(node);
            match previous.replace(node) {
                Some(previous) if is_cascade => graph.cascade(previous, node),
                Some(previous) => graph.wire(previous, node),
                None => {}
            }
        }
        graph.output("output", 6, output);
    }
    build(&graph)
}

#[test]
fn cascades_and_wires_join_cores() {
    for (chains, length, is_cascade) in [(1, 7, true), (4, 4, true), (8, 2, true), (2, 3, false)] {
        let application = relays(chains, length, is_cascade);
        let cascades = if is_cascade { chains * (length - 1) } else { 0 };
        assert_eq!(carried(&application, Carrier::Cascade), cascades);
        agrees(&application, <[_]>::to_vec);
    }
}

#[test]
fn a_parameter_takes_effect_in_the_very_next_run() {
    // The node has no input, so nothing but the builder's lock keeps it from running ahead.
    let mut graph = Graph::new("source");
    let output = graph.stream("made", 64);
    let mut node = Node::new("make");
    let (table, object) = (noise(0, 64), node.reserve(output));
    let fixed = node.table(&table);
    node.call(
        &kernels::add(),
        &[&fixed, &bennu_toolchain::graph::Operand::parameter("by", 1), &object],
    );
    node.send(output);
    graph.add(node);
    graph.output("output", 1, output);
    let mut application = build(&graph);
    let runner = runner(&application);
    for by in [1, 9, 200] {
        if by > 1 {
            application.set("by", by.into()).unwrap();
        }
        let expected: Vec<_> = table.iter().map(|byte| byte.wrapping_add(by)).collect();
        assert_eq!(runner.run(&application, &[[]; 0]).unwrap().0, [expected]);
    }
}
