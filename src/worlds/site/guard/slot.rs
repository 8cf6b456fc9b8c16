//! What the guard remembers about one module: its setpoint, its write budget and its conduct.

use serde::{Deserialize, Serialize};

use super::coulomb::CoulombCount;
use super::{Limits, ModuleView};
use crate::worlds::site::{Command, Direction, Directions, HOUR_S, Reading};

/// The budget that each kind of write needs in hand. Each leaves enough for the more urgent kinds,
/// so a running module can always be stopped.
pub(super) const WRITES_TO_CHANGE: f64 = 3.0;
pub(super) const WRITES_TO_RENEW: f64 = 2.0;
pub(super) const WRITES_TO_STOP: f64 = 1.0;

/// Power within this fraction of a module's limit may be standby draw or measuring error.
const STRAY_FRACTION: f64 = 0.05;

/// A device rounds a setpoint to its scale factor: at worst to a percent of its limit.
const ROUNDING_FRACTION: f64 = 0.01;

/// A setpoint that moves by less than this fraction needs no new time to settle.
const SMALL_MOVE: f64 = 0.1;

/// Power within this fraction of the setpoint is on target.
const ON_TARGET: f64 = 0.03;

/// A module that closes its gap to this fraction within one settling time is still ramping.
const CLOSING: f64 = 0.9;

/// A module that is still ramping gets up to this many settling times.
const PATIENCE: f64 = 12.0;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Slot {
    setpoint_w: f64,
    written_s: f64,
    changed_s: f64,
    pub expires_s: f64,
    /// Whether the device holds something other than the last command.
    pub astray: bool,
    /// Whether it has no fresh reading, even an incomplete one.
    pub silent: bool,
    /// How hard and until when it may be running each way, should it fall silent.
    may_run: Directions<(f64, f64)>,
    locked_until_s: f64,
    /// Writes used and not yet earned back.
    spent: f64,
    /// The last reading that was fit to use.
    last: Option<Reading>,
    ramping: bool,
    /// The last reading that was on target.
    on_target_s: f64,
    /// The gap to the setpoint when it last closed markedly, and when that was.
    progress: Option<(f64, f64)>,
    coulombs: CoulombCount,
    /// Whether its commands are never sent, so that its conduct says nothing about them.
    pub shadow: bool,
}

impl Slot {
    /// The setpoint that should be in force.
    pub fn held_w(&self, now_s: f64) -> f64 {
        if now_s < self.expires_s { self.setpoint_w } else { 0.0 }
    }

    pub fn is_locked_out(&self, now_s: f64) -> bool {
        now_s < self.locked_until_s
    }

    pub fn earn_writes(&mut self, elapsed_s: f64, limits: &Limits) {
        self.spent = (self.spent - elapsed_s * limits.writes_per_hour / HOUR_S).max(0.0);
    }

    pub fn can_afford(&self, writes: f64, limits: &Limits) -> bool {
        limits.write_burst - self.spent >= writes
    }

    pub fn write(&mut self, command: Command, now_s: f64) -> Command {
        if self.astray
            || (command.power_w - self.held_w(now_s)).abs() > SMALL_MOVE * command.power_w.abs()
        {
            let power_w = self.last.as_ref().and_then(|last| last.power_w).unwrap_or(0.0);
            (self.changed_s, self.progress) =
                (now_s, Some(((command.power_w - power_w).abs(), now_s)));
        }
        (self.setpoint_w, self.written_s, self.expires_s) =
            (command.power_w, now_s, now_s + command.revert_s);
        if command.power_w != 0.0 && !self.shadow {
            let direction = Direction::of(command.power_w);
            let most_w = self.may_run_w(direction, now_s).max(command.power_w.abs());
            self.may_run[direction] = (most_w, self.may_run[direction].1.max(self.expires_s));
        }
        self.spent += 1.0;
        self.astray = false;
        command
    }

    /// The most that it may be doing in `direction` if the writes since its last reading were lost.
    pub fn may_run_w(&self, direction: Direction, now_s: f64) -> f64 {
        let (most_w, until_s) = self.may_run[direction];
        if now_s < until_s { most_w } else { 0.0 }
    }

    /// The power that the module may be moving in `direction` with no sure way to stop it.
    pub fn unchecked_w(&self, view: Option<&ModuleView>, direction: Direction, now_s: f64) -> f64 {
        match view {
            None => self.may_run_w(direction, now_s),
            Some(view) if self.shadow || self.astray || self.is_locked_out(now_s) => {
                running_w(&view.reading, direction)
            }
            Some(_) => 0.0,
        }
    }

    /// Whether that is more than standby draw, or lately was in a module that is now silent.
    pub fn runs_unchecked(
        &self,
        view: Option<&ModuleView>,
        direction: Direction,
        now_s: f64,
        lately_s: f64,
    ) -> bool {
        let Some(ModuleView { reading, .. }) = view else {
            return self.may_run_w(direction, lately_s) > 0.0;
        };
        self.unchecked_w(view, direction, now_s) > STRAY_FRACTION * size_w(reading)
    }

    /// Takes in a fresh reading. `None` if it is incomplete.
    pub fn observe(
        &mut self,
        reading: &Reading,
        now_s: f64,
        span_s: f64,
        limits: &Limits,
    ) -> Option<ModuleView> {
        let age_s = now_s - reading.at_s;
        let numbers = [reading.limit_w.charge, reading.limit_w.discharge, reading.minimum_w];
        let sane = numbers.iter().all(|number| (0.0..f64::INFINITY).contains(number))
            && [reading.power_w, reading.setpoint_w].into_iter().flatten().all(f64::is_finite);
        let charge = reading.charge.filter(|charge| (0.0..=1.0).contains(charge))?;
        let capacity_wh = reading
            .capacity_wh
            .filter(|capacity_wh| capacity_wh.is_normal() && *capacity_wh > 0.0)?;
        if !sane {
            return None;
        }
        if self.last.as_ref().is_some_and(|last| last.serial != reading.serial) {
            *self = Self { spent: self.spent, shadow: self.shadow, ..Self::default() };
        }
        if self.shadow {
            // Should it fall silent, what it last did says more than commands that it never got.
            self.may_run = Directions::from_fn(|direction| {
                let power_w = running_w(reading, direction);
                let runs = power_w > STRAY_FRACTION * size_w(reading);
                (if runs { power_w } else { 0.0 }, now_s + span_s)
            });
        }
        let mut counted = None;
        if self.last.as_ref().is_none_or(|last| reading.at_s > last.at_s) {
            self.check_conduct(reading, limits);
            counted = self.count_coulombs(reading.at_s, charge, capacity_wh, reading.power_w);
            self.last = Some(reading.clone());
        }
        let room_w = Directions::from_fn(|direction| {
            let room_w = limits.charge.room_w(direction, charge, capacity_wh, span_s + age_s);
            let room_w = room_w
                .min(reading.limit_w[direction])
                .min(limits.module_w.unwrap_or(f64::INFINITY));
            if room_w < reading.minimum_w || self.is_locked_out(now_s) { 0.0 } else { room_w }
        });
        let setpoint_w = self.held_w(now_s);
        let waited = reading.at_s - self.changed_s >= limits.settle_s;
        let settled = waited && !self.ramping && !self.astray && !self.shadow;
        let delivery = reading.power_w.map(|power_w| power_w / setpoint_w).or(counted);
        let (delivery, astray) = (delivery.filter(|_| settled && setpoint_w != 0.0), self.astray);
        Some(ModuleView { reading: reading.clone(), room_w, setpoint_w, astray, settled, delivery })
    }

    /// What the move in charge says of a module whose power is unknown.
    fn count_coulombs(
        &mut self,
        at_s: f64,
        charge: f64,
        capacity_wh: f64,
        power_w: Option<f64>,
    ) -> Option<f64> {
        let last = self.last.as_ref().filter(|_| power_w.is_none())?;
        let held_w = if self.astray { 0.0 } else { self.held_w(at_s) };
        let commanded = held_w * (at_s - last.at_s.max(self.changed_s)) / HOUR_S / capacity_wh;
        self.coulombs.add(commanded, last.charge? - charge)
    }

    /// Compares a new reading with the last command.
    fn check_conduct(&mut self, reading: &Reading, limits: &Limits) {
        if self.shadow || (self.last.is_some() && reading.at_s <= self.written_s) {
            return;
        }
        let (held_w, size_w) = (self.held_w(reading.at_s), size_w(reading));
        self.astray = reading
            .setpoint_w
            .is_some_and(|echo_w| (echo_w - held_w).abs() > ROUNDING_FRACTION * size_w);
        if !self.astray && reading.setpoint_w.is_some() {
            self.may_run =
                Directions::from_fn(|way| ((held_w * way.sign()).max(0.0), self.expires_s));
        }
        let Some(power_w) = reading.power_w else { return };
        let gap_w = (held_w - power_w).abs();
        let on_target = gap_w <= ON_TARGET * held_w.abs();
        if on_target {
            (self.on_target_s, self.progress) = (reading.at_s, Some((f64::MAX, reading.at_s)));
        } else if self.progress.is_some_and(|(before_w, _)| gap_w < CLOSING * before_w) {
            self.progress = Some((gap_w, reading.at_s));
        }
        let patient =
            reading.at_s - self.changed_s.max(self.on_target_s) < PATIENCE * limits.settle_s;
        self.ramping = !on_target
            && patient
            && self.progress.is_some_and(|(_, at_s)| reading.at_s - at_s < limits.settle_s);

        let stray_w = (power_w - power_w.max(held_w.min(0.0)).min(held_w.max(0.0))).abs();
        if stray_w <= STRAY_FRACTION * size_w || self.ramping || self.astray {
            return;
        }
        if reading.at_s >= self.expires_s {
            // With no command in force it follows a plan of its own, until it is told to stop.
            self.astray = true;
        } else if reading.at_s - self.changed_s >= limits.settle_s {
            self.locked_until_s = reading.at_s + limits.lockout_s;
        }
    }
}

fn size_w(reading: &Reading) -> f64 {
    reading.limit_w.charge.max(reading.limit_w.discharge)
}

/// The magnitude of a module's power in `direction`: as measured, or else as it says it is set.
fn running_w(reading: &Reading, direction: Direction) -> f64 {
    (reading.power_w.or(reading.setpoint_w).unwrap_or(0.0) * direction.sign()).max(0.0)
}
