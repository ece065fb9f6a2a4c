//! What holds on every backend. `BENNU_DEVICE` chooses which; a real NPU takes `--test-threads=1`.

mod buffers;
mod device;
mod failures;
mod formats;
mod misuse;
mod queues;
mod samples;
mod timelines;
