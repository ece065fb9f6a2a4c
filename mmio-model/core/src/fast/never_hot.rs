//! Stands in for `hot` on hosts for which there is no compiler: every block stays threaded code.

use std::marker::PhantomData;

use super::CompiledRun;
use super::code::Block;
use crate::Memories;
use crate::registers::RegisterFile;

pub(super) type Compilation<L> = PhantomData<L>;

pub(super) struct Heat<L>(PhantomData<L>);

impl<L> Default for Heat<L> {
    fn default() -> Self {
        Self(PhantomData)
    }
}

impl<L> Heat<L> {
    pub fn run(
        &mut self,
        _: &Block<L>,
        _: u32,
        _: u64,
        _: &mut RegisterFile,
        _: &mut Memories,
    ) -> Option<CompiledRun> {
        None
    }
}
