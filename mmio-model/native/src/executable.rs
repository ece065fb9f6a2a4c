//! Finished code in executable memory.
#![allow(unsafe_code)]

use std::sync::atomic::{AtomicUsize, Ordering};

use memmap2::{Mmap, MmapMut};

use crate::allocate::Allocator;
use crate::emit::{Emitter, FINISHED, PAGE_BYTES};
use crate::program::{Constant, Program};

/// A compiled [`Program`]. Its memory is never writable and executable at once.
pub struct Executable {
    code: Mmap,
    entry: usize,
    /// The code has this address built in.
    _pool: Box<[Constant]>,
}

/// How a run ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Outcome {
    /// The exit that the last pass took, unless it ran to its end.
    pub exit: Option<u32>,
    /// How many times the code started again.
    pub repeats: u64,
}

#[repr(C)]
struct Returned {
    exit: u64,
    repeats_left: u64,
}

impl Program {
    /// Compiles the code, whose exits are numbered below `exits`. Without `avx512` it may use only
    /// the classes that AVX2 has. Gives `None` if too many values are alive at once, or if the system
    /// allows no new executable memory.
    pub fn compile(self, exits: u32, avx512: bool) -> Option<Executable> {
        let pool = self.pool.into_boxed_slice();
        let mut emitter = Emitter::new(exits, pool.as_ptr().expose_provenance(), avx512);
        Allocator::new(&self.instructions, &mut emitter, avx512).run().ok()?;
        let (bytes, entry) = emitter.finish();
        // If all code began at the start of a page, it would all compete for the same cache sets.
        static PLACED: AtomicUsize = AtomicUsize::new(0);
        let start = PLACED.fetch_add(bytes.len().next_multiple_of(64), Ordering::Relaxed)
            % PAGE_BYTES as usize;
        let mut code = MmapMut::map_anon(start + bytes.len()).ok()?;
        code[start..].copy_from_slice(&bytes);
        Some(Executable { code: code.make_exec().ok()?, entry: start + entry, _pool: pool })
    }
}

impl Executable {
    /// Runs the code once, and up to `repeats` more times if it repeats.
    ///
    /// # Safety
    /// The host has AVX2 and every instruction that the program uses. All the memory that the program
    /// touches, through `file`, `table` or its calls, is valid and used by nobody else meanwhile.
    #[inline]
    pub unsafe fn run(&self, file: *mut u8, table: *mut u8, repeats: u64) -> Outcome {
        type Entry = unsafe extern "sysv64" fn(*mut u8, *mut u8, u64) -> Returned;
        // SAFETY: `Emitter` put a function of this type at `entry`; the caller vouches for its body.
        let returned = unsafe {
            std::mem::transmute::<*const u8, Entry>(self.code.as_ptr().add(self.entry))(
                file, table, repeats,
            )
        };
        let exit = Some(returned.exit as u32).filter(|&exit| exit != FINISHED);
        Outcome { exit, repeats: repeats - returned.repeats_left }
    }
}
