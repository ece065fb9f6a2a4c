//! The handwritten map and port lists against the table from AM025.

use bennu_regs::events::{self, DmaEvent, LockEvent};
use bennu_regs::{
    Channel, Direction, Geometry, LockAction, LockOperand, LockRegister, Module, Port, Register,
    Side, SwitchRegister, TileCoord, TileKind, table,
};

#[test]
fn the_table_is_whole() {
    let registers = || TileKind::ALL.into_iter().flat_map(table::registers);
    assert_eq!(registers().count(), 1806);
    assert_eq!(registers().map(|register| register.fields.len()).sum::<usize>(), 6412);
}

#[test]
fn exactly_the_listed_offsets_decode_and_each_encodes_back() {
    for kind in TileKind::ALL {
        for offset in (0..TileCoord::ADDRESS_SPACE).step_by(4) {
            let register = Register::decode(kind, offset);
            let listed = table::find(kind, offset).is_some();
            let in_window = matches!(
                register,
                Some(
                    Register::DataMemory(_)
                        | Register::ProgramMemory(_)
                        | Register::Lock(LockRegister::Request(..))
                )
            );
            assert_eq!(register.is_some(), listed || in_window, "{kind} tile, {offset:#x}");
            if let Some(register) = register {
                assert_eq!(register.offset(kind), Some(offset), "{register:?}");
            }
        }
    }
}

#[test]
fn a_lock_request_is_spelled_by_its_address() {
    let request = |action, lock, value| {
        let request = LockRegister::Request(action, LockOperand { lock, value });
        Register::Lock(request).offset(TileKind::Compute)
    };
    assert_eq!(request(LockAction::Acquire, 3, -1), Some(0x4_0FFC));
    assert_eq!(request(LockAction::Release, 15, 2), Some(0x4_3C08));
    assert_eq!(request(LockAction::Release, 16, 1), None);
    assert_eq!(request(LockAction::Release, 0, 64), None);
}

#[test]
fn ports_are_numbered_as_their_registers_are_named() {
    let normal = |text: &str| text.to_lowercase().replace([' ', '_'], "");
    for kind in TileKind::ALL {
        let masters =
            (0..kind.masters()).map(|n| (SwitchRegister::Master(n), Port::master(kind, n)));
        let slaves = (0..kind.slaves()).map(|n| (SwitchRegister::Slave(n), Port::slave(kind, n)));
        for (register, port) in masters.chain(slaves) {
            let offset = Register::Switch(register).offset(kind).unwrap();
            let name = table::find(kind, offset).unwrap().name;
            let ending = match port.unwrap() {
                Port::Core => "core0".into(),
                Port::Control => "ctrl".into(),
                Port::Fifo => "fifo0".into(),
                Port::Trace(_) => "trace".into(),
                numbered => normal(&numbered.to_string()),
            };
            assert!(normal(name).ends_with(&ending), "{name} is not {port:?}");
        }
    }
}

#[test]
fn every_master_that_leads_to_a_tile_meets_a_slave() {
    let geometry = Geometry::PHOENIX;
    for tile in geometry.tiles() {
        let kind = geometry.kind(tile).unwrap();
        for (side, slave) in (0..kind.masters()).filter_map(|n| Port::master(kind, n)?.facing()) {
            if let Some(neighbour) = geometry.neighbour(tile, side) {
                assert!(slave.slave_index(geometry.kind(neighbour).unwrap()).is_some());
            }
        }
    }
}

#[test]
fn only_the_first_four_channels_reach_a_memory_tiles_neighbours() {
    let side =
        |channel, lock| Some(TileKind::Memory.reach_lock(Channel::s2mm(channel), lock)?.side);
    assert_eq!(side(3, 63), Some(Some(Side::West)));
    assert_eq!(side(3, 128), Some(Some(Side::East)));
    assert_eq!(side(4, 64), Some(None));
    assert_eq!([side(4, 63), side(4, 128), side(0, 192)], [None; 3]);
}

#[test]
fn events_are_found_by_meaning_in_every_module() {
    let starved = TileKind::Interface.dma_event(DmaEvent::StalledStream, Direction::S2mm, 1);
    assert_eq!(Module::Shim.event_name(starved), Some("DMA_S2MM_1_STREAM_STARVATION"));
    let released = TileKind::Memory.lock_event(LockEvent::Released, 7);
    assert_eq!(Module::MemoryTile.event_name(released), Some("LOCK_SEL7_REL"));
    let in_groups = |event| Module::Core.groups().iter().filter_map(move |group| group.bit(event));
    assert!(in_groups(events::core::PROCESSOR_BUS_ERROR).eq([24, 24]));
}

#[test]
fn no_two_registers_or_fields_overlap() {
    for kind in TileKind::ALL {
        for (position, register) in table::registers(kind).iter().enumerate() {
            let last_byte = register.offset + u32::from(register.width.max(32)) / 8 - 1;
            assert_eq!(table::position(kind, last_byte), Some(position), "{}", register.name);
            let masks = || register.fields.iter().map(table::FieldInfo::mask);
            let all = masks().fold(0, |all, mask| all | mask);
            assert_eq!(all.count_ones(), masks().map(u32::count_ones).sum(), "{}", register.name);
        }
    }
}
