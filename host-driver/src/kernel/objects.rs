//! Buffer objects, and the moving of their contents between host and device.

use std::collections::BTreeMap;
use std::io;
use std::os::fd::AsFd;
use std::sync::{Arc, Mutex};

use bennu_uapi::Ioctl;
use bennu_uapi::amdxdna::{CreateBo, GetBoInfo, HEAP_BYTES, bo_type, invalid};
use bennu_uapi::drm::GemClose;

use super::failed;
use super::mapping::{Mapping, flush};
use super::node::Node;
use crate::backend::{BoHandle, BoKind};
use crate::memory::Memory;
use crate::{Error, Result, lock};

/// One of the kernel's buffer objects. It is closed when it is dropped.
pub(super) struct Gem {
    node: Arc<Node>,
    pub handle: u32,
}

impl Gem {
    /// An object with memory of its own, and the address by which the device knows that.
    pub fn mapped(node: &Arc<Node>, kind: u32, bytes: usize) -> io::Result<(Self, Mapping, u64)> {
        let (gem, info) = Self::new(node, kind, bytes)?;
        let alignment = if kind == bo_type::DEV_HEAP { bytes } else { 1 };
        let mapping = Mapping::new(node.as_fd(), info.map_offset, bytes, alignment)?;
        // With a PASID the device shares the process's addresses.
        let address =
            if info.xdna_addr == invalid::ADDR { mapping.address() } else { info.xdna_addr };
        Ok((gem, mapping, address))
    }

    fn new(node: &Arc<Node>, kind: u32, bytes: usize) -> io::Result<(Self, GetBoInfo)> {
        let size = bytes.max(1) as u64;
        let handle = node.call(CreateBo { size, r#type: kind, ..CreateBo::default() })?.handle;
        let gem = Self { node: node.clone(), handle };
        Ok((gem, node.call(GetBoInfo { handle, ..GetBoInfo::default() })?))
    }
}

impl Drop for Gem {
    fn drop(&mut self) {
        self.node.call(GemClose { handle: self.handle, pad: 0 }).ok();
    }
}

struct Object {
    gem: Gem,
    /// A shared object's bytes, unless the host has them.
    mapping: Option<Mapping>,
    /// The caller's own memory, while the device has a copy of it.
    foreign: Option<Memory>,
}

/// The one heap that the kernel allows an open node, for the overlays and control code of all its contexts.
struct Heap {
    _gem: Gem,
    mapping: Mapping,
    address: u64,
}

pub(super) struct Objects {
    node: Arc<Node>,
    /// Made for the first context, so that looking at a device takes no memory.
    heap: Mutex<Option<Heap>>,
    /// Each is locked by itself, so that copying one holds up no other.
    objects: Mutex<BTreeMap<Key, Arc<Mutex<Object>>>>,
}

/// The heap's addresses are apart from the host's.
type Key = (bool, u64);

fn key(bo: BoHandle) -> Key {
    (bo.kind == BoKind::Shared, bo.address)
}

impl Objects {
    pub fn new(node: &Arc<Node>) -> Self {
        Self { node: node.clone(), heap: Mutex::default(), objects: Mutex::default() }
    }

    pub fn ensure_heap(&self) -> Result<()> {
        let mut heap = lock(&self.heap);
        if heap.is_none() {
            let (_gem, mapping, address) =
                Gem::mapped(&self.node, bo_type::DEV_HEAP, HEAP_BYTES as usize).map_err(
                    |error| shortage(error, "bytes of memory for the device's heap", HEAP_BYTES),
                )?;
            *heap = Some(Heap { _gem, mapping, address });
        }
        Ok(())
    }

    pub fn create(&self, kind: BoKind, len: usize) -> Result<BoHandle> {
        let bytes = len as u64;
        let (gem, mapping, address) = match kind {
            BoKind::Shared => Gem::mapped(&self.node, bo_type::SHMEM, len)
                .map(|(gem, mapping, address)| (gem, Some(mapping), address))
                .map_err(|error| {
                    shortage(error, "bytes of memory that the device can reach", bytes)
                }),
            BoKind::Overlay(_) | BoKind::Code(_) => {
                Error::at_most(HEAP_BYTES as usize, "bytes of the heap", len)?;
                Gem::new(&self.node, bo_type::DEV, len)
                    .map(|(gem, info)| (gem, None, info.xdna_addr))
                    .map_err(|error| {
                        shortage(error, "bytes of the heap for overlays and control code", bytes)
                    })
            }
        }?;
        let bo = BoHandle { kind, address, bytes };
        let object = Object { gem, mapping, foreign: None };
        lock(&self.objects).insert(key(bo), Arc::new(Mutex::new(object)));
        Ok(bo)
    }

    /// Our own memory is copied once, and from then on the host is lent the mapping itself.
    pub fn sync_to_device(&self, bo: BoHandle, memory: Memory) {
        let object = self.get(bo);
        let object = &mut *lock(&object);
        if let Some(mapping) = &mut object.mapping {
            fill(mapping.as_mut(), &memory);
            object.foreign = Some(memory).filter(|memory| matches!(memory, Memory::Foreign(_)));
        } else if bo.kind == BoKind::Shared {
            flush(&memory);
            object.mapping = memory.into_owner();
        } else if let Some(heap) = &mut *lock(&self.heap) {
            let offset = (bo.address - heap.address) as usize;
            fill(&mut heap.mapping.as_mut()[offset..][..memory.len()], &memory);
        }
    }

    pub fn sync_from_device(&self, bo: BoHandle) -> Result<Memory> {
        let object = self.get(bo);
        let object = &mut *lock(&object);
        let mapping = object.mapping.take().ok_or(Error::BufferLost)?;
        flush(mapping.as_ref());
        let Some(mut foreign) = object.foreign.take() else {
            return Ok(Memory::Foreign(Box::new(mapping)));
        };
        foreign.copy_from_slice(mapping.as_ref());
        object.mapping = Some(mapping);
        Ok(foreign)
    }

    /// The kernel's name for an object.
    pub fn handle(&self, bo: BoHandle) -> u32 {
        lock(&self.get(bo)).gem.handle
    }

    pub fn close(&self, bo: BoHandle) {
        let object = lock(&self.objects).remove(&key(bo));
        drop(object);
    }

    fn get(&self, bo: BoHandle) -> Arc<Mutex<Object>> {
        lock(&self.objects)[&key(bo)].clone()
    }
}

fn fill(device_memory: &mut [u8], contents: &[u8]) {
    device_memory.copy_from_slice(contents);
    flush(device_memory);
}

/// The kernel does not say how much is left.
fn shortage(error: io::Error, what: &'static str, requested: u64) -> Error {
    match error.raw_os_error() {
        Some(libc::ENOMEM | libc::ENOSPC | libc::EAGAIN) => {
            Error::OutOfResources { what, requested, available: 0 }
        }
        _ => failed(CreateBo::NAME)(error),
    }
}
