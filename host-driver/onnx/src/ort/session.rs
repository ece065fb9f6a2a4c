//! The callbacks of one session's provider.

use std::ffi::{CStr, c_char};
use std::ptr::null_mut;
use std::sync::{Arc, Mutex, MutexGuard};

use ort_sys::{OrtGraph, OrtKernelContext, OrtNode, OrtSessionOptions, OrtStatusPtr};

use super::abi::{
    ComputeTable, FactoryTable, FusionOptions, Opaque, ProviderTable, TABLE_VERSION, plugin_api,
};
use super::factory::{get_name, release_nothing};
use super::{api, checked, get, items, reading, status, text, values};
use crate::lock;
use crate::provider::Provider;

/// Where ONNX Runtime puts the provider option `cpu_nodes`.
const CPU_NODES: &CStr = c"ep.bennuexecutionprovider.cpu_nodes";
/// The dynamic option whose value is a file, into which the report is written at once.
const REPORT: &str = "ep.bennuexecutionprovider.report";

/// ONNX Runtime has a pointer to the table, which is also one to the whole.
#[repr(C)]
struct Session {
    table: ProviderTable,
    provider: Arc<Mutex<Provider>>,
}

/// A compiled partition, held in the same way.
#[repr(C)]
struct Computation {
    table: ComputeTable,
    provider: Arc<Mutex<Provider>>,
    number: usize,
}

/// # Safety
/// `table` came from [`create`], and is not released within `'a`.
unsafe fn provider<'a>(table: *mut ProviderTable) -> MutexGuard<'a, Provider> {
    // SAFETY: as the caller says.
    lock(unsafe { &(*table.cast::<Session>()).provider })
}

pub(super) unsafe extern "system" fn create(
    _factory: *mut FactoryTable,
    _devices: Opaque,
    _metadata: Opaque,
    _count: usize,
    options: *const OrtSessionOptions,
    _logger: Opaque,
    out: *mut *mut ProviderTable,
) -> OrtStatusPtr {
    let table = ProviderTable {
        version: TABLE_VERSION,
        get_name,
        get_capability,
        compile,
        release_compute_tables,
        get_preferred_data_layout: None,
        should_convert_data_layout: None,
        set_dynamic_options,
        on_run_start,
        on_run_end: None,
        create_allocator: None,
        create_sync_stream: None,
        get_compiled_model_compatibility: None,
    };
    // SAFETY: the option is copied before its list is released, and `out` is the place for the result.
    status(|| unsafe {
        let entries = get!(GetSessionOptionsConfigEntries(options))?;
        let barred = text((api().GetKeyValue)(entries, CPU_NODES.as_ptr()));
        (api().ReleaseKeyValuePairs)(entries);
        let provider = Arc::new(Mutex::new(Provider::new(&barred)?));
        *out = Box::into_raw(Box::new(Session { table, provider })).cast();
        Ok(())
    })
}

pub(super) unsafe extern "system" fn release(_: *mut FactoryTable, table: *mut ProviderTable) {
    // SAFETY: it came from `create`, and is not used again.
    drop(unsafe { Box::from_raw(table.cast::<Session>()) });
}

unsafe extern "system" fn get_capability(
    table: *mut ProviderTable,
    graph: *const OrtGraph,
    support: Opaque,
) -> OrtStatusPtr {
    // SAFETY: the graph outlives this call, and nothing that is kept borrows from it.
    status(|| unsafe {
        let (graph, nodes) = reading::graph(graph)?;
        let options = FusionOptions { version: TABLE_VERSION, drops_constants: true };
        for group in provider(table).offer(&graph) {
            let group = Vec::from_iter(group.into_iter().map(|it| nodes[it]));
            checked((plugin_api().add_nodes_to_fuse)(
                support,
                group.as_ptr(),
                group.len(),
                &options,
            ))?;
        }
        Ok(())
    })
}

unsafe extern "system" fn compile(
    table: *mut ProviderTable,
    _graphs: Opaque,
    fused: *const *const OrtNode,
    count: usize,
    out: *mut *mut ComputeTable,
    _context_nodes: Opaque,
) -> OrtStatusPtr {
    // SAFETY: `fused` and `out` each have `count` items.
    status(|| unsafe {
        for (at, &node) in items(fused, count).iter().enumerate() {
            let [inputs, outputs] = reading::ends(node)?;
            let number = provider(table).compile(inputs, outputs)?;
            let provider = (*table.cast::<Session>()).provider.clone();
            let release_state = release_nothing;
            let table =
                ComputeTable { version: TABLE_VERSION, create_state, compute, release_state };
            *out.add(at) = Box::into_raw(Box::new(Computation { table, provider, number })).cast();
        }
        Ok(())
    })
}

unsafe extern "system" fn release_compute_tables(
    _: *mut ProviderTable,
    tables: *const *mut ComputeTable,
    count: usize,
) {
    // SAFETY: each came from `compile`, and is not used again.
    unsafe {
        for table in items(tables, count).iter().filter(|it| !it.is_null()) {
            drop(Box::from_raw(table.cast::<Computation>()));
        }
    }
}

unsafe extern "system" fn set_dynamic_options(
    table: *mut ProviderTable,
    keys: *const *const c_char,
    values: *const *const c_char,
    count: usize,
) -> OrtStatusPtr {
    // SAFETY: `keys` and `values` each have `count` C strings.
    status(|| unsafe {
        let options = items(keys, count).iter().zip(items(values, count));
        let mut paths = options.filter(|it| text(*it.0) == REPORT).map(|it| text(*it.1));
        paths.try_for_each(|it| provider(table).write_report(it.as_ref()))
    })
}

unsafe extern "system" fn on_run_start(
    table: *mut ProviderTable,
    _options: Opaque,
) -> OrtStatusPtr {
    // SAFETY: the session is running, so it has not been released.
    unsafe { provider(table) }.start_run();
    OrtStatusPtr::default()
}

/// The state is all in the provider.
unsafe extern "system" fn create_state(
    _: *mut ComputeTable,
    _: Opaque,
    state: *mut Opaque,
) -> OrtStatusPtr {
    // SAFETY: it is the place for the result.
    unsafe { *state = null_mut() };
    OrtStatusPtr::default()
}

unsafe extern "system" fn compute(
    table: *mut ComputeTable,
    _state: Opaque,
    context: *mut OrtKernelContext,
) -> OrtStatusPtr {
    // SAFETY: `table` came from `compile`, and the context is this call's.
    status(|| unsafe {
        let Computation { provider, number, .. } = &*table.cast();
        let outputs = lock(provider).run(*number, values::inputs(context)?)?;
        let mut outputs = outputs.iter().enumerate();
        outputs
            .try_for_each(|(at, (tensor, element))| values::output(context, at, tensor, *element))
    })
}
