//! The firmware over a fake bus, whose array only stores what is written.

mod bus;
mod driver;
mod execution;
mod management;
mod operations;
mod properties;
