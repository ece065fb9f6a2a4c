//! A no_std runtime for the Ryzen AI NPU that speaks AMD's mailbox protocol.
