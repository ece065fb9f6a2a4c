//! The bennu command: run, inspect and assemble Ryzen AI applications.

fn main() {}
