//! What Linux's amdxdna driver does for user space, done with the model.

mod borrowed;
mod client;
mod context;
mod memory;
mod objects;
mod packet;
mod process;
mod queries;
mod refusal;
mod syncobjs;
mod timeline;

use std::fmt;
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use bennu::diagnosis::{Finding, Severity};
use bennu::{ContextOptions, Device, DeviceOptions, raw};
use bennu_abi::message::TileInfo;

pub use self::client::{Call, Client};
pub use self::process::Process;
use self::timeline::Timelines;

pub struct Driver {
    model: raw::Driver,
    tiles: TileInfo,
    context_options: ContextOptions,
    timelines: Timelines,
    clients: Mutex<Vec<Weak<Client>>>,
    findings: Mutex<Vec<Finding>>,
}

impl Driver {
    pub fn open(
        device: &DeviceOptions,
        context_options: ContextOptions,
    ) -> bennu::Result<Arc<Self>> {
        let model = raw::Driver::open(device)?;
        Ok(Arc::new(Self {
            tiles: model.tile_info()?,
            model,
            context_options,
            timelines: Timelines::default(),
            clients: Mutex::default(),
            findings: Mutex::default(),
        }))
    }

    pub fn device(&self) -> Device {
        self.model.device()
    }

    /// Opens the node. `node` is our end of the connection.
    pub fn connect(self: &Arc<Self>, node: OwnedFd) -> Arc<Client> {
        let client = Arc::new(Client::new(self.clone(), node));
        let mut clients = lock(&self.clients);
        clients.retain(|client| client.strong_count() > 0);
        clients.push(Arc::downgrade(&client));
        client
    }

    /// Ends what programs have left behind.
    pub fn release_all(&self) {
        self.clients().iter().for_each(|client| client.release());
    }

    /// How many different errors checking has found.
    pub fn errors(&self) -> usize {
        lock(&self.findings).iter().filter(|it| it.severity == Severity::Error).count()
    }

    /// Reports those that no earlier command has had.
    fn report_findings(&self, findings: &[Finding]) {
        let mut known = lock(&self.findings);
        findings.iter().filter(|it| it.add_to(&mut known)).for_each(report);
    }

    /// Frees the contexts of those that have closed the node, in case their own threads have yet to notice.
    fn release_closed(&self) {
        self.clients()
            .iter()
            .filter(|client| client.has_closed())
            .for_each(|client| client.release());
    }

    fn clients(&self) -> Vec<Arc<Client>> {
        lock(&self.clients).iter().filter_map(Weak::upgrade).collect()
    }
}

/// Says what the kernel would put in its log. It is one write, so that the program's own output stays out of it.
fn report(message: impl fmt::Display) {
    io::stderr().write_all(format!("bennu: {message}\n").as_bytes()).ok();
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
