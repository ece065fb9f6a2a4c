//! What the AIE2 vector unit computes, plainly and in host SIMD.
