//! A real site: SunSpec devices, in real time.

use std::time::Duration;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use tokio::time::MissedTickBehavior;

use super::actor::Bank;
use super::battery_checks::BatteryChecks;
use super::control::{CycleTime, Site};
use super::log::changed;
use super::release;
use super::saved::Saved;
use super::settings::SiteSettings;
use super::sunspec::GridMeter;
use super::{DeviceError, MeterReading};
use crate::{Error, World};

/// Often enough to follow a building's load, and seldom enough for a slow inverter.
const DEFAULT_CYCLE_S: f64 = 2.0;
/// The least time that devices get to answer, whatever `stale_s` is.
const MIN_TIMEOUT_S: f64 = 1.0;
const SAVE_PERIOD_S: f64 = 60.0;

/// The meter at the grid, and perhaps one on the batteries' common feeder.
struct SiteMeters {
    grid: GridMeter,
    battery: Option<GridMeter>,
}

impl SiteMeters {
    async fn read(&mut self, now_s: f64) -> Result<MeterReading, DeviceError> {
        let mut reading = self.grid.read(now_s).await?;
        if let Some(meter) = &mut self.battery {
            // A meter counts what flows to its loads, and for a battery that is charging.
            let total = meter.read(now_s).await?;
            (reading.battery_w, reading.battery_at_s) = (Some(-total.grid_w), Some(total.at_s));
        }
        Ok(reading)
    }
}

impl Site {
    pub(super) fn connect(settings: &SiteSettings, world: World) -> Result<Self, Error> {
        let grid =
            settings.meter.as_ref().ok_or_else(|| Error::Start("the site has no meter".into()))?;
        let battery = settings.battery_meter.as_ref().map(GridMeter::new).transpose()?;
        let meters = SiteMeters { grid: GridMeter::new(grid)?, battery };
        let batteries = release::batteries(&settings.batteries, &world)?;
        let timeout = Duration::from_secs_f64((settings.limits.stale_s / 2.0).max(MIN_TIMEOUT_S));
        let (saved, now_s) = (Saved::load(&world, "")?, world.now().as_secs_f64());
        let bank = Bank::start(batteries, timeout);
        let site = Self::new(settings, world.clone(), bank, None, saved, now_s)?;
        for battery in settings.batteries.iter().filter(|battery| !battery.live) {
            let (address, unit) = (&battery.address, battery.unit);
            tracing::info!(
                "{address} unit {unit} is in shadow mode, and is not written to without `live = true`"
            );
        }
        let running = site.clone();
        world.spawn(async move {
            tokio::select! {
                () = running.operate(meters) => {}
                _ = running.0.world.stopped() => {}
            }
            running.release_batteries().await;
            running.0.batteries_released.notify_one();
        });
        Ok(site)
    }

    async fn operate(&self, mut meters: SiteMeters) {
        let cycle_s = self.0.settings.cycle_s.unwrap_or(DEFAULT_CYCLE_S);
        let mut ticks = tokio::time::interval(Duration::from_secs_f64(cycle_s));
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let (clock_s, mut silent, mut save_s) = (|| self.0.world.now().as_secs_f64(), false, 0.0);
        let (mut checks, mut frozen) = (BatteryChecks::new(&self.0.settings), false);
        while !self.0.world.is_stopped() {
            ticks.tick().await;
            let read_s = clock_s();
            let (meter, mut readings) = tokio::join!(meters.read(read_s), self.read(read_s));
            for warning in checks.review(&mut readings) {
                tracing::warn!("{warning}");
            }
            match &meter {
                _ if !changed(&mut silent, meter.is_err()) => {}
                Err(error) => tracing::warn!("the meter cannot be read: {error}"),
                Ok(_) => tracing::info!("the meter can be read again"),
            }
            let (now_s, hour) =
                (clock_s(), TimeZone::system().to_datetime(Timestamp::now()).hour().into());
            if self.cycle(CycleTime { now_s, cycle_s, hour }, meter.ok(), &readings).await.is_err()
            {
                return;
            }
            let is_frozen = !self.lock().guard.total_is_metered();
            match is_frozen {
                _ if meters.battery.is_none() || silent || !changed(&mut frozen, is_frozen) => {}
                true => tracing::warn!("the battery meter seems frozen, and is left out"),
                false => tracing::info!("the battery meter moves again"),
            }
            // Little of it changes, and a site's computer may store it on flash.
            if now_s >= save_s {
                save_s = now_s + SAVE_PERIOD_S;
                self.save();
            }
            if self.lock().guard.needs_follow_up() {
                let response_s = self.0.settings.limits.response_s();
                tokio::time::sleep(Duration::from_secs_f64(response_s)).await;
                let read_s = clock_s();
                let (meter, readings) = tokio::join!(meters.read(read_s), self.read(read_s));
                if self.lock().guard.follow_up(clock_s(), meter.ok(), &readings) {
                    ticks.reset_immediately();
                }
            }
        }
    }
}
