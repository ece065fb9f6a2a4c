//! The flags that choose how the model keeps time.

use bennu::DeviceOptions;

#[derive(clap::Args)]
#[command(next_help_heading = "Timing")]
pub struct Timing {
    /// Go cycle by cycle, with bank conflicts and the limits of host memory
    #[arg(long)]
    exact: bool,
    /// Delay DMA transfers at random, to flush out races; one seed always gives one timing
    #[arg(long, value_name = "SEED")]
    jitter: Option<u64>,
    /// The array's clock, against which host memory and the firmware keep their speed [default: 1000]
    #[arg(long, value_name = "MHZ")]
    clock: Option<u32>,
}

impl Timing {
    pub fn apply(&self, options: &mut DeviceOptions) {
        options.exact = self.exact.then_some(true);
        (options.jitter, options.clock_mhz) = (self.jitter, self.clock);
    }
}
