//! What the compiler and the builder make, in modelled cycles, and how long they take.

use std::time::Instant;

use anyhow::{Context, Result, ensure};
use bennu::{ControlCode, Device, DeviceOptions, Xclbin};
use bennu_toolchain::graph::{BuildOptions, Graph, Node};
use bennu_toolchain::kernel::{self, Input, Kernel, Output, Shape, Vector, bf16};
use bennu_toolchain::samples::Vision;

use super::table::{figure, time};
use super::{Benchmark, Row};
use crate::corpus::{Riallto, cases};
use crate::dataflow::Runner;

const WIDTH: usize = 1280;
const HEIGHT: usize = 720;

pub(super) fn benchmarks() -> Vec<Benchmark> {
    let mut all = vec![
        Benchmark::new("toolchain/pipelining", |_| pipelining()),
        Benchmark::new("toolchain/build_16_cores", |_| building()),
    ];
    let rivals = ["edge_detect_720p", "color_detect_720p", "denoise_task_parallel_720p"];
    for (vision, rival) in Vision::ALL.into_iter().zip(rivals) {
        all.push(Benchmark::new(format!("toolchain/{}", vision.name()), move |_| {
            beside(vision, rival)
        }));
    }
    all
}

pub(super) fn exact() -> DeviceOptions {
    let mut options = DeviceOptions::default();
    options.exact = Some(true);
    options
}

fn compared(measured: String, ours: u64, other: &str, theirs: u64) -> Row {
    let ratio = format!("{}x as fast", figure(theirs as f64 / ours as f64));
    Row {
        measured: format!("{measured} {ours}"),
        baseline: format!("{other} {theirs}"),
        ratio,
        ..Row::default()
    }
}

/// `y += 1.5 * x` on 4,096 values, 200 times over, so that moving them does not count.
fn pipelining() -> Result<[Row; 1]> {
    const BYTES: usize = 8192;
    let add = Kernel::new("multiply_add", |x: Input<bf16>, y: Input<bf16>, sums: Output<bf16>| {
        let (x, y, target) = (x.pointer(), y.pointer(), sums.pointer());
        let factors = [0, 1].map(|half| {
            Vector::constant(&Vec::from_iter(
                (0..32).map(|it| bf16::from_f32(if it / 16 == half { 1.5 } else { 0.0 })),
            ))
        });
        kernel::repeat(sums.vectors(), |_| {
            let terms = x.next();
            factors.iter().for_each(|&it| {
                target.put((y.next_half().to_f32() + terms.times(it, Shape::Pairs)).to_bf16())
            });
        });
    });
    let mut graph = Graph::new("multiply_add");
    let ([x, y], sums) =
        (["x", "y"].map(|name| graph.input(name, 1, BYTES)), graph.stream("sums", BYTES));
    let mut node = Node::new("multiply_add");
    let operands = [node.take(x), node.take(y), node.reserve(sums)];
    node.repeat(200, |node, _| node.call(&add, &operands.each_ref()));
    [x, y].into_iter().for_each(|it| node.release(it));
    node.send(sums);
    graph.add(node);
    graph.output("sums", 1, sums);

    let values = |scale: f32| {
        Vec::from_iter(
            (0..BYTES / 2).flat_map(|it| bf16::from_f32((it % 16) as f32 * scale).to_le_bytes()),
        )
    };
    let cycles = |pipelining| -> Result<u64> {
        let application = graph.build_with(&BuildOptions::default().pipelining(pipelining))?;
        let (result, statistics) =
            Runner::new(&application, &exact())?.run(&application, &[values(2.0), values(1.0)])?;
        ensure!(result == [values(4.0)], "the sums are wrong");
        Ok(statistics.cycles)
    };
    Ok([compared("on".into(), cycles(true)?, "off", cycles(false)?)])
}

fn building() -> Result<[Row; 1]> {
    let start = Instant::now();
    let application = Vision::EdgeDetect.graph(WIDTH, HEIGHT, 4)?.build()?;
    let seconds = start.elapsed().as_secs_f64();
    ensure!(application.layout.cores().count() == 16, "it does not use all cores");
    Ok([Row::alone(time(seconds))])
}

/// Riallto's applications have one column, so ours is measured on one as well as on four.
fn beside(vision: Vision, rival: &str) -> Result<[Row; 2]> {
    let case = cases()
        .into_iter()
        .find(|case| case.name == rival)
        .context("the corpus has lost a case")?;
    let (files, picture) = (Riallto::find()?.load(&case)?, case.size.picture(1));
    let device = Device::open_with(&exact())?;
    let context = device.create_context(&Xclbin::from_bytes(&files.xclbin)?)?;
    let buffers =
        [device.create_buffer_from(picture.clone())?, device.create_buffer(picture.len())?];
    let code = ControlCode::from_bytes(&files.control_code)?;
    let command = context.default_kernel()?.command(&code).buffers(&buffers).build()?;
    let theirs = context.queue().submit(&command)?.wait()?.cycles;

    let ours = |columns: u8| -> Result<Row> {
        let graph = vision.graph(WIDTH, HEIGHT, columns)?;
        let application = graph.build_with(&BuildOptions::default().columns(columns))?;
        let (result, statistics) =
            Runner::new(&application, &exact())?.run(&application, &[&picture])?;
        ensure!(result == [vision.reference(WIDTH, &picture)], "the picture is wrong");
        Ok(compared(format!("{columns} col."), statistics.cycles, "Riallto 1 col.", theirs))
    };
    Ok([ours(1)?, ours(4)?])
}
