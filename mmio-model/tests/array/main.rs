//! The array through its registers: timing, ordering, and agreement between the two executors.
//!
//! The conformance suite checks what each register does. These tests check what it cannot see.

mod cores;
mod dma;
mod events;
mod packets;
mod random;
mod rig;
mod streams;
mod timing;
mod trace;
