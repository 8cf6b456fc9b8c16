//! The second half of a cycle: wishes are cut down to the limits, and become commands.

use serde::{Deserialize, Serialize};

use super::budget::{TO_CHANGE, TO_RENEW, TO_STOP};
use super::{Guard, Survey};
use crate::worlds::site::{Command, Direction, Directions, Share, split};

/// A cut smaller than this is rounding, not a refusal.
const NEGLIGIBLE_W: f64 = 1e-3;

/// Why a wish was cut.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Refusal {
    /// It was not a finite number.
    NotANumber,
    /// The module's reading, or the meter's, is unknown.
    UnknownReading,
    /// The module lately ran against its command.
    LockedOut,
    /// One module would have charged another.
    CrossCharge,
    /// It would have left the window of charge.
    Charge,
    /// It was above the module's power limit.
    Power,
    /// It was below the module's minimum power.
    Minimum,
    /// It would have passed the site's import or export limit, or broken a ban on grid charging.
    Grid,
    /// The total would have risen too fast.
    Ramp,
    /// The module's budget of writes is spent.
    Writes,
}

impl Refusal {
    pub const ALL: [Self; 10] = [
        Self::NotANumber,
        Self::UnknownReading,
        Self::LockedOut,
        Self::CrossCharge,
        Self::Charge,
        Self::Power,
        Self::Minimum,
        Self::Grid,
        Self::Ramp,
        Self::Writes,
    ];

    /// Its name in metrics.
    pub fn name(self) -> String {
        std::fmt::from_fn(|f| self.serialize(f)).to_string()
    }
}

/// What the guard decided for one module.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Verdict {
    /// The setpoint in force from now on.
    pub setpoint_w: f64,
    /// What to send to the module, if anything.
    pub command: Option<Command>,
    /// The first limit that cut the wish.
    pub refusal: Option<Refusal>,
}

impl Verdict {
    fn cut(&mut self, most_w: f64, refusal: Refusal) {
        if self.setpoint_w > most_w + NEGLIGIBLE_W {
            self.refusal.get_or_insert(refusal);
        }
        self.setpoint_w = self.setpoint_w.min(most_w);
    }
}

impl Guard {
    /// Decides, as of the last survey, what becomes of a wish for each module's power. A missing
    /// wish is zero. Call it every cycle, since it also renews setpoints before their timers run out.
    /// That includes zero: a module with no setpoint goes back to its own control.
    pub fn admit(&mut self, wishes_w: &[f64]) -> Vec<Verdict> {
        let finite = wishes_w.iter().take(self.slots.len()).filter(|wish_w| wish_w.is_finite());
        let direction = Direction::of(finite.sum());
        let now_s = self.survey.now_s;
        // A silent module still has to ramp down after its timer has run out.
        let lately_s = now_s - self.limits.settle_s;
        let opposes = |shadow| {
            self.slots.iter().zip(&self.survey.modules).any(|(slot, view)| {
                slot.shadow == shadow
                    && slot.runs_unchecked(view.as_ref(), direction.opposite(), now_s, lately_s)
            })
        };
        // Shadow modules are planned as if they all obeyed, so their real power blocks only live
        // ones.
        let (by_live, by_shadow) = (opposes(false), opposes(true));
        let opposed = |index: usize| by_live || (by_shadow && !self.slots[index].shadow);

        // Until `write`, a verdict's setpoint is a magnitude in `direction`.
        let wish_w = |index| wishes_w.get(index).copied().unwrap_or(0.0) * direction.sign();
        let mut verdicts: Vec<_> = (0..self.slots.len())
            .map(|index| self.limit_module(index, wish_w(index), direction, opposed(index)))
            .collect();
        if direction == Direction::Charge {
            self.limit_to_surplus(&mut verdicts);
        }
        let before_w = self.commanded_w(now_s);
        let mut slack_w = self.limit_site(&mut verdicts, direction);
        if by_live {
            slack_w = 0.0;
        }
        for (index, verdict) in verdicts.iter_mut().enumerate() {
            self.write(index, verdict, direction, &mut slack_w);
        }
        if self.commanded_w(now_s) != before_w {
            self.total_excursions.replace(before_w, now_s, self.limits.settle_s);
        }
        self.admitted_s = Some(now_s);
        verdicts
    }

    fn limit_module(
        &self,
        index: usize,
        wish_w: f64,
        direction: Direction,
        opposed: bool,
    ) -> Verdict {
        let refused = |refusal| Verdict { refusal: Some(refusal), ..Verdict::default() };
        let view = self.survey.modules[index].as_ref().filter(|_| self.survey.net_load_w.is_some());
        match view {
            _ if wish_w == 0.0 => Verdict::default(),
            _ if !wish_w.is_finite() => refused(Refusal::NotANumber),
            None => refused(Refusal::UnknownReading),
            _ if self.slots[index].is_locked_out(self.survey.now_s) => refused(Refusal::LockedOut),
            _ if wish_w < 0.0 || opposed => refused(Refusal::CrossCharge),
            Some(view) => {
                let mut verdict = Verdict { setpoint_w: wish_w, ..Verdict::default() };
                let module_w = self.limits.module_w.unwrap_or(f64::INFINITY);
                verdict.cut(view.reading.limit_w[direction].min(module_w), Refusal::Power);
                verdict.cut(view.room_w[direction], Refusal::Charge);
                if verdict.setpoint_w < view.reading.minimum_w {
                    verdict.cut(0.0, Refusal::Minimum);
                }
                verdict
            }
        }
    }

    /// Modules that may not charge from the grid share the solar surplus.
    fn limit_to_surplus(&self, verdicts: &mut [Verdict]) {
        let is_banned = |index: usize| {
            self.survey.modules[index].as_ref().is_some_and(|view| view.reading.surplus_only)
        };
        let most_w = self.survey.surplus_w() * (1.0 + self.limits.deadband);
        self.fit(verdicts, most_w, Refusal::Grid, is_banned);
    }

    /// Fits the total within the site's limits, and returns how much of them is left.
    fn limit_site(&self, verdicts: &mut [Verdict], direction: Direction) -> f64 {
        let Survey { now_s, cycle_s, net_load_w: Some(net_load_w), .. } = self.survey else {
            return 0.0;
        };
        let connection_w =
            Directions { charge: self.limits.import_w, discharge: self.limits.export_w }[direction];
        let (mut held_w, mut unchecked_w, mut shadow_w) = (0.0, 0.0, 0.0);
        for (slot, view) in self.slots.iter().zip(&self.survey.modules) {
            if view.is_some() && !slot.mismatched {
                held_w += (slot.held_w(now_s) * direction.sign()).max(0.0);
            }
            // Without a metered total, a silent module's power is already part of the net load.
            if view.is_some() || self.total_is_metered {
                let sum_w = if slot.shadow { &mut shadow_w } else { &mut unchecked_w };
                *sum_w += slot.unchecked_w(view.as_ref(), direction, now_s);
            }
        }
        let grid_w = connection_w.map_or(f64::INFINITY, |limit_w| {
            (limit_w + net_load_w * direction.sign() - unchecked_w).max(0.0)
        });
        let ramp_w = self.limits.ramp_w_per_s.map_or(f64::INFINITY, |ramp_w_per_s| {
            held_w + ramp_w_per_s * self.admitted_s.map_or(cycle_s, |admitted_s| now_s - admitted_s)
        });
        let (most_w, refusal) =
            if grid_w <= ramp_w { (grid_w, Refusal::Grid) } else { (ramp_w, Refusal::Ramp) };
        let slack_w = self.fit(verdicts, most_w, refusal, |_| true);
        if shadow_w == 0.0 {
            return slack_w;
        }
        let live_w = (grid_w - shadow_w).max(0.0);
        slack_w.min(self.fit(verdicts, live_w, Refusal::Grid, |index| !self.slots[index].shadow))
    }

    /// Fits the total of the chosen modules within `most_w`, and returns how much of it is left.
    fn fit(
        &self,
        verdicts: &mut [Verdict],
        most_w: f64,
        refusal: Refusal,
        chosen: impl Fn(usize) -> bool,
    ) -> f64 {
        let indices = || (0..self.slots.len()).filter(|&index| chosen(index));
        let total_w: f64 = indices().map(|index| verdicts[index].setpoint_w).sum();
        if total_w > most_w {
            let share = |index: usize| Share {
                minimum_w: self.survey.modules[index]
                    .as_ref()
                    .map_or(0.0, |view| view.reading.minimum_w),
                most_w: verdicts[index].setpoint_w,
            };
            let shares: Vec<_> = indices().map(share).collect();
            for (index, part_w) in indices().zip(split(most_w, &shares)) {
                verdicts[index].cut(part_w, refusal);
            }
        }
        (most_w - total_w).max(0.0)
    }

    /// Chooses between writing the new setpoint, keeping the old one, and stopping the module.
    fn write(
        &mut self,
        index: usize,
        verdict: &mut Verdict,
        direction: Direction,
        slack_w: &mut f64,
    ) {
        let (slot, limits) = (&mut self.slots[index], &self.limits);
        let Survey { now_s, cycle_s, .. } = self.survey;
        if slot.is_uncontrolled() {
            return;
        }
        let room_w = self.survey.modules[index].as_ref().map_or(0.0, |view| view.room_w[direction]);
        let (old_w, new_w) = (slot.held_w(now_s) * direction.sign(), verdict.setpoint_w);
        let may_keep = !slot.mismatched
            && (0.0..=room_w).contains(&old_w)
            && old_w - new_w <= *slack_w
            && (new_w > 0.0 || old_w == 0.0);
        let close = (new_w - old_w).abs() <= limits.deadband * new_w;
        let spare_s = slot.expires_s - now_s - cycle_s;
        let is_due = spare_s < limits.revert_s / 2.0;
        let needed = if may_keep && !is_due { TO_CHANGE } else { TO_RENEW };

        let wants_change = new_w > 0.0 && !(may_keep && close);
        let write_w = if wants_change && slot.budget.affords(needed, limits) {
            Some(new_w)
        } else {
            if wants_change {
                verdict.refusal.get_or_insert(Refusal::Writes);
            }
            // A stop sent to a silent module may be lost, so the budget must allow for a second
            // one.
            let to_stop = if slot.silent { TO_RENEW } else { TO_STOP };
            let stop = slot.budget.affords(to_stop, limits).then_some(0.0);
            if may_keep {
                *slack_w -= (old_w - new_w).max(0.0);
            }
            match may_keep {
                true if !is_due => None,
                true if old_w > 0.0 && slot.budget.affords(TO_RENEW, limits) => Some(old_w),
                // A setpoint that cannot be renewed runs until just before it would lapse.
                true if old_w > 0.0 && spare_s > cycle_s => None,
                _ => stop,
            }
        };
        let revert_s = cycle_s + limits.revert_s;
        verdict.command = write_w.map(|power_w| {
            // Adding zero turns a negative zero, which would be shown with its sign, into zero.
            slot.write(Command::new(power_w * direction.sign() + 0.0, revert_s), now_s, limits)
        });
        verdict.setpoint_w = slot.held_w(now_s);
    }
}
