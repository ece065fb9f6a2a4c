//! The scheduler and the rings, each against a plain model of what it promises.

use std::collections::VecDeque;
use std::ops::Range;

use bennu_abi::code::Operation;
use bennu_abi::mailbox::RingMemory;
use bennu_abi::message::{DestroyContext, Priority, Status, SyncBuffer};
use bennu_firmware::{CONTEXTS, PATIENCE, Scheduler};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::bus::boot;
use crate::driver::Device;

const PRIORITIES: [Priority; 4] =
    [Priority::REALTIME, Priority::HIGH, Priority::NORMAL, Priority::LOW];
/// The most commands that can overtake one: it rises to the top, where each rival passes it once.
const MOST_OVERTAKEN: usize = 3 * PATIENCE as usize + CONTEXTS - 1;

/// What the scheduler has been told of one context.
#[derive(Clone, Debug)]
struct Tenant {
    columns: Range<u8>,
    level: usize,
    is_running: bool,
    overtaken: usize,
}

/// The contexts, and those that wait in the order of their arrival.
struct Model {
    tenants: Vec<Tenant>,
    line: Vec<usize>,
}

impl Model {
    fn overlap(&self, a: usize, b: usize) -> bool {
        self.tenants[a].columns.clone().any(|column| self.tenants[b].columns.contains(&column))
    }

    /// Goes down the line by priority. Each context takes its columns, or else keeps them from the rest.
    fn grant(&mut self) -> Option<usize> {
        let mut line = self.line.clone();
        line.sort_by_key(|&id| {
            let Tenant { level, overtaken, .. } = self.tenants[id];
            level.saturating_sub(overtaken / usize::from(PATIENCE))
        });
        let mut ahead: Vec<_> = (0..CONTEXTS).filter(|&id| self.tenants[id].is_running).collect();
        let granted = line.into_iter().find(|&id| {
            let is_free = !ahead.iter().any(|&other| self.overlap(id, other));
            ahead.push(id);
            is_free
        })?;
        self.line.retain(|&id| id != granted);
        for id in self.line.clone() {
            self.tenants[id].overtaken += usize::from(self.overlap(id, granted));
        }
        (self.tenants[granted].is_running, self.tenants[granted].overtaken) = (true, 0);
        Some(granted)
    }
}

fn tenant() -> impl Strategy<Value = Tenant> {
    (0..5_u8, 1..=5_u8, 0..PRIORITIES.len()).prop_map(|(first, width, level)| Tenant {
        columns: first..5.min(first + width),
        level,
        is_running: false,
        overtaken: 0,
    })
}

/// What the host, or chance, does to one context's channel.
#[derive(Clone, Copy, Debug)]
enum Action {
    Execute,
    Synchronise,
    Receive,
    Poll,
    Corrupt,
}

fn action() -> impl Strategy<Value = Action> {
    prop_oneof![
        40 => Just(Action::Execute),
        20 => Just(Action::Synchronise),
        60 => Just(Action::Receive),
        400 => Just(Action::Poll),
        1 => Just(Action::Corrupt),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64,
        rng_seed: RngSeed::Fixed(5),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    /// Each step has a context end its command, if it has one, and ask for the next; or else replaces it.
    #[test]
    fn the_scheduler_follows_its_model_and_starves_nobody(
        tenants in prop::collection::vec(tenant(), CONTEXTS),
        steps in prop::collection::vec((0..CONTEXTS, prop::option::weighted(0.02, tenant())), 0..600),
    ) {
        let mut scheduler = Scheduler::new();
        for (id, tenant) in tenants.iter().enumerate() {
            scheduler.add(id, tenant.columns.clone(), PRIORITIES[tenant.level]);
        }
        let mut model = Model { tenants, line: Vec::new() };
        for (id, replacement) in steps {
            if let Some(tenant) = replacement {
                scheduler.remove(id);
                scheduler.add(id, tenant.columns.clone(), PRIORITIES[tenant.level]);
                model.tenants[id] = tenant;
                model.line.retain(|&other| other != id);
            } else if !model.line.contains(&id) {
                scheduler.release(id);
                scheduler.request(id);
                model.tenants[id].is_running = false;
                model.line.push(id);
            }
            while let Some(granted) = scheduler.grant() {
                prop_assert_eq!(model.grant(), Some(granted));
                let mut running = (0..CONTEXTS).filter(|&it| model.tenants[it].is_running);
                prop_assert!(running.all(|other| other == granted || !model.overlap(other, granted)));
            }
            prop_assert_eq!(model.grant(), None);
            prop_assert!(model.line.is_empty() || model.tenants.iter().any(|it| it.is_running));
            prop_assert!(model.tenants.iter().all(|it| it.overtaken <= MOST_OVERTAKEN));
        }
    }

    /// Three contexts share a column. A channel is a queue until it is corrupt, and then never skips a request.
    #[test]
    fn each_request_is_answered_once_and_in_order(
        actions in prop::collection::vec((0..3_usize, action()), 0..3000),
    ) {
        let mut driver = boot();
        let write = Operation::Write { address: 0x20_0000, value: 1 };
        let unit = driver.unit(0, &[write], &[]);
        let command = driver.command(&[write], &[], &[]);
        let contexts = [(); 3].map(|()| driver.context(1, 1, &[unit]));
        // For each, the ids that await a response, and how many of those can still get one.
        let mut models = [(); 3].map(|()| (VecDeque::new(), usize::MAX));
        for (index, action) in actions {
            let (channel, (expected, answerable)) = (contexts[index].channel, &mut models[index]);
            let may_send = expected.len() < 30;
            match action {
                Action::Execute if may_send => expected.push_back(driver.send(channel, &command)),
                Action::Synchronise if may_send => {
                    expected.push_back(driver.send(channel, &SyncBuffer::default()));
                }
                Action::Receive => {
                    if let Some((id, status)) = driver.receive::<Status>(channel) {
                        prop_assert_eq!((Some(id), status), (expected.pop_front(), Status::SUCCESS));
                        prop_assert!(*answerable > 0);
                        *answerable -= usize::from(*answerable != usize::MAX);
                    }
                }
                // Moving the head to the tail makes the unread requests vanish, and leaves a sound ring.
                Action::Corrupt => {
                    let ring = channel.requests;
                    let tail = driver.device.load(ring.tail);
                    if driver.device.load(ring.head) != tail {
                        driver.device.store(ring.head, tail);
                        *answerable = (*answerable).min(expected.len() - 1);
                    }
                }
                _ => _ = driver.device.firmware.poll(&mut driver.device.bus),
            }
        }
        driver.device.settle();
        for (context, (expected, answerable)) in contexts.into_iter().zip(models) {
            let answered: Vec<_> =
                std::iter::from_fn(|| driver.receive::<Status>(context.channel)).map(|it| it.0).collect();
            prop_assert!(Vec::from(expected.clone()).starts_with(&answered));
            prop_assert!(answered.len() <= answerable);
            prop_assert!(answerable != usize::MAX || answered.len() == expected.len());
            prop_assert_eq!(driver.manage(&DestroyContext { context: context.id }), Status::SUCCESS);
        }
    }
}
