//! The flags that set the model up, for `run` and `exec`.

use std::num::NonZeroU64;
use std::path::PathBuf;

use bennu::{ContextOptions, DeviceOptions};

#[derive(clap::Args)]
#[command(next_help_heading = "The model")]
pub struct Model {
    /// Look for stack collisions, races, overflows and other silent mistakes; errors among them exit with 3
    #[arg(long)]
    pub check: bool,
    /// Go cycle by cycle, with bank conflicts and the limits of host memory
    #[arg(long)]
    exact: bool,
    /// Delay DMA transfers at random, to flush out races; one seed always gives one timing
    #[arg(long, value_name = "SEED")]
    jitter: Option<u64>,
    /// The array's clock, against which host memory and the firmware keep their speed [default: 1000]
    #[arg(long, value_name = "MHZ")]
    clock: Option<u32>,
    /// Call a command a timeout after this many modelled cycles [default: 2000000000]
    #[arg(long, value_name = "CYCLES")]
    cycle_budget: Option<NonZeroU64>,
    /// Boot this image from `cargo xtask firmware` on an emulated microcontroller
    #[arg(long, value_name = "IMAGE")]
    pub firmware: Option<PathBuf>,
    /// Print the firmware's log on standard error
    #[arg(long)]
    pub log: bool,
}

impl Model {
    /// Adds the flags to `options`. What they leave unset still comes from the environment.
    pub fn device_options(&self, mut options: DeviceOptions) -> DeviceOptions {
        options.check = self.check.then_some(true);
        options.exact = self.exact.then_some(true);
        (options.jitter, options.clock_mhz) = (self.jitter, self.clock);
        options.firmware.clone_from(&self.firmware);
        options.log = self.log.then_some(true);
        options
    }

    pub fn context_options(&self) -> ContextOptions {
        let mut options = ContextOptions::default();
        options.cycle_budget = self.cycle_budget.map(u64::from);
        options
    }
}
