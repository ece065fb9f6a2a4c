//! DMA channels: their tasks, descriptors and locks, and the words that they move.

mod channel;
mod claims;
mod compression;
pub(crate) mod descriptor;
mod events;
mod pacing;
mod pattern;
mod registers;
mod transfer;

pub(crate) use channel::{DmaChannel, Phase};
pub(crate) use claims::Claims;
pub(crate) use descriptor::Loaded;
pub(crate) use pacing::Pacing;
