//! The AIE2 instruction set: decode, encode, print, parse and timing.
