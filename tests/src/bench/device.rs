//! What a device costs apart from its cores, and how it scales with submissions and host threads.

use std::num::NonZeroUsize;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use bennu::{Command, ControlCode, Device, DeviceOptions, Queue, Xclbin};
use bennu_toolchain::samples::{self, Element};

use super::Benchmark;
use super::applications::{self, Values};
use super::clock::{self, ROUNDS, Stopwatch};
use super::table::{Row, figure, time};

pub(super) fn benchmarks() -> Vec<Benchmark> {
    vec![
        Benchmark::new("scaling/10x_submissions", |_| scaling()),
        Benchmark::new("device/open", |_| Ok([open()?])),
        Benchmark::new("device/empty_latency", |_| Ok([empty_latency()?])),
        Benchmark::new("device/empty_throughput", |_| Ok([empty_throughput()?])),
        Benchmark::new("device/idle", |_| Ok([idle()?])),
        Benchmark::new("device/stream", |host| Ok([applications::stream(8 << 20)?.measure(host)?])),
        Benchmark::new("threads/gemm_i8_array", |_| Ok([second_thread(Element::I8)?])),
        Benchmark::new("threads/gemm_bf16_array", |_| Ok([second_thread(Element::Bf16)?])),
    ]
}

fn open() -> Result<Row> {
    let seconds = clock::best(|| clock::median(|| Ok(Device::open()?)))?;
    Ok(Row::alone(time(seconds)))
}

fn empty_command() -> Result<(Queue, Command)> {
    let application = samples::empty()?;
    let context = Device::open()?.create_context(&Xclbin::from_bytes(&application.xclbin)?)?;
    let code = ControlCode::from_bytes(&application.control_code)?;
    let command = context.default_kernel()?.command(&code).build()?;
    context.queue().submit(&command)?.wait()?;
    Ok((context.queue(), command))
}

fn empty_latency() -> Result<Row> {
    let (queue, command) = empty_command()?;
    let seconds = clock::best(|| clock::median(|| Ok(queue.submit(&command)?.wait()?)))?;
    Ok(Row::alone(time(seconds)))
}

fn empty_throughput() -> Result<Row> {
    const QUEUED: u32 = 1000;
    let (queue, command) = empty_command()?;
    let batch = || {
        let fences = (0..QUEUED).map(|_| queue.submit(&command)).collect::<Result<Vec<_>, _>>()?;
        Ok(fences.iter().try_for_each(|fence| fence.wait().map(drop))?)
    };
    let seconds = clock::best(|| Ok(clock::round(batch)?.wall))?;
    Ok(Row::alone(format!("{} commands/s", figure(f64::from(QUEUED) / seconds))))
}

fn idle() -> Result<Row> {
    let mut session = applications::neon(64, 8)?.start(&DeviceOptions::default())?;
    let share = clock::best(|| {
        session.verified(|session| session.submit(1))?;
        let watch = Stopwatch::start();
        thread::sleep(Duration::from_millis(200));
        let asleep = watch.elapsed();
        Ok(asleep.processor / asleep.wall)
    })?;
    Ok(Row::alone(format!("{:.2}% of a core", 100.0 * share)))
}

fn second_thread(element: Element) -> Result<Row> {
    const SUBMISSIONS: usize = 2;
    let workload = applications::gemm(element, 16, Values::Random)?;
    let start = |threads| {
        let mut options = DeviceOptions::default();
        options.threads = NonZeroUsize::new(threads);
        workload.start(&options)
    };
    let mut sessions = [start(1)?, start(2)?];
    let mut best = [f64::INFINITY; 2];
    for _ in 0..ROUNDS {
        let mut counts = Vec::new();
        for (session, best) in sessions.iter_mut().zip(&mut best) {
            session.verified(|session| {
                let watch = Stopwatch::start();
                counts.push(session.submit(SUBMISSIONS)?);
                *best = best.min(watch.elapsed().wall / SUBMISSIONS as f64);
                Ok(())
            })?;
        }
        ensure!(counts[0] == counts[1], "a second thread changes the counts: {counts:?}");
        ensure!(sessions[0].has_output_of(&sessions[1])?, "a second thread changes the result");
    }
    let [one, two] = best;
    Ok(Row {
        cycles_per_bundle: None,
        measured: format!("2 threads {}", time(two)),
        baseline: format!("1 thread {}", time(one)),
        ratio: format!("{}x as fast", figure(one / two)),
    })
}

fn scaling() -> Result<[Row; 2]> {
    const FEW: usize = 1000;
    let mut session = applications::neon(64, 8)?.start(&DeviceOptions::default())?;
    let mut cost = |submissions| {
        session.verified(|session| {
            let watch = Stopwatch::start();
            session.submit(submissions)?;
            let seconds = watch.elapsed().processor;
            let memory = memory_stats::memory_stats().context("cannot read the memory in use")?;
            Ok((seconds, memory.physical_mem as f64 / f64::from(1 << 20)))
        })
    };
    let (few, many) = (cost(FEW)?, cost(10 * FEW)?);
    let row = |what: &str, few: f64, many: f64, show: fn(f64) -> String| Row {
        cycles_per_bundle: None,
        measured: show(many),
        baseline: format!("at 1x {}", show(few)),
        ratio: format!("{}x the {what}", figure(many / few)),
    };
    let mebibytes = |amount| format!("{} MiB", figure(amount));
    Ok([row("time", few.0, many.0, time), row("memory", few.1, many.1, mebibytes)])
}
