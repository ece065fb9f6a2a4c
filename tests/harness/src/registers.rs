//! The array, given any register accesses within one partition.
//!
//! An input is a list of records of two words: a place, and a value. Each place is some register
//! or memory word of the partition, so that no input is wasted on empty addresses.

use std::ops::Range;

use bennu_abi::code::Operation;
use bennu_model::{Array, Options};
use bennu_regs::{Geometry, LockRegister, Register, TileCoord, TileRegister, table};

use crate::{accepted, bytes, pdi, words};

const DEVICE: Geometry = Geometry::PHOENIX;
const COLUMNS: Range<u8> = 2..4;
/// The columns on either side, each a partition of its own.
const NEIGHBOURS: [u8; 2] = [1, 4];
const SECRET: u32 = 0x2A;
const HOST_BYTES: usize = 16 << 10;
/// The model time that follows the last record.
const LAST_CYCLES: u64 = 3000;

/// A place holds an offset and a tile, as an array address does, and above them what to do.
const ACTION_SHIFT: u32 = 28;
const READ: u32 = 14;
const PASS_TIME: u32 = 15;

/// Plays the records. The neighbours, whose own isolation is off, keep what they hold.
pub fn check(input: &[u8]) {
    let mut array = Array::new(&DEVICE, Options::default());
    let mut host = vec![0; HOST_BYTES];
    array.open_partition(COLUMNS);
    NEIGHBOURS.into_iter().for_each(|column| array.open_partition(column..column + 1));
    neighbours_state().for_each(|(address, value)| array.write(address, value).unwrap());

    for &[place, value] in words(input).as_chunks().0 {
        match place >> ACTION_SHIFT {
            PASS_TIME => _ = array.advance(array.now() + u64::from(value % 256), &mut host),
            READ => _ = accepted(array.read(address_of(place))),
            _ => _ = accepted(array.write(address_of(place), value)),
        }
    }
    array.advance(array.now() + LAST_CYCLES, &mut host);

    array.can_advance(COLUMNS);
    assert!(array.waits(COLUMNS).iter().all(|wait| !wait.to_string().is_empty()));
    while let Some(fault) = array.take_fault() {
        assert!(COLUMNS.contains(&fault.tile.column), "{fault}");
    }
    for (address, value) in neighbours_state() {
        assert_eq!(array.read(address), Ok(value), "at {address:#x}");
    }
}

/// The overlays of our samples as records, and a write to every 16th register of a column.
pub fn seeds() -> Vec<Vec<u8>> {
    let records = |image: Vec<u8>| {
        let image = words(&image);
        let mut records = Vec::new();
        for operation in pdi::read(&image).unwrap() {
            match operation {
                Operation::Write { address, value }
                | Operation::MaskWrite { address, value, .. } => records.push([address, value]),
                Operation::BlockWrite { address, data } => {
                    let writes = (address..).step_by(4).zip(data.words(image.as_slice()));
                    records.extend(writes.map(<[u32; 2]>::from));
                }
                _ => {}
            }
        }
        records.extend([[PASS_TIME << ACTION_SHIFT, 200], [READ << ACTION_SHIFT, 0]]);
        bytes(records.as_flattened())
    };
    let sweep = |row| {
        let tile = TileCoord::new(0, row);
        let registers = table::registers(DEVICE.kind(tile).unwrap()).iter().step_by(16);
        bytes(&registers.flat_map(|it| [tile.address(it.offset), 0x8000_0001]).collect::<Vec<_>>())
    };
    pdi::seeds().into_iter().map(records).chain((0..3).map(sweep)).collect()
}

/// The place itself if it exists, and otherwise a register that its offset picks.
fn address_of(place: u32) -> u32 {
    let (TileCoord { column, row }, offset) = TileCoord::split(place & !3);
    let tile = TileCoord::new(COLUMNS.start + column % COLUMNS.len() as u8, row % DEVICE.rows());
    if DEVICE.decode(tile.address(offset)).is_some() {
        return tile.address(offset);
    }
    let registers = table::registers(DEVICE.kind(tile).unwrap());
    tile.address(registers[offset as usize / 4 % registers.len()].offset)
}

/// Addresses in the neighbours, each with what it holds.
fn neighbours_state() -> impl Iterator<Item = (u32, u32)> {
    let state = [
        (Register::Tile(TileRegister::Isolation), 0),
        (Register::DataMemory(0), SECRET),
        (Register::Lock(LockRegister::Value(0)), SECRET),
    ];
    let tiles = DEVICE.tiles().filter(|tile| NEIGHBOURS.contains(&tile.column));
    tiles.flat_map(move |tile| {
        state.into_iter().filter_map(move |(it, value)| Some((DEVICE.address(tile, it)?, value)))
    })
}
