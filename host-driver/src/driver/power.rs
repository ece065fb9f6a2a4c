//! Power modes, and suspending and resuming, after `aie2_pm.c` in amd/xdna-driver.

use std::sync::Arc;

use bennu_abi::message::{SetRuntimeConfig, Setting, Suspend};

use super::hardware::Hardware;
use super::management::Management;
use super::platform;
use crate::completion::Completion;
use crate::{Error, PowerMode, Priority, Result, Statistics};

/// The clocks of the microcontroller and of the array in MHz, at the levels that Linux chooses on Phoenix.
/// Modelled cycles do not depend on them.
const LOWEST: [u32; 2] = [400, 800];
const MIDDLE: [u32; 2] = [600, 1024];
const HIGHEST: [u32; 2] = [847, 1600];

impl Hardware {
    pub fn set_power_mode(&mut self, mode: PowerMode) -> Result<()> {
        self.telemetry.power_mode = mode;
        self.persist(Self::set_clocks)
    }

    /// Stops sending commands. The result ends once the firmware has finished those that it has, and is off.
    pub fn suspend(&mut self) -> Result<Arc<Completion>> {
        self.common.link.check()?;
        Ok(self.suspension.get_or_insert_default().clone())
    }

    pub fn resume(&mut self) -> Result<()> {
        self.end_suspension(Ok(()));
        self.suspension = None;
        self.persist(|this| {
            if this.management.is_none() {
                this.power_on()?;
            }
            this.connect_all()
        })
    }

    /// Makes the clocks suit the power mode and the contexts. Without power, that is left to the resume.
    pub fn set_clocks(&mut self) -> Result<()> {
        let link = &mut self.common.link;
        let Some(management) = &mut self.management else { return link.check() };
        let mode = self.telemetry.power_mode;
        let is_wanted = self.contexts.values().any(|it| it.info.priority != Priority::Low);
        let clocks = match mode {
            PowerMode::Default if is_wanted => HIGHEST,
            PowerMode::Default | PowerMode::Low => LOWEST,
            PowerMode::Medium => MIDDLE,
            PowerMode::High | PowerMode::Turbo => HIGHEST,
        };
        [self.telemetry.controller_mhz, self.telemetry.array_mhz] =
            platform::set_clocks(link, clocks)?;
        let value = (mode != PowerMode::Turbo).into();
        management.call(link, SetRuntimeConfig { setting: Setting::CLOCK_GATING, value }).map(drop)
    }

    /// Boots the firmware, which then knows no context.
    pub fn power_on(&mut self) -> Result<()> {
        self.management = Some(Management::start(&mut self.common.link)?);
        self.set_clocks()
    }

    /// Carries out a suspension. The firmware must have no command.
    pub fn power_off(&mut self) -> Result<()> {
        self.read_counters()?;
        self.take_errors()?;
        let ids: Vec<u32> = (self.contexts.values_mut())
            .filter_map(|context| context.disconnect(&mut self.common, &Error::Suspended))
            .collect();
        ids.into_iter().try_for_each(|id| self.forget_context(id))?;
        let (management, link) = self.firmware()?;
        management.call(link, Suspend::default())?;
        platform::power_off(link)?;
        self.management = None;
        [self.telemetry.controller_mhz, self.telemetry.array_mhz] = [0; 2];
        self.end_suspension(Ok(()));
        Ok(())
    }

    /// Answers whoever waits for the device to be suspended.
    pub fn end_suspension(&mut self, outcome: Result<()>) {
        if let Some(suspension) = self.suspension.as_ref().filter(|it| !it.has_ended()) {
            suspension.end(outcome.map(|()| Statistics::default()), &mut self.common.wakeups);
        }
    }
}
