//! One opening of the node: its handles, and the answer to each call.

use std::collections::BTreeMap;
use std::os::fd::OwnedFd;
use std::sync::{Arc, Mutex, MutexGuard};

use bennu_uapi::amdxdna::{
    ConfigHwctx, CreateBo, CreateHwctx, DestroyHwctx, ExecCmd, GetArray, GetBoInfo, GetInfo,
    SetState, SyncBo, sync,
};
use bennu_uapi::drm::{self, GemClose, PrimeFdToHandle, PrimeHandleToFd, SyncobjTimelineWait};
use bennu_uapi::{Ioctl, Request};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use zerocopy::FromBytes;

use super::borrowed::Borrowed;
use super::context::Context;
use super::objects::{Object, Objects};
use super::refusal::{Refusal, Result, refuse};
use super::syncobjs::Syncobjs;
use super::timeline::Wait;
use super::{Driver, Process, lock, queries, report};
use crate::wire;

pub struct Client {
    driver: Arc<Driver>,
    node: OwnedFd,
    handles: Mutex<Handles>,
}

/// The contexts come first, so that the device has stopped when its memory goes.
#[derive(Default)]
pub(super) struct Handles {
    /// By the number that the whole device knows them by.
    pub contexts: BTreeMap<u32, Context>,
    pub objects: Objects,
    syncobjs: Syncobjs,
}

/// An `ioctl` or an `mmap`.
pub struct Call {
    pub process: Process,
    pub request: Request,
    pub argument: Vec<u8>,
    pub imported: Option<OwnedFd>,
    pub exported: Option<OwnedFd>,
}

impl Call {
    /// Whether the answer may have to wait for the device, or for another call.
    pub fn may_wait(&self) -> bool {
        matches!(self.request.number(), SyncobjTimelineWait::NUMBER | DestroyHwctx::NUMBER)
    }

    /// Has `answer` work on the argument. As in DRM, one of another size is cut or filled with zeros.
    fn with<T: Ioctl>(&mut self, answer: impl FnOnce(&mut Self, &mut T) -> Result) -> Result {
        let (mut argument, bytes) = (T::new_zeroed(), self.argument.len().min(size_of::<T>()));
        argument.as_mut_bytes()[..bytes].copy_from_slice(&self.argument[..bytes]);
        let outcome = answer(self, &mut argument);
        self.argument[..bytes].copy_from_slice(&argument.as_bytes()[..bytes]);
        outcome.map_err(|it| Refusal {
            reason: it.reason.map(|reason| format!("{} failed: {reason}", T::NAME)),
            ..it
        })
    }

    fn take_imported(&mut self) -> Result<OwnedFd> {
        self.imported.take().ok_or(Refusal::quiet(Errno::BADF))
    }
}

impl Client {
    pub(super) fn new(driver: Arc<Driver>, node: OwnedFd) -> Self {
        Self { driver, node, handles: Mutex::default() }
    }

    pub fn node(&self) -> &OwnedFd {
        &self.node
    }

    /// Closes every handle, and abandons the commands that have not ended.
    pub fn release(&self) {
        *self.handles() = Handles::default();
    }

    pub fn answer(&self, call: &mut Call) -> std::result::Result<(), Errno> {
        self.dispatch(call).map_err(|Refusal { errno, reason }| {
            reason.into_iter().for_each(report);
            errno
        })
    }

    pub(super) fn has_closed(&self) -> bool {
        let mut node = [PollFd::new(&self.node, PollFlags::empty())];
        poll(&mut node, Some(&Timespec::default())).is_ok()
            && node[0].revents().contains(PollFlags::HUP)
    }

    pub(super) fn handles(&self) -> MutexGuard<'_, Handles> {
        lock(&self.handles)
    }

    fn dispatch(&self, call: &mut Call) -> Result {
        let (driver, process) = (&self.driver, call.process);
        if let (wire::MAP, Ok(map)) = (call.request.0, wire::Map::read_from_bytes(&call.argument)) {
            call.exported = Some(self.handles().objects.map(map)?);
            return Ok(());
        }
        match call.request.number() {
            drm::Version::NUMBER => call.with(|_, it| queries::version(process, it)),
            GetInfo::NUMBER => call.with(|_, it| queries::info(driver, process, it)),
            GetArray::NUMBER => call.with(|_, it| queries::array(driver, process, it)),
            SetState::NUMBER => call.with(|_, it| queries::set_state(driver, process, it)),

            CreateBo::NUMBER => call.with(|_, it: &mut CreateBo| {
                it.handle =
                    self.add_object(|objects| objects.create(&driver.model, process, it))?;
                Ok(())
            }),
            PrimeFdToHandle::NUMBER => call.with(|call, it: &mut PrimeFdToHandle| {
                it.handle = self
                    .add_object(|objects| objects.import(&driver.model, call.take_imported()?))?;
                Ok(())
            }),
            PrimeHandleToFd::NUMBER => call.with(|call, it: &mut PrimeHandleToFd| {
                call.exported =
                    Some(self.handles().objects.get(it.handle)?.shared_memory()?.export()?);
                Ok(())
            }),
            GetBoInfo::NUMBER => call.with(|_, it| self.handles().objects.describe(it)),
            SyncBo::NUMBER => call.with(|_, it: &mut SyncBo| {
                self.handles().objects.get(it.handle)?.with_pages(match it.direction {
                    sync::TO_DEVICE => Borrowed::fetch_changes,
                    _ => Borrowed::return_changes,
                })
            }),
            GemClose::NUMBER => {
                call.with(|_, it: &mut GemClose| self.handles().objects.close(it.handle))
            }

            CreateHwctx::NUMBER => call.with(|_, it| self.create_context(process, it)),
            ConfigHwctx::NUMBER => call.with(|_, it: &mut ConfigHwctx| {
                self.with_context(it.handle, |context, objects| {
                    context.configure(objects, process, it)
                })
            }),
            ExecCmd::NUMBER => call.with(|_, it: &mut ExecCmd| {
                it.seq = self.with_context(it.hwctx, |context, objects| {
                    context.execute(objects, process, it)
                })?;
                driver.timelines.notify();
                Ok(())
            }),
            DestroyHwctx::NUMBER => {
                call.with(|_, it: &mut DestroyHwctx| self.destroy_context(it.handle))
            }
            _ => self.dispatch_syncobj(call),
        }
    }

    fn dispatch_syncobj(&self, call: &mut Call) -> Result {
        let (timelines, process) = (&self.driver.timelines, call.process);
        match call.request.number() {
            drm::SyncobjCreate::NUMBER => call.with(|_, it: &mut drm::SyncobjCreate| {
                it.handle = self.handles().syncobjs.create(timelines, it.flags);
                Ok(())
            }),
            drm::SyncobjDestroy::NUMBER => call
                .with(|_, it: &mut drm::SyncobjDestroy| self.handles().syncobjs.destroy(it.handle)),
            drm::SyncobjHandleToFd::NUMBER => call.with(|call, it: &mut drm::SyncobjHandleToFd| {
                call.exported = Some(timelines.export(self.handles().syncobjs.get(it.handle)?)?);
                Ok(())
            }),
            drm::SyncobjFdToHandle::NUMBER => call.with(|call, it: &mut drm::SyncobjFdToHandle| {
                let timeline = timelines.import(call.take_imported()?)?;
                it.handle = self.handles().syncobjs.add(timeline);
                Ok(())
            }),
            drm::SyncobjQuery::NUMBER => {
                call.with(|_, it| self.handles().syncobjs.query(process, it))
            }
            drm::SyncobjTimelineSignal::NUMBER => {
                call.with(|_, it| self.handles().syncobjs.signal(timelines, process, it))
            }
            SyncobjTimelineWait::NUMBER => call.with(|_, it: &mut SyncobjTimelineWait| {
                let wait = self.handles().syncobjs.prepare_wait(process, it)?;
                it.first_signaled =
                    timelines.wait(&wait).ok_or(Refusal::quiet(Errno::TIME))? as u32;
                Ok(())
            }),
            _ => refuse!(INVAL, "the driver has no ioctl {:#x}", call.request.0),
        }
    }

    fn add_object(
        &self,
        add: impl FnOnce(&mut Objects) -> Result<(u32, Arc<Object>)>,
    ) -> Result<u32> {
        let mut handles = self.handles();
        let (handle, object) = add(&mut handles.objects)?;
        if let Some(buffer) = object.buffer() {
            handles.contexts.values().for_each(|context| context.model.grant(buffer));
        }
        Ok(handle)
    }

    fn create_context(&self, process: Process, request: &mut CreateHwctx) -> Result {
        self.driver.release_closed();
        let mut handles = self.handles();
        let context = Context::create(&self.driver, &handles.objects, process, request)?;
        request.handle = context.model.id() as u32;
        request.syncobj_handle = handles.syncobjs.add(context.timeline.clone());
        handles.contexts.insert(request.handle, context);
        Ok(())
    }

    fn with_context<T>(
        &self,
        handle: u32,
        work: impl FnOnce(&mut Context, &Objects) -> Result<T>,
    ) -> Result<T> {
        let handles = &mut *self.handles();
        match handles.contexts.get_mut(&handle) {
            Some(context) => work(context, &handles.objects),
            None => refuse!(INVAL, "the program has no context {handle}"),
        }
    }

    /// As the real driver does, it lets the commands end first.
    fn destroy_context(&self, handle: u32) -> Result {
        let last =
            self.with_context(handle, |it, _| Ok((it.timeline.clone(), it.timeline.submitted())))?;
        self.driver.timelines.wait(&Wait { points: vec![last], ..Wait::default() });
        self.handles().contexts.remove(&handle);
        Ok(())
    }
}
