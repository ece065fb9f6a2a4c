//! An open assembler and packager for the Ryzen AI NPU.
