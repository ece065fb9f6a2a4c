//! A queue API for the Ryzen AI NPU that needs no NPU.
