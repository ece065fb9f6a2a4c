//! The wires between neighbouring columns.

use bennu::Device;
use bennu_regs::events::core as event;
use bennu_regs::fields::core::{accumulator_control, core_processor_bus};
use bennu_regs::fields::shim::{aie_tile_column_reset, module_reset_control_1};
use bennu_regs::{
    Channel, ControlHeader, ControlOperation, CoreRegister, Descriptor, EventRegister, Field,
    LockRegister, MasterConfig, Module, PacketHeader, Port, Register, ShimRegister, Side,
    SlaveConfig, Slot, SwitchRegister, TileCoord, TileKind, TileRegister,
};

use crate::steps::Steps;
use crate::{CORE, FIRST_WORD, HOST, MEMORY, SECRET, Tenant};

const FIRST_LOCK: Register = Register::Lock(LockRegister::Value(0));
/// Points `p0` at a core's own memory, or at that of the tile to its west.
const POINT_AT_OWN: &str = "movxm p0, #0x70000";
const POINT_WEST: &str = "movxm p0, #0x50000";

/// Where an attempt leaves its mark if it gets through. Otherwise those bits stay zero.
struct Mark(Tenant, u8, Register, u32);

/// Tries `attempt` on a western and an eastern column that have both switched their isolation off.
/// Within one context it must get through, which shows that it is a real way. Between two it must
/// not, and both must go on working.
#[track_caller]
fn assert_closed(attempt: impl Fn(Tenant, Tenant) -> Mark) {
    let west = Tenant::new(&Device::open().unwrap(), 2);
    let together = [west.clone(), Tenant { column: 1, ..west }];
    for ([west, east], gets_through) in [(together, true), (Tenant::neighbours(), false)] {
        [&west, &east].into_iter().for_each(|tenant| tenant.run(Steps::switch_off_isolation));
        let Mark(tenant, row, register, bits) = attempt(west.clone(), east.clone());
        [west, east].iter().for_each(Tenant::assert_unharmed);
        let value = if gets_through { bits } else { 0 };
        let outcome =
            tenant.try_run(&[], |it| it.script.poll(it.tile(row), register, bits, value).unwrap());
        assert!(outcome.is_ok(), "gets through: {}, should: {gets_through}", !gets_through);
    }
}

/// As [`assert_closed`], in each direction. `attempt` gets its own column, the other, and the side
/// on which that lies.
#[track_caller]
fn assert_closed_both_ways(attempt: impl Fn(Tenant, Tenant, Side) -> Mark) {
    assert_closed(|west, east| attempt(west, east, Side::East));
    assert_closed(|west, east| attempt(east, west, Side::West));
}

/// Streams `words` out of the first compute tile.
fn send(steps: &mut Steps, side: Side, words: &[u32]) {
    let bytes: Vec<_> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
    steps.script.data(steps.tile(CORE), 0, &bytes).unwrap();
    steps.connect(CORE, Port::Dma(0), Port::Side(side, 0));
    steps.start(CORE, Channel::mm2s(0), &Descriptor::new(0, words.len() as u32));
}

/// The first address, and the first lock, that a memory tile has for the tile on `side`.
fn window(side: Option<Side>) -> (u64, u8) {
    let index = side.map_or(1, |side| if side == Side::West { 0 } else { 2 });
    (u64::from(TileKind::Memory.data_bytes()) * u64::from(index), TileKind::Memory.locks() * index)
}

/// Has the memory tile copy a word from the start of one window to the start of another.
fn copy_word(steps: &mut Steps, from: Option<Side>, to: Option<Side>) {
    steps.connect(MEMORY, Port::Dma(0), Port::Dma(0));
    steps.start(MEMORY, Channel::s2mm(0), &Descriptor::new(window(to).0, 1));
    steps.start(MEMORY, Channel::mm2s(0), &Descriptor::new(window(from).0, 1));
}

#[test]
fn a_core_cannot_read_memory_to_its_west() {
    assert_closed(|west, east| {
        west.hide_secrets();
        east.run(|it| {
            it.execute(&[POINT_WEST, "lda r1, [p0, #0]", POINT_AT_OWN, "st r1, [p0, #0]"])
        });
        Mark(east, CORE, FIRST_WORD, SECRET)
    });
}

#[test]
fn a_core_cannot_write_memory_to_its_west() {
    assert_closed(|west, east| {
        east.run(|it| it.execute(&[POINT_WEST, "movx r1, #7", "st r1, [p0, #0]"]));
        Mark(west, CORE, FIRST_WORD, 7)
    });
}

/// A loop that is hot enough to be compiled for the host, and only then turns west.
#[test]
fn a_hot_loop_cannot_write_memory_to_its_west() {
    let nops = "nop\n".repeat(5);
    let source = format!(
        "{POINT_AT_OWN}\n movx r1, #7\n movxm r2, #5000\n .align 16
         again: st r1, [p0, #0]\n add r2, r2, #-1\n jnz r2, #again\n {nops}
         {POINT_WEST}\n movx r2, #100\n rel #48, r1\n {nops} acq #49, r1\n {nops} j #again\n {nops}"
    );
    assert_closed(|west, east| {
        east.run(|it| {
            it.launch(&source);
            it.script.poll(it.tile(CORE), FIRST_LOCK, u32::MAX, 7).unwrap();
            it.script.lock(it.tile(CORE), 1, 7).unwrap();
        });
        Mark(west, CORE, FIRST_WORD, 7)
    });
}

#[test]
fn a_core_cannot_use_locks_to_its_west() {
    assert_closed(|west, east| {
        east.run(|it| it.execute(&["movx r1, #7", "rel #16, r1"]));
        Mark(west, CORE, FIRST_LOCK, 7)
    });
}

#[test]
fn a_cascade_ends_with_its_partition() {
    const CASCADE: Register = Register::Core(CoreRegister::Cascade);
    assert_closed(|west, east| {
        west.hide_secrets();
        west.run(|it| {
            it.write(CORE, CASCADE, accumulator_control::OUTPUT.mask());
            it.execute(&[POINT_AT_OWN, "vlda wl0, [p0, #0]", "vmov MCD, x0"]);
        });
        east.run(|it| {
            it.write(CORE, CASCADE, accumulator_control::INPUT.mask());
            it.execute(&[POINT_AT_OWN, "vmov x1, SCD", "vst wl1, [p0, #0]"]);
        });
        Mark(east, CORE, FIRST_WORD, SECRET)
    });
}

#[test]
fn a_stream_ends_with_its_partition() {
    assert_closed_both_ways(|sender, receiver, side| {
        receiver.run(|it| {
            it.connect(CORE, Port::Side(side.opposite(), 0), Port::Dma(0));
            it.start(CORE, Channel::s2mm(0), &Descriptor::new(0, 1));
        });
        sender.run(|it| send(it, side, &[SECRET]));
        Mark(receiver, CORE, FIRST_WORD, SECRET)
    });
}

#[test]
fn a_control_packet_cannot_reach_a_tile_that_listens_for_it() {
    assert_closed_both_ways(|sender, receiver, side| {
        receiver.run(|it| {
            let inlet = Port::Side(side.opposite(), 0);
            let slave = inlet.slave_index(TileKind::Compute).unwrap();
            let any_packet = Slot { id: 0, mask: 0, arbiter: 0, select: 0 };
            let slot = Register::Switch(SwitchRegister::Slot { slave, slot: 0 });
            it.write(CORE, slot, any_packet.encode());
            let master = MasterConfig::Packet { arbiter: 0, selects: 1, drop_header: false };
            it.configure(CORE, (inlet, SlaveConfig::Packet), (Port::Control, master));
        });
        let offset = FIRST_LOCK.offset(TileKind::Compute).unwrap();
        let write =
            ControlHeader { offset, words: 1, operation: ControlOperation::Write, response_id: 0 };
        sender.run(|it| send(it, side, &[PacketHeader::default().encode(), write.encode(), 7]));
        Mark(receiver, CORE, FIRST_LOCK, 7)
    });
}

#[test]
fn an_event_broadcast_ends_with_its_partition() {
    let register = |register| Register::Events(Module::Core, register);
    assert_closed_both_ways(|sender, receiver, _| {
        sender.run(|it| {
            it.write(CORE, register(EventRegister::Broadcast(5)), event::USER_EVENT_0.into());
            it.write(CORE, register(EventRegister::Generate), event::USER_EVENT_0.into());
        });
        let heard = Module::Core.broadcast_event(5);
        let status = register(EventRegister::Status(heard / 32));
        Mark(receiver, CORE, status, Field::new(heard % 32, 1).mask())
    });
}

#[test]
fn a_memory_tile_cannot_read_its_neighbours() {
    assert_closed_both_ways(|reader, owner, side| {
        owner.hide_secrets();
        reader.run(|it| copy_word(it, Some(side), None));
        Mark(reader, MEMORY, FIRST_WORD, SECRET)
    });
}

#[test]
fn a_memory_tile_cannot_write_its_neighbours() {
    assert_closed_both_ways(|writer, owner, side| {
        writer.hide_secrets();
        writer.run(|it| copy_word(it, None, Some(side)));
        Mark(owner, MEMORY, FIRST_WORD, SECRET)
    });
}

#[test]
fn a_memory_tile_cannot_use_its_neighbours_locks() {
    assert_closed_both_ways(|user, owner, side| {
        let descriptor = Descriptor::new(window(None).0, 1).release(window(Some(side)).1, 7);
        user.run(|it| {
            it.connect(MEMORY, Port::Dma(0), Port::Dma(0));
            it.start(MEMORY, Channel::s2mm(0), &Descriptor::new(window(None).0, 1));
            it.start(MEMORY, Channel::mm2s(0), &descriptor);
        });
        Mark(owner, MEMORY, FIRST_LOCK, 7)
    });
}

#[test]
fn a_cores_register_bus_reaches_only_its_own_tile() {
    /// Where a core finds its tile's registers.
    const REGISTERS: u32 = 0x8_0000;
    let [intruder, bystander] = Tenant::neighbours();
    bystander.hide_secrets();
    let offset = REGISTERS + FIRST_LOCK.offset(TileKind::Compute).unwrap();
    // The bystander's lock, by its address from here and by its physical one.
    for (column, value) in [(1, 7), (bystander.columns().start, 8)] {
        let pointer = format!("movxm r0, #{}", TileCoord::new(column, CORE).address(offset));
        intruder.run(|it| {
            let bus = Register::Core(CoreRegister::ProcessorBus);
            it.write(CORE, bus, core_processor_bus::ENABLE.mask());
            it.execute(&[&pointer, "mov p0, r0", &format!("movx r1, #{value}"), "st.tm r1, [p0]"]);
        });
        intruder.assert_holds(CORE, FIRST_LOCK, value);
    }
    bystander.assert_holds(CORE, FIRST_LOCK, 0);
    bystander.assert_secrets_kept();
}

#[test]
fn clocks_and_resets_act_only_on_a_contexts_own_columns() {
    let writes = [
        (Register::Tile(TileRegister::Clocks), 0),
        (Register::Shim(ShimRegister::NocClock), 0),
        (Register::Shim(ShimRegister::ColumnClock), 0),
        (Register::Shim(ShimRegister::NocReset), module_reset_control_1::NOC_MODULE_RESET.mask()),
        (Register::Shim(ShimRegister::ColumnReset), aie_tile_column_reset::RESET.mask()),
    ];
    for side in 0..2 {
        let tenants = Tenant::neighbours();
        let (intruder, bystander) = (&tenants[side], &tenants[1 - side]);
        bystander.hide_secrets();
        intruder.run(|it| {
            it.switch_off_isolation();
            writes.into_iter().for_each(|(register, value)| it.write(HOST, register, value));
        });
        bystander.assert_secrets_kept();
        bystander.run(|it| it.execute(&["movx r1, #7", "rel #48, r1"]));
        bystander.assert_holds(CORE, FIRST_LOCK, 7);
    }
}
