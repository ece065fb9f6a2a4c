//! A register-level model of the Phoenix NPU.
