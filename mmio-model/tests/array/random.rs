//! Seeded random programming: the executors agree, nothing panics, and a reset undoes it all.

use bennu_model::{Executor, Options};
use bennu_regs::{
    Channel, ChannelControl, Descriptor, Dimension, FinishOnTlast, Geometry, Iteration, PacketTag,
    Port, Register, Side, Task, TileCoord, TileKind, table,
};
use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};

use crate::rig::*;

const ROWS: u8 = 4;

fn seeded(seed: u8) -> TestRng {
    TestRng::from_seed(
        RngAlgorithm::XorShift,
        &std::array::from_fn::<_, 16, _>(|it| seed.wrapping_mul(it as u8) ^ 0x5A),
    )
}

/// The default timing for half of the seeds, and each of the others for a share of the rest.
fn timing(seed: u8) -> Options {
    let jitter = matches!(seed % 6, 4 | 5).then_some(seed.into());
    Options { exact: matches!(seed % 6, 3 | 5), jitter, ..Options::default() }
}

fn pick<T: Copy>(rng: &mut TestRng, choices: &[T]) -> T {
    choices[rng.random_range(0..choices.len())]
}

fn descriptor(rng: &mut TestRng, tile: TileCoord, channel: Channel) -> Descriptor {
    let kind = kind(tile);
    // Host memory has no order between channels, so there the writers are kept apart.
    let apart = if tile.row == 0 { 0x4000 * channel.position(kind) as u64 } else { 0 };
    let address = u64::from(kind.own_memory_base()) + apart + 4 * rng.random_range(0..300);
    let mut descriptor = Descriptor::new(address, pick(rng, &[0, 1, 3, 16, 16, 50, 50, 200]));
    for dimension in &mut descriptor.dimensions[..2] {
        *dimension = Dimension::new(pick(rng, &[1, 1, 2, 8]), rng.random_range(0..5));
        dimension.zeros_before = (kind == TileKind::Memory && rng.random_bool(0.1)).into();
    }
    descriptor.iteration = Iteration { step: 7, wrap: rng.random_range(1..4), current: 0 };
    descriptor.suppress_tlast = rng.random_bool(0.1);
    descriptor.compression = tile.row > 0;
    let lock = |rng: &mut TestRng| kind.own_lock_base() + rng.random_range(0..2);
    if rng.random_bool(0.4) {
        descriptor = descriptor.acquire(lock(rng), -1);
    }
    if rng.random_bool(0.5) {
        descriptor = descriptor.release(lock(rng), 1);
    }
    descriptor
}

/// Makes one random change to the dataflow of column 1.
fn change_dataflow(rig: &mut Rig, rng: &mut TestRng) {
    let [tile, other] = [(); 2].map(|()| TileCoord::new(1, rng.random_range(0..ROWS)));
    let index = rng.random_range(0..2);
    let channel = pick(rng, &[Channel::s2mm(index), Channel::mm2s(index)]);
    match rng.random_range(0..20) {
        0..3 => rig.join(tile, other, index),
        3..6 if tile.row > 0 => {
            let ports =
                [Port::Dma(index), Port::Side(Side::North, index), Port::Side(Side::South, index)];
            let (slave, master, drop_header) = (pick(rng, &ports), pick(rng, &ports), rng.random());
            (0..2).for_each(|id| rig.route(tile, slave, id, master, drop_header));
        }
        6 => rig.set_lock(tile, index, rng.random_range(0..8)),
        7 => {
            let finish_on_tlast = pick(rng, &[FinishOnTlast::Disabled, FinishOnTlast::NoCounts]);
            let control = ChannelControl {
                finish_on_tlast,
                compression: rng.random_bool(0.3),
                ..Default::default()
            };
            rig.control(
                tile,
                channel,
                ChannelControl { reset: true, pause_stream: true, ..control },
            );
            rig.pass(rng.random_range(0..9));
            rig.control(tile, channel, control);
        }
        8..11 => rig.pass(rng.random_range(0..300)),
        _ => {
            let id = kind(tile).descriptors_of(channel).start + channel.position(kind(tile)) as u8;
            let mut descriptor = descriptor(rng, tile, channel);
            descriptor.packet =
                rng.random_bool(0.7).then_some(PacketTag { id: index, ..Default::default() });
            rig.describe(tile, id, descriptor);
            let task =
                Task { descriptor: id, repeats: rng.random_range(0..6), token: rng.random() };
            rig.push(tile, channel, task);
        }
    }
}

#[test]
fn bursts_give_the_bytes_and_the_cycles_of_single_words() {
    let mut tokens = 0;
    for seed in 0..250 {
        let (.., issued) = on_both_with(timing(seed), |rig| {
            let rng = &mut seeded(seed);
            let tiles = || (1..ROWS).map(|row| TileCoord::new(1, row));
            tiles()
                .for_each(|tile| rig.fill(tile, 0, &counting(tile.address(0)..tile.address(600))));
            (0..150).for_each(|_| change_dataflow(rig, rng));
            rig.pass(5000);
            let memories: Vec<_> = tiles().map(|tile| rig.words(tile, 0, 2500)).collect();
            (
                seed,
                rig.waits(),
                memories,
                std::iter::from_fn(|| rig.array.take_token()).collect::<Vec<_>>(),
            )
        });
        tokens += issued.len();
    }
    assert!(tokens > 1000, "too little happened: {tokens} tokens");
}

/// The address of every register in `column`.
fn addresses(column: u8) -> impl Iterator<Item = u32> {
    let tiles = Geometry::PHOENIX.tiles().filter(move |tile| tile.column == column);
    tiles
        .flat_map(|tile| table::registers(kind(tile)).iter().map(move |it| tile.address(it.offset)))
}

#[test]
fn random_writes_never_panic_and_a_reset_undoes_them() {
    let addresses: Vec<_> = (0..3).flat_map(addresses).collect();
    let is_timer = |&address: &u32| {
        use bennu_regs::EventRegister::Timer;
        matches!(Geometry::PHOENIX.decode(address), Some((_, Register::Events(_, Timer(_)))))
    };
    let contents = |rig: &mut Rig| -> Vec<_> {
        addresses.iter().filter(|it| !is_timer(it)).map(|&it| (it, rig.array.read(it))).collect()
    };
    let fresh = contents(&mut Rig::new(Executor::Fast));
    for seed in 0..12 {
        let (rig, rng) = (&mut Rig::with(timing(seed)), &mut seeded(seed));
        for _ in 0..20_000 {
            let address = if rng.random_bool(0.02) { rng.random() } else { pick(rng, &addresses) };
            let value = rng.random::<u32>() & pick(rng, &[u32::MAX, 0xC200_001F, 0x8201_0307, 1]);
            assert_eq!(rig.array.write(address, value).is_ok(), rig.array.read(address).is_ok());
            match rng.random_range(0..400) {
                0 => rig.array.open_partition(COLUMNS),
                1 => _ = (rig.waits(), rig.array.can_advance(COLUMNS)),
                2..10 => rig.pass(rng.random_range(0..20)),
                10..20 => change_dataflow(rig, rng),
                _ => {}
            }
        }
        COLUMNS.for_each(|column| rig.array.reset_column(column));
        rig.array.open_partition(COLUMNS);
        rig.run();
        assert_eq!(rig.waits(), [""; 0]);
        let differences: Vec<_> =
            contents(rig).into_iter().zip(&fresh).filter(|(a, b)| a != *b).collect();
        assert_eq!(differences, [], "seed {seed}");
    }
}
