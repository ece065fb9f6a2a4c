//! The choice between the model and a real NPU, for every command that opens a device.

use bennu::{Device, DeviceChoice, DeviceOptions};

#[derive(clap::Args)]
pub struct Choice {
    /// model, or a real NPU such as accel0 (untested on hardware) [default: $BENNU_DEVICE, or model]
    #[arg(long)]
    device: Option<DeviceChoice>,
}

impl Choice {
    pub fn options(&self) -> DeviceOptions {
        let mut options = DeviceOptions::default();
        options.device.clone_from(&self.device);
        options
    }

    pub fn open(&self) -> bennu::Result<Device> {
        Device::open_with(&self.options())
    }
}
