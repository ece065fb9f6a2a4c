//! The backend for an NPU behind Linux's amdxdna driver. It has run against that driver, but never on real hardware.

mod dispatcher;
mod hwctx;
mod mapping;
mod node;
mod objects;
mod packet;
mod queries;

use std::io;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::Instant;

use bennu_uapi::Ioctl;
use bennu_uapi::amdxdna::{
    self, AieMetadata, ConfigCu, ConfigHwctx, CreateHwctx, QosInfo, SetState, qos, set,
};
use zerocopy::IntoBytes;

use self::dispatcher::Dispatcher;
use self::hwctx::KernelContext;
use self::node::Node;
use self::queries::{Census, POWER_MODES};
use crate::backend::{Backend, BoHandle, BoKind, CuConfig, Hwctx, Submission};
use crate::completion::{Completion, Wakeups};
use crate::memory::Memory;
use crate::{
    ContextInfo, ContextOptions, DeviceInfo, Error, PowerMode, Priority, Result, Telemetry,
    TileStatus, lock,
};

pub(crate) struct Amdxdna {
    dispatcher: Arc<Dispatcher>,
    thread: Option<JoinHandle<()>>,
    info: DeviceInfo,
    array: AieMetadata,
    /// Locked while a context is made or destroyed, so that the kernel's list and ours agree.
    contexts_created: Mutex<u64>,
}

impl Amdxdna {
    pub fn open(path: &Path) -> io::Result<Self> {
        let node = Node::open(path)?;
        let (info, array) = queries::identify(&node)?;
        let dispatcher = Arc::new(Dispatcher::new(Arc::new(node))?);
        let served = dispatcher.clone();
        let thread =
            thread::Builder::new().name("bennu-device".into()).spawn(move || served.serve())?;
        Ok(Self {
            dispatcher,
            thread: Some(thread),
            info,
            array,
            contexts_created: Mutex::default(),
        })
    }

    fn node(&self) -> &Arc<Node> {
        &self.dispatcher.node
    }

    /// Our contexts, and then the others in the census.
    fn holders(&self, mut census: Census) -> Vec<ContextInfo> {
        let queues = self.dispatcher.queues();
        queues.contexts.values().for_each(|context| _ = census.claim(context.handle));
        queues
            .contexts
            .values()
            .map(|context| context.info.clone())
            .chain(census.strangers())
            .collect()
    }

    /// Why the kernel would not make a context.
    fn refusal(&self, error: io::Error, columns: u8) -> Error {
        let holders =
            Census::take(self.node()).map(|census| self.holders(census)).unwrap_or_default();
        if holders.len() >= self.info.max_contexts {
            Error::TooManyContexts { holders }
        } else if error.raw_os_error() == Some(libc::ENODEV) && !holders.is_empty() {
            Error::ColumnsTaken { columns, holders }
        } else {
            failed(CreateHwctx::NAME)(error)
        }
    }

    /// Learns where the kernel has put a context. It knows nothing of exclusive ones, so those are checked here.
    fn locate(&self, context: &mut KernelContext, columns: u8) -> Result<()> {
        let mut census = Census::take(self.node())?;
        context.info.columns = census.claim(context.handle).unwrap_or_default();
        let (ours, holders) = (&context.info, self.holders(census));
        let clashes = |other: &ContextInfo| {
            (ours.is_exclusive || other.is_exclusive)
                && ours.columns.clone().any(|column| other.columns.contains(&column))
        };
        match holders.iter().any(clashes) {
            true => Err(Error::ColumnsTaken { columns, holders }),
            false => Ok(()),
        }
    }
}

impl Backend for Amdxdna {
    fn create_bo(&self, kind: BoKind, bytes: usize) -> Result<BoHandle> {
        self.dispatcher.objects.create(kind, bytes)
    }

    fn sync_to_device(&self, bo: BoHandle, memory: Memory) {
        self.dispatcher.objects.sync_to_device(bo, memory);
    }

    fn sync_from_device(&self, bo: BoHandle) -> Result<Memory> {
        self.dispatcher.objects.sync_from_device(bo)
    }

    /// The kernel has no budget, and keeps an object resident from its first use.
    fn pin_bo(&self, _: BoHandle) -> Result<()> {
        Ok(())
    }

    fn unpin_bo(&self, _: BoHandle) {}

    fn close_bo(&self, bo: BoHandle) {
        self.dispatcher.objects.close(bo);
    }

    fn create_hwctx(&self, name: &str, columns: u8, options: &ContextOptions) -> Result<Hwctx> {
        self.dispatcher.objects.ensure_heap()?;
        let mut created = lock(&self.contexts_created);
        let priority = match options.priority {
            Priority::Realtime => qos::REALTIME_PRIORITY,
            Priority::High => qos::HIGH_PRIORITY,
            Priority::Normal => qos::NORMAL_PRIORITY,
            Priority::Low => qos::LOW_PRIORITY,
        };
        let tiles = u32::from(columns) * u32::from(self.array.core.row_count);
        let made = self.node().create_hwctx(tiles, &QosInfo { priority, ..QosInfo::default() });
        let made = made.map_err(|error| self.refusal(error, columns))?;
        let info = ContextInfo::new(*created + 1, name, 0..0, options);
        let mut context = KernelContext::new(self.node(), info, made.handle, made.syncobj_handle);
        if let Err(error) = self.locate(&mut context, columns) {
            context.destroy(&mut Wakeups::default());
            return Err(error);
        }
        *created += 1;
        self.dispatcher.queues().contexts.insert(Hwctx(*created), context);
        Ok(Hwctx(*created))
    }

    fn config_hwctx(&self, hwctx: Hwctx, units: Vec<CuConfig>) -> Result<()> {
        let mut request = ConfigCu { num_cus: units.len() as u16, pad: [0; 3] }.as_bytes().to_vec();
        for CuConfig { pdi, function: cu_func } in units {
            let cu_bo = self.dispatcher.objects.handle(pdi);
            request.extend(amdxdna::CuConfig { cu_bo, cu_func, pad: [0; 3] }.as_bytes());
        }
        let handle = self.dispatcher.queues().contexts[&hwctx].handle;
        self.node().configure_units(handle, &request).map_err(failed(ConfigHwctx::NAME))
    }

    fn destroy_hwctx(&self, hwctx: Hwctx) {
        let _listing = lock(&self.contexts_created);
        let Some(context) = self.dispatcher.queues().contexts.remove(&hwctx) else { return };
        let mut wakeups = Wakeups::default();
        context.destroy(&mut wakeups);
        self.dispatcher.notify(wakeups);
    }

    fn exec_cmd(&self, hwctx: Hwctx, submission: Submission) {
        self.dispatcher.submit(hwctx, submission);
    }

    fn wait(&self, completion: &Completion, deadline: Option<Instant>) {
        self.dispatcher.wait(deadline, || completion.has_ended());
    }

    fn notify(&self) {
        self.dispatcher.notify(Wakeups::default());
    }

    fn info(&self) -> DeviceInfo {
        self.info.clone()
    }

    fn telemetry(&self) -> Result<Telemetry> {
        let _listing = lock(&self.contexts_created);
        let contexts = self.holders(Census::take(self.node())?);
        let is_suspended = self.dispatcher.queues().is_suspended;
        Ok(Telemetry { is_suspended, contexts, ..queries::power(self.node())? })
    }

    fn column_status(&self) -> Result<Vec<TileStatus>> {
        if self.dispatcher.queues().is_suspended {
            return Err(Error::Suspended);
        }
        queries::column_status(self.node(), &self.array)
    }

    fn set_power_mode(&self, mode: PowerMode) -> Result<()> {
        let (_, power_mode) = POWER_MODES.into_iter().find(|it| it.0 == mode).unwrap_or_default();
        let request = amdxdna::PowerMode { power_mode, pad: [0; 7] };
        self.node().set_state(set::POWER_MODE, request.as_bytes()).map_err(failed(SetState::NAME))
    }

    /// Only the kernel can remove the power, which it does once the device has been idle for a while.
    fn suspend(&self) -> Result<()> {
        let mut queues = self.dispatcher.queues();
        queues.is_suspended = true;
        let last: Vec<_> = queues.contexts.values().filter_map(KernelContext::last_sent).collect();
        drop(queues);
        last.iter().for_each(|completion| self.wait(completion, None));
        Ok(())
    }

    fn resume(&self) -> Result<()> {
        self.dispatcher.queues().is_suspended = false;
        self.notify();
        Ok(())
    }

    #[cfg(feature = "fault-injection")]
    fn inject(&self, _: crate::faults::Fault) {
        panic!("faults can be injected only into the model");
    }
}

impl Drop for Amdxdna {
    fn drop(&mut self) {
        self.dispatcher.stop();
        crate::join_unless_current(self.thread.take());
    }
}

/// The error of a call to the kernel.
fn failed(call: &'static str) -> impl Fn(io::Error) -> Error {
    move |error| Error::device(format_args!("{call}: {error}"))
}
