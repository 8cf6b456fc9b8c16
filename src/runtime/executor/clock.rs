//! Real time, or the virtual time of a repeatable run.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{Duration, SystemTime};

use futures_util::FutureExt;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use tokio::time::Instant;

use crate::term::Term;

/// Where virtual time starts: 2020-01-01 00:00 UTC.
const VIRTUAL_EPOCH: Duration = Duration::from_secs(1_577_836_800);
/// In virtual time this many instructions take a millisecond, which is about their real speed.
const FUEL_PER_MILLISECOND: u32 = 100_000;

/// The time since the Unix epoch, as a clock that never goes back.
pub struct Clock {
    origin: Instant,
    epoch: Duration,
    /// The work that virtual time has yet to account for; `None` in real time.
    owed_fuel: Option<AtomicU32>,
}

impl Clock {
    /// Must be called on the first thread, whose timers are paused if time is virtual.
    pub fn start(is_virtual: bool, ahead: Duration) -> Self {
        let real = || SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let epoch = ahead + if is_virtual { VIRTUAL_EPOCH } else { real() };
        Self { origin: Instant::now(), epoch, owed_fuel: is_virtual.then(AtomicU32::default) }
    }

    pub fn is_virtual(&self) -> bool {
        self.owed_fuel.is_some()
    }

    pub fn now(&self) -> Duration {
        self.epoch + self.origin.elapsed()
    }

    /// The fields of the local date and time. Virtual time is the same everywhere, so it is in UTC.
    pub fn calendar(&self) -> Result<Term, String> {
        let zone = if self.is_virtual() { TimeZone::UTC } else { TimeZone::system() };
        let now = Timestamp::UNIX_EPOCH.checked_add(self.now()).map_err(|why| why.to_string())?;
        let now = zone.to_datetime(now);
        let small = [now.month(), now.day(), now.hour(), now.minute(), now.second()].map(i16::from);
        let fields = [now.year()].into_iter().chain(small).chain([now.millisecond()]);
        Ok(Term::list(fields.map(|field| Term::Number(field.into()))))
    }

    /// `None` for a time too far off to name.
    pub fn instant(&self, time: Duration) -> Option<Instant> {
        self.origin.checked_add(time.saturating_sub(self.epoch))
    }

    /// Virtual time jumps ahead when all are idle. Work moves it too, or busy agents would stop it.
    pub fn spend(&self, fuel: u32) {
        if let Some(owed) = &self.owed_fuel
            && owed.fetch_add(fuel, Relaxed) + fuel >= FUEL_PER_MILLISECOND
        {
            owed.fetch_sub(FUEL_PER_MILLISECOND, Relaxed);
            tokio::time::advance(Duration::from_millis(1)).now_or_never();
        }
    }
}
