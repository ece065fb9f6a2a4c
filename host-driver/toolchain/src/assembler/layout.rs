//! Where everything goes in program memory.

use bennu_isa::{Bundle, Instruction, Slot};

use super::error::{AssemblyErrorKind, Origin};
use super::{FETCH_LINE_BYTES, PROGRAM_MEMORY_BYTES};

pub(super) enum Item {
    Label(String),
    /// `draft` has provisional constants. `size` exceeds its size if alignment has widened it.
    Bundle {
        text: String,
        draft: Box<Bundle>,
        size: usize,
    },
    Data {
        width: usize,
        values: String,
    },
    Fill(Vec<u8>),
}

impl Item {
    fn size(&self) -> usize {
        match self {
            Self::Label(_) => 0,
            Self::Bundle { size, .. } => *size,
            Self::Data { width, values } => width * values.split(',').count(),
            Self::Fill(bytes) => bytes.len(),
        }
    }
}

pub(super) struct Entry<'a> {
    pub origin: Origin<'a>,
    pub item: Item,
}

#[derive(Default)]
pub(super) struct Layout<'a> {
    entries: Vec<Entry<'a>>,
    size: usize,
    /// Entries from here on may still move: no directive has fixed an address after them.
    first_movable: usize,
}

impl<'a> Layout<'a> {
    /// Every entry with its address.
    pub fn entries(&self) -> impl Iterator<Item = (usize, &Entry<'a>)> {
        self.entries.iter().scan(0, |next, entry| {
            let address = *next;
            *next += entry.item.size();
            Some((address, entry))
        })
    }

    pub fn push(&mut self, origin: Origin<'a>, item: Item) -> Result<(), AssemblyErrorKind> {
        if matches!(item, Item::Bundle { .. }) && !self.size.is_multiple_of(2) {
            return Err(AssemblyErrorKind::OddAddress(self.size));
        }
        self.size = checked(self.size + item.size())?;
        self.entries.push(Entry { origin, item });
        Ok(())
    }

    /// Fills with zeros up to `wanted`.
    pub fn advance_to(&mut self, origin: Origin<'a>, wanted: i64) -> Result<(), AssemblyErrorKind> {
        let address = usize::try_from(wanted).ok().filter(|&address| address >= self.size);
        let address =
            address.ok_or(AssemblyErrorKind::OriginPassed { wanted, reached: self.size })?;
        self.fill(origin, vec![0; checked(address)? - self.size])
    }

    /// Pads to a multiple of `bytes`. A nop takes a cycle and would shift an exposed pipeline's
    /// schedule, so where it can this widens the bundles before it instead, as Peano does.
    pub fn align(&mut self, origin: Origin<'a>, bytes: i64) -> Result<(), AssemblyErrorKind> {
        let valid = |&bytes: &usize| bytes.is_power_of_two() && bytes <= PROGRAM_MEMORY_BYTES;
        let alignment = usize::try_from(bytes)
            .ok()
            .filter(valid)
            .ok_or(AssemblyErrorKind::BadAlignment(bytes))?;
        let end = self.size.next_multiple_of(alignment);
        self.widen((end - self.size) % FETCH_LINE_BYTES);

        let mut padding = vec![0; (end - self.size) % 2];
        let nop = Bundle::new(&[Instruction::nop(Slot::Nop)]).expect("a nop is a bundle");
        while let room @ 2.. = end - self.size - padding.len() {
            padding.extend(
                nop.resized(room.min(FETCH_LINE_BYTES))
                    .expect("there are nops of every size")
                    .encode(),
            );
        }
        self.fill(origin, padding)
    }

    fn fill(&mut self, origin: Origin<'a>, bytes: Vec<u8>) -> Result<(), AssemblyErrorKind> {
        if !bytes.is_empty() {
            self.push(origin, Item::Fill(bytes))?;
        }
        self.first_movable = self.entries.len();
        Ok(())
    }

    /// Grows movable bundles, the latest first, by exactly `extra` bytes in all, or not at all.
    fn widen(&mut self, extra: usize) {
        // For each total so far, the entries to grow and by how much.
        let mut plans: [Option<Vec<(usize, usize)>>; FETCH_LINE_BYTES] = Default::default();
        plans[0] = Some(Vec::new());
        for (index, entry) in self.entries.iter().enumerate().skip(self.first_movable).rev() {
            if plans[extra].is_some() {
                break;
            }
            let Item::Bundle { draft, size, .. } = &entry.item else { continue };
            let earlier = plans.clone();
            for growth in (2..=extra).filter(|growth| draft.resized(size + growth).is_some()) {
                for total in growth..=extra {
                    if let (None, Some(plan)) = (&plans[total], &earlier[total - growth]) {
                        plans[total] = Some([plan.as_slice(), &[(index, growth)]].concat());
                    }
                }
            }
        }
        for &(index, growth) in plans[extra].iter().flatten() {
            if let Item::Bundle { size, .. } = &mut self.entries[index].item {
                *size += growth;
                self.size += growth;
            }
        }
    }
}

fn checked(bytes: usize) -> Result<usize, AssemblyErrorKind> {
    if bytes > PROGRAM_MEMORY_BYTES {
        Err(AssemblyErrorKind::ProgramTooLarge { bytes })
    } else {
        Ok(bytes)
    }
}
