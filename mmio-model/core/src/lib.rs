//! The AIE2 VLIW core: a reference interpreter and a fast path.
