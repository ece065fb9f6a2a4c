//! How far into each buffer control code reaches, found by following its interface tiles' descriptors and tasks.
//!
//! This gives a wrong call a precise error before it runs. It protects nothing: the device checks every access.

use std::collections::BTreeMap;

use bennu_abi::code::{DecodeError, Operation, Problem, Reader};
use bennu_abi::command::TRANSLATED_BUFFERS;
use bennu_abi::pci::DMA_HOST_OFFSET;
use bennu_regs::{
    Descriptor, DescriptorWords, Dimension, Direction, DmaRegister, Geometry, Register, Task,
    TileCoord, TileKind,
};
use bennu_xclbin::{ControlFile, RelocationSite, RelocationTarget};

const INTERFACE: TileKind = TileKind::Interface;
/// The word of a descriptor that holds the low half of its address.
const ADDRESS_WORD: u8 = 1;

/// What control code does with one buffer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct BufferUse {
    /// The size that the buffer must have: the end of the furthest transfer that the code starts.
    pub bytes: u64,
    /// Whether a transfer reads from it.
    pub is_read: bool,
    /// Whether a transfer writes to it.
    pub is_written: bool,
}

/// Where in a buffer a descriptor starts.
#[derive(Clone, Copy)]
struct Binding {
    buffer: u8,
    offset: u64,
}

#[derive(Clone, Copy, Default)]
struct Slot {
    words: DescriptorWords,
    binding: Option<Binding>,
}

#[derive(Default)]
struct Tracker {
    /// By column and descriptor number.
    slots: BTreeMap<(u8, u8), Slot>,
    uses: Vec<BufferUse>,
}

/// Decodes all of the code, and returns its use of each buffer.
pub(crate) fn measure(reader: Reader, file: &ControlFile) -> Result<Vec<BufferUse>, DecodeError> {
    let relocated = relocated_words(file);
    let mut tracker = Tracker::default();
    for step in reader.steps(file.words.as_slice()) {
        let step = step?;
        match step.operation {
            Operation::Write { address, value } => tracker.write(address, value, !0, None),
            Operation::MaskWrite { address, mask, value } => {
                tracker.write(address, value, mask, None);
            }
            Operation::BlockWrite { address, data } => {
                for (index, value) in (0..).zip(data.words(file.words.as_slice())) {
                    let binding = relocated.get(&((data.start + index) as usize)).copied();
                    tracker.write(address.wrapping_add(4 * index), value, !0, binding);
                }
            }
            // An ELF keeps its patch operations, but its relocations stand in for them.
            Operation::Patch { address, buffer, addend } if file.relocations.is_empty() => {
                let problem = Problem::Field { field: "buffer number", value: buffer };
                let buffer = u8::try_from(buffer)
                    .map_err(|_| DecodeError { offset: step.offset, problem })?;
                tracker.patch(address, Binding { buffer, offset: unfolded(buffer, addend) });
            }
            Operation::WriteDescriptor {
                column,
                columns,
                descriptor,
                buffer,
                increment,
                words,
            } => {
                let first = Descriptor::decode(INTERFACE, &words).address;
                let offsets = (0..).map(|index| first + index * u64::from(increment));
                let columns = (column..Geometry::PHOENIX.columns).take(columns.max(1).into());
                for (column, offset) in columns.zip(offsets) {
                    let binding = Some(Binding { buffer, offset });
                    tracker.slots.insert((column, descriptor), Slot { words, binding });
                }
            }
            _ => {}
        }
    }
    Ok(tracker.uses)
}

/// The words of the code that a relocation points at a buffer, by index.
fn relocated_words(file: &ControlFile) -> BTreeMap<usize, Binding> {
    let bindings = file.relocations.iter().filter_map(|relocation| {
        let (RelocationSite::Code(word), RelocationTarget::Buffer(buffer)) =
            (relocation.site, relocation.target)
        else {
            return None;
        };
        let offset = u64::from(file.words[word]) + u64::from(relocation.addend);
        Some((word, Binding { buffer: buffer.try_into().ok()?, offset }))
    });
    bindings.collect()
}

/// A patch's addend, without the translation that compilers fold into it for later buffers.
fn unfolded(buffer: u8, addend: u64) -> u64 {
    let is_folded = usize::from(buffer) >= TRANSLATED_BUFFERS;
    addend.checked_sub(DMA_HOST_OFFSET).filter(|_| is_folded).unwrap_or(addend)
}

/// The column and the name of an interface tile's DMA register.
fn dma_register(address: u32) -> Option<(u8, DmaRegister)> {
    let (tile, offset) = TileCoord::split(address);
    Geometry::PHOENIX.kind(tile).filter(|&kind| kind == INTERFACE)?;
    match Register::decode(INTERFACE, offset)? {
        Register::Dma(register) => Some((tile.column, register)),
        _ => None,
    }
}

impl Tracker {
    fn write(&mut self, address: u32, value: u32, mask: u32, binding: Option<Binding>) {
        match dma_register(address) {
            Some((column, DmaRegister::Descriptor { id, word })) => {
                let slot = self.slots.entry((column, id)).or_default();
                let stored = &mut slot.words[usize::from(word)];
                *stored = *stored & !mask | value & mask;
                if word == ADDRESS_WORD {
                    slot.binding = binding;
                }
            }
            Some((column, DmaRegister::Queue(channel))) => {
                self.start(column, channel.direction, Task::decode(INTERFACE, value & mask));
            }
            _ => {}
        }
    }

    fn patch(&mut self, address: u32, binding: Binding) {
        if let Some((column, DmaRegister::Descriptor { id, word: ADDRESS_WORD })) =
            dma_register(address)
        {
            self.slots.entry((column, id)).or_default().binding = Some(binding);
        }
    }

    fn start(&mut self, column: u8, direction: Direction, task: Task) {
        let mut next = Some(task.descriptor);
        let mut visited = 0_u64;
        while let Some(id) = next.filter(|id| visited & 1 << id == 0) {
            visited |= 1 << id;
            let Some(slot) = self.slots.get_mut(&(column, id)) else { return };
            let descriptor = Descriptor::decode(INTERFACE, &slot.words);
            next = descriptor.next;
            let last_iteration = iterate(&mut slot.words, &descriptor, u32::from(task.repeats) + 1);
            let (Some(binding), 1..) = (slot.binding, descriptor.length) else { continue };

            let words = u64::from(last_iteration) * u64::from(descriptor.iteration.step)
                + furthest_word(descriptor.used_dimensions(), (descriptor.length - 1).into())
                + 1;
            let index = usize::from(binding.buffer);
            self.uses.resize(self.uses.len().max(index + 1), BufferUse::default());
            let used = &mut self.uses[index];
            used.bytes = used.bytes.max(binding.offset.saturating_add(4 * words));
            used.is_read |= direction == Direction::Mm2s;
            used.is_written |= direction == Direction::S2mm;
        }
    }
}

/// Advances a descriptor's iteration counter by `loads`, and returns the highest value that it was loaded with.
fn iterate(words: &mut DescriptorWords, descriptor: &Descriptor, loads: u32) -> u32 {
    let current = u32::from(descriptor.iteration.current);
    let wrap = u32::from(descriptor.iteration.wrap).max(1);
    let (word, field) = Descriptor::iteration_current_field(INTERFACE);
    words[word] = field.set(words[word], (current + loads) % wrap);
    (current + loads - 1).min(wrap - 1)
}

/// The greatest offset that a walk reaches in its steps from 0 to `last`.
fn furthest_word(dimensions: &[Dimension], last: u64) -> u64 {
    let Some((outer, inner)) = dimensions.split_last() else { return 0 };
    let pass: u64 = inner.iter().map(|dimension| u64::from(dimension.wrap)).product();
    let (whole_passes, rest) = (last / pass, last % pass);
    let step = u64::from(outer.step);
    let in_last_pass = whole_passes * step + furthest_word(inner, rest);
    match whole_passes.checked_sub(1) {
        Some(previous) => in_last_pass.max(previous * step + furthest_word(inner, pass - 1)),
        None => in_last_pass,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_furthest_word_is_that_of_a_plain_walk() {
        for steps in [[1, 3, 12], [7, 1, 2], [2, 40, 1]] {
            let dimensions =
                [(0, 3), (1, 4), (2, 0)].map(|(at, wrap)| Dimension::new(steps[at], wrap));
            let mut furthest = 0;
            for at in 0..50 {
                let offset = at % 3 * steps[0] + at / 3 % 4 * steps[1] + at / 12 * steps[2];
                furthest = furthest.max(offset);
                assert_eq!(
                    furthest_word(&dimensions, at.into()),
                    u64::from(furthest),
                    "{steps:?} {at}"
                );
            }
        }
    }
}
