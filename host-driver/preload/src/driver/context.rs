//! A hardware context, and the thread that ends its commands. XRT also polls a command's state without a call.

use std::fmt::Display;
use std::sync::Arc;
use std::sync::mpsc::{self, Sender};
use std::thread::{self, JoinHandle};

use bennu::{Error, Fence, Priority, raw};
use bennu_uapi::amdxdna::{
    ConfigCu, ConfigHwctx, CreateHwctx, CuConfig, ExecCmd, QosInfo, hwctx_param, qos, submit,
};
use bennu_uapi::ert::state;

use super::borrowed::Borrowed;
use super::objects::{Object, Objects};
use super::packet::Packet;
use super::refusal::{Result, refuse};
use super::timeline::Timeline;
use super::{Driver, Process, report};

pub struct Context {
    /// The fields drop in this order: the commands are abandoned, the queue ends, and its thread is joined.
    pub model: raw::Context,
    queue: Sender<Submitted>,
    _finisher: Finisher,
    pub timeline: Arc<Timeline>,
    pub process: Process,
    pub qos: QosInfo,
    overlays: Vec<Arc<Object>>,
}

struct Submitted {
    fence: Fence,
    point: u64,
    packet: Packet,
    arguments: Vec<Arc<Object>>,
}

struct Finisher(Option<JoinHandle<()>>);

impl Context {
    pub fn create(
        driver: &Arc<Driver>,
        objects: &Objects,
        process: Process,
        request: &CreateHwctx,
    ) -> Result<Self> {
        let (tiles, rows, available) =
            (request.num_tiles, driver.tiles.row_count.compute, driver.tiles.columns);
        let columns = tiles / u32::from(rows);
        if !(1..=available.into()).contains(&columns) {
            refuse!(
                INVAL,
                "the application is {columns} columns wide, and Phoenix has {available}"
            );
        }
        let qos: QosInfo = process.read(request.qos_p)?;
        let mut options = driver.context_options.clone();
        options.name = Some(format!("process {}", process.id()));
        options.priority = match qos.priority {
            qos::REALTIME_PRIORITY => Priority::Realtime,
            qos::HIGH_PRIORITY => Priority::High,
            qos::LOW_PRIORITY => Priority::Low,
            _ => Priority::Normal,
        };
        let heap = objects.heap()?.memory.map_with_private_start(raw::PRIVATE_HEAP_BYTES)?;
        let model = driver.model.create_context(columns as u8, &options, heap)?;
        // As on a real NPU, a command reaches any buffer of its program, whether or not it names that.
        objects.iter().filter_map(Object::buffer).for_each(|buffer| model.grant(buffer));

        let ((queue, submitted), timeline) =
            (mpsc::channel::<Submitted>(), Arc::<Timeline>::default());
        let (driver, id, followed) = (driver.clone(), model.id(), timeline.clone());
        let finish = move || submitted.into_iter().for_each(|it| it.finish(&driver, id, &followed));
        let _finisher =
            Finisher(Some(thread::Builder::new().name("bennu-context".into()).spawn(finish)?));
        Ok(Self { model, queue, _finisher, timeline, process, qos, overlays: Vec::new() })
    }

    pub fn configure(
        &mut self,
        objects: &Objects,
        process: Process,
        request: &ConfigHwctx,
    ) -> Result {
        if request.param_type != hwctx_param::CONFIG_CU {
            refuse!(
                OPNOTSUPP,
                "the model has no debug buffers, and a context has no other setting"
            );
        }
        let ConfigCu { num_cus, .. } = process.read(request.param_val)?;
        if num_cus == 0 || !self.overlays.is_empty() {
            refuse!(INVAL, "a context is given its compute units once, and needs at least one");
        }
        let list = request.param_val + size_of::<ConfigCu>() as u64;
        let (mut units, mut overlays) = (Vec::new(), Vec::new());
        for CuConfig { cu_bo, cu_func, .. } in process.read_list(list, num_cus.into())? {
            let object = objects.get(cu_bo)?;
            let Object::InHeap(_, addresses) = &**object else {
                refuse!(INVAL, "a PDI must be in the heap")
            };
            units.push((addresses.clone(), cu_func));
            overlays.push(object.clone());
        }
        self.model.configure(&units)?;
        self.overlays = overlays;
        Ok(())
    }

    /// Queues a command, and returns its point on the timeline.
    pub fn execute(&self, objects: &Objects, process: Process, request: &ExecCmd) -> Result<u64> {
        if (request.r#type, request.cmd_count) != (submit::EXEC_BUF, 1) {
            refuse!(INVAL, "the driver takes one command at a time, and neither waits nor signals");
        }
        if self.overlays.is_empty() {
            refuse!(
                INVAL,
                "the context has no overlay; Phoenix needs an xclbin, and an ELF alone will not do"
            );
        }
        let packet = Packet::read(objects.get(request.cmd_handles)?)?;
        let runs = packet.runs(objects)?;
        let handles = process.read_list::<u32>(request.args, request.arg_count)?;
        let arguments: Vec<_> =
            handles.into_iter().map(|it| objects.get(it).cloned()).collect::<Result<_>>()?;
        arguments.iter().try_for_each(|object| object.with_pages(Borrowed::fetch_changes))?;

        packet.start()?;
        let (fence, point) = (self.model.submit(runs)?, self.timeline.extend());
        if self.queue.send(Submitted { fence, point, packet, arguments }).is_err() {
            refuse!(IO, "the context's thread has died");
        }
        Ok(point)
    }
}

impl Submitted {
    /// The program learns of the end last, so that it cannot exit before it has been told why.
    fn finish(self, driver: &Driver, context: u64, timeline: &Timeline) {
        let Self { fence, point, packet, arguments } = self;
        let failed = |why: &dyn Display| {
            report(format_args!("command {point} of context {context} failed: {why}"))
        };
        let outcome = timeline.follow(&fence);
        driver.report_findings(fence.findings());
        let mut state = match &outcome {
            Ok(_) => state::COMPLETED,
            // What the real driver's watchdog would make of them.
            Err(Error::Deadlock(_) | Error::Timeout(_)) => state::TIMEOUT,
            Err(Error::Abandoned { .. } | Error::Reset { .. } | Error::Device { .. }) => {
                state::ABORT
            }
            Err(_) => state::ERROR,
        };
        let error = outcome.err().filter(|error| !matches!(error, Error::Abandoned { .. }));
        if let Some(error) = &error {
            failed(error);
        }
        if let Err(refusal) =
            arguments.into_iter().try_for_each(|it| it.with_pages(Borrowed::return_changes))
        {
            refusal.reason.iter().for_each(|reason| failed(reason));
            state = state::ERROR;
        }
        let position = error.as_ref().and_then(Error::diagnosis).map_or(0, |it| it.command());
        packet.end(state, position as u32).ok();
        driver.timelines.signal(timeline, point);
    }
}

impl Drop for Finisher {
    fn drop(&mut self) {
        // Had the thread panicked, it would have said so already.
        self.0.take().map(JoinHandle::join);
    }
}
