//! The headers of stream packets and of control packets.

use crate::{Field, PacketTag, TileCoord};

const PARITY: Field = Field::new(31, 1);

/// Whether a header's parity is right: it has an odd number of ones.
pub const fn has_odd_parity(word: u32) -> bool {
    word.count_ones() % 2 == 1
}

const fn with_parity(word: u32) -> u32 {
    word | PARITY.flag(!has_odd_parity(word))
}

/// The first word of a packet.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PacketHeader {
    /// What the sender chose.
    pub tag: PacketTag,
    /// The tile that sent it.
    pub source: TileCoord,
}

impl PacketHeader {
    const ID: Field = Field::new(0, 5);
    const OUT_OF_ORDER_ID: Field = Field::new(6, 6);
    const TYPE: Field = Field::new(12, 3);
    const ROW: Field = Field::new(16, 5);
    const COLUMN: Field = Field::new(21, 7);

    /// Reads a header, whatever its parity.
    pub const fn decode(word: u32) -> Self {
        Self {
            tag: PacketTag {
                id: Self::ID.get(word) as u8,
                packet_type: Self::TYPE.get(word) as u8,
                out_of_order_id: Self::OUT_OF_ORDER_ID.get(word) as u8,
            },
            source: TileCoord::new(Self::COLUMN.get(word) as u8, Self::ROW.get(word) as u8),
        }
    }

    /// The header, with its parity.
    pub const fn encode(self) -> u32 {
        with_parity(
            Self::ID.place(self.tag.id as u32)
                | Self::OUT_OF_ORDER_ID.place(self.tag.out_of_order_id as u32)
                | Self::TYPE.place(self.tag.packet_type as u32)
                | Self::ROW.place(self.source.row as u32)
                | Self::COLUMN.place(self.source.column as u32),
        )
    }
}

/// What a control packet does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ControlOperation {
    /// Writes the words that follow.
    Write,
    /// Reads words and sends them back as a packet.
    Read,
    /// Writes the words that follow, and answers.
    WriteWithReturn,
    /// Not defined.
    Reserved,
}

impl ControlOperation {
    /// The operation that the header's two-bit field names.
    pub const fn from_bits(bits: u32) -> Self {
        match bits {
            0 => Self::Write,
            1 => Self::Read,
            2 => Self::WriteWithReturn,
            _ => Self::Reserved,
        }
    }
}

/// The word after a control packet's [`PacketHeader`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ControlHeader {
    /// The offset, within the tile, of the first register.
    pub offset: u32,
    /// Number of consecutive words, from 1 to 4.
    pub words: u8,
    /// What to do with them.
    pub operation: ControlOperation,
    /// The packet id of the answer.
    pub response_id: u8,
}

impl ControlHeader {
    const OFFSET: Field = Field::new(0, 20);
    const EXTRA_WORDS: Field = Field::new(20, 2);
    const OPERATION: Field = Field::new(22, 2);
    const RESPONSE_ID: Field = Field::new(24, 5);

    /// Reads a header, whatever its parity.
    pub const fn decode(word: u32) -> Self {
        Self {
            offset: Self::OFFSET.get(word),
            words: Self::EXTRA_WORDS.get(word) as u8 + 1,
            operation: ControlOperation::from_bits(Self::OPERATION.get(word)),
            response_id: Self::RESPONSE_ID.get(word) as u8,
        }
    }

    /// The header, with its parity.
    pub const fn encode(self) -> u32 {
        with_parity(
            Self::OFFSET.place(self.offset)
                | Self::EXTRA_WORDS.place(self.words.saturating_sub(1) as u32)
                | Self::OPERATION.place(self.operation as u32)
                | Self::RESPONSE_ID.place(self.response_id as u32),
        )
    }
}
