//! What the guard remembers about one module: its setpoint, its write budget and how it responds.

use std::ops::RangeInclusive;

use super::budget::Budget;
use super::coulomb::CoulombCount;
use super::excursion::ExcursionCheck;
use super::{Exclusion, Limits, ModuleView};
use crate::worlds::site::{Availability, Command, Direction, Directions, HOUR_S, Reading};

/// Power within this fraction of a module's limit may be standby draw or measuring error.
pub(super) const NOISE_FRACTION: f64 = 0.05;

/// Power that mirrors the setpoint, in this ratio, is neither of those, and counts from a smaller fraction.
const MIRRORED: RangeInclusive<f64> = -1.2..=-0.8;
const MIRRORED_FRACTION: f64 = 0.015;

/// A charge that moves in this ratio to its commands runs against them. Once may be a recalibration.
const CHARGE_AGAINST: RangeInclusive<f64> = -2.0..=-0.4;

/// A module is reported once this many readings in a row show something other than its last command.
const MISMATCHES_TO_REPORT: u32 = 3;

/// The hours that a typical battery lasts at full power.
const TYPICAL_HOURS: f64 = 2.0;

/// A device rounds a setpoint to its scale factor: at worst to a percent of its limit.
const ROUNDING_FRACTION: f64 = 0.01;

/// A setpoint that moves by less than this fraction needs no new time to settle.
const SMALL_MOVE: f64 = 0.1;

/// Power within this fraction of the setpoint is on target.
const ON_TARGET: f64 = 0.03;

/// A module that closes its gap to this fraction within one settling time is still ramping.
const CLOSING: f64 = 0.9;

/// A module that is still ramping gets up to this many settling times.
const MAX_SETTLE_TIMES: f64 = 12.0;

#[derive(Clone, Debug, Default)]
pub(super) struct Slot {
    setpoint_w: f64,
    written_s: f64,
    changed_s: f64,
    pub expires_s: f64,
    /// Whether the device holds something other than the last command.
    pub mismatched: bool,
    mismatches: u32,
    /// Whether it has no fresh reading, even an incomplete one.
    pub silent: bool,
    /// How hard and until when it may be running each way, should it fall silent.
    may_run: Directions<(f64, f64)>,
    /// The cause of its last lockout, and the end.
    lockout: Option<(Exclusion, f64)>,
    /// What its last reading rules out.
    unfit: Option<Exclusion>,
    pub budget: Budget,
    excursions: ExcursionCheck,
    /// The last reading that was fit to use.
    last: Option<Reading>,
    ramping: bool,
    /// The last reading that was on target.
    on_target_s: f64,
    /// The gap to the setpoint when it last closed markedly, and when that was.
    progress: Option<(f64, f64)>,
    coulombs: CoulombCount,
    charge_ran_against: bool,
    /// Whether its commands are never sent, so that its readings say nothing about them.
    pub shadow: bool,
}

impl Slot {
    /// Whether any setpoint, including zero, should be in force.
    pub fn is_held(&self, now_s: f64) -> bool {
        now_s < self.expires_s
    }

    /// The setpoint that should be in force.
    pub fn held_w(&self, now_s: f64) -> f64 {
        if self.is_held(now_s) { self.setpoint_w } else { 0.0 }
    }

    fn lockout_cause(&self, now_s: f64) -> Option<Exclusion> {
        self.lockout.filter(|&(_, until_s)| now_s < until_s).map(|(cause, _)| cause)
    }

    pub fn is_locked_out(&self, now_s: f64) -> bool {
        self.lockout_cause(now_s).is_some()
    }

    /// Whether it must be sent nothing, not even zero.
    pub fn is_uncontrolled(&self) -> bool {
        matches!(self.unfit, Some(Exclusion::Uncontrolled(_) | Exclusion::Budget { .. }))
    }

    /// Whether its power may be other than what the guard commands.
    pub fn is_unchecked(&self, now_s: f64) -> bool {
        self.shadow || self.mismatched || self.is_uncontrolled() || self.is_locked_out(now_s)
    }

    pub fn exclusion(&self, now_s: f64) -> Option<Exclusion> {
        let mismatched =
            (self.mismatches >= MISMATCHES_TO_REPORT).then_some(Exclusion::SetpointMismatch);
        self.lockout_cause(now_s).or(self.unfit).or(mismatched)
    }

    pub fn write(&mut self, command: Command, now_s: f64, limits: &Limits) -> Command {
        self.excursions.replace(self.held_w(now_s), now_s, limits.settle_s);
        if self.mismatched
            || !self.is_held(now_s)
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
        self.budget.reserve();
        self.mismatched = false;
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
            Some(view) if self.is_unchecked(now_s) => running_w(&view.reading, direction),
            Some(_) => 0.0,
        }
    }

    /// Whether `unchecked_w` exceeds standby draw. For a silent module, whether it may have run
    /// since `lately_s`.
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
        self.unchecked_w(view, direction, now_s) > NOISE_FRACTION * size_w(reading)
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
        if self.last.as_ref().is_some_and(|last| last.serial != reading.serial) {
            *self = Self { budget: self.budget, shadow: self.shadow, ..Self::default() };
        }
        self.budget.cost = reading.cost;
        let charge_state = charge_state(reading);
        self.unfit = match (reading.availability, self.budget.too_low_setting(limits), charge_state)
        {
            (Availability::Uncontrolled(why), ..) => Some(Exclusion::Uncontrolled(why)),
            (_, Some((setting, least)), _) => Some(Exclusion::Budget { setting, least }),
            (Availability::Unable(why), ..) => Some(Exclusion::Unable(why)),
            (Availability::Ready, None, charge_state) => {
                charge_state.err().map(Exclusion::Incomplete)
            }
        };
        if self.is_uncontrolled() {
            (self.expires_s, self.mismatched, self.mismatches) = (now_s, false, 0);
        }
        let (charge, capacity_wh) = charge_state.ok()?;
        if self.shadow || self.is_uncontrolled() {
            // It gets no commands, so if it falls silent its last reading is the best bound on its
            // power.
            self.may_run = Directions::from_fn(|direction| {
                let power_w = running_w(reading, direction);
                let runs = power_w > NOISE_FRACTION * size_w(reading);
                (if runs { power_w } else { 0.0 }, now_s + span_s)
            });
        }
        let mut counted = None;
        if self.last.as_ref().is_none_or(|last| reading.at_s > last.at_s) {
            self.check_response(reading, limits);
            counted = self.count_coulombs(reading.at_s, charge, capacity_wh);
            counted.into_iter().for_each(|it| self.check_charge(it, reading, limits));
            self.last = Some(reading.clone());
        }
        let is_out = self.unfit.is_some() || self.is_locked_out(now_s);
        let window = limits.charge.intersection(reading.usable);
        let room_w = Directions::from_fn(|direction| {
            let room_w = window.room_w(direction, charge, capacity_wh, span_s + age_s);
            let room_w = room_w
                .min(reading.limit_w[direction])
                .min(limits.module_w.unwrap_or(f64::INFINITY));
            if room_w < reading.minimum_w || is_out { 0.0 } else { room_w }
        });
        let setpoint_w = self.held_w(now_s);
        let waited = reading.at_s - self.changed_s >= limits.settle_s;
        let settled =
            waited && !self.ramping && !self.mismatched && !self.shadow && self.unfit.is_none();
        let delivery = reading.power_w.map(|power_w| power_w / setpoint_w).or(counted);
        let (delivery, mismatched) =
            (delivery.filter(|_| settled && setpoint_w != 0.0), self.mismatched);
        Some(ModuleView {
            reading: reading.clone(),
            room_w,
            setpoint_w,
            mismatched,
            settled,
            delivery,
        })
    }

    /// Delivered over commanded energy, by the move in charge.
    fn count_coulombs(&mut self, at_s: f64, charge: f64, capacity_wh: f64) -> Option<f64> {
        let last = self.last.as_ref().filter(|_| !self.shadow)?;
        let held_w = if self.mismatched { 0.0 } else { self.held_w(at_s) };
        let commanded = held_w * (at_s - last.at_s.max(self.changed_s)) / HOUR_S / capacity_wh;
        self.coulombs.add(commanded, last.charge? - charge)
    }

    /// Locks out a module whose charge moves the wrong way. This finds a wrong sign even if the
    /// power reading is missing or has the same error.
    fn check_charge(&mut self, delivery: f64, reading: &Reading, limits: &Limits) {
        // Standby draw can outweigh a small setpoint.
        let at_s = reading.at_s;
        let is_large = self.held_w(at_s).abs() > NOISE_FRACTION * size_w(reading);
        let is_against = is_large && CHARGE_AGAINST.contains(&delivery);
        if std::mem::replace(&mut self.charge_ran_against, is_against) && is_against {
            self.lock_out(Exclusion::ChargeAgainst, at_s, limits);
        }
    }

    /// A lockout that is extended keeps its first cause.
    fn lock_out(&mut self, cause: Exclusion, at_s: f64, limits: &Limits) {
        self.lockout = Some((self.lockout_cause(at_s).unwrap_or(cause), at_s + limits.lockout_s));
    }

    /// Compares a new reading with the last command.
    fn check_response(&mut self, reading: &Reading, limits: &Limits) {
        let is_early = self.last.is_some() && reading.at_s <= self.written_s;
        if self.shadow || self.is_uncontrolled() || is_early {
            return;
        }
        let (held_w, size_w) = (self.held_w(reading.at_s), size_w(reading));
        let differs = |echo_w: f64| (echo_w - held_w).abs() > ROUNDING_FRACTION * size_w;
        self.mismatched = reading.setpoint_w.is_some_and(differs)
            || (reading.released && self.is_held(reading.at_s));
        self.mismatches = if self.mismatched { self.mismatches.saturating_add(1) } else { 0 };
        if !self.mismatched && reading.setpoint_w.is_some() {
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
        let has_time = reading.at_s - self.changed_s.max(self.on_target_s)
            < MAX_SETTLE_TIMES * limits.settle_s;
        self.ramping = !on_target
            && has_time
            && self.progress.is_some_and(|(_, at_s)| reading.at_s - at_s < limits.settle_s);

        let fraction =
            if MIRRORED.contains(&(power_w / held_w)) { MIRRORED_FRACTION } else { NOISE_FRACTION };
        let (at_s, tolerance_w) = (reading.at_s, fraction * size_w);
        if self.mismatched || !self.is_held(at_s) {
            // With no command in force it follows a plan of its own, until it is told to stop.
            self.mismatched |= power_w.abs() > tolerance_w;
            self.excursions.skip(at_s, power_w);
        } else if self.excursions.persists((at_s, power_w), held_w, tolerance_w, limits.settle_s) {
            let cause = if power_w * held_w < 0.0 {
                Exclusion::Against { power_w, setpoint_w: held_w }
            } else {
                Exclusion::Beyond { power_w, setpoint_w: held_w }
            };
            self.lock_out(cause, at_s, limits);
        }
    }
}

/// A reading's charge and capacity, or what makes it unfit to use.
fn charge_state(reading: &Reading) -> Result<(f64, f64), &'static str> {
    let numbers = [reading.limit_w.charge, reading.limit_w.discharge, reading.minimum_w];
    let sane = numbers.iter().all(|number| (0.0..f64::INFINITY).contains(number))
        && [reading.power_w, reading.setpoint_w].into_iter().flatten().all(f64::is_finite);
    if !sane {
        return Err("it gives a power or a limit that cannot be right");
    }
    let charge = reading.charge.filter(|charge| (0.0..=1.0).contains(charge));
    let capacity_wh = reading.capacity_wh.filter(|wh| wh.is_normal() && *wh > 0.0);
    Ok((
        charge.ok_or("it gives no charge from 0 to 100%")?,
        capacity_wh.ok_or("it gives no capacity; set `capacity_wh`")?,
    ))
}

/// The power by which tolerances are scaled. A module whose limits fall to zero still has its standby draw.
pub(super) fn size_w(reading: &Reading) -> f64 {
    let limit_w = reading.limit_w.charge.max(reading.limit_w.discharge);
    if limit_w > 0.0 { limit_w } else { reading.capacity_wh.unwrap_or(0.0) / TYPICAL_HOURS }
}

/// The magnitude of a module's power in `direction`: as measured, or else as it says it is set.
fn running_w(reading: &Reading, direction: Direction) -> f64 {
    (reading.power_w.or(reading.setpoint_w).unwrap_or(0.0) * direction.sign()).max(0.0)
}
