//! What the library and the server agree on. Both compile this file.
//!
//! To open the node is to connect to a socket of sequenced packets, so descriptors of it are duplicated, inherited
//! and closed as a real node's are. Each call is one packet, which brings a socket of its own for the reply.
//!
//! | packet | bytes | descriptors |
//! |---|---|---|
//! | call | the request, of 32 bits, and its argument | the socket for the reply, then one that is imported |
//! | reply | an `errno` of 32 bits, or zero and the argument | one that is exported or to be mapped |

/// The paths that stand for their namesakes in the library's folder, with all that is beneath them.
#[allow(dead_code, reason = "the server names them one by one")]
pub const PATHS: [&str; 6] = [NODES, CLASS, DRIVER, MODULE, DEVICE_LINK, BUS];
pub const NODE: &str = "/dev/accel/accel0";
pub const NODES: &str = "/dev/accel";
pub const CLASS: &str = "/sys/class/accel";
pub const DRIVER: &str = "/sys/bus/pci/drivers/amdxdna";
pub const MODULE: &str = "/sys/module/amdxdna";
pub const DEVICE_LINK: &str = "/sys/bus/pci/devices/0000:be:00.1";
pub const BUS: &str = "/sys/devices/pci0000:be";

/// The request that stands for `mmap`. It is none of DRM's.
pub const MAP: u32 = 0;
/// The argument of [`MAP`]: the offset, the length, and the address that the mapping will have.
pub type Map = [u64; 3];
