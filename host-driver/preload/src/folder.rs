//! The temporary folder that holds the library, and the parts of `/sys` and `/dev` that stand for the device.

use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use bennu::DeviceInfo;
use bennu_abi::pci::REVISION;
use rustix::fs::{StatVfsMountFlags, statvfs};
use tempfile::TempDir;

use crate::{Error, wire};

const LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/library.so"));
/// What Linux's driver calls Phoenix. mlir-aie chooses its target by it.
const BOARD_NAME: &str = "RyzenAI-npu1";
/// The `device_type` of a device whose queues the kernel manages.
const KERNEL_MODE_QUEUES: u8 = 0;
/// The PCI class of the real function: a signal processing controller.
const PCI_CLASS: u32 = 0x11_8000;

pub struct Folder(TempDir);

impl Folder {
    pub fn create(device: &DeviceInfo) -> Result<Self, Error> {
        let parent = env::temp_dir();
        Self::create_in(&parent, device).map_err(|error| Error::Folder(parent, error))
    }

    /// A name that nobody else has, for the server's socket.
    pub fn name(&self) -> &[u8] {
        self.0.path().file_name().unwrap_or_default().as_bytes()
    }

    pub fn library(&self) -> PathBuf {
        self.0.path().join("libbennu_preload.so")
    }

    fn create_in(parent: &Path, device: &DeviceInfo) -> io::Result<Self> {
        // The library recognises its folder in what `realpath` returns.
        let parent = parent.canonicalize()?;
        if parent.as_os_str().as_bytes().iter().any(|byte| b" :$".contains(byte)) {
            return Err(io::Error::other(
                "LD_PRELOAD cannot name a path with a space, a colon or a dollar sign",
            ));
        }
        if statvfs(&parent)?.f_flag.contains(StatVfsMountFlags::NOEXEC) {
            return Err(io::Error::other("it is mounted with noexec"));
        }
        let folder =
            Self(tempfile::Builder::new().prefix("bennu-").rand_bytes(12).tempdir_in(parent)?);
        fs::write(folder.library(), LIBRARY)?;
        folder.describe(device)?;
        Ok(folder)
    }

    fn describe(&self, info: &DeviceInfo) -> io::Result<()> {
        let address = wire::DEVICE_LINK.rsplit('/').next().unwrap_or_default();
        let device = format!("{}/{address}", wire::BUS);
        let node = format!("{device}/accel/accel0");
        let attributes = [
            ("vendor", format!("{:#06x}", info.vendor_id)),
            ("device", format!("{:#06x}", info.device_id)),
            ("subsystem_vendor", format!("{:#06x}", info.vendor_id)),
            ("subsystem_device", format!("{:#06x}", info.device_id)),
            ("revision", format!("{REVISION:#04x}")),
            ("class", format!("{PCI_CLASS:#08x}")),
            ("device_type", KERNEL_MODE_QUEUES.to_string()),
            ("vbnv", BOARD_NAME.into()),
            ("fw_version", info.firmware_version.map(|part| part.to_string()).join(".")),
        ];
        for (name, value) in attributes {
            fs::write(self.place(&format!("{device}/{name}"))?, value + "\n")?;
        }
        let version = concat!(env!("CARGO_PKG_VERSION"), "_bennu,modelled\n");
        fs::write(self.place(&format!("{}/version", wire::MODULE))?, version)?;
        // Only its presence counts: the library answers `open` itself.
        fs::write(self.place(wire::NODE)?, "")?;

        self.link(wire::DEVICE_LINK, &device)?;
        self.link(&format!("{}/{address}", wire::DRIVER), &device)?;
        self.link(&format!("{}/module", wire::DRIVER), wire::MODULE)?;
        self.link(&format!("{}/accel0", wire::CLASS), &node)?;
        self.link(&format!("{node}/device"), &device)?;
        self.link(&format!("{device}/driver"), wire::DRIVER)
    }

    /// Where `path` lies in the folder, once there is a place for it.
    fn place(&self, path: &str) -> io::Result<PathBuf> {
        let place = self.0.path().join(path.trim_start_matches('/'));
        place.parent().map_or(Ok(()), fs::create_dir_all)?;
        Ok(place)
    }

    /// Links are relative, as in sysfs, so they lead to the same place inside the folder and outside it.
    fn link(&self, path: &str, target: &str) -> io::Result<()> {
        let up = "../".repeat(path.matches('/').count() - 1);
        symlink(up + target.trim_start_matches('/'), self.place(path)?)
    }
}
