//! Graphs that are wrong or do not fit, and what their authors are told.

use bennu_regs::TileCoord;
use bennu_toolchain::graph::{BuildOptions, Graph, GraphError, Node, Pattern, Resource, Stream};
use bennu_toolchain::library::{bitwise_xor, invert};

use super::{build, kernels};

/// Why the graph is refused that `describe` makes between 8 objects of 128 bytes and as many.
#[track_caller]
fn refusal(describe: impl FnOnce(&mut Graph, Stream) -> Stream) -> GraphError {
    let mut graph = Graph::new("wrong");
    let input = graph.input("input", 8, 128);
    let result = describe(&mut graph, input);
    graph.output("output", 8, result);
    graph.build().map(|_| ()).expect_err("it builds")
}

/// The same, with a node between the two.
fn refusal_of_node(describe: impl FnOnce(&mut Node, Stream, Stream)) -> GraphError {
    refusal(|graph, input| {
        let (output, mut node) = (graph.stream("made", 128), Node::new("it"));
        describe(&mut node, input, output);
        graph.add(node);
        output
    })
}

fn relay(node: &mut Node, input: Stream, output: Stream, objects: usize) {
    node.repeat(objects, |node, _| {
        let (from, to) = (node.take(input), node.reserve(output));
        node.call(&invert(), &[&from, &to]);
        node.release(input);
        node.send(output);
    });
}

#[track_caller]
fn lacks(error: GraphError, resource: Resource, needed: u64, available: u64) {
    let GraphError::Shortage(it) = &error else { panic!("{error}") };
    assert_eq!((it.resource, it.needed, it.available), (resource, needed, available), "{error}");
}

#[track_caller]
fn says(error: GraphError, words: &str) {
    assert!(error.to_string().contains(words), "{error}");
}

#[test]
fn a_shortage_names_the_tile_the_resource_and_the_amount() {
    let mut graph = Graph::new("large");
    let input = graph.input("input", 8, 40 << 10);
    let result = graph.call(&invert(), &[input.depth(2)]).on(0, 2).output();
    graph.output("output", 8, result);
    let error = graph.build_with(&BuildOptions::default().columns(1)).unwrap_err();
    let GraphError::Shortage(shortage) = &error else { panic!("{error}") };
    assert!([2, 3].map(|row| Some(TileCoord::new(0, row))).contains(&shortage.tile));
    let expected = "needs 81920 bytes of data memory and has 65536, 16384 too few, for 2 x 40960 bytes of stream \"input\"";
    says(error, expected);
}

#[test]
fn each_resource_is_counted() {
    let nodes = refusal(|graph, mut stream| {
        for _ in 0..17 {
            let (output, mut node) = (graph.stream("made", 128), Node::new("it"));
            relay(&mut node, stream, output, 8);
            graph.add(node);
            stream = output;
        }
        stream
    });
    lacks(nodes, Resource::Cores, 17, 16);
    lacks(
        refusal(|graph, it| graph.call(&invert(), &[it]).on(5, 2).output()),
        Resource::Columns,
        6,
        4,
    );
    lacks(refusal(|graph, it| graph.buffer(it.depth(64))), Resource::QueueDepth, 64, 63);
    let window = refusal(|graph, it| graph.call(&kernels::window(), &[it.depth(2)]).output());
    lacks(window, Resource::QueueDepth, 3, 2);
    let writes = refusal(|graph, input| {
        (0..8).for_each(|_| graph.output("copy", 8, input));
        input
    });
    lacks(writes, Resource::InputChannels, 9, 8);
    let buffers = refusal(|graph, input| {
        (0..15).for_each(|_| _ = graph.host_buffer("spare", 4));
        input
    });
    lacks(buffers, Resource::HostBuffers, 17, 16);
    let scrambled = refusal(|graph, input| {
        let words = Pattern::new(&[2; 8], 4).unwrap().permute(&[7, 6, 5, 4, 3, 2, 1, 0]).unwrap();
        let result = graph.call(&invert(), &[input.regroup(1024)]).output();
        graph.sent_as(result, words).regroup(128)
    });
    assert!(
        matches!(&scrambled, GraphError::Shortage(it) if it.resource == Resource::Descriptors),
        "{scrambled}"
    );
}

#[test]
fn mistakes_in_a_graph_are_named() {
    says(Graph::new("../a").build().unwrap_err(), "the name \"../a\" must be 1 to 48 letters");
    says(refusal(|graph, _| graph.stream("never", 128)), "stream \"never\" has 0 producers");
    says(refusal(|graph, it| graph.buffer(it.regroup(2))), "is 2, and must be a multiple of 4");
    says(refusal(|graph, it| graph.buffer(it.regroup(0))), "is empty");
    says(
        refusal(|graph, it| graph.buffer(it.regroup(384))),
        "is 1024, and must be a multiple of 384",
    );
    says(refusal(|_, it| it.regroup(64)), "takes 512 bytes of stream \"input\" in a run, but 1024");
    says(
        refusal(|graph, it| graph.call(&bitwise_xor(), &[it]).output()),
        "takes 2 input streams, not 1",
    );
    says(
        refusal(|graph, it| graph.call(&invert(), &[it]).on(0, 1).output()),
        "is pinned to (0, 1)",
    );
    says(
        refusal(|_, _| Graph::new("other").input("a", 8, 128)),
        "a stream belongs to another graph",
    );
    let unknown =
        refusal(|graph, it| graph.call(&kernels::add(), &[it]).constant("gain", 1).output());
    says(unknown, "has no parameter \"gain\"; it has [\"amount\"]");
    let unused = refusal(|graph, input| {
        _ = graph.call(&invert(), &[input]).output();
        input
    });
    says(unused, "stream \"invert\" is never used");
    let outside = refusal(|graph, input| {
        let held = graph.buffer(input);
        graph.sent_as(held, Pattern::strided(4, &[], 128).unwrap())
    });
    says(outside, "goes from 4 to 132, outside 0 to 128");
    let bytes = refusal(|graph, input| {
        let held = graph.buffer(input);
        graph.sent_as(held, Pattern::new(&[8, 16], 1).unwrap().permute(&[1, 0]).unwrap())
    });
    says(bytes, "contiguous run of stream \"input.buffer\" is 1, and must be a multiple of 4");
    says(
        Pattern::new(&[6, 8], 4).unwrap().tile(&[4, 4]).unwrap_err(),
        "axis 0 is 6, and must be a multiple of 4",
    );
    says(Pattern::new(&[usize::MAX, 2], 4).unwrap_err(), "the pattern goes from 0 to");
}

#[test]
fn mistakes_in_a_node_are_named() {
    says(refusal_of_node(|node, a, b| relay(node, a, b, 7)), "but 896 are sent");
    says(
        refusal_of_node(|node, a, _| node.release(a)),
        "gives back an object of stream \"input\" that it",
    );
    says(refusal_of_node(|node, a, _| _ = node.take(a)), "ends a run holding 1 of the objects");
    says(refusal_of_node(|node, _, _| node.close()), "opens 0 loops and conditions, and closes 1");
    says(
        refusal_of_node(|node, _, _| node.repeat(2, |node, i| node.when(i / i, |_| {}))),
        "divides by zero",
    );
    lacks(
        refusal_of_node(|node, _, _| node.repeat(1 << 30, |_, _| {})),
        Resource::Steps,
        (1 << 30) + 1,
        1 << 26,
    );
    let early = refusal_of_node(|node, a, b| {
        let (from, to) = (node.input(a), node.reserve(b));
        node.call(&invert(), &[&from, &to]);
    });
    says(early, "among the held objects of stream \"input\"");
    let beyond = refusal_of_node(|node, a, b| {
        let (from, to) = (node.take(a), node.reserve(b));
        node.repeat(3, |node, i| node.call(&invert(), &[&from.part(i * 64, 64), &to.part(0, 64)]));
    });
    says(beyond, "goes from 128 to 192, outside 0 to 128");
}

#[test]
fn a_deadlock_is_found_before_it_runs() {
    let starved = refusal(|graph, input| {
        let (output, mut node) = (graph.stream("made", 128), Node::new("it"));
        let returned = graph.call(&bitwise_xor(), &[input, output]).output();
        relay(&mut node, returned, output, 8);
        graph.add(node);
        output
    });
    says(starved, "node \"it\" waits for an object of stream \"bitwise_xor\"");
    let shallow = refusal(|graph, input| {
        let whole = graph.call(&invert(), &[input.regroup(1024)]).output();
        graph.call(&bitwise_xor(), &[input.depth(2), whole.regroup(128)]).output()
    });
    says(shallow, "waits for room in stream \"input\", whose depth is fixed at 2");
}

#[test]
fn a_parameter_is_found_by_any_name_that_is_unambiguous() {
    let mut graph = Graph::new("two");
    let input = graph.input("input", 1, 64);
    let first = graph.call(&kernels::add(), &[input]).output();
    let second =
        graph.call(&kernels::add(), &[first]).parameter("amount", "more.amount", 2).output();
    graph.output("output", 1, second);
    let mut application = build(&graph);
    says(
        application.set("amount", 1).unwrap_err(),
        "could be any of [\"add.amount\", \"more.amount\"]",
    );
    says(application.set("gain", 1).unwrap_err(), "has no parameter \"gain\"");
    application.set("more.amount", -5).unwrap();
    assert_eq!(application.parameters[1].value, -5);
}
