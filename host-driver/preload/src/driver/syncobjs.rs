//! A client's handles of timelines.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use bennu_uapi::drm::{
    SyncobjQuery, SyncobjTimelineSignal, SyncobjTimelineWait, create_flags, query_flags, wait_flags,
};
use rustix::time::{ClockId, clock_gettime};

use super::Process;
use super::refusal::{Result, refuse};
use super::timeline::{Timeline, Timelines, Wait};

#[derive(Default)]
pub struct Syncobjs {
    by_handle: BTreeMap<u32, Arc<Timeline>>,
    last_handle: u32,
}

impl Syncobjs {
    pub fn create(&mut self, timelines: &Timelines, flags: u32) -> u32 {
        let timeline = Arc::default();
        timelines.signal(&timeline, (flags & create_flags::SIGNALED).into());
        self.add(timeline)
    }

    pub fn add(&mut self, timeline: Arc<Timeline>) -> u32 {
        self.last_handle += 1;
        self.by_handle.insert(self.last_handle, timeline);
        self.last_handle
    }

    pub fn get(&self, handle: u32) -> Result<&Arc<Timeline>> {
        let Some(timeline) = self.by_handle.get(&handle) else {
            refuse!(NOENT, "there is no timeline with handle {handle}");
        };
        Ok(timeline)
    }

    pub fn destroy(&mut self, handle: u32) -> Result {
        self.get(handle)?;
        self.by_handle.remove(&handle);
        Ok(())
    }

    pub fn query(&self, process: Process, request: &SyncobjQuery) -> Result {
        let point = match request.flags & query_flags::LAST_SUBMITTED {
            0 => Timeline::reached,
            _ => Timeline::submitted,
        };
        let timelines = self.listed(process, request.handles, request.count_handles)?;
        process.write(request.points, &timelines.iter().map(|it| point(it)).collect::<Vec<_>>()[..])
    }

    pub fn signal(
        &self,
        timelines: &Timelines,
        process: Process,
        request: &SyncobjTimelineSignal,
    ) -> Result {
        let points =
            self.points(process, request.handles, request.points, request.count_handles)?;
        points.iter().for_each(|(timeline, point)| timelines.signal(timeline, *point));
        Ok(())
    }

    pub fn prepare_wait(&self, process: Process, request: &SyncobjTimelineWait) -> Result<Wait> {
        let points =
            self.points(process, request.handles, request.points, request.count_handles)?;
        let has = |flags| request.flags & flags != 0;
        let is_unsubmitted =
            |(timeline, point): &&(Arc<Timeline>, u64)| *point > timeline.submitted();
        if !has(wait_flags::WAIT_FOR_SUBMIT | wait_flags::WAIT_AVAILABLE)
            && let Some((_, point)) = points.iter().find(is_unsubmitted)
        {
            refuse!(INVAL, "nothing has been submitted for point {point}");
        }
        let now = Duration::try_from(clock_gettime(ClockId::Monotonic)).unwrap_or_default();
        let deadline = Duration::from_nanos(request.timeout_nsec.try_into().unwrap_or(0));
        Ok(Wait {
            points,
            needs_all: has(wait_flags::WAIT_ALL),
            needs_submission_only: has(wait_flags::WAIT_AVAILABLE),
            timeout: (request.timeout_nsec != i64::MAX).then(|| deadline.saturating_sub(now)),
        })
    }

    fn listed(&self, process: Process, handles: u64, count: u32) -> Result<Vec<Arc<Timeline>>> {
        if count == 0 {
            refuse!(INVAL, "no timeline is named");
        }
        process
            .read_list(handles, count)?
            .into_iter()
            .map(|handle| self.get(handle).cloned())
            .collect()
    }

    /// Point 0 stands for the latest, or for the first if there is none yet.
    fn points(
        &self,
        process: Process,
        handles: u64,
        points: u64,
        count: u32,
    ) -> Result<Vec<(Arc<Timeline>, u64)>> {
        let pairs = self
            .listed(process, handles, count)?
            .into_iter()
            .zip(process.read_list(points, count)?);
        let resolve = |(timeline, point): (Arc<Timeline>, u64)| match point {
            0 => (timeline.clone(), timeline.submitted().max(1)),
            _ => (timeline, point),
        };
        Ok(pairs.map(resolve).collect())
    }
}
