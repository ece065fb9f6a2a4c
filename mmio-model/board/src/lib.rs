//! The NPU model and its firmware, wired into one PCI function.
