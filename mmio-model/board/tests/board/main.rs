//! The board as a driver meets it: through configuration space, BARs and interrupts.

#[path = "../../../../firmware/tests/firmware/driver.rs"]
mod driver;

mod bench;
mod commands;
mod failures;
mod images;
mod pci;
mod tiny;
