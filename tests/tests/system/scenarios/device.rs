//! What a device tells of itself and its contexts, and what it can be told.

use bennu::{ContextOptions, Error, PowerMode, Xclbin};
use bennu_regs::TileCoord;
use bennu_tests::fixtures::{Fixture, pattern};

use crate::{Rig, assert_fails, copier, device, has_ended};

#[test]
fn the_device_describes_itself() {
    let info = device().info();
    assert_eq!((info.vendor_id, info.device_id, info.columns, info.rows), (0x1022, 0x1502, 5, 6));
    let protocol = if info.is_modelled { [5, 8] } else { [0, 0] };
    assert_eq!((info.protocol_version, info.max_contexts), (protocol, 6));
}

#[test]
fn telemetry_lists_six_contexts_and_a_seventh_is_refused() {
    let device = device();
    let mut rigs = Vec::from([(); 6].map(|()| copier(&device)));
    rigs[2].assert_copies();
    let contexts = device.telemetry().unwrap().contexts;
    assert!(contexts.iter().map(|it| it.completed).eq([0, 0, 1, 0, 0, 0]), "{contexts:?}");
    assert!(contexts[..4].iter().map(|it| it.columns.clone()).eq([1..2, 2..3, 3..4, 4..5]));

    let xclbin = Xclbin::from_bytes(&Fixture::copy(1).xclbin()).unwrap();
    assert_fails!(device.create_context(&xclbin), Error::TooManyContexts { holders, .. } if holders.len() == 6);
    rigs.pop();
    copier(&device).assert_copies();
}

#[test]
fn exclusive_columns_are_not_shared() {
    let (device, wide, mut exclusive) = (device(), Fixture::copy(4), ContextOptions::default());
    exclusive.exclusive = true;
    let xclbin = Xclbin::from_bytes(&wide.xclbin()).unwrap();
    let alone = Rig::with_options(&device, &wide, &exclusive);
    assert_fails!(device.create_context(&xclbin), Error::ColumnsTaken { columns: 4, .. });
    alone.assert_copies();
    drop(alone);
    let _other = copier(&device);
    assert_fails!(device.create_context_with(&xclbin, &exclusive), Error::ColumnsTaken { .. });
}

#[test]
fn the_column_status_shows_what_a_command_has_left() {
    let (device, mut fixture) = (device(), Fixture::copy(1));
    fixture.script.lock(TileCoord::new(0, 5), 1, 4).unwrap();
    let rig = Rig::new(&device, &fixture);
    rig.assert_copies();
    let tiles = device.column_status().unwrap();
    let top = tiles.iter().find(|tile| (tile.column, tile.row) == (1, 5)).unwrap();
    assert_eq!((tiles.len(), top.locks[1]), (6, 4));
}

#[test]
fn a_power_mode_sets_the_clocks() {
    let device = device();
    let clocks = [PowerMode::Low, PowerMode::High].map(|mode| {
        device.set_power_mode(mode).unwrap();
        device.telemetry().map(|it| (it.power_mode, it.array_mhz)).unwrap()
    });
    device.set_power_mode(PowerMode::Default).unwrap();
    assert_eq!(clocks, [(PowerMode::Low, 800), (PowerMode::High, 1600)]);
}

#[test]
fn a_suspended_device_holds_commands_back() {
    let device = device();
    let rig = copier(&device);
    device.suspend().unwrap();
    let fence = rig.submit();
    assert!(device.telemetry().unwrap().is_suspended && !has_ended(&fence));
    device.resume().unwrap();
    assert_eq!(rig.output.read().unwrap()[..], pattern(0));
}
