//! Checks real batteries' readings for duplicate serial numbers and missing power, which would
//! otherwise stop a site without a warning.

use std::sync::Arc;

use super::Reading;
use super::log::changed;
use super::settings::SiteSettings;

/// What is known of the battery at one position.
#[derive(Default)]
struct Entry {
    /// Its address and unit.
    place: String,
    /// Kept while it is unreachable, so that the battery that shares it is not renamed each time.
    serial: Option<Arc<str>>,
    is_duplicate: bool,
    lacks_power: bool,
}

pub(super) struct BatteryChecks {
    entries: Vec<Entry>,
    total_is_metered: bool,
}

impl BatteryChecks {
    pub fn new(settings: &SiteSettings) -> Self {
        let entries = settings
            .batteries
            .iter()
            .map(|battery| Entry { place: battery.place(), ..Entry::default() });
        Self { entries: entries.collect(), total_is_metered: settings.battery_meter.is_some() }
    }

    /// Gives each battery a serial number of its own, and returns the warnings that are new.
    pub fn review(&mut self, readings: &mut [Option<Reading>]) -> Vec<String> {
        for (entry, reading) in self.entries.iter_mut().zip(&*readings) {
            if let Some(reading) = reading {
                entry.serial = Some(reading.serial.clone());
            }
        }
        let mut warnings = Vec::new();
        for (slot, reading) in readings.iter_mut().enumerate().take(self.entries.len()) {
            let Some(Reading { serial, power_w, .. }) = reading else { continue };
            let same_serial = self.entries.iter().filter(|it| it.serial.as_ref() == Some(serial));
            let shared = same_serial.count() > 1;
            let Entry { place, is_duplicate, lacks_power, .. } = &mut self.entries[slot];
            if shared {
                *serial = format!("{serial}@{place}").into();
            }
            if changed(is_duplicate, shared) && shared {
                warnings.push(format!(
                    "module {slot} shares its serial number with another, so it goes by {serial:?}; \
                     check that they are not one battery at two addresses"
                ));
            }
            if changed(lacks_power, power_w.is_none() && !self.total_is_metered) && *lacks_power {
                warnings.push(format!(
                    "module {slot} at {place} gives no power reading, so it rests; \
                     add a [site.battery_meter] on the batteries' common feeder"
                ));
            }
        }
        warnings
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::worlds::site::harness::plant;
    use crate::worlds::site::plant::Metering;
    use crate::worlds::site::sunspec::BatterySettings;

    fn checks() -> BatteryChecks {
        let batteries = ["a:502", "b:502", "c:502"].map(BatterySettings::new).into();
        BatteryChecks::new(&SiteSettings { batteries, ..SiteSettings::default() })
    }

    #[test]
    fn duplicate_serials_are_told_apart_even_while_one_is_silent() {
        let (mut checks, reading) = (checks(), plant(1, Metering::PerModule).read(0).unwrap());
        let named = |serial: &str| Some(Reading { serial: serial.into(), ..reading.clone() });
        let mut readings = ["X", "X", "Y"].map(named);
        assert_eq!(checks.review(&mut readings).len(), 2);
        assert_eq!(readings, ["X@a:502/1", "X@b:502/1", "Y"].map(named));

        let mut readings = [None, named("X"), None];
        assert!(checks.review(&mut readings).is_empty());
        assert_eq!(readings[1], named("X@b:502/1"));
    }

    #[test]
    fn a_missing_power_reading_is_warned_of_once_unless_the_total_is_metered() {
        let mut readings = [plant(1, Metering::TotalOnly).read(0), None, None];
        assert!(
            BatteryChecks { total_is_metered: true, ..checks() }.review(&mut readings).is_empty()
        );
        let mut checks = checks();
        assert!(checks.review(&mut readings)[0].contains("[site.battery_meter]"));
        assert!(checks.review(&mut readings).is_empty());
    }
}
