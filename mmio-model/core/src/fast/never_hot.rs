//! Stands in for `hot` on hosts for which there is no compiler: every block stays threaded code.

use std::marker::PhantomData;

use super::Progress;
use super::code::Block;
use crate::{Memories, State};

pub(super) type Compilation<L> = PhantomData<L>;

pub(super) struct Heat<L>(PhantomData<L>);

impl<L> Heat<L> {
    pub fn new(_: &Block<L>) -> Self {
        Self(PhantomData)
    }

    pub fn run(
        &mut self,
        _: &Block<L>,
        _: u8,
        _: u64,
        _: &mut State,
        _: &mut Memories,
    ) -> (Progress, u64) {
        (Progress::Unstarted, 0)
    }
}
