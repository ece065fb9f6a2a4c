//! Graphs, from their description to their results on the model.

mod external;
mod kernels;
mod matrices;
mod movement;
mod pictures;
mod placement;
mod random;
mod refusals;

use bennu_tests::dataflow::{Runner, checking, noise};
use bennu_toolchain::graph::{Application, Carrier, Graph};

/// Enough to leave rings of two, three and four objects at different places.
const RUNS: u64 = 3;

fn runner(application: &Application) -> Runner {
    Runner::new(application, &checking()).unwrap()
}

fn build(graph: &Graph) -> Application {
    graph.build().unwrap_or_else(|error| panic!("{error}"))
}

/// Submits the application again and again on fresh noise, and compares it with `reference`.
fn agrees(application: &Application, reference: impl Fn(&[Vec<u8>]) -> Vec<Vec<u8>>) {
    let runner = runner(application);
    for run in 0..RUNS {
        let read = application.buffers.iter().filter(|buffer| !buffer.is_written);
        let inputs: Vec<_> =
            (100 * run..).zip(read).map(|(seed, it)| noise(seed, it.bytes)).collect();
        let (outputs, _) =
            runner.run(application, &inputs).unwrap_or_else(|error| panic!("{error}"));
        assert!(outputs == reference(&inputs), "run {run} of {} is wrong", application.name);
    }
}

fn carried(application: &Application, carrier: Carrier) -> usize {
    application.layout.connections.iter().filter(|it| it.carrier == carrier).count()
}

fn inverted(bytes: &[u8]) -> Vec<u8> {
    bytes.iter().map(|byte| !byte).collect()
}

fn xor(a: &[u8], b: &[u8]) -> Vec<u8> {
    a.iter().zip(b).map(|(a, b)| a ^ b).collect()
}
