//! Buffer descriptors, as plain values and as the registers of each kind of tile.

mod layout;

use core::{array, fmt};

use self::layout::{Layout, Place};
use crate::{Field, LockOperand, TileKind};

const WORD_BYTES: u64 = 4;

/// A descriptor's registers. A compute tile has only the first six.
pub type DescriptorWords = [u32; 8];

/// One transfer of a DMA channel. Steps and counts are true values, not the registers' "minus 1".
///
/// ```
/// use bennu_regs::{Descriptor, TileKind};
///
/// let descriptor = Descriptor::new(0x400, 256).acquire(0, -1).release(1, 1).then(1);
/// let words = descriptor.encode(TileKind::Compute)?;
/// assert_eq!(Descriptor::decode(TileKind::Compute, &words), descriptor);
/// # Ok::<(), bennu_regs::FieldOverflow>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Descriptor {
    /// A channel refuses a descriptor that is not valid.
    pub valid: bool,
    /// The first byte, a multiple of 4: in host memory for an interface tile, and otherwise as
    /// [`TileKind::reach_memory`] reads it.
    pub address: u64,
    /// Words to move, padding included.
    pub length: u32,
    /// From the innermost out. A tile has [`TileKind::dimensions`]; its last never wraps.
    pub dimensions: [Dimension; 4],
    /// Moves the address on each time the descriptor is loaded.
    pub iteration: Iteration,
    /// The header that an MM2S channel sends first.
    pub packet: Option<PacketTag>,
    /// Compresses or decompresses, if the channel allows it. Not in interface tiles.
    pub compression: bool,
    /// An MM2S channel does not mark the last word with TLAST.
    pub suppress_tlast: bool,
    /// The descriptor that follows; `None` ends the chain.
    pub next: Option<u8>,
    /// Taken before the transfer.
    pub acquire: Option<LockOperand>,
    /// Given after the transfer. The registers cannot tell a value of zero from `None`.
    pub release: Option<LockOperand>,
    /// Interface tiles only.
    pub axi: AxiAttributes,
}

/// One dimension of a descriptor's walk through memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Dimension {
    /// Words from one step to the next; at least 1.
    pub step: u32,
    /// Steps before the next dimension takes one; 0 never wraps.
    pub wrap: u32,
    /// Steps of zeros sent before each wrap. Memory tiles' MM2S channels only.
    pub zeros_before: u8,
    /// Steps of zeros sent after each wrap. Memory tiles' MM2S channels only.
    pub zeros_after: u8,
}

impl Dimension {
    /// `wrap` steps of `step` words, with no padding.
    pub const fn new(step: u32, wrap: u32) -> Self {
        Self { step, wrap, zeros_before: 0, zeros_after: 0 }
    }
}

impl Default for Dimension {
    fn default() -> Self {
        Self::new(1, 0)
    }
}

/// An offset of `current * step` words, where `current` counts loads modulo `wrap`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Iteration {
    /// Words from one load to the next; at least 1.
    pub step: u32,
    /// Loads before the offset returns to zero; from 1 to 64.
    pub wrap: u8,
    /// Loads so far.
    pub current: u8,
}

impl Default for Iteration {
    fn default() -> Self {
        Self { step: 1, wrap: 1, current: 0 }
    }
}

/// What a descriptor puts in its packet's header.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct PacketTag {
    /// The id that switches route by.
    pub id: u8,
    /// Free for the application's use.
    pub packet_type: u8,
    /// The descriptor that an out-of-order receiver is to use.
    pub out_of_order_id: u8,
}

/// How an interface tile's requests appear on the bus to host memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct AxiAttributes {
    /// Bursts are of `64 << burst` bytes.
    pub burst: u8,
    /// Marks the requests as secure.
    pub secure: bool,
    /// `SMID`.
    pub stream_id: u8,
    /// `AxCache`.
    pub cache: u8,
    /// `AxQoS`.
    pub quality_of_service: u8,
}

/// A part of a descriptor that a kind of tile cannot hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "{kind} tile descriptors cannot hold {value} as their {field}: it goes from {min} to {max}"
)]
pub struct FieldOverflow {
    /// The kind of tile.
    pub kind: TileKind,
    /// The part.
    pub field: &'static str,
    /// Its value.
    pub value: i64,
    /// The least that fits.
    pub min: i64,
    /// The most that fits.
    pub max: i64,
}

impl Descriptor {
    /// A valid, linear transfer of `length` words from the byte `address`.
    pub fn new(address: u64, length: u32) -> Self {
        Self { valid: true, address, length, ..Self::default() }
    }

    /// Acquires `lock` with `value` first.
    #[must_use]
    pub const fn acquire(self, lock: u8, value: i8) -> Self {
        Self { acquire: Some(LockOperand { lock, value }), ..self }
    }

    /// Releases `lock` by `value` afterwards.
    #[must_use]
    pub const fn release(self, lock: u8, value: i8) -> Self {
        Self { release: Some(LockOperand { lock, value }), ..self }
    }

    /// Goes on to the descriptor `next`.
    #[must_use]
    pub const fn then(self, next: u8) -> Self {
        Self { next: Some(next), ..self }
    }

    /// The word and the field of [`Iteration::current`], which the hardware writes back.
    pub const fn iteration_current_field(kind: TileKind) -> (usize, Field) {
        let Place(word, field) = Layout::of(kind).iteration_current;
        (word, field)
    }

    /// Reads a descriptor's registers.
    pub fn decode(kind: TileKind, words: &DescriptorWords) -> Self {
        let layout = Layout::of(kind);
        let get = |Place(word, field)| field.get(words[word]);
        let byte = |place| get(place) as u8;
        let flag = |place| get(place) != 0;
        let lock = |lock, Place(word, value)| LockOperand {
            lock: byte(lock),
            value: value.get_signed(words[word]) as i8,
        };
        let high = u64::from(get(layout.address_high)) << layout.address.1.bits();
        Self {
            valid: flag(layout.valid),
            address: (high | u64::from(get(layout.address))) * WORD_BYTES,
            length: get(layout.length),
            dimensions: array::from_fn(|axis| Dimension {
                step: get(layout.steps[axis]) + 1,
                wrap: get(layout.wraps[axis]),
                zeros_before: byte(layout.zeros_before[axis]),
                zeros_after: byte(layout.zeros_after[axis]),
            }),
            iteration: Iteration {
                step: get(layout.iteration_step) + 1,
                wrap: byte(layout.iteration_wrap) + 1,
                current: byte(layout.iteration_current),
            },
            packet: flag(layout.has_packet).then(|| PacketTag {
                id: byte(layout.packet_id),
                packet_type: byte(layout.packet_type),
                out_of_order_id: byte(layout.out_of_order_id),
            }),
            compression: flag(layout.compression),
            suppress_tlast: flag(layout.suppress_tlast),
            next: flag(layout.has_next).then(|| byte(layout.next)),
            acquire: flag(layout.has_acquire)
                .then(|| lock(layout.acquire_lock, layout.acquire_value)),
            release: flag(layout.release_value)
                .then(|| lock(layout.release_lock, layout.release_value)),
            axi: AxiAttributes {
                burst: byte(layout.burst),
                secure: flag(layout.secure),
                stream_id: byte(layout.stream_id),
                cache: byte(layout.cache),
                quality_of_service: byte(layout.quality_of_service),
            },
        }
    }

    /// The descriptor's registers, of which [`TileKind::descriptor_words`] are to be written.
    pub fn encode(&self, kind: TileKind) -> Result<DescriptorWords, FieldOverflow> {
        let layout = Layout::of(kind);
        let mut out = Encoder { kind, words: [0; 8] };
        out.put("valid flag", layout.valid, self.valid)?;
        out.put_address(layout, self.address)?;
        out.put("length", layout.length, self.length)?;
        for (axis, dimension) in self.dimensions.iter().enumerate() {
            out.put_count("step", layout.steps[axis], dimension.step)?;
            out.put("wrap", layout.wraps[axis], dimension.wrap)?;
            out.put("padding", layout.zeros_before[axis], dimension.zeros_before)?;
            out.put("padding", layout.zeros_after[axis], dimension.zeros_after)?;
        }
        out.put_count("iteration step", layout.iteration_step, self.iteration.step)?;
        out.put_count("iteration wrap", layout.iteration_wrap, self.iteration.wrap)?;
        out.put("current iteration", layout.iteration_current, self.iteration.current)?;
        if let Some(packet) = self.packet {
            out.put("packet flag", layout.has_packet, true)?;
            out.put("packet id", layout.packet_id, packet.id)?;
            out.put("packet type", layout.packet_type, packet.packet_type)?;
            out.put("out-of-order id", layout.out_of_order_id, packet.out_of_order_id)?;
        }
        out.put("compression flag", layout.compression, self.compression)?;
        out.put("TLAST flag", layout.suppress_tlast, self.suppress_tlast)?;
        if let Some(next) = self.next {
            out.put("chain flag", layout.has_next, true)?;
            out.put("next descriptor", layout.next, next)?;
        }
        if let Some(LockOperand { lock, value }) = self.acquire {
            out.put("acquire flag", layout.has_acquire, true)?;
            out.put("lock to acquire", layout.acquire_lock, lock)?;
            out.put_signed("acquire value", layout.acquire_value, value)?;
        }
        if let Some(LockOperand { lock, value }) = self.release {
            out.put("lock to release", layout.release_lock, lock)?;
            out.put_signed("release value", layout.release_value, value)?;
        }
        out.put("burst length", layout.burst, self.axi.burst)?;
        out.put("secure flag", layout.secure, self.axi.secure)?;
        out.put("SMID", layout.stream_id, self.axi.stream_id)?;
        out.put("AxCache", layout.cache, self.axi.cache)?;
        out.put("AxQoS", layout.quality_of_service, self.axi.quality_of_service)?;
        Ok(out.words)
    }

    /// The dimensions that take part: up to the first that never wraps.
    pub fn used_dimensions(&self) -> &[Dimension] {
        let wrapping = self.dimensions.iter().take_while(|dimension| dimension.wrap != 0).count();
        self.dimensions.get(..=wrapping).unwrap_or(&self.dimensions)
    }
}

/// Fills a descriptor's registers, refusing values that do not fit.
struct Encoder {
    kind: TileKind,
    words: DescriptorWords,
}

type Encoded = Result<(), FieldOverflow>;

impl Encoder {
    fn check(&self, field: &'static str, value: i64, min: i64, max: i64) -> Encoded {
        let overflow = FieldOverflow { kind: self.kind, field, value, min, max };
        if (min..=max).contains(&value) { Ok(()) } else { Err(overflow) }
    }

    /// Stores `value - bias`, in a field whose values start at `min`.
    fn store(&mut self, name: &'static str, at: Place, value: i64, min: i64, bias: i64) -> Encoded {
        let Place(word, field) = at;
        self.check(name, value, min, min + i64::from(field.max()))?;
        self.words[word] |= field.place((value - bias) as u32);
        Ok(())
    }

    fn put(&mut self, name: &'static str, at: Place, value: impl Into<i64>) -> Encoded {
        self.store(name, at, value.into(), 0, 0)
    }

    fn put_count(&mut self, name: &'static str, at: Place, value: impl Into<i64>) -> Encoded {
        self.store(name, at, value.into(), 1, 1)
    }

    fn put_signed(&mut self, name: &'static str, at: Place, value: i8) -> Encoded {
        self.store(name, at, value.into(), -i64::from(at.1.max() / 2 + 1), 0)
    }

    fn put_address(&mut self, layout: &Layout, address: u64) -> Encoded {
        self.check("address modulo 4", (address % WORD_BYTES) as i64, 0, 0)?;
        let (low, high) = (layout.address.1, layout.address_high.1);
        let word = (address / WORD_BYTES) as i64;
        self.check("word address", word, 0, (1 << (low.bits() + high.bits())) - 1)?;
        self.put("word address", layout.address, word & i64::from(low.max()))?;
        self.put("word address", layout.address_high, word >> low.bits())
    }
}

impl fmt::Display for Descriptor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} words at {:#x}", self.length, self.address)?;
        if self.used_dimensions() != [Dimension::default()] {
            for (axis, dimension) in self.used_dimensions().iter().enumerate() {
                write!(f, ", d{axis} {dimension}")?;
            }
        }
        if self.iteration.wrap > 1 {
            write!(f, ", {} iterations of step {}", self.iteration.wrap, self.iteration.step)?;
        }
        if let Some(packet) = self.packet {
            write!(f, ", packet id {} type {}", packet.id, packet.packet_type)?;
        }
        if let Some(acquire) = self.acquire {
            write!(f, ", acquire {acquire}")?;
        }
        if let Some(release) = self.release {
            write!(f, ", release {release}")?;
        }
        if let Some(next) = self.next {
            write!(f, ", next {next}")?;
        }
        let notes = [
            (self.compression, "compressed"),
            (self.suppress_tlast, "no TLAST"),
            (!self.valid, "not valid"),
        ];
        notes.iter().filter(|(holds, _)| *holds).try_for_each(|(_, note)| write!(f, ", {note}"))
    }
}

impl fmt::Display for Dimension {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "step {}", self.step)?;
        if self.wrap != 0 {
            write!(f, " wrap {}", self.wrap)?;
        }
        if (self.zeros_before, self.zeros_after) != (0, 0) {
            write!(f, " padded {}+{}", self.zeros_before, self.zeros_after)?;
        }
        Ok(())
    }
}
