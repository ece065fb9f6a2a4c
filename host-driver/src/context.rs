//! An application loaded onto columns of the device, and its kernels.

use std::collections::btree_map::{BTreeMap, Entry};
use std::fmt;
use std::sync::Arc;

use crate::backend::{Backend, Bo, BoKind, CuConfig, Hwctx};
use crate::names::Names;
use crate::queue::InFlight;
use crate::{CommandBuilder, ContextOptions, ControlCode, Error, Queue, Result, Xclbin};

/// An application on its columns.
///
/// The tiles keep their state from one command to the next, unless another context runs on any of the columns in
/// between: then they are cleared and the overlay is loaded again. [`ContextOptions::exclusive`] prevents that.
///
/// The columns are held until the context and its kernels, queues and commands have all been dropped. Any command
/// that has not ended by then fails with [`Error::Abandoned`].
#[derive(Clone, Debug)]
pub struct Context {
    pub(crate) shared: Arc<SharedContext>,
}

pub(crate) struct SharedContext {
    pub backend: Arc<dyn Backend>,
    pub hwctx: Hwctx,
    pub in_flight: InFlight,
    xclbin: Xclbin,
    /// The overlay's images in the heap, by their index in the xclbin.
    pdis: BTreeMap<usize, Bo>,
}

impl Context {
    pub(crate) fn new(
        backend: &Arc<dyn Backend>,
        xclbin: &Xclbin,
        options: &ContextOptions,
    ) -> Result<Self> {
        let partition = &xclbin.file.partition;
        let name = options.name.as_ref().unwrap_or(&xclbin.file.kernels[0].name);
        let options =
            &ContextOptions { names: Names::new(&xclbin.file.symbols), ..options.clone() };
        let mut shared = SharedContext {
            hwctx: backend.create_hwctx(name, partition.columns as u8, options)?,
            backend: backend.clone(),
            in_flight: InFlight::default(),
            xclbin: xclbin.clone(),
            pdis: BTreeMap::new(),
        };
        let mut units = Vec::new();
        for kernel in &xclbin.file.kernels {
            let index = partition.pdis.iter().take_while(|pdi| !pdi.serves(kernel)).count();
            let pdi = match shared.pdis.entry(index) {
                Entry::Occupied(entry) => entry.into_mut(),
                Entry::Vacant(entry) => {
                    let image = partition.pdis[index].image.clone();
                    entry.insert(Bo::upload(backend, BoKind::Overlay(shared.hwctx), image)?)
                }
            };
            units.push(CuConfig { pdi: pdi.handle, function: kernel.functional });
        }
        backend.config_hwctx(shared.hwctx, units)?;
        Ok(Self { shared: Arc::new(shared) })
    }

    /// The number by which telemetry and errors know it. A device never gives the same one twice.
    pub fn id(&self) -> u64 {
        self.shared.hwctx.0
    }

    /// The kernel of that name.
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        match self.shared.xclbin.kernel_names().position(|candidate| candidate == name) {
            Some(unit) => Ok(Kernel { context: self.shared.clone(), unit }),
            None => Err(Error::UnknownKernel { name: name.into(), available: self.kernel_names() }),
        }
    }

    /// The only kernel, or the first of several that are alike in overlay and in kind of control code.
    pub fn default_kernel(&self) -> Result<Kernel> {
        let kernels = &self.shared.xclbin.file.kernels;
        let kinds_differ = kernels.iter().any(|it| it.convention() != kernels[0].convention());
        if kinds_differ || self.shared.pdis.len() > 1 {
            return Err(Error::AmbiguousKernel { available: self.kernel_names() });
        }
        Ok(Kernel { context: self.shared.clone(), unit: 0 })
    }

    /// The context's one queue.
    pub fn queue(&self) -> Queue {
        Queue { context: self.shared.clone() }
    }

    fn kernel_names(&self) -> Vec<String> {
        self.shared.xclbin.kernel_names().map(String::from).collect()
    }
}

impl Drop for SharedContext {
    /// Stops the device before the fields release the memory that it was using.
    fn drop(&mut self) {
        self.backend.destroy_hwctx(self.hwctx);
    }
}

impl fmt::Debug for SharedContext {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.xclbin.fmt(formatter)
    }
}

/// An entry point of a context's application.
///
/// Its overlay is loaded when a command first needs it. Running a kernel with another overlay replaces that one.
#[derive(Clone, Debug)]
pub struct Kernel {
    pub(crate) context: Arc<SharedContext>,
    pub(crate) unit: usize,
}

impl Kernel {
    /// The name that the xclbin gives it.
    pub fn name(&self) -> &str {
        &self.declaration().name
    }

    /// Starts to record a command that runs `code`.
    pub fn command<'a>(&self, code: &'a ControlCode) -> CommandBuilder<'a> {
        CommandBuilder::new(self.clone(), code)
    }

    pub(crate) fn declaration(&self) -> &bennu_xclbin::Kernel {
        &self.context.xclbin.file.kernels[self.unit]
    }
}
