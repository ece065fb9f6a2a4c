//! Register map, descriptors and geometry of the AIE2 array.
