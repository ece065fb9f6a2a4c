//! A client's buffer objects.

use std::collections::BTreeMap;
use std::ops::Range;
use std::os::fd::OwnedFd;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use bennu::raw::{self, HeapAllocator};
use bennu_abi::pci::{HEAP_ADDRESS, HEAP_BYTES};
use bennu_uapi::amdxdna::{CreateBo, GetBoInfo, VaEntry, VaTable, bo_type, invalid};

use super::borrowed::Borrowed;
use super::memory::Memory;
use super::refusal::{Result, refuse};
use super::{Process, lock};
use crate::wire;

/// An object's offset for `mmap` is its handle, shifted so far.
const OFFSET_SHIFT: u32 = 30;
/// More than a machine with this NPU can pin.
const MAX_BYTES: u64 = 64 << 30;
const PAGE_BYTES: u64 = 4096;

#[derive(Default)]
pub struct Objects {
    by_handle: BTreeMap<u32, Arc<Object>>,
    last_handle: u32,
    heap: Option<Arc<Heap>>,
}

/// A command keeps the objects that it names, so closing one's handle does not free it under the device.
pub enum Object {
    /// Host memory, which may hold a command.
    Shared {
        memory: Memory,
        buffer: raw::Buffer,
        mapped_at: AtomicU64,
    },
    /// The program's own memory, until the handle is closed.
    Borrowed {
        pages: Mutex<Option<Borrowed>>,
        buffer: raw::Buffer,
        owned: Range<u64>,
    },
    Heap(Arc<Heap>),
    /// Device addresses within the heap.
    InHeap(Arc<Heap>, Range<u64>),
}

/// What all the contexts of a client see at [`HEAP_ADDRESS`].
pub struct Heap {
    pub memory: Memory,
    allocator: Mutex<HeapAllocator>,
    mapped_at: AtomicU64,
}

impl Objects {
    /// Makes an object, and returns it with its handle.
    pub fn create(
        &mut self,
        model: &raw::Driver,
        process: Process,
        request: &CreateBo,
    ) -> Result<(u32, Arc<Object>)> {
        let size = request.size;
        let object = match request.r#type {
            bo_type::SHMEM | bo_type::CMD if request.vaddr != 0 => {
                Object::borrow(model, process, request.vaddr)?
            }
            bo_type::SHMEM | bo_type::CMD => {
                Object::share(model, Memory::zeroed(whole_pages(size)?)?)?
            }
            bo_type::DEV_HEAP if self.heap.is_some() => {
                refuse!(BUSY, "the program has a heap already")
            }
            bo_type::DEV_HEAP if size > HEAP_BYTES => {
                refuse!(
                    INVAL,
                    "a heap of {size} bytes was asked for, and the limit is {HEAP_BYTES}"
                )
            }
            bo_type::DEV_HEAP => {
                let (memory, allocator) =
                    (Memory::zeroed(HEAP_BYTES)?, HeapAllocator::new(size).into());
                let heap = Heap { memory, allocator, mapped_at: invalid::ADDR.into() };
                Object::Heap(self.heap.insert(Arc::new(heap)).clone())
            }
            bo_type::DEV => {
                let (heap, bytes) = (self.heap()?, whole_pages(size)?);
                let address = lock(&heap.allocator).allocate(bytes)?;
                Object::InHeap(heap.clone(), address..address + bytes)
            }
            other => refuse!(INVAL, "there is no buffer type {other}"),
        };
        Ok(self.add(object))
    }

    pub fn import(
        &mut self,
        model: &raw::Driver,
        descriptor: OwnedFd,
    ) -> Result<(u32, Arc<Object>)> {
        Ok(self.add(Object::share(model, Memory::import(descriptor)?)?))
    }

    pub fn get(&self, handle: impl Into<u64>) -> Result<&Arc<Object>> {
        let handle = handle.into();
        match handle.try_into().ok().and_then(|handle| self.by_handle.get(&handle)) {
            Some(object) => Ok(object),
            None => refuse!(NOENT, "there is no buffer with handle {handle}"),
        }
    }

    pub fn heap(&self) -> Result<&Arc<Heap>> {
        let Some(heap) = &self.heap else { refuse!(INVAL, "the program has made no heap") };
        Ok(heap)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Object> {
        self.by_handle.values().map(|object| &**object)
    }

    pub fn close(&mut self, handle: u32) -> Result {
        self.get(handle)?.forget_pages();
        self.by_handle.remove(&handle);
        Ok(())
    }

    pub fn describe(&self, info: &mut GetBoInfo) -> Result {
        let offset = u64::from(info.handle) << OFFSET_SHIFT;
        (info.map_offset, info.vaddr, info.xdna_addr) = match &**self.get(info.handle)? {
            Object::Shared { buffer, mapped_at, .. } => {
                (offset, mapped_at.load(Ordering::Relaxed), buffer.address())
            }
            Object::Borrowed { buffer, owned, .. } => {
                (invalid::ADDR, owned.start, buffer.address())
            }
            Object::Heap(heap) => (offset, heap.mapped_at.load(Ordering::Relaxed), HEAP_ADDRESS),
            Object::InHeap(heap, addresses) => {
                let at = heap
                    .mapped_at
                    .load(Ordering::Relaxed)
                    .saturating_add(addresses.start - HEAP_ADDRESS);
                (invalid::ADDR, at, addresses.start)
            }
        };
        Ok(())
    }

    /// The file that the program is to map.
    pub fn map(&self, [offset, bytes, address]: wire::Map) -> Result<OwnedFd> {
        let object = self
            .get(offset >> OFFSET_SHIFT)
            .ok()
            .filter(|_| offset.trailing_zeros() >= OFFSET_SHIFT);
        let (memory, mapped_at) = match object.map(|object| &**object) {
            Some(Object::Shared { memory, mapped_at, .. }) => (memory, mapped_at),
            Some(Object::Heap(heap)) => (&heap.memory, &heap.mapped_at),
            _ => refuse!(INVAL, "no buffer has the offset {offset:#x}"),
        };
        if bytes > memory.bytes {
            refuse!(INVAL, "{bytes} bytes were asked for, of a buffer that has {}", memory.bytes);
        }
        mapped_at.store(address, Ordering::Relaxed);
        Ok(memory.export()?)
    }

    fn add(&mut self, object: Object) -> (u32, Arc<Object>) {
        self.last_handle += 1;
        (
            self.last_handle,
            self.by_handle.entry(self.last_handle).or_insert(Arc::new(object)).clone(),
        )
    }
}

impl Drop for Objects {
    fn drop(&mut self) {
        self.iter().for_each(Object::forget_pages);
    }
}

impl Object {
    fn share(model: &raw::Driver, memory: Memory) -> Result<Self> {
        Ok(Self::Shared {
            buffer: model.create_buffer(memory.map()?)?,
            memory,
            mapped_at: invalid::ADDR.into(),
        })
    }

    fn borrow(model: &raw::Driver, process: Process, table: u64) -> Result<Self> {
        let VaTable { num_entries: 1, .. } = process.read(table)? else {
            refuse!(OPNOTSUPP, "a buffer over the program's memory must be one range of it");
        };
        let VaEntry { vaddr, len } = process.read(table + size_of::<VaTable>() as u64)?;
        if !vaddr.is_multiple_of(PAGE_BYTES) || whole_pages(len)? != len {
            refuse!(INVAL, "{len} bytes at {vaddr:#x} are not whole pages");
        }
        let copy = Memory::zeroed(len)?;
        let pages = Some(Borrowed::new(process, vaddr, copy.map()?)?).into();
        Ok(Self::Borrowed {
            pages,
            buffer: model.create_buffer(copy.map()?)?,
            owned: vaddr..vaddr + len,
        })
    }

    /// What a context must be granted, to reach it.
    pub fn buffer(&self) -> Option<&raw::Buffer> {
        match self {
            Self::Shared { buffer, .. } | Self::Borrowed { buffer, .. } => Some(buffer),
            Self::Heap(_) | Self::InHeap(..) => None,
        }
    }

    pub fn shared_memory(&self) -> Result<&Memory> {
        let Self::Shared { memory, .. } = self else {
            refuse!(
                INVAL,
                "the buffer is cacheable or over the program's own memory, and must not be"
            );
        };
        Ok(memory)
    }

    pub fn bytes(&self) -> u64 {
        match self {
            Self::Shared { memory, .. } => memory.bytes,
            Self::Heap(heap) => heap.memory.bytes,
            Self::Borrowed { owned: range, .. } | Self::InHeap(_, range) => range.end - range.start,
        }
    }

    /// Does `work` if the object is the program's own memory. All others are coherent.
    pub fn with_pages(&self, work: impl FnOnce(&mut Borrowed) -> Result) -> Result {
        match self {
            Self::Borrowed { pages, .. } => lock(pages).as_mut().map_or(Ok(()), work),
            _ => Ok(()),
        }
    }

    /// The program may free its memory now, so a command that ends later must not write there.
    fn forget_pages(&self) {
        if let Self::Borrowed { pages, .. } = self {
            *lock(pages) = None;
        }
    }
}

impl Drop for Object {
    fn drop(&mut self) {
        if let Self::InHeap(heap, addresses) = self {
            lock(&heap.allocator).free(addresses.start);
        }
    }
}

fn whole_pages(bytes: u64) -> Result<u64> {
    match bytes {
        0 => refuse!(INVAL, "a buffer cannot be empty"),
        1..=MAX_BYTES => Ok(bytes.next_multiple_of(PAGE_BYTES)),
        _ => {
            refuse!(NOMEM, "a buffer of {bytes} bytes was asked for, and the limit is {MAX_BYTES}")
        }
    }
}
