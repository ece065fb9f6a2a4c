//! Where everything goes in one section.

use bennu_isa::{Bundle, Instruction, Slot};

use super::FETCH_LINE_BYTES;
use super::error::{AssemblyErrorKind, Origin};
use super::expression::Expression;
use crate::object::{Contents, PROGRAM_MEMORY_BYTES};

/// No section of data is larger than a tile's memory.
const DATA_MEMORY_BYTES: usize = bennu_regs::TileKind::Compute.data_bytes() as usize;

pub(super) enum Item {
    /// By its number among the symbols.
    Label(usize),
    /// `draft` has zero for each of `constants` that is not known yet. `size` exceeds its size if
    /// alignment has widened it.
    Bundle {
        text: String,
        constants: Vec<Expression>,
        draft: Box<Bundle>,
        size: usize,
    },
    Data {
        width: usize,
        values: Vec<Expression>,
    },
    Fill(Vec<u8>),
    /// The size of a symbol, in which `.` is this place.
    Size(usize, Expression),
}

impl Item {
    fn size(&self) -> usize {
        match self {
            Self::Label(_) | Self::Size(..) => 0,
            Self::Bundle { size, .. } => *size,
            Self::Data { width, values } => width * values.len(),
            Self::Fill(bytes) => bytes.len(),
        }
    }
}

pub(super) struct Entry<'a> {
    pub origin: Origin<'a>,
    pub item: Item,
}

pub(super) struct Layout<'a> {
    pub name: String,
    pub kind: Contents,
    pub alignment: usize,
    pub size: usize,
    entries: Vec<Entry<'a>>,
    /// Entries from here on may still move: no directive has fixed an address after them.
    first_movable: usize,
}

impl<'a> Layout<'a> {
    pub fn new(name: &str, kind: Contents) -> Self {
        let alignment = if kind == Contents::Code { FETCH_LINE_BYTES } else { 4 };
        Self { name: name.into(), kind, alignment, size: 0, entries: Vec::new(), first_movable: 0 }
    }

    /// Every entry with its offset.
    pub fn entries(&self) -> impl Iterator<Item = (usize, &Entry<'a>)> {
        self.entries.iter().scan(0, |next, entry| {
            let address = *next;
            *next += entry.item.size();
            Some((address, entry))
        })
    }

    pub fn push(&mut self, origin: Origin<'a>, item: Item) -> Result<(), AssemblyErrorKind> {
        let is_blank = match &item {
            Item::Bundle { .. } if self.kind != Contents::Code => {
                return Err(AssemblyErrorKind::WrongSection("instructions"));
            }
            Item::Bundle { .. } if !self.size.is_multiple_of(2) => {
                return Err(AssemblyErrorKind::OddAddress(self.size));
            }
            Item::Data { values, .. } => values.iter().all(|value| value.constant() == Ok(0)),
            Item::Fill(bytes) => bytes.iter().all(|&byte| byte == 0),
            _ => true,
        };
        if self.kind == Contents::Zeros && !is_blank {
            return Err(AssemblyErrorKind::WrongSection("anything but zeros"));
        }
        self.size = self.checked(self.size + item.size())?;
        self.entries.push(Entry { origin, item });
        Ok(())
    }

    /// Fills with zeros up to `wanted`.
    pub fn advance_to(&mut self, origin: Origin<'a>, wanted: i64) -> Result<(), AssemblyErrorKind> {
        let address = usize::try_from(wanted).ok().filter(|&address| address >= self.size);
        let address =
            address.ok_or(AssemblyErrorKind::OriginPassed { wanted, reached: self.size })?;
        self.fill(origin, vec![0; self.checked(address)? - self.size])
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
        self.alignment = self.alignment.max(alignment);
        if self.kind != Contents::Code {
            return self.fill(origin, vec![0; end - self.size]);
        }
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

    pub fn checked(&self, bytes: usize) -> Result<usize, AssemblyErrorKind> {
        match self.kind {
            Contents::Code if bytes > PROGRAM_MEMORY_BYTES => {
                Err(AssemblyErrorKind::ProgramTooLarge { bytes })
            }
            _ if bytes > DATA_MEMORY_BYTES => {
                Err(AssemblyErrorKind::DataTooLarge { bytes, limit: DATA_MEMORY_BYTES })
            }
            _ => Ok(bytes),
        }
    }
}
