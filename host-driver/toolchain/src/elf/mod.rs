//! AIE2 ELF files, as Peano and AMD's own compiler write them.

mod read;
mod write;

use object::LittleEndian;
use object::read::archive::ArchiveFile;

use crate::object::{
    Binding, DATA_ADDRESSES, MAX_OBJECT_BYTES, Object, PROGRAM_MEMORY_BYTES, Program,
};

/// The size of the largest ELF file or archive that is read. Nearly all of such a file is for debuggers.
pub const MAX_ELF_BYTES: usize = 128 << 20;

const LE: LittleEndian = LittleEndian;

/// `EM_AIE`.
const MACHINE: u16 = 264;

/// The bits of the header's flags that give the generation, and their value for ours.
const GENERATION_MASK: u32 = 0b111;
const AIE2: u32 = 2;

/// Why a file cannot be read as ELF for a core.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ElfError {
    /// It does not start as ELF does.
    #[error("this is not an ELF file")]
    NotElf,
    /// It is for some other processor.
    #[error("this ELF file is for {0}, not for an AIE2 core")]
    OtherMachine(&'static str),
    /// It is cut short, or contradicts itself.
    #[error("the ELF file is damaged: {0}")]
    Damaged(String),
    /// A linked program was expected.
    #[error("this is an object file, which has yet to be linked")]
    NotLinked,
    /// It holds more than a core could use.
    #[error("the file has more than {limit} {what}")]
    PastLimit {
        /// What there is too much of.
        what: &'static str,
        /// How much there may be.
        limit: usize,
    },
    /// A segment is where a core has no memory.
    #[error(
        "a segment of {bytes} bytes is at {address:#x}; code must end by {PROGRAM_MEMORY_BYTES:#x}, and data lie in {DATA_ADDRESSES:#x?}"
    )]
    Misplaced {
        /// Its start.
        address: u32,
        /// Its size.
        bytes: u32,
    },
}

impl From<object::Error> for ElfError {
    fn from(error: object::Error) -> Self {
        Self::Damaged(error.to_string())
    }
}

impl ElfError {
    const TOO_MUCH_CONTENT: Self =
        Self::PastLimit { what: "bytes of code and data", limit: MAX_OBJECT_BYTES };
}

/// What an ELF file holds.
pub(crate) enum Elf {
    Object(Object),
    Program(Program),
}

impl Object {
    /// Reads an object file, each member of an archive, or the functions of a linked program.
    /// Messages call the file `name`.
    pub fn read(name: &str, file: &[u8]) -> Result<Vec<Self>, ElfError> {
        let one = |name: String, file| {
            let object = match read::parse(file)? {
                Elf::Object(object) => object,
                Elf::Program(program) => program.unlink(),
            };
            Ok::<_, ElfError>(Self { name, ..object })
        };
        if !file.starts_with(&object::archive::MAGIC) {
            return Ok(vec![one(name.into(), file)?]);
        }
        let (mut objects, mut bytes) = (Vec::new(), 0);
        for member in ArchiveFile::parse(file)?.members() {
            let member = member?;
            let name = format!("{name}({})", String::from_utf8_lossy(member.name()));
            let mut object = one(name, member.data(file)?)?;
            // A library only supplies what is missing.
            let defined =
                object.symbols.iter_mut().filter(|it| it.place != crate::object::Place::Elsewhere);
            defined.for_each(|symbol| symbol.binding = symbol.binding.min(Binding::Weak));
            bytes += object.sections.iter().map(|section| section.bytes.len()).sum::<usize>();
            if bytes > MAX_ELF_BYTES {
                return Err(ElfError::PastLimit { what: "bytes", limit: MAX_ELF_BYTES });
            }
            objects.push(object);
        }
        Ok(objects)
    }

    /// The bytes of a relocatable ELF file.
    pub fn to_elf(&self) -> Vec<u8> {
        write::file(self, false)
    }
}

impl Program {
    /// Reads an executable ELF file, such as mlir-aie's `core_0_2.elf`.
    pub fn from_elf(file: &[u8]) -> Result<Self, ElfError> {
        match read::parse(file)? {
            Elf::Program(program) => Ok(program),
            Elf::Object(_) => Err(ElfError::NotLinked),
        }
    }

    /// The bytes of an executable ELF file.
    pub fn to_elf(&self) -> Vec<u8> {
        write::file(&self.0, true)
    }
}
