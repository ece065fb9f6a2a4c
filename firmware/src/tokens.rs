//! Task-completion tokens that have arrived and that no control code has waited for yet.

use core::ops::Range;

use bennu_regs::management::TokenRecord;
use heapless::Vec;

/// One entry for each DMA channel of eight columns.
const CAPACITY: usize = 8 * 32;

/// A count for each channel that has tokens. They outlive the command whose task issued them.
pub(crate) struct Tokens(Vec<(TokenRecord, u32), CAPACITY>);

impl Tokens {
    pub const fn new() -> Self {
        Self(Vec::new())
    }

    pub fn add(&mut self, token: TokenRecord) {
        match self.0.iter_mut().find(|(source, _)| *source == token) {
            Some((_, count)) => *count = count.saturating_add(1),
            None => {
                self.0.push((token, 1)).ok();
            }
        }
    }

    /// Takes one token that is `wanted`, and says whether there was one.
    pub fn take(&mut self, wanted: impl Fn(TokenRecord) -> bool) -> bool {
        let Some((_, count)) = self.0.iter_mut().find(|(source, _)| wanted(*source)) else {
            return false;
        };
        *count = count.saturating_sub(1);
        self.0.retain(|&(_, count)| count > 0);
        true
    }

    /// Drops the tokens of columns that have been reset.
    pub fn forget(&mut self, columns: Range<u8>) {
        self.0.retain(|(source, _)| !columns.contains(&source.tile.column));
    }
}
