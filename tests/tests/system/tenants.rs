//! Contexts that share the array in space and in time.

use bennu::{Command, ContextOptions, Device, Error, Priority, Xclbin};
use bennu_regs::{LockRegister, Register, TileCoord};
use bennu_tests::fixtures::{Fixture, pattern};

use crate::{Rig, assert_fails, device, has_ended, spinner};

fn options(change: impl FnOnce(&mut ContextOptions)) -> ContextOptions {
    let mut options = ContextOptions::default();
    change(&mut options);
    options
}

fn xclbin(columns: u8) -> Xclbin {
    Xclbin::from_bytes(&Fixture::copy(columns).xclbin()).unwrap()
}

fn placements(device: &Device) -> Vec<std::ops::Range<u8>> {
    device.telemetry().unwrap().contexts.into_iter().map(|context| context.columns).collect()
}

#[test]
fn free_columns_are_used_first_and_then_the_least_shared() {
    let device = device();
    let _contexts = [2, 1, 1, 1, 2, 5].map(|it| device.create_context(&xclbin(it)).unwrap());
    assert_eq!(placements(&device), [1..3, 3..4, 4..5, 1..2, 1..3, 0..5]);
}

#[test]
fn a_seventh_context_is_refused_with_the_names_of_the_six() {
    let device = device();
    let create = |name: &str| {
        device.create_context_with(&xclbin(1), &options(|it| it.name = Some(name.into())))
    };
    let mut contexts = Vec::from(["a", "b", "c", "d", "e", "f"].map(|name| create(name).unwrap()));
    let error = create("g").unwrap_err();
    assert!(error.to_string().contains(r#"context 2 ("b") in column 2; "#), "{error}");
    assert!(matches!(error, Error::TooManyContexts { holders, .. } if holders.len() == 6));
    contexts.pop();
    assert_eq!(create("g").unwrap().id(), 7);
}

#[test]
fn exclusive_columns_are_neither_taken_from_others_nor_shared() {
    let (device, exclusive) = (device(), options(|it| it.exclusive = true));
    let alone = Rig::with_options(&device, &Fixture::copy(2), &exclusive);
    let others = [(); 3].map(|()| Rig::new(&device, &Fixture::copy(2)));
    assert_eq!(placements(&device), [1..3, 3..5, 3..5, 3..5]);
    assert_fails!(device.create_context(&xclbin(3)), Error::ColumnsTaken { columns: 3, .. });
    assert_fails!(device.create_context_with(&xclbin(1), &exclusive), Error::ColumnsTaken { .. });

    alone.assert_copies();
    others.iter().for_each(Rig::assert_copies);
    assert_eq!(alone.submit().wait().unwrap().load_cycles, 0);
}

#[test]
fn a_switch_clears_the_tiles_but_never_splits_a_chain() {
    let (tile, lock) = (TileCoord::new(0, 2), 3);
    let (mut set, mut expect) = (Fixture::copy(4), Fixture::copy(4));
    set.script.lock(tile, lock, 5).unwrap();
    expect.script.poll(tile, Register::Lock(LockRegister::Value(lock)), !0, 5).unwrap();
    let device = device();
    let (rig, rival) = (Rig::new(&device, &set), Rig::new(&device, &Fixture::copy(1)));
    let (queue, expect) = (rig.context.queue(), rig.record(&expect, &rig.input, &rig.output));

    rig.assert_copies();
    assert_eq!(queue.submit(&expect).unwrap().wait().unwrap().load_cycles, 0);
    rival.assert_copies();
    assert_fails!(queue.submit(&expect).unwrap().wait(), Error::Deadlock(_));

    let chain = Command::chain([&rig.command, &expect]).unwrap();
    device.suspend().unwrap();
    let fences = [(); 5].map(|()| (queue.submit(&chain).unwrap(), rival.submit()));
    device.resume().unwrap();
    assert!(fences.iter().all(|(chain, rival)| chain.wait().and(rival.wait()).is_ok()));
    assert!(device.telemetry().unwrap().contexts.iter().all(|context| context.switches >= 5));
}

/// Queues `counts` commands on two contexts that share their columns, and says of each of the first's whether it had
/// to load its overlay.
fn loads(priorities: [Priority; 2], counts: [usize; 2]) -> Vec<bool> {
    let device = device();
    let rigs = priorities.map(|priority| {
        Rig::with_options(&device, &Fixture::copy(4), &options(|it| it.priority = priority))
    });
    device.suspend().unwrap();
    let submit = |index: usize| Vec::from_iter((0..counts[index]).map(|_| rigs[index].submit()));
    let (second, first) = (submit(1), submit(0));
    device.resume().unwrap();
    assert!(second.iter().all(|fence| fence.wait().is_ok()));
    first.iter().map(|fence| fence.wait().unwrap().load_cycles > 0).collect()
}

#[test]
fn priority_decides_how_often_a_context_gives_way_and_it_always_does() {
    use Priority::*;
    for (rival, turn) in [(Realtime, 1), (High, 4), (Normal, 8), (Low, 12)] {
        let expected: Vec<_> = (0..30).map(|index| index % turn == 0).collect();
        assert_eq!(loads([Realtime, rival], [30, 30]), expected, "{rival:?}");
    }
}

#[test]
fn a_failure_spares_those_who_share_its_columns() {
    let device = device();
    let good = Rig::new(&device, &Fixture::copy(4));
    let bad = [Fixture::deadlock(), Fixture::fault(), Fixture::spin()]
        .map(|fixture| Rig::with_budget(&device, &fixture, Some(50_000)));
    for _ in 0..3 {
        let fences = bad.each_ref().map(Rig::submit);
        good.assert_copies();
        assert!(fences.iter().all(|fence| fence.wait().is_err()));
    }
    let contexts = device.telemetry().unwrap().contexts;
    let counts: Vec<_> = contexts.iter().map(|it| (it.completed, it.failed)).collect();
    assert_eq!(counts, [(3, 0), (3, 3), (3, 3), (3, 3)]);
}

#[test]
fn dropping_a_context_frees_its_columns_and_leaves_those_of_others() {
    let device = device();
    let (hog, _) = spinner(&device);
    let (waiting, idle) =
        (Rig::new(&device, &Fixture::copy(4)), Rig::new(&device, &Fixture::copy(4)));
    let fence = waiting.submit();
    device.telemetry().unwrap();
    assert!(!has_ended(&fence));
    drop(hog);
    fence.wait().unwrap();
    drop(idle);
    assert_eq!(waiting.submit().wait().unwrap().load_cycles, 0);
    assert_eq!(waiting.output.read().unwrap()[..], pattern(0));
}
