//! The kernel language, from closures to their results on the model.

mod mistakes;
mod multiplier;
mod operations;
mod random;
mod schedules;

use bennu_tests::dataflow::{Runner, checking};
use bennu_toolchain::graph::{Application, BuildOptions, Graph};
use bennu_toolchain::kernel::{self, Input, Kernel, Output, Pointer, Vector};
use bennu_toolchain::{HazardKind, hazards, programs_in};

/// An application whose kernel gets pointers to an input, and to an output that starts as zeros.
fn application(
    bytes: [usize; 2],
    pipelining: bool,
    body: impl Fn(Pointer<u8>, Pointer<u8>) + Send + Sync + 'static,
) -> Application {
    let kernel = Kernel::new("test", move |input: Input<u8>, output: Output<u8>| {
        let target = output.pointer();
        kernel::repeat(output.vectors(), |_| target.put(Vector::zero()));
        body(input.pointer(), output.pointer());
    });
    let mut graph = Graph::new("test");
    let input = graph.input("input", 1, bytes[0]);
    let result = graph.call(&kernel, &[input]).output_bytes(&bytes[1..]).output();
    graph.output("output", 1, result);
    let application = graph.build_with(&BuildOptions::default().pipelining(pipelining));
    let application = application.unwrap_or_else(|error| panic!("{error}"));
    assert_safe(&application);
    application
}

/// The hazard finder shares only the tables with the compiler. Old values are read on purpose.
fn assert_safe(application: &Application) {
    let xclbin = bennu_xclbin::Xclbin::parse(&application.xclbin).unwrap();
    for code in programs_in(&xclbin.partition.pdis[0].image).unwrap().values() {
        for hazard in hazards(code) {
            let is_meant = matches!(
                hazard.kind,
                HazardKind::EarlyRead | HazardKind::LateRead | HazardKind::WriteOrder
            );
            assert!(is_meant, "{hazard}\n{}", bennu_toolchain::disassemble(code));
        }
    }
}

/// What `body` writes, which must be the same with pipelining and without.
fn run(
    input: &[u8],
    bytes: usize,
    body: impl Fn(Pointer<u8>, Pointer<u8>) + Clone + Send + Sync + 'static,
) -> Vec<u8> {
    let [pipelined, plain] = [true, false].map(|pipelining| {
        let application = application([input.len(), bytes], pipelining, body.clone());
        let outputs = Runner::new(&application, &checking()).unwrap().run(&application, &[input]);
        outputs.unwrap_or_else(|error| panic!("{error}")).0.remove(0)
    });
    assert!(pipelined == plain, "pipelining changes the result");
    plain
}

/// The lane `index` of little-endian lanes.
fn lane(bytes: &[u8], bits: usize, is_signed: bool, index: usize) -> i64 {
    let mut word = [0; 8];
    let own = &bytes[index * bits / 8..][..bits.div_ceil(8)];
    word[..own.len()].copy_from_slice(own);
    let top = i64::from_le_bytes(word) >> (index * bits % 8) << (64 - bits);
    if is_signed { top >> (64 - bits) } else { (top as u64 >> (64 - bits)) as i64 }
}

/// The low `bits` of each value.
fn packed(bits: usize, values: impl IntoIterator<Item = i64>) -> Vec<u8> {
    values.into_iter().flat_map(|value| value.to_le_bytes().into_iter().take(bits / 8)).collect()
}
